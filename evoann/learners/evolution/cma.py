"""CMA-ES: its settings, its restarts and its handling of bounds.

The distributions that it samples from, and their updates, are in `cma_strategies`.
"""

from collections.abc import Mapping
from math import inf, log, sqrt
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import NonNegativeInt, PositiveFloat

from evoann.compute.compiling import kernel
from evoann.compute.threads import one_blas_thread
from evoann.errors import InputError
from evoann.learners.evolution.cma_strategies import FullCMA, ScaledCMA, SeparableCMA
from evoann.learners.fields import Population
from evoann.settings import settings
from evoann.training.learner import Learner
from evoann.training.problem import Problem
from evoann.training.search import Search

MOST_FULL_GENES = 2000
_TOLERANCE = 1e-12
"""A run has stalled if its loss changes by less than this share in each generation."""
_HOPELESS_PACE, _HOPELESS_GENERATIONS = 0.01, 10
"""On a vector of n numbers, a run is also abandoned if its loss changes by under 0.01 / n of its
gap to the best loss so far, 10 times in a row. It is then only polishing a worse local minimum."""
_MARGIN = 0.005
"""The distance from a bound, in genes, within which small steps are eased onto it."""
_MOST_PROJECTED_GENES = 32
"""A projection costs the square of the number of bounds that it meets. The rest are clipped."""


class CMASearch(Search[Problem]):
    """Runs a strategy until it stalls, then restarts it with twice the population (IPOP)."""

    # The limit is held for the whole run, since setting it takes as long as a generation.
    run = one_blas_thread()(Search.run)

    def __init__(self, learner: "CMA", objective: Problem, rng: np.random.Generator) -> None:
        super().__init__(learner, objective, rng)
        self.restarts = 0
        self._start(self.best)

    def _start(self, start: np.ndarray) -> None:
        learner, traits, encoding = self.learner, self.objective.traits, self.objective.encoding
        n = len(start)
        usual_size = (4 + int(3 * log(n))) * (4 if traits.is_noisy else 1)
        size = learner.population or traits.population or usual_size
        size *= 2 ** min(self.restarts, learner.doublings)
        genes_in_a_unit = n / (len(encoding.unit_bounds) - 1)
        usual_sigma = traits.sigma or 0.5 / sqrt(genes_in_a_unit)
        sigma = usual_sigma if learner.sigma == "auto" else learner.sigma
        is_short = learner.covariance == "auto" and n <= traits.longest_full_covariance
        ranges = encoding.ranges
        self.strategy: Any
        if not (is_short or learner.covariance == "full"):
            grid = None if ranges is None else ranges.grid
            self.strategy = SeparableCMA(start, sigma, size, self.rng, grid)
        elif ranges is None:
            self.strategy = FullCMA(start, sigma, size, self.rng)
        else:
            # A restart far from x0 takes steps in proportion to that distance. Every other restart
            # takes steps of about 1, in case a tiny x0 only stood for zero.
            scales = np.maximum(np.abs(start) / 2, ranges.unit if self.restarts % 2 else 1)
            self.strategy = ScaledCMA(start, sigma, size, self.rng, ranges, scales)
        self.patience = 10 + 30 * n // size  # As for TolFun, in appendix B.3 of Hansen (2016).
        self.stalled, self.hopeless, self.record = 0, 0, inf
        self.rejections = self.objective.status.rejections

    def generate(self) -> np.ndarray:
        genomes, self.distances = self._within_bounds(self.strategy.generate())
        return genomes

    def update(self, genomes: np.ndarray, losses: np.ndarray) -> None:
        if self.distances is None:
            self.strategy.update(losses)
        else:  # A sample that had to be projected ranks lower, so the mean stays near the bounds.
            self.strategy.update(_ranks(losses) + _ranks(self.distances) / 2)
        self.population, self.losses = genomes, losses
        if self.objective.traits.is_noisy:
            # Under noise the mean is a better guess than the luckiest sample.
            self.best = self._within_bounds(self.strategy.centroid[None].copy())[0][0]
        if self._is_stuck(float(losses.min())) and self.learner.restart:
            self.restarts += 1
            self._start(self.objective.encoding.initial_genomes(self.rng, 2)[1])

    def _is_stuck(self, lowest: float) -> bool:
        """Whether this run has nothing more to give, if `lowest` is its generation's best loss."""
        change, self.record = abs(lowest - self.record), lowest
        self.stalled = 0 if change > _TOLERANCE * abs(lowest) else self.stalled + 1
        if self.objective.encoding.ranges:
            gap = (lowest - float(self.best_loss)) / len(self.best)
            self.hopeless = self.hopeless + 1 if change < _HOPELESS_PACE * gap else 0
        rejections = self.objective.status.rejections - self.rejections
        return (
            self.stalled >= self.patience
            or self.hopeless >= _HOPELESS_GENERATIONS
            or rejections >= min(self.patience, 100)
            or self.strategy.has_collapsed
        )

    def _within_bounds(self, samples: np.ndarray) -> tuple[np.ndarray, Any]:
        """The samples as genomes, and how far each had to be projected (None if none was).

        While a gene's steps are large, samples are projected onto its bounds, which leaves the
        inside of the box as it is. Once they are small they are eased instead, which converges
        about three times as fast on a minimum that lies on a bound.
        """
        ranges, distances = self.objective.encoding.ranges, None
        if ranges is not None:
            spread, distances = self.strategy.spread, np.zeros(len(samples))
            _ease(samples, ranges.low, ranges.high, spread)
            if not _project(samples, ranges.low, ranges.high, spread, self.strategy.C, distances):
                distances = None
        return samples.astype(self.best.dtype, copy=False), distances

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.restarts, saved = int(state.get("restarts", 0)), self.rng.bit_generator.state
        self._start(self.best)
        self.rng.bit_generator.state = saved
        super().restore(state)


