"""NEAT's genome and its operators: the encoding, mutation and crossover (sections 3.1, 3.2, 3.4).

A genome is an array of link genes, sorted by innovation number and padded with zeros. A node is
identified by its position on a line: inputs lie below 0, the bias at 0, hidden nodes between 0 and
1, and outputs at 1, 2, ... A link to a higher position is feed-forward. Any other link, and any
link from an output, is recurrent: it reads the previous time step. So crossover cannot create a
cycle within one step.
"""

from typing import Any, NamedTuple

import numpy as np

from evoann.compute.compiling import inlined, kernel, routine
from evoann.compute.memory import borrowed
from evoann.compute.random import random_below, random_item, random_share
from evoann.errors import InputError
from evoann.network.architecture import Architecture
from evoann.network.circuit import Circuit
from evoann.training.encoding import Encoding

INNOVATION, SOURCE, TARGET, WEIGHT, ENABLED, FIELDS = range(6)
MOST_NEW_LINKS = 250
MOST_FIRST_LINKS = 20_000


@inlined
def length(genome: np.ndarray) -> int:
    """The number of genes before the zero padding, found by bisection."""
    count, span = 0, len(genome)
    while span > 1:
        count += span // 2 * (genome[count + span // 2, INNOVATION] > 0)
        span -= span // 2
    return count + (span > 0 and genome[count, INNOVATION] > 0)


@kernel
def _enabled_links(genomes: np.ndarray) -> np.ndarray:
    """(3, links): innovation number, source and target of each link that any genome has enabled."""
    newest = found = 0
    for genome in borrowed(genomes):
        newest = max(newest, int(genome[length(genome) - 1, INNOVATION]))
    places = np.zeros(newest + 1, np.int64)
    for i, genome in enumerate(borrowed(genomes)):
        for at in range(length(genome)):
            number = int(genome[at, INNOVATION]) * int(genome[at, ENABLED])
            places[number] = i * len(genome) + at + 1
    links = np.empty((3, newest))
    for place in places[1:]:
        if place:
            i, at = divmod(place - 1, genomes.shape[1])
            for field in (INNOVATION, SOURCE, TARGET):
                links[field, found] = genomes[i, at, field]
            found += 1
    return links[:, :found]


@kernel
def _weights_of(genomes: np.ndarray, innovations: np.ndarray) -> np.ndarray:
    """(genomes, links): each genome's weight for each of `innovations`. 0 if absent or disabled."""
    newest, weights = 0, np.zeros((len(genomes), len(innovations)), np.float32)
    for number in innovations:
        newest = max(newest, int(number))
    columns = np.zeros(newest + 1, np.int64)
    for column in range(len(innovations)):
        columns[int(innovations[column])] = column
    for i, genome in enumerate(borrowed(genomes)):
        for at in range(length(genome) * (newest > 0)):
            number = int(genome[at, INNOVATION]) * int(genome[at, ENABLED])
            weights[i, columns[number]] += genome[at, WEIGHT] * genome[at, ENABLED]
    return weights


@kernel
def _switch_off_dead_links(genome: np.ndarray) -> None:
    """Disable each link from which no path of enabled links leads to an output."""
    count, has_grown = length(genome), True
    is_live = np.zeros(count, np.bool_)
    while has_grown:
        has_grown = False
        for at in range(count):
            if genome[at, ENABLED] and not is_live[at]:
                is_live[at] = genome[at, TARGET] >= 1
                for later in range(0 if is_live[at] else count):
                    is_live[at] |= is_live[later] and genome[later, SOURCE] == genome[at, TARGET]
                has_grown |= is_live[at]
    for at in range(count):
        genome[at, ENABLED] = is_live[at]


