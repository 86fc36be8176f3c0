"""What every saved model knows of the table that it learnt from, so that it can read later ones."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, field
from typing import Any

import pandas as pd

from evoann.data.dataset import Dataset
from evoann.data.kinds import Kind
from evoann.data.reading.read_options import ReadOptions
from evoann.data.windows import Ordering
from evoann.storage.archive import restored
from evoann.tables.predictions import for_each_row, with_identifiers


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
