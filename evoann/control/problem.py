"""The control problem: the loss is minus a policy's return, and every step is billed."""

import json
import logging
from dataclasses import asdict, replace
from math import ceil, inf, nan, sqrt
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from evoann.compute.threads import thread_count
from evoann.control.survey import Survey, scaling_of, survey
from evoann.control.task import Episodes, Policies, Task
from evoann.network.kernels.circuits import LARGEST_INPUT
from evoann.plotting.text import layers_text
from evoann.training.description import Scale
from evoann.training.encoding import Layered
from evoann.training.history import Snapshot
from evoann.training.problem import Budget, BudgetSpentError, Figures, Status, Traits
from evoann.training.protocols import ContinuousEpisodeProblem, Environments, EpisodeProblem

log = logging.getLogger(__name__)

TEST_EPISODES = 100
TRAINING, SELECTION, WATCHING, TESTING = range(4)
"""The purposes of episodes. Each has its own range of seeds."""
_RANGE = 2**29
_SELECTION_SHARE = 0.1
_REPLAYS, _FEWEST_TO_BE_SURE = 8, 10
_EPISODES_IN_AN_ATTEMPT = 5000

BAD_REWARDS = (
    "Some rewards were NaN or infinite. Those episodes rank last in training, and make a test "
    "return meaningless. Fix the environment."
)


def seeds_for(purpose: int, seed: int, first: int, count: int) -> np.ndarray:
    """Episode seeds number `first` to `first + count` of one run, for one purpose."""
    numbers = seed * 0x9E3779B1 % _RANGE + np.arange(first, first + count)
    return purpose * _RANGE + numbers % _RANGE


class WarmStart(NamedTuple):
    """What a run takes over from an earlier one, beside its first genome."""

    scaling: np.ndarray
    cost: float


