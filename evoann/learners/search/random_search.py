"""Random search: the floor for every other learner."""

from typing import ClassVar

import numpy as np
from pydantic import PositiveFloat

from evoann.learners.fields import Population
from evoann.settings import settings
from evoann.training.learner import Learner
from evoann.training.search import Search


class RandomDraws(Search):
    def generate(self) -> np.ndarray:
        genomes = self.objective.encoding.initial_genomes(self.rng, self.learner.population + 1)[1:]
        genomes *= self.learner.scale
        if self.losses is None or self.objective.is_noisy:
            genomes[0] = self.best
        return genomes

    def update(self, genomes: np.ndarray, losses: np.ndarray) -> None:
        self.population, self.losses = genomes, losses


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
