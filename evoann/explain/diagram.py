"""A network, layered or grown, drawn as a graph. The larger a weight, the wider its link."""

from functools import singledispatch
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch

from evoann.data.columns import NumberColumn, level_text
from evoann.explain.rules.ruleset import Interval
from evoann.network.circuit import Circuit, Names, circuit_of
from evoann.plotting.style import INK, MUTED, PALETTE, new_figure, plain_text
from evoann.plotting.text import counted
from evoann.tables.model import NetworkModel

_MOST_NODES_A_LAYER, _MOST_LINKS, _MOST_ARCS = 32, 600, 60
_POSITIVE, _NEGATIVE = PALETTE[:2]


@singledispatch
def plot_network(model: Any, *, ax: Axes | None = None) -> Figure:
    """Draw any model that has a `circuit` and a `genome`."""
    return draw_circuit(model.circuit, model.genome, ax=ax)


@plot_network.register
def _plot_with_names(model: NetworkModel, *, ax: Axes | None = None) -> Figure:
    """Draw a table's network, with the names of its columns and targets."""
    circuit = circuit_of(model.architecture)
    inputs = _input_names(model)[-circuit.n_inputs :]  # A recurrent network shows its last step.
    return draw_circuit(circuit, model.genome, inputs, _output_names(model), ax=ax)


def draw_circuit(
    circuit: Circuit,
    weights: np.ndarray,
    input_names: Names = None,
    output_names: Names = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw any network from left to right.

    Biases are left out, as are inputs and hidden nodes that feed nothing. Of a large network,
    only the nodes and links with the largest weights are drawn.
    """
    nodes, links = circuit.node_table(input_names, output_names), circuit.link_table(weights)
    links = links[links["source"] != circuit.n_inputs]
    layers = _shown_nodes(nodes, links)
    places = _places(circuit, layers, links)
    figure, ax = new_figure((7.6, max(2.6, 0.9 + 0.24 * max(map(len, layers)))), ax)
    drawn = _draw_links(ax, links, places)
    x, y = places[np.concatenate(layers)].T
    ax.scatter(x, y, s=110, c="white", edgecolors=INK, linewidths=1, zorder=3)
    for layer, side in ((layers[0], -1), (layers[-1], 1)):
        for node in layer:
            _name(ax, nodes["name"][node], places[node], side)
    size = counted(len(links), "link")
    if drawn < len(links):
        size += f", of which {drawn:,} with large weights are drawn"
    ax.set_title(f"{size}. Blue is positive, orange negative.", color=MUTED, fontsize=9.5)
    reach = max(np.abs(y).max() + 0.7, 1.5)
    ax.set(xlim=(-0.03, 1.03), ylim=(-reach, reach))
    ax.set_axis_off()
    return figure


def _shown_nodes(nodes: pd.DataFrame, links: pd.DataFrame) -> list[np.ndarray]:
    """For each layer, the numbers of the nodes with the largest sums of outgoing |weight|."""
    strength = np.bincount(links["source"], links["weight"].abs(), len(nodes))
    strength[nodes["kind"] == "output"] = 1
    layers = []
    for members in nodes.groupby("layer").indices.values():
        strongest = members[np.argsort(-strength[members], kind="stable")][:_MOST_NODES_A_LAYER]
        layers.append(np.sort(strongest[strength[strongest] > 0]))
    return layers


def _places(circuit: Circuit, layers: list[np.ndarray], links: pd.DataFrame) -> np.ndarray:
    """(slots, 2): each node's x and y, or NaN for a node that is not drawn."""
    places = np.full((circuit.n_slots, 2), np.nan)
    tallest = max(map(len, layers))
    spans = circuit.depths[links["target"]] - circuit.depths[links["source"]]
    for depth, nodes in enumerate(layers):
        gap = min(tallest / max(len(nodes), 1), 2.5)
        places[nodes, 0] = depth / (len(layers) - 1)
        places[nodes, 1] = gap * ((len(nodes) - 1) / 2 - np.arange(len(nodes)))
        if 0 < depth < len(layers) - 1 and (spans > 1).any():
            # Hidden layers are staggered, so that a link that skips one does not cross its nodes.
            places[nodes, 1] += (-1) ** depth * gap * (0.2 + 0.2 * depth / len(layers))
    return places


def _draw_links(ax: Axes, links: pd.DataFrame, places: np.ndarray) -> int:
    """Draw the strongest links between the nodes that are shown, and return their number."""
    ends = np.stack([places[links["source"]], places[links["target"]]], axis=1)
    order = np.argsort(links["weight"].abs().to_numpy())
    order = order[np.isfinite(ends[order]).all(axis=(1, 2))][-_MOST_LINKS:]
    if not order.size:
        return 0
    ends, weights = ends[order], links["weight"].to_numpy()[order]
    sizes = np.abs(weights) / np.abs(weights).max()
    faintest = 0.6 if len(order) < 60 else 0.12
    widths, alphas = 0.4 + 2.8 * sizes, np.interp(sizes, (0, 1), (faintest, 0.95))
    colours = np.where(weights > 0, _POSITIVE, _NEGATIVE)
    onward = ~links["recurrent"].to_numpy()[order]
    if onward.any():
        style = {"colors": colours[onward], "linewidths": widths[onward], "alpha": alphas[onward]}
        ax.add_collection(LineCollection(list(ends[onward]), **style))
    arcs = np.flatnonzero(~onward)[-_MOST_ARCS:]
    for link in arcs:
        _draw_arc(ax, *ends[link], color=colours[link], lw=widths[link] / 2, alpha=alphas[link])
    return int(onward.sum()) + len(arcs)


def _draw_arc(ax: Axes, start: np.ndarray, end: np.ndarray, **style: Any) -> None:
    """Draw a recurrent link as a curved arrow, or as a loop if it feeds its own source."""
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
