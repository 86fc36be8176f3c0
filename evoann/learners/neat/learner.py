"""NEAT's population: species, selection, one generation, and the settings (sections 3.3, 4.1)."""

import logging
from math import ceil
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from evoann.compute.compiling import inlined, kernel
from evoann.compute.memory import borrowed
from evoann.compute.random import new_stream, random_below, random_share
from evoann.learners.evolution.noise import noise_table
from evoann.learners.fields import PositiveShare, Share
from evoann.learners.neat.genome import (
    FIELDS,
    INNOVATION,
    MOST_NEW_LINKS,
    REMEMBERED,
    WEIGHT,
    Graph,
    Rates,
    breed,
    length,
)
from evoann.settings import settings
from evoann.training.learner import Learner
from evoann.training.problem import Problem
from evoann.training.search import Search

# The columns of a species table: a permanent id, the lowest loss so far, and its generation.
NAME, RECORD, IMPROVED_AT = range(3)


@inlined
def distance(
    first: np.ndarray, weights: np.ndarray, second: np.ndarray, coefficients: np.ndarray
) -> float:
    """The compatibility distance, equation 1 with N = 1.

    It is c1 * excess genes + c2 * disjoint genes + c3 * mean weight difference of matching genes.
    `weights` holds the weights of `first`, indexed by innovation number, and NaN elsewhere.
    """
    matching, gaps = 0, 0.0
    for at in range(len(second)):
        gap = abs(weights[np.uint64(np.int64(second[at, INNOVATION]))] - second[at, WEIGHT])
        matching, gaps = matching + (gap >= 0), gaps + (gap if gap > 0 else 0.0)
    excess = _count_after(first, second[-1, INNOVATION])
    excess += _count_after(second, first[-1, INNOVATION])
    disjoint = len(first) + len(second) - 2 * matching - excess
    unmatched = coefficients[0] * excess + coefficients[1] * disjoint
    return unmatched + coefficients[2] * gaps / max(matching, 1)


@inlined
def _count_after(genes: np.ndarray, innovation: float) -> int:
    count = 0
    while count < len(genes) and genes[-1 - count, INNOVATION] > innovation:
        count += 1
    return count


