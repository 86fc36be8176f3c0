"""Section 3.1, the genetic encoding; and 3.4, the minimal network that growth starts from.

A genome is an array of link genes in the order of their innovation numbers, followed by zeros.
A node is known by its place: inputs lie below 0, the bias at 0, hidden nodes between 0 and 1, and
outputs from 1. A link to a later place feeds forward, and any other reads the step before. So no
crossover can close a cycle.
"""

from typing import Any

import numpy as np

from evoann.compute.compiling import inlined, kernel
from evoann.errors import InputError
from evoann.network.architecture import Architecture
from evoann.network.circuit import Circuit

INNOVATION, SOURCE, TARGET, WEIGHT, ENABLED, FIELDS = range(6)
MOST_NEW_LINKS = 250
MOST_FIRST_LINKS = 20_000


@inlined
def length(genome: np.ndarray) -> int:
    count = 0
    while count < len(genome) and genome[count, INNOVATION]:
        count += 1
    return count


@kernel
def _all_links(genes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The enabled links (links, fields) of any genome, and each genome's weights (links, count)."""
    newest = total = 0
    for genome in genes:
        count = length(genome)
        newest, total = max(newest, int(genome[count - 1, INNOVATION])), total + count
    rows, links, found = np.zeros(newest + 1, np.int32), np.zeros((min(total, newest), FIELDS)), 0
    for genome in genes:
        for at in range(length(genome)):
            number = int(genome[at, INNOVATION])
            if genome[at, ENABLED] and not rows[number]:
                for field in range(FIELDS):
                    links[found, field] = genome[at, field]
                rows[number] = found = found + 1
    weights = np.zeros((found + 1, len(genes)), np.float32)
    for i, genome in enumerate(genes):
        for at in range(length(genome)):
            row = rows[int(genome[at, INNOVATION])]
            weights[row, i] = genome[at, WEIGHT] * genome[at, ENABLED]
    return links[:found], weights[1:]


@kernel
def _switch_off_dead_links(genome: np.ndarray) -> None:
    """Those from which no path of enabled links leads to an output."""
    count, has_grown = length(genome), True
    is_live = np.zeros(count, np.bool_)
    while has_grown:
        has_grown = False
        for at in range(count):
            if genome[at, ENABLED] and not is_live[at]:
                is_live[at] = genome[at, TARGET] >= 1
                for later in range(0 if is_live[at] else count):
                    is_live[at] |= is_live[later] and genome[later, SOURCE] == genome[at, TARGET]
                has_grown |= is_live[at]
    for at in range(count):
        genome[at, ENABLED] = is_live[at]


class Graph:
    """The encoding. Of `architecture` it takes the inputs, the outputs and the kinds of unit."""

    dtype = np.float64

    def __init__(
        self, architecture: Architecture, init: Any = None, init_scale: float = 1.0
    ) -> None:
        self.architecture, self.init_scale = architecture, init_scale
        sources = np.arange(-architecture.n_inputs, int(architecture.bias))
        self.n_first = len(sources) * architecture.n_outputs
        if self.n_first > MOST_FIRST_LINKS:
            raise InputError(
                f"NEAT would start with {self.n_first:,} links, and its limit is "
                f"{MOST_FIRST_LINKS:,}. Use fewer inputs, or a layered network."
            )
        self.minimal = np.zeros((self.n_first + MOST_NEW_LINKS, FIELDS))
        first = self.minimal[: self.n_first]
        first[:, INNOVATION], first[:, ENABLED] = np.arange(1, self.n_first + 1), 1
        first[:, SOURCE] = np.tile(sources, architecture.n_outputs)
        first[:, TARGET] = np.arange(1, architecture.n_outputs + 1).repeat(len(sources))
        self.n_genes = self.minimal.size
        self.unit_bounds = np.array([0, self.n_genes])

    def genes(self, genomes: np.ndarray) -> np.ndarray:
        """A view (count, links, fields)."""
        return genomes.reshape(len(genomes), -1, FIELDS)

    def initial_genomes(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Every input linked to every output."""
        genes = np.tile(self.minimal, (count, 1, 1))
        spread = self.init_scale * min(3 / np.sqrt(self.architecture.n_inputs), 1)
        genes[:, : self.n_first, WEIGHT] = rng.normal(0, spread, (count, self.n_first))
        return genes.reshape(count, -1)

    def decode(self, genomes: np.ndarray) -> np.ndarray:
        return genomes

    def circuit(self, genomes: np.ndarray) -> tuple[Circuit, np.ndarray]:
        """One circuit with all their links, and weights (count, links), 0 where one has none."""
        (links, weights), shape = _all_links(self.genes(genomes)), self.architecture
        # This order is a genome's own too, so its sums are the same in any company.
        order = np.lexsort((links[:, INNOVATION], links[:, TARGET]))
        sources, targets = links[order, SOURCE], links[order, TARGET]
        weights = np.ascontiguousarray(weights[order].T)
        fixed = np.arange(-shape.n_inputs, shape.n_outputs + 1)
        nodes = np.unique(np.concatenate([fixed, sources, targets]))
        is_late = (sources >= targets) | (sources >= 1)
        fan_ins = np.bincount(nodes.searchsorted(targets), minlength=len(nodes))[
            shape.n_inputs + 1 :
        ]
        slots = nodes.searchsorted(sources) + len(nodes) * is_late
        sizes = shape.n_inputs, shape.n_outputs
        return Circuit(*sizes, fan_ins, slots, shape.activation, shape.output), weights

    def champion(self, genome: np.ndarray) -> tuple[Circuit, np.ndarray]:
        """One genome's circuit and weights, with only what reaches an output."""
        genes = self.genes(genome[None])[0].copy()
        _switch_off_dead_links(genes)
        circuit, weights = self.circuit(genes.reshape(1, -1))
        return circuit, weights[0]
