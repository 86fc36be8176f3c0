"""Stochastic hill climbing."""

from typing import ClassVar

from pydantic import NonNegativeInt, PositiveFloat

from evoann.learners.fields import Share
from evoann.learners.search.walk import Walk
from evoann.settings import settings
from evoann.training.learner import Learner


@settings
class HillClimbing(Learner):
    """Mutates one genome, and keeps the mutant unless it is worse."""

    name: ClassVar = "hill-climb"
    search: ClassVar = Walk
    tuning_space: ClassVar = {"mutation_rate": (0.0, 0.1, 0.3, 1.0), "mutation_step": (0.1, 0.5, 2)}

    mutation_rate: Share = 0.0
    """Each unit's chance of mutating. One unit always does."""
    mutation_step: PositiveFloat = 0.5
    """The length of a unit's first mutations. It then adapts."""
    restart_after: NonNegativeInt = 100
    """Start afresh after this many steps for each unit with no gain. 0 never does."""
