"""When training ends, and which weights it returns."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from evoann.errors import InputError
from evoann.settings import settings


@settings
class Stopping:
    """Training ends at the first limit that it meets."""

    budget: Annotated[float, Field(ge=3)] | Literal["auto"] | None = "auto"
    """Passes over the training rows, or the problem's own unit. "auto" suits the problem."""
    max_seconds: PositiveFloat | None = None
    """Seconds of training, with compiling left out."""
    max_steps: PositiveInt | None = None
    """Generations or epochs."""
    target_error: float | None = None
    """Stop once the training error (a table's MSE) is at or below this."""
    target_rms: NonNegativeFloat | None = None
    """Stop once the root of the training MSE is at or below this."""
    patience: PositiveInt | None = None
    """Stop after this many generations or epochs with no better validation loss."""
    pick: Literal["validation", "final"] = "validation"
    """Return the weights that did best on the validation rows, or the last ones."""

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
