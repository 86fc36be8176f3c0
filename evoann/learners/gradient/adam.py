"""Adam (Kingma and Ba, 2015)."""

from typing import ClassVar

from pydantic import PositiveFloat

from evoann.learners.fields import BatchSize, Decay
from evoann.learners.gradient.batches import BatchSearch
from evoann.network.kernels.epochs import ADAM
from evoann.settings import settings
from evoann.training.descent import UpdateRule
from evoann.training.learner import Learner
from evoann.training.objective import Objective


@settings
class Adam(Learner):
    """Steps along the mean gradient, each weight's scaled by its root mean square gradient."""

    name: ClassVar = "adam"
    family: ClassVar = "gradient"
    search: ClassVar = BatchSearch
    tuning_space: ClassVar = {
        "learning_rate": (0.001, 0.003, 0.01, 0.03),
        "batch_size": (16, 32, 128),
    }

    learning_rate: PositiveFloat = 0.01
    batch_size: BatchSize = "auto"
    """Rows per update: "auto" is 32, or 64 from 5,000 rows."""
    beta1: Decay = 0.9
    beta2: Decay = 0.999
    shuffle: bool = True
    """Take the rows in a new order each epoch."""

    def update_rule(self, objective: Objective, batch_size: int) -> UpdateRule:
        return UpdateRule(ADAM, self.learning_rate, self.beta1, self.beta2)
