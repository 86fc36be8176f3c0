"""Column kinds. A column's dtype carries its kind: numbers, category, datetime64, or str for text."""

from collections.abc import Iterable
from typing import Any, Literal

import pandas as pd

from evoann.errors import InputError, unknown_name

Kind = Literal["numeric", "categorical", "date", "text"]


def column_kind(column: pd.Series) -> Kind:
    """The kind of a column that `read_table` or `type_columns` has typed."""
    if isinstance(column.dtype, pd.CategoricalDtype) or column.dtype.kind == "b":
        return "categorical"
    if column.dtype.kind in "iuf":
        return "numeric"
    return "date" if column.dtype.kind == "M" else "text"


def find_columns(frame: pd.DataFrame, wanted: Iterable[Any]) -> list[Any]:
    """The columns that names or 1-based numbers point to. A name wins over a number."""
    names = {str(name): name for name in frame.columns}
    found = []
    for item in map(str, wanted):
        if item in names:
            found.append(names[item])
        elif item.isdecimal():
            if not 1 <= int(item) <= frame.shape[1]:
                raise InputError(f"There is no column {item}: count from 1 to {frame.shape[1]}.")
            found.append(frame.columns[int(item) - 1])
        else:
            raise unknown_name("column", item, names)
    return list(dict.fromkeys(found))


def conform(column: pd.Series, kind: Kind) -> pd.Series:
    """Read `column` as the given kind."""
    if column_kind(column) == kind:
        return column
    if kind == "numeric":
        return pd.to_numeric(column.astype(object))
    if kind == "date":
        return pd.to_datetime(column)
    return column.astype("category" if kind == "categorical" else "str")


def type_columns(
    frame: pd.DataFrame, categorical: Iterable[Any] = (), numeric: Iterable[Any] = ()
) -> pd.DataFrame:
    """Give each column of a user's frame the dtype of its kind."""
    kinds: dict[Any, Kind] = dict.fromkeys(find_columns(frame, categorical), "categorical")
    kinds |= dict.fromkeys(find_columns(frame, numeric), "numeric")
    typed = frame.copy(deep=False)
    for name, column in frame.items():
        if name in kinds:
            typed[name] = conform(column, kinds[name])
        elif column.dtype.kind in "Ob" and column.nunique() <= max(20, len(column) // 2):
            typed[name] = column.astype("category")
    return typed
