"""An experiment is all that is particular to one kind of problem: a table, a task or a function.

`fit`, the estimators and a study's trials train through `Experiment.train`, and never ask which
kind they have.
"""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from evoann.errors import InputError
from evoann.storage.loading import estimator_of
from evoann.training.description import REFERENCE, ProblemInfo
from evoann.training.driver import solve
from evoann.training.history import Fit
from evoann.training.learner import Learner
from evoann.training.monitor import Callback
from evoann.training.problem import Problem
from evoann.training.progress import progress_callbacks
from evoann.training.stopping import Stopping


class Repeat(NamedTuple):
    """Which repeat of a study a run is. A single fit, outside any study, has no number."""

    number: int | None
    study_seed: int

    @classmethod
    def single(cls, seed: int) -> Self:
        return cls(None, seed)

    @property
    def is_compared(self) -> bool:
        return self.number is not None

    @property
    def seed(self) -> int:
        """The seed of the run. It is the same for all learners, so that their runs are paired."""
        if self.number is None:
            return self.study_seed
        return int(np.random.SeedSequence([self.study_seed, self.number]).generate_state(1)[0])


class Run(NamedTuple):
    """The settings of one run of one learner on an experiment."""

    learner: Learner
    stopping: Stopping
    repeat: Repeat
    hidden: Any = None
    """Hidden layers that tuning tries in place of the experiment's own."""
    n_jobs: int | None = 1


class Prepared(NamedTuple):
    """A problem that is ready for one run."""

    problem: Problem
    to_model: Callable[[Fit], Any]
    """Turns the outcome of that run into a model."""
    close: Callable[[], None] = lambda: None
    """Releases what the problem holds, such as environments, however the run has ended."""


class Trained(NamedTuple):
    model: Any
    """What predicts or acts. A study stores it if it has a method `to_archive`."""
    fit: Fit | None
    """The outcome of the run. A reference has none."""
    seconds: float
    chosen: dict[str, Any] | None = None
    """The settings that tuning chose."""


class Tested(NamedTuple):
    """What a study stores of a trial's test."""

    scores: dict[str, Any]
    """By column of trials.csv."""
    model: Any = None
    predictions: str | None = None
    """JSON columns, with a row for each test case."""


class Assessment(NamedTuple):
    """What `fit` reports about the model that it trained."""

    model: Any
    scores: pd.DataFrame
    """A row for each set of cases that the model was scored on."""
    facts: dict[str, Any]
    """Everything, as plain values for JSON."""
    subject: str
    """What was trained, such as "81 weights (1 hidden layer of 16 units)"."""
    paragraphs: Sequence[str | tuple[str, pd.DataFrame]]
    """What to print: sentences, and tables with their titles."""


class Reference:
    """A method that is shown beside the learners for scale, such as a forest or a random policy."""

    family: ClassVar[str] = REFERENCE

    if TYPE_CHECKING:

        @property
        def label(self) -> str:
            """The name in tables and plots. A subclass may give it as an attribute or a field."""


class Experiment:
    """Subclass this for a new kind of problem, and list it in `evoann.study.kinds.KINDS`."""

    settings: ClassVar[tuple[type, ...]] = ()
    """The settings classes that this kind takes, beside `Stopping` and a study's design."""
    default_learner: ClassVar[str] = "es"
    """The learner of a single fit that names none."""

    @classmethod
    def accepts(cls, source: Any) -> bool:
        """Whether `source`, as a user gives it, is of this kind."""
        raise NotImplementedError

    @classmethod
    def is_built_in(cls, text: str) -> bool:
        """Whether `text` names a problem of this kind that needs no file."""
        return False

    @classmethod
    def name_of(cls, source: Any) -> str:
        """The name under which `source` appears in results, unless the user gives another."""
        return str(source.name)

    @classmethod
    def load(
        cls, source: Any, name: str, settings: Mapping[str, Any], cache: dict[Any, Any]
    ) -> Self:
        """Make the experiment. `settings` holds values for the fields of `cls.settings` alone.

        The experiments of one study share `cache`, so that a sweep reads its source only once.
        """
        raise NotImplementedError

    @property
    def info(self) -> ProblemInfo:
        """What a report needs to know."""
        raise NotImplementedError

    @property
    def learners(self) -> Sequence[str]:
        """The learners of a study that names none."""
        raise NotImplementedError

    @property
    def default_repeats(self) -> int | None:
        """The repeats of a study that gives none, if they should differ from the usual number."""
        return None

    def tuning_space(self, learner: Learner) -> Mapping[str, Sequence[Any]]:
        """The values of a learner's settings that are worth trying on this problem."""
        return learner.tuning_space

    @property
    def baselines(self) -> Sequence[Reference]:
        """The references that join every study of this experiment."""
        return ()

    def identity(self, method: Any) -> object:
        """The data and settings that decide a trial of `method`, which are hashed into its key.

        The caller adds the method itself, the stopping rules and the seeds.
        """
        raise NotImplementedError

    def check(self, run: Run, is_tuned: bool = False) -> None:
        """Raise InputError if `run` cannot work. This trains nothing."""
        raise NotImplementedError

    def prepare(self, run: Run) -> Prepared:
        """Make the problem that `run` is to spend its budget on."""
        raise NotImplementedError

    def train(
        self,
        run: Run,
        callbacks: Callback | Iterable[Callback] | None = (),
        progress: bool = False,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> Trained:
        """Let a learner spend its budget. Every kind of problem is trained here."""
        prepared = self.prepare(run)
        own = [callbacks] if callable(callbacks) else list(callbacks or ())
        with closing(prepared), progress_callbacks(prepared.problem.unit.many, progress) as shown:
            fit = solve(
                prepared.problem,
                run.learner,
                run.stopping,
                seed=run.repeat.seed,
                callbacks=[*shown, *own],
                checkpoint=Path(checkpoint) if checkpoint else None,
            )
            return Trained(prepared.to_model(fit), fit, fit.seconds)

    def check_reference(self, reference: Reference) -> None:
        """Raise InputError if `reference` cannot run here."""
        if reference not in self.baselines:
            raise InputError(f"{reference.label} learns from tables only. Leave it out.")

    def train_reference(self, reference: Reference, repeat: Repeat) -> Trained:
        """By default a reference learns nothing, and is its own model."""
        return Trained(reference, None, 0.0)

    def test(self, trained: Trained, repeat: Repeat) -> Tested:
        """Score a trial's model on cases that training never saw."""
        raise NotImplementedError

    def assess(self, trained: Trained, run: Run) -> Assessment:
        """Score a single fit's model. This gives more detail than `test`, such as each class."""
        raise NotImplementedError

    def estimator(self, model: Any) -> Any:
        """Wrap a model in the object that users work with, such as an estimator or a `Policy`."""
        return estimator_of(model.to_archive())
