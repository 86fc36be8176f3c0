"""Writing a command's folder of results."""

import re
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Self, TypeAlias

import pandas as pd
from matplotlib.figure import Figure

from evoann.plotting.style import SOFTWARE, save_figure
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


class FigureFolder:
    """Saves a page's figures as PNG and PDF, and at the end removes those of an earlier page."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.saved = folder, set[str]()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, fault: object, *_: object) -> None:
        for path in () if fault else list(self.folder.glob("*.png")):
            if path.stem not in self.saved and SOFTWARE.encode() in path.read_bytes()[:200]:
                path.unlink()
                path.with_suffix(".pdf").unlink(missing_ok=True)

    def add(self, figure: Figure, title: str) -> bytes:
        """Save `figure` under a name made from `title`. Returns the PNG."""
        stem = re.sub(r"[\W_]+", "-", title.lower()).strip("-")[:60] or "figure"
        names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
        self.saved.add(name := next(name for name in names if name not in self.saved))
        for kind in ("png", "pdf"):
            with atomic_path(self.folder / f"{name}.{kind}") as draft:
                save_figure(figure, draft, kind)
        return (self.folder / f"{name}.png").read_bytes()
