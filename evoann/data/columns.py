"""The coding of one column: how it is fitted on training rows, and how it is applied."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, get_args

import numpy as np
import pandas as pd
from pydantic import Field, FiniteFloat

from evoann.data.kinds import column_kind, conform
from evoann.data.reading.labels import as_known
from evoann.data.table_options import CategoryCode, CodingOptions, NumberCode
from evoann.errors import InputError

LARGEST_INPUT = 1e15
"""Coded numbers are clipped to plus or minus this, so that sums stay finite in float32."""

Positive = Annotated[float, Field(gt=0)]

_EPOCH = pd.Timestamp("1970-01-01").as_unit("s")
_FAR, _SAMPLE_ROWS = 10, 1000
MAX_LEVELS = 200
THERMOMETER_INTERVALS = 10
CYCLES_IN_DAYS = (1.0, 7.0, 365.2425)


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


class Spread(NamedTuple):
    """One value for each column, over the cells that are not missing."""

    mean: np.ndarray
    deviation: np.ndarray
    low: np.ndarray
    high: np.ndarray
    has_missing: np.ndarray
    reach: np.ndarray
    """How far from the mean a cell may lie. Infinite, unless wild cells were left out."""


def measure_spread(values: np.ndarray, flattened: float = 5) -> Spread:
    """Describe `values` (rows, columns), without the cells that would flatten a column.

    Those lie far beyond its middle 80%, and make its deviation `flattened` times larger.
    """
    spread = _plain_spread(values)
    low, high = _fences(values)
    if not (suspects := np.flatnonzero((spread.low < low) | (spread.high > high))).size:
        return spread
    cells, low, high = values[:, suspects], low[suspects], high[suspects]
    tame = _plain_spread(np.where((cells < low) | (cells > high), np.nan, cells))
    tame = tame._replace(has_missing=spread.has_missing[suspects], reach=(high - low) / 2)
    is_wild = spread.deviation[suspects] / flattened > tame.deviation
    for whole, part in zip(spread, tame, strict=True):
        whole[suspects[is_wild]] = part[is_wild]
    return spread


def _fences(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    sample = np.sort(values[:: len(values) // _SAMPLE_ROWS + 1], axis=0).astype(float)
    count, columns = (sample == sample).sum(axis=0), np.arange(values.shape[1])

    def ends(tail: np.ndarray) -> np.ndarray:
        return sample[np.clip([tail, count - 1 - tail], 0, len(sample) - 1), columns]

    low, high = ends(count // 10 + 1)
    # A column that is mostly one value has its spread in the few other cells.
    low, high = np.where(low < high, [low, high], ends(np.ones_like(count)))
    with np.errstate(over="ignore", invalid="ignore"):
        reach = np.where((low < high) & (count >= 10), _FAR * (high - low), np.inf)
        return low - reach, high + reach


def _plain_spread(values: np.ndarray) -> Spread:
    """A constant column gets its own size as its deviation."""
    # One row of memory a column, so that sums do not depend on the layout or on other columns.
    cells = np.array(values.T, dtype=np.float64, order="C")
    missing = np.isnan(cells)
    present = len(values) - missing.sum(axis=1)
    count = np.maximum(present, 1)
    low, high = (np.nan_to_num(f.reduce(cells, axis=1)) for f in (np.fmin, np.fmax))
    # Dividing by a power of two is exact, and keeps squares from overflowing or vanishing.
    unit = np.ldexp(0.5, np.frexp(np.maximum(-low, high))[1])
    cells /= unit[:, None]
    cells[missing] = 0
    mean = cells.sum(axis=1) / count
    cells -= mean[:, None]
    cells[missing] = 0
    deviation = np.sqrt(np.square(cells, out=cells).sum(axis=1) / count) * unit
    varies = (high > low) & (deviation > 1e-300)
    return Spread(
        np.where(varies, mean * unit, low),
        np.where(varies, deviation, np.maximum(np.abs(low), 1)),
        low,
        high,
        present < len(values),
        np.full(len(mean), np.inf),
    )


def fit_numbers(
    names: list[str], values: np.ndarray, options: CodingOptions, keep_constants: bool = True
) -> list[NumberColumn]:
    """Code each column of `values` (rows, columns). A constant that is not kept gets no input."""
    columns = []
    spreads = zip(*(part.tolist() for part in measure_spread(values)), strict=True)
    for place, (name, spread) in enumerate(zip(names, spreads, strict=True)):
        mean, deviation, low, high, flag, reach = spread
        code = "thermometer" if name in options.cuts else options.code.get(name, options.numbers)
        center, scale = 0.0, 1.0
        cuts: tuple[float, ...] = ()
        if code == "standard":
            center, scale = mean, deviation
        elif code == "0-1":
            center, scale = low, (high - low) or deviation
        elif code == "thermometer":
            cuts = tuple(sorted(set(options.cuts.get(name, ()) or _even_cuts(values[:, place]))))
        elif code != "raw":
            raise _misfit(name, code, "numbers", get_args(NumberCode))
        scaled = code != "thermometer" and (keep_constants or high > low)
        columns.append(
            NumberColumn(
                name=name,
                fill=mean,
                scaled=scaled,
                center=center,
                scale=scale,
                limit=LARGEST_INPUT if code == "raw" else min(reach / scale, LARGEST_INPUT),
                cuts=cuts,
                flag=flag,
            )
        )
    return columns


def _even_cuts(values: np.ndarray) -> list[float]:
    """Every value of a column that has few, or else cuts that share its rows out evenly."""
    values = values[~np.isnan(values)]
    distinct = np.unique(values)
    if len(distinct) <= THERMOMETER_INTERVALS:
        return distinct[1:].tolist()
    shares = np.arange(1, THERMOMETER_INTERVALS) / THERMOMETER_INTERVALS
    return np.maximum(np.quantile(values, shares, method="higher"), distinct[1]).tolist()


def fit_date(name: str, days: np.ndarray, options: CodingOptions) -> NumberColumn:
    """Elapsed time, and the place in each cycle that the training rows cover twice or more."""
    code = options.code.get(name, "0-1" if options.numbers == "0-1" else "standard")
    if code not in (allowed := ("standard", "0-1", "thermometer", "cycles")):
        raise _misfit(name, code, "dates", allowed)
    elapsed = CodingOptions(numbers="standard" if code == "cycles" else code)
    (column,) = fit_numbers([name], days[:, None], elapsed)
    known = days[~np.isnan(days)]
    periods = tuple(period for period in CYCLES_IN_DAYS if _shows_cycle(known, period))
    scaled = column.scaled and code != "cycles"
    return replace(column, kind="date", scaled=scaled, periods=periods)


def _shows_cycle(days: np.ndarray, period: float) -> bool:
    distinct = np.unique(days)
    if len(distinct) < 2 or np.ptp(distinct) < 2 * period:
        return False
    # Monthly figures have no day of the week, and weekly ones no time of day.
    finely_spaced = np.median(np.diff(distinct)) < period * 0.9 or period == 1
    return bool(finely_spaced and np.ptp(distinct % period) > period / 20)


def fit_category(
    name: str, codes: np.ndarray, found: list[str], options: CodingOptions
) -> CategoryColumn:
    """`codes` numbers each row's level among `found`, with -1 for a missing value."""
    method = options.code.get(name, options.categories)
    if name in options.cuts:
        raise _misfit(name, "cut points", "categories", get_args(CategoryCode))
    if method not in ("binary", "bipolar", "spaced", "thermometer"):
        raise _misfit(name, method, "categories", get_args(CategoryCode))
    missing, *counts = np.bincount(codes.astype(np.intp) + 1, minlength=len(found) + 1).tolist()
    seen = {level: count for level, count in zip(found, counts, strict=True) if count}
    if name in options.levels:
        kept = list(dict.fromkeys(options.levels[name]))
        if unlisted := [level for level in seen if level not in kept]:
            raise InputError(f"The levels given for {name!r} leave out {unlisted[0]!r}. Add it.")
    elif len(seen) + bool(missing) == 1:
        return CategoryColumn(name=name, method="binary", levels=())  # a constant gives no input
    else:
        kept = _common_levels(seen, min(options.rare, len(codes) / 100))
    pooled = tuple(sorted(seen.keys() - kept))
    return CategoryColumn(
        name=name, method=method, levels=tuple(kept), pooled=pooled, flag=missing > 0
    )


def _common_levels(counts: dict[str, int], fewest: float) -> list[str]:
    rare = [count for count in counts.values() if count < fewest]
    if 2 * sum(rare) > sum(counts.values()) and sum(rare) >= 2 * len(rare):
        fewest = 2  # Most rows are in small groups, so pooling them would lose the column.
    common = [level for level, count in counts.items() if count >= fewest]
    if fewest and len(common) > MAX_LEVELS:
        largest = set(sorted(common, key=lambda level: -counts[level])[:MAX_LEVELS])
        common = [level for level in common if level in largest]
    # A pool of one level would only lose its name.
    return list(counts) if len(common) == len(counts) - 1 else common


def _misfit(name: str, code: str, holds: str, allowed: tuple[str, ...]) -> InputError:
    return InputError(
        f"Column {name!r} holds {holds}, which cannot be coded as {code}. "
        f"Choose from: {', '.join(allowed)}."
    )
