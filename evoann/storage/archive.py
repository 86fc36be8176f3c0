"""The format of models and checkpoints: a zip of JSON and .npy files. Reading it runs no code."""

import io
import json
import math
import os
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any, TypeVar

import numpy as np
from pydantic import TypeAdapter

from evoann.errors import InputError
from evoann.storage.writing import atomic_path

FORMAT_VERSION = 3
_MANIFEST = "evoann.json"
_adapter: Callable[[type], TypeAdapter] = cache(TypeAdapter)

T = TypeVar("T")
PathOrStream = str | os.PathLike[str] | IO[bytes]


class NewerFormatError(InputError):
    """The file is intact, but only a later version of evoann can read it."""


@dataclass(frozen=True)
class Archive:
    """What a file holds: its kind, plain JSON values, and named arrays of numbers."""

    kind: str
    meta: dict[str, Any]
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    version: int = FORMAT_VERSION


def write_archive(archive: Archive, destination: PathOrStream) -> None:
    """Write `archive`. A path is replaced whole or not at all; equal archives give equal bytes."""
    if isinstance(destination, str | os.PathLike):
        with atomic_path(Path(destination)) as draft, draft.open("wb") as stream:
            write_archive(archive, stream)
        return
    manifest = {"version": FORMAT_VERSION, "kind": archive.kind, "meta": archive.meta}
    with zipfile.ZipFile(destination, "w") as bundle:
        bundle.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest, default=_plain))
        for name, array in archive.arrays.items():
            buffer = io.BytesIO()
            np.lib.format.write_array(buffer, np.asarray(array), (1, 0), allow_pickle=False)
            bundle.writestr(zipfile.ZipInfo(f"{name}.npy"), buffer.getvalue())


def read_archive(source: PathOrStream) -> Archive:
    """Read what `write_archive` wrote. A damaged, foreign or newer file raises InputError."""
    if isinstance(source, str | os.PathLike):
        with Path(source).open("rb") as stream:
            return read_archive(stream)
    name = name_of(source)
    size = source.seek(0, os.SEEK_END)
    with refusing_damage(name), zipfile.ZipFile(source) as bundle:
        members = bundle.infolist()
        # evoann never compresses, so a real file never unpacks to more than its own size.
        packed = any(member.compress_type != zipfile.ZIP_STORED for member in members)
        if packed or sum(member.compress_size for member in members) > size:
            raise ValueError("it is another kind of zip file")
        manifest = json.loads(bundle.read(_MANIFEST))
        if manifest["version"] > FORMAT_VERSION:
            raise NewerFormatError(
                f"{name} has format version {manifest['version']}, and this evoann reads up to "
                f"version {FORMAT_VERSION}. Upgrade evoann."
            )
        arrays = {
            member.filename.removesuffix(".npy"): _parse_array(bundle.read(member))
            for member in members
            if member.filename != _MANIFEST
        }
        return Archive(str(manifest["kind"]), dict(manifest["meta"]), arrays, manifest["version"])


def restored(cls: type[T], stored: object) -> T:
    """A dataclass from its stored fields, which must have the types that it declares."""
    return _adapter(cls).validate_python(stored)


def name_of(source: PathOrStream) -> str:
    is_path = isinstance(source, str | os.PathLike)
    return str(source if is_path else getattr(source, "name", "The file"))


@contextmanager
def refusing_damage(name: str) -> Iterator[None]:
    """Turn the errors that malformed content causes, while it is unpacked, into one InputError."""
    try:
        yield
    except NewerFormatError:
        raise
    except (
        *(zipfile.BadZipFile, OSError, EOFError, RuntimeError, SyntaxError, TokenError),
        *(ValueError, TypeError, LookupError, AttributeError, ArithmeticError),
    ) as error:
        cause = str(error).partition("\n")[0][:200].rstrip(".")
        raise InputError(
            f"{name} is damaged, or was not written by evoann ({cause}). "
            "Use another copy, or make it again."
        ) from None


def _parse_array(content: bytes) -> np.ndarray:
    """Read a .npy file. Unlike `numpy.load`, it does not trust the header's size to allocate."""
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.hasobject or math.prod(shape) * dtype.itemsize != len(content) - stream.tell():
        raise ValueError("an array does not match its header")
    flat = np.frombuffer(content, dtype, offset=stream.tell())
    return flat.reshape(shape, order="F" if fortran_order else "C").copy()


def _plain(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} cannot be stored in an archive")
