"""Our own genetic operators. Each works on a whole population at once, and on whole units."""

from math import exp

import numpy as np

from evoann.network.kernels.compiling import kernel
from evoann.network.kernels.random import random_below, random_share


@kernel
def tournament(losses: np.ndarray, count: int, size: int, stream: np.ndarray) -> np.ndarray:
    """The positions of `count` winners, each the best of `size` genomes drawn at random."""
    winners = np.zeros(count, np.int64)
    for i in range(count):
        winner = random_below(stream, len(losses))
        for _ in range(size - 1):
            rival = random_below(stream, len(losses))
            winner = rival if losses[rival] < losses[winner] else winner
        winners[i] = winner
    return winners


@kernel
def blend_units(
    children: np.ndarray,
    population: np.ndarray,
    mothers: np.ndarray,
    fathers: np.ndarray,
    unit_bounds: np.ndarray,
    rate: float,
    reach: float,
    stream: np.ndarray,
) -> None:
    """Put each unit of a child on the line through its parents' units, within `reach` of midway."""
    for i in range(len(children)):
        crosses = random_share(stream) < rate
        child, mother, father = children[i], population[mothers[i]], population[fathers[i]]
        for unit in range(len(unit_bounds) - 1):
            share = np.float32(crosses * (0.5 + reach * (2 * random_share(stream) - 1)))
            for gene in range(np.uint64(unit_bounds[unit]), np.uint64(unit_bounds[unit + 1])):
                child[gene] = mother[gene] + share * (father[gene] - mother[gene])


@kernel
def mutate_units(
    genomes: np.ndarray,
    unit_bounds: np.ndarray,
    rate: float,
    step: float,
    noise: np.ndarray,
    stream: np.ndarray,
) -> None:
    """Add Gaussian noise of length about `step` to one unit, and to the rest with chance `rate`."""
    n_units = len(unit_bounds) - 1
    for i in range(len(genomes)):
        genome, certain = genomes[i], random_below(stream, n_units)
        offset = np.uint64(random_below(stream, len(noise) - len(genome)))
        for unit in range(n_units):
            if unit == certain or random_share(stream) < rate:
                first, stop = np.uint64(unit_bounds[unit]), np.uint64(unit_bounds[unit + 1])
                spread = np.float32(step / np.sqrt(stop - first))
                for gene in range(first, stop):
                    genome[gene] += spread * noise[offset + gene]


def adapted_step(step: float, success: float, target: float, pace: float) -> float:
    """Lengthen the step while more than `target` of mutants succeed, and shorten it otherwise."""
    return min(max(step * exp(pace * (success - target)), 1e-4), 30.0)
