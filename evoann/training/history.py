"""The record of a run: its current result, scored at the same costs for every learner."""

from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from math import ceil, inf, log2, nan
from typing import Any

import numpy as np
import pandas as pd

from evoann.compute.compiling import kernel
from evoann.training.description import Unit
from evoann.training.problem import INFEASIBLE
from evoann.training.search import Search

_POPULATION = ("population_best", "population_mean", "population_worst", "diversity")

# A mark is a cost at which the history is recorded. Marks grow geometrically, since gradients do
# in tens of passes what evolution does in thousands.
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
    """The outcome of a run.

    `genome` is the decoded genome that the run returns, and `picked` is its row in `history`.
    `final_genome` is the one that the search had at its end.
    """

    genome: np.ndarray
    final_genome: np.ndarray
    history: pd.DataFrame
    picked: int
    cost: float
    unit: Unit
    budget: float
    seconds: float
    steps: int
    stop_reason: str
    cpu_share: float
    """The run's CPU seconds divided by its wall-clock seconds, at most 1."""
    species: np.ndarray | None = None
    """The sizes of NEAT's species, as rows of (generation, species, size)."""

    def facts(self, label: str) -> dict[str, Any]:
        """How the learner called `label` trained, as the plain values that a model keeps."""
        names = ("cost", "seconds", "steps", "stop_reason")
        return {"learner": label} | {name: getattr(self, name) for name in names}

    @cached_property
    def columns(self) -> dict[str, np.ndarray]:
        """The history as plain arrays, which are much quicker to read."""
        return dict(zip(self.history.columns, self.history.to_numpy(float).T, strict=True))


def history_columns(search: Search) -> tuple[str, ...]:
    return (
        "step",
        "cost",
        "seconds",
        *search.objective.figures.columns,
        *_POPULATION,
        *search.figures,
    )


class Snapshot(Mapping[str, float]):
    """The history's columns and the budget, after one step. Each is worked out when first read."""

    def __init__(self, search: Search, step: int, seconds: float, is_final: bool = False) -> None:
        self._problem = problem = search.objective
        self.step, self.cost, self.seconds = step, problem.budget.cost, seconds
        self.dtype, self.best_loss = problem.encoding.dtype, float(search.best_loss)
        self.genome = problem.encoding.decode(np.array(search.best, self.dtype).reshape(1, -1))[0]
        if (champion := problem.status.champion) is not None:
            self.genome = champion
        self.is_final = is_final
        """Whether the search has ended."""
        self._search = search
        self.budget = problem.budget.limit if problem.budget.limit < inf else None
        self._population, self._all_losses = search.population, search.losses
        self._keys, self._measured = (*history_columns(search), "budget"), dict[str, float]()

    def detach(self) -> None:
        """Copy the arrays that the search changes in place, since a callback may keep this."""
        self._population, self._all_losses = copy(self._population), copy(self._all_losses)

    def __getitem__(self, column: str) -> float:
        if column in self._problem.figures.columns:
            if column not in self._measured:
                self._measured[column] = self._problem.measure(column, self)
            return self._measured[column]
        if column in (own := self._search.figures):
            if column not in self._measured:
                self._measured |= zip(own, self._search.measure(self.genome), strict=True)
            return self._measured[column]
        if column not in self._keys:
            raise KeyError(column)
        return getattr(self, column)

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)

    @cached_property
    def _losses(self) -> np.ndarray:
        losses = np.empty(0) if self._all_losses is None else np.asarray(self._all_losses, float)
        finite = losses[losses < INFEASIBLE]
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
        return nan if population is None else _spread(np.ascontiguousarray(population, self.dtype))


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


class FittedRun:
    """The fitted attributes that the network estimators and `Policy` share."""

    def _fitted(self) -> Any:
        """The trained model. It raises if there is none yet."""
        raise NotImplementedError

    @property
    def genome_(self) -> np.ndarray:
        """All weights, as one vector."""
        return self._fitted().genome

    @property
    def history_(self) -> pd.DataFrame:
        """The learning curves, against cost and seconds."""
        return self._fitted().history

    @property
    def nodes_(self) -> pd.DataFrame:
        """A row for each node of the network, with its name, kind, layer and activation."""
        return self._fitted().node_table()

    @property
    def links_(self) -> pd.DataFrame:
        """A row for each link of the network, with its source, target and weight."""
        return self._fitted().link_table()

    @property
    def cost_(self) -> float:
        """How much of the budget training spent."""
        return self._fitted().training["cost"]

    @property
    def stop_reason_(self) -> str:
        """Why training ended, such as "budget" or "target"."""
        return self._fitted().training["stop_reason"]
