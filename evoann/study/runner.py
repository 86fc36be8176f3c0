"""Running a study: estimate its time, run the trials that its store lacks, and commit each."""

import logging
import math
import sys
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from evoann.compute.compiling import working_seconds
from evoann.compute.threads import one_blas_thread
from evoann.compute.workers import (
    cancelling,
    draw_entropy,
    in_workers,
    is_backend_configured,
    may_fork,
    worker_count,
    workers_share_memory,
)
from evoann.errors import InputError
from evoann.study.plan import Plan
from evoann.study.reuse import begin_study
from evoann.study.store import Store, TrialOutcome
from evoann.study.trial import (
    OnProgress,
    Trial,
    WorkerMismatchError,
    check_portable,
    failure,
    pack,
    run_packed,
    run_trial,
)
from evoann.training.description import is_reference
from evoann.training.monitor import Monitor
from evoann.training.progress import StopWatchedRun, Watcher, progress_bar, share_done

log = logging.getLogger(__name__)

WORKER_START_SECONDS = 1.5
"""About how long a fresh worker process takes to import evoann and load its kernels."""
LONG_SECONDS = 10
"""A study that should take longer than this prints its estimated time."""
_TRIAL_OVERHEAD_SECONDS = 0.01
_MOST_TIMING_SECONDS = 5
_POLL_SECONDS = 0.5
_CONNECT_SECONDS = 10
_QUEUED_ON_DASK = 10_000
_PROGRESS_TOPIC = "evoann-progress"


def run_plan(
    plan: Plan,
    store: Store,
    *,
    jobs: int | None = 1,
    scheduler: str | None = None,
    progress: bool = False,
    command: str = "",
    meanwhile: Callable[[], object] | None = None,
) -> None:
    """Make `plan` the store's study, and complete it. Trials that failed before are tried again.

    `meanwhile` is called once, when the trials are under way.
    """
    begin_study(plan, store, command)
    total, pending = len(plan.pending(set())), plan.pending(store.finished_keys())
    if len(pending) < total:
        log.info("%d of %d trials are in the store already.", total - len(pending), total)
    if not pending:
        return
    tally = _Tally(store, total, pending)
    try:
        with one_blas_thread(), tally.reporting(progress) as report:
            workers = 1 if scheduler else _usable_workers(pending, jobs)
            # This machine's speed says nothing about a cluster's.
            if (progress or workers > 1) and not (scheduler or is_backend_configured()):
                expected = _estimate(total, pending, workers, tally.add, most_seconds=1)
                workers, pending = expected.jobs, list(tally.waiting.values())
                if progress and (expected.seconds > LONG_SECONDS or expected.open_ended):
                    print(expected, file=sys.stderr, flush=True)
            if scheduler:
                outcomes = _run_on_dask(pending, scheduler, report)
            else:
                outcomes = _run_trials(pending, workers, report)
            with closing(outcomes):
                next(outcomes, None)  # Workers fork now, before any thread is started.
                with tally.showing(progress):
                    if meanwhile:
                        meanwhile()
                    for outcome in filter(None, outcomes):
                        tally.add(outcome)
    except KeyboardInterrupt:
        if store.path:
            log.warning(
                "Stopped, with %d of %d trials kept in %s. Run the study again to go on.",
                *(tally.done - tally.failed, total, store.path.parent),
            )
        raise


def _usable_workers(trials: Sequence[Trial], n_jobs: int | None) -> int:
    """The workers that `n_jobs` means, or 1 if the trials cannot be sent to other processes."""
    jobs = min(worker_count(n_jobs), len(trials))
    if jobs > 1 and not workers_share_memory():
        try:
            check_portable(trials)
        except InputError as error:
            log.warning("%s Using one job.", error)
            return 1
    return max(jobs, 1)


def _run_trials(
    trials: Sequence[Trial], jobs: int, report: OnProgress | None
) -> Generator[TrialOutcome | None]:
    """Yield None once the workers have started, and then each trial's outcome as it ends.

    The study goes on if a worker process dies.
    """
    waiting = {trial.recipe.key: trial for trial in trials}
    while waiting:
        try:
            with cancelling(_start(waiting.values(), jobs, report)) as outcomes:
                for outcome in chain([None], outcomes):
                    if outcome:
                        del waiting[outcome.key]
                    yield outcome
        except BrokenExecutor:
            # One death ends the whole pool. The trials that were under way run again one at a
            # time, so that only the one that caused it fails.
            for key in list(waiting)[: 2 * jobs]:
                yield _alone(waiting.pop(key), jobs, report)
        except WorkerMismatchError as error:
            log.warning("Going on with one job. %s", error)
            jobs = 1


