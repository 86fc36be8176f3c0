"""Soft actor-critic (Haarnoja and others, 2018), with twin critics and a learned temperature.

The actor's outputs are the mean of each action and then the logarithm of its standard deviation.
A unit's weights lie together in a genome, so the deterministic policy, which has only the means,
is the first part of the actor's genome. `sac_update.py` has the losses and their gradients.
"""

from collections.abc import Mapping
from dataclasses import replace
from math import log
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from evoann.compute.threads import task_board
from evoann.learners.fields import PositiveShare
from evoann.learners.gradient.rollouts import Rollout, RolloutSearch
from evoann.learners.gradient.sac_update import HIGHEST_LOG_STD, LOWEST_LOG_STD, Network, update
from evoann.network.architecture import Architecture
from evoann.network.forward import outputs
from evoann.network.kernels.epochs import WEIGHTS
from evoann.network.options import Hidden
from evoann.settings import settings
from evoann.training.learner import Learner
from evoann.training.problem import Problem
from evoann.training.protocols import ContinuousEpisodeProblem, EpisodeProblem
from evoann.training.search import DivergedError, State

_RETURN_DEVIATION = 10.0
"""Rewards are scaled so that the discounted return has this standard deviation."""
_MOST_REPLAY_BYTES = 2 * 2**30
_STEPS_AT_FULL_RATE = 10_000
"""Where environment steps cost almost nothing, updates become rarer after this many."""
_CRITIC_ONLY_STEPS = 10_000
"""A warm start brings no critics, and following untrained ones would ruin the policy."""


def transitions(rollout: Rollout, discount: float, lookahead: int) -> np.ndarray:
    """The rows of the replay buffer for a rollout, as `sac_update.Batch.replay` describes them.

    A row sums the discounted rewards of `lookahead` steps, or of fewer if the episode or the
    rollout ends first. The value of the observation then reached counts unless the episode has
    terminated, so a time limit is not mistaken for a failure.
    """
    seen, samples, rewards, next_seen, terminated, ended = rollout
    totals, weights, later = rewards.astype(float), discount * ~terminated, next_seen.copy()
    steps, copies = np.nonzero(~ended[:-1])
    for _ in range(lookahead - 1):
        totals[steps, copies] = rewards[steps, copies] + discount * totals[steps + 1, copies]
        weights[steps, copies] = discount * weights[steps + 1, copies]
        later[steps, copies] = later[steps + 1, copies]
    rows = np.dstack([seen, np.tanh(samples), later, totals, weights]).astype(np.float32)
    return np.nan_to_num(rows.reshape(rewards.size, -1))


