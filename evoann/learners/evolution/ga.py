"""An elitist genetic algorithm on a DEAP toolbox."""

from math import sqrt
from typing import ClassVar

import numpy as np
from deap import base
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from evoann.compute.random import new_stream
from evoann.errors import InputError
from evoann.learners.evolution import operators, stock
from evoann.learners.evolution.noise import noise_table
from evoann.learners.evolution.stock import Operator, resolve_operator
from evoann.learners.fields import Decay, Population, Share
from evoann.settings import settings
from evoann.training.learner import Family, Learner, Search
from evoann.training.objective import Objective

_SUCCESS_RATE, _PACE, _GROWTH = 0.1, 0.02, 2.0
# Threshold units and counting losses do not notice a small mutation.
_STEPPED_SCALE = 4.0
_SETTINGS_OF_OUR_OPERATORS = {
    "select": {"tournament"},
    "mate": {"inheritance", "leap", "momentum"},
    "mutate": {"mutation_rate", "mutation_step"},
}


class GASearch(Search):
    """Each generation keeps the elite, and replaces the rest with selected parents' children."""

    population: np.ndarray

    def __init__(self, learner: "GA", objective: Objective, rng: np.random.Generator) -> None:
        super().__init__(learner, objective, rng)
        self.population = self.first_population(learner.population)
        self.n_elite = min(
            max(round(learner.elite * learner.population), 1), learner.population - 1
        )
        self.step_size = learner.mutation_step * (
            _STEPPED_SCALE if objective.is_piecewise_constant else 1
        )
        may_be_stepped = callable(objective.loss) and not objective.is_piecewise_constant
        self.longest_step = _GROWTH * self.step_size * (_STEPPED_SCALE if may_be_stepped else 1)
        self.stream = new_stream(rng)
        self.course, self.is_founded = np.zeros((3, objective.n_genes), np.float32), False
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
        successors, successor_losses = np.empty_like(population), np.empty_like(losses)
        operators.keep_elite(population, losses, n_elite, successors, successor_losses)
        children, parents = successors[n_elite:], toolbox.select(population, losses, 2 * count)
        mothers = parents[:count]
        toolbox.mate(children, population, mothers, parents[count:])
        toolbox.mutate(children)
        successor_losses[n_elite:] = child_losses = toolbox.evaluate(children)
        successes = int(np.count_nonzero(child_losses <= losses[mothers]))
        surplus = successes / count - _SUCCESS_RATE
        self.step_size = operators.adapted_step(self.step_size, surplus, _PACE, self.longest_step)
        self.population, self.losses = successors, successor_losses

    def _tournament(self, population: np.ndarray, losses: np.ndarray, count: int) -> np.ndarray:
        return operators.tournament(losses, count, self.learner.tournament, self.stream)

    def _blend(
        self, children: np.ndarray, population: np.ndarray, mothers: np.ndarray, fathers: np.ndarray
    ) -> None:
        learner, bounds = self.learner, self.objective.architecture.unit_bounds
        if not self.is_founded:
            # Unrelated networks give their units different roles, and blend into nonsense.
            children[:], self.is_founded = self.best, True
            return
        gain = learner.leap * sqrt(len(children))
        operators.follow_selection(
            population,
            self.n_elite,
            mothers,
            fathers,
            gain,
            learner.momentum,
            self.course,
        )
        operators.blend_units(
            children, population, mothers, fathers, bounds, learner.crossover_rate,
            learner.inheritance, self.course, self.stream,
        )  # fmt: skip

    def _mutate(self, children: np.ndarray) -> None:
        bounds, noise = self.objective.architecture.unit_bounds, noise_table(children.shape[1])
        rate = self.learner.mutation_rate
        operators.mutate_units(children, bounds, rate, self.step_size, noise, self.stream)


@settings
class GA(Learner):
    """Tournaments, unit-wise blend crossover, and unit-wise mutation with an adaptive step."""

    name: ClassVar[str] = "ga"
    family: ClassVar[Family] = "evolution"
    search: ClassVar = GASearch
    tuning_space: ClassVar = {
        "population": (15, 25, 50, 100),
        "tournament": (3, 5, 8),
        "mutation_step": (0.15, 0.3, 0.6),
        "momentum": (0.0, 0.8, 0.92),
    }

    population: Population = 25
    elite: Decay = 0.01
    """The share of the population that survives unchanged: at least one genome."""
    tournament: PositiveInt = 5
    """Genomes that compete for each place as a parent."""
    crossover_rate: Share = 1.0
    """The chance that a litter has two parents, not one."""
    inheritance: Share = 0.25
    """How much a child takes from its own parents. The rest is the population's mean."""
    leap: NonNegativeFloat = 0.6
    """How far children go on in the direction that selection favoured."""
    momentum: Decay = 0.92
    """How long earlier generations' directions are remembered."""
    mutation_rate: Share = 0.0
    """Each unit's chance of mutating. One unit of every child always does."""
    mutation_step: PositiveFloat = 0.3
    """The length of a unit's first mutations. Four times this for a stepped loss."""
    select: Operator | None = None
    mate: Operator | None = None
    mutate: Operator | None = None
    """DEAP-style operators to use in place of ours."""

    def __post_init__(self) -> None:
        for slot, unused in _SETTINGS_OF_OUR_OPERATORS.items():
            if not (operator := getattr(self, slot)):
                continue
            resolve_operator(slot, operator)
            for name in self.changes().keys() & unused:
                raise InputError(
                    f"{name} is a setting of evoann's own {slot} operator, now replaced. "
                    f"Give yours its own arguments: {slot}={{'name': ..., 'argument': ...}}."
                )
            space = {name: x for name, x in self.tuning_space.items() if name not in unused}
            vars(self)["tuning_space"] = space
