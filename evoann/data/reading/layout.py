"""Where a table lies among its rows: titles, header, units, comments and blank rows."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import pandas as pd

from evoann.data.reading.cells import (
    MISSING,
    are_numbered,
    header_names,
    lacks_value,
    listed,
    name_key,
    numbered,
    shown,
    tidy,
)
from evoann.data.reading.dates import is_date
from evoann.data.reading.numerals import is_numeral, value_of
from evoann.data.reading.read_options import ReadOptions, Request
from evoann.errors import InputError

SAMPLE_ROWS = 200
WIDE = 500
"""Past this many columns, the first of them and fewer rows show the layout."""
MAX_COLUMNS = 100_000
COMMENT_MARKS = ("#", "%", "//", "```")

_REMARK = re.compile(r"\*|[^\W\d][\w ]*: |\S+ \S+ \S")
_RULE = re.compile(r"[-=:+ ]{3,}")
_BRACKETED = re.compile(r"[(\[].*[)\]]")


class Row(NamedTuple):
    number: int
    cells: list[str]
    written: Sequence[Any] = ()
    """The cells before they were tidied."""

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


@dataclass
class Layout:
    header: list[str]
    """One text for each column: empty where it has no name."""
    names: list[str]
    headings: dict[str, str]
    """Each name as it is written."""
    start: int
    """The number of the first row of data."""
    sample: list[Row]
    """The first rows of data."""
    tidy_rows: bool
    every_row: bool
    """Whether any row with all its cells is data, even a blank one."""
    skipped: list[int] = field(default_factory=list)
    remarks: list[int] = field(default_factory=list)

    def skips(self, row: Row) -> bool:
        """Whether a row below the header is blank, a remark or the header again. Keeps count."""
        follows_gap = self.skipped[-1:] == [row.number - 1]
        is_whole = max(len(row.cells), 1) >= len(self.header) and row.cells != self.header
        if self.every_row and is_whole and not "".join(row.cells[:1]).startswith("# "):
            return False
        if row.filled:
            is_aside = row.cells == self.header or _is_remark(row, len(self.header), follows_gap)
            if not (is_aside and self.tidy_rows):
                return False
            self.remarks.append(row.number)
        self.skipped.append(row.number)
        return True


@dataclass
class RawTable:
    frame: pd.DataFrame
    """Numbers where that is certain, and cells otherwise. The index holds the rows' numbers."""
    layout: Layout | None = None
    """Where the table was found, in a format that may also hold titles, remarks and totals."""
    attrs: dict[str, Any] = field(default_factory=dict)
    declared: Collection[str] = ()
    """The columns whose labels the format lists."""
    marks: set[str] = field(default_factory=set)
    """The decimal marks seen in the columns that are numbers already."""
    point_is_usual: bool = True
    has_dtypes: bool = False
    """Whether its columns are typed as a DataFrame's are."""
    as_written: Callable[[list[str]], pd.DataFrame] | None = None
    """The cells of some columns, where `frame` has parsed them."""


def take_sample(rows: Iterable[Row]) -> list[Row]:
    """The first rows that are not blank; fewer of them from a very wide table."""
    sample, cost = list[Row](), 0
    for row in filter(lambda row: any(row.cells), rows):
        sample.append(row)
        cost += 10 if len(row.cells) > WIDE else 1
        if cost >= SAMPLE_ROWS:
            break
    return sample


def is_value(text: str) -> bool:
    return is_numeral(text) or is_date(text)


def _is_word(text: str) -> bool:
    return not (lacks_value(text) or is_value(text))


def _is_remark(row: Row, width: int, follows_gap: bool = False) -> bool:
    first, *rest = row.filled
    if first != row.cells[0] or first in MISSING or is_value(first):
        return False
    if first.startswith(COMMENT_MARKS):
        # A row of data may start with #12 or #FF0000 as well.
        spaced = first.split()[0].strip("#%/") == "" or ": " in first
        is_off = len(row.cells) != width
        if rest:
            return spaced and (is_off or not row.cells[-1])
        return spaced or is_off or width > 2
    return width > 2 and not rest and (follows_gap or bool(_REMARK.match(first)))


