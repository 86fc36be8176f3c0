"""DEAP's stock operators and users' own: how they are found by name, and applied in a GA."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from inspect import signature
from typing import Any, ClassVar, Self

import numpy as np
from deap import tools

from evoann.errors import InputError, unknown_name
from evoann.learners.evolution.individuals import (
    ListIndividual,
    case_individuals,
    scored_individuals,
)
from evoann.learners.evolution.seeding import global_random_from, own_random_from
from evoann.settings import settings
from evoann.training.learner import Learner
from evoann.training.problem import Problem
from evoann.training.protocols import CaseProblem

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
    **dict.fromkeys(
        ("selNSGA2", "selNSGA3", "selSPEA2", "selTournamentDCD"), "needs several objectives"
    ),
}
_USUAL = {"select": "selTournament", "mate": "cxTwoPoint", "mutate": "mutGaussian"}
_POSITIONAL_ARGUMENTS = {"select": 2, "mate": 2, "mutate": 1}
# Down-sampled lexicase selection (Hernandez et al., 2019) draws this many rows a generation.
_LEXICASE_CASES = 32


def register_operator(name: str, function: Callable[..., Any]) -> None:
    """Make a genetic operator of your own available by name, to `GA`, `ClassicGA` and study files.

    Parameters
    ----------
    name : str
        It must not be the name of one of DEAP's operators.
    function : callable
        A selection, crossover or mutation, called as DEAP calls its own.

    Examples
    --------
    >>> from evoann.learners import GA, register_operator
    >>> def negate_first(individual):
    ...     individual[0] = -individual[0]
    ...     return (individual,)
    >>> register_operator("negate-first", negate_first)
    >>> GA(mutate="negate-first").label
    'ga(mutate=negate-first)'
    """
    if hasattr(tools, name):
        raise InputError(f"{name!r} is one of DEAP's names. Give your operator another.")
    OPERATORS[name] = function


def resolve_operator(slot: str, operator: Operator) -> "partial[Any]":
    """The function that `operator` stands for, with every argument bound but the individuals."""
    arguments = dict(operator) if isinstance(operator, dict) else {"name": operator}
    wanted = arguments.pop("name", None)
    name: Any = wanted
    if callable(wanted):
        wanted = partial(wanted)
        name = wanted.func.__name__ if _is_stock(wanted) else None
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


@settings
class OperatorSlots(Learner):
    """A genetic algorithm whose operators may be replaced by any in DEAP's convention."""

    own_operators: ClassVar[dict[str, set[str]]]
    """For each slot, the settings that apply only to the learner's own operator."""

    select: Operator | None = None
    """Replaces the selection. Give a name from `deap.tools` such as "selRoulette", a dict of "name"
    and arguments, or a function that is called as DEAP calls its own."""
    mate: Operator | None = None
    """Replaces the crossover, in the same way: for example "cxBlend"."""
    mutate: Operator | None = None
    """Replaces the mutation, in the same way: for example {"name": "mutGaussian", "sigma": 0.1}."""

    def __post_init__(self) -> None:
        for slot, unused in self.own_operators.items():
            if not (operator := getattr(self, slot)):
                continue
            resolve_operator(slot, operator)
            if ignored := self.changes().keys() & unused:
                raise InputError(
                    f"{min(ignored)} is a setting of evoann's own {slot} operator, which you have "
                    "replaced. Give your operator its arguments as "
                    f"{slot}={{'name': ..., 'argument': ...}}."
                )
            space = {name: x for name, x in self.tuning_space.items() if name not in unused}
            vars(self)["tuning_space"] = space

    def with_settings(self, **values: Any) -> Self:
        """A validated copy with some settings changed.

        A key such as `mutate.sigma` sets an argument of that slot's operator. If the slot is empty,
        it gets DEAP's selTournament, cxTwoPoint or mutGaussian.
        """
        for key in [key for key in values if key.partition(".")[0] in STOCK and "." in key]:
            slot, _, argument = key.partition(".")
            operator = values.get(slot) or getattr(self, slot) or _USUAL[slot]
            named = operator if isinstance(operator, dict) else {"name": operator}
            values[slot] = named | {argument: values.pop(key)}
        return super().with_settings(**values)

    @property
    def needs(self) -> tuple[type[Problem], ...]:
        by_case = self.select and _is_lexicase(resolve_operator("select", self.select))
        return (*super().needs, CaseProblem) if by_case else super().needs


