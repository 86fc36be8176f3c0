"""What `ppo` and `sac` share: acting in several environments at once, and resuming there."""

import logging
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from evoann.training.problem import BudgetSpentError
from evoann.training.protocols import EpisodeProblem
from evoann.training.search import Search, State, numbers_of

log = logging.getLogger(__name__)

# All environments restart together after this many steps each, or after this many times the
# longest episode if that is more. It bounds the steps that resuming must repeat.
_STEPS_BEFORE_RESTART, _EPISODES_BEFORE_RESTART = 5000, 5


class Rollout(NamedTuple):
    """Each array is (steps, environments, ...)."""

    seen: np.ndarray
    outputs: np.ndarray
    """The policy's outputs with their exploration noise, before they become actions."""
    rewards: np.ndarray
    next_seen: np.ndarray
    """Where an episode ended, its true last observation and not the next episode's first."""
    terminated: np.ndarray
    """Whether the episode ended for good. At a time limit it has ended but not terminated."""
    ended: np.ndarray


class Journal:
    """Environments that record their seeds and actions since they were all last reset.

    A simulator's state cannot be saved. But repeating those seeds and actions brings a
    deterministic simulator back to the same state, so a checkpoint holds them instead.
    """

    def __init__(self, problem: EpisodeProblem, count: int) -> None:
        self.copies = problem.environments(count)
        self.count, self.lengths, self.longest = self.copies.count, np.zeros(0, int), 0
        self.seeds: list[int] = []
        self.outputs: list[np.ndarray] = []
        self.inputs = np.empty(0)

    def reset(self, which: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        inputs = self.copies.reset(which, seeds)
        if len(which) == self.count:
            self.seeds, self.outputs, self.inputs = [], [], inputs.copy()
            self.lengths = np.zeros(self.count, int)
        self.seeds += seeds.tolist()
        self.longest = max(self.longest, int(self.lengths[which].max()))
        self.inputs[which], self.lengths[which] = inputs, 0
        return inputs

    def step(self, outputs: np.ndarray) -> tuple[np.ndarray, ...]:
        results = self.copies.step(outputs)
        self.outputs.append(outputs)
        self.inputs, self.lengths = results[0].copy(), self.lengths + 1
        return results

    @property
    def is_full(self) -> bool:
        longest = max(self.longest, self.lengths.max())
        return len(self.outputs) >= max(_STEPS_BEFORE_RESTART, _EPISODES_BEFORE_RESTART * longest)

    def state(self) -> State:
        names = ("seeds", "outputs", "inputs", "longest")
        return {name: np.asarray(getattr(self, name)) for name in names}

    def replay(self, state: Mapping[str, np.ndarray]) -> bool:
        """Repeat what `state` records. Returns whether that led to the recorded observations."""
        seeds, self.longest = state["seeds"], int(state["longest"])
        self.reset(np.arange(self.count), seeds[: self.count])
        seeds = seeds[self.count :]
        for outputs in state["outputs"]:
            _, _, terminated, truncated = self.step(outputs)
            if len(which := np.flatnonzero(terminated | truncated)):
                if len(which) > len(seeds):
                    return False
                self.reset(which, seeds[: len(which)])
                seeds = seeds[len(which) :]
        return np.array_equal(self.inputs, state["inputs"], equal_nan=True)


class RolloutSearch(Search[EpisodeProblem]):
    """A search that learns from the steps of its own episodes."""

    def start_episodes(self, count: int) -> None:
        objective = self.objective
        self.copies = (
            objective.environments(count)
            if objective.can_save_environments
            else Journal(objective, count)
        )
        self.moments = np.zeros(3)
        """The count, sum and sum of squares of the discounted returns at every step so far."""
        self._restart()

    def _restart(self) -> None:
        count = self.copies.count
        self.seen = self.view(self.copies.reset(np.arange(count), self.objective.new_seeds(count)))
        self.returns, self.discounted = np.zeros(count), np.zeros(count)
        self.lengths = np.zeros(count, int)

    def view(self, inputs: np.ndarray) -> np.ndarray:
        """Raw observations, in the form in which the search keeps them."""
        return inputs.copy()

    def pay_for(self, steps: int) -> int:
        """Charge the budget for `steps` steps in each environment, and return their number.

        A last rollout is shortened if a quarter of the budget would otherwise go unused.
        """
        budget, count = self.objective.budget, self.copies.count
        if budget.remaining < steps * count:
            if budget.remaining < max(budget.limit / 4, count):
                raise BudgetSpentError
            steps, budget.was_cut_short = int(budget.remaining // count), True
        budget.bill(steps * count)
        return steps

    def collect(
        self, explore: Callable[[np.ndarray, np.ndarray], np.ndarray], noise: np.ndarray
    ) -> Rollout:
        """Take a step for each line of `noise`, with the outputs `explore(seen, line)`."""
        objective, steps, observed, finished, lengths = self.objective, [], [], [], []
        if isinstance(self.copies, Journal) and self.copies.is_full:
            self._restart()
        for line in noise:
            outputs = explore(self.seen, line)
            inputs, rewards, terminated, truncated = self.copies.step(outputs)
            next_seen, ended = self.view(inputs), terminated | truncated
            steps.append((self.seen, outputs, rewards, next_seen, terminated, ended))
            observed.append(inputs)
            self.seen, self.returns = next_seen.copy(), self.returns + rewards
            self.lengths += 1
            if len(which := ended.nonzero()[0]):
                finished += self.returns[which].tolist()
                lengths += self.lengths[which].tolist()
                self.lengths[which] = 0
                starts = self.copies.reset(which, objective.new_seeds(len(which)))
                self.seen[which], self.returns[which] = self.view(starts), 0
        objective.observe(np.concatenate(observed))
        if finished:
            objective.note_episodes(finished, lengths)
        rollout = Rollout(*map(np.array, zip(*steps, strict=True)))
        rewards = objective.training_rewards(rollout.rewards)
        return rollout._replace(rewards=np.nan_to_num(rewards, posinf=0, neginf=0))

    def return_deviation(self, rollout: Rollout, discount: float) -> float:
        """The standard deviation of the discounted return over all steps so far, these included.

        Rewards are divided by it, so that the same learning rates suit rewards of any size.
        """
        sums = []
        for reward, has_ended in zip(rollout.rewards, rollout.ended, strict=True):
            sums.append(discount * self.discounted + reward)
            self.discounted = sums[-1] * ~has_ended
        self.moments += [np.size(sums), np.sum(sums), np.square(sums).sum()]
        _, mean, square = self.moments / self.moments[0]
        return max(square - mean**2, 1e-4 * square) ** 0.5 or 1.0

    def state(self) -> State:
        is_journal = isinstance(self.copies, Journal)
        copies = self.copies.state() if is_journal else numbers_of(self.copies)
        return super().state() | {f"copies.{name}": x for name, x in copies.items()}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        if not isinstance(self.copies, Journal):
            super().restore(state)
            return
        recorded = {key: x for key, x in state.items() if key.startswith("copies.")}
        super().restore({key: x for key, x in state.items() if key not in recorded})
        if not self.copies.replay({key.partition(".")[2]: x for key, x in recorded.items()}):
            log.warning(
                "%s did not repeat its steps from the same seeds and actions. Training continues "
                "from the checkpoint with new episodes, so it will differ from an unbroken run.",
                self.objective.name,
            )
            self._restart()
