"""Parsing a text file's rows with pandas' C reader: numbers as numbers, where that is safe."""

import io
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evoann.data.reading import records
from evoann.data.reading.cells import MISSING
from evoann.data.reading.layout import Layout
from evoann.data.reading.numerals import EXACT_DIGITS, is_numeral
from evoann.errors import InputError

_NO_MARK = "\x01"


@dataclass
class Parser:
    path: Path
    encoding: str
    delimiter: str
    decimal: str
    """Empty if it is in doubt. Only whole numbers are then parsed, and the rest stay text."""
    skip: int
    layout: Layout

    def read(self, numbers: Mapping[int, list[str]]) -> pd.DataFrame:
        """`numbers` holds the sample of each column that looks like plain numbers, by its place."""
        layout = self.layout
        columns = self._at_once(numbers) or self._by_block(range(len(layout.names)), numbers)
        if doubtful := [p for p, sample in numbers.items() if not _is_exact(columns[p], sample)]:
            columns |= self._by_block(doubtful, ())
        count = len(columns[0]) + len(layout.skipped)
        index = pd.RangeIndex(layout.start, layout.start + count)
        index = index.drop(layout.skipped) if layout.skipped else index
        # Left to itself, pandas would copy each column of objects into its own type for text.
        parts = (
            pd.Series(column, index, object, copy=False) if column.dtype == object else column
            for column in columns.values()
        )
        return pd.DataFrame(dict(zip(layout.names, parts, strict=True)), index, copy=False)

    def _at_once(self, numbers: Collection[int]) -> dict[int, Any] | None:
        """A large file that needs no repair, which pandas can then read in parallel."""
        is_large = self.path.stat().st_size > records.block_size(self.layout)
        if not (is_large and self.delimiter != " " and self._count_if_plain(blocks=1)):
            return None
        dtypes = dict.fromkeys(numbers, "float64")
        for place in set(range(len(self.layout.names))).difference(numbers):
            texts = [row.cells[place] for row in self.layout.sample if place < len(row.cells)]
            dtypes[place] = "category" if _are_repeated_words(texts) else "object"
        try:
            frame = self._read_csv(
                self.path,
                numbers,
                dtype=dtypes,
                skiprows=self.layout.start - 1,
                encoding=self.encoding,
                compression=None,
            )
        except ValueError:
            return None
        labels = (frame[place].cat.categories for place in dtypes if dtypes[place] == "category")
        if any(levels.inferred_type != "string" for levels in labels):
            return None
        has_preamble = self.layout.start > 1 + any(self.layout.header)
        is_doubtful = has_preamble or not numbers or _may_hide_faults(frame)
        if is_doubtful and self._count_if_plain() != len(frame):
            return None
        return {place: column.values for place, column in frame.items()}

    def _count_if_plain(self, blocks: int | None = None) -> int:
        with self._rows() as rows:
            return rows.count_if_plain(blocks)

    def _by_block(self, places: Collection[int], numbers: Collection[int]) -> dict[int, Any]:
        parts: dict[int, list[np.ndarray]] = {place: [] for place in places}
        with self._rows() as rows:
            for block in rows:
                frame = self._read_csv(
                    io.BytesIO(block),
                    numbers,
                    dtype={place: object for place in places if place not in numbers},
                    usecols=places,
                    skipinitialspace=records.has_spaced_quotes(block),
                    low_memory=False,
                )
                for place, column in frame.items():
                    dtype = object if column.dtype.kind == "b" else None
                    parts[place].append(column.to_numpy(dtype))
        if not any(parts.values()):
            raise InputError("It has no rows of data.")
        return {place: np.concatenate(parts.pop(place)) for place in places}

    @contextmanager
    def _rows(self) -> Iterator[records.CheckedRows]:
        with self.path.open(encoding=self.encoding) as stream:
            yield records.CheckedRows(stream, self.delimiter, self.skip, self.layout)

    def _read_csv(self, source: Any, numbers: Collection[int], **options: Any) -> pd.DataFrame:
        seen = MISSING.intersection(cell for row in self.layout.sample for cell in row.cells)
        return pd.read_csv(
            source,
            sep=self.delimiter,
            header=None,
            names=range(len(self.layout.names)),
            na_values=dict.fromkeys(numbers, seen | {"", "NA"}),
            keep_default_na=False,
            decimal=_NO_MARK if self.decimal in ("", self.delimiter) else self.decimal,
            skip_blank_lines=False,
            **options,
        )


def _are_repeated_words(texts: list[str]) -> bool:
    """Such a column is cheapest as categories. pandas would make 7 of 007 in others."""
    words = {text for text in texts if text.casefold() not in ("true", "false")}
    return 0 < 2 * len(words) < len(texts) and not any(map(is_numeral, words))


def _may_hide_faults(frame: pd.DataFrame) -> bool:
    """pandas refuses long rows and words among numbers. Other faults leave one of these traces."""
    last = frame.iloc[:, -1]
    if last.hasnans or (last.dtype.kind == "O" and last.isin(["", " "]).any()):
        return True
    for _, column in frame.select_dtypes(exclude="number").items():
        texts = column.cat.categories if column.dtype == "category" else column
        if "\n" in (text := "".join(texts.tolist())) or '"' in text:
            return True
    return False


def _is_exact(values: np.ndarray, sample: list[str]) -> bool:
    """Whether the rest of a column was as plain as its sample, so that parsing it lost nothing."""
    if values.dtype.kind not in "if":
        return False
    low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    if max(-low, high) >= 10**EXACT_DIGITS:
        return False
    # Codes have one width, so a shorter number may have lost its leading zeros.
    widths = set(map(len, sample))
    is_even = len(widths) == 1 and all(map(str.isdecimal, sample)) and widths != {1}
    return not (is_even and low < 10 ** (min(widths) - 1))
