"""Reading a table from a file, as people really save it."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evoann.data.reading.options import ReadOptions

if TYPE_CHECKING:
    import pandas as pd

    from evoann.data.reading.inference import Kind


def read_table(path: str | os.PathLike[str], **options: Any) -> "pd.DataFrame":
    """Read delimited text, a workbook, ARFF or PROBEN1. `options` are those of `ReadOptions`.

    Each column's dtype carries its kind: numbers, category, datetime64, or str for free text.
    Every guess is logged, and kept in `attrs["notes"]`.
    """
    return read_file(path, ReadOptions(**options))


def read_file(
    path: str | os.PathLike[str],
    options: ReadOptions | None = None,
    kinds: "Mapping[str, Kind] | None" = None,
    levels: Mapping[str, Sequence[Any]] | None = None,
) -> "pd.DataFrame":
    """Read a table as a model's training table was read, however few rows it has.

    `kinds` holds the model's columns in their order in training, and `levels` the labels of the
    categorical ones. Other columns cannot cause an error.
    """
    from evoann.data.reading.table import read

    return read(Path(path).expanduser(), options or ReadOptions(), kinds or {}, levels or {})
