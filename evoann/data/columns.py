"""The coding of one column: how it is fitted on training rows, and how it is applied."""

from collections.abc import Callable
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
    """The position of its first input in a coded row."""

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
        labels = [self.name] if self.scaled else []
        labels += [f"{self.name}>={cut:g}" for cut in self.cuts]
        labels += [
            f"{self.name} {wave}({p:g} days)" for p in self.periods for wave in ("sin", "cos")
        ]
        if self.flag:
            labels.append(f"{self.name} missing")
        return labels

    @property
    def width(self) -> int:
        return int(self.scaled) + len(self.cuts) + 2 * len(self.periods) + int(self.flag)

    @property
    def bounds(self) -> tuple[float, float]:
        """The values, in the column's own unit, at which it is clipped."""
        return self.center - self.limit * self.scale, self.center + self.limit * self.scale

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
    """A column of categories. A cell's inputs are a row of `table`."""

    kind: Literal["categorical"] = "categorical"
    method: Literal["binary", "bipolar", "spaced", "thermometer"]
    levels: tuple[str, ...]
    pooled: tuple[str, ...] = ()
    """The rare levels. They share the row for "other" with levels that training never saw."""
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
        if self.pooled:
            own.append(f"{self.name} other")
        if self.flag:
            own.append(f"{self.name} missing")
        return own

    @cached_property
    def table(self) -> np.ndarray:
        """float32 (levels + 2, width): a row for each level, for "other", and for missing."""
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
    """A category as text. 2.0 becomes "2", since pandas makes floats of integers beside a NaN."""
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
    """Raise an InputError that names the first infinite cell of `values` (rows, columns)."""
    if np.isinf(values).any():
        row, place = np.argwhere(np.isinf(values))[0]
        raise InputError(
            f"Column {names[place]!r} holds infinity ({values[row, place]} in row {row + 1}). "
            "Correct the cell, or make it a missing value."
        )


class Spread(NamedTuple):
    """Statistics of the cells that are not missing. Each field has a value for each column."""

    mean: np.ndarray
    deviation: np.ndarray
    low: np.ndarray
    high: np.ndarray
    has_missing: np.ndarray
    reach: np.ndarray
    """The distance from the mean at which cells are clipped. Infinite if none are."""


def measure_spread(values: np.ndarray, clipped: np.ndarray) -> Spread:
    """Describe `values` (rows, columns), leaving out the far cells of the `clipped` columns."""
    spread = _plain_spread(values)
    if len(clipped):
        cells = values[:, clipped]
        low, high = _fences(cells)
        tame = _plain_spread(np.where((cells < low) | (cells > high), np.nan, cells))
        tame = tame._replace(has_missing=spread.has_missing[clipped], reach=(high - low) / 2)
        for whole, part in zip(spread, tame, strict=True):
            whole[clipped] = part
    return spread


def wild_columns(
    values: np.ndarray, related: Callable[[], np.ndarray] | None = None, inflation: float = 5
) -> np.ndarray:
    """The places of the columns of `values` (rows, columns) whose far cells look like errors.

    Far cells lie beyond `_fences`, and multiply the column's standard deviation by `inflation`.
    They look like errors if they are few, or all equal like a code for a missing value. But real
    values move other columns too. `related` returns those: if they correlate clearly better with
    the clipped column, the cells are errors, and if with the whole column, they are real.
    """
    low, high = _fences(values)
    suspects = np.flatnonzero((np.fmin.reduce(values) < low) | (np.fmax.reduce(values) > high))
    if not suspects.size:
        return suspects
    cells, low, high = values[:, suspects], low[suspects], high[suspects]
    is_far = (cells < low) | (cells > high)
    tame = _plain_spread(np.where(is_far, np.nan, cells)).deviation
    is_inflated = _plain_spread(cells).deviation / inflation > tame
    far, count = np.where(is_far, cells, np.nan), is_far.sum(axis=0)
    is_code = (count <= 2) | (np.fmin.reduce(far) == np.fmax.reduce(far))
    is_wild = is_code | (count <= len(cells) / 100)
    if related and (asked := np.flatnonzero(is_inflated & ~is_code)).size:
        others, whole = _scores(related()), cells[:, asked]
        clipped = whole.clip(low[asked], high[asked])
        gain = _best_fit(whole, others) - _best_fit(clipped, others)
        is_clear = np.abs(gain) > max(0.01, 10 / len(cells))
        is_wild[asked[is_clear]] = gain[is_clear] < 0
    return suspects[is_inflated & is_wild]


def _scores(values: np.ndarray) -> np.ndarray:
    """Each column standardised, with 0 for missing cells."""
    spread = _plain_spread(values)
    return np.nan_to_num(values / spread.deviation - spread.mean / spread.deviation)


