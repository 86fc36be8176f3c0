"""Training and pruning the network that rules are read from.

Each input is a yes-or-no test of one column. The search minimises the description length, in nats
per row: the cross-entropy, plus a price for each link and each test.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from evoann.compute.threads import one_blas_thread
from evoann.data.dataset import Dataset
from evoann.data.targets import TargetCoding
from evoann.explain.explain_options import RuleOptions
from evoann.explain.rules.imitation import lifted, merge_rows
from evoann.explain.rules.sources import Source, code_tests, find_sources, useful_cuts
from evoann.explain.wiring import Wiring, wiring_of
from evoann.network import forward
from evoann.network.architecture import Architecture
from evoann.tables.model import NetworkModel
from evoann.tables.prediction import table_fields
from evoann.training.objective import Objective
from evoann.training.rows import Rows

_WEIGHT_SPREAD = 3.0  # The standard deviation of the prior on each weight.
_NEGLIGIBLE = 0.03  # A smaller weight is removed after training with a penalty.
_ONE_BY_ONE = 32  # With more links than this, a tenth of them is removed at a time.
_TRIES = 3  # The most candidate removals that are retrained in one step.
_PATIENCE = 6  # Pruning stops once the length exceeds the best by this many prices of a link.

_CUTS_A_COLUMN, _MOST_TESTS = 10, 160
_LEAST_CLASS_SHARE = 0.3  # A rare class is weighted up to 0.3 / classes, to be worth its links.
_LEAST_EVIDENCE = 200  # A smaller table counts as this many rows when prices are set.
_LEAST_PRICE = 0.001

_NEIGHBOURLY = 0.05  # Two tests may be merged if they differ on at most this share of the rows.
_PLAUSIBLE = 2.0  # A cut within this many nats of the best one counts as equally good.


class BinaryRows(NamedTuple):
    ranks: np.ndarray  # (rows, sources): each value's place among its source's distinct values
    labels: np.ndarray  # (rows,) class numbers
    weights: np.ndarray  # (rows,), summing to 1
    targets: TargetCoding
    evidence: float  # The sample size n that prices and the prior are based on.
    price: float  # The price of one link: log(n) / 2n, as in BIC, times the simplicity.
    test_prices: np.ndarray  # (sources,): the price of a test on each source, in prices of a link


@dataclass(frozen=True, eq=False)
class Stage:
    """A network's shape and its tests, with the rows coded by those tests."""

    problem: BinaryRows
    architecture: Architecture
    tests: np.ndarray  # (inputs, 2): input i is whether source tests[i, 0] ranks >= tests[i, 1]

    @property
    def wiring(self) -> Wiring:
        return wiring_of(self.architecture)

    @property
    def test_prices(self) -> np.ndarray:
        return self.problem.test_prices[self.tests[:, 0]]

    def bits(self) -> np.ndarray:
        return self.problem.ranks[:, self.tests[:, 0]] >= self.tests[:, 1]

    @cached_property
    def rows(self) -> Rows:
        """The distinct coded rows. With few tests there are few of them, so retraining is cheap."""
        bits, labels, weights = merge_rows(self.bits(), self.problem.labels, self.problem.weights)
        n_classes, width = len(self.problem.targets.labels), self.architecture.n_outputs
        marks = np.eye(n_classes, dtype=np.float32)[labels, -width:]
        return Rows(bits.astype(np.float32), marks, weights)

    @cached_property
    def objective(self) -> Objective:
        return Objective(self.architecture, self.rows, loss="cross-entropy")


