"""A table made ready to learn from: inputs, targets, and what is known about its rows."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from evoann.data.columns import as_numbers
from evoann.data.kinds import column_kind
from evoann.data.options import CodingOptions, DataOptions, Task
from evoann.data.targets import classes_of
from evoann.data.windows import Ordering

TRAIN, VALIDATION, TEST = range(3)


@dataclass(frozen=True, kw_only=True, eq=False)
class Dataset:
    """The frames' index is each row's place in the table that it came from, counted from 0."""

    inputs: pd.DataFrame
    targets: pd.DataFrame
    task: Task
    name: str = "table"
    ids: pd.DataFrame = field(default_factory=pd.DataFrame)
    weights: np.ndarray | None = None
    notes: tuple[str, ...] = ()
    truth_table: bool = False
    given_split: np.ndarray | None = None
    """TRAIN, VALIDATION or TEST for each row."""
    ordering: Ordering | None = None
    times: pd.Series | None = None
    """The time that each row's target belongs to, if splits must follow time."""
    moments: np.ndarray | None = None
    """The same times, as counts of steps."""
    groups: np.ndarray | None = None
    """A number for each row. Rows that share one, as copies or one subject's do, stay together."""
    coding: CodingOptions = field(default_factory=CodingOptions)
    options: DataOptions | None = None
    """What it was loaded with."""
    table_columns: tuple[str, ...] = ()
    """Every column of the table, in its own order."""
    units: dict[str, str] = field(default_factory=dict)
    """That of each column of numbers that was written with one."""
    all_classes: np.ndarray | None = None
    """The classes of the data that these rows were taken from."""

    def __len__(self) -> int:
        return len(self.inputs)

    @cached_property
    def classes(self) -> np.ndarray:
        """The sorted labels. Rows that are taken keep them all, even if they lack some."""
        if self.all_classes is not None:
            return self.all_classes
        labelled = self.task == "classification" and self.targets.shape[1] == 1
        return classes_of(self.targets) if labelled else np.empty(0)

    @property
    def steps(self) -> int:
        """How many time steps a row of inputs holds."""
        return self.ordering.window if self.ordering else 1

    @property
    def base(self) -> np.ndarray | None:
        """What forecasts of a change are added to. See `Ordering.base`."""
        return self.ordering.base(self.inputs) if self.ordering else None

    @property
    def reading(self) -> dict[str, Any]:
        """The `ReadOptions` that say what cells mean, and so hold for later tables too."""
        names = ("missing", "not_missing", "day_first")
        values = {name: getattr(self.options, name, None) for name in names}
        return {name: value for name, value in values.items() if value not in (None, ())}

    def take(self, rows: np.ndarray) -> Self:
        parts: dict[str, Any] = {
            name: part.take(rows)
            for name in (
                "inputs",
                "targets",
                "ids",
                "weights",
                "given_split",
                "times",
                "moments",
                "groups",
            )
            if (part := getattr(self, name)) is not None and len(part)
        }
        return replace(self, all_classes=self.classes, **parts)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of everything that training depends on, whatever file the table came from."""
        digest = hashlib.sha256()
        facts = (self.task, self.truth_table, self.ordering, self.coding)
        digest.update(repr(facts).encode())
        for frame in (self.inputs, self.targets):
            for name, column in frame.items():
                kind = column_kind(column)
                digest.update(repr((name, kind)).encode())
                if kind == "numeric" or kind == "date":
                    digest.update(np.nan_to_num(as_numbers(column, kind), nan=np.inf).tobytes())
                else:
                    levels = column.astype("category").cat.remove_unused_categories().cat
                    digest.update(repr(levels.categories.tolist()).encode())
                    digest.update(levels.codes.to_numpy(np.int32).tobytes())
        for part in (self.weights, self.given_split, self.moments):
            digest.update(b"none" if part is None else np.asarray(part, np.float64).tobytes())
        digest.update(b"" if self.groups is None else self.groups.astype(np.int64).tobytes())
        return digest.hexdigest()[:32]
