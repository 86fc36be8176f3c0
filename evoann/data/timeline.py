"""The rows of an ordered table in time order, how the times are spaced, and which come next."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas import offsets

from evoann.data.kinds import Kind, column_kind
from evoann.data.reading.inference import TypeInference
from evoann.data.reading.read_options import ReadOptions
from evoann.errors import InputError

Note = Callable[[str], None]

_CLOCK_NAME = re.compile(
    r"time|hour|clock|\b(h|hr|tod|ora|hora|heure)\b|zeit|stunde", re.IGNORECASE
)
_DAY = pd.Timedelta(days=1)
_MONTHLY = (offsets.MonthEnd, offsets.MonthBegin, offsets.BMonthEnd, offsets.BMonthBegin)
_UNIX_SECONDS = (6e8, 2.2e9)  # From 1989 to 2039.
_COMPACT = {8: "%Y%m%d", 6: "%Y%m"}


class Timeline(NamedTuple):
    """A table's time steps, sorted by series and then by time. A repeated time is one step."""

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

    @property
    def ends(self) -> np.ndarray:
        """The last step of each series."""
        return np.flatnonzero(np.append(self.age[1:] == 0, True))


class Calendar(NamedTuple):
    places: pd.Series
    """Each time, counted in a unit that spaces the steps evenly, such as months or weekdays."""
    later: Callable[[pd.Series, Any], pd.Series]
    """A function that moves times forward by a number of those units."""


def with_index_columns(table: pd.DataFrame, wanted: Iterable[object]) -> pd.DataFrame:
    """`table` with its rows numbered from 0, and the `wanted` levels of its index as columns."""
    names = set(table.index.names).intersection(wanted).difference(table.columns, [None])
    return (table.reset_index(sorted(names)) if names else table).reset_index(drop=True)


def index_levels(table: pd.DataFrame, options: ReadOptions) -> dict[str, pd.Series]:
    """The levels of a frame's index by name. They may hold its dates or its subjects."""
    if isinstance(table.index, pd.RangeIndex):
        return {}
    levels = {}
    for place, name in enumerate(table.index.names):
        level = table.index.get_level_values(place)
        if isinstance(level, pd.PeriodIndex):
            level = level.to_timestamp()
        unnamed = "row index" if table.index.nlevels == 1 else f"index level {place + 1}"
        label = unnamed if name is None else str(name)
        levels[label] = _with_dates(pd.Series(level, name=label), options)
    return levels


def _with_dates(level: pd.Series, options: ReadOptions) -> pd.Series:
    """An index level as dates, if it holds them as text or as `datetime.date` objects."""
    if level.dtype.kind != "O":
        return level
    inference = TypeInference(ReadOptions(day_first=options.day_first))
    typed = inference.type_frame(level.to_frame(), optional=[level.name])[level.name]
    return typed if typed.dtype.kind == "M" else level


def numbers_as_dates(numbers: np.ndarray) -> pd.Series | None:
    """The dates that numbers spell, as 20240131, 202401 or Unix time does. None if they do not."""
    low, high = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    for unit, per_second in (("s", 1), ("ms", 1e3), ("us", 1e6), ("ns", 1e9)):
        if _UNIX_SECONDS[0] <= low / per_second and high / per_second <= _UNIX_SECONDS[1]:
            return pd.to_datetime(pd.Series(numbers), unit=unit)
    if not 1700_00 <= low <= high <= 2200_12_31:
        return None
    known = pd.Series(numbers).dropna()
    form = _compact_format(known)
    return None if form is None else _parsed(known, form).reindex(range(len(numbers)))


def is_time_of_day(column: pd.Series) -> bool:
    """Whether a column holds times of day. The reader turns 18:30 and 6:30 pm into 18.5."""
    named = _CLOCK_NAME.search(str(column.name)) and column_kind(column) == "numeric"
    return bool(named and column.min() >= 0 and column.max() <= 24)


def _sortable(column: pd.Series) -> pd.Series:
    if column_kind(column) in ("numeric", "date"):
        return column
    if isinstance(column.dtype, pd.CategoricalDtype):
        if column.cat.ordered:
            return column.cat.codes.where(column.notna())
        if column.cat.categories.dtype.kind in "iuf":
            return column.astype(float)
    # Text such as 2024-Q1 or week 07 sorts correctly if it has one pattern, with any year first.
    text = column.astype("str")
    patterns = text.dropna().str.replace(r"\d", "0", regex=True).unique()
    if len(patterns) == 1 and re.fullmatch(r"[^0]*(0+[^0]*|0000.*)", patterns[0]):
        return text
    raise InputError(
        f"Column {column.name!r} cannot put rows in order. "
        "Give --order a column of dates, times or numbers."
    )


