"""scikit-learn's multi-layer perceptron."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.compose import (
    TransformedTargetRegressor,
    make_column_selector,
    make_column_transformer,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from workloads import Workload

# An epoch of single rows takes seconds on a large table, and its rate does not depend on length.
_MOST_BATCHES = 500


def fit_quietly(estimator: Any, inputs: Any, targets: Any) -> Any:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return estimator.fit(inputs, targets)


def trainer(work: Workload, solver: str, batch_size: int) -> Callable[[int], int]:
    """Return a function that trains for some epochs, in float32, and counts the rows."""
    inputs = work.inputs[: _MOST_BATCHES * batch_size]
    labels = work.targets[: len(inputs)].argmax(axis=1)

    def run(epochs: int) -> int:
        network = MLPClassifier(
            work.hidden,
            "logistic",
            solver=solver,
            alpha=0,
            batch_size=batch_size,
            max_iter=epochs,
            n_iter_no_change=np.inf,
            nesterovs_momentum=False,
            random_state=0,
        )
        return fit_quietly(network, inputs, labels).n_iter_ * len(inputs)

    return run


def scaled_mlp(task: str, seed: int) -> Pipeline:
    """The default MLP behind the usual imputing, scaling and one-hot coding of a DataFrame."""
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    categories = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    coding = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (categories, make_column_selector(dtype_include="category")),
    )
    if task == "classification":
        return make_pipeline(coding, MLPClassifier(random_state=seed))
    network = MLPRegressor(random_state=seed)
    return make_pipeline(coding, TransformedTargetRegressor(network, transformer=StandardScaler()))
