"""How often learners are compared, and whether they are tuned first."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, NonNegativeFloat

from evoann.settings import settings

MAX_TRIALS = 1_000_000

ScoreName = Annotated[
    Literal["auto", "accuracy", "balanced-accuracy", "f1", "auc", "log-loss", "r2", "rmse", "mae"],
    BeforeValidator(lambda name: str(name).lower().replace("_", "-").replace(" ", "-")),
]


@settings
class Design:
    repeats: Annotated[int, Field(ge=1, le=MAX_TRIALS)] = 10
    """How often each learner runs: on another split or seed. In k-fold, a fold is a repeat."""
    score: ScoreName = "auto"
    """A table's held-out score. Auto follows the task, the loss and the class weights."""
    margin: NonNegativeFloat | None = None
    """The largest lead in score that counts as equivalent. Default: 0.02 in accuracy or R², and
    2% of the range of a score that has a unit."""
    tune: Annotated[int, Field(ge=0, le=10_000)] = 0
    """Let every learner try this many settings in each trial, and choose on validation rows."""
