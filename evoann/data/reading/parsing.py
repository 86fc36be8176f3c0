"""A text file's checked rows through pandas: numbers as numbers, where that loses nothing."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evoann.data.reading.cells import MISSING
from evoann.data.reading.layout import Layout
from evoann.data.reading.numerals import EXACT_DIGITS
from evoann.data.reading.records import CheckedRows
from evoann.errors import InputError

_NO_MARK = "\x01"
_WIDE = 500
# Before 3.1, pandas' default parser loses the last bits of a float. From 3.1 the option warns.
_IS_LOSSY = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
_PRECISION: dict[str, Any] = {"float_precision": "round_trip"} if _IS_LOSSY else {}


class Parser:
    """pandas reads the file itself or, if any row needs repair, a repaired copy in `scratch`."""

    def __init__(
        self, path: Path, encoding: str, delimiter: str, skip: int, layout: Layout, scratch: Path
    ) -> None:
        self.layout, self.delimiter = layout, delimiter
        self.source: dict[str, Any] = {"encoding": encoding, "skiprows": layout.start - 1}
        self.path = path
        with path.open(encoding=encoding) as stream:
            rows = CheckedRows(stream, delimiter, skip, layout)
            # pandas counts the rows above otherwise than we do if they hold a lone quotation mark.
            is_sound = not skip and not any(line.count('"') % 2 for line in rows.above)
            is_sound = is_sound and not any(was_repaired for _, was_repaired in rows)
        if not is_sound:
            self.path, self.source = scratch / "repaired", {}
            with path.open(encoding=encoding) as stream, self.path.open("wb") as copy:
                rows = CheckedRows(stream, delimiter, skip, layout)
                copy.writelines(block for block, _ in rows)
        self.index = pd.RangeIndex(layout.start, rows.number)
        self.index = self.index.drop(layout.skipped) if layout.skipped else self.index
        if self.index.empty:
            raise InputError("It has no rows of data.")

    def read(self, numbers: Mapping[int, list[str]], decimal: str) -> pd.DataFrame:
        """`numbers` holds the sample of each column that looks like plain numbers, by its place.

        With no `decimal` mark, only whole numbers are parsed, and the rest stay text.
        """
        places = range(len(self.layout.names))
        texts = {place: object for place in places if place not in numbers}
        options: dict[str, Any] = {
            "decimal": _NO_MARK if decimal in ("", self.delimiter) else decimal
        }
        dtypes: Any = dict.fromkeys(numbers, "float64") | texts
        options["na_values"] = dict.fromkeys(numbers, MISSING)
        if len(numbers) > _WIDE:  # Options by column are slow, so the texts get a second reading.
            options |= {"na_values": list(MISSING), "usecols": list(numbers), "low_memory": False}
            dtypes = "float64"
        try:
            frame = self._read_csv(dtype=dtypes, **options)
        except ValueError:  # A word among the numbers, further down.
            frame = self._read_csv(dtype=texts, **options | {"low_memory": False})
        columns = dict(zip(frame, _arrays(frame), strict=True))
        doubtful = [at for at, sample in numbers.items() if not _is_exact(columns[at], sample)]
        doubtful += [at for at in texts if at not in columns]
        frame = frame.copy().reindex(columns=places) if len(numbers) > _WIDE else frame
        frame.columns = pd.Index(self.layout.names)
        names = [self.layout.names[at] for at in doubtful]
        return frame.assign(**self.as_written(names)) if names else frame

    def as_written(self, names: Collection[str]) -> pd.DataFrame:
        places = {at: name for at, name in enumerate(self.layout.names) if name in names}
        return self._read_csv(dtype=object, usecols=list(places)).rename(columns=places)

    def _read_csv(self, **options: Any) -> pd.DataFrame:
        frame = pd.read_csv(
            self.path,
            sep=self.delimiter,
            header=None,
            names=range(len(self.layout.names)),
            keep_default_na=False,
            skip_blank_lines=False,
            compression=None,
            **_PRECISION,
            **self.source,
            **options,
        )
        if len(frame) != len(self.index):
            raise InputError("Its quotation marks leave its rows in doubt. Export it again.")
        frame.index = self.index
        return frame


def _arrays(frame: pd.DataFrame) -> Any:
    is_one_block = frame.shape[1] > _WIDE and set(frame.dtypes) == {np.dtype(float)}
    return frame.to_numpy().T if is_one_block else [column.values for _, column in frame.items()]


def _is_exact(values: Any, sample: list[str]) -> bool:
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
