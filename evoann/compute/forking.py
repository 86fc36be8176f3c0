"""joblib workers that are copies of this process, and so start at once with all that it holds.

A copy has no threads but one, which hangs libraries such as JAX and GNU OpenMP. So only a caller
that knows what the process has loaded may allow it.
"""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from time import sleep
from typing import Any, TypeVar

import psutil
from joblib import Parallel, ParallelBackendBase, delayed
from joblib.externals.loky import ProcessPoolExecutor

T = TypeVar("T")

_allowed = ContextVar("allowed", default=False)
_inherited: list[Callable[[], Any]] = []


@contextmanager
def allowing_forks(allowed: bool = True) -> Iterator[None]:
    """evoann's own threads are safe to leave behind. Any that run already are someone else's."""
    token = _allowed.set(allowed and sys.platform == "linux" and threading.active_count() == 1)
    try:
        yield
    finally:
        _allowed.reset(token)


def may_fork() -> bool:
    """Gymnasium's environments bring libraries of their own."""
    return _allowed.get() and "gymnasium" not in sys.modules


def in_forks(calls: Sequence[Callable[[], T]], n_jobs: int, ordered: bool = False) -> Iterator[T]:
    """The result of each call, as it ends or in order. Only the results are pickled."""
    parallel = Parallel(
        n_jobs,
        backend=_Forks(calls),
        batch_size=1,
        return_as="generator" if ordered else "generator_unordered",
    )
    return parallel(delayed(_call)(number) for number in range(len(calls)))


@contextmanager
def cancelling(results: Iterable[T]) -> Iterator[Iterable[T]]:
    """If the block fails, stop the workers behind `results`, without joblib's advice on that."""
    try:
        yield results
    except BaseException:
        if isinstance(results, Generator):
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                results.close()
        raise


def follow_parent(pid: int) -> None:
    """In a worker: leave Ctrl-C to the parent, and end when that does, even if it is killed."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(pid)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _inherit(calls: Sequence[Callable[[], Any]], parent: int) -> None:
    follow_parent(parent)
    gc.freeze()  # Collecting would copy every page that is shared with the parent.
    _inherited[:] = calls


def _call(number: int) -> Any:
    return _inherited[number]()


class _Forks(ParallelBackendBase):
    supports_retrieve_callback = True

    def __init__(self, calls: Sequence[Callable[[], Any]]) -> None:
        super().__init__()
        self.calls = calls

    def effective_n_jobs(self, n_jobs: int) -> int:
        return n_jobs

    def configure(self, n_jobs: int, parallel: Parallel, **_: Any) -> int:
        self.parallel = parallel
        self.pool = ProcessPoolExecutor(
            n_jobs,
            context=multiprocessing.get_context("fork"),
            initializer=_inherit,
            initargs=(self.calls, os.getpid()),
        )
        return n_jobs

    def submit(self, func: Callable[[], Any], callback: Callable[[Future], None]) -> Future:
        future = self.pool.submit(func)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Future) -> Any:
        return future.result()

    def abort_everything(self, ensure_ready: bool = True) -> None:
        self.pool.shutdown(kill_workers=True)

    def terminate(self) -> None:
        self.pool.shutdown()
