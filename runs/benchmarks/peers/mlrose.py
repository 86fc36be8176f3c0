"""mlrose-ky's GA, on a custom fitness: its own `NeuralNetwork` minimises another loss."""

from collections.abc import Callable

import mlrose_ky
import numpy as np
from workloads import Run, Workload

from peers.numpy_network import Fitness


def ga(work: Workload, fitness: Fitness) -> Callable[..., Run]:
    def run(generations: int, seed: int = 0) -> Run:
        error = mlrose_ky.CustomFitness(
            lambda genome: float(fitness(genome[np.newaxis])[0]), problem_type="continuous"
        )
        problem = mlrose_ky.ContinuousOpt(
            work.n_genes, error, maximize=False, min_val=-4, max_val=4
        )
        _, least, _ = mlrose_ky.genetic_alg(
            problem,
            pop_size=work.population,
            mutation_prob=3 / work.n_genes,
            max_attempts=generations,
            max_iters=generations,
            random_state=seed + 1,  # It takes 0 for no seed.
        )
        return Run(problem.fitness_evaluations, least)

    return run
