"""How often learners are compared, on which rows, and whether they are tuned first."""

from typing import Annotated, Literal

from pydantic import Field

from evoann.data.options import Scheme
from evoann.settings import settings

DEFAULT_LEARNERS = ("ga", "es", "backprop", "adam")
MAX_TRIALS = 1_000_000


@settings
class Design:
    repeats: Annotated[int, Field(ge=1, le=MAX_TRIALS)] = 10
    """How many splits each learner is trained on. In k-fold, each fold is one repeat."""
    split: Scheme | Literal["auto"] = "auto"
    """How test rows are chosen. Auto: the table's own split or time order if it has one, k-fold
    under 500 rows, and hold-out otherwise. A truth table trains on every row."""
    folds: Annotated[int, Field(ge=2, le=MAX_TRIALS)] | None = None
    """The number of folds (default 5), or of test periods in time order (default 10)."""
    test_fraction: Annotated[float, Field(gt=0, lt=1)] | None = None
    """The share of rows in a hold-out test (default 0.2), or in each test period."""
    validation_fraction: Annotated[float, Field(ge=0, lt=1)] = 0.2
    """The share of the other rows that picks the weights. With 0 the final weights are scored."""
    train_fraction: Annotated[float, Field(gt=0, le=1)] = 1.0
    """The share of the training rows that is used. Sweep it for a learning curve."""
    tune: Annotated[int, Field(ge=0, le=10_000)] = 0
    """Let every learner try this many settings in each trial, and choose on validation rows."""
