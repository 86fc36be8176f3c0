"""Finding the table in a file's rows, among titles, units, comments and blank rows."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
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
"""With more columns than this, the layout is found from the first columns and from fewer rows."""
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
    """Where a table starts and what its columns are called. It also records the skipped rows."""

    header: list[str]
    """Each column's tidied heading, which is empty if the column has none."""
    names: list[str]
    headings: dict[str, str]
    """For each name, the heading exactly as the file has it, spaces included."""
    start: int
    """The number of the first row of data."""
    sample: list[Row]
    """The first rows of data."""
    tidy_rows: bool
    every_row: bool
    """Whether every row with the full number of cells counts as data, even if they are blank."""
    skipped: list[int] = field(default_factory=list)
    remarks: list[int] = field(default_factory=list)

    def skips(self, row: Row) -> bool:
        """Whether to skip a row as blank, a remark or a repeated header. Records it if so."""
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
    """What the reader of each format returns: a table before type inference."""

    frame: pd.DataFrame
    """The cells, parsed only in columns that are certainly numbers. The index holds row numbers."""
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
    """Returns the original cells of the named columns, if `frame` holds them parsed."""


def take_sample(rows: Iterable[Row]) -> list[Row]:
    """The first rows that are not blank; fewer of them from a very wide table."""
    sample, cost = list[Row](), 0
    for row in filter(lambda row: any(row.cells), rows):
        sample.append(row)
        cost += 10 if len(row.cells) > WIDE else 1
        if cost >= SAMPLE_ROWS:
            break
    return sample


def is_comment_or_blank(line: str) -> bool:
    return line.startswith(COMMENT_MARKS) or not line.strip()


def is_value(text: str) -> bool:
    return is_numeral(text) or is_date(text)


def _is_word(text: str) -> bool:
    return not (lacks_value(text) or is_value(text))


def _is_remark(row: Row, width: int, follows_gap: bool = False) -> bool:
    first, *rest = row.filled
    if first != row.cells[0] or first in MISSING or is_value(first):
        return False
    if first.startswith(COMMENT_MARKS):
        # Data can also start with a comment mark, as in #12 or #FF0000, so require more evidence.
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
        raise InputError(
            "The file is empty." if not options.skip_rows else "--skip-rows leaves no rows."
        )
    shape = _Shape(rows)
    if shape.width > MAX_COLUMNS:
        raise InputError(f"The table has over {MAX_COLUMNS:,} columns. Keep only those you need.")
    top = 0 if options.skip_rows is not None else shape.top(expected)
    has_header = shape.is_header(top, expected) if options.header is None else options.header
    # `titles` counts the rows to skip above the header. `first` is the index of the first data row.
    header, first = (rows[top].cells, top + 1) if has_header else ([], top)
    titles = top
    if titles and not has_header and options.header is None:
        header = shape.commented_header(rows[top - 1])
        titles -= 1 if header else 0
    if header and shape.is_units(first):
        if tiered := _two_tiers(header, rows[first].cells, header):
            header, first = tiered, first + 1
    elif header and titles and (tiered := _two_tiers(rows[titles - 1].cells, header, header)):
        header, titles = tiered, titles - 1
    if titles:
        notes.append(
            f"Skipped the rows above row {rows[titles].number}, which start with "
            f"{shown(' '.join(rows[0].filled))} (--skip-rows overrides)."
        )
    # Up to two rows are skipped, since survey tools put a question and a key under each name.
    for _ in range(2):
        if options.tidy_rows and has_header and shape.is_units(first):
            notes.append(
                f"Skipped the units in row {rows[first].number} (--no-tidy-rows overrides)."
            )
            first += 1
    if not (body := rows[first:]):
        raise InputError(
            "The file has column names but no rows of data. If that row is data, pass --no-header."
        )
    start = rows[first - 1].number + 1 if request.every_row and first > top else body[0].number
    unnamed = [""] if header and _has_row_names(header, body) else []
    if header:
        header = [*unnamed, header[0].removeprefix("# "), *header[1:]]
        names = header_names(header, expected, notes)
    else:
        header, names = [""] * shape.width, _headerless_names(shape.width, expected, notes)
        if options.header is None:
            notes.append(f"Row {start} is data: there are no column names (--header overrides).")
    written = zip(names[len(unnamed) :], rows[top].written, strict=False)
    headings = {name: text for name, text in written if text == name or _is_heading_of(name, text)}
    return Layout(header, names, headings, start, body, options.tidy_rows, request.every_row)


def _is_heading_of(name: str, cell: Any) -> bool:
    """Whether `name` was made from this cell alone, and not numbered or joined from two rows."""
    return isinstance(cell, str) and name_key(name) == name_key(tidy(cell).removeprefix("# "))


