"""A column's cells and its name."""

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
# Among numbers or dates any letter case will do, and so will words that could be labels elsewhere.
_MISSING_VALUES = {text.casefold() for text in MISSING} | {"none", "nil", "missing", "unknown"}

_INVISIBLE = re.compile("[\0\x1a\u200b\u200e\u200f\ufeff]")
_PROBE_SIZE = 200


class Stored(str):
    """The text of a number that was stored as one, so that its point is not in doubt."""


def tidy(value: Any) -> str:
    """A cell's text, without stray spaces and in one Unicode form."""
    if isinstance(value, str):
        if not value.isprintable():
            value = _INVISIBLE.sub("", value)
        text = unicodedata.normalize("NFC", " ".join(value.split()))
        return text[1:-1] if len(text) > 1 and text[0] == "'" == text[-1] else text
    if isinstance(value, numbers.Real | Decimal) and not isinstance(value, bool):
        return Stored(str(value).removesuffix(".0"))
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value)


def tidy_row(cells: Sequence[str]) -> list[str]:
    """`tidy` for each cell of a line of text. Most lines need nothing."""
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
    """`frame` with some of its columns replaced. Unlike `assign`, it suits thousands of them."""
    if columns.columns.empty:
        return frame.copy(deep=False)
    joined = pd.concat([frame.drop(columns=columns.columns), columns], axis=1)
    return joined.reindex(columns=frame.columns)


@dataclass(frozen=True)
class Cells:
    name: Any
    texts: list[str]
    codes: np.ndarray
    """For each row, its place in `texts`, or -1 where it is missing."""
    rows: pd.Index
    """The rows' numbers, for messages."""

    @classmethod
    def of(cls, column: pd.Series, rows: pd.Index) -> Self:
        try:
            codes, values = pd.factorize(column)
        except (TypeError, NotImplementedError):  # the second is Arrow's
            raise InputError(
                f"Column {shown(column.name)} holds lists or other containers. "
                "Give each cell one number or label."
            ) from None
        # Tidying makes some of the values equal.
        places: dict[str, int] = {}
        merged = [places.setdefault(tidy(value), len(places)) for value in values.tolist()]
        if len(places) < len(merged):
            codes = np.array([*merged, -1])[codes]
        return cls(column.name, list(places), codes, rows)

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes + 1, minlength=len(self.texts) + 1)[1:]

    def keep(self, wanted: Collection[bool]) -> Self:
        """The same column with the other texts missing."""
        mask = np.asarray(wanted, dtype=bool)
        if mask.all():
            return self
        places = np.append(np.where(mask, np.cumsum(mask) - 1, -1), -1)
        texts = [text for text, kept in zip(self.texts, wanted, strict=True) if kept]
        return replace(self, texts=texts, codes=places[self.codes])

    def without(self, markers: Collection[str]) -> Self:
        return self.keep([text not in markers for text in self.texts])

    def probe(self) -> list[str]:
        """Texts from rows all along the column: enough to rule a kind out cheaply."""
        codes = self.codes[self.codes >= 0]
        return [self.texts[code] for code in set(codes[:: len(codes) // _PROBE_SIZE + 1].tolist())]

    def spread(self, values: np.ndarray, missing: object) -> np.ndarray:
        """One value for each row, from one for each text."""
        return np.append(values, np.array([missing], dtype=values.dtype))[self.codes]

    def locate(self, marked: np.ndarray) -> str:
        """The start of a message about the first cell whose text is marked."""
        position = int(self.spread(marked, False).argmax())
        text = self.texts[self.codes[position]]
        return f"Row {self.rows[position]}, column {shown(self.name)}: {shown(text)}"


_NUMBERED = re.compile(r"column \d+")


def name_key(name: object) -> str:
    """What "Body Mass", "body_mass" and "bodyMass" share."""
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", str(name)).casefold())


def numbered(position: int) -> str:
    return f"column {position + 1}"


def are_numbered(names: Collection[str]) -> bool:
    return bool(names) and all(_NUMBERED.fullmatch(str(name)) for name in names)


def find_names(names: Sequence[Any], wanted: Iterable[Any]) -> list[Any]:
    """The names that `wanted` points to: exactly, by 1-based number, or but for case and spaces."""
    exact = {str(name): name for name in names}
    found = []
    for item in map(str, wanted):
        if item in exact:
            found.append(exact[item])
        elif item.isdecimal():
            if not 1 <= int(item) <= len(names):
                raise InputError(f"There is no column {item}. Count from 1 to {len(names)}.")
            found.append(names[int(item) - 1])
        elif len(alike := [name for name in names if name_key(name) == name_key(item)]) == 1:
            found.append(alike[0])
        else:
            raise unknown_name("column", item, exact)
    return list(dict.fromkeys(found))


def header_names(header: Sequence[str], expected: Collection[str], notes: list[str]) -> list[str]:
    """A distinct name for each column, spelt as in `expected` where it is one of those."""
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
                f"Column {position + 1} repeats the name {shown(first)}: it is {shown(name)}."
            )
        names[name] = None
    return list(names)
