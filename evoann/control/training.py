"""The one path from a task to a trained policy. `Policy`, `fit` and studies all take it."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from math import inf, isnan
from pathlib import Path
from typing import Any

from evoann.control.controller import Controller
from evoann.control.problem import ControlProblem
from evoann.control.simulated import SimulatedProblem
from evoann.control.task import Task
from evoann.errors import InputError
from evoann.network.architecture import Architecture
from evoann.network.options import NetworkOptions
from evoann.training.driver import check_match, solve
from evoann.training.experiment import Trained
from evoann.training.learner import Learner
from evoann.training.monitor import Callback
from evoann.training.protocols import EpisodeProblem
from evoann.training.stopping import Stopping

_ODD = ("tanh", "softsign", "linear")
_FOR_POLICIES = ("hidden", "activation", "bias", "init", "init_scale", "recurrent")


@dataclass(frozen=True)
class PolicyMethod:
    task: Task
    network: NetworkOptions
    learner: Learner
    stopping: Stopping
    in_study: bool = False

    def check(self) -> None:
        for name, usual in vars(NetworkOptions()).items():
            if name not in _FOR_POLICIES and getattr(self.network, name) != usual:
                raise InputError(f"{name} is a setting for tables, and {self.task.name} is none.")
        check_match(self._problem(0, 1, is_dry=True), self.learner)

    def fit(
        self,
        seed: int,
        n_jobs: int | None = 1,
        callbacks: Sequence[Callback] = (),
        checkpoint: str | Path | None = None,
    ) -> Trained:
        self.check()
        problem, stopping = self._problem(seed, n_jobs), self.stopping
        with closing(problem):
            fit = solve(
                problem,
                self.learner,
                stopping,
                seed=seed,
                callbacks=callbacks,
                checkpoint=checkpoint,
            )
        history = fit.history.drop(columns="selection_loss")
        for name in [x for x in history if x.endswith("_loss") or x.startswith("population")]:
            history[name] = -history[name]
        circuit, genome = problem.encoding.champion(fit.genome)
        facts = {name: getattr(fit, name) for name in ("cost", "seconds", "steps", "stop_reason")}
        facts |= {"learner": self.learner.label, "seed": seed, "episodes": problem.episodes}
        facts["is_named"] = self.task.is_named
        facts["settings"] = {
            x: getattr(self.network, x) for x in ("hidden", "recurrent", "activation", "bias")
        }
        facts["settings"]["learner"] = self.learner.name
        for name in ("cost_to_solve", "episodes_to_solve"):
            facts[name] = None if isnan(value := getattr(problem, name)) else float(value)
        controller = Controller(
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
        return Trained(
            controller,
            replace(fit, history=fit.history.drop(columns="selection_loss")),
            fit.seconds,
        )

    def _problem(self, seed: int, n_jobs: int | None, is_dry: bool = False) -> ControlProblem:
        task, network, budget = self.task, self.network, self.stopping.budget
        recurrent: Any = network.recurrent
        if task.needs_memory and not recurrent and EpisodeProblem not in self.learner.needs:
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
        encoding = self.learner.encoding(architecture, network.init, network.init_scale)
        if budget == "auto":  # A step costs gradients far more time than it does evolution.
            budget = task.budgets[self.in_study or self.learner.family == "gradient"]
        return (SimulatedProblem if task.is_simulated else ControlProblem)(
            task,
            encoding,
            0 if is_dry else budget or inf,
            seed,
            n_jobs=n_jobs,
            stops_when_solved=self.stopping.budget == "auto",
            watches=self.in_study,
        )
