"""Column kinds. A column's dtype carries its kind: numbers, category, datetime64, or str (text)."""

import logging
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from evoann.data.reading.cells import find_names
from evoann.data.reading.inference import Kind, TypeInference
from evoann.data.reading.read_options import ReadOptions

logger = logging.getLogger(__name__)


def column_kind(column: pd.Series) -> Kind:
    """The kind of a column that `read_table` or `type_columns` has typed."""
    if isinstance(column.dtype, pd.CategoricalDtype) or column.dtype.kind == "b":
        return "categorical"
    if column.dtype.kind in "iuf":
        return "numeric"
    return "date" if column.dtype.kind == "M" else "text"


def all_numbers(frame: pd.DataFrame) -> bool:
    return all(dtype.kind in "iuf" for dtype in set(frame.dtypes.tolist()))


def find_columns(frame: pd.DataFrame, wanted: Iterable[Any]) -> list[Any]:
    """The columns that names or 1-based numbers point to. None stands for no column."""
    return find_names(frame.columns.tolist(), [item for item in wanted if item is not None])


def type_columns(frame: pd.DataFrame, options: ReadOptions | None = None) -> pd.DataFrame:
    """Type a user's own frame as a file would be typed. Numbers, dates and categories stay."""
    inference = TypeInference(options or ReadOptions())
    typed = inference.type_frame(frame)
    for note in inference.notes:
        logger.info(note)
    typed.attrs = frame.attrs | {"notes": [*frame.attrs.get("notes", ()), *inference.notes]}
    typed.attrs["units"] = frame.attrs.get("units", {}) | inference.units
    return typed


def conform(column: pd.Series, kind: Kind, levels: Sequence[Any] | None = None) -> pd.Series:
    """Read `column` as the given kind. Labels come back as the `levels` that they spell."""
    if column.dtype.kind in "iuf" and kind == "numeric":
        return column
    frame = column.to_frame()
    (name,) = frame.columns
    inference = TypeInference(ReadOptions(), {name: kind}, {} if levels is None else {name: levels})
    return inference.type_frame(frame)[name].rename(column.name)
