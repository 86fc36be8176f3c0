"""The Hebb net and the perceptron: one layer of threshold units, and their learning rules."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeFloat, PositiveFloat

from evoann.compute.compiling import kernel, routine, working_seconds
from evoann.data.coding import Coding, Inputs
from evoann.data.columns import NumberColumn
from evoann.data.dataset import Dataset
from evoann.data.targets import TargetCoding
from evoann.errors import InputError, unknown_name
from evoann.settings import settings
from evoann.storage.archive import Archive
from evoann.tables.prediction import (
    TableModel,
    prediction_columns,
    stored_table_fields,
    table_fields,
)
from evoann.tables.references import TableReference
from evoann.training.experiment import Trained

StopReason = Literal["converged", "cycle", "epochs"]
_REASONS: tuple[StopReason, ...] = ("converged", "cycle", "epochs")

MAX_TRACE_CELLS = 20_000_000


class Training(NamedTuple):
    weights: np.ndarray
    """float64 (inputs + 1,), with the bias last."""
    epochs: int
    stop_reason: StopReason


class Steps(NamedTuple):
    """One entry for each row of each epoch."""

    nets: np.ndarray
    outputs: np.ndarray
    changes: np.ndarray
    weights: np.ndarray
    """The weights after the step."""


def respond(nets: np.ndarray, band: float) -> np.ndarray:
    """1 above the band, -1 below it, and 0 (undecided) within it."""
    return (nets > band).astype(np.int64) - (nets < -band)


@routine
def _net(inputs: np.ndarray, row: int, weights: np.ndarray) -> float:
    total = weights[-1]
    for j in range(inputs.shape[1]):
        total += inputs[row, j] * weights[j]
    return total


@kernel
def _learn(
    inputs: np.ndarray,
    pushes: np.ndarray,
    band: float,
    max_epochs: int,
    keep_best: bool,
    kept: np.ndarray,
    nets: np.ndarray,
) -> tuple[int, int]:
    """Train one unit. Returns the number of epochs, and the stop reason's index in `_REASONS`.

    The weights are written to `kept`. Unless `nets` is empty, it gets every step's net input.
    """
    n_rows, n_inputs = inputs.shape
    weights, landmark, fewest = np.zeros(n_inputs + 1), np.zeros(n_inputs + 1), n_rows
    for epoch in range(1, max_epochs + 1):
        changed = False
        for row in range(n_rows):
            net, push = _net(inputs, row, weights), pushes[row]
            if len(nets):
                nets[(epoch - 1) * n_rows + row] = net
            if (push > 0 and net <= band) or (push < 0 and net >= -band):
                changed = True
                weights[-1] += push
                for j in range(n_inputs):
                    weights[j] += push * inputs[row, j]
        mistakes = 0
        for row in range(n_rows if keep_best and changed else 0):
            mistakes += pushes[row] != 0 and (_net(inputs, row, weights) > 0) != (pushes[row] > 0)
        repeats = True
        for j in range(n_inputs + 1):
            if mistakes <= fewest:
                kept[j] = weights[j]
            # Brent's cycle detection: compare with the weights saved at the last power of two.
            repeats &= weights[j] == landmark[j]
            if epoch & (epoch - 1) == 0:
                landmark[j] = weights[j]
        fewest = min(fewest, mistakes)
        if repeats or not changed:
            return epoch, int(changed)
    return max_epochs, 2


def learn(
    inputs: np.ndarray, pushes: np.ndarray, band: float, max_epochs: int, keep_best: bool
) -> Training:
    """Train one unit from zero weights: add push * input for each row that it gets wrong.

    `inputs` is float32 (rows, width). A row's push is the learning rate times its target and its
    weight. The Hebb rule is the case of one epoch and an infinite band, where every row is added.
    """
    weights = np.zeros(inputs.shape[1] + 1)
    epochs, reason = _learn(inputs, pushes, band, max_epochs, keep_best, weights, np.empty(0))
    return Training(weights, epochs, _REASONS[reason])


def replay(inputs: np.ndarray, pushes: np.ndarray, band: float, epochs: int) -> Steps:
    """Repeat a call of `learn` that ran for `epochs`, and record every step."""
    n_rows, width = inputs.shape
    if epochs * n_rows * (width + 1) > MAX_TRACE_CELLS:
        raise InputError(
            f"A trace of {epochs * n_rows:,} steps by {width + 1:,} weights is past the limit of "
            f"{MAX_TRACE_CELLS:,} values. Lower max_epochs, or use fewer rows."
        )
    nets = np.empty(epochs * n_rows)
    _learn(inputs, pushes, band, epochs, False, np.zeros(width + 1), nets)
    outputs, pushes = respond(nets, band), np.tile(pushes, epochs)
    with_bias = np.tile(np.column_stack([inputs, np.ones(n_rows)]), (epochs, 1))
    changes = np.where(outputs != np.sign(pushes), pushes, 0)[:, None] * with_bias + 0.0
    return Steps(nets, outputs, changes, changes.cumsum(axis=0))


Polarity = Literal["binary", "bipolar"]


@dataclass(frozen=True, kw_only=True, eq=False)
class LinearModel(TableModel):
    kind: str
    coding: Coding
    targets: TargetCoding
    weights: np.ndarray
    """(units, coded inputs + 1), bias last. Two classes share a unit; more have one each."""
    positive: int = 1
    """With two classes, the index of the class for which the unit's output is 1."""
    band: float = 0.0
    epochs: int = 1
    stop_reason: StopReason = "converged"

    def __post_init__(self) -> None:
        if self.weights.shape != (self.targets.width, self.coding.width + 1):
            raise ValueError("the weights do not fit the coding")

    def nets(self, inputs: Inputs, *, warn: bool = False) -> np.ndarray:
        """Each unit's weighted sum, as (rows, units)."""
        return (
            self.coding.transform(inputs, warn=warn) @ self.weights[:, :-1].T + self.weights[:, -1]
        )

    def responses(self, inputs: Inputs) -> np.ndarray:
        return respond(self.nets(inputs), self.band)

    def predict(self, inputs: Inputs, *, warn: bool = False) -> np.ndarray:
        """The class with the largest sum, or for a single unit by its sign. The band is ignored."""
        nets = self.nets(inputs, warn=warn)
        if len(self.weights) > 1:
            return self.targets.classes[nets.argmax(axis=1)]
        return self.targets.classes[np.where(nets[:, 0] > 0, self.positive, 1 - self.positive)]

    def _results(self, inputs: pd.DataFrame) -> pd.DataFrame:
        return prediction_columns(self.predict(inputs, warn=True))

    def to_archive(self) -> Archive:
        parts = {"coding": self.coding.to_dict(), "targets": self.targets.to_dict()}
        plain = ("positive", "band", "epochs", "stop_reason")
        meta = parts | {name: getattr(self, name) for name in plain} | self._table_meta()
        return Archive(self.kind, meta, {"weights": self.weights})

    @classmethod
    def from_archive(cls, archive: Archive) -> Self:
        meta = archive.meta
        return cls(
            kind=archive.kind,
            coding=Coding.from_dict(meta["coding"]),
            targets=TargetCoding.from_dict(meta["targets"]),
            weights=archive.arrays["weights"].astype(np.float64),
            positive=(0, 1).index(meta["positive"]),
            band=float(meta["band"]),
            epochs=int(meta["epochs"]),
            stop_reason=meta["stop_reason"],
            **stored_table_fields(meta),
        )


