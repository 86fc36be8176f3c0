"""The walk from one genome to a mutant of it that hill climbing and annealing share."""

from math import inf
from typing import Any

import numpy as np

from evoann.compute.random import new_stream
from evoann.learners.evolution.noise import noise_table
from evoann.learners.evolution.operators import adapted_step, mutate_units
from evoann.training.problem import Problem
from evoann.training.search import Search

_SUCCESS_RATE, _PACE, _LONGEST_STEP = 0.25, 0.05, 3.0


class Walk(Search):
    """One mutant a step. The mutation's length adapts so that a quarter of them are taken."""

    def __init__(self, learner: Any, objective: Problem, rng: np.random.Generator) -> None:
        super().__init__(learner, objective, rng)
        self.current, self.current_loss = self.best[None], inf
        self.stream, self.step_size = new_stream(rng), learner.mutation_step

    def accepts(self, loss: float) -> bool:
        return loss <= self.current_loss

    def generate(self) -> np.ndarray:
        mutant, bounds = self.current.copy(), self.objective.encoding.unit_bounds
        if self.objective.spent:
            noise, rate = noise_table(mutant.shape[1]), self.learner.mutation_rate
            mutate_units(mutant, bounds, rate, self.step_size, noise, self.stream)
        return mutant

    def update(self, genomes: np.ndarray, losses: np.ndarray) -> None:
        if taken := self.accepts(loss := float(losses[0])):
            self.current, self.current_loss = genomes, loss
        longest = max(_LONGEST_STEP, self.learner.mutation_step)
        self.step_size = adapted_step(self.step_size, taken - _SUCCESS_RATE, _PACE, longest)
