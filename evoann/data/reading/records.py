"""The rows of a text file, checked: pandas alone pads a short row, and reads a comment as data."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO

import numpy as np

from evoann.data.reading import dialect
from evoann.data.reading.cells import shown, tidy_row
from evoann.data.reading.layout import COMMENT_MARKS, Layout, Row
from evoann.data.reading.numerals import is_numeral
from evoann.errors import InputError

BLOCK_CHARACTERS = 1 << 19

_STARTS_COMMENT = np.isin(np.arange(256), [ord(mark[0]) for mark in COMMENT_MARKS])
_NEWLINE, _QUOTE = b'\n"'


def read_rows(lines: Iterable[str], delimiter: str, first: int) -> Iterator[Row]:
    """Each row's cells, numbered from `first`."""
    lines = iter(dialect.aligned(lines, delimiter))
    for number, line in enumerate(lines, first):
        yield _row(number, line, lines, delimiter)


def _row(number: int, line: str, following: Iterator[str], delimiter: str) -> Row:
    """The row that starts with `line`. A quoted line break takes more from `following`."""
    line = line.removesuffix("\n") + "\n"
    try:
        cells = next(dialect.split([line], delimiter))
        if cells and cells[-1].endswith("\n") and not line.startswith(COMMENT_MARKS):
            cells = next(dialect.split(chain([line], following), delimiter, strict=True))
    except csv.Error:
        raise InputError(
            f"Row {number} opens a quotation mark that is not properly closed, or has a cell of "
            f"over {csv.field_size_limit():,} characters. Correct it, or export the file again."
        ) from None
    return Row(number, tidy_row(cells), cells)


def looks_whole(path: Path, layout: Layout) -> bool:
    """Whether a table of numbers begins and ends with full rows, below no more than names."""
    with path.open("rb") as stream:
        stream.seek(max(0, path.stat().st_size - 3))
        ends_in_digit = re.search(rb"\d\r?\n?\Z", stream.read())
    width, has_header = len(layout.names), any(layout.header)
    is_full = all(len(row.cells) == width and row.cells[-1] for row in layout.sample)
    is_at_top = layout.start == 1 + has_header and not is_numeral(layout.header[-1])
    return bool(ends_in_digit and is_full and is_at_top)


def check_rows(
    path: Path, encoding: str, delimiter: str, skip: int, layout: Layout, copy: Path
) -> tuple[bool, int]:
    """Whether the rows of data had to be repaired, and so are now in `copy`, and their count."""
    with path.open(encoding=encoding) as stream:
        rows = _CheckedRows(stream, delimiter, skip, layout)
        # pandas counts the rows above otherwise than we do if they hold a lone quotation mark.
        is_odd = skip > 0 or any(line.count('"') % 2 for line in rows.above)
        if needs_repair := is_odd or any(was_repaired for _, was_repaired in rows):
            stream.seek(0)
            rows = _CheckedRows(stream, delimiter, skip, layout)
            with copy.open("wb") as repaired:
                repaired.writelines(block for block, _ in rows)
    if not (count := rows.number - layout.start - len(layout.skipped)):
        raise InputError("It has no rows of data.")
    return needs_repair, count


