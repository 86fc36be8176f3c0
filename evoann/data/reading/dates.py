"""Dates as people write them: 2024-01-31, 31.01.2024, 1/31/24 1:05 PM, 31 Jan 2024."""

import re
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

_MONTH_NAMES = (
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
)  # fmt: skip
_MONTHS = {
    name[:length]: str(number)
    for number, name in enumerate(_MONTH_NAMES, 1)
    for length in (3, 4, len(name))
}
_NAME = rf"(?P<month>{'|'.join(_MONTHS)})\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_TIME = (
    r"(?:(?:T|:|,? | at )(?P<hour>\d\d?)[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d(?:\.\d+)?))?"
    r" ?(?P<half>[AP]M)? ?(?:Z|UTC|GMT)?(?:(?P<zone>[+-]\d\d?)(?::?(?P<zone_minute>\d\d))?)?)?"
)
_FORMS = [
    re.compile(r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?" + form + _TIME, re.IGNORECASE)
    for form in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)",
        # 1.2.10 is a version number, so points need a long year or padded days and months.
        rf"(?!\d\.\d\d?\.\d\d$|\d\d\.\d\.\d\d$)(?P<day>\d\d?)(?P<mark>[-/.])(?P<month>\d\d?)\2{_YEAR}",
        rf"{_DAY}\.?[ /-]?{_NAME},?[ /-]?{_YEAR}",
        rf"{_NAME}[ /-]{_DAY},?[ /-]{_YEAR}",
        r"(?P<year>(?:19|20)\d\d)[-/](?P<month>0[1-9]|1[0-2])",
        r"(?P<month>0?[1-9]|1[0-2])/(?P<year>(?:19|20)\d\d)",
        rf"{_NAME},?[ -](?P<year>\d{{4}})",
    )
]
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d:\d\d(?:\.\d+)?Z?)?", re.ASCII)
_LAST_SHORT_YEAR = 39  # Tables hold more birthdays than dates that lie decades ahead.


def _iso_forms(text: str) -> tuple[str, str]:
    """`text` in ISO form if its day comes first, and if its month does. Empty if it is no date."""
    if _ISO.fullmatch(text):
        return text, text
    found = next(filter(None, (form.fullmatch(text) for form in _FORMS)), None)
    if not found:
        return "", ""
    parts = found.groupdict("")
    year = int(parts["year"])
    if len(parts["year"]) == 2:
        year += 2000 if year <= _LAST_SHORT_YEAR else 1900
    month, day = _MONTHS.get(parts["month"].lower(), parts["month"]), parts.get("day", "1")
    hour = int(parts["hour"] or 0)
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"].lower() == "pm")
    time = f"{hour:02}:{parts['minute'] or '00'}:{parts['second'] or '00'}"
    if zone := parts["zone"]:
        time += f"{zone[0]}{zone[1:]:0>2}:{parts['zone_minute'] or '00'}"
    usual = f"{year:04}-{month:0>2}-{day:0>2}T{time}"
    # No country writes the month first with points between.
    swaps = parts.get("mark") in ("/", "-")
    return usual, f"{year:04}-{day:0>2}-{month:0>2}T{time}" if swaps else usual


def is_date(text: str) -> bool:
    return bool(_iso_forms(text)[0])


def _moments(texts: list[str]) -> np.ndarray:
    parsed = pd.to_datetime(np.array(texts, object), format="ISO8601", errors="coerce", utc=True)
    return parsed.tz_localize(None).as_unit("us").to_numpy()


class Dates(NamedTuple):
    """A column's distinct texts with the day first (True) and the month first (False), in UTC."""

    values: dict[bool, np.ndarray]

    @classmethod
    def of(cls, texts: list[str]) -> Self:
        forms = list(map(_iso_forms, texts))
        day_first, month_first = [form[0] for form in forms], [form[1] for form in forms]
        moments = _moments(day_first)
        return cls(
            {True: moments, False: moments if month_first == day_first else _moments(month_first)}
        )

    @property
    def valid(self) -> np.ndarray:
        return ~(np.isnat(self.values[True]) & np.isnat(self.values[False]))

    @property
    def ambiguous(self) -> np.ndarray:
        return (self.values[True] < self.values[False]) | (self.values[True] > self.values[False])

    @property
    def day_first(self) -> bool | None:
        """The order that the column itself shows."""
        failures = {order: np.isnat(values).sum() for order, values in self.values.items()}
        return None if failures[True] == failures[False] else bool(failures[True] < failures[False])
