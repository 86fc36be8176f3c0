"""Where a command may write: it replaces nothing but an earlier result of the same kind."""

import logging
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from evoann.errors import InputError

log = logging.getLogger(__name__)

# How each kind of file that evoann writes begins. A file is recognised by this, not by its suffix.
_SIGNATURES = {
    "model": rb'(?s)PK\x03\x04.{26}evoann\.json\{"version": \d+, "kind": "(?!checkpoint)',
    "animation": rb"(?s)GIF89a.*\xfe\x06evoann",
    "ONNX graph": rb"(?s)\x08.\x12\x06evoann",
    "table of predictions": rb"(.*,)?\"?prediction(_.*|,(rule|map_row|probability_).*)?\n",
    ".html": rb'(?s).*<meta name="generator" content="evoann ',
    ".sqlite": rb"(?s)SQLite format 3\x00.{52}evoa",
}


def default_folders(name: str) -> Iterator[Path]:
    """runs/results/NAME, NAME-2, and so on."""
    stem = re.sub(r"[^\w.+-]", "-", name).strip(".") or "-"
    return (Path("runs/results", f"{stem}-{n}" if n > 1 else stem) for n in count(1))


def free_folder(name: str, files: Sequence[str]) -> Path:
    """The first default folder in which none of `files` would be replaced."""
    return next(
        folder
        for folder in default_folders(name)
        if not (folder.is_file() or any((folder / file).exists() for file in files))
    )


def check_file(path: Path, kind: str, inputs: Iterable[object] = ()) -> None:
    """Raise InputError unless `path` is free, or holds an earlier result of this `kind`."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give --out the name of a file.")
    refuse_inputs([path], inputs)
    if not path.exists():
        _check_writable(path.parent)
    elif path.is_file() and not _begins_with(path, _SIGNATURES[kind]):
        raise InputError(
            f"{path} would be overwritten. evoann replaces only its own earlier {kind}, and this "
            "file is something else. Move it, or choose another --out."
        )


def check_folder(folder: Path, names: Sequence[str], inputs: Iterable[object] = ()) -> None:
    """Like `check_file`, for all the files of one result.

    If evoann wrote the first of `names`, the others are taken to belong to the same result.
    """
    if folder.is_file():
        raise InputError(f"{folder} is a file. Give --out the name of a folder.")
    paths = [folder / name for name in names]
    refuse_inputs(paths, inputs)
    _check_writable(folder)
    if not (paths[0].is_file() and _begins_with(paths[0], _SIGNATURES[paths[0].suffix])):
        existing = [path for path in paths if path.exists()]
        if existing:
            raise InputError(
                f"{existing[0]} would be overwritten, and it is not part of an earlier result. "
                "Move it, or choose another --out."
            )


def refuse_inputs(outputs: Iterable[object], inputs: Iterable[object]) -> None:
    """Raise InputError if an output is the same file as an input. Non-files are ignored."""
    sources = _files(inputs)
    for output in _files(outputs):
        if any(output.samefile(source) for source in sources):
            raise InputError(f"Writing {output} would overwrite an input. Choose another --out.")


@contextmanager
def holding(folder: Path, name: str = "") -> Iterator[None]:
    """Lock `folder`, or the file `name` in it. If another run has the lock, wait for it.

    The folder is made if it does not exist.
    """
    from filelock import FileLock, Timeout

    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / (f".{name}.lock" if name else ".lock"))
    try:
        held = lock.acquire(timeout=0.2)
    except Timeout:
        log.warning("Another run is using %s. Waiting for it to end.", folder / name)
        held = lock.acquire()
    with held:
        yield


def _begins_with(path: Path, signature: bytes) -> bool:
    """Also true of an empty file, which is safe to overwrite."""
    with path.open("rb") as stream:
        head = stream.read(1 << 16)
    return not head or bool(re.match(signature, head))


def _files(candidates: Iterable[object]) -> list[Path]:
    paths = (Path(item) for item in candidates if isinstance(item, str | os.PathLike))
    return [path for path in paths if path.is_file()]


def _check_writable(folder: Path) -> None:
    """Called before training, so that no work is lost to a path that cannot be written."""
    nearest = next(path for path in (folder, *folder.resolve().parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"Cannot write in {nearest}. Choose another --out.")