def find_layout(
    rows: Sequence[Row], options: ReadOptions, request: Request, notes: list[str]
) -> Layout:
    """Find the table in a file's first rows."""
    expected = request.kinds
    rows = [row for row in rows if not all(map(_RULE.fullmatch, row.filled))]
    if not rows:
        raise InputError("It is empty." if not options.skip_rows else "--skip-rows leaves no rows.")
    shape = _Shape(rows)
    if shape.width > MAX_COLUMNS:
        raise InputError(f"It has more than {MAX_COLUMNS:,} columns. Keep the ones that you need.")
    top = 0 if options.skip_rows is not None else shape.top(expected)
    has_header = shape.is_header(top, expected) if options.header is None else options.header
    # The rows before `titles` are passed by, and the data begins at `first`.
    header, titles, first = rows[top].cells if has_header else [], top, top + has_header
    if titles and not has_header and options.header is None:
        header = shape.commented_header(rows[top - 1])
        titles -= bool(header)
    if header and shape.is_units(first):
        if tiered := _two_tiers(header, rows[first].cells, header):
            header, first = tiered, first + 1
    elif header and titles and (tiered := _two_tiers(rows[titles - 1].cells, header, header)):
        header, titles = tiered, titles - 1
    if titles:
        notes.append(
            f"Skipped what is above row {rows[titles].number}, from "
            f"{shown(' '.join(rows[0].filled))} on (--skip-rows overrides)."
        )
    # Survey tools write each column's question below its name, and then its key.
    for _ in range(2):
        if options.tidy_rows and has_header and shape.is_units(first):
            notes.append(
                f"Skipped the units in row {rows[first].number} (--no-tidy-rows overrides)."
            )
            first += 1
    if not (body := rows[first:]):
        raise InputError(
            "It has column names but no rows of data. If that row is data, give --no-header."
        )
    start = rows[first - 1].number + 1 if request.every_row and first > top else body[0].number
    if header:
        header = [""] * _has_row_names(header, body) + [header[0].removeprefix("# "), *header[1:]]
        names = header_names(header, expected, notes)
    else:
        header, names = [""] * shape.width, _headerless_names(shape.width, expected, notes)
        if options.header is None:
            notes.append(f"Row {start} is data: there are no column names (--header overrides).")
    written = zip(names, rows[top].written, strict=False)
    headings = {name: text for name, text in written if tidy(text) == name}
    return Layout(header, names, headings, start, body, options.tidy_rows, request.every_row)


def _two_tiers(groups: list[str], members: list[str], header: list[str]) -> list[str]:
    """Names such as "Before min" from two rows, if `header` alone leaves some columns unnamed."""
    if len(groups) != len(members) or len(set(filter(None, groups))) < 2:
        return []
    names, group = [], ""
    for upper, lower in zip(groups, members, strict=True):
        group = upper or (group if lower else "")
        names.append(" ".join(filter(None, dict.fromkeys([group, lower]))))
        group = group if lower and lower != group else ""
    return names if len({*names} - {""}) > len({*header} - {""}) else []


def _headerless_names(width: int, expected: Collection[str], notes: list[str]) -> list[str]:
    names = [numbered(position) for position in range(width)]
    if width != len(expected) or set(names) == set(expected):
        return names
    notes.append(f"Took the columns to be the model's, in order: {listed(expected)}.")
    return list(expected)


def _has_row_names(header: list[str], body: list[Row]) -> bool:
    """R writes a name at the start of each row, and none above them."""
    firsts = [row.cells[0] for row in body]
    counted = firsts == [str(number + 1) for number in range(len(body))]
    named = len(set(firsts)) == len(body) and not any(map(is_value, firsts))
    longer = all(len(row.cells) == len(header) + 1 and row.cells[-1] for row in body)
    return len(body) > 2 and longer and (counted or named)


