"""`evoann.rules`: train a network, prune it, and read it as IF-THEN rules."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evoann.data.dataset import Dataset, load_dataset
from evoann.data.options import DataOptions
from evoann.data.reading.table import Request
from evoann.data.sources import Source, load_with_cells, source_name
from evoann.explain.diagram import plot_network
from evoann.explain.extraction import fit_rules, refuse_unsuited
from evoann.explain.options import RuleOptions
from evoann.explain.rules.assessment import EXPORT_ENDINGS, RuleAssessment
from evoann.plotting.files import write_files
from evoann.plotting.page import render_page
from evoann.plotting.style import image_of
from evoann.plotting.text import number
from evoann.settings import grouped
from evoann.storage.folders import check_folder
from evoann.tables.assessment import split_once

RULE_FILES = (
    *("rules.html", "rules-network.png", "rules-network.evoann"),
    *(f"rules{ending}" for ending in EXPORT_ENDINGS),
)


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
    model = fit_rules(training, search, seed).for_table(table)
    test, rows = training, "training rows"
    if split.test.size and not dataset.truth_table:
        test, rows = dataset.take(split.test), "held-out rows"
        network = model.network.holding_out(test, None)
        model = replace(model, network=network)
    assessment = RuleAssessment.measure(model, training, test, rows)
    if out:
        _write(assessment, Path(out), dataset)
    return assessment


def _write(rules: RuleAssessment, folder: Path, dataset: Dataset) -> None:
    network = rules.model.network
    diagram, levels = image_of(plot_network(network)), _levels(rules)
    page = render_page(
        "explain/templates/rules.html", rules=rules, dataset=dataset, diagram=diagram, levels=levels
    )
    contents = page, diagram.png, network.to_archive()
    own: dict[str, Any] = dict(zip(RULE_FILES, contents, strict=False))
    write_files(folder, own | rules.exports("rules"))


def _levels(rules: RuleAssessment) -> pd.DataFrame:
    def listed(levels: tuple[float, ...]) -> str:
        shown = ", ".join(number(level, 2) for level in levels[:12])
        return shown + (", ..." if len(levels) > 12 else "")

    levels = rules.model.levels if rules.model.n_links else ()
    rows = [(f"unit {unit}", len(own), listed(own)) for unit, own in enumerate(levels, 1)]
    return pd.DataFrame(rows, columns=["from the top", "levels", "activations"])
