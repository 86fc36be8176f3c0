"""Cut an ordered table into one row for each window of time steps, and forecast from them."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd
import psutil
from pydantic import Field

from evoann.data.coding import MAX_CELLS, MAX_WIDTH, missing_columns
from evoann.data.kinds import Kind, column_kind, conform, find_columns
from evoann.data.table_options import CodingOptions, DataOptions, PredictionTask
from evoann.data.timeline import (
    Note,
    Timeline,
    as_columns,
    later_times,
    lay_out,
    time_keys,
    with_index_columns,
)
from evoann.errors import InputError

log = logging.getLogger(__name__)

MOST_AHEAD = 10_000
_BYTES_A_CELL = 64
"""The memory that one cell of a window needs, including copies for splitting and coding."""


class Windows(NamedTuple):
    inputs: pd.DataFrame
    """A row for each window, in time order, with the oldest step's columns first."""
    rows: np.ndarray
    """The table row that each window predicts."""
    places: np.ndarray
    """The window that predicts each table row, or -1 where too few rows come before it."""
    times: pd.Series
    moments: np.ndarray

    def of_each(self, values: pd.DataFrame) -> pd.DataFrame:
        """For each window, the last known value among the table rows that it predicts."""
        last = values.groupby(self.places).last()
        return last.reindex(range(len(self.rows))).set_axis(self.rows)

    def spread(self, results: pd.DataFrame) -> pd.DataFrame:
        """For each table row, the result of its window. Rows with no window get missing values."""
        if blank := np.count_nonzero(self.places < 0):
            log.info("No prediction for %d rows that have too short a past, or no time.", blank)
            # Use nullable dtypes, or the missing values would turn integer labels into floats.
            plain = results.select_dtypes(["integer", "bool"]).convert_dtypes()
            results = results.astype(plain.dtypes.to_dict())
        return results.reset_index(drop=True).reindex(self.places).reset_index(drop=True)


