"""An experiment is a problem as a study sees it: it repeats runs, and scores them afresh."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from evoann.errors import InputError
from evoann.training.description import ProblemInfo
from evoann.training.driver import check_match, solve
from evoann.training.fingerprint import fingerprint
from evoann.training.history import Fit
from evoann.training.problem import Problem
from evoann.training.protocols import DifferentiableProblem, offers
from evoann.training.stopping import Stopping


class Trained(NamedTuple):
    model: Any
    """What predicts or acts. It is stored if it has `to_archive`."""
    fit: Fit | None
    """The run, where the method spends a budget."""
    seconds: float
    chosen: dict[str, Any] | None = None
    """The settings that tuning chose."""


class Tested(NamedTuple):
    scores: dict[str, Any]
    """By column of trials.csv."""
    model: Any = None
    predictions: str | None = None
    """JSON columns, with a row for each test case."""


class Repeat(NamedTuple):
    number: int
    study_seed: int

    @property
    def seed(self) -> int:
        """The same for all learners, so that they are paired."""
        return int(np.random.SeedSequence([self.study_seed, self.number]).generate_state(1)[0])


class Experiment(Protocol):
    """A `method` is a learner, or a reference whose family is "reference"."""

    @property
    def info(self) -> ProblemInfo: ...

    @property
    def learners(self) -> Sequence[str]:
        """Those that a study runs if it names none."""

    @property
    def baselines(self) -> Sequence[Any]:
        """The references that every study of it gains."""

    def identity(self, method: Any) -> object:
        """All that decides a trial of `method`, beside the method, its limits and the seeds."""

    def check(self, method: Any, hidden: Any = None, is_tuned: bool = False) -> None:
        """Raise InputError if `method` cannot run here. It trains nothing."""

    def fit(self, method: Any, hidden: Any, stopping: Stopping, repeat: Repeat) -> Trained:
        """`hidden` replaces the network's hidden layers, unless it is None."""

    def test(self, trained: Trained, repeat: Repeat) -> Tested: ...


@dataclass(frozen=True, eq=False)
class SeededExperiment:
    """Runs of any `Problem` that differ by their seeds alone."""

    problem: Problem
    baselines: Sequence[Any] = ()

    @cached_property
    def info(self) -> ProblemInfo:
        return replace(self.problem.describe(), fingerprint=fingerprint(self.identity(None)) or "")

    @property
    def learners(self) -> Sequence[str]:
        return (
            "ga-classic",
            "ga",
            "cma",
            "de",
            *(["adam"] if offers(self.problem, DifferentiableProblem) else []),
        )

    def identity(self, method: Any) -> object:
        return self.problem.identity()

    def check(self, method: Any, hidden: Any = None, is_tuned: bool = False) -> None:
        if method.family == "reference":
            raise InputError(f"{method.label} learns from tables only. Leave it out.")
        if hidden is not None:
            raise InputError(f"{self.problem.name} has no hidden layers to choose among.")
        check_match(self.problem, method)

    def fit(self, method: Any, hidden: Any, stopping: Stopping, repeat: Repeat) -> Trained:
        problem = self.problem.for_run(repeat.seed)
        fit = solve(problem, method, stopping, seed=repeat.seed)
        return Trained(problem, fit, fit.seconds)

    def test(self, trained: Trained, repeat: Repeat) -> Tested:
        assert trained.fit is not None
        return Tested(trained.model.test(trained.fit.genome))
