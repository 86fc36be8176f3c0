"""Prediction on arrays, against scikit-learn's MLP of the same shape.

Both sides get the same raw array. evoann scales it as part of `predict`; scikit-learn is spared
that step. Its network is timed in float64 and in float32, and the faster of the two counts.
The last table gives what a whole `fit` adds to training itself: checking, coding, and scoring
the history.
"""

import statistics
import time
import warnings

import measure
import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor

import evoann

# Inputs, hidden layers, and classes (0 for a regression).
SHAPES = [(8, (8,), 2), (21, (16,), 3), (54, (32,), 7), (13, (64, 32), 0)]


def problem(n_rows, n_inputs, n_classes):
    X = np.random.default_rng(0).normal(size=(n_rows, n_inputs))
    return X, X[:, :n_classes].argmax(axis=1) if n_classes else X[:, 0] * X[:, 1]


def fitted_models(X, y, hidden, classifies):
    """Each contender, with the dtype that it is given."""
    ours = evoann.NetworkClassifier if classifies else evoann.NetworkRegressor
    peer = MLPClassifier if classifies else MLPRegressor
    models = {"evoann": (ours(hidden, learner="adam", budget=30).fit(X, y), np.float64)}
    for dtype in (np.float64, np.float32):
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model = peer(hidden_layer_sizes=hidden, activation="tanh", max_iter=5)
            models[f"MLP, {dtype.__name__}"] = model.fit(X.astype(dtype), y), dtype
    return models


def seconds_per_call(models, X, calls):
    def repeated(model, rows):
        return lambda: [model.predict(rows) for _ in range(calls)]

    timed = {name: repeated(model, X.astype(dtype)) for name, (model, dtype) in models.items()}
    return {name: seconds / calls for name, seconds in measure.median_seconds(timed).items()}


def fit_overhead(X, y, hidden):
    """Milliseconds of a short whole `fit` beyond the clock of its training."""
    model = evoann.NetworkClassifier(hidden, budget=1000, validation_fraction=0)
    extra = []
    for _ in range(15):
        start = time.perf_counter()
        model.fit(X, y)
        extra.append(time.perf_counter() - start - model.model_.training["seconds"])
    return 1e3 * statistics.median(extra)


if __name__ == "__main__":
    quick = measure.arguments(__doc__).quick
    many, rows, overheads = 20_000 if quick else 1_000_000, [], []
    for n_inputs, hidden, n_classes in SHAPES[: 1 if quick else None]:
        X, y = problem(many, n_inputs, n_classes)
        shape = "-".join(map(str, (n_inputs, *hidden, n_classes or 1)))
        models = fitted_models(X[:1000], y[:1000], hidden, n_classes > 0)
        for n_rows, calls in [(many, 1), (1, 300)]:
            ms = {x: 1e3 * s for x, s in seconds_per_call(models, X[:n_rows], calls).items()}
            cells = measure.versus(ms.pop("evoann"), ms)
            rows.append({"network": shape, "rows": n_rows, **cells})
        if n_classes:
            overheads.append({"network": shape, "ms": fit_overhead(X[:1000], y[:1000], hidden)})
    measure.print_table("predict, in milliseconds", rows)
    measure.print_table("What a whole fit on 1,000 rows adds to training", overheads)
    measure.print_machine("scikit-learn")
