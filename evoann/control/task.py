"""What training needs of a control task, whether it is compiled, in Python, or a user's game."""

from typing import NamedTuple

import numpy as np

from evoann.control.spaces import Space
from evoann.network.circuit import Circuit
from evoann.network.names import Output
from evoann.training.description import Unit
from evoann.training.protocols import Environments


class Team(NamedTuple):
    """Policies that share a circuit."""

    circuit: Circuit
    weights: np.ndarray
    """float32 (policies, links)."""
    scaling: np.ndarray
    """float32 (2, inputs): each one's mean, and 1 over its deviation."""


class Episodes(NamedTuple):
    """Each is (episodes,)."""

    returns: np.ndarray
    steps: np.ndarray
    fitness: np.ndarray
    """What evolution maximises: the return, unless the task has a protocol of its own."""


class Task:
    name: str
    observations: Space
    actions: Space
    step_limit: int
    solved_at: float | None = None
    """The mean return that counts as solved."""
    is_noisy = True
    """Whether a policy's episodes differ."""
    is_compiled = False
    is_named = False
    """Whether its name alone makes it again."""
    has_steps = True
    """Whether it can be run step by step, and not only as whole episodes."""
    needs_memory = False
    is_symmetric = False
    """Whether the mirrored state needs the mirrored action. Odd units then get no biases."""
    scaling: np.ndarray | None = None
    """Where a protocol fixes it. Otherwise it is learned."""
    output: Output = "linear"
    unit = Unit("environment step", "environment steps", "Every step counts, validation's too.")
    budgets: tuple[float, float]
    """The automatic budget: of one policy's evolution, and of each trial of a comparison."""

    def play(
        self, team: Team, players: np.ndarray, seeds: np.ndarray, limit: int, jobs: int
    ) -> Episodes:
        """Episode i is that of policy `players[i]` from `seeds[i]`, cut off after `limit` steps."""
        raise NotImplementedError

    def environments(self, count: int) -> Environments:
        raise NotImplementedError

    def identity(self) -> object:
        return self.name

    @property
    def training_limit(self) -> int:
        return self.step_limit

    def trials_to_solve(self) -> list[tuple[np.ndarray | None, int, int]]:
        """For a task with a protocol: the starts, steps and successes that a champion must show."""
        return []
