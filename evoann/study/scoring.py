"""What is kept of a trained model: its scores, its curve and its test predictions."""

import json
import math
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from evoann.data.dataset import Dataset
from evoann.data.splits import Split
from evoann.study.methods import cell
from evoann.study.record import CURVE_COLUMNS, CURVE_TYPE
from evoann.tables.method import Trained
from evoann.tables.scores import score, trivial_score
from evoann.training.history import COLUMNS, Fit, cost_marks

MAX_PREDICTIONS = 5000
_CURVE_ORDER = [COLUMNS.index(name) for name in CURVE_COLUMNS]


class Parts(NamedTuple):
    split: Split
    training: Dataset
    validation: Dataset | None
    test: Dataset
    trivial_score: float

    @classmethod
    def of(cls, dataset: Dataset, split: Split) -> Self:
        training = dataset.take(split.train)
        validation = dataset.take(split.validation) if split.validation.size else None
        test = training if np.array_equal(split.test, split.train) else dataset.take(split.test)
        return cls(split, training, validation, test, trivial_score(training, test))


def trial_scores(trained: Trained, parts: Parts, predicted: np.ndarray) -> dict[str, Any]:
    """Some of SCORE_COLUMNS. `predicted` is the model's answer on the test rows."""
    _, training, validation, test, trivial = parts
    tested = score(trained.model, test, predicted)
    scores: dict[str, Any] = {f"test_{name}": value for name, value in tested.items()}
    scores |= {
        "trivial_score": trivial,
        "seconds": trained.seconds,
        "n_train": len(training),
        "n_validation": len(validation or ()),
        "n_test": len(test),
    }
    if test.task == "classification":
        truth = test.targets.to_numpy()[:, 0]
        scores["one_class"] = len(pd.unique(predicted)) == 1 < len(pd.unique(truth))
        scores["solved"] = test is training and tested["accuracy"] == 1
    if trained.chosen:
        scores["tuned_settings"] = json.dumps(trained.chosen, default=cell)
    if trained.fit:
        final = replace(trained.model, genome=trained.fit.final_genome)
        same = np.array_equal(final.genome, trained.model.genome)
        scores["final_test_mse"] = (tested if same else score(final, test))["mse"]
        scores |= _course(trained.fit, scores.get("solved", False))
    return scores


def _course(fit: Fit, solved: bool) -> dict[str, Any]:
    history = dict(zip(COLUMNS, fit.history.to_numpy(float).T, strict=True))
    course = {
        "cost": fit.cost,
        "picked_cost": history["cost"][fit.picked],
        "budget": fit.budget,
        "steps": fit.steps,
        "stop_reason": fit.stop_reason,
        "n_genes": fit.genome.size,
    }
    for name in ("train_mse", "validation_mse"):
        course |= {name: history[name][fit.picked], f"final_{name}": history[name][-1]}
    if solved:
        perfect = history["cost"][history["train_accuracy"] == 1]
        course["cost_to_solve"] = perfect[0] if perfect.size else course["picked_cost"]
    return course


def common_curve(fit: Fit) -> bytes:
    """The history at the costs that all learners share, as (marks, CURVE_COLUMNS) numbers.

    A trial that stopped early carries its last values on to the budget.
    """
    history = fit.history.to_numpy(CURVE_TYPE)[:, _CURVE_ORDER]
    marks = cost_marks(fit.budget if math.isfinite(fit.budget) else fit.cost)
    curve = history[np.searchsorted(history[:, 0], marks, side="right") - 1]
    curve[:, 0] = marks
    return curve.tobytes()


def prediction_text(test: Dataset, predicted: np.ndarray) -> str:
    """JSON columns with a row for each test row and target.

    Of a large test set they hold an even sample, or a forecast's latest rows.
    """
    names = list(test.targets.columns)
    count = min(len(test), max(MAX_PREDICTIONS // len(names), 1))
    columns: dict[str, list[Any]] = {}
    if test.times is None:
        kept = np.linspace(0, len(test) - 1, count).round().astype(int)
    else:
        kept = _by_series(test, np.arange(len(test) - count, len(test)))
        times = test.times.take(kept)
        times = times if times.dtype.kind in "iuf" else times.astype(str)
        columns["time"] = times.tolist() * len(names)
    columns["target"] = [name for name in names for _ in kept]
    for title, values in (("truth", test.targets.to_numpy()), ("prediction", predicted)):
        flat = np.reshape(values, (len(test), -1))[kept].T.ravel()
        labelled = test.task == "classification"
        columns[title] = list(map(str, flat)) if labelled else flat.astype(float).tolist()
    return json.dumps({"row": test.targets.index.to_numpy()[kept].tolist() * len(names)} | columns)


def _by_series(test: Dataset, rows: np.ndarray) -> np.ndarray:
    if not (test.ordering and test.ordering.series):
        return rows
    series = pd.factorize(test.ids[test.ordering.series].take(rows))[0]
    return rows[np.argsort(series, kind="stable")]
