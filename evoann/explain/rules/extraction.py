"""Finding rules: through a newly pruned network, for an existing network, or for given labels."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from evoann.data.columns import CategoryColumn
from evoann.data.dataset import Dataset
from evoann.data.kinds import column_kind, type_columns
from evoann.data.table_options import CodingOptions
from evoann.data.targets import TargetCoding
from evoann.errors import InputError
from evoann.explain.explain_options import RuleOptions
from evoann.explain.rows import sample_classes
from evoann.explain.rules.imitation import (
    Bins,
    CategoryBins,
    DiscreteNetwork,
    NumberBins,
    Teacher,
    imitate,
)
from evoann.explain.rules.model import RuleModel
from evoann.explain.rules.ruleset import RuleSet
from evoann.explain.rules.sources import Source, find_sources, useful_cuts
from evoann.explain.wiring import wiring_of
from evoann.tables.model import NetworkModel

log = logging.getLogger(__name__)

_CONDITION_PRICE = 0.001  # A condition must correct this share of the rows to be worth adding.
_SEARCH_ROWS = 8000  # The size of the sample on which a network is trained and pruned.
_DIRECT_ROWS, _DIRECT_TESTS = 3000, 300  # The rows and candidate tests where no network is trained.


def fit_rules(training: Dataset, options: RuleOptions | None = None, seed: int = 0) -> RuleModel:
    """Train a network, prune it, discretise its hidden units, and describe it by rules."""
    from evoann.explain.rules.search import find_network  # scipy is slow to import

    refuse_unsuited(training.task)
    options, rng = options or RuleOptions(), np.random.default_rng(seed)
    targets = TargetCoding.fit(training.targets, "classification", classes=training.classes)
    labels = targets.class_numbers(training.targets)
    rows, weights = sample_classes(labels, training.weights, _SEARCH_ROWS, rng)
    sample = replace(training.take(rows), weights=weights)
    network = find_network(sample, targets, options, rng)
    discrete = DiscreteNetwork.fit(network, sample.inputs)
    rule_set = imitate(
        sample.inputs,
        discrete.classify(sample.inputs),
        weights,
        _network_grid(network, training.inputs),
        targets,
        teacher=discrete.classify,
        price=_CONDITION_PRICE * options.simplicity,
        max_rules=options.rule_limit(len(targets.labels)),
        rng=rng,
    ).measured(training.inputs, training.targets, training.weights)
    if len(rule_set.rules) == options.rule_limit(len(targets.labels)):
        log.info("The rules reached their limit. A larger --max-rules may raise their fidelity.")
    levels = tuple(tuple(unit.tolist()) for unit in discrete.levels if unit is not None)
    return RuleModel(rule_set, network, levels)


def rules_for_network(
    network: NetworkModel, dataset: Dataset, options: RuleOptions | None = None, seed: int = 0
) -> RuleModel:
    """Rules that imitate any trained classifier on `dataset`'s rows and on rows like them."""
    refuse_unsuited(network.targets.task, network.architecture.recurrent)

    def teacher(inputs: pd.DataFrame) -> np.ndarray:
        return network.predict_proba(inputs).argmax(axis=1)

    inputs = dataset.inputs[[column.name for column in network.coding.columns]]
    options = options or RuleOptions()
    rule_set = _direct_rules(inputs, teacher(inputs), network.targets, options, seed, teacher)
    return RuleModel(rule_set.measured(inputs, dataset.targets, dataset.weights), network)


def rules_for_labels(inputs: pd.DataFrame, labels: Any, seed: int = 0) -> RuleSet:
    """Rules that tell groups apart, such as a map's clusters. Free text is left out."""
    inputs = type_columns(inputs.rename(columns=str))
    inputs = inputs[[name for name in inputs if column_kind(inputs[name]) != "text"]]
    labels = labels if isinstance(labels, pd.Series) else pd.Series(labels, name="cluster")
    targets = TargetCoding.fit(labels, "classification")
    options = RuleOptions(max_rules=2 * len(targets.labels) + 2)
    rule_set = _direct_rules(inputs, targets.class_numbers(labels), targets, options, seed)
    return rule_set.measured(inputs, labels)


def why_no_rules(task: str, recurrent: str | None = None) -> str | None:
    if recurrent:
        return (
            f"Rules do not apply to a recurrent network ({recurrent}). "
            "Leave out --recurrent to get rules on lagged columns."
        )
    if task != "classification":
        return (
            "Rules do not apply to a regression, because they predict classes. Choose a target "
            "with classes. If its numbers are codes of classes, pass --task classification."
        )
    return None


def refuse_unsuited(task: str, recurrent: str | None = None) -> None:
    if reason := why_no_rules(task, recurrent):
        raise InputError(reason)


def _network_grid(network: NetworkModel, inputs: pd.DataFrame) -> list[Bins]:
    """Each column's bins: the groups of values that the pruned network can still tell apart."""
    linked = wiring_of(network.architecture).senders(network.genome)
    grid: list[Bins] = []
    for column in network.coding.columns:
        if isinstance(column, CategoryColumn):
            apart = [
                x for x, used in zip(column.levels, linked[column.slice], strict=False) if used
            ]
            if column.pooled and linked[column.start + len(column.levels)]:
                apart = list(column.levels)
            grid.append(CategoryBins(column.name, inputs[column.name], apart))
        else:
            grid.append(NumberBins(column, column.cuts))
    return grid


def _direct_rules(
    inputs: pd.DataFrame,
    labels: np.ndarray,
    targets: TargetCoding,
    options: RuleOptions,
    seed: int,
    teacher: Teacher | None = None,
) -> RuleSet:
    """Find rules for `labels` directly, on a fine grid, without training a network first."""
    rng = np.random.default_rng(seed)
    rows, weights = sample_classes(labels, None, _DIRECT_ROWS, rng)
    sample, grid = inputs.take(rows), []
    if len(np.unique(labels)) > 1:
        sources, ranks = find_sources(sample, CodingOptions())
        tests = useful_cuts(ranks, labels[rows], weights, 16, rng)[:_DIRECT_TESTS]
        grid = _tested_grid([(sources[place], rank) for place, rank in tests], inputs)
    price = max(_CONDITION_PRICE, 0.3 / len(rows)) * options.simplicity
    limit = options.rule_limit(len(targets.labels))
    return imitate(
        sample,
        labels[rows],
        weights,
        grid,
        targets,
        teacher=teacher,
        price=price,
        max_rules=limit,
        rng=rng,
    )


def _tested_grid(tests: list[tuple[Source, int]], inputs: pd.DataFrame) -> list[Bins]:
    grid: list[Bins] = []
    for name in inputs:
        if own := [(source, rank) for source, rank in tests if source.column.name == name]:
            column = own[0][0].column
            if isinstance(column, CategoryColumn):
                grid.append(CategoryBins(name, inputs[name], column.levels))
            else:
                cuts = [source.cut(rank, rank) for source, rank in own if source.mark is None]
                grid.append(NumberBins(column, cuts))
    return grid
