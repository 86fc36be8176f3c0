"""The record of a run: its current best, scored at the same costs for every learner."""

from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from math import ceil, inf, log2, nan
from typing import Any

import numpy as np
import pandas as pd

from evoann.compute.compiling import kernel
from evoann.training.learner import Search
from evoann.training.scorer import Scorer

COLUMNS = (
    "step", "cost", "seconds", "train_mse", "validation_mse", "train_loss", "validation_loss",
    "train_accuracy", "population_best", "population_mean", "population_worst", "diversity",
)  # fmt: skip
_KEYS = (*COLUMNS, "budget")

# Marks grow geometrically: gradients do in tens of passes what evolution does in thousands.
_MARKS_PER_DOUBLING = 6


def mark_from(cost: float) -> float:
    """The first mark at or above `cost`."""
    return 2 ** (ceil(_MARKS_PER_DOUBLING * log2(max(cost, 1))) / _MARKS_PER_DOUBLING)


def cost_marks(up_to: float) -> np.ndarray:
    """The costs at which curves are compared: 0, every mark below `up_to`, and `up_to`."""
    count = ceil(_MARKS_PER_DOUBLING * log2(max(up_to, 1)))
    return np.unique([0, *2 ** (np.arange(count) / _MARKS_PER_DOUBLING), up_to])


@dataclass(frozen=True)
class Fit:
    """The outcome of training. `genome` is the one picked, at row `picked` of `history`."""

    genome: np.ndarray
    final_genome: np.ndarray
    history: pd.DataFrame
    picked: int
    cost: float
    budget: float
    seconds: float
    steps: int
    stop_reason: str


class Snapshot(Mapping[str, float]):
    """`COLUMNS` and the budget, after one step. Each figure is worked out when first read."""

    def __init__(
        self,
        search: Search,
        validation: Scorer | None,
        step: int,
        seconds: float,
        scores_accuracy: bool,
    ) -> None:
        objective = search.objective
        self.step, self.cost, self.seconds = step, objective.cost, seconds
        self.genome = objective.masked(np.array(search.best, np.float32).reshape(objective.n_genes))
        self.budget = objective.budget if objective.budget < inf else None
        self._scores_accuracy = scores_accuracy
        self._population, self._all_losses = search.population, search.losses
        self._validation = validation
        self._training, self._loss = objective.scorer, objective.loss

    def detach(self) -> None:
        """Copy what the search may change in place, for a reader who keeps this for later."""
        self._population, self._all_losses = copy(self._population), copy(self._all_losses)

    def __getitem__(self, column: str) -> float:
        if column not in _KEYS:
            raise KeyError(column)
        return getattr(self, column)

    def __iter__(self) -> Iterator[str]:
        return iter(_KEYS)

    def __len__(self) -> int:
        return len(_KEYS)

    def _score(self, scorer: Scorer | None, loss: Any) -> float:
        return nan if scorer is None else float(scorer.losses(self.genome[None], loss)[0])

    @cached_property
    def train_mse(self) -> float:
        return self._score(self._training, "mse")

    @cached_property
    def validation_mse(self) -> float:
        return self._score(self._validation, "mse")

    @cached_property
    def train_loss(self) -> float:
        return self.train_mse if self._loss == "mse" else self._score(self._training, self._loss)

    @cached_property
    def validation_loss(self) -> float:
        is_mse = self._loss == "mse"
        return self.validation_mse if is_mse else self._score(self._validation, self._loss)

    @property
    def train_accuracy(self) -> float:
        return 1 - self._score(self._training, "error-rate") if self._scores_accuracy else nan

    @cached_property
    def _losses(self) -> np.ndarray:
        losses = np.empty(0) if self._all_losses is None else np.asarray(self._all_losses, float)
        finite = losses[losses < inf]
        return finite if len(finite) else np.array([nan])

    @property
    def population_best(self) -> float:
        return float(self._losses.min())

    @property
    def population_mean(self) -> float:
        return float(self._losses.sum() / len(self._losses))

    @property
    def population_worst(self) -> float:
        return float(self._losses.max())

    @property
    def diversity(self) -> float:
        """The root mean square distance of a gene from the population's mean for that gene."""
        population = self._population
        return nan if population is None else _spread(np.ascontiguousarray(population, np.float32))


@kernel
def _spread(population: np.ndarray) -> float:
    size, n_genes = population.shape
    sums, squares = np.zeros(n_genes), np.zeros(n_genes)
    for i in range(size):
        for gene in range(n_genes):
            offset = population[i, gene] - population[0, gene]
            sums[gene] += offset
            squares[gene] += offset * offset
    total = 0.0
    for gene in range(n_genes):
        total += squares[gene] - sums[gene] * sums[gene] / size
    return np.sqrt(max(total, 0.0) / population.size)
