"""A learner of your own: particle swarm optimisation. It also serves as a `--plugin` file."""

from typing import ClassVar

import numpy as np

import evoann
from evoann.learners import Learner, Search, register, settings


class Swarm(Search):
    def __init__(self, learner, objective, rng):
        super().__init__(learner, objective, rng)
        self.population = self.first_population(learner.population)
        self.velocity = np.zeros_like(self.population)
        self.homes, self.home_losses = self.population.copy(), np.full(learner.population, np.inf)

    def step(self):
        self.losses = self.evaluate(self.population)  # Bills the budget, and updates self.best.
        better = self.losses < self.home_losses
        self.homes[better], self.home_losses[better] = self.population[better], self.losses[better]
        home_pull, best_pull = 1.5 * self.rng.random((2, *self.population.shape))
        self.velocity *= self.learner.inertia
        self.velocity += home_pull * (self.homes - self.population)
        self.velocity += best_pull * (self.best - self.population)
        self.population += self.velocity


@register
@settings
class ParticleSwarm(Learner):
    name = "swarm"
    search = Swarm
    tuning_space: ClassVar = {"population": (15, 30, 60), "inertia": (0.5, 0.7, 0.8)}

    population: int = 30
    inertia: float = 0.7


if __name__ == "__main__":
    print(evoann.compare("wine", learners=["swarm", "ga", "adam"], budget=2000, repeats=5))
