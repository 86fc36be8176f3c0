"""How well a model predicts, in the user's own labels and units."""

from typing import Any

import numpy as np
import pandas as pd

from evoann.data.dataset import Dataset

MAIN_SCORE = {"classification": "accuracy", "regression": "r2"}


def score(model: Any, dataset: Dataset) -> dict[str, float]:
    """A network's `score_predictions`, and the `mse` of its outputs."""
    scores = score_predictions(dataset, model.predict(dataset.inputs))
    return scores | {"mse": mean_squared_error(model, dataset)}


def mean_squared_error(model: Any, dataset: Dataset) -> float:
    """The weighted MSE between the network's outputs and the coded targets."""
    errors = model.outputs(dataset.inputs) - model.targets.encode(dataset.targets, dataset.base)
    squared = np.square(errors, dtype=np.float64).mean(axis=1)
    return float(np.average(squared, weights=dataset.weights))


def score_predictions(dataset: Dataset, predicted: np.ndarray) -> dict[str, float]:
    """Accuracy and balanced_accuracy for classes; r2, rmse and mae, averaged over the targets."""
    (scores,) = weighted_scores(dataset, row_weights(dataset)[None], predicted)
    return {name: value for name, value in scores.items() if name != "f1"}


def row_weights(dataset: Dataset) -> np.ndarray:
    return np.ones(len(dataset)) if dataset.weights is None else dataset.weights


def weighted_scores(
    dataset: Dataset,
    weights: np.ndarray,
    predicted: np.ndarray,
    shares: np.ndarray | None = None,
    costs: np.ndarray | None = None,
) -> list[dict[str, float]]:
    """Score the predictions once for each row of `weights`, which is (sets, rows).

    A regression gets r2, rmse and mae. A classification gets accuracy, balanced_accuracy and f1.
    It also gets auc and log_loss if the probabilities `shares` (rows, classes) are given, and the
    mean cost if the matrix `costs` is.
    """
    if dataset.task == "regression":
        truth = dataset.targets.to_numpy(np.float64)
        fits = (_fit_of(truth, predicted, own) for own in weights)
        return [{name: float(x.mean()) for name, x in fit.items()} for fit in fits]
    classes, true, guessed = _class_numbers(dataset, predicted)
    is_binary, by_row, ranks = len(dataset.classes) == 2, {"accuracy": true == guessed}, {}
    if costs is not None:
        by_row["cost"] = costs[true, guessed]
    if shares is not None and not np.isnan(shares).any():
        by_row["log_loss"] = -np.log(shares[np.arange(len(true)), true].clip(1e-15))
        ranks = {at: _ranks(shares[:, at]) for at in ([1] if is_binary else np.unique(true))}
    found = {name: (x * weights).sum(axis=1) / weights.sum(axis=1) for name, x in by_row.items()}
    right = _tally(true, weights * by_row["accuracy"], len(classes))
    actual, called = (_tally(x, weights, len(classes)) for x in (true, guessed))
    f1 = _shares(2 * right, actual + called)
    found["balanced_accuracy"] = _known_mean(_shares(right, actual))
    found["f1"] = np.fmax(f1[:, 1], 0) if is_binary else _known_mean(f1)
    if areas := [_area(true == at, own, weights) for at, own in ranks.items()]:
        found["auc"] = _known_mean(np.column_stack(areas))
    return [dict(zip(found, own, strict=True)) for own in np.transpose([*found.values()]).tolist()]


def trivial_answers(
    training: Dataset, n_rows: int, costs: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray | None]:
    """The predictions and probabilities, for `n_rows` rows, of a model that ignores its inputs.

    It predicts the training mean, or the commonest class, or with `costs` the cheapest class. Its
    probabilities are the classes' frequencies, and None for a regression.
    """
    if training.task == "regression":
        mean = np.average(training.targets.to_numpy(float), 0, training.weights, keepdims=True)
        return mean.repeat(n_rows, axis=0), None
    codes = pd.Index(training.classes).get_indexer(training.targets.to_numpy()[:, 0])
    counts = np.bincount(codes, training.weights, len(training.classes))
    guess = counts.argmax() if costs is None else (counts @ costs).argmin()
    return training.classes[[guess]].repeat(n_rows), np.tile(counts / counts.sum(), (n_rows, 1))


def trivial_score(training: Dataset, test: Dataset) -> float:
    """The test accuracy of predicting the commonest training class, or the R² of the mean."""
    return score_predictions(test, trivial_answers(training, len(test))[0])[MAIN_SCORE[test.task]]


