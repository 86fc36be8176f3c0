"""Backpropagation by the generalised delta rule."""

from typing import ClassVar, Literal

from pydantic import PositiveFloat

from evoann.learners.fields import BatchSize, Decay
from evoann.learners.gradient.epochs import Epochs
from evoann.network.kernels.descent import MOMENTUM
from evoann.settings import settings
from evoann.training.learner import Learner
from evoann.training.objective import Objective


@settings
class Backprop(Learner):
    """change = momentum * last change - learning_rate * gradient.

    The gradient is that of half the summed squared error of a row, averaged over the batch.
    """

    name: ClassVar = "backprop"
    family: ClassVar = "gradient"
    search: ClassVar = Epochs
    tuning_space: ClassVar = {
        "learning_rate": (0.003, 0.01, 0.03, 0.1, 0.3),
        "momentum": (0.5, 0.9),
        "batch_size": (8, 32, 128),
    }

    learning_rate: PositiveFloat | Literal["auto"] = "auto"
    momentum: Decay = 0.9
    batch_size: BatchSize = "auto"
    """Rows per update: 1 is row by row, and "auto" is 32, or 64 from 5,000 rows."""
    shuffle: bool = True
    """Take the rows in a new order each epoch."""

    def update_rule(self, objective: Objective) -> tuple[int, float, float, float]:
        rate = self.learning_rate
        if rate == "auto":
            squashed = objective.architecture.output in ("sigmoid", "softmax")
            rate = 0.1 if squashed and objective.loss == "mse" else 0.01
        return MOMENTUM, rate, self.momentum, 0.0
