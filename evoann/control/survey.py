"""What a run first learns of its task from random actions, and the scaling of observations."""

from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple

import numpy as np

from evoann.control.kernels import episodes
from evoann.control.task import LONGEST_EPISODE, Task
from evoann.errors import InputError
from evoann.training.problem import Budget

_STEPS, _STEPS_FROM_A_START = 2000, 100


def random_outputs(task: Task, count: int, rng: np.random.Generator) -> np.ndarray:
    """Network outputs (count, outputs) that make every action equally likely."""
    return np.arctanh(rng.uniform(-1, 1, (count, task.actions.size))).astype(np.float32)


def sums_of(inputs: np.ndarray, scaling: np.ndarray) -> np.ndarray:
    """The count, sum and sum of squares (3, inputs) of finite `inputs` about `scaling`'s mean."""
    sums = np.zeros((3, scaling.shape[1]))
    episodes.add_rows(np.ascontiguousarray(inputs, np.float32), scaling, sums)
    return sums


def with_sums(moments: np.ndarray, sums: np.ndarray, scaling: np.ndarray) -> np.ndarray:
    """`moments` after more observations, whose `sums` are measured from `scaling`'s mean.

    Moments (3, inputs) are each input's count, mean and variance.
    """
    count, mean, variance = moments
    total = np.maximum(count + sums[0], 1)
    offset = mean - scaling[0]
    shift = (count * offset + sums[1]) / total
    square = (count * (variance + offset**2) + sums[2]) / total
    return np.array([count + sums[0], scaling[0] + shift, np.maximum(square - shift**2, 0)])


def scaling_of(moments: np.ndarray) -> np.ndarray:
    """Each input's mean, and 1 over its standard deviation."""
    mean, deviation = moments[1], np.sqrt(moments[2])
    # Scale a nearly constant observation by max(abs(mean), 1).
    varies = deviation > 1e-6 * np.abs(mean) + 1e-30
    scale = np.where(varies, deviation, np.maximum(np.abs(mean), 1))
    return np.array([mean, 1 / scale], np.float32)


def longest_episode(budget: Budget) -> int:
    """How many steps a run spends to see whether an episode ends."""
    return int(min(LONGEST_EPISODE, budget.limit / 4))


class Survey(NamedTuple):
    moments: np.ndarray
    highest_reward: float
    can_fail: bool
    """Whether any episode terminated."""
    has_bad_rewards: bool
    has_bad_inputs: bool
    """Whether any was NaN or infinite."""
    first_steps: int
    """The length of the first episode, on a task that declares no step limit."""
    first_end: str
    """How that episode ended: "terminated", "truncated", "never", or "" if it was not awaited."""


def survey(task: Task, budget: Budget, seed: int, new_seeds: Callable[[int], np.ndarray]) -> Survey:
    """Take 2,000 random steps, or a twentieth of the budget if that is less, and bill them.

    If the task declares no step limit, the first episode is played to its end, however long.
    """
    rng, longest = np.random.default_rng(seed), longest_episode(budget)
    with closing(task.environments(4 if task.is_compiled else 1, LONGEST_EPISODE + 1)) as copies:
        count, everyone = copies.count, np.arange(copies.count)
        inputs = copies.reset(everyone, new_seeds(count))
        origin = np.array([np.nan_to_num(inputs[0], posinf=0, neginf=0)] * 2, np.float32)
        sums, rewards = sums_of(inputs, origin), []
        planned = int(min(_STEPS, budget.limit / 20)) // count
        awaits_end = not task.has_step_limit
        # A small budget cannot wait long enough to call an episode endless.
        patience = longest // count if longest // count > task.step_limit else 0
        steps, first_steps, first_end, can_fail = 0, 0, "", False
        while steps < planned or (awaits_end and steps < patience):
            budget.bill(count)
            inputs, reward, terminated, truncated = copies.step(random_outputs(task, count, rng))
            episodes.add_rows(np.ascontiguousarray(inputs), origin, sums)
            rewards.append(reward)
            steps, ended = steps + 1, terminated | truncated
            can_fail = can_fail or bool(np.count_nonzero(terminated))
            if awaits_end and ended[0]:
                first_end = "terminated" if terminated[0] else "truncated"
                first_steps, awaits_end = steps, False
            # An input that stays the same within an episode, such as a goal, needs many starts.
            if steps % (_STEPS_FROM_A_START * count) == 0 and not (awaits_end and patience):
                awaits_end = False
                copies.reset(everyone, new_seeds(count))
            elif len(which := np.flatnonzero(ended)):
                copies.reset(which, new_seeds(len(which)))
    values = np.array(rewards, float).ravel()
    finite = values[np.isfinite(values)]
    if len(values) and not len(finite):
        raise InputError(f"Every reward of {task.name} is NaN or infinite. Fix the environment.")
    if steps and sums[0].max() <= count:  # Only the first observation was finite, if any.
        raise InputError(
            f"Every observation of {task.name} is NaN or infinite. Fix the environment."
        )
    return Survey(
        moments=with_sums(np.zeros_like(sums), sums, origin),
        highest_reward=finite.max(initial=-np.inf),
        can_fail=can_fail,
        has_bad_rewards=len(finite) < len(values),
        has_bad_inputs=sums[0].min() < (steps + 1) * count,
        first_steps=first_steps,
        first_end="never" if awaits_end and patience else first_end,
    )
