"""Proximal policy optimisation (Schulman and others, 2017), with a clipped objective.

The actor is the network that evolution gets. It explores by sampling: a choice from the softmax of
its outputs, and a number from a Gaussian around its output, whose width is learned.
"""

from functools import partial
from math import exp
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from evoann.compute.compiling import kernel
from evoann.compute.threads import run_chunks
from evoann.learners.fields import PositiveShare, Share
from evoann.network.architecture import Architecture
from evoann.network.forward import outputs
from evoann.network.kernels.epochs import ADAM
from evoann.network.kernels.losses import SQUARED_ERROR
from evoann.network.options import Hidden
from evoann.settings import settings
from evoann.training.descent import Descent, PlainDescent, UpdateRule
from evoann.training.learner import Learner
from evoann.training.problem import BudgetSpentError, Problem
from evoann.training.protocols import EpisodeProblem
from evoann.training.rows import Rows, Scorer
from evoann.training.search import DivergedError, Search, State, numbers_of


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

    `next_values` are those of the true next observations. An episode that a time limit cut off
    keeps that value, and one that terminated has none.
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
    """The log-likelihoods (rows,) of `samples`, and the clipped objective's slopes: by the outputs
    `means` (rows, outputs), and its mean slope by the `log_widths` (outputs,)."""
    likelihoods, slopes = np.zeros(len(means)), np.zeros(means.shape, np.float32)
    by_width, is_number = np.zeros(means.shape[1]), np.ones(means.shape[1], np.bool_)
    bonus = np.zeros(means.shape[1])
    for row in range(len(means)):
        own, drawn, slope, total = means[row], samples[row], slopes[row], 0.0
        for choice in range(len(choices)):
            first, stop = choices[choice, 0], choices[choice, 1]
            taken, largest, weight, spread = first, own[first], 0.0, 0.0
            for i in range(first, stop):
                taken, largest = i if drawn[i] > drawn[taken] else taken, max(largest, own[i])
            for i in range(first, stop):
                weight += exp(own[i] - largest)
            offset = largest + np.log(weight)
            for i in range(first, stop):
                slope[i], is_number[i] = -exp(own[i] - offset), False
                spread += slope[i] * (own[i] - offset)
            for i in range(first, stop):
                bonus[i] = slope[i] * (own[i] - offset + spread)
            slope[taken] += 1
            total += own[taken] - offset
        for i in range(len(own)):
            if is_number[i]:
                z = (drawn[i] - own[i]) * exp(-log_widths[i])
                slope[i], total = z * exp(-log_widths[i]), total - z * z / 2 - log_widths[i]
        likelihoods[row], ratio = total, exp(min(total - old[row], 20))
        is_clipped = ratio > 1 + clip if gains[row] > 0 else ratio < 1 - clip
        pull = 0.0 if is_clipped else ratio * gains[row]
        for i in range(len(own)):
            if is_number[i]:
                by_width[i] += (pull * (slope[i] * (drawn[i] - own[i]) - 1) + entropy) / len(means)
            slope[i] = pull * slope[i] + entropy * bonus[i]
    return likelihoods, slopes, by_width


def _trainer(network: Architecture, genome: np.ndarray, rows: int, *rest: Any) -> Descent:
    """Adam on rows that are written into its scorer."""
    blank = Rows(np.zeros((rows, network.n_inputs)), np.zeros((rows, network.n_outputs)))
    return Descent(Scorer(network, blank), genome, None, *rest)


