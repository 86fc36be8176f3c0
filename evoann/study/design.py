"""How often learners are compared, and whether they are tuned first."""

from typing import Annotated

from pydantic import Field

from evoann.settings import settings

MAX_TRIALS = 1_000_000


@settings
class Design:
    repeats: Annotated[int, Field(ge=1, le=MAX_TRIALS)] = 10
    """How often each learner runs: on another split or seed. In k-fold, a fold is a repeat."""
    tune: Annotated[int, Field(ge=0, le=10_000)] = 0
    """Let every learner try this many settings in each trial, and choose on validation rows."""
