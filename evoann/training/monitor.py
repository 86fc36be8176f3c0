"""What happens between steps: the clock, the history, the best genome and the stopping rules."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from math import inf
from time import perf_counter, process_time, thread_time

import numpy as np
import pandas as pd

from evoann.compute.compiling import working_seconds
from evoann.training.history import Fit, Snapshot, history_columns, mark_from
from evoann.training.search import DivergedError, Search
from evoann.training.stopping import Stopping

Callback = Callable[[Mapping[str, float], np.ndarray], object]
"""Called after every step with the history's figures and the genome. Return True to stop."""

_UNWATCHED_SECONDS = 1e-3  # A quick search may take this many seconds' steps between checks.
_MOST_IDLE_STEPS = 1000  # A search that spends nothing for this many steps has converged.


class StopError(Exception):
    """A stopping rule was met. The argument is its name."""


_headings = cache(pd.Index)  # Making an index of text takes longer than a small generation.


class Monitor:
    """Watches one search. The scoring that it does for the history is neither billed nor timed."""

    def __init__(self, search: Search, stopping: Stopping, callbacks: Sequence[Callback]) -> None:
        self.search, self.problem, self.stopping = search, search.objective, stopping
        self.callbacks, self.columns = callbacks, history_columns(search)
        self.steps, self.seconds, self.cost, self.next_mark = 0, 0.0, 0.0, 1.0
        self.step_cost, self.idle_steps = 0.0, 0
        self.rows = np.empty((0, len(self.columns)))
        self._cpu_time = process_time if self.problem.traits.has_own_threads else thread_time
        self._began = perf_counter(), self._cpu_time()
        self.lowest, self.improved_at, self.aimed_at = inf, 0, 0.0
        self.picked_genome, self.picked_row = np.empty(0), np.empty(0)
        self._record(self._snapshot())
        self.restart_clock()

    def restart_clock(self) -> None:
        self._since = working_seconds()

    def after_steps(self, count: int) -> int:
        """Take note of `count` steps. Returns how many more may be taken before the next call."""
        elapsed = working_seconds() - self._since
        self.seconds += elapsed
        self.steps += count
        stopping, cost = self.stopping, self.problem.budget.cost
        # The history is recorded at fixed costs, the marks. Record now if the next step will pass
        # one, assuming that it costs as much as the last step did.
        step_cost, self.cost = (cost - self.cost) / count, cost
        self.step_cost, target = step_cost, stopping.target
        is_due = cost + step_cost > self.next_mark
        # Checking the target costs a pass. After cheaper steps, check it only each time that the
        # cost has grown by 2% and 3 passes.
        checks_target = target is not None and (step_cost > 2 or cost > 1.02 * self.aimed_at + 3)
        if is_due or checks_target or self.callbacks or stopping.patience:
            now = self._snapshot()
            if is_due:
                self.next_mark = mark_from(cost + step_cost)
                self._record(now)
            self._check(now, checks_target)
        self.idle_steps = 0 if step_cost else self.idle_steps + 1
        if self.idle_steps >= _MOST_IDLE_STEPS:
            raise StopError("converged")
        if reason := self.problem.status.stop_reason:
            raise StopError(reason)
        if self.steps >= (stopping.max_steps or inf):
            raise StopError("steps")
        if self.seconds >= (stopping.max_seconds or inf):
            raise StopError("seconds")
        if self.callbacks or stopping.patience or target is not None or not step_cost:
            return 1
        limits = (self.next_mark - cost) / step_cost, (stopping.max_steps or inf) - self.steps
        return int(min(*limits, _UNWATCHED_SECONDS * count / (elapsed + 1e-9))) or 1

    def finish(self, reason: str) -> Fit:
        problem = self.problem
        if problem.budget.cost > self.cost:  # A step ended midway, after some work.
            self.steps += 1
            self.seconds += working_seconds() - self._since
        final = Snapshot(self.search, self.steps, self.seconds, is_final=True)
        last_row = self._row(final)
        if diverged := reason == "diverged" or final[problem.figures.error] == inf:
            reason = "diverged"
        else:
            self._consider(final, last_row)
        picks = self.stopping.pick == "validation" and problem.figures.validates
        genome, row = final.genome, last_row
        if (picks or diverged) and self.picked_row.size:
            genome, row = self.picked_genome, self.picked_row
        rows = np.vstack([last_row, row, self.rows])
        rows = rows[np.unique(rows[:, 0], return_index=True)[1]]
        history = pd.DataFrame(rows, columns=_headings(self.columns).copy(), copy=False)
        history.isetitem(0, rows[:, 0].astype(int))  # The steps.
        wall, cpu = perf_counter() - self._began[0], self._cpu_time() - self._began[1]
        return Fit(
            genome=genome,
            final_genome=genome if diverged else final.genome,
            history=history,
            picked=int(rows[:, 0].searchsorted(row[0])),
            cost=problem.budget.cost,
            unit=problem.unit,
            budget=problem.budget.limit,
            seconds=self.seconds,
            steps=self.steps,
            stop_reason=reason,
            cpu_share=min(cpu / wall, 1.0),
            species=self.search.species,
        )

    def _check(self, now: Snapshot, checks_target: bool) -> None:
        if self.callbacks:
            now.detach()
        wishes = [callback(now, now.genome.copy()) for callback in self.callbacks]
        if checks_target and (target := self.stopping.target) is not None:
            self.aimed_at = now.cost
            if now[self.problem.figures.error] <= target:
                raise StopError("target")
        if self.stopping.patience:
            self._consider(now)
            if self.steps - self.improved_at >= self.stopping.patience:
                raise StopError("patience")
        if any(wish is True or wish is np.True_ for wish in wishes):
            raise StopError("callback")

    def _snapshot(self) -> Snapshot:
        return Snapshot(self.search, self.steps, self.seconds)

    def _row(self, now: Snapshot) -> np.ndarray:
        return np.array([now[column] for column in self.columns])

    def _record(self, now: Snapshot) -> None:
        row = self._row(now)
        if self.steps and now[self.problem.figures.error] == inf:
            raise DivergedError
        self.rows = np.concatenate([self.rows, row[None]])
        self._consider(now, row)

    def _consider(self, now: Snapshot, row: np.ndarray | None = None) -> None:
        """Keep the best genome so far, by its validation loss or else its training loss."""
        loss = now[self.problem.figures.pick]
        if loss < self.lowest:
            self.improved_at = self.steps
        if loss <= self.lowest:
            self.lowest, self.picked_genome = loss, now.genome
            self.picked_row = self._row(now) if row is None else row
