"""A DEAP toolbox on our networks and kernel, for DEAP's own loops."""

from collections.abc import Callable, Iterable, Sequence
from struct import Struct
from typing import Any

import numpy as np
from deap import base, tools

from evoann.errors import InputError
from evoann.learners.evolution.cma import CMA
from evoann.learners.evolution.es import ES
from evoann.learners.evolution.individuals import Individual
from evoann.learners.evolution.stock import resolve_operator
from evoann.training.objective import Objective


def make_toolbox(
    objective: Objective, strategy: ES | CMA | None = None, seed: int | None = 0
) -> base.Toolbox:
    """A toolbox for `eaSimple`, `eaMuPlusLambda` or, given a `strategy`, `eaGenerateUpdate`.

    Individuals are lists with a fitness that minimises the loss. `map(evaluate, individuals)`
    scores them all in one call of the kernel. `select`, `mate` and `mutate` hold stock operators,
    which draw from the global `random` as they always do. Register others in their place.
    """
    rng, toolbox = np.random.default_rng(seed), base.Toolbox()

    def evaluate(individual: Sequence[float]) -> tuple[float]:
        return map_(evaluate, [individual])[0]

    def map_(function: Callable[..., Any], *iterables: Iterable[Any]) -> list[Any]:
        if getattr(function, "func", function) is not evaluate:
            return list(map(function, *iterables))
        genomes = _matrix(list(iterables[0]), objective.n_genes)
        return [(loss,) for loss in objective.evaluate(genomes).tolist()]

    toolbox.register("evaluate", evaluate)
    toolbox.register("map", map_)
    toolbox.register("clone", Individual.__deepcopy__)
    toolbox.register(
        "individual", lambda: Individual(objective.initial_genomes(rng, 1)[0].tolist())
    )
    toolbox.register("population", tools.initRepeat, list, toolbox.individual)
    for slot, name in {
        "select": "selTournament",
        "mate": "cxTwoPoint",
        "mutate": "mutGaussian",
    }.items():
        toolbox.register(slot, resolve_operator(slot, name))
    if strategy:
        start = objective.initial_genomes(rng, 1)[0]
        _register_strategy(toolbox, strategy.strategy(objective, start, rng))
    return toolbox


def _matrix(individuals: list[Sequence[float]], n_genes: int) -> np.ndarray:
    if any(len(individual) != n_genes for individual in individuals):
        raise InputError(f"Every individual must keep the network's {n_genes} genes.")
    # Packing is three times as fast as numpy's conversion of lists.
    pack = Struct(f"{n_genes}d").pack
    rows = [np.frombuffer(pack(*one)) if isinstance(one, list) else one for one in individuals]
    return np.array(rows, np.float32).reshape(-1, n_genes)


def _register_strategy(toolbox: base.Toolbox, strategy: Any) -> None:
    generated: list[Individual] = []

    def generate() -> list[Individual]:
        generated[:] = map(Individual, strategy.generate().tolist())
        return list(generated)

    def update(population: list[Individual]) -> None:
        # The strategy needs the order of generation, and a caller may have sorted its list.
        losses = np.array([individual.fitness.values[0] for individual in generated])
        strategy.update(np.array(generated), losses)

    toolbox.register("generate", generate)
    toolbox.register("update", update)