@dataclass(frozen=True)
class _Examples:
    """The coded rows in training order, with each unit's targets (`marks`) and `pushes`."""

    model: LinearModel
    rows: np.ndarray
    inputs: np.ndarray
    marks: np.ndarray
    pushes: np.ndarray


@settings
class _LinearMethod(TableReference):
    name: ClassVar[str]
    usual_polarity: ClassVar[Polarity]

    coding: Polarity | None = None
    """Whether to code categories and two-valued numbers as 0/1 (binary) or as -1/1 (bipolar). By
    default, columns of -1, 0 and 1 stay as they are, and other numbers are standardised."""
    learning_rate: PositiveFloat = 1.0
    """Each change of the weights is multiplied by this."""
    positive: Any = None
    """With two classes, the label whose target is 1. By default it is the later in sorted order."""

    @property
    def label(self) -> str:
        return self.name

    def check(self, dataset: Dataset) -> None:
        if dataset.task != "classification":
            raise InputError(f"{self.name} learns classes, and {dataset.name} is a regression.")

    def fit(
        self, training: Dataset, validation: Dataset | None, *, seed: int, n_jobs: int
    ) -> Trained:
        examples, schedule = self._examples(training, seed), self._schedule()
        start = working_seconds()
        runs = [learn(examples.inputs, pushes, *schedule) for pushes in examples.pushes]
        seconds = working_seconds() - start
        worst = max(runs, key=lambda run: (run.stop_reason != "converged", run.epochs))
        model = replace(
            examples.model,
            weights=np.array([run.weights for run in runs]),
            epochs=max(run.epochs for run in runs),
            stop_reason=worst.stop_reason,
        )
        return Trained(model, None, seconds)

    def trace(self, training: Dataset, seed: int = 0) -> pd.DataFrame:
        """A table with a row for each step of `fit`. Rows and epochs are numbered from 1."""
        return pd.concat(self._unit_traces(self._examples(training, seed)), ignore_index=True)

    def _unit_traces(self, examples: _Examples) -> Iterator[pd.DataFrame]:
        band, labels = self._schedule()[0], [*examples.model.coding.labels, "bias"]
        shown = np.column_stack([examples.inputs, np.ones(len(examples.rows))])

        def group(name: str, values: np.ndarray) -> pd.DataFrame:
            return pd.DataFrame(values, columns=[f"{name} {label}" for label in labels])

        for unit, (marks, pushes) in enumerate(zip(examples.marks, examples.pushes, strict=True)):
            epochs = learn(examples.inputs, pushes, *self._schedule()).epochs
            steps = replay(examples.inputs, pushes, band, epochs)
            epoch, at = np.divmod(np.arange(len(steps.nets)), len(examples.rows))
            place = pd.DataFrame({"epoch": epoch + 1, "row": examples.rows[at] + 1})
            if len(examples.marks) > 1:
                place.insert(0, "unit", examples.model.targets.classes[unit])
            answer = pd.DataFrame({"target": marks[at]})
            if np.isfinite(band):
                answer = answer.assign(net=steps.nets, output=steps.outputs)
            changes = [group("change", steps.changes), group("weight", steps.weights)]
            yield pd.concat([place, group("input", shown[at]), answer, *changes], axis=1)

    def _examples(self, training: Dataset, seed: int) -> _Examples:
        self.check(training)
        targets = TargetCoding.fit(training.targets, training.task, classes=training.classes)
        coding, positive = self._code_inputs(training), self._positive(targets)
        model = LinearModel(
            kind=self.name,
            coding=coding,
            targets=targets,
            weights=np.zeros((targets.width, coding.width + 1)),
            positive=positive,
            band=getattr(self, "band", 0.0),
            **table_fields(training),
        )
        rows = self._order(len(training), seed)
        fires_for = np.arange(targets.width) if targets.unit_per_class else np.array([positive])
        marks = np.where(
            fires_for[:, None] == targets.class_numbers(training.targets)[rows], 1, self._off()
        )
        weights = 1.0 if training.weights is None else training.weights[rows]
        pushes = marks * self.learning_rate * weights
        return _Examples(model, rows, coding.transform(training.inputs)[rows], marks, pushes)

    def _positive(self, targets: TargetCoding) -> int:
        if self.positive is None:
            return 1
        if self.positive not in targets.labels:
            raise unknown_name("class", self.positive, targets.labels)
        return targets.labels.index(self.positive)

    def _code_inputs(self, training: Dataset) -> Coding:
        options = training.coding
        if options.categories == "binary" or self.coding:
            options = replace(options, categories=self.coding or self.usual_polarity)
        coding = Coding.fit(training.inputs, options, training.steps)
        columns = list(coding.columns)
        for place, column in enumerate(columns):
            plain = options.numbers == "standard" and column.name not in options.code
            if isinstance(column, NumberColumn) and column.kind == "numeric" and plain:
                columns[place] = self._as_logic(column, training.inputs[column.name])
        return replace(coding, columns=tuple(columns))

    def _as_logic(self, column: NumberColumn, numbers: pd.Series) -> NumberColumn:
        """Code a column of truth values as 0/1 or -1/1 instead of standardising it.

        The weights then match worked examples that are computed by hand.
        """
        values = sorted(numbers.dropna().unique().astype(float).tolist())
        if self.coding and len(values) == 2:
            low, span = values[0], values[1] - values[0]
            if self.coding == "bipolar":
                return replace(column, center=low + span / 2, scale=span / 2)
            return replace(column, center=low, scale=span)
        return replace(column, center=0.0, scale=1.0) if {-1, 0, 1} >= set(values) else column

    def _order(self, n_rows: int, seed: int) -> np.ndarray:
        return np.arange(n_rows)

    def _off(self) -> int:
        """The target of a unit that should not fire."""
        return -1

    def _schedule(self) -> tuple[float, int, bool]:
        """The arguments `band`, `max_epochs` and `keep_best` of `learn`."""
        raise NotImplementedError


