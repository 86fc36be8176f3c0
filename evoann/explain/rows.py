"""The rows that a model is explained on, and their split into training, validation and test."""

import logging
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from evoann.data.coding import missing_columns
from evoann.data.columns import as_numbers, level_codes, level_text
from evoann.data.dataset import Dataset
from evoann.data.dependence import find_copies
from evoann.data.kinds import conform, type_columns
from evoann.data.reading.read_options import ReadOptions
from evoann.data.roles import is_truth_table
from evoann.data.splits import hold_out_rows
from evoann.errors import InputError, unknown_name
from evoann.tables.model import NetworkModel

log = logging.getLogger(__name__)

_MOST_ROWS, _MOST_CELLS = 5000, 500_000  # A larger part of the split is sampled.
_FEWEST_ROWS = 12  # A smaller table is not split.


class RowRoles(NamedTuple):
    whole: Dataset
    training: Dataset
    """Pruning retrains on these, and rules are found on them."""
    validation: Dataset
    """These decide how far to prune."""
    test: Dataset
    """These are only scored, unless the table has no rows to spare."""
    note: str
    """Tells the user which rows the scores are measured on."""
    test_is_apart: bool
    """Whether the test rows differ from the validation rows."""


def labelled_rows(
    model: NetworkModel,
    table: pd.DataFrame,
    targets: pd.DataFrame | None = None,
    weights: np.ndarray | None = None,
) -> Dataset:
    """The rows of a raw table that have a target, with the columns that `model` reads."""
    table = table.rename(columns=str)
    names = list(model.targets.names)
    if targets is None:
        if lacking := [name for name in names if name not in table]:
            raise InputError(
                f"The table lacks the target {lacking[0]!r}. Name its column with --target, "
                "or give y in Python."
            )
        targets = table[names]
    if targets.shape != (len(table), len(names)):
        raise InputError(
            f"y has the shape {targets.shape}, but the model needs {(len(table), len(names))}: "
            "a row for each row of the table, and a column for each target."
        )
    targets = targets.set_axis(names, axis=1).reset_index(drop=True)
    if weights is not None and weights.shape != (len(table),):
        raise InputError(f"Give one weight for each of the {len(table)} rows.")
    if model.targets.task == "regression":
        targets = type_columns(targets, options=ReadOptions(numeric=tuple(names), **model.reading))
    moments = None
    if ordering := model.ordering:
        windows = ordering.windows(table)
        table, targets = windows.inputs, windows.of_each(targets)
        moments = None if ordering.whole else windows.moments
        weights = None if weights is None else weights[windows.rows]
    else:
        table = table.reset_index(drop=True)
    kinds = model.coding.kinds
    if lacking := [name for name in kinds if name not in table]:
        raise missing_columns(lacking)
    inputs = pd.DataFrame({name: conform(table[name], kind) for name, kind in kinds.items()})
    known = np.flatnonzero(targets.notna().all(axis=1))
    if len(known) < 2:
        raise InputError("Explaining needs two or more rows with a target. Give more rows.")
    dataset = Dataset(
        inputs=inputs,
        targets=targets,
        task=model.targets.task,
        weights=weights,
        ordering=ordering,
        moments=moments,
        groups=None if ordering else find_copies(inputs, targets),
        all_classes=model.targets.classes,
    ).take(known)
    return replace(
        dataset, targets=dataset.targets.apply(lambda column: _as_trained(column, model))
    )


def divide(model: NetworkModel, dataset: Dataset, seed: int) -> RowRoles:
    """Use the model's own split if `dataset` is its training data, and otherwise make one."""
    everything = np.arange(len(dataset))
    if held := model.held_out_rows(dataset):
        test, validation = held.rows, held.validation
        training = np.setdiff1d(everything, np.append(test, validation))
        training = training if training.size else np.setdiff1d(everything, test)
        training = training if training.size else test
        note = f"Scores are on the {len(test):,} rows that were held out of training."
        if not validation.size:
            training, validation = _held_out(dataset, training, seed)
        elif np.array_equal(test, validation):
            note += (
                " The same rows chose the weights and guide pruning, so the scores may be too high."
            )
    elif len(dataset) < _FEWEST_ROWS or (
        dataset.task == "classification" and is_truth_table(dataset.inputs)
    ):
        training = validation = test = everything
        note = "This table has no rows to spare for testing, so scores are on all its rows."
    else:
        rest, test = _held_out(dataset, everything, seed)
        training, validation = _held_out(dataset, rest, seed)
        note = (
            f"The model has no record of a split of this table, so scores are on {len(test):,} "
            "rows that were set aside now. If it was trained on them, the scores are too high."
        )
    log.info("%s", note)
    rng = np.random.default_rng(seed)
    parts = (_bounded(model, dataset.take(rows), rng) for rows in (training, validation, test))
    return RowRoles(
        dataset, next(parts), next(parts), next(parts), note, not np.array_equal(test, validation)
    )


def _as_trained(column: pd.Series, model: NetworkModel) -> pd.Series:
    if model.targets.task == "regression":
        return pd.Series(as_numbers(column, "numeric"), column.index)
    codes, found = level_codes(column.astype(object))
    known = [level_text(label) for label in model.targets.labels]
    if unknown := [label for label in found if label not in known]:
        raise unknown_name("class in the model like", unknown[0], known)
    places = np.array([known.index(label) for label in found])
    return pd.Series(model.targets.classes[places[codes]], column.index)


def _held_out(dataset: Dataset, rows: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    rest, held = hold_out_rows(dataset.take(rows), 0.25, seed)
    return rows[rest], rows[held if held.size else rest]


def _bounded(model: NetworkModel, dataset: Dataset, rng: np.random.Generator) -> Dataset:
    limit = int(np.clip(_MOST_CELLS // model.coding.width, 500, _MOST_ROWS))
    if len(dataset) <= limit:
        return dataset
    labels = np.zeros(len(dataset), int)
    if dataset.task == "classification":
        labels = model.targets.class_numbers(dataset.targets)
    rows, weights = sample_classes(labels, dataset.weights, limit, rng)
    return replace(dataset.take(rows), weights=weights)


def sample_classes(
    labels: np.ndarray, weights: np.ndarray | None, limit: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Sample about `limit` of the rows that have a weight, taking more of the rare classes.

    Returns the rows' numbers, and their weights divided by their chances of being drawn.
    """
    weights = np.ones(len(labels)) if weights is None else weights
    rows = np.flatnonzero(weights)
    if len(rows) <= limit:
        return rows, weights[rows]
    counts = np.bincount(labels[rows])
    wanted = np.maximum(counts * limit / len(rows), limit / 4 / np.count_nonzero(counts))
    chances = np.minimum(1, wanted[labels[rows]] / counts[labels[rows]])
    # A child generator, or the sample would be correlated with data made from the same seed.
    kept = rng.spawn(1)[0].random(len(rows)) < chances
    return rows[kept], (weights[rows] / chances)[kept]
