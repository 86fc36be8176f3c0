"""`evoann explain`: show what a saved network has learnt, and prune it."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import evoann
from evoann.cli.options import JsonFlag, ReadFlags, SeedFlag, flag_values
from evoann.cli.output import show_result
from evoann.explain.explain_options import ExplainOptions
from evoann.storage.folders import free_folder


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
        A model file that evoann fit, evoann rules or an estimator's save method wrote.
    data
        A table that holds the target. The training table is best, because the model is then
        scored on the rows that were held out of its training.
    out
        The folder for the page, tables, plots and pruned models. Default: runs/results/MODEL.
    target
        The target's column, if it is not named as in training.
    weight
        A column that says how much each row counts.
    learner
        The learner that retrains the network during pruning. Default: lbfgs, or es if the
        network or its loss has no gradient.
    """
    from evoann.explain.explanation import EXPLANATION_FILES

    folder = out or free_folder(model.stem, EXPLANATION_FILES)
    settings: dict[str, Any] = flag_values(options, reading) | {"learner": learner, "seed": seed}
    found = evoann.explain_model(model, data, out=folder, target=target, weight=weight, **settings)
    beside = "tables, plots and the model pruned.evoann" if found.prunings else "tables and plots"
    note = f"Wrote {folder / EXPLANATION_FILES[0]}, with {beside} beside it."
    show_result(found, json, note, folder=folder)