@settings
class CMA(Learner):
    """The covariance matrix adaptation evolution strategy (CMA-ES), with restarts.

    Each generation is drawn from a Gaussian distribution. Its mean moves towards the better
    samples, and its covariance matrix learns the directions in which the loss has fallen. It is
    the default of `minimize`, and suits up to a few hundred genes.

    With a full covariance matrix this is the active CMA-ES of Hansen (2016). With a diagonal one
    it is the separable CMA-ES of Ros and Hansen (2008), which is not active. Restarts double the
    population (Auger and Hansen, 2005). On a function, the full form also learns a scale for each
    number (Akimoto and Hansen, 2020), draws mirrored orthogonal samples (Wang, Emmerich and Bäck,
    2014), and projects samples onto bounds in the metric of the covariance (Sakamoto and Akimoto,
    2019).

    Examples
    --------
    >>> import evoann
    >>> from evoann.learners import CMA
    >>> learner = CMA(population=12, sigma=0.2)
    >>> result = evoann.minimize(lambda x: ((x - 3) ** 2).sum(), [0, 0], learner, budget=1000)
    >>> result.x.round(3)
    array([3., 3.])
    """

    name: ClassVar = "cma"
    family: ClassVar = "evolution"
    search: ClassVar = CMASearch
    tuning_space: ClassVar = {"population": (16, 32, 64, 128), "sigma": (0.03, 0.1, 0.3)}

    population: Population | None = None
    """The number of samples in a generation, before any restart. By default it is 4 + 3 ln(genes),
    or four times that if the loss is noisy, unless the problem suggests another size."""
    sigma: PositiveFloat | Literal["auto"] = "auto"
    """The initial standard deviation of each gene. By default it is 0.1 on a table, 0.5 on a
    function (half the scale of each number), and otherwise 0.5 / sqrt(weights in a unit)."""
    covariance: Literal["auto", "full", "diagonal"] = "auto"
    """A full matrix learns how genes depend on each other, at a cost that grows with the square of
    their number. By default it is full for up to 64 genes on a table, 200 in control and 1,000 on
    a function, and diagonal beyond."""
    restart: bool = True
    """Whether to start again from a random genome once the best loss of a generation has stopped
    changing."""
    doublings: NonNegativeInt = 6
    """How many restarts double the population. Later restarts keep its size."""

    def genomes_held(self, n_genes: int) -> int:
        if self.covariance == "full" and n_genes > MOST_FULL_GENES:
            raise InputError(
                f"A full covariance matrix for {n_genes:,} genes takes seconds for each "
                f"generation, and the limit is {MOST_FULL_GENES:,} genes. Set covariance=diagonal."
            )
        return super().genomes_held(n_genes)


