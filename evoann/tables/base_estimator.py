"""The base of the scikit-learn estimators: it turns X and y into a data set, and saves models."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from evoann.data.coding import Inputs
from evoann.data.dataset import Dataset, load_dataset, with_guesses
from evoann.data.kinds import all_numbers
from evoann.data.reading.cells import numbered
from evoann.data.sources import as_pandas
from evoann.data.table_options import DataOptions, PredictionTask
from evoann.data.targets import classes_of, target_names
from evoann.errors import InputError
from evoann.storage.archive import Archive, write_archive
from evoann.tables.prediction import conform_for, for_each_row, storable_settings
from evoann.training.driver import seed_of


class TableEstimator(BaseEstimator):
    """An estimator that takes arrays or raw DataFrames, and keeps its fitted model in `model_`.

    A DataFrame is treated like a file: identifiers, constants and free text are left out, and the
    columns of later frames are matched by name. Every column of a numeric array is used.
    """

    model_: Any

    def save(self, path: str | os.PathLike[str]) -> None:
        """Save the fitted model as one file, which `evoann.load` and the command line can read.

        The file holds no code. Parameters that are functions, such as callbacks, are not saved.

        Parameters
        ----------
        path : str or path
            The file to write. The usual suffix is ``.evoann``.
        """
        write_archive(self.to_archive(), path)

    def to_archive(self) -> Archive:
        """The fitted model and the estimator's parameters, as the plain data that `save` writes."""
        archive = self._fitted().to_archive()
        plain = storable_settings(self._stored_params())
        own = {"columns": self._columns, "named": self._named, "settings": plain}
        return replace(archive, meta=archive.meta | {"estimator": own})

    def _restore(self, model: Any, archive: Archive) -> Self:
        """Take on a stored model and its settings, be they from an estimator or from a command."""
        columns = model.column_kinds if model.ordering else model.coding.names
        from_file = {
            "columns": columns,
            "named": True,
            "settings": archive.meta.get("settings", {}),
        }
        own = archive.meta.get("estimator", from_file)
        known = self.get_params(deep=False)
        for name, value in own["settings"].items():
            if name in known:
                was_tuple = isinstance(value, list) and isinstance(known[name], tuple)
                setattr(self, name, tuple(value) if was_tuple else value)
        self._remember_columns(list(own["columns"]), own["named"])
        self.model_ = model
        return self

    def _stored_params(self) -> dict[str, Any]:
        """The parameters to save. `to_archive` drops those that JSON cannot hold."""
        return self.get_params(deep=False)

    def _fitted(self) -> Any:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.model_

    def _seed(self) -> int:
        return seed_of(self.random_state)

    def _table(self, X: Any) -> pd.DataFrame:
        """X as a DataFrame with string column names. It records them, so only `fit` calls it."""
        if isinstance(X := as_pandas(X), pd.DataFrame):
            named = all(isinstance(name, str) for name in X.columns)
            self._remember_columns([str(name) for name in X.columns], named)
            return X.set_axis(self._columns, axis=1).reset_index(drop=True)
        values = self._array(X, fewest_rows=2)
        self._remember_columns(list(map(numbered, range(values.shape[1]))), named=False)
        return _frame(values, self._columns)

    def _dataset(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        options: DataOptions | None = None,
        groups: Any = None,
    ) -> Dataset:
        """The data set to train on. `options` may set the column coding and the time order."""
        options, X, y = options or DataOptions(), as_pandas(X), as_pandas(y)
        task: PredictionTask = "classification" if is_classifier(self) else "regression"
        table = self._table(X)
        values = _checked_targets(y, task, len(table), type(self).__name__)
        names = target_names(y if isinstance(y, pd.DataFrame | pd.Series) else values)
        targets = pd.DataFrame(values, columns=names)
        # Classes come from the array, because a DataFrame would change the dtype of text labels.
        classes = classes_of(values) if task == "classification" else None
        weights = _weights(sample_weight, len(table))
        if groups is not None and len(groups := np.asarray(groups)) != len(table):
            raise InputError(
                f"There are {len(table)} rows and {len(groups)} groups. Give a group for each row."
            )
        if isinstance(X, pd.DataFrame):
            table = table.set_axis(X.index)  # The index may hold dates or subjects.
        if isinstance(X, pd.DataFrame) or not all_numbers(table) or _goes_beyond_coding(options):
            dataset = _like_a_file(table, targets, task, options, groups)
            weights = dataset.weights if weights is None else weights[dataset.inputs.index]
            return replace(dataset, weights=weights, all_classes=classes)
        dataset = Dataset(
            inputs=table,
            targets=targets,
            task=task,
            weights=weights,
            all_classes=classes,
            table_columns=self._columns,
            coding=options.coding_options(),
        )
        return with_guesses(dataset, groups)

    def _inputs(self, X: Any) -> Inputs:
        """X as the fitted model takes it. Columns are matched by name, or else by position."""
        model = self._fitted()
        if isinstance(X := as_pandas(X), pd.DataFrame):
            if not self._named and sorted(map(str, X.columns)) != sorted(self._columns):
                self._check_width(X.shape[1])
                X = X.set_axis(self._columns, axis=1)
            return conform_for(model, X)
        values = self._array(X, fewest_rows=1)
        self._check_width(values.shape[1])
        as_it_is = values.dtype != object and not model.reading.get("missing")
        if as_it_is and model.coding.names == self._columns:
            return values
        return conform_for(model, _frame(values, self._columns))

    def _apply(self, method: Callable[..., np.ndarray], X: Any, *arguments: Any) -> np.ndarray:
        """Call a model's `method` on X. A row with too little history for a window gets NaN."""
        inputs, ordering = self._inputs(X), self.model_.ordering
        if ordering is None:
            return method(inputs, *arguments, warn=True)
        results = for_each_row(
            inputs, self.model_, lambda rows: pd.DataFrame(method(rows, *arguments, warn=True))
        )
        return (results[0] if results.shape[1] == 1 else results).to_numpy()

    def _array(self, X: Any, fewest_rows: int) -> np.ndarray:
        """X as a 2-D array: numeric if every cell is a number, and else of dtype object."""
        X = _unmasked(X)
        ready = type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind in "fiu"
        if ready and X.shape[1] and len(X) >= fewest_rows:
            return X  # check_array would take longer than predicting a row does.
        values = check_array(
            X, dtype=None, ensure_all_finite=False, ensure_min_samples=fewest_rows, estimator=self
        )
        try:
            return values.astype(np.float64)
        except ValueError:
            return np.asarray(X, dtype=object)

    def _remember_columns(self, columns: list[str], named: bool) -> None:
        self._columns, self._named, self.n_features_in_ = tuple(columns), named, len(columns)
        self.__dict__.pop("feature_names_in_", None)
        if named:
            self.feature_names_in_ = np.array(columns, dtype=object)

    def _check_width(self, width: int) -> None:
        if width != self.n_features_in_:
            raise InputError(
                f"X has {width} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in self.__dict__

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _unmasked(values: Any) -> Any:
    """A masked array as a plain one, with NaN for its masked cells."""
    if not isinstance(values, np.ma.MaskedArray):
        return values
    if not np.ma.is_masked(values):
        return values.data
    return np.ma.filled(values.astype(float if values.dtype.kind in "fiub" else object), np.nan)


def _frame(values: np.ndarray, columns: tuple[str, ...]) -> pd.DataFrame:
    frame = pd.DataFrame(values, columns=columns, copy=False)
    return frame.infer_objects() if values.dtype == object else frame


def _goes_beyond_coding(options: DataOptions) -> bool:
    return options != DataOptions(**vars(options.coding_options()))


def _checked_targets(y: Any, task: PredictionTask, n_rows: int, owner: str) -> np.ndarray:
    """y as (rows, targets). Some messages are worded as scikit-learn's estimator checks expect."""
    if y is None:
        raise InputError(f"{owner} requires y to be passed, but the target y is None.")
    values = np.asarray(_unmasked(y))
    if len(np.atleast_1d(values)) != n_rows:
        raise InputError(
            f"X has {n_rows} rows and y has {len(np.atleast_1d(values))}. "
            "Give one target for each row."
        )
    if pd.isna(values).any():
        raise InputError("Input y contains NaN. Drop the rows that have no target.")
    if task == "regression":
        values = check_array(values, dtype=np.float64, ensure_2d=False, input_name="y")
    else:
        values = values if values.ndim == 1 else column_or_1d(values, warn=True)
        if values.dtype.kind not in "biuUMm":
            check_classification_targets(check_array(values, dtype=None, ensure_2d=False))
        if (values == values[0]).all():
            raise InputError("y has only one class. A classifier needs rows of at least two.")
    return values.reshape(n_rows, -1)


def _weights(sample_weight: Any, n_rows: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight has the shape {weights.shape}. Give one for each row.")
    if not np.isfinite(weights).all() or weights.min() < 0 or not weights.any():
        raise InputError("Each sample weight must be zero or more, and not all of them zero.")
    return weights


def _like_a_file(
    table: pd.DataFrame,
    targets: pd.DataFrame,
    task: PredictionTask,
    options: DataOptions,
    groups: Any,
) -> Dataset:
    """Join X and y, and load them as a file would be, with the same guesses about the columns.

    In a table in time order, a column of X with a target's name is that target's history, so the
    windows take it from y.
    """
    shared = [name for name in targets if name in table]
    if options.order:
        table = table.drop(columns=shared)
    else:
        targets = targets.rename(columns={name: f"{name} (target)" for name in shared})
    if task == "classification":
        targets = targets.astype("category")  # Labels such as "NA" or "01" must stay as they are.
    whole = pd.concat([table.reset_index(drop=True), targets], axis=1).set_axis(table.index)
    return load_dataset(whole, replace(options, target=tuple(targets), task=task), groups=groups)
