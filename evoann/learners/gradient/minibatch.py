"""Mini-batch gradient descent: backpropagation with momentum, and Adam (Kingma and Ba, 2015)."""

from collections.abc import Callable
from math import inf
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import PositiveFloat

from evoann.learners.fields import BatchSize, Decay
from evoann.network.kernels.epochs import ADAM, MOMENTUM
from evoann.settings import settings
from evoann.training.descent import UpdateRule
from evoann.training.learner import Learner
from evoann.training.protocols import CaseProblem, DifferentiableProblem, Optimiser, offers
from evoann.training.search import DivergedError, Search


def descent_for(
    learner: Any, objective: DifferentiableProblem, genome: np.ndarray, rng: np.random.Generator
) -> Optimiser:
    """The learner has `batch_size`, `shuffle` and `update_rule(objective, batch_size)`."""
    n_rows = objective.n_cases if offers(objective, CaseProblem) else 1
    named_sizes = {"auto": 32 if n_rows < 5000 else 64, "full": n_rows}
    size = min(named_sizes.get(learner.batch_size, learner.batch_size), n_rows)
    rule, shuffler = learner.update_rule(objective, size), rng if learner.shuffle else None
    return objective.optimiser(genome, size, rule, shuffler)


class BatchSearch(Search[DifferentiableProblem]):
    def __init__(
        self, learner: Any, objective: DifferentiableProblem, rng: np.random.Generator
    ) -> None:
        super().__init__(learner, objective, rng)
        self.descent = descent_for(learner, objective, self.best, rng)

    def run(self, after_steps: Callable[[int], int]) -> None:
        # An epoch on a small table is quicker than a call from Python, so run several in each call.
        allowed, total = 1, 0.0
        while total < inf:
            total, done = self.descent.advance(allowed)
            self.best = self.descent.genome
            allowed = after_steps(done)
        raise DivergedError


@settings
class Backprop(Learner):
    """Backpropagation by the generalised delta rule: mini-batch gradient descent with momentum.

    Each step is ``change = momentum * last change - learning_rate * gradient``. The gradient is
    that of half the summed squared error of a row, averaged over the batch.

    Examples
    --------
    >>> import evoann
    >>> from evoann.learners import Backprop
    >>> result = evoann.fit("iris", learner=Backprop(momentum=0.8), budget=300)
    >>> bool(result.scores.loc["training", "accuracy"] > 0.8)
    True
    """

    name: ClassVar = "backprop"
    family: ClassVar = "gradient"
    search: ClassVar = BatchSearch
    tuning_space: ClassVar = {
        "learning_rate": (0.003, 0.01, 0.03, 0.1, 0.3),
        "momentum": (0.5, 0.9),
        "batch_size": (8, 32, 128),
    }

    learning_rate: PositiveFloat | Literal["auto"] = "auto"
    """The factor on the gradient. auto chooses it from the output units, the loss, the width of the
    layers and the batch size."""
    momentum: Decay = 0.9
    """The share of the last change that is repeated in each step."""
    batch_size: BatchSize = "auto"
    """The number of rows for each step. auto is 32, or 64 if there are at least 5,000 rows. full
    is all rows."""
    shuffle: bool = True
    """Whether to take the rows in a new random order in each epoch."""

    def update_rule(self, objective: DifferentiableProblem, batch_size: int) -> UpdateRule:
        rate = self.learning_rate
        if rate == "auto":
            rate = objective.steady_rate(batch_size) * (1 - self.momentum)
        return UpdateRule(MOMENTUM, rate, self.momentum)


@settings
class Adam(Learner):
    """Adam (Kingma and Ba, 2015).

    Each weight moves by a moving average of its gradient, divided by the square root of a moving
    average of its squared gradient.

    Examples
    --------
    >>> import evoann
    >>> from evoann.learners import Adam
    >>> result = evoann.fit("iris", learner=Adam(learning_rate=0.03), budget=300)
    >>> bool(result.scores.loc["training", "accuracy"] > 0.8)
    True
    """

    name: ClassVar = "adam"
    family: ClassVar = "gradient"
    search: ClassVar = BatchSearch
    tuning_space: ClassVar = {
        "learning_rate": (0.001, 0.003, 0.01, 0.03),
        "batch_size": (16, 32, 128),
    }

    learning_rate: PositiveFloat = 0.01
    """About the most that a weight changes in one step."""
    batch_size: BatchSize = "auto"
    """The number of rows for each step. auto is 32, or 64 if there are at least 5,000 rows. full
    is all rows."""
    beta1: Decay = 0.9
    """The decay of the moving average of the gradient."""
    beta2: Decay = 0.999
    """The decay of the moving average of the squared gradient."""
    shuffle: bool = True
    """Whether to take the rows in a new random order in each epoch."""

    def update_rule(self, objective: DifferentiableProblem, batch_size: int) -> UpdateRule:
        return UpdateRule(ADAM, self.learning_rate, self.beta1, self.beta2)
