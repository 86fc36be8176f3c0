"""Delimited text: a sample shows the layout, and then pandas' C parser reads the checked rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd

from evoann.data.reading import dialect
from evoann.data.reading.cells import MISSING, Cells, lacks_value, shown, tidy
from evoann.data.reading.columns import Kind
from evoann.data.reading.layout import COMMENT_MARKS, SAMPLE_ROWS, Layout, Row, find_layout
from evoann.data.reading.numerals import EXACT_DIGITS, Numerals
from evoann.data.reading.options import ReadOptions
from evoann.data.reading.raw import RawTable, without_padding
from evoann.errors import InputError

_CHUNK_CELLS = 1_000_000
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)


def read_delimited(
    path: Path, encoding: str, options: ReadOptions, kinds: Mapping[str, Kind], notes: list[str]
) -> RawTable:
    with path.open(encoding=encoding) as stream:
        first = stream.readline()
        declared = _SEPARATOR_LINE.fullmatch(first)
        skip = max(options.skip_rows or 0, bool(declared))
        lines = islice(chain([first], stream), skip, None)
        head = list(islice(lines, SAMPLE_ROWS))
        delimiter = _choose_delimiter(head, options.delimiter or (declared and declared[1]), notes)
        records = _records(dialect.aligned(chain(head, lines), delimiter), delimiter, skip)
        rows = list(islice((row for row in records if row.filled), SAMPLE_ROWS))
    layout = find_layout(rows, options, kinds, notes)
    sample = _sample_columns(layout)
    marks = {mark for texts in sample if (mark := _shown_mark(texts))}
    # Programs that write commas or spaces between cells write points in numbers.
    point_is_usual = delimiter in ", "
    possible = {options.decimal_mark} if options.decimal_mark else marks or {"."}
    is_settled = len(possible) == 1 and bool(options.decimal_mark or marks or point_is_usual)
    decimal = min(possible) if is_settled else ""
    numbers = {
        place: texts
        for place, texts in enumerate(sample)
        if kinds.get(layout.names[place]) != "text" and _are_plain(texts, decimal, delimiter)
    }
    source = _Source(path, encoding, delimiter, skip, layout)
    frame = without_padding(source.read(numbers, decimal), layout, kinds, notes)
    return RawTable(frame, marks=marks, point_is_usual=point_is_usual)


def _choose_delimiter(lines: list[str], given: str | None, notes: list[str]) -> str:
    if given:
        return dialect.given_delimiter(given)
    delimiter = dialect.find_delimiter(lines)
    if delimiter not in (",", dialect.ONE_COLUMN):
        notes.append(
            f"Cells are separated by {dialect.DELIMITERS[delimiter]}s (--delimiter overrides)."
        )
    return delimiter


def _records(lines: Iterable[str], delimiter: str, skipped: int) -> Iterator[Row]:
    lines = iter(lines)
    for number, line in enumerate(lines, skipped + 1):
        yield _record(number, line, lines, delimiter)


def _record(number: int, line: str, following: Iterator[str], delimiter: str) -> Row:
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
    return Row(number, list(map(tidy, cells)))


def _sample_columns(layout: Layout) -> list[list[str]]:
    """The distinct texts of each column's first rows, without the missing ones."""
    width = len(layout.header)
    rows = [row.cells + [""] * (width - len(row.cells)) for row in layout.sample]
    columns = (dict.fromkeys(row[place] for row in rows) for place in range(width))
    return [[text for text in column if not lacks_value(text)] for column in columns]


def _shown_mark(texts: list[str]) -> str | None:
    marked = [text for text in texts if "." in text or "," in text][:50]
    if not marked:
        return None
    numerals = Numerals.of(Cells.of(pd.Series(marked, dtype=object), pd.Index([])))
    return numerals.mark if numerals.valid.all() else None


def _are_plain(texts: list[str], decimal: str, delimiter: str) -> bool:
    fraction = rf"(?:[{decimal}]\d*)?" if decimal not in ("", delimiter) else ""
    plain = re.compile(rf"[+-]?(?:0|[1-9]\d*)?{fraction}(?:[eE][+-]?\d+)?", re.ASCII)
    return all(map(plain.fullmatch, texts))


def _is_faithful(values: np.ndarray, sample: list[str], decimal: str) -> bool:
    """Whether the rest of a column was as plain as its sample."""
    if values.dtype.kind not in "if":
        return False
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    if np.isnan(low):
        return True
    if max(-float(low), float(high)) >= 10**EXACT_DIGITS or (
        values.dtype.kind == "f" and not decimal
    ):
        return False
    # Codes have one width, so a shorter number may have lost its leading zeros.
    widths = set(map(len, sample))
    is_even = len(widths) == 1 and all(map(str.isdecimal, sample)) and widths != {1}
    return not (is_even and low < 10 ** (min(widths) - 1))


