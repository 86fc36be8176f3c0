"""Reading a later table as a model's training table was read."""

import logging
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evoann.data.columns import CategoryColumn
from evoann.data.reading.inference import TypeInference
from evoann.data.reading.names import are_numbered, header_names
from evoann.data.reading.options import ReadOptions
from evoann.data.reading.table import Request, read
from evoann.data.sources import is_built_in, load_table
from evoann.errors import InputError

log = logging.getLogger(__name__)


def table_for(model: Any, data: Any, options: ReadOptions | None = None) -> pd.DataFrame:
    """A file, a built-in name, a frame or an array, as a raw table that `model` can read."""
    if isinstance(data, str | os.PathLike):
        return read_for(model, os.fspath(data), options)
    if isinstance(data, pd.DataFrame):
        return conform_for(model, data)
    values, names = np.asarray(data), model.coding.names
    if values.ndim < 2 or values[:1].size != len(names):
        raise InputError(f"Give a DataFrame, or an array with the model's {len(names)} columns.")
    frame = pd.DataFrame(values.reshape(len(values), -1), columns=names)
    return conform_for(model, frame.infer_objects())


def read_for(model: Any, source: str, options: ReadOptions | None = None) -> pd.DataFrame:
    """The raw table at `source`, with each column of the kind that it had in training."""
    options = _with_remembered(options or ReadOptions(), model.reading)
    if is_built_in(source):
        return load_table(source, options)
    table = read(Path(source), options, Request(model.column_kinds, _levels(model))).values
    nameless = are_numbered(model.table_columns)
    return _by_position(model, table, source) if nameless else table


def _by_position(model: Any, table: pd.DataFrame, source: str) -> pd.DataFrame:
    """For a model whose training table had no column names."""
    layouts = {len(names): list(names) for names in (model.column_kinds, model.table_columns)}
    if set(model.column_kinds) <= set(table) and not are_numbered(list(table)):
        return table
    if table.shape[1] not in layouts:
        raise InputError(
            f"The model was trained without column names, so it goes by position, and needs "
            f"{' or '.join(map(str, layouts))} columns in the order of training. "
            f"{source} has {table.shape[1]}."
        )
    if are_numbered(list(table)):
        return table
    log.warning("The model was trained without column names, so columns are taken in order.")
    return conform_for(model, table.set_axis(layouts[table.shape[1]], axis=1))


def conform_for(model: Any, frame: pd.DataFrame) -> pd.DataFrame:
    """A user's own frame, with its labels and missing values understood as in training."""
    if not model.reading.get("missing") and all(
        dtype.kind in "iuf" for dtype in frame.dtypes.tolist()
    ):
        return frame
    kinds = {name: kind for name, kind in model.column_kinds.items() if kind != "text"}
    typed = frame.set_axis(header_names(list(map(str, frame.columns)), kinds, []), axis=1)
    unread = [name for name in typed if name not in kinds]
    inference = TypeInference(_with_remembered(ReadOptions(), model.reading), kinds, _levels(model))
    return typed.assign(**inference.type_frame(typed.drop(columns=unread)))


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
    if ordering := model.ordering:
        newest = {name: ordering.lagged(name) for name in ordering.kinds}
        return {name: coded[lagged] for name, lagged in newest.items() if lagged in coded}
    return coded
