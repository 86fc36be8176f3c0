"""Section 3.3: species protect new structure, and share their fitness."""

import numpy as np

from evoann.compute.compiling import inlined, kernel
from evoann.learners.neat.genome import INNOVATION, WEIGHT, length


@inlined
def distance(first: np.ndarray, second: np.ndarray, coefficients: np.ndarray) -> float:
    """Equation 1, with N = 1: the excess genes, the disjoint ones, and the mean gap in weights."""
    i = j = matching = 0
    n_first, n_second, gaps = len(first), len(second), 0.0
    while i < n_first and j < n_second:
        ahead = first[i, INNOVATION] - second[j, INNOVATION]
        if ahead == 0:
            matching, gaps = matching + 1, gaps + abs(first[i, WEIGHT] - second[j, WEIGHT])
        i, j = i + (ahead <= 0), j + (ahead >= 0)
    excess, disjoint = n_first - i + n_second - j, i + j - 2 * matching
    unmatched = coefficients[0] * excess + coefficients[1] * disjoint
    return unmatched + coefficients[2] * gaps / max(matching, 1)


@kernel
def speciate(
    population: np.ndarray, representatives: np.ndarray, threshold: float, coefficients: np.ndarray
) -> np.ndarray:
    """Each genome's species: the nearest within `threshold`. New ones come after the old."""
    n_old, n_new = len(representatives), 0
    members, founders = np.zeros(len(population), np.int64), np.zeros(len(population), np.int64)
    sizes = np.zeros(n_old + len(population), np.int64)
    for kind in range(n_old):
        sizes[kind] = length(representatives[kind])
    for i in range(len(population)):
        nearest, members[i], size = threshold, n_old + n_new, length(population[i])
        sizes[members[i]] = size
        for kind in range(n_old + n_new):
            if abs(size - sizes[kind]) * min(coefficients[0], coefficients[1]) >= nearest:
                continue
            model = representatives[kind] if kind < n_old else population[founders[kind - n_old]]
            gap = distance(population[i, :size], model[: sizes[kind]], coefficients)
            if gap < nearest:
                nearest, members[i] = gap, kind
        if members[i] == n_old + n_new:
            founders[n_new], n_new = i, n_new + 1
    return members


def offspring_counts(shares: np.ndarray, total: int) -> np.ndarray:
    """Whole numbers in proportion to `shares`, which sum to `total` exactly."""
    edges = np.round(np.cumsum(shares) / shares.sum() * total).astype(int)
    return np.diff(edges, prepend=0)
