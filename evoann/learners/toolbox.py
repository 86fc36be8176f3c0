"""A DEAP toolbox on any problem, for DEAP's own loops."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from deap import base, tools

from evoann.errors import InputError
from evoann.learners.evolution.individuals import Individual, genomes_of
from evoann.learners.evolution.mutation import mutate_gaussian
from evoann.learners.evolution.stock import STOCK
from evoann.training.learner import Learner
from evoann.training.problem import Problem
from evoann.training.search import Search, check_asks_and_tells

__all__ = ["Individual", "make_toolbox", "mutate_gaussian"]


def make_toolbox(
    objective: Problem, strategy: Learner | None = None, seed: int | None = 0
) -> base.Toolbox:
    """Make a toolbox for DEAP's own loops: `eaSimple`, `eaMuPlusLambda` or `eaGenerateUpdate`.

    Individuals are arrays with a fitness that minimises the loss. `map(evaluate, individuals)`
    scores them all in one call of the kernel. `select`, `mate` and `mutate` hold the operators of
    `ga-classic`, which draw from the global `random`. Register others in their place.

    Parameters
    ----------
    objective : Problem
        What the individuals are scored on.
    strategy : Learner, optional
        A learner such as ``CMA()`` or ``ES()``, which then supplies `generate` and `update`.
    seed : int, default 0
        Seeds the first individuals and the strategy.

    Returns
    -------
    deap.base.Toolbox
    """
    rng, toolbox, encoding = np.random.default_rng(seed), base.Toolbox(), objective.encoding

    def evaluate(individual: Sequence[float]) -> tuple[float]:
        return map_(evaluate, [individual])[0]

    def map_(function: Callable[..., Any], *iterables: Iterable[Any]) -> list[Any]:
        if getattr(function, "func", function) is not evaluate:
            return list(map(function, *iterables))
        if not (individuals := list(iterables[0])):
            return []
        if set(map(len, individuals)) != {encoding.n_genes}:
            raise InputError(f"Every individual must keep all {encoding.n_genes} genes.")
        return list(zip(objective.evaluate(genomes_of(individuals, encoding.dtype)).tolist()))

    toolbox.register("evaluate", evaluate)
    toolbox.register("map", map_)
    toolbox.register("clone", Individual.__deepcopy__)
    toolbox.register("individual", lambda: Individual.of(encoding.initial_genomes(rng, 2)[1]))
    toolbox.register("population", tools.initRepeat, list, toolbox.individual)
    toolbox.register("select", tools.selTournament, **STOCK["select"]["selTournament"])
    toolbox.register("mate", tools.cxTwoPoint)
    toolbox.register("mutate", mutate_gaussian, **STOCK["mutate"]["mutGaussian"])
    if strategy:
        check_asks_and_tells(strategy)
        _register_search(toolbox, strategy.search(strategy, objective, rng))
    return toolbox


def _register_search(toolbox: base.Toolbox, search: Search) -> None:
    generated: list[Any] = []

    def generate() -> list[Individual]:
        genomes = search.generate()
        generated[:] = genomes, list(map(Individual.of, genomes))
        return list(generated[1])

    def update(population: list[Individual]) -> None:
        # Use the individuals in the order they were generated: DEAP may have sorted `population`.
        genomes, individuals = generated
        search.tell(genomes, np.array([one.fitness.values[0] for one in individuals]))

    toolbox.register("generate", generate)
    toolbox.register("update", update)
