"""Genomes as DEAP's operators expect them, and the global random state that those draw from."""

import os
import random
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from deap import base


class Loss(base.Fitness):
    weights = (-1.0,)


class Score(base.Fitness):
    weights = (1.0,)


class Individual(list[float]):
    """A list, because crossovers that swap slices lose genes on numpy's views."""

    def __init__(self, genes: Iterable[float] = (), fitness: Any = None) -> None:
        super().__init__(genes)
        self.fitness = Loss() if fitness is None else fitness

    def __deepcopy__(self, memo: Any = None) -> "Individual":
        twin = Individual(self, type(self.fitness)())
        twin.fitness.wvalues = self.fitness.wvalues
        return twin


def individuals_of(
    population: np.ndarray, values: np.ndarray, fitness: type[base.Fitness] = Loss
) -> list[Individual]:
    """Each genome as an individual whose fitness is its value."""
    pairs = zip(population.tolist(), values.tolist(), strict=True)
    return [Individual(genes, fitness((value,))) for genes, value in pairs]


def scored_individuals(population: np.ndarray, losses: np.ndarray) -> list[Individual]:
    """Individuals with a positive score that is higher for a lower loss, as roulettes need."""
    # Near-identical siblings need the spread stretched: the best scores five times the median.
    excess = np.minimum(losses, 1e30) - min(losses.min(), 1e30)
    scores = 1 / (1 + 4 * excess / (np.median(excess) or excess.max() or 1))
    return individuals_of(population, scores, Score)


_global_random = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_global_random.acquire,
        after_in_parent=_global_random.release,
        after_in_child=_global_random.release,
    )


@contextmanager
def global_random_from(rng: np.random.Generator) -> Iterator[None]:
    """Seed `random` and `numpy.random` for one thread at a time, and put them back afterwards."""
    seed = int(rng.integers(2**32))
    with _global_random:
        python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)  # noqa: NPY002
