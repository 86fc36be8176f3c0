"""How functions are compiled, and where the machine code is kept between runs."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from platformdirs import user_cache_path

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


@cache
def cache_folder() -> Path | None:
    """A writable folder for this version of the shared kernels, or None if there is none.

    numba notices a change only in a kernel's own file, so the folder is named after every file
    that a kernel may call into.
    """
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    root = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("evoann"))
    folder = root / f"kernels-{hashlib.sha256(sources).hexdigest()[:16]}"
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder if os.access(folder, os.W_OK) else None


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    folder = cache_folder()
    config: Any = numba.config
    callers_folder, config.CACHE_DIR = config.CACHE_DIR, str(folder)
    try:
        return numba.njit(function, cache=folder is not None, **_OPTIONS)
    finally:
        config.CACHE_DIR = callers_folder


def routine(function: Callable[..., Any]) -> Any:
    """Compile a function that only other compiled code calls.

    It is cached as a part of its callers, and compiled once whatever constants they pass.
    """
    return numba.extending.register_jitable(no_cfunc_wrapper=True, error_model="numpy")(function)


def inlined(function: Callable[..., Any]) -> Any:
    """A routine so small that it should always be written into its caller."""
    return numba.extending.register_jitable(
        no_cfunc_wrapper=True, error_model="numpy", forceinline=True
    )(function)
