"""Delimited text: its first rows show the delimiter, the layout and the decimal mark."""

import re
from collections.abc import Mapping
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd

from evoann.data.reading import dialect
from evoann.data.reading.cells import Cells, lacks_value
from evoann.data.reading.inference import Kind
from evoann.data.reading.layout import SAMPLE_ROWS, Layout, find_layout, take_sample
from evoann.data.reading.names import find_names
from evoann.data.reading.numerals import Numerals
from evoann.data.reading.options import ReadOptions
from evoann.data.reading.parsing import Parser
from evoann.data.reading.raw import RawTable, without_padding
from evoann.data.reading.records import read_rows

_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
_COLUMNS_FOR_MARK = 100  # A later column with another mark is not plain, and so is read as text.


def read_delimited(
    path: Path,
    encoding: str,
    options: ReadOptions,
    kinds: Mapping[str, Kind],
    notes: list[str],
    every_row: bool,
    scratch: Path,
) -> RawTable:
    with path.open(encoding=encoding) as stream:
        first = stream.readline()
        declared = _SEPARATOR_LINE.fullmatch(first)
        skip = max(options.skip_rows or 0, bool(declared))
        lines = islice(chain([first], stream), skip, None)
        head = list(islice(lines, SAMPLE_ROWS))
        delimiter = _choose_delimiter(head, options.delimiter or (declared and declared[1]), notes)
        records = read_rows(chain(head, lines), delimiter, skip + 1)
        rows = take_sample(records)
    layout = find_layout(rows, options, kinds, notes, every_row)
    sample = _sample_columns(layout)
    marks = set(islice(filter(None, map(_shown_mark, sample)), _COLUMNS_FOR_MARK))
    # Programs that write commas or spaces between cells write points in numbers.
    point_is_usual = delimiter in ", "
    possible = {options.decimal_mark} if options.decimal_mark else marks or {"."}
    is_settled = len(possible) == 1 and bool(options.decimal_mark or marks or point_is_usual)
    decimal = min(possible) if is_settled else ""
    as_labels = find_names(layout.names, options.categorical)
    numbers = {
        place: texts
        for place, texts in enumerate(sample)
        if kinds.get(layout.names[place], "numeric") == "numeric"
        and layout.names[place] not in as_labels
        and _are_plain(texts, decimal, delimiter)
    }
    parser = Parser(path, encoding, delimiter, skip, layout, scratch)
    return RawTable(
        without_padding(parser.read(numbers, decimal), layout, kinds, notes),
        marks=marks,
        point_is_usual=point_is_usual,
        as_written=parser.as_written,
        headings=layout.headings,
    )


def _choose_delimiter(lines: list[str], given: str | None, notes: list[str]) -> str:
    if given:
        return dialect.given_delimiter(given)
    delimiter = dialect.find_delimiter(lines)
    if delimiter not in (",", dialect.ONE_COLUMN):
        notes.append(
            f"Cells are separated by {dialect.DELIMITERS[delimiter]}s (--delimiter overrides)."
        )
    return delimiter


def _sample_columns(layout: Layout) -> list[list[str]]:
    """The distinct texts of each column's first rows, without the missing ones."""
    width = len(layout.header)
    rows = [row.cells + [""] * (width - len(row.cells)) for row in layout.sample]
    columns = (dict.fromkeys(row[place] for row in rows) for place in range(width))
    return [[text for text in column if not lacks_value(text)] for column in columns]


def _shown_mark(texts: list[str]) -> str | None:
    marked = [text for text in texts if "." in text or "," in text][:10]
    if not marked:
        return None
    numerals = _numerals(marked)
    return numerals.mark if numerals.valid.all() else None


def _are_plain(texts: list[str], decimal: str, delimiter: str) -> bool:
    fraction = rf"(?:[{decimal}]\d*)?" if decimal not in ("", delimiter) else ""
    plain = re.compile(rf"[+-]?(?:0|[1-9]\d*)?{fraction}(?:[eE][+-]?\d+)?", re.ASCII)
    if not all(map(plain.fullmatch, texts)):
        return False
    is_mixed = decimal and len({decimal in text for text in texts}) > 1
    return not (is_mixed and _numerals(texts).could_be_thousands(decimal))


def _numerals(texts: list[str]) -> Numerals:
    return Numerals.of(Cells("", texts, np.arange(len(texts)), pd.RangeIndex(len(texts))))
