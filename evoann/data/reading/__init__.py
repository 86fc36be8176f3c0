"""Reading a table from a file, as people really save it."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from evoann.data.reading.options import ReadOptions

if TYPE_CHECKING:
    import pandas as pd

    from evoann.data.kinds import Kind


def read_table(path: str | os.PathLike[str], **options: Any) -> "pd.DataFrame":
    """Read a table. `options` are the fields of `ReadOptions`."""
    return read_file(path, ReadOptions(**options))


def read_file(
    path: str | os.PathLike[str],
    options: ReadOptions | None = None,
    kinds: "Mapping[str, Kind] | None" = None,
) -> "pd.DataFrame":
    """Read a table, giving the columns named in `kinds` the kind that they had in training."""
    import pandas as pd

    from evoann.data.kinds import conform, type_columns

    options = options or ReadOptions()
    frame = type_columns(pd.read_csv(path), options.categorical, options.numeric)
    for name, kind in (kinds or {}).items():
        if name in frame:
            frame[name] = conform(frame[name], kind)
    frame.attrs["notes"] = []
    return frame
