from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.dummy import DummyClassifier, DummyRegressor

from evoann.data.dataset import Dataset
from evoann.tables.scores import (
    area_under_curve,
    class_scores,
    confusion,
    score_predictions,
    trivial_score,
)

RNG = np.random.default_rng(0)
WEIGHTS = pytest.mark.parametrize("weights", [None, RNG.random(50)], ids=["plain", "weighted"])


def dataset(y, task, weights=None):
    inputs = pd.DataFrame({"x": np.zeros(len(y))})
    return Dataset(inputs=inputs, targets=pd.DataFrame(y), task=task, weights=weights)


@WEIGHTS
@pytest.mark.parametrize("labels", [["b", "a", "c"], [7, -1, 30], [True, False]])
def test_class_scores_equal_scikit_learns(labels, weights):
    truth, predicted = np.random.default_rng(1).choice(labels, (2, 50))
    data, given = dataset(truth, "classification", weights), {"sample_weight": weights}
    assert score_predictions(data, predicted) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(truth, predicted, **given),
            "balanced_accuracy": metrics.balanced_accuracy_score(truth, predicted, **given),
        }
    )
    expected = metrics.confusion_matrix(truth, predicted, **given)
    np.testing.assert_allclose(confusion(data, predicted), expected)
    dummy = DummyClassifier().fit(data.inputs, truth, **given)
    assert trivial_score(data, data) == pytest.approx(dummy.score(data.inputs, truth, **given))


@WEIGHTS
@pytest.mark.parametrize("shape", [(50,), (50, 3)])
def test_regression_scores_equal_scikit_learns(shape, weights):
    truth, predicted, earlier = np.random.default_rng(2).normal(5, 2, (3, *shape))
    data, given = dataset(truth, "regression", weights), {"sample_weight": weights}
    assert score_predictions(data, predicted) == pytest.approx(
        {
            "r2": metrics.r2_score(truth, predicted, **given),
            "rmse": metrics.root_mean_squared_error(truth, predicted, **given),
            "mae": metrics.mean_absolute_error(truth, predicted, **given),
        }
    )
    expected = DummyRegressor().fit(data.inputs, earlier).score(data.inputs, truth, **given)
    assert trivial_score(dataset(earlier, "regression"), data) == pytest.approx(expected)


def test_auc_counts_ties_as_scikit_learn_does():
    positive, scores = RNG.random(80) < 0.3, RNG.integers(0, 5, 80)
    assert area_under_curve(positive, scores) == pytest.approx(
        metrics.roc_auc_score(positive, scores)
    )


def test_each_class_has_a_weighted_auc():
    truth, shares, weights = RNG.integers(0, 2, 50), RNG.random(50), RNG.random(50)
    model = SimpleNamespace(
        predict=lambda _: truth,
        predict_proba=lambda _: np.column_stack([1 - shares, shares]),
        targets=SimpleNamespace(classes=[0, 1]),
    )
    found = class_scores(model, dataset(truth, "classification", weights))["auc"]
    np.testing.assert_allclose(found, metrics.roc_auc_score(truth, shares, sample_weight=weights))


def test_what_is_undefined_is_nan():
    assert np.isnan(area_under_curve(np.ones(3, bool), np.arange(3)))
    assert np.isnan(score_predictions(dataset([0.1] * 3, "regression"), np.zeros(3))["r2"])
