"""Forecasts past a table's last known target."""

import logging
from collections.abc import Callable

import numpy as np
import pandas as pd

from evoann.data.windows import Ordering

log = logging.getLogger(__name__)


def with_forecasts(
    ordering: Ordering, table: pd.DataFrame, predict: Callable[[pd.DataFrame], np.ndarray]
) -> pd.DataFrame:
    """`table`, with forecasts in the blank targets that end a series and that later rows need."""
    table, targets = ordering.typed_table(table), list(ordering.history)
    if not targets or table[targets].notna().all(axis=None):
        return table
    line, horizon = ordering.timeline(table), ordering.horizon
    steps = np.arange(len(line.rows))
    is_known = table[targets].notna().any(axis=1).to_numpy()[line.rows]
    last = pd.Series(steps).where(is_known).groupby(line.series).transform("max").to_numpy()
    ahead = steps - last
    if (furthest := np.nan_to_num(ahead).max()) <= horizon:
        return table
    others = [name for name in ordering.kinds if name not in targets]
    if table[others].iloc[line.rows[ahead > 0]].isna().any(axis=None):
        log.warning("Beyond the horizon, inputs that are not given keep their last known values.")
    # Only the last window is needed, with the value that is carried into it.
    reach = ordering.window + horizon
    numbers = [name for name, kind in ordering.kinds.items() if kind == "numeric"]
    work = table.iloc[line.rows].reset_index(drop=True)
    work = work.astype({x: float if x in numbers else object for x in targets})
    for start in range(0, int(furthest) - horizon, horizon):
        near = work[(ahead > start - reach) & (ahead <= start + horizon)].copy()
        oldest = near.index[ahead[near.index] == start - reach + 1]
        carried = work[numbers].groupby(line.series).ffill()
        near.loc[oldest, numbers] = carried.loc[oldest]
        windows = ordering.windows(near, log.debug)
        places = near.index[windows.rows]
        forecasts = predict(windows.inputs).reshape(len(places), -1)
        is_new = ahead[places] > start
        work.loc[places[is_new], targets] = forecasts[is_new]
    filled = work[targets].set_axis(line.rows)[ahead > 0]
    return table.assign(
        **{x: filled[x].combine_first(table[x].astype(work[x].dtype)) for x in targets}
    )