def table_of_grid(
    grid: Mapping[int, Sequence[Any]], options: ReadOptions, request: Request, notes: list[str]
) -> RawTable:
    """Find the table in numbered rows of equal length, whose empty cells are ""."""
    grid = {number: cells for number, cells in grid.items() if number > (options.skip_rows or 0)}
    rows = (Row(number, list(map(tidy, cells)), cells) for number, cells in grid.items())
    layout = find_layout(take_sample(rows), options, request, notes)
    body = {
        number: cells
        for number, cells in grid.items()
        if number >= layout.start
        and (isinstance(cells[0], float) or not layout.skips(Row(number, list(map(tidy, cells)))))
    }
    if not body:
        raise InputError("The file has no rows of data.")
    index = pd.Index(body)
    columns = (_as_series(cells, index) for cells in zip(*body.values(), strict=True))
    return RawTable(pd.DataFrame(dict(zip(layout.names, columns, strict=True))), layout)


def _as_series(cells: tuple[Any, ...], index: pd.Index) -> pd.Series:
    if all(type(cell) in (float, int) or cell == "" for cell in cells):
        return pd.Series([np.nan if cell == "" else cell for cell in cells], index, float)
    return pd.Series(cells, index, object)


def _two_tiers(groups: list[str], members: list[str], header: list[str]) -> list[str]:
    """Join two header rows into names such as "Before min", if that tells more columns apart."""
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
    notes.append(f"Assumed that the columns are the model's, in order: {listed(expected)}.")
    return list(expected)


def _has_row_names(header: list[str], body: list[Row]) -> bool:
    """Whether each row starts with a row name that has no heading, as R writes tables."""
    firsts = [row.cells[0] for row in body]
    counted = firsts == [str(number + 1) for number in range(len(body))]
    named = len(set(firsts)) == len(body) and not any(map(is_value, firsts))
    longer = all(len(row.cells) == len(header) + 1 and row.cells[-1] for row in body)
    return len(body) > 2 and longer and (counted or named)


class _Shape:
    """The usual width and column types of data rows, which titles and headers differ from."""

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
        # Export details or names of column groups may come first. The header is the first full
        # row of words after them.
        best, most = candidates[0], 0
        for index in candidates[:20]:
            row = self.rows[index]
            values, words = self._count(row)
            # Count a repeated group name once. In a table of labels only, data repeats too.
            distinct = len(set(row.filled) if self.valued else row.filled)
            if values > words and len(row.filled) > min(2, self.usually_filled - 1):
                break
            if distinct > most and (words > values or not self.valued):
                best, most = index, distinct
            if not self.valued and (2 * distinct > self.usually_filled or self._recurs(index)):
                break
            # A first column of row names may have no heading.
            if most >= self.usually_filled - (0 if row.cells[0] else 1):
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
        """Whether most of a row's cells occur again below it, as data does and names do not."""
        row, below = self.rows[index], self.rows[index + 1 :]
        recurring = sum(
            text.casefold() in map(str.casefold, _column(below, place))
            for place, text in enumerate(row.cells)
            if text
        )
        return 2 * recurring >= len(row.filled)

    def commented_header(self, row: Row) -> list[str]:
        """The column names in a comment just above the data, as numpy writes them: "# x,y,z"."""
        first = row.cells[0].lstrip("#%/ ")
        names = [first, *row.cells[1:]] if first else row.cells[1:]
        fits = first != row.cells[0] and len(names) == self.width > 1
        return names if fits and all(map(_is_word, names)) else []

    def is_units(self, index: int) -> bool:
        """Whether a row has words, such as kg, where the rows below it have numbers or dates."""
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
        # If the row also has labels, a single word among its numbers is a mistake in a data row.
        return words > (1 if others else 0)


def _column(rows: Sequence[Row], place: int) -> list[str]:
    return [row.cells[place] for row in rows if place < len(row.cells)]


def _has_names(row: Row, expected: Collection[str]) -> bool:
    keys = set(map(name_key, expected))
    return bool(keys) and 2 * len(keys.intersection(map(name_key, row.cells))) > len(keys)


def _are_headings(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row of rising numbers is a header, such as years, wavelengths or 0, 1, 2."""
    numbers = _numbers(row)
    steps = {round(right - left, 6) for left, right in pairwise(numbers.values())}
    counted = list(numbers.values()) == list(range(len(numbers)))
    fewest = 2 if counted else 3
    if len(numbers) < fewest or min(steps) <= 0 or (len(steps) > 1 and len(numbers) < 10):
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
