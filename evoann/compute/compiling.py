"""How functions are compiled, and where the machine code is kept between runs."""

import hashlib
import logging
import mmap
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from time import perf_counter
from types import SimpleNamespace
from typing import Any

import numba
from numba.core import codegen, compiler, event
from platformdirs import user_cache_path

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}

intrinsic: Any = numba.extending.intrinsic
"""Callers leave out the first argument, which type checkers cannot know."""


@cache
def cache_folder() -> Path | None:
    """A writable folder for this version of the shared kernels, or None if there is none.

    numba notices a change only in a kernel's own file, so the folder is named after every file
    that a kernel may call into.
    """
    package = Path(__file__).parents[1]
    shared = sorted(
        [
            *package.glob("compute/*.py"),
            *package.glob("*/kernels/*.py"),
            *package.glob("learners/neat/*.py"),
        ]
    )
    sources = b"".join(path.read_bytes() for path in shared)
    root = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("evoann"))
    folder = root / f"kernels-{hashlib.sha256(sources).hexdigest()[:16]}"
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder if os.access(folder, os.W_OK) else None


def has_wide_registers() -> bool:
    """Whether code is compiled for AVX-512: twice as many registers, each twice as wide."""
    config: Any = numba.config
    features = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else ""
    return "+avx512f" in (features or config.CPU_FEATURES or "")


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    folder = cache_folder()
    config: Any = numba.config
    callers_folder, config.CACHE_DIR = config.CACHE_DIR, str(folder)
    try:
        return numba.njit(function, cache=folder is not None, **_OPTIONS)
    finally:
        config.CACHE_DIR = callers_folder


class _LinkedOnly(codegen.JITCodeLibrary):
    """A routine's code, left as it is until a kernel takes it in.

    numba would optimise and assemble it alone, and again inside each caller on the way up, which
    doubles the time to compile. These are its private methods, hence the pin on its version.
    """

    codegen = SimpleNamespace(set_env=lambda *_: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _RoutineCompiler(compiler.Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _LinkedOnly(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


def routine(function: Callable[..., Any], inline: bool = False) -> Any:
    """Compile a function that only other compiled code calls.

    It is cached as a part of its callers, and compiled once whatever constants they pass.
    """
    # Left unset, forceinline would be inherited from the caller.
    options = _OPTIONS | {"pipeline_class": _RoutineCompiler, "forceinline": inline}
    return numba.extending.register_jitable(**options)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """A routine so small that it should always be written into its caller."""
    return routine(function, inline=True)


class _CompilerClock(event.Listener, threading.local):
    """Seconds that this thread has spent compiling, or loading compiled code."""

    seconds, depth = 0.0, 0

    def on_start(self, _: event.Event) -> None:
        self.seconds -= 0 if self.depth else perf_counter()
        self.depth += 1

    def on_end(self, _: event.Event) -> None:
        self.depth -= 1
        self.seconds += 0 if self.depth else perf_counter()


class _CompilerNotice(event.Listener):
    """Says once why the first run is slow."""

    said = mmap.mmap(-1, 1)  # Forked workers share it.

    def on_start(self, compiling: event.Event) -> None:
        if not self.said[0] and compiling.data["dispatcher"].__module__.startswith("evoann."):
            self.said[0] = True
            advice = "Set NUMBA_CACHE_DIR to a writable folder, to keep them for later runs."
            advice = "Later runs will reuse them." if cache_folder() else advice
            logging.getLogger(__name__).info("Compiling kernels. %s", advice)

    def on_end(self, _: event.Event) -> None:
        pass


_compiler_clock = _CompilerClock()
event.register("numba:compiler_lock", _compiler_clock)
event.register("numba:compile", _CompilerNotice())


def working_seconds() -> float:
    """A clock that stands still while this thread compiles."""
    return perf_counter() - _compiler_clock.seconds
