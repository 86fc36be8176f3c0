"""DEAP's stock operators and users' own: found by name, and applied to a whole population."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from inspect import signature
from typing import Any

import numpy as np
from deap import tools

from evoann.errors import InputError, unknown_name
from evoann.learners.evolution.individuals import (
    Individual,
    global_random_from,
    scored_individuals,
)

Operator = str | dict[str, Any] | Callable[..., Any]
"""A name, a table of `name` and keyword arguments, or a function in DEAP's convention."""

OPERATORS: dict[str, Callable[..., Any]] = {}
"""Users' operators, by name."""

_BOUNDED = {"eta": 20.0, "low": -10.0, "up": 10.0}
STOCK: dict[str, dict[str, dict[str, Any]]] = {
    "select": {
        "selTournament": {"tournsize": 3},
        "selDoubleTournament": {"fitness_size": 3, "parsimony_size": 1, "fitness_first": True},
        "selRoulette": {},
        "selStochasticUniversalSampling": {},
        "selBest": {},
        "selRandom": {},
        "selLexicase": {},
        "selEpsilonLexicase": {"epsilon": 0.01},
        "selAutomaticEpsilonLexicase": {},
        "selNSGA2": {},
        "selSPEA2": {},
    },
    "mate": {
        "cxOnePoint": {},
        "cxTwoPoint": {},
        "cxUniform": {"indpb": 0.5},
        "cxBlend": {"alpha": 0.5},
        "cxSimulatedBinary": {"eta": 5.0},
        "cxSimulatedBinaryBounded": _BOUNDED,
    },
    "mutate": {
        "mutGaussian": {"mu": 0.0, "sigma": 0.2, "indpb": 0.1},
        "mutPolynomialBounded": {**_BOUNDED, "indpb": 0.02},
        "mutShuffleIndexes": {"indpb": 0.02},
        "mutInversion": {},
    },
}
"""The operators of `deap.tools` that suit each slot, with default arguments."""

_UNSUITED = {
    "cxMessyOnePoint": "changes a genome's length",
    "selWorst": "favours the highest error",
    **dict.fromkeys(
        ("cxESBlend", "cxESTwoPoint", "mutESLogNormal"),
        "needs strategy genes, which these genomes lack (the learner es has its own)",
    ),
    **dict.fromkeys(
        ("cxOrdered", "cxPartialyMatched", "cxUniformPartialyMatched"), "is for permutations"
    ),
    **dict.fromkeys(("mutFlipBit", "mutUniformInt"), "is for whole-number genes"),
    **dict.fromkeys(("selNSGA3", "selTournamentDCD"), "needs several objectives"),
}
_POSITIONAL_ARGUMENTS = {"select": 2, "mate": 2, "mutate": 1}


def register_operator(name: str, function: Callable[..., Any]) -> None:
    """Make your own operator available by name to `GA`, and so to study files."""
    if hasattr(tools, name):
        raise InputError(f"{name!r} is one of DEAP's names. Give your operator another.")
    OPERATORS[name] = function


def resolve_operator(slot: str, operator: Operator) -> "partial[Any]":
    """The function that `operator` stands for, with all but its individuals filled in."""
    arguments = dict(operator) if isinstance(operator, dict) else {"name": operator}
    wanted = arguments.pop("name", None)
    name: Any = wanted
    if callable(wanted):
        wanted = partial(wanted)
        name = wanted.func.__name__ if wanted.func in vars(tools).values() else None
    if name in _UNSUITED:
        raise InputError(f"{name} {_UNSUITED[name]}. For {slot}, use: {', '.join(STOCK[slot])}.")
    if (name or not callable(wanted)) and name not in STOCK[slot] and name not in OPERATORS:
        raise unknown_name(f"{slot} operator", name, [*STOCK[slot], *OPERATORS])
    if not callable(wanted):
        wanted = partial(OPERATORS.get(name) or getattr(tools, name))
    function = partial(wanted, **{**STOCK[slot].get(name, {}), **wanted.keywords, **arguments})
    try:
        needed = [None] * _POSITIONAL_ARGUMENTS[slot]
        signature(function.func).bind(*function.args, *needed, **function.keywords)
    except TypeError as fault:
        raise InputError(f"The {slot} operator's arguments do not fit: {fault}.") from None
    return function


def select_with(
    select: "partial[Any]",
    rng: np.random.Generator,
    population: np.ndarray,
    losses: np.ndarray,
    count: int,
) -> np.ndarray:
    """The positions of `count` parents, in random order."""
    individuals = scored_individuals(population, losses)
    positions = {id(individual): i for i, individual in enumerate(individuals)}
    # Half a population at a time, so that operators that only rank still leave the worst out.
    half, chosen = len(individuals) // 2, []
    with _applying(select, rng):
        for _ in range(0, count, half):
            chosen += [positions.get(id(one)) for one in select(list(individuals), half)]
    if len(chosen) < count or None in chosen:
        raise InputError("A select operator must return k of the individuals that it was given.")
    return rng.permutation(np.array(chosen))[:count]


def mate_with(
    mate: "partial[Any]",
    rng: np.random.Generator,
    rate: float,
    children: np.ndarray,
    population: np.ndarray,
    mothers: np.ndarray,
    fathers: np.ndarray,
) -> None:
    """Fill `children`, two from each pair of parents."""
    pairs = (len(children) + 1) // 2
    parents = population[np.column_stack([mothers[:pairs], fathers[:pairs]]).ravel()]
    brood = _individuals(mate, parents)
    with _applying(mate, rng):
        for i in 2 * np.flatnonzero(rng.random(pairs) < rate):
            brood[i], brood[i + 1] = _returned("mate", mate(brood[i], brood[i + 1]), 2, parents)
    children[:] = brood[: len(children)]


def mutate_with(mutate: "partial[Any]", rng: np.random.Generator, children: np.ndarray) -> None:
    brood = _individuals(mutate, children)
    with _applying(mutate, rng):
        children[:] = [_returned("mutate", mutate(one), 1, children)[0] for one in brood]


@contextmanager
def _applying(operator: "partial[Any]", rng: np.random.Generator) -> Iterator[None]:
    """A stock operator that fails was given bad arguments. A user's own keeps its traceback."""
    try:
        with global_random_from(rng):
            yield
    except (ArithmeticError, LookupError, TypeError, ValueError) as fault:
        if isinstance(fault, InputError) or operator.func not in vars(tools).values():
            raise
        raise InputError(
            f"{operator.func.__name__} failed with {operator.keywords}: {fault}. "
            "Check its arguments, and that the network has enough weights for it."
        ) from None


def _individuals(operator: "partial[Any]", genomes: np.ndarray) -> list[Individual]:
    if {"low", "up"} <= operator.keywords.keys():
        # The bounded operators take roots of negative numbers for genes outside their bounds.
        genomes = genomes.astype(float).clip(operator.keywords["low"], operator.keywords["up"])
    return [Individual(genes) for genes in genomes.tolist()]


def _returned(slot: str, result: Any, count: int, like: np.ndarray) -> Any:
    is_tuple = isinstance(result, tuple | list) and len(result) == count
    if not is_tuple or any(
        not hasattr(one, "__len__") or len(one) != like.shape[1] for one in result
    ):
        raise InputError(
            f"A {slot} operator must return a tuple of {count} individual(s) of unchanged length."
        )
    return result
