"""DEAP's `eaSimple`: plain, and tuned with a cheap `clone` and one call for a generation."""

import random
from collections.abc import Callable
from typing import Any

import numpy as np
from deap import algorithms, base, creator, tools
from workloads import Run, Workload

from peers.numpy_network import Fitness

creator.create("LeastError", base.Fitness, weights=(-1.0,))
creator.create("ListGenome", list, fitness=creator.LeastError)
creator.create("ArrayGenome", np.ndarray, fitness=creator.LeastError)


def clone(individual: Any) -> Any:
    twin = individual.copy()
    twin.fitness = creator.LeastError()
    twin.fitness.wvalues = individual.fitness.wvalues
    return twin


def numpy_toolbox(fitness: Fitness) -> base.Toolbox:
    def score_all(_evaluate: object, individuals: list) -> list[tuple[float]]:
        genomes = np.array(individuals, np.float32)
        return [(error,) for error in fitness(genomes).tolist()] if individuals else []

    toolbox = base.Toolbox()
    toolbox.register("evaluate", lambda individual: score_all(None, [individual])[0])
    toolbox.register("map", score_all)
    toolbox.register("clone", clone)
    return toolbox


def evolve(
    toolbox: base.Toolbox, population: list, generations: int, seed: int = 0, **rates: float
) -> Run:
    random.seed(seed)
    statistics = tools.Statistics(lambda individual: individual.fitness.values[0])
    statistics.register("best", min)
    _, log = algorithms.eaSimple(
        population, toolbox, ngen=generations, stats=statistics, verbose=False, **rates
    )
    return Run(sum(log.select("nevals")), min(log.select("best")))


def plain_ga(work: Workload, fitness: Fitness) -> Callable[..., Run]:
    """As DEAP's tutorial writes it, on lists, with the operators and rates of `ga-classic`."""
    toolbox = base.Toolbox()
    toolbox.register("evaluate", lambda genes: tuple(fitness([genes]).tolist()))
    toolbox.register("select", tools.selTournament, tournsize=3)
    toolbox.register("mate", tools.cxTwoPoint)
    toolbox.register("mutate", tools.mutGaussian, mu=0, sigma=0.3, indpb=0.05)

    def run(generations: int, seed: int = 0) -> Run:
        population = list(map(creator.ListGenome, work.genomes(seed).tolist()))
        return evolve(toolbox, population, generations, seed, cxpb=0.7, mutpb=0.5)

    return run


def ga(work: Workload, fitness: Fitness) -> Callable[..., Run]:
    """Blend crossover and Gaussian mutation in numpy, since the stock ones loop in Python."""

    def run(generations: int, seed: int = 0) -> Run:
        rng = np.random.default_rng(seed)

        def blend(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            shift = 2 * rng.random(work.n_genes, np.float32) - 0.5
            shift *= second - first
            first += shift
            second -= shift
            return first, second

        def mutate(individual: np.ndarray) -> tuple[np.ndarray]:
            genes = rng.integers(work.n_genes, size=rng.binomial(work.n_genes, 0.03))
            individual[genes] += rng.normal(0, 0.5, len(genes))
            return (individual,)

        toolbox = numpy_toolbox(fitness)
        toolbox.register("select", tools.selTournament, tournsize=8)
        toolbox.register("mate", blend)
        toolbox.register("mutate", mutate)
        population = [creator.ArrayGenome(genome) for genome in work.genomes(seed)]
        return evolve(toolbox, population, generations, seed, cxpb=0.9, mutpb=1.0)

    return run