@dataclass(frozen=True, eq=False)
class Sparse:
    """A partly pruned network. Its `length` is the description length."""

    stage: Stage
    genome: np.ndarray
    loss: float = np.inf

    @cached_property
    def links(self) -> np.ndarray:
        return self.stage.wiring.links(self.genome)

    @cached_property
    def length(self) -> float:
        tests = self.stage.wiring.senders(self.genome)[: len(self.stage.tests)]
        return self.loss + self.stage.problem.price * (
            len(self.links) + self.stage.test_prices @ tests
        )

    def probabilities(self, bits: np.ndarray) -> np.ndarray:
        outputs = forward.outputs(self.stage.architecture, self.genome, bits)
        return self.stage.problem.targets.probabilities(outputs)

    def classes(self) -> np.ndarray:
        return self.probabilities(self.stage.bits()).argmax(axis=1)

    def retrained(self, steps: int = 30, pressure: float = 0.0) -> "Sparse":
        """Run L-BFGS on the remaining links. `pressure` scales a penalty that favours sparsity."""
        stage, genome = self.stage, self.genome.copy()
        free = np.flatnonzero(stage.wiring.mask(genome))
        is_link = stage.wiring.is_link[free]
        decay = np.where(is_link, 1, 0.1) / (stage.problem.evidence * _WEIGHT_SPREAD**2)
        push = is_link * pressure * stage.problem.price

        def penalised(weights: np.ndarray) -> tuple[float, np.ndarray]:
            genome[free] = weights
            loss, gradient = stage.objective.gradient(genome)
            pull = decay * weights
            loss, slope = loss + pull @ weights / 2, gradient[free] + pull
            if pressure:  # log(1 + |w|), with its corner rounded
                size = np.sqrt(weights * weights + 1e-4)
                return loss + push @ np.log1p(size), slope + push * weights / (size + size * size)
            return loss, slope

        # Under the penalty the loss falls slowly, but weights still shrink, so all steps are run.
        tolerance = 0 if pressure else stage.problem.price / 500
        options = {"maxiter": steps, "ftol": tolerance, "gtol": 0}
        found = minimize(penalised, genome[free], jac=True, method="L-BFGS-B", options=options)
        genome[free] = found.x
        return Sparse(stage, genome, found.fun)

    def without(self, links: np.ndarray) -> "Sparse":
        wiring = self.stage.wiring
        genome = wiring.without(self.genome, links, wiring.means(self.genome, self.stage.rows))
        return Sparse(self.stage, genome).compact()

    def compact(self) -> "Sparse":
        """The same network without its unused inputs and units. At least one of each stays."""
        shape = self.stage.architecture
        inputs, units, _ = np.split(
            self.stage.wiring.senders(self.genome), self.stage.wiring.bounds[1:-1]
        )
        if not inputs.any():
            inputs[0] = units[0] = True
        if inputs.all() and units.all():
            return self
        wiring = self.stage.wiring
        kept = np.concatenate([inputs, units, np.ones(shape.n_outputs + 1, bool)])
        smaller = replace(shape, n_inputs=int(inputs.sum()), hidden=(int(units.sum()),))
        stage = Stage(self.stage.problem, smaller, self.stage.tests[inputs])
        return Sparse(stage, self.genome[kept[wiring.source] & kept[wiring.target]], self.loss)


def grow(stage: Stage, bold: bool, rng: np.random.Generator) -> Sparse:
    """Train a full network under a rising penalty, and drop the links whose weights vanish.

    A `bold` start has larger weights and less penalty. It finds columns that only act together.
    """
    scale, phases = 0.3, [(30, 0.1), (50, 0.3), (50, 0.6)]
    if bold:
        scale, phases = max(scale, 4 / np.sqrt(len(stage.tests))), [(60, 0.01), *phases]
    network = Sparse(stage, stage.architecture.random_genomes(rng, 1, "uniform", scale)[0])
    for steps, pressure in phases:
        network = network.retrained(steps, pressure)
        if pressure > 0.1:
            weak = np.abs(network.genome[network.links]) < _NEGLIGIBLE
            network = network.without(network.links[weak])
    return network.retrained()


def shrink(network: Sparse) -> Sparse:
    """Remove tests, units and links with retraining. Return the network of least length."""
    best, price = network, network.stage.problem.price
    while network.links.size and network.length <= best.length + _PATIENCE * price:
        network = _next_smaller(network)
        if network.length <= best.length:
            best = network
    return best


