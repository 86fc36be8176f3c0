"""How a table is coded for a map: each column weighs the same, and missing cells stay NaN."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from evoann.compute.threads import run_chunks
from evoann.data.coding import Coding, Inputs, missing_columns
from evoann.data.columns import (
    LARGEST_INPUT,
    CategoryColumn,
    NumberColumn,
    Spread,
    as_numbers,
    fit_category,
    level_codes,
    measure_spread,
    refuse_infinities,
)
from evoann.data.kinds import all_numbers, column_kind
from evoann.data.table_options import CodingOptions
from evoann.errors import InputError

log = logging.getLogger(__name__)

_UNSEEN = "Column %r has categories that the map never saw, such as %r. They count as %s."
_NUMBER_KINDS = ("numeric", "date")
_BLOCK = 8
_SMALL_TABLE = 1 << 18


@dataclass(frozen=True)
class MapCoding:
    """Numbers and dates come first, one input each. A category's levels are one-hot."""

    coding: Coding
    heights: tuple[float, ...]
    """For each category, the one-hot height that gives it the variance of a number."""
    unit: float = 1.0
    """If numbers are not standardised: the length of one coded unit in the user's units."""

    def __post_init__(self) -> None:
        if len(self.heights) != len(self._categories):
            raise ValueError("the heights do not fit the coding")

    @classmethod
    def fit(
        cls,
        inputs: pd.DataFrame,
        scale: bool = True,
        n_jobs: int | None = 1,
        options: CodingOptions | None = None,
    ) -> Self:
        """Of the `options`, a map follows only `clip` and `rare`."""
        options = options or CodingOptions()
        kinds: dict[str, Any] = dict.fromkeys(inputs, "numeric")
        if all_numbers(inputs):
            values = inputs.to_numpy(np.float64, na_value=np.nan)
        else:
            kinds = {x: kind for x in inputs if (kind := column_kind(inputs[x])) in _NUMBER_KINDS}
            columns = [as_numbers(inputs[name], kind) for name, kind in kinds.items()]
            values = np.array(columns).reshape(len(kinds), len(inputs)).T
        is_clipped = np.array([options.clip.get(name, False) for name in kinds], bool)
        numbers, unit = _fit_numbers(values, kinds, is_clipped, scale, n_jobs)
        categories, heights, start = [], [], len(numbers)
        for name in (name for name in inputs if name not in kinds):
            column, height = _fit_category(name, inputs[name], start, options.rare)
            categories.append(column)
            heights.append(height)
            start += column.width
        coding = Coding((*numbers, *categories), tuple(inputs))
        coding.check_size(len(inputs))
        return cls(coding, tuple(heights), unit)

    @property
    def category_steps(self) -> np.ndarray:
        """For each input, the height of its one-hot code, or 0 for a number."""
        steps = np.zeros(self.coding.width)
        for column, height in zip(self._categories, self.heights, strict=True):
            steps[column.slice] = height
        return steps

    def transform(self, inputs: Inputs, n_jobs: Any = 1, warn: bool = False) -> np.ndarray:
        """float32 (rows, width), with NaN for missing cells and for unseen categories."""
        if not self._categories:
            return self._numbers.transform(inputs, warn=warn, n_jobs=n_jobs)
        if not isinstance(inputs, pd.DataFrame):
            inputs = pd.DataFrame(inputs, columns=self.coding.names).infer_objects()
        if lacking := [name for name in self.coding.kinds if name not in inputs]:
            raise missing_columns(lacking)
        self.coding.check_size(len(inputs))
        rows = np.empty((len(inputs), self.coding.width), np.float32)
        if self._numbers.columns:
            rows[:, : self._numbers.width] = self._numbers.transform(
                inputs, warn=warn, n_jobs=n_jobs
            )
        for column, height in zip(self._categories, self.heights, strict=True):
            table = column.table * np.float32(height)
            table[~table.any(axis=1)] = np.nan
            levels, unseen = column.rows(inputs[column.name])
            rows[:, column.slice] = table[levels]
            if unseen and warn:
                counted_as = "rare ones" if column.pooled else "missing"
                log.warning(_UNSEEN, column.name, unseen[0], counted_as)
        return rows

    def restore(self, coded: np.ndarray) -> np.ndarray:
        """Coded (rows, width) in the user's units: dates as days since 1970, levels as shares."""
        gains, centres = self.category_steps, np.zeros(self.coding.width)
        gains[gains > 0] **= -1
        for column in self._numbers.columns:
            assert isinstance(column, NumberColumn)
            gains[column.start], centres[column.start] = column.scale, column.center
        return coded * gains + centres

    def to_dict(self) -> dict[str, Any]:
        return {"coding": self.coding.to_dict(), "heights": self.heights, "unit": self.unit}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        heights = tuple(map(float, stored["heights"]))
        return cls(Coding.from_dict(stored["coding"]), heights, float(stored["unit"]))

    @cached_property
    def _categories(self) -> list[CategoryColumn]:
        return [column for column in self.coding.columns if isinstance(column, CategoryColumn)]

    @cached_property
    def _numbers(self) -> Coding:
        numbers = [column for column in self.coding.columns if isinstance(column, NumberColumn)]
        return Coding(tuple(replace(x, fill=np.nan) for x in numbers), self.coding.names)


