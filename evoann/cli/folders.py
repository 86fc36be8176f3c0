"""Where a command writes when it is given a folder as --out, or none."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from evoann.errors import InputError


def default_folder(name: str) -> Path:
    return Path("runs/results", re.sub(r"[^\w.+-]", "-", name).strip(".") or "-")


def choose_folder(
    out: Path | None, name: str, files: Sequence[str], inputs: Iterable[object]
) -> Path:
    """`out`, or else the first of NAME, NAME-2, ... in which none of `files` would be replaced."""
    from evoann.report.files import check_folder

    folder, number = out or default_folder(name), 1
    while not out and (folder.is_file() or any((folder / file).exists() for file in files)):
        number += 1
        folder = default_folder(f"{name}-{number}")
    check_folder(folder, files, inputs)
    check_writable(folder)
    return folder


def check_writable(folder: Path) -> None:
    """Call it before training, so that no work is lost to a path that could never be written."""
    nearest = next(path for path in (folder, *folder.resolve().parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"Cannot write in {nearest}. Choose another --out.")
