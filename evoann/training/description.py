"""What a report must know of a problem. It is plain data, which the store keeps."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Unit:
    """The unit of a problem's cost."""

    one: str
    many: str
    meaning: str = ""


@dataclass(frozen=True)
class Scale:
    """A column of results, and how it reads."""

    column: str
    name: str
    higher_is_better: bool = False
    form: Literal["share", "plain", "ratio"] = "plain"
    """Shares read as percentages. Ratios are compared as logarithms."""
    is_unitless: bool = False
    """Whether 1 is perfect and 0 is poor, as for R²."""


@dataclass(frozen=True, kw_only=True)
class ProblemInfo:
    summary: str
    """A line on what the problem is."""
    unit: Unit
    score: Scale
    """The held-out score that learners are judged by."""
    loss: str = "loss"
    """The name of what they minimise."""
    loss_sign: int = 1
    """-1 where people read the loss's negative, such as a return."""
    baseline: str = "the starting point"
    """What gets the `baseline_score`, by learning nothing."""
    is_solvable: bool = False
    """Whether a trial can be `solved`."""
    margin: float | None = None
    least_loss: float | None = None
    """A loss below this is as good as zero. None if losses may be negative."""
    falls_by_factors: bool = False
    """Whether progress is the logarithm of a positive loss, as on a test function."""
    scheme: str = "seeds"
    """How repeats differ: by the seed alone, or by a table's kind of split."""
    folds: int | None = None
    notes: list[str] = field(default_factory=list)
    fingerprint: str = ""
    columns: dict[str, str] = field(default_factory=dict)
    """The columns that it adds to trials.csv, with their dtypes."""

    task: str = ""
    """A table's: classification or regression."""
    rows: int = 0
    targets: list[str] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)
    """As text, which is how predictions give them."""
