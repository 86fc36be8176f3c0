"""A fast, local genetic algorithm with momentum. It is close to an evolution strategy."""

from math import sqrt
from typing import ClassVar

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from evoann.compute.random import new_stream
from evoann.learners.evolution import operators, stock
from evoann.learners.evolution.noise import noise_table
from evoann.learners.evolution.stock import OperatorSlots
from evoann.learners.fields import Decay, Population, Share
from evoann.settings import settings
from evoann.training.learner import Family
from evoann.training.search import P, Search

_SUCCESS_RATE, _PACE, _GROWTH = 0.1, 0.02, 2.0
# A small mutation does not change a piecewise constant loss, so mutations are this much longer.
_PLATEAU_SCALE = 4.0


class GASearch(Search[P]):
    """Each generation keeps the elite, and replaces the rest with selected parents' children."""

    population: np.ndarray

    def __init__(self, learner: "GA", objective: P, rng: np.random.Generator) -> None:
        super().__init__(learner, objective, rng)
        size = learner.population or objective.traits.population or 25
        self.population = self.first_population(size)
        self.n_elite = min(max(round(learner.elite * size), 1), size - 1)
        plateaus = objective.traits.is_piecewise_constant
        self.step_size = learner.mutation_step * (_PLATEAU_SCALE if plateaus else 1)
        self.longest_step = _GROWTH * self.step_size * (_PLATEAU_SCALE if plateaus is None else 1)
        self.stream, self.is_founded = new_stream(rng), False
        self.motion = np.zeros((3, len(self.best)), self.best.dtype)
        self.slots = stock.Slots(learner, objective, rng)
        self.slots.confine(self.population)

    def generate(self) -> np.ndarray:
        population, losses, slots = self.population, self.losses, self.slots
        if losses is None:
            return population
        count = len(population) - self.n_elite
        self.successors, self.successor_losses = np.empty_like(population), np.empty_like(losses)
        operators.keep_elite(
            population, losses, self.n_elite, self.successors, self.successor_losses
        )
        if self.learner.select:
            parents = slots.select(population, losses, 2 * count)
        else:
            parents = operators.tournament(losses, 2 * count, self.learner.tournament, self.stream)
        children = self.successors[self.n_elite :]
        mothers = parents[:count]
        fathers = parents[count:]
        self.mothers_losses = losses[mothers]
        if self.learner.mate:
            slots.mate_all(children, population[mothers], population[fathers])
        else:
            self._blend(children, mothers, fathers)
        if self.learner.mutate:
            slots.mutate_all(children)
        else:
            self._mutate(children)
        slots.confine(children)
        return self.successors if self.objective.traits.is_noisy else children

    def update(self, genomes: np.ndarray, losses: np.ndarray) -> None:
        if self.losses is None:
            self.losses = losses
            return
        if self.objective.traits.is_noisy:
            # The elite was scored again, so that a lucky score does not keep it alive.
            self.successor_losses[:], losses = losses, losses[self.n_elite :]
            self.mothers_losses = self.successor_losses[0]
        surplus = np.count_nonzero(losses <= self.mothers_losses) / len(losses) - _SUCCESS_RATE
        # Mutations grow if over a tenth of the children are no worse than their mothers.
        self.step_size = operators.adapted_step(self.step_size, surplus, _PACE, self.longest_step)
        self.successor_losses[self.n_elite :] = losses
        self.population, self.losses = self.successors, self.successor_losses

    def _blend(self, children: np.ndarray, mothers: np.ndarray, fathers: np.ndarray) -> None:
        learner, population = self.learner, self.population
        bounds = self.objective.encoding.unit_bounds
        if not self.is_founded:
            # The units of unrelated networks have different roles, so blending them gives a poor
            # network. The first children are therefore all copies of the best genome.
            children[:], self.is_founded = self.best, True
            return
        gain = learner.leap * sqrt(len(children))
        operators.follow_selection(
            population, self.n_elite, mothers, fathers, gain, learner.momentum, self.motion
        )
        operators.blend_units(
            children, population, mothers, fathers, bounds, learner.crossover_rate,
            learner.inheritance, self.motion, self.stream,
        )  # fmt: skip

    def _mutate(self, children: np.ndarray) -> None:
        bounds, noise = self.objective.encoding.unit_bounds, noise_table(children.shape[1])
        rate = self.learner.mutation_rate
        operators.mutate_units(children, bounds, rate, self.step_size, noise, self.stream)


@settings
class GA(OperatorSlots):
    """A fast genetic algorithm with momentum, whose operators work on whole units.

    Each generation keeps its elite, chooses parents by tournaments, blends them unit by unit,
    takes a momentum step, and mutates a unit of each child. The size of mutations adapts to how
    often they succeed. The population descends from one genome, so the search is local, much like
    an evolution strategy's. For the textbook algorithm, see `ClassicGA`.

    Examples
    --------
    >>> import evoann
    >>> from evoann.learners import GA
    >>> evoann.Policy(learner=GA(population=50, tournament=3)).fit("CartPole-v1").stop_reason_
    'solved'
    """

    name: ClassVar[str] = "ga"
    family: ClassVar[Family] = "evolution"
    search: ClassVar = GASearch
    tuning_space: ClassVar = {
        "population": (15, 25, 50, 100),
        "tournament": (3, 5, 8),
        "mutation_step": (0.15, 0.3, 0.6),
        "momentum": (0.0, 0.8, 0.92),
    }

    policy_tuning_space: ClassVar = {
        "population": (16, 32, 64),
        "mutation_step": (0.075, 0.15, 0.3),
        "momentum": (0.0, 0.8, 0.92),
    }

    own_operators: ClassVar = {
        "select": {"tournament"},
        "mate": {"inheritance", "leap", "momentum"},
        "mutate": {"mutation_rate", "mutation_step"},
    }

    population: Population | None = None
    """The number of genomes in a generation. By default it is 25, or what a simulated control task
    suggests for its budget."""
    elite: Decay = 0.01
    """The share of the population that survives unchanged. At least one genome does."""
    tournament: PositiveInt = 5
    """The number of genomes that compete for each place as a parent."""
    crossover_rate: Share = 1.0
    """The chance that a family of siblings has two parents, and not one."""
    inheritance: Share = 0.25
    """The share of a child that comes from its parents. The rest is the population's mean."""
    leap: NonNegativeFloat = 0.6
    """The length of the momentum step, by which children move further in the direction that
    selection has favoured. 0 turns it off."""
    momentum: Decay = 0.92
    """The share of the earlier generations' direction that each generation keeps."""
    mutation_rate: Share = 0.0
    """The chance that each unit mutates. One unit of every child mutates in any case."""
    mutation_step: PositiveFloat = 0.3
    """The Euclidean length of the first mutations of a unit's weights. On a piecewise constant
    loss they are four times as long."""