def time_keys(table: pd.DataFrame, order: Iterable[str]) -> pd.DataFrame:
    """The `order` columns as sortable values. A date and a time of day become one column."""
    keys = {name: _sortable(table[name]) for name in order}
    days = [name for name, key in keys.items() if key.dtype.kind == "M"]
    clocks = [name for name, key in keys.items() if is_time_of_day(key)]
    if len(days) == len(clocks) == 1 and len(keys) == 2:
        since_midnight = pd.to_timedelta(keys[clocks[0]], unit="h").dt.round("ms")
        keys = {days[0]: keys[days[0]].dt.normalize() + since_midnight}
    return pd.DataFrame(keys)


def as_columns(times: pd.Series, order: Mapping[str, Kind]) -> dict[str, pd.Series]:
    """Turn times back into the `order` columns. This is the inverse of `time_keys`."""
    if len(order) == 1:
        return dict.fromkeys(order, times)
    days = times.dt.normalize()
    hours = pd.to_numeric((times - days) / pd.Timedelta(hours=1), downcast="integer")
    return {name: days if kind == "date" else hours for name, kind in order.items()}


def lay_out(keys: pd.DataFrame, series: pd.Series | None, warn: Note) -> Timeline:
    """Put the rows in time order, and warn of missing or repeated times. See `time_keys`."""
    moment = keys.groupby(list(keys)).ngroup().fillna(-1).to_numpy(np.intp)
    group = np.zeros(len(keys), np.intp) if series is None else pd.factorize(series, sort=True)[0]
    placed = np.flatnonzero((moment >= 0) & (group >= 0))
    if not placed.size:
        raise InputError(f"No row has a value for {', '.join(map(repr, keys))}. Fill them in.")
    if untimed := len(keys) - len(placed):
        what = "time stamp" if series is None else "time stamp or series"
        warn(f"Set aside {untimed:,} rows with a missing {what}.")
    placed = placed[np.lexsort((moment[placed], group[placed]))]
    is_last = np.append((np.diff(group[placed]) != 0) | (np.diff(moment[placed]) != 0), True)
    rows = placed[is_last]
    step_of_row = np.full(len(keys), -1)
    step_of_row[placed] = np.cumsum(is_last) - is_last
    times = keys.iloc[:, 0] if keys.shape[1] == 1 else _joined(keys)
    _report_duplicates(times.iloc[placed[~is_last]], len(placed), warn)
    age = np.arange(len(rows)) - np.searchsorted(group[rows], group[rows])
    line = Timeline(rows, group[rows], age, moment[rows], times.iloc[rows], step_of_row)
    _report_gaps(line, warn)
    return line


def _joined(keys: pd.DataFrame) -> pd.Series:
    """Several order columns, such as a year and a month, as one label for each row."""
    first, *others = (key.astype("str") for _, key in keys.items())
    return first.str.cat(others, sep=" ")


def _report_duplicates(repeated: pd.Series, n_rows: int, warn: Note) -> None:
    if repeated.empty:
        return
    found = (
        f"{len(repeated):,} of {n_rows:,} rows have duplicate time stamps, "
        f"such as {repeated.iloc[0]}."
    )
    if len(repeated) > max(n_rows / 4, 2):
        raise InputError(
            f"{found} If the table holds several series, name their column with --series. "
            "If another column holds the time of day, add a second --order."
        )
    warn(f"{found} The last row of each is used.")


def _is_measurable(line: Timeline) -> bool:
    return line.times.dtype.kind in "iufM" and bool(line.age.any())


def _report_gaps(line: Timeline, warn: Note) -> None:
    if not _is_measurable(line):
        return
    spacings = _spacings(line)[1]
    skipped = (spacings / spacings.quantile(0.5, "lower")).round() - 1
    if not (gaps := skipped[skipped > 0]).empty:
        warn(
            f"{int(gaps.sum()):,} time stamps are missing, in {len(gaps):,} gaps; the first is "
            f"after {line.times.iloc[gaps.index[0] - 1]}. Each row counts as one step."
        )