def _best_fit(cells: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each column of `cells`, its largest squared correlation with standardised `others`."""
    return np.square(_scores(cells).T @ others / len(cells)).max(axis=1, initial=0)


def _fences(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's 10th and 90th percentile, moved outwards by ten times their distance."""
    sample = np.sort(values[:: len(values) // _SAMPLE_ROWS + 1], axis=0).astype(float, copy=False)
    count, columns = (sample == sample).sum(axis=0), np.arange(values.shape[1])

    def ends(tail: np.ndarray) -> np.ndarray:
        return sample[np.clip([tail, count - 1 - tail], 0, len(sample) - 1), columns]

    low, high = ends(count // 10 + 1)
    # If both percentiles are equal, use the second lowest and second highest cells instead.
    low, high = np.where(low < high, [low, high], ends(np.ones_like(count)))
    with np.errstate(over="ignore", invalid="ignore"):
        reach = np.where((low < high) & (count >= 10), _FAR * (high - low), np.inf)
        return low - reach, high + reach


def _plain_spread(values: np.ndarray) -> Spread:
    """The statistics of all cells. A constant column gets max(|value|, 1) as its deviation."""
    # Each column is made contiguous, so that its rounding does not depend on the array's layout.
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
    """Fit each column of `values` (rows, columns). Constants get no input, unless they are kept."""
    columns = []
    clipped = np.flatnonzero([options.clip.get(name, False) for name in names])
    spreads = zip(*(part.tolist() for part in measure_spread(values, clipped)), strict=True)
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
    """Thermometer cuts: at each value if there are at most ten, and else at the deciles."""
    values = values[~np.isnan(values)]
    distinct = np.unique(values)
    if len(distinct) <= THERMOMETER_INTERVALS:
        return distinct[1:].tolist()
    shares = np.arange(1, THERMOMETER_INTERVALS) / THERMOMETER_INTERVALS
    return np.maximum(np.quantile(values, shares, method="higher"), distinct[1]).tolist()


def fit_date(name: str, days: np.ndarray, options: CodingOptions) -> NumberColumn:
    """Code a date as elapsed time, and as its place in the day, the week and the year."""
    code = options.code.get(name, "0-1" if options.numbers == "0-1" else "standard")
    if code not in (allowed := ("standard", "0-1", "thermometer", "cycles")):
        raise _misfit(name, code, "dates", allowed)
    elapsed = CodingOptions(numbers="standard" if code == "cycles" else code, clip=options.clip)
    (column,) = fit_numbers([name], days[:, None], elapsed)
    periods = cycles_shown(np.unique(days[~np.isnan(days)]))
    scaled = column.scaled and code != "cycles"
    return replace(column, kind="date", scaled=scaled, periods=periods)


def cycles_shown(days: np.ndarray) -> tuple[float, ...]:
    """Those of the day, the week and the year that sorted, distinct `days` cover twice or more."""
    if len(days) < 2:
        return ()
    span, spacing = np.ptp(days), np.median(np.diff(days))
    return tuple(
        period
        for period in CYCLES_IN_DAYS
        if span >= 2 * period
        # Monthly figures have no day of the week, and weekly ones no time of day.
        and (spacing < 0.9 * period or period == 1)
        and np.ptp(days % period) > period / 20
    )


def fit_category(
    name: str, codes: np.ndarray, found: list[str], options: CodingOptions
) -> CategoryColumn:
    """Fit a column of categories. `codes` has each row's place in `found`, or -1 if missing."""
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
        return CategoryColumn(name=name, method="binary", levels=())  # A constant gives no input.
    else:
        kept = _common_levels(seen, min(options.rare, len(codes) / 100))
    pooled = tuple(sorted(seen.keys() - kept))
    return CategoryColumn(
        name=name, method=method, levels=tuple(kept), pooled=pooled, flag=missing > 0
    )


def _common_levels(counts: dict[str, int], fewest: float) -> list[str]:
    """The levels that get an input of their own: those with at least `fewest` rows."""
    rare = [count for count in counts.values() if count < fewest]
    if 2 * sum(rare) > sum(counts.values()) and sum(rare) >= 2 * len(rare):
        fewest = 2  # Most rows have rare levels, so pooling those would lose the column.
    common = [level for level, count in counts.items() if count >= fewest]
    if fewest and len(common) > MAX_LEVELS:
        largest = set(sorted(common, key=lambda level: -counts[level])[:MAX_LEVELS])
        common = [level for level in common if level in largest]
    # Pooling a single level would save no input.
    return list(counts) if len(common) == len(counts) - 1 else common


def _misfit(name: str, code: str, holds: str, allowed: tuple[str, ...]) -> InputError:
    return InputError(
        f"Column {name!r} holds {holds}, which cannot be coded as {code}. "
        f"Choose from: {', '.join(allowed)}."
    )
