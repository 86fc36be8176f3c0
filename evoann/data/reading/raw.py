"""What the reader of each format is asked for, and what it hands on."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pandas as pd

from evoann.data.reading.inference import Kind

if TYPE_CHECKING:
    from evoann.data.reading.layout import Layout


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


@dataclass
class RawTable:
    frame: pd.DataFrame
    """Numbers where that is certain, and cells otherwise. The index holds the rows' numbers."""
    layout: "Layout | None" = None
    """Where the table was found, in a format that may also hold titles, remarks and totals."""
    attrs: dict[str, Any] = field(default_factory=dict)
    declared: Collection[str] = ()
    """The columns whose labels the format lists."""
    marks: set[str] = field(default_factory=set)
    """The decimal marks seen in the columns that are numbers already."""
    point_is_usual: bool = True
    has_dtypes: bool = False
    """Whether its columns are typed as a DataFrame's are."""
    as_written: Callable[[list[str]], pd.DataFrame] | None = None
    """The cells of some columns, where `frame` has parsed them."""
