"""How well a model predicts, in the user's own labels and units."""

from typing import Any

import numpy as np
import pandas as pd

from evoann.data.dataset import Dataset

MAIN_SCORE = {"classification": "accuracy", "regression": "r2"}


def score(model: Any, dataset: Dataset, predicted: np.ndarray | None = None) -> dict[str, float]:
    """`score_predictions` for a model, and its `mse` if it has outputs and coded targets.

    `predicted` spares a second prediction, where the caller has made one already.
    """
    if predicted is None:
        predicted = model.predict(dataset.inputs)
    scores = score_predictions(dataset, predicted)
    if hasattr(model, "outputs"):
        errors = model.outputs(dataset.inputs) - model.targets.encode(dataset.targets, dataset.base)
        squared = np.square(errors, dtype=np.float64).mean(axis=1)
        scores["mse"] = float(np.average(squared, weights=dataset.weights))
    return scores


def score_predictions(dataset: Dataset, predicted: np.ndarray) -> dict[str, float]:
    """Accuracy and balanced_accuracy for classes; r2, rmse and mae, averaged over the targets."""
    if dataset.task == "classification":
        table = _confusion_counts(dataset, predicted)[1]
        return {
            "accuracy": float(np.trace(table) / table.sum()),
            "balanced_accuracy": float(np.nanmean(_shares(np.diag(table), table.sum(axis=1)))),
        }
    return {name: float(values.mean()) for name, values in _fit_of(dataset, predicted).items()}


def trivial_score(training: Dataset, test: Dataset) -> float:
    """The accuracy of always the commonest training class, or the R² of the training mean."""
    if training.task == "classification":
        codes, labels = pd.factorize(training.targets.iloc[:, 0], sort=True)
        guess = np.asarray(labels)[[np.bincount(codes, training.weights).argmax()]]
    else:
        guess = np.average(training.targets.to_numpy(float), 0, training.weights, keepdims=True)
    return score_predictions(test, guess.repeat(len(test), axis=0))[MAIN_SCORE[test.task]]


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


def area_under_curve(positive: np.ndarray, scores: np.ndarray) -> float:
    """The chance that a positive row outscores a negative one (Mann-Whitney); ties count half."""
    n_positive, n_negative = int(positive.sum()), int((~positive).sum())
    if not n_positive or not n_negative:
        return float("nan")
    rank_sum = pd.Series(scores).rank().to_numpy()[positive].sum()
    return float((rank_sum - n_positive * (n_positive + 1) / 2) / (n_positive * n_negative))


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
