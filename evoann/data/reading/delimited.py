"""Delimited text, such as CSV.

The first rows show the delimiter and the layout. Then every row is checked, because pandas alone
would pad a short row and read a comment as data. Finally pandas parses the file, or a repaired copy
if some rows had to be skipped or trimmed.
"""

import csv
import io
import re
import warnings
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from evoann.data.reading.cells import (
    EXACT_LIMIT,
    MISSING,
    find_names,
    lacks_value,
    shown,
    tidy,
    tidy_row,
    with_columns,
)
from evoann.data.reading.layout import (
    COMMENT_MARKS,
    SAMPLE_ROWS,
    WIDE,
    Layout,
    RawTable,
    Row,
    find_layout,
    is_value,
    take_sample,
)
from evoann.data.reading.numerals import Numerals, is_numeral
from evoann.data.reading.read_options import ReadOptions, Request
from evoann.errors import InputError

Samples = dict[str, list[str]]
"""The distinct texts in each column's first rows, without the missing ones."""

_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
_LONG_LINE = 10_000
_NO_MARK = "\x01"
"""The decimal mark given to pandas when the real one is unknown, so that fractions stay text."""
# Before 3.1, pandas needs this option to parse floats to the last bit. From 3.1 the option warns.
_IS_OLD = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
_PRECISION: dict[str, Any] = {"float_precision": "round_trip"} if _IS_OLD else {}


def read_delimited(
    path: Path, encoding: str, options: ReadOptions, request: Request, notes: list[str], copy: Path
) -> RawTable:
    """Read a delimited file. If any row needs repair, the repaired rows are written to `copy`."""
    with path.open(encoding=encoding) as stream:
        first = stream.readline()
        declared = _SEPARATOR_LINE.fullmatch(first)
        skip = max(options.skip_rows or 0, 1 if declared else 0)
        lines = islice(chain([first], stream), skip, None)
        head = list(islice(lines, 10 if len(first) > _LONG_LINE else SAMPLE_ROWS))
        given = options.delimiter or (declared and declared[1])
        delimiter = given_delimiter(given) if given else find_delimiter(head, notes)
        rows = take_sample(read_rows(chain(head, lines), delimiter, skip + 1))
    layout = find_layout(rows, options, request, notes)
    samples = _samples(layout)
    # 100 columns are enough. A later one with another decimal mark is left to type inference.
    marks = set(filter(None, map(_shown_mark, islice(samples.values(), 100))))
    # Programs that separate cells with commas or spaces nearly always write decimal points.
    point_is_usual = delimiter in ", "
    possible = marks or ({"."} if point_is_usual else set())
    decimal = options.decimal_mark or (min(possible) if len(possible) == 1 else _NO_MARK)
    decimal = _NO_MARK if decimal == delimiter else decimal
    as_labels = find_names(layout.names, options.categorical)
    wanted = {x for x in samples if request.kinds.get(x, "numeric") == "numeric"} - {*as_labels}
    numbers = _plain_numbers(samples, decimal) & wanted
    is_repaired, count = check_rows(path, encoding, delimiter, skip, layout, copy)
    source = {"filepath_or_buffer": path, "encoding": encoding, "skiprows": layout.start - 1}
    source = {"filepath_or_buffer": copy} if is_repaired else source
    parser = _Parser(source, delimiter, layout, count)
    frame = parser.parse(samples, numbers, decimal)
    if changed := _changed_columns(frame, samples, numbers):
        frame = with_columns(frame, parser.as_written(changed))
    return RawTable(
        frame, layout, marks=marks, point_is_usual=point_is_usual, as_written=parser.as_written
    )


def _samples(layout: Layout) -> Samples:
    rows = [[""] * len(layout.names), *(row.cells for row in layout.sample)]
    return {
        name: [text for text in dict.fromkeys(column) if not lacks_value(text)]
        for name, column in zip(layout.names, zip_longest(*rows, fillvalue=""), strict=False)
    }


def _shown_mark(texts: list[str]) -> str | None:
    marked = [text for text in texts if "." in text or "," in text][:10]
    numerals = Numerals.of(marked)
    return numerals.mark if numerals.valid.all() else None


