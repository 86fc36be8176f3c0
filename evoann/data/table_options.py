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
    """How a table's columns become a network's inputs."""

    numbers: NumberCode = "standard"
    """How columns of numbers are coded: standard gives mean 0 and deviation 1, 0-1 scales to that
    range, raw leaves them as they are, and thermometer gives a 0/1 input for each cut point."""
    categories: CategoryCode = "binary"
    """How columns of categories are coded: binary is one-hot with 0 and 1, bipolar is one-hot with
    -1 and 1, spaced is one input from 0 to 1, and thermometer has a 0/1 input for each step up."""
    code: dict[str, Code] = field(default_factory=dict)
    """The coding of one column, in place of the default for its kind, such as --code.age
    thermometer."""
    cuts: dict[str, tuple[float, ...]] = field(default_factory=dict)
    """The cut points of one column's thermometer coding, such as --cuts.age 40 --cuts.age 60. By
    default they are the deciles."""
    levels: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """One column's categories from lowest to highest, for the spaced and thermometer codings."""
    clip: dict[str, bool] = field(default_factory=dict, repr=False)
    """Whether to clip one column's wild cells, such as --clip.amount=false. By default they are
    clipped if they look like errors, and kept if the target follows them."""
    rare: Annotated[int, Field(ge=0)] = 5
    """Categories with fewer training rows than this, and under 1% of the rows, share one input. 0
    gives every category its own."""


@settings
class DataOptions(CodingOptions, ReadOptions):
    """How a table is read and coded, what is predicted, and how its rows are related."""

    target: Columns = ()
    """The column to predict, by name or by number from 1. Repeat it to predict several numbers."""
    task: PredictionTask | None = None
    """Whether the target is a class or a quantity. By default, a target of text or with only two
    values is a classification."""
    weight: str | int | None = None
    """A column that says how much each row counts in training and in scores."""
    split_column: str | int | None = None
    """A column that marks each row as train, validation or test."""
    group: str | int | None = None
    """A column, such as a patient's number, whose rows stay together on one side of every split. It
    is not an input. By default it is guessed from the data."""
    by_time: str | int | None = None
    """A column of dates or times by which to split, so that the latest rows are held out. By
    default it is guessed from the data."""
    independent_rows: bool = False
    """Split the rows one by one at random, even if they look like copies, like repeated
    measurements of subjects, or like a time series."""
    truth_table: bool | None = None
    """Whether the rows are all the cases that exist, as for XOR. All are then trained on and
    scored. By default it is guessed from the data."""
    order: Columns = ()
    """The column that puts rows in time order, for forecasts and sequences. Repeat it if the date
    and the time of day are separate columns."""
    series: str | int | None = None
    """The column that says which series or sequence each row belongs to, if there are several."""
    window: Annotated[int, Field(ge=1, le=10**9)] | None = None
    """How many time steps the network sees at once. If each sequence has one target, the default is
    the whole sequence."""
    horizon: Annotated[int, Field(ge=0, le=10**9)] | None = None
    """How many steps ahead to forecast. The default is 1. With 0, the present target is predicted
    from the other columns."""
    forecast: Literal["change", "level"] = "change"
    """Whether the network learns the change from the last known value, or the value itself
    (level)."""
    whole_sequences: bool | None = None
    """Whether each series has one target, rather than one at each step. By default it does if the
    target never changes within a series."""

    @property
    def forced(self) -> tuple[str | int, ...]:
        """The columns whose kind the user has named, which no guess may then leave out."""
        return *self.numeric, *self.categorical

    @property
    def placing(self) -> tuple[str | int | None, ...]:
        """The columns that give a row's time, series or group. They may be in a frame's index."""
        return *self.order, self.series, self.group, self.by_time

    def coding_options(self, **changes: Any) -> CodingOptions:
        values = {item.name: getattr(self, item.name) for item in fields(CodingOptions)}
        return CodingOptions(**values | changes)


@settings
class Splitting:
    """How a table is divided into training, validation and test rows."""

    split: Scheme | Literal["auto"] = "auto"
    """How test rows are chosen. With auto, a table's own split or time order is followed, and a
    truth table trains on every row. Other tables get k-fold under 500 rows, else hold-out."""
    folds: Annotated[int, Field(ge=2, le=1_000_000)] | None = None
    """The number of folds in k-fold (5 by default), or of test periods in a split by time (10)."""
    test_fraction: Annotated[float, Field(ge=0, lt=1)] | None = None
    """The share of the rows that is tested on: in a hold-out split (0.2 by default), or in each
    period of a split by time. A single fit may take 0, and then learns from those rows too."""
    validation_fraction: Annotated[float, Field(ge=0, lt=1)] = 0.2
    """The share of the rows outside the test set that is used to choose the best weights of a run.
    With 0, the final weights are scored."""
    train_fraction: Annotated[float, Field(gt=0, le=1)] = 1.0
    """The share of the training rows that is used. Sweep it to get a learning curve."""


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
