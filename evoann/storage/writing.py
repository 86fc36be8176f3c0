"""Writing files: all or nothing, and safe to open in a spreadsheet."""

import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING

from evoann.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

# A spreadsheet treats a cell that starts with =, +, - or @ as a formula. A sign before a number or
# plain words, as in "-5 kg", is harmless: it can call no function and read no cell.
_HARMLESS = r"[+-]+([$€£]?[\d.,]+([eE][+-]?\d+)? ?(%|[^\W\d]+)?|[^\W\d]+( [^\W\d]+)*)?\Z"
_FORMULA = re.compile(rf"(?!{_HARMLESS})(\s*[=+\-@]|[\t\r])")


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary path with the same suffix, which replaces `path` once the block succeeds."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file to write.")
    if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
        yield path
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{secrets.token_hex(8)}{path.suffix}")
    try:
        yield temporary
        if path.exists():
            temporary.chmod(path.stat().st_mode)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_csv(frame: "pd.DataFrame", destination: str | os.PathLike[str] | IO[str]) -> None:
    """Write `frame` without its index. Text that looks like a formula gains an apostrophe."""
    import numpy as np
    import pandas as pd

    safe, texts = frame, [at for at, x in enumerate(frame.dtypes) if x.kind not in "biufmM"]
    if texts:
        cells = frame.iloc[:, texts].to_numpy(object, copy=True)
        known = ~pd.isna(cells)
        cells[known] = list(map(_as_text_cell, cells[known]))
        others = np.setdiff1d(np.arange(frame.shape[1]), texts)
        parts = [pd.DataFrame(cells, frame.index, dtype=object)]
        if len(others):
            parts.append(frame.iloc[:, others])
        safe = pd.concat(parts, axis=1).iloc[:, np.argsort([*texts, *others])]
    names = [_as_text_cell(str(name)) for name in frame.columns]
    if isinstance(destination, str | os.PathLike):
        with atomic_path(destination) as temporary:
            safe.to_csv(temporary, index=False, header=names, lineterminator="\n")
    else:
        safe.to_csv(destination, index=False, header=names, lineterminator="\n")


def _as_text_cell(value: object) -> str:
    # A bare carriage return is written unquoted, and would start a row of its own.
    text = str(value).replace("\r\n", "\n").replace("\r", "\n")
    return f"'{text}" if _FORMULA.match(str(value)) else text
