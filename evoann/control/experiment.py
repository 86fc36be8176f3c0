"""The experiment for a control task, with a random and an idle policy beside the learners."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf, isnan, nan
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from evoann.control.controller import Controller
from evoann.control.problem import TEST_EPISODES, TESTING, ControlProblem, seeds_for
from evoann.control.sources import is_task, task_of
from evoann.control.survey import random_outputs
from evoann.control.task import Task
from evoann.network.architecture import Architecture
from evoann.network.options import LayerOptions
from evoann.plotting.text import counted, number, one_line
from evoann.settings import picked
from evoann.storage.loading import estimator_of
from evoann.training.description import ProblemInfo
from evoann.training.driver import check_match
from evoann.training.experiment import (
    Assessment,
    Experiment,
    Prepared,
    Reference,
    Repeat,
    Run,
    Tested,
    Trained,
)
from evoann.training.fingerprint import fingerprint
from evoann.training.history import Fit
from evoann.training.protocols import EpisodeProblem

_ODD = ("tanh", "softsign", "linear")
_COPIES = 10


@dataclass(frozen=True)
class Untrained(Reference):
    """Random actions, or always the same: the middle of a range, or the first choice."""

    label: str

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
class ControlExperiment(Experiment):
    settings: ClassVar = (LayerOptions,)

    task: Task
    network: LayerOptions

    @classmethod
    def accepts(cls, source: Any) -> bool:
        return is_task(source)

    @classmethod
    def is_built_in(cls, text: str) -> bool:
        return is_task(text)

    @classmethod
    def name_of(cls, source: Any) -> str:
        return task_of(source).name.replace("/", "-")

    @classmethod
    def load(
        cls, source: Any, name: str, settings: Mapping[str, Any], cache: dict[Any, Any]
    ) -> Self:
        return cls(task_of(source), picked(LayerOptions, settings))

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

    def check(self, run: Run, is_tuned: bool = False) -> None:
        check_match(self._problem(run, is_dry=True), run.learner)

    def prepare(self, run: Run) -> Prepared:
        self.check(run)
        problem = self._problem(run)
        return Prepared(problem, lambda fit: self._controller(problem, run, fit), problem.close)

    def _network(self, run: Run) -> LayerOptions:
        return self.network if run.hidden is None else replace(self.network, hidden=run.hidden)

    def _problem(self, run: Run, is_dry: bool = False) -> ControlProblem:
        task, network, learner = self.task, self._network(run), run.learner
        recurrent: Any = network.recurrent
        if task.needs_memory and not recurrent and EpisodeProblem not in learner.needs:
            recurrent = "elman" if network.hidden else "jordan"
        architecture = Architecture(
            task.observations.size,
            network.hidden,
            task.actions.size,
            activation=network.activation,
            output=task.output,
            bias=network.bias and not (task.is_symmetric and network.activation in _ODD),
            recurrent=recurrent,
        )
        encoding = learner.encoding(architecture, network.init, network.init_scale)
        budget = run.stopping.budget
        if budget == "auto":  # A step costs gradients far more time than it does evolution.
            budget = task.budgets[run.repeat.is_compared or learner.family == "gradient"]
        return ControlProblem(
            task,
            encoding,
            0 if is_dry else budget or inf,
            run.repeat.seed,
            n_jobs=run.n_jobs,
            stops_when_solved=run.stopping.budget == "auto",
            watches=run.repeat.is_compared,
        )

    def _controller(self, problem: ControlProblem, run: Run, fit: Fit) -> Controller:
        history = fit.history.drop(columns="selection_loss")
        for name in [x for x in history if x.endswith("_loss") or x.startswith("population")]:
            history[name] = -history[name]
        circuit, genome = problem.encoding.champion(fit.genome)
        network = self._network(run)
        settings = {x: getattr(network, x) for x in ("hidden", "recurrent", "activation", "bias")}
        facts = fit.facts(run.learner.label) | {
            "seed": run.repeat.seed,
            "episodes": problem.episodes,
            "is_named": self.task.is_named,
            "settings": settings | {"learner": run.learner.name},
        }
        for name in ("cost_to_solve", "episodes_to_solve"):
            facts[name] = None if isnan(value := getattr(problem, name)) else float(value)
        return Controller(
            task=self.task.name,
            circuit=circuit,
            genome=genome,
            scaling=problem.scaling_for(fit.genome),
            observations=self.task.observations,
            actions=self.task.actions,
            history=history.rename(columns=lambda name: name.replace("_loss", "_return")),
            training=facts,
            species=fit.species,
        )

    def assess(self, trained: Trained, run: Run) -> Assessment:
        task, model = self.task, trained.model
        returns = model.returns(task, TEST_EPISODES, n_jobs=run.n_jobs)
        scores = {"test_return": returns.mean(), "test_return_sd": returns.std()}
        sentence = f"The return is {number(returns.mean())}"
        if len(returns) > 1:
            sentence += f" ± {number(returns.std(), 2)} over {len(returns)} new episodes"
        if task.solved_at is not None:
            sentence += f". The task counts as solved at {task.solved_at:,g}"
        return Assessment(
            model,
            scores=pd.DataFrame([scores], index=["test"]),
            facts={"task": task.name, "weights": model.genome.size} | model.training | scores,
            subject=f"{counted(model.genome.size, 'weight')} on {one_line(task.name)}",
            paragraphs=[f"{sentence}."],
        )

    def estimator(self, model: Controller) -> Any:
        return estimator_of(model.to_archive())._holding(model, self.task)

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
