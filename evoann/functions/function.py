"""A function to minimise, as a problem that every learner and every study takes."""

from collections.abc import Callable
from functools import partial
from math import inf, nan, sqrt
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from evoann.compute.workers import in_parts, why_not_portable, worker_count
from evoann.errors import InputError
from evoann.training.description import ProblemInfo, Scale
from evoann.training.problem import Status, Traits
from evoann.training.protocols import DifferentiableProblem
from evoann.training.vector import Vector

FRESH_EVALUATIONS = 30
_HOPELESS = 1000


class Function(DifferentiableProblem):
    """`function(x)` gives a number to minimise. With `vectorized`, it takes (count, len(x0)).

    `bounds` are (low, high) pairs. With a `gradient(x)`, the gradient learners can enter too: a
    value with its gradient costs three evaluations. If the function is `noisy`, no single value is
    trusted, and the result is measured afresh. `n_jobs` worker processes share the calls.
    """

    score = Scale("test_value", "value")
    encoding: Vector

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
        self.encoding, self.is_noisy, self.jobs = Vector(x0, bounds), noisy, worker_count(n_jobs)
        self.name = name or getattr(function, "__name__", "function").strip("<>")
        if self.jobs > 1 and (reason := why_not_portable(function)):
            raise InputError(f"{self.name} cannot be sent to workers ({reason}). Use n_jobs=1.")
        withheld: dict[type, str] = {}
        if gradient is None:
            withheld[DifferentiableProblem] = f"{self.name} was given no gradient"
        self.traits = Traits(is_noisy=noisy, withheld=withheld)
        self.calls = self.invalid = self.gradients = 0
        self.lowest, self.lowest_point = inf, self.encoding.x0
        self.first_points, self.first_values = np.empty((0, len(self.lowest_point))), np.empty(0)

    @property
    def status(self) -> Status:
        is_hopeless = self.invalid == self.calls >= _HOPELESS
        champion = None if self.is_noisy else self.lowest_point
        scored: list[Any] = list(zip(self.first_points, self.first_values, strict=True))
        if champion is not None and self.lowest < inf:
            scored.append((champion, self.lowest))
        return Status(champion, "no finite value" if is_hopeless else "", scored=scored)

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
        if not len(self.first_values):
            self.first_points, self.first_values = points[:2].copy(), values[:2].copy()
        if self.is_noisy and is_valid.any():
            self.lowest = float(values[is_valid].mean())
        elif len(values) and values[best := values.argmin()] < self.lowest:
            self.lowest, self.lowest_point = float(values[best]), points[best].copy()
        return values

    def measure(self, figure: str, now: Any) -> float:
        return self.lowest if figure == "train_loss" and self.lowest < inf else nan

    def test(self, candidate: np.ndarray) -> dict[str, Any]:
        start = {"baselines": {"test_value": float(self.values(self.encoding.x0[None])[0])}}
        if not self.is_noisy:
            return {"test_value": self.lowest, "invalid_values": self.invalid} | start
        value, low, high = self.afresh(candidate, FRESH_EVALUATIONS)
        return {"test_value": value, "test_value_low": low, "test_value_high": high} | start

    def afresh(self, point: np.ndarray, count: int) -> tuple[float, float, float]:
        """The mean of `count` new values, and its 95% interval."""
        values = self.values(np.tile(point, (count, 1)))
        if not np.isfinite(values).all():
            return inf, inf, inf
        margin = stdtrit(count - 1, 0.975) * values.std(ddof=1) / sqrt(count)
        return float(values.mean()), float(values.mean() - margin), float(values.mean() + margin)

    def derivative(self, candidate: np.ndarray) -> np.ndarray:
        assert self.slope is not None
        self.gradients += 1
        return np.asarray(self.slope(candidate), float)

    def identity(self) -> object:
        return {
            "the function": (self.function, self.slope),
            "x0": self.encoding.x0,
            "the bounds": (self.encoding.low, self.encoding.high),
            "noisy": self.is_noisy,
        }

    def state(self) -> dict[str, np.ndarray]:
        names = ["calls", "invalid", "gradients", "lowest", "lowest_point"]
        names += ["first_points", "first_values"]
        return {name: np.asarray(getattr(self, name)) for name in names}

    def describe(self) -> ProblemInfo:
        return ProblemInfo(
            summary=f"A {'noisy ' * self.is_noisy}function of {self.encoding.n_genes:,} numbers",
            unit=self.unit,
            score=self.score,
            loss="value",
            training_loss="best value",
            is_held_out=False,
            score_is_loss=True,
            falls_by_factors=True,
        )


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