@dataclass(frozen=True)
class Ordering:
    """Row t is predicted from the `window` steps that end at t - `horizon`."""

    order: dict[str, Kind]
    """The columns that put rows in order."""
    series: str | None
    window: Annotated[int, Field(ge=1, le=MAX_WIDTH)]
    horizon: Annotated[int, Field(ge=0, le=MAX_CELLS)]
    kinds: dict[str, Kind]
    """The table columns that are inputs at each step, with their kinds."""
    flagged: tuple[str, ...] = ()
    """Columns in which a missing value is replaced by the previous one, and marked as such."""
    clock: bool = False
    """Whether each step's place in the day, week and year is an input too."""
    history: tuple[str, ...] = ()
    """The targets, if their own past is among the inputs."""
    change: bool = False
    """Whether a network learns the change from the last value."""
    whole: bool = False
    """Whether each series is one window, with one target."""

    @property
    def column_kinds(self) -> dict[str, Kind]:
        """The columns that a table must have, apart from the series column, with their kinds."""
        return self.order | self.kinds

    def lagged(self, name: str, back: int = 0) -> str:
        """The name of the input that holds column `name`, `back` steps before the newest step."""
        lag = self.horizon + back
        return f"{name}[t-{lag}]" if lag else f"{name}[t]"

    def last_values(self, inputs: pd.DataFrame) -> pd.DataFrame:
        """Each target's newest known value in each window."""
        return inputs[[self.lagged(name) for name in self.history]]

    def base(self, inputs: pd.DataFrame) -> np.ndarray | None:
        """The last known targets (rows, targets), if the network forecasts changes from them."""
        return self.last_values(inputs).to_numpy(np.float64) if self.change else None

    def lagged_coding(self, options: CodingOptions) -> CodingOptions:
        """`options`, with each column name replaced by that of its input at the newest step."""
        renamed: dict[str, Any] = {
            setting: {self.lagged(name): x for name, x in getattr(options, setting).items()}
            for setting in ("code", "cuts", "levels", "clip")
        }
        renamed["code"] |= {self.lagged(f"{name} carried"): "spaced" for name in self.flagged}
        if self.clock:
            # Leave out elapsed time: every forecast would lie beyond its training range.
            renamed["code"][self.lagged("time stamp")] = "cycles"
        return replace(options, **renamed)

    def describe(self, n_windows: int) -> str:
        if self.whole:
            count = f"{n_windows:,} sequences of up to {self.window} steps"
            return f"Each {self.series!r} has one target, so there are {count}."
        order = " and ".join(map(repr, self.order))
        ahead = f"{self.horizon} ahead" if self.horizon else "at its last step"
        return (
            f"Rows are in order of {order}. Each of {n_windows:,} windows of {self.window} steps "
            f"predicts the target {ahead}."
        )

    def windows(self, table: pd.DataFrame, warn: Note = log.warning) -> Windows:
        """Cut `table` into windows. None of them holds anything later than its newest step."""
        table = self.typed_table(table)
        line = self.timeline(table, warn)
        shown = self._steps(table, line)
        steps = self._predicted_steps(shown, line)
        _check_size(len(steps), self.window, len(shown))
        columns = {}
        for back in reversed(range(self.window)):
            lag = self.horizon + back
            # A sequence that is shorter than the window starts with missing values.
            source = np.where(line.age[steps] >= lag, steps - lag, -1)
            for name, column in shown.items():
                columns[self.lagged(name, back)] = _take(column, source)
        window_of_step = np.full(len(line.rows) + 1, -1)
        if self.whole:
            window_of_step[:-1] = np.searchsorted(line.series[steps], line.series)
        else:
            window_of_step[steps] = np.arange(len(steps))
        rows = line.rows[steps]
        inputs = pd.DataFrame(columns, index=rows, copy=False)
        places = window_of_step[line.step_of_row]
        return Windows(inputs, rows, places, line.times.iloc[steps], line.moments[steps])

    def typed_table(self, table: pd.DataFrame) -> pd.DataFrame:
        needed = [*self.column_kinds, *([self.series] if self.series else [])]
        table = with_index_columns(table, needed)
        if lacking := [name for name in needed if name not in table]:
            raise missing_columns(lacking)
        for name, kind in self.column_kinds.items():
            if column_kind(table[name]) != kind:
                table[name] = conform(table[name], kind)
        return table

    def timeline(self, table: pd.DataFrame, warn: Note = log.debug) -> Timeline:
        series = table[self.series] if self.series else None
        return lay_out(time_keys(table, self.order), series, warn)

    def _steps(self, table: pd.DataFrame, line: Timeline) -> dict[str, pd.Series]:
        """The inputs at each step. Missing values are filled only from earlier steps."""
        shown = {}
        for name, kind in self.kinds.items():
            column = table[name].iloc[line.rows].reset_index(drop=True)
            carried = not self.whole and (kind == "numeric" or name in self.history)
            shown[name] = column.groupby(line.series).ffill() if carried else column
            if name in self.flagged:
                stale = pd.Categorical.from_codes(column.isna().astype(int), ["no", "yes"])
                shown[f"{name} carried"] = pd.Series(stale)
        if self.clock:
            shown["time stamp"] = line.times.reset_index(drop=True)
        return shown

    def _predicted_steps(self, shown: dict[str, pd.Series], line: Timeline) -> np.ndarray:
        if self.whole:
            return line.ends
        steps = np.flatnonzero(line.age >= self.window + self.horizon - 1)
        for name in self.history:
            steps = steps[shown[name].notna().to_numpy()[steps - self.horizon]]
        if not steps.size:
            raise InputError(
                f"A window of {self.window} and a horizon of {self.horizon} need "
                f"{self.window + self.horizon} rows of a series, and a past target value. "
                f"The longest has {line.age.max() + 1}. Give more rows, or shorten --window."
            )
        return steps[np.argsort(line.moments[steps], kind="stable")]

    def extended(self, table: pd.DataFrame, count: int | None = None) -> pd.DataFrame:
        """`table`, followed by a blank row for each of the next `count` (or `horizon`) times."""
        if self.horizon == 0:
            raise InputError("This model has no horizon, so it cannot look beyond the table's end.")
        if count is not None and not 0 < count <= MOST_AHEAD:
            raise InputError(f"--ahead takes from 1 to {MOST_AHEAD:,} steps, not {count}.")
        table = self.typed_table(table)
        line = self.timeline(table)
        last_rows = table.iloc[line.rows[line.ends]][[self.series] if self.series else []]
        times = later_times(line, count or self.horizon)
        blocks = [last_rows.assign(**as_columns(each, self.order)) for each in times]
        return pd.concat([table, *blocks], ignore_index=True)


