"""Resilient backpropagation (Riedmiller and Braun, 1993), in the form iRprop-."""

from math import inf
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field, PositiveFloat

from evoann.learners.fields import PositiveShare
from evoann.settings import settings
from evoann.training.learner import Learner
from evoann.training.protocols import DifferentiableProblem
from evoann.training.search import DivergedError, Search

_SMALLEST_STEP = 1e-9


class RpropSearch(Search[DifferentiableProblem]):
    def __init__(
        self, learner: "Rprop", objective: DifferentiableProblem, rng: np.random.Generator
    ) -> None:
        super().__init__(learner, objective, rng)
        # Unequal first steps keep units that start alike from staying alike.
        self.sizes = learner.first_step * rng.uniform(0.4, 1.6, len(self.best)).astype(np.float32)
        self.signs = np.zeros_like(self.best)

    def step(self) -> None:
        learner = self.learner
        loss, gradient = self.objective.gradient(self.best)
        if loss == inf:
            raise DivergedError
        signs = np.sign(gradient)
        agreement = signs * self.signs
        turned = agreement < 0
        self.sizes[agreement > 0] *= learner.growth
        self.sizes[turned] *= learner.shrinkage
        self.sizes = np.maximum(np.minimum(self.sizes, learner.largest_step), _SMALLEST_STEP)
        signs[turned] = 0
        self.best, self.signs = self.best - signs * self.sizes, signs


@settings
class Rprop(Learner):
    """Resilient backpropagation, in the form iRprop- (Igel and Hüsken, 2000).

    Each weight moves against the sign of its full-batch gradient, by a step size of its own.

    Examples
    --------
    >>> import evoann
    >>> from evoann.learners import Rprop
    >>> result = evoann.fit("iris", learner=Rprop(growth=1.1), budget=300)
    >>> bool(result.scores.loc["training", "accuracy"] > 0.8)
    True
    """

    name: ClassVar = "rprop"
    family: ClassVar = "gradient"
    search: ClassVar = RpropSearch
    tuning_space: ClassVar = {
        "first_step": (0.003, 0.0125, 0.05),
        "growth": (1.05, 1.1, 1.2),
        "largest_step": (0.1, 1.0, 50.0),
    }

    first_step: PositiveFloat = 0.0125
    """Each weight's first step is drawn between 0.4 and 1.6 times this."""
    growth: Annotated[float, Field(ge=1)] = 1.2
    """A weight's step size is multiplied by this while its gradient keeps its sign."""
    shrinkage: PositiveShare = 0.5
    """A weight's step size is multiplied by this when its gradient changes sign."""
    largest_step: PositiveFloat = 1.0
    """The upper limit of the step size."""