def _fit_numbers(
    values: np.ndarray,
    kinds: dict[str, Any],
    is_clipped: np.ndarray,
    scale: bool,
    n_jobs: int | None,
) -> tuple[list[NumberColumn], float]:
    """Without `scale`, columns are centred and divided by one common unit, to suit float32."""
    refuse_infinities(values, list(kinds))
    spread = _measure(values, is_clipped, n_jobs)
    if (largest := np.maximum(-spread.low, spread.high)).max(initial=0) > 1e300:
        name = list(kinds)[largest.argmax()]
        raise InputError(f"Column {name!r} holds numbers beyond 1e300. Scale it down.")
    deviations, unit = spread.deviation, 1.0
    if not scale and len(varying := deviations[spread.high > spread.low]):
        unit = float(varying.max() * np.sqrt(np.square(varying / varying.max()).mean()))
    scales = deviations.tolist() if scale else [unit] * len(kinds)
    means = spread.mean.tolist()
    columns = [
        NumberColumn(
            name=name,
            start=at,
            kind=kind,
            fill=means[at],
            center=means[at],
            scale=scales[at],
            limit=min(float(spread.reach[at]) / scales[at], LARGEST_INPUT),
        )
        for at, (name, kind) in enumerate(kinds.items())
    ]
    return columns, unit


def _measure(values: np.ndarray, is_clipped: np.ndarray, n_jobs: int | None) -> Spread:
    """Measure a large table a few columns at a time, so that it is never copied whole."""
    if values.size < _SMALL_TABLE:
        return measure_spread(values, np.flatnonzero(is_clipped))
    parts: list[Any] = [values[:, at : at + _BLOCK] for at in range(0, values.shape[1], _BLOCK)]

    def measure_part(at: int) -> None:
        clipped = np.flatnonzero(is_clipped[at * _BLOCK : (at + 1) * _BLOCK])
        parts[at] = measure_spread(parts[at], clipped)

    run_chunks(measure_part, len(parts), n_jobs)
    return Spread(*map(np.concatenate, zip(*parts, strict=True)))


def _fit_category(
    name: str, values: pd.Series, start: int, rare: int
) -> tuple[CategoryColumn, float]:
    column = fit_category(name, *level_codes(values), CodingOptions(rare=rare))
    column = replace(column, start=start, flag=False)
    counts = np.bincount(column.rows(values)[0], minlength=column.width)[: column.width]
    variance = 1 - np.square(counts / max(counts.sum(), 1)).sum()
    return column, float(variance**-0.5) if variance > 0 else 1.0
