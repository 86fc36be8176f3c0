"""The text of cells and column names: cleaning it, comparing it, and quoting it in messages.

`Cells` holds a column as its distinct texts, so that each text is examined only once.
"""

import datetime
import numbers
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from evoann.errors import InputError, unknown_name

MISSING = frozenset({
    "", "?", "NA", "na", "N/A", "n/a", "N/a", "N.A.", "n.a.", "NaN", "nan", "NAN", "-nan", "NaT",
    "NULL", "null", "Null", "<NA>", "\\N", "-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "..",
    "#N/A", "#NA", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!",
})  # fmt: skip
# In a column of numbers or dates, case is ignored, and these further words also mean "missing".
_MISSING_VALUES = {text.casefold() for text in MISSING} | {"none", "nil", "missing", "unknown"}

EXACT_DIGITS = 15
"""A float64 holds every integer of this many digits. Longer ones are kept as text."""
EXACT_LIMIT = 10**EXACT_DIGITS

_INVISIBLE = re.compile("[\0\x1a\u200b\u200e\u200f\ufeff]")
_PROBE_SIZE = 200


class Stored(str):
    """The text of a value that the file stored as a number. Its "." is always a decimal point."""


def tidy(value: Any) -> str:
    """A cell as NFC text, without invisible characters, extra spaces or enclosing apostrophes."""
    if isinstance(value, str):
        if not value.isprintable():
            value = _INVISIBLE.sub("", value)
        text = unicodedata.normalize("NFC", " ".join(value.split()))
        return text[1:-1] if len(text) > 1 and text[0] == "'" == text[-1] else text
    if isinstance(value, numbers.Real | Decimal) and not isinstance(value, bool):
        text = str(value).removesuffix(".0")
        is_long_integer = len(text) > EXACT_DIGITS and text.lstrip("-").isdecimal()
        return text if is_long_integer and not isinstance(value, float) else Stored(text)
    if isinstance(value, datetime.timedelta):
        sign = "-" if value.days < 0 else ""
        minutes, seconds = divmod(round(abs(value.total_seconds()), 3), 60)
        clock = f"{sign}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
        return clock.removesuffix(".000")
    return str(value)


def tidy_row(cells: Sequence[str]) -> list[str]:
    """Apply `tidy` to each cell of a row, after one quick test of whether any cell needs it."""
    text = "".join(cells)
    is_tidy = text.isascii() and text.isprintable() and " " not in text and "'" not in text
    return list(cells if is_tidy else map(tidy, cells))


def lacks_value(text: str) -> bool:
    """Whether `text` means "missing" in a column of numbers or dates."""
    return text.casefold() in _MISSING_VALUES


def shown(text: object) -> str:
    """A cell or a name, quoted and kept short for a message."""
    text = str(text)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(items: Iterable[object], most: int = 5) -> str:
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def with_columns(frame: pd.DataFrame, columns: pd.DataFrame) -> pd.DataFrame:
    """`frame` with some columns replaced. Unlike `assign`, it is fast for thousands of columns."""
    if columns.columns.empty:
        return frame.copy(deep=False)
    joined = pd.concat([frame.drop(columns=columns.columns), columns], axis=1)
    return joined.reindex(columns=frame.columns)


@dataclass(frozen=True)
class Cells:
    """A column, stored as its distinct tidied texts and one code for each row."""

    name: Any
    texts: list[str]
    codes: np.ndarray
    """For each row, the index of its text in `texts`, or -1 if the cell is missing."""
    rows: pd.Index
    """The rows' numbers, for messages."""

    @classmethod
    def of(cls, column: pd.Series, rows: pd.Index) -> Self:
        try:
            codes, values = pd.factorize(column)
        except (TypeError, NotImplementedError):  # Arrow raises the second.
            raise InputError(
                f"Column {shown(column.name)} holds lists or other containers. "
                "Give each cell one number or label."
            ) from None
        # Values that differed, such as "a" and "a ", may be equal once they are tidied.
        places: dict[str, int] = {}
        merged = [places.setdefault(tidy(value), len(places)) for value in values.tolist()]
        if len(places) < len(merged):
            codes = np.array([*merged, -1])[codes]
        return cls(column.name, list(places), codes, rows)

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes + 1, minlength=len(self.texts) + 1)[1:]

    def keep(self, wanted: Collection[bool]) -> Self:
        """The same column, in which each text whose entry in `wanted` is false is missing."""
        mask = np.asarray(wanted, dtype=bool)
        if mask.all():
            return self
        places = np.append(np.where(mask, np.cumsum(mask) - 1, -1), -1)
        texts = [text for text, kept in zip(self.texts, wanted, strict=True) if kept]
        return replace(self, texts=texts, codes=places[self.codes])

    def without(self, markers: Collection[str]) -> Self:
        return self.keep([text not in markers for text in self.texts])

    def probe(self) -> list[str]:
        """The texts of up to 200 evenly spaced rows, for a quick test of the column's kind."""
        codes = self.codes[self.codes >= 0]
        return [self.texts[code] for code in set(codes[:: len(codes) // _PROBE_SIZE + 1].tolist())]

    def spread(self, values: np.ndarray, missing: object) -> np.ndarray:
        """Expand one value for each distinct text into one value for each row."""
        return np.append(values, np.array([missing], dtype=values.dtype))[self.codes]

    def locate(self, marked: np.ndarray) -> str:
        """Name the row, column and text of the first cell whose text is true in `marked`."""
        position = int(self.spread(marked, False).argmax())
        text = self.texts[self.codes[position]]
        return f"Row {self.rows[position]}, column {shown(self.name)}: {shown(text)}"


_NUMBERED = re.compile(r"column \d+")


def name_key(name: object) -> str:
    """A key that ignores case, spaces and underscores, so "Body Mass" matches "body_mass"."""
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", str(name)).casefold())


def numbered(position: int) -> str:
    return f"column {position + 1}"


def are_numbered(names: Collection[str]) -> bool:
    return bool(names) and all(_NUMBERED.fullmatch(str(name)) for name in names)


def find_names(names: Sequence[Any], wanted: Iterable[Any]) -> list[Any]:
    """Look up each wanted column by exact name, then by 1-based number, then by `name_key`."""
    exact = {str(name): name for name in names}
    found = []
    for item in map(str, wanted):
        if item in exact:
            found.append(exact[item])
        elif item.isdecimal():
            if not 1 <= int(item) <= len(names):
                raise InputError(f"There is no column {item}. Numbers run from 1 to {len(names)}.")
            found.append(names[int(item) - 1])
        elif len(alike := [name for name in names if name_key(name) == name_key(item)]) == 1:
            found.append(alike[0])
        else:
            raise unknown_name("column", item, exact)
    return list(dict.fromkeys(found))


def header_names(header: Sequence[str], expected: Collection[str], notes: list[str]) -> list[str]:
    """Give each column a distinct name. A name that matches one in `expected` is spelled alike."""
    taken = set(header)
    spelling = {name_key(name): name for name in expected if name not in taken}
    names: dict[str, None] = {}
    for position, text in enumerate(header):
        name = first = str(text) or numbered(position)
        if name not in expected:
            name = first = spelling.pop(name_key(name), name)
        copy = 1
        while name in names or (copy > 1 and name in taken):
            copy += 1
            name = f"{first} ({copy})"
        if copy > 1:
            notes.append(
                f"Column {position + 1} repeats the name {shown(first)}, "
                f"so it is named {shown(name)}."
            )
        names[name] = None
    return list(names)
