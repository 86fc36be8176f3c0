"""`evoann explain`: show what a saved network has learnt, and prune it."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from evoann.cli.options import JsonFlag, ReadFlags, SeedFlag
from evoann.cli.output import print_json, show_note
from evoann.explain.options import ExplainOptions
from evoann.storage.folders import choose_folder


def explain(
    model: Path,
    data: str,
    /,
    *,
    out: Path | None = None,
    target: tuple[str, ...] = (),
    weight: str | None = None,
    learner: str | None = None,
    seed: SeedFlag = 0,
    json: JsonFlag = False,
    options: Annotated[
        ExplainOptions | None, Parameter(name="*", group="Pruning and rules")
    ] = None,
    reading: ReadFlags = None,
) -> None:
    """Show which attributes a network relies on, prune it, and imitate it with rules.

    Parameters
    ----------
    model
        A network from fit, rules, or an estimator's save method.
    data
        A table with the target. The training table is best: its held-out rows are scored.
    out
        The folder for the page, tables, plots and pruned models. Default: runs/results/MODEL.
    target
        The target's column, if it is not named as in training.
    weight
        A column that says how much each row counts.
    learner
        What retrains the network as it is pruned. Default: lbfgs, or es without a gradient.
    """
    from evoann.data.columns import as_numbers
    from evoann.data.kinds import find_columns
    from evoann.explain.analysis import Analysis, network_of
    from evoann.explain.page import (
        EXPLANATION_FILES,
        print_explanation,
        write_explanation,
    )
    from evoann.explain.rows import labelled_rows
    from evoann.storage.loading import load_model
    from evoann.tables.later_tables import read_for

    folder = choose_folder(out, model.stem, EXPLANATION_FILES, [model, data])
    network = network_of(load_model(model))
    table = read_for(network, data, reading)
    targets = table[find_columns(table, target)] if target else None
    weights = as_numbers(table[find_columns(table, [weight])[0]], "numeric") if weight else None
    dataset = labelled_rows(network, table, targets, weights)
    analysis = Analysis(network, dataset, options, learner, seed)
    page = write_explanation(analysis, folder, model.stem)
    if json:
        print_json({"folder": folder, **analysis.to_dict()})
    else:
        print_explanation(analysis)
    show_note(f"Wrote {page}, and the model pruned.evoann beside it.")
