"""The control problem: a policy's return in a task. Every step is billed."""

from math import inf, nan, sqrt
from typing import Any
from zlib import crc32

import numpy as np

from evoann.compute.threads import thread_count
from evoann.control.task import Episodes, Task, Team
from evoann.network.kernels.circuits import LARGEST_INPUT
from evoann.training.description import Scale
from evoann.training.encoding import Layered
from evoann.training.history import Snapshot
from evoann.training.problem import Budget, BudgetSpentError, Figures, Status, Traits
from evoann.training.protocols import Environments, EpisodeProblem

TEST_EPISODES = 100
TRAINING, SELECTION, WATCHING, TESTING = range(4)
"""Each has its own range of seeds."""
_RANGE = 2**29
_SELECTION_SHARE, _SELECTIONS = 0.1, 8
_SCALING_STEPS = 2000


def seeds_for(purpose: int, seed: int, first: int, count: int) -> np.ndarray:
    return (
        purpose * _RANGE + (seed * 0x9E3779B1 % _RANGE + np.arange(first, first + count)) % _RANGE
    )


class ControlProblem(EpisodeProblem):
    """A loss is minus a return.

    On a noisy task a tenth of the steps go to validation episodes, which select the policy to
    keep. With `watches`, more episodes draw the curve. Those steer nothing, and are not billed.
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
    ) -> None:
        self.task, self.encoding, self.seed, self.jobs = task, encoding, seed, thread_count(n_jobs)
        self.name, self.unit = task.name, task.unit
        self.budget = Budget(budget)
        self.choice_edges, self.can_save_environments = task.actions.choice_edges, task.is_compiled
        self.champion: np.ndarray | None = None
        self.stop_reason, self.rejections = "", 0
        self.stops_when_solved, self.watches = stops_when_solved, watches
        self.episodes = self.seeds_drawn = self.selection_spent = 0
        self.recent_loss = self.cost_to_solve = self.episodes_to_solve = nan
        self._judged = np.full((TESTING, 2), nan)  # By purpose: a genome's checksum and loss.
        self._tried = np.empty(0)
        self.scaling = self._learnt_scaling() if budget else np.empty((2, 0), np.float32)
        self.is_noisy = self._varies() if task.is_noisy is None else task.is_noisy
        columns = ("train_loss", "validation_loss", "selection_loss", "episodes")
        self.figures = Figures(columns, pick="selection_loss" if self.is_noisy else "train_loss")
        withheld: dict[type, str] = {}
        if not task.has_steps:
            withheld[EpisodeProblem] = "a game gives only a final score"
        elif encoding.architecture.recurrent:
            withheld[EpisodeProblem] = "it trains no recurrent policy"
        self.traits = Traits(
            budget=budget,
            is_noisy=self.is_noisy,
            is_piecewise_constant=True,
            longest_full_covariance=200,
            hidden_genes=encoding.architecture.layers[-1].start
            if isinstance(encoding, Layered)
            else 0,
            withheld=withheld,
        )
        affordable = min(budget, task.budgets[0]) * _SELECTION_SHARE / task.step_limit
        self.n_selection = int(min(max(affordable / _SELECTIONS, 4), affordable, TEST_EPISODES))
        self.budget.reserve = self.n_selection * task.step_limit * self.is_noisy

    @property
    def status(self) -> Status:
        return Status(self.champion, self.stop_reason, self.rejections)

    def environments(self, count: int) -> Environments:
        return self.task.environments(count)

    def note_episodes(self, returns: list[float]) -> None:
        self.episodes += len(returns)
        self.recent_loss = -float(np.mean(returns))

    def _learnt_scaling(self) -> np.ndarray:
        """From a random policy's observations. It then stays, so that scores remain comparable."""
        task, rng = self.task, np.random.default_rng(self.seed)
        if task.scaling is not None:
            return task.scaling
        count = 4 if task.is_compiled else 1
        copies, everyone = task.environments(count), np.arange(count)
        seen = [copies.reset(everyone, self.new_seeds(count))]
        for step in range(1, int(min(_SCALING_STEPS, self.budget.limit / 20)) // count + 1):
            self.budget.bill(count)
            inputs, _, terminated, truncated = copies.step(random_outputs(task, count, rng))
            seen.append(inputs)
            # What stays the same within an episode, such as a goal, needs many starts.
            if len(ended := np.flatnonzero(terminated | truncated | (step % (100 * count) == 0))):
                copies.reset(ended, self.new_seeds(len(ended)))
        values = np.nan_to_num(np.concatenate(seen, dtype=float), posinf=0, neginf=0)
        mean, spread = values.mean(axis=0), values.std(axis=0)
        # What a random policy hardly moves has no telling scale of its own.
        spread = np.where(spread > 1e-6 * np.abs(mean) + 1e-30, spread, np.maximum(np.abs(mean), 1))
        return np.array([mean, 1 / spread], np.float32)

    def scaled(self, inputs: np.ndarray) -> np.ndarray:
        scaled = (inputs - self.scaling[0]) * self.scaling[1]
        return np.fmin(np.fmax(scaled, -LARGEST_INPUT), LARGEST_INPUT)

    def team(self, candidates: np.ndarray) -> Team:
        circuit, weights = self.encoding.circuit(candidates)
        return Team(circuit, weights, self.scaling)

    def new_seeds(self, count: int) -> np.ndarray:
        self.seeds_drawn += count
        return seeds_for(TRAINING, self.seed, self.seeds_drawn - count, count)

    def evaluate(self, genomes: np.ndarray, mirrored: bool = False) -> np.ndarray:
        """Each mirrored pair meets an episode of its own. Otherwise all meet the same episodes."""
        if mirrored:
            return self._losses(genomes, self.new_seeds(len(genomes)).repeat(2)[: len(genomes)], 1)
        count = self._episodes_each
        return self._losses(genomes, np.tile(self.new_seeds(count), len(genomes)), count)

    @property
    def _episodes_each(self) -> int:
        return 1 if not self.is_noisy else 4 if self.task.is_compiled else 2

    def _losses(self, genomes: np.ndarray, seeds: np.ndarray, each: int) -> np.ndarray:
        candidates = self.encoding.decode(genomes)
        team, players = self.team(candidates), np.arange(len(genomes)).repeat(each)
        returns, _, fitness = self._play(team, players, seeds, self.task.training_limit)
        self.episodes += len(players)
        losses = -fitness.reshape(-1, each).sum(axis=1) / each
        losses[~np.isfinite(losses)] = inf
        if len(valid := losses[losses < inf]):
            self.recent_loss = valid.sum() / len(valid)
        if not self.is_noisy and self.champion is None and self.task.solved_at is not None:
            best = losses.argmin()
            self._try_to_solve(candidates[best], losses[best], returns[best])
        return losses

    def _play(self, team: Team, players: np.ndarray, seeds: np.ndarray, limit: int) -> Episodes:
        """Billed. Only as many episodes start at once as are sure to fit the budget."""
        parts, done = [], 0
        while done < len(players):
            room = int(min(self.budget.remaining, 2**62))
            some = slice(done, done + max(room // limit, 1))
            if room > 0:
                parts.append(
                    self.task.play(team, players[some], seeds[some], min(limit, room), self.jobs)
                )
                self.budget.spent += int(parts[-1].steps.sum())
            if room < limit and self.budget.remaining < 1:
                self.budget.was_cut_short = True
                raise BudgetSpentError
            done = some.stop
        return parts[0] if len(parts) == 1 else Episodes(*np.concatenate(parts, axis=1))

    def _try_to_solve(self, candidate: np.ndarray, loss: float, total: float) -> None:
        """Test a generation's champion, where episodes are all alike."""
        task, trials = self.task, self.task.trials_to_solve()
        if total < (task.training_limit if trials else task.solved_at or 0):
            return
        if np.array_equal(candidate, self._tried):
            return
        self._tried = candidate.copy()
        for starts, limit, needed in trials:
            starts = np.zeros(1, int) if starts is None else starts
            found = self._play(
                self.team(candidate[None]), np.zeros(len(starts), int), starts, limit
            )
            if np.count_nonzero(found.returns >= limit) < needed:
                self.rejections += 1
                return
        self.champion, self.champion_loss = candidate.copy(), loss
        self.cost_to_solve, self.episodes_to_solve = self.budget.spent, self.episodes
        self.stop_reason = "solved" * self.stops_when_solved

    def _varies(self) -> bool:
        if not self.budget.limit:
            return True
        genomes = self.encoding.initial_genomes(np.random.default_rng(self.seed), 5)
        team, players = (
            self.team(genomes),
            np.arange(int(min(5, self.budget.limit // 20 + 1))).repeat(2),
        )
        returns = self._play(team, players, self.new_seeds(len(players)), 1).returns
        return not np.array_equal(returns[::2], returns[1::2], equal_nan=True)

    def measure(self, figure: str, now: Snapshot) -> float:
        if figure == "episodes":
            return self.episodes
        if figure == "train_loss" and not self.is_noisy:
            loss = now.best_loss if self.champion is None else self.champion_loss
            return loss if loss < inf else self.recent_loss
        if figure == "train_loss" or not self.is_noisy:
            return self.recent_loss if figure == "train_loss" else nan
        if figure == "validation_loss" and self.watches:
            count = TEST_EPISODES if self.task.is_compiled else 5
            is_due = not now.step or self.budget.spent >= self.task.step_limit or now.is_final
            return self._judge(WATCHING, now, count) if is_due else self._judged[WATCHING, 1]
        if figure == "validation_loss":
            return now["selection_loss"]
        if now.is_final:
            self.budget.reserve = 0
        is_owed = now.is_final or (
            now.step and self.selection_spent <= _SELECTION_SHARE * self.budget.spent
        )
        is_covered = self.budget.remaining >= self.n_selection * self.task.step_limit > 0
        return self._judge(SELECTION, now, self.n_selection) if is_owed and is_covered else nan

    def _judge(self, purpose: int, now: Snapshot, count: int) -> float:
        """The loss on the same `count` episodes each time."""
        checksum, (latest, loss) = crc32(now.genome.tobytes()), self._judged[purpose]
        if checksum == latest and (purpose == WATCHING or now.is_final):
            return loss
        found = self.run(now.genome, purpose, count)
        mean, bar = found.returns.mean(), self.task.solved_at
        mean = mean if np.isfinite(mean) else -inf
        self._judged[purpose] = checksum, -mean
        if purpose == SELECTION:
            self.budget.spent += (steps := int(found.steps.sum()))
            self.selection_spent += steps
        if bar is not None and mean >= bar:
            if np.isnan(self.cost_to_solve) and (purpose == WATCHING or not self.watches):
                self.cost_to_solve, self.episodes_to_solve = now.cost, self.episodes
            # Clear of the bar by far more than this sample's luck, or another's.
            is_sure = count >= 10 and mean - 4 * found.returns.std() / sqrt(count) >= bar
            if purpose == SELECTION and is_sure and self.stops_when_solved:
                self.stop_reason = "solved"
        return -mean

    def run(self, candidate: np.ndarray, purpose: int, count: int) -> Episodes:
        """One policy's episodes, with nothing billed."""
        seeds, players = seeds_for(purpose, self.seed, 0, count), np.zeros(count, int)
        return self.task.play(
            self.team(candidate[None]), players, seeds, self.task.step_limit, self.jobs
        )

    def identity(self) -> object:
        return self.task.identity(), repr(self.encoding.architecture), self.seed

    def state(self) -> dict[str, np.ndarray]:
        counts = ("episodes", "seeds_drawn", "selection_spent", "n_selection")
        progress = ("recent_loss", "cost_to_solve", "episodes_to_solve", "rejections")
        rest = ("scaling", "_tried", "_judged", *progress)
        found = () if self.champion is None else ("champion", "champion_loss")
        return {name: np.asarray(getattr(self, name)) for name in (*counts, *rest, *found)}


def random_outputs(task: Task, count: int, rng: np.random.Generator) -> np.ndarray:
    """Those that make every action equally likely."""
    return np.arctanh(rng.uniform(-1, 1, (count, task.actions.size))).astype(np.float32)
