"""Which nodes each gene of a network links, and how links are removed from a genome."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from evoann.network import forward
from evoann.network.architecture import Architecture
from evoann.network.circuit import Circuit, circuit_of
from evoann.training.rows import Rows


class Wiring:
    """A network as a graph. A link whose weight is 0 counts as removed.

    Nodes are numbered from 0: the inputs of one time step, then the hidden units, then the
    outputs. `source` and `target` give each gene's nodes, and a bias has the source -1. Counting
    works on a grown network too, but removing links needs a layered one.
    """

    def __init__(self, architecture: Any) -> None:
        self.architecture = architecture
        circuit = circuit_of(architecture)
        self.bounds = np.cumsum([0, circuit.n_inputs, *architecture.hidden, circuit.n_outputs])
        """Layer i has the nodes from `bounds[i]` up to `bounds[i + 1]`. The inputs are layer 0."""
        node_of_slot = np.insert(np.arange(self.bounds[-1]), circuit.n_inputs, -1)
        self.source = node_of_slot[circuit.sources % circuit.n_slots]
        self.target = node_of_slot[circuit.targets]
        self.is_link = self.source >= 0
        self.is_hidden = np.zeros(self.bounds[-1], bool)
        self.is_hidden[self.bounds[1] : self.bounds[-2]] = True

    def links(self, genome: np.ndarray) -> np.ndarray:
        """The positions in `genome` of the remaining links, without the biases."""
        return np.logical_and(self.is_link, genome).nonzero()[0]

    def senders(self, genome: np.ndarray) -> np.ndarray:
        """(nodes,): whether each node still has a link to another node."""
        links = self.links(genome)
        onward = links[self.source[links] != self.target[links]]
        return np.bincount(self.source[onward], minlength=len(self.is_hidden)) > 0

    def mask(self, genome: np.ndarray) -> np.ndarray:
        """(genes,): True for the remaining links, and for the biases of the units in use."""
        in_use = self.senders(genome) | ~self.is_hidden
        return np.where(self.is_link, genome != 0, in_use[self.target])

    def links_from(self, genome: np.ndarray, nodes: Sequence[Sequence[int]]) -> list[np.ndarray]:
        """The links that leave each group of nodes. Groups with no such link are left out."""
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
        """(genes,): the standard deviation, over the rows, of each link's source node."""
        return self._activity(genome, rows).std(axis=0)[self.source]

    def silenced(self, genome: np.ndarray, groups: np.ndarray, means: np.ndarray) -> np.ndarray:
        """(groups, genes): for each row of the mask `groups`, `genome` without the marked links.

        A removed link's mean signal, weight * mean(source), is added to its target's bias. The
        outputs therefore stay the same if the source is constant.
        """
        removed = groups * genome
        copies, bounds = genome - removed, self.architecture.unit_bounds
        if self.architecture.bias:
            carried = np.add.reduceat(removed * means[self.source], bounds[:-1], axis=1)
            copies[:, bounds[1:] - 1] += carried
        return copies

    def without(self, genome: np.ndarray, links: np.ndarray, means: np.ndarray) -> np.ndarray:
        """A copy without `links`, or the hidden units that this leaves with no input or output."""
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
def wiring_of(architecture: Architecture | Circuit) -> Wiring:
    return Wiring(architecture)
