"""Encodings: how genomes are drawn and decoded, and which of their genes belong together."""

from typing import Any, NamedTuple

import numpy as np

from evoann.network.architecture import Architecture
from evoann.network.circuit import Circuit, circuit_of
from evoann.network.forward import kernel_matrix
from evoann.network.names import Init


class Ranges(NamedTuple):
    """The values that each gene of a plain vector may usefully take. Each has shape (genes,)."""

    low: np.ndarray
    high: np.ndarray
    """The genes that stand for the bounds. They are infinite where there is no bound."""
    grid: np.ndarray
    """The distance between genes that stand for consecutive whole numbers, or 0."""
    unit: np.ndarray
    """The change in a gene that moves its number by 1. It is capped at half the width of the box,
    and is at least 1."""


class Encoding:
    """What a genome is: a vector of `n_genes` numbers, and what it stands for."""

    n_genes: int
    dtype: Any
    unit_bounds: np.ndarray
    """(groups + 1,): the genes from one bound up to the next belong together, as the weights of
    one unit do, and they mutate together."""
    ranges: Ranges | None = None
    """None for weights, which have no bounds and are all of a similar scale."""

    def initial_genomes(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """(count, genes). Every learner starts from the first of these."""
        raise NotImplementedError

    def decode(self, genomes: np.ndarray) -> np.ndarray:
        """The candidates (count, ...) that `genomes` (count, genes) stand for."""
        return genomes

    def encode(self, candidates: np.ndarray) -> np.ndarray:
        """The genomes that stand for `candidates`. This is the inverse of `decode`."""
        return candidates

    def slopes(self, genome: np.ndarray) -> np.ndarray:
        """(genes,): the derivative of each decoded number with respect to its gene."""
        return np.ones_like(genome)


class Layered(Encoding):
    """The weights of a layered network. Genes whose `mask` is False count as zero.

    With a `start`, the first initial genome is that one, and the rest lie close to it.
    """

    dtype = np.float32

    def __init__(
        self,
        architecture: Architecture,
        init: Init = "glorot",
        init_scale: float = 1.0,
        start: np.ndarray | None = None,
        mask: np.ndarray | None = None,
    ) -> None:
        self.architecture, self.init, self.init_scale = architecture, init, init_scale
        self.n_genes, self.unit_bounds = architecture.n_genes, architecture.unit_bounds
        self.mask = None if mask is None else self._checked(np.asarray(mask)[None])[0] != 0
        self.start = None if start is None else self.decode(np.asarray(start)[None])[0]

    def initial_genomes(self, rng: np.random.Generator, count: int) -> np.ndarray:
        genomes = self.architecture.random_genomes(rng, count, self.init, self.init_scale)
        if self.start is not None:
            genomes[0] = 0
            genomes = self.start + np.float32(0.1) * genomes
        return self.decode(genomes)

    def decode(self, genomes: np.ndarray) -> np.ndarray:
        genomes = self._checked(genomes)
        return genomes if self.mask is None else np.where(self.mask, genomes, np.float32(0))

    def circuit(self, genomes: np.ndarray) -> tuple[Circuit, np.ndarray]:
        return circuit_of(self.architecture), genomes

    def champion(self, genome: np.ndarray) -> tuple[Circuit, np.ndarray]:
        return circuit_of(self.architecture), genome

    def _checked(self, genomes: np.ndarray) -> np.ndarray:
        return kernel_matrix(genomes, self.n_genes, "genomes")
