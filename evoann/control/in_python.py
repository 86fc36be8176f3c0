"""Tasks that are not compiled: what they share, and Gymnasium's environments."""

import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import cached_property, partial
from importlib.metadata import version
from time import perf_counter
from typing import Any, Self

import numpy as np

from evoann.compute.vector import WIDE
from evoann.compute.workers import (
    draw_entropy,
    in_parts,
    reseed,
    why_not_portable,
    worker_count,
    workers_share_memory,
)
from evoann.control.kernels import episodes
from evoann.control.simulators import (
    Copies,
    Pool,
    Stock,
    VectorCopies,
    envpool_twin,
    first_observation,
    step,
)
from evoann.control.spaces import Space
from evoann.control.task import STEP_CAP, Episodes, Policies, Task, training_rewards
from evoann.errors import InputError
from evoann.network.circuit import Stepper
from evoann.network.kernels.circuits import value_floats
from evoann.training.fingerprint import Unreadable, holds_code
from evoann.training.protocols import Environments

log = logging.getLogger(__name__)

_SECONDS_BEFORE_WORKERS, _SECONDS_TO_SHARE = 1.0, 0.03
_LARGEST_POOL = 128


class PythonTask(Task):
    """Episodes go to worker processes once they have shown that they take long enough."""

    _seconds = _seconds_each = _seconds_to_make = 0.0

    def job_count(self, n_jobs: int | None) -> int:
        # Threads would share whatever the user's code holds, such as a game's environment.
        jobs = worker_count(n_jobs)
        return 1 if workers_share_memory() else jobs

    def play_here(
        self, policies: Policies, limit: int, players: np.ndarray, seeds: np.ndarray
    ) -> Episodes:
        """Play the episodes that `play` was asked for, in this thread."""
        raise NotImplementedError

    def play(
        self, policies: Policies, players: np.ndarray, seeds: np.ndarray, limit: int, jobs: int
    ) -> Episodes:
        # A worker makes its own environment for each batch, which must be worth the time.
        is_slow = self._seconds_each * len(players) > _SECONDS_TO_SHARE + 4 * self._seconds_to_make
        if jobs > 1 and self._seconds > _SECONDS_BEFORE_WORKERS and is_slow and self._is_portable:
            play = partial(self._play_in_worker, os.getpid(), policies, limit)
            return Episodes.joined(in_parts(play, [players, seeds], jobs))
        start = perf_counter()
        found = self.play_here(policies, limit, players, seeds)
        seconds = perf_counter() - start
        self._seconds, self._seconds_each = self._seconds + seconds, seconds / len(players)
        return found

    def _play_in_worker(
        self, parent: int, policies: Policies, limit: int, players: np.ndarray, seeds: np.ndarray
    ) -> Episodes:
        with self:
            self._prepare_worker([int(players[0]), int(seeds[0])], parent)
            return self.play_here(policies, limit, players, seeds)

    def _prepare_worker(self, entropy: list[int], parent: int) -> None:
        """Called in a worker before each batch. The arguments are those of `reseed`."""

    @cached_property
    def _is_portable(self) -> bool:
        if reason := why_not_portable(self):
            log.info("%s cannot be sent to workers (%s), so it uses one core.", self.name, reason)
        return not reason


