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
        self.stalled = 0

    def accepts(self, loss: float) -> bool:
        return loss <= self.current_loss

    def generate(self) -> np.ndarray:
        mutant, bounds = self.current.copy(), self.objective.encoding.unit_bounds
        if self.current_loss < inf or self.stalled:
            noise, rate = noise_table(mutant.shape[1]), self.learner.mutation_rate
            mutate_units(mutant, bounds, rate, self.step_size, noise, self.stream)
        return np.vstack([mutant, self.current]) if self.objective.is_noisy else mutant

    def update(self, genomes: np.ndarray, losses: np.ndarray) -> None:
        loss = float(losses[0])
        if self.objective.is_noisy:
            self.current_loss = float(losses[-1])
        self.stalled = 0 if loss < self.current_loss else self.stalled + 1
        if taken := self.accepts(loss):
            self.current, self.current_loss = genomes[:1], loss
        longest = max(_LONGEST_STEP, self.learner.mutation_step)
        self.step_size = adapted_step(self.step_size, taken - _SUCCESS_RATE, _PACE, longest)
        patience = self.learner.restart_after * (len(self.objective.encoding.unit_bounds) - 1)
        if 0 < patience <= self.stalled:
            self.current = self.objective.encoding.initial_genomes(self.rng, 2)[1:]
            self.current_loss, self.stalled, self.step_size = inf, 0, self.learner.mutation_step
