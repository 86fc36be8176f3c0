"""A hybrid: the genetic algorithm, with gradient steps on its best genome."""

from typing import ClassVar

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from evoann.learners.evolution.ga import GA, GASearch
from evoann.learners.fields import Population
from evoann.learners.gradient.minibatch import Adam, descent_for
from evoann.settings import settings
from evoann.training.protocols import GRADIENT_COST, DifferentiableProblem


class MemeticSearch(GASearch[DifferentiableProblem]):
    losses: np.ndarray

    def step(self) -> None:
        super().step()
        # One evaluation must be left for scoring the trained genome.
        covered = self.objective.budget.affordable(self.learner.epochs * GRADIENT_COST + 1)
        epochs = (covered - 1) // GRADIENT_COST
        if epochs < 1:
            return
        adam = Adam(learning_rate=self.learner.learning_rate)
        descent = descent_for(adam, self.objective, self.best, self.rng)
        descent.advance(epochs)
        # What was learnt is inherited: the next generation is bred from the trained genome.
        loss = self.evaluate(descent.genome[None])[0]
        if loss <= self.best_loss:
            self.population[0], self.losses[0], self.is_founded = descent.genome, loss, False


@settings
class Memetic(GA):
    """A hybrid of the genetic algorithm `GA` and gradient descent.

    After each generation, Adam trains the best genome. If that lowers its loss, the trained genome
    takes its place, and the next generation is bred from it.

    Examples
    --------
    >>> import evoann
    >>> from evoann.learners import Memetic
    >>> result = evoann.fit("iris", learner=Memetic(epochs=5), budget=300)
    >>> bool(result.scores.loc["training", "accuracy"] > 0.8)
    True
    """

    name: ClassVar = "memetic"
    family: ClassVar = "hybrid"
    search: ClassVar = MemeticSearch
    tuning_space: ClassVar = {
        "population": (10, 20, 50),
        "epochs": (2, 10, 30),
        "learning_rate": (0.001, 0.003, 0.01),
    }

    population: Population = 20
    """The number of genomes in a generation."""
    epochs: PositiveInt = 10
    """The number of epochs of Adam after each generation."""
    learning_rate: PositiveFloat = 0.01
    """Adam's learning rate."""
