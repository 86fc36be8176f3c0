"""Pruning by evolution: DEAP's NSGA-II over weights and link masks, without a gradient."""

from dataclasses import dataclass, field

import numpy as np
from deap import base, tools

from evoann.explain.options import ExplainOptions
from evoann.explain.pruning.judge import Judge, Pruning

_CROSSOVER, _DROP, _RESTORE = 0.2, 0.3, 0.1  # The other children have their weights moved.
_STEPS = (0.01, 1.0)


class _LossAndLinks(base.Fitness):
    weights = (-1.0, -1.0)


@dataclass(eq=False)
class _Individual:
    genome: np.ndarray
    """The weights, with zero where the mask has no link."""
    fitness: _LossAndLinks = field(default_factory=_LossAndLinks)


def prune_by_evolution(judge: Judge, options: ExplainOptions, seed: int) -> Pruning:
    """The front of training loss against links, from thinned copies of the trained network."""
    breeder, size = _Breeder(judge, np.random.default_rng(seed)), options.population
    population = breeder.scored(breeder.thinned(size))
    for _ in range(options.generations):
        parents = breeder.rng.integers(len(population), size=(size, 2))
        children = [breeder.child(population[a].genome, population[b].genome) for a, b in parents]
        population = tools.selNSGA2(_distinct(population + breeder.scored(children)), size, "log")
    (front,) = tools.sortNondominated(_distinct(population), size, first_front_only=True)
    genomes = [individual.genome for individual in front]
    return judge.outcome(genomes, size * (options.generations + 1), "NSGA-II")


def _distinct(individuals: list[_Individual]) -> list[_Individual]:
    return list({individual.fitness.wvalues: individual for individual in individuals}.values())


class _Breeder:
    def __init__(self, judge: Judge, rng: np.random.Generator) -> None:
        self.judge, self.wiring, self.rng = judge, judge.wiring, rng
        self.trained = judge.model.genome
        self.means = self.wiring.means(self.trained, judge.training)
        self.spreads = self.wiring.spreads(self.trained, judge.training)

    def scored(self, genomes: list[np.ndarray]) -> list[_Individual]:
        losses = self.judge.objective.evaluate(np.array(genomes))
        return [
            _Individual(genome, _LossAndLinks((float(loss), len(self.wiring.links(genome)))))
            for genome, loss in zip(genomes, losses, strict=True)
        ]

    def thinned(self, count: int) -> list[np.ndarray]:
        """The trained network, and copies with fewer and fewer of its strongest links."""
        links = self.wiring.links(self.trained)
        kept = np.geomspace(max(len(links), 2), 2, count).round().astype(int)
        return [self._dropped(self.trained, max(len(links) - left, 0)) for left in kept]

    def child(self, genome: np.ndarray, other: np.ndarray) -> np.ndarray:
        draw, links = self.rng.random(), self.wiring.links(genome)
        if draw < _CROSSOVER:
            return self._crossed(genome, other)
        if draw < _CROSSOVER + _DROP:
            return self._dropped(genome, 1 + int(self.rng.exponential(len(links) / 20)))
        if draw < _CROSSOVER + _DROP + _RESTORE:
            return self._restored(genome)
        return self._moved(genome)

    def _tidied(self, genome: np.ndarray) -> np.ndarray:
        return self.wiring.without(genome, np.empty(0, int), self.means)

    def _crossed(self, genome: np.ndarray, other: np.ndarray) -> np.ndarray:
        """Each unit takes all its incoming weights from one parent."""
        swapped = self.rng.random(len(self.means)) < 0.3
        return self._tidied(np.where(swapped[self.wiring.target], other, genome))

    def _dropped(self, genome: np.ndarray, count: int) -> np.ndarray:
        """Without `count` links, of which the weak are the likeliest to go."""
        links = self.wiring.links(genome)
        strength = (
            np.abs(genome[links]) * self.spreads[links] * self.rng.lognormal(0, 0.7, len(links))
        )
        return self.wiring.without(genome, links[np.argsort(strength)[:count]], self.means)

    def _restored(self, genome: np.ndarray) -> np.ndarray:
        """With one link back at its trained weight, into a unit that is still in use."""
        in_use = (self.wiring.senders(genome) | ~self.wiring.is_hidden)[self.wiring.target]
        absent = np.flatnonzero(self.wiring.is_link & (genome == 0) & in_use)
        genome = genome.copy()
        if absent.size:
            link = self.rng.choice(absent)
            genome[link] = self.trained[link]
        return self._tidied(genome)

    def _moved(self, genome: np.ndarray) -> np.ndarray:
        """With a few weights moved, by a step of a random order of size."""
        free = np.flatnonzero(self.wiring.mask(genome))
        moved = free[self.rng.random(len(free)) * len(free) < 4]
        step = np.exp(self.rng.uniform(*np.log(_STEPS)))
        genome = genome.copy()
        genome[moved] += step * self.rng.standard_normal(len(moved)) * (0.5 + np.abs(genome[moved]))
        return genome
