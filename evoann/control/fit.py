"""`evoann.fit` on a control task: train one policy, score it on fresh episodes, and save it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from evoann.control.controller import Controller
from evoann.control.policy import Policy
from evoann.control.problem import TEST_EPISODES
from evoann.control.sources import task_of
from evoann.control.task import Task
from evoann.control.training import PolicyMethod
from evoann.learners import resolve_learner
from evoann.network.options import NetworkOptions
from evoann.plotting.text import counted, number, one_line
from evoann.settings import grouped
from evoann.storage.archive import write_archive
from evoann.tables.fit import check_outputs
from evoann.training.experiment import Trained
from evoann.training.progress import progress_callbacks
from evoann.training.stopping import Stopping
from evoann.training.tuning import fit_candidates, tune


@dataclass(frozen=True)
class PolicyAssessment:
    model: Controller
    task: Task
    returns: np.ndarray
    """Those of episodes that training never saw."""

    @property
    def estimator(self) -> Policy:
        return Policy.from_archive(self.model.to_archive())._holding(self.model, self.task)

    def to_dict(self) -> dict[str, Any]:
        scores = {"test_return": self.returns.mean(), "test_return_sd": self.returns.std()}
        return (
            {"task": self.task.name, "weights": self.model.genome.size}
            | self.model.training
            | scores
        )

    def show(self) -> None:
        facts, task, returns = self.model.training, self.task, self.returns
        print(
            f"{one_line(facts['learner'])} trained {counted(self.model.genome.size, 'weight')} on "
            f"{one_line(task.name)} with {counted(facts['cost'], task.unit.one, task.unit.many)} "
            f"({counted(facts['episodes'], 'episode')}) in {number(facts['seconds'], 2)} s. "
            f"Reason for stopping: {facts['stop_reason']}."
        )
        spread = f" ± {number(returns.std(), 2)} over {len(returns)} fresh episodes"
        bar = "" if task.solved_at is None else f" Solved is {task.solved_at:,g}."
        print(f"The return is {number(returns.mean())}{spread * (len(returns) > 1)}.{bar}")


def fit_policy(
    source: Any,
    *,
    out: str | os.PathLike[str] | None = None,
    learner: Any = "es",
    space: Mapping[str, Sequence[Any]] | None = None,
    tries: int = 1,
    checkpoint: str | Path | None = None,
    seed: int = 0,
    n_jobs: int = -1,
    progress: bool = False,
    **settings: Any,
) -> PolicyAssessment:
    network, stopping = grouped(settings, NetworkOptions, Stopping)
    task, learner = task_of(source), resolve_learner(learner)
    candidates = fit_candidates(learner, {"hidden": [network.hidden], **(space or {})}, tries, seed)
    check_outputs(out, checkpoint, [], len(candidates))

    def train(learner: Any, hidden: Any) -> Trained:
        method = PolicyMethod(task, replace(network, hidden=hidden), learner, stopping)
        with progress_callbacks(task.unit.many, progress) as callbacks:
            return method.fit(seed, n_jobs, callbacks, checkpoint)

    model = tune(train, learner, candidates)[0].model
    if out:
        write_archive(model.to_archive(), out)
    return PolicyAssessment(model, task, model.returns(task, TEST_EPISODES, n_jobs=n_jobs))