@kernel
def speciate(
    population: np.ndarray,
    representatives: np.ndarray,
    threshold: float,
    coefficients: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """Assign each genome to the species with the nearest representative within `threshold`.

    If there is none, the genome founds a new species, which is numbered after the old ones.
    `weights` is scratch memory, with a NaN for every innovation number.
    """
    population, representatives = borrowed(population), borrowed(representatives)
    n_old, n_new = len(representatives), 0
    members, founders = np.zeros(len(population), np.int64), np.zeros(len(population), np.int64)
    sizes = np.zeros(n_old + len(population), np.int64)
    for kind in range(n_old):
        sizes[kind] = length(representatives[kind])
    for i in range(len(population)):
        genes = population[i, : length(population[i])]
        nearest, members[i], sizes[n_old + n_new] = threshold, n_old + n_new, len(genes)
        for at in range(len(genes)):
            weights[int(genes[at, INNOVATION])] = genes[at, WEIGHT]
        for kind in range(n_old + n_new):
            if abs(len(genes) - sizes[kind]) * min(coefficients[0], coefficients[1]) >= nearest:
                continue
            model = representatives[kind] if kind < n_old else population[founders[kind - n_old]]
            gap = distance(genes, borrowed(weights), model[: sizes[kind]], borrowed(coefficients))
            if gap < nearest:
                nearest, members[i] = gap, kind
        for at in range(len(genes)):
            weights[int(genes[at, INNOVATION])] = np.nan
        if members[i] == n_old + n_new:
            founders[n_new], n_new = i, n_new + 1
    return members


@kernel
def rank_species(
    kinds: np.ndarray, losses: np.ndarray, old: np.ndarray, generation: int, n_named: int
) -> tuple[np.ndarray, np.ndarray]:
    """Renumber the species in `kinds` by their best genomes, so that the best species is 0.

    `kinds` and `losses` list the genomes best first. Returns the table of living species, and the
    rank of each one's best genome.
    """
    numbers, count = np.zeros(len(old) + len(kinds), np.int64), 0
    table, firsts = np.zeros((len(kinds), 3)), np.zeros(len(kinds), np.int64)
    for rank in range(len(kinds)):
        kind = kinds[rank]
        if not numbers[kind]:
            is_new = kind >= len(old)
            has_improved = is_new or losses[rank] < old[kind, RECORD]
            table[count, NAME] = n_named + kind - len(old) if is_new else old[kind, NAME]
            table[count, RECORD] = losses[rank] if has_improved else old[kind, RECORD]
            table[count, IMPROVED_AT] = generation if has_improved else old[kind, IMPROVED_AT]
            firsts[count] = rank
            numbers[kind] = count = count + 1
        kinds[rank] = numbers[kind] - 1
    return table[:count], firsts[:count]


_ELITE_ABOVE = 5  # A species with more members than this keeps its best genome unchanged.
_INTERSPECIES = 0.001  # The probability that the second parent comes from a random species.


@kernel
def choose_parents(
    kinds: np.ndarray,
    fitness: np.ndarray,
    is_improving: np.ndarray,
    survival: float,
    crossover_rate: float,
    stream: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Choose the elite, and two parents for each child. Genomes are identified by their ranks.

    Each species gets children in proportion to its mean fitness. A stagnant species gets none,
    unless it is species 0, which has the best genome. The parents are (children, 2): the fitter
    first, or the same genome twice for a child without crossover.
    """
    total, count = len(kinds), len(is_improving)
    sizes, shares = np.zeros(count, np.int64), np.zeros(count)
    for rank in range(total):
        sizes[kinds[rank]] += 1
        shares[kinds[rank]] += fitness[rank] * (is_improving[kinds[rank]] or kinds[rank] == 0)
    starts, members = np.zeros(count, np.int64), np.zeros(total, np.int64)
    for kind in range(count):
        starts[kind] = sizes[kind] + (starts[kind - 1] if kind else 0)
        shares[kind] /= sizes[kind]  # Fitness sharing, equation 2.
    for rank in range(total - 1, -1, -1):
        starts[kinds[rank]] -= 1
        members[starts[kinds[rank]]] = rank
    elite, n_elite, all_shares = np.zeros(count, np.int64), 0, 0.0
    for kind in range(count):
        all_shares += shares[kind]
        if kind == 0 or (sizes[kind] > _ELITE_ABOVE and shares[kind] > 0):
            elite[n_elite], n_elite = members[starts[kind]], n_elite + 1
    parents, kind, reached = np.zeros((total - n_elite, 2), np.int64), 0, shares[0]
    for child in range(len(parents)):
        while reached < (child + 0.5) / len(parents) * all_shares:
            kind += 1
            reached += shares[kind]
        first = second = members[starts[kind] + random_below(stream, ceil(survival * sizes[kind]))]
        if random_share(stream) < crossover_rate:
            other = random_below(stream, count) if random_share(stream) < _INTERSPECIES else kind
            second = members[starts[other] + random_below(stream, ceil(survival * sizes[other]))]
        parents[child, 0], parents[child, 1] = min(first, second), max(first, second)
    return elite[:n_elite], parents


log = logging.getLogger(__name__)

_MOST_CENSUSES = 400


class NEATSearch(Search[Problem]):
    """One run of NEAT.

    `members` is the population, and `order` lists it best first. `kinds` has the species of each
    genome in that order, as a row of the species table `living`.
    """

    species: np.ndarray
    figures = ("species", "links", "hidden_nodes", "genes")

    def __init__(self, learner: "NEAT", objective: Problem, rng: np.random.Generator) -> None:
        super().__init__(learner, objective, rng)
        assert isinstance(objective.encoding, Graph)
        self.graph = objective.encoding
        self.members, self.stream = self.first_population(learner.population), new_stream(rng)
        # The hash table of innovations stays half empty even if each child adds its most, 5.
        self.history = np.zeros((2 * (REMEMBERED + 5 * learner.population), FIELDS))
        self.counter, self.cleared_at = np.array([self.graph.n_first]), self.graph.n_first
        self.threshold, self.generation, self.n_named = learner.threshold, 0, 0
        self.is_full = False
        self.order = self.kinds = self.elite = np.zeros(0, np.int64)
        self.living, self.representatives = np.zeros((0, 3)), self.members[:0]
        self.species, self.census_every = np.zeros((0, 3), int), 1
        """Rows of generation, species and size."""

    def generate(self) -> np.ndarray:
        if self.losses is None:
            return self.members
        learner, genes, shape = self.learner, self.graph.genes, self.graph.architecture
        parents = self._choose_parents()
        self.successors = np.zeros(self.members.shape)
        self.successors[: len(self.elite)] = self.members[self.elite]
        if self.counter[0] - self.cleared_at > REMEMBERED:
            self.history[:], self.cleared_at = 0, int(self.counter[0])
        rates = Rates(
            learner.stays_disabled, learner.mutation_rate, learner.redraw_rate,
            learner.link_rate, learner.node_rate, learner.mutation_step,
        )  # fmt: skip
        breed(
            genes(self.members), parents, rates, bool(shape.recurrent), shape.bias, self.history,
            self.counter, noise_table(1), self.stream, genes(self.successors)[len(self.elite) :],
        )  # fmt: skip
        return self.successors[0 if self.objective.traits.is_noisy else len(self.elite) :]

    def update(self, genomes: np.ndarray, losses: np.ndarray) -> None:
        if self.losses is not None:
            kept = self.losses[self.elite[: len(self.members) - len(losses)]]
            self.members, losses = self.successors, np.append(kept, losses)
        self.losses, self.generation = losses, self.generation + 1
        self._sort_into_species()
        if not self.is_full and self.graph.genes(self.members)[:, -3, INNOVATION].any():
            self.is_full = True
            log.info(
                "A genome has reached the limit of %d new links, and stops growing.", MOST_NEW_LINKS
            )

    def _sort_into_species(self) -> None:
        learner, genes, losses = self.learner, self.graph.genes, self.losses
        assert losses is not None
        coefficients = np.array([learner.excess, learner.disjoint, learner.weight_gap])
        old = self.representatives.reshape(-1, *self.graph.minimal.shape)
        scratch = np.full(self.counter[0] + 1, np.nan)
        found = speciate(genes(self.members), old, self.threshold, coefficients, scratch)
        self.order = order = losses.argsort(kind="stable")
        self.kinds = found[order]
        self.living, firsts = rank_species(
            self.kinds, losses[order], self.living, self.generation, self.n_named
        )
        self.n_named = max(self.n_named, int(self.living[:, NAME].max()) + 1)
        self.representatives = self.members[order[firsts]]
        surplus = min(max(len(firsts) / min(learner.species, len(losses)), 0.25), 4)
        self.threshold = min(max(self.threshold * surplus**0.4, 1e-6), 1e6)
        self._take_census()

    def _take_census(self) -> None:
        """Record the species' sizes. The interval doubles as a run goes on, to bound the record."""
        if self.generation > _MOST_CENSUSES * self.census_every:
            self.census_every *= 2
            self.species = self.species[self.species[:, 0] % self.census_every == 0]
        if self.generation % self.census_every == 0:
            rows = np.empty((len(self.living), 3), int)
            rows[:, 0], rows[:, 1] = self.generation, self.living[:, NAME]
            rows[:, 2] = np.bincount(self.kinds)
            self.species = np.concatenate([self.species, rows])

    def _choose_parents(self) -> np.ndarray:
        """The parents (children, 2), as rows of `members`. It also sets the unchanged `elite`."""
        assert self.losses is not None
        learner, ranked = self.learner, self.losses[self.order]
        # Fitness depends only on rank, so that the scale and the sign of the loss do not matter.
        fitness = (1 - ranked.searchsorted(ranked) / len(ranked)) ** learner.pressure
        is_improving = self.living[:, IMPROVED_AT] > self.generation - learner.stagnation
        elite, parents = choose_parents(
            self.kinds, fitness, is_improving, learner.survival, learner.crossover_rate, self.stream
        )
        self.elite = self.order[elite]
        return self.order[parents]

    def measure(self, genome: np.ndarray) -> tuple[float, ...]:
        circuit = self.graph.champion(genome)[0]
        genes = np.count_nonzero(self.graph.genes(genome[None])[0, :, INNOVATION])
        return len(self.living), circuit.n_genes, circuit.n_hidden, float(genes)

    def state(self) -> dict[str, np.ndarray]:
        return {name: x for name, x in super().state().items() if name != "successors"}


@settings
class NEAT(Learner):
    """NEAT, which evolves a network's links and nodes together with its weights.

    It follows Stanley and Miikkulainen (2002). Every network starts with its inputs linked
    directly to its outputs, so `hidden` has no effect. Mutations add links and nodes, up to 250
    new links in a genome. Crossover aligns genes by their innovation numbers. Similar genomes form
    species that share their fitness, which gives a new structure time to improve.

    Examples
    --------
    >>> import evoann
    >>> from evoann.learners import NEAT
    >>> policy = evoann.Policy(learner=NEAT(population=50)).fit("CartPole-v1")
    >>> policy.stop_reason_
    'solved'
    """

    name: ClassVar = "neat"
    family: ClassVar = "evolution"
    search: ClassVar = NEATSearch
    encoding: ClassVar = Graph
    tuning_space: ClassVar = {
        "node_rate": (0.03, 0.1, 0.3),
        "link_rate": (0.1, 0.3, 0.6),
        "mutation_step": (1.0, 2.0, 4.0),
    }

    population: Annotated[int, Field(ge=2, le=100_000)] = 150
    """The number of genomes in a generation."""
    species: PositiveInt = 8
    """The number of species to aim for. The threshold is adjusted towards it in each generation."""
    threshold: PositiveFloat = 3.0
    """The initial compatibility threshold: the largest distance from a species' representative at
    which a genome joins that species."""
    excess: NonNegativeFloat = 1.0
    """The coefficient of the number of excess genes in the distance between two genomes."""
    disjoint: NonNegativeFloat = 1.0
    """The coefficient of the number of disjoint genes in the distance between two genomes."""
    weight_gap: NonNegativeFloat = 0.4
    """The coefficient of the mean weight difference in the distance between two genomes."""
    stagnation: PositiveInt = 15
    """A species stops breeding after this many generations without improvement, unless it has the
    best genome."""
    pressure: PositiveFloat = 3.0
    """The selection pressure. A genome's fitness is the share of the population that does no better
    than it, raised to this power."""
    survival: PositiveShare = 0.2
    """The share of each species, best first, from which parents are drawn."""
    crossover_rate: Share = 0.75
    """The probability that a child has two parents instead of one."""
    stays_disabled: Share = 0.75
    """The probability that a link is disabled in a child if it is disabled in either parent."""
    link_rate: Share = 0.4
    """The probability that a child gains a link."""
    node_rate: Share = 0.08
    """The probability that a child gains a node."""
    mutation_rate: Share = 0.8
    """The probability that the weights of a child with two parents mutate. With one parent they
    always do."""
    mutation_step: PositiveFloat = 2.0
    """The largest standard deviation of a weight's mutation. Each child draws its own, between a
    thirtieth of this and this. It is scaled up for weights larger than 4."""
    redraw_rate: Share = 0.1
    """The probability that a mutating weight is replaced by a random one. This holds at the largest
    step size, and falls in proportion to the child's own."""
