"""How well a model predicts, in the user's own labels and units."""

from typing import Any

import numpy as np
import pandas as pd

from evoann.data.dataset import Dataset

MAIN_SCORE = {"classification": "accuracy", "regression": "r2"}


def score(model: Any, dataset: Dataset) -> dict[str, float]:
    """`score_predictions` for a network, and its `mse`."""
    scores = score_predictions(dataset, model.predict(dataset.inputs))
    return scores | {"mse": mean_squared_error(model, dataset)}


def mean_squared_error(model: Any, dataset: Dataset) -> float:
    """Of the outputs, against the coded targets."""
    errors = model.outputs(dataset.inputs) - model.targets.encode(dataset.targets, dataset.base)
    squared = np.square(errors, dtype=np.float64).mean(axis=1)
    return float(np.average(squared, weights=dataset.weights))


def score_predictions(dataset: Dataset, predicted: np.ndarray) -> dict[str, float]:
    """Accuracy and balanced_accuracy for classes; r2, rmse and mae, averaged over the targets."""
    if dataset.task == "classification":
        table = _confusion_counts(dataset, predicted)[1]
        return {
            "accuracy": float(np.trace(table) / table.sum()),
            "balanced_accuracy": float(np.nanmean(_shares(np.diag(table), table.sum(axis=1)))),
        }
    return {name: float(values.mean()) for name, values in _fit_of(dataset, predicted).items()}


def every_score(
    dataset: Dataset, predicted: np.ndarray, shares: np.ndarray | None, costs: np.ndarray | None
) -> dict[str, float]:
    """`score_predictions`, and for classes f1; auc and log_loss, from the probabilities `shares`
    (rows, classes); and the mean of the `costs` (true class, predicted class) of the mistakes."""
    scores = score_predictions(dataset, predicted)
    if dataset.task == "regression":
        return scores
    count, table = len(dataset.classes), _confusion_counts(dataset, predicted)[1]
    f1 = _shares(2 * np.diag(table), table.sum(axis=0) + table.sum(axis=1))
    scores["f1"] = float(np.nan_to_num(f1[1]) if count == 2 else np.nanmean(f1))
    if costs is not None:
        scores["cost"] = float((table * costs).sum() / table.sum())
    if shares is not None and not np.isnan(shares).any():
        truth = pd.Index(dataset.classes).get_indexer(dataset.targets.to_numpy()[:, 0])
        own = shares[np.arange(len(truth)), truth].clip(1e-15)
        scores["log_loss"] = float(np.average(-np.log(own), weights=dataset.weights))
        judged = [1] if count == 2 else np.unique(truth)
        areas = [area_under_curve(truth == at, shares[:, at], dataset.weights) for at in judged]
        scores["auc"] = float(np.mean(areas))
    return scores


def trivial_answers(
    training: Dataset, n_rows: int, costs: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray | None]:
    """The commonest (or cheapest) class and the classes' shares, or the mean, for `n_rows` rows."""
    if training.task == "regression":
        mean = np.average(training.targets.to_numpy(float), 0, training.weights, keepdims=True)
        return mean.repeat(n_rows, axis=0), None
    codes = pd.Index(training.classes).get_indexer(training.targets.to_numpy()[:, 0])
    counts = np.bincount(codes, training.weights, len(training.classes))
    guess = counts.argmax() if costs is None else (counts @ costs).argmin()
    return training.classes[[guess]].repeat(n_rows), np.tile(counts / counts.sum(), (n_rows, 1))


def trivial_score(training: Dataset, test: Dataset) -> float:
    """The accuracy of always the commonest training class, or the R² of the training mean."""
    return score_predictions(test, trivial_answers(training, len(test))[0])[MAIN_SCORE[test.task]]


def confusion(dataset: Dataset, predicted: np.ndarray) -> pd.DataFrame:
    """How often each true class (a row) was taken for each class (a column)."""
    classes, counts = _confusion_counts(dataset, predicted)
    return pd.DataFrame(counts, index=classes, columns=classes)


def class_scores(model: Any, dataset: Dataset) -> pd.DataFrame:
    """For each class: its rows, recall, precision, and AUC against all the others."""
    table = confusion(dataset, model.predict(dataset.inputs))
    right, truth = np.diag(table), dataset.targets.iloc[:, 0].to_numpy()
    probabilities = model.predict_proba(dataset.inputs)
    areas = {
        label: area_under_curve(truth == label, probabilities[:, position])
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
    scores = _fit_of(dataset, model.predict(dataset.inputs))
    return pd.DataFrame({"target": dataset.targets.columns, **scores})


def area_under_curve(
    positive: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None
) -> float:
    """The chance that a positive row outscores a negative one (Mann-Whitney); ties count half."""
    levels, own = np.unique(scores, return_inverse=True)[1], 1 if weights is None else weights
    ups, downs = np.bincount(levels, positive * own), np.bincount(levels, ~positive * own)
    pairs = ups.sum() * downs.sum()
    return float(ups @ (downs.cumsum() - downs / 2) / pairs) if pairs else float("nan")


def _confusion_counts(dataset: Dataset, predicted: np.ndarray) -> tuple[list[Any], np.ndarray]:
    truth = dataset.targets.to_numpy(object)[:, 0]
    # With the known classes first, they are numbered in their own order.
    labels = np.concatenate([dataset.classes, truth, predicted], dtype=object)
    codes, classes = pd.factorize(labels, use_na_sentinel=False)
    true, guessed = codes[len(dataset.classes) :].reshape(2, -1)
    counts = np.bincount(true * len(classes) + guessed, dataset.weights, len(classes) ** 2)
    return classes.tolist(), counts.reshape(len(classes), -1)


def _fit_of(dataset: Dataset, predicted: np.ndarray) -> dict[str, np.ndarray]:
    """R², RMSE and MAE, each (targets,). R² is NaN for a target that does not vary."""
    truth = dataset.targets.to_numpy(np.float64)
    errors = np.asarray(predicted, np.float64).reshape(truth.shape) - truth

    def mean(values: np.ndarray) -> np.ndarray:
        return np.average(values, axis=0, weights=dataset.weights)

    squared = mean(errors**2)
    variance = np.where(np.ptp(truth, axis=0) > 0, mean((truth - mean(truth)) ** 2), 0)
    return {
        "r2": 1 - _shares(squared, variance),
        "rmse": np.sqrt(squared),
        "mae": mean(np.abs(errors)),
    }


def _shares(parts: np.ndarray, wholes: np.ndarray) -> np.ndarray:
    return np.divide(parts, wholes, out=np.full(len(parts), np.nan), where=wholes > 0)