def _plain_numbers(samples: Samples, decimal: str) -> set[str]:
    """The columns whose samples pandas can parse: no thousands marks, units or leading zeros."""
    number = rf"[+-]?(?:0|[1-9]\d*+)?(?:[{decimal}]\d*+)?(?:[eE][+-]?\d+)?"
    lines = re.compile(rf"{number}(?:\n{number})*", re.ASCII)

    def are_plain(texts: list[str]) -> bool:
        if not lines.fullmatch(joined := "\n".join(texts)):
            return False
        is_mixed = 0 < joined.count(decimal) < len(texts)
        return not (is_mixed and Numerals.of(texts).could_be_thousands(decimal))

    return {name for name, texts in samples.items() if are_plain(texts)}


@dataclass(frozen=True)
class _Parser:
    source: dict[str, Any]
    """The arguments of `pandas.read_csv` that find the rows of data."""
    delimiter: str
    layout: Layout
    count: int
    """The number of rows that the check found. pandas must find the same number."""

    def parse(self, samples: Samples, numbers: set[str], decimal: str) -> pd.DataFrame:
        """Let pandas choose the types, which is fastest. `_changed_columns` checks its choices."""
        if len(samples) > WIDE:
            # Per-column options are slow on wide tables. The copy joins the columns into one block.
            return self._read_csv(decimal=decimal, na_values=MISSING).copy()
        codes = {x: object for x in samples if x not in numbers and not _has_word(samples[x])}
        missing = dict.fromkeys(numbers, MISSING)
        return self._read_csv(decimal=decimal, na_values=missing, dtype=codes or None)

    def as_written(self, names: Collection[str]) -> pd.DataFrame:
        return self._read_csv(dtype=object, usecols=list(names))

    def _read_csv(self, **options: Any) -> pd.DataFrame:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = pd.read_csv(
                sep=self.delimiter,
                header=None,
                names=self.layout.names,
                keep_default_na=False,
                skip_blank_lines=False,
                compression=None,
                **_PRECISION | self.source | options,
            )
        if self.count != len(frame):
            raise InputError(
                "Stray quotation marks make it unclear where rows end. Export it again."
            )
        start, skipped = self.layout.start, self.layout.skipped
        index = pd.RangeIndex(start, start + len(frame) + len(skipped))
        frame.index = index.drop(skipped) if skipped else index
        return frame


def _has_word(texts: list[str]) -> bool:
    return any(not is_numeral(text) and text.lower() not in ("true", "false") for text in texts)


def _changed_columns(frame: pd.DataFrame, samples: Samples, numbers: set[str]) -> list[str]:
    """The columns to read again as text, since pandas may have altered a cell beyond the sample."""
    exact = _exact_numbers(frame)

    def is_changed(name: str) -> bool:
        if name in numbers:
            return name not in exact or _lost_zeros(frame, name, samples[name])
        return infer_dtype(frame[name]) != "string" or frame[name].hasnans

    return list(filter(is_changed, samples))


def _exact_numbers(frame: pd.DataFrame) -> set[str]:
    """The numeric columns with no infinity and no integer too long for a float."""
    frame = frame.select_dtypes("number")
    columns = frame.to_numpy().T if frame.shape[1] > WIDE else [frame[x].to_numpy() for x in frame]
    return {
        name
        for name, values in zip(frame.columns.tolist(), columns, strict=True)
        if not (np.fmax.reduce(values) >= EXACT_LIMIT or np.fmin.reduce(values) <= -EXACT_LIMIT)
    }


def _lost_zeros(frame: pd.DataFrame, name: str, sample: list[str]) -> bool:
    """Whether a column of fixed-width codes has a shorter number, which may have lost zeros."""
    if not (all(map(str.isdecimal, sample)) and len(widths := set(map(len, sample))) == 1):
        return False
    return widths != {1} and frame[name].min() < 10 ** (min(widths) - 1)


# In order of preference. Commas and spaces come last, because they also occur inside cells.
DELIMITERS = {"\t": "tab", ";": "semicolon", "|": "pipe", ",": "comma", " ": "space"}
ONE_COLUMN = "\x1f"
"""The delimiter for a file with one column: a control character that its text will not contain."""

_SEVERAL_CELLS = re.compile(r'[\t;|"]|,(?! )|\d,? +[-+.]?\d')


def given_delimiter(option: str) -> str:
    named = {name: mark for mark, name in DELIMITERS.items()} | {"\\t": "\t"}
    delimiter = named.get(option.lower(), option)
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0':
        raise InputError(f"--delimiter takes one character, tab or space, and not {option!r}.")
    return delimiter


