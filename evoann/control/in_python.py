"""Tasks that run in Python: any Gymnasium environment, and a user's own game."""

import logging
import uuid
from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np

from evoann.compute.workers import in_parts, why_not_portable
from evoann.control.spaces import Space
from evoann.control.task import Episodes, Task, Team
from evoann.errors import InputError
from evoann.network.circuit import Stepper
from evoann.network.names import Output
from evoann.training.description import Unit

log = logging.getLogger(__name__)

STEP_CAP = 1000
"""For an environment that has no time limit of its own."""
_SECONDS_BEFORE_WORKERS, _SECONDS_TO_SHARE = 1.0, 0.03
_kept: dict[str, Any] = {}


class PythonTask(Task):
    """Episodes go to worker processes once they have shown that they take long enough."""

    _seconds = _seconds_each = 0.0
    _is_portable: bool | None = None

    def episode(self, network: Stepper, seed: int, limit: int) -> tuple[float, int]:
        """The return, and the steps taken."""
        raise NotImplementedError

    def play(
        self, team: Team, players: np.ndarray, seeds: np.ndarray, limit: int, jobs: int
    ) -> Episodes:
        is_slow = self._seconds_each * len(players) > _SECONDS_TO_SHARE
        if jobs > 1 and not (self._seconds > _SECONDS_BEFORE_WORKERS and is_slow and self._travels):
            jobs = 1
        parts = in_parts(partial(self._play, team, limit), [players, seeds], jobs)
        returns, steps, seconds = np.concatenate(parts).T
        self._seconds, self._seconds_each = self._seconds + seconds.sum(), np.median(seconds)
        return Episodes(returns, steps, returns)

    @property
    def _travels(self) -> bool:
        if self._is_portable is None:
            if reason := why_not_portable(self):
                log.info(
                    "%s cannot be sent to workers (%s), so it uses one core.", self.name, reason
                )
            self._is_portable = not reason
        return self._is_portable

    def _play(self, team: Team, limit: int, players: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        results = []
        for player, seed in zip(players.tolist(), seeds.tolist(), strict=True):
            start = perf_counter()
            network = Stepper(team.circuit, team.weights[player], team.scaling)
            results.append((*self.episode(network, seed, limit), perf_counter() - start))
        return np.array(results, float)


def make_gymnasium(name: Any, **options: Any) -> Any:
    try:
        import gymnasium
    except ImportError:
        raise InputError(f'{name} needs Gymnasium. Run: pip install "evoann[gym]"') from None
    try:
        return gymnasium.make(name, **options)
    except (gymnasium.error.Error, ImportError) as error:
        raise InputError(f"Gymnasium cannot make {name!r}: {error}") from None


class GymnasiumTask(PythonTask):
    budgets = 1_000_000, 300_000

    def __init__(self, make: Callable[[], Any], name: str | None = None) -> None:
        self.make, self.is_named, self._token = make, bool(name), uuid.uuid4().hex
        environment = self._environment
        if not all(hasattr(environment, x) for x in ("observation_space", "action_space", "step")):
            raise InputError(
                f"{make!r} made a {type(environment).__name__}, which is no Gymnasium environment."
            )
        self.observations = Space.of(environment.observation_space)
        self.actions = Space.of(environment.action_space)
        spec = getattr(environment, "spec", None)
        self.name = (
            name
            or getattr(spec, "id", None)
            or type(getattr(environment, "unwrapped", environment)).__name__
        )
        self.step_limit = _time_limit(environment)
        self.solved_at = getattr(spec, "reward_threshold", None)

    @property
    def _environment(self) -> Any:
        """One for each process, since making it can be slow."""
        if self._token not in _kept:
            _kept.clear()
            _kept[self._token] = self.make()
        return _kept[self._token]

    def identity(self) -> object:
        return self.make, type(getattr(self._environment, "unwrapped", self._environment))

    def episode(self, network: Stepper, seed: int, limit: int) -> tuple[float, int]:
        environment = self._environment
        inputs = self.observations.inputs
        action = self.actions.action
        seen, total, steps, has_ended = first_observation(environment, seed), 0.0, 0, False
        while steps < limit and not has_ended:
            seen, reward, terminated, truncated = step(environment, action(network(inputs(seen))))
            total, steps, has_ended = total + reward, steps + 1, terminated or truncated
        return total, steps

    def environments(self, count: int) -> "Copies":
        return Copies(self, count)


def _time_limit(environment: Any) -> int:
    spec = getattr(environment, "spec", None)
    while environment is not None:
        if limit := vars(environment).get("_max_episode_steps"):
            return int(limit)
        environment = vars(environment).get("env")
    return getattr(spec, "max_episode_steps", None) or STEP_CAP


_OLD_INTERFACE = (
    "The environment has the old Gym interface. Its reset(seed=...) must return (observation, "
    "info), and its step five values: observation, reward, terminated, truncated and info."
)


def first_observation(environment: Any, seed: int) -> Any:
    try:
        answer = environment.reset(seed=seed)
    except TypeError as error:
        if "seed" not in str(error):
            raise
        answer = None
    if not (isinstance(answer, tuple) and len(answer) == 2 and isinstance(answer[1], dict)):
        raise InputError(_OLD_INTERFACE)
    return answer[0]


def step(environment: Any, action: Any) -> tuple[Any, float, bool, bool]:
    if len(answer := environment.step(action)) != 5:
        raise InputError(_OLD_INTERFACE)
    return answer[0], float(answer[1]), answer[2], answer[3]


class Copies:
    def __init__(self, task: GymnasiumTask, count: int) -> None:
        self.task, self.steps = task, np.zeros(count, int)
        self.members = [task.make() for _ in range(count)]
        if len(set(map(id, self.members))) < count:
            raise InputError("The function must make a new environment each time it is called.")

    def reset(self, which: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        self.steps[which] = 0
        seen = map(first_observation, (self.members[at] for at in which), seeds.tolist())
        return np.array([self.task.observations.inputs(one) for one in seen])

    def step(self, outputs: np.ndarray) -> tuple[np.ndarray, ...]:
        answers = map(step, self.members, map(self.task.actions.action, outputs))
        seen, rewards, terminated, truncated = zip(*answers, strict=True)
        self.steps += 1
        inputs = np.array([self.task.observations.inputs(one) for one in seen])
        is_late = np.array(truncated, bool) | (self.steps >= self.task.step_limit)
        return inputs, np.array(rewards), np.array(terminated, bool), is_late


class NetworkFitness(PythonTask):
    """A game of your own: `play(network)` returns a score, and higher is better.

    `network(inputs)` gives `outputs` values from `output` units, and `network.reset()` clears a
    recurrent one's memory. Cost is counted in games. A game is `noisy` if one network's score
    varies; by default a few networks play twice to find out. Training may stop at `solved_at`.
    """

    unit = Unit("game", "games")
    step_limit, has_steps, budgets = 1, False, (20_000, 10_000)

    def __init__(
        self,
        play: Callable[[Stepper], float],
        inputs: int,
        outputs: int,
        *,
        output: Output = "linear",
        noisy: bool | None = None,
        solved_at: float | None = None,
    ) -> None:
        if not (callable(play) and all(isinstance(x, int) and x > 0 for x in (inputs, outputs))):
            raise InputError(
                "NetworkFitness takes a function, and its numbers of inputs and outputs."
            )
        self.game, self.name = play, getattr(play, "__name__", "game").strip("<>")
        self.observations, self.actions = Space.box(inputs), Space.box(outputs)
        self.output, self.solved_at = output, solved_at
        self.is_noisy, self.scaling = noisy, np.empty((2, 0), np.float32)  # type: ignore[assignment]

    def identity(self) -> object:
        return (
            self.game,
            self.observations,
            self.actions,
            self.output,
            self.is_noisy,
            self.solved_at,
        )

    def episode(self, network: Stepper, seed: int, limit: int) -> tuple[float, int]:
        if (score := self.game(network)) is None:
            raise InputError(f"{self.name} returned no score. Return a number; higher is better.")
        return float(score), 1
