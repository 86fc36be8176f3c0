"""An evolution strategy that scores mirrored pairs of genomes on small batches of hard rows."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from evoann.learners.evolution.mirrored import MirroredStrategy
from evoann.learners.evolution.strategy import StrategySearch
from evoann.learners.fields import BatchSize, Decay, Population
from evoann.network.kernels.compiling import kernel
from evoann.network.kernels.random import new_stream, random_below, random_share
from evoann.settings import settings
from evoann.training.learner import Learner
from evoann.training.losses import DIFFERENTIABLE
from evoann.training.objective import Objective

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

    def step(self) -> None:
        objective, strategy, size = self.objective, self.strategy, self._batch_size()
        if size >= objective.n_rows:
            super().step()
        else:
            if objective.cost >= self.next_survey and objective.loss in DIFFERENTIABLE:
                errors, weights = objective.row_errors(self.best), objective.scorer.weights
                _deal_tickets(errors, weights, self.stream, self.tickets, self.corrections)
                self.next_survey = objective.cost + _PASSES_BETWEEN_SURVEYS
            population = strategy.generate()
            batches = np.empty((len(population) // 2, size), np.int64)
            _draw_batches(self.tickets, self.stream, batches)
            strategy.update(population, objective.evaluate(population, batches, self.corrections))
            self.population, self.losses = population, None
        # On a staircase the centre of the search can lie below a step that its samples have found.
        if strategy.is_smooth or size < objective.n_rows:
            self.best = strategy.average

    def _batch_size(self) -> int:
        size, n_rows = self.learner.batch_size, self.objective.n_rows
        if size == "auto" and self.strategy.is_smooth:
            doublings = (
                (1 + self.strategy.generation // _GENERATIONS_TO_DOUBLE).bit_length() - 1
            ) // 2
            return min(_FIRST_BATCH << doublings, _LARGEST_BATCH)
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
        "weight_decay": (0.0, 2.0, 8.0),
        "population": (32, 64, 128),
    }

    population: Population = 64
    """Genomes in a generation: half as many pairs."""
    sigma: PositiveFloat | Literal["auto"] = "auto"
    """The mutations' size, for a unit of 16 weights. By default 0.03, or 0.3 for a stepped loss."""
    learning_rate: PositiveFloat = 0.03
    """The first size of the centre's moves, likewise."""
    momentum: Decay = 0.8
    weight_decay: NonNegativeFloat = 2.0
    """Pulls back the weights that only noise moves, by this times the squared rate a generation."""
    batch_size: BatchSize = "auto"
    """Rows that a pair is scored on. By default 16, growing to 128, or all for a stepped loss."""

    def strategy(
        self, objective: Objective, start: np.ndarray, rng: np.random.Generator
    ) -> MirroredStrategy:
        return MirroredStrategy(self, objective, start, rng)
