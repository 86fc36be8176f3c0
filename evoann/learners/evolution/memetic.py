"""A hybrid: the genetic algorithm, with gradient steps on its best genome."""

from contextlib import suppress
from typing import ClassVar

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from evoann.learners.evolution.ga import GA, GASearch
from evoann.learners.fields import Population
from evoann.learners.gradient.adam import Adam
from evoann.learners.gradient.epochs import Epochs
from evoann.settings import settings
from evoann.training.learner import DivergedError
from evoann.training.objective import GRADIENT_COST


class MemeticSearch(GASearch):
    losses: np.ndarray

    def step(self) -> None:
        super().step()
        epochs = min(self.learner.epochs, (self.objective.remaining - 1) / GRADIENT_COST)
        if epochs < 1:
            return
        adam = Adam(learning_rate=self.learner.learning_rate)
        learning = Epochs(adam, self.objective, self.rng, start=self.best)
        with suppress(DivergedError):
            for _ in range(int(epochs)):
                learning.step()
        # What was learnt is inherited: the trained genome takes the place of the worst.
        worst = self.losses.argmax()
        self.losses[worst] = self.evaluate(learning.best[None])[0]
        self.population[worst] = np.nan_to_num(learning.best)


@settings
class Memetic(GA):
    """After each generation, Adam trains a copy of the best genome, which joins the population."""

    name: ClassVar = "memetic"
    family: ClassVar = "hybrid"
    search: ClassVar = MemeticSearch
    tuning_space: ClassVar = {
        "population": (10, 20, 50),
        "epochs": (2, 10, 30),
        "learning_rate": (0.001, 0.003, 0.01),
    }

    population: Population = 20
    epochs: PositiveInt = 10
    """Epochs of Adam in each generation."""
    learning_rate: PositiveFloat = 0.01
