"""How one column is coded: plain fitted values, and the few lines of numpy that apply them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field, FiniteFloat

from evoann.data.kinds import column_kind, conform
from evoann.data.reading.labels import as_known
from evoann.errors import InputError

LARGEST_INPUT = 1e15
"""Coded numbers are clipped to plus or minus this, so that sums stay finite in float32."""

Positive = Annotated[float, Field(gt=0)]

_EPOCH = pd.Timestamp("1970-01-01").as_unit("s")


@dataclass(frozen=True, kw_only=True)
class CodedColumn:
    name: str
    start: int = 0
    """Where its inputs start in a coded row."""

    @property
    def labels(self) -> list[str]:
        """A name for each of its inputs."""
        raise NotImplementedError

    @property
    def width(self) -> int:
        return len(self.labels)

    @property
    def slice(self) -> slice:
        return slice(self.start, self.start + self.width)


@dataclass(frozen=True, kw_only=True)
class NumberColumn(CodedColumn):
    """A number x, or a date as days since 1970. Its inputs are, in this order:

    - (x - center) / scale, within ± `limit`, if `scaled`;
    - x >= cut for each of `cuts`;
    - the sine and cosine of 2 pi x / period for each of `periods`;
    - whether x is missing, if `flag`.

    A missing x counts as `fill`, and its sines and cosines as 0.
    """

    kind: Literal["numeric", "date"] = "numeric"
    fill: FiniteFloat
    scaled: bool = True
    center: FiniteFloat = 0.0
    scale: Positive = 1.0
    limit: Positive = LARGEST_INPUT
    cuts: tuple[float, ...] = ()
    periods: tuple[Positive, ...] = ()
    flag: bool = False

    @property
    def labels(self) -> list[str]:
        return [
            *[self.name] * self.scaled,
            *[f"{self.name}>={cut:g}" for cut in self.cuts],
            *[f"{self.name} {wave}({p:g} days)" for p in self.periods for wave in ("sin", "cos")],
            *[f"{self.name} missing"] * self.flag,
        ]

    def encode(self, values: np.ndarray, out: np.ndarray) -> None:
        """Code float64 `values` (rows,) into `out` (rows, width)."""
        missing = np.isnan(values)
        filled = np.where(missing, self.fill, values)
        at = 0
        if self.scaled:
            with np.errstate(over="ignore"):
                scaled = (filled - self.center) * (1 / self.scale)
            out[:, 0] = scaled.clip(-self.limit, self.limit)
            at = 1
        if self.cuts:
            out[:, at : at + len(self.cuts)] = filled[:, None] >= np.array(self.cuts)
            at += len(self.cuts)
        for period in self.periods:
            angle = 2 * np.pi * (filled % period) / period
            out[:, at], out[:, at + 1] = np.sin(angle) * ~missing, np.cos(angle) * ~missing
            at += 2
        if self.flag:
            out[:, at] = missing


@dataclass(frozen=True, kw_only=True)
class CategoryColumn(CodedColumn):
    """A category, coded as one row of `table`: a level's own, the other row, or the missing row."""

    kind: Literal["categorical"] = "categorical"
    method: Literal["binary", "bipolar", "spaced", "thermometer"]
    levels: tuple[str, ...]
    pooled: tuple[str, ...] = ()
    """Rare levels. They and unseen ones take the other row."""
    flag: bool = False
    """Whether training rows had missing values. The last input then marks them."""

    @property
    def labels(self) -> list[str]:
        if self.method == "spaced":
            own = [self.name]
        elif self.method == "thermometer":
            own = [f"{self.name}>={level}" for level in self.levels[1:]]
        else:
            own = [f"{self.name}={level}" for level in self.levels]
        other = [f"{self.name} other"] * bool(self.pooled)
        return own + other + [f"{self.name} missing"] * self.flag

    @cached_property
    def table(self) -> np.ndarray:
        """float32 (levels + 2, width): a row for each level, then the other and missing rows."""
        n = len(self.levels)
        if self.method == "spaced":
            own = np.append(np.linspace(0, 1, n), [0.5, 0.5])[:, None]
        elif self.method == "thermometer":
            own = np.tri(n + 2, max(n - 1, 0), -1) * (np.arange(n + 2) < n)[:, None]
        else:
            own = np.eye(n + 2, n)
        marks = np.eye(n + 2, 2, -n)[:, [bool(self.pooled), self.flag]]
        table = np.hstack([own, marks], dtype=np.float32)
        return 2 * table - 1 if self.method == "bipolar" else table

    def rows(self, column: pd.Series) -> tuple[np.ndarray, list[str]]:
        """Each value's row of `table`, and the values that training never saw."""
        codes, found = level_codes(column)
        other = len(self.levels)
        known = dict.fromkeys(self.pooled, other) | {x: i for i, x in enumerate(self.levels)}
        matched = found if known.keys() >= set(found) else as_known(map(str.strip, found), [*known])
        places = [known.get(level, -1) for level in matched]
        present = np.unique(codes[codes >= 0]) if -1 in places else ()
        unseen = [found[code] for code in present if places[code] < 0]
        lookup = np.array([other if place < 0 else place for place in places] + [other + 1])
        return lookup[codes], unseen


Column = NumberColumn | CategoryColumn


def level_text(value: Any) -> str:
    """A category as text. 2 and 2.0 are one level, as a missing cell makes integers floats."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def level_codes(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each value's number (-1 if missing), and the levels in their order."""
    values = (
        column.array if isinstance(column.dtype, pd.CategoricalDtype) else pd.Categorical(column)
    )
    return values.codes, [level_text(level) for level in values.categories.tolist()]


def as_numbers(column: pd.Series, kind: Literal["numeric", "date"]) -> np.ndarray:
    """float64 (rows,) with NaN for missing values. Dates become days since 1970, in UTC."""
    if column_kind(column) != kind:
        column = conform(column, kind)
    if kind == "date":
        moments = column.dt.tz_convert(None) if column.dt.tz else column
        return (moments.to_numpy() - _EPOCH.to_datetime64()) / np.timedelta64(1, "D")
    values = column.to_numpy(dtype=np.float64, na_value=np.nan)
    refuse_infinities(values[:, None], [column.name])
    return values


def refuse_infinities(values: np.ndarray, names: list[Any]) -> None:
    """`values` is (rows, columns)."""
    if np.isinf(values).any():
        row, place = np.argwhere(np.isinf(values))[0]
        raise InputError(
            f"Column {names[place]!r} holds infinity ({values[row, place]} in row {row + 1}). "
            "Correct the cell, or make it a missing value."
        )
