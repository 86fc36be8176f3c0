"""How to read a file. Every setting overrides a guess; most files need none."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from evoann.errors import InputError
from evoann.settings import settings

Kind = Literal["numeric", "categorical", "date", "text"]


def _as_tuple(value: object) -> object:
    return (value,) if isinstance(value, str | int | float) else value


def _as_texts(value: object) -> object:
    values = _as_tuple(value)
    return tuple(str(item) for item in values) if isinstance(values, list | tuple) else values


Columns = Annotated[tuple[str | int, ...], BeforeValidator(_as_tuple)]
"""Column names or 1-based numbers. A single one may stand alone."""


@settings
class ReadOptions:
    sheet: str | int | None = None
    """A workbook's sheet, by name or 1-based number. Default: the largest."""
    delimiter: str | None = None
    """The character between cells, or "tab", or "space" for runs of spaces. Default: guessed."""
    header: bool | None = None
    """Whether the table starts with column names. Default: guessed."""
    skip_rows: Annotated[int, Field(ge=0)] | None = None
    """Rows above the table. Default: titles, comments and blank rows are found."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. Default: the one that the file's numbers show."""
    thousands: Annotated[str, Field(max_length=1)] | None = None
    """The mark between groups of three digits. Default: guessed."""
    encoding: str | None = None
    """A text file's encoding. Default: UTF-8, UTF-16 or Windows-1252, whichever fits."""
    missing: Annotated[tuple[str, ...], BeforeValidator(_as_texts)] = ()
    """A further spelling of a missing value, such as -200. May repeat."""
    not_missing: Annotated[tuple[str, ...], BeforeValidator(_as_texts)] = ()
    """A usual spelling of a missing value that is a label here, such as NA. May repeat."""
    day_first: bool | None = None
    """Whether 01/02/2024 is the first of February. Default: what the file's dates show."""
    merge_labels: bool = True
    """Whether labels that differ only in letter case or a closing full stop are one."""
    tidy_rows: bool = True
    """Whether rows of totals, units or comments below the header are left out."""
    categorical: Columns = ()
    """A column to read as categories, by name or 1-based number. May repeat."""
    numeric: Columns = ()
    """A column to read as numbers, by name or 1-based number. May repeat."""
    ignore: Columns = ()
    """A column to leave out of training, by name or 1-based number. May repeat."""

    def __post_init__(self) -> None:
        if self.decimal and self.decimal == self.thousands:
            raise InputError("--decimal and --thousands must be different marks.")

    @property
    def decimal_mark(self) -> str | None:
        """The decimal mark that was given, or that the thousands mark implies."""
        return self.decimal or {",": ".", ".": ","}.get(self.thousands or "")


@dataclass(frozen=True)
class Request:
    """What a caller needs of a table, beside the user's options."""

    kinds: Mapping[str, Kind] = field(default_factory=dict)
    """A model's columns, in their order in training. Other columns cannot cause an error."""
    levels: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    every_row: bool = False
    """Whether blank rows and totals stay, since each row is to be answered."""
    cells: Collection[str] | None = ()
    """The columns to give as they are written too. None is all."""
