"""Predicting for a new table with any table model: read it as in training, and list the results."""

import logging
import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from evoann.data.columns import CategoryColumn, NumberColumn, level_text
from evoann.data.dataset import Dataset
from evoann.data.kinds import Kind, all_numbers, in_unit
from evoann.data.reading.cells import are_numbered, header_names
from evoann.data.reading.inference import TypeInference
from evoann.data.reading.read_options import ReadOptions
from evoann.data.reading.table import Request, Table, read
from evoann.data.sources import as_pandas, is_built_in, load_table
from evoann.data.windows import Ordering, with_forecasts
from evoann.docstrings import documented
from evoann.errors import InputError
from evoann.settings import grouped
from evoann.storage.archive import restored
from evoann.storage.folders import check_file
from evoann.storage.loading import model_of
from evoann.storage.writing import write_csv
from evoann.training.learner import plain_settings

if TYPE_CHECKING:
    from evoann import keywords

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True, eq=False)
class TableModel(ABC):
    """What every model of a table records, so that it reads new tables like the training table."""

    ordering: Ordering | None = None
    ids: tuple[str, ...] = ()
    """The identifier columns, which are copied beside the predictions."""
    table_columns: tuple[str, ...] = ()
    """Every column of the training table, in order. They name a headerless file's columns."""
    reading: dict[str, Any] = field(default_factory=dict)
    """The `ReadOptions` that say what cells mean, such as `missing`. New tables use them too."""
    units: dict[str, str] | None = None
    """The unit of each numeric column that had one, such as "kg". None in older model files."""

    def prediction_table(self, table: pd.DataFrame) -> pd.DataFrame:
        """For each row of `table`: its identifiers, the prediction, and any other results."""
        return with_identifiers(for_each_row(table, self, self._results), table, self.ids)

    @abstractmethod
    def _results(self, inputs: pd.DataFrame) -> pd.DataFrame:
        """The `prediction` column and others, such as probabilities, for a data set's inputs."""

    @property
    def column_kinds(self: Any) -> dict[str, Kind]:
        """The kind of each column, in the training table's order. Unused columns count as text."""
        read = self.ordering.column_kinds if self.ordering else self.coding.kinds
        kept = [x for x in self.table_columns if x in read or x not in self.targets.names]
        return {name: read.get(name, "text") for name in (*kept, *read)}

    def _table_meta(self) -> dict[str, Any]:
        return {
            "ordering": self.ordering and asdict(self.ordering),
            "ids": self.ids,
            "table_columns": self.table_columns,
            "reading": self.reading,
            "units": self.units,
        }


def table_fields(dataset: Dataset) -> dict[str, Any]:
    """The fields of a `TableModel` that is trained on `dataset`."""
    return {
        "ordering": dataset.ordering,
        "ids": tuple(dataset.ids.columns),
        "table_columns": dataset.table_columns,
        "reading": dataset.reading,
        "units": dataset.units,
    }


def stored_table_fields(meta: dict[str, Any]) -> dict[str, Any]:
    """The fields of a `TableModel`, from a model file. A value of the wrong type raises here."""
    ReadOptions(**meta["reading"])
    return {
        "ordering": restored(Ordering, meta["ordering"]) if meta["ordering"] else None,
        "ids": tuple(map(str, meta["ids"])),
        "table_columns": tuple(map(str, meta["table_columns"])),
        "reading": meta["reading"],
        "units": (units := meta.get("units")) and {x: str(y) for x, y in units.items()},
    }


def prediction_columns(
    predicted: np.ndarray,
    targets: Sequence[str] = (),
    probabilities: np.ndarray | None = None,
    classes: Iterable[Any] = (),
) -> pd.DataFrame:
    """A table of `prediction` (or `prediction_<target>` for several) and `probability_<class>`."""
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
    """Apply `predict` to a raw table, or to its windows if the model has a time order.

    A row with too little history to fill a window gets NaN.
    """
    if (ordering := model.ordering) is None:
        return predict(table)
    if model.targets:
        table = with_forecasts(ordering, table, model.predict)
    windows = ordering.windows(table)
    return windows.spread(predict(windows.inputs))