class _CheckedRows:
    """Iterating gives the rows of data in blocks of UTF-8, each with whether it needed repair."""

    def __init__(self, stream: IO[str], delimiter: str, skip: int, layout: Layout) -> None:
        self.stream, self.delimiter, self.layout = stream, delimiter, layout
        self.gaps, self.number = len(layout.names) - 1, layout.start
        self.usual_length = Counter(len(row.cells) for row in layout.sample).most_common(1)[0][0]
        # Files that were joined end to end repeat the lines above their data.
        self.above: set[str] = set()
        rows = read_rows(self._noting(stream), delimiter, skip + 1)
        deque(chain(islice(stream, skip), islice(rows, layout.start - skip - 1)), maxlen=0)
        layout.skipped.clear()
        layout.remarks.clear()

    def _noting(self, lines: Iterable[str]) -> Iterator[str]:
        for line in lines:
            self.above.update(dialect.aligned([line], self.delimiter))
            yield line

    def __iter__(self) -> Iterator[tuple[bytes, bool]]:
        while text := self.stream.read(BLOCK_CHARACTERS):
            text += self.stream.readline()
            text += "" if text.endswith("\n") else "\n"
            block = text.encode(errors="replace")
            if self.delimiter != " " and (count := self._count_if_plain(block)):
                self.number += count
                yield block, False
            else:
                yield "".join(self._repaired(text)).encode(errors="replace"), True

    def _count_if_plain(self, block: bytes) -> int:
        """How many lines a block has, if `_is_plain` would pass them all. Ten times as fast."""
        data = np.frombuffer(block, np.uint8)
        ends, is_gap = np.flatnonzero(data == _NEWLINE), data == ord(self.delimiter)
        starts = np.append(0, ends[:-1] + 1)
        if b'"' in block:
            is_quoted = np.logical_xor.accumulate(data == _QUOTE)
            if is_quoted[ends].any() or b' "' in block:
                return 0
            is_gap &= ~is_quoted
        # Sums of bytes are quick but wrap at 256, so the total is checked too.
        counts = np.add.reduceat(is_gap.view(np.uint8), starts, dtype=np.uint8)
        is_even = np.count_nonzero(is_gap) == self.gaps * len(ends)
        if not is_even or (counts != self.gaps % 256).any() or b"\0" in block:
            return 0
        # A blank row or a padded remark ends in two marks that hold no value.
        last_two = data[np.maximum([ends - 1, ends - 2], 0)]
        doubtful = ((last_two <= _QUOTE) | (last_two == ord(self.delimiter))).all(axis=0)
        doubtful |= _STARTS_COMMENT[data[starts]] | (ends == starts)
        for line in map(str.encode, self.above):
            doubtful |= (ends - starts + 1 == len(line)) & (data[starts] == line[0])
        spans = zip(starts[doubtful].tolist(), ends[doubtful].tolist(), strict=True)
        lines = (block[start : end + 1].decode() for start, end in spans)
        return len(ends) if all(map(self._is_plain, lines)) else 0

    def _is_plain(self, line: str) -> bool:
        """Whether a line is surely one whole row of data."""
        bare = line
        if '"' in line:
            pieces = line.replace('""', "").split('"')
            bare = "x".join(pieces[::2]) if len(pieces) % 2 and ' "' not in line else ""
        filled = bare.strip(self.delimiter + " \n")
        return (
            bare.count(self.delimiter) == self.gaps
            and (self.delimiter in filled if self.gaps else bool(filled))
            and not line.startswith(COMMENT_MARKS)
            and line not in self.above
            and "\0" not in line
        )

    def _repaired(self, text: str) -> Iterator[str]:
        lines = iter(dialect.aligned(io.StringIO(text), self.delimiter))
        following = chain(lines, dialect.aligned(self.stream, self.delimiter))
        for line in lines:
            if self._is_plain(line):
                yield line
            elif not self.layout.skips(row := _row(self.number, line, following, self.delimiter)):
                cells = (cell.replace('"', '""').replace("\0", "") for cell in self._fitted(row))
                yield '"' + f'"{self.delimiter}"'.join(cells) + '"\n'
            self.number += 1

    def _fitted(self, row: Row) -> list[str]:
        """The row at the table's width, if it is off by nothing more than closing delimiters."""
        header, cells = self.layout.header, row.cells
        width = len(header)
        is_padding = any(header) and not any(header[len(cells) :])
        if len(cells) < width and (is_padding or not cells):
            return [*row.written, *[""] * (width - len(cells))]
        if len(cells) in (width, max(width, self.usual_length)) and not any(cells[width:]):
            return list(row.written[:width])
        cause = (
            "The file may be cut short, or the row may lack a delimiter"
            if len(cells) < width
            else "A cell that holds the delimiter needs quotation marks"
        )
        raise InputError(
            f"Row {row.number}, {shown(self.delimiter.join(cells))}, has {len(cells)} cells where "
            f"the table has {width}. {cause}. Correct it, or check --delimiter and --skip-rows."
        )
