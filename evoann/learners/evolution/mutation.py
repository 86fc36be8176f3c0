"""DEAP's Gaussian mutation, compiled."""

import random
from array import array
from math import log, log1p
from typing import Any

import numpy as np

from evoann.compute.compiling import kernel
from evoann.compute.random import random_item, random_share
from evoann.learners.evolution.noise import noise_table

_NOISE = noise_table(1)


def mutate_gaussian(individual: Any, mu: float, sigma: float, indpb: float) -> tuple[Any]:
    """Like `deap.tools.mutGaussian`: add N(mu, sigma) to each gene with chance `indpb`, in place.

    It is seeded by the global `random`. `individual` is a list, an `array.array` or an ndarray.
    """
    is_list = isinstance(individual, list)
    if isinstance(individual, array):
        genes = np.frombuffer(individual, individual.typecode)
    else:
        genes = np.array(individual, float) if is_list else np.asarray(individual)
    _add_noise(genes, float(mu), float(sigma), float(indpb), _NOISE, random.getrandbits(62))
    if is_list:
        individual[:] = genes.tolist()
    return (individual,)


@kernel
def _add_noise(
    genes: np.ndarray, mu: float, sigma: float, rate: float, noise: np.ndarray, seed: int
) -> None:
    """Jump from one mutated gene to the next by a geometric draw, which skips all the others."""
    stream, gene, mean_gap = np.full(1, seed, np.uint64), -1, -1 / log1p(-min(rate, 1.0))
    while rate > 0:
        gene += 1 + int(min(-log(random_share(stream)) * mean_gap, len(genes)))
        if gene >= len(genes):
            return
        genes[gene] += mu + sigma * random_item(stream, noise)
