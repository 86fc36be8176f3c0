"""Delimited text: its first rows show the delimiter and the layout, and pandas parses the rest."""

import re
import warnings
from collections.abc import Collection
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from evoann.data.reading import dialect
from evoann.data.reading.cells import MISSING, lacks_value, with_columns
from evoann.data.reading.layout import SAMPLE_ROWS, WIDE, Layout, find_layout, take_sample
from evoann.data.reading.names import find_names
from evoann.data.reading.numerals import EXACT_DIGITS, Numerals, is_numeral
from evoann.data.reading.options import ReadOptions
from evoann.data.reading.raw import RawTable, Request
from evoann.data.reading.records import check_rows, looks_whole, read_rows
from evoann.errors import InputError

Samples = dict[str, list[str]]
"""The distinct texts in each column's first rows, without the missing ones."""

_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
_LONG_LINE = 10_000
_INEXACT = 10.0**EXACT_DIGITS
_NO_MARK = "\x01"
# Before 3.1, pandas' default parser loses the last bits of a float, and from 3.1 the option against
# that warns. It also let a long row pass, if that began one of its chunks.
_IS_OLD = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
_PRECISION: dict[str, Any] = {"float_precision": "round_trip"} if _IS_OLD else {}


def read_delimited(
    path: Path, encoding: str, options: ReadOptions, request: Request, notes: list[str], copy: Path
) -> RawTable:
    """`copy` is where the rows are written again, if any of them needs repair."""
    with path.open(encoding=encoding) as stream:
        first = stream.readline()
        declared = _SEPARATOR_LINE.fullmatch(first)
        skip = max(options.skip_rows or 0, bool(declared))
        lines = islice(chain([first], stream), skip, None)
        head = list(islice(lines, 10 if len(first) > _LONG_LINE else SAMPLE_ROWS))
        given = options.delimiter or (declared and declared[1])
        delimiter = dialect.given_delimiter(given) if given else dialect.find_delimiter(head, notes)
        rows = take_sample(read_rows(chain(head, lines), delimiter, skip + 1))
    layout = find_layout(rows, options, request, notes)
    samples = _samples(layout)
    # A later column with another mark is not plain, and so is read as text.
    marks = set(filter(None, map(_shown_mark, islice(samples.values(), 100))))
    # Programs that write commas or spaces between cells write points in numbers.
    point_is_usual = delimiter in ", "
    possible = marks or ({"."} if point_is_usual else set())
    decimal = options.decimal_mark or (min(possible) if len(possible) == 1 else _NO_MARK)
    decimal = _NO_MARK if decimal == delimiter else decimal
    as_labels = find_names(layout.names, options.categorical)
    wanted = {x for x in samples if request.kinds.get(x, "numeric") == "numeric"} - {*as_labels}
    numbers = _plain_numbers(samples, decimal) & wanted
    source = {"filepath_or_buffer": path, "encoding": encoding, "skiprows": layout.start - 1}
    parser, frame = _Parser(source, delimiter, layout), None
    is_simple = len(numbers) == len(samples) and delimiter != " " and not (skip or _IS_OLD)
    if is_simple and looks_whole(path, layout):
        frame = parser.parse_unchecked(samples, decimal)
    if frame is None:
        is_repaired, count = check_rows(path, encoding, delimiter, skip, layout, copy)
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
    """The columns that start with numbers as pandas reads them, with no groups, units or codes."""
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
    count: int | None = None
    """How many rows there are, if they have been checked."""

    def parse_unchecked(self, samples: Samples, decimal: str) -> pd.DataFrame | None:
        """A table of numbers alone, or None if any row may be faulty.

        pandas refuses a long row. A short one leaves a blank in the last column, and a remark text.
        """
        try:
            frame = self.parse(samples, set(samples), decimal)
        except pd.errors.ParserError:
            return None
        has_text = any(dtype.kind not in "if" for dtype in set(frame.dtypes))
        return None if has_text or frame.iloc[:, -1].hasnans else frame

    def parse(self, samples: Samples, numbers: set[str], decimal: str) -> pd.DataFrame:
        """pandas chooses the types, since that is quickest. See `_changed_columns`."""
        if len(samples) > WIDE:  # Options by column are slow here, and so is a block for each.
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
        if self.count not in (None, len(frame)):
            raise InputError("Its quotation marks leave its rows in doubt. Export it again.")
        start, skipped = self.layout.start, self.layout.skipped
        index = pd.RangeIndex(start, start + len(frame) + len(skipped))
        frame.index = index.drop(skipped) if skipped else index
        return frame


def _has_word(texts: list[str]) -> bool:
    return any(not is_numeral(text) and text.lower() not in ("true", "false") for text in texts)


def _changed_columns(frame: pd.DataFrame, samples: Samples, numbers: set[str]) -> list[str]:
    """Those in which parsing may have lost something, further down than the `samples` reach."""
    exact = _exact_numbers(frame)

    def is_changed(name: str) -> bool:
        if name in numbers:
            return name not in exact or _lost_zeros(frame, name, samples[name])
        return infer_dtype(frame[name]) != "string" or frame[name].hasnans

    return list(filter(is_changed, samples))


def _exact_numbers(frame: pd.DataFrame) -> set[str]:
    """The columns of numbers in which none is infinite, or too long for a float."""
    frame = frame.select_dtypes("number")
    columns = frame.to_numpy().T if frame.shape[1] > WIDE else [frame[x].to_numpy() for x in frame]
    return {
        name
        for name, values in zip(frame.columns.tolist(), columns, strict=True)
        if not (np.fmax.reduce(values) >= _INEXACT or np.fmin.reduce(values) <= -_INEXACT)
    }


def _lost_zeros(frame: pd.DataFrame, name: str, sample: list[str]) -> bool:
    """Codes have one width, so a shorter number may have lost its leading zeros."""
    if not (all(map(str.isdecimal, sample)) and len(widths := set(map(len, sample))) == 1):
        return False
    return widths != {1} and frame[name].min() < 10 ** (min(widths) - 1)
