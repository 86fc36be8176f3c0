"""What a rule asks of one column, in words, as SQL and as a test of the column's values."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from evoann.data.columns import level_text

Level = str | int | float | bool
Spellings = dict[str, tuple[Level, ...]]


@dataclass(frozen=True)
class Interval:
    """low <= value < high, where None is no bound. Dates are days since 1970."""

    column: str
    low: float | None = None
    high: float | None = None
    missing: bool = False
    """Whether a missing value passes."""
    known: bool = True
    """False if no other value passes."""
    date: bool = False

    def holds(self, values: np.ndarray) -> np.ndarray:
        low = -np.inf if self.low is None else self.low
        high = np.inf if self.high is None else self.high
        return np.where(
            np.isnan(values), self.missing, (low <= values) & (values < high) & self.known
        )

    def text(self, tell_missing: bool = True) -> str:
        if not self.known or (self.low is None and self.high is None):
            return f"{self.column} is {'known' if self.known else 'missing'}"
        if self.high is None:
            words = f"{self.column} >= {self._bound(self.low)}"
        else:
            start = "" if self.low is None else f"{self._bound(self.low)} <= "
            words = f"{start}{self.column} < {self._bound(self.high)}"
        return f"({words} or missing)" if self.missing and tell_missing else words

    def sql(self, name: str, _: Spellings) -> str:
        if not self.known:
            return f"{name} IS NULL"
        tests = [
            f"{name} {sign} {sql_value(self._bound(bound))}"
            for sign, bound in ((">=", self.low), ("<", self.high))
            if bound is not None
        ]
        return _or_null(name, " AND ".join(tests) or f"{name} IS NOT NULL", self.missing)

    def to_json(self) -> dict[str, Any]:
        if not self.known:
            return {"column": self.column, "in": [], "missing": True}
        bounds = {"at_least": self._bound(self.low), "below": self._bound(self.high)}
        return {"column": self.column, **bounds, "missing": self.missing}

    def _bound(self, value: float | None) -> Level | None:
        if value is None:
            return None
        if self.date:
            moment = pd.Timestamp(round(value * 86_400e6), unit="us")
            return moment.isoformat(" ").removesuffix(" 00:00:00")
        return int(value) if float(value).is_integer() and abs(value) < 1e15 else value


@dataclass(frozen=True)
class Categories:
    """The value is one of `levels`, or if `negated` none of them."""

    column: str
    levels: tuple[Level, ...]
    negated: bool = False
    missing: bool = False
    """Whether a missing value passes."""

    def holds(self, values: pd.Categorical) -> np.ndarray:
        listed = values.isin([level_text(level) for level in self.levels])
        return np.where(values.isna(), self.missing, listed != self.negated)

    def text(self, tell_missing: bool = True) -> str:
        if not self.levels:
            return f"{self.column} is {'known' if self.negated else 'missing'}"
        names = [_quoted_if_unclear(level_text(level)) for level in self.levels]
        if len(names) == 1:
            words = f"{self.column} {'!=' if self.negated else '='} {names[0]}"
        else:
            words = f"{self.column} {'not in' if self.negated else 'in'} {{{', '.join(names)}}}"
        if self.missing == self.negated or not tell_missing:
            return words
        return f"({words} {'or missing' if self.missing else 'and known'})"

    def sql(self, name: str, spellings: Spellings) -> str:
        if not self.levels:
            return f"{name} IS {'NOT NULL' if self.negated else 'NULL'}"
        cells = [cell for x in self.levels for cell in spellings.get(level_text(x), [x])]
        listed = ", ".join(map(sql_value, cells))
        return _or_null(
            name, f"{name} {'NOT IN' if self.negated else 'IN'} ({listed})", self.missing
        )

    def to_json(self) -> dict[str, Any]:
        test = "not_in" if self.negated else "in"
        return {"column": self.column, test: list(self.levels), "missing": self.missing}


Condition = Interval | Categories


def sql_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def sql_value(value: object) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return repr(value)
    return "'" + str(value).replace("'", "''") + "'"


def _or_null(name: str, test: str, missing: bool) -> str:
    return f"({name} IS NULL OR {test})" if missing else test


def _quoted_if_unclear(level: str) -> str:
    unclear = level != level.strip() or any(sign in level for sign in ",{}")
    return repr(level) if unclear or not level or not level.isprintable() else level
