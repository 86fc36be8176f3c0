"""Training and pruning a network over yes-or-no tests, down to its shortest description.

A description's length, in nats a row, is the cross-entropy plus a price for each link and test.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from evoann.data.targets import TargetCoding
from evoann.explain.pruning.wiring import Wiring, wiring_of
from evoann.explain.rules.imitation import merge_rows
from evoann.network import forward
from evoann.network.architecture import Architecture
from evoann.training.objective import Objective
from evoann.training.rows import Rows

_WEIGHT_SPREAD = 3.0  # The standard deviation of the prior on each weight.
_NEGLIGIBLE = 0.03
_ONE_BY_ONE = 32  # With more links than this, they go in batches.
_TRIES = 3
_PATIENCE = 6  # How far pruning goes on past the best network, in prices of a link.


class BinaryRows(NamedTuple):
    ranks: np.ndarray  # (rows, sources): each value's place among its source's distinct values
    labels: np.ndarray  # (rows,) class numbers
    weights: np.ndarray  # (rows,), summing to 1
    targets: TargetCoding
    evidence: float  # How many rows the data count as.
    price: float  # Of one link.
    test_prices: np.ndarray  # (sources,): of a test on each source, in links


@dataclass(frozen=True, eq=False)
class Stage:
    """A network's shape and inputs, with the rows as those inputs see them."""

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
        """Few tests leave few different rows, which makes retraining nearly free."""
        bits, labels, weights = merge_rows(self.bits(), self.problem.labels, self.problem.weights)
        n_classes, width = len(self.problem.targets.labels), self.architecture.n_outputs
        marks = np.eye(n_classes, dtype=np.float32)[labels, -width:]
        return Rows(bits.astype(np.float32), marks, weights)

    @cached_property
    def objective(self) -> Objective:
        return Objective(self.architecture, self.rows, loss="cross-entropy")


@dataclass(frozen=True, eq=False)
class Sparse:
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
        """After L-BFGS on the links that are left. `pressure` drives weights to zero."""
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

        options = {"maxiter": steps, "ftol": stage.problem.price / 500, "gtol": 0}
        options["ftol"] *= not pressure
        found = minimize(penalised, genome[free], jac=True, method="L-BFGS-B", options=options)
        genome[free] = found.x
        return Sparse(stage, genome, found.fun)

    def without(self, links: np.ndarray) -> "Sparse":
        wiring = self.stage.wiring
        genome = wiring.without(self.genome, links, wiring.means(self.genome, self.stage.rows))
        return Sparse(self.stage, genome).compact()

    def compact(self) -> "Sparse":
        """The same network without idle inputs and units. One of each always stays."""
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
    """Train a full network under a rising penalty, and drop the links that it has no use for.

    A `bold` start has larger weights and less penalty. It finds columns that only act together.
    """
    scale = max(0.3, bold * 4 / np.sqrt(len(stage.tests)))
    network = Sparse(stage, stage.architecture.random_genomes(rng, 1, "uniform", scale)[0])
    for steps, pressure in [(60, 0.01)] * bold + [(30, 0.1), (50, 0.3), (50, 0.6)]:
        network = network.retrained(steps, pressure)
        if pressure > 0.1:
            weak = np.abs(network.genome[network.links]) < _NEGLIGIBLE
            network = network.without(network.links[weak])
    return network.retrained()


def shrink(network: Sparse) -> Sparse:
    """Remove tests, units and links, retraining each time. Returns the shortest network met."""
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
