"""`evoann.inspect`: how a table is understood, before anything is trained on it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from evoann.data.kinds import column_kind
from evoann.data.roles import (
    Notes,
    choose_placing,
    choose_targets,
    choose_task,
    column_uses,
    with_order_columns,
    with_own_order,
)
from evoann.data.sources import Source, load_table
from evoann.data.table_options import DataOptions
from evoann.data.timeline import index_levels, with_index_columns

EXAMPLES = 3


@dataclass(frozen=True)
class Inspection:
    rows: int
    columns: list[dict[str, Any]]
    """Each one's name, kind, missing, distinct and use, and its range or commonest values."""
    split: tuple[int, ...] | None
    """The training, validation and test rows, where the file gives them."""
    notes: list[str]


def inspect(data: Source, **settings: Any) -> Inspection:
    """Describe each column of a file, a frame or built-in data. `settings` are the data options."""
    options = DataOptions(**settings)
    table = load_table(data, options)
    index, table = index_levels(table), with_index_columns(table, options.placing)
    targets = choose_targets(table, options, needed=False)
    attrs, table.attrs = table.attrs, {}  # pandas would copy them in every later operation
    task = choose_task(table[targets], options.task, needed=False)
    notes = Notes(announces=False)
    options = with_order_columns(table, with_own_order(options, attrs), notes)
    uses = column_uses(table, targets, task, options, notes)
    subjects = choose_placing(table, index, uses, task, options, notes).subjects
    if subjects is not None and subjects.name in uses:
        uses[subjects.name] = "group"
    columns = [_describe(table[name]) | {"use": use} for name, use in uses.items()]
    return Inspection(len(table), columns, attrs.get("split"), attrs.get("notes", []))


def _describe(column: pd.Series) -> dict[str, Any]:
    kind, present = column_kind(column), column.dropna()
    facts = {
        "name": column.name,
        "kind": kind,
        "missing": len(column) - len(present),
        "distinct": _distinct(present),
    }
    if kind in ("numeric", "date") and len(present):
        return facts | {"minimum": present.min(), "maximum": present.max()}
    return facts | {"commonest": present.value_counts().index[:EXAMPLES].tolist()}


def _distinct(column: pd.Series) -> int:
    if column.dtype != float:
        return column.nunique()
    # Asked for counts, numpy sorts, which for fractions is several times quicker than hashing.
    return len(np.unique(column, return_counts=True)[1])
