"""`evoann predict`: apply a saved model to a table."""

import sys
from pathlib import Path
from typing import Literal

import evoann
from evoann.cli.options import JsonFlag, ReadFlags, flag_values
from evoann.cli.output import print_json, show_note


def predict(
    model: Path,
    data: str,
    /,
    *,
    out: Path | None = None,
    ahead: int | Literal["horizon"] | None = None,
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
        For a forecast, add this many times beyond the table's end; alone, the model's horizon.
    """
    from evoann.storage.writing import write_csv

    steps = ahead if isinstance(ahead, int) else bool(ahead)
    results = evoann.predict(model, data, out=out, ahead=steps, **flag_values(reading))
    if out:
        show_note(f"Wrote {len(results):,} rows to {out}.")
    if json:
        print_json(results.astype(object).where(results.notna(), None).to_dict("records"))
    elif not out:
        write_csv(results, sys.stdout)
