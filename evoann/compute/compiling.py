"""How functions are compiled, and where the machine code is kept between runs."""

import hashlib
import logging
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
"""Typed as Any, since callers of an intrinsic leave out its first argument."""

_WITHOUT_KERNELS = ("user_code.py", "workers.py")


@cache
def cache_folder() -> Path | None:
    """A writable folder for this version of the shared kernels, or None if there is none.

    numba notices a change only in a kernel's own file. So the folder's name holds a hash of every
    file that a kernel may call into.
    """
    package = Path(__file__).parents[1]
    shared = sorted(
        [
            *package.glob("compute/*.py"),
            *package.glob("*/kernels/*.py"),
            *package.glob("learners/neat/*.py"),
        ]
    )
    sources = b"".join(path.read_bytes() for path in shared if path.name not in _WITHOUT_KERNELS)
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
    """A routine's code, which is optimised only as a part of the kernel that calls it.

    numba would optimise and assemble it alone, and then again inside each caller, which doubles
    the time to compile. This class overrides two of numba's private methods to skip that.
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


def routine_compiler() -> type:
    """numba's own compiler, which is only slower, if numba lacks the methods that we override."""
    names = ("_optimize_final_module", "_finalize_final_module")
    has_both = all(hasattr(codegen.JITCodeLibrary, name) for name in names)
    return _RoutineCompiler if has_both else compiler.Compiler


def routine(function: Callable[..., Any], inline: bool = False) -> Any:
    """Compile a function that only other compiled code calls.

    It is cached as a part of its callers, and compiled once whatever constants they pass.
    """
    # Left unset, forceinline would be inherited from the caller.
    options = _OPTIONS | {"pipeline_class": routine_compiler(), "forceinline": inline}
    return numba.extending.register_jitable(**options)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """A routine so small that it should always be inlined."""
    return routine(function, inline=True)


class _CompilerClock(event.Listener, threading.local):
    """Seconds that this thread has spent compiling, or loading compiled code."""

    seconds, depth = 0.0, 0

    def on_start(self, _: event.Event) -> None:
        if self.depth == 0:
            self.seconds -= perf_counter()
        self.depth += 1

    def on_end(self, _: event.Event) -> None:
        self.depth -= 1
        if self.depth == 0:
            self.seconds += perf_counter()


class _CompilerNotice(event.Listener):
    """Says once why the first run is slow."""

    has_said = False

    def on_start(self, compiling: event.Event) -> None:
        if not self.has_said and compiling.data["dispatcher"].__module__.startswith("evoann."):
            self.has_said = True
            if cache_folder():
                advice = "Later runs will reuse them."
            else:
                advice = "Set NUMBA_CACHE_DIR to a writable folder, to keep them for later runs."
            logging.getLogger(__name__).info("Compiling kernels. %s", advice)

    def on_end(self, _: event.Event) -> None:
        pass


_compiler_clock = _CompilerClock()
event.register("numba:compiler_lock", _compiler_clock)
event.register("numba:compile", _CompilerNotice())


def working_seconds() -> float:
    """A clock that leaves out the seconds in which this thread compiles or loads kernels."""
    return perf_counter() - _compiler_clock.seconds