class PPOSearch(Search[EpisodeProblem]):
    def __init__(self, learner: "PPO", objective: EpisodeProblem, rng: np.random.Generator) -> None:
        super().__init__(learner, objective, rng)
        self.network = objective.encoding.architecture
        self.can_resume = objective.can_save_environments
        rows = learner.environments * learner.steps
        batch = min(learner.batch_size, rows)
        rule = UpdateRule(ADAM, learner.learning_rate, 0.9, 0.999)
        # Small outputs make the first policy nearly uniform.
        self.best[self.network.layers[-1].start :] *= 0.01
        self.actor = _trainer(self.network, self.best, batch, batch, rule)
        self.valuer = Architecture(self.network.n_inputs, learner.critic, 1)
        first = self.valuer.random_genomes(rng, 1)[0]
        self.critic = _trainer(
            self.valuer, first, rows, batch, rule._replace(rate=learner.critic_rate), rng
        )
        self.widths = PlainDescent(
            np.zeros(self.network.n_outputs), rule._replace(rate=learner.critic_rate)
        )
        self.choices = objective.choice_edges
        self.copies = objective.environments(count := learner.environments)
        self.seen = objective.scaled(
            self.copies.reset(np.arange(count), objective.new_seeds(count))
        )
        self.returns, self.discounted, self.moments = np.zeros(count), np.zeros(count), np.zeros(3)

    def step(self) -> None:
        learner = self.learner
        seen, means, samples, rewards, next_seen, terminated, ended = self._collect()
        values, next_values = (
            outputs(self.valuer, self.critic.genome, x.reshape(-1, x.shape[2])).reshape(
                rewards.shape
            )
            for x in (seen, next_seen)
        )
        gains = advantages(
            self._scaled(rewards, ended), values, next_values, terminated, ended,
            learner.discount, learner.smoothing,
        ).ravel()  # fmt: skip
        seen, means, samples = (x.reshape(len(gains), -1) for x in (seen, means, samples))
        self.critic.scorer.inputs[:] = seen
        self.critic.scorer.targets[:, 0] = gains + values.ravel()
        lessons: list[Any] = [
            partial(
                self._improve, seen, means, samples, (gains - gains.mean()) / (gains.std() + 1e-8)
            ),
            partial(self.critic.run, SQUARED_ERROR, len(gains), learner.epochs),
        ]
        run_chunks(lambda at: lessons[at](), len(lessons), self.objective.jobs)
        if not np.isfinite(self.actor.genome).all():
            raise DivergedError
        self.best = self.actor.genome.copy()

    def _collect(self) -> list[np.ndarray]:
        """Each array is (steps, environments, ...)."""
        objective, shape = self.objective, (self.learner.steps, len(self.seen))
        if objective.budget.remaining < shape[0] * shape[1]:
            raise BudgetSpentError
        objective.budget.bill(shape[0] * shape[1])
        noise = self.rng.standard_normal((*shape, self.network.n_outputs)) * np.exp(
            self.widths.genome
        )
        for (
            first,
            stop,
        ) in self.choices:  # The largest after Gumbel noise is a draw from the softmax.
            noise[..., first:stop] = self.rng.gumbel(size=(*shape, stop - first))
        steps, finished = [], []
        for jitter in noise.astype(np.float32):
            means = outputs(self.network, self.actor.genome, self.seen)
            inputs, rewards, terminated, truncated = self.copies.step(samples := means + jitter)
            next_seen, ended = objective.scaled(inputs), terminated | truncated
            steps.append((self.seen, means, samples, rewards, next_seen, terminated, ended))
            self.seen, self.returns = next_seen.copy(), self.returns + rewards
            if len(which := ended.nonzero()[0]):
                finished += self.returns[which].tolist()
                starts = self.copies.reset(which, objective.new_seeds(len(which)))
                self.seen[which], self.returns[which] = objective.scaled(starts), 0
        if finished:
            objective.note_episodes(finished)
        return [np.array(part) for part in zip(*steps, strict=True)]

    def _scaled(self, rewards: np.ndarray, ended: np.ndarray) -> np.ndarray:
        """In deviations of the discounted return so far, so that no task needs its own rates."""
        rewards, sums = np.nan_to_num(rewards, posinf=0, neginf=0), []
        for reward, has_ended in zip(rewards, ended, strict=True):
            sums.append(self.learner.discount * self.discounted + reward)
            self.discounted = sums[-1] * ~has_ended
        self.moments += [np.size(sums), np.sum(sums), np.square(sums).sum()]
        _, mean, square = self.moments / self.moments[0]
        return rewards / (max(square - mean**2, 1e-4 * square) ** 0.5 or 1)

    def _improve(
        self, seen: np.ndarray, means: np.ndarray, samples: np.ndarray, gains: np.ndarray
    ) -> None:
        learner, actor, widths, size = self.learner, self.actor, self.widths, self.actor.batch_size
        limits = (learner.clip, learner.entropy)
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
                # With linear outputs, the squared error to these targets has the objective's slope.
                actor.scorer.inputs[:], actor.scorer.targets[:] = inputs, now + slopes
                actor.run(SQUARED_ERROR, size, 1)
                if has_numbers:
                    widths.step(-by_width)

    def state(self) -> State:
        parts = {
            name: numbers_of(getattr(self, name))
            for name in ("actor", "critic", "widths", "copies")
        }
        return super().state() | {
            f"{part}.{x}": y for part, own in parts.items() for x, y in own.items()
        }


@settings
class PPO(Learner):
    """The gradient baseline for control: clipped policy steps on advantages from a critic."""

    name: ClassVar = "ppo"
    family: ClassVar = "gradient"
    search: ClassVar = PPOSearch
    tuning_space: ClassVar = {
        "learning_rate": (0.001, 0.003, 0.01),
        "discount": (0.95, 0.98, 0.995),
        "steps": (32, 64, 256),
        "entropy": (0.0, 0.01),
    }

    environments: Annotated[int, Field(ge=1, le=32)] = 16
    steps: PositiveInt = 128
    """Taken in each environment between updates."""
    epochs: PositiveInt = 10
    batch_size: PositiveInt = 256
    learning_rate: PositiveFloat = 0.005
    """Adam's, for the actor."""
    critic_rate: PositiveFloat = 0.003
    """Adam's, for the critic and for the width of exploration."""
    critic: Hidden = (64, 64)
    """The critic's hidden layers, of tanh units."""
    discount: PositiveShare = 0.98
    smoothing: Share = 0.9
    """Lambda of the advantage estimate."""
    clip: PositiveFloat = 0.2
    entropy: NonNegativeFloat = 0.0
    """The bonus for keeping actions varied."""

    @property
    def needs(self) -> tuple[type[Problem], ...]:
        return (EpisodeProblem,)
