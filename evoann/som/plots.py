"""Plots of a map. Each takes a fitted `SelfOrganizingMap`, or the model inside one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba_array
from matplotlib.dates import AutoDateLocator, DateFormatter
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from evoann.data.columns import Column
from evoann.errors import InputError, unknown_name
from evoann.plotting.style import (
    GRID,
    INK,
    MUTED,
    PALETTE,
    SEQUENTIAL,
    Plot,
    colours,
    label_axes,
    new_figure,
    plain_text,
)
from evoann.plotting.text import short
from evoann.som.grid import Grid
from evoann.som.model import SomModel

MOST_PLANES = 16
_MOST_NUMBERED = 30
_SIZE, _MARGINS = (5.15, 3.7), (0.05, 0.05, 1.35, 0.35)
_DATE = "%Y\n%m-%d"
_PLANE = (2.5, 2.1)


def plot_u_matrix(som: Any, *, ax: Axes | None = None) -> Figure:
    """Draw the U-matrix: each node's mean distance to its neighbours, with the clusters' borders.

    Dark ridges are gaps in the data. `som` is a fitted `SelfOrganizingMap`. The plot is drawn in
    `ax`, or in a new figure, and the figure is returned.
    """
    model, figure, ax = _map_figure(som, ax)
    heights = model.map.u_matrix() * model.space.unit
    _add_scale(ax, draw_cells(ax, model.map.grid, array=heights, cmap=SEQUENTIAL))
    _outline_clusters(ax, model, "Distance to neighbours (U-matrix)")
    return figure


def plot_hits(som: Any, *, ax: Axes | None = None) -> Figure:
    """Draw how many training rows each node wins as the area of its cell, coloured by cluster."""
    model, figure, ax = _map_figure(som, ax)
    fitted = model.map
    draw_cells(ax, fitted.grid, facecolors="white", edgecolors=GRID, linewidths=0.6)
    fills = to_rgba_array(colours(fitted.n_clusters))[fitted.regions()]
    draw_cells(ax, fitted.grid, np.sqrt(fitted.hits / fitted.hits.max()), fc=fills, linewidths=0)
    _outline_clusters(ax, model, f"Rows won (a full cell is {fitted.hits.max():,})")
    return figure


def plot_classes(som: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Figure:
    """Place the rows `X` on the map, and colour each node by the `y` of its rows.

    For classes, a node shows its most common one, and is paler where classes mix. For a
    quantity, it shows the mean.
    """
    model, figure, ax = _map_figure(som, ax)
    grid, labels = model.map.grid, pd.Series(y).reset_index(drop=True)
    if len(labels) != len(X):
        raise InputError(f"X has {len(X)} rows and y has {len(labels)}. Give one y for each row.")
    nodes = model.place(X if isinstance(X, pd.DataFrame) else np.asarray(X)).nodes
    name = "y" if labels.name is None else labels.name
    draw_cells(ax, grid, facecolors="white", edgecolors=GRID, linewidths=0.6)
    if labels.dtype.kind in "iuf" and labels.nunique() > len(PALETTE):
        means = labels.astype(float).groupby(nodes).mean().reindex(range(grid.size))
        _add_scale(ax, draw_cells(ax, grid, array=means.to_numpy(), cmap=SEQUENTIAL))
        _outline_clusters(ax, model, f"Mean {name}")
    else:
        _draw_classes(ax, model, nodes, labels)
        _outline_clusters(ax, model, f"Commonest {name}")
    return figure


def plot_components(som: Any, columns: Sequence[str] | None = None) -> Figure:
    """Draw the component planes: the nodes' weights for each of `columns`, in its own units.

    By default these are the 16 columns that vary most across the map. For a category, the plane
    shows the share of the level that varies most.
    """
    model = _model(som)
    spread = model.map.weights.var(axis=0, dtype=np.float64)
    chosen, values = _planes(model, spread, columns), model.space.restore(model.map.weights)
    across = min(len(chosen), 4)
    down = -(-len(chosen) // across)
    figure = Plot((_PLANE[0] * across, _PLANE[1] * down), facecolor="white")
    figure.set_layout_engine("none")
    regions = model.map.regions()
    for place, column in enumerate(chosen):
        row, step = divmod(place, across)
        box = ((step + 0.02) / across, (down - row - 0.97) / down, 0.7 / across, 0.82 / down)
        ax, at = figure.add_axes(box), int(spread[column.slice].argmax())
        cells = draw_cells(ax, model.map.grid, array=values[:, column.start + at], cmap=SEQUENTIAL)
        draw_borders(ax, model.map.grid, regions, width=0.7)
        ax.set_title(plain_text(column.labels[at], 30), loc="left", color=INK, size=9.5, y=1, pad=4)
        _add_scale(ax, cells, column.kind)
    return figure


def plot_training(som: Any, *, ax: Axes | None = None) -> Figure:
    """Draw the quantisation error against the number of epochs."""
    model, (figure, ax) = _model(som), new_figure(_SIZE, ax)
    errors = [*model.history["quantisation_error"], model.quantisation_error]
    ax.plot(errors, color=PALETTE[0], marker="o" if len(errors) < 40 else "", markersize=4)
    ax.set_ylim(bottom=0)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.grid(axis="y")
    label_axes(ax, "Training", "epochs done", "mean distance to the nearest node")
    return figure


def _model(som: Any) -> SomModel:
    model = getattr(som, "model_", som)
    if not isinstance(model, SomModel):
        raise InputError("This plot needs a fitted SelfOrganizingMap. Call its fit first.")
    return model


def _map_figure(som: Any, ax: Axes | None) -> tuple[SomModel, Figure, Axes]:
    model = _model(som)
    across, down = model.map.grid.positions.max(axis=0) + 1.3
    left, bottom, right, top = _MARGINS
    height = (_SIZE[0] - left - right) * down / across + bottom + top
    return model, *new_figure((_SIZE[0], np.clip(height, 2.4, _SIZE[1])), ax, _MARGINS)


def _planes(model: SomModel, spread: np.ndarray, names: Sequence[str] | None) -> list[Column]:
    known = {column.name: column for column in model.coding.columns}
    if unknown := [name for name in names or () if name not in known]:
        raise unknown_name("column", unknown[0], known)
    ranked = sorted(known, key=lambda name: -spread[known[name].slice].sum())[:MOST_PLANES]
    return [known[name] for name in names or [x for x in model.coding.names if x in ranked]]


def _outline_clusters(ax: Axes, model: SomModel, title: str) -> None:
    regions = model.map.regions()
    draw_borders(ax, model.map.grid, regions)
    if 1 < model.map.n_clusters <= _MOST_NUMBERED:
        draw_numbers(ax, model.map.grid, regions)
    label_axes(ax, title)


def _draw_classes(ax: Axes, model: SomModel, nodes: np.ndarray, labels: pd.Series) -> None:
    """If there are more classes than colours, the rarest classes share the last colour."""
    frequent = labels.value_counts().loc[lambda counts: counts > 0].index
    names = list(frequent if len(frequent) <= len(PALETTE) else frequent[: len(PALETTE) - 1])
    known = labels.notna().to_numpy()
    codes = pd.Index(names).get_indexer(labels[known].astype(object))
    if len(names) < len(frequent):
        names.append("others")
    counts = np.zeros((model.map.grid.size, max(len(names), 1)))
    np.add.at(counts, (nodes[known], codes), 1)
    fills = to_rgba_array(PALETTE)[counts.argmax(axis=1)]
    fills[:, 3] = 0.9 * (counts.max(axis=1) / np.maximum(counts.sum(axis=1), 1)) ** 2
    draw_cells(ax, model.map.grid, facecolors=fills, linewidths=0)
    keys = [Patch(color=x, label=plain_text(n, 12)) for x, n in zip(PALETTE, names, strict=False)]
    tight: dict[str, Any] = {"borderaxespad": 0, "handlelength": 1, "handletextpad": 0.4}
    ax.legend(handles=keys, loc=2, bbox_to_anchor=(1, 1), frameon=False, fontsize=8.5, **tight)


def _add_scale(ax: Axes, cells: PolyCollection, kind: str = "numeric") -> None:
    bar = ax.figure.colorbar(cells, cax=ax.inset_axes((1.04, 0.02, 0.04, 0.96)))
    bar.ax.spines[:].set_visible(False)
    bar.ax.tick_params(labelsize=8, labelcolor=MUTED, length=0)
    if kind == "date":
        bar.locator, bar.formatter = AutoDateLocator(minticks=2, maxticks=5), DateFormatter(_DATE)
    elif kind == "categorical":
        bar.locator, bar.formatter = MaxNLocator(4), PercentFormatter(1)
    else:
        bar.locator, bar.formatter = MaxNLocator(4), FuncFormatter(lambda x, _: short(x))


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