class ControlProblem(ContinuousEpisodeProblem):
    """One run on a compiled task or a game. `close` it afterwards.

    On a noisy task a tenth of the steps go to validation episodes, which select the policy to
    keep. With `watches`, further episodes draw the curve. They change nothing and are not billed.
    A budget of 0 makes a problem that takes no step, for checking a learner's settings.
    """

    score = Scale("test_return", "test return", higher_is_better=True)
    encoding: Any

    def __init__(
        self,
        task: Task,
        encoding: Any,
        budget: float,
        seed: int,
        *,
        n_jobs: int | None = 1,
        stops_when_solved: bool = False,
        watches: bool = False,
        warm_start: WarmStart | None = None,
    ) -> None:
        self.task, self.encoding, self.seed = task, encoding, seed
        self.name, self.unit, self.budget = task.name, task.unit, Budget(budget)
        self.jobs, self._episode_jobs = thread_count(n_jobs), task.job_count(n_jobs)
        self.choice_edges, self.can_save_environments = task.actions.choice_edges, task.is_compiled
        self.stops_when_solved, self.watches = stops_when_solved, watches
        self.warm_start = warm_start
        self.champion: np.ndarray | None = None
        self.stop_reason, self.rejections, self.warnings = "", 0, list[str]()
        self.episodes = self.seeds_drawn = self.selection_spent = self.watching_spent = 0
        self.recent_loss = self.cost_to_solve = self.episodes_to_solve = nan
        self.watched_length = nan
        self._judged = np.full((TESTING, 2), nan)  # By purpose: a policy's checksum, and its loss.
        self._picked = np.array([nan, inf])  # The same, of the best policy so far.
        self._tried, self._has_varied, self._confirmations = np.empty(0), False, 0
        self.dead_ends, self._attempt = 0, np.array([[0, inf]])  # Episodes, and validation losses.
        self._copies: list[Environments] = []
        self.step_limit = self.episode_length = task.step_limit
        self.is_limit_settled = task.has_step_limit
        self.scaling = np.empty((2, 0), np.float32) if task.scaling is None else task.scaling
        if task.scaling is None and budget:
            found = survey(task, self.budget, seed, self.new_seeds)
            self.scaling = warm_start.scaling if warm_start else scaling_of(found.moments)
            self._learn_from(found)
        self._picked_scaling = self.scaling
        self.is_noisy = self._varies() if task.is_noisy is None else task.is_noisy
        self._traits = self._suited(self._common_traits())
        affordable = min(budget, task.budgets[0]) * _SELECTION_SHARE / self.episode_length
        usual = max(self._validation_size(affordable), 4)
        self.n_selection = int(min(usual, affordable, TEST_EPISODES))
        self._reserve_last_validation()

    def _learn_from(self, found: Survey) -> None:
        """Take from the random steps whatever is needed beside the scaling."""

    def _common_traits(self) -> Traits:
        withheld: dict[type, str] = {}
        if not self.task.has_steps:
            withheld[EpisodeProblem] = "a game gives only a final score"
        elif self.encoding.architecture.recurrent:
            withheld[EpisodeProblem] = "it trains no recurrent policy"
        if len(self.choice_edges):
            withheld[ContinuousEpisodeProblem] = f"{self.name} has discrete ones, which ppo takes"
        is_layered = isinstance(self.encoding, Layered)
        return Traits(
            budget=self.budget.limit,
            is_noisy=self.is_noisy,
            is_piecewise_constant=True,
            is_warm=self.warm_start is not None,
            longest_full_covariance=200,
            hidden_genes=self.encoding.architecture.layers[-1].start if is_layered else 0,
            withheld=withheld,
        )

    def _suited(self, traits: Traits) -> Traits:
        return replace(traits, horizon=50, has_cheap_steps=True)

    @property
    def traits(self) -> Traits:  # type: ignore[override]
        if self._traits.is_noisy != self.is_noisy:  # A game can turn out to be noisy in mid-run.
            self._traits = replace(self._traits, is_noisy=self.is_noisy)
        return self._traits

    @property
    def figures(self) -> Figures:  # type: ignore[override]
        columns: tuple[str, ...] = ("train_loss", "validation_loss", "selection_loss", "episodes")
        if self.watches and self.task.has_steps and self.is_noisy:
            columns += ("episode_length",)
        return Figures(columns, pick="selection_loss" if self.is_noisy else "train_loss")

    @property
    def status(self) -> Status:
        return Status(self.champion, self.stop_reason, self.rejections, self.dead_ends)

    def warn(self, warning: str) -> None:
        """Log a warning once. In a study it is only recorded, and appears beside the answer."""
        if warning not in self.warnings:
            self.warnings.append(warning)
            if not self.watches:
                log.warning("%s: %s", self.name, warning)

    def close(self) -> None:
        while self._copies:
            self._copies.pop().close()
        self.task.close()

    # What a learner that steps the environments uses.

    def environments(self, count: int) -> Environments:
        self._copies.append(self.task.environments(count))
        return self._copies[-1]

    def new_seeds(self, count: int) -> np.ndarray:
        self.seeds_drawn += count
        return seeds_for(TRAINING, self.seed, self.seeds_drawn - count, count)

    def scaled(self, inputs: np.ndarray) -> np.ndarray:
        scaled = (inputs - self.scaling[0]) * self.scaling[1]
        return np.fmin(np.fmax(scaled, -LARGEST_INPUT), LARGEST_INPUT)

    def observe(self, inputs: np.ndarray) -> None:
        """The scaling of a compiled task stays fixed."""

    def training_rewards(self, rewards: np.ndarray) -> np.ndarray:
        return rewards

    def note_episodes(self, returns: list[float], lengths: list[int]) -> None:
        self.episodes += len(returns)
        self._note_returns(np.array(returns))

    # Scoring a population.

    def evaluate(self, genomes: np.ndarray, mirrored: bool = False) -> np.ndarray:
        fitness = self._fitness(self.encoding.decode(genomes), mirrored)
        return np.where(np.isfinite(fitness), -fitness, inf)

    def _pairings(self, count: int, each: int, mirrored: bool) -> tuple[np.ndarray, np.ndarray]:
        """The player and the seed of each episode.

        All candidates meet the same `each` new episodes, but a mirrored pair meets one of its own.
        """
        if mirrored:
            return np.arange(count), self.new_seeds(count).repeat(2)[:count]
        return np.arange(count).repeat(each), np.tile(self.new_seeds(each), count)

    def _fitness(self, candidates: np.ndarray, mirrored: bool) -> np.ndarray:
        each = 4 if self.task.has_steps else 2
        players, seeds = self._pairings(len(candidates), each if self.is_noisy else 1, mirrored)
        found = self._play(self.policies(candidates), players, seeds, self.task.training_limit)
        self.episodes += len(players)
        each = len(players) // len(candidates)
        fitness = found.fitness.reshape(-1, each).sum(axis=1) / each
        self._note_returns(fitness)
        if not self.is_noisy and self.champion is None and self.task.solved_at is not None:
            best = np.where(np.isfinite(fitness), fitness, -inf).argmax()
            self._try_to_solve(candidates[best], -fitness[best], found.returns[best])
        return fitness

    def policies(self, candidates: np.ndarray) -> Policies:
        circuit, weights = self.encoding.circuit(candidates)
        return Policies(circuit, weights, self.scaling)

    def _play(
        self, policies: Policies, players: np.ndarray, seeds: np.ndarray, limit: int
    ) -> Episodes:
        """Billed episodes. Only as many start at once as are sure to fit the budget."""
        parts, done, width = [], 0, self.task.n_copies or 1
        while done < len(players):
            room = int(min(self.budget.remaining, 2**62)) // width
            some = slice(done, done + width * max(room // limit, 1))
            if room > 0:
                found = self.task.play(
                    policies, players[some], seeds[some], min(limit, room), self._episode_jobs
                )
                self.budget.spent += found.cost
                parts.append(found)
            if room < limit and self.budget.remaining < width:
                self.budget.was_cut_short = True
                raise BudgetSpentError
            done = some.stop
        return Episodes.joined(parts)

    def _note_returns(self, returns: np.ndarray) -> None:
        finite = returns[np.isfinite(returns)]
        if len(finite):
            self.recent_loss = -finite.sum() / len(finite)
        if len(finite) < len(returns) and self.task.has_steps:
            self.warn(BAD_REWARDS)

    # Deciding that a task without noise is solved.

    def _try_to_solve(self, candidate: np.ndarray, loss: float, total: float) -> None:
        """Test a generation's best candidate, if its return `total` is high enough."""
        task, trials = self.task, self.task.trials_to_solve()
        if total < (task.training_limit if trials else task.solved_at or 0):
            return
        if self._has_varied or np.array_equal(candidate, self._tried):
            return
        self._tried = candidate.copy()
        if not task.has_steps and not self._repeats(candidate, loss, _REPLAYS):
            return
        for starts, limit, needed in trials:
            starts = np.zeros(1, int) if starts is None else starts
            policies, players = self.policies(candidate[None]), np.zeros(len(starts), int)
            if (
                np.count_nonzero(self._play(policies, players, starts, limit).returns >= limit)
                < needed
            ):
                self.rejections += 1
                return
        self.champion, self.champion_loss = candidate.copy(), loss
        self._note_solved(self.budget.spent)
        if self.stops_when_solved:
            self.stop_reason = "solved"

    def _repeats(self, candidate: np.ndarray, loss: float, count: int) -> bool:
        """Whether a game gives the same score again. If it does not, it counts as noisy."""
        if not (count := self._affordable(count, 1)):
            return False
        players = np.zeros(count, int)
        scores = self._play(self.policies(candidate[None]), players, players, 1).returns
        self._has_varied |= not np.allclose(scores, -loss, rtol=1e-9, atol=0)
        return not self._has_varied

    def _varies(self) -> bool:
        """Whether any of five random networks scores differently in a second game."""
        if not self.budget.limit:
            return True
        policies = self.policies(self.encoding.initial_genomes(np.random.default_rng(self.seed), 5))
        players = np.arange(int(min(5, self.budget.limit // 20 + 1))).repeat(2)
        returns = self._play(policies, players, self.new_seeds(len(players)), 1).returns
        return not np.array_equal(returns[::2], returns[1::2], equal_nan=True)

    def _note_solved(self, cost: float) -> None:
        if np.isnan(self.cost_to_solve):
            self.cost_to_solve, self.episodes_to_solve = cost, self.episodes

    # Validation, and the history.

    def measure(self, figure: str, now: Snapshot) -> float:
        if figure == "episodes":
            return self.episodes
        if not self.is_noisy and figure == "train_loss":
            self._check_for_noise(now)
        if not self.is_noisy:
            loss = now.best_loss if self.champion is None else self.champion_loss
            if figure != "train_loss":
                return nan
            return loss if loss < inf else self.recent_loss
        if figure == "train_loss":
            return self.recent_loss
        if figure == "selection_loss":
            return self._select(now)
        if figure == "episode_length":
            self._watch(now)
            return self.watched_length
        return self._watch(now) if self.watches else now["selection_loss"]

    def _check_for_noise(self, now: Snapshot) -> None:
        """A game that rarely varies passes the first test, so each new best plays once more."""
        is_new = now.best_loss < self._picked[1] and self.champion is None
        if self.task.is_noisy is None and is_new and not self._has_varied:
            self._picked[1] = now.best_loss
            self._repeats(now.genome, now.best_loss, 1)
        if self._has_varied:
            self.is_noisy, self._picked[1] = True, inf
            self._reserve_last_validation()

    def _reserve_last_validation(self) -> None:
        width = self.task.n_copies or 1
        steps = ceil(self.n_selection / width) * width * self.step_limit
        is_affordable = steps <= min(self.budget.limit / 5, self.budget.limit - self.budget.spent)
        self.budget.reserve = steps if self.is_noisy and is_affordable else 0

    def _affordable(self, count: int, limit: int) -> int:
        """How many of `count` episodes are sure to fit the budget."""
        width = self.task.n_copies or 1
        return int(min(count, max(min(self.budget.remaining, 2**62), 0) // (limit * width) * width))

    def _select(self, now: Snapshot) -> float:
        """The loss on the validation episodes, or NaN if they have had their share of steps."""
        checksum = self._checksum(now.genome)
        if now.is_final:
            self.budget.reserve = 0
            if checksum == self._judged[SELECTION, 0]:
                return self._judged[SELECTION, 1]
        has_share = self.selection_spent <= _SELECTION_SHARE * self.budget.spent
        if not (now.is_final or ((now.step or self.warm_start) and has_share)):
            return nan
        returns = self._validation_returns(now.genome, 0)
        if len(returns) < max(self.n_selection, 1):
            return nan
        loss = -returns.mean() if np.isfinite(returns).all() else inf
        self._judged[SELECTION] = checksum, loss
        if loss <= self._picked[1]:
            self._picked[:] = crc32(now.genome.tobytes()), loss
            self._picked_scaling = self.scaling
        if (level := self.task.solved_at) is None or loss == inf:
            return loss
        if -loss >= level and not self.watches:
            self._note_solved(now.cost)
        if not now.is_final:
            is_candidate = self.stops_when_solved and -loss >= level
            if is_candidate and self._is_solved(now.genome, returns, level):
                self.stop_reason = "solved"
            self._check_for_dead_end(loss, level)
        return loss

    def _validation_size(self, affordable: float) -> float:
        """The episodes in one validation, given the `affordable` episodes for all validations."""
        return affordable / 8

    def _watched_episodes(self, cost: float, is_owed: bool) -> int:
        """The episodes for a point of the curve at `cost`, or 0 to leave the point out."""
        return TEST_EPISODES

    def _validate(self, policies: Policies, seeds: np.ndarray) -> np.ndarray:
        """The returns of billed episodes from `seeds`. A subclass may play only the first few."""
        return self._selection_episodes(policies, seeds, self.step_limit).returns

    def _selection_episodes(self, policies: Policies, seeds: np.ndarray, limit: int) -> Episodes:
        players = np.zeros(len(seeds), int)
        found = self.task.play(policies, players, seeds, limit, self._episode_jobs)
        self.budget.spent += found.cost
        self.selection_spent += found.cost
        return found

    def _validation_returns(self, genome: np.ndarray, first: int) -> np.ndarray:
        """The returns of `n_selection` billed episodes, or of as many as the budget covers.

        If episodes end early, the steps that they save go to more of them, up to 30 in all.
        """
        policies, returns = self.policies(genome[None]), np.empty(0)
        last_step = self.budget.spent + self.n_selection * self.episode_length
        while True:
            fitting = min((last_step - self.budget.spent) // self.episode_length, 30 - len(returns))
            wanted = max(self.n_selection - len(returns), fitting, 0)
            if not (some := self._affordable(wanted, self.step_limit)):
                return returns
            seeds = seeds_for(SELECTION, self.seed, first + len(returns), some)
            returns = np.append(returns, self._validate(policies, seeds))

    def _is_solved(self, genome: np.ndarray, returns: np.ndarray, level: float) -> bool:
        """Whether the mean return is four standard errors above the solved level.

        The fixed validation episodes may happen to be hard. So after this test has failed three
        times on them, new episodes are tried too.
        """

        def is_sure(returns: np.ndarray) -> bool:
            if len(returns) < _FEWEST_TO_BE_SURE:
                return False
            return returns.mean() - 4 * returns.std() / sqrt(len(returns)) >= level

        if is_sure(returns):
            return True
        self._confirmations += 1
        if self._confirmations <= 3 or len(returns) < _FEWEST_TO_BE_SURE:
            return False
        first = self._confirmations * TEST_EPISODES
        return is_sure(self._validation_returns(genome, first))

    def _check_for_dead_end(self, loss: float, level: float) -> None:
        """Ask for a restart if the second half of an attempt closed under a tenth of the gap."""
        attempt = self._attempt = np.vstack([self._attempt, [self.episodes, loss]])
        start = attempt[0, 0]
        is_flat = np.ptp(attempt[1:, 1]) == 0  # On a plateau, a new start would be no better.
        if self.episodes - start < _EPISODES_IN_AN_ATTEMPT or is_flat:
            return
        best, earlier = attempt[:, 1].min(), attempt[attempt[:, 0] <= (start + self.episodes) / 2]
        if earlier[:, 1].min() - best < 0.1 * (best + level):
            self.dead_ends += 1
            self._attempt = np.array([[self.episodes, inf]])

    def _watch(self, now: Snapshot) -> float:
        """The loss on the curve's episodes, or its last value if none are played now."""
        checksum, (latest, loss) = self._checksum(now.genome), self._judged[WATCHING]
        # The policy that is picked must have a value of its own, and not an earlier policy's.
        is_owed = now.is_final or not now.step or now["selection_loss"] <= self._picked[1]
        count = self._watched_episodes(now.cost, is_owed)
        if checksum == latest or not count or (now.cost < self.episode_length and not is_owed):
            return loss
        seeds, players = seeds_for(WATCHING, self.seed, 0, count), np.zeros(count, int)
        policies = self.policies(now.genome[None])
        if self.is_limit_settled:
            found = self.task.play(policies, players, seeds, self.step_limit, self._episode_jobs)
        else:
            found = self.task.play_out(policies, seeds, self._episode_jobs)
        loss = -found.returns.mean() if np.isfinite(found.returns).all() else inf
        self._judged[WATCHING] = checksum, loss
        self.watching_spent += found.cost
        self.watched_length = found.steps.mean()
        if self.task.solved_at is not None and -loss >= self.task.solved_at:
            self._note_solved(now.cost)
        return loss

    def _checksum(self, genome: np.ndarray) -> int:
        return crc32(
            genome.tobytes(), 0 if self.task.is_compiled else crc32(self.scaling.tobytes())
        )

    def scaling_for(self, genome: np.ndarray) -> np.ndarray:
        """The scaling under which `genome` was validated, or else the latest."""
        return self._picked_scaling if crc32(genome.tobytes()) == self._picked[0] else self.scaling

    def losses(self, candidates: np.ndarray) -> np.ndarray:
        """Minus the return of one fixed episode each. It is not billed, and changes nothing."""
        players = np.arange(len(candidates))
        seeds = seeds_for(WATCHING, self.seed, 0, 1).repeat(len(players))
        return -self.task.play(
            self.policies(candidates), players, seeds, self.step_limit, 1
        ).returns

    def identity(self) -> dict[str, object]:
        task, network = self.task, asdict(self.encoding.architecture)
        network["hidden"] = layers_text(network["hidden"])
        return {
            "the task": task.name,
            "task_options": json.dumps(dict(task.options), sort_keys=True),
            "the task's step limit": task.step_limit,
            "the task's solved level": task.solved_at,
            "the task's definition": task.identity(),
            **{f"the network's {name}": value for name, value in network.items()},
            "the seed": self.seed,
        }

    def state(self) -> dict[str, np.ndarray]:
        names = [
            *("episodes", "seeds_drawn", "selection_spent", "n_selection", "recent_loss"),
            *("cost_to_solve", "episodes_to_solve", "rejections", "scaling", "_tried", "_judged"),
            *("_picked", "_picked_scaling", "is_noisy", "_has_varied"),
            *("_confirmations", "dead_ends", "_attempt"),
        ]
        if self.champion is not None:
            names += ["champion", "champion_loss"]
        return {name: np.asarray(getattr(self, name)) for name in names}
