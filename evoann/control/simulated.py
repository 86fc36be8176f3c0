"""The control problem on a simulator, where each step costs far more than the network does."""

from dataclasses import replace
from math import isfinite, nan
from typing import Any

import numpy as np

from evoann.control.problem import BAD_REWARDS, ControlProblem
from evoann.control.survey import Survey, longest_episode, scaling_of, sums_of, with_sums
from evoann.control.task import LONGEST_EPISODE, STEP_CAP, Episodes, Policies, training_rewards
from evoann.learners.evolution.es import centred_ranks
from evoann.training.encoding import Layered
from evoann.training.problem import Traits
from evoann.training.protocols import Environments

_GENERATIONS, _SMALLEST_POPULATION, _LARGEST_POPULATION = 64, 16, 64
_GENERATIONS_BETWEEN_WHOLE_EPISODES, _FIRST_RANK_CORRELATION = 5, 0.75
_WATCHING_SHARE = 0.3

_BAD_INPUTS = (
    "Some observations were NaN or infinite, and the policy saw an extreme value in their place. "
    "Fix the environment."
)
_ENDLESS = (
    "An episode did not end in {waited:,} steps, so the environment counts as endless, and its "
    f"episodes are cut off after {STEP_CAP:,} steps. To choose the limit yourself, wrap the "
    "environment in gymnasium.wrappers.TimeLimit."
)