class Slots:
    """A learner's replaced operators, applied to arrays of genomes. They see lists of floats."""

    def __init__(self, learner: Any, objective: Problem, rng: np.random.Generator) -> None:
        self.objective, self.rng, self.crossover_rate = objective, rng, learner.crossover_rate
        given = {slot: getattr(learner, slot) for slot in STOCK}
        self.operators = {slot: resolve_operator(slot, x) for slot, x in given.items() if x}
        are_stock = all(map(_is_stock, self.operators.values()))
        self.seeded = partial(own_random_from if are_stock else global_random_from, rng)
        self.on_candidates: set[str] = set()
        """The slots whose operators are given the decoded point `x` instead of the genes."""
        self.limits: list[tuple[np.ndarray, np.ndarray]] = []
        """The genes that stand for each `low` and `up` that such an operator was given."""
        if objective.encoding.ranges:
            self._read_bounds(given)

    def _read_bounds(self, given: dict[str, Operator]) -> None:
        """Choose the operators that see `x`: the user's own, and those given `low` or `up`."""
        encoding = self.objective.encoding
        for slot in self.operators.keys() - {"select"}:
            chosen, keywords = given[slot], self.operators[slot].keywords
            named = chosen if isinstance(chosen, dict) else getattr(chosen, "keywords", {})
            is_bounded = "low" in named or "up" in named
            if is_bounded or not _is_stock(self.operators[slot]):
                self.on_candidates.add(slot)
            if is_bounded:
                low, up = (
                    encoding.encode(np.full(encoding.n_genes, keywords.get(end, default), float))
                    for end, default in (("low", -np.inf), ("up", np.inf))
                )
                self.limits.append((low, up))

    def confine(self, genomes: np.ndarray) -> None:
        """Clip `genomes` in place, so that every candidate keeps to the operators' bounds."""
        for low, up in self.limits:
            np.clip(genomes, low, up, out=genomes)

    def select(self, population: np.ndarray, losses: np.ndarray, count: int) -> np.ndarray:
        """The positions of `count` parents, in random order."""
        select, objective = self.operators["select"], self.objective
        if _is_lexicase(select) and isinstance(objective, CaseProblem):
            size = min(_LEXICASE_CASES, objective.n_cases)
            cases = self.rng.choice(objective.n_cases, size, replace=False)
            individuals = case_individuals(population, objective.case_errors(population, cases))
        else:
            individuals = scored_individuals(population, losses)
        positions = {id(individual): i for i, individual in enumerate(individuals)}
        # Select half a population at a time. Asked for all of it, selBest would drop nobody.
        half, chosen = len(individuals) // 2, []
        with self.seeded(), _naming_faults(select):
            for _ in range(0, count, half):
                chosen += [positions.get(id(one)) for one in select(list(individuals), half)]
        if len(chosen) < count or None in chosen:
            raise InputError(
                "A select operator must return k of the individuals that it was given."
            )
        return self.rng.permutation(np.array(chosen))[:count]

    def mate_all(self, children: np.ndarray, mothers: np.ndarray, fathers: np.ndarray) -> None:
        """Fill `children`, two from each pair of parents. All are (count, genes)."""
        pairs = (len(children) + 1) // 2
        offspring = np.stack([mothers[:pairs], fathers[:pairs]], axis=1)
        with self.seeded():
            for pair in np.flatnonzero(self.rng.random(pairs) < self.crossover_rate):
                self.vary("mate", *offspring[pair])
        children[:] = offspring.reshape(2 * pairs, -1)[: len(children)]

    def mutate_all(self, children: np.ndarray) -> None:
        with self.seeded():
            for child in children:
                self.vary("mutate", child)

    def vary(self, slot: str, *genomes: Any) -> tuple[Any, ...]:
        """Apply the operator in `slot` to `genomes`, in place. Returns them."""
        operator, views = self.operators[slot], [np.asarray(genome) for genome in genomes]
        encoding, is_decoded = self.objective.encoding, slot in self.on_candidates
        given = before = list(encoding.decode(np.array(views))) if is_decoded else views
        if {"low", "up"} <= operator.keywords.keys():
            # The bounded operators take roots of negative numbers for genes outside their bounds.
            low, up = operator.keywords["low"], operator.keywords["up"]
            given = [view.astype(float).clip(low, up) for view in before]
        with _naming_faults(operator):
            results = operator(*(ListIndividual(genes.tolist()) for genes in given))
        is_tuple = isinstance(results, tuple | list) and len(results) == len(views)
        if not is_tuple or any(np.shape(one) != views[0].shape for one in results):
            raise InputError(
                f"A {slot} operator must return a tuple of {len(views)} individual(s) of "
                "unchanged length."
            )
        for view, old, new in zip(views, before, results, strict=True):
            # Numbers that did not change keep their genes, which encoding them might round.
            view[:] = np.where(old == new, view, encoding.encode(new)) if is_decoded else new
        return genomes


def _is_stock(operator: "partial[Any]") -> bool:
    return operator.func in vars(tools).values()


def _is_lexicase(select: "partial[Any]") -> bool:
    return "lexicase" in getattr(select.func, "__name__", "").lower()


@contextmanager
def _naming_faults(operator: "partial[Any]") -> Iterator[None]:
    """A stock operator that fails was given bad arguments. A user's own keeps its traceback."""
    try:
        yield
    except (ArithmeticError, LookupError, TypeError, ValueError) as fault:
        if isinstance(fault, InputError) or not _is_stock(operator):
            raise
        raise InputError(
            f"{operator.func.__name__} failed with {operator.keywords}: {fault}. "
            "Check its arguments, and that the network has enough weights for it."
        ) from None
