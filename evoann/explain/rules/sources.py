"""The yes-or-no tests that rules are made of: what can be tested, and where to cut a number.

A source is something that a test can cut: a numeric column, the flag of its missing values, or
the flag of one category. Its values are replaced by their ranks, and a test is `rank >= r`. Cuts
are taken from the splits of a few shallow trees, and rounded so that they read well.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from evoann.data.coding import Coding
from evoann.data.columns import CategoryColumn, Column, NumberColumn, as_numbers
from evoann.data.table_options import CodingOptions
from evoann.errors import InputError, unknown_name

_TREES, _LEAVES = 12, 24
_FEW_VALUES = 8  # A source with no more values than this is cut between all of them.
_CLOSEST = 0.02  # The least share of the rows between two cuts. It is less near a column's ends.


class Source(NamedTuple):
    """A column's numbers, or one of its flags: that a value is missing, or is one category."""

    column: Column
    mark: int | None
    """A flag's negative index among the column's coded inputs. None for the column's numbers."""
    values: np.ndarray
    """Its distinct values, in order."""
    cuts: np.ndarray | None = None
    """If the user gave cuts: for each value but the first, the cut just below it."""

    def cut(self, lowest: int, highest: int) -> float:
        """A round threshold for the test `rank >= r`, for some r from `lowest` to `highest`."""
        if self.cuts is not None:
            return float(self.cuts[lowest - 1])
        below, above = self.values[[lowest - 1, highest]].tolist()
        return round_cut(below, above, self.column.kind == "date")


def find_sources(inputs: pd.DataFrame, options: CodingOptions) -> tuple[list[Source], np.ndarray]:
    """The sources that vary, and each row's rank in each of them: (rows, sources)."""
    if unknown := [name for name in options.cuts if name not in inputs]:
        raise unknown_name("input column", unknown[0], inputs.columns)
    found = []
    for column in Coding.fit(inputs, CodingOptions(rare=options.rare, clip=options.clip)).columns:
        cuts, cells = options.cuts.get(column.name), inputs[column.name]
        if cuts and column.kind != "numeric":
            raise InputError(
                f"Column {column.name!r} is not numeric, so it cannot be cut. Remove its cuts."
            )
        if isinstance(column, CategoryColumn):
            marks = column.table[column.rows(cells)[0]]
            # With two levels, one flag is enough.
            own = range(-1 if column.width == 2 else -column.width, 0)
            found += [_ranked(column, mark, marks[:, mark]) for mark in own]
            continue
        values = as_numbers(cells, column.kind)
        column = replace(column, scaled=False, periods=())
        found.append(_ranked(column, None, np.nan_to_num(values, nan=column.fill), cuts))
        if column.flag:
            found.append(_ranked(column, -1, np.isnan(values)))
    found = [(source, ranks) for source, ranks in found if len(source.values) > 1]
    if not found:
        raise InputError("No input varies over the training rows. Give more rows or other cuts.")
    return [source for source, _ in found], np.array([ranks for _, ranks in found], np.int32).T


def _ranked(
    column: Column, mark: int | None, values: np.ndarray, cuts: tuple[float, ...] | None = None
) -> tuple[Source, np.ndarray]:
    points = np.unique(cuts) if cuts else None
    if points is not None:
        values = np.searchsorted(points, values, side="right")
    distinct, ranks = np.unique(values, return_inverse=True)
    return Source(
        column, mark, distinct, None if points is None else points[distinct[1:] - 1]
    ), ranks


def code_tests(tests: list[tuple[Source, float]], names: list[str]) -> tuple[Coding, list[int]]:
    """A coding that has an input for each (source, cut), and where each of those inputs is."""
    columns: dict[str, Column] = {}
    start = 0
    for name in names:
        if own := [(source, cut) for source, cut in tests if source.column.name == name]:
            column = replace(own[0][0].column, start=start)
            if isinstance(column, NumberColumn):
                cuts = {cut for source, cut in own if source.mark is None}
                column = replace(column, cuts=tuple(sorted(cuts)))
            columns[name], start = column, column.slice.stop
    places = [_place(columns[source.column.name], source.mark, cut) for source, cut in tests]
    return Coding(tuple(columns.values()), tuple(names)), places