def find_delimiter(lines: list[str], notes: list[str]) -> str:
    """Choose the delimiter that gives rows of equal length and leaves no others inside cells."""
    lines = [line for line in lines if line.strip()]
    lines = [line for line in lines if not line.startswith(COMMENT_MARKS)] or lines
    lines = lines[:5] + lines[5:][-35:]
    scores = {delimiter: _score(lines, delimiter) for delimiter in DELIMITERS}
    best = max(scores, key=scores.__getitem__)
    # Values such as 1,5 or 31 Jan 2024 are one column if the header lacks that delimiter.
    single = not scores[best] or (
        best not in lines[0].strip() and all(is_value(tidy(line)) for line in lines[1:])
    )
    if not single and best != ",":
        notes.append(f"Cells are separated by {DELIMITERS[best]}s (--delimiter overrides).")
    return ONE_COLUMN if single else best


def _score(lines: list[str], delimiter: str) -> float:
    try:
        rows = list(split(aligned(lines, delimiter), delimiter))
    except csv.Error:  # With the wrong delimiter, a wide row is one cell that is too long.
        return 0
    lengths = Counter(map(len, rows[len(rows) // 3 :]))
    width = max(lengths, key=lambda length: (lengths[length], length), default=0)
    if width < 2:
        return 0
    alike = [row for row in rows if len(row) == width]
    cells = [cell.strip() for row in alike for cell in row[:30]]
    whole = sum(not _SEVERAL_CELLS.search(cell) or is_value(cell) for cell in cells)
    return len(alike) / len(lines) * (0.1 + whole / len(cells))


def aligned(lines: Iterable[str], delimiter: str) -> Iterable[str]:
    """Turn runs of spaces and tabs into single spaces, if the delimiter is a space."""
    return (" ".join(line.split()) + "\n" for line in lines) if delimiter == " " else lines


def split(lines: Iterable[str], delimiter: str, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


BLOCK_CHARACTERS = 1 << 19

_STARTS_COMMENT = np.isin(np.arange(256), [ord(mark[0]) for mark in COMMENT_MARKS])
_NEWLINE, _QUOTE = b'\n"'


def read_rows(lines: Iterable[str], delimiter: str, first: int) -> Iterator[Row]:
    """Each row's cells, numbered from `first`."""
    lines = iter(aligned(lines, delimiter))
    for number, line in enumerate(lines, first):
        yield _row(number, line, lines, delimiter)


def _row(number: int, line: str, following: Iterator[str], delimiter: str) -> Row:
    """The row that starts with `line`. If a quoted cell has line breaks, it uses `following`."""
    lines = [line.removesuffix("\n") + "\n"]

    def continued() -> Iterator[str]:
        yield lines[0]
        for later in following:
            lines.append(later)
            yield later

    try:
        cells = next(split(lines, delimiter))
        if cells and cells[-1].endswith("\n") and not line.startswith(COMMENT_MARKS):
            cells = next(split(continued(), delimiter, strict=True))
    except csv.Error:
        raise InputError(
            f"Row {number} opens a quotation mark that is not properly closed, or has a cell of "
            f"over {csv.field_size_limit():,} characters. Correct it, or export the file again."
        ) from None
    if len(lines) > 1 and _are_separate_rows(lines, delimiter, len(cells)):
        raise InputError(
            f"Row {number} opens a quotation mark that joins {len(lines)} lines into one row, but "
            'the lines look like rows of their own. Remove the marks, write a cell that is just " '
            'as """", or save the table as xlsx.'
        )
    return Row(number, tidy_row(cells), _with_leading_spaces(cells, lines, delimiter))


def _are_separate_rows(lines: list[str], delimiter: str, width: int) -> bool:
    """Whether lines joined by quotation marks are really rows with ditto or inch marks in them.

    That is so if the first and the last line are full rows with a cell that is just a mark, or if
    every line is a full row and some column has a number or date on all of them.
    """
    mark = re.escape(delimiter)
    cell = re.compile(rf'( *"(?:[^"]|"")*"|[^{mark}]*){mark}')
    rows = [cell.findall(line.rstrip("\n") + delimiter) for line in lines if line.strip()]
    if all(len(row) == width and '"' in map(str.strip, row) for row in (rows[0], rows[-1])):
        return True
    if any(len(row) != width for row in rows):
        return False
    # Prose has a space after each comma, unlike the cells of most files.
    if f"{delimiter} " in lines[-1] and f"{delimiter} " not in lines[0]:
        return False
    return any(all(is_value(tidy(text)) for text in column) for column in zip(*rows, strict=True))


def _with_leading_spaces(cells: list[str], lines: list[str], delimiter: str) -> list[str]:
    """Give back the spaces that `split` skips, since a database that loads the file keeps them."""
    if not (lines[0].startswith(" ") or any(f"{delimiter} " in line for line in lines)):
        return cells
    written = next(csv.reader(lines, delimiter=delimiter))
    if len(written) != len(cells):
        return cells
    pairs = zip(written, cells, strict=True)
    return [spaced if spaced.lstrip(" ") == cell else cell for spaced, cell in pairs]


def check_rows(
    path: Path, encoding: str, delimiter: str, skip: int, layout: Layout, copy: Path
) -> tuple[bool, int]:
    """Check every row. Return whether a repaired `copy` was written, and the number of rows."""
    with path.open(encoding=encoding) as stream:
        rows = _CheckedRows(stream, delimiter, skip, layout)
        # An unpaired quotation mark above the data would make pandas skip too many lines.
        is_odd = skip > 0 or any(line.count('"') % 2 for line in rows.above)
        if needs_repair := is_odd or any(was_repaired for _, was_repaired in rows):
            stream.seek(0)
            rows = _CheckedRows(stream, delimiter, skip, layout)
            with copy.open("wb") as repaired:
                repaired.writelines(block for block, _ in rows)
    if not (count := rows.number - layout.start - len(layout.skipped)):
        raise InputError("The file has no rows of data.")
    return needs_repair, count


class _CheckedRows:
    """Yields the data rows in blocks of UTF-8, each with whether it was repaired."""

    def __init__(self, stream: IO[str], delimiter: str, skip: int, layout: Layout) -> None:
        self.stream, self.delimiter, self.layout = stream, delimiter, layout
        self.gaps, self.number = len(layout.names) - 1, layout.start
        self.usual_length = Counter(len(row.cells) for row in layout.sample).most_common(1)[0][0]
        # Remember the lines above the data, since concatenated files repeat them further down.
        self.above: set[str] = set()
        rows = read_rows(self._noting(stream), delimiter, skip + 1)
        deque(chain(islice(stream, skip), islice(rows, layout.start - skip - 1)), maxlen=0)
        layout.skipped.clear()
        layout.remarks.clear()

    def _noting(self, lines: Iterable[str]) -> Iterator[str]:
        for line in lines:
            self.above.update(aligned([line], self.delimiter))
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
        """Count a block's lines if all pass `_is_plain`, or return 0. numpy makes it 10x faster."""
        data = np.frombuffer(block, np.uint8)
        ends, is_gap = np.flatnonzero(data == _NEWLINE), data == ord(self.delimiter)
        starts = np.append(0, ends[:-1] + 1)
        if b'"' in block:
            is_quoted = np.logical_xor.accumulate(data == _QUOTE)
            if is_quoted[ends].any() or b' "' in block:
                return 0
            is_gap &= ~is_quoted
        # Counting delimiters in uint8 is fast but wraps at 256, so the total is checked too.
        counts = np.add.reduceat(is_gap.view(np.uint8), starts, dtype=np.uint8)
        is_even = np.count_nonzero(is_gap) == self.gaps * len(ends)
        if not is_even or (counts != self.gaps % 256).any() or b"\0" in block:
            return 0
        # Look closer at lines that may be blank rows or padded remarks. Their last two characters
        # are delimiters, spaces or quotation marks.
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
        lines = iter(aligned(io.StringIO(text), self.delimiter))
        following = chain(lines, aligned(self.stream, self.delimiter))
        for line in lines:
            if self._is_plain(line):
                yield line
            elif not self.layout.skips(row := _row(self.number, line, following, self.delimiter)):
                cells = (cell.replace('"', '""').replace("\0", "") for cell in self._fitted(row))
                yield '"' + f'"{self.delimiter}"'.join(cells) + '"\n'
            self.number += 1

    def _fitted(self, row: Row) -> list[str]:
        """Pad or trim a row that differs only in trailing delimiters. Refuse any other mismatch."""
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
