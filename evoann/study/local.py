"""Trials on this machine: in this process, and in as many more as the work left will pay for.

Threads would share one interpreter lock, and so bill a learner for its neighbour's Python. A
process takes a second or two to start, so this one trains meanwhile and never waits for one.
"""

import logging
import multiprocessing
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from multiprocessing import resource_tracker
from typing import Any

from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from evoann.compute.blas import one_blas_thread
from evoann.data.dataset import Dataset
from evoann.errors import InputError
from evoann.study.store import Outcome
from evoann.study.trial import Trial, check_portable, failure, pack, run_packed, run_trial
from evoann.training.warming import warm_up

log = logging.getLogger(__name__)

WORKER_START_SECONDS = 1.5
_ATTEMPTS = 2
_POLL_SECONDS = 0.05
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")

_held: list[Dataset] = []  # in a worker: the data set of its current trials


def run_locally(trials: Sequence[Trial], jobs: int, keep: Callable[[Outcome], None]) -> None:
    """Run `trials` in order, `jobs` at a time, and pass each outcome to `keep`, one at a time.

    Call `warm_up` first: workers then find the kernels compiled, and that is not taken for work.
    """
    crew = _Crew(trials, keep)
    helpers = [
        threading.Thread(target=crew.help, args=[rank], name="evoann-study", daemon=True)
        for rank in range(1, _possible_jobs(trials, jobs))
    ]
    try:
        for helper in helpers:
            helper.start()
        with one_blas_thread():
            crew.lead()
    finally:
        crew.over.set()
        for helper in filter(threading.Thread.is_alive, helpers):
            helper.join()


def _possible_jobs(trials: Sequence[Trial], jobs: int) -> int:
    if jobs == 1 or multiprocessing.current_process().daemon:  # A pool's worker may start none.
        return 1
    try:
        check_portable(trials)
    except InputError as error:
        log.info("%s Using one job.", error)
        return 1
    return min(jobs, len(trials))


class _Crew:
    """This process and its workers, which all take trials from one queue."""

    def __init__(self, trials: Sequence[Trial], keep: Callable[[Outcome], None]) -> None:
        self.over = threading.Event()
        self._waiting = deque(trials)
        self._total = self._unfinished = len(trials)
        self._keep = keep
        self._lock = threading.Lock()
        self._began = time.monotonic()
        self._error: Exception | None = None

    def lead(self) -> None:
        while self._unfinished and not self.over.is_set():
            if trial := self._take():
                self._finish(run_trial(trial.recipe, trial.dataset))
            else:
                self.over.wait(_POLL_SECONDS)
        if self._error:
            raise self._error

    def help(self, rank: int) -> None:
        """Feed one worker, from the moment at which the work left would keep it busy."""
        while not self.over.wait(_POLL_SECONDS):
            if self._seconds_left() >= rank * WORKER_START_SECONDS:
                self._feed_worker()
                return

    def _feed_worker(self) -> None:
        worker, trial = _Worker(self.over), None
        try:
            worker.start()
            while trial := self._take():
                self._finish(worker.run(trial))
        except _Unfit as error:
            log.warning("Going on with one job fewer. %s", error)
            self._waiting.extendleft([trial] if trial else [])
        except _Dismissed:
            pass
        except Exception as error:
            self._error = error
            self.over.set()
        finally:
            worker.stop()

    def _seconds_left(self) -> float:
        finished = self._total - self._unfinished
        return (time.monotonic() - self._began) / (finished + 1) * len(self._waiting)

    def _take(self) -> Trial | None:
        with self._lock:
            return self._waiting.popleft() if self._waiting else None

    def _finish(self, outcome: Outcome) -> None:
        with self._lock:
            self._keep(outcome)
            self._unfinished -= 1
            if not self._unfinished:
                self.over.set()


class _Dismissed(Exception):
    """The run ended while a worker was busy."""


class _Unfit(Exception):
    """A worker cannot do the work, which this process then does."""


class _Worker:
    """One process, in a pool of its own so that its death costs no other trial."""

    def __init__(self, over: threading.Event) -> None:
        self._over = over
        self._pool: ProcessPoolExecutor | None = None
        self._dataset: Dataset | None = None

    def start(self) -> None:
        try:
            self._pool = ProcessPoolExecutor(
                1, initializer=_prepare, initargs=[os.getpid()], env=_ONE_THREAD
            )
            _shield_children_from_ctrl_c()
            self._call(warm_up)
        except (BrokenProcessPool, OSError) as error:
            raise _Unfit(f"A worker process did not start: {error}") from None

    def run(self, trial: Trial) -> Outcome:
        for _ in range(_ATTEMPTS):
            if self._pool is None:
                self.start()
            try:
                return self._send(trial)
            except BrokenProcessPool:
                self.stop()
            except InputError as error:
                raise _Unfit(error) from None
        return failure(trial.recipe, "Its worker process died, twice. Is memory short?")

    def stop(self) -> None:
        if self._pool:
            self._pool.shutdown(kill_workers=True)
        self._pool = self._dataset = None

    def _send(self, trial: Trial) -> Outcome:
        """The data set goes along only if the process lacks it. The pool renews a swollen one."""
        packed, held = pack(trial.recipe), self._dataset is trial.dataset
        self._dataset = trial.dataset
        outcome = self._call(_run_held, packed) if held else None
        return outcome or self._call(_hold_and_run, packed, trial.dataset)

    def _call(self, function: Callable[..., Any], *arguments: object) -> Any:
        assert self._pool is not None
        future: Future = self._pool.submit(function, *arguments)
        done = threading.Event()
        future.add_done_callback(lambda _: done.set())
        while not done.wait(_POLL_SECONDS):
            if self._over.is_set():
                raise _Dismissed
        return future.result()


def _shield_children_from_ctrl_c() -> None:
    """A process inherits the signal mask of the thread that starts it, from its first moment."""
    if os.name == "posix":
        resource_tracker.ensure_running()  # Starting this later would lift the mask.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])


def _prepare(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    threading.Thread(target=_die_with, args=[parent], daemon=True).start()


def _die_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def _hold_and_run(packed: bytes, dataset: Dataset) -> Outcome:
    _held[:] = [dataset]
    return run_packed(packed, dataset)


def _run_held(packed: bytes) -> Outcome | None:
    return run_packed(packed, _held[0]) if _held else None
