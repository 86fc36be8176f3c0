"""`minimize` in one call, and `Optimizer` for a loop of the user's own."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from inspect import signature
from math import inf, sqrt
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult

from evoann.errors import InputError
from evoann.functions.experiment import ProblemExperiment, result_of
from evoann.functions.function import FRESH_EVALUATIONS, Estimate, Function, checked_values
from evoann.learners import Learner, resolve_learner
from evoann.storage.archive import read_archive
from evoann.training.driver import check_match, seed_of
from evoann.training.experiment import Repeat, Run
from evoann.training.monitor import Callback
from evoann.training.search import check_asks_and_tells
from evoann.training.stopping import Stopping

_MOST_INFEASIBLE_CANDIDATES = 100_000


def minimize(
    function: Callable[..., Any],
    x0: ArrayLike,
    learner: str | Learner = "cma",
    budget: float | Literal["auto"] | None = 10_000,
    bounds: Any = None,
    target: float | None = None,
    vectorized: bool = False,
    n_jobs: int | None = 1,
    random_state: Any = 0,
    *,
    args: Any = (),
    integrality: ArrayLike | None = None,
    constraints: Any = (),
    gradient: Callable[..., ArrayLike] | None = None,
    noisy: bool = False,
    max_seconds: float | None = None,
    callback: Callable[..., object] | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    keep_points: bool = False,
    progress: bool = False,
) -> OptimizeResult:
    """Search for the lowest value of a function, starting from `x0`.

    `x0` is scored first, and the result is the best point that was scored. If the function raises,
    or you press Ctrl-C, the result so far is the attribute ``result`` of the exception.

    Parameters
    ----------
    function : callable
        ``function(x, *args)`` returns a number. NaN, infinite and masked values rank last.
    x0 : array_like of shape (n,)
        The starting point. Without bounds, steps begin at about half the size of each number, or
        at 0.5 where it is zero. `Vector` gives the details.
    learner : str or Learner, default "cma"
        Any learner but neat, ppo and sac. Gradient learners need `gradient`.
    budget : float, "auto" or None, default 10000
        The most evaluations. "auto" is 10,000. None needs a `target` or `max_seconds`.
    bounds : iterable of (low, high) pairs or scipy.optimize.Bounds, optional
        One pair for each number, or one for all. None is no limit.
    target : float, optional
        Stop once the value is at or below this.
    vectorized : bool, default False
        Whether `function` takes an array of shape (count, n) and returns one of shape (count,).
        This is the transpose of scipy's convention.
    n_jobs : int or None, default 1
        The number of worker processes that share the calls. -1 uses every core.
    random_state : int, numpy.random.Generator or None, default 0
        The seed. None gives another search each time.
    args : tuple, default ()
        Further arguments of `function` and `gradient`.
    integrality : array_like of bool, optional
        True for each number that must be whole.
    constraints : constraint or list of constraints, default ()
        scipy's ``NonlinearConstraint``, ``LinearConstraint`` or ``Bounds``, or its dicts of type
        "ineq" or "eq". `function` is called only at points that satisfy them all. Other
        candidates count towards the budget, but not towards ``nfev``.
    gradient : callable, optional
        ``gradient(x, *args)`` returns shape (n,). A value with its gradient costs three
        evaluations.
    noisy : bool, default False
        Whether the value at one point varies from call to call. Then no single value is trusted,
        and about 30 evaluations of the budget are kept to measure the result.
    max_seconds : float, optional
        No call of `function` starts after this many seconds.
    callback : callable, optional
        Called after each step as ``callback(record, x)``, where `record` maps the columns of the
        history to values. scipy's ``callback(intermediate_result)``, ``callback(x)`` and
        ``callback(x, convergence)`` work too. It stops the search by returning True or by raising
        ``StopIteration``.
    checkpoint : str or path, optional
        A file that is saved as the search goes on, and resumed from if it exists.
    keep_points : bool, default False
        Whether the result lists every point that was scored.
    progress : bool, default False
        Whether to draw a progress bar.

    Returns
    -------
    scipy.optimize.OptimizeResult
        ``x`` and ``fun`` are the best point and its value. ``nfev``, ``njev`` and ``nit`` count
        calls, gradients and steps, and ``invalid`` the values that were not finite. ``history`` is
        a DataFrame of the value against the cost.

        ``success`` is True, and ``status`` 0, if the target was reached or, with no target, the
        search converged. Otherwise ``status`` is 1 (the budget ran out or the search stalled), 2
        (the time ran out), 3 (it diverged), 4 (no value was finite), 5 (no point was feasible) or
        99 (a callback or an exception stopped it). ``message`` says the same in words.

        With `noisy`, ``fun`` is a mean of new values, and ``interval`` its 95% interval. With
        `constraints`, ``constr`` lists their violations at ``x``, and ``maxcv`` is the largest.
        With `keep_points`, ``points`` has shape (nfev, n) and ``point_values`` shape (nfev,).

    Examples
    --------
    >>> import evoann
    >>> result = evoann.minimize(lambda x: ((x - 3) ** 2).sum(), [0, 0], budget=1000)
    >>> result.x.round(3), result.success
    (array([3., 3.]), True)
    """
    problem = Function(
        function, x0, bounds, args=args, integrality=integrality, constraints=constraints,
        vectorized=vectorized, gradient=gradient, noisy=noisy, n_jobs=n_jobs,
    )  # fmt: skip
    problem.keeps_points = keep_points
    stopping = Stopping(budget=budget, target_error=target, max_seconds=max_seconds)
    limit = problem.traits.budget if stopping.budget == "auto" else stopping.budget
    if noisy:
        problem.reserved_calls = int(np.clip((limit or inf) / 5, 2, FRESH_EVALUATIONS))
        stopping = replace(stopping, budget=limit and max(limit - problem.reserved_calls, 3))
    if checkpoint and Path(checkpoint).exists():
        problem.has_sine_genes = _has_sine_genes(checkpoint, problem)
    run = Run(resolve_learner(learner), stopping, Repeat.single(seed_of(random_state)))
    callbacks = [_as_callback(callback, problem)] if callback else []
    experiment = ProblemExperiment(problem, in_place=True)
    try:
        solution, fit, *_ = experiment.train(run, callbacks, progress, checkpoint)
        assert fit is not None
        point, estimate = solution.x, None
        if noisy and problem.value < inf:
            left = (limit or inf) - fit.cost
            count = left if fit.stop_reason == "budget" else min(left, problem.reserved_calls)
            point, estimate = _measured(problem, point, int(count))
    except BaseException as error:
        _attach_result(error, problem)
        raise
    history = fit.history.drop(columns="validation_loss").rename(columns={"train_loss": "value"})
    return result_of(problem, point, fit.stop_reason, fit.steps, history, estimate)


def _has_sine_genes(checkpoint: str | os.PathLike[str], problem: Function) -> bool:
    """Whether evoann 0.2 began the run in this file. It did not have constraints or integrality."""
    has_them = bool(read_archive(checkpoint).arrays.get("objective.has_sine_genes", True))
    if has_them and (problem.constraints or problem.encoding.is_whole.any()):
        raise InputError(
            f"{checkpoint} is not a checkpoint of this run: it had no constraints or integrality. "
            "Leave those out, or name another file."
        )
    return has_them


def _as_callback(callback: Callable[..., object], problem: Function) -> Callback:
    """Call `callback` in the form that its signature asks for. StopIteration stops the search."""
    if not callable(callback):
        raise InputError(f"callback must be a function, or None, not {callback!r}.")
    names, takes_two = [], True
    with suppress(ValueError):  # Some built-in functions have no signature.
        names = list(signature(callback).parameters)
        try:
            signature(callback).bind(None, None)
        except TypeError:
            takes_two = False

    def call(record: Mapping[str, float], x: np.ndarray) -> object:
        try:
            if names == ["intermediate_result"]:
                now = OptimizeResult(x=x, fun=problem.value, nfev=problem.calls, nit=record["step"])
                return callback(intermediate_result=now)
            if "convergence" in names or (takes_two and names[:1] in (["x"], ["xk"])):
                # As in scipy, this is above 1 once the values agree within 1%.
                spread = record["population_worst"] - record["population_best"]
                size = 0.01 * abs(record["population_mean"])
                convergence = size / spread if spread else inf
                if "convergence" in names:
                    return callback(x, convergence=convergence)
                return callback(x, convergence)
            return callback(record, x) if takes_two else callback(x)
        except StopIteration:
            return True

    return call


def _measured(problem: Function, point: np.ndarray, count: int) -> tuple[np.ndarray, Estimate]:
    """The result of a noisy search, measured by `count` new values.

    If the first half of them are clearly above the one value at x0, the other half are taken at x0,
    and the point with the lower mean is the result.
    """

    def values_at(point: np.ndarray, count: int) -> np.ndarray:
        return problem.afresh(point, count, problem.max_seconds - problem.seconds)

    recent = Estimate(problem.lowest, -inf, inf)  # In case no time is left.
    values, rest = values_at(point, count // 2), count - count // 2
    first = Estimate.of(values)
    # A single value strays sqrt(count + 1) times as far from a mean as the mean's own error.
    if problem.start_value < first.mean - (first.mean - first.low) * sqrt(len(values) + 1):
        start = Estimate.of(values_at(problem.encoding.x0, rest))
        return (problem.encoding.x0, start) if start.mean < first.mean else (point, first)
    values = np.append(values, values_at(point, rest))
    return point, Estimate.of(values) if len(values) else recent


def _attach_result(error: BaseException, problem: Function) -> None:
    if problem.value < inf:
        result = result_of(problem, problem.lowest_point, "error", None, None)
        vars(error).setdefault("result", result)
        error.add_note(
            f"The best point of {problem.calls:,} evaluations was x = {_text(result.x)}, with the "
            f"value {result.fun}. It is in the attribute `result` of this exception."
        )


def _text(point: np.ndarray) -> str:
    return np.array2string(point, separator=", ", floatmode="unique", max_line_width=10**6)


def _told(_: np.ndarray) -> float:
    raise AssertionError("An Optimizer is told its values.")


class Optimizer:
    """A search whose candidates you score yourself, by calling `ask` and `tell` in turn.

    It tries the same points as `minimize` does with the same arguments, beginning with `x0`. It can
    be pickled at any moment.

    Parameters
    ----------
    x0 : array_like of shape (n,)
        The starting point.
    learner : str or Learner, default "cma"
        Any learner that needs no gradient, except neat.
    bounds : iterable of (low, high) pairs or scipy.optimize.Bounds, optional
        One pair for each number, or one for all. None is no limit.
    random_state : int, numpy.random.Generator or None, default 0
        The seed. None gives another search each time.
    integrality : array_like of bool, optional
        True for each number that must be whole.
    constraints : constraint or list of constraints, default ()
        As in `minimize`. `ask` gives only points that satisfy them.
    noisy : bool, default False
        Whether the value at one point varies from call to call. Then the result is the search's
        present guess, with the mean of the latest values.
    keep_points : bool, default False
        Whether the result lists every point that was told.

    Attributes
    ----------
    result : scipy.optimize.OptimizeResult
        As from `minimize`, for all that has been told.

    Examples
    --------
    >>> import evoann
    >>> search = evoann.Optimizer([0, 0])
    >>> for _ in range(100):
    ...     points = search.ask()
    ...     search.tell(points, ((points - 3) ** 2).sum(axis=1))
    >>> search.result.x.round(3)
    array([3., 3.])
    """

    def __init__(
        self,
        x0: ArrayLike,
        learner: str | Learner = "cma",
        bounds: Any = None,
        random_state: Any = 0,
        *,
        integrality: ArrayLike | None = None,
        constraints: Any = (),
        noisy: bool = False,
        keep_points: bool = False,
    ) -> None:
        self._problem = problem = Function(
            _told, x0, bounds, integrality=integrality, constraints=constraints, noisy=noisy
        )
        problem.keeps_points, learner = keep_points, resolve_learner(learner)
        check_asks_and_tells(learner)
        check_match(problem, learner)
        rng = np.random.default_rng(seed_of(random_state))
        self._search = learner.search(learner, problem, rng)
        self._genomes = self._points = self._losses = np.empty(0)
        """A generation, the points to score for it, and their losses (NaN until they are told)."""
        self._history: list[tuple[int, int, float]] = []

    def ask(self) -> np.ndarray:
        """Return the candidates that still need a value. They stay the same until they are told.

        Returns
        -------
        ndarray of shape (count, n)
            The count depends on the learner, and may change from one generation to the next.
        """
        problem, before = self._problem, self._problem.candidates
        while not np.isnan(self._losses).any():
            if problem.candidates - before > _MOST_INFEASIBLE_CANDIDATES:
                raise InputError(
                    f"None of {problem.candidates - before:,} candidates satisfied the "
                    "constraints. Check them, or start from an x0 that satisfies them."
                )
            self._genomes = genomes = self._search.generate()
            if not problem.candidates and genomes.any(axis=1).all():
                genomes = np.vstack([np.zeros(genomes.shape[1]), genomes])  # This stands for x0.
            self._points, losses = problem.screened(problem.encoding.decode(genomes))
            self._losses = np.where(losses == 0, np.nan, losses)
            self._step_if_told()
        return self._points[np.isnan(self._losses)]

    def tell(self, candidates: ArrayLike, losses: ArrayLike) -> None:
        """Give the values of candidates from `ask`, in any order, all at once or in parts.

        The search moves on when it has them all. A call that is refused changes nothing.

        Parameters
        ----------
        candidates : array_like of shape (count, n)
            Rows that `ask` returned, unchanged.
        losses : array_like of shape (count,)
            Their values. NaN, infinite and masked values rank last.
        """
        points = np.array(candidates, float, ndmin=2)
        values, waiting = checked_values(losses, points, "tell"), dict[bytes, list[int]]()
        for place in np.flatnonzero(np.isnan(self._losses))[::-1]:
            waiting.setdefault(self._points[place].tobytes(), []).append(place)
        try:
            places = np.array([waiting[point.tobytes()].pop() for point in points], int)
        except (KeyError, IndexError):
            raise InputError(
                "A candidate was not asked for, has been changed, or was told before. "
                "Tell each candidate that ask returned once, unchanged."
            ) from None
        if not len(places):
            return
        order = places.argsort()  # Of equal values, the one that was asked first is kept.
        self._problem.note(points[order], values[order])
        self._losses[places] = np.where(np.isfinite(values), values, inf)
        self._step_if_told()

    def _step_if_told(self) -> None:
        if np.isnan(self._losses).any():
            return
        problem, losses = self._problem, self._losses
        problem.budget.bill(len(losses))
        self._search.tell(self._genomes, losses[len(losses) - len(self._genomes) :].copy())
        self._history.append((len(self._history) + 1, problem.candidates, problem.value))

    @property
    def result(self) -> OptimizeResult:
        """As from `minimize`, for all that has been told."""
        problem = self._problem
        point = problem.status.champion
        if point is None:
            point = problem.feasible(problem.encoding.decode(self._search.best[None])[0])
        history = pd.DataFrame(self._history, columns=["step", "cost", "value"])
        return result_of(problem, point, "asked", len(history), history)
