"""Sections 3.3 and 4.1: how many children each species gets, and who their parents are."""

from math import ceil

import numpy as np

from evoann.compute.compiling import kernel
from evoann.compute.random import random_below, random_share

_ELITE_ABOVE, _INTERSPECIES = 5, 0.001


@kernel
def choose_parents(
    kinds: np.ndarray,
    fitness: np.ndarray,
    is_improving: np.ndarray,
    survival: float,
    crossover_rate: float,
    stream: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The elite, and (children, 2) parents: the fitter and the other, or the same one twice.

    Genomes are known by their ranks, as in `kinds` and `fitness`. Species 0 leads, and never dies.
    """
    total, count = len(kinds), len(is_improving)
    sizes, shares = np.zeros(count, np.int64), np.zeros(count)
    for rank in range(total):
        sizes[kinds[rank]] += 1
        shares[kinds[rank]] += fitness[rank] * (is_improving[kinds[rank]] or kinds[rank] == 0)
    starts, members = np.zeros(count, np.int64), np.zeros(total, np.int64)
    for kind in range(count):
        starts[kind] = sizes[kind] + (starts[kind - 1] if kind else 0)
        shares[kind] /= sizes[kind]  # Equation 2.
    for rank in range(total - 1, -1, -1):
        starts[kinds[rank]] -= 1
        members[starts[kinds[rank]]] = rank
    elite, n_elite, all_shares = np.zeros(count, np.int64), 0, 0.0
    for kind in range(count):
        all_shares += shares[kind]
        if kind == 0 or (sizes[kind] > _ELITE_ABOVE and shares[kind] > 0):
            elite[n_elite], n_elite = members[starts[kind]], n_elite + 1
    parents, kind, reached = np.zeros((total - n_elite, 2), np.int64), 0, shares[0]
    for child in range(len(parents)):
        while reached < (child + 0.5) / len(parents) * all_shares:
            kind += 1
            reached += shares[kind]
        first = second = members[starts[kind] + random_below(stream, ceil(survival * sizes[kind]))]
        if random_share(stream) < crossover_rate:
            other = random_below(stream, count) if random_share(stream) < _INTERSPECIES else kind
            second = members[starts[other] + random_below(stream, ceil(survival * sizes[other]))]
        parents[child, 0], parents[child, 1] = min(first, second), max(first, second)
    return elite[:n_elite], parents
