"""pycma, the reference CMA-ES."""

import cma
import numpy as np

from peers.numpy_network import Fitness


def least_errors(
    fitness: Fitness,
    start: np.ndarray,
    sigma: float,
    population: int,
    generations: int,
    seed: int,
    **options: object,
) -> np.ndarray:
    """Return the least error so far after each generation."""
    options |= {"popsize": population, "seed": seed + 1, "verbose": -9}  # It takes 0 for no seed.
    strategy = cma.CMAEvolutionStrategy(start, sigma, options)
    errors = []
    for _ in range(generations):
        genomes = strategy.ask()
        strategy.tell(genomes, fitness(np.array(genomes, np.float32)).tolist())
        errors.append(strategy.best.f)
    return np.array(errors)
