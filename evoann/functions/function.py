"""A function to minimise, as a problem that every learner and every study accepts."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from math import inf, nan, sqrt
from time import perf_counter
from traceback import format_tb
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from evoann.compute.compiling import kernel
from evoann.compute.workers import in_parts, why_not_portable, worker_count, workers_share_memory
from evoann.errors import InputError
from evoann.functions.constraints import Constraints
from evoann.plotting.text import counted
from evoann.training.description import ProblemInfo, Scale
from evoann.training.monitor import StopError
from evoann.training.problem import INFEASIBLE, BudgetSpentError, Status, Traits
from evoann.training.protocols import DifferentiableProblem
from evoann.training.vector import SineVector, Vector

if TYPE_CHECKING:
    from evoann.training.history import Snapshot
    from evoann.training.stopping import Stopping

FRESH_EVALUATIONS = 30
"""How many values of a noisy function are averaged, to judge one point."""
_HOPELESS_CALLS = 1000
_LEADERS = 10
_STATE = (
    "candidates", "calls", "invalid", "gradients", "seconds", "lowest", "lowest_point", "recent",
    "retested_at", "first_points", "first_values", "leaders", "trail", "kept", "has_sine_genes",
    "sample", "worst", "gaps", "lowest_slope",
)  # fmt: skip
_TRANSPOSE = (
    "With vectorized=True the function gets an array of shape (count, len(x0)), with one point in "
    "each row. If it expects points in columns, as in scipy, pass lambda X: function(X.T)."
)


class Estimate(NamedTuple):
    """The mean of a noisy function's values at one point, with its 95% interval."""

    mean: float
    low: float
    high: float

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        """Values that are not finite are failed calls, and are left out."""
        finite = values[np.isfinite(values)]
        if len(finite) < 2:
            return cls(float(finite.min(initial=inf)), -inf, inf)
        mean = float(finite.mean())
        margin = float(stdtrit(len(finite) - 1, 0.975) * finite.std(ddof=1) / sqrt(len(finite)))
        return cls(mean, mean - margin, mean + margin)


