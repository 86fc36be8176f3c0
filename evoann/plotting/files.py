"""Writing a command's folder of results."""

from collections.abc import Mapping
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from evoann.storage.archive import Archive, write_archive
from evoann.storage.writing import atomic_path, write_csv

Content: TypeAlias = str | bytes | pd.DataFrame | Archive | None


def write_files(folder: Path, files: Mapping[str, Content]) -> None:
    """Each file whole or not at all. None removes what an earlier result left under that name."""
    for name, content in files.items():
        path = folder / name
        match content:
            case None:
                path.unlink(missing_ok=True)
            case pd.DataFrame():
                write_csv(content, path)
            case Archive():
                write_archive(content, path)
            case _:
                with atomic_path(path) as draft:
                    draft.write_bytes(content.encode() if isinstance(content, str) else content)