def play_together(
    copies: Pool | VectorCopies,
    policies: Policies,
    limit: int,
    players: np.ndarray,
    seeds: np.ndarray,
) -> Episodes:
    """One episode in each of the first `len(players)` copies. All policies act in one call."""
    circuit, count = policies.circuit, len(players)
    blocks = -(-count // WIDE)
    weights = np.zeros((blocks * WIDE, circuit.n_genes), np.float32)
    weights[:count] = policies.weights[players]
    weights = np.ascontiguousarray(weights.reshape(blocks, WIDE, -1).transpose(0, 2, 1))
    memory = np.zeros((blocks, value_floats(circuit.code.tolist())), np.float32)
    found = Episodes.blank(count, circuit.n_inputs)
    network = circuit.code, weights, policies.scaling, memory, found.sums
    outputs, live = np.empty((count, circuit.n_outputs), np.float32), np.arange(count)
    inputs = copies.reset(np.arange(copies.count), np.resize(seeds, copies.count))[:count]
    totals, fitness = np.zeros((2, count))
    for steps in range(1, limit + 1):
        episodes.act_in_lanes(*network, live, inputs, outputs)
        inputs, rewards, terminated, truncated = copies.step(outputs, live)
        totals += rewards
        fitness = fitness + training_rewards(rewards, policies.bonus) if policies.bonus else totals
        if steps & (steps - 1) == 0:  # A power of two.
            found.early_fitness[live, steps.bit_length() - 1] = fitness
        if np.count_nonzero(ended := terminated | truncated):
            found.returns[live], found.steps[live], found.fitness[live] = totals, steps, fitness
            parts = live, inputs, outputs, totals, fitness
            live, inputs, outputs, totals, fitness = (part[~ended] for part in parts)
            if not len(live):
                break
    found.returns[live], found.steps[live], found.fitness[live] = totals, limit, fitness
    found.is_cut[live] = True
    return found._replace(spare_steps=copies.spare_steps)


def make_gymnasium(name: Any, **options: Any) -> Any:
    try:
        import gymnasium
    except ImportError:
        raise InputError(f'{name} needs Gymnasium. Run: pip install "evoann[gym]"') from None
    try:
        with _mujoco_warnings_logged():
            return gymnasium.make(name, **options)
    except (gymnasium.error.Error, ImportError, TypeError, AssertionError, OSError) as error:
        message = f"Gymnasium cannot make {name!r}: {error}"
        for extra in ("mujoco", "box2d"):
            if (
                isinstance(error, gymnasium.error.DependencyNotInstalled)
                and extra in message.lower()
            ):
                message = f'{name} needs a simulator. Run: pip install "evoann[{extra}]"'
        raise InputError(message) from None


@contextmanager
def _mujoco_warnings_logged() -> Iterator[None]:
    """MuJoCo prints its warnings about a model each time that it loads it. Once is enough."""
    mujoco = sys.modules.get("mujoco")  # The first environment imports it.
    if mujoco is None or mujoco.get_mju_user_warning():
        yield
        return
    mujoco.set_mju_user_warning(partial(log.debug, "MuJoCo: %s"))
    try:
        yield
    finally:
        mujoco.set_mju_user_warning(None)


class GymnasiumTask(PythonTask):
    """A task whose environments come from `stock`. If it has an id, envpool may run it instead."""

    budgets = 1_000_000, 300_000

    def __init__(self, stock: Stock, name: str | None = None, options: Any = None) -> None:
        self.stock, self.is_named, self.options = stock, bool(name), options or {}
        start = perf_counter()
        with closing(stock), stock.lent() as environment:
            self._seconds_to_make = perf_counter() - start
            self._read(environment, name)

    def _read(self, environment: Any, name: str | None) -> None:
        """Take what is known of the task from one of its environments."""
        if not all(hasattr(environment, x) for x in ("observation_space", "action_space", "step")):
            raise InputError(
                f"{self.stock.make!r} made a {type(environment).__name__}, which is no Gymnasium "
                "environment."
            )
        self.observations, self.actions = (
            Space.of(getattr(environment, f"single_{space}", getattr(environment, space)))
            for space in ("observation_space", "action_space")
        )
        layers = list(_layers(environment))
        self._kind = type(layers[-1])
        self._spec: Any = getattr(layers[-1], "spec", None)
        self.name = name or getattr(self._spec, "id", None) or self._kind.__name__
        self.solved_at = getattr(self._spec, "reward_threshold", None)
        limits = [vars(layer).get("_max_episode_steps") for layer in layers]
        limits.append(getattr(self._spec, "max_episode_steps", None))
        self._set_limit(min(filter(None, limits), default=None))
        self.survival_bonus = float(getattr(layers[-1], "healthy_reward", 0.0))
        for layer in layers:
            if getattr(layer, "update_running_mean", False):
                self.warnings += (
                    f"{type(layer).__name__} changes as it runs, and a policy does not hold its "
                    "statistics. Scores will depend on the order of episodes, and will differ in a "
                    "new environment. Remove the wrapper: evoann does its own scaling.",
                )

    def _set_limit(self, limit: int | None) -> None:
        self.step_limit, self.has_step_limit = int(limit or STEP_CAP), bool(limit)

    @cached_property
    def _twin(self) -> Callable[[int, list[int]], Any] | None:
        if not (self.is_named and self.has_step_limit):
            return None
        return envpool_twin(replace(self._spec, max_episode_steps=self.step_limit))

    @property
    def simulator(self) -> str:  # type: ignore[override]
        if self._twin:
            return f"envpool {version('envpool')}"
        module = self._kind.__module__.split(".")
        if module[0] != "gymnasium":
            return self._kind.__name__
        engine = f" with MuJoCo {version('mujoco')}" if "mujoco" in module else ""
        return f"Gymnasium {version('gymnasium')}{engine}"

    def for_testing(self) -> Self:
        task = object.__new__(type(self))  # `copy` would register the entries again.
        vars(task).update(vars(self), _twin=None)
        return task

    def identity(self) -> object:
        return self.stock.make, self._kind, self._entry(), self.step_limit

    def close(self) -> None:
        self.stock.close()

    def _prepare_worker(self, entropy: list[int], parent: int) -> None:
        # An environment that seeds a generator in its constructor would otherwise repeat the same
        # draws in every batch.
        if not self._twin:
            with self.stock.lent() as environment:
                layers = list(_layers(environment))
                reseed(layers, [*entropy, *draw_entropy(layers)], parent)

    def environments(self, count: int, limit: int | None = None, jobs: int = 1) -> Environments:
        if self._twin:
            return Pool(self, partial(self._twin, min(jobs, count)), count)
        return Copies(self, self.stock, count, limit or self.step_limit)

    def play_here(
        self, policies: Policies, limit: int, players: np.ndarray, seeds: np.ndarray
    ) -> Episodes:
        if self._twin:
            parts = []
            for first in range(0, len(players), _LARGEST_POOL):
                some = slice(first, first + _LARGEST_POOL)
                pool = Pool(self, partial(self._twin, 1), len(players[some]))
                parts.append(play_together(pool, policies, limit, players[some], seeds[some]))
            return Episodes.joined(parts)
        # Episodes are played one after another in a single environment. Python would gain little
        # from stepping several, and some simulators keep their state in a global variable.
        found = Episodes.blank(len(players), self.observations.size)
        inputs, action, scaling = self.observations.inputs, self.actions.action, policies.scaling
        with self.stock.lent() as environment:
            for at, (player, seed) in enumerate(zip(players.tolist(), seeds.tolist(), strict=True)):
                network, own_sums = (
                    Stepper(policies.circuit, policies.weights[player], scaling),
                    found.sums[at],
                )
                seen, total, fitness = first_observation(environment, seed), 0.0, 0.0
                for steps in range(1, limit + 1):
                    outputs = network(values := inputs(seen))
                    episodes.add_to_sums(values, scaling, own_sums)
                    seen, reward, terminated, truncated = step(environment, action(outputs))
                    total += reward
                    fitness += (
                        training_rewards(reward, policies.bonus) if policies.bonus else reward
                    )
                    if steps & (steps - 1) == 0:  # A power of two.
                        found.early_fitness[at, steps.bit_length() - 1] = fitness
                    if terminated or truncated:
                        break
                found.returns[at], found.steps[at], found.fitness[at] = total, steps, fitness
                found.is_cut[at] = not (terminated or truncated)
        return found

    def _entry(self) -> Any:
        """The environment's entry in Gymnasium's registry, if it has one."""
        if not hasattr(self._spec, "id"):
            return None
        from gymnasium import registry

        return _portable_entry(registry[self._spec.id]) if self._spec.id in registry else None

    @cached_property
    def _other_entries(self) -> list[Any]:
        """The rest of the registry, because the user's code may make any environment in it."""
        if "gymnasium" not in sys.modules or not holds_code(self.identity()):
            return []
        found = []
        for entry in sys.modules["gymnasium"].registry.values():
            maker = entry.entry_point
            module, name = getattr(maker, "__module__", ""), getattr(maker, "__name__", "")
            # A worker that lacks this module should fail only if it needs this entry.
            if name and getattr(sys.modules.get(module), name, None) is maker:
                entry = replace(entry, entry_point=f"{module}:{name}")
            with suppress(AttributeError):  # Its entry point in __main__ does not exist.
                found.append(_portable_entry(entry))
        return [entry for entry in found if not why_not_portable(entry)]

    def __getstate__(self) -> tuple[dict[str, Any], list[Any]]:
        return vars(self), [*self._other_entries, self._entry()]

    def __setstate__(self, state: tuple[dict[str, Any], list[Any]]) -> None:
        """A worker has not seen what the user's script registered, so register it there too."""
        vars(self).update(state[0])
        if entries := list(filter(None, state[1])):
            from gymnasium import registry

            registry.update({entry.id: entry for entry in entries})


def _portable_entry(entry: Any) -> Any:
    """A worker has another __main__, so an entry point in that module must travel as an object."""
    from gymnasium.envs.registration import load_env_creator

    names = ("entry_point", "vector_entry_point")
    points = {name: str(getattr(entry, name)) for name in names}
    loaded = {k: load_env_creator(x) for k, x in points.items() if x.startswith("__main__:")}
    return replace(entry, **loaded) if loaded else entry


def _layers(environment: Any) -> Iterator[Any]:
    """The wrappers from the outside in, and then the environment itself.

    A `SyncVectorEnv` counts as a wrapper of its first environment.
    """
    while environment is not None:
        yield environment
        parts = vars(environment)
        is_vector = isinstance(parts.get("envs"), list) and hasattr(environment, "num_envs")
        environment = parts["envs"][0] if is_vector else parts.get("env")


class VectorTask(GymnasiumTask):
    """A Gymnasium vector environment or an envpool pool, which runs its copies in its own way.

    There may be only one such object, which training and validation then take turns to use. For
    the same reason, only one thread at a time may be inside `with task:`.
    """

    n_copies: int
    _twin = None
    _is_portable = False
    turn: object = None
    """The `_Interruptible` that last reset the environment, or None if validation has used it."""

    def _read(self, environment: Any, name: str | None) -> None:
        super()._read(environment, name)
        self.n_copies, self._is_pool = environment.num_envs, hasattr(environment, "all_env_ids")
        if self._is_pool:
            if environment.is_async:
                raise InputError("The envpool pool must be synchronous. Leave out its batch_size.")
            self._set_limit(environment.config["max_episode_steps"])
            self.survival_bonus = environment.config.get("healthy_reward", 0.0)
            self.name = self.name.removesuffix("GymnasiumEnvPool")
            ignored = ("num_threads", "base_path")
            self._contents: Any = {k: x for k, x in environment.config.items() if k not in ignored}
        else:
            self._contents = [type(layer) for layer in _layers(environment)], Unreadable()

    def identity(self) -> object:
        return super().identity(), self.n_copies, self._contents

    def __enter__(self) -> Self:
        self.stock.lock.acquire()
        return self

    def __exit__(self, *error: object) -> None:
        try:
            self.close()
        finally:
            self.stock.lock.release()

    @property
    def simulator(self) -> str:  # type: ignore[override]
        return f"envpool {version('envpool')}" if self._is_pool else super().simulator

    def adapter(self, vector: Any, limit: int) -> Pool | VectorCopies:
        if self._is_pool:  # It keeps the seeds that it was made with.
            return Pool(self, lambda seeds: vector, self.n_copies)
        return VectorCopies(self, vector, limit)

    def environments(self, count: int, limit: int | None = None, jobs: int = 1) -> Environments:
        return _Interruptible(self, limit or self.step_limit)

    def play_here(
        self, policies: Policies, limit: int, players: np.ndarray, seeds: np.ndarray
    ) -> Episodes:
        parts, self.turn = [], None
        with self.stock.lent() as vector:
            for first in range(0, len(players), self.n_copies):
                some, copies = slice(first, first + self.n_copies), self.adapter(vector, limit + 1)
                parts.append(play_together(copies, policies, limit, players[some], seeds[some]))
        return Episodes.joined(parts)


class _Interruptible:
    """A vector environment for a learner that steps it. Validation may use it in between.

    The learner's open episodes are then lost, so its next step reports them all as truncated.
    """

    def __init__(self, task: VectorTask, limit: int) -> None:
        self.task, self.count = task, task.n_copies
        with task.stock.lent() as vector:
            self.copies = task.adapter(vector, limit)
        self.latest = np.zeros((self.count, task.observations.size), np.float32)

    def reset(self, which: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        self.task.turn = self
        self.latest[which] = self.copies.reset(which, seeds)
        return self.latest[which]

    def step(self, outputs: np.ndarray) -> tuple[np.ndarray, ...]:
        if self.task.turn is self:
            results = self.copies.step(outputs)
            self.latest[:] = results[0]
            return results
        # The learner is billed for this step, so one is really taken, to keep the count true.
        self.copies.reset(np.arange(self.count), np.arange(self.count))
        self.copies.step(outputs)
        never = np.zeros(self.count, bool)
        return self.latest.copy(), np.zeros(self.count), never, ~never

    def close(self) -> None:
        self.copies.close()
