"""Trials through `joblib.Parallel`, or on a Dask cluster, with each outcome as it ends."""

import logging
import multiprocessing
import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from time import monotonic
from typing import Any

from joblib import Parallel, delayed
from joblib.externals.loky import BrokenProcessPool
from joblib.parallel import LokyBackend, get_active_backend

from evoann.compute.threads import thread_count
from evoann.compute.workers import _follow_parent, in_workers, may_fork
from evoann.errors import InputError
from evoann.study.store import Outcome
from evoann.study.trial import (
    Trial,
    WorkerMismatchError,
    check_portable,
    failure,
    pack,
    run_packed,
    run_trial,
)

log = logging.getLogger(__name__)

WORKER_START_SECONDS = 1.0
_CONNECT_SECONDS = 10
_QUEUED_ON_DASK = 10_000


def run_trials(
    trials: Sequence[Trial], n_jobs: int | None, scheduler: str | None = None
) -> Iterator[Outcome]:
    """A user's `parallel_config` chooses the backend, and the jobs unless `n_jobs` differs from -1.

    Without one, this process starts alone, and hands over to workers once they would pay.
    """
    if scheduler:
        return _on_dask(trials, scheduler)
    backend, configured_jobs = get_active_backend()
    is_configured = configured_jobs is not None or backend is get_active_backend()[0]
    n_jobs = (configured_jobs or -1) if n_jobs == -1 else n_jobs or 1
    if isinstance(backend, LokyBackend):
        n_jobs = _possible_jobs(trials, n_jobs if is_configured else thread_count(n_jobs))
    if n_jobs == 1 or getattr(backend, "supports_sharedmem", False):
        return _parallel((delayed(run_trial)(t.recipe, t.experiment) for t in trials), n_jobs)
    forks = may_fork() and not is_configured
    return _Pool(trials, n_jobs, forks).run(at_once=is_configured or forks)


def _possible_jobs(trials: Sequence[Trial], jobs: int) -> int:
    if jobs == 1 or len(trials) == 1 or multiprocessing.current_process().daemon:
        return 1  # A pool's worker may start no processes.
    try:
        check_portable(trials)
    except InputError as error:
        log.info("%s Using one job.", error)
        return 1
    return min(jobs, len(trials))


def _parallel(tasks: Iterable[Any], n_jobs: int) -> Any:
    backend, options = get_active_backend()[0], dict[str, Any]()
    if isinstance(backend, LokyBackend):
        options = {"initializer": _follow_parent, "initargs": (os.getpid(),)}
    if backend.supports_return_generator:
        options["return_as"] = "generator_unordered"
    return Parallel(n_jobs, batch_size=1, **options)(tasks)


class _Pool:
    """Runs trials in worker processes, and goes on when one of those dies."""

    def __init__(self, trials: Sequence[Trial], n_jobs: int, forks: bool) -> None:
        self.n_jobs, self.forks = n_jobs, forks
        self.waiting = {trial.recipe.key: trial for trial in trials}
        """Those without an outcome, but for the one that this process is running."""
        self.outcomes: Any = None
        self.seconds_here = 0.0

    def run(self, at_once: bool) -> Iterator[Outcome]:
        try:
            if not at_once:
                yield from _parallel(self._here(), 1)
            while self.waiting:
                self._start_workers()
                yield from self._from_workers()
        finally:
            getattr(self.outcomes, "close", bool)()

    def _here(self) -> Iterator[Any]:
        """Tasks for this process, for as long as starting workers would cost more than it saves."""
        total = len(self.waiting)
        while self.waiting and self.outcomes is None:
            yield delayed(self._run_here)(self.waiting.pop(next(iter(self.waiting))))
            left = self.seconds_here / (total - len(self.waiting) or 1) * len(self.waiting)
            if left * (1 - 1 / min(self.n_jobs, len(self.waiting) or 1)) > WORKER_START_SECONDS:
                return

    def _run_here(self, trial: Trial) -> Outcome:
        """A long trial does not keep the workers waiting."""
        timer = threading.Timer(WORKER_START_SECONDS, self._start_workers)
        timer.start()
        began = monotonic()
        try:
            return run_trial(trial.recipe, trial.experiment)
        finally:
            self.seconds_here += monotonic() - began
            timer.cancel()
            timer.join()

    def _start_workers(self) -> None:
        if self.outcomes is None and self.waiting:
            self.outcomes = self._send(list(self.waiting.values()))

    def _send(self, trials: list[Trial]) -> Any:
        if self.forks:
            calls = [partial(run_trial, t.recipe, t.experiment) for t in trials]
            return in_workers(calls, self.n_jobs, fork=True)
        tasks = (delayed(run_packed)(pack(t.recipe), t.experiment) for t in trials)
        return _parallel(tasks, self.n_jobs)

    def _from_workers(self) -> Iterator[Outcome]:
        try:
            for outcome in self.outcomes:
                del self.waiting[outcome.key]
                yield outcome
        except BrokenProcessPool:
            # A death ends the whole pool. Run alone, only the trial that caused it fails.
            for key in list(self.waiting)[: 2 * abs(self.n_jobs)]:
                yield self._alone(self.waiting.pop(key))
        except WorkerMismatchError as error:
            log.warning("Going on with one job. %s", error)
            yield from (run_trial(t.recipe, t.experiment) for t in self.waiting.values())
            self.waiting.clear()
        self.outcomes = None

    def _alone(self, trial: Trial) -> Outcome:
        try:
            (outcome,) = self._send([trial])
        except BrokenProcessPool:
            return failure(trial.recipe, "Its worker process died, twice. Is memory short?")
        return outcome


def _on_dask(trials: Sequence[Trial], address: str) -> Iterator[Outcome]:
    """joblib's own Dask backend trains on this machine whenever one worker thread is left."""
    try:
        import dask
        from distributed import Client, KilledWorker, as_completed
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'evoann[dask]'.") from None
    check_portable(trials)
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address} ({error}). Start `dask scheduler`, "
            "and give the address that it prints."
        ) from None
    waiting, sent, running = iter(trials), dict[int, Any](), dict[Any, Trial]()

    def submit(trial: Trial) -> Any:
        # As a task's result, unlike scattered data, a table outlives the workers that hold it.
        if (key := id(trial.experiment)) not in sent:
            sent[key] = client.submit(_itself, trial.experiment, pure=False)
        future = client.submit(run_packed, pack(trial.recipe), sent[key], pure=False)
        running[future] = trial
        return future

    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
        if not client.nthreads():
            log.warning("The Dask scheduler has no workers. Waiting for one.")
        ended = as_completed(map(submit, islice(waiting, _QUEUED_ON_DASK)), loop=client.loop)
        for future in ended:
            try:
                yield future.result()
            except KilledWorker as error:
                yield failure(running[future].recipe, f"Its workers died: {error}")
            except InputError:
                raise
            except Exception as error:
                is_up = client.status == "running"
                remedy = (
                    "Install evoann on its scheduler and workers" if is_up else "Start it again"
                )
                raise InputError(
                    f"The Dask cluster at {address} failed ({type(error).__name__}: {error}). "
                    f"Finished trials are kept. {remedy}, and run the study again."
                ) from error
            del running[future]
            ended.update(map(submit, islice(waiting, 1)))


def _itself(value: Any) -> Any:
    return value
