"""The threads of this process: helpers for compiled kernels, and the limit on BLAS threads.

Waking a Python thread takes longer than a small generation does. So helper threads wait inside
the compiled function `serve`, polling a shared array (the board), and sleep only after some time
without work. A kernel posts a job of numbered tasks on the board with `share`, and runs tasks
itself too, so it never waits for a helper to wake. Forks and concurrent callers are safe.
"""

import ctypes
import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from threadpoolctl import ThreadpoolController

from evoann.compute.compiling import inlined, intrinsic, kernel, routine
from evoann.errors import InputError

# The board's cells. UNCLAIMED and FINISHED change during a job, so each has its own cache line.
IN_USE, YIELD_FUNCTION, TASK_FUNCTION, ARGUMENTS, N_TASKS = range(5)
UNCLAIMED, FINISHED, BOARD_SIZE = 16, 32, 48

_IDLE_POLLS = 2000
_INT64 = ir.IntType(64)
_TASK = ir.FunctionType(ir.VoidType(), [_INT64, _INT64, _INT64])


def _cell(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    board = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(board.data, [arguments[1]])


@intrinsic
def _read(typing: Any, board: Any, cell: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(_cell(context, builder, signature, arguments), "acquire", 8)

    return types.int64(board, types.intp), generate


@intrinsic
def _replace(typing: Any, board: Any, cell: Any, old: Any, new: Any) -> Any:
    """Set the cell to `new` if it still holds `old`, and say whether it did."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        cell = _cell(context, builder, signature, arguments)
        return builder.extract_value(builder.cmpxchg(cell, *arguments[2:], "seq_cst"), 1)

    return types.boolean(board, types.intp, types.int64, types.int64), generate


@intrinsic
def _add(typing: Any, board: Any, cell: Any, amount: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        cell = _cell(context, builder, signature, arguments)
        builder.atomic_rmw("add", cell, arguments[2], "seq_cst")

    return types.void(board, types.intp, types.int64), generate


@intrinsic
def _call(typing: Any, function: Any, arguments: Any) -> Any:
    """Call the C function at an address with a tuple of integers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        integers = cgutils.unpack_tuple(builder, values[1], len(arguments))
        prototype = ir.FunctionType(ir.VoidType(), [_INT64] * len(integers))
        builder.call(builder.inttoptr(values[0], prototype.as_pointer()), integers)

    return types.void(types.int64, types.UniTuple(types.int64, len(arguments))), generate


@intrinsic
def job(typing: Any, task: Any, arguments: Any) -> Any:
    """The addresses of `task(index, thread, arguments)` and its arguments, for `share`.

    The arguments lie on the caller's stack, so the job is valid until the caller returns.
    """
    task_signature = typing.resolve_function_type(task, (types.int64, types.int64, arguments), {})
    result = types.UniTuple(types.int64, 2)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        stored = cgutils.alloca_once_value(builder, values[1])
        entry = ir.Function(builder.module, _TASK, builder.module.get_unique_name("task"))
        entry.linkage = "internal"
        # `entry` has C's calling convention. It calls `inner`, which has numba's, as a task needs.
        inner = ir.Function(
            builder.module,
            context.call_conv.get_function_type(types.none, (types.int64,) * 3),
            builder.module.get_unique_name("unpack"),
        )
        inner.linkage = "internal"
        body = ir.IRBuilder(inner.append_basic_block())
        index, thread, place = context.call_conv.get_arguments(inner)
        unpacked = body.load(body.inttoptr(place, stored.type))
        context.get_function(task, task_signature)(body, (index, thread, unpacked))
        context.call_conv.return_native_none(body)
        body = ir.IRBuilder(entry.append_basic_block())
        context.call_conv.call_function(body, inner, types.none, (types.int64,) * 3, entry.args)
        body.ret_void()
        addresses = [builder.ptrtoint(value, _INT64) for value in (entry, stored)]
        return context.make_tuple(builder, result, addresses)

    return result(task, arguments), generate


@inlined
def part(index: int, parts: int, count: int) -> tuple[int, int]:
    """The start and stop of part `index`, when `count` items are cut into nearly equal `parts`."""
    return index * count // parts, (index + 1) * count // parts


@inlined
def _take_task(board: np.ndarray, thread: int) -> bool:
    """Run one task of the posted job, if any is left for this thread."""
    unclaimed = _read(board, UNCLAIMED)
    # The high 32 bits hold the job's thread limit, so that one compare-and-swap checks both.
    left, threads = unclaimed & 0xFFFFFFFF, unclaimed >> 32
    if left == 0 or thread >= threads:
        return False
    if _replace(board, UNCLAIMED, unclaimed, unclaimed - 1):
        _call(board[TASK_FUNCTION], (board[N_TASKS] - left, thread, board[ARGUMENTS]))
        _add(board, FINISHED, 1)
    return True


@routine
def share(board: np.ndarray, threads: int, work: tuple[int, int], n_tasks: int) -> None:
    """Run every task of a `job`. If another caller is using the helpers, run them all here."""
    function, arguments = work
    if threads == 1 or n_tasks == 1 or not _replace(board, IN_USE, 0, 1):
        for index in range(n_tasks):
            _call(function, (index, 0, arguments))
        return
    board[TASK_FUNCTION], board[ARGUMENTS], board[N_TASKS] = function, arguments, n_tasks
    board[FINISHED] = 0
    _replace(board, UNCLAIMED, board[UNCLAIMED], threads << 32 | n_tasks)
    while _read(board, FINISHED) < n_tasks:
        if not _take_task(board, 0):
            _call(board[YIELD_FUNCTION], (0,))
    _add(board, IN_USE, -1)


@kernel
def serve(board: np.ndarray, thread: int) -> None:
    """Run tasks until _IDLE_POLLS polls in a row find none. Yield the core between polls."""
    idle = 0
    while idle < _IDLE_POLLS:
        if _take_task(board, thread):
            idle = 0
        else:
            idle += 1
            _call(board[YIELD_FUNCTION], (0,))


@cache
def _cores() -> int:
    from joblib import cpu_count

    return cpu_count()


def thread_count(n_jobs: int | None) -> int:
    """Threads for a compiled kernel: `n_jobs`, up to the number of cores. None means 1.

    -1 means every core, or OMP_NUM_THREADS if that is less. joblib sets that variable in its
    workers, so that together they do not start more threads than there are cores.
    """
    if n_jobs is None or n_jobs == 1:
        return 1
    if not isinstance(n_jobs, int | np.integer) or n_jobs == 0:
        raise InputError(f"n_jobs is a number of threads, or -1 for every core, not {n_jobs!r}.")
    if n_jobs > 0:
        return int(min(n_jobs, _cores()))
    limit = os.environ.get("OMP_NUM_THREADS", "")
    cores = min(_cores(), int(limit)) if limit.isdecimal() and int(limit) else _cores()
    return int(max(cores + 1 + n_jobs, 1))


class _Helpers:
    """The threads that serve the board, and a pool of threads for Python functions."""

    def __init__(self) -> None:
        if sys.platform == "win32":
            yield_core = ctypes.windll.kernel32.SwitchToThread
        else:
            yield_core = ctypes.CDLL(None).sched_yield
        self.board = np.zeros(BOARD_SIZE, np.int64)
        self.board[YIELD_FUNCTION] = ctypes.cast(yield_core, ctypes.c_void_p).value or 0
        self.wakeups: list[threading.Event] = []
        self.starting = threading.Lock()
        self.pool = ThreadPoolExecutor(os.cpu_count(), "evoann")

    def wake(self, count: int) -> None:
        if len(self.wakeups) < count:
            self._start(count)
        for wakeup in self.wakeups[:count]:
            if not wakeup.is_set():
                wakeup.set()

    def _start(self, count: int) -> None:
        with self.starting:
            # Compile `serve` now. If a helper held the compiler's lock at a fork, it would hang.
            serve(self.board, sys.maxsize)
            while len(self.wakeups) < count:
                self.wakeups.append(wakeup := threading.Event())
                arguments = (wakeup, len(self.wakeups))
                threading.Thread(target=self._serve_forever, args=arguments, daemon=True).start()

    def _serve_forever(self, wakeup: threading.Event, thread: int) -> None:
        while wakeup.wait():
            serve(self.board, thread)
            wakeup.clear()


_helpers = _Helpers()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _Helpers.__init__(_helpers))


def task_board(threads: int) -> np.ndarray:
    """The board for a kernel's `share`, with helpers awake for `threads` threads in all."""
    if threads > 1:
        _helpers.wake(threads - 1)
    return _helpers.board


def run_chunks(function: Callable[[int], object], n_chunks: int, n_jobs: int | None) -> None:
    """Call `function(0)` to `function(n_chunks - 1)` on threads. It should release the GIL."""
    numbers = iter(range(n_chunks))

    def work() -> None:
        for number in numbers:
            function(number)

    helping = []
    # Once the main thread has ended the pool takes no more work, and the caller does it all.
    with suppress(RuntimeError):
        for _ in range(min(thread_count(n_jobs), n_chunks) - 1):
            helping.append(_helpers.pool.submit(work))
    try:
        work()
    finally:
        for _ in numbers:  # After a failure, leave nothing for the helpers to start.
            pass
        for future in helping:
            if not future.cancel():
                future.result()


@cache
def _blas_libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (scipy brings a BLAS of its own, found only once loaded)

    return ThreadpoolController()


class _BlasLimit:
    """A limit of one BLAS thread for the process. The first holder sets it, and the last lifts it.

    Only the thread that set a limit can lift it, so a dedicated thread, the keeper, does both.
    """

    def __init__(self) -> None:
        self.lock, self.holders = threading.Lock(), 0

    def acquire(self) -> None:
        libraries = _blas_libraries()
        with self.lock:
            if not self.holders:
                is_set, self.is_over = threading.Event(), threading.Event()
                self.keeper = threading.Thread(target=self._keep, args=(libraries, is_set))
                self.keeper.daemon = True
                self.keeper.start()
                is_set.wait()
            self.holders += 1

    def release(self) -> None:
        with self.lock:
            self.holders -= 1
            if not self.holders:
                self.is_over.set()
                self.keeper.join()

    def _keep(self, libraries: ThreadpoolController, is_set: threading.Event) -> None:
        with libraries.limit(limits=1, user_api="blas"):
            is_set.set()
            self.is_over.wait()


_blas_limit = _BlasLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _BlasLimit.__init__(_blas_limit))


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """On an optimiser's small matrices, more BLAS threads are slower and change the last digits."""
    _blas_limit.acquire()
    try:
        # An OpenMP build keeps a limit for each thread, so the keeper's does not hold here.
        with _blas_libraries().select(threading_layer="openmp").limit(limits=1):
            yield
    finally:
        _blas_limit.release()