def later_times(line: Timeline, count: int) -> list[pd.Series]:
    """The times that follow each series' last one, at each of the next `count` usual spacings."""
    if not _is_measurable(line):
        raise InputError("Cannot tell what times come next. Add rows for them to the table.")
    calendar, spacings = _spacings(line)
    times, usual = line.times.iloc[line.ends], spacings.quantile(0.5, "lower")
    return [calendar.later(times, usual * (at + 1)).astype(times.dtype) for at in range(count)]


def _spacings(line: Timeline) -> tuple[Calendar, pd.Series]:
    """The calendar of the times, and the distance between consecutive steps in its unit."""
    calendar = calendar_of(line.times.reset_index(drop=True), line.age > 0)
    return calendar, calendar.places.diff()[line.age > 0]


def calendar_of(times: pd.Series, follows: np.ndarray) -> Calendar:
    """Find the unit that spaces `times` evenly. `follows` is False at each series' first time."""
    if (form := _compact_format(times)) is not None:
        inner = calendar_of(_parsed(times, form), follows)
        return Calendar(
            inner.places,
            lambda x, far: inner.later(_parsed(x, form), far).dt.strftime(form).astype(x.dtype),
        )
    if times.dtype.kind == "M" and (zone := times.dt.tz):
        if local := _in_days(times.dt.tz_localize(None), follows):
            return Calendar(
                local.places,
                lambda x, far: local.later(x.dt.tz_localize(None), far).dt.tz_localize(zone),
            )
    elif times.dtype.kind == "M" and (found := _in_days(times, follows)):
        return found
    return Calendar(times, lambda x, far: x + far)


def _parsed(numbers: pd.Series, form: str) -> pd.Series:
    return pd.to_datetime(numbers.astype(np.int64).astype(str), format=form, errors="coerce")


def _compact_format(times: pd.Series) -> str | None:
    """The date format of whole numbers such as 20240131 or 202312. None if they are not dates."""
    if times.dtype.kind not in "iuf" or (times % 1).any():
        return None
    for digits, form in _COMPACT.items():
        years = times // 10 ** (digits - 4)
        if years.between(1700, 2200).all() and _parsed(times, form).notna().all():
            return form
    return None


def _in_days(times: pd.Series, follows: np.ndarray) -> Calendar | None:
    """A calendar of days, weekdays or months. None if there are several times in a day."""
    clock = times.iloc[-1] - times.iloc[-1].normalize()
    # Rounding removes the hour by which summer time shifts times that were converted to UTC.
    days = (times - clock).dt.round("D")
    spacings = days.diff()[follows]
    if spacings.min() < _DAY or (times - clock - days).abs().max() > pd.Timedelta(hours=1):
        return None
    if spacings.min() >= 25 * _DAY:
        return _in_months(days, clock)
    weekdays = np.isin(np.arange(7), days.dt.day_of_week)
    is_weekly_pattern = 1 < weekdays.sum() < 7 and spacings.nunique() > 1
    if not (is_weekly_pattern and np.ptp(days) > 7 * _DAY and len(days) >= 2 * weekdays.sum()):
        return Calendar(days, lambda x, far: x + far)
    mask = "".join(map(str, weekdays.astype(int)))
    counts = np.busday_count("1970-01-01", days.to_numpy("datetime64[D]"), mask)
    return Calendar(
        pd.Series(counts, days.index),
        lambda x, far: x.map(lambda time: time + offsets.CDay(int(far), weekmask=mask)),
    )


def _in_months(days: pd.Series, clock: pd.Timedelta) -> Calendar | None:
    # In UTC, a midnight east of Greenwich falls on the day before.
    shifts = [0 * _DAY, _DAY][: 1 + (clock >= _DAY / 2)]
    shares = {
        (kind, shift): (days.tail(60) + shift).map(kind().is_on_offset).mean()
        for shift in shifts
        for kind in _MONTHLY
    }
    kind, shift = max(shares, key=shares.__getitem__)
    if shares[kind, shift] < 0.9:  # Not 1, since holidays move a few dates.
        if days.dt.day.nunique() > 1:
            return None
        kind, shift = None, shifts[0]
    local = days + shift

    def later(times: pd.Series, months: float) -> pd.Series:
        moved = times + shift + pd.DateOffset(months=int(months))
        if kind is None:
            return moved
        return moved.map(lambda time: kind().rollforward(time.replace(day=1))) - shift

    return Calendar(12 * local.dt.year + local.dt.month, later)
