"""When training ends, and which weights it returns."""

from math import inf
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from evoann.errors import InputError
from evoann.settings import settings

# The automatic budget allows about this many multiplications: a second or so on one core.
_AUTOMATIC_WORK = 2e10
_ROUND_BUDGETS = (2_000, 5_000, 10_000, 20_000)


@settings
class Stopping:
    """Training ends at the first limit that it meets."""

    budget: Annotated[float, Field(ge=3)] | Literal["auto"] | None = "auto"
    """Passes over the training rows. "auto" gives 20,000 to small tables, down to 2,000."""
    max_seconds: PositiveFloat | None = None
    """Seconds of training, with compiling left out."""
    max_steps: PositiveInt | None = None
    """Generations or epochs."""
    target_error: NonNegativeFloat | None = None
    """Stop once the training MSE is at or below this."""
    target_rms: NonNegativeFloat | None = None
    """Stop once the root of the training MSE is at or below this."""
    patience: PositiveInt | None = None
    """Stop after this many generations or epochs with no better validation loss."""
    pick: Literal["validation", "final"] = "validation"
    """Return the weights that did best on the validation rows, or the last ones."""

    def __post_init__(self) -> None:
        others = (self.max_seconds, self.max_steps, self.target_mse, self.patience)
        if self.budget is None and all(limit is None for limit in others):
            raise InputError(
                "With no budget, training would never end. Set a budget, or max_seconds, "
                "max_steps, target_error or patience."
            )

    @property
    def target_mse(self) -> float | None:
        squared = None if self.target_rms is None else self.target_rms**2
        return max((mse for mse in (self.target_error, squared) if mse is not None), default=None)

    def passes(self, n_rows: int, n_genes: int) -> float:
        """The budget for a table and a network of this size; infinite where there is none."""
        if self.budget != "auto":
            return inf if self.budget is None else self.budget
        affordable = _AUTOMATIC_WORK / (n_rows * n_genes)
        return max((b for b in _ROUND_BUDGETS if b <= affordable), default=_ROUND_BUDGETS[0])
