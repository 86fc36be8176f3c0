"""The textbook genetic algorithm, on DEAP's stock operators and variation alone."""

from typing import ClassVar

import numpy as np
from deap import algorithms, base, tools
from pydantic import PositiveFloat, PositiveInt

from evoann.learners.evolution.individuals import global_random_from, individuals_of
from evoann.learners.fields import Population, PositiveShare, Share
from evoann.settings import settings
from evoann.training.learner import Learner, Search
from evoann.training.objective import Objective


class ClassicSearch(Search):
    population: np.ndarray

    def __init__(
        self, learner: "ClassicGA", objective: Objective, rng: np.random.Generator
    ) -> None:
        super().__init__(learner, objective, rng)
        self.population = self.first_population(learner.population)
        self.toolbox = base.Toolbox()
        # A single gene has no two points to cut at.
        crossover = tools.cxTwoPoint if objective.n_genes > 1 else lambda *parents: parents
        self.toolbox.register("mate", crossover)
        self.toolbox.register(
            "mutate", tools.mutGaussian, mu=0, sigma=learner.mutation_step, indpb=learner.gene_rate
        )

    def step(self) -> None:
        learner = self.learner
        if self.losses is None:
            self.losses = self.evaluate(self.population)
            return
        current = individuals_of(self.population, self.losses)
        elite = tools.selBest(current, min(learner.elite, len(current) - 1))
        with global_random_from(self.rng):
            parents = tools.selTournament(current, len(current) - len(elite), learner.tournament)
            rates = learner.crossover_rate, learner.mutation_rate
            successors = elite + algorithms.varAnd(parents, self.toolbox, *rates)
        population = np.array(successors, np.float32)
        losses = np.array([one.fitness.values or (np.nan,) for one in successors])[:, 0]
        if (changed := np.isnan(losses)).any():
            losses[changed] = self.evaluate(population[changed])
        self.population, self.losses = population, losses


@settings
class ClassicGA(Learner):
    """`selTournament`, `cxTwoPoint` and `mutGaussian` under `varAnd`, with the best few kept."""

    name: ClassVar = "ga-classic"
    family: ClassVar = "evolution"
    search: ClassVar = ClassicSearch
    tuning_space: ClassVar = {
        "population": (25, 50, 100),
        "mutation_step": (0.1, 0.3, 1.0),
        "gene_rate": (0.02, 0.05, 0.2),
    }

    population: Population = 50
    elite: PositiveInt = 2
    """Genomes that survive unchanged."""
    tournament: PositiveInt = 3
    crossover_rate: Share = 0.7
    mutation_rate: PositiveShare = 0.5
    """Each child's chance of mutating."""
    gene_rate: PositiveShare = 0.05
    """Each gene's chance of changing, in a child that mutates."""
    mutation_step: PositiveFloat = 0.3
    """The standard deviation of that change."""

    def genomes_held(self, n_genes: int) -> int:
        return 16 * self.population  # Python's floats take eight times the room.