@kernel
def _ease(samples: np.ndarray, low: np.ndarray, high: np.ndarray, spread: np.ndarray) -> None:
    """Apply pycma's linear-quadratic transformation, in place, to genes of a small `spread`.

    A parabola replaces the line within a margin of each bound. Its vertex lies one margin outside
    and maps to the bound, so a minimum on the bound becomes a smooth minimum of the samples.
    """
    for i in range(samples.shape[1]):
        if spread[i] > _MARGIN:
            continue
        for k in range(len(samples)):
            gene = samples[k, i]
            bound, inward = (low[i], 1.0) if gene - low[i] < high[i] - gene else (high[i], -1.0)
            if inward * (gene - bound) < _MARGIN:
                depth = abs(inward * (gene - bound) + _MARGIN)  # The distance from the vertex.
                inside = depth * depth / (4 * _MARGIN) if depth < 2 * _MARGIN else depth - _MARGIN
                samples[k, i] = min(max(bound + inward * inside, low[i]), high[i])


@kernel
def _project(
    samples: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    spread: np.ndarray,
    correlations: np.ndarray,
    distances: np.ndarray,
) -> bool:
    """Move samples into the bounds in place, and return whether any moved.

    Clipping one gene alone would throw a sample out of a narrow valley. So the gene that lies
    furthest outside is set to its bound, the others move to their conditional means given that,
    and this repeats. The squared Mahalanobis length of each move is added to `distances`.
    """
    size, n = samples.shape
    # Rows of a pivoted Cholesky factor of `correlations`, and the variances that they leave.
    factor = np.zeros((min(len(correlations), _MOST_PROJECTED_GENES), n))
    variances, has_moved = np.zeros(n), False
    for k in range(size):
        genes = samples[k]
        for i in range(len(correlations)):
            variances[i] = correlations[i, i]
        for step in range(len(factor)):
            worst, pull = -1, 0.0  # The pull is in conditional standard deviations.
            for i in range(n):
                gap = min(max(genes[i], low[i]), high[i]) - genes[i]
                if gap != 0 and variances[i] > 1e-14:
                    own_pull = gap / (spread[i] * sqrt(variances[i]))
                    if abs(own_pull) > abs(pull):
                        worst, pull = i, own_pull
            if worst < 0:
                break
            row, deviation = factor[step], sqrt(variances[worst])
            for i in range(n):
                row[i] = correlations[worst, i] / deviation
            for earlier in range(step):
                overlap = factor[earlier, worst] / deviation
                for i in range(n):
                    row[i] -= overlap * factor[earlier, i]
            genes[worst], variances[worst] = low[worst] if pull > 0 else high[worst], 0.0
            for i in range(n):
                if variances[i] > 1e-14:
                    genes[i] += pull * row[i] * spread[i]
                    variances[i] -= row[i] * row[i]
            distances[k] += pull * pull
        for i in range(n):
            inside = min(max(genes[i], low[i]), high[i])
            distances[k] += ((inside - genes[i]) / spread[i]) ** 2
            genes[i] = inside
        has_moved |= distances[k] > 0
    return has_moved


def _ranks(values: np.ndarray) -> np.ndarray:
    """Ties share their mean rank."""
    ordered = np.sort(values)
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / 2
