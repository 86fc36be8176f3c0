"""What the user and the caller can ask of the reader. Most files need no options."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from evoann.errors import InputError
from evoann.settings import settings

Kind = Literal["numeric", "categorical", "date", "text"]


def _as_tuple(value: str | int | Sequence[str | int]) -> object:
    return (value,) if isinstance(value, str | int | float) else value


def _as_texts(value: str | float | Sequence[str | float]) -> object:
    values = (value,) if isinstance(value, str | int | float) else value
    return tuple(str(item) for item in values) if isinstance(values, list | tuple) else values


Columns = Annotated[tuple[str | int, ...], BeforeValidator(_as_tuple)]
"""Column names or 1-based numbers. A single name or number need not be in a list."""


@settings
class ReadOptions:
    """How to read a file. Each option overrides a guess."""

    sheet: str | int | None = None
    """The workbook's sheet to read, by name or 1-based number. By default, the largest."""
    delimiter: str | None = None
    """The character between cells, or "tab", or "space" for runs of spaces. Guessed by default."""
    header: bool | None = None
    """Whether the table's first row holds the column names. Guessed by default."""
    skip_rows: Annotated[int, Field(ge=0)] | None = None
    """How many rows to skip above the table. By default, titles and comments are skipped."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark in numbers. By default, the one that the file's numbers show."""
    thousands: Annotated[str, Field(max_length=1)] | None = None
    """The character between groups of three digits, as in 1,000. Guessed by default."""
    encoding: str | None = None
    """The encoding of a text file. By default, UTF-8, UTF-16 or Windows-1252, whichever fits."""
    missing: Annotated[tuple[str, ...], BeforeValidator(_as_texts)] = ()
    """Values to read as missing, such as -200, besides the usual ones such as NA and ?."""
    not_missing: Annotated[tuple[str, ...], BeforeValidator(_as_texts)] = ()
    """Values to keep as labels although they usually mean missing, such as NA."""
    day_first: bool | None = None
    """Whether 01/02/2024 is 1 February, not 2 January. By default, the file's dates decide."""
    merge_labels: bool = True
    """Whether to merge labels that differ only in letter case or a final full stop."""
    tidy_rows: bool = True
    """Whether to leave out rows of totals, units or comments below the header."""
    categorical: Columns = ()
    """Columns to read as categories, by name or 1-based number."""
    numeric: Columns = ()
    """Columns to read as numbers, by name or 1-based number."""
    ignore: Columns = ()
    """Columns to leave out of training, by name or 1-based number."""

    def __post_init__(self) -> None:
        if self.decimal and self.decimal == self.thousands:
            raise InputError("--decimal and --thousands must be different marks.")

    @property
    def decimal_mark(self) -> str | None:
        """The decimal mark that was given, or that the thousands mark implies."""
        return self.decimal or {",": ".", ".": ","}.get(self.thousands or "")


@dataclass(frozen=True)
class Request:
    """What the calling code needs from a table, such as the columns that a model was trained on."""

    kinds: Mapping[str, Kind] = field(default_factory=dict)
    """The kind of each column of a model, in training order. Other columns may be invalid."""
    levels: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """The labels that each categorical column had in training."""
    every_row: bool = False
    """Whether to keep blank rows and totals, so that every row of the file gets a prediction."""
    cells: Collection[str] | None = ()
    """The columns whose original cells are also returned. None means all columns."""
