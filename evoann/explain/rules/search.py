"""From a table to the pruned network that describes its classes most briefly."""

from dataclasses import replace

import numpy as np

from evoann.compute.blas import one_blas_thread
from evoann.data.dataset import Dataset
from evoann.data.targets import TargetCoding
from evoann.explain.options import RuleOptions
from evoann.explain.rules.cuts import useful_cuts
from evoann.explain.rules.imitation import lifted
from evoann.explain.rules.sliding import leeway, merge, slide
from evoann.explain.rules.sources import Source, code_tests, find_sources
from evoann.explain.rules.sparse import BinaryRows, Sparse, Stage, grow, shrink
from evoann.network.architecture import Architecture
from evoann.tables.base_model import table_fields
from evoann.tables.model import NetworkModel

_CUTS_A_COLUMN, _MOST_TESTS = 10, 160
_LEAST_CLASS_SHARE = 0.3  # Of an equal share, so that a rare class is worth its links.
_LEAST_EVIDENCE = 200
_LEAST_PRICE = 0.001


def find_network(
    training: Dataset, targets: TargetCoding, options: RuleOptions, rng: np.random.Generator
) -> NetworkModel:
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
    # A truth table has no noise to guard against, and a tiny table would get no rules at all.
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
    """Retrained with the classes' true shares, unless the rare ones would then go unnoticed."""
    stage = replace(network.stage, problem=network.stage.problem._replace(weights=weights))
    plain = Sparse(stage, network.genome).retrained(100)
    return plain if _skill(plain) >= _skill(network) / 2 else network


def _skill(network: Sparse) -> float:
    """Balanced accuracy, less that of guessing."""
    labels = network.stage.problem.labels
    right = network.classes() == labels
    counts = np.bincount(labels)
    return (np.sum(right / counts[labels]) - 1) / np.count_nonzero(counts)


def _as_model(network: Sparse, sources: list[Source], training: Dataset) -> NetworkModel:
    """The network over the table's own columns, with each cut rounded as far as its fit allows."""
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
