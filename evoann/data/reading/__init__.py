"""Reading a table from a file, and giving each of its columns a type."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from evoann.data.reading.read_options import ReadOptions
from evoann.docstrings import documented
from evoann.settings import grouped

if TYPE_CHECKING:
    from evoann import keywords

if TYPE_CHECKING:
    import pandas as pd


@documented(ReadOptions)
def read_table(
    path: str | os.PathLike[str], **options: Unpack["keywords.ReadTable"]
) -> "pd.DataFrame":
    """Read a table from a file, in the same way as every evoann command.

    The file may be delimited text such as CSV, a workbook (xlsx, xls, xlsb or ods), Parquet, JSON
    lines, ARFF or PROBEN1. Its content decides the format, and it may be inside a gzip or zip
    file. The delimiter, the header, the decimal mark and the order of day and month are guessed.
    Each guess is logged to the `evoann` logger, with the option that overrides it.

    Parameters
    ----------
    path : str or path-like
        The file, or a folder of partitioned Parquet files.

    Returns
    -------
    pandas.DataFrame
        The table. A column's dtype shows how it was understood: integers or floats for numbers,
        `category` for labels, `datetime64` for dates, and strings for free text. `attrs["notes"]`
        lists the guesses, and `attrs["units"]` the units that numbers were written with.

    Raises
    ------
    InputError
        If the file holds no table, a row has the wrong number of cells, or a cell is invalid or
        ambiguous. The message names the row and the remedy.

    Examples
    --------
    >>> import tempfile
    >>> from pathlib import Path
    >>> import evoann
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = Path(folder, "prices.csv")
    ...     _ = path.write_text("city;price\\nOslo;1.234,5\\nBern;-200\\nOslo;7,25\\n")
    ...     table = evoann.read_table(path, missing=-200)
    >>> table
       city    price
    0  Oslo  1234.50
    1  Bern      NaN
    2  Oslo     7.25
    >>> table.attrs["notes"][-1]
    'Numbers have a decimal comma (--decimal overrides).'
    """
    from evoann.data.reading.table import Request, read

    (reading,) = grouped(options, ReadOptions)
    return read(Path(path).expanduser(), reading, Request()).values
