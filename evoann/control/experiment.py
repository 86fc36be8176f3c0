"""The experiment for a control task, with a random and an idle policy beside the learners."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf, isnan, nan
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from pydantic import JsonValue, NonNegativeFloat

from evoann.control.controller import Controller
from evoann.control.problem import (
    BAD_REWARDS,
    TEST_EPISODES,
    TESTING,
    ControlProblem,
    WarmStart,
    seeds_for,
)
from evoann.control.simulated import SimulatedProblem
from evoann.control.sources import is_task, task_of
from evoann.control.survey import random_outputs
from evoann.control.task import LONGEST_EPISODE, Policies, Task
from evoann.errors import InputError
from evoann.network.architecture import Architecture
from evoann.network.circuit import circuit_of
from evoann.network.names import Activation
from evoann.network.options import Hidden, LayerOptions
from evoann.plotting.text import counted, layers_text, number, one_line
from evoann.settings import picked, settings
from evoann.storage.loading import estimator_of
from evoann.training.description import ProblemInfo
from evoann.training.driver import check_match
from evoann.training.encoding import Layered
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
from evoann.training.learner import Learner, plain_settings
from evoann.training.protocols import EpisodeProblem

_ODD_ACTIVATIONS = ("tanh", "softsign", "linear")
_USUAL_HIDDEN = (16,)
_EPISODES_FOR_EACH_WEIGHT = 30
_FEWEST_GENERATIONS = 10
_UNTRAINED_EPISODES = 20


@settings
class PolicyOptions(LayerOptions):
    """A policy's network, and how its task is made and trained on."""

    hidden: Hidden | Literal["auto"] = "auto"  # type: ignore[assignment]
    """The number of units in each hidden layer. () or 0 gives a linear policy. By default each
    learner gets the network that suits it. On a simulator that is (64, 64) for ppo and sac, and a
    linear policy for the others unless the budget affords 30 episodes for each weight of a larger
    one. Otherwise it is (16,)."""
    activation: Activation | Literal["auto"] = "auto"  # type: ignore[assignment]
    """The activation of the hidden units. By default it is tanh, or relu in sac's own network."""
    task_options: dict[str, JsonValue] | None = None
    """Keyword arguments for the environment, such as {"continuous": True}. They must be plain
    data, because a saved policy holds them."""
    survival_bonus: NonNegativeFloat | Literal["auto"] = "auto"
    """The reward that the environment pays for each step without failure. Once an episode of a
    run earns this and little else, training pays it only to steps that earn as much in other
    ways. Scores always include it. By default it is the environment's `healthy_reward`, unless
    that is the whole reward. 0 leaves rewards as they are."""
    short_episodes: bool = True
    """Whether evolution may cut its training episodes on a simulator short, where that changes
    few ranks. Validation and tests always play whole episodes."""


@dataclass(frozen=True)
class Untrained(Reference):
    """Random actions, or always the same one: the middle of a range, or the first choice."""

    label: str

    def returns(self, task: Task, seed: int, limit: int) -> np.ndarray:
        rng, found = np.random.default_rng(seed), list[float]()
        with task.for_testing() as judge, closing(judge.environments(10, limit)) as copies:
            count = copies.count
            while len(found) < _UNTRAINED_EPISODES:
                seeds = seeds_for(TESTING, seed, len(found), count)
                copies.reset(np.arange(count), seeds)
                totals, is_live = np.zeros(count), np.ones(count, bool)
                for _ in range(limit):
                    outputs = random_outputs(task, count, rng)
                    if self == IDLE:
                        outputs[:] = 0
                    _, rewards, terminated, truncated = copies.step(outputs)
                    totals += np.where(is_live, rewards, 0)
                    is_live &= ~(terminated | truncated)
                    if not is_live.any():
                        break
                    if len(ended := np.flatnonzero(terminated | truncated)):
                        copies.reset(ended, seeds[ended])
                found += totals.tolist()
        return np.array(found)


RANDOM, IDLE = Untrained("random-policy"), Untrained("idle-policy")


