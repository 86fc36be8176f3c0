"""`evoann predict`: apply a saved model to a table."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from evoann.cli.options import JsonFlag, ReadFlags
from evoann.cli.output import print_json, show_note
from evoann.errors import InputError


def predict(
    model: Path,
    data: str,
    /,
    *,
    out: Path | None = None,
    ahead: Annotated[bool, Parameter(negative=())] = False,
    json: JsonFlag = False,
    reading: ReadFlags = None,
) -> None:
    """Apply a saved model to a table. Columns are matched by name, and extra ones are ignored.

    Parameters
    ----------
    model
        A file from fit, cluster, rules, or an estimator's save method.
    data
        A table, or the name of a built-in data set.
    out
        The CSV file to write. Default: standard output.
    ahead
        For a forecast, add a row for each time beyond the table's end that can be predicted.
    """
    from evoann.storage.loading import load_model
    from evoann.storage.writing import refuse_overwrite, write_csv
    from evoann.tables.later_tables import read_for

    refuse_overwrite([out], [model, data])
    if out and out.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise InputError(f"Predictions are written as CSV. Give --out {out.with_suffix('.csv')}.")
    fitted = load_model(model)
    table = read_for(fitted, data, reading)
    if ahead:
        if not (ordering := fitted.ordering):
            raise InputError(
                "--ahead is for forecasts, which are fitted with --order and --window."
            )
        table = ordering.extended(table)
    results = fitted.prediction_table(table)
    if out:
        write_csv(results, out)
        show_note(f"Wrote {len(results):,} rows to {out}.")
    if json:
        print_json(results.astype(object).where(results.notna(), None).to_dict("records"))
    elif not out:
        write_csv(results, sys.stdout)
