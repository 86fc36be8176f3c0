"""How a table becomes a learning problem: what to predict, from what, and in which coding."""

import shlex
from dataclasses import field, fields
from typing import Annotated, Any, Literal

from pydantic import Field

from evoann.data.reading.read_options import Columns, ReadOptions
from evoann.settings import settings

PredictionTask = Literal["classification", "regression"]
Scheme = Literal["hold-out", "k-fold", "given", "training", "time"]
NumberCode = Literal["standard", "0-1", "raw", "thermometer"]
CategoryCode = Literal["binary", "bipolar", "spaced", "thermometer"]
Code = Literal[NumberCode, CategoryCode, "cycles"]


@settings
class CodingOptions:
    numbers: NumberCode = "standard"
    """How numbers are coded: standardised, scaled from 0 to 1, as they are, or as a thermometer."""
    categories: CategoryCode = "binary"
    """How categories are coded: one-hot as 0/1 or -1/1, evenly spaced, or as a thermometer."""
    code: dict[str, Code] = field(default_factory=dict)
    """One column's own coding, such as --code.age thermometer."""
    cuts: dict[str, tuple[float, ...]] = field(default_factory=dict)
    """A column's thermometer cut points, such as --cuts.age 40 --cuts.age 60."""
    levels: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """A column's categories from lowest to highest, for spaced and thermometer codings."""
    clip: dict[str, bool] = field(default_factory=dict, repr=False)
    """Whether to clip a column's wild cells, such as --clip.amount=false. By default they are
    clipped if they look like errors, and kept if the target follows them."""
    rare: Annotated[int, Field(ge=0)] = 5
    """Pool categories with fewer training rows than this, and under 1% of them. 0 pools none."""


@settings
class DataOptions(CodingOptions, ReadOptions):
    target: Columns = ()
    """The column to predict, by name or 1-based number. Repeat it for several numeric targets."""
    task: PredictionTask | None = None
    """What the target is. Default: classification for labels, regression for quantities."""
    weight: str | int | None = None
    """A column that says how much each row counts in training."""
    split_column: str | int | None = None
    """A column that marks each row as train, validation or test."""
    group: str | int | None = None
    """A column, such as a patient, whose rows stay on one side of every split. Default: guessed."""
    by_time: str | int | None = None
    """A column of dates or times: the latest rows are held out. Default: guessed."""
    independent_rows: bool = False
    """Split rows one by one, even where they look like copies, groups or a time series."""
    truth_table: bool | None = None
    """Whether the rows are all the cases there are, and so all are trained on. Default: guessed."""
    order: Columns = ()
    """The column that puts rows in time order. Repeat it for a separate date and time."""
    series: str | int | None = None
    """The column that separates series or sequences."""
    window: Annotated[int, Field(ge=1, le=10**9)] | None = None
    """How many time steps the network sees. Default for whole sequences: all of them."""
    horizon: Annotated[int, Field(ge=0, le=10**9)] | None = None
    """How many steps ahead to forecast (default 1). 0 predicts the present from other columns."""
    forecast: Literal["change", "level"] = "change"
    """Whether the network learns the change from the last value, or the value itself."""
    whole_sequences: bool | None = None
    """Whether each series has one target. Default: yes, if the target never changes within one."""

    @property
    def forced(self) -> tuple[str | int, ...]:
        """The columns whose kind the user has named, which no guess may then leave out."""
        return *self.numeric, *self.categorical

    @property
    def placing(self) -> tuple[str | int | None, ...]:
        """The columns that say where a row belongs, which may be in a frame's index."""
        return *self.order, self.series, self.group, self.by_time

    def coding_options(self, **changes: Any) -> CodingOptions:
        values = {item.name: getattr(self, item.name) for item in fields(CodingOptions)}
        return CodingOptions(**values | changes)


@settings
class Splitting:
    split: Scheme | Literal["auto"] = "auto"
    """How test rows are chosen. Auto: the table's own split or time order if it has one, k-fold
    under 500 rows, and hold-out otherwise. A truth table trains on every row."""
    folds: Annotated[int, Field(ge=2, le=1_000_000)] | None = None
    """The number of folds (default 5), or of test periods in time order (default 10)."""
    test_fraction: Annotated[float, Field(gt=0, lt=1)] | None = None
    """The share of rows in a hold-out test (default 0.2), or in each test period."""
    validation_fraction: Annotated[float, Field(ge=0, lt=1)] = 0.2
    """The share of the other rows that picks the weights. With 0 the final weights are scored."""
    train_fraction: Annotated[float, Field(gt=0, le=1)] = 1.0
    """The share of the training rows that is used. Sweep it for a learning curve."""


def flag_and_keyword(setting: str, value: bool | str | dict[str, bool]) -> str:
    """One setting as the command and as Python spell it, for messages that say what to pass."""
    name = setting.replace("_", "-")
    if isinstance(value, dict):
        ((column, wanted),) = value.items()
        flag = shlex.quote(f"--{name}.{column}={str(wanted).lower()}")
    elif isinstance(value, str):
        flag = f"--{name} {shlex.quote(value)}"
    else:
        flag = f"--{name}" if value else f"--no-{name}"
    return f"{flag} (in Python, {setting}={value!r})"
