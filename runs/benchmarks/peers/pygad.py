"""PyGAD with a batch fitness. It mutates gene by gene in Python, so few genes mutate."""

from collections.abc import Callable

import numpy as np
import pygad
from workloads import Run, Workload

from peers.numpy_network import Fitness


def ga(work: Workload, fitness: Fitness) -> Callable[..., Run]:
    def run(generations: int, seed: int = 0) -> Run:
        errors = []

        def evaluate(_search: pygad.GA, genomes: np.ndarray, _indices: list[int]) -> np.ndarray:
            errors.append(fitness(genomes))
            return -errors[-1].astype(float)

        pygad.GA(
            num_generations=generations,
            num_parents_mating=max(4, work.population // 10),
            fitness_func=evaluate,
            fitness_batch_size=work.population,
            initial_population=work.genomes(seed),
            crossover_type="uniform",
            mutation_num_genes=5,
            random_mutation_min_val=-1.5,
            random_mutation_max_val=1.5,
            random_seed=seed,
            suppress_warnings=True,
        ).run()
        seen = np.concatenate(errors)
        return Run(len(seen), seen.min())

    return run
