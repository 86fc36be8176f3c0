"""The bins of one column, and the condition that a choice of bins stands for."""

from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from evoann.data.columns import NumberColumn, level_codes, level_text
from evoann.explain.rules.conditions import Categories, Interval
from evoann.explain.rules.ruleset import Attribute


class NumberBins:
    """The intervals between cuts, and then a bin for missing values if training had any."""

    def __init__(self, column: NumberColumn, cuts: Iterable[float]) -> None:
        self.attribute = Attribute(column.name, column.kind, column.flag)
        self.cuts = sorted(set(cuts))
        self.ordered = len(self.cuts) + 1
        self.size = self.ordered + column.flag
        as_filled = int(np.searchsorted(self.cuts, column.fill, side="right"))
        self._missing_bin = self.ordered if column.flag else as_filled

    def locate(self, column: pd.Series) -> np.ndarray:
        values = self.attribute.read(column)
        bins = np.searchsorted(self.cuts, values, side="right")
        return np.where(np.isnan(values), self._missing_bin, bins)

    def condition(self, allowed: np.ndarray) -> Interval:
        run = np.flatnonzero(allowed[: self.ordered])
        edges = [None, *self.cuts, None]
        low, high = (edges[run[0]], edges[run[-1] + 1]) if run.size else (None, None)
        missing, date = bool(allowed[self._missing_bin]), self.attribute.kind == "date"
        return Interval(self.attribute.name, low, high, missing, bool(run.size), date)


class CategoryBins:
    """A bin for each level in `apart`, one for all others, and one for missing values if any."""

    ordered = 0

    def __init__(self, name: str, column: pd.Series, apart: Collection[str]) -> None:
        found = pd.Categorical(column).remove_unused_categories().categories.tolist()
        levels = tuple(x if isinstance(x, str | int | float) else str(x) for x in found)
        self.attribute = Attribute(name, "categorical", bool(column.hasnans), levels)
        keys = [text if text in apart else None for text in map(level_text, levels)]
        bins = {key: number for number, key in enumerate(dict.fromkeys(keys))}
        self._bin_of = {level_text(x): bins[key] for x, key in zip(levels, keys, strict=True)}
        self.size = len(bins) + column.hasnans

    def locate(self, column: pd.Series) -> np.ndarray:
        codes, found = level_codes(column)
        return np.array([*(self._bin_of.get(text, 0) for text in found), self.size - 1])[codes]

    def condition(self, allowed: np.ndarray) -> Categories:
        """The shorter of the list of levels that pass and the list of those that fail."""
        name, levels = self.attribute.name, self.attribute.levels
        passing = tuple(x for x in levels if allowed[self._bin_of[level_text(x)]])
        failing = tuple(x for x in levels if not allowed[self._bin_of[level_text(x)]])
        negated = len(failing) < len(passing)
        missing = bool(allowed[self.size - 1]) if self.attribute.had_missing else negated
        return Categories(name, failing if negated else passing, negated, missing)


Bins = NumberBins | CategoryBins
