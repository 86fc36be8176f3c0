"""Reading a later table as a model's training table was read."""

from dataclasses import replace
from typing import Any

import pandas as pd

from evoann.data.columns import CategoryColumn
from evoann.data.reading import read_file
from evoann.data.reading.columns import Typist
from evoann.data.reading.names import are_numbered, header_names
from evoann.data.reading.options import ReadOptions
from evoann.data.sources import is_built_in, load_table
from evoann.errors import InputError


def read_for(model: Any, source: str, options: ReadOptions | None = None) -> pd.DataFrame:
    """The raw table at `source`, with each column of the kind that it had in training."""
    options = _with_remembered(options or ReadOptions(), getattr(model, "reading", {}))
    if is_built_in(source):
        return load_table(source, options)
    kinds = model.column_kinds
    table = read_file(source, options, kinds, _levels(model))
    widths = {len(getattr(model, "table_columns", ())), len(kinds)}
    if are_numbered(list(table)) and 0 not in widths and table.shape[1] not in widths:
        raise InputError(
            f"{source} has {table.shape[1]} columns and no names, so they cannot be matched. Give "
            f"the {max(widths)} columns of the training table, with or without its target."
        )
    return table


def conform_for(model: Any, frame: pd.DataFrame) -> pd.DataFrame:
    """A user's own frame, with its labels and missing values understood as in training."""
    reading = getattr(model, "reading", {})
    if not reading.get("missing") and all(dtype.kind in "iuf" for dtype in frame.dtypes.tolist()):
        return frame
    kinds = {name: kind for name, kind in model.column_kinds.items() if kind != "text"}
    typed = frame.set_axis(header_names(list(map(str, frame.columns)), kinds, []), axis=1)
    unread = [name for name in typed if name not in kinds]
    typist = Typist(_with_remembered(ReadOptions(), reading), kinds, _levels(model))
    return typed.assign(**typist.type_frame(typed.drop(columns=unread)))


def _with_remembered(options: ReadOptions, reading: dict[str, Any]) -> ReadOptions:
    """A marker of missing values, or an order of day and month, holds until it is overridden."""
    day_first = reading.get("day_first") if options.day_first is None else options.day_first
    markers: dict[str, Any] = {
        name: (*reading.get(name, ()), *getattr(options, name))
        for name in ("missing", "not_missing")
    }
    return replace(options, day_first=day_first, **markers)


def _levels(model: Any) -> dict[str, tuple[str, ...]]:
    coded = {
        column.name: column.levels + column.pooled
        for column in model.coding.columns
        if isinstance(column, CategoryColumn)
    }
    if ordering := getattr(model, "ordering", None):
        newest = {name: ordering.lagged(name) for name in ordering.kinds}
        return {name: coded[lagged] for name, lagged in newest.items() if lagged in coded}
    return coded