@dataclass
class _Source:
    path: Path
    encoding: str
    delimiter: str
    skip: int
    layout: Layout

    def read(self, numbers: Mapping[int, list[str]], decimal: str) -> pd.DataFrame:
        """Parse the columns in `numbers` as numbers, and again as text if they prove to be more."""
        layout = self.layout
        columns = self._parse(range(len(layout.names)), numbers, decimal)
        doubtful = [
            place for place in numbers if not _is_faithful(columns[place], numbers[place], decimal)
        ]
        if doubtful:
            columns |= self._parse(doubtful, (), decimal)
        count = len(columns[0]) + len(layout.skipped)
        rows = np.delete(np.arange(count), np.array(layout.skipped, int) - layout.start)
        index = pd.Index(rows + layout.start)
        series = (pd.Series(column, index, column.dtype, copy=False) for column in columns.values())
        return pd.DataFrame(dict(zip(layout.names, series, strict=True)), copy=False)

    def _parse(
        self, places: Collection[int], numbers: Collection[int], decimal: str
    ) -> dict[int, np.ndarray]:
        width = len(self.layout.names)
        parts: dict[int, list[np.ndarray]] = {place: [] for place in places}
        with self.path.open(encoding=self.encoding) as stream:
            lines = self._checked(dialect.aligned(islice(stream, self.skip, None), self.delimiter))
            while chunk := "".join(islice(lines, _CHUNK_CELLS // width)):
                frame = pd.read_csv(
                    io.BytesIO(chunk.encode(errors="replace")),
                    sep=self.delimiter,
                    names=range(width),
                    usecols=places if len(places) < width else None,
                    dtype={place: object for place in places if place not in numbers},
                    na_values=dict.fromkeys(numbers, MISSING),
                    keep_default_na=False,
                    decimal=decimal if decimal not in ("", self.delimiter) else ".",
                    skipinitialspace=True,
                    skip_blank_lines=False,
                    low_memory=False,
                )
                for place, column in frame.items():
                    parts[place].append(
                        column.to_numpy(object if column.dtype.kind == "b" else None)
                    )
        if not any(parts.values()):
            raise InputError("It has no rows of data.")
        return {place: np.concatenate(parts.pop(place)) for place in places}

    def _checked(self, lines: Iterable[str]) -> Iterator[str]:
        """The rows of data, each with all its cells. pandas would pad a short row in silence."""
        layout, delimiter, lines = self.layout, self.delimiter, iter(lines)
        layout.skipped.clear()
        layout.remarks.clear()
        for _ in islice(_records(lines, delimiter, self.skip), layout.start - self.skip - 1):
            pass
        gaps, padding = len(layout.names) - 1, delimiter + " \n"
        suspects = (*COMMENT_MARKS, *filter(None, layout.header[:2]))
        suspects += tuple(f'"{text}' for text in suspects)
        for number, line in enumerate(lines, layout.start):
            bare = line
            if '"' in line:
                pieces = line.replace('""', "").split('"')
                bare = "x".join(pieces[::2]) if len(pieces) % 2 else ""
            if (
                bare.count(delimiter) == gaps
                and delimiter in bare.strip(padding)
                and not line.startswith(suspects)
                and "\0" not in line
            ):
                yield line
            elif not layout.skips(row := _record(number, line, lines, delimiter)):
                cells = (cell.replace('"', '""') for cell in self._fitted(row))
                yield '"' + f'"{delimiter}"'.join(cells) + '"\n'

    def _fitted(self, row: Row) -> list[str]:
        """The row at the table's width, if it is off by nothing more than a closing delimiter."""
        header, cells = self.layout.header, row.cells
        width = len(header)
        if len(cells) < width and any(header) and not any(header[len(cells) :]):
            return cells + [""] * (width - len(cells))
        if len(cells) == width or (
            len(cells) == self._usual_length > width and not any(cells[width:])
        ):
            return cells[:width]
        cause = (
            "The file may be cut short, or the row may lack a delimiter"
            if len(cells) < width
            else "A cell that holds the delimiter needs quotation marks"
        )
        raise InputError(
            f"Row {row.number}, {shown(self.delimiter.join(cells))}, has {len(cells)} cells where "
            f"the table has {width}. {cause}. Correct it, or check --delimiter and --skip-rows."
        )

    @cached_property
    def _usual_length(self) -> int:
        return Counter(len(row.cells) for row in self.layout.sample).most_common(1)[0][0]
