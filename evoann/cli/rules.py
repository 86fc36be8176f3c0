"""`evoann rules`: train a network, prune it, and read it as IF-THEN rules."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from evoann.cli.options import DataFlags, Fraction, JsonFlag, SeedFlag
from evoann.cli.output import print_json, show_note
from evoann.explain.options import RuleOptions
from evoann.storage.folders import choose_folder


def rules(
    data: str,
    /,
    *,
    out: Path | None = None,
    test_fraction: Fraction = 0.2,
    seed: SeedFlag = 0,
    json: JsonFlag = False,
    recurrent: Annotated[str | None, Parameter(show=False)] = None,
    search: Annotated[RuleOptions | None, Parameter(name="*", group="Rules")] = None,
    options: DataFlags = None,
) -> None:
    """Train a network, prune it, and read it as IF-THEN rules on the table's own columns.

    Parameters
    ----------
    data
        A table, or the name of a built-in data set.
    out
        The folder for the page, the exports and the model. Default: runs/results/NAME.
    test_fraction
        The share of rows that is only scored. 0 learns from them too.
    """
    import numpy as np

    from evoann.data.dataset import load_dataset
    from evoann.explain.extraction import fit_rules, refuse_unsuited
    from evoann.explain.rules.assessment import RuleAssessment
    from evoann.explain.rules.page import RULE_FILES, print_rules, write_rules
    from evoann.tables.assessment import split_once

    dataset = load_dataset(data, options)
    refuse_unsuited(dataset.task, recurrent)
    folder = choose_folder(out, dataset.name, RULE_FILES, [data])
    split = split_once(dataset, test_fraction, 0, seed)
    training = dataset.take(np.union1d(split.train, split.validation))
    model = fit_rules(training, search, seed)
    test, rows = training, "training rows"
    if split.test.size and not dataset.truth_table:
        test, rows = dataset.take(split.test), "held-out rows"
        model = replace(
            model, network=model.network.holding_out(dataset, split.test, split.test[:0])
        )
    assessment = RuleAssessment.measure(model, training, test)
    write_rules(assessment, folder, dataset.name, rows, list(dataset.notes))
    if json:
        print_json({"folder": folder, "scored_on": rows, **assessment.to_dict()})
    else:
        print_rules(assessment, rows)
    show_note(f"Wrote {folder / 'rules.html'}, and the model rules.evoann beside it.")
