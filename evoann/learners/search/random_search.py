"""Random search: the floor for every other learner."""

from typing import ClassVar

from pydantic import PositiveFloat

from evoann.learners.fields import Population
from evoann.settings import settings
from evoann.training.learner import Learner, Search


class RandomDraws(Search):
    def step(self) -> None:
        population = self.objective.initial_genomes(self.rng, self.learner.population)
        population *= self.learner.scale
        if self.losses is None:
            population[0] = self.best
        self.losses, self.population = self.evaluate(population), population


@settings
class RandomSearch(Learner):
    """Draws fresh initial weights again and again, and keeps the best."""

    name: ClassVar = "random"
    search: ClassVar = RandomDraws
    tuning_space: ClassVar = {"scale": (0.5, 1.0, 2.0, 4.0, 8.0)}

    population: Population = 100
    """Genomes drawn in each step."""
    scale: PositiveFloat = 1.0
    """Multiplies the initial weights."""
