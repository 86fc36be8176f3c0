"""Finding the rows that sum up other rows, which are no examples to learn from."""

import re
from collections.abc import Iterator
from functools import cache

import numpy as np
import pandas as pd

from evoann.data.reading.cells import Cells, lacks_value, tidy
from evoann.data.reading.layout import is_value
from evoann.data.reading.numerals import Numerals, is_numeral

_TOTAL = r"(?:grand |sub-? ?)?totals?|sum|summe|gesamt|totaal|totale|somme|suma"
_STATISTIC = r"average|avg|mean|median|count|min|max|minimum|maximum|std|stdev|sd|overall|all"
_LABEL = re.compile(rf"\W*(?:(?P<total>{_TOTAL})|{_STATISTIC})\W*", re.IGNORECASE)
_PHRASE = re.compile(rf"(?:{_TOTAL})\b.*|.*\b(?:sub)?total", re.IGNORECASE)
_EDGE_ROWS = 8


def find_totals(frame: pd.DataFrame) -> list[int]:
    """The positions of totals, subtotals and averages in a table whose cells are not typed yet."""
    table = _Table(frame)
    found: list[int] = []
    for position, place in sorted(set(table.labelled())):
        if position not in found and table.is_summary(position, place, found):
            found.append(position)
    last = len(frame) - 1
    if last > 2 and last not in found and table.adds_up(last, found, labelled=False):
        found.append(last)
    return found if len(found) < len(frame) else []


class _Table:
    def __init__(self, frame: pd.DataFrame) -> None:
        self.columns = [column.values for _, column in frame.items()]
        self.texts = [
            place for place, column in enumerate(self.columns) if column.dtype.kind == "O"
        ]
        self.length = len(frame)
        self.numbers = cache(self._numbers)

    def _cell(self, position: int, place: int) -> str:
        cell = self.columns[place][position]
        return "" if pd.isna(cell) else tidy(cell)

    def _probe(self, place: int) -> list[str]:
        positions = range(0, self.length, self.length // 20 + 1)
        return [self._cell(position, place) for position in positions]

    def _holds_values(self, place: int) -> bool:
        texts = [text for text in self._probe(place) if not lacks_value(text)]
        return 2 * sum(map(is_value, texts)) >= len(texts) > 0

    def _numbers(self, place: int) -> np.ndarray:
        if place not in self.texts:
            return self.columns[place]
        cells = Cells.of(pd.Series(self.columns[place], dtype=object), pd.Index([]))
        numerals = Numerals.of(cells)
        return cells.spread(numerals.values[numerals.mark or "."], np.nan)

    def labelled(self) -> Iterator[tuple[int, int]]:
        """The row and column of each cell that could be the label of a summary."""
        edge = range(max(0, self.length - _EDGE_ROWS), self.length)
        for place in self.texts:
            for position in (0, *edge):
                text = self._cell(position, place)
                if _LABEL.fullmatch(text) or _PHRASE.fullmatch(text):
                    yield position, place
        for place in self.texts[:2]:
            column = pd.Series(self.columns[place], dtype=self.columns[place].dtype, copy=False)
            texts = (text for text in column.unique() if "total" in str(text).lower())
            if phrases := [text for text in texts if _PHRASE.fullmatch(tidy(text))]:
                yield from ((int(row), place) for row in np.flatnonzero(column.isin(phrases)))

    def is_summary(self, position: int, place: int, found: list[int]) -> bool:
        label = _LABEL.fullmatch(self._cell(position, place))
        if self._stands_apart(position, place, label):
            return True
        return self.adds_up(position, found, labelled=True)

    def _stands_apart(self, position: int, place: int, label: re.Match[str] | None) -> bool:
        """Whether the label cannot be an ordinary cell of its column."""
        leads = not any(self._cell(position, before) for before in range(place))
        if leads and self._holds_values(place):
            return True
        if not label or (position and position < self.length - _EDGE_ROWS):
            return False
        if (self.columns[place] == self.columns[place][position]).sum() > 1:
            return False
        lacks_labels = any(
            not self._cell(position, other) and all(self._probe(other)[1:-1])
            for other in self.texts
            if not self._holds_values(other)
        )
        return lacks_labels or bool(leads and label["total"] and position)

    def adds_up(self, position: int, found: list[int], labelled: bool) -> bool:
        """Whether the row's numbers are the sums of the rows above, or of its own block of them."""
        earlier = found[-1] + 1 if found else 0
        blocks = [np.arange(earlier, position)]
        if position == self.length - 1:
            blocks.append(np.delete(np.arange(position), found))
        places = [p for p in range(len(self.columns)) if is_numeral(self._cell(position, p))]
        return any(self._sums(position, places, block, labelled) for block in blocks if len(block))

    def _sums(self, position: int, places: list[int], block: np.ndarray, labelled: bool) -> bool:
        matches = 0
        for place in places:
            total, terms = self.numbers(place)[position], self.numbers(place)[block].astype(float)
            terms = terms[np.isfinite(terms)]
            if len(terms) and _is_close(total, terms, labelled):
                matches += int(np.count_nonzero(terms) > (0 if labelled else 2))
            elif not labelled:
                return False
        if labelled:
            return 2 * matches > len(places)
        return matches > 1 or (matches == 1 and len(block) > 20)


def _is_close(total: float, terms: np.ndarray, labelled: bool) -> bool:
    with np.errstate(all="ignore"):
        # A labelled row may be rounded, or hold averages.
        figures = [terms.sum(), terms.mean()] if labelled and len(terms) > 2 else [terms.sum()]
        return bool(np.isclose(total, figures, rtol=1e-3 if labelled else 1e-6, atol=0).any())
