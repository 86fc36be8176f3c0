"""Proximal policy optimisation (Schulman and others, 2017), with the clipped objective.

The genome is the actor, an ordinary policy network. During training it explores by sampling. A
discrete action is drawn from the softmax of its outputs, and a continuous one from a Gaussian
around its output, whose standard deviation is learned.
"""

from functools import partial
from math import exp
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from evoann.compute.compiling import kernel
from evoann.compute.threads import run_chunks
from evoann.learners.fields import PositiveShare, Share
from evoann.learners.gradient.rollouts import Rollout, RolloutSearch
from evoann.network.architecture import Architecture
from evoann.network.forward import outputs
from evoann.network.kernels.epochs import ADAM
from evoann.network.kernels.layers import SQUARED_ERROR
from evoann.network.options import Hidden
from evoann.settings import settings
from evoann.training.descent import Descent, PlainDescent, UpdateRule
from evoann.training.learner import Learner
from evoann.training.problem import Problem
from evoann.training.protocols import EpisodeProblem
from evoann.training.rows import Rows, Scorer
from evoann.training.search import DivergedError, State, numbers_of


@kernel
def advantages(
    rewards: np.ndarray,
    values: np.ndarray,
    next_values: np.ndarray,
    terminated: np.ndarray,
    ended: np.ndarray,
    discount: float,
    smoothing: float,
) -> np.ndarray:
    """Generalised advantage estimates (steps, environments).

    `next_values` are the critic's values of the true next observations. That value counts when a
    time limit ends an episode, and is replaced by 0 when the episode terminates.
    """
    found = np.zeros(rewards.shape)
    for copy in range(rewards.shape[1]):
        later = 0.0
        for t in range(len(rewards) - 1, -1, -1):
            future = 0.0 if terminated[t, copy] else next_values[t, copy]
            error = rewards[t, copy] + discount * future - values[t, copy]
            later = error + (0.0 if ended[t, copy] else discount * smoothing * later)
            found[t, copy] = later
    return found