class Graph(Encoding):
    """NEAT's encoding. `architecture` gives its inputs, outputs and activations, but no layers."""

    dtype = np.float64

    def __init__(
        self, architecture: Architecture, init: Any = None, init_scale: float = 1.0
    ) -> None:
        self.architecture, self.init_scale = architecture, init_scale
        sources = np.arange(-architecture.n_inputs, int(architecture.bias))
        self.n_first = len(sources) * architecture.n_outputs
        if self.n_first > MOST_FIRST_LINKS:
            raise InputError(
                f"NEAT would start with {self.n_first:,} links, and its limit is "
                f"{MOST_FIRST_LINKS:,}. Use fewer inputs, or a layered network."
            )
        self.minimal = np.zeros((self.n_first + MOST_NEW_LINKS, FIELDS))
        first = self.minimal[: self.n_first]
        first[:, INNOVATION], first[:, ENABLED] = np.arange(1, self.n_first + 1), 1
        first[:, SOURCE] = np.tile(sources, architecture.n_outputs)
        first[:, TARGET] = np.arange(1, architecture.n_outputs + 1).repeat(len(sources))
        self.fixed_nodes = np.arange(-architecture.n_inputs, architecture.n_outputs + 1.0)
        self.n_genes = self.minimal.size
        self.unit_bounds = np.array([0, self.n_genes])

    def genes(self, genomes: np.ndarray) -> np.ndarray:
        """A view of flat genomes, with the shape (genomes, links, fields)."""
        return genomes.reshape(len(genomes), -1, FIELDS)

    def initial_genomes(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Minimal networks: every input is linked to every output, with random weights."""
        genes = np.zeros((count, *self.minimal.shape))
        genes[:, : self.n_first] = self.minimal[: self.n_first]
        spread = self.init_scale * min(3 / np.sqrt(self.architecture.n_inputs), 1)
        genes[:, : self.n_first, WEIGHT] = rng.normal(0, spread, (count, self.n_first))
        return genes.reshape(count, -1)

    def circuit(self, genomes: np.ndarray) -> tuple[Circuit, np.ndarray]:
        """One circuit with the links of all `genomes`, and their weights (genomes, links).

        A genome that lacks a link has the weight 0 for it.
        """
        genes, shape = self.genes(genomes), self.architecture
        links = _enabled_links(genes)
        # Sorted by target and then innovation number, a node's links are summed in the same order
        # whichever other genomes share the circuit. So rounding does not depend on them.
        innovations, sources, targets = links.take(links[TARGET].argsort(kind="stable"), axis=1)
        nodes = np.unique(np.concatenate([self.fixed_nodes, sources, targets]))
        fan_ins = np.bincount(nodes.searchsorted(targets), minlength=len(nodes))
        fan_ins, weights = fan_ins[shape.n_inputs + 1 :], _weights_of(genes, innovations)
        slots = nodes.searchsorted(sources) + len(nodes) * (sources >= np.minimum(targets, 1))
        sizes = shape.n_inputs, shape.n_outputs
        return Circuit(*sizes, fan_ins, slots, shape.activation, shape.output), weights

    def champion(self, genome: np.ndarray) -> tuple[Circuit, np.ndarray]:
        """One genome's circuit and weights, without the nodes and links that reach no output."""
        genes = self.genes(genome[None])[0].copy()
        _switch_off_dead_links(genes)
        circuit, weights = self.circuit(genes.reshape(1, -1))
        return circuit, weights[0]


REMEMBERED = 4096
"""The table of innovations is cleared between generations once it has more links than this."""
# In the table of innovations, this column has the position of the node that last split the link.
_SPLIT_AT = WEIGHT
_TRIES = 20


@routine
def mutate_weights(
    genome: np.ndarray, step: float, redraw: float, noise: np.ndarray, stream: np.ndarray
) -> None:
    """Add Gaussian noise to some weights, and draw a few of them anew.

    Each child draws its own step size, log-uniformly between `step` / 30 and `step`, and its own
    share of weights to change, between 1 / genes and 1. So no single scale has to suit the problem.
    The noise grows in proportion to a weight that is larger than 4.
    """
    count = length(genome)
    size, share = step * 30.0 ** -random_share(stream), (1 / count) ** (random_share(stream) ** 2)
    for at in range(count):
        weight, draw, change = genome[at, WEIGHT], random_share(stream), random_item(stream, noise)
        genome[at, WEIGHT] = weight + (draw < share) * size * change * max(abs(weight) / 4, 1)
        if draw < share * redraw * size / step:
            genome[at, WEIGHT] = step * change


@routine
def _marking(history: np.ndarray, counter: np.ndarray, source: float, target: float) -> int:
    """The link's row in the hash table `history`. A new link gets the next innovation number."""
    row = int(abs(source * 754_877_666.2 + target * 569_840_291.7)) % len(history)
    while history[row, INNOVATION]:
        if history[row, SOURCE] == source and history[row, TARGET] == target:
            return row
        row = (row + 1) % len(history)
    counter[0] += 1
    history[row, INNOVATION] = counter[0]
    history[row, SOURCE], history[row, TARGET] = source, target
    return row


@routine
def _insert(genome: np.ndarray, marking: np.ndarray, weight: float) -> None:
    """Insert an enabled gene for the link `marking`, keeping the order of innovation numbers."""
    at = length(genome)
    while at and genome[at - 1, INNOVATION] > marking[INNOVATION]:
        for field in range(FIELDS):
            genome[at, field] = genome[at - 1, field]
        at -= 1
    for field in range(FIELDS):
        genome[at, field] = marking[field]
    genome[at, WEIGHT], genome[at, ENABLED] = weight, 1


@routine
def add_link(
    genome: np.ndarray,
    history: np.ndarray,
    counter: np.ndarray,
    is_recurrent: bool,
    weight: float,
    stream: np.ndarray,
) -> None:
    """Link two random nodes that are not linked yet, or enable their disabled link."""
    count = length(genome)
    for _ in range(_TRIES * (count < len(genome))):
        source = genome[random_below(stream, count), SOURCE + random_below(stream, 2)]
        target = genome[random_below(stream, count), TARGET]
        if not is_recurrent and source >= min(target, 1):
            continue
        at = 0
        while at < count and (genome[at, SOURCE] != source or genome[at, TARGET] != target):
            at += 1
        if at == count:
            _insert(genome, history[_marking(history, counter, source, target)], weight)
            return
        if not genome[at, ENABLED]:
            genome[at, ENABLED] = 1
            return


@routine
def add_node(
    genome: np.ndarray, history: np.ndarray, counter: np.ndarray, has_bias: bool, stream: np.ndarray
) -> None:
    """Split a random link by a node. The link in gets weight 1, and the link out the old one."""
    count = length(genome)
    for _ in range(_TRIES * (count + 3 <= len(genome))):
        at = random_below(stream, count)
        source, target, weight = genome[at, SOURCE], genome[at, TARGET], genome[at, WEIGHT]
        low, high = min(max(source, 0), 1), min(target, 1)
        low, high = (low, high) if low < high else (0.0, high)
        if not genome[at, ENABLED] or source == 0 or high - low < 1e-9:
            continue
        split = history[_marking(history, counter, source, target)]
        for other in range(count):
            if genome[other, TARGET] == split[_SPLIT_AT]:  # This genome already has that node.
                split[_SPLIT_AT] = 0
        if not split[_SPLIT_AT]:
            share = (random_share(stream) + random_share(stream) * 2.0**-32) / 2 + 0.25
            split[_SPLIT_AT] = low + (high - low) * share
        node, genome[at, ENABLED] = split[_SPLIT_AT], 0
        _insert(genome, history[_marking(history, counter, source, node)], 1.0)
        _insert(genome, history[_marking(history, counter, node, target)], weight)
        if has_bias:
            _insert(genome, history[_marking(history, counter, 0.0, node)], 0.0)
        return


class Rates(NamedTuple):
    """The learner's mutation and crossover probabilities, and its mutation step."""

    stays_disabled: float
    weights: float
    redraw: float
    link: float
    node: float
    step: float


@routine
def cross(
    child: np.ndarray,
    fitter: np.ndarray,
    other: np.ndarray,
    stays_disabled: float,
    stream: np.ndarray,
) -> None:
    """Matching genes come from a random parent, and disjoint and excess genes from the fitter."""
    match, n_other = 0, length(other)
    for at in range(length(fitter)):
        for field in range(FIELDS):
            child[at, field] = fitter[at, field]
        while match < n_other and other[match, INNOVATION] < fitter[at, INNOVATION]:
            match += 1
        if match < n_other and other[match, INNOVATION] == fitter[at, INNOVATION]:
            child[at, WEIGHT] = (fitter[at, WEIGHT], other[match, WEIGHT])[random_below(stream, 2)]
            if not (fitter[at, ENABLED] and other[match, ENABLED]):
                child[at, ENABLED] = random_share(stream) >= stays_disabled


@kernel
def breed(
    population: np.ndarray,
    parents: np.ndarray,
    rates: Rates,
    is_recurrent: bool,
    has_bias: bool,
    history: np.ndarray,
    counter: np.ndarray,
    noise: np.ndarray,
    stream: np.ndarray,
    children: np.ndarray,
) -> None:
    """Fill `children`, which must be zeros, by crossover and mutation.

    `parents` is (children, 2), with the fitter parent first. A child whose two parents are the same
    is a copy, and its weights always mutate.
    """
    population, children, stream = borrowed(population), borrowed(children), borrowed(stream)
    for i in range(len(children)):
        child, fitter, other = children[i], population[parents[i, 0]], population[parents[i, 1]]
        is_single = parents[i, 0] == parents[i, 1]
        cross(child, fitter, other[: 0 if is_single else len(other)], rates.stays_disabled, stream)
        if random_share(stream) < rates.node:
            add_node(child, history, counter, has_bias, stream)
        if random_share(stream) < rates.link:
            weight = rates.step * 10.0 ** -random_share(stream) * random_item(stream, noise)
            add_link(child, history, counter, is_recurrent, weight, stream)
        if random_share(stream) < rates.weights or is_single:
            mutate_weights(child, rates.step, rates.redraw, noise, stream)