def _place(column: Column, mark: int | None, cut: float) -> int:
    if mark is not None:
        return column.slice.stop + mark
    assert isinstance(column, NumberColumn)
    return column.start + column.cuts.index(cut)


def useful_cuts(
    ranks: np.ndarray, labels: np.ndarray, weights: np.ndarray, most: int, rng: np.random.Generator
) -> list[tuple[int, int]]:
    """(column, rank) of tests `value's rank >= rank`, the most useful first.

    A column gets at most `most`. One with few values gets all its cuts, because a tree may never
    split on a column that matters only together with another.
    """
    worth = _tree_splits(ranks, labels, weights, rng)
    kept = []
    for column, own in enumerate(ranks.T):
        counts = np.bincount(own)
        gains = np.zeros(len(counts))
        for rank, gain in worth[column]:
            gains[rank] += gain
        if len(counts) <= _FEW_VALUES:
            kept += [(gains[rank], column, rank) for rank in range(1, len(counts))]
        else:
            kept += [(gain, column, rank) for gain, rank in _spread_out(gains, counts, most)]
    return [(column, rank) for _, column, rank in sorted(kept, key=lambda cut: -cut[0])]


def _tree_splits(
    ranks: np.ndarray, labels: np.ndarray, weights: np.ndarray, rng: np.random.Generator
) -> list[list[tuple[int, float]]]:
    """For each column, the rank of each split on it and the impurity that the split removes."""
    from sklearn.tree import DecisionTreeClassifier

    worth: list[list[tuple[int, float]]] = [[] for _ in ranks.T]
    values = np.asfortranarray(ranks, np.float32)
    for _ in range(_TREES):
        learner = DecisionTreeClassifier(
            max_leaf_nodes=max(_LEAVES, 2 * int(labels.max())),
            max_features=min(ranks.shape[1], 20, ranks.shape[1] // 2 + 1),
            random_state=int(rng.integers(2**31)),
        )
        tree = learner.fit(values, labels, weights * rng.exponential(size=len(labels))).tree_
        mass = tree.weighted_n_node_samples * tree.impurity
        for node in np.flatnonzero(tree.children_left >= 0):
            gain = mass[node] - mass[tree.children_left[node]] - mass[tree.children_right[node]]
            worth[tree.feature[node]].append((int(tree.threshold[node]) + 1, gain))
    return worth


def _spread_out(gains: np.ndarray, counts: np.ndarray, most: int) -> list[tuple[float, int]]:
    """(gain, rank) of the best cuts. Cuts too close to a better one add their gains to it."""
    below = (np.cumsum(counts) - counts) / counts.sum()
    chosen: list[tuple[float, int]] = []
    while len(chosen) < most and gains.max() > 0:
        rank = int(gains.argmax())
        near = np.abs(below - below[rank]) <= min(_CLOSEST, below[rank] / 3, (1 - below[rank]) / 3)
        chosen.append((gains[near].sum(), rank))
        gains[near] = 0.0
    return chosen


def round_cut(below: float, above: float, date: bool = False) -> float:
    """A number with few digits that is more than `below` and at most `above`."""
    if date:
        return float(math.floor(above)) if math.floor(above) > below else above
    middle, reach = below / 2 + above / 2, above / 2 - below / 2
    coarsest = -math.floor(math.log10(max(abs(below), abs(above)))) - 1
    for digits in range(max(coarsest, -307), min(coarsest + 17, 308)):
        cut = round(middle, digits) + 0.0
        if below < cut <= above and abs(cut - middle) <= reach / 2:
            return cut
        # Between adjacent steps, such as the ages 39 and 40, ">= 40" reads better than ">= 39.5".
        if round(above, digits) == above and abs(2 * reach * 10.0**digits - 1) < 1e-6:
            return above
    return above
