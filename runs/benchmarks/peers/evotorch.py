"""EvoTorch's elitist GA on a vectorised fitness, batched in the chunk size that runs fastest."""

import logging
from collections.abc import Callable
from functools import cache, partial

import measure
import torch
from evotorch import Problem
from evotorch.algorithms import GeneticAlgorithm
from evotorch.operators import GaussianMutation, SimulatedBinaryCrossOver
from workloads import Run, Workload

logging.getLogger("evotorch").setLevel(logging.WARNING)


@cache
def fitness(work: Workload) -> Callable[[torch.Tensor], torch.Tensor]:
    inputs, targets = (torch.tensor(rows.T.copy()) for rows in (work.inputs, work.targets))

    def errors(genomes: torch.Tensor) -> torch.Tensor:
        signal = inputs.expand(len(genomes), -1, -1)
        for weights, biases in work.layers(genomes):
            signal = torch.baddbmm(biases, weights, signal).sigmoid_()
        return signal.sub_(targets).square_().mean((1, 2))

    def chunked(size: int, genomes: torch.Tensor) -> torch.Tensor:
        # EvoTorch's read-only tensors pay for a Python hook on every operation.
        return torch.cat([errors(chunk) for chunk in genomes.clone().split(size)])

    forms = [partial(chunked, size) for size in (2, 16, work.population)]
    return measure.quickest(forms, torch.tensor(work.genomes()))


def ga(work: Workload) -> Callable[..., Run]:
    errors = fitness(work)

    def run(generations: int, seed: int = 0) -> Run:
        counts = []

        def evaluate(genomes: torch.Tensor) -> torch.Tensor:
            counts.append(len(genomes))
            return errors(genomes)

        problem = Problem(
            "min",
            evaluate,
            solution_length=work.n_genes,
            initial_bounds=(-1, 1),
            vectorized=True,
            store_solution_stats=False,
            seed=seed,
        )
        operators = [
            SimulatedBinaryCrossOver(problem, tournament_size=8, eta=8),
            GaussianMutation(problem, stdev=0.5, mutation_probability=0.03),
        ]
        search = GeneticAlgorithm(
            problem, operators=operators, popsize=work.population, re_evaluate=False
        )
        search.population.set_values(torch.tensor(work.genomes(seed)))
        search.run(generations)
        return Run(sum(counts), float(search.population.evals.min()))

    return run
