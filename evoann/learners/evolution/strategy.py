"""The search of a learner that follows DEAP's generate and update convention."""

from typing import Any, Protocol

import numpy as np

from evoann.training.learner import Search
from evoann.training.objective import Objective


class Strategy(Protocol):
    def generate(self) -> np.ndarray:
        """A new population (genomes, genes)."""

    def update(self, population: np.ndarray, losses: np.ndarray) -> None:
        """Move the search distribution, given the last population in its order."""


class StrategySearch(Search):
    """The learner has `strategy(objective, start, rng)`."""

    def __init__(self, learner: Any, objective: Objective, rng: np.random.Generator) -> None:
        super().__init__(learner, objective, rng)
        self.strategy = learner.strategy(objective, self.best, rng)

    def step(self) -> None:
        population = self.strategy.generate()
        losses = self.evaluate(population)
        self.strategy.update(population, losses)
        self.population, self.losses = population, losses
