"""What the reader of each format hands on."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from evoann.data.reading.cells import listed
from evoann.data.reading.inference import Kind
from evoann.data.reading.layout import Layout


@dataclass
class RawTable:
    frame: pd.DataFrame
    """Numbers where that is certain, and cells otherwise. The index holds the rows' numbers."""
    attrs: dict[str, Any] = field(default_factory=dict)
    kinds: dict[str, Kind] = field(default_factory=dict)
    """The kinds that the format declares."""
    labels: dict[str, list[str]] = field(default_factory=dict)
    """The labels that it declares, which are then never taken for missing or for each other."""
    marks: set[str] = field(default_factory=set)
    """The decimal marks seen in the columns that are numbers already."""
    point_is_usual: bool = True
    has_dtypes: bool = False
    """Whether its columns are typed as a DataFrame's are."""
    as_written: Callable[[list[str]], pd.DataFrame] | None = None
    """The cells of some columns, where `frame` has parsed them."""
    headings: dict[str, str] = field(default_factory=dict)


def without_padding(
    frame: pd.DataFrame, layout: Layout, keep: Collection[str], notes: list[str]
) -> pd.DataFrame:
    """Drop columns with neither name nor content, and tell of the rows that were passed by."""
    if layout.remarks:
        notes.append(
            f"Skipped the remarks in row {listed(layout.remarks)} (--no-tidy-rows overrides)."
        )
    empty = []
    for text, name in reversed(list(zip(layout.header, layout.names, strict=True))):
        if not text and name not in keep and _is_empty(frame[name]):
            empty.append(name)
        elif not any(layout.header):
            break  # Without a header, columns are known by their place.
    return frame.drop(columns=empty) if empty else frame


def _is_empty(column: pd.Series) -> bool:
    return not any(str(cell).strip() for cell in column.dropna())
