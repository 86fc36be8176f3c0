"""What a forecast has to beat: the last known value, last season's, and a linear autoregression."""

import time
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from evoann.data.coding import Coding
from evoann.data.dataset import Dataset
from evoann.data.targets import TargetCoding
from evoann.data.windows import Ordering
from evoann.errors import InputError
from evoann.training.experiment import Reference, Trained

_LONGEST_SEASON = 400
RIDGE_PENALTIES = np.logspace(-9, 2, 23)
"""Candidates for the penalty on squared weights, per training row."""


class TableReference(Reference):
    """A reference that learns from a table."""

    def check(self, dataset: Dataset) -> None:
        """Raise InputError if this method cannot learn from `dataset`. This trains nothing."""

    def fit(
        self, training: Dataset, validation: Dataset | None, *, seed: int, n_jobs: int
    ) -> Trained:
        """The model's `predict(inputs)` answers in the user's labels or units."""
        raise NotImplementedError


def code_targets(training: Dataset) -> TargetCoding:
    """As a network with default outputs has them, so that the errors can be compared."""
    return TargetCoding.fit(
        training.targets, training.task, base=training.base, classes=training.classes
    )


@dataclass(frozen=True)
class LastValueModel:
    ordering: Ordering
    targets: TargetCoding

    def outputs(self, inputs: pd.DataFrame) -> np.ndarray:
        return self.targets.encode(self.ordering.last_values(inputs), self.ordering.base(inputs))

    def predict(self, inputs: pd.DataFrame) -> np.ndarray:
        last = self.ordering.last_values(inputs)
        if self.targets.task == "classification":
            return self.targets.classes[self.targets.class_numbers(last)]
        return last.to_numpy(np.float64)[:, 0] if last.shape[1] == 1 else last.to_numpy(np.float64)


@dataclass(frozen=True)
class AutoregressionModel:
    ordering: Ordering
    coding: Coding
    targets: TargetCoding
    weights: np.ndarray
    """(coded inputs, outputs)."""
    intercept: np.ndarray

    def outputs(self, inputs: pd.DataFrame) -> np.ndarray:
        return self.coding.transform(inputs) @ self.weights + self.intercept

    def predict(self, inputs: pd.DataFrame) -> np.ndarray:
        return self.targets.decode(self.outputs(inputs), self.ordering.base(inputs))


@dataclass(frozen=True)
class LastValue(TableReference):
    """Predicts that the target stays what it last was."""

    label: ClassVar[str] = "last-value"

    def check(self, dataset: Dataset) -> None:
        if not (dataset.ordering and dataset.ordering.history):
            raise InputError(f"{self.label} forecasts. It needs --order, --window and a horizon.")

    def fit(
        self, training: Dataset, validation: Dataset | None, *, seed: int, n_jobs: int
    ) -> Trained:
        assert training.ordering is not None
        return Trained(LastValueModel(training.ordering, code_targets(training)), None, 0.0)


@dataclass(frozen=True)
class SeasonalModel:
    earlier: pd.DataFrame
    """For each row of the table, its targets a season before."""
    fallback: LastValueModel

    def predict(self, inputs: pd.DataFrame) -> np.ndarray:
        last = self.fallback.predict(inputs)
        earlier = self.earlier.loc[inputs.index].to_numpy().reshape(last.shape)
        return np.where(np.isnan(earlier), last, earlier)


@dataclass(frozen=True)
class SeasonalNaive(LastValue):
    """Predicts the value of one season before. The training rows choose the season's length."""

    label: ClassVar[str] = "seasonal-naive"

    def fit_within(self, whole: Dataset, training: Dataset) -> Trained:
        """`whole` has the past of the test rows, which is known when they are forecast."""
        assert whole.ordering is not None
        past, horizon = _by_step(training), whole.ordering.horizon
        lags = np.arange(1, min(len(past) // 3, _LONGEST_SEASON) + 2)
        values = past.to_numpy()
        errors = np.array([np.nanmean(np.append((values[x:] - values[:-x]) ** 2, 0)) for x in lags])
        # In a smooth series the nearest past is best, so a season shows as a dip further back.
        dips = 1 + np.flatnonzero((errors[1:-1] < errors[:-2]) & (errors[1:-1] <= errors[2:]))
        season = int(lags[dips[errors[dips].argmin()]]) if len(dips) else 1
        earlier = _by_step(whole, shift=season * -(-horizon // season))
        fallback = LastValueModel(whole.ordering, code_targets(training))
        return Trained(SeasonalModel(earlier, fallback), None, 0.0, {"season": season})


def _by_step(dataset: Dataset, shift: int = 0) -> pd.DataFrame:
    """The targets as (time steps, series x targets); or with a `shift`, that many steps before
    each row."""
    assert dataset.ordering is not None and dataset.moments is not None
    series = dataset.ordering.series
    numbers = pd.factorize(dataset.ids[series])[0] if series else np.zeros(len(dataset), int)
    targets = dataset.targets.astype(float).set_index([dataset.moments, numbers])
    if not shift:
        steps = range(dataset.moments.min(), dataset.moments.max() + 1)
        return targets.unstack().reindex(steps)
    before = pd.MultiIndex.from_arrays([dataset.moments - shift, numbers])
    return targets.reindex(before).set_axis(dataset.inputs.index)


@dataclass(frozen=True)
class Autoregression(TableReference):
    """Least squares on the network's own inputs, with the ridge that validation rows prefer."""

    label: ClassVar[str] = "autoregression"

    def check(self, dataset: Dataset) -> None:
        if not dataset.ordering:
            raise InputError(f"{self.label} reads windows. It needs --order and --window.")

    def fit(
        self, training: Dataset, validation: Dataset | None, *, seed: int, n_jobs: int
    ) -> Trained:
        assert training.ordering is not None
        coding = Coding.fit(training.inputs, training.coding, training.steps)
        targets = code_targets(training)

        def coded(rows: Dataset) -> tuple[np.ndarray, np.ndarray]:
            return coding.transform(rows.inputs), targets.encode(rows.targets, rows.base)

        rows, held = coded(training), coded(validation) if validation else None
        start = time.thread_time()
        penalties = RIDGE_PENALTIES if held else RIDGE_PENALTIES[:1]
        fits = _ridge_path(*rows, training.weights, penalties)
        errors = [np.mean((held[0] @ w + b - held[1]) ** 2) if held else 0 for w, b in fits]
        model = AutoregressionModel(training.ordering, coding, targets, *fits[np.argmin(errors)])
        return Trained(model, None, time.thread_time() - start)


def _ridge_path(
    inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray | None, penalties: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """The weights and intercept for each penalty, all from one decomposition."""
    shares = np.ones(len(inputs)) if weights is None else weights
    shares = shares / shares.sum()
    x_mean, y_mean, root = shares @ inputs, shares @ targets, np.sqrt(shares)[:, None]
    x, y = (inputs - x_mean) * root, (targets - y_mean) * root
    # Decompose the smaller of the two Gram matrices.
    tall = x.shape[0] >= x.shape[1]
    values, vectors = np.linalg.eigh(x.T @ x if tall else x @ x.T)
    basis, along = (vectors, vectors.T @ (x.T @ y)) if tall else (x.T @ vectors, vectors.T @ y)
    slopes = [basis @ (along / (values.clip(0) + penalty)[:, None]) for penalty in penalties]
    return [(slope, y_mean - x_mean @ slope) for slope in slopes]