@dataclass(frozen=True, eq=False)
class ControlExperiment(Experiment):
    settings: ClassVar = (PolicyOptions,)

    task: Task
    options: PolicyOptions
    start: Controller | None = None
    """A trained policy to go on from."""

    @classmethod
    def accepts(cls, source: Any) -> bool:
        return is_task(source)

    @classmethod
    def is_built_in(cls, text: str) -> bool:
        return is_task(text)

    @classmethod
    def name_of(cls, source: Any) -> str:
        return (source if isinstance(source, str) else task_of(source).name).replace("/", "-")

    @classmethod
    def load(
        cls, source: Any, name: str, settings: Mapping[str, Any], cache: dict[Any, Any]
    ) -> Self:
        options = picked(PolicyOptions, settings)
        return cls(task_of(source, options.task_options), options)

    # What a study and its report need to know.

    @cached_property
    def info(self) -> ProblemInfo:
        task = self.task
        sizes = (
            f"{counted(task.observations.size, 'input')} and {counted(task.actions.size, 'output')}"
        )
        goal = "" if task.solved_at is None else f", solved at a return of {task.solved_at:,g}"
        numbers = ["test_return", "test_return_sd", "episodes_to_solve", "episodes", "n_hidden"]
        if task.is_simulated:
            numbers.append("bonus_withheld_from")
        judge, tested_on, notes = task.for_testing().simulator, "", []
        if task.has_steps and task.is_noisy:
            where = "evoann's compiled version of the task" if task.is_compiled else judge
            tested_on = f"Each policy is tested on {self._test_episodes} new episodes in {where}."
        if task.simulator != judge:
            notes.append(f"Training, validation and the curves ran in {task.simulator}.")
        if task.options:
            listed = ", ".join(f"{name}={value!r}" for name, value in task.options.items())
            notes.append(f"The environment was made with {listed}.")
        return ProblemInfo(
            summary=f"A control task with {sizes}{goal}",
            unit=task.unit,
            score=ControlProblem.score,
            score_is_loss=not task.trials_to_solve(),
            loss="fitness" if task.trials_to_solve() else "return",
            loss_sign=-1,
            baseline="a random policy",
            is_solvable=task.solved_at is not None,
            solved_at=task.solved_at,
            pools_scores=True,
            cost_axis="linear",
            curves={"episode_length": "Episode length"} if tested_on else {},
            tested_on=tested_on,
            caveats=self._caveats(),
            notes=notes,
            fingerprint=fingerprint(self.identity(None)),
            columns=dict.fromkeys(numbers, "float64")
            | dict.fromkeys(("network", "simulator", "warning"), "str"),
        )

    def _caveats(self) -> list[str]:
        task, bonus = self.task, self.options.survival_bonus
        caveats = [task.level_note] if task.level_note else []
        if task.is_simulated and (bonus := task.survival_bonus if bonus == "auto" else bonus):
            caveats.append(
                f"The task pays {bonus:g} a step for not failing. One rule holds for all learners: "
                "once an episode of a trial earns this bonus and little else, training pays it "
                "only to steps that earn as much in other ways. All scores include the full bonus."
            )
        return caveats

    @property
    def learners(self) -> Sequence[str]:
        task = self.task
        # A simulator affords too few generations for the large populations of ga and neat.
        names = ["es", "cma"] if task.is_simulated else ["ga", "es", "cma", "neat"]
        if task.has_steps and not (self.options.recurrent or task.needs_memory):
            names += ["ppo"] if len(task.actions.choice_edges) else ["ppo", "sac"]
        return names

    @property
    def default_repeats(self) -> int | None:
        return 5 if self.task.is_simulated else None

    @property
    def baselines(self) -> Sequence[Untrained]:
        return [RANDOM, IDLE] if self.task.has_steps else []

    def tuning_space(self, learner: Learner) -> Mapping[str, Sequence[Any]]:
        return getattr(learner, "policy_tuning_space", learner.tuning_space)

    def identity(self, method: Any) -> object:
        return self.task.identity(), self.options, self.task.simulator

    # Training.

    def check(self, run: Run, is_tuned: bool = False) -> None:
        check_match(self._problem(run, is_dry=True), run.learner)

    def prepare(self, run: Run) -> Prepared:
        self.check(run)
        with ExitStack() as stack:
            stack.enter_context(self.task)
            problem = stack.enter_context(closing(self._problem(run)))
            close = stack.pop_all().close
        return Prepared(problem, lambda fit: self._controller(problem, run, fit), close)

    def _budget(self, run: Run) -> float:
        if run.stopping.budget != "auto":
            return run.stopping.budget or inf
        # A step takes a gradient learner far more time than it takes evolution.
        return self.task.budgets[run.repeat.is_compared or run.learner.family == "gradient"]

    def _layers(self, run: Run) -> tuple[tuple[int, ...], Any]:
        """The hidden layers and their activation: as given, or else as suits the learner."""
        options = self.options if run.hidden is None else replace(self.options, hidden=run.hidden)
        usual: dict[str, Any] = {"hidden": options.hidden, "activation": "tanh"}
        if self.start:
            usual |= self.start.training["settings"]
        elif options.hidden == "auto":
            usual |= self._own_network(run)
        hidden = usual["hidden"] if options.hidden == "auto" else options.hidden
        activation = usual["activation"] if options.activation == "auto" else options.activation
        return tuple(hidden), activation

    def _own_network(self, run: Run) -> dict[str, Any]:
        task = self.task
        if not task.is_simulated or self.options.recurrent:
            return {"hidden": _USUAL_HIDDEN}
        if network := getattr(run.learner, "policy_network", None):
            return network
        weights = Architecture(task.observations.size, _USUAL_HIDDEN, task.actions.size).n_genes
        episodes = self._budget(run) / task.step_limit
        has_few_episodes = task.has_step_limit and episodes < _EPISODES_FOR_EACH_WEIGHT * weights
        return {"hidden": () if has_few_episodes else _USUAL_HIDDEN}

    def _encoding(self, run: Run) -> Any:
        task, options, learner = self.task, self.options, run.learner
        hidden, activation = self._layers(run)
        takes_steps = any(issubclass(need, EpisodeProblem) for need in learner.needs)
        recurrent: Any = options.recurrent
        if task.needs_memory and not recurrent and not takes_steps:
            recurrent = "elman" if hidden else "jordan"
        architecture = Architecture(
            task.observations.size,
            hidden,
            task.actions.size,
            activation=activation,
            output=task.output,
            bias=options.bias and not (task.is_symmetric and activation in _ODD_ACTIVATIONS),
            recurrent=recurrent,
        )
        if self.start:
            self.start.check(task)
            is_same = circuit_of(architecture).to_dict() == self.start.circuit.to_dict()
            if not is_same or learner.encoding is not Layered:
                raise InputError(
                    "warm_start needs the same layered network as the fitted policy. Keep its "
                    "hidden, activation, bias and recurrent, and use a learner other than neat."
                )
            return Layered(architecture, options.init, options.init_scale, start=self.start.genome)
        if task.is_simulated and not hidden and not takes_steps and learner.encoding is Layered:
            # A linear policy has no symmetry to break, and zero weights favour no action.
            zeros = np.zeros(architecture.n_genes, np.float32)
            return Layered(architecture, options.init, options.init_scale, start=zeros)
        return learner.encoding(architecture, options.init, options.init_scale)

    def _problem(self, run: Run, is_dry: bool = False) -> ControlProblem:
        task, options, start = self.task, self.options, self.start
        given = task, self._encoding(run), 0 if is_dry else self._budget(run), run.repeat.seed
        keywords: dict[str, Any] = {
            "n_jobs": run.n_jobs,
            "stops_when_solved": run.stopping.budget == "auto",
            "watches": run.repeat.is_compared,
            "warm_start": start and WarmStart(start.scaling, start.training["cost"]),
        }
        if not task.is_simulated:
            return ControlProblem(*given, **keywords)
        return SimulatedProblem(
            *given,
            survival_bonus=options.survival_bonus,
            short_episodes=options.short_episodes,
            **keywords,
        )

    def _controller(self, problem: ControlProblem, run: Run, fit: Fit) -> Controller:
        task, learner = self.task, run.learner
        is_unsolved = fit.stop_reason == "budget" and isnan(problem.cost_to_solve)
        if is_unsolved and fit.steps < _FEWEST_GENERATIONS:
            noun = "rounds of updates" if learner.family == "gradient" else "generations"
            problem.warn(
                f"The budget allowed fewer than {_FEWEST_GENERATIONS} {noun}, which "
                "is too few to learn much. Raise the budget."
            )
        history = fit.history.drop(columns="selection_loss")
        for name in [x for x in history if x.endswith("_loss") or x.startswith("population")]:
            history[name] = -history[name]
        circuit, genome = problem.encoding.champion(fit.genome)
        (hidden, activation), is_layered = self._layers(run), isinstance(problem.encoding, Layered)
        limits = {x: getattr(run.stopping, x) for x in ("budget", "max_seconds", "max_steps")}
        if run.repeat.is_compared:  # A trial's automatic budget is not that of a single policy.
            limits["budget"] = fit.budget if fit.budget < inf else None
        used = {"hidden": hidden, "activation": activation, "random_state": run.repeat.seed}
        arguments = vars(self.options) | limits | used | {"learner": learner}
        facts = fit.facts(learner.label) | {
            "seed": run.repeat.seed,
            "episodes": problem.episodes,
            "is_named": task.is_named,
            "task_options": dict(task.options),
            "simulator": task.simulator,
            "network": layers_text(hidden) if is_layered else "grown",
            "warnings": problem.warnings,
            "settings": {"learner": learner.name} | plain_settings(arguments),
        }
        for name in ("cost_to_solve", "episodes_to_solve", "bonus_withheld_from"):
            facts[name] = None if isnan(value := getattr(problem, name, nan)) else float(value)
        return Controller(
            task=task.name,
            circuit=circuit,
            genome=genome,
            scaling=problem.scaling_for(fit.genome),
            observations=task.observations,
            actions=task.actions,
            history=history.rename(columns=lambda name: name.replace("_loss", "_return")),
            training=facts,
            species=fit.species,
        )

    # Testing.

    def assess(self, trained: Trained, run: Run) -> Assessment:
        task, model = self.task, trained.model
        returns = model.returns(task, TEST_EPISODES, n_jobs=run.n_jobs)
        scores = {"test_return": returns.mean(), "test_return_sd": returns.std()}
        sentence = f"The return is {number(returns.mean())}"
        if len(returns) > 1:
            sentence += f" ± {number(returns.std(), 2)} over {len(returns)} new episodes"
        if task.solved_at is not None:
            sentence += f". The task counts as solved at {task.solved_at:,g}"
        paragraphs = [f"{sentence}. {task.level_note}".strip()]
        if not np.isfinite(returns).all():
            paragraphs.append(BAD_REWARDS)
        if (cost := model.training["bonus_withheld_from"]) is not None:
            paragraphs.append(
                f"From step {cost:,.0f} on, training paid no survival bonus for standing still. "
                "The return includes the full bonus."
            )
        weights = f"{counted(model.genome.size, 'weight')} ({model.training['network']})"
        return Assessment(
            model,
            scores=pd.DataFrame([scores], index=["test"]),
            facts={"task": task.name, "weights": model.genome.size} | model.training | scores,
            subject=f"{weights} on {one_line(task.name)}",
            paragraphs=paragraphs,
        )

    def estimator(self, model: Controller) -> Any:
        return estimator_of(model.to_archive())._holding(model, self.task)

    @property
    def _test_episodes(self) -> int:
        """100, or as few as 30 long ones on a simulator, where they would outlast training."""
        if not (self.task.is_simulated and self.task.has_step_limit):
            return TEST_EPISODES
        return min(max(30_000 // self.task.step_limit, 30), TEST_EPISODES)

    def test(self, trained: Trained, repeat: Repeat) -> Tested:
        task, model = self.task, trained.model
        scores: dict[str, Any] = {"simulator": task.for_testing().simulator}
        if isinstance(model, Untrained):
            returns, warnings = model.returns(task, repeat.seed, self._untrained_limit), []
        else:
            returns, facts = model.returns(task, self._test_episodes), model.training
            # A protocol has tests of its own, which training has recorded.
            has_passed = facts["cost_to_solve"] is not None or not task.trials_to_solve()
            solved = task.solved_at is not None and returns.mean() >= task.solved_at and has_passed
            scores = {name: facts[name] for name in ("episodes", "network", "simulator")}
            scores |= {"n_genes": model.circuit.n_genes, "n_hidden": model.circuit.n_hidden}
            scores["solved"], warnings = bool(solved), facts["warnings"]
            for name in ("cost", "episodes"):
                first = facts[f"{name}_to_solve"] or facts[name]
                scores[f"{name}_to_solve"] = first if solved else nan
            if facts["bonus_withheld_from"] is not None:
                scores["bonus_withheld_from"] = facts["bonus_withheld_from"]
        is_finite = np.isfinite(returns).all()
        if warnings := warnings if is_finite else [BAD_REWARDS, *warnings]:
            scores["warning"] = " ".join(dict.fromkeys(warnings))
        scores["test_return"] = float(returns.mean()) if is_finite else nan
        scores["test_return_sd"] = float(returns.std()) if is_finite else nan
        return Tested(scores | {"baselines": {"test_return": self._random_return}}, model)

    @cached_property
    def _untrained_limit(self) -> int:
        """The task's step limit. Without one, only an endless episode is cut at the usual cap."""
        task = self.task
        if task.has_step_limit:
            return task.step_limit
        shape = Architecture(task.observations.size, (), task.actions.size)
        scaling = np.ones((2, shape.n_inputs), np.float32)
        idle = Policies(circuit_of(shape), np.zeros((1, shape.n_genes), np.float32), scaling)
        with task:
            is_endless = task.play_out(idle, seeds_for(TESTING, 0, 0, 1), 1).is_cut[0]
        return task.step_limit if is_endless else LONGEST_EPISODE

    @cached_property
    def _random_return(self) -> float:
        if not self.baselines:
            return nan
        return float(RANDOM.returns(self.task, 0, self._untrained_limit).mean())