class SACSearch(RolloutSearch):
    def __init__(self, learner: "SAC", objective: EpisodeProblem, rng: np.random.Generator) -> None:
        super().__init__(learner, objective, rng)
        policy, is_warm = objective.encoding.architecture, objective.traits.is_warm
        self.network = replace(policy, n_outputs=2 * policy.n_outputs)
        genome = np.zeros(self.network.n_genes, np.float32)
        if not is_warm:
            self.best[policy.layers[-1].start :] *= 0.01  # Start with no preferred action.
        genome[: policy.n_genes] = self.best
        if is_warm and (biases := self.network.unpack(genome)[-1][1]) is not None:
            biases[policy.n_outputs :] = -1.5  # The usual noise would drown what it has learned.
        training = learner.learning_rate, learner.batch_size, objective.jobs
        self.actor = Network.of(self.network, genome, *training)

        critic = Architecture(policy.n_inputs + policy.n_outputs, learner.critic, 1, "relu")
        self.critics = [Network.of(critic, x, *training) for x in critic.random_genomes(rng, 2)]
        self.targets = np.array([x.state[WEIGHTS] for x in self.critics])
        self.temperature = np.array([log(0.01 if is_warm else 0.1), 0, 0, 0])

        columns = 2 * policy.n_inputs + policy.n_outputs + 2
        capacity = min(learner.replay_size, _MOST_REPLAY_BYTES // (4 * columns))
        self.replay = np.zeros((capacity, columns), np.float32)
        self.steps_taken, self.updates_taken, self.updates_due = 0, 0, 0.0
        count = learner.environments
        if count == "auto":
            count = 32 if objective.traits.has_cheap_steps else 8
        self.start_episodes(count)

    def step(self) -> None:
        """Act for a few steps, add them to the replay buffer, and take the updates now due."""
        learner, rng, n_actions = self.learner, self.rng, self.network.n_outputs // 2
        shape = (self.pay_for(learner.steps), self.copies.count, n_actions)
        rollout = self.collect(self._sample, rng.standard_normal(shape, np.float32))
        reward_scale = _RETURN_DEVIATION / self.return_deviation(rollout, learner.discount)
        new = transitions(rollout, learner.discount, learner.lookahead)
        self.replay[(self.steps_taken + np.arange(len(new))) % len(self.replay)] = new
        self.steps_taken += len(new)

        self.updates_due += len(new) * self._updates_per_step()
        numbers = np.arange(self.updates_taken, int(self.updates_due))
        self.updates_taken += len(numbers)
        trains_actor = (numbers + 1) % learner.actor_delay == 0
        if self.objective.traits.is_warm and self.steps_taken < self._early(_CRITIC_ONLY_STEPS):
            trains_actor[:] = False
        stored, batch = min(self.steps_taken, len(self.replay)), learner.batch_size
        rows = rng.integers(stored, size=(len(numbers), batch))
        noise = rng.standard_normal((len(rows) + trains_actor.sum(), batch * n_actions), np.float32)
        update(
            task_board(len(self.actor.memory)),
            self.actor, *self.critics, self.targets, self.temperature, self.replay, rows, noise,
            self.objective.scaling, trains_actor, reward_scale,
            learner.target_entropy * n_actions, learner.target_rate, learner.learning_rate,
        )  # fmt: skip

        if not np.isfinite(self.actor.state[WEIGHTS]).all():
            raise DivergedError
        self.best = self.actor.state[WEIGHTS, : len(self.best)].copy()

    def _sample(self, seen: np.ndarray, noise: np.ndarray) -> np.ndarray:
        genome = self.actor.state[WEIGHTS, : self.network.n_genes]
        both = outputs(self.network, genome, self.objective.scaled(seen))
        means, log_stds = both[:, : noise.shape[1]], both[:, noise.shape[1] :]
        return means + np.exp(log_stds.clip(LOWEST_LOG_STD, HIGHEST_LOG_STD)) * noise

    def _updates_per_step(self) -> float:
        traits = self.objective.traits
        if self.steps_taken < self._early(self.learner.warm_up) and not traits.is_warm:
            return 0.0
        if self.learner.updates != "auto":
            return self.learner.updates
        if traits.has_cheap_steps:
            return min(1.0, _STEPS_AT_FULL_RATE / self.steps_taken)
        return 1.0

    def _early(self, steps: int) -> float:
        """The length of an opening phase, which never takes more than half of the budget."""
        return min(steps, self.objective.budget.limit / 2)

    def _arrays(self) -> State:
        """The arrays that the compiled update reads or writes, other than the replay buffer."""
        arrays = {"targets": self.targets, "temperature": self.temperature}
        for at, network in enumerate([self.actor, *self.critics]):
            arrays |= {f"state_{at}": network.state, f"settings_{at}": network.settings}
        return arrays

    def state(self) -> State:
        return super().state() | self._arrays() | {"replay": self.replay[: self.steps_taken]}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        # Kernels check no bounds. Writing in place refuses saved arrays of another shape.
        arrays = self._arrays() | {"replay": self.replay[: int(state["steps_taken"])]}
        for name, array in arrays.items():
            array[:] = state[name]
        super().restore({name: x for name, x in state.items() if name not in arrays})


@settings
class SAC(Learner):
    """Soft actor-critic: an off-policy gradient learner for tasks with continuous actions.

    It keeps its steps in a replay buffer. Two critics learn the value of an action from it, and
    the actor learns to maximise the lower of their two values plus a bonus for entropy. The weight
    of that bonus, the temperature, is learned too. Rewards are scaled by the standard deviation of
    the discounted return, and at a time limit the critics' value stands in for the rest of the
    episode. The result is the deterministic policy, which takes the mean action. It cannot train a
    recurrent policy.

    The defaults use smaller networks and batches than the paper's, for speed. The paper's are
    ``SAC(critic=(256, 256), batch_size=256, learning_rate=3e-4, actor_delay=1, lookahead=1,
    discount=0.99, target_rate=0.005)``, with a policy of 256 and 256 ReLU units.

    See Also
    --------
    PPO : Takes less time for each step but needs more of them, and handles discrete actions too.

    References
    ----------
    Haarnoja and others (2018). Soft actor-critic algorithms and applications.

    Examples
    --------
    >>> from evoann import Policy
    >>> from evoann.learners import SAC
    >>> policy = Policy(learner=SAC(batch_size=64), budget=3000).fit("Pendulum-v1")
    >>> policy.predict([1.0, 0.0, 0.0]).shape
    (1,)
    """

    name: ClassVar = "sac"
    family: ClassVar = "gradient"
    search: ClassVar = SACSearch
    policy_network: ClassVar = {"hidden": (64, 64), "activation": "relu"}
    tuning_space: ClassVar = {
        "learning_rate": (0.0005, 0.001, 0.002),
        "discount": (0.98, 0.995, 0.999),
        "lookahead": (1, 3, 8),
    }

    environments: Annotated[int, Field(ge=1, le=32)] | Literal["auto"] = "auto"
    """How many copies of the environment are stepped together. "auto" is 8, or 32 on the
    built-in tasks."""
    steps: PositiveInt = 16
    """The steps that each copy takes between two rounds of updates."""
    updates: PositiveFloat | Literal["auto"] = "auto"
    """The gradient updates for each environment step. "auto" is 1. On the built-in tasks, whose
    steps cost far less than an update, it falls to 10,000 / n after n > 10,000 steps."""
    batch_size: Annotated[int, Field(ge=8, multiple_of=8)] = 128
    """The number of stored steps in each update, a multiple of 8."""
    learning_rate: PositiveFloat = 0.002
    """Adam's learning rate for the actor, the critics and the logarithm of the temperature."""
    critic: Hidden = (64, 64)
    """The sizes of each critic's hidden layers, which have ReLU units."""
    discount: PositiveShare = 0.995
    """The discount factor, gamma."""
    lookahead: PositiveInt = 3
    """The n of n-step returns: how many rewards a critic's target sums before it uses a value."""
    actor_delay: PositiveInt = 2
    """The actor and the temperature are trained once in this many updates of the critics."""
    target_rate: PositiveShare = 0.03
    """Tau: the share of the way that the target critics move to the critics in each update."""
    target_entropy: float = -1.0
    """The entropy for each action that the temperature is adjusted to keep, in nats, with the
    action's range scaled to [-1, 1]."""
    warm_up: NonNegativeInt = 5000
    """The steps that are collected before the first update, or half the budget if that is less.
    A warm start needs none."""
    replay_size: PositiveInt = 1_000_000
    """How many of the latest steps the replay buffer holds. It never takes more than 2 GB."""

    @property
    def needs(self) -> tuple[type[Problem], ...]:
        return (EpisodeProblem, ContinuousEpisodeProblem)
