"""One generation of NEAT, and its settings (section 4.1)."""

import logging
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from evoann.compute.random import new_stream
from evoann.learners.evolution.noise import noise_table
from evoann.learners.fields import PositiveShare, Share
from evoann.learners.neat.breeding import Rates, breed
from evoann.learners.neat.genome import FIELDS, INNOVATION, MOST_NEW_LINKS, Graph
from evoann.learners.neat.mutation import REMEMBERED
from evoann.learners.neat.selection import choose_parents
from evoann.learners.neat.species import IMPROVED_AT, NAME, rank_species, speciate
from evoann.settings import settings
from evoann.training.learner import Learner
from evoann.training.problem import Problem
from evoann.training.search import Search

log = logging.getLogger(__name__)

_MOST_CENSUSES = 400


class NEATSearch(Search[Problem]):
    """`order` ranks the `members`, and `kinds` gives each rank's row in the table `living`."""

    species: np.ndarray
    figures = ("species", "links", "hidden_nodes", "genes")

    def __init__(self, learner: "NEAT", objective: Problem, rng: np.random.Generator) -> None:
        super().__init__(learner, objective, rng)
        assert isinstance(objective.encoding, Graph)
        self.graph = objective.encoding
        self.members, self.stream = self.first_population(learner.population), new_stream(rng)
        # Half empty even if every child of a generation makes all the markings that it can.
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
                "A genome has gained its limit of %d links, and grows no more.", MOST_NEW_LINKS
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
        """At ever longer intervals, so that a long run's record stays small."""
        if self.generation > _MOST_CENSUSES * self.census_every:
            self.census_every *= 2
            self.species = self.species[self.species[:, 0] % self.census_every == 0]
        if self.generation % self.census_every == 0:
            rows = np.empty((len(self.living), 3), int)
            rows[:, 0], rows[:, 1] = self.generation, self.living[:, NAME]
            rows[:, 2] = np.bincount(self.kinds)
            self.species = np.concatenate([self.species, rows])

    def _choose_parents(self) -> np.ndarray:
        """(children, 2) among the members. It also sets the `elite`, who go on unchanged."""
        assert self.losses is not None
        learner, ranked = self.learner, self.losses[self.order]
        # Fitness is a rank, so that the scale and the sign of the loss do not matter.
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
    """Grows a network from its inputs and outputs, evolving links, nodes and weights in species."""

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
    species: PositiveInt = 8
    """The number of species that the threshold adapts to."""
    threshold: PositiveFloat = 3.0
    """At first, the largest distance within a species."""
    excess: NonNegativeFloat = 1.0
    disjoint: NonNegativeFloat = 1.0
    weight_gap: NonNegativeFloat = 0.4
    """The three coefficients of the distance."""
    stagnation: PositiveInt = 15
    """Generations without a gain after which a species stops breeding, unless it leads."""
    pressure: PositiveFloat = 3.0
    """Fitness is the share of the population that does no better, to this power."""
    survival: PositiveShare = 0.2
    """The best share of each species, which breeds."""
    crossover_rate: Share = 0.75
    stays_disabled: Share = 0.75
    """The chance for a link that is off in either parent."""
    link_rate: Share = 0.4
    node_rate: Share = 0.08
    """Each child's chance of a new link, and of a new node."""
    mutation_rate: Share = 0.8
    """Each child's chance that its weights mutate."""
    mutation_step: PositiveFloat = 2.0
    """The largest deviation of a weight's change."""
    redraw_rate: Share = 0.1
    """At the largest step, the chance that a weight is drawn anew."""
