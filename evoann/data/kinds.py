"""The kind of a column (numbers, categories, dates or text), and the unit of its numbers."""

import logging
import re
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from evoann.data.reading.cells import find_names
from evoann.data.reading.inference import Kind, TypeInference
from evoann.data.reading.read_options import ReadOptions
from evoann.errors import InputError

log = logging.getLogger(__name__)

_PREFIXES = {"": 0, "G": 9, "M": 6, "k": 3, "K": 3, "h": 2, "d": -1, "c": -2, "m": -3, "µ": -6}
_METRIC = re.compile(f"([{''.join(_PREFIXES)}]?)(g|m|[lL]|s|Wh?|V|A|J|N|Hz|Pa|bar|cal)")
_PLAUSIBLE_DEVIATIONS = 4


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
    """The columns with these names or 1-based numbers. Any None in `wanted` is skipped."""
    return find_names(frame.columns.tolist(), [item for item in wanted if item is not None])


def words_of(name: str) -> str:
    """`PassengerId` and `passenger_id` both become `passenger id`."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).casefold()


def type_columns(frame: pd.DataFrame, options: ReadOptions | None = None) -> pd.DataFrame:
    """Infer the kinds of a frame's text columns, as for a file. Other columns are unchanged."""
    inference = TypeInference(options or ReadOptions())
    typed = inference.type_frame(frame)
    for note in inference.notes:
        log.info(note)
    typed.attrs = frame.attrs | {"notes": [*frame.attrs.get("notes", ()), *inference.notes]}
    typed.attrs["units"] = frame.attrs.get("units", {}) | inference.units
    return typed


def conform(column: pd.Series, kind: Kind, levels: Sequence[Any] | None = None) -> pd.Series:
    """Read `column` as the given kind. A label that matches one of `levels` takes its spelling."""
    if column.dtype.kind in "iuf" and kind == "numeric":
        return column
    frame = column.to_frame()
    (name,) = frame.columns
    inference = TypeInference(ReadOptions(), {name: kind}, {} if levels is None else {name: levels})
    return inference.type_frame(frame)[name].rename(column.name)


def in_unit(
    column: pd.Series, given: str, trained: str, usual: tuple[float, float] | None, is_file: bool
) -> pd.Series:
    """Convert `column` from the unit `given` to the unit `trained`, or refuse it.

    `usual` is the column's mean and standard deviation in training, if they are known.
    """
    if {given, trained} == {"", "%"}:
        return _as_percentages(column, 100 if given else 0.01, usual, is_file)
    ours, theirs = _METRIC.fullmatch(trained), _METRIC.fullmatch(given)
    if given != trained and ours and theirs and ours[2].lower() == theirs[2].lower():
        log.info("Column %r is converted from %s to %s.", column.name, given, trained)
        return column * 10.0 ** (_PREFIXES[theirs[1]] - _PREFIXES[ours[1]])
    if given and trained and given.casefold().rstrip("s") != trained.casefold().rstrip("s"):
        raise InputError(
            f"Column {column.name!r} is in {given!r}, and the model was trained on {trained!r}. "
            "Convert it."
        )
    return column


def _as_percentages(
    column: pd.Series, factor: float, usual: tuple[float, float] | None, is_file: bool
) -> pd.Series:
    """Read numbers as percentages or as fractions, whichever lies near the training values.

    Without a % sign, both 62.5 and 0.625 may mean 62.5%.
    """
    if column.isna().all() or not column.any():
        return column
    readings = [column, column * factor]
    if usual:
        reach = _PLAUSIBLE_DEVIATIONS * usual[1]
        readings = [x for x in readings if (x - usual[0]).abs().quantile(0.9) <= reach]
    if len(readings) == 1:
        return readings[0]
    if not is_file and factor < 1:  # `read_table` turns percentages into fractions.
        return column
    written, remedy = ("with", "Add the sign") if factor < 1 else ("without", "Remove the sign")
    raise InputError(
        f"Column {column.name!r} was written {written} % in training, and its values here could "
        f"be percentages or fractions. {remedy}."
    )
