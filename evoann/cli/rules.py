"""`evoann rules`: train a network, prune it, and read it as IF-THEN rules."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import evoann
from evoann.cli.options import DataFlags, Fraction, JsonFlag, SeedFlag, flag_values
from evoann.cli.output import show_result
from evoann.explain.explain_options import RuleOptions
from evoann.storage.folders import free_folder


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
        The share of the rows that is held out for scoring. With 0, the rules are found on all
        rows and scored on the same rows.
    """
    from evoann.data.sources import source_name
    from evoann.explain.rules.api import RULE_FILES

    folder = out or free_folder(source_name(data), RULE_FILES)
    settings = flag_values(search, options) | {"test_fraction": test_fraction}
    found = evoann.rules(data, out=folder, seed=seed, recurrent=recurrent, **settings)
    note = f"Wrote {folder / RULE_FILES[0]}, and the model rules.evoann beside it."
    show_result(found, json, note, folder=folder, scored_on=found.scored_on)
