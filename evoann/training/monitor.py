"""What happens between steps: the clock, the history, the pick and the stopping rules."""

from collections.abc import Callable, Mapping, Sequence
from math import inf

import numpy as np
import pandas as pd

from evoann.compute.compiling import working_seconds
from evoann.training.history import COLUMNS, Fit, Snapshot, mark_from
from evoann.training.learner import DivergedError, Search
from evoann.training.scorer import Scorer
from evoann.training.stopping import Stopping

Callback = Callable[[Mapping[str, float], np.ndarray], object]
"""Called after every step with the history's figures and the genome. Return True to stop."""

_UNWATCHED_SECONDS = 1e-3
_MOST_IDLE_STEPS = 1000
_TRAIN_MSE = COLUMNS.index("train_mse")


class StopError(Exception):
    """A stopping rule was met. The argument is its name."""


class Monitor:
    """Watches one search. Its own scoring is outside the budget and the clock."""

    def __init__(
        self,
        search: Search,
        validation: Scorer | None,
        stopping: Stopping,
        callbacks: Sequence[Callback],
        scores_accuracy: bool,
    ) -> None:
        self.search, self.validation, self.stopping = search, validation, stopping
        self.callbacks, self.target_mse = callbacks, stopping.target_mse
        self.scores_accuracy, self.idle_steps = scores_accuracy, 0
        self.steps, self.seconds, self.cost, self.next_mark = 0, 0.0, 0.0, 1.0
        self.rows = np.empty((0, len(COLUMNS)))
        self.lowest, self.improved_at, self.aimed_at = inf, 0, 0.0
        self.picked_genome, self.picked_row = np.empty(0), np.empty(0)
        self._record(self._snapshot())
        self.restart_clock()

    def restart_clock(self) -> None:
        self._since = working_seconds()

    def after_steps(self, count: int) -> int:
        """Take note of `count` equal steps. Returns how many more may go unwatched."""
        elapsed = working_seconds() - self._since
        self.seconds += elapsed
        self.steps += count
        stopping, cost = self.stopping, self.search.objective.cost
        # Record the last step before a mark, on the guess that the next step costs the same.
        step_cost, self.cost = (cost - self.cost) / count, cost
        is_due = cost + step_cost > self.next_mark
        # After a very cheap step, looking at the target would cost more than the step did.
        aims = self.target_mse is not None and (step_cost > 2 or cost > 1.02 * self.aimed_at + 3)
        if is_due or aims or self.callbacks or stopping.patience:
            now = self._snapshot()
            if is_due:
                self._record(now)
                self.next_mark = mark_from(cost + step_cost)
            self._check(now, aims)
        self.idle_steps = 0 if step_cost else self.idle_steps + 1
        if self.idle_steps >= _MOST_IDLE_STEPS:
            raise StopError("converged")
        if self.steps >= (stopping.max_steps or inf):
            raise StopError("steps")
        if self.seconds >= (stopping.max_seconds or inf):
            raise StopError("seconds")
        if self.callbacks or stopping.patience or self.target_mse is not None or not step_cost:
            return 1
        limits = (self.next_mark - cost) / step_cost, (stopping.max_steps or inf) - self.steps
        return int(min(*limits, _UNWATCHED_SECONDS * count / (elapsed + 1e-9))) or 1

    def finish(self, reason: str) -> Fit:
        objective = self.search.objective
        if objective.cost > self.cost:  # A step ended midway, after some work.
            self.steps += 1
        final = self._snapshot()
        last_row = self._row(final)
        if diverged := reason == "diverged" or final.train_mse == inf:
            reason = "diverged"
        else:
            self._consider(final, last_row)
        picks = self.stopping.pick == "validation" and self.validation is not None
        genome, row = final.genome, last_row
        if picks or diverged:
            genome, row = self.picked_genome, self.picked_row
        rows = np.vstack([last_row, row, self.rows])
        rows = rows[np.unique(rows[:, 0], return_index=True)[1]]
        columns = dict(zip(COLUMNS, rows.T, strict=True))
        history = pd.DataFrame({**columns, "step": columns["step"].astype(int)}, copy=False)
        return Fit(
            genome=genome,
            final_genome=genome if diverged else final.genome,
            history=history,
            picked=int(rows[:, 0].searchsorted(row[0])),
            cost=objective.cost,
            budget=objective.budget,
            seconds=self.seconds,
            steps=self.steps,
            stop_reason=reason,
        )

    def _check(self, now: Snapshot, aims: bool) -> None:
        if self.callbacks:
            now.detach()
        wishes = [callback(now, now.genome.copy()) for callback in self.callbacks]
        if aims and self.target_mse is not None:
            self.aimed_at = now.cost
            if now.train_mse <= self.target_mse:
                raise StopError("target")
        if self.stopping.patience:
            self._consider(now)
            if self.steps - self.improved_at >= self.stopping.patience:
                raise StopError("patience")
        if any(wish is True or wish is np.True_ for wish in wishes):
            raise StopError("callback")

    def _snapshot(self) -> Snapshot:
        return Snapshot(
            self.search, self.validation, self.steps, self.seconds, self.scores_accuracy
        )

    def _row(self, now: Snapshot) -> np.ndarray:
        return np.array([getattr(now, column) for column in COLUMNS])

    def _record(self, now: Snapshot) -> None:
        row = self._row(now)
        if self.steps and row[_TRAIN_MSE] == inf:
            raise DivergedError
        self.rows = np.concatenate([self.rows, row[None]])
        self._consider(now, row)

    def _consider(self, now: Snapshot, row: np.ndarray | None = None) -> None:
        """Keep the best weights so far: on the validation rows or, with none, the training rows."""
        loss = now.train_loss if self.validation is None else now.validation_loss
        if loss < self.lowest:
            self.improved_at = self.steps
        if loss <= self.lowest:
            self.lowest, self.picked_genome = loss, now.genome
            self.picked_row = self._row(now) if row is None else row
