"""Predicting for a new table with any table model: read it as in training, and list the results."""

import logging
import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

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
from evoann.errors import InputError
from evoann.storage.archive import restored
from evoann.storage.folders import check_file
from evoann.storage.loading import model_of
from evoann.storage.writing import write_csv
from evoann.training.learner import Learner


@dataclass(frozen=True, kw_only=True, eq=False)
class TableModel(ABC):
    ordering: Ordering | None = None
    ids: tuple[str, ...] = ()
    """The identifier columns, which are copied beside the predictions."""
    table_columns: tuple[str, ...] = ()
    """Every column of the training table, in order: all there is to match a headerless file by."""
    reading: dict[str, Any] = field(default_factory=dict)
    """The `ReadOptions` that say what cells mean, and so hold for later tables too."""
    units: dict[str, str] | None = None
    """Those that numbers were written with. None where that was not recorded."""

    def prediction_table(self, table: pd.DataFrame) -> pd.DataFrame:
        return with_identifiers(for_each_row(table, self, self._results), table, self.ids)

    @abstractmethod
    def _results(self, inputs: pd.DataFrame) -> pd.DataFrame:
        """`prediction` and the columns beside it, for a data set's inputs."""

    @property
    def column_kinds(self: Any) -> dict[str, Kind]:
        """In the training table's order. What the `coding` does not read is left as text."""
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
    """The fields of a `TableModel` that learns from `dataset`."""
    return {
        "ordering": dataset.ordering,
        "ids": tuple(dataset.ids.columns),
        "table_columns": dataset.table_columns,
        "reading": dataset.reading,
        "units": dataset.units,
    }


def stored_table_fields(meta: dict[str, Any]) -> dict[str, Any]:
    """The same fields, from an archive. A value of the wrong kind fails here, while loading."""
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


def storable_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """An estimator's arguments as a model file holds them. Functions and objects are left out."""
    stored = dict(settings)
    learner = stored.get("learner")
    # Only a built-in learner is sure to exist wherever the file is loaded.
    if isinstance(learner, Learner) and type(learner).__module__.startswith("evoann."):
        changes = learner.changes()
        stored["learner"] = {"name": learner.name, "settings": changes} if changes else learner.name
    if isinstance(weights := stored.get("class_weight"), Mapping):
        stored["class_weight"] = {level_text(label): x for label, x in weights.items()}
    return {name: value for name, value in stored.items() if _is_plain(value)}


def _is_plain(value: object) -> bool:
    if isinstance(value, dict):
        return all(isinstance(key, str) and _is_plain(item) for key, item in value.items())
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, str | int | float | np.integer | np.floating)


log = logging.getLogger(__name__)


def table_for(
    model: Any,
    data: Any,
    options: ReadOptions | None = None,
    *,
    every_row: bool = False,
    cells: Collection[str] | None = (),
) -> Table:
    """A file, a built-in name, a frame or an array, with each column as it was in training."""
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
    """For a model whose training table had no column names."""
    layouts = {len(names): list(names) for names in (model.column_kinds, model.table_columns)}
    if set(model.column_kinds) <= set(table) and not are_numbered(list(table)):
        return table
    if table.shape[1] not in layouts:
        raise InputError(
            f"The model was trained without column names, so it goes by position, and needs "
            f"{' or '.join(map(str, layouts))} columns in the order of training. "
            f"{source} has {table.shape[1]}."
        )
    if are_numbered(list(table)):
        return table
    log.warning("The model was trained without column names, so columns are taken in order.")
    return conform_for(model, table.set_axis(layouts[table.shape[1]], axis=1))


def conform_for(model: Any, frame: pd.DataFrame) -> pd.DataFrame:
    """A user's own frame, with its labels and missing values understood as in training."""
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
    """A marker of missing values, or an order of day and month, holds until it is overridden."""
    day_first = reading.get("day_first") if options.day_first is None else options.day_first
    markers: dict[str, Any] = {
        name: (*reading.get(name, ()), *getattr(options, name))
        for name in ("missing", "not_missing")
    }
    return replace(options, day_first=day_first, **markers)


def _levels(model: Any) -> dict[str, tuple[str, ...]]:
    coded = {
        column.name: column.levels + column.pooled
        for column in model.coding.columns
        if isinstance(column, CategoryColumn)
    }
    if ordering := model.ordering:
        newest = {name: ordering.lagged(name) for name in ordering.kinds}
        return {name: coded[lagged] for name, lagged in newest.items() if lagged in coded}
    return coded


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
