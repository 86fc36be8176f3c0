"""A command's folder of results: whether it may be written, and writing it."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import pandas as pd
from matplotlib.figure import Figure

from evoann.errors import InputError
from evoann.plotting.style import save_figure
from evoann.storage.archive import Archive, write_archive
from evoann.storage.writing import atomic_path, refuse_overwrite, write_csv

Content: TypeAlias = str | pd.DataFrame | Figure | Archive | None


def check_folder(folder: Path, names: Sequence[str], inputs: Iterable[object]) -> None:
    """Only an earlier result may be replaced. It is known by its page, the first of `names`."""
    if folder.is_file():
        raise InputError(f"{folder} is a file. Give --out the name of a folder.")
    refuse_overwrite([folder / name for name in names], inputs)
    present = [name for name in names if (folder / name).exists()]
    if present and names[0] not in present:
        raise InputError(
            f"{folder / present[0]} would be overwritten, and is no part of an earlier result. "
            "Move it, or choose another --out."
        )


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