@kernel
def surrogate(
    means: np.ndarray,
    samples: np.ndarray,
    log_widths: np.ndarray,
    choices: np.ndarray,
    old: np.ndarray,
    gains: np.ndarray,
    clip: float,
    entropy: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The log-likelihoods of `samples`, and the derivatives of the clipped objective.

    A row's objective is min(ratio * gain, clipped ratio * gain) + entropy * the policy's entropy,
    where ratio = exp(log-likelihood - old) and the gain is the advantage. `means` are the actor's
    outputs (rows, outputs), and `log_widths` the logarithms of the Gaussians' standard deviations.
    Returns the log-likelihoods (rows,), each row's derivatives by `means`, and the mean derivative
    by `log_widths`.
    """
    likelihoods, slopes = np.zeros(len(means)), np.zeros(means.shape, np.float32)
    by_width, is_number = np.zeros(means.shape[1]), np.ones(means.shape[1], np.bool_)
    entropy_slope = np.zeros(means.shape[1])
    for row in range(len(means)):
        own, drawn, slope, total = means[row], samples[row], slopes[row], 0.0
        # A discrete action: the log-softmax of the choice taken, and the entropy's derivative.
        for choice in range(len(choices)):
            first, stop = choices[choice, 0], choices[choice, 1]
            taken, largest, exp_sum, own_entropy = first, own[first], 0.0, 0.0
            for i in range(first, stop):
                taken, largest = i if drawn[i] > drawn[taken] else taken, max(largest, own[i])
            for i in range(first, stop):
                exp_sum += exp(own[i] - largest)
            offset = largest + np.log(exp_sum)
            for i in range(first, stop):
                slope[i], is_number[i] = -exp(own[i] - offset), False
                own_entropy += slope[i] * (own[i] - offset)
            for i in range(first, stop):
                entropy_slope[i] = slope[i] * (own[i] - offset + own_entropy)
            slope[taken] += 1
            total += own[taken] - offset
        # A continuous action: the Gaussian's log-density, less its constant.
        for i in range(len(own)):
            if is_number[i]:
                z = (drawn[i] - own[i]) * exp(-log_widths[i])
                slope[i], total = z * exp(-log_widths[i]), total - z * z / 2 - log_widths[i]
        likelihoods[row], ratio = total, exp(min(total - old[row], 20))
        is_clipped = ratio > 1 + clip if gains[row] > 0 else ratio < 1 - clip
        by_likelihood = 0.0 if is_clipped else ratio * gains[row]
        for i in range(len(own)):
            if is_number[i]:
                by_log_width = slope[i] * (drawn[i] - own[i]) - 1
                by_width[i] += (by_likelihood * by_log_width + entropy) / len(means)
            slope[i] = by_likelihood * slope[i] + entropy * entropy_slope[i]
    return likelihoods, slopes, by_width


def _trainer(network: Architecture, genome: np.ndarray, rows: int, *rest: Any) -> Descent:
    """Gradient descent on up to `rows` rows, which the caller writes into its scorer."""
    blank = Rows(np.zeros((rows, network.n_inputs)), np.zeros((rows, network.n_outputs)))
    return Descent(Scorer(network, blank), genome, None, *rest)


class PPOSearch(RolloutSearch):
    def __init__(self, learner: "PPO", objective: EpisodeProblem, rng: np.random.Generator) -> None:
        super().__init__(learner, objective, rng)
        self.network, self.choices = objective.encoding.architecture, objective.choice_edges
        self.start_episodes(learner.environments)
        rows = self._rollout_steps * self.copies.count
        batch = min(learner.batch_size, rows)
        log_widths = np.zeros(self.network.n_outputs)
        if objective.traits.is_warm:
            log_widths -= 1.5  # The usual noise would drown what the policy has learned.
        else:
            self.best[self.network.layers[-1].start :] *= 0.01  # Start with no preferred action.
        rule = UpdateRule(ADAM, self._first_rate, 0.9, 0.999)
        self.actor = _trainer(self.network, self.best, batch, batch, rule)
        self.valuer = Architecture(self.network.n_inputs, learner.critic, 1)
        rule = rule._replace(rate=learner.critic_rate)
        first = self.valuer.random_genomes(rng, 1)[0]
        self.critic = _trainer(self.valuer, first, rows, batch, rule, rng)
        self.widths = PlainDescent(log_widths, rule)

    @property
    def _rollout_steps(self) -> int:
        """If a user's vector environment has fewer copies than were asked for, each takes more."""
        learner = self.learner
        return max(learner.steps, learner.steps * learner.environments // self.copies.count)

    @property
    def _first_rate(self) -> float:
        if self.learner.learning_rate != "auto":
            return self.learner.learning_rate
        # Adam moves every weight by about the rate, so larger networks need a smaller one.
        return 0.08 / max(sum(self.network.hidden), 16)

    def view(self, inputs: np.ndarray) -> np.ndarray:
        return self.objective.scaled(inputs)

    def step(self) -> None:
        """Collect one rollout, then train the actor and the critic on it."""
        rollout, means = self._explore()
        values, gains = self._advantages(rollout)
        rows = len(gains)
        seen, means, samples = (x.reshape(rows, -1) for x in (rollout.seen, means, rollout.outputs))
        critic = self.critic
        critic.scorer.inputs[:rows], critic.scorer.targets[:rows, 0] = seen, gains + values
        critic.order = critic.order[critic.order < rows]  # The last rollout may be shorter.
        gains = (gains - gains.mean()) / (gains.std() + 1e-8)
        jobs: list[Any] = [
            partial(self._train_actor, seen, means, samples, gains),
            partial(critic.run, SQUARED_ERROR, rows, self.learner.epochs),
        ]
        run_chunks(lambda at: jobs[at](), len(jobs), self.objective.jobs)
        if not np.isfinite(self.actor.genome).all():
            raise DivergedError
        self.best = self.actor.genome.copy()

    def _explore(self) -> tuple[Rollout, np.ndarray]:
        """A rollout, and the actor's outputs in it before the noise was added."""
        shape, means = (self.pay_for(self._rollout_steps), self.copies.count), []
        noise = self.rng.standard_normal((*shape, self.network.n_outputs))
        noise *= np.exp(self.widths.genome)
        for first, stop in self.choices:
            # The largest output after Gumbel noise is a draw from the softmax.
            noise[..., first:stop] = self.rng.gumbel(size=(*shape, stop - first))

        def sample(seen: np.ndarray, noise: np.ndarray) -> np.ndarray:
            means.append(outputs(self.network, self.actor.genome, seen))
            return means[-1] + noise

        return self.collect(sample, noise.astype(np.float32)), np.array(means)

    def _advantages(self, rollout: Rollout) -> tuple[np.ndarray, np.ndarray]:
        """The critic's value and the advantage of every step, each (steps * environments,)."""
        learner, horizon = self.learner, self.objective.traits.horizon
        discount = 1 - 1 / horizon if learner.discount == "auto" else learner.discount
        smoothing = min(1 - 5 / horizon, 0.95) if learner.smoothing == "auto" else learner.smoothing
        rewards = rollout.rewards / self.return_deviation(rollout, discount)
        values, next_values = (
            outputs(self.valuer, self.critic.genome, x.reshape(rewards.size, -1)).reshape(
                rewards.shape
            )
            for x in (rollout.seen, rollout.next_seen)
        )
        gains = advantages(
            rewards, values, next_values, rollout.terminated, rollout.ended, discount, smoothing
        )
        return values.ravel(), gains.ravel()

    def _train_actor(
        self, seen: np.ndarray, means: np.ndarray, samples: np.ndarray, gains: np.ndarray
    ) -> None:
        learner, actor, widths = self.learner, self.actor, self.widths
        size, limits = min(actor.batch_size, len(gains)), (learner.clip, learner.entropy)
        has_numbers = np.ptp(self.choices, 1).sum() < means.shape[1]
        old = surrogate(means, samples, widths.genome, self.choices, 0 * gains, gains, *limits)[0]
        for _ in range(learner.epochs):
            order = self.rng.permutation(len(gains))[: len(gains) // size * size].reshape(-1, size)
            for inputs, drawn, before, gain in zip(
                *(x[order] for x in (seen, samples, old, gains)), strict=True
            ):
                now = outputs(self.network, actor.genome, inputs)
                _, slopes, by_width = surrogate(
                    now, drawn, widths.genome, self.choices, before, gain, *limits
                )
                # The outputs are linear, so lowering the squared error to these targets follows
                # the objective's gradient.
                actor.scorer.inputs[:size], actor.scorer.targets[:size] = inputs, now + slopes
                actor.run(SQUARED_ERROR, size, 1)
                if has_numbers:
                    widths.step(-by_width)
        if target := self._target_kl:
            now = outputs(self.network, actor.genome, seen)
            new = surrogate(now, samples, widths.genome, self.choices, old, gains, *limits)[0]
            self._adapt_rate(new - old, target)

    @property
    def _target_kl(self) -> float | None:
        if self.learner.target_kl != "auto":
            return self.learner.target_kl
        return None if self.objective.traits.has_cheap_steps else 0.02

    def _adapt_rate(self, log_ratios: np.ndarray, target: float) -> None:
        """Lower the actor's rate while updates change the policy by more than `target`.

        As the exploration noise shrinks, a step of the same size changes the policy's
        probabilities ever more, until one update destroys it.
        """
        divergence = np.mean(np.expm1(log_ratios.clip(max=20)) - log_ratios)
        factor = np.clip((target / (divergence + 1e-12)) ** 0.25, 2 / 3, 1.5)
        rate = self.actor.settings[0] * factor
        self.actor.settings[0] = np.clip(rate, self._first_rate / 100, self._first_rate)

    def state(self) -> State:
        parts = {name: numbers_of(getattr(self, name)) for name in ("actor", "critic", "widths")}
        return super().state() | {
            f"{part}.{x}": y for part, own in parts.items() for x, y in own.items()
        }


@settings
class PPO(Learner):
    """Proximal policy optimisation: an on-policy gradient learner for control tasks.

    It collects a rollout with the current policy, estimates each step's advantage with a critic
    network, and takes several epochs of Adam steps on the clipped objective. It handles discrete
    and continuous actions. Rewards are divided by the standard deviation of the discounted return,
    and at a time limit the critic's value stands in for the rest of the episode. Gradients are not
    clipped. It cannot train a recurrent policy.

    See Also
    --------
    SAC : Needs fewer environment steps, but more time for each, and only continuous actions.

    References
    ----------
    Schulman, Wolski, Dhariwal, Radford and Klimov (2017). Proximal policy optimization algorithms.

    Examples
    --------
    >>> from evoann import Policy
    >>> from evoann.learners import PPO
    >>> policy = Policy(learner=PPO(discount=0.99), budget=50_000).fit("CartPole-v1")
    >>> bool(policy.score() > 400)
    True
    """

    name: ClassVar = "ppo"
    family: ClassVar = "gradient"
    search: ClassVar = PPOSearch
    policy_network: ClassVar = {"hidden": (64, 64), "activation": "tanh"}
    tuning_space: ClassVar = {
        "learning_rate": ("auto", 0.0003, 0.002),
        "discount": (0.98, 0.995, 0.999),
        "smoothing": (0.9, 0.95, 0.98),
        "steps": (64, 128, 256),
        "entropy": (0.0, 0.01),
    }

    environments: Annotated[int, Field(ge=1, le=32)] = 16
    """How many copies of the environment are stepped together."""
    steps: PositiveInt = 128
    """The steps that each copy takes in one rollout."""
    epochs: PositiveInt = 10
    """How many times the actor and the critic are trained on each rollout."""
    batch_size: PositiveInt = 256
    """The number of steps in each mini-batch."""
    learning_rate: PositiveFloat | Literal["auto"] = "auto"
    """Adam's learning rate for the actor. "auto" is 0.08 divided by the number of hidden units,
    and at most 0.005."""
    target_kl: PositiveFloat | Literal["auto"] | None = "auto"
    """The actor's learning rate is lowered while the KL divergence between the policies before and
    after an update exceeds this. None keeps the rate constant. "auto" is 0.02, or None on the
    built-in tasks."""
    critic_rate: PositiveFloat = 0.003
    """Adam's learning rate for the critic, and for the log standard deviation of the actions."""
    critic: Hidden = (64, 64)
    """The sizes of the critic's hidden layers, which have tanh units."""
    discount: PositiveShare | Literal["auto"] = "auto"
    """The discount factor, gamma. "auto" is 0.995, or 0.98 on the built-in tasks."""
    smoothing: Share | Literal["auto"] = "auto"
    """Lambda of the generalised advantage estimate. "auto" is 0.95, or 0.9 on the built-in
    tasks."""
    clip: PositiveFloat = 0.2
    """The objective gains nothing from changing an action's probability by more than this share."""
    entropy: NonNegativeFloat = 0.0
    """The weight of a bonus for the policy's entropy, which keeps it exploring."""

    @property
    def needs(self) -> tuple[type[Problem], ...]:
        return (EpisodeProblem,)
