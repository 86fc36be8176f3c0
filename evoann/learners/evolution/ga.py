"""An elitist genetic algorithm on a DEAP toolbox."""

from typing import ClassVar

import numpy as np
from deap import base
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from evoann.learners.evolution import operators, stock
from evoann.learners.evolution.noise import noise_table
from evoann.learners.evolution.stock import Operator, resolve_operator
from evoann.learners.fields import Decay, Population, PositiveShare, Share
from evoann.network.kernels.random import new_stream
from evoann.settings import settings
from evoann.training.learner import Learner, Search
from evoann.training.objective import Objective


class GASearch(Search):
    """Each generation keeps the elite, and replaces the rest with selected parents' children."""

    population: np.ndarray

    def __init__(self, learner: "GA", objective: Objective, rng: np.random.Generator) -> None:
        super().__init__(learner, objective, rng)
        self.population = self.first_population(learner.population)
        self.n_elite = min(
            max(round(learner.elite * learner.population), 1), learner.population - 1
        )
        self.stream, self.step_size = new_stream(rng), learner.mutation_step
        self.toolbox = toolbox = base.Toolbox()
        toolbox.register("evaluate", self.evaluate)
        toolbox.register("select", self._tournament)
        toolbox.register("mate", self._blend)
        toolbox.register("mutate", self._mutate)
        if learner.select:
            select = resolve_operator("select", learner.select)
            toolbox.register("select", stock.select_with, select, rng)
        if learner.mate:
            mate = resolve_operator("mate", learner.mate)
            toolbox.register("mate", stock.mate_with, mate, rng, learner.crossover_rate)
        if learner.mutate:
            mutate = resolve_operator("mutate", learner.mutate)
            toolbox.register("mutate", stock.mutate_with, mutate, rng)

    def step(self) -> None:
        toolbox, population, losses = self.toolbox, self.population, self.losses
        if losses is None:
            self.losses = toolbox.evaluate(population)
            return
        n_elite, count = self.n_elite, len(population) - self.n_elite
        elite, successors = losses.argsort(kind="stable")[:n_elite], np.empty_like(population)
        successors[:n_elite], children = population[elite], successors[n_elite:]
        parents = toolbox.select(population, losses, 2 * count)
        toolbox.mate(children, population, parents[:count], parents[count:])
        toolbox.mutate(children)
        child_losses = toolbox.evaluate(children)
        success = np.count_nonzero(child_losses <= losses[parents[:count]]) / count
        self.step_size = operators.adapted_step(
            self.step_size, success, self.learner.success_rate, 1.0
        )
        self.population, self.losses = successors, np.concatenate([losses[elite], child_losses])

    def _tournament(self, population: np.ndarray, losses: np.ndarray, count: int) -> np.ndarray:
        return operators.tournament(losses, count, self.learner.tournament, self.stream)

    def _blend(self, *family: np.ndarray) -> None:
        learner, bounds = self.learner, self.objective.architecture.unit_bounds
        operators.blend_units(*family, bounds, learner.crossover_rate, learner.blend, self.stream)

    def _mutate(self, children: np.ndarray) -> None:
        bounds, noise = self.objective.architecture.unit_bounds, noise_table(children.shape[1])
        rate = self.learner.mutation_rate
        operators.mutate_units(children, bounds, rate, self.step_size, noise, self.stream)


@settings
class GA(Learner):
    """Tournaments, unit-wise blend crossover, and unit-wise mutation with an adaptive step."""

    name: ClassVar[str] = "ga"
    family: ClassVar = "evolution"
    search: ClassVar = GASearch
    tuning_space: ClassVar = {
        "population": (25, 50, 100, 200),
        "tournament": (3, 6, 12),
        "mutation_rate": (0.1, 0.3, 1.0),
    }

    population: Population = 50
    elite: Decay = 0.02
    """The share of the population that survives unchanged: at least one genome."""
    tournament: PositiveInt = 6
    """Genomes that compete for each place as a parent."""
    crossover_rate: Share = 1.0
    blend: NonNegativeFloat = 0.5
    """How far from midway between its parents a unit may lie. 0.5 just reaches them."""
    mutation_rate: Share = 0.3
    """Each unit's chance of mutating. One unit of every child always does."""
    mutation_step: PositiveFloat = 0.5
    """The length of a unit's first mutations. It then adapts."""
    success_rate: PositiveShare = 0.2
    """The share of children that should do as well as their parent. The step adapts to keep it."""
    select: Operator | None = None
    mate: Operator | None = None
    mutate: Operator | None = None
    """DEAP-style operators to use in place of ours."""

    def __post_init__(self) -> None:
        for slot in ("select", "mate", "mutate"):
            if operator := getattr(self, slot):
                resolve_operator(slot, operator)
