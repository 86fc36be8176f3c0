"""What training needs of a control task, whether it is compiled, in Python, or a user's game."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple, Self

import numpy as np

from evoann.compute.threads import thread_count
from evoann.control.spaces import Space
from evoann.network.circuit import Circuit
from evoann.network.names import Output
from evoann.training.description import Unit
from evoann.training.protocols import Environments

STEP_CAP, LONGEST_EPISODE = 1000, 10_000
"""An environment counts as endless if an episode lasts 10,000 steps. It is then cut at 1,000."""


class Policies(NamedTuple):
    """Policies that share a circuit."""

    circuit: Circuit
    weights: np.ndarray
    """float32 (policies, links)."""
    scaling: np.ndarray
    """float32 (2, inputs): each input's mean, and 1 over its standard deviation."""
    bonus: float = 0.0
    """The survival bonus that is withheld from their fitness: see `training_rewards`."""


def training_rewards(rewards: Any, bonus: float) -> Any:
    """The rewards with their survival bonus limited to what each step earned in other ways.

    That is earned + clip(earned, 0, bonus), where earned = reward - bonus. Standing still then
    earns nothing, and a step that earns at least as much as the bonus keeps its true reward.
    """
    earned = rewards - bonus
    return earned + np.minimum(np.maximum(earned, 0), bonus)


class Episodes(NamedTuple):
    """The results of several episodes. Each array has one row for each."""

    returns: np.ndarray
    steps: np.ndarray
    fitness: np.ndarray
    """What evolution maximises: the sum of training rewards, or a protocol's own measure."""
    is_cut: np.ndarray = np.empty(0, bool)
    """Whether the step limit ended the episode, not the environment. Like the next two, this is
    empty for compiled tasks and games."""
    early_fitness: np.ndarray = np.empty(0)
    """Column k is the fitness after 2**k steps, or 0 if the episode was shorter."""
    sums: np.ndarray = np.empty(0)
    """(episodes, 3, inputs): the count, sum and sum of squares of each input's finite values,
    measured from the mean in the policies' scaling."""
    spare_steps: int = 0
    """Steps that a vector environment took in copies whose episodes had already ended."""

    @classmethod
    def blank(cls, count: int, n_inputs: int) -> Self:
        """Zeros to be filled in."""
        returns, steps, fitness = np.zeros((3, count))
        early, sums = np.zeros((count, 40)), np.zeros((count, 3, n_inputs))
        return cls(returns, steps, fitness, np.zeros(count, bool), early, sums)

    @classmethod
    def joined(cls, parts: Sequence["Episodes"]) -> "Episodes":
        if len(parts) == 1:
            return parts[0]
        *arrays, spare_steps = zip(*parts, strict=True)
        return cls._make([*map(np.concatenate, arrays), sum(spare_steps)])

    @property
    def cost(self) -> int:
        return int(self.steps.sum()) + self.spare_steps


class Task:
    """A control task. Leaving `with task:` closes the environments that it has made."""

    name: str
    observations: Space
    actions: Space
    step_limit: int
    has_step_limit = True
    """Whether the task declares `step_limit`. Otherwise it is a first guess."""
    options: Mapping[str, Any] = MappingProxyType({})
    """The keyword arguments that the environment is made with."""
    simulator = ""
    """What runs training's episodes, with its version."""
    n_copies: int | None = None
    """A vector environment's size: it always steps that many copies."""
    survival_bonus = 0.0
    """The reward that the environment says it pays for each step without failure."""
    warnings: tuple[str, ...] = ()
    solved_at: float | None = None
    """The mean return that counts as solved."""
    level_note = ""
    """A sentence on where `solved_at` comes from, if not from the task's authors."""
    is_noisy = True
    """Whether a policy's episodes differ."""
    is_compiled = False
    is_named = False
    """Whether its name and options are enough to make it again."""
    has_steps = True
    """Whether it can be run step by step, and not only as whole episodes."""
    needs_memory = False
    is_symmetric = False
    """Whether negating the state negates the best action. Networks of odd activations, such as
    tanh, then get no biases."""
    scaling: np.ndarray | None = None
    """The scaling of observations, if the task's protocol fixes it. Otherwise it is measured."""
    output: Output = "linear"
    unit = Unit(
        "environment step", "environment steps", "Every step counts, including those of validation."
    )
    budgets: tuple[float, float]
    """The automatic budgets: to evolve one policy, and for a gradient learner or a trial."""

    def play(
        self, policies: Policies, players: np.ndarray, seeds: np.ndarray, limit: int, jobs: int
    ) -> Episodes:
        """Episode i is that of policy `players[i]` from `seeds[i]`, cut off after `limit` steps."""
        raise NotImplementedError

    def environments(self, count: int, limit: int | None = None, jobs: int = 1) -> Environments:
        """`count` copies, which truncate episodes at `limit` steps, or else at `step_limit`."""
        raise NotImplementedError

    @property
    def is_simulated(self) -> bool:
        """Whether its steps come from Gymnasium or envpool, and so cost far more than a network."""
        return self.has_steps and not self.is_compiled

    def job_count(self, n_jobs: int | None) -> int:
        """The threads or workers that `play` may use for a user's `n_jobs`."""
        return thread_count(n_jobs)

    def for_testing(self) -> Self:
        """The same task in its reference simulator, where training uses a faster one."""
        return self

    def play_out(self, policies: Policies, seeds: np.ndarray, jobs: int) -> Episodes:
        """Whole episodes of one policy. Without a step limit, only endless ones are cut off."""
        players = np.zeros(len(seeds), int)
        found = self.play(policies, players, seeds, self.step_limit, jobs)
        if self.has_step_limit or not found.is_cut.any():
            return found
        for tried in (seeds[found.is_cut][:1], seeds):
            longer = self.play(policies, players[: len(tried)], tried, LONGEST_EPISODE, jobs)
            if longer.is_cut.any():
                return found
        return longer

    def close(self) -> None:
        """Close the environments that are not in use. The task can still be used afterwards."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def identity(self) -> object:
        return self.name

    @property
    def training_limit(self) -> int:
        return self.step_limit

    def trials_to_solve(self) -> list[tuple[np.ndarray | None, int, int]]:
        """The tests in a task's protocol, which a solution must pass.

        Each has its starting states, the steps to survive, and from how many starts.
        """
        return []
