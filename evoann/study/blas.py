"""One thread for numpy's and scipy's linear algebra while trials run here, as in the workers."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import threadpool_limits

from evoann.learners.evolution.individuals import process_state

_limit = ExitStack()
_holders = 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is the whole process's, so the last thread to leave is the one to lift it."""
    global _holders
    with process_state:
        if not _holders:
            _limit.enter_context(threadpool_limits(1, "blas"))
        _holders += 1
    try:
        yield
    finally:
        with process_state:
            _holders -= 1
            if not _holders:
                _limit.close()
