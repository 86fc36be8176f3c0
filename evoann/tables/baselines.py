"""What a forecast has to beat: the last known value, and a linear autoregression."""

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
from evoann.training.experiment import Trained

RIDGE_PENALTIES = np.logspace(-9, 2, 23)
"""Candidates for the penalty on squared weights, per training row."""


def _code_targets(training: Dataset) -> TargetCoding:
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
class LastValue:
    """Predicts that the target stays what it last was."""

    label: ClassVar[str] = "last-value"
    family: ClassVar[str] = "reference"

    def check(self, dataset: Dataset) -> None:
        if not (dataset.ordering and dataset.ordering.history):
            raise InputError(f"{self.label} forecasts. It needs --order, --window and a horizon.")

    def fit(
        self, training: Dataset, validation: Dataset | None, *, seed: int, n_jobs: int
    ) -> Trained:
        assert training.ordering is not None
        return Trained(LastValueModel(training.ordering, _code_targets(training)), None, 0.0)


@dataclass(frozen=True)
class Autoregression:
    """Least squares on the network's own inputs, with the ridge that validation rows prefer."""

    label: ClassVar[str] = "autoregression"
    family: ClassVar[str] = "reference"

    def check(self, dataset: Dataset) -> None:
        if not dataset.ordering:
            raise InputError(f"{self.label} reads windows. It needs --order and --window.")

    def fit(
        self, training: Dataset, validation: Dataset | None, *, seed: int, n_jobs: int
    ) -> Trained:
        assert training.ordering is not None
        coding = Coding.fit(training.inputs, training.coding, training.steps)
        targets = _code_targets(training)

        def coded(rows: Dataset) -> tuple[np.ndarray, np.ndarray]:
            return coding.transform(rows.inputs), targets.encode(rows.targets, rows.base)

        rows, held = coded(training), coded(validation) if validation else None
        start = time.perf_counter()
        penalties = RIDGE_PENALTIES if held else RIDGE_PENALTIES[:1]
        fits = _ridge_path(*rows, training.weights, penalties)
        errors = [np.mean((held[0] @ w + b - held[1]) ** 2) if held else 0 for w, b in fits]
        model = AutoregressionModel(training.ordering, coding, targets, *fits[np.argmin(errors)])
        return Trained(model, None, time.perf_counter() - start)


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