def _start(trials: Iterable[Trial], jobs: int, report: OnProgress | None) -> Iterable[TrialOutcome]:
    here = [partial(run_trial, one.recipe, one.experiment, report) for one in trials]
    if jobs == 1:
        return (call() for call in here)
    if may_fork() or workers_share_memory():
        return in_workers(here, jobs, fork=may_fork())
    trials = list(trials)
    packed = (partial(run_packed, *_packed(one), one.experiment, report) for one in trials)
    return in_workers(packed, jobs)


def _packed(trial: Trial) -> tuple[bytes, list[int]]:
    return pack(trial), draw_entropy(trial.recipe.code(trial.experiment))


def _alone(trial: Trial, jobs: int, report: OnProgress | None) -> TrialOutcome:
    try:
        (outcome,) = _start([trial], jobs, report)
    except BrokenExecutor:
        return failure(trial.recipe, "Its worker process died twice. Memory may have run out.")
    return outcome


def _run_on_dask(
    trials: Sequence[Trial], address: str, report: OnProgress | None
) -> Generator[TrialOutcome | None]:
    """Like `_run_trials`, on the workers of the Dask scheduler at `address`.

    joblib's Dask backend would train on this machine whenever the cluster has only one thread.
    """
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
    topic = f"{_PROGRESS_TOPIC}-{client.id}"
    relay = partial(_report_from_dask, topic) if report else None

    def submit(trial: Trial) -> Any:
        # If the workers that hold a table die, Dask can recompute it. Scattered data is lost.
        if (key := id(trial.experiment)) not in sent:
            sent[key] = client.submit(_itself, trial.experiment, pure=False)
        future = client.submit(run_packed, *_packed(trial), sent[key], relay, pure=False)
        running[future] = trial
        return future

    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
        if not client.nthreads():
            log.warning("The Dask scheduler has no workers. Waiting for one.")
        if report:
            client.subscribe_topic(topic, lambda event: report(*event[1]))
        ended = as_completed(map(submit, islice(waiting, _QUEUED_ON_DASK)), loop=client.loop)
        yield None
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


def _report_from_dask(topic: str, key: str, share: float) -> None:
    from distributed import get_worker

    get_worker().log_event(topic, [key, share])


def _itself(value: Any) -> Any:
    return value


class _Tally:
    """Commits outcomes, and shows how far the study and its running trials have come.

    A long trial writes its share to a file in a temporary folder, which works from any process.
    """

    def __init__(self, store: Store, total: int, pending: Sequence[Trial]) -> None:
        self.store, self.total, self.failed = store, total, 0
        self.waiting = {trial.recipe.key: trial for trial in pending}

    @property
    def done(self) -> int:
        return self.total - len(self.waiting)

    def add(self, outcome: TrialOutcome) -> None:
        self.store.add(outcome)
        del self.waiting[outcome.key]
        self.failed += not outcome.ok

    @contextmanager
    def reporting(self, wanted: bool) -> Iterator[OnProgress | None]:
        if not wanted:
            yield None
            return
        with TemporaryDirectory(prefix="evoann-", ignore_cleanup_errors=True) as folder:
            self.folder = Path(folder)
            yield partial(_write_share, self.folder)

    @contextmanager
    def showing(self, wanted: bool) -> Iterator[None]:
        """Show the progress from a thread, since this one is busy with a trial or waits for one."""
        if not wanted:
            yield
            return

        def poll() -> None:
            while not is_over.wait(_POLL_SECONDS):
                show(*self._progress())

        is_over, thread = threading.Event(), threading.Thread(target=poll, daemon=True)
        with progress_bar() as show:
            thread.start()
            try:
                yield
            finally:
                is_over.set()
                thread.join()

    def _progress(self) -> tuple[float, int, str]:
        running = []
        for path in list(self.folder.iterdir()):
            with suppress(OSError, ValueError):  # A worker may be writing it.
                if trial := self.waiting.get(path.name):
                    running.append((trial.place["learner"], float(path.read_text())))
                else:
                    path.unlink()
        text = f"{self.done:,}/{self.total:,} trials"
        if self.failed:
            text += f", {self.failed:,} failed"
        if running:
            text += "; running: " + ", ".join(f"{name} {x:.0%}" for name, x in running[:4])
        if len(running) > 4:
            text += f" and {len(running) - 4} more"
        return self.done + sum(share for _, share in running), self.total, text


def _write_share(folder: Path, key: str, share: float) -> None:
    with suppress(OSError):  # A worker on another machine has no such folder.
        (folder / key).write_text(str(share))


