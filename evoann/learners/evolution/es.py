"""An evolution strategy that scores mirrored pairs of genomes on small batches of hard rows."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from evoann.compute.compiling import kernel
from evoann.compute.random import new_stream, random_item, random_share
from evoann.learners.evolution.mirrored import MirroredStrategy
from evoann.learners.fields import BatchSize, Decay, Population
from evoann.settings import settings
from evoann.training.learner import Learner
from evoann.training.problem import Problem
from evoann.training.protocols import CaseProblem, DifferentiableProblem, offers
from evoann.training.search import Search

_FIRST_BATCH, _LARGEST_BATCH, _GENERATIONS_TO_DOUBLE = 16, 128, 100
_MOST_BATCHES_IN_A_TABLE = 1024
_PASSES_BETWEEN_SURVEYS = 20
_EVEN_SHARE = 0.1
_PLACES_PER_ROW = 4


@kernel
def _fill_pool(
    errors: np.ndarray,
    weights: np.ndarray,
    stream: np.ndarray,
    pool: np.ndarray,
    corrections: np.ndarray,
) -> None:
    """Importance sampling: list each row by its weighted error, with the weight to undo that."""
    n_rows, total = len(errors), 1e-30
    for row in range(n_rows):
        total += weights[row] * errors[row]
    filled, owed, scale = 0, random_share(stream), (1 - _EVEN_SHARE) * n_rows / total
    for row in range(n_rows):
        favour = errors[row] * scale + _EVEN_SHARE
        corrections[row] = (weights[row] > 0) / favour
        owed += weights[row] * favour * _PLACES_PER_ROW
        while filled + 1 <= owed and filled < len(pool):
            pool[filled] = row
            filled += 1


@kernel
def _draw_batch(pool: np.ndarray, stream: np.ndarray, size: int) -> np.ndarray:
    batch = np.zeros(size, np.int64)
    for i in range(size):
        batch[i] = random_item(stream, pool)
    return batch


class ESSearch(Search[Problem]):
    """Rows that the network already gets right tell a pair apart least, so they are drawn least."""

    def __init__(self, learner: "ES", objective: Problem, rng: np.random.Generator) -> None:
        super().__init__(learner, objective, rng)
        self.strategy = MirroredStrategy(learner, objective, self.best, rng)
        self.stream, self.next_survey = new_stream(rng), float(_PASSES_BETWEEN_SURVEYS)
        self.cases = objective if offers(objective, CaseProblem) else None
        self.is_smooth = self.cases is not None and offers(objective, DifferentiableProblem)
        # On a staircase the centre can lie above a step that its samples have found. There it is
        # scored like them, and the best genome seen is handed in.
        self.trusts_centre = self.is_smooth or objective.traits.is_noisy
        if self.cases:
            self.pool = np.arange(self.cases.n_cases, dtype=np.int64).repeat(_PLACES_PER_ROW)
            self.corrections = self.cases.case_weights.copy()

    def generate(self) -> np.ndarray:
        samples = self.strategy.generate()
        return samples if self.trusts_centre else np.vstack([samples, self.strategy.average])

    def update(self, genomes: np.ndarray, losses: np.ndarray) -> None:
        self.strategy.update(losses)
        self.population, self.losses = genomes, losses
        if self.trusts_centre:
            self.best = self.strategy.average

    def keep_best(self, genomes: np.ndarray, losses: np.ndarray) -> None:
        if not self.trusts_centre:
            super().keep_best(genomes, losses)

    def step(self) -> None:
        if self.cases and (size := self._batch_size(self.cases.n_cases)) < self.cases.n_cases:
            self._step_on_batch(self.cases, size)
        else:
            genomes = self.generate()
            self.update(genomes, self.evaluate(genomes, mirrored=True))

    def _step_on_batch(self, objective: CaseProblem, size: int) -> None:
        if objective.budget.cost >= self.next_survey and self.is_smooth:
            errors = objective.case_errors(self.best[None])[0]
            _fill_pool(errors, objective.case_weights, self.stream, self.pool, self.corrections)
            self.next_survey = max(
                objective.budget.cost + _PASSES_BETWEEN_SURVEYS, 1.1 * objective.budget.cost
            )
        population = self.strategy.generate()
        scored = 2 * (objective.budget.affordable(len(population) // 2, 2 * size) or 1)
        batch, losses = _draw_batch(self.pool, self.stream, size), np.zeros(len(population))
        pairs = population[:scored]
        losses[:scored] = objective.evaluate_batch(pairs, batch, self.corrections, mirrored=True)
        self.strategy.update(losses)
        self.best, self.population, self.losses = self.strategy.average, population, None

    def _batch_size(self, n_rows: int) -> int:
        size = self.learner.batch_size
        if size == "auto" and self.is_smooth:
            age = 1 + self.strategy.generation // _GENERATIONS_TO_DOUBLE
            grown = min(_FIRST_BATCH << (age.bit_length() - 1) // 2, _LARGEST_BATCH)
            return max(grown, n_rows // _MOST_BATCHES_IN_A_TABLE & -_FIRST_BATCH)
        return n_rows if isinstance(size, str) else size


@settings
class ES(Learner):
    """Scores pairs of opposite mutations, and moves towards the better of each.

    It only ever runs networks forward.
    """

    name: ClassVar = "es"
    family: ClassVar = "evolution"
    search: ClassVar = ESSearch
    tuning_space: ClassVar = {
        "learning_rate": (0.01, 0.03, 0.06),
        "sigma": (0.01, 0.03, 0.1),
        "population": (32, 64, 128),
    }

    population: Population = 64
    """Genomes in a generation: half as many pairs."""
    sigma: PositiveFloat | Literal["auto"] = "auto"
    """The mutations' size, for a unit of 16 weights. By default 0.03, or 0.3 on plateaus."""
    learning_rate: PositiveFloat = 0.03
    """The first size of the centre's moves, likewise."""
    momentum: Decay = 0.8
    weight_decay: NonNegativeFloat | Literal["auto"] = "auto"
    """Shrinks hidden units' weights, which noise would inflate, by this times the squared rate.
    By default 4 for a single model on a table, and 0 in a comparison or beside a `penalty`."""
    batch_size: BatchSize = "auto"
    """Rows for each generation. By default 16, growing to 128, and at least a 1,024th of the table;
    or all for a loss with no gradient."""
