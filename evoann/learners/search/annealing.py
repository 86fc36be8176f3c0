"""Simulated annealing."""

from typing import ClassVar

from pydantic import NonNegativeInt, PositiveFloat

from evoann.learners.search.hill_climbing import HillClimbing
from evoann.learners.search.walk import Walk
from evoann.settings import settings


class AnnealingWalk(Walk):
    def accepts(self, loss: float) -> bool:
        # Metropolis: a rise d is taken with chance exp(-d / T). T is relative to the loss, so that
        # one schedule suits every table and loss.
        cooled = self.learner.temperature / (1 + self.objective.cost / self.learner.cooling)
        tolerance = cooled * abs(self.current_loss) * self.rng.standard_exponential()
        return loss <= self.current_loss + tolerance


@settings
class Annealing(HillClimbing):
    """Hill climbing that also takes a worse mutant, less and less often."""

    name: ClassVar = "anneal"
    search: ClassVar = AnnealingWalk
    tuning_space: ClassVar = {"temperature": (0.001, 0.003, 0.01, 0.03), "cooling": (30, 100, 1000)}

    restart_after: NonNegativeInt = 0
    temperature: PositiveFloat = 0.003
    """At first, the mean rise in loss that is accepted, as a share of the loss."""
    cooling: PositiveFloat = 300
    """Passes after which the temperature has halved. It falls as 1 / (1 + passes / cooling)."""
