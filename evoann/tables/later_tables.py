"""Reading a later table as a model's training table was read."""

import logging
import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evoann.data.columns import CategoryColumn, NumberColumn
from evoann.data.kinds import all_numbers, in_unit
from evoann.data.reading.cells import are_numbered, header_names
from evoann.data.reading.inference import TypeInference
from evoann.data.reading.read_options import ReadOptions
from evoann.data.reading.table import Request, Table, read
from evoann.data.sources import as_pandas, is_built_in, load_table
from evoann.errors import InputError

log = logging.getLogger(__name__)


def table_for(
    model: Any,
    data: Any,
    options: ReadOptions | None = None,
    *,
    every_row: bool = False,
    cells: Collection[str] | None = (),
) -> Table:
    """A file, a built-in name, a frame or an array, with each column as it was in training."""
    options, data = _with_remembered(options or ReadOptions(), model.reading), as_pandas(data)
    if is_built_in(data):
        data = load_table(data, options)
    if isinstance(data, str | os.PathLike):
        request = Request(model.column_kinds, _levels(model), every_row, cells)
        table = read(Path(data).expanduser(), options, request)
        values = _in_trained_units(model, table.values, table.values.attrs["units"], is_file=True)
        if are_numbered(model.table_columns):
            values = _by_position(model, values, os.fspath(data))
        return table._replace(values=values)
    if not isinstance(data, pd.DataFrame):
        array, names = np.asarray(data), model.coding.names
        if array.ndim < 2 or array[:1].size != len(names):
            raise InputError(
                f"Give a DataFrame, or an array with the model's {len(names)} columns."
            )
        data = pd.DataFrame(array.reshape(len(array), -1), columns=names).infer_objects()
    values = conform_for(model, data)
    return Table(values, data.set_axis(values.columns, axis=1))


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
    if not model.reading.get("missing") and all_numbers(frame):
        return _in_trained_units(model, frame, frame.attrs.get("units", {}))
    kinds = {name: kind for name, kind in model.column_kinds.items() if kind != "text"}
    typed = frame.set_axis(header_names(list(map(str, frame.columns)), kinds, []), axis=1)
    unread = [name for name in typed if name not in kinds]
    inference = TypeInference(_with_remembered(ReadOptions(), model.reading), kinds, _levels(model))
    typed = typed.assign(**inference.type_frame(typed.drop(columns=unread)))
    return _in_trained_units(model, typed, frame.attrs.get("units", {}) | inference.units)


def _in_trained_units(
    model: Any, table: pd.DataFrame, units: dict[str, str], is_file: bool = False
) -> pd.DataFrame:
    if model.units is None or units == model.units:
        return table
    coded, converted = {column.name: column for column in model.coding.columns}, {}
    for name in (units.keys() | model.units.keys()) & set(table):
        column = coded.get(model.ordering.lagged(name) if model.ordering else name)
        if isinstance(column, NumberColumn):
            usual = (column.fill, column.scale) if column.center == column.fill else None
            pair = units.get(name, ""), model.units.get(name, "")
            converted[name] = in_unit(table[name], *pair, usual, is_file)
    table = table.assign(**converted)
    table.attrs["units"] = model.units
    return table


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
