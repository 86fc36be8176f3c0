"""`evoann.rules`: train a network, prune it, and read it as IF-THEN rules."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from evoann.data.dataset import load_dataset
from evoann.data.options import DataOptions
from evoann.data.reading.table import Request
from evoann.data.sources import Source, load_with_cells, source_name
from evoann.explain.extraction import fit_rules, refuse_unsuited
from evoann.explain.options import RuleOptions
from evoann.explain.rules.assessment import RuleAssessment
from evoann.explain.rules.page import RULE_FILES, write_rules
from evoann.explain.rules.sql import for_table
from evoann.settings import grouped
from evoann.storage.folders import check_folder
from evoann.tables.assessment import split_once


def rules(
    data: Source,
    *,
    out: str | os.PathLike[str] | None = None,
    test_fraction: float = 0.2,
    seed: int = 0,
    recurrent: str | None = None,
    **settings: Any,
) -> RuleAssessment:
    """Rules for a table's classes, with their held-out scores. With `out`, write them there.

    `settings` are those of the rule search and of the data.
    """
    search, options = grouped(settings, RuleOptions, DataOptions)
    table = load_with_cells(data, options, Request(cells=None))
    dataset = load_dataset(table.values, options, name=source_name(data))
    refuse_unsuited(dataset.task, recurrent)
    if out:
        check_folder(Path(out), RULE_FILES, [data])
    split = split_once(dataset, test_fraction, 0, seed)
    training = dataset.take(np.union1d(split.train, split.validation))
    model = fit_rules(training, search, seed)
    model = replace(model, rule_set=for_table(model.rule_set, table))
    test, rows = training, "training rows"
    if split.test.size and not dataset.truth_table:
        test, rows = dataset.take(split.test), "held-out rows"
        network = model.network.holding_out(dataset, split.test, split.test[:0])
        model = replace(model, network=network)
    assessment = RuleAssessment.measure(model, training, test, rows)
    if out:
        write_rules(assessment, Path(out), dataset.name, list(dataset.notes))
    return assessment
