"""Reading a table from a file, as people really save it."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evoann.data.reading.read_options import ReadOptions

if TYPE_CHECKING:
    import pandas as pd


def read_table(path: str | os.PathLike[str], **options: Any) -> "pd.DataFrame":
    """Read delimited text, a workbook, Parquet, JSON lines, ARFF or PROBEN1, packed or not.

    `options` are those of `ReadOptions`. Each column's dtype carries its kind: numbers, category,
    datetime64, or text. Every guess is logged, and kept in `attrs["notes"]`.
    """
    from evoann.data.reading.table import Request, read

    return read(Path(path).expanduser(), ReadOptions(**options), Request()).values
