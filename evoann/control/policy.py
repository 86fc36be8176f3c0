"""`Policy`: a network that learns to act."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from evoann.control.controller import Controller
from evoann.control.experiment import ControlExperiment
from evoann.control.problem import TEST_EPISODES
from evoann.control.sources import task_of
from evoann.control.task import Task
from evoann.errors import InputError
from evoann.learners import resolve_learner
from evoann.network.options import LayerOptions
from evoann.settings import picked
from evoann.storage.archive import Archive, write_archive
from evoann.training.driver import seed_of
from evoann.training.experiment import Repeat, Run
from evoann.training.history import FittedRun
from evoann.training.stopping import Stopping

_STORED = ("hidden", "recurrent", "activation", "bias", "learner")


@dataclass(eq=False)
class Policy(FittedRun):
    """A network that maps observations to actions, trained by any learner.

    `budget` counts environment steps, all of them. Under "auto" training stops once the task is
    solved on validation episodes. `callbacks`, `progress` and `checkpoint` are as for
    `NetworkClassifier`. A seed gives the same policy for any `n_jobs`. `history_` has cost,
    seconds, episodes, train_return and, where it was measured, validation_return.
    """

    hidden: int | Iterable[int] = (16,)
    recurrent: str | None = None
    learner: Any = "es"
    budget: float | str | None = "auto"
    n_jobs: int | None = -1
    random_state: Any = 0
    activation: str = "tanh"
    bias: bool = True
    init_scale: float = 1.0
    max_seconds: float | None = None
    max_steps: int | None = None
    callbacks: Iterable[Callable[..., Any]] = ()
    progress: bool = False
    checkpoint: str | os.PathLike[str] | None = None

    def fit(self, task: Any) -> Self:
        """`task` is a built-in name, a Gymnasium id, a function that makes an environment, or a
        `NetworkFitness`."""
        experiment = ControlExperiment(task_of(task), picked(LayerOptions, vars(self)))
        run = Run(
            resolve_learner(self.learner),
            picked(Stopping, vars(self)),
            Repeat.single(seed_of(self.random_state)),
            n_jobs=self.n_jobs,
        )
        trained = experiment.train(run, self.callbacks, self.progress, self.checkpoint)
        return self._holding(trained.model, experiment.task)

    def _holding(self, model: Controller, task: Task | None) -> Self:
        self.model_, self._task, self._network = model, task, model.network()
        return self

    def _fitted(self) -> Controller:
        if "model_" not in vars(self):
            raise InputError("This Policy is not fitted yet. Call fit first.")
        return self.model_

    def reset(self) -> None:
        """Clear a recurrent network's memory. Call it at the start of each episode."""
        self._fitted()
        self._network.reset()

    def predict(self, observation: Any) -> Any:
        """The action for one observation, ready for `env.step`."""
        model = self._fitted()
        return model.actions.action(self._network(model.observations.inputs(observation)))

    __call__ = predict

    def returns(
        self, episodes: int = TEST_EPISODES, task: Any = None, seed: int | None = None
    ) -> np.ndarray:
        """Each episode's return, from seeds that training never saw. By default in its own task."""
        model = self._fitted()
        chosen = task_of(task) if task is not None else self._task or stored_task(model)
        return model.returns(chosen, episodes, seed, self.n_jobs)

    def score(
        self, episodes: int = TEST_EPISODES, task: Any = None, seed: int | None = None
    ) -> float:
        """The mean of `returns`."""
        return float(self.returns(episodes, task, seed).mean())

    def save(self, path: str | os.PathLike[str]) -> None:
        write_archive(self._fitted().to_archive(), path)

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write the network, its scaling and its actions as ONNX."""
        from evoann.control.export import policy_graph

        policy_graph(self._fitted()).write(path, {"task": self.model_.task})

    @classmethod
    def from_archive(cls, archive: Archive) -> Self:
        model = Controller.from_archive(archive)
        return cls(**{x: model.training["settings"][x] for x in _STORED})._holding(model, None)

    @property
    def n_hidden_(self) -> int:
        return self._fitted().circuit.n_hidden

    @property
    def n_links_(self) -> int:
        """Biases included."""
        return self._fitted().circuit.n_genes


def stored_task(model: Controller) -> Task:
    """A name with a colon would have Gymnasium import a module, so a file cannot give one."""
    if not model.training.get("is_named") or ":" in model.task:
        raise InputError(
            f"The policy was trained on {model.task}, which a file cannot hold. Give the task."
        )
    return task_of(model.task)
