"""The table that `evoann predict` writes, for any model that predicts a target."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from evoann.data.windows import with_forecasts


def prediction_columns(
    predicted: np.ndarray,
    targets: Sequence[str] = (),
    probabilities: np.ndarray | None = None,
    classes: Iterable[Any] = (),
) -> pd.DataFrame:
    """`prediction`, or `prediction_<target>` for each of several, then `probability_<class>`."""
    if predicted.ndim == 1:
        columns = {"prediction": predicted}
    else:
        columns = {f"prediction_{name}": predicted[:, at] for at, name in enumerate(targets)}
    if probabilities is not None:
        for at, label in enumerate(classes):
            columns[f"probability_{label}"] = probabilities[:, at]
    return pd.DataFrame(columns)


def for_each_row(
    table: pd.DataFrame,
    model: Any,
    predict: Callable[[pd.DataFrame], pd.DataFrame],
) -> pd.DataFrame:
    """Apply `predict` to a raw table, or to its windows. A row with too short a past gets NaN."""
    if (ordering := model.ordering) is None:
        return predict(table)
    if model.targets:
        table = with_forecasts(ordering, table, model.predict)
    windows = ordering.windows(table)
    return windows.spread(predict(windows.inputs))


def with_identifiers(
    results: pd.DataFrame, table: pd.DataFrame, ids: Iterable[str]
) -> pd.DataFrame:
    """`results`, which has a row for each row of `table`, behind the `ids` that `table` has."""
    present = table[[name for name in ids if name in table]]
    present = present.rename(columns=lambda name: f"input_{name}" if name in results else name)
    return pd.concat([present, results.set_axis(table.index)], axis=1)
