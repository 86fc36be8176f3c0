"""A table as ranked numbers that yes-or-no tests can cut, and the way back to its columns."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from evoann.data.coding import Coding
from evoann.data.columns import CategoryColumn, Column, NumberColumn, as_numbers
from evoann.data.options import CodingOptions
from evoann.errors import InputError, unknown_name
from evoann.explain.rules.cuts import round_cut


class Source(NamedTuple):
    """A column's numbers, or one of its marks: that a value is missing, or of one category."""

    column: Column
    mark: int | None
    """Which of the column's coded inputs it is, counted back from -1. None for the numbers."""
    values: np.ndarray
    """Its distinct values, in order."""
    cuts: np.ndarray | None = None
    """The user's cut below each value but the first, where cuts are given."""

    def cut(self, lowest: int, highest: int) -> float:
        """A cut that starts a rank from `lowest` to `highest`."""
        if self.cuts is not None:
            return float(self.cuts[lowest - 1])
        below, above = self.values[[lowest - 1, highest]].tolist()
        return round_cut(below, above, self.column.kind == "date")


def find_sources(inputs: pd.DataFrame, options: CodingOptions) -> tuple[list[Source], np.ndarray]:
    """The sources that vary, and each row's rank in each of them: (rows, sources)."""
    if unknown := [name for name in options.cuts if name not in inputs]:
        raise unknown_name("input column", unknown[0], inputs.columns)
    found = []
    for column in Coding.fit(inputs, CodingOptions(rare=options.rare)).columns:
        cuts, cells = options.cuts.get(column.name), inputs[column.name]
        if cuts and column.kind != "numeric":
            raise InputError(
                f"Column {column.name!r} is no number, so it cannot be cut. Drop its cuts."
            )
        if isinstance(column, CategoryColumn):
            marks = column.table[column.rows(cells)[0]]
            # Of two levels, one says it all.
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
