"""`inspect`: describe a table's columns and their uses, without training."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd

from evoann.data.guesses import Notes, choose_placing
from evoann.data.kinds import column_kind
from evoann.data.roles import (
    choose_targets,
    choose_task,
    column_uses,
    with_group,
    with_order_columns,
    with_own_order,
)
from evoann.data.sources import Source, load_table
from evoann.data.table_options import DataOptions
from evoann.data.timeline import index_levels, with_index_columns
from evoann.docstrings import documented
from evoann.settings import grouped

if TYPE_CHECKING:
    from evoann import keywords

_COMMONEST = 3


@dataclass(frozen=True)
class Inspection:
    """How a table is understood. `evoann.inspect` returns it.

    Attributes
    ----------
    rows : int
        The number of rows.
    columns : list of dict
        For each column: its `name`, its `kind`, the numbers of `missing` cells and of `distinct`
        values, and its `use` in training. Numbers and dates also have a `minimum` and a `maximum`,
        and other columns their three `commonest` values.
    split : tuple of int or None
        The numbers of training, validation and test rows, if the file gives its own split.
    notes : list of str
        What was decided while reading the file.
    guesses : list of str
        The guesses that leave a column out, or that split the rows by subject or by time. Each
        says how to undo it.
    """

    rows: int
    columns: list[dict[str, Any]]
    split: tuple[int, ...] | None
    notes: list[str]
    guesses: list[str]


@documented(DataOptions)
def inspect(data: Source, **settings: Unpack["keywords.Inspect"]) -> Inspection:
    """Describe each column of a table, and the use that training would make of it.

    Nothing is trained. Run it before `compare` or `fit`, with the same settings, to check that the
    file was read as you meant and to see which columns would be left out.

    Parameters
    ----------
    data : str, path or DataFrame
        A file, a frame, or the name of built-in data such as "iris".

    Returns
    -------
    Inspection
        Its `rows` is the number of rows. Its `columns` has a dict for each column, with the name,
        kind, use and range of values. Its `notes` and `guesses` say what was decided, and its
        `split` gives the sizes of the file's own split, if it has one.

    Examples
    --------
    >>> import evoann
    >>> found = evoann.inspect("xor")
    >>> found.rows
    4
    >>> [(column["name"], column["use"]) for column in found.columns]
    [('x1', 'input'), ('x2', 'input'), ('y', 'target')]
    """
    (options,) = grouped(settings, DataOptions)
    table = load_table(data, options)
    index, table = index_levels(table, options), with_index_columns(table, options.placing)
    targets = choose_targets(table, options, needed=False)
    attrs, table.attrs = table.attrs, {}  # pandas would copy them in every later operation
    task = choose_task(table[targets], options.task, needed=False)
    notes = Notes(announces=False)
    options = with_order_columns(table, with_own_order(options, attrs), notes)
    uses = column_uses(table, targets, task, options, notes)
    uses = with_group(uses, choose_placing(table, index, uses, task, options, notes).subjects)
    columns = [_describe(table[name]) | {"use": use} for name, use in uses.items()]
    split, reading = attrs.get("split"), attrs.get("notes", [])
    return Inspection(len(table), columns, split, reading, notes.guesses)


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
    return facts | {"commonest": present.value_counts().index[:_COMMONEST].tolist()}


def _distinct(column: pd.Series) -> int:
    if column.dtype != float:
        return column.nunique()
    # Asked for counts, numpy sorts, which for fractions is several times quicker than hashing.
    return len(np.unique(column, return_counts=True)[1])
