"""Section 3.3: species protect new structure, and share their fitness."""

import numpy as np

from evoann.compute.compiling import inlined, kernel
from evoann.compute.memory import borrowed
from evoann.learners.neat.genome import INNOVATION, WEIGHT, length

# The columns of a table of species: a number for life, its lowest loss, and when that was reached.
NAME, RECORD, IMPROVED_AT = range(3)


@inlined
def distance(
    first: np.ndarray, weights: np.ndarray, second: np.ndarray, coefficients: np.ndarray
) -> float:
    """Equation 1, with N = 1: the excess genes, the disjoint ones, and the mean gap in weights.

    `weights` holds those of `first` by innovation number, and NaN elsewhere.
    """
    matching, gaps = 0, 0.0
    for at in range(len(second)):
        gap = abs(weights[np.uint64(np.int64(second[at, INNOVATION]))] - second[at, WEIGHT])
        matching, gaps = matching + (gap >= 0), gaps + (gap if gap > 0 else 0.0)
    excess = _count_after(first, second[-1, INNOVATION])
    excess += _count_after(second, first[-1, INNOVATION])
    disjoint = len(first) + len(second) - 2 * matching - excess
    unmatched = coefficients[0] * excess + coefficients[1] * disjoint
    return unmatched + coefficients[2] * gaps / max(matching, 1)


@inlined
def _count_after(genes: np.ndarray, innovation: float) -> int:
    count = 0
    while count < len(genes) and genes[-1 - count, INNOVATION] > innovation:
        count += 1
    return count


@kernel
def speciate(
    population: np.ndarray,
    representatives: np.ndarray,
    threshold: float,
    coefficients: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """Each genome's species: the nearest within `threshold`. New ones come after the old.

    `weights` is scratch memory: a NaN for every innovation number.
    """
    population, representatives = borrowed(population), borrowed(representatives)
    n_old, n_new = len(representatives), 0
    members, founders = np.zeros(len(population), np.int64), np.zeros(len(population), np.int64)
    sizes = np.zeros(n_old + len(population), np.int64)
    for kind in range(n_old):
        sizes[kind] = length(representatives[kind])
    for i in range(len(population)):
        genes = population[i, : length(population[i])]
        nearest, members[i], sizes[n_old + n_new] = threshold, n_old + n_new, len(genes)
        for at in range(len(genes)):
            weights[int(genes[at, INNOVATION])] = genes[at, WEIGHT]
        for kind in range(n_old + n_new):
            if abs(len(genes) - sizes[kind]) * min(coefficients[0], coefficients[1]) >= nearest:
                continue
            model = representatives[kind] if kind < n_old else population[founders[kind - n_old]]
            gap = distance(genes, borrowed(weights), model[: sizes[kind]], borrowed(coefficients))
            if gap < nearest:
                nearest, members[i] = gap, kind
        for at in range(len(genes)):
            weights[int(genes[at, INNOVATION])] = np.nan
        if members[i] == n_old + n_new:
            founders[n_new], n_new = i, n_new + 1
    return members


@kernel
def rank_species(
    kinds: np.ndarray, losses: np.ndarray, old: np.ndarray, generation: int, n_named: int
) -> tuple[np.ndarray, np.ndarray]:
    """Renumber `kinds`, which lists the genomes best first, so that the best species is 0.

    Returns the table of living species, and the rank of each one's best genome.
    """
    numbers, count = np.zeros(len(old) + len(kinds), np.int64), 0
    table, firsts = np.zeros((len(kinds), 3)), np.zeros(len(kinds), np.int64)
    for rank in range(len(kinds)):
        kind = kinds[rank]
        if not numbers[kind]:
            is_new = kind >= len(old)
            has_improved = is_new or losses[rank] < old[kind, RECORD]
            table[count, NAME] = n_named + kind - len(old) if is_new else old[kind, NAME]
            table[count, RECORD] = losses[rank] if has_improved else old[kind, RECORD]
            table[count, IMPROVED_AT] = generation if has_improved else old[kind, IMPROVED_AT]
            firsts[count] = rank
            numbers[kind] = count = count + 1
        kinds[rank] = numbers[kind] - 1
    return table[:count], firsts[:count]
