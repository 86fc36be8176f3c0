"""`minimize` in one call, and `Optimizer` for a loop of the user's own."""

import os
from collections.abc import Callable
from dataclasses import replace
from math import inf
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult

from evoann.errors import InputError
from evoann.functions.experiment import ProblemExperiment
from evoann.functions.function import FRESH_EVALUATIONS, Function, checked_values
from evoann.learners import resolve_learner
from evoann.training.driver import check_match, seed_of
from evoann.training.experiment import Repeat, Run
from evoann.training.monitor import Callback
from evoann.training.search import check_asks_and_tells
from evoann.training.stopping import Stopping

_MESSAGES = {
    "budget": "The budget is spent.",
    "target": "The target was reached.",
    "seconds": "The time is up.",
    "callback": "The callback asked to stop.",
    "converged": "No further step helps.",
    "diverged": "The search left the finite numbers. Take smaller steps.",
    "asked": "The search can go on.",
}


def minimize(
    function: Callable[[np.ndarray], Any],
    x0: ArrayLike,
    learner: Any = "cma",
    budget: float | None = 10_000,
    bounds: Any = None,
    target: float | None = None,
    vectorized: bool = False,
    n_jobs: int | None = 1,
    random_state: Any = 0,
    *,
    gradient: Callable[[np.ndarray], ArrayLike] | None = None,
    noisy: bool = False,
    max_seconds: float | None = None,
    callback: Callback | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: bool = False,
) -> OptimizeResult:
    """Search from `x0` for the lowest value, in at most `budget` evaluations or until `target`.

    The result has `x`, `fun`, `nfev`, `message`, `history`, and `invalid`: how many values were
    not finite. With `noisy`, `fun` is the mean of fresh values, and `interval` its 95% interval.
    `Function` describes the other arguments of the problem. `callback(record, x)` may return True
    to stop. A `checkpoint` file is saved as the search goes, and resumed from if it exists.
    """
    options: dict[str, Any] = {"vectorized": vectorized, "gradient": gradient, "noisy": noisy}
    problem = Function(function, x0, bounds, n_jobs=n_jobs, **options)
    stopping = Stopping(budget=budget, target_error=target, max_seconds=max_seconds)
    fresh = noisy * int(min(FRESH_EVALUATIONS, max((budget or inf) / 5, 2)))
    if budget and noisy:
        stopping = replace(stopping, budget=budget - fresh)
    run = Run(resolve_learner(learner), stopping, Repeat.single(seed_of(random_state)))
    fit = ProblemExperiment(problem, in_place=True).train(run, callback, progress, checkpoint).fit
    assert fit is not None
    history = fit.history.drop(columns="validation_loss").rename(columns={"train_loss": "value"})
    result = _result(problem, fit.genome, fit.stop_reason, fit.steps, history)
    if noisy:
        result.fun, *interval = problem.afresh(result.x, fresh)
        result.update(interval=tuple(interval), nfev=result.nfev + fresh)
    if target is not None and fit.stop_reason != "target":
        result.success = bool(result.fun <= target)
    return result


def _result(
    problem: Function, point: np.ndarray, reason: str, steps: int, history: pd.DataFrame
) -> OptimizeResult:
    message, is_valid = _MESSAGES.get(reason, ""), problem.lowest < inf
    if problem.calls and not is_valid:
        message = (
            f"No finite value was found in {problem.calls:,} evaluations. Check x0 and bounds."
        )
    elif problem.invalid:
        message += f" {problem.invalid:,} values were not finite, and ranked last."
    return OptimizeResult(
        x=point.copy(),
        fun=problem.lowest,
        nfev=problem.calls,
        njev=problem.gradients,
        nit=steps,
        invalid=problem.invalid,
        success=is_valid and reason != "diverged",
        message=message,
        history=history,
    )


def _told(_: np.ndarray) -> float:
    raise AssertionError("An Optimizer is told its values.")


class Optimizer:
    """A search whose candidates you score yourself. It can be pickled at any moment.

    `ask` gives the same candidates until they are told. `tell` takes them in any order, all at
    once or in parts, and the search moves on when it has them all.
    """

    def __init__(
        self,
        x0: ArrayLike,
        learner: Any = "cma",
        bounds: Any = None,
        random_state: Any = 0,
        *,
        noisy: bool = False,
    ) -> None:
        self._problem, learner = Function(_told, x0, bounds, noisy=noisy), resolve_learner(learner)
        check_asks_and_tells(learner)
        check_match(self._problem, learner)
        rng = np.random.default_rng(seed_of(random_state))
        self._search = learner.search(learner, self._problem, rng)
        self._genomes = self._points = self._values = np.empty(0)
        self._history: list[tuple[int, int, float]] = []

    def ask(self) -> np.ndarray:
        """(count, len(x0)): the candidates that still need a value."""
        while not len(self._genomes):
            self._genomes = self._search.generate()
            self._points = self._problem.encoding.decode(self._genomes)
            self._values = np.full(len(self._genomes), np.nan)
            if not len(self._genomes):
                self._search.tell(self._genomes, self._values)
        return self._points[np.isnan(self._values)]

    def tell(self, candidates: ArrayLike, losses: ArrayLike) -> None:
        """Give the values of asked candidates. A call that is refused changes nothing."""
        points = np.array(candidates, float, ndmin=2)
        values, waiting = checked_values(losses, points, "tell"), dict[bytes, list[int]]()
        for place in np.flatnonzero(np.isnan(self._values))[::-1]:
            waiting.setdefault(self._points[place].tobytes(), []).append(place)
        try:
            places = np.array([waiting[point.tobytes()].pop() for point in points], int)
        except (KeyError, IndexError):
            raise InputError(
                "A candidate was not asked for, has been changed, or was told before. "
                "Tell each one that ask gave once, as it was."
            ) from None
        order = places.argsort()  # Of equal values, the one asked first is kept.
        self._values[places[order]] = self._problem.noted(points[order], values[order])
        self._problem.budget.bill(len(places))
        if len(places) and not np.isnan(self._values).any():
            self._search.tell(self._genomes, self._values.copy())
            self._genomes = np.empty(0)
            self._history.append(
                (len(self._history) + 1, self._problem.calls, self._problem.lowest)
            )

    @property
    def result(self) -> OptimizeResult:
        """As from `minimize`, for all that has been told."""
        problem = self._problem
        point = problem.status.champion
        if point is None:
            point = problem.encoding.decode(self._search.best[None])[0]
        history = pd.DataFrame(self._history, columns=["step", "cost", "value"])
        return _result(problem, point, "asked", len(history), history)