@settings
class HebbMethod(_LinearMethod):
    """The Hebb rule: one pass over the rows, each of which adds target * input to the weights."""

    name: ClassVar[str] = "hebb"
    usual_polarity: ClassVar[Polarity] = "bipolar"

    target_coding: Polarity | None = None
    """Whether the targets are 1/0 (binary) or 1/-1 (bipolar). By default they follow `coding`, and
    are bipolar if that is not set."""

    def _off(self) -> int:
        return 0 if (self.target_coding or self.coding) == "binary" else -1

    def _schedule(self) -> tuple[float, int, bool]:
        return np.inf, 1, False


@settings
class PerceptronMethod(_LinearMethod):
    """The perceptron rule: add target * input for each misclassified row, until there are none."""

    name: ClassVar[str] = "perceptron"
    usual_polarity: ClassVar[Polarity] = "binary"

    band: NonNegativeFloat = 0.2
    """A weighted sum within this distance of zero is undecided, and counts as a mistake."""
    max_epochs: Annotated[int, Field(ge=1)] = 1000
    """The largest number of passes over the rows."""
    keep: Literal["best", "last"] = "best"
    """Which weights to keep if training does not converge: those of the epoch with the fewest
    mistakes, or those of the last epoch."""
    shuffle: bool = True
    """Whether to shuffle the rows once before training."""

    def _order(self, n_rows: int, seed: int) -> np.ndarray:
        return (
            np.random.default_rng(seed).permutation(n_rows) if self.shuffle else np.arange(n_rows)
        )

    def _schedule(self) -> tuple[float, int, bool]:
        return self.band, self.max_epochs, self.keep == "best"