class Function(DifferentiableProblem):
    """A function to minimise, as a problem for `compare`, `fit` and studies.

    Every run scores `x0` first, and returns the best point that it scored. To minimise a function
    once, call `minimize`, which takes the same arguments.

    Parameters
    ----------
    function : callable
        ``function(x, *args)`` returns a number. NaN, infinite and masked values rank last.
    x0 : array_like of shape (n,)
        The starting point. Without bounds, steps begin at about half the size of each number, or
        at 0.5 where it is zero. `Vector` gives the details.
    bounds : iterable of (low, high) pairs or scipy.optimize.Bounds, optional
        One pair for each number, or one for all. None is no limit.
    args : tuple, default ()
        Further arguments of `function` and `gradient`.
    integrality : array_like of bool, optional
        True for each number that must be whole.
    constraints : constraint or list of constraints, default ()
        scipy's ``NonlinearConstraint``, ``LinearConstraint`` or ``Bounds``, or its dicts of type
        "ineq" or "eq". `function` is called only at points that satisfy them all.
    vectorized : bool, default False
        Whether `function` takes an array of shape (count, n) and returns one of shape (count,).
    gradient : callable, optional
        ``gradient(x, *args)`` returns shape (n,). It lets the gradient learners run, unless there
        are constraints or whole numbers. A value with its gradient costs three evaluations.
    noisy : bool, default False
        Whether the value at one point varies from call to call. Then no single value is trusted,
        and a run is scored by the mean of 30 new values at its result.
    n_jobs : int or None, default 1
        The number of worker processes that share the calls. -1 uses every core.
    name : str, optional
        The name in results and reports. By default it is the name of `function`.

    Examples
    --------
    >>> import evoann
    >>> problem = evoann.Function(lambda x: ((x - 3) ** 2).sum(), [0, 0], bounds=(-5, 5))
    >>> results = evoann.compare(problem, learners=["cma"], budget=600, repeats=1, n_jobs=1)
    >>> results.model("cma").x.round(2)
    array([3., 3.])
    """

    score = Scale("test_value", "value")
    encoding: Vector

    def __init__(
        self,
        function: Callable[..., Any],
        x0: ArrayLike,
        bounds: Any = None,
        *,
        args: Any = (),
        integrality: ArrayLike | None = None,
        constraints: Any = (),
        vectorized: bool = False,
        gradient: Callable[..., ArrayLike] | None = None,
        noisy: bool = False,
        n_jobs: int | None = 1,
        name: str | None = None,
    ) -> None:
        if not callable(function):
            raise InputError(f"The function must be callable, not {type(function).__name__}.")
        if not (gradient is None or callable(gradient)):
            raise InputError(f"gradient must be a function of x, or None, not {gradient!r}.")
        self.name = name or getattr(function, "__name__", "function").strip("<>")
        self.function, self.slope, self.vectorized = function, gradient, vectorized
        self.args = tuple(args) if isinstance(args, tuple | list) else (args,)
        self.encoding, self.n_jobs = Vector(x0, bounds, integrality), n_jobs
        self.constraints = Constraints(constraints, self.encoding) if constraints else None
        is_sent = worker_count(n_jobs) > 1 and not workers_share_memory()
        if is_sent and (reason := why_not_portable((function, self.args))):
            raise InputError(f"{self.name} cannot be sent to workers ({reason}). Use n_jobs=1.")
        withheld: dict[type, str] = {}
        if gradient is None:
            withheld[DifferentiableProblem] = f"{self.name} was given no gradient"
        elif self.constraints or self.encoding.is_whole.any():
            withheld[DifferentiableProblem] = "they cannot keep to constraints or whole numbers"
        self.traits = Traits(is_noisy=bool(noisy), withheld=withheld)
        self.target, self.max_seconds = -inf, inf
        self.reserved_calls = 0
        """Calls that must fit into `max_seconds` after the search has ended."""
        self.keeps_points = False
        self._reset()

    def _reset(self) -> None:
        """Set every attribute that a run changes."""
        n = self.encoding.n_genes
        self.candidates = self.calls = self.invalid = self.gradients = 0
        """Candidates include those that violate a constraint, for which there is no call."""
        self.seconds = 0.0
        self.lowest, self.lowest_point = inf, self.encoding.x0
        """Under noise, the mean of the `recent` values, and the best of the latest points."""
        self.recent, self.retested_at = np.empty(0), 0
        self.first_points, self.first_values = np.empty((0, n)), np.empty(0)
        """The first two calls."""
        self.sample, self.worst = np.empty((0, n + 1)), np.empty((0, n + 1))
        """Rows of a point and its loss: calls 4, 8, 16 and so on, and the highest finite value."""
        self.leaders = np.full(_LEADERS, inf)
        """The lowest values so far, in order."""
        self.trail = np.empty((0, 2))
        """Rows of `calls` and the highest of the leaders, whenever the calls have grown by 5%."""
        self.gaps = np.full((2, n), inf)
        """How close each number has come to its lower and its upper bound, without lying on it."""
        self.lowest_slope = np.full(n, nan)
        """The gradient at `lowest_point`, or NaN if it was not taken there."""
        self._kept = [np.empty((0, n + 1))]

    def for_run(self, seed: int) -> Self:
        problem = super().for_run(seed)
        problem._reset()
        return problem

    def watch(self, stopping: Stopping) -> None:
        """Take on the limits that cannot wait for the end of a step: time, and a noisy target."""
        self.target = -inf if stopping.target is None else stopping.target
        self.max_seconds = stopping.max_seconds or inf

    def state(self) -> dict[str, np.ndarray]:
        return {name: np.asarray(getattr(self, name)) for name in _STATE}

    @property
    def kept(self) -> np.ndarray:
        """(calls, n + 1): with `keeps_points`, each point that was scored, and then its value."""
        self._kept = [np.concatenate(self._kept)]
        return self._kept[0]

    @kept.setter
    def kept(self, rows: np.ndarray) -> None:
        self._kept = [rows]

    @property
    def has_sine_genes(self) -> bool:
        """Whether this run goes on from a checkpoint of evoann 0.2, whose genes were others."""
        return isinstance(self.encoding, SineVector)

    @has_sine_genes.setter
    def has_sine_genes(self, has_them: bool) -> None:
        if has_them:
            self.encoding = SineVector(self.encoding.x0, self.encoding.low, self.encoding.high)

    @property
    def value(self) -> float:
        """The lowest value so far, or infinity if no point was feasible."""
        return self.lowest if self.lowest < INFEASIBLE else inf

    @property
    def start_value(self) -> float:
        """The value at x0, or NaN if x0 violates a constraint."""
        has_start = np.array_equal(self.first_points[:1], self.encoding.x0[None])
        return float(self.first_values[0]) if has_start else nan

    @property
    def status(self) -> Status:
        is_hopeless = self.invalid == self.calls >= _HOPELESS_CALLS
        champion = None if self.traits.is_noisy else self.lowest_point
        return Status(champion, "no finite value" if is_hopeless else "", scored=self._scored())

    def _scored(self) -> Iterator[tuple[np.ndarray, float]]:
        yield from ((row[:-1], row[-1]) for row in (*self.sample, *self.worst))
        yield from zip(self.first_points, self.first_values, strict=True)
        if not self.traits.is_noisy and self.value < inf:
            yield self.lowest_point, self.lowest

    def evaluate(self, genomes: np.ndarray, mirrored: bool = False) -> np.ndarray:
        if self.candidates and self.traits.is_noisy and self.budget.was_cut_short:
            raise BudgetSpentError  # The best of part of a generation may be far from the best.
        if self.candidates or self.has_sine_genes:
            return super().evaluate(genomes)
        # The first generation begins with x0, whose genes are all zero. It is scored only once.
        is_other = genomes.any(axis=1)
        batch = np.vstack([np.zeros(self.encoding.n_genes), genomes[is_other]])
        losses, count = np.full(len(batch), inf), self.budget.affordable(len(batch))
        # A vectorized function gets x0 alone, which shows whether it expects points in columns.
        cut = 1 if self.vectorized else count
        losses[:cut] = super().evaluate(batch[:cut])
        if cut < count:
            losses[cut:count] = super().evaluate(batch[cut:count])
        return losses[np.where(is_other, is_other.cumsum(), 0)]

    def gradient(self, genome: np.ndarray) -> tuple[float, np.ndarray]:
        if not (self.candidates or self.has_sine_genes) and genome.any():
            self.evaluate(np.zeros((1, len(genome))))
        return super().gradient(genome)

    def derivative(self, candidate: np.ndarray) -> np.ndarray:
        assert self.slope is not None
        self.gradients += 1
        is_lowest = np.array_equal(candidate, self.lowest_point)
        slope = _floats(self.slope(candidate, *self.args), "The gradient")
        if is_lowest and slope.size == candidate.size:
            self.lowest_slope = slope.flatten()
        return slope

    def losses(self, candidates: np.ndarray) -> np.ndarray:
        points, losses = self.screened(candidates)
        feasible = losses == 0 if self.constraints else slice(None)
        points = points[feasible]
        values = self._call(points, self._seconds_left())
        if missed := len(points) - len(values):
            # Calls that were never made are not charged, and the broken step is not saved.
            self.budget.spent -= missed
            self.budget.was_cut_short = True
            raise StopError("seconds")
        losses[feasible] = np.where(np.isfinite(values), values, inf)
        return losses

    def screened(self, candidates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The points to score, and the losses of those that violate a constraint (0 for others).

        Such a point ranks below every feasible one, by its total violation (Deb, 2000).
        """
        self.candidates += len(candidates)
        if not self.constraints:
            return candidates, np.zeros(len(candidates))
        points = self.constraints.repaired(candidates)
        totals = self.constraints.violations(points).sum(axis=1)
        losses = np.where(totals > 0, INFEASIBLE * (1e50 * totals.clip(1e-50, 1e50)), 0)
        if 0 < losses[best := losses.argmin()] < self.lowest:
            self.lowest, self.lowest_point = float(losses[best]), points[best].copy()
        return points, losses

    def note(self, points: np.ndarray, values: np.ndarray) -> None:
        """Count the calls that gave `values`, and keep the best point."""
        if self.keeps_points:
            self._kept.append(np.column_stack([points, values]))
        losses, n_valid, best, worst = _extremes(values)
        self.calls += len(values)
        self.invalid += len(values) - n_valid
        if len(self.first_values) < 2:
            self.first_points = np.vstack([self.first_points, points[:2]])[:2]
            self.first_values = np.append(self.first_values, losses[:2])[:2]
        while (call := 4 << len(self.sample)) <= self.calls:
            at = max(call - 1 - self.calls, -len(values))
            self.sample = np.vstack([self.sample, np.append(points[at], losses[at])])
        if not n_valid:
            return
        if not len(self.worst) or losses[worst] > self.worst[0, -1]:
            self.worst = np.append(points[worst], losses[worst])[None]
        if self.traits.is_noisy:
            count = max(FRESH_EVALUATIONS, len(values))
            self.recent = np.append(self.recent, values[losses < inf])[-count:]
            self.lowest, self.lowest_point = float(self.recent.mean()), points[best].copy()
            return
        if losses[best] < self.lowest:
            self.lowest, self.lowest_point = float(losses[best]), points[best].copy()
            self.lowest_slope = np.full(points.shape[1], nan)
        if self.encoding.is_bounded:
            self.gaps = _narrowed(self.gaps, points, self.encoding.low, self.encoding.high)
        if losses[best] < self.leaders[-1]:
            self.leaders = np.sort(np.concatenate([self.leaders, losses]))[:_LEADERS]
        is_due = not len(self.trail) or self.calls > 1.05 * self.trail[-1, 0]
        if is_due and self.leaders[-1] < inf:
            self.trail = np.vstack([self.trail, [self.calls, self.leaders[-1]]])

    def afresh(self, point: np.ndarray, count: int, seconds: float = inf) -> np.ndarray:
        """Up to `count` new values at one point, within `seconds`. The budget is not charged."""
        return self._call(np.tile(point, (count, 1)), seconds)

    def feasible(self, candidate: np.ndarray) -> np.ndarray:
        """The point that a noisy search's `candidate` stands for, or else its last good one."""
        if not self.constraints:
            return candidate
        points = self.constraints.repaired(candidate[None])
        return self.lowest_point if self.constraints.violations(points).any() else points[0]

    def measure(self, figure: str, now: Snapshot) -> float:
        if figure != "train_loss" or self.lowest >= INFEASIBLE:
            return nan
        if self.traits.is_noisy and self.lowest <= self.target and not now.is_final:
            return self._confirmed(self.feasible(now.genome))
        return self.lowest

    def _confirmed(self, point: np.ndarray) -> float:
        """Score `point` again, since recent values are at the target and may be lucky.

        Returns the new mean if it is above the target or four standard errors below, and otherwise
        NaN. Such tests take at most half of the calls.
        """
        is_early = self.calls < self.retested_at + FRESH_EVALUATIONS
        if is_early or self.budget.remaining < FRESH_EVALUATIONS:
            return nan
        values = self.afresh(point, FRESH_EVALUATIONS, self._seconds_left())
        self.budget.bill(len(values))
        self.retested_at = self.calls
        mean, low, high = Estimate.of(values)
        return nan if mean <= self.target < mean + (high - low) else mean

    def test(self, candidate: np.ndarray) -> dict[str, Any]:
        scores = {"baselines": {"test_value": self.start_value}, "invalid_values": self.invalid}
        if self.lowest >= INFEASIBLE:
            return scores | {"test_value": inf}
        if not self.traits.is_noisy:
            return scores | {"test_value": self.lowest}
        mean, low, high = Estimate.of(self.afresh(candidate, FRESH_EVALUATIONS))
        return scores | {"test_value": mean, "test_value_low": low, "test_value_high": high}

    def identity(self) -> object:
        vector = self.encoding
        return {
            "the function": (self.function, self.slope),
            "args": self.args,
            "x0": vector.x0,
            "the bounds": (vector.low, vector.high),
            "integrality": vector.is_whole,
            "the constraints": self.constraints and self.constraints.parts,
            "noisy": self.traits.is_noisy,
        }

    def describe(self) -> ProblemInfo:
        kind = "noisy function" if self.traits.is_noisy else "function"
        return ProblemInfo(
            summary=f"A {kind} of {self.encoding.n_genes:,} numbers",
            unit=self.unit,
            score=self.score,
            loss="value",
            training_loss="mean of recent values" if self.traits.is_noisy else "best value",
            is_held_out=False,
            score_is_loss=True,
            falls_by_factors=True,
        )

    def _seconds_left(self) -> float:
        reserve = self.reserved_calls * self.seconds / max(self.calls, 1)
        return self.max_seconds - self.seconds - min(reserve, self.max_seconds / 5)

    def _call(self, points: np.ndarray, seconds: float) -> np.ndarray:
        """The values at `points`, which are noted too. If time runs out, only some of them.

        If the function raises, the values that it has given until then are noted first.
        """
        if not len(points) or seconds <= 0:
            return np.empty(0)
        calls = _call_together if self.vectorized else _call_in_turn
        began = perf_counter()
        parts = in_parts(
            partial(calls, self.function, self.args, self.name, seconds), [points], self.n_jobs
        )
        self.seconds += perf_counter() - began
        values = np.concatenate([part.values for part in parts])
        if len(values) < len(points):
            is_done = [at < len(part.values) for part in parts for at in range(part.asked)]
            points = points[is_done]
        self.note(points, values)
        for part in parts:
            if part.error:
                if part.error.__traceback__ is None:
                    part.error.add_note(f"In a worker process:\n{part.traceback}")
                raise part.error
        return values


@kernel
def _extremes(values: np.ndarray) -> tuple[np.ndarray, int, int, int]:
    """`values` with +inf in place of those that are not finite.

    Also returns how many are finite, and the positions of the lowest and the highest of those.
    """
    losses, n_valid, best, worst = np.full(len(values), inf), 0, 0, 0
    for i in range(len(values)):
        if abs(values[i]) < inf:
            losses[i] = values[i]
            if not n_valid or values[i] < values[best]:
                best = i
            if not n_valid or values[i] > values[worst]:
                worst = i
            n_valid += 1
    return losses, n_valid, best, worst


@kernel
def _narrowed(
    gaps: np.ndarray, points: np.ndarray, low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    """`Function.gaps` after `points` have been scored."""
    gaps = gaps.copy()
    for point in points:
        for i in range(len(point)):
            for side, gap in enumerate((point[i] - low[i], high[i] - point[i])):
                if 0 < gap < gaps[side, i]:
                    gaps[side, i] = gap
    return gaps


class _Calls(NamedTuple):
    """The values at the first few of `asked` points, and the error that ended the calls."""

    values: np.ndarray
    asked: int
    error: BaseException | None = None
    traceback: str = ""
    """As text, since pickling an error for the parent process drops its own."""


def _call_in_turn(
    function: Any, args: tuple[Any, ...], name: str, seconds: float, points: np.ndarray
) -> _Calls:
    values, deadline = [], perf_counter() + seconds
    try:
        for point in points.copy():  # The function may write to its argument.
            answer = function(point, *args)
            # It is converted at once, since the function may reuse an array for its next answer.
            is_plain = isinstance(answer, float)
            values.append(answer if is_plain else checked_values([answer], point[None], name)[0])
            if seconds < inf and perf_counter() > deadline:
                break
    except BaseException as error:
        return _Calls(np.array(values), len(points), error, "".join(format_tb(error.__traceback__)))
    return _Calls(np.array(values), len(points))


def _call_together(
    function: Any, args: tuple[Any, ...], name: str, seconds: float, points: np.ndarray
) -> _Calls:
    try:
        answers = function(points.copy(), *args)
    except (IndexError, ValueError) as error:
        if len(points) == 1:
            error.add_note(_TRANSPOSE)
        raise
    return _Calls(checked_values(answers, points, name, _TRANSPOSE), len(points))


def checked_values(answers: Any, points: np.ndarray, name: str, advice: str = "") -> np.ndarray:
    """`answers` as one float for each of `points`."""
    for point, answer in zip(
        points, answers if isinstance(answers, list | tuple) else [answers], strict=False
    ):
        if answer is None:
            raise InputError(f"{name} gave no value for {point}. Return a number, or NaN.")
    values = _floats(answers, name)
    if values.size != len(points):
        raise InputError(
            f"{name} gave {values.size} values for {counted(len(points), 'candidate')}. "
            f"Return one number for each. {advice}".strip()
        )
    return values.ravel()


def _floats(answers: Any, name: str) -> np.ndarray:
    """A new array of floats, with NaN in place of masked values."""
    parts = answers if isinstance(answers, list | tuple) else [answers]
    try:
        if any(map(np.ma.isMaskedArray, parts)):
            filled: list[Any] = [np.ma.filled(np.ma.asarray(part, float), nan) for part in parts]
            answers = filled if parts is answers else filled[0]
        if np.iscomplexobj(values := np.asarray(answers)):
            raise TypeError("they are complex")
        return values.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must give real numbers ({error}).") from None
