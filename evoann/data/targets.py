"""From the user's labels or quantities to a network's outputs, and back."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from evoann.data.columns import Positive, measure_spread, refuse_infinities
from evoann.data.table_options import PredictionTask
from evoann.errors import InputError
from evoann.storage.archive import restored

Targets: TypeAlias = pd.DataFrame | pd.Series | np.ndarray

MARGIN = 0.1
"""In regression, the share of a bounded output's range that no target uses, at each end."""


@dataclass(frozen=True)
class TargetCoding:
    """How targets become a network's outputs.

    A class becomes `high` at its own output and `low` at the others. A quantity y becomes
    (y - base - center) / scale, where `base` is the last known value if the network forecasts a
    change, and zero otherwise.
    """

    task: PredictionTask
    names: tuple[str, ...]
    labels: tuple[Any, ...] = ()
    dtype: str = "float64"
    unit_per_class: bool = False
    low: float = 0.0
    high: float = 1.0
    center: tuple[float, ...] = ()
    scale: tuple[Positive, ...] = ()

    @classmethod
    def fit(
        cls,
        targets: Targets,
        task: PredictionTask,
        unit_per_class: bool = False,
        low: float | None = None,
        high: float | None = None,
        base: np.ndarray | None = None,
        classes: np.ndarray | None = None,
    ) -> Self:
        """Fit on training targets. `low` and `high` bound the output units, if anything does."""
        names = target_names(targets)
        if task == "classification":
            classes = classes_of(targets) if classes is None else classes
            dtype = "str" if classes.dtype.kind == "U" else str(classes.dtype)
            labels = classes.astype(str) if classes.dtype.kind in "MmS" else classes
            marks = (0.0, 1.0) if low is None or high is None else (low, high)
            one_each = unit_per_class or len(classes) != 2
            return cls(task, names, tuple(labels.tolist()), dtype, one_each, *marks)
        values = _quantities(targets, base)
        refuse_infinities(values, list(names))
        spread = measure_spread(values, clipped=np.empty(0, np.intp))
        center, scale = spread.mean, spread.deviation
        if low is not None and high is not None:
            span = np.where(spread.high > spread.low, spread.high - spread.low, scale)
            scale = span / ((high - low) * (1 - 2 * MARGIN))
            center = spread.low - scale * (low + MARGIN * (high - low))
        return cls(task, names, center=tuple(center.tolist()), scale=tuple(scale.tolist()))

    @cached_property
    def classes(self) -> np.ndarray:
        """The sorted labels, in the user's dtype. Empty for regression."""
        return np.array(self.labels, dtype=self.dtype)

    @property
    def width(self) -> int:
        if self.task == "regression":
            return len(self.names)
        return len(self.labels) if self.unit_per_class else 1

    def class_numbers(self, targets: Targets) -> np.ndarray:
        """Each row's place in `classes`, or -1 for a class that training never saw."""
        codes, found = _factorize(targets)
        if self.classes.dtype.kind in "Mm":
            found = found.astype(self.classes.dtype)
        places = {label: place for place, label in enumerate(self.classes.tolist())}
        return np.array([places.get(label, -1) for label in found.tolist()] + [-1])[codes]

    def encode(self, targets: Targets, base: np.ndarray | None = None) -> np.ndarray:
        """The outputs that a perfect network would give, as float32 (rows, width)."""
        if self.task == "regression":
            return ((_quantities(targets, base) - self.center) / self.scale).astype(np.float32)
        units = np.arange(len(self.labels))[-self.width :]
        marked = self.class_numbers(targets)[:, None] == units
        return np.where(marked, np.float32(self.high), np.float32(self.low))

    def decode(self, outputs: np.ndarray, base: np.ndarray | None = None) -> np.ndarray:
        """The labels or float64 quantities that `outputs` mean. One target gives shape (rows,)."""
        if self.task == "regression":
            values = outputs * np.array(self.scale) + self.center
            if base is not None:
                values += base
            return values[:, 0] if self.width == 1 else values
        if self.unit_per_class:
            return self.classes[outputs.argmax(axis=1)]
        return self.classes[(outputs[:, 0] > (self.low + self.high) / 2).astype(np.intp)]

    def probabilities(self, outputs: np.ndarray) -> np.ndarray:
        """float64 (rows, classes), summing to one. The largest is always the decoded class."""
        shares = (outputs.astype(np.float64) - self.low) / (self.high - self.low)
        if not self.unit_per_class:
            shares = shares.clip(0, 1)
            return np.hstack([1 - shares, shares])
        # If all of a row's outputs are negative, the highest gets a probability of 1.
        shares = np.maximum(shares, 0)
        silent = np.flatnonzero(shares.sum(axis=1) == 0)
        shares[silent, outputs[silent].argmax(axis=1)] = 1
        return shares / shares.sum(axis=1, keepdims=True)

    def to_dict(self) -> dict[str, Any]:
        if not all(isinstance(label, str | int | float) for label in self.labels):
            raise InputError("Only text, number and true/false labels can be saved. Convert them.")
        return asdict(self)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        coding = restored(cls, stored)
        if coding.task == "regression":
            sound = len(coding.names) == len(coding.center) == len(coding.scale)
        else:
            sound = np.dtype(coding.dtype).itemsize <= 16 and coding.low < coding.high
            sound = sound and coding.classes.shape == (coding.width + (not coding.unit_per_class),)
        if not sound:
            raise ValueError("its targets do not fit their coding")
        return coding


def classes_of(targets: Targets) -> np.ndarray:
    """The sorted labels that occur in one target column."""
    labels = _factorize(targets)[1]
    try:
        return np.sort(labels)
    except TypeError:
        raise InputError("The target mixes text with other values. Make it all text.") from None


def _factorize(targets: Targets) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(targets, pd.DataFrame):
        ((_, targets),) = targets.items()
    values = targets.array if isinstance(targets, pd.Series) else np.ravel(targets)
    codes, labels = pd.factorize(values)
    return codes, np.asarray(labels)


def target_names(targets: Any) -> tuple[str, ...]:
    """The targets' column names. An array gets "target", or "target 1", "target 2" and so on."""
    if isinstance(targets, pd.DataFrame):
        return tuple(str(name) for name in targets.columns.tolist())
    if isinstance(targets, pd.Series) and targets.name is not None:
        return (str(targets.name),)
    if targets.ndim == 1 or targets.shape[1] == 1:
        return ("target",)
    return tuple(f"target {place + 1}" for place in range(targets.shape[1]))


def _quantities(targets: Targets, base: np.ndarray | None) -> np.ndarray:
    values = np.asarray(targets, dtype=np.float64)
    values = values[:, None] if values.ndim == 1 else values
    return values if base is None else values - base
