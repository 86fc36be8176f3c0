"""A genome as a graph: which nodes each link joins, and how links are taken out."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from evoann.network import forward
from evoann.network.architecture import Architecture
from evoann.training.rows import Rows


class Wiring:
    """Nodes are numbered: one time step's inputs, then each layer's units. Zero is no link."""

    def __init__(self, architecture: Architecture) -> None:
        self.architecture = architecture
        layers = architecture.layers
        self.bounds = np.cumsum([0, layers[0].fan_in, *(layer.units for layer in layers)])
        """Depth i has the nodes from `bounds[i]` to `bounds[i + 1]`. The inputs are depth 0."""
        nodes = np.split(np.arange(self.bounds[-1]), self.bounds[1:-1])
        sources, targets = [], []
        for depth, layer in enumerate(layers):
            context = nodes[-1 if architecture.recurrent == "jordan" else depth + 1]
            row = np.concatenate(
                [nodes[depth], context[: layer.context], np.full(layer.bias + 0, -1)]
            )
            sources.append(np.tile(row, layer.units))
            targets.append(np.repeat(nodes[depth + 1], len(row)))
        self.source, self.target = np.concatenate(sources), np.concatenate(targets)
        self.is_link = self.source >= 0
        self.is_hidden = np.zeros(self.bounds[-1], bool)
        self.is_hidden[self.bounds[1] : self.bounds[-2]] = True

    def links(self, genome: np.ndarray) -> np.ndarray:
        """The genes of the links that are left."""
        return np.logical_and(self.is_link, genome).nonzero()[0]

    def senders(self, genome: np.ndarray) -> np.ndarray:
        """(nodes,): whether a node still feeds another."""
        links = self.links(genome)
        onward = links[self.source[links] != self.target[links]]
        return np.bincount(self.source[onward], minlength=len(self.is_hidden)) > 0

    def mask(self, genome: np.ndarray) -> np.ndarray:
        """(genes,): the links that are left, and the biases of the units in use."""
        in_use = self.senders(genome) | ~self.is_hidden
        return np.where(self.is_link, genome != 0, in_use[self.target])

    def links_from(self, genome: np.ndarray, nodes: Sequence[Sequence[int]]) -> list[np.ndarray]:
        """For each group of nodes that has any, the links that leave it."""
        links = self.links(genome)
        leaving = [links[(self.source[links, None] == group).any(axis=1)] for group in nodes]
        return [group for group in leaving if group.size]

    def _activity(self, genome: np.ndarray, rows: Rows) -> np.ndarray:
        """(rows, nodes): every node's value, at the last time step."""
        shape = self.architecture
        hidden = forward.hidden_outputs(shape, genome, rows.inputs)
        last = forward.outputs(shape, genome, rows.inputs)
        return np.hstack([rows.inputs[:, -self.bounds[1] :], *hidden, last])

    def means(self, genome: np.ndarray, rows: Rows) -> np.ndarray:
        """(nodes,): each node's mean value."""
        return np.average(self._activity(genome, rows), axis=0, weights=rows.weights)

    def spreads(self, genome: np.ndarray, rows: Rows) -> np.ndarray:
        """(genes,): how much the node at the start of each link varies."""
        return self._activity(genome, rows).std(axis=0)[self.source]

    def silenced(self, genome: np.ndarray, groups: np.ndarray, means: np.ndarray) -> np.ndarray:
        """(groups, genes): a copy for each row of `groups`, without the links that it marks.

        What a link carried on average goes to its unit's bias, which is exact for a constant.
        """
        removed = groups * genome
        copies, bounds = genome - removed, self.architecture.unit_bounds
        if self.architecture.bias:
            carried = np.add.reduceat(removed * means[self.source], bounds[:-1], axis=1)
            copies[:, bounds[1:] - 1] += carried
        return copies

    def without(self, genome: np.ndarray, links: np.ndarray, means: np.ndarray) -> np.ndarray:
        """A copy without `links`, or any that this leaves useless."""
        while True:
            group = np.zeros((1, len(genome)), bool)
            group[0, links] = True
            genome = self.silenced(genome, group, means)[0]
            links = self._useless(genome)
            if not links.size:
                return genome * self.mask(genome)

    def _useless(self, genome: np.ndarray) -> np.ndarray:
        links = self.links(genome)
        source, target = self.source[links], self.target[links]
        fed = np.bincount(target[source != target], minlength=len(self.is_hidden)) > 0
        idle = self.is_hidden & ~(fed & self.senders(genome))
        return links[idle[source] | idle[target]]


@lru_cache(maxsize=256)
def wiring_of(architecture: Architecture) -> Wiring:
    return Wiring(architecture)
