"""The commands `explain` and `rules`, which show what a network has learnt."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import evoann
from evoann.cli.options import JsonFlag, SeedFlag, flags
from evoann.cli.output import show_result
from evoann.data.reading.read_options import ReadOptions
from evoann.data.table_options import DataOptions
from evoann.explain.explain_options import ExplainOptions, RuleOptions
from evoann.storage.folders import free_folder


@flags({"Pruning and rules": [ExplainOptions], "Reading": [ReadOptions]})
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
    **settings: Any,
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
    settings |= {"learner": learner, "seed": seed}
    found = evoann.explain_model(model, data, out=folder, target=target, weight=weight, **settings)
    beside = "tables, plots and the model pruned.evoann" if found.prunings else "tables and plots"
    note = f"Wrote {folder / EXPLANATION_FILES[0]}, with {beside} beside it."
    show_result(found, json, note, folder=folder)


@flags({"Rules": [RuleOptions], "Data": [DataOptions]})
def rules(
    data: str,
    /,
    *,
    out: Path | None = None,
    test_fraction: float = 0.2,
    seed: SeedFlag = 0,
    json: JsonFlag = False,
    recurrent: Annotated[str | None, Parameter(show=False)] = None,
    **settings: Any,
) -> None:
    """Train a network, prune it, and read it as IF-THEN rules on the table's own columns.

    Parameters
    ----------
    data
        A table, or the name of a built-in data set.
    out
        The folder for the page, the exports and the model. Default: runs/results/NAME.
    test_fraction
        The share of the rows that is held out for scoring. With 0, the rules are found on all
        rows and scored on the same rows.
    """
    from evoann.data.sources import source_name
    from evoann.explain.rules.api import RULE_FILES

    folder = out or free_folder(source_name(data), RULE_FILES)
    settings["test_fraction"] = test_fraction
    found = evoann.rules(data, out=folder, seed=seed, recurrent=recurrent, **settings)
    note = f"Wrote {folder / RULE_FILES[0]}, and the model rules.evoann beside it."
    show_result(found, json, note, folder=folder, scored_on=found.scored_on)
