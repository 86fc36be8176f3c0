"""Adapters that give Gymnasium, its vector environments and envpool one interface."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from threading import RLock
from typing import Any

import numpy as np

from evoann.control.task import Task
from evoann.errors import InputError

log = logging.getLogger(__name__)

_OLD_INTERFACE = (
    "The environment has the old Gym interface. Its reset(seed=...) must return (observation, "
    "info), and its step five values: observation, reward, terminated, truncated and info."
)
_STEPS_COMPARED, _TOLERANCE = 30, 1e-5


class Stock:
    """The owner of a task's environments: it makes them, lends them out, and closes them.

    An environment has one borrower at a time, so threads never share one. Those that come back
    are kept until `close`, because making one can be slow.
    """

    def __init__(self, make: Callable[[], Any]) -> None:
        self.make, self.lock = make, RLock()
        self._idle: list[Any] = []
        self._lent: dict[int, Any] = {}

    def borrow(self) -> Any:
        try:
            environment = self._idle.pop()
        except IndexError:
            environment = self.make()
        if id(environment) in self._lent:
            raise InputError("The function must make a new environment each time it is called.")
        self._lent[id(environment)] = environment
        return environment

    def give_back(self, environment: Any) -> None:
        self._idle.append(self._lent.pop(id(environment)))

    @contextmanager
    def lent(self) -> Iterator[Any]:
        environment = self.borrow()
        try:
            yield environment
        finally:
            self.give_back(environment)

    def close(self) -> None:
        """Close the environments that nobody is using. More are made if they are needed."""
        idle, self._idle = self._idle, []
        for environment in idle:
            if hasattr(environment, "close"):
                environment.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """Environments stay in the process that made them."""
        return Stock, (self.make,)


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
    """The observation, the reward, and whether the episode terminated or was truncated."""
    if len(answer := environment.step(action)) != 5:
        raise InputError(_OLD_INTERFACE)
    reward = answer[1]
    if not isinstance(reward, float):
        if reward is None or np.size(reward) != 1:
            raise InputError(f"A step's reward must be one number, not {reward!r}.")
        reward = np.asarray(reward, float).item()
    return answer[0], reward, bool(answer[2]), bool(answer[3])


class Copies:
    """Ordinary Gymnasium environments, stepped one after another."""

    def __init__(self, task: Task, stock: Stock, count: int, limit: int) -> None:
        self.task, self.stock, self.count, self.limit = task, stock, count, limit
        self.steps = np.zeros(count, int)
        self.members = [stock.borrow() for _ in range(count)]

    def reset(self, which: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        self.steps[which] = 0
        inputs = np.empty((len(which), self.task.observations.size), np.float32)
        for row, (at, seed) in enumerate(zip(which, seeds.tolist(), strict=True)):
            inputs[row] = self.task.observations.inputs(first_observation(self.members[at], seed))
        return inputs

    def step(self, outputs: np.ndarray) -> tuple[np.ndarray, ...]:
        task, results = self.task, []
        inputs = np.empty((self.count, task.observations.size), np.float32)
        for row, member in enumerate(self.members):
            seen, *result = step(member, task.actions.action(outputs[row]))
            # Copied at once, because the environments may all write into one buffer.
            inputs[row] = task.observations.inputs(seen)
            results.append(result)
        rewards, terminated, truncated = map(np.array, zip(*results, strict=True))
        self.steps += 1
        return inputs, rewards, terminated, truncated | (self.steps >= self.limit)

    def close(self) -> None:
        while self.members:
            self.stock.give_back(self.members.pop())


class Pool:
    """An envpool pool, which steps any subset of its environments in C++.

    envpool takes seeds only when a pool is made, so resetting all the environments calls
    `make(seeds)` for a new pool. One that is reset alone continues its own random sequence.
    """

    spare_steps = 0

    def __init__(self, task: Task, make: Callable[[list[int]], Any], count: int) -> None:
        self.task, self.make, self.count = task, make, count
        self.pool: Any = None

    def reset(self, which: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        if len(which) == self.count or self.pool is None:
            own = np.zeros(self.count, int)
            own[which] = seeds
            self.pool = self.make(own.tolist())
        return self.task.observations.input_rows(self.pool.reset(which.astype(np.int32))[0])

    def step(self, outputs: np.ndarray, which: np.ndarray | None = None) -> tuple[np.ndarray, ...]:
        actions = self.task.actions.action_rows(outputs)
        seen, rewards, terminated, truncated, _ = self.pool.step(actions, which)
        return self.task.observations.input_rows(seen), rewards, terminated, truncated

    def close(self) -> None:
        self.pool = None  # Its threads end when the last reference to it goes.


class VectorCopies:
    """A Gymnasium vector environment, in any of its three autoreset modes.

    It always steps all its environments. The steps of those whose episode has already ended are
    counted in `spare_steps`, so that they can be billed.
    """

    def __init__(self, task: Task, vector: Any, limit: int) -> None:
        from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

        self.task, self.vector, self.count, self.limit = task, vector, vector.num_envs, limit
        mode = getattr(vector, "autoreset_mode", None) or vector.metadata.get("autoreset_mode")
        self.mode = getattr(mode, "value", mode) or "NextStep"
        # Other vector environments take one seed, and may ignore or refuse a reset mask.
        self.takes_seeds = isinstance(vector.unwrapped, SyncVectorEnv | AsyncVectorEnv)
        is_bare = self.takes_seeds and vector is vector.unwrapped
        self.takes_mask = mode is not None and (is_bare or self.mode == "Disabled")
        self.steps, self.spare_steps = np.zeros(self.count, int), 0
        self.latest = np.empty(0)

    def reset(self, which: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        self.steps[which] = 0
        is_whole = len(which) == self.count or not self.latest.size
        if is_whole or self.takes_mask:
            own: list[int] = np.resize(seeds, self.count).tolist()
            for at, seed in zip(which, seeds.tolist(), strict=True):
                own[at] = seed
            mask = None if is_whole else {"reset_mask": np.isin(np.arange(self.count), which)}
            seen, _ = self.vector.reset(seed=own if self.takes_seeds else own[0], options=mask)
            self.latest = self.task.observations.input_rows(seen)
        # Otherwise the environment has reset itself, or will do so in place of its next step.
        return self.latest[which]

    def step(self, outputs: np.ndarray, which: np.ndarray | None = None) -> tuple[np.ndarray, ...]:
        if which is not None:
            every = np.zeros((self.count, outputs.shape[1]), np.float32)
            every[which] = outputs
            results = self.step(every)
            self.spare_steps += self.count - len(which)
            if self.mode == "Disabled" and len(ended := np.flatnonzero(results[2] | results[3])):
                self.reset(ended, np.zeros(len(ended), int))
            return tuple(result[which] for result in results)
        observations = self.task.observations
        seen, rewards, *ends, info = self.vector.step(self.task.actions.action_rows(outputs))
        terminated, truncated = np.array(ends, bool)
        self.latest = observations.input_rows(seen)
        inputs = self.latest.copy()
        if self.mode == "SameStep":
            for at in np.flatnonzero(terminated | truncated):
                inputs[at] = observations.inputs(info["final_obs"][at])
        self.steps += 1
        if self.takes_mask:
            truncated |= self.steps >= self.limit
        return inputs, np.array(rewards, float).reshape(self.count), terminated, truncated

    def close(self) -> None:
        """The vector environment belongs to the task."""


def make_pool(name: str, options: dict[str, Any], threads: int, seeds: list[int]) -> Any:
    import envpool

    return envpool.make_gymnasium(
        name, num_envs=len(seeds), num_threads=threads, seed=seeds, **options
    )


def envpool_twin(spec: Any) -> Callable[[int, list[int]], Any] | None:
    """A function of threads and seeds that makes the same task in envpool, if there is one.

    `spec` describes a Gymnasium environment, with its options. Only Gymnasium's own MuJoCo and
    Box2D environments are considered.
    """
    family = str(spec.entry_point).split(".")[:3]
    if family[:2] != ["gymnasium", "envs"] or spec.additional_wrappers or not find_spec("envpool"):
        return None
    if family[2] not in ("mujoco", "box2d"):
        return None
    import envpool
    import gymnasium

    # One task can have two ids: LunarLander with continuous=True is LunarLanderContinuous.
    for name in sorted(set(envpool.list_all_envs()) & set(gymnasium.registry)):
        entry = gymnasium.registry[name]
        if entry.entry_point != spec.entry_point or not spec.max_episode_steps:
            continue
        limit = {"max_episode_steps": spec.max_episode_steps}
        if family[2] == "box2d":
            # Its terrain is random, so trajectories cannot be compared. No option may differ.
            has_vectors = len(envpool.make_spec(name).gymnasium_observation_space.shape) == 1
            if entry.kwargs == spec.kwargs and has_vectors:
                return partial(make_pool, name, limit)
            continue
        has_options = spec.kwargs.keys() <= set(envpool.make_spec(name).config._fields)
        if has_options and _trajectories_agree(name, spec.kwargs):
            return partial(make_pool, name, spec.kwargs | limit)
    log.info("envpool does not simulate %s as Gymnasium does, so it is not used.", spec.id)
    return None


def _trajectories_agree(name: str, options: dict[str, Any]) -> bool:
    """Whether envpool and Gymnasium give the same steps from a start without noise."""
    import gymnasium

    options = options | {"reset_noise_scale": 0.0}
    try:
        theirs, ours = gymnasium.make(name, **options), make_pool(name, options, 1, [0])
    except (TypeError, ValueError):  # One of them does not take these options.
        return False
    with theirs:
        theirs.action_space.seed(0)
        if theirs.reset(seed=0)[0].shape != ours.reset()[0][0].shape:
            return False
        for _ in range(_STEPS_COMPARED):
            action = theirs.action_space.sample()
            expected = np.hstack([np.asarray(result) for result in theirs.step(action)[:3]])
            found = np.hstack([result[0] for result in ours.step(action[None])[:3]])
            if not np.allclose(found, expected, rtol=_TOLERANCE, atol=_TOLERANCE):
                return False
            if expected[-1]:
                break
    return True
