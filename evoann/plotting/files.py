"""Writing a command's folder of results."""

from collections.abc import Mapping
from pathlib import Path
from typing import TypeAlias

import pandas as pd
from matplotlib.figure import Figure

from evoann.plotting.style import save_figure
from evoann.storage.archive import Archive, write_archive
from evoann.storage.writing import atomic_path, write_csv

Content: TypeAlias = str | pd.DataFrame | Figure | Archive | None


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
            case Figure():
                with atomic_path(path) as draft:
                    save_figure(content, draft, "png")
            case str():
                with atomic_path(path) as draft:
                    draft.write_text(content, encoding="utf-8", newline="")
