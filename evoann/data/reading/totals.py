"""Finding rows of totals and averages, which must not be used as training examples."""

import re
from functools import cache

import numpy as np
import pandas as pd

from evoann.data.reading.cells import Cells, lacks_value, tidy
from evoann.data.reading.layout import is_value
from evoann.data.reading.numerals import Numerals, is_numeral

_TOTAL = r"(?:grand |sub-? ?)?totals?|sum|summe|gesamt|totaal|totale|somme|suma"
_STATISTIC = r"average|avg|mean|median|count|min|max|minimum|maximum|std|stdev|sd|overall|all"
SUMMARY = re.compile(rf"\W*(?:(?:{_TOTAL})\b.*|.*\b(?:sub)?total|(?:{_STATISTIC})\W*)", re.I)
_LAST_ROWS, _FIRST_COLUMNS = 8, 100


def find_totals(frame: pd.DataFrame) -> list[int]:
    """The positions of totals, subtotals and averages in a table whose cells are not typed yet.

    A row counts if its numbers are the sum of the rows above it, or if it has a label such as
    "Total" in a place where an ordinary row could not have one.
    """
    frame = frame.iloc[:, :_FIRST_COLUMNS]
    texts, last = [at for at, dtype in enumerate(frame.dtypes) if dtype.kind == "O"], len(frame) - 1
    columns = [column.values for _, column in frame.items()]

    def cell(row: int, at: int) -> str:
        return "" if pd.isna(value := columns[at][row]) else tidy(value)

    @cache
    def usual(at: int) -> list[str]:
        return [cell(row, at) for row in range(0, last + 1, last // 20 + 1)]

    @cache
    def numbers(at: int) -> np.ndarray:
        if at not in texts:
            return columns[at]
        cells = Cells.of(frame.iloc[:, at], frame.index)
        numerals = Numerals.of(cells.texts, cells.counts)
        return cells.spread(numerals.values[numerals.mark or "."], np.nan)

    def holds_values(at: int) -> bool:
        filled = [text for text in usual(at) if not lacks_value(text)]
        return 2 * sum(map(is_value, filled)) >= len(filled) > 0

    def is_out_of_place(row: int, at: int) -> bool:
        if holds_values(at):
            return not any(cell(row, before) for before in range(at))
        lacking = (not cell(row, x) and all(usual(x)[1:-1]) and not holds_values(x) for x in texts)
        return any(lacking) and (columns[at] == columns[at][row]).sum() == 1

    def adds_up(row: int, rows: np.ndarray, is_labelled: bool) -> bool:
        """Whether `row` sums up `rows`.

        With a label such as "Total", most of its numbers must match a sum or a mean within 0.1%.
        Without one, all must match a sum, and in a short table at least two, to rule out chance.
        """
        places, fits = [at for at in range(len(columns)) if is_numeral(cell(row, at))], 0
        for at in places:
            terms = numbers(at)[rows][np.isfinite(numbers(at)[rows])]
            with np.errstate(all="ignore"):
                figures = [terms.sum()]
                if is_labelled and len(terms) > 2:
                    figures.append(terms.mean())
                tolerance = 1e-3 if is_labelled else 1e-6
                is_close = np.isclose(numbers(at)[row], figures, rtol=tolerance, atol=0).any()
            if not (is_close or is_labelled):
                return False
            fits += bool(is_close and np.count_nonzero(terms) > (0 if is_labelled else 2))
        if is_labelled:
            return 2 * fits > len(places)
        return fits >= (2 if len(rows) <= 20 else 1)

    edge = [0, *range(max(0, last - _LAST_ROWS), last + 1)]
    labels = {row: at for at in texts for row in edge if SUMMARY.fullmatch(cell(row, at))}
    for at in texts[:2]:
        named = [x for x in pd.unique(columns[at]) if "total" in str(x).lower()]
        named = [x for x in named if SUMMARY.fullmatch(tidy(x))]
        labels |= dict.fromkeys(
            np.flatnonzero(pd.Series(columns[at]).isin(named)).tolist() if named else [], at
        )
    found: list[int] = []
    for row in sorted({*labels, last}):
        blocks = [np.arange(found[-1] + 1 if found else 0, row)]
        if row == last and found:  # A grand total sums all rows except the subtotals.
            blocks.append(np.delete(np.arange(row), found))
        is_sum = any(adds_up(row, rows, row in labels) for rows in blocks if len(rows))
        if is_sum or (row in labels and is_out_of_place(row, labels[row])):
            found.append(row)
    return found if len(found) <= last else []


def without_labels(columns: pd.DataFrame, totals: pd.Index) -> pd.DataFrame:
    """Blank out words such as "Total" in the rows `totals` of columns of numbers or dates."""
    is_label = columns.loc[totals].map(lambda cell: bool(SUMMARY.fullmatch(tidy(cell))))
    return columns.mask(is_label.reindex(columns.index, fill_value=False))
