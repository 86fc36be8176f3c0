"""A table of shaded cells: the form of confusion matrices and heat maps."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, to_rgb
from matplotlib.figure import Figure

from evoann.comparison.plots import panels
from evoann.plotting.style import INK, SEQUENTIAL, new_figure, plain_text

_MOST_LABELS = 24


def draw_cells(
    shades: np.ndarray,
    texts: pd.DataFrame,
    ax: Axes | None,
    size: tuple[float, float],
    shading: Colormap = SEQUENTIAL,
) -> tuple[Figure, Axes]:
    """`shades` from 0 to 1, labelled by the index and columns of `texts`, whose cells are
    written in where they fit."""
    rows, columns = ([plain_text(name, 16) for name in names] for names in texts.axes)
    left = panels.text_width(rows, 8.5) + 0.42
    width = max(size[0] - left - 0.12, size[0] / 2)
    cell_width, label_width = width / len(columns), panels.text_width(columns, 8.5)
    slanted = label_width > cell_width - 0.04
    bottom = 0.36 + (label_width * 0.72 + 0.08 if slanted else 0.14)
    margins = (left, bottom, 0.12, panels.TOP)
    figure, ax = new_figure((left + width + 0.12, size[1] + bottom - 0.5), ax, margins)
    lines = 1.5 if len(columns) <= _MOST_LABELS else 0
    edges = [np.arange(len(names) + 1) - 0.5 for names in (columns, rows)]
    mesh = ax.pcolormesh(*edges, shades, cmap=shading, vmin=0, vmax=1, ec="white", lw=lines)
    mesh.set_rasterized(not lines)
    ax.set_ylim(len(rows) - 0.5, -0.5)
    slant: dict[str, Any] = (
        {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    )
    across, down = (math.ceil(len(names) / _MOST_LABELS) for names in (columns, rows))
    ax.set_xticks(range(0, len(columns), across), columns[::across], **slant)
    ax.set_yticks(range(0, len(rows), down), rows[::down])
    ax.tick_params(length=0, labelsize=8.5)
    ax.spines[:].set_visible(False)
    longest = max(texts.to_numpy().flat, key=len)
    font = min(9, 9 * (cell_width - 0.05) / max(panels.text_width([longest]), 0.1))
    if font >= 5.5 and len(rows) <= _MOST_LABELS:
        for (row, column), text in np.ndenumerate(texts.to_numpy()):
            dark = np.dot(to_rgb(shading(np.nan_to_num(shades[row, column]))), (3, 6, 1)) < 5.2
            if text:
                colour = "white" if dark else INK
                ax.text(column, row, text, color=colour, size=font, ha="center", va="center")
    return figure, ax