@dataclass(frozen=True)
class Estimate:
    """How long a study should take. `evoann.run(..., dry_run=True)` returns it."""

    trials: int
    to_run: int
    jobs: int
    seconds: float
    """For the trials to run. It is less if they meet a target or converge early."""
    open_ended: bool
    """Whether some trials have no limit on cost, steps or seconds. They are not in `seconds`."""

    def __str__(self) -> str:
        text = f"{self.trials:,} trials, {self.to_run:,} to run"
        if not self.to_run:
            return f"{text}."
        text += f": about {timedelta(seconds=math.ceil(self.seconds))}"
        text += " on 1 job." if self.jobs == 1 else f" on {self.jobs} jobs."
        if self.open_ended:
            text += " That leaves out the trials that have no budget."
        return text


def estimate(plan: Plan, finished: set[str], jobs: int | None) -> Estimate:
    """Time the start of each kind of trial. Nothing is stored."""
    pending = plan.pending(finished)
    with one_blas_thread():
        workers = _usable_workers(pending, jobs)
        return _estimate(len(plan.pending(set())), pending, workers, lambda _: None, 10)


def _estimate(
    total: int,
    pending: Sequence[Trial],
    jobs: int,
    keep: Callable[[TrialOutcome], None],
    most_seconds: float,
) -> Estimate:
    """Start one trial of each kind in this process, and extend its pace to the whole study.

    A quick trial runs to its end and goes to `keep`, so a short study loses nothing. A slow one is
    abandoned. Either way its kernels are compiled once, here, and not again by each worker. After
    `most_seconds`, only methods that have not been timed on any data set are tried.
    """
    kinds: dict[tuple[int, int], list[Trial]] = {}
    for trial in pending:
        kinds.setdefault((id(trial.recipe.method), id(trial.experiment)), []).append(trial)
    began, seconds, open_ended = working_seconds(), 0.0, False
    timed: dict[str, list[float]] = {}
    for alike in sorted(kinds.values(), key=lambda x: is_reference(x[0].recipe.method)):
        recipe, times = alike[0].recipe, timed.setdefault(alike[0].recipe.name, [])
        if is_reference(recipe.method) and seconds / jobs > LONG_SECONDS:
            continue  # It cannot be stopped midway, and would keep the workers waiting.
        if times and working_seconds() - began > most_seconds:
            each = float(np.mean(times))
        else:
            times.append(each := _trial_seconds(alike[0], len(alike) / jobs, keep))
        if each == math.inf:
            open_ended = True
        else:
            seconds += each * len(alike)
    start = 0 if may_fork() else WORKER_START_SECONDS
    if jobs > 1 and (open_ended or start + seconds / jobs < seconds):
        return Estimate(total, len(pending), jobs, start + seconds / jobs, open_ended)
    return Estimate(total, len(pending), 1, seconds, open_ended)


def _trial_seconds(
    trial: Trial, repeats_for_a_job: float, keep: Callable[[TrialOutcome], None]
) -> float:
    timer = _Timer(len(trial.recipe.candidates) or 1, repeats_for_a_job)
    try:
        outcome = run_trial(trial.recipe, trial.experiment, None, timer)
    except StopWatchedRun:
        return timer.expected_seconds()
    keep(outcome)
    trained = max(timer.elapsed, outcome.scores.get("seconds", 0) * timer.runs)
    return trained + _TRIAL_OVERHEAD_SECONDS


class _Timer(Watcher):
    """Measures a trial's pace, and abandons it once that is known, unless it is nearly over."""

    def __init__(self, runs: int, repeats: float) -> None:
        self.runs, self.repeats, self.runs_ended, self.elapsed = runs, repeats, 0, 0.0
        self.marks: list[tuple[float, float]] = []
        """The clock, and the share of the trial that was done by then."""
        self.next_look = 0.05

    def begin(self, monitor: Monitor) -> None:
        self._mark(monitor)

    def after_steps(self, monitor: Monitor) -> None:
        self._mark(monitor)
        if self.elapsed < self.next_look:
            return
        self.next_look, expected = 1.2 * self.elapsed, self.expected_seconds()
        # Some learners slow down after their first steps, so a long study is worth a longer look:
        # 0.5% of the time that this kind of trial will take.
        patience = (
            0.3
            if expected == math.inf
            else min(0.005 * expected * self.repeats, _MOST_TIMING_SECONDS)
        )
        if self.elapsed > patience and expected - self.elapsed > 0.25:
            raise StopWatchedRun

    def end(self, monitor: Monitor, result: np.ndarray) -> None:
        self.runs_ended += 1

    def expected_seconds(self) -> float:
        """By the pace of the later half of the time so far, since first steps import modules."""
        now, share = self.marks[-1]
        then, earlier = next(x for x in self.marks[::-1] if x[0] <= now - self.elapsed / 2)
        if share <= earlier:
            return math.inf
        return self.elapsed + (1 - share) * (now - then) / (share - earlier)

    def _mark(self, monitor: Monitor) -> None:
        self.marks.append((working_seconds(), (self.runs_ended + share_done(monitor)) / self.runs))
        self.elapsed = self.marks[-1][0] - self.marks[0][0]