class SimulatedProblem(ControlProblem):
    """A task that Gymnasium or envpool simulates. It is made to get the most from few steps.

    Each genome plays one episode, which is cut short where that changes few ranks. The scaling of
    observations follows the policy, and a survival bonus is withheld if it traps the run.
    """

    def __init__(
        self,
        *arguments: Any,
        survival_bonus: float | str = "auto",
        short_episodes: bool = True,
        **keywords: Any,
    ) -> None:
        self._bonus_setting, self.short_episodes = survival_bonus, short_episodes
        self.bonus, self.bonus_withheld_from = 0.0, nan
        """The survival bonus that may be withheld, and the cost from which it has been."""
        self._generation, self._correlations, self._whole_loss = 0, np.zeros(0), nan
        self._can_fail = True
        super().__init__(*arguments, **keywords)

    def _learn_from(self, found: Survey) -> None:
        task = self.task
        self.moments, self._can_fail = found.moments, found.can_fail
        if self.warm_start:
            (mean, scale), count = self.warm_start.scaling.astype(float), self.warm_start.cost
            self.moments = np.array([np.full(len(mean), count), mean, scale**-2])
        if not isinstance(self._bonus_setting, str):
            self.bonus = self._bonus_setting
        # If no step earns more than the bonus, a policy without it would learn to fail at once.
        elif found.highest_reward > task.survival_bonus * (1 + 1e-6):
            self.bonus = task.survival_bonus
        if found.first_end == "truncated":
            self.episode_length = found.first_steps
            self.step_limit = max(found.first_steps, STEP_CAP)
        elif found.first_end:
            has_ended = found.first_end != "never"
            steps = found.first_steps if has_ended else longest_episode(self.budget)
            self._settle_limit(steps, has_ended)
        for warning in task.warnings:
            self.warn(warning)
        if found.has_bad_rewards:
            self.warn(BAD_REWARDS)
        if found.has_bad_inputs:
            self.warn(_BAD_INPUTS)

    def _suited(self, traits: Traits) -> Traits:
        size = self.budget.limit / self.episode_length / _GENERATIONS
        pairs = int(min(max(size, _SMALLEST_POPULATION), _LARGEST_POPULATION)) // 2
        traits = replace(traits, population=2 * pairs, sigma=0.1, has_few_generations=True)
        traits = replace(traits, has_own_threads=self.task.simulator.startswith("envpool"))
        network = self.encoding.architecture
        is_linear = isinstance(self.encoding, Layered) and not network.hidden
        if is_linear and network.bias and not self._can_fail:
            # Where nothing falls over, biases alone soon reach a poor local optimum: a pose that
            # is struck and then held. Where something can, it needs them for its balance.
            return replace(traits, late_genes=tuple(network.unit_bounds[1:] - 1))
        return traits

    # What a learner that steps the environments uses.

    def environments(self, count: int) -> Environments:
        limit = self.step_limit if self.is_limit_settled else LONGEST_EPISODE
        self._copies.append(self.task.environments(count, limit, self.jobs))
        return self._copies[-1]

    def observe(self, inputs: np.ndarray) -> None:
        self._add_sums(sums_of(inputs, self.scaling), len(inputs))
        self.scaling = scaling_of(self.moments)

    def training_rewards(self, rewards: np.ndarray) -> np.ndarray:
        return training_rewards(rewards, self._withheld) if self._withheld else rewards

    def note_episodes(self, returns: list[float], lengths: list[int]) -> None:
        super().note_episodes(returns, lengths)
        self._check_for_standing(np.array(returns), np.array(lengths))

    # The survival bonus.

    @property
    def _withheld(self) -> float:
        return self.bonus if isfinite(self.bonus_withheld_from) else 0.0

    def _check_for_standing(self, returns: np.ndarray, lengths: np.ndarray) -> None:
        """Withhold the survival bonus once a whole episode has earned it and little else.

        Until then it is paid, because learners need it to find their balance.
        """
        standing = self.bonus * self.episode_length
        is_standing = (lengths >= self.episode_length) & (abs(returns - standing) < 0.1 * standing)
        if is_standing.any() and not self._withheld:
            self.bonus_withheld_from = self.budget.spent

    # Scoring a population.

    def _fitness(self, candidates: np.ndarray, mirrored: bool) -> np.ndarray:
        """Each candidate's sum of training rewards in one episode."""
        # The scaling moves only now, so that a policy is validated as it was scored.
        self.scaling = scaling_of(self.moments)
        policies = self.policies(candidates)._replace(bonus=self._withheld)
        players, seeds = self._pairings(len(candidates), 1, mirrored)
        limit = self._horizon(len(players))
        found = self._play(policies, players, seeds, limit)
        self.episodes += len(players)
        self._add_sums(found.sums.sum(axis=0), int(found.steps.sum()))
        fitness, finite = found.fitness, found.fitness[np.isfinite(found.fitness)]
        if limit == self.step_limit or not found.is_cut.any():
            self._note_returns(found.returns)
            self._whole_loss = -finite.mean() if len(finite) else nan
        elif len(finite) and isfinite(self._whole_loss):
            # A shift changes no rank, and keeps short episodes on the scale of whole ones.
            return fitness - finite.mean() - self._whole_loss
        if limit == self.step_limit:
            self._compare_horizons(found)
            self._check_for_standing(found.returns, found.steps)
            self._look_past_limit(policies, players, seeds, found)
        return fitness

    def _horizon(self, population: int) -> int:
        """The steps after which this generation's episodes are cut off.

        Every fifth generation plays whole episodes. The others stop at the first power of two at
        which the returns so far have ranked candidates much as their whole returns did. The
        rank correlation that this takes rises from 0.75 to 1 as the budget is spent, so that a
        run ends by training on the true task.
        """
        self._generation += 1
        is_whole = self._generation % _GENERATIONS_BETWEEN_WHOLE_EPISODES == 1
        if is_whole or not self.short_episodes or population < _SMALLEST_POPULATION // 2:
            return self.step_limit
        progress = self.budget.cost / self.budget.limit
        needed = _FIRST_RANK_CORRELATION + (1 - _FIRST_RANK_CORRELATION) * progress
        for power, correlation in enumerate(self._correlations):
            if 2**power >= self.episode_length / 8 and correlation >= needed:
                return min(2**power, self.step_limit)
        return self.step_limit

    def _compare_horizons(self, found: Episodes) -> None:
        """Update Spearman's correlation between the fitness after 2**k steps and the whole."""
        fitness = found.fitness
        steps = 2 ** np.arange(self.step_limit.bit_length())[:, None]
        early = np.where(steps < found.steps, found.early_fitness.T[: len(steps)], fitness)
        whole, ranks = centred_ranks(fitness), np.array([centred_ranks(row) for row in early])
        norms = np.sqrt((ranks**2).sum(axis=1) * (whole @ whole))
        latest = ranks @ whole / np.maximum(norms, 1e-30)
        is_first = latest.shape != self._correlations.shape
        self._correlations = latest if is_first else (self._correlations + latest) / 2

    def _add_sums(self, sums: np.ndarray, count: int) -> None:
        self.moments = with_sums(self.moments, sums, self.scaling)
        if sums[0].min() < count:
            self.warn(_BAD_INPUTS)

    # The step limit of an environment that declares none.

    def _look_past_limit(
        self, policies: Policies, players: np.ndarray, seeds: np.ndarray, found: Episodes
    ) -> None:
        """If the guessed limit has cut an episode off, play it again to see whether it ends."""
        longest = longest_episode(self.budget) // (self.task.n_copies or 1)
        is_affordable = self.step_limit < longest and self._affordable(1, longest)
        if not self.is_limit_settled and found.is_cut.any() and is_affordable:
            first = np.flatnonzero(found.is_cut)[:1]
            again = self.task.play(policies, players[first], seeds[first], longest, 1)
            self.budget.spent += again.cost
            self._adapt_to(again)

    def _validate(self, policies: Policies, seeds: np.ndarray) -> np.ndarray:
        """While the limit is a guess, episodes start one at a time and run to their own end."""
        if self.is_limit_settled:
            return super()._validate(policies, seeds)
        width = self.task.n_copies or 1
        # If the episode proves endless, enough steps must be left to play it again under the cap.
        spare = self.budget.limit - self.budget.spent - width * STEP_CAP
        limit = max(int(min(longest_episode(self.budget), spare)) // width, self.step_limit)
        found = self._selection_episodes(policies, seeds[:width], limit)
        self._adapt_to(found)
        return np.empty(0) if found.is_cut.any() and limit > STEP_CAP else found.returns

    def _adapt_to(self, found: Episodes) -> None:
        """Revise the limit after episodes that could pass it, and fit validation to the new one."""
        before, budget, width = self.step_limit, self.budget, self.task.n_copies or 1
        self._settle_limit(int(found.steps.max()), not found.is_cut.any())
        if found.steps.max() > before:
            steps = min(budget.limit / 5, budget.limit - budget.spent, 2**62)
            rounds = max(int(steps) // (self.step_limit * width), 1)
            self.n_selection = min(self.n_selection, rounds * width)
            if budget.reserve:  # The last validation has none, and must not get one.
                self._reserve_last_validation()

    def _settle_limit(self, steps: int, has_ended: bool) -> None:
        if not has_ended:
            self.step_limit, self.is_limit_settled = STEP_CAP, True
            self.warn(_ENDLESS.format(waited=steps))
        elif steps > self.step_limit:
            self.step_limit = min(2 * steps, LONGEST_EPISODE)  # Other episodes may be longer still.

    # Validation, and the history.

    def _validation_size(self, affordable: float) -> float:
        return affordable / 10

    def _watched_episodes(self, cost: float, is_owed: bool) -> int:
        """Five episodes, or up to 20 if they end early, in at most 30% of training's steps."""
        if self.watching_spent > _WATCHING_SHARE * cost and not is_owed:
            return 0
        if not isfinite(self.watched_length):
            return 5
        return min(max(int(5 * self.episode_length / self.watched_length), 5), 20)

    def identity(self) -> dict[str, object]:
        options = {"survival_bonus": self._bonus_setting, "short_episodes": self.short_episodes}
        return super().identity() | options

    def state(self) -> dict[str, np.ndarray]:
        names = (
            *("moments", "step_limit", "is_limit_settled", "episode_length", "bonus"),
            *("bonus_withheld_from", "_generation", "_correlations", "_whole_loss"),
        )
        return super().state() | {name: np.asarray(getattr(self, name)) for name in names}
