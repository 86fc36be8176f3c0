"""How a problem describes itself to reports. It is plain data, which a study's store keeps.

Reports never ask which kind of problem they have. Whatever differs between a table, a control
task and a function is stated here by the problem itself.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

REFERENCE = "reference"
"""The family of methods that are shown for scale only, such as a forest or a random policy.

A reference gets a score, but it spends no budget, has no curve and takes no side in the answer.
"""


def is_reference(method: Any) -> Any:
    """Whether a method is a reference. Given a table of trials, the answer for each row."""
    return method.family == REFERENCE


@dataclass(frozen=True)
class Unit:
    """The unit in which a problem counts cost, such as a pass over the training rows."""

    one: str
    """The singular: "pass"."""
    many: str
    """The plural: "passes"."""
    meaning: str = ""
    """A sentence that defines it."""


@dataclass(frozen=True)
class Scale:
    """A column of results, with its name and how its values are compared."""

    column: str
    name: str
    higher_is_better: bool = False
    form: Literal["share", "plain", "ratio"] = "plain"
    """A share is printed as a percentage. A ratio is averaged and compared as a logarithm."""
    is_unitless: bool = False
    """Whether 1 is perfect and 0 is poor, as for R²."""


@dataclass(frozen=True, kw_only=True)
class Repeats:
    """How the repeats of a study depend on each other, which sets the width of its intervals.

    Unless they are independent, each trial records `n_train`, `n_validation` and `n_test`.
    """

    dependence: Literal["independent", "same split", "resampled", "serial"] = "independent"
    """Independent repeats differ only by their seeds, as on a function or a control task. The
    others share one finite sample of cases: they all split it in the same way, split it anew each
    time, or test on consecutive periods of it."""
    noun: str = "seed"
    """What one repeat is called: a seed, a split, a fold or a period."""
    summary: str = ""
    """A few words for the line that describes the problem, such as "cross-validation"."""
    cases: int = 0
    """The size of the shared sample."""
    periods: int | None = None
    """The number of test periods that serial repeats cycle through. Repeats that test on the same
    period count as one observation."""


@dataclass(frozen=True, kw_only=True)
class ProblemInfo:
    """Everything that a report needs to know about a problem."""

    summary: str
    """One line that says what the problem is."""
    unit: Unit
    score: Scale
    """The score that learners are judged by."""
    is_held_out: bool = True
    """Whether the score is measured on cases or episodes that training never used."""
    score_is_loss: bool = False
    """Whether the score is the loss times `loss_sign`, as a return or a function's value is.
    Progress in the loss is then measured from a trial's `baseline_score`."""
    baseline: str = "the starting point"
    """The name of what `baseline_score` is the score of, such as "a random policy"."""
    margin: float | None = None
    """The largest lead in score that counts as equivalent. None is 2% of the score's range."""
    is_solvable: bool = False
    """Whether a trial can be `solved`."""
    solved_at: float | None = None
    """The score that counts as solved, if there is one."""
    pools_scores: bool = False
    """Whether scores are normalised and pooled over several problems, as returns are."""

    loss: str = "loss"
    """The name of what learners minimise."""
    training_loss: str = ""
    """The name of the loss on the training data, if it is not "training" and `loss`."""
    loss_sign: int = 1
    """-1 where people read the negative of the loss, such as a return."""
    least_loss: float | None = None
    """A loss below this is as good as zero. None if losses may be negative."""
    falls_by_factors: bool = False
    """Whether losses can fall by many orders of magnitude, as on a test function."""

    repeats: Repeats = Repeats()
    tested_on: str = ""
    """A sentence that says what is new about the test cases. It is shown beside the answer."""
    caveats: list[str] = field(default_factory=list)
    """Sentences that are shown beside the answer, such as a guess that changed the inputs."""
    notes: list[str] = field(default_factory=list)
    """Sentences for the end of the page, such as how a file was read."""
    fingerprint: str = ""
    columns: dict[str, str] = field(default_factory=dict)
    """The columns that the problem adds to trials.csv, with their dtypes. Reports know two text
    columns: `network`, which describes the trial's network, and `warning`, a sentence."""

    cost_axis: Literal["log", "linear"] = "log"
    curves: dict[str, str] = field(default_factory=dict)
    """Columns of a run's history that are drawn beside the loss, each with its title."""
    plots: list[str] = field(default_factory=list)
    """The problem's own plots of its predictions. The first is on the page."""
    targets: list[str] = field(default_factory=list)
    """The names of what is predicted, for those plots."""
    classes: list[str] = field(default_factory=list)
    """The classes as text, which is how stored predictions give them."""
