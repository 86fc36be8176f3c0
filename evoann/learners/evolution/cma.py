"""CMA-ES, with a full or a diagonal covariance, and restarts (Auger and Hansen, 2005)."""

from collections.abc import Mapping
from math import inf, log, sqrt
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import NonNegativeInt, PositiveFloat

from evoann.compute.threads import one_blas_thread
from evoann.errors import InputError
from evoann.learners.evolution.full_cma import FullCMA
from evoann.learners.evolution.separable import SeparableCMA
from evoann.learners.fields import Population
from evoann.settings import settings
from evoann.training.learner import Learner
from evoann.training.problem import Problem
from evoann.training.search import Search

MOST_FULL_GENES = 2000
_TOLERANCE = 1e-12


class CMASearch(Search[Problem]):
    # Held for the whole run, since setting the limit takes as long as a generation.
    run = one_blas_thread()(Search.run)

    def __init__(self, learner: "CMA", objective: Problem, rng: np.random.Generator) -> None:
        super().__init__(learner, objective, rng)
        self.restarts = 0
        self._start(self.best)

    def _start(self, start: np.ndarray) -> None:
        learner, objective, n = self.learner, self.objective, len(start)
        usual_size = (4 + int(3 * log(n))) * (4 if objective.traits.is_noisy else 1)
        size = (learner.population or objective.traits.population or usual_size) << min(
            self.restarts, learner.doublings
        )
        unit_genes = n / (len(objective.encoding.unit_bounds) - 1)
        usual = objective.traits.sigma or 0.5 / sqrt(unit_genes)
        sigma = usual if learner.sigma == "auto" else learner.sigma
        fits = learner.covariance == "auto" and n <= objective.traits.longest_full_covariance
        form = FullCMA if fits or learner.covariance == "full" else SeparableCMA
        self.strategy: Any = form(start, sigma, size, self.rng)
        self.patience, self.stalled, self.record = 10 + 30 * n // size, 0, inf
        self.rejections = objective.status.rejections

    def generate(self) -> np.ndarray:
        return self.strategy.generate().astype(self.best.dtype, copy=False)

    def update(self, genomes: np.ndarray, losses: np.ndarray) -> None:
        self.strategy.update(genomes, losses)
        self.population, self.losses = genomes, losses
        if (
            self.objective.traits.is_noisy
        ):  # The mean is then a better guess than the luckiest sample.
            self.best = self.strategy.centroid.astype(self.best.dtype)
        lowest = float(losses.min())
        has_moved = abs(lowest - self.record) > _TOLERANCE * abs(lowest)
        self.stalled, self.record = 0 if has_moved else self.stalled + 1, lowest
        is_dead_end = self.objective.status.rejections - self.rejections >= min(self.patience, 100)
        if (self.stalled >= self.patience or is_dead_end) and self.learner.restart:
            self.restarts += 1
            self._start(self.objective.encoding.initial_genomes(self.rng, 2)[1])

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.restarts, saved = int(state.get("restarts", 0)), self.rng.bit_generator.state
        self._start(self.best)
        self.rng.bit_generator.state = saved
        super().restore(state)


@settings
class CMA(Learner):
    """Samples from a Gaussian whose covariance learns which directions have paid."""

    name: ClassVar = "cma"
    family: ClassVar = "evolution"
    search: ClassVar = CMASearch
    tuning_space: ClassVar = {"population": (16, 32, 64, 128), "sigma": (0.03, 0.1, 0.3)}

    population: Population | None = None
    """By default 4 + 3 ln(genes), and four times that under noise."""
    sigma: PositiveFloat | Literal["auto"] = "auto"
    """The first standard deviation of each gene. By default 0.1 on a table, and elsewhere what
    moves a unit's net input, or a function's number, by 0.5."""
    covariance: Literal["auto", "full", "diagonal"] = "auto"
    """By default full up to 64 genes on a table, 200 in control and 1,000 for a function."""
    restart: bool = True
    """Start afresh once the best value of a generation has stopped changing."""
    doublings: NonNegativeInt = 6
    """How many restarts double the population."""

    def genomes_held(self, n_genes: int) -> int:
        if self.covariance == "full" and n_genes > MOST_FULL_GENES:
            raise InputError(
                f"A full covariance of {n_genes:,} genes takes seconds for each generation; the "
                f"limit is {MOST_FULL_GENES:,}. Set covariance=diagonal."
            )
        return super().genomes_held(n_genes)
