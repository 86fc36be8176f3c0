"""When training ends, and which weights it returns."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from evoann.errors import InputError
from evoann.settings import settings


@settings
class Stopping:
    """Training ends at the first limit that it meets."""

    budget: Annotated[float, Field(ge=3)] | Literal["auto"] | None = "auto"
    """The most work that each run may do: passes over the training rows for a table or a module,
    steps for a control task, and evaluations for a function. auto suits the problem's size."""
    max_seconds: PositiveFloat | None = None
    """Stop after this many seconds of training. Compiling does not count."""
    max_steps: PositiveInt | None = None
    """Stop after this many generations or epochs."""
    target_error: float | None = None
    """Stop once the training error is at or below this. On a table, that is the mean squared
    error of the coded targets."""
    target_rms: NonNegativeFloat | None = None
    """Stop once the square root of the training error is at or below this."""
    patience: PositiveInt | None = None
    """Stop after this many generations or epochs without a lower validation loss."""
    pick: Literal["validation", "final"] = "validation"
    """Which weights to return: those with the lowest validation loss, or the last ones."""

    def __post_init__(self) -> None:
        others = (self.max_seconds, self.max_steps, self.target, self.patience)
        if self.budget is None and all(limit is None for limit in others):
            raise InputError(
                "With no budget, training would never end. Set a budget, or max_seconds, "
                "max_steps, target_error or patience."
            )

    @property
    def target(self) -> float | None:
        """The error at which training stops."""
        squared = None if self.target_rms is None else self.target_rms**2
        return max((x for x in (self.target_error, squared) if x is not None), default=None)
