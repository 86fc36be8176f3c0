"""Moving a pruned network's cut points to where they fit the rows best."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from evoann.explain.rules.sparse import Sparse

_NEIGHBOURLY = 0.05  # The largest share of the rows between two tests that might be one.
_PLAUSIBLE = 2.0  # A cut is as good as the best one within this many nats.


def slide(network: Sparse) -> Sparse:
    """Move each test in turn to its source's best rank, and retrain."""
    for test in range(len(network.stage.tests)):
        tests = network.stage.tests.copy()
        tests[test, 1] = _losses(network, test).argmin()
        network = replace(network, stage=replace(network.stage, tests=tests))
    return network.retrained()


def merge(network: Sparse) -> Sparse:
    """Let one test do the work of its neighbour on the same source, where few rows suffer.

    Two close cuts trace a noisy border well, but the class then changes at one of its edges.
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
    """The lowest and highest rank around a test's own that fit about as well."""
    losses, rank = _losses(network, test), network.stage.tests[test, 1]
    worse = np.flatnonzero(losses > losses[rank] + _PLAUSIBLE / network.stage.problem.evidence)
    return worse[worse < rank].max() + 1, worse[worse > rank].min(initial=len(losses)) - 1


def _mistakes(network: Sparse) -> float:
    problem = network.stage.problem
    return problem.weights @ (network.classes() != problem.labels)


def _losses(network: Sparse, test: int) -> np.ndarray:
    """The cross-entropy, but for a constant, with this test at each rank. Rank 0 is no test."""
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