def with_identifiers(
    results: pd.DataFrame, table: pd.DataFrame, ids: Iterable[str]
) -> pd.DataFrame:
    """Put the columns `ids` of `table` in front of `results`, which has the same rows."""
    present = table[[name for name in ids if name in table]]
    present = present.rename(columns=lambda name: f"input_{name}" if name in results else name)
    return pd.concat([present, results.set_axis(table.index)], axis=1)


def storable_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """An estimator's arguments as a model file holds them. Functions and objects are left out."""
    stored = dict(settings)
    if isinstance(weights := stored.get("class_weight"), Mapping):
        stored["class_weight"] = {level_text(label): x for label, x in weights.items()}
    return plain_settings(stored)


def table_for(
    model: Any,
    data: Any,
    options: ReadOptions | None = None,
    *,
    every_row: bool = False,
    cells: Collection[str] | None = (),
) -> Table:
    """Read a file, built-in data set, DataFrame or array, typing each column as in training."""
    options, data = _with_remembered(options or ReadOptions(), model.reading), as_pandas(data)
    if is_built_in(data):
        data = load_table(data, options)
    if isinstance(data, str | os.PathLike):
        request = Request(model.column_kinds, _levels(model), every_row, cells)
        table = read(Path(data).expanduser(), options, request)
        values = _in_trained_units(model, table.values, table.values.attrs["units"], is_file=True)
        if are_numbered(model.table_columns):
            values = _by_position(model, values, os.fspath(data))
        return table._replace(values=values)
    if not isinstance(data, pd.DataFrame):
        array, names = np.asarray(data), model.coding.names
        if array.ndim < 2 or array[:1].size != len(names):
            raise InputError(
                f"Give a DataFrame, or an array with the model's {len(names)} columns."
            )
        data = pd.DataFrame(array.reshape(len(array), -1), columns=names).infer_objects()
    values = conform_for(model, data)
    return Table(values, data.set_axis(values.columns, axis=1))


def _by_position(model: Any, table: pd.DataFrame, source: str) -> pd.DataFrame:
    """Match the columns by position, for a model whose training table had no column names."""
    layouts = {len(names): list(names) for names in (model.column_kinds, model.table_columns)}
    if set(model.column_kinds) <= set(table) and not are_numbered(list(table)):
        return table
    if table.shape[1] not in layouts:
        raise InputError(
            "The model was trained without column names, so it matches them by position, and "
            f"needs {' or '.join(map(str, layouts))} columns in the order of training. "
            f"{source} has {table.shape[1]}."
        )
    if are_numbered(list(table)):
        return table
    log.warning("The model was trained without column names, so columns are taken in order.")
    return conform_for(model, table.set_axis(layouts[table.shape[1]], axis=1))


def conform_for(model: Any, frame: pd.DataFrame) -> pd.DataFrame:
    """Parse a DataFrame's labels, missing values and units as those of the training table were."""
    if not model.reading.get("missing") and all_numbers(frame):
        return _in_trained_units(model, frame, frame.attrs.get("units", {}))
    kinds = {name: kind for name, kind in model.column_kinds.items() if kind != "text"}
    typed = frame.set_axis(header_names(list(map(str, frame.columns)), kinds, []), axis=1)
    unread = [name for name in typed if name not in kinds]
    inference = TypeInference(_with_remembered(ReadOptions(), model.reading), kinds, _levels(model))
    typed = typed.assign(**inference.type_frame(typed.drop(columns=unread)))
    return _in_trained_units(model, typed, frame.attrs.get("units", {}) | inference.units)


def _in_trained_units(
    model: Any, table: pd.DataFrame, units: dict[str, str], is_file: bool = False
) -> pd.DataFrame:
    """Convert numeric columns from their `units` to the units that they had in training."""
    if model.units is None or units == model.units:
        return table
    coded, converted = {column.name: column for column in model.coding.columns}, {}
    for name in (units.keys() | model.units.keys()) & set(table):
        column = coded.get(model.ordering.lagged(name) if model.ordering else name)
        if isinstance(column, NumberColumn):
            usual = (column.fill, column.scale) if column.center == column.fill else None
            pair = units.get(name, ""), model.units.get(name, "")
            converted[name] = in_unit(table[name], *pair, usual, is_file)
    table = table.assign(**converted)
    table.attrs["units"] = model.units
    return table


