"""Section 3.1, the genetic encoding; and 3.4, the minimal network that growth starts from.

A genome is an array of link genes in the order of their innovation numbers, followed by zeros.
A node is known by its place: inputs lie below 0, the bias at 0, hidden nodes between 0 and 1, and
outputs from 1. A link to a later place feeds forward, and any other reads the step before. So no
crossover can close a cycle.
"""

from typing import Any

import numpy as np

from evoann.compute.compiling import inlined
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
        genes, shape = self.genes(genomes), self.architecture
        owners, places = np.nonzero(genes[:, :, ENABLED] > 0)
        links = genes[owners, places]
        _, firsts, numbers = np.unique(links[:, INNOVATION], return_index=True, return_inverse=True)
        # This order is a genome's own too, so its sums are the same in any company.
        order = np.argsort(links[firsts, TARGET], kind="stable")
        sources, targets = links[firsts[order]][:, [SOURCE, TARGET]].T
        weights = np.zeros((len(genomes), len(order)), np.float32)
        weights[owners, np.argsort(order)[numbers]] = links[:, WEIGHT]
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
        is_live, count = (genes[:, ENABLED] > 0) & (genes[:, TARGET] >= 1), -1
        while count < (count := int(is_live.sum())):
            is_live |= (genes[:, ENABLED] > 0) & np.isin(genes[:, TARGET], genes[is_live, SOURCE])
        genes[:, ENABLED] = is_live
        circuit, weights = self.circuit(genes.reshape(1, -1))
        return circuit, weights[0]
