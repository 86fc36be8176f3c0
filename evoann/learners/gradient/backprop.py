"""Backpropagation by the generalised delta rule."""

from typing import ClassVar, Literal

from pydantic import PositiveFloat

from evoann.learners.fields import BatchSize, Decay
from evoann.learners.gradient.batches import BatchSearch
from evoann.network.kernels.epochs import MOMENTUM
from evoann.settings import settings
from evoann.training.descent import UpdateRule
from evoann.training.learner import Learner
from evoann.training.objective import Objective


@settings
class Backprop(Learner):
    """change = momentum * last change - learning_rate * gradient.

    The gradient is that of half the summed squared error of a row, averaged over the batch.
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
    """By default it suits the outputs, the loss, the layers' width and the batch size."""
    momentum: Decay = 0.9
    batch_size: BatchSize = "auto"
    """Rows per update: 1 is row by row, and "auto" is 32, or 64 from 5,000 rows."""
    shuffle: bool = True
    """Take the rows in a new order each epoch."""

    def update_rule(self, objective: Objective, batch_size: int) -> UpdateRule:
        rate = self.learning_rate
        if rate == "auto":
            rate = _steady_rate(objective, batch_size) * (1 - self.momentum)
        return UpdateRule(MOMENTUM, rate, self.momentum)


def _steady_rate(objective: Objective, batch_size: int) -> float:
    """A rate, before momentum multiplies it, that is brisk and does not diverge."""
    if (network := getattr(objective, "architecture", None)) is None:
        return 0.01  # Nothing is known of a function's curvature.
    squashed = network.output in ("sigmoid", "softmax")
    # Squashing outputs flatten the squared error tenfold, and wide layers steepen any loss.
    rate = (2.0 if objective.loss == "mse" else 0.4) if squashed else 0.15
    fed_unbounded = (
        network.layers if network.activation in ("relu", "linear") else network.layers[-1:]
    )
    widest = max(layer.unit_genes for layer in fed_unbounded)
    return rate * min(32 / widest, 1) * min(batch_size / 32, 1) ** 0.75
