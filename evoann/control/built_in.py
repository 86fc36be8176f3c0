"""The built-in tasks, whose physics is compiled together with the network."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import pi

import numpy as np

from evoann import __version__
from evoann.compute.threads import task_board
from evoann.compute.vector import WIDE
from evoann.control.kernels import episodes, physics
from evoann.control.spaces import Space
from evoann.control.task import Episodes, Policies, Task

_STILL = 1e-9
_NO_OUTPUTS = np.empty((0, WIDE), np.float32)


@dataclass(frozen=True)
class CompiledTask(Task):
    name: str
    code: int
    observations: Space
    actions: Space
    step_limit: int
    solved_at: float = 0
    start_ranges: tuple[tuple[float, float], ...] = ()
    """The bounds of each variable of the starting state, which is drawn uniformly."""
    level_note: str = ""

    is_compiled = is_named = True
    simulator = f"evoann {__version__}"
    budgets = 200_000_000, 5_000_000

    @cached_property
    def _ranges(self) -> np.ndarray:
        return np.array(self.start_ranges, float)

    def starts(self, seeds: np.ndarray) -> np.ndarray:
        return episodes.draw_starts(seeds, self._ranges)

    def play(
        self, policies: Policies, players: np.ndarray, seeds: np.ndarray, limit: int, jobs: int
    ) -> Episodes:
        """`seeds` may also be the starting states (episodes, slots) themselves."""
        starts = seeds if seeds.ndim == 2 else self.starts(seeds)
        threads, results = min(jobs, -(-len(players) // WIDE)), np.empty((3, len(players)))
        episodes.play(
            task_board(threads), threads, self.code, policies.circuit.code, policies.weights,
            policies.scaling, players, starts, limit, results,
        )  # fmt: skip
        return Episodes(results[episodes.RETURN], results[episodes.STEPS], self._fitness(results))

    def _fitness(self, results: np.ndarray) -> np.ndarray:
        return results[episodes.RETURN]

    def environments(self, count: int, limit: int | None = None, jobs: int = 1) -> "Lanes":
        return Lanes(self, count)


@dataclass(frozen=True)
class DoublePole(CompiledTask):
    """Two poles on one cart, to be balanced for 100,000 steps from one fixed start."""

    is_symmetric: bool = True
    is_noisy = False
    budgets = 200_000_000, 20_000_000

    @cached_property
    def scaling(self) -> np.ndarray:  # type: ignore[override]
        sizes = np.array([4.8, 2, 0.52, 2, 0.52, 2])[:: 1 + self.needs_memory]
        return np.array([0 * sizes, 1 / sizes], np.float32)


class BlindDoublePole(DoublePole):
    """Without velocities, under the damping fitness and the test of Gruau and others (1996)."""

    needs_memory = True

    @property
    def training_limit(self) -> int:
        return 1000

    def _fitness(self, results: np.ndarray) -> np.ndarray:
        survived = results[episodes.RETURN]
        calm = 0.75 / np.fmax(results[episodes.JIGGLE], _STILL)
        return 0.1 * survived / 1000 + np.where(survived >= episodes.JIGGLE_STEPS, 0.9 * calm, 0)

    def trials_to_solve(self) -> list[tuple[np.ndarray | None, int, int]]:
        shares = np.array(list(product([-0.9, -0.5, 0, 0.5, 0.9], repeat=4)))
        starts = np.pad(shares * [2.16, 1.35, 0.0628, 0.15], [(0, 0), (0, 2)]).astype(np.float32)
        return [(starts, 1000, 200), (None, self.step_limit, 1)]


class Lanes:
    """Up to 32 copies of a compiled task."""

    def __init__(self, task: CompiledTask, count: int) -> None:
        self.task, self.count = task, count
        self.state = np.zeros((physics.STATE_FLOATS // WIDE, WIDE), np.float32)
        self.steps = np.zeros(count, int)
        self._outputs = np.zeros((task.actions.size, WIDE), np.float32)
        self._results = np.zeros((2 + task.observations.size, WIDE), np.float32)

    def reset(self, which: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        starts = self.task.starts(seeds).T
        self.state[: len(starts), which], self.steps[which] = starts, 0
        episodes.step_lanes(self.task.code, self.state, _NO_OUTPUTS, self._results)
        return self._results[2:, which].T

    def step(self, outputs: np.ndarray) -> tuple[np.ndarray, ...]:
        self._outputs[:, : self.count] = outputs.T
        episodes.step_lanes(self.task.code, self.state, self._outputs, self._results)
        self.steps += 1
        results = self._results[:, : self.count].copy()
        return results[2:].T, results[0], results[1] > 0, self.steps >= self.task.step_limit

    def close(self) -> None:
        """There is nothing to hand back."""


def _within(*limits: float) -> tuple[tuple[float, float], ...]:
    return tuple((-limit, limit) for limit in limits)


_box, _choice = Space.box, Space.choice
_VALLEY, _TILTED = ((-0.6, -0.4), (0, 0)), tuple((x, x) for x in (0, 0, 0.07, 0, 0, 0))
_TASKS = (
    CompiledTask(
        "CartPole-v1", physics.CART_POLE, _box(4), _choice(2), 500, 475, _within(*[0.05] * 4)
    ),
    CompiledTask(
        "Acrobot-v1", physics.ACROBOT, _box(6), _choice(3), 500, -100, _within(*[0.1] * 4)
    ),
    CompiledTask("MountainCar-v0", physics.MOUNTAIN_CAR, _box(2), _choice(3), 200, -110, _VALLEY),
    CompiledTask(
        "MountainCarContinuous-v0", physics.CONTINUOUS_CAR, _box(2), _box(1, 1), 999, 90, _VALLEY
    ),
    CompiledTask(
        "Pendulum-v1",
        physics.PENDULUM,
        _box(3),
        _box(1, 2),
        200,
        -200,
        _within(pi, 1),
        "Gymnasium gives Pendulum no solved level. The level of -200 is evoann's own.",
    ),
    DoublePole("double-pole", physics.DOUBLE_POLE, _box(6), _box(1, 10), 100_000, 100_000, _TILTED),
    BlindDoublePole(
        "double-pole-no-velocity",
        physics.BLIND_POLE,
        _box(3),
        _box(1, 10),
        100_000,
        100_000,
        _TILTED,
    ),
)
BUILT_IN = {task.name: task for task in _TASKS}
