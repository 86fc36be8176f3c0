"""The search that backprop and Adam share: one compiled epoch a step."""

from math import inf
from typing import Any

import numpy as np

from evoann.network.kernels.descent import WEIGHTS
from evoann.network.kernels.plan import NO_ORDER
from evoann.network.kernels.random import new_stream
from evoann.training.learner import DivergedError, Search
from evoann.training.objective import Objective


class Epochs(Search):
    """The learner has `batch_size`, `shuffle` and `update_rule(objective, batch_size)`."""

    def __init__(
        self,
        learner: Any,
        objective: Objective,
        rng: np.random.Generator,
        start: np.ndarray | None = None,
    ) -> None:
        super().__init__(learner, objective, rng)
        if start is not None:
            self.best = start
        n_rows = objective.n_rows
        named_sizes = {"auto": 32 if n_rows < 5000 else 64, "full": n_rows}
        self.batch_size = min(named_sizes.get(learner.batch_size, learner.batch_size), n_rows)
        self.rule, rate, momentum, decay = learner.update_rule(objective, self.batch_size)
        self.settings = np.array([rate, momentum, decay, 1.0, 1.0])
        self.state, self.stream = objective.descent_state(self.best), new_stream(rng)
        shuffles = learner.shuffle and self.batch_size < n_rows
        self.order = np.arange(n_rows, dtype=np.int64) if shuffles else NO_ORDER

    def step(self) -> None:
        objective = self.objective
        total = objective.descend(
            self.state, self.batch_size, self.rule, self.settings, self.order, self.stream
        )
        self.best = self.state[WEIGHTS, : objective.n_genes]
        if not total < inf:
            raise DivergedError
