"""One generation of NEAT, and its settings (section 4.1)."""

import logging
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from evoann.compute.random import new_stream
from evoann.learners.fields import PositiveShare, Share
from evoann.learners.neat.breeding import Chances, breed
from evoann.learners.neat.genome import FIELDS, INNOVATION, MOST_NEW_LINKS, Graph
from evoann.learners.neat.mutation import REMEMBERED
from evoann.learners.neat.species import offspring_counts, speciate
from evoann.settings import settings
from evoann.training.learner import Learner
from evoann.training.problem import Need
from evoann.training.search import Search

log = logging.getLogger(__name__)

_ELITE_ABOVE, _INTERSPECIES = 5, 0.001
_MOST_CENSUSES = 400


class NEATSearch(Search):
    """`members` are kept best first, and `kinds` gives each one's place among the species."""

    species: np.ndarray
    figures = ("species", "links", "hidden_nodes", "genes")

    def __init__(self, learner: "NEAT", objective: Any, rng: np.random.Generator) -> None:
        super().__init__(learner, objective, rng)
        self.graph: Graph = objective.encoding
        self.members, self.stream = self.first_population(learner.population), new_stream(rng)
        self.history, self.counter = np.zeros((REMEMBERED, FIELDS)), np.array([self.graph.n_first])
        known = self.graph.minimal[: self.graph.n_first][-REMEMBERED:]
        self.history[known[:, INNOVATION].astype(int) % REMEMBERED] = known
        self.threshold, self.generation, self.species_made = learner.threshold, 0, 0
        self.is_full = False
        self.kinds = self.names = self.improved_at = self.elite = np.zeros(0, int)
        self.records, self.representatives = np.zeros(0), self.members[:0]
        self.species, self.census_every = np.zeros((0, 3), int), 1
        """Rows of generation, species and size."""

    def generate(self) -> np.ndarray:
        if self.losses is None:
            return self.members
        learner, genes, shape = self.learner, self.graph.genes, self.graph.architecture
        parents = self._choose_parents()
        self.successors = np.zeros(self.members.shape)
        self.successors[: len(self.elite)] = self.members[self.elite]
        chances = Chances(
            learner.stays_disabled, learner.mutation_rate, learner.redraw_rate,
            learner.link_rate, learner.node_rate,
        )  # fmt: skip
        breed(
            genes(self.members), parents, chances, learner.mutation_step, bool(shape.recurrent),
            shape.bias, self.history, self.counter, self.stream,
            genes(self.successors)[len(self.elite) :],
        )  # fmt: skip
        return self.successors[0 if self.objective.is_noisy else len(self.elite) :]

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
        found = speciate(genes(self.members), old, self.threshold, coefficients)
        order = np.argsort(losses, kind="stable")
        living, firsts, self.kinds = np.unique(found[order], return_index=True, return_inverse=True)
        self.order, n_new = order, int(np.sum(living >= len(old)))
        living = np.minimum(living, len(old) + np.arange(n_new - len(living), n_new).clip(0))
        self.names = np.append(self.names, self.species_made + np.arange(n_new))[living]
        self.species_made += n_new
        records = np.append(self.records, [np.inf] * n_new)[living]
        since = np.append(self.improved_at, [self.generation] * n_new)[living]
        self.improved_at = np.where(losses[order[firsts]] < records, self.generation, since)
        self.records = np.minimum(records, losses[order[firsts]])
        self.representatives = self.members[order[firsts]]
        surplus = np.clip(len(living) / min(learner.species, len(losses)), 0.25, 4)
        self.threshold = float(np.clip(self.threshold * surplus**0.4, 1e-6, 1e6))
        self._take_census()

    def _take_census(self) -> None:
        """At ever longer intervals, so that a long run's record stays small."""
        if self.generation > _MOST_CENSUSES * self.census_every:
            self.census_every *= 2
            self.species = self.species[self.species[:, 0] % self.census_every == 0]
        if self.generation % self.census_every == 0:
            rows = [np.full(len(self.names), self.generation), self.names, np.bincount(self.kinds)]
            self.species = np.vstack([self.species, np.column_stack(rows)])

    def _choose_parents(self) -> np.ndarray:
        """(children, 2) among the members. It also sets the `elite`, who go on unchanged."""
        learner = self.learner
        rng = self.rng
        sizes = np.bincount(self.kinds)
        total = len(self.kinds)
        assert self.losses is not None
        # Fitness is a rank, so that the scale and the sign of the loss do not matter.
        ranked = self.losses[self.order]
        fitness = (1 - ranked.searchsorted(ranked) / total) ** learner.pressure
        shares = np.bincount(self.kinds, fitness) / sizes  # Equation 2.
        is_leading = np.arange(len(sizes)) == self.kinds[0]
        shares *= is_leading | (self.generation - self.improved_at < learner.stagnation)
        by_species, starts = np.argsort(self.kinds, kind="stable"), np.cumsum(sizes) - sizes
        keeps = is_leading | ((sizes > _ELITE_ABOVE) & (shares > 0))
        self.elite = self.order[np.sort(by_species[starts[keeps]])]
        kinds = np.arange(len(sizes)).repeat(offspring_counts(shares, total - len(self.elite)))
        kinds = np.column_stack([kinds, kinds])
        strays = rng.random(len(kinds)) < _INTERSPECIES
        kinds[strays, 1] = rng.integers(len(sizes), size=np.count_nonzero(strays))
        places = rng.random(kinds.shape) * np.ceil(learner.survival * sizes)[kinds]
        parents = self.order[np.sort(by_species[starts[kinds] + places.astype(int)], axis=1)]
        is_single = rng.random(len(parents)) >= learner.crossover_rate
        parents[is_single | (parents[:, 0] == parents[:, 1]), 1] = -1
        return parents

    def measure(self, genome: np.ndarray) -> tuple[float, ...]:
        circuit = self.graph.champion(genome)[0]
        genes = np.count_nonzero(self.graph.genes(genome[None])[0, :, INNOVATION])
        return len(self.names), circuit.n_genes, circuit.n_hidden, float(genes)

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

    @property
    def needs(self) -> tuple[Need, ...]:
        return ("graph",)
