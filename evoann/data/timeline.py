"""An ordered table's rows in time order, and what is wrong with its time stamps."""

import logging
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from evoann.data.kinds import column_kind
from evoann.errors import InputError

Note = Callable[[str, int], None]

_CLOCK = r"\s*(\d{1,2})[:.](\d\d)(?:[:.](\d\d(?:\.\d+)?))?\s*([AaPp][Mm])?\s*"


class Timeline(NamedTuple):
    """One step for each time in each series: series after series, oldest first."""

    rows: np.ndarray
    """Each step's row of the table."""
    series: np.ndarray
    """Each step's series, numbered from 0."""
    age: np.ndarray
    """How many steps of its series come before each step."""
    moments: np.ndarray
    """Each step's rank among the times of all series."""
    times: pd.Series
    """Each step's time."""
    step_of_row: np.ndarray
    """Each table row's step, or -1 if it has no time."""


def time_of_day(column: pd.Series) -> pd.Series | None:
    """Clock times such as 18:00 or 18.00.00 as durations, or None if the column holds others."""
    if column.dtype.kind in "iufbM":
        return None
    codes, levels = pd.factorize(column)
    parts = pd.Series(np.asarray(levels), dtype="str").str.extract(f"^(?:0 days)?{_CLOCK}$")
    if parts.empty or parts[0].isna().any():
        return None
    hours, minutes, seconds = parts[[0, 1, 2]].astype(float).fillna(0).to_numpy().T
    half = parts[3].str.lower()
    hours = np.where(half.isna(), hours, hours % 12 + 12 * (half == "pm"))
    total = np.append(3600 * hours + 60 * minutes + seconds, np.nan)[codes]
    return pd.Series(pd.to_timedelta(total, unit="s"), index=column.index)


def _sortable(column: pd.Series) -> pd.Series:
    if column_kind(column) in ("numeric", "date"):
        return column
    if (clock := time_of_day(column)) is not None:
        return clock
    if isinstance(column.dtype, pd.CategoricalDtype):
        if column.cat.ordered:
            return column.cat.codes.where(column.notna())
        if column.cat.categories.dtype.kind in "iuf":
            return column.astype(float)
    # Such as 2024-Q1 or week 07: text of one pattern sorts rightly, if its year comes first.
    text = column.astype("str")
    patterns = text.dropna().str.replace(r"\d", "0", regex=True).unique()
    if len(patterns) == 1 and "0000" not in patterns[0].lstrip("0").partition("0")[2] + "":
        return text
    raise InputError(
        f"Column {column.name!r} cannot put rows in order. "
        "Give --order a column of dates, times or numbers."
    )


def time_keys(table: pd.DataFrame, order: Sequence[str]) -> pd.DataFrame:
    """The order columns as sortable values, with a date and a time of day made one."""
    keys = {name: _sortable(table[name]) for name in order}
    if sorted(key.dtype.kind for key in keys.values()) == ["M", "m"]:
        day, clock = sorted(keys, key=lambda name: keys[name].dtype.kind)
        keys = {day: keys[day].dt.normalize() + keys[clock]}
    return pd.DataFrame(keys)


def lay_out(table: pd.DataFrame, order: Sequence[str], series: str | None, note: Note) -> Timeline:
    keys = time_keys(table, order)
    moment = keys.groupby(list(keys)).ngroup().fillna(-1).to_numpy(np.intp)
    group = np.zeros(len(table), np.intp)
    if series is not None:
        group = pd.factorize(table[series], sort=True)[0]
    placed = np.flatnonzero((moment >= 0) & (group >= 0))
    if not placed.size:
        raise InputError(f"No row has a value for {', '.join(map(repr, order))}. Fill them in.")
    if untimed := len(table) - len(placed):
        what = "time stamp" if series is None else "time stamp or series"
        note(f"Set aside {untimed:,} rows with a missing {what}.", logging.WARNING)
    placed = placed[np.lexsort((moment[placed], group[placed]))]
    is_last = np.append((np.diff(group[placed]) != 0) | (np.diff(moment[placed]) != 0), True)
    rows = placed[is_last]
    step_of_row = np.full(len(table), -1)
    step_of_row[placed] = np.cumsum(is_last) - is_last
    times = keys.iloc[:, 0] if keys.shape[1] == 1 else pd.Series(moment, name="step")
    _report_duplicates(times.iloc[placed[~is_last]], len(placed), note)
    age = np.arange(len(rows)) - np.searchsorted(group[rows], group[rows])
    line = Timeline(rows, group[rows], age, moment[rows], times.iloc[rows], step_of_row)
    _report_gaps(line, note)
    return line


def _report_duplicates(repeated: pd.Series, n_rows: int, note: Note) -> None:
    if repeated.empty:
        return
    found = f"{len(repeated):,} of {n_rows:,} rows have duplicate time stamps, such as {repeated.iloc[0]}."
    if len(repeated) > max(n_rows / 4, 2):
        raise InputError(
            f"{found} If the table holds several series, name their column with --series. "
            "If another column holds the time of day, add a second --order."
        )
    note(f"{found} The last row of each is used.", logging.WARNING)


def _spacings(line: Timeline) -> tuple[pd.Series, bool]:
    """The distance from each step to the one before, and whether it is in calendar months."""
    times = line.times.reset_index(drop=True)
    monthly = times.dtype.kind == "M" and times.diff()[line.age > 0].min() >= pd.Timedelta(days=28)
    if monthly and (times.dt.day.nunique() == 1 or times.dt.is_month_end.all()):
        return (12 * times.dt.year + times.dt.month).diff()[line.age > 0], True
    return times.diff()[line.age > 0], False


def _is_measurable(line: Timeline) -> bool:
    return line.times.dtype.kind in "iufMm" and bool(line.age.any())


def _report_gaps(line: Timeline, note: Note) -> None:
    if not _is_measurable(line):
        return
    spacings = _spacings(line)[0]
    skipped = (spacings / spacings.quantile(0.5, "lower")).round() - 1
    if not (gaps := skipped[skipped > 0]).empty:
        note(
            f"{int(gaps.sum()):,} time stamps are missing, in {len(gaps):,} gaps; the first is "
            f"after {line.times.iloc[gaps.index[0] - 1]}. Each row counts as one step.",
            logging.WARNING,
        )


def later_times(line: Timeline, steps: np.ndarray, ahead: int) -> pd.Series:
    """The time `ahead` usual spacings after each of `steps`."""
    if not _is_measurable(line):
        raise InputError("Cannot tell what times come next. Add rows for them to the table.")
    spacings, monthly = _spacings(line)
    distance, times = spacings.quantile(0.5, "lower") * ahead, line.times.iloc[steps]
    if not monthly:
        return (times + distance).astype(times.dtype)
    offset = pd.offsets.MonthEnd if line.times.dt.is_month_end.all() else pd.offsets.DateOffset
    return times + (
        offset(int(distance)) if offset is pd.offsets.MonthEnd else offset(months=int(distance))
    )