def _check_size(windows: int, steps: int, columns: int) -> None:
    room = min(MAX_CELLS, psutil.virtual_memory().total // _BYTES_A_CELL)
    if windows * steps * columns > room or steps * columns > MAX_WIDTH:
        raise InputError(
            f"{windows:,} windows of {steps:,} steps by {columns} columns exceed the limit of "
            f"{MAX_WIDTH:,} inputs and, in this machine's memory, {room:,} cells. Shorten --window."
        )


def _take(column: pd.Series, source: np.ndarray) -> Any:
    if column_kind(column) == "numeric":
        return np.append(column.to_numpy(np.float64, na_value=np.nan), np.nan)[source]
    values = column.astype("category") if column.dtype.kind == "b" else column
    return values.array.take(source, allow_fill=True)


def choose_ordering(
    table: pd.DataFrame,
    inputs: list[str],
    targets: list[str],
    task: PredictionTask,
    options: DataOptions,
) -> Ordering:
    order, series = find_columns(table, options.order), find_columns(table, [options.series])
    order_kinds = {name: column_kind(table[name]) for name in order}
    whole, window = options.whole_sequences, options.window
    groups = table.groupby(series, observed=True) if series else None
    steady = groups is not None and bool((groups[targets].nunique() <= 1).all(axis=None))
    if whole and not steady:
        raise InputError("--whole-sequences needs --series, and one target value in each series.")
    if whole or (whole is None and steady):
        if options.horizon:
            raise InputError(
                "Each series has one target, so there is nothing to forecast. Drop --horizon."
            )
        window = window or int(table.groupby(series, observed=True).size().max())
        kinds = {name: column_kind(table[name]) for name in inputs}
        return Ordering(order_kinds, series[0], window, 0, kinds, whole=True)
    if window is None:
        raise InputError("Say how many past steps the network sees, with --window (such as 24).")
    horizon = 1 if options.horizon is None else options.horizon
    history = targets if horizon else []
    kinds = {name: column_kind(table[name]) for name in (*inputs, *history)}
    if task == "classification":
        kinds |= dict.fromkeys(history, "categorical")
    keys = time_keys(table, order)
    return Ordering(
        order_kinds,
        series[0] if series else None,
        window,
        horizon,
        kinds,
        flagged=tuple(x for x in kinds if kinds[x] == "numeric" and table[x].isna().any()),
        clock=keys.shape[1] == 1 and keys.dtypes.iloc[0].kind == "M",
        history=tuple(history),
        change=bool(history) and task == "regression" and options.forecast == "change",
    )


def with_forecasts(
    ordering: Ordering, table: pd.DataFrame, predict: Callable[[pd.DataFrame], np.ndarray]
) -> pd.DataFrame:
    """Fill in the blank targets at the end of each series with forecasts, one horizon at a time.

    Rows more than a horizon past the last known target need those forecasts as their inputs.
    """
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
    # Each round needs only the last window, whose oldest step is filled from earlier values.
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
