"""A control task as a study sees it, with a random and an idle policy beside the learners."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import nan
from typing import Any, ClassVar

import numpy as np

from evoann.control.problem import TEST_EPISODES, TESTING, ControlProblem, seeds_for
from evoann.control.survey import random_outputs
from evoann.control.task import Task
from evoann.control.training import PolicyMethod
from evoann.errors import InputError
from evoann.network.options import NetworkOptions
from evoann.training.description import ProblemInfo
from evoann.training.experiment import Repeat, Tested, Trained
from evoann.training.fingerprint import fingerprint
from evoann.training.stopping import Stopping

_COPIES = 10


@dataclass(frozen=True)
class Untrained:
    """Random actions, or always the same: the middle of a range, or the first choice."""

    label: str
    family: ClassVar = "reference"

    def returns(self, task: Task, seed: int, count: int) -> np.ndarray:
        rng, found = np.random.default_rng(seed), []
        copies = task.environments(_COPIES)
        for seeds in seeds_for(TESTING, seed, 0, count).reshape(-1, _COPIES):
            copies.reset(np.arange(_COPIES), seeds)
            totals, is_live = np.zeros(_COPIES), np.ones(_COPIES, bool)
            while is_live.any():
                outputs = random_outputs(task, _COPIES, rng) * (self == RANDOM)
                _, rewards, terminated, truncated = copies.step(outputs)
                totals += np.where(is_live, rewards, 0)
                is_live &= ~(terminated | truncated)
                if len(ended := np.flatnonzero(terminated | truncated)):
                    copies.reset(ended, seeds[ended])
            found.append(totals)
        return np.concatenate(found)


RANDOM, IDLE = Untrained("random-policy"), Untrained("idle-policy")


@dataclass(frozen=True, eq=False)
class ControlExperiment:
    task: Task
    network: NetworkOptions

    @cached_property
    def info(self) -> ProblemInfo:
        task = self.task
        sizes = f"{task.observations.size} inputs and {task.actions.size} outputs"
        goal = "" if task.solved_at is None else f", solved at a return of {task.solved_at:,g}"
        extra = ("test_return_sd", "episodes_to_solve", "episodes", "n_hidden")
        return ProblemInfo(
            summary=f"A control task with {sizes}{goal}",
            unit=task.unit,
            score=ControlProblem.score,
            loss="fitness" if task.trials_to_solve() else "return",
            loss_sign=-1,
            baseline="a random policy",
            score_is_loss=not task.trials_to_solve(),
            is_solvable=task.solved_at is not None,
            solved_at=task.solved_at,
            pools_scores=True,
            cost_axis="linear",
            fingerprint=fingerprint(self.identity(None)) or "",
            columns=dict.fromkeys(("test_return", *extra), "float64"),
        )

    @property
    def learners(self) -> Sequence[str]:
        has_gradient = self.task.has_steps and not (
            self.network.recurrent or self.task.needs_memory
        )
        return ("ga", "es", "cma", "neat", *["ppo"] * has_gradient)

    @property
    def baselines(self) -> Sequence[Untrained]:
        return [RANDOM, IDLE] * self.task.has_steps

    def identity(self, method: Any) -> object:
        return self.task.identity(), self.network

    def check(self, method: Any, hidden: Any = None, is_tuned: bool = False) -> None:
        if method.family != "reference":
            self._method(method, hidden, Stopping()).check()
        elif not isinstance(method, Untrained):
            raise InputError(f"{method.label} learns from tables only. Leave it out.")

    def fit(self, method: Any, hidden: Any, stopping: Stopping, repeat: Repeat) -> Trained:
        if isinstance(method, Untrained):
            return Trained(method, None, 0.0)
        return self._method(method, hidden, stopping).fit(repeat.seed)

    def test(self, trained: Trained, repeat: Repeat) -> Tested:
        task, model = self.task, trained.model
        if isinstance(model, Untrained):
            returns, scores = model.returns(task, repeat.seed, 2 * _COPIES), {}
        else:
            returns, facts = model.returns(task, TEST_EPISODES), model.training
            # A protocol has tests of its own, which training has recorded.
            has_passed = facts["cost_to_solve"] is not None or not task.trials_to_solve()
            solved = task.solved_at is not None and returns.mean() >= task.solved_at and has_passed
            scores = {"solved": bool(solved), "episodes": facts["episodes"]}
            scores |= {"n_genes": model.circuit.n_genes, "n_hidden": model.circuit.n_hidden}
            for name in ("cost", "episodes"):
                first = facts[f"{name}_to_solve"]
                scores[f"{name}_to_solve"] = (
                    nan if not solved else facts[name] if first is None else first
                )
        mean = float(np.nan_to_num(returns.mean(), nan=-np.inf))
        scores |= {"test_return": mean, "test_return_sd": float(returns.std())}
        return Tested(scores | {"baselines": {"test_return": self._random_return}}, model)

    @cached_property
    def _random_return(self) -> float:
        return float(RANDOM.returns(self.task, 0, 2 * _COPIES).mean()) if self.baselines else nan

    def _method(self, method: Any, hidden: Any, stopping: Stopping) -> PolicyMethod:
        network = self.network if hidden is None else replace(self.network, hidden=hidden)
        return PolicyMethod(self.task, network, method, stopping, in_study=True)
