"""`evoann.inspect`: how a table is understood, before anything is trained on it."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from evoann.data.kinds import column_kind
from evoann.data.roles import (
    choose_targets,
    choose_task,
    column_uses,
    with_order_columns,
    with_own_order,
)
from evoann.data.sources import Source, load_table
from evoann.data.table_options import DataOptions
from evoann.data.timeline import with_index_columns

log = logging.getLogger(__name__)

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
    table = with_index_columns(load_table(data, options), options.placing)
    targets = choose_targets(table, options, needed=False)
    attrs, table.attrs = table.attrs, {}  # pandas would copy them in every later operation
    task = choose_task(table[targets], options.task, needed=False)
    options = with_order_columns(table, with_own_order(options, attrs), log.info)
    uses = column_uses(table, targets, task, options, log.info, finds_group=bool(targets))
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
