"""`Policy`: a network that learns to act."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from evoann.control.controller import Controller
from evoann.control.experiment import ControlExperiment, PolicyOptions
from evoann.control.problem import TEST_EPISODES
from evoann.control.sources import task_of
from evoann.control.task import Task
from evoann.docstrings import options_of, with_parameters
from evoann.errors import InputError
from evoann.learners import resolve_learner
from evoann.settings import picked
from evoann.storage.archive import Archive, write_archive
from evoann.training.driver import seed_of
from evoann.training.experiment import Repeat, Run
from evoann.training.history import FittedRun
from evoann.training.stopping import Stopping


@dataclass(eq=False)
class Policy(FittedRun):
    """A network that maps observations to actions, trained by evolution or by gradients.

    Parameters
    ----------
    learner : str or Learner, default "es"
        A name such as "es", "cma", "neat", "ppo" or "sac", or an instance from `evoann.learners`.
    budget : float, "auto" or None, default "auto"
        The environment steps, or games, that training may take. Validation counts too. "auto"
        is 1 million on a simulator (300,000 for ppo and sac) and 200 million on a compiled task
        (5 million), and it ends training early once the task is solved. None sets no limit.
    n_jobs : int or None, default -1
        How many cores play episodes and compute gradients; -1 is all of them. Inside
        ``joblib.parallel_config("dask")`` evolution uses the cluster. The policy does not depend
        on it.
    random_state : int, Generator or None, default 0
        The same seed gives the same policy.
    max_seconds : float, optional
        Stop after this many seconds of training.
    max_steps : int, optional
        Stop after this many generations, or rounds of gradient updates.
    callbacks : list of callables, default ()
        Each is called as ``callback(figures, genome)`` after every generation or round, and may
        return True to stop.
    progress : bool, default False
        Whether to show a progress bar.
    checkpoint : str or path, optional
        A file that training is saved to as it goes, and resumes from if it exists.
    warm_start : bool, default False
        Whether `fit` goes on from the weights and scaling of this fitted or loaded policy, with a
        new budget. The learner may differ, and so may the task if its sizes are the same.

    Attributes
    ----------
    history_ : DataFrame
        The learning curves: `cost`, `seconds`, `episodes`, `train_return` and, where it was
        measured, `validation_return`.
    cost_ : float
        The steps or games that the last `fit` took.
    stop_reason_ : str
        Why it ended, such as "solved" or "budget".
    genome_ : ndarray
        All weights, as one vector.
    nodes_, links_ : DataFrame
        The network's nodes, and its links with their weights.
    n_hidden_, n_links_ : int
        How many hidden nodes and links the network has.

    Examples
    --------
    >>> import evoann
    >>> policy = evoann.Policy().fit("CartPole-v1")
    >>> policy.score(episodes=20) >= 475
    True
    >>> policy.predict([0.0, 0.0, 0.1, 0.5])
    1
    """

    hidden: int | Iterable[int] | str = "auto"
    recurrent: str | None = None
    learner: Any = "es"
    budget: float | str | None = "auto"
    n_jobs: int | None = -1
    random_state: Any = 0
    activation: str = "auto"
    bias: bool = True
    init_scale: float = 1.0
    max_seconds: float | None = None
    max_steps: int | None = None
    callbacks: Iterable[Callable[..., Any]] = ()
    progress: bool = False
    checkpoint: str | os.PathLike[str] | None = None
    warm_start: bool = False
    task_options: dict[str, Any] | None = None
    survival_bonus: float | str = "auto"
    short_episodes: bool = True
    init: str = "glorot"

    def fit(self, task: Any) -> Self:
        """Train the policy.

        Parameters
        ----------
        task : object
            A built-in name or a Gymnasium id; a Gymnasium environment, a vector environment or an
            envpool pool; a function that makes one of those; or a `NetworkFitness`.

        Returns
        -------
        Policy
            This policy.
        """
        options = picked(PolicyOptions, vars(self))
        start = vars(self).get("model_") if self.warm_start else None
        experiment = ControlExperiment(task_of(task, options.task_options), options, start)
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
        """Clear the memory of a recurrent network. Call it at the start of each episode."""
        self._fitted()
        self._network.reset()

    def predict(self, observation: Any) -> Any:
        """Choose the action for one observation, or for each of several.

        Parameters
        ----------
        observation : array, number, dict or tuple
            As the environment gives it. Several observations are stacked along a first axis, as a
            vector environment gives them. A recurrent policy takes only one at a time.

        Returns
        -------
        object
            The action, ready for ``env.step``, or the stacked actions.
        """
        model = self._fitted()
        if not model.observations.is_batch(observation):
            return model.actions.action(self._network(model.observations.inputs(observation)))
        inputs = model.observations.input_rows(observation)
        if model.circuit.recurrent and len(inputs) > 1:
            raise InputError(
                "A recurrent policy remembers one episode, so it takes one observation at a time."
            )
        return model.actions.action_rows(self._network(inputs).reshape(-1, model.actions.size))

    __call__ = predict

    def returns(
        self, episodes: int = TEST_EPISODES, task: Any = None, seed: int | None = None
    ) -> np.ndarray:
        """Play new episodes, from seeds that training never saw.

        A Gymnasium id is played in Gymnasium itself, even if envpool ran the training.

        Parameters
        ----------
        episodes : int, default 100
            How many to play. A task whose episodes are all alike plays one.
        task : object, optional
            Anything that `fit` takes. By default it is the task that the policy was trained on.
            A file cannot hold a function or an environment, so give those again after loading.
        seed : int, optional
            Chooses the episodes. By default it is the seed of training.

        Returns
        -------
        ndarray of shape (episodes,)
            The sum of each episode's rewards.
        """
        model = self._fitted()
        return model.returns(task_for(model, task, self._task), episodes, seed, self.n_jobs)

    def score(
        self, episodes: int = TEST_EPISODES, task: Any = None, seed: int | None = None
    ) -> float:
        """Return the mean of `returns`.

        Parameters
        ----------
        episodes : int, default 100
            How many new episodes to play.
        task : object, optional
            Anything that `fit` takes. By default it is the task that the policy was trained on.
        seed : int, optional
            Chooses the episodes.

        Returns
        -------
        float
        """
        return float(self.returns(episodes, task, seed).mean())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the policy to a file that holds no code. `evoann.load` reads it.

        Parameters
        ----------
        path : str or path
        """
        write_archive(self._fitted().to_archive(), path)

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write the network, its scaling and its mapping to actions as ONNX.

        Parameters
        ----------
        path : str or path
        """
        self._fitted().onnx_graph().write(path)

    @classmethod
    def from_archive(cls, archive: Archive) -> Self:
        """Rebuild a policy from the contents of its file, as `evoann.load` does.

        Parameters
        ----------
        archive : Archive

        Returns
        -------
        Policy
        """
        model = Controller.from_archive(archive)
        known = {field.name for field in fields(cls)} - {"checkpoint", "callbacks"}
        stored = {name: x for name, x in model.training["settings"].items() if name in known}
        if isinstance(learner := stored["learner"], dict):
            stored["learner"] = resolve_learner(learner["name"], **learner["settings"])
        stored["task_options"] = model.training.get("task_options") or None
        return cls(**stored)._holding(model, None)

    @property
    def n_hidden_(self) -> int:
        """The number of hidden nodes."""
        return self._fitted().circuit.n_hidden

    @property
    def n_links_(self) -> int:
        """The number of links, biases included."""
        return self._fitted().circuit.n_genes


Policy.__doc__ = with_parameters(Policy.__doc__, options_of(PolicyOptions))


def task_for(model: Controller, given: Any, own: Task | None) -> Task:
    """The task that was `given`, or else the one at hand, or else the one that the file names.

    The name that the policy was trained on gets the options that it was trained with.
    """
    options = model.training.get("task_options")
    if given is not None:
        return task_of(given, options if isinstance(given, str) and given == model.task else None)
    if own:
        return own
    # Gymnasium imports the module that stands before a colon, and a file must not run code.
    if not model.training.get("is_named") or ":" in model.task:
        raise InputError(
            f"The policy was trained on {model.task}, which a file cannot hold. Give the task."
        )
    return task_of(model.task, options)
