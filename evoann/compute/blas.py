"""Holding the linear algebra libraries to one thread.

On the small matrices of an optimiser, more threads are slower and change the last digits.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController


@cache
def _libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (scipy brings a BLAS of its own, found only once loaded)

    return ThreadpoolController()


class _Limit:
    """The limit is the whole process's: the first holder sets it, and the last lifts it.

    Only the thread that set a limit can lift it, so one thread of its own does both.
    """

    def __init__(self) -> None:
        self.lock, self.holders = threading.Lock(), 0

    def acquire(self) -> None:
        libraries = _libraries()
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


_limit = _Limit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _Limit.__init__(_limit))


@contextmanager
def one_blas_thread() -> Iterator[None]:
    _limit.acquire()
    try:
        # An OpenMP build keeps a limit for each thread, so the keeper's does not hold here.
        with _libraries().select(threading_layer="openmp").limit(limits=1):
            yield
    finally:
        _limit.release()
