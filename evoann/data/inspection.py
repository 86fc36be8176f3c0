"""`evoann.inspect`: how a table is understood, before anything is trained on it."""

import logging
from dataclasses import dataclass
from typing import Any

import pandas as pd

from evoann.data.dependence import group_column
from evoann.data.kinds import column_kind, find_columns
from evoann.data.options import DataOptions
from evoann.data.roles import choose_targets, choose_task, unusable_columns
from evoann.data.sources import Source, load_table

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
    table = load_table(data, options)
    uses = _uses(table, options)
    notes, split = table.attrs.get("notes", []), table.attrs.get("split")
    table.attrs = {}
    columns = [_describe(table[name]) | {"use": uses.get(name, "input")} for name in table]
    return Inspection(len(table), columns, split, notes)


def _uses(table: pd.DataFrame, options: DataOptions) -> dict[str, str]:
    """What each column is for, unless it is a plain input."""

    given = {
        "left out: ignored": options.ignore,
        "weight": [options.weight],
        "split": [options.split_column],
        "order": options.order or table.attrs.get("order", ()),
        "series": [options.series or table.attrs.get("series")],
        "target": (targets := choose_targets(table, options, needed=False)),
    }
    uses = {
        name: use
        for use, wanted in given.items()
        for name in find_columns(table, [item for item in wanted if item is not None])
    }
    task = choose_task(table[targets], options.task, needed=False)
    kept = find_columns(table, [*options.numeric, *options.categorical])
    reasons = unusable_columns(table.drop(columns=list(uses)), table[targets], task, kept)
    inputs = [name for name in table if name not in uses and name not in reasons]
    uses |= {name: f"left out: {reason}" for name, reason in reasons.items()}
    group = group_column(table, inputs, targets, options, log.info) if targets else None
    return uses | ({group: "group"} if group else {})


def _describe(column: pd.Series) -> dict[str, Any]:

    kind, present = column_kind(column), column.dropna()
    facts = {
        "name": column.name,
        "kind": kind,
        "missing": len(column) - len(present),
        "distinct": present.nunique(),
    }
    if kind in ("numeric", "date") and len(present):
        return facts | {"minimum": present.min(), "maximum": present.max()}
    return facts | {"commonest": present.value_counts().index[:EXAMPLES].tolist()}
