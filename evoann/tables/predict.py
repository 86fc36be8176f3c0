"""`evoann.predict`: apply a saved model to a table."""

import os
import warnings
from pathlib import Path
from typing import Any

import pandas as pd
from pandas.tseries.api import guess_datetime_format

from evoann.data.reading.read_options import ReadOptions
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
    if (fitted := model_of(model)).kind == "policy":
        raise InputError("This is a policy, which acts and predicts no table. Use play.")
    table = table_for(fitted, data, ReadOptions(**reading), every_row=True, cells=fitted.ids)
    values, cells = table.values, table.cells
    if ahead is not False:
        if not (ordering := fitted.ordering):
            raise InputError(
                "--ahead is for forecasts, which are fitted with --order and --window."
            )
        values = ordering.extended(values, None if ahead is True else ahead)
    results = fitted.prediction_table(values)
    for name in set(fitted.ids) & set(cells) & set(results):
        if isinstance(data, str | os.PathLike):
            added = _written_alike(values[name].iloc[len(cells) :], cells[name], table.values[name])
            results[name] = [*cells[name], *added]
    if out:
        write_csv(results, out)
    return results


def _written_alike(added: pd.Series, cells: pd.Series, values: pd.Series) -> Any:
    """New times in the form, and the time zone, of the latest one in the file."""
    if added.empty or added.dtype.kind != "M":
        return added
    text, latest = cells[values.idxmax()], values.max()
    for day_first in (False, True) if isinstance(text, str) else ():
        with warnings.catch_warnings(action="ignore"):  # It warns of the order that it finds.
            form = guess_datetime_format(text, day_first)
        if form and (sample := pd.to_datetime(text, format=form)).tz:
            return added.dt.tz_localize("UTC").dt.tz_convert(sample.tz).map(pd.Timestamp.isoformat)
        if form and sample == latest:
            same = pd.to_datetime(cells.dropna(), format=form, errors="coerce").dropna()
            if (same == values[same.index]).all():
                return added.dt.strftime(form)
    return added.astype(str)
