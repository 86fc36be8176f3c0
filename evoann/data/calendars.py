"""How an ordered table's times are spaced, and which times come next."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas import offsets

_DAY = pd.Timedelta(days=1)
_MONTHLY = (offsets.MonthEnd, offsets.MonthBegin, offsets.BMonthEnd, offsets.BMonthBegin)
_COMPACT = {8: "%Y%m%d", 6: "%Y%m"}


class Calendar(NamedTuple):
    places: pd.Series
    """Each time on a scale on which steps are evenly spaced, such as months."""
    later: Callable[[pd.Series, Any], pd.Series]
    """From times, and a distance on that scale, to the times that far on."""


def calendar_of(times: pd.Series, follows: np.ndarray) -> Calendar:
    """`follows` marks the times that continue a series."""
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
    """That of whole numbers such as 20240131 or 202312."""
    if times.dtype.kind not in "iuf" or (times % 1).any():
        return None
    for digits, form in _COMPACT.items():
        years = times // 10 ** (digits - 4)
        if years.between(1700, 2200).all() and _parsed(times, form).notna().all():
            return form
    return None


def _in_days(times: pd.Series, follows: np.ndarray) -> Calendar | None:
    """Months, or days of the week, where there is at most one time a day."""
    clock = times.iloc[-1] - times.iloc[-1].normalize()
    # Rounding takes out summer time, which moves times that were converted to UTC.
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
    if shares[kind, shift] < 0.9:  # Holidays move a few.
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
