"""A function to minimise, as a problem that every learner and every study takes."""

from collections.abc import Callable
from functools import partial
from math import inf, nan, sqrt
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from evoann.compute.threads import thread_count
from evoann.compute.workers import in_parts, why_not_portable
from evoann.errors import InputError
from evoann.training.descent import PlainDescent, UpdateRule
from evoann.training.description import ProblemInfo, Scale
from evoann.training.encoding import Vector
from evoann.training.objective import GRADIENT_COST
from evoann.training.problem import BudgetSpentError, Need, Problem

FRESH_EVALUATIONS = 30
_HOPELESS = 1000


class Function(Problem):
    """`function(x)` gives a number to minimise. With `vectorized`, it takes (count, len(x0)).

    `bounds` are (low, high) pairs. With a `gradient(x)`, the gradient learners can enter too: a
    value with its gradient costs three evaluations. If the function is `noisy`, no single value is
    trusted, and the result is measured afresh. `n_jobs` worker processes share the calls.
    """

    score = Scale("test_value", "value")
    encoding: Vector
    n_cases = 1

    def __init__(
        self,
        function: Callable[[np.ndarray], Any],
        x0: ArrayLike,
        bounds: Any = None,
        *,
        vectorized: bool = False,
        gradient: Callable[[np.ndarray], ArrayLike] | None = None,
        noisy: bool = False,
        n_jobs: int | None = 1,
        name: str | None = None,
    ) -> None:
        if not callable(function):
            raise InputError(f"The function must be callable, not {type(function).__name__}.")
        self.function, self.vectorized, self.slope = function, vectorized, gradient
        self.encoding, self.is_noisy, self.jobs = Vector(x0, bounds), noisy, thread_count(n_jobs)
        self.name = name or getattr(function, "__name__", "function").strip("<>")
        if self.jobs > 1 and (reason := why_not_portable(function)):
            raise InputError(f"{self.name} cannot be sent to workers ({reason}). Use n_jobs=1.")
        self.calls = self.invalid = self.gradients = 0
        self.lowest, self.lowest_point = inf, self.encoding.x0

    @property
    def champion(self) -> np.ndarray | None:  # type: ignore[override]
        return None if self.is_noisy else self.lowest_point

    def losses(self, candidates: np.ndarray) -> np.ndarray:
        return self.noted(candidates, self.values(candidates))

    def values(self, points: np.ndarray) -> np.ndarray:
        call = partial(_values, self.function, self.vectorized, self.name)
        return np.concatenate(in_parts(call, [points.copy()], self.jobs))

    def noted(self, points: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Count the calls, and keep the best pair. Values that are not finite rank last."""
        is_valid = np.isfinite(values)
        self.calls += len(values)
        self.invalid += len(values) - int(np.count_nonzero(is_valid))
        values = np.where(is_valid, values, inf)
        if self.is_noisy and is_valid.any():
            self.lowest = float(values[is_valid].mean())
        elif len(values) and values[best := values.argmin()] < self.lowest:
            self.lowest, self.lowest_point = float(values[best]), points[best].copy()
        if self.invalid == self.calls >= _HOPELESS:
            self.stop_reason = "no finite value"
        return values

    def measure(self, figure: str, now: Any) -> float:
        return self.lowest if figure == "train_loss" and self.lowest < inf else nan

    def test(self, candidate: np.ndarray) -> dict[str, Any]:
        if not self.is_noisy:
            return {"test_value": self.lowest, "invalid_values": self.invalid}
        value, low, high = self.afresh(candidate, FRESH_EVALUATIONS)
        return {"test_value": value, "test_value_low": low, "test_value_high": high}

    def afresh(self, point: np.ndarray, count: int) -> tuple[float, float, float]:
        """The mean of `count` new values, and its 95% interval."""
        values = self.values(np.tile(point, (count, 1)))
        if not np.isfinite(values).all():
            return inf, inf, inf
        margin = stdtrit(count - 1, 0.975) * values.std(ddof=1) / sqrt(count)
        return float(values.mean()), float(values.mean() - margin), float(values.mean() + margin)

    def lacks(self, need: Need) -> str | None:
        if need == "gradient":
            return None if self.slope else f"{self.name} was given no gradient"
        return super().lacks(need)

    def gradient(self, genome: np.ndarray) -> tuple[float, np.ndarray]:
        """The value, and its gradient (genes,) by the genes."""
        assert self.slope is not None
        self.bill(GRADIENT_COST)
        points = self.encoding.decode(genome[None])
        value, slope = self.losses(points)[0], np.asarray(self.slope(points[0]), float)
        self.gradients += 1
        if slope.shape != genome.shape:
            raise InputError(f"The gradient has the shape {slope.shape}, and x {genome.shape}.")
        if not np.isfinite(slope).all():
            return inf, np.zeros_like(slope)
        return float(value), slope * self.encoding.slopes(genome)

    def descent(self, genome: np.ndarray, _: int, rule: UpdateRule, rng: Any) -> PlainDescent:
        return PlainDescent(genome, rule)

    def descend(self, descent: PlainDescent, epochs: int) -> tuple[float, int]:
        if not (epochs := self.affordable(epochs, GRADIENT_COST)):
            raise BudgetSpentError
        for done in range(1, epochs + 1):
            value, slope = self.gradient(descent.genome)
            if value == inf:
                return value, done
            descent.step(slope)
        return value, epochs

    def identity(self) -> object:
        box = self.encoding.x0, self.encoding.low, self.encoding.high
        return self.function, self.slope, box, self.vectorized, self.is_noisy

    def state(self) -> dict[str, np.ndarray]:
        names = ("spent", "calls", "invalid", "gradients", "lowest", "lowest_point")
        return {name: np.asarray(getattr(self, name)) for name in names}

    def describe(self) -> ProblemInfo:
        return ProblemInfo(
            summary=f"A {'noisy ' * self.is_noisy}function of {self.encoding.n_genes:,} numbers",
            unit=self.unit,
            score=self.score,
            loss="value",
            falls_by_factors=True,
        )

    def baseline(self) -> float:
        return float(self.values(self.encoding.x0[None])[0])


def _values(function: Any, vectorized: bool, name: str, points: np.ndarray) -> np.ndarray:
    answers = function(points) if vectorized else [function(point) for point in points]
    return checked_values(answers, points, name)


def checked_values(answers: Any, points: np.ndarray, name: str) -> np.ndarray:
    """`answers` as one float for each of `points`."""
    if isinstance(answers, list | tuple):
        for point, answer in zip(points, answers, strict=False):
            if answer is None:
                raise InputError(f"{name} gave no value for {point}. Return a number, or NaN.")
    try:
        values = np.asarray(answers, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must give one number for each candidate ({error}).") from None
    if answers is None or values.size != len(points):
        raise InputError(
            f"{name} gave values of shape {values.shape} for {len(points)} candidates. "
            "Return one number for each."
        )
    return values.ravel()
