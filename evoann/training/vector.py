"""The encoding of a plain vector of numbers, with or without bounds."""

from __future__ import annotations

from math import log
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evoann.errors import InputError
from evoann.training.encoding import Encoding, Ranges

_LOG_SCALE_RATIO = 1e3
"""A box whose ends differ by this factor or more is searched on a log scale."""
_WIDEST_BOX, _WIDEST_BOX_AROUND_ZERO = 1e4, 1e8
"""A box this many times as wide as the start is large, or this wide around a start of zero, only
stands for "no limit". It says nothing about the size of a step."""
_FARTHEST_DRAW = 1 / np.finfo(float).eps
_ROUNDING = 1e-12
"""How far outside a bound `x0` may lie, relative to its size, and still count as on the bound."""


class Vector(Encoding):
    """A plain vector of numbers, which starts at `x0` and stays within `bounds`.

    Learners work on genes, which are 0 at `x0` and of order 1 for a large step. Inside the bounds
    the map is linear, ``x = x0 + scale * gene``, so a straight valley stays straight. A gene that
    passes a bound is reflected back from it. The scale of each number is:

    - half the width of its box, if it has both bounds;
    - otherwise the size of its start, or 1 if that is zero. The same holds in a box that is over
      10,000 times as wide as the start is large (or wider than 1e8, for a start of zero).

    A box that excludes zero and spans three decades or more, such as (1e-6, 1), is searched on a
    log scale: ``x = x0 * 10 ** gene``.

    Parameters
    ----------
    x0 : array_like of shape (n,)
        The starting point.
    bounds : iterable of (low, high) pairs or scipy.optimize.Bounds, optional
        One pair for each number, or one for all. None is no limit.
    integrality : array_like of bool, optional
        True for each number that must be whole.

    Attributes
    ----------
    x0, low, high, scale : ndarray of shape (n,)

    Examples
    --------
    >>> import evoann
    >>> import numpy as np
    >>> vector = evoann.Vector([2.0, 1e-3], bounds=[(0, 10), (1e-6, 1)])
    >>> vector.decode(np.array([[0.0, 0.0], [0.5, 1.0]]))
    array([[2.0e+00, 1.0e-03],
           [4.5e+00, 1.0e-02]])
    """

    dtype = np.float64
    ranges: Ranges

    def __init__(
        self, x0: ArrayLike, bounds: Any = None, integrality: ArrayLike | None = None
    ) -> None:
        start = _finite_vector(x0)
        self.n_genes = len(start)
        self.unit_bounds = np.arange(self.n_genes + 1)
        self.is_whole = _flags(integrality, self.n_genes)
        self.low, self.high = _limits(bounds, start, self.is_whole)
        self.x0 = np.where(self.is_whole, start.round(), start).clip(self.low, self.high)
        # Every whole number gets a stretch of length 1, those on the bounds included.
        low, high = self.low - self.is_whole / 2, self.high + self.is_whole / 2
        size = _sizes(self.x0, self.is_whole)
        widest = np.where(self.x0 == 0, _WIDEST_BOX_AROUND_ZERO, _WIDEST_BOX * size)
        half_width = high / 2 - low / 2
        is_box = half_width <= widest / 2
        self.is_log = _spans_decades(low, high) & ~self.is_whole
        self.scale = np.where(is_box & (half_width > 0), half_width, size)
        ends = self._genes(np.array([low, high]))
        ends = np.where(np.abs(ends) < 1e300, ends, [[-np.inf], [np.inf]])  # Sums would overflow.
        across = ends[1] - ends[0]
        unit = np.where(self.is_log, 1, 1 / self.scale.clip(1e-300)).clip(max=across / 2).clip(1)
        self.ranges = Ranges(ends[0], ends[1], self.is_whole / self.scale.clip(0.5), unit)
        self.is_bounded = bool(np.isfinite([low, high]).any())
        self._logs, self._wholes = np.flatnonzero(self.is_log), np.flatnonzero(self.is_whole)
        # How far from the start, in genes, random points lie: usually, and at most.
        self._near = np.select([self.is_log, is_box], [3, across], 1)
        far = np.where(np.isfinite(half_width), across, unit)
        self._far = far.clip(self._near, _FARTHEST_DRAW)

    def initial_genomes(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Draw genomes to start from.

        The first stands for `x0`. The others lie all over a box, within three decades of `x0` on a
        log scale, or else within the size of `x0`. That may be too close if the start is tiny or
        the box is huge. So half of the genomes reach further, by a log-uniform factor, up to a
        distance of 1 or the whole box.

        Parameters
        ----------
        rng : numpy.random.Generator
        count : int

        Returns
        -------
        ndarray of shape (count, n)
        """
        boldness = rng.uniform(-1, 1, (count, 1)).clip(0)
        reach = self._near ** (1 - boldness) * self._far**boldness
        low, high = np.maximum(-reach, self.ranges.low), np.minimum(reach, self.ranges.high)
        genomes = rng.uniform(low, high)
        genomes[0] = 0
        return genomes

    def decode(self, genomes: np.ndarray) -> np.ndarray:
        """Return the points that genomes stand for. They lie within the bounds.

        Parameters
        ----------
        genomes : ndarray of shape (count, n)

        Returns
        -------
        ndarray of shape (count, n)
        """
        genes = self._reflected(genomes)[0] if self.is_bounded else genomes
        points = self.x0 + self.scale * genes
        if len(at := self._logs):
            points[:, at] = self.x0[at] * 10 ** (np.sign(self.x0[at]) * genes[:, at])
        if len(at := self._wholes):
            points[:, at] = points[:, at].round() + 0.0  # Adding zero turns -0.0 into 0.0.
        if self.is_bounded:
            np.minimum(np.maximum(points, self.low, out=points), self.high, out=points)
        return points

    def encode(self, candidates: np.ndarray) -> np.ndarray:
        """Return the genomes of points. A point outside the bounds is first moved onto them.

        Parameters
        ----------
        candidates : ndarray of shape (..., n)

        Returns
        -------
        ndarray of shape (..., n)
        """
        return self._genes(np.clip(candidates, self.low, self.high))

    def slopes(self, genome: np.ndarray) -> np.ndarray:
        """Return the derivative of each number with respect to its gene.

        Parameters
        ----------
        genome : ndarray of shape (n,)

        Returns
        -------
        ndarray of shape (n,)
        """
        slopes = self.scale.copy()
        if len(at := self._logs):
            slopes[at] = log(10) * np.abs(self.decode(genome[None])[0, at])
        return np.where(self._reflected(genome)[1], -slopes, slopes)

    def _genes(self, points: np.ndarray) -> np.ndarray:
        at = self.is_log
        with np.errstate(over="ignore"):
            genes = (points - self.x0) / self.scale
        decades = np.log10(np.abs(points[..., at])) - np.log10(np.abs(self.x0[at]))
        genes[..., at] = np.sign(self.x0[at]) * decades
        return genes

    def _reflected(self, genes: np.ndarray) -> tuple[np.ndarray, Any]:
        """The genes after reflection into their ranges, and whether each now runs backwards."""
        low, high = self.ranges.low, self.ranges.high
        nearest = np.minimum(np.maximum(genes, low), high)
        excess = genes - nearest
        if not excess.any():
            return genes, False
        # A gene that crosses the whole box is reflected again by the other bound.
        round_trip = np.maximum(2 * (high - low), np.finfo(float).tiny)
        travel = np.abs(excess) % round_trip
        depth = np.minimum(travel, round_trip - travel)
        return nearest - np.sign(excess) * depth, (excess != 0) & (depth == travel)


class SineVector(Vector):
    """The genes of evoann 0.2, for runs that go on from one of its checkpoints.

    MINUIT's transformations map them into the bounds: a sine for a box, and a hyperbola for a
    single bound. Steps are never smaller than 1.
    """

    def __init__(self, x0: np.ndarray, low: np.ndarray, high: np.ndarray) -> None:
        super().__init__(x0, np.column_stack([low, high]))
        self.ranges = None  # type: ignore[assignment]
        self.scale, self.start = np.maximum(np.abs(x0), 1), np.zeros(len(x0))
        self.boxed = np.flatnonzero(np.isfinite(low) & np.isfinite(high))
        self.half_open = at = np.flatnonzero(np.isfinite(low) ^ np.isfinite(high))
        self.inward = np.where(np.isfinite(low[at]), 1, -1)
        self.bound = np.where(np.isfinite(low[at]), low[at], high[at])
        distance = np.abs(x0[at] - self.bound) / self.scale[at]
        self.start[at] = np.sqrt(distance * (distance + 2))
        at = self.boxed[(low < high)[self.boxed]]
        self.start[at] = np.arcsin(2 * (x0 - low)[at] / (high - low)[at] - 1)

    def initial_genomes(self, rng: np.random.Generator, count: int) -> np.ndarray:
        draws = rng.uniform(-1, 1, (count, self.n_genes))
        genomes = self.start + draws
        genomes[:, self.boxed] = np.arcsin(draws[:, self.boxed])
        genomes[0] = self.start
        return genomes

    def decode(self, genomes: np.ndarray) -> np.ndarray:
        points, at = self.x0 + self.scale * genomes, self.boxed
        share = (np.sin(genomes[:, at]) + 1) / 2
        points[:, at] = self.low[at] * (1 - share) + self.high[at] * share
        at = self.half_open
        distance = self.scale[at] * (np.hypot(genomes[:, at], 1) - 1)
        points[:, at] = self.bound + self.inward * distance
        return points.clip(self.low, self.high)

    def slopes(self, genome: np.ndarray) -> np.ndarray:
        slopes, at = self.scale.copy(), self.boxed
        slopes[at] = np.cos(genome[at]) * (self.high[at] - self.low[at]) / 2
        at = self.half_open
        slopes[at] *= self.inward * genome[at] / np.hypot(genome[at], 1)
        return slopes


def _sizes(x0: np.ndarray, is_whole: np.ndarray) -> np.ndarray:
    """The size of each number, as its start suggests."""
    sizes = np.where(x0 == 0, 1, np.abs(x0))
    # Of n random numbers, the smallest is about n times smaller than the median by chance alone.
    typical = min(float(np.median(sizes)), 1)
    sizes = np.where(10 * len(x0) * sizes >= typical, np.maximum(sizes, typical), sizes)
    return np.where(is_whole, np.maximum(sizes, 2), sizes)


def _spans_decades(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    smaller, larger = np.sort(np.abs([low, high]), axis=0)
    excludes_zero = (low > 0) | (high < 0)
    return excludes_zero & np.isfinite(larger) & (larger / _LOG_SCALE_RATIO >= smaller)


def _finite_vector(x0: ArrayLike) -> np.ndarray:
    try:
        point = np.array(x0, float, ndmin=1)
    except (TypeError, ValueError):
        point = np.empty(0)
    if point.ndim != 1 or not point.size or not np.isfinite(point).all():
        raise InputError("x0 must be a flat list of one or more finite numbers.")
    return point


def _flags(integrality: Any, size: int) -> np.ndarray:
    flags = np.asarray(False if integrality is None else integrality)
    if flags.shape not in ((), (1,), (size,)) or not np.isin(flags, (0, 1)).all():
        raise InputError(
            f"integrality must be True or False for each of the {size} numbers in x0, not "
            f"{integrality!r}."
        )
    return np.broadcast_to(flags, size).astype(bool)


def _limits(bounds: Any, x0: np.ndarray, is_whole: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lower and the upper bounds, each of shape (n,). As in scipy, None is no limit."""
    if hasattr(bounds, "lb"):  # scipy.optimize.Bounds
        bounds = np.column_stack([bounds.lb, bounds.ub])
    try:
        pairs = np.array([(None, None)] if bounds is None else list(bounds), float)
        low, high = np.broadcast_to(pairs, (len(x0), 2)).T
    except (TypeError, ValueError):
        raise InputError(
            f"bounds must be a pair (low, high) for each of the {len(x0)} numbers in x0."
        ) from None
    low, high = np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)
    if (is_reversed := low > high).any():
        at = is_reversed.argmax()
        raise InputError(f"bounds[{at}] is reversed: ({low[at]:g}, {high[at]:g}). Put low first.")
    slack = _ROUNDING * np.maximum(np.abs(x0), np.minimum(high / 2 - low / 2, 1))
    if (is_outside := (x0 < low - slack) | (x0 > high + slack)).any():
        at = is_outside.argmax()
        raise InputError(
            f"x0[{at}] is {x0[at]}, outside its bounds ({low[at]}, {high[at]}). Move it, or widen "
            "them."
        )
    low, high = np.where(is_whole, np.ceil(low), low), np.where(is_whole, np.floor(high), high)
    if (is_empty := low > high).any():
        raise InputError(
            f"x[{is_empty.argmax()}] must be a whole number, but its bounds contain none. Widen "
            "them, or set its integrality to False."
        )
    return low, high
