"""An evolution strategy that scores mirrored pairs of genomes on small batches of hard rows."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from evoann.compute.compiling import kernel
from evoann.compute.random import new_stream, random_below, random_share
from evoann.learners.evolution.mirrored import MirroredStrategy
from evoann.learners.evolution.strategy import StrategySearch
from evoann.learners.fields import BatchSize, Decay, Population
from evoann.network.losses import DIFFERENTIABLE
from evoann.settings import settings
from evoann.training.learner import Learner
from evoann.training.objective import Objective, why_no_gradient

_FIRST_BATCH, _LARGEST_BATCH, _GENERATIONS_TO_DOUBLE = 16, 128, 100
_PASSES_BETWEEN_SURVEYS = 20
_EVEN_SHARE = 0.1
_TICKETS_PER_ROW = 4


@kernel
def _deal_tickets(
    errors: np.ndarray,
    weights: np.ndarray,
    stream: np.ndarray,
    tickets: np.ndarray,
    corrections: np.ndarray,
) -> None:
    """Give each row tickets by its weighted error, and the weight that undoes that favour."""
    n_rows, total = len(errors), 1e-30
    for row in range(n_rows):
        total += weights[row] * errors[row]
    dealt, owed = 0, random_share(stream)
    for row in range(n_rows):
        favour = weights[row] * ((1 - _EVEN_SHARE) * errors[row] * n_rows / total + _EVEN_SHARE)
        corrections[row] = weights[row] / max(favour, 1e-30)
        owed += favour * _TICKETS_PER_ROW
        while dealt + 1 <= owed and dealt < len(tickets):
            tickets[dealt] = row
            dealt += 1


@kernel
def _draw_batches(tickets: np.ndarray, stream: np.ndarray, batches: np.ndarray) -> None:
    for group in range(len(batches)):
        for i in range(batches.shape[1]):
            batches[group, i] = tickets[random_below(stream, len(tickets))]


class ESSearch(StrategySearch):
    """Rows that the network already gets right tell a pair apart least, so they are drawn least."""

    def __init__(self, learner: "ES", objective: Objective, rng: np.random.Generator) -> None:
        super().__init__(learner, objective, rng)
        self.stream, self.next_survey = new_stream(rng), float(_PASSES_BETWEEN_SURVEYS)
        self.tickets = np.arange(objective.n_rows, dtype=np.int64).repeat(_TICKETS_PER_ROW)
        self.corrections = objective.scorer.weights.copy()
        self.is_smooth = why_no_gradient(objective.architecture, objective.loss) is None

    def step(self) -> None:
        size = self._batch_size()
        if size < self.objective.n_rows:
            self._step_on_batches(size)
            self.best = self.strategy.average
        elif self.is_smooth:
            super().step()
            self.best = self.strategy.average
        else:
            # On a staircase the centre can lie above a step that its samples have found.
            super().step()
            if self.objective.affordable(1):
                self.evaluate(self.strategy.average[None])

    def _step_on_batches(self, size: int) -> None:
        objective = self.objective
        if objective.cost >= self.next_survey and objective.loss in DIFFERENTIABLE:
            errors, weights = objective.row_errors(self.best), objective.scorer.weights
            _deal_tickets(errors, weights, self.stream, self.tickets, self.corrections)
            self.next_survey = objective.cost + _PASSES_BETWEEN_SURVEYS
        population = self.strategy.generate()
        pairs = objective.affordable(len(population) // 2, 2 * size) or 1
        batches, losses = np.empty((pairs, size), np.int64), np.zeros(len(population))
        _draw_batches(self.tickets, self.stream, batches)
        losses[: 2 * pairs] = objective.evaluate(population[: 2 * pairs], batches, self.corrections)
        self.strategy.update(population, losses)
        self.population, self.losses = population, None

    def _batch_size(self) -> int:
        size, n_rows = self.learner.batch_size, self.objective.n_rows
        if size == "auto" and self.is_smooth:
            age = 1 + self.strategy.generation // _GENERATIONS_TO_DOUBLE
            return min(_FIRST_BATCH << (age.bit_length() - 1) // 2, _LARGEST_BATCH)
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
        "weight_decay": (0.0, 4.0, 12.0),
        "population": (32, 64, 128),
    }

    population: Population = 64
    """Genomes in a generation: half as many pairs."""
    sigma: PositiveFloat | Literal["auto"] = "auto"
    """The mutations' size, for a unit of 16 weights. By default 0.03, or 0.3 for a stepped loss."""
    learning_rate: PositiveFloat = 0.03
    """The first size of the centre's moves, likewise."""
    momentum: Decay = 0.8
    weight_decay: NonNegativeFloat = 4.0
    """Shrinks hidden units' weights, which noise would inflate, by this times the squared rate."""
    batch_size: BatchSize = "auto"
    """Rows for each pair. By default 16, growing to 128, or all for a loss with no gradient."""

    def strategy(
        self, objective: Objective, start: np.ndarray, rng: np.random.Generator
    ) -> MirroredStrategy:
        return MirroredStrategy(self, objective, start, rng)
