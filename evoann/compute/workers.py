"""Running Python calls in worker processes, through joblib.

A user's `joblib.parallel_config` chooses the backend, such as a Dask cluster. Without one, workers
are loky's fresh processes, or forks of this process where the caller knows that to be safe.
"""

import gc
import multiprocessing
import os
import random
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from time import sleep
from typing import Any, TypeVar

import cloudpickle
import numpy as np
from joblib import Parallel, ParallelBackendBase, delayed
from joblib.externals.loky import ProcessPoolExecutor
from joblib.parallel import LokyBackend, get_active_backend

from evoann.compute.user_code import generators_in
from evoann.errors import InputError

T = TypeVar("T")

_forks_allowed = ContextVar("forks_allowed", default=False)
_inherited_calls: list[Callable[[], Any]] = []


def check_jobs(n_jobs: int | None) -> None:
    if n_jobs is not None and (not isinstance(n_jobs, int | np.integer) or n_jobs == 0):
        raise InputError(f"n_jobs is a number of jobs, or -1 for every core, not {n_jobs!r}.")


def is_backend_configured() -> bool:
    """Whether a `parallel_config` names a backend. If none does, joblib makes a new one."""
    return get_active_backend()[0] is get_active_backend()[0]


def workers_share_memory() -> bool:
    return bool(getattr(get_active_backend()[0], "supports_sharedmem", False))


def worker_count(n_jobs: int | None) -> int:
    """How many workers `n_jobs` means on the active joblib backend. 1 means this process.

    None and -1 give way to the `n_jobs` of a `parallel_config`. Otherwise None is 1, and -1 is
    every core, or every thread of a Dask cluster.
    """
    check_jobs(n_jobs)
    if n_jobs == 1:
        return 1
    backend, configured = get_active_backend()
    # In a worker, joblib offers threads. Python code gains nothing from those.
    if backend.nesting_level and workers_share_memory():
        return 1
    if isinstance(backend, LokyBackend) and multiprocessing.current_process().daemon:
        return 1  # A daemon, such as a worker of multiprocessing.Pool, may start no processes.
    if n_jobs is None or n_jobs == -1:
        n_jobs = configured or n_jobs or backend.default_n_jobs
    return int(n_jobs if n_jobs > 0 else backend.effective_n_jobs(n_jobs))


def in_workers(
    calls: Iterable[Callable[[], T]],
    jobs: int,
    *,
    ordered: bool = False,
    fork: bool = False,
    **options: Any,
) -> Iterable[T]:
    """The result of each call, as soon as it ends or, if `ordered`, in the order of `calls`.

    With `fork`, the workers inherit the calls, and only the results are pickled. Check `may_fork`
    first. `options` go to `joblib.Parallel`.
    """
    backend = get_active_backend()[0]
    if fork:
        backend = options["backend"] = _ForkBackend(list(calls))
        calls = [partial(_call_inherited, number) for number in range(len(backend.calls))]
    elif isinstance(backend, LokyBackend):
        options |= {"initializer": _follow_parent, "initargs": (os.getpid(),)}
    if backend.supports_return_generator:
        options["return_as"] = "generator" if ordered else "generator_unordered"
    return Parallel(jobs, batch_size=1, **options)(delayed(_call)(call) for call in calls)


def in_parts(
    function: Callable[..., T], arrays: Sequence[np.ndarray], n_jobs: int | None
) -> list[T]:
    """The results of `function` on consecutive parts of `arrays`, one part for each worker."""
    jobs = worker_count(n_jobs)
    count = min(jobs, len(arrays[0]))
    if count <= 1:
        return [function(*arrays)]
    parts = zip(*(np.array_split(array, count) for array in arrays), strict=True)
    calls = [partial(function, *part) for part in parts]
    if not workers_share_memory():
        entropy = draw_entropy(function)
        calls = [
            partial(_call_reseeded, call, [*entropy, number], os.getpid())
            for number, call in enumerate(calls)
        ]
    try:
        # Memory-mapped arguments would be read-only, and a user's function may write to its own.
        return list(in_workers(calls, jobs, ordered=True, max_nbytes=None))
    except BrokenExecutor as error:
        raise InputError(f"A worker process died while it ran your code: {error}") from error


def why_not_portable(value: object) -> str | None:
    """The reason why `value` cannot be pickled for a worker, or None if it can."""
    try:
        cloudpickle.dumps(value)
    except Exception as error:  # Objects refuse to be pickled in many ways.
        return str(error)
    return None


@contextmanager
def cancelling(results: Iterable[T]) -> Iterator[Iterable[T]]:
    """If the block fails, stop the workers that compute `results`, without joblib's warning."""
    try:
        yield results
    except BaseException:
        if isinstance(results, Generator):
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                results.close()
        raise


def draw_entropy(value: object) -> list[int]:
    """One number from each random generator that the user's code in `value` holds."""
    return [int(generator.random() * 2**53) for generator in generators_in(value)]


def reseed(value: object, entropy: Sequence[int], parent: int) -> None:
    """Give each generator that the user's code in `value` holds a new state, from `entropy`.

    Every worker gets a copy of such a generator in the same state, and would repeat its draws.
    The user's code may also have seeded the global generators alike in every worker, so those are
    reseeded too, in any process but the one whose id is `parent`.
    """
    if os.getpid() != parent:
        random.seed()
        np.random.seed()  # noqa: NPY002
    for number, generator in enumerate(generators_in(value)):
        seeds = np.random.SeedSequence([*entropy, number])
        if isinstance(generator, np.random.Generator):
            generator.bit_generator.state = type(generator.bit_generator)(seeds).state
        else:
            generator.seed(int(seeds.generate_state(1)[0]))


def _call_reseeded(call: Callable[[], T], entropy: Sequence[int], parent: int) -> T:
    reseed(call, entropy, parent)
    return call()


def _call(call: Callable[[], T]) -> T:
    return call()


def _follow_parent(pid: int) -> None:
    """In a worker: leave Ctrl-C to the parent, and exit when the parent ends or is killed."""
    import psutil

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(pid)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def allowing_forks(allowed: bool = True) -> Iterator[None]:
    """Let workers be forks of this process, which need not import anything or load any kernel.

    A fork keeps only one thread, which hangs libraries such as JAX and GNU OpenMP. So only the
    command allows forks, since it knows what it has loaded, and only if no other thread runs.
    """
    is_safe = sys.platform == "linux" and threading.active_count() == 1
    token = _forks_allowed.set(allowed and is_safe)
    try:
        yield
    finally:
        _forks_allowed.reset(token)


def may_fork() -> bool:
    """Whether forks are allowed and still safe. Gymnasium's environments may load any library."""
    return _forks_allowed.get() and "gymnasium" not in sys.modules and not is_backend_configured()


def _start_fork(calls: Sequence[Callable[[], Any]], parent: int) -> None:
    _follow_parent(parent)
    gc.freeze()  # A garbage collection would copy every page that is shared with the parent.
    _inherited_calls[:] = calls


def _call_inherited(number: int) -> Any:
    return _inherited_calls[number]()


class _ForkBackend(ParallelBackendBase):
    """A joblib backend that forks its workers, saving over a quarter of a default run's time."""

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
            initializer=_start_fork,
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