def _next_smaller(network: Sparse) -> Sparse:
    stage, genome, links = network.stage, network.genome, network.links
    wiring = stage.wiring
    nodes = np.arange(wiring.bounds[-2])[:, None]
    alone = np.arange(len(genome)) == links[:, None]
    around = ((wiring.source == nodes) | (wiring.target == nodes)) & alone.any(axis=0)
    groups = np.vstack([alone, around])
    means = wiring.means(genome, stage.rows)
    losses = stage.objective.evaluate(wiring.silenced(genome, groups, means))
    if len(links) > _ONE_BY_ONE:
        weakest = links[np.argsort(losses[: len(links)])[: len(links) // 10]]
        return network.without(weakest).retrained()
    saved = groups.sum(axis=1, dtype=float)
    saved[len(links) :][: len(stage.tests)] += stage.test_prices
    order = np.argsort(losses - stage.problem.price * saved)
    tried: dict[bytes, Sparse] = {}
    for group in groups[order[saved[order] >= 1]]:
        smaller = Sparse(stage, wiring.without(genome, np.flatnonzero(group), means))
        if (key := smaller.links.tobytes()) not in tried:
            tried[key] = smaller.retrained()
            if tried[key].length < network.length or len(tried) == _TRIES:
                break
    return min(tried.values(), key=lambda candidate: candidate.length).compact()


def find_network(
    training: Dataset, targets: TargetCoding, options: RuleOptions, rng: np.random.Generator
) -> NetworkModel:
    """Train and prune several networks, and return the one of least description length."""
    sources, ranks = find_sources(training.inputs, training.coding)
    weights = np.ones(len(training)) if training.weights is None else training.weights
    problem = _problem(training, ranks, weights, targets, options)
    tests = _first_tests(sources, problem, rng)
    hidden = options.hidden or int(np.clip(len(targets.labels) + 2, 8, 32))
    shape = Architecture(
        len(tests), (hidden,), targets.width, output="softmax" if targets.width > 1 else "sigmoid"
    )
    full = Stage(problem, shape, tests)
    with one_blas_thread():
        pruned = [_pruned(grow(full, run % 2 == 1, rng)) for run in range(options.restarts)]
        best = shrink(merge(min(pruned, key=lambda network: network.length)))
        if not options.balanced:
            best = _unlifted(best, weights / weights.sum())
    return _as_model(best, sources, training)


def _problem(
    training: Dataset,
    ranks: np.ndarray,
    weights: np.ndarray,
    targets: TargetCoding,
    options: RuleOptions,
) -> BinaryRows:
    labels = targets.class_numbers(training.targets)
    weights = lifted(labels, weights, _LEAST_CLASS_SHARE)
    if options.balanced:
        weights = weights / np.bincount(labels, weights)[labels]
    # A small n makes links so dear that no rule is found, so n has a floor. The floor is higher
    # for a truth table, which has no noise to overfit.
    evidence = max(len(labels), _LEAST_EVIDENCE * (5 if training.truth_table else 1))
    price = max(np.log(evidence) / 2 / evidence, _LEAST_PRICE) * options.simplicity
    # The more cuts a source offers, the likelier one of them fits by chance.
    test_prices = np.minimum(0.25 + np.log(ranks.max(axis=0)) / np.log(evidence), 1.0)
    return BinaryRows(ranks, labels, weights / weights.sum(), targets, evidence, price, test_prices)


def _first_tests(
    sources: list[Source], problem: BinaryRows, rng: np.random.Generator
) -> np.ndarray:
    """The user's cuts, and then those that trees find useful."""
    given = [
        (place, rank)
        for place, source in enumerate(sources)
        if source.cuts is not None
        for rank in range(1, len(source.values))
    ]
    found = useful_cuts(problem.ranks, problem.labels, problem.weights, _CUTS_A_COLUMN, rng)
    found = [test for test in found if sources[test[0]].cuts is None]
    return np.array(given + found[:_MOST_TESTS] or [(0, 1)])


def _pruned(network: Sparse) -> Sparse:
    network, price = shrink(slide(network)), network.stage.problem.price
    while (moved := shrink(slide(network))).length < network.length - price / 2:
        network = moved
    return min(network, moved, key=lambda candidate: candidate.length)


def _unlifted(network: Sparse, weights: np.ndarray) -> Sparse:
    """Retrain with the classes' true shares, unless that loses over half the network's skill."""
    stage = replace(network.stage, problem=network.stage.problem._replace(weights=weights))
    plain = Sparse(stage, network.genome).retrained(100)
    return plain if _skill(plain) >= _skill(network) / 2 else network


def _skill(network: Sparse) -> float:
    """Balanced accuracy, minus the 1 / classes that guessing gets."""
    labels = network.stage.problem.labels
    right = network.classes() == labels
    counts = np.bincount(labels)
    return (np.sum(right / counts[labels]) - 1) / np.count_nonzero(counts)


def _as_model(network: Sparse, sources: list[Source], training: Dataset) -> NetworkModel:
    """The network as a model of the table's columns, with cuts rounded where the loss allows."""
    tests = []
    for test, (place, rank) in enumerate(network.stage.tests.tolist()):
        source = sources[place]
        span = leeway(network, test) if source.cuts is None else (rank, rank)
        tests.append((source, source.cut(*span)))
    coding, places = code_tests(tests, list(training.inputs.columns))
    small = network.stage.architecture
    shape = replace(small, n_inputs=coding.width)
    genome = np.zeros(shape.n_genes, np.float32)
    first, own = (
        genes[: layout.layers[0].stop].reshape(shape.hidden[0], -1)
        for genes, layout in ((genome, shape), (network.genome, small))
    )
    np.add.at(first.T, [*places, -1], own.T)  # Each unit's bias comes last.
    genome[shape.layers[1].start :] = network.genome[small.layers[1].start :]
    return NetworkModel(
        coding=coding,
        targets=network.stage.problem.targets,
        architecture=shape,
        genome=genome,
        **table_fields(training),
        training={"learner": "lbfgs", "cost": None, "stop_reason": None},
    )


def slide(network: Sparse) -> Sparse:
    """Move each test in turn to its source's best rank, and retrain."""
    for test in range(len(network.stage.tests)):
        tests = network.stage.tests.copy()
        tests[test, 1] = _losses(network, test).argmin()
        network = replace(network, stage=replace(network.stage, tests=tests))
    return network.retrained()


def merge(network: Sparse) -> Sparse:
    """Replace two close cuts of one column by one, if that adds few mistakes.

    Two close cuts fit the probabilities at a noisy border better than one does. But the predicted
    class then changes at one of the two, and not in the middle of the border.
    """
    tests = network.stage.tests
    for low, high in pairwise(np.lexsort(tests.T[::-1])):
        if tests[low, 0] != tests[high, 0]:
            continue
        bits = network.stage.rows.inputs
        if network.stage.rows.weights @ (bits[:, low] != bits[:, high]) > _NEIGHBOURLY:
            continue
        genome = network.genome.copy()
        weights = network.stage.architecture.unpack(genome)[0][0]
        weights[:, low] += weights[:, high]
        weights[:, high] = 0
        merged = slide(Sparse(network.stage, genome).compact())
        if _mistakes(merged) <= _mistakes(network) + network.stage.problem.price:
            return merge(merged)
    return network


def leeway(network: Sparse, test: int) -> tuple[int, int]:
    """The range of ranks around a test's own in which the loss is about as low."""
    losses, rank = _losses(network, test), network.stage.tests[test, 1]
    worse = np.flatnonzero(losses > losses[rank] + _PLAUSIBLE / network.stage.problem.evidence)
    return worse[worse < rank].max() + 1, worse[worse > rank].min(initial=len(losses)) - 1


def _mistakes(network: Sparse) -> float:
    problem = network.stage.problem
    return problem.weights @ (network.classes() != problem.labels)


def _losses(network: Sparse, test: int) -> np.ndarray:
    """The cross-entropy, up to a constant, with the test at each rank. Rank 0 is no cut: inf."""
    stage, problem = network.stage, network.stage.problem
    source = stage.tests[test, 0]
    ranks = problem.ranks[:, source]
    if ranks.max() == 1:
        return np.array([np.inf, 0.0])
    bits = stage.bits().astype(np.float32)
    surprise = []
    for value in (0, 1):
        bits[:, test] = value
        shares = network.probabilities(bits)
        surprise.append(-np.log(shares[np.arange(len(bits)), problem.labels] + 1e-7))
    change = np.bincount(ranks, problem.weights * (surprise[0] - surprise[1]))
    return np.append(np.inf, np.cumsum(change)[:-1])