class _Shape:
    """What a file's rows of data look like, to tell them from the rows above."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.rows = rows
        plain = [row for row in rows if not row.cells[0].startswith(COMMENT_MARKS)] or list(rows)
        self.body = plain[len(plain) // 2 :][-20:]
        lengths = Counter(len(row.cells) for row in plain[len(plain) // 3 :])
        self.width = max(lengths, key=lambda length: (lengths[length], length))
        self.usually_filled = sorted(len(row.filled) for row in self.body)[len(self.body) // 2]
        self.valued = set(filter(self._holds_values, range(min(self.width, WIDE))))

    def _holds_values(self, place: int) -> bool:
        texts = [text for text in _column(self.body, place) if not lacks_value(text)]
        return 2 * sum(map(is_value, texts)) > len(texts)

    def _count(self, row: Row) -> tuple[int, int]:
        """How many values and how many words `row` has in the columns of numbers or dates."""
        texts = [row.cells[place] for place in self.valued if place < len(row.cells)]
        return sum(map(is_value, texts)), sum(map(_is_word, texts))

    def _is_title(self, row: Row) -> bool:
        first, *rest = row.filled
        if _is_remark(row, self.width) or (first.endswith(":") and len(rest) <= 1):
            return True
        if not _is_word(first):
            return False
        lone = not rest and self.usually_filled > 1 and first == row.cells[0]
        return lone or 2 * len(row.cells) < self.width

    def top(self, expected: Collection[str]) -> int:
        """The index of the header, or else of the first row of data."""
        candidates = [index for index, row in enumerate(self.rows) if not self._is_title(row)]
        if not candidates:
            return 0
        if known := [index for index in candidates[:20] if _has_names(self.rows[index], expected)]:
            return known[0]
        # Below details of the export or names of groups, the header is the first full row of words.
        best, most = candidates[0], 0
        for index in candidates[:20]:
            row = self.rows[index]
            values, words = self._count(row)
            # Names of groups repeat across a row, but then so do labels.
            distinct = len(set(row.filled) if self.valued else row.filled)
            if values > words and len(row.filled) > min(2, self.usually_filled - 1):
                break
            if distinct > most and (words > values or not self.valued):
                best, most = index, distinct
            if not self.valued and (2 * distinct > self.usually_filled or self._recurs(index)):
                break
            if most >= self.usually_filled - (row.cells[0] == ""):
                break
        return best

    def is_header(self, top: int, expected: Collection[str]) -> bool:
        row, below = self.rows[top], self.rows[top + 1 :]
        values, words = self._count(row)
        if _has_names(row, expected) or words > values or (words and words == values):
            return True
        if values:
            return len(below) > 2 and _are_headings(row, below)
        if expected and (are_numbered(expected) or not below):
            return False
        return not (self.valued or self._recurs(top))

    def _recurs(self, index: int) -> bool:
        """Whether most of a row's cells recur down their columns, as labels do and names do not."""
        row, below = self.rows[index], self.rows[index + 1 :]
        recurring = sum(
            text.casefold() in map(str.casefold, _column(below, place))
            for place, text in enumerate(row.cells)
            if text
        )
        return 2 * recurring >= len(row.filled)

    def commented_header(self, row: Row) -> list[str]:
        """The names in a last comment such as numpy writes: "# x,y,z"."""
        first = row.cells[0].lstrip("#%/ ")
        names = [first, *row.cells[1:]] if first else row.cells[1:]
        fits = first != row.cells[0] and len(names) == self.width > 1
        return names if fits and all(map(_is_word, names)) else []

    def is_units(self, index: int) -> bool:
        if not (below := self.rows[index + 1 :]):
            return False
        row = self.rows[index]
        values, words = self._count(row)
        others = [
            (place, text)
            for place, text in enumerate(row.cells[:WIDE])
            if place not in self.valued and text not in MISSING and not _BRACKETED.fullmatch(text)
        ]
        if values > words // 3 or any(text in _column(below, place) for place, text in others):
            return False
        if set(row.filled) == {"-"}:
            return True
        # One word among numbers, in a row with labels of its own, is a dirty cell.
        return words > (1 if others else 0)


def _column(rows: Sequence[Row], place: int) -> list[str]:
    return [row.cells[place] for row in rows if place < len(row.cells)]


def _has_names(row: Row, expected: Collection[str]) -> bool:
    keys = set(map(name_key, expected))
    return bool(keys) and 2 * len(keys.intersection(map(name_key, row.cells))) > len(keys)


def _are_headings(row: Row, below: Sequence[Row]) -> bool:
    """Whether numbers head the columns, as years, wavelengths or 0, 1, 2 do."""
    numbers = _numbers(row)
    steps = {round(right - left, 6) for left, right in pairwise(numbers.values())}
    counted = list(numbers.values()) == list(range(len(numbers)))
    if len(numbers) < 3 - counted or min(steps) <= 0 or (len(steps) > 1 and len(numbers) < 10):
        return False
    others = list(map(_numbers, below[:30]))
    if all(left < right for other in others[:3] for left, right in pairwise(other.values())) and (
        not counted or all(value.is_integer() for value in others[0].values())
    ):
        return False
    foreign = 0
    for place, number in numbers.items():
        column = [other[place] for other in others if place in other] or [number]
        fractions = number.is_integer() and not all(value.is_integer() for value in column)
        foreign += fractions or not min(column) <= number <= max(column)
    return 2 * foreign > len(numbers)


def _numbers(row: Row) -> dict[int, float]:
    return {place: value_of(text) for place, text in enumerate(row.cells) if is_numeral(text)}
