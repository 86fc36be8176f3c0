"""What all models of a table share: reading later tables, and the table of predictions."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from evoann.data.columns import level_text
from evoann.data.dataset import Dataset
from evoann.data.kinds import Kind
from evoann.data.reading.read_options import ReadOptions
from evoann.data.windows import Ordering, with_forecasts
from evoann.storage.archive import restored
from evoann.training.learner import Learner


@dataclass(frozen=True, kw_only=True, eq=False)
class TableModel(ABC):
    ordering: Ordering | None = None
    ids: tuple[str, ...] = ()
    """The identifier columns, which are copied beside the predictions."""
    table_columns: tuple[str, ...] = ()
    """Every column of the training table, in order: all there is to match a headerless file by."""
    reading: dict[str, Any] = field(default_factory=dict)
    """The `ReadOptions` that say what cells mean, and so hold for later tables too."""
    units: dict[str, str] | None = None
    """Those that numbers were written with. None where that was not recorded."""

    def prediction_table(self, table: pd.DataFrame) -> pd.DataFrame:
        return with_identifiers(for_each_row(table, self, self._results), table, self.ids)

    @abstractmethod
    def _results(self, inputs: pd.DataFrame) -> pd.DataFrame:
        """`prediction` and the columns beside it, for a data set's inputs."""

    @property
    def column_kinds(self: Any) -> dict[str, Kind]:
        """In the training table's order. What the `coding` does not read is left as text."""
        read = self.ordering.column_kinds if self.ordering else self.coding.kinds
        kept = [x for x in self.table_columns if x in read or x not in self.targets.names]
        return {name: read.get(name, "text") for name in (*kept, *read)}

    def _table_meta(self) -> dict[str, Any]:
        return {
            "ordering": self.ordering and asdict(self.ordering),
            "ids": self.ids,
            "table_columns": self.table_columns,
            "reading": self.reading,
            "units": self.units,
        }


def table_fields(dataset: Dataset) -> dict[str, Any]:
    """The fields of a `TableModel` that learns from `dataset`."""
    return {
        "ordering": dataset.ordering,
        "ids": tuple(dataset.ids.columns),
        "table_columns": dataset.table_columns,
        "reading": dataset.reading,
        "units": dataset.units,
    }


def stored_table_fields(meta: dict[str, Any]) -> dict[str, Any]:
    """The same fields, from an archive. A value of the wrong kind fails here, while loading."""
    ReadOptions(**meta["reading"])
    return {
        "ordering": restored(Ordering, meta["ordering"]) if meta["ordering"] else None,
        "ids": tuple(map(str, meta["ids"])),
        "table_columns": tuple(map(str, meta["table_columns"])),
        "reading": meta["reading"],
        "units": (units := meta.get("units")) and {x: str(y) for x, y in units.items()},
    }


def prediction_columns(
    predicted: np.ndarray,
    targets: Sequence[str] = (),
    probabilities: np.ndarray | None = None,
    classes: Iterable[Any] = (),
) -> pd.DataFrame:
    """`prediction`, or `prediction_<target>` for each of several, then `probability_<class>`."""
    if predicted.ndim == 1:
        columns = {"prediction": predicted}
    else:
        columns = {f"prediction_{name}": predicted[:, at] for at, name in enumerate(targets)}
    if probabilities is not None:
        for at, label in enumerate(classes):
            columns[f"probability_{label}"] = probabilities[:, at]
    return pd.DataFrame(columns)


def for_each_row(
    table: pd.DataFrame,
    model: Any,
    predict: Callable[[pd.DataFrame], pd.DataFrame],
) -> pd.DataFrame:
    """Apply `predict` to a raw table, or to its windows. A row with too short a past gets NaN."""
    if (ordering := model.ordering) is None:
        return predict(table)
    if model.targets:
        table = with_forecasts(ordering, table, model.predict)
    windows = ordering.windows(table)
    return windows.spread(predict(windows.inputs))


def with_identifiers(
    results: pd.DataFrame, table: pd.DataFrame, ids: Iterable[str]
) -> pd.DataFrame:
    """`results`, which has a row for each row of `table`, behind the `ids` that `table` has."""
    present = table[[name for name in ids if name in table]]
    present = present.rename(columns=lambda name: f"input_{name}" if name in results else name)
    return pd.concat([present, results.set_axis(table.index)], axis=1)


def storable_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """An estimator's arguments as a model file holds them. Functions and objects are left out."""
    stored = dict(settings)
    learner = stored.get("learner")
    # Only a built-in learner is sure to exist wherever the file is loaded.
    if isinstance(learner, Learner) and type(learner).__module__.startswith("evoann."):
        changes = learner.changes()
        stored["learner"] = {"name": learner.name, "settings": changes} if changes else learner.name
    if isinstance(weights := stored.get("class_weight"), Mapping):
        stored["class_weight"] = {level_text(label): x for label, x in weights.items()}
    return {name: value for name, value in stored.items() if _is_plain(value)}


def _is_plain(value: object) -> bool:
    if isinstance(value, dict):
        return all(isinstance(key, str) and _is_plain(item) for key, item in value.items())
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, str | int | float | np.integer | np.floating)
