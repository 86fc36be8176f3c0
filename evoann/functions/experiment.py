"""Runs of a `Function`, or of any other `Problem` that a user has written, and their results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf, isclose, nan
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from evoann.functions.function import Estimate, Function
from evoann.plotting.text import counted, number
from evoann.storage.archive import Archive, write_archive
from evoann.training.description import ProblemInfo
from evoann.training.driver import check_match
from evoann.training.experiment import (
    Assessment,
    Experiment,
    Prepared,
    Repeat,
    Run,
    Tested,
    Trained,
)
from evoann.training.fingerprint import fingerprint
from evoann.training.history import Fit
from evoann.training.problem import Problem
from evoann.training.protocols import DifferentiableProblem, offers

if TYPE_CHECKING:
    from scipy.optimize import OptimizeResult

_ENDINGS = {
    "budget": (1, "The budget is spent."),
    "asked": (1, "The search can go on."),
    "converged": (1, "No further step helps."),
    "target": (1, "The search stopped on lucky values."),
    "seconds": (2, "The time is up."),
    "diverged": (3, "The search left the finite numbers. Take smaller steps."),
    "callback": (99, "The callback asked to stop."),
    "error": (99, "An exception ended the search."),
}
"""For each reason to stop, the status unless the search succeeded, and the message."""


@dataclass(frozen=True, eq=False)
class Solution:
    """The best candidate that one run found.

    Attributes
    ----------
    x : ndarray
        The candidate: for a function, its best point.
    history : DataFrame
        The loss as the run went on, against cost and seconds.
    training : dict
        The learner, the cost, the seconds and the reason for stopping.
    """

    kind: ClassVar[str] = "solution"

    x: np.ndarray
    history: pd.DataFrame = field(repr=False)
    training: dict[str, Any] = field(repr=False)
    problem: Problem | None = field(default=None, repr=False)
    """The problem as the run left it. It is not saved."""

    def save(self, path: str) -> None:
        """Write the solution as one file, which `evoann.load` reads.

        Parameters
        ----------
        path : str or path
        """
        write_archive(self.to_archive(), path)

    def to_archive(self) -> Archive:
        meta = {"training": self.training, "history": self.history.columns.tolist()}
        return Archive(self.kind, meta, {"x": self.x, "history": self.history.to_numpy(float)})

    @classmethod
    def from_archive(cls, archive: Archive) -> Self:
        history = pd.DataFrame(archive.arrays["history"], columns=archive.meta["history"])
        return cls(np.array(archive.arrays["x"]), history, dict(archive.meta["training"]))


@dataclass(frozen=True, eq=False)
class ProblemExperiment(Experiment):
    """Runs of one problem that differ by their seeds alone."""

    default_learner: ClassVar = "cma"

    problem: Problem
    in_place: bool = False
    """Whether a run spends `problem` itself and not a copy, so that the caller can look into it."""

    @classmethod
    def accepts(cls, source: Any) -> bool:
        return isinstance(source, Problem)

    @classmethod
    def load(
        cls, source: Any, name: str, settings: Mapping[str, Any], cache: dict[Any, Any]
    ) -> Self:
        return cls(source)

    @cached_property
    def info(self) -> ProblemInfo:
        return replace(self.problem.describe(), fingerprint=fingerprint(self.identity(None)) or "")

    @property
    def learners(self) -> Sequence[str]:
        gradient = ["adam"] if offers(self.problem, DifferentiableProblem) else []
        return ["ga-classic", "ga", "cma", "de", *gradient]

    def identity(self, method: Any) -> object:
        return self.problem.identity()

    def check(self, run: Run, is_tuned: bool = False) -> None:
        check_match(self.problem, run.learner)

    def prepare(self, run: Run) -> Prepared:
        problem = self.problem if self.in_place else self.problem.for_run(run.repeat.seed)
        if isinstance(problem, Function):
            problem.watch(run.stopping)

        def to_model(fit: Fit) -> Solution:
            x = problem.feasible(fit.genome) if isinstance(problem, Function) else fit.genome
            return Solution(x, fit.history, fit.facts(run.learner.label), problem)

        return Prepared(problem, to_model)

    def test(self, trained: Trained, repeat: Repeat) -> Tested:
        solution = trained.model
        return Tested(solution.problem.test(solution.x), solution)

    def assess(self, trained: Trained, run: Run) -> Assessment:
        solution, scale = trained.model, self.problem.score
        scores = self.test(trained, run.repeat).scores
        scores.pop("baselines", None)
        return Assessment(
            solution,
            scores=pd.DataFrame([scores], index=["test"]),
            facts={"x": solution.x} | solution.training | scores,
            subject=counted(solution.x.size, "parameter"),
            paragraphs=[f"The {scale.name} is {number(scores[scale.column])}."],
        )

    def estimator(self, model: Any) -> Any:
        return model


def _tolerance(problem: Function) -> float:
    """The largest difference from the final value that still counts as close.

    It is 1e-5 plus 1e-3 of the final value. If the whole gain is below 1, or below that value, the
    term shrinks with it. A large gain widens nothing, as it only shows that the start was poor.
    """
    gain = problem.trail[0, 1] - problem.lowest if len(problem.trail) else nan
    if not _is_stuck(problem):
        # In a wide box the first random points are far worse than x0, and would inflate the gain.
        gain = np.fmin(gain, problem.start_value - problem.lowest)
    return 1e-5 * np.fmin(gain, 1) + 1e-3 * np.fmin(abs(problem.lowest), gain)


def _has_converged(problem: Function) -> bool:
    """Whether ten values were close to the final one when four fifths of the calls had been made.

    A search that has gained nothing, as on a plateau, has not converged.
    """
    earlier = problem.trail[problem.trail[:, 0] <= 0.8 * problem.calls, 1]
    return len(earlier) > 0 and earlier[-1] - problem.lowest < _tolerance(problem)


def _may_be_trapped(problem: Function) -> bool:
    """Whether the bounds could have made the values agree, at a point that is no minimum.

    Steps that are too long all end on a bound, and a log scale flattens any slope near its small
    end. So there the gradient must promise no gain. Without one, the search must have looked just
    inside each bound that it ends on.
    """
    vector, point, slope = problem.encoding, problem.lowest_point, problem.lowest_slope
    is_on_bound = (point == [vector.low, vector.high]) & (vector.low < vector.high)
    if np.isnan(slope).any():
        near = 1e-3 * np.maximum(np.abs(point), vector.scale.clip(max=1))
        return bool((problem.gaps > np.maximum(near, vector.is_whole))[is_on_bound].any())
    step = 1e-3 * np.maximum(np.abs(point), np.abs(vector.x0))
    step = np.maximum(step, 1e-3 * vector.scale.clip(max=1) * ~vector.is_log)
    downhill = (point - np.sign(slope) * step).clip(vector.low, vector.high)
    at = (is_on_bound.any(axis=0) | vector.is_log) & (downhill != point)
    return bool(slope[at] @ (point - downhill)[at] > _tolerance(problem))


def _is_stuck(problem: Function) -> bool:
    """Whether no point was better than x0 by more than a rounding error."""
    return problem.calls > 2 and isclose(problem.lowest, problem.start_value, rel_tol=1e-14)


def _outcome(problem: Function, reason: str, estimate: Estimate | None) -> tuple[int, str]:
    """The status and the message."""
    if problem.candidates and not problem.calls:
        return 5, f"None of {problem.candidates:,} candidates satisfied the constraints."
    value = estimate.mean if estimate else problem.value
    if problem.calls and value == inf:
        return (
            4,
            f"No finite value was found in {problem.calls:,} evaluations. Check x0 and bounds.",
        )
    status, message = _ENDINGS[reason]
    if status > 2:
        return status, message
    if problem.target > -inf:
        # Under noise, either the search has confirmed the target or the whole interval is below it.
        if (estimate.high if estimate and reason != "target" else value) <= problem.target:
            return 0, "The target was reached."
        return status, f"{message} The target was not reached."
    if problem.traits.is_noisy and problem.calls:
        return 0, message  # Noise hides whether a search has converged.
    is_stuck, may_be_trapped = _is_stuck(problem), _may_be_trapped(problem)
    if reason == "converged" and not (is_stuck or may_be_trapped):
        return 0, message
    # A wrong gradient makes a line search close in on x0, and a bound can push long steps back
    # onto it. In both cases the values agree although x0 is no minimum.
    vector = problem.encoding
    is_on_bound = ((vector.x0 == vector.low) | (vector.x0 == vector.high)).any()
    is_doubtful = may_be_trapped or (is_stuck and (problem.gradients or is_on_bound))
    if _has_converged(problem) and not is_doubtful:
        return 0, f"{message} The search had converged."
    if is_stuck:
        return status, f"{message} No point was better than x0."
    message += " The search has not converged."
    if (np.abs(problem.lowest_point - vector.x0) > 10 * vector.scale)[vector.scale < 0.1].any():
        message += (
            " Steps follow the size of x0, which seems too small: start from 0, or give bounds."
        )
    return status, message


def result_of(
    problem: Function,
    point: np.ndarray,
    reason: str,
    steps: int | None,
    history: pd.DataFrame | None,
    estimate: Estimate | None = None,
) -> "OptimizeResult":
    """What `minimize` returns for a run that ended at `point`. `estimate` is its noisy value."""
    from scipy.optimize import OptimizeResult  # Slow to import, and a study does not need it.

    status, message = _outcome(problem, reason, estimate)
    if problem.invalid and status != 4:
        message += f" {problem.invalid:,} values were not finite, and ranked last."
    result = OptimizeResult(
        x=point.copy(),
        fun=estimate.mean if estimate else problem.value,
        success=status == 0,
        status=status,
        message=message,
        nfev=problem.calls,
        njev=problem.gradients,
        invalid=problem.invalid,
    )
    if history is not None:
        result.update(nit=steps, history=history)
    if estimate:
        result.interval = estimate.low, estimate.high
    if problem.constraints:
        result.constr = problem.constraints.by_constraint(point)
        result.maxcv = result.constr_violation = float(np.concatenate(result.constr).max())
    if problem.keeps_points:
        result.points, result.point_values = problem.kept[:, :-1].copy(), problem.kept[:, -1].copy()
    return result
