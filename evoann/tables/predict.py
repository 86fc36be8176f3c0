"""`evoann.predict`: apply a saved model to a table."""

import os
from pathlib import Path
from typing import Any

import pandas as pd

from evoann.data.reading.options import ReadOptions
from evoann.errors import InputError
from evoann.storage.folders import check_file
from evoann.storage.loading import model_of
from evoann.storage.writing import write_csv
from evoann.tables.later_tables import table_for


def predict(
    model: Any,
    data: Any,
    *,
    out: str | os.PathLike[str] | None = None,
    ahead: bool | int = False,
    **reading: Any,
) -> pd.DataFrame:
    """One row for each row of `data`: its identifiers, the prediction, and any probabilities.

    `model` is a file or a fitted estimator, and `data` a file, a frame or a built-in name. For a
    forecast, `ahead` adds that many times beyond the table's end, or with True the model's
    horizon. `out` is a CSV file to write. `reading` are the options of `read_table`.
    """
    if out:
        check_file(Path(out), "table of predictions", [model, data])
    if out and Path(out).suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise InputError(
            f"Predictions are written as CSV. Give --out {Path(out).with_suffix('.csv')}."
        )
    fitted = model_of(model)
    table = table_for(fitted, data, ReadOptions(**reading))
    if ahead:
        if not (ordering := fitted.ordering):
            raise InputError(
                "--ahead is for forecasts, which are fitted with --order and --window."
            )
        table = ordering.extended(table)
    results = fitted.prediction_table(table)
    if out:
        write_csv(results, out)
    return results
