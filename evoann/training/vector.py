"""The encoding of a plain vector of numbers, with or without bounds."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evoann.errors import InputError
from evoann.training.encoding import Encoding


class Vector(Encoding):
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
