"""Genomes as DEAP's operators expect them."""

from array import array
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np
from deap import base


class LossFitness(base.Fitness):
    """A fitness that minimises. Its accessors skip DEAP's general weighting, which is slow."""

    weights = (-1.0,)
    wvalues: tuple[float, ...]

    @property
    def values(self) -> tuple[float, ...]:
        return (-self.wvalues[0],) if self.wvalues else ()

    @values.setter
    def values(self, values: tuple[float]) -> None:
        self.wvalues = (-values[0],)

    @values.deleter
    def values(self) -> None:
        self.wvalues = ()


class ScoreFitness(base.Fitness):
    weights = (1.0,)


class Individual(array):
    """A DEAP individual in one block of memory, so that it is cheap to clone and to score.

    Unlike numpy's, its slices are copies, so crossovers that swap slices lose no genes.
    """

    __slots__ = ("fitness",)
    fitness: LossFitness

    @classmethod
    def of(cls, genome: np.ndarray) -> "Individual":
        individual = cls(genome.dtype.char, genome.tobytes())
        individual.fitness = LossFitness()
        return individual

    def __deepcopy__(self, memo: Any = None) -> "Individual":
        twin = Individual(self.typecode, self)
        twin.fitness = fitness = LossFitness.__new__(LossFitness)
        fitness.wvalues = self.fitness.wvalues
        return twin

    __copy__ = copy = __deepcopy__

    def __reduce_ex__(self, protocol: Any) -> Any:
        return type(self), (self.typecode, self.tobytes()), (None, {"fitness": self.fitness})

    def __setitem__(self, key: Any, value: Any) -> None:
        """As in a list, a slice takes any numbers."""
        try:
            array.__setitem__(self, key, value)
        except TypeError:
            array.__setitem__(self, key, array(self.typecode, value))


def genomes_of(individuals: Sequence[Any], dtype: Any) -> np.ndarray:
    """(count, genes), from individuals of one length."""
    code, n_genes = np.dtype(dtype).char, len(individuals[0]) if individuals else 0
    if all(type(one) is Individual and one.typecode == code for one in individuals):
        return np.frombuffer(bytearray().join(individuals), dtype).reshape(
            len(individuals), n_genes
        )
    return np.array(individuals, dtype)


class ListIndividual(list[float]):
    """The individual that users' operators get. It is a list, so any list method works on it."""

    def __init__(self, genes: Iterable[float] = (), fitness: Any = None) -> None:
        super().__init__(genes)
        self.fitness = LossFitness() if fitness is None else fitness


def individuals_of(
    population: np.ndarray, values: np.ndarray, fitness: type[base.Fitness] = LossFitness
) -> list[ListIndividual]:
    """Each genome with its fitness, from `values` (count,) or (count, cases)."""
    pairs = zip(population.tolist(), values.reshape(len(values), -1).tolist(), strict=True)
    return [ListIndividual(genes, fitness(tuple(own))) for genes, own in pairs]


def case_individuals(population: np.ndarray, errors: np.ndarray) -> list[ListIndividual]:
    """Individuals whose fitness holds an error for each case, as lexicase selection needs."""
    errors = np.nan_to_num(errors, nan=1e30, posinf=1e30)
    return individuals_of(population, errors, _errors_by_case(errors.shape[1]))


@cache
def _errors_by_case(count: int) -> type[base.Fitness]:
    return type("CaseErrors", (base.Fitness,), {"weights": (-1.0,) * count, "values": ()})


def scored_individuals(population: np.ndarray, losses: np.ndarray) -> list[ListIndividual]:
    """Individuals with a positive score that is higher for a lower loss, as roulettes need."""
    # Siblings have nearly equal losses, so rescale them: the best scores five times the median.
    excess = np.minimum(losses, 1e30) - min(losses.min(), 1e30)
    scores = 1 / (1 + 4 * excess / (np.median(excess) or excess.max() or 1))
    return individuals_of(population, scores, ScoreFitness)
