"""CMA-ES (Hansen, 2016): DEAP's for short genomes, and a separable form for long ones."""

from math import log
from typing import ClassVar, Literal

import numpy as np
from deap import cma
from pydantic import PositiveFloat

from evoann.compute.blas import one_blas_thread
from evoann.learners.evolution.individuals import individuals_of
from evoann.learners.evolution.separable import SeparableCMA
from evoann.learners.fields import Population
from evoann.settings import settings
from evoann.training.learner import Learner
from evoann.training.problem import Problem
from evoann.training.search import Search

LONGEST_FULL_GENOME = 64
"""Past this, decomposing the covariance every generation costs far more than the networks do."""


class FullCMA(cma.Strategy):
    """DEAP's strategy on arrays, with its own random numbers and a covariance kept usable."""

    B: np.ndarray
    BD: np.ndarray
    diagD: np.ndarray
    sigma: float

    def __init__(
        self, start: np.ndarray, sigma: float, size: int, rng: np.random.Generator
    ) -> None:
        super().__init__(start.astype(float), sigma, lambda_=size)
        self.rng = rng

    def generate(self) -> np.ndarray:
        # A checkpoint restores arrays in C order, and the order changes the last digits.
        self.B, self.BD = np.ascontiguousarray(self.B), np.ascontiguousarray(self.BD)
        draws = self.rng.standard_normal((self.lambda_, self.dim))
        return self.centroid + self.sigma * np.einsum("ik,jk->ij", draws, self.BD)

    def update(self, population: np.ndarray, losses: np.ndarray) -> None:
        with one_blas_thread(), np.errstate(invalid="ignore"):
            super().update(individuals_of(population, losses))
        if not self.diagD.min() > 1e-6 * self.diagD[-1]:
            self.diagD = np.fmax(self.diagD, 1e-6 * self.diagD[-1])
            self.BD = self.B * self.diagD
            self.C = np.einsum("ik,jk->ij", self.BD, self.BD)
        # On a plateau the step wanders without bound, and so does the covariance's scale.
        self.sigma = np.clip(self.sigma * self.diagD[-1], 1e-7, 1e3) / self.diagD[-1]


class CMASearch(Search):
    # Held for the whole run, since setting the limit takes as long as a generation.
    run = one_blas_thread()(Search.run)

    def __init__(self, learner: "CMA", objective: Problem, rng: np.random.Generator) -> None:
        super().__init__(learner, objective, rng)
        size = learner.population or 4 + int(3 * log(len(self.best)))
        form = FullCMA if learner.is_full(len(self.best)) else SeparableCMA
        self.strategy = form(self.best, learner.sigma, size, rng)

    def generate(self) -> np.ndarray:
        return self.strategy.generate().astype(self.best.dtype, copy=False)

    def update(self, genomes: np.ndarray, losses: np.ndarray) -> None:
        self.strategy.update(genomes, losses)
        self.population, self.losses = genomes, losses


@settings
class CMA(Learner):
    """Samples from a Gaussian whose covariance learns which directions have paid."""

    name: ClassVar = "cma"
    family: ClassVar = "evolution"
    search: ClassVar = CMASearch
    tuning_space: ClassVar = {"population": (16, 32, 64, 128), "sigma": (0.03, 0.1, 0.3)}

    population: Population | None = None
    """By default 4 + 3 ln(genes)."""
    sigma: PositiveFloat = 0.1
    """The first standard deviation of each gene."""
    covariance: Literal["auto", "full", "diagonal"] = "auto"
    """By default full up to 64 genes, and diagonal beyond."""

    def is_full(self, n_genes: int) -> bool:
        is_short = n_genes <= LONGEST_FULL_GENOME
        return self.covariance == "full" or (self.covariance == "auto" and is_short)

    def genomes_held(self, n_genes: int) -> int:
        return super().genomes_held(n_genes) + 12 * n_genes * self.is_full(n_genes)
