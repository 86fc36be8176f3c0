"""The search that backprop and Adam share: compiled epochs of steps, one for each batch."""

from collections.abc import Callable
from math import inf
from typing import Any

import numpy as np

from evoann.training.descent import Descent
from evoann.training.objective import Objective
from evoann.training.search import DivergedError, Search


def descent_for(
    learner: Any, objective: Objective, genome: np.ndarray, rng: np.random.Generator
) -> Descent:
    """The learner has `batch_size`, `shuffle` and `update_rule(objective, batch_size)`."""
    n_rows = objective.n_cases
    named_sizes = {"auto": 32 if n_rows < 5000 else 64, "full": n_rows}
    size = min(named_sizes.get(learner.batch_size, learner.batch_size), n_rows)
    rule, shuffler = learner.update_rule(objective, size), rng if learner.shuffle else None
    return objective.descent(genome, size, rule, shuffler)


class BatchSearch(Search):
    def __init__(self, learner: Any, objective: Objective, rng: np.random.Generator) -> None:
        super().__init__(learner, objective, rng)
        self.descent = descent_for(learner, objective, self.best, rng)

    def run(self, after_steps: Callable[[int], int]) -> None:
        # An epoch on a small table takes less time than a call from Python does.
        allowed, total = 1, 0.0
        while total < inf:
            total, done = self.objective.descend(self.descent, allowed)
            self.best = self.descent.genome
            allowed = after_steps(done)
        raise DivergedError
