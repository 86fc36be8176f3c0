"""Holding the linear algebra libraries to one thread.

On the small matrices of an optimiser, more threads are slower and change the last digits.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_lock, _limit = threading.Lock(), ExitStack()
_holders = 0
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


@cache
def _libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (scipy brings a BLAS of its own, found only once loaded)

    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is the whole process's, so the first thread in sets it and the last out lifts it."""
    global _holders
    libraries = _libraries()
    with _lock:
        if not _holders:
            _limit.enter_context(libraries.limit(limits=1, user_api="blas"))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limit.close()
