"""Layouts for plots: panels of lines with a legend, labelled rows, and grids of cells."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, to_rgb
from matplotlib.figure import Figure, SubFigure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path

from evoann.errors import unknown_name
from evoann.plotting.style import (
    INK,
    PANEL,
    SEQUENTIAL,
    Plot,
    label_rows,
    linear_ticks,
    new_figure,
    plain_text,
    style_axes,
)

Legend = Mapping[str, Mapping[str, Any]]

LEFT, BOTTOM, RIGHT, TOP = 0.82, 0.52, 0.26, 0.36  # margins in inches
LEGEND_ROW = 0.19
_LEGEND_SIZE = 8.5
_MOST_LABELS = 24


def text_width(texts: Sequence[str], size: float = 9) -> float:
    """The approximate width, in inches, of the widest of `texts`."""
    font = FontProperties(size=size)
    # Letters beyond ASCII may come from another font, so each is measured as an M.
    stand_ins = (text.encode("ascii", "replace").decode().replace("?", "M") for text in texts)
    widths = (text_to_path.get_text_width_height_descent(t, font, False)[0] for t in stand_ins)
    return max(widths, default=0) / 72


def legend_shape(legend: Legend, width: float) -> tuple[int, float]:
    """The number of columns of a legend that fits `width` inches, and its height in inches."""
    if not legend:
        return 1, 0
    entry = text_width([plain_text(label, 48) for label in legend], _LEGEND_SIZE) + 0.45
    rows = math.ceil(len(legend) / max(1, int(width / entry)))
    return math.ceil(len(legend) / rows), rows * LEGEND_ROW + 0.08


def add_legend(owner: Figure | SubFigure | Axes, legend: Legend, **placing: Any) -> None:
    owner.legend(
        [Line2D([], [], **look) for look in legend.values()],
        [plain_text(label, 48) for label in legend],
        frameon=False,
        fontsize=_LEGEND_SIZE,
        labelcolor=INK,
        handlelength=1.7,
        handletextpad=0.5,
        columnspacing=1.3,
        **placing,
    )


def line_panel(
    legend: Legend, ax: Axes | None, size: tuple[float, float] = PANEL
) -> tuple[Figure, Axes]:
    """One axes with `legend` below it, or the caller's `ax` with the legend inside it."""
    if ax is None:
        figure, (ax,) = panel_grid(legend, 1, 1, size)
        return figure, ax
    figure, ax = new_figure(ax=ax)
    if legend:
        add_legend(ax, legend)
    style_lines(ax)
    return figure, ax


def panel_grid(
    legend: Legend, count: int, columns: int, size: tuple[float, float] = PANEL
) -> tuple[Figure, list[Axes]]:
    """`count` axes in `columns` columns, each taking `size` inches, above one legend."""
    (wide, high), rows = size, math.ceil(count / columns)
    legend_columns, room = legend_shape(legend, wide * columns - 0.2)
    width, height = wide * columns, high * rows + room
    figure, axes = Plot((width, height), facecolor="white"), []
    figure.set_layout_engine("none")  # An automatic layout doubles the time to draw.
    inside = (wide - LEFT - RIGHT) / width, (high - BOTTOM - TOP) / height
    for row, column in (divmod(place, columns) for place in range(count)):
        corner = (column * wide + LEFT) / width, (height - (row + 1) * high + BOTTOM) / height
        axes.append(ax := figure.add_axes((*corner, *inside)))
        style_axes(ax)
        style_lines(ax)
    if legend:
        add_legend(figure, legend, loc="lower center", ncols=legend_columns, borderaxespad=0.1)
    return figure, axes


def style_lines(ax: Axes) -> None:
    ax.grid(axis="y")
    for axis in (ax.xaxis, ax.yaxis):
        linear_ticks(axis)


def row_panel(labels: Sequence[str], ax: Axes | None) -> tuple[Figure, Axes]:
    """Axes with one labelled row for each of `labels`, at heights 0, 1, ... from the top."""
    texts = [plain_text(label, 38) for label in labels]
    height = BOTTOM + TOP + len(labels) * (0.36 if len(labels) <= 6 else 0.24) + 0.1
    left = max(LEFT, text_width(texts) + 0.2)
    figure, ax = new_figure((max(PANEL[0], left + 2.7), height), ax, (left, BOTTOM, RIGHT, TOP))
    label_rows(ax, texts)
    ax.tick_params(axis="y", pad=6)
    ax.spines["left"].set_visible(False)
    ax.grid(axis="x")
    return figure, ax


def draw_cells(
    shades: np.ndarray,
    texts: pd.DataFrame,
    ax: Axes | None,
    size: tuple[float, float],
    shading: Colormap = SEQUENTIAL,
) -> tuple[Figure, Axes]:
    """A grid of shaded cells, as in a confusion matrix or a heat map.

    `shades` run from 0 to 1. The index and columns of `texts` label the axes, and its cells are
    written into the grid if they fit.
    """
    rows, columns = ([plain_text(name, 16) for name in names] for names in texts.axes)
    left = text_width(rows, 8.5) + 0.42
    width = max(size[0] - left - 0.12, size[0] / 2)
    cell_width, label_width = width / len(columns), text_width(columns, 8.5)
    slanted = label_width > cell_width - 0.04
    bottom = 0.36 + (label_width * 0.72 + 0.08 if slanted else 0.14)
    margins = (left, bottom, 0.12, TOP)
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
    font = min(9, 9 * (cell_width - 0.05) / max(text_width([longest]), 0.1))
    if font >= 5.5 and len(rows) <= _MOST_LABELS:
        for (row, column), text in np.ndenumerate(texts.to_numpy()):
            dark = np.dot(to_rgb(shading(np.nan_to_num(shades[row, column]))), (3, 6, 1)) < 5.2
            if text:
                colour = "white" if dark else INK
                ax.text(column, row, text, color=colour, size=font, ha="center", va="center")
    return figure, ax


def chosen(what: str, name: Any, known: Collection[str]) -> Any:
    """An option's value: `name` if it is among the `known`, or the first of those for None."""
    if name not in (None, *known):
        raise unknown_name(what, name, known)
    return name or next(iter(known))
