"""Section 3.1, the genetic encoding; and 3.4, the minimal network that growth starts from.

A genome is an array of link genes in the order of their innovation numbers, followed by zeros.
A node is known by its place: inputs lie below 0, the bias at 0, hidden nodes between 0 and 1, and
outputs from 1. A link to a later place feeds forward, and any other reads the step before. So no
crossover can close a cycle.
"""

from typing import Any

import numpy as np

from evoann.compute.compiling import inlined, kernel
from evoann.compute.memory import borrowed
from evoann.errors import InputError
from evoann.network.architecture import Architecture
from evoann.network.circuit import Circuit
from evoann.training.encoding import Encoding

INNOVATION, SOURCE, TARGET, WEIGHT, ENABLED, FIELDS = range(6)
MOST_NEW_LINKS = 250
MOST_FIRST_LINKS = 20_000


@inlined
def length(genome: np.ndarray) -> int:
    """How many genes come before the zeros, by bisection."""
    count, span = 0, len(genome)
    while span > 1:
        count += span // 2 * (genome[count + span // 2, INNOVATION] > 0)
        span -= span // 2
    return count + (span > 0 and genome[count, INNOVATION] > 0)


@kernel
def _enabled_links(genomes: np.ndarray) -> np.ndarray:
    """(3, links): the innovation, source and target of all that are on in any genome, in order."""
    newest = found = 0
    for genome in borrowed(genomes):
        newest = max(newest, int(genome[length(genome) - 1, INNOVATION]))
    places = np.zeros(newest + 1, np.int64)
    for i, genome in enumerate(borrowed(genomes)):
        for at in range(length(genome)):
            number = int(genome[at, INNOVATION]) * int(genome[at, ENABLED])
            places[number] = i * len(genome) + at + 1
    links = np.empty((3, newest))
    for place in places[1:]:
        if place:
            i, at = divmod(place - 1, genomes.shape[1])
            for field in (INNOVATION, SOURCE, TARGET):
                links[field, found] = genomes[i, at, field]
            found += 1
    return links[:, :found]


@kernel
def _weights_of(genomes: np.ndarray, innovations: np.ndarray) -> np.ndarray:
    """(count, links): each genome's weights for these links, and 0 where it has none."""
    newest, weights = 0, np.zeros((len(genomes), len(innovations)), np.float32)
    for number in innovations:
        newest = max(newest, int(number))
    columns = np.zeros(newest + 1, np.int64)
    for column in range(len(innovations)):
        columns[int(innovations[column])] = column
    for i, genome in enumerate(borrowed(genomes)):
        for at in range(length(genome) * (newest > 0)):
            number = int(genome[at, INNOVATION]) * int(genome[at, ENABLED])
            weights[i, columns[number]] += genome[at, WEIGHT] * genome[at, ENABLED]
    return weights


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


class Graph(Encoding):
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
        self.fixed_nodes = np.arange(-architecture.n_inputs, architecture.n_outputs + 1.0)
        self.n_genes = self.minimal.size
        self.unit_bounds = np.array([0, self.n_genes])

    def genes(self, genomes: np.ndarray) -> np.ndarray:
        """A view (count, links, fields)."""
        return genomes.reshape(len(genomes), -1, FIELDS)

    def initial_genomes(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Every input linked to every output."""
        genes = np.zeros((count, *self.minimal.shape))
        genes[:, : self.n_first] = self.minimal[: self.n_first]
        spread = self.init_scale * min(3 / np.sqrt(self.architecture.n_inputs), 1)
        genes[:, : self.n_first, WEIGHT] = rng.normal(0, spread, (count, self.n_first))
        return genes.reshape(count, -1)

    def circuit(self, genomes: np.ndarray) -> tuple[Circuit, np.ndarray]:
        """One circuit with all their links, and weights (count, links), 0 where one has none."""
        genes, shape = self.genes(genomes), self.architecture
        links = _enabled_links(genes)
        # This order is a genome's own too, so its sums are the same in any company.
        innovations, sources, targets = links.take(links[TARGET].argsort(kind="stable"), axis=1)
        nodes = np.unique(np.concatenate([self.fixed_nodes, sources, targets]))
        fan_ins = np.bincount(nodes.searchsorted(targets), minlength=len(nodes))
        fan_ins, weights = fan_ins[shape.n_inputs + 1 :], _weights_of(genes, innovations)
        slots = nodes.searchsorted(sources) + len(nodes) * (sources >= np.minimum(targets, 1))
        sizes = shape.n_inputs, shape.n_outputs
        return Circuit(*sizes, fan_ins, slots, shape.activation, shape.output), weights

    def champion(self, genome: np.ndarray) -> tuple[Circuit, np.ndarray]:
        """One genome's circuit and weights, with only what reaches an output."""
        genes = self.genes(genome[None])[0].copy()
        _switch_off_dead_links(genes)
        circuit, weights = self.circuit(genes.reshape(1, -1))
        return circuit, weights[0]
