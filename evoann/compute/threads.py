"""The process's helper threads. They survive a fork, and any number of callers at once."""

import ctypes
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache

import numpy as np

from evoann.compute import team
from evoann.errors import InputError


@cache
def _cores() -> int:
    from joblib import cpu_count

    # joblib sets this in its workers, so that nested parallel work does not overfill the machine.
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return min(cpu_count(), int(limit)) if limit.isdecimal() and int(limit) else cpu_count()


def thread_count(n_jobs: int | None) -> int:
    """Threads for `n_jobs`, read as joblib reads it: None is 1, and -1 is every core."""
    if n_jobs is None or n_jobs == 1:
        return 1
    if not isinstance(n_jobs, int | np.integer) or n_jobs == 0:
        raise InputError(f"n_jobs is a number of threads, or -1 for every core, not {n_jobs!r}.")
    return int(min(n_jobs, _cores()) if n_jobs > 0 else max(_cores() + 1 + n_jobs, 1))


class _Helpers:
    """Threads that take compiled tasks from a board, and others that run Python functions."""

    def __init__(self) -> None:
        if sys.platform == "win32":
            give_way = ctypes.windll.kernel32.SwitchToThread
        else:
            give_way = ctypes.CDLL(None).sched_yield
        self.board = np.zeros(team.BOARD_SIZE, np.int64)
        self.board[team.YIELD_FUNCTION] = ctypes.cast(give_way, ctypes.c_void_p).value or 0
        self.alarms: list[threading.Event] = []
        self.hiring = threading.Lock()
        self.pool = ThreadPoolExecutor(os.cpu_count(), "evoann")

    def wake(self, count: int) -> None:
        if len(self.alarms) < count:
            self._hire(count)
        for alarm in self.alarms[:count]:
            if not alarm.is_set():
                alarm.set()

    def _hire(self, count: int) -> None:
        with self.hiring:
            # Compiled here, since a fork while a helper holds the compiler's lock would hang.
            team.serve(self.board, sys.maxsize)
            while len(self.alarms) < count:
                self.alarms.append(alarm := threading.Event())
                arguments = (alarm, len(self.alarms))
                threading.Thread(target=self._help, args=arguments, daemon=True).start()

    def _help(self, alarm: threading.Event, thread: int) -> None:
        while alarm.wait():
            team.serve(self.board, thread)
            alarm.clear()


_helpers = _Helpers()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _Helpers.__init__(_helpers))


def team_board(threads: int) -> np.ndarray:
    """The board for a kernel's `share`, with helpers awake for `threads` threads in all."""
    if threads > 1:
        _helpers.wake(threads - 1)
    return _helpers.board


def run_chunks(function: Callable[[int], object], n_chunks: int, n_jobs: int | None) -> None:
    """Call `function` on every chunk number. For coarse chunks that release the GIL."""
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
