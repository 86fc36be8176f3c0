"""The textbook genetic algorithm, on DEAP's individuals, operators and variation."""

from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar

import numpy as np
from deap import algorithms, base, tools
from pydantic import PositiveFloat, PositiveInt

from evoann.learners.evolution.individuals import Individual, genomes_of
from evoann.learners.evolution.mutation import mutate_gaussian
from evoann.learners.evolution.stock import OperatorSlots, Slots
from evoann.learners.fields import Population, PositiveShare, Share
from evoann.settings import settings
from evoann.training.problem import Problem
from evoann.training.search import Search, State


class ClassicSearch(Search[Problem]):
    """One generation of DEAP's `eaSimple` in each step, with the hall of fame as the elite."""

    def __init__(self, learner: "ClassicGA", objective: Problem, rng: np.random.Generator) -> None:
        super().__init__(learner, objective, rng)
        self.slots = slots = Slots(learner, objective, rng)
        genomes = self.first_population(learner.population)
        slots.confine(genomes)
        self.individuals = list(map(Individual.of, genomes))
        self.unscored: list[Individual] = []
        self.fame = tools.HallOfFame(min(learner.elite, learner.population - 1))
        self.toolbox = toolbox = base.Toolbox()
        toolbox.register("clone", Individual.__deepcopy__)
        toolbox.register(
            "select", tools.selTournament, tournsize=learner.tournament, fit_attr="fitness.wvalues"
        )
        # Two-point crossover needs at least two genes.
        toolbox.register("mate", tools.cxTwoPoint if len(self.best) > 1 else _unchanged)
        toolbox.register(
            "mutate", mutate_gaussian, mu=0, sigma=learner.mutation_step, indpb=learner.gene_rate
        )
        for slot in slots.operators.keys() - {"select"}:
            toolbox.register(slot, partial(slots.vary, slot))

    @property
    def population(self) -> np.ndarray:  # type: ignore[override]
        return genomes_of(self.individuals, self.best.dtype)

    @property
    def losses(self) -> np.ndarray:  # type: ignore[override]
        return np.array([one.fitness.values or (np.inf,) for one in self.individuals])[:, 0]

    def generate(self) -> np.ndarray:
        self.offspring = self._breed() if self.fame else self.individuals
        if self.objective.traits.is_noisy:  # All are scored again, so that luck does not last.
            self.unscored = self.offspring
        elif self.objective.traits.has_cheap_losses:
            self.unscored = [child for child in self.offspring if not child.fitness.wvalues]
        else:
            self.unscored = self._new_children()
        return genomes_of(self.unscored, self.best.dtype).reshape(-1, len(self.best))

    def update(self, genomes: np.ndarray, losses: np.ndarray) -> None:
        for individual, loss in zip(self.unscored, losses.tolist(), strict=True):
            individual.fitness.values = (loss,)
        self.individuals = self.offspring
        if self.objective.traits.is_noisy:
            self.fame.clear()
        contenders = losses.argsort(kind="stable")[: self.fame.maxsize]
        self.fame.update([self.unscored[at] for at in contenders])

    def _new_children(self) -> list[Individual]:
        """The offspring that need a loss.

        DEAP discards a child's fitness whenever an operator ran, even if no gene changed. Here a
        child that equals a sibling, or a member of the last generation, shares that one's fitness.
        """
        stride = 1 + len(self.best) // 64  # Hashing every gene of a long genome would be slow.
        seen, new = {one[::stride].tobytes(): one for one in self.individuals}, []
        for child in self.offspring:
            if not child.fitness.wvalues:
                twin = seen.setdefault(child[::stride].tobytes(), child)
                if twin is not child and twin.tobytes() == child.tobytes():
                    child.fitness = twin.fitness
                else:
                    new.append(child)
        return new

    def _breed(self) -> list[Individual]:
        learner, count = self.learner, len(self.individuals) - len(self.fame)
        with self.slots.seeded():
            if learner.select:
                chosen = self.slots.select(self.population, self.losses, count)
                parents = [self.individuals[at] for at in chosen]
            else:
                parents = self.toolbox.select(self.individuals, count)
            rates = learner.crossover_rate, learner.mutation_rate
            children = algorithms.varAnd(parents, self.toolbox, *rates)
        if self.slots.limits:
            for child in children:
                self.slots.confine(np.asarray(child))
        return [*self.fame, *children]

    def state(self) -> State:
        if not self.fame:
            return super().state() | {"population": self.population}
        fame = genomes_of(self.fame.items, self.best.dtype)
        fame_losses = np.array([one.fitness.values[0] for one in self.fame])
        members = {"population": self.population, "losses": self.losses}
        return super().state() | members | {"fame": fame, "fame_losses": fame_losses}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        super().restore({name: state[name] for name in ("best", "best_loss")})
        if "losses" in state:
            self.individuals = _scored(state["population"], state["losses"])
            fame = _scored(state["fame"], state["fame_losses"]) if "fame" in state else None
            # Of two with equal fitness, the hall of fame ranks the one added later first.
            self.fame.update((fame or self.individuals)[::-1])


def _scored(genomes: np.ndarray, losses: np.ndarray) -> list[Individual]:
    individuals = list(map(Individual.of, genomes))
    for individual, loss in zip(individuals, losses.tolist(), strict=True):
        individual.fitness.values = (loss,)
    return individuals


def _unchanged(*parents: Any) -> tuple[Any, ...]:
    return parents


@settings
class ClassicGA(OperatorSlots):
    """The textbook genetic algorithm, built from DEAP's operators.

    Parents are chosen by tournaments (`selTournament`). Pairs of them exchange a stretch of genes
    (`cxTwoPoint`), and children get Gaussian mutations. The best genomes found so far join every
    generation unchanged. A child that equals a genome of the last generation is not scored again,
    except on a table or if the loss is noisy. Each of the three operators can be replaced by
    another in DEAP's convention.

    Examples
    --------
    >>> import evoann
    >>> from evoann.learners import ClassicGA
    >>> learner = ClassicGA(population=20, gene_rate=0.5, mate="cxBlend")
    >>> result = evoann.minimize(lambda x: ((x - 3) ** 2).sum(), [0, 0], learner, budget=600)
    >>> result.fun < 0.01
    True
    """

    name: ClassVar = "ga-classic"
    family: ClassVar = "evolution"
    search: ClassVar = ClassicSearch
    tuning_space: ClassVar = {
        "population": (25, 50, 100),
        "mutation_step": (0.1, 0.3, 1.0),
        "gene_rate": (0.02, 0.05, 0.2),
    }
    own_operators: ClassVar = {
        "select": {"tournament"},
        "mate": set(),
        "mutate": {"gene_rate", "mutation_step"},
    }

    population: Population = 50
    """The number of genomes in a generation."""
    elite: PositiveInt = 2
    """How many of the best genomes found so far join every generation unchanged."""
    tournament: PositiveInt = 3
    """How many genomes, drawn at random, compete for each place as a parent."""
    crossover_rate: Share = 0.7
    """The probability that a pair of parents exchanges genes."""
    mutation_rate: PositiveShare = 0.5
    """The probability that a child mutates."""
    gene_rate: PositiveShare = 0.05
    """The probability that each gene changes, in a child that mutates."""
    mutation_step: PositiveFloat = 0.3
    """The standard deviation of the change to a gene."""
