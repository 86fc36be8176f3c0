"""Where a command may write, and where it does without --out."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from evoann.errors import InputError

_TABLE_ENDINGS = (".csv", ".tsv", ".txt", ".data", ".dt", ".arff", ".xls", ".xlsx", ".ods")


def default_folder(name: str) -> Path:
    return Path("runs/results", re.sub(r"[^\w.+-]", "-", name).strip(".") or "-")


def choose_folder(
    out: Path | None, name: str, files: Sequence[str], inputs: Iterable[object]
) -> Path:
    """`out`, or else the first of NAME, NAME-2, ... in which none of `files` would be replaced."""
    from evoann.plotting.files import check_folder

    folder, number = out or default_folder(name), 1
    while not out and (folder.is_file() or any((folder / file).exists() for file in files)):
        number += 1
        folder = default_folder(f"{name}-{number}")
    check_folder(folder, files, inputs)
    _check_writable(folder)
    return folder


def check_model_file(out: Path) -> None:
    if out.is_dir():
        raise InputError(f"{out} is a folder. Give --out the name of a file.")
    if not out.exists():
        _check_writable(out.parent)
    elif out.suffix.lower() in _TABLE_ENDINGS:
        raise InputError(f"A model would overwrite the table {out}. Choose another --out.")


def _check_writable(folder: Path) -> None:
    """Before training, so that no work is lost to a path that could never be written."""
    nearest = next(path for path in (folder, *folder.resolve().parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"Cannot write in {nearest}. Choose another --out.")