def _with_remembered(options: ReadOptions, reading: dict[str, Any]) -> ReadOptions:
    """Add the training table's missing-value markers and date order to the user's `options`."""
    day_first = reading.get("day_first") if options.day_first is None else options.day_first
    markers: dict[str, Any] = {
        name: (*reading.get(name, ()), *getattr(options, name))
        for name in ("missing", "not_missing")
    }
    return replace(options, day_first=day_first, **markers)


def _levels(model: Any) -> dict[str, tuple[str, ...]]:
    """The labels that each categorical column had in training."""
    coded = {
        column.name: column.levels + column.pooled
        for column in model.coding.columns
        if isinstance(column, CategoryColumn)
    }
    if ordering := model.ordering:
        newest = {name: ordering.lagged(name) for name in ordering.kinds}
        return {name: coded[lagged] for name, lagged in newest.items() if lagged in coded}
    return coded


@documented(ReadOptions)
def predict(
    model: Any,
    data: Any,
    *,
    out: str | os.PathLike[str] | None = None,
    ahead: bool | int = False,
    **reading: Unpack["keywords.Predict"],
) -> pd.DataFrame:
    """Apply a saved or fitted model to a table.

    Columns are matched by name, or by position if they have no names, and are read as they were in
    training. Every row of `data` gets a row in the result.

    Parameters
    ----------
    model : str, path or estimator
        A model file, a fitted estimator, or the result of `fit`.
    data : str, path, DataFrame or array
        A file, a table in memory, or the name of a built-in data set.
    out : str or path, optional
        A CSV file to write the result to.
    ahead : bool or int, default False
        For a forecasting model, how many time steps to forecast beyond the table's end. True
        means the model's horizon.

    Returns
    -------
    pandas.DataFrame
        The table's identifier columns, then `prediction` (or `prediction_<target>` for each of
        several targets), then a network's `probability_<class>` for each class.

    Examples
    --------
    >>> import evoann, pandas as pd
    >>> X = pd.DataFrame({"size": [1.0, 2.0, 8.0, 9.0] * 10})
    >>> model = evoann.NetworkClassifier(budget=500).fit(X, ["low", "low", "high", "high"] * 10)
    >>> result = evoann.predict(model, pd.DataFrame({"size": [1.5, 8.5]}))
    >>> list(result.columns)
    ['prediction', 'probability_high', 'probability_low']
    >>> list(result["prediction"])
    ['low', 'high']
    """
    if out:
        check_file(Path(out), "table of predictions", [model, data])
    if out and Path(out).suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise InputError(
            f"Predictions are written as CSV. Give --out {Path(out).with_suffix('.csv')}."
        )
    if not hasattr(fitted := model_of(model), "prediction_table"):
        remedy = "Use play to run it" if fitted.kind == "policy" else "Open it with evoann.load"
        raise InputError(f"This is a {fitted.kind}, which cannot predict for a table. {remedy}.")
    (options,) = grouped(reading, ReadOptions)
    table = table_for(fitted, data, options, every_row=True, cells=fitted.ids)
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
    """Format the `added` forecast times in the format and time zone of the file's latest time."""
    if added.empty or added.dtype.kind != "M":
        return added
    text, latest = cells[values.idxmax()], values.max()
    for day_first in (False, True) if isinstance(text, str) else ():
        with warnings.catch_warnings(action="ignore"):  # pandas warns if the day comes first.
            form = guess_datetime_format(text, day_first)
        if form and (sample := pd.to_datetime(text, format=form)).tz:
            return added.dt.tz_localize("UTC").dt.tz_convert(sample.tz).map(pd.Timestamp.isoformat)
        if form and sample == latest:
            same = pd.to_datetime(cells.dropna(), format=form, errors="coerce").dropna()
            if (same == values[same.index]).all():
                return added.dt.strftime(form)
    return added.astype(str)
