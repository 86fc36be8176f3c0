"""Differential evolution (Storn and Price, 1997), in the form current-to-pbest/1/bin."""

from statistics import NormalDist
from typing import ClassVar

import numpy as np

from evoann.compute.compiling import kernel
from evoann.compute.random import new_stream, random_below, random_share
from evoann.learners.evolution.noise import noise_table
from evoann.learners.fields import Population, PositiveShare
from evoann.settings import settings
from evoann.training.learner import Learner
from evoann.training.problem import Problem
from evoann.training.search import Search


@kernel
def _trials(
    population: np.ndarray,
    leaders: np.ndarray,
    weight: float,
    cut: float,
    noise: np.ndarray,
    stream: np.ndarray,
) -> np.ndarray:
    """trial = own + F * (leader - own + a - b), in the genes whose noise lies below `cut`."""
    size, n_genes = population.shape
    trials = np.zeros_like(population)
    for i in range(size):
        own, leader = population[i], population[leaders[random_below(stream, len(leaders))]]
        a = random_below(stream, size)
        plus, minus = population[a], population[(a + 1 + random_below(stream, size - 1)) % size]
        factor, trial = np.float32(weight * (0.5 + random_share(stream))), trials[i]
        draws = noise[random_below(stream, len(noise) - n_genes) :]
        certain = random_below(stream, n_genes)
        for gene in range(n_genes):
            change = factor * (leader[gene] - own[gene] + plus[gene] - minus[gene])
            crosses = (draws[gene] < np.float32(cut)) | (gene == certain)
            trial[gene] = own[gene] + (change if crosses else np.float32(0))
    return trials


class DESearch(Search[Problem]):
    population: np.ndarray

    def __init__(
        self, learner: "DifferentialEvolution", objective: Problem, rng: np.random.Generator
    ) -> None:
        super().__init__(learner, objective, rng)
        size = learner.population or objective.traits.population or 40
        self.population, self.stream = self.first_population(size), new_stream(rng)
        self.cut = NormalDist().inv_cdf(min(learner.crossover_rate, 1 - 1e-12))

    def generate(self) -> np.ndarray:
        learner, population = self.learner, self.population
        if self.losses is None:
            return population
        leaders = self.losses.argsort(kind="stable")[: int(learner.leaders * len(population)) or 1]
        noise = noise_table(population.shape[1])
        trials = _trials(population, leaders, learner.weight, self.cut, noise, self.stream)
        return np.vstack([population, trials]) if self.objective.traits.is_noisy else trials

    def update(self, genomes: np.ndarray, losses: np.ndarray) -> None:
        if self.losses is None:
            self.losses = losses
        else:
            if (size := len(self.population)) < len(losses):  # The parents were scored again.
                self.losses, losses, genomes = losses[:size], losses[size:], genomes[size:]
            wins = losses <= self.losses
            self.population[wins], self.losses[wins] = genomes[wins], losses[wins]


@settings
class DifferentialEvolution(Learner):
    """Differential evolution, in the form current-to-pbest/1/bin.

    Each genome tries the step F * (leader - own + a - b), where the leader is one of the best
    genomes and a and b are two random ones. It keeps the step if its loss is no worse.

    Examples
    --------
    >>> import evoann
    >>> from evoann.learners import DifferentialEvolution
    >>> learner = DifferentialEvolution(population=20, weight=0.5)
    >>> evoann.Policy(learner=learner).fit("CartPole-v1").stop_reason_
    'solved'
    """

    name: ClassVar = "de"
    family: ClassVar = "evolution"
    search: ClassVar = DESearch
    tuning_space: ClassVar = {
        "population": (20, 40, 80),
        "weight": (0.5, 0.7, 0.9),
        "crossover_rate": (0.5, 0.9, 1.0),
    }

    population: Population | None = None
    """The number of genomes. By default it is 40, or what a simulated control task suggests for
    its budget."""
    weight: PositiveShare = 0.7
    """The mean of F. Each step draws its own F, between 0.5 and 1.5 times this."""
    crossover_rate: PositiveShare = 0.9
    """The chance that each gene takes the step. One gene does in any case."""
    leaders: PositiveShare = 0.1
    """The share of the population, counted from the best, that leaders are drawn from."""
