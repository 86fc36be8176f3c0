"""An evolution strategy with mirrored sampling, mini-batches and per-weight step sizes."""

from math import sqrt
from typing import ClassVar

import numpy as np
from pydantic import PositiveFloat

from evoann.learners.evolution.noise import noise_table
from evoann.learners.evolution.strategy import StrategySearch
from evoann.learners.fields import BatchSize, Decay, Population
from evoann.network.kernels.compiling import kernel
from evoann.network.kernels.random import new_stream, random_below
from evoann.settings import settings
from evoann.training.learner import Learner
from evoann.training.objective import Objective

_MEAN, _SCALE, _VELOCITY, _AVERAGE = range(4)


@kernel
def _sample(
    state: np.ndarray,
    sigma: float,
    noise: np.ndarray,
    stream: np.ndarray,
    offsets: np.ndarray,
    population: np.ndarray,
) -> None:
    mean, scale, n_genes = state[_MEAN], state[_SCALE], state.shape[1]
    for pair in range(len(offsets)):
        offsets[pair] = random_below(stream, len(noise) - n_genes)
        plus, minus, draws = population[2 * pair], population[2 * pair + 1], noise[offsets[pair] :]
        for gene in range(n_genes):
            change = np.float32(sigma) * scale[gene] * draws[gene]
            plus[gene], minus[gene] = mean[gene] + change, mean[gene] - change


class MirroredStrategy:
    def __init__(
        self, learner: "ES", objective: Objective, start: np.ndarray, rng: np.random.Generator
    ) -> None:
        self.learner = learner
        self.state = np.zeros((4, len(start)), np.float32)
        self.state[_MEAN], self.state[_SCALE], self.state[_AVERAGE] = start, 1, start
        self.stream, self.offsets = new_stream(rng), np.zeros(learner.population // 2, np.int64)
        self.generation = 0

    def generate(self) -> np.ndarray:
        population = np.empty((2 * len(self.offsets), self.state.shape[1]), np.float32)
        _sample(
            self.state,
            self.learner.sigma,
            noise_table(self.state.shape[1]),
            self.stream,
            self.offsets,
            population,
        )
        return population

    def update(self, population: np.ndarray, losses: np.ndarray) -> None:
        gaps = np.nan_to_num(np.minimum(losses[0::2], 1e30) - np.minimum(losses[1::2], 1e30))
        gaps /= sqrt((gaps**2).sum()) + 1e-30
        slope = (
            np.einsum("i,ij->j", gaps, population[0::2] - self.state[_MEAN]) / self.learner.sigma
        )
        self.state[_VELOCITY] += (1 - self.learner.momentum) * (slope - self.state[_VELOCITY])
        self.generation += 1
        self.state[_MEAN] -= (
            self.learner.learning_rate / sqrt(1 + self.generation / 200) * self.state[_VELOCITY]
        )
        self.state[_AVERAGE] = self.state[_MEAN]


class ESSearch(StrategySearch):
    def step(self) -> None:
        super().step()
        self.best = self.strategy.state[_AVERAGE]


@settings
class ES(Learner):
    """Scores pairs of opposite mutations, and moves towards the better of each."""

    name: ClassVar = "es"
    family: ClassVar = "evolution"
    search: ClassVar = ESSearch
    tuning_space: ClassVar = {"learning_rate": (0.02, 0.05, 0.1), "sigma": (0.01, 0.03, 0.1)}

    population: Population = 64
    sigma: PositiveFloat = 0.03
    learning_rate: PositiveFloat = 0.05
    momentum: Decay = 0.8
    batch_size: BatchSize = "auto"

    def strategy(
        self, objective: Objective, start: np.ndarray, rng: np.random.Generator
    ) -> MirroredStrategy:
        return MirroredStrategy(self, objective, start, rng)
