"""Hill climbing, simulated annealing and random search: the baselines for evolution to beat."""

from math import inf
from typing import Any, ClassVar

import numpy as np
from pydantic import NonNegativeInt, PositiveFloat

from evoann.compute.random import new_stream
from evoann.learners.evolution.noise import noise_table
from evoann.learners.evolution.operators import adapted_step, mutate_units
from evoann.learners.fields import Population, Share
from evoann.settings import settings
from evoann.training.learner import Learner
from evoann.training.problem import Problem
from evoann.training.search import Search

_SUCCESS_RATE, _PACE, _LONGEST_STEP = 0.25, 0.05, 3.0


class Walk(Search[Problem]):
    """Tries one mutant in each step. The step size adapts so that a quarter are accepted."""

    def __init__(self, learner: Any, objective: Problem, rng: np.random.Generator) -> None:
        super().__init__(learner, objective, rng)
        self.current, self.current_loss = self.best[None], inf
        self.stream, self.step_size = new_stream(rng), learner.mutation_step
        self.stalled = 0

    def accepts(self, loss: float) -> bool:
        return loss <= self.current_loss

    def generate(self) -> np.ndarray:
        mutant, bounds = self.current.copy(), self.objective.encoding.unit_bounds
        if self.current_loss < inf or self.stalled:
            noise, rate = noise_table(mutant.shape[1]), self.learner.mutation_rate
            mutate_units(mutant, bounds, rate, self.step_size, noise, self.stream)
        return np.vstack([mutant, self.current]) if self.objective.traits.is_noisy else mutant

    def update(self, genomes: np.ndarray, losses: np.ndarray) -> None:
        loss = float(losses[0])
        if self.objective.traits.is_noisy and losses[-1] < inf:
            self.current_loss = float(losses[-1])
        elif self.objective.traits.is_noisy and loss > self.current_loss:
            self.best = self.current[0]  # Keep it, though its latest evaluation failed.
        self.stalled = 0 if loss < self.current_loss else self.stalled + 1
        if taken := self.accepts(loss):
            self.current, self.current_loss = genomes[:1], loss
        longest = max(_LONGEST_STEP, self.learner.mutation_step)
        self.step_size = adapted_step(self.step_size, taken - _SUCCESS_RATE, _PACE, longest)
        patience = self.learner.restart_after * (len(self.objective.encoding.unit_bounds) - 1)
        if 0 < patience <= self.stalled:
            self.current = self.objective.encoding.initial_genomes(self.rng, 2)[1:]
            self.current_loss, self.stalled, self.step_size = inf, 0, self.learner.mutation_step


@settings
class HillClimbing(Learner):
    """Stochastic hill climbing: mutate one genome, and keep the mutant unless it is worse.

    Examples
    --------
    >>> import evoann
    >>> from evoann.learners import HillClimbing
    >>> result = evoann.fit("iris", learner=HillClimbing(mutation_step=1.0), budget=1000)
    >>> bool(result.scores.loc["training", "accuracy"] > 0.8)
    True
    """

    name: ClassVar = "hill-climb"
    search: ClassVar = Walk
    tuning_space: ClassVar = {"mutation_rate": (0.0, 0.1, 0.3, 1.0), "mutation_step": (0.1, 0.5, 2)}

    mutation_rate: Share = 0.0
    """In each step the weights of one random unit mutate. This is the chance that each other unit's
    weights mutate too."""
    mutation_step: PositiveFloat = 0.5
    """The length of the vector that is added to a unit's weights, at first. It then adapts so that
    a quarter of the mutants are accepted."""
    restart_after: NonNegativeInt = 100
    """Restart from new random weights when the loss has not fallen for this many steps times the
    number of units. 0 never restarts."""


class AnnealingWalk(Walk):
    def accepts(self, loss: float) -> bool:
        # Metropolis: a rise d is taken with chance exp(-d / T). T is relative to the loss, so that
        # one schedule suits every table and loss.
        cooled = self.learner.temperature / (1 + self.objective.budget.cost / self.learner.cooling)
        tolerance = cooled * abs(self.current_loss) * self.rng.standard_exponential()
        return loss <= self.current_loss + tolerance


@settings
class Annealing(HillClimbing):
    """Simulated annealing: hill climbing that also accepts worse mutants, less and less often.

    Examples
    --------
    >>> import evoann
    >>> from evoann.learners import Annealing
    >>> result = evoann.fit("iris", learner=Annealing(temperature=0.01), budget=1000)
    >>> bool(result.scores.loc["training", "accuracy"] > 0.8)
    True
    """

    name: ClassVar = "anneal"
    search: ClassVar = AnnealingWalk
    tuning_space: ClassVar = {"temperature": (0.001, 0.003, 0.01, 0.03), "cooling": (30, 100, 1000)}

    restart_after: NonNegativeInt = 0
    temperature: PositiveFloat = 0.003
    """The first temperature T, as a share of the present loss. A mutant whose loss is higher by d
    is accepted with probability exp(-d / T)."""
    cooling: PositiveFloat = 300
    """The cost at which the temperature has halved. It falls as 1 / (1 + cost / cooling)."""


class RandomDraws(Search[Problem]):
    def generate(self) -> np.ndarray:
        genomes = self.objective.encoding.initial_genomes(self.rng, self.learner.population + 1)[1:]
        genomes *= self.learner.scale
        if self.losses is None or self.objective.traits.is_noisy:
            genomes[0] = self.best
        return genomes

    def update(self, genomes: np.ndarray, losses: np.ndarray) -> None:
        self.population, self.losses = genomes, losses


@settings
class RandomSearch(Learner):
    """Random search: draw new initial weights again and again, and keep the best.

    Examples
    --------
    >>> import evoann
    >>> from evoann.learners import RandomSearch
    >>> result = evoann.fit("iris", learner=RandomSearch(scale=2.0), budget=1000)
    >>> bool(result.scores.loc["training", "accuracy"] > 0.6)
    True
    """

    name: ClassVar = "random"
    search: ClassVar = RandomDraws
    tuning_space: ClassVar = {"scale": (0.5, 1.0, 2.0, 4.0, 8.0)}

    population: Population = 100
    """The number of genomes drawn in each step."""
    scale: PositiveFloat = 1.0
    """The drawn weights are multiplied by this."""
