"""Drawing a grid's cells, true squares or hexagons, and the borders between regions of them."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection

from evoann.plotting.style import INK
from evoann.som.grid import Grid


def draw_cells(ax: Axes, grid: Grid, sizes: Any = 1.0, **style: Any) -> PolyCollection:
    """One cell for each node, row 0 at the top. `sizes` (nodes,) shrinks them."""
    count = 6 if grid.hexagonal else 4
    angles = np.pi * (2 * np.arange(count) + 1) / count
    corners = np.column_stack([np.cos(angles), np.sin(angles)]) * 0.5 / np.cos(np.pi / count)
    outlines = grid.positions[:, None] + np.reshape(sizes, (-1, 1, 1)) * corners
    style.setdefault("linewidths", 0.3)
    cells = PolyCollection(list(outlines), edgecolors=style.pop("edgecolors", "face"), **style)
    ax.add_collection(cells, autolim=False)
    right, bottom = grid.positions.max(axis=0) + 0.65
    ax.set(xlim=(-0.65, right), ylim=(bottom, -0.65), aspect="equal", anchor="NW")
    ax.set_axis_off()
    return cells


def border_segments(grid: Grid, regions: np.ndarray) -> np.ndarray:
    """The sides that cells of different regions share: (sides, 2 ends, x and y)."""
    edges = grid.edges[regions[grid.edges[:, 0]] != regions[grid.edges[:, 1]]]
    first, second = grid.positions[edges[:, 0]], grid.positions[edges[:, 1]]
    step = second - first
    half_side = step[:, ::-1] * [1, -1] * (0.5 / np.sqrt(3) if grid.hexagonal else 0.5)
    middle = (first + second) / 2
    on_the_page = np.hypot(*step.T) < 1.01  # The other pairs meet around the torus.
    return np.stack([middle - half_side, middle + half_side], axis=1)[on_the_page]


def draw_borders(ax: Axes, grid: Grid, regions: np.ndarray, width: float = 1.5) -> None:
    sides = list(border_segments(grid, regions))
    borders = LineCollection(sides, colors=INK, linewidths=width, capstyle="round")
    ax.add_collection(borders, autolim=False)


def draw_numbers(ax: Axes, grid: Grid, regions: np.ndarray) -> None:
    """Write each region's number on the one of its cells that is nearest to its middle."""
    badge = {"boxstyle": "circle,pad=0.25", "fc": "white", "ec": INK, "lw": 0.6}
    for region in np.unique(regions):
        places = grid.positions[regions == region]
        x, y = places[np.abs(places - np.median(places, axis=0)).sum(axis=1).argmin()]
        ax.text(x, y, str(region), ha="center", va="center", size=8, color=INK, bbox=badge)
