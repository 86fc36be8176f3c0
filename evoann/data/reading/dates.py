"""Dates as people write them: 2024-01-31, 31.01.2024, 1/31/24 1:05 PM, 31 Jan 2024.

pandas parses them with explicit formats. If it guessed, it could swap the day and the month from
one cell to the next.
"""

import re
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY, _YEAR = r"\d\d?(?:st|nd|rd|th)?", r"(?:\d{4}|\d\d)"
# Each pattern of a date has two formats: one for day-first columns, and one for month-first ones.
_FORMS = {
    r"\d{4}[-/.]\d\d?[-/.]\d\d?": ("%Y %m %d",) * 2,
    rf"\d\d?[-/]\d\d?[-/]{_YEAR}": ("%d %m %Y", "%m %d %Y"),
    # Dates with dots always have the day first. A short year needs two-digit fields, because
    # 1.2.10 is a version number.
    r"\d\d?\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d": ("%d %m %Y",) * 2,
    rf"{_DAY}\.?[ /-]?{_MONTH},?[ /-]?{_YEAR}": ("%d %b %Y",) * 2,
    rf"{_MONTH}[ /-]{_DAY},?[ /-]{_YEAR}": ("%b %d %Y",) * 2,
    r"(?:19|20)\d\d[-/](?:0[1-9]|1[0-2])": ("%Y %m",) * 2,
    r"(?:0?[1-9]|1[0-2])/(?:19|20)\d\d": ("%m %Y",) * 2,
    rf"{_MONTH},?[ -]\d{{4}}": ("%b %Y",) * 2,
}
_DATE = re.compile(
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?:{'|'.join(f'({x})' for x in _FORMS)})"
    r"(?:(?:T|:|,? | at )(?P<clock>\d\d?[:.]\d\d(?:[:.]\d\d(?:\.\d+)?)? ?(?:[AP]M)?)"
    r" ?(?:Z|UTC|GMT)?(?P<zone>[+-]\d\d?(?::?\d\d)?)?)?",
    re.IGNORECASE,
)
_FIELD = re.compile(r"(\d+)(?:st|nd|rd|th)?|([a-z]{3})[a-z]*", re.IGNORECASE)
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)?)?", re.ASCII)
# Two-digit years mean 1940 to 2039, since tables hold more birthdays than far-future dates.
_LAST_SHORT_YEAR = 39


def is_date(text: str) -> bool:
    return bool(_DATE.fullmatch(text))


def moments_of(texts: object, form: str) -> np.ndarray:
    """Parse texts as times in UTC. A text that does not fit the format `form` gives NaT."""
    parsed = pd.to_datetime(np.array(texts, object), format=form, errors="coerce", utc=True)
    return parsed.tz_localize(None).as_unit("us").to_numpy()


def _days(texts: np.ndarray, form: str) -> np.ndarray:
    codes, distinct = pd.factorize(texts)
    fields = [[number or name for number, name in _FIELD.findall(text)] for text in distinct]
    for parts in fields:
        if form.endswith("%Y") and len(parts[-1]) == 2:
            parts[-1] = ("20" if int(parts[-1]) <= _LAST_SHORT_YEAR else "19") + parts[-1]
    return moments_of(list(map(" ".join, fields)), form)[codes]


def _since_midnight(clocks: np.ndarray) -> np.ndarray:
    codes, distinct = pd.factorize(clocks)
    # Some countries write 18.30 or 18.30.05 for 18:30 or 18:30:05.
    texts = [re.sub(r"^\d+\.\d\d\.?", lambda x: x[0].replace(".", ":"), x) for x in distinct]
    moments = moments_of([f"1970-01-01 {text}" for text in texts], "mixed")
    return (moments - np.datetime64("1970-01-01"))[codes]


class Dates(NamedTuple):
    """A column's distinct texts, read with the day first (key True) and the month first (False)."""

    values: dict[bool, np.ndarray]

    @classmethod
    def of(cls, texts: list[str]) -> Self:
        if all(map(_ISO.fullmatch, texts)):
            return cls(dict.fromkeys((True, False), moments_of(texts, "ISO8601")))
        blank = ("",) * (len(_FORMS) + 2)
        found = map(_DATE.fullmatch, texts)
        *forms, clocks, zones = np.array([x.groups("") if x else blank for x in found], object).T
        times = _since_midnight(clocks + zones)
        values = {order: np.full(len(texts), "NaT", "datetime64[us]") for order in (True, False)}
        for days, orders in zip(forms, _FORMS.values(), strict=True):
            for moments, form in zip(values.values(), orders, strict=True):
                if (at := days != "").any():
                    moments[at] = _days(days[at], form) + times[at]
        return cls(values)

    @property
    def valid(self) -> np.ndarray:
        return ~(np.isnat(self.values[True]) & np.isnat(self.values[False]))

    @property
    def ambiguous(self) -> np.ndarray:
        return (self.values[True] < self.values[False]) | (self.values[True] > self.values[False])

    @property
    def day_first(self) -> bool | None:
        """Whether more texts are valid with the day first than month first. None on a tie."""
        failures = {order: np.isnat(values).sum() for order, values in self.values.items()}
        return None if failures[True] == failures[False] else bool(failures[True] < failures[False])
