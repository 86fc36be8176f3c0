"""What a genome is: how to make one, and how its genes group."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from evoann.errors import InputError
from evoann.network.architecture import Architecture
from evoann.network.circuit import Circuit, circuit_of
from evoann.network.forward import kernel_matrix
from evoann.network.names import Init


class Encoding(Protocol):
    n_genes: int
    dtype: Any

    @property
    def unit_bounds(self) -> np.ndarray:
        """(groups + 1,): the genes from one bound to the next belong and mutate together."""

    def initial_genomes(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """(count, genes). Every learner starts from the first."""

    def decode(self, genomes: np.ndarray) -> np.ndarray:
        """The candidates (count, ...) that `genomes` (count, genes) stand for."""


class Layered:
    """A layered network's weights. Genes whose `mask` is False count as zero.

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
        self.n_genes = architecture.n_genes
        self.mask = None if mask is None else self._checked(np.asarray(mask)[None])[0] != 0
        self.start = None if start is None else self.decode(np.asarray(start)[None])[0]

    @property
    def unit_bounds(self) -> np.ndarray:
        return self.architecture.unit_bounds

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


class Vector:
    """A plain vector of numbers, which starts at `x0` and stays within `bounds`.

    Genes are unbounded and of unit scale, whatever the ranges. MINUIT's transforms map them into
    the bounds, smoothly, so that an optimum on a bound is an ordinary minimum of the genes.
    """

    dtype = np.float64

    def __init__(self, x0: ArrayLike, bounds: Any = None) -> None:
        self.x0 = _finite_vector(x0)
        self.n_genes = len(self.x0)
        self.unit_bounds = np.arange(self.n_genes + 1)
        self.low, self.high = _limits(bounds, self.x0)
        self.is_boxed = np.isfinite(self.low) & np.isfinite(self.high)
        self.is_half_open = np.isfinite(self.low) ^ np.isfinite(self.high)
        self.is_bounded = bool((self.is_boxed | self.is_half_open).any())
        self.scale = np.maximum(np.abs(self.x0), 1)
        self.start = self._encode(self.x0)

    def initial_genomes(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """`x0`, then points all over a box, or within `x0`'s own magnitude of it."""
        draws = rng.uniform(-1, 1, (count, self.n_genes))
        genomes = np.where(self.is_boxed, np.arcsin(draws), self.start + draws)
        genomes[0] = self.start
        return genomes

    def decode(self, genomes: np.ndarray) -> np.ndarray:
        points = self.x0 + self.scale * genomes
        if not self.is_bounded:
            return points
        if (at := self.is_boxed).any():
            share = (np.sin(genomes[:, at]) + 1) / 2
            points[:, at] = self.low[at] * (1 - share) + self.high[at] * share
        if (at := self.is_half_open).any():
            distance = self.scale[at] * (np.hypot(genomes[:, at], 1) - 1)
            points[:, at] = np.where(
                np.isfinite(self.low[at]), self.low[at] + distance, self.high[at] - distance
            )
        return np.minimum(np.maximum(points, self.low, out=points), self.high, out=points)

    def slopes(self, genome: np.ndarray) -> np.ndarray:
        """How fast each number moves with its gene."""
        slopes = self.scale.copy()
        at = self.is_boxed
        slopes[at] = np.cos(genome[at]) * (self.high[at] - self.low[at]) / 2
        at = self.is_half_open
        slopes[at] *= (
            np.where(np.isfinite(self.low), 1, -1)[at] * genome[at] / np.hypot(genome[at], 1)
        )
        return slopes

    def _encode(self, point: np.ndarray) -> np.ndarray:
        genes = np.zeros(self.n_genes)
        at = self.is_boxed & (self.low < self.high)
        genes[at] = np.arcsin(2 * (point - self.low)[at] / (self.high - self.low)[at] - 1)
        at = self.is_half_open
        distance = np.minimum(point - self.low, self.high - point)[at] / self.scale[at]
        genes[at] = np.sqrt(distance * (distance + 2))
        return genes


def _finite_vector(x0: ArrayLike) -> np.ndarray:
    try:
        point = np.array(x0, float, ndmin=1)
    except (TypeError, ValueError):
        point = np.empty(0)
    if point.ndim != 1 or not point.size or not np.isfinite(point).all():
        raise InputError("x0 must be a flat list of one or more finite numbers.")
    return point


def _limits(bounds: Any, x0: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lows and the highs, each (genes,). As in scipy, None is no limit."""
    if hasattr(bounds, "lb"):  # scipy.optimize.Bounds
        bounds = np.column_stack([bounds.lb, bounds.ub])
    try:
        pairs = np.array([(None, None)] if bounds is None else bounds, float)
        low, high = np.broadcast_to(pairs, (len(x0), 2)).T
    except (TypeError, ValueError):
        raise InputError(
            f"bounds must be a pair (low, high) for each of {len(x0)} values."
        ) from None
    low, high = np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)
    for at in np.flatnonzero(low > high):
        raise InputError(f"bounds[{at}] is reversed: ({low[at]:g}, {high[at]:g}). Put low first.")
    for at in np.flatnonzero((x0 < low) | (x0 > high)):
        raise InputError(f"x0[{at}] is {x0[at]:g}, outside its bounds. Move it, or widen them.")
    return low, high
