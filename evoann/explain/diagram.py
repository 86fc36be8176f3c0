"""A network drawn as a graph, with each link as strong as its weight."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch

from evoann.data.columns import NumberColumn, level_text
from evoann.explain.rules.ruleset import Interval
from evoann.explain.wiring import Wiring, wiring_of
from evoann.plotting.style import INK, MUTED, PALETTE, new_figure, plain_text
from evoann.plotting.text import counted
from evoann.tables.model import NetworkModel

_MOST_NODES, _MOST_LINKS, _MOST_ARCS = 32, 600, 60
_POSITIVE, _NEGATIVE = PALETTE[:2]


def plot_network(model: NetworkModel, *, ax: Axes | None = None) -> Figure:
    """Inputs and units with no link are left out, and so are the weakest of a large network."""
    wiring, genome = wiring_of(model.architecture), model.genome
    links = wiring.links(genome)
    layers = _shown_nodes(wiring, genome)
    places = np.full((wiring.bounds[-1], 2), np.nan)
    tallest = max(map(len, layers))
    for depth, nodes in enumerate(layers):
        gap = min(tallest / max(len(nodes), 1), 2.5)
        places[nodes, 0] = depth / (len(layers) - 1)
        places[nodes, 1] = gap * ((len(nodes) - 1) / 2 - np.arange(len(nodes)))
    figure, ax = new_figure((7.6, max(2.6, 0.9 + 0.24 * tallest)), ax)
    drawn = _draw_links(ax, wiring, genome, places)
    nodes = np.concatenate(layers)
    ax.scatter(
        places[nodes, 0], places[nodes, 1], s=110, c="white", edgecolors=INK, linewidths=1, zorder=3
    )
    inputs = _input_names(model)[-wiring.bounds[1] :]
    for node in layers[0]:
        _name(ax, inputs[node], places[node], -1)
    for node in layers[-1]:
        _name(ax, _output_names(model)[node - wiring.bounds[-2]], places[node], 1)
    shown = "" if drawn == len(links) else f", of which {drawn:,} strong ones are drawn"
    title = f"{counted(len(links), 'link')}{shown}. Blue is positive, orange negative."
    ax.set_title(title, color=MUTED, fontsize=9.5)
    reach = max(np.abs(places[nodes, 1]).max() + 0.7, 1.5)
    ax.set(xlim=(-0.03, 1.03), ylim=(-reach, reach))
    ax.set_axis_off()
    return figure


def _shown_nodes(wiring: Wiring, genome: np.ndarray) -> list[np.ndarray]:
    """For each depth, the nodes with the most weight on their links, in their own order."""
    links, total = wiring.links(genome), wiring.bounds[-1]
    strength = np.bincount(wiring.source[links], np.abs(genome[links]), total)
    strength[wiring.bounds[-2] :] = 1
    return [
        np.sort(
            [node for node in nodes[np.argsort(-strength[nodes])] if strength[node]][:_MOST_NODES]
        ).astype(int)
        for nodes in np.split(np.arange(total), wiring.bounds[1:-1])
    ]


def _draw_links(ax: Axes, wiring: Wiring, genome: np.ndarray, places: np.ndarray) -> int:
    links = wiring.links(genome)
    ends = np.stack([places[wiring.source[links]], places[wiring.target[links]]], axis=1)
    order = np.argsort(np.abs(genome[links]))
    order = order[np.isfinite(ends[order]).all(axis=(1, 2))][-_MOST_LINKS:]
    if not order.size:
        return 0
    ends, weights = ends[order], genome[links][order]
    sizes = np.abs(weights) / np.abs(weights).max()
    faintest = 0.6 if len(order) < 60 else 0.12
    widths, alphas = 0.4 + 2.8 * sizes, np.interp(sizes, (0, 1), (faintest, 0.95))
    colours = np.where(weights > 0, _POSITIVE, _NEGATIVE)
    onward = ends[:, 0, 0] < ends[:, 1, 0]
    if onward.any():
        style = {"colors": colours[onward], "linewidths": widths[onward], "alpha": alphas[onward]}
        ax.add_collection(LineCollection(list(ends[onward]), **style))
    arcs = np.flatnonzero(~onward)[-_MOST_ARCS:]
    for link in arcs:
        _draw_arc(ax, *ends[link], color=colours[link], lw=widths[link] / 2, alpha=alphas[link])
    return int(onward.sum()) + len(arcs)


def _draw_arc(ax: Axes, start: np.ndarray, end: np.ndarray, **style: Any) -> None:
    """A link from the previous time step."""
    bend = 0.35
    if (start == end).all():
        start, end, bend = np.add(start, (0, -0.15)), np.add(end, (0, 0.15)), 4.0
    style |= {"connectionstyle": f"arc3,rad={bend}", "arrowstyle": "-|>", "mutation_scale": 7}
    ax.add_patch(FancyArrowPatch(tuple(start), tuple(end), shrinkA=4, shrinkB=5, **style))


def _name(ax: Axes, text: str, place: np.ndarray, side: int) -> None:
    ax.annotate(
        plain_text(text, 38),
        tuple(place),
        (10 * side, 0),
        textcoords="offset points",
        ha="left" if side > 0 else "right",
        va="center",
        color=INK,
        fontsize=9,
    )


def _input_names(model: NetworkModel) -> list[str]:
    names = []
    for column in model.coding.columns:
        own = column.labels
        if isinstance(column, NumberColumn):
            for place, cut in enumerate(column.cuts, column.scaled):
                own[place] = Interval(column.name, cut, date=column.kind == "date").text()
        names += own
    return names


def _output_names(model: NetworkModel) -> list[str]:
    targets = model.targets
    if targets.task == "regression":
        return list(targets.names)
    return [f"{targets.names[0]} = {level_text(x)}" for x in targets.labels[-targets.width :]]
