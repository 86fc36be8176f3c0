"""The experiment for a `Function`, or for any other `Problem` that a user has written."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from evoann.functions.function import Function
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