def confusion(dataset: Dataset, predicted: np.ndarray) -> pd.DataFrame:
    """The confusion matrix, with a row for each true class and a column for each predicted one."""
    classes, true, guessed = _class_numbers(dataset, predicted)
    counts = np.bincount(true * len(classes) + guessed, dataset.weights, len(classes) ** 2)
    return pd.DataFrame(counts.reshape(len(classes), -1), index=classes, columns=classes)


def class_scores(model: Any, dataset: Dataset) -> pd.DataFrame:
    """For each class: its number of rows, recall, precision, and one-against-rest AUC."""
    table = confusion(dataset, model.predict(dataset.inputs))
    right, truth = np.diag(table), dataset.targets.iloc[:, 0].to_numpy()
    probabilities = model.predict_proba(dataset.inputs)
    areas = {
        label: area_under_curve(truth == label, probabilities[:, position], dataset.weights)
        for position, label in enumerate(model.targets.classes)
    }
    return pd.DataFrame(
        {
            "class": table.index,
            "rows": table.sum(axis=1).to_numpy(),
            "recall": _shares(right, table.sum(axis=1).to_numpy()),
            "precision": _shares(right, table.sum(axis=0).to_numpy()),
            "auc": [areas.get(label, np.nan) for label in table.index],
        }
    )


def target_scores(model: Any, dataset: Dataset) -> pd.DataFrame:
    """For each target of a regression: r2, rmse and mae."""
    truth = dataset.targets.to_numpy(np.float64)
    scores = _fit_of(truth, model.predict(dataset.inputs), row_weights(dataset))
    return pd.DataFrame({"target": dataset.targets.columns, **scores})


def area_under_curve(
    positive: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None
) -> float:
    """The chance that a positive row outscores a negative one (Mann-Whitney); ties count half."""
    weights = np.ones(len(scores)) if weights is None else weights
    return float(_area(positive, _ranks(scores), weights[None])[0])


def _ranks(scores: np.ndarray) -> np.ndarray:
    return np.unique(scores, return_inverse=True)[1]


def _area(positive: np.ndarray, ranks: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The AUC for each set of `weights` (sets, rows)."""
    ups, downs = (_tally(ranks, own * weights, len(ranks)) for own in (positive, ~positive))
    wins = (ups * (downs.cumsum(axis=1) - downs / 2)).sum(axis=1)
    return _shares(wins, ups.sum(axis=1) * downs.sum(axis=1))


def _tally(codes: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """(sets, count): the total weight of each code."""
    return np.array([np.bincount(codes, own, count) for own in weights])


def _class_numbers(
    dataset: Dataset, predicted: np.ndarray
) -> tuple[list[Any], np.ndarray, np.ndarray]:
    """The list of classes, and the index in it of each row's true and predicted class."""
    truth = dataset.targets.to_numpy(object)[:, 0]
    # The known classes come first, so that factorize numbers them in their usual order.
    parts = (dataset.classes, truth, predicted)
    labels = np.concatenate([pd.Index(x).to_numpy(object) for x in parts])
    codes, classes = pd.factorize(labels, use_na_sentinel=False)
    true, guessed = codes[len(dataset.classes) :].reshape(2, -1)
    return classes.tolist(), true, guessed


def _fit_of(truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> dict[str, np.ndarray]:
    """R², RMSE and MAE, each (targets,). R² is NaN for a target that does not vary."""
    errors = np.asarray(predicted, np.float64).reshape(truth.shape) - truth

    def mean(values: np.ndarray) -> np.ndarray:
        return np.einsum("i,ij->j", weights, values) / weights.sum()

    squared = mean(errors**2)
    varies = np.ptp(truth[weights > 0], axis=0) > 0
    return {
        "r2": 1 - _shares(squared, varies * mean((truth - mean(truth)) ** 2)),
        "rmse": np.sqrt(squared),
        "mae": mean(np.abs(errors)),
    }


def _known_mean(values: np.ndarray) -> np.ndarray:
    """The mean of each row, ignoring NaN."""
    return _shares(np.nansum(values, axis=1), np.isfinite(values).sum(axis=1))


def _shares(parts: np.ndarray, wholes: np.ndarray) -> np.ndarray:
    """parts / wholes, with NaN where the whole is 0."""
    return np.divide(parts, wholes, out=np.full(parts.shape, np.nan), where=wholes > 0)
