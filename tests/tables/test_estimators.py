import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import f1_score, recall_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from evoann import InputError, NetworkClassifier, NetworkRegressor
from evoann.learners import GA, Backprop

X, y = load_iris(return_X_y=True)
IS_RARE = (np.arange(600) % 7 == 0).astype(int)
RARE = np.random.default_rng(0).normal(size=(600, 2)) + IS_RARE[:, None], IS_RARE
XOR = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), [0, 1, 1, 0]


def expected_failures(estimator):
    reason = "repeating rows changes the scaling and the validation split"
    return {"check_sample_weight_equivalence_on_dense_data": reason}


@parametrize_with_checks(
    [NetworkClassifier(hidden=6, budget=1500), NetworkRegressor(hidden=6, budget=1500)],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def test_grid_search_reaches_the_settings_of_a_named_learner():
    pipeline = make_pipeline(StandardScaler(), NetworkClassifier(learner="ga", budget=600))
    grid = {"networkclassifier__learner__population": [10, 30]}
    search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2, error_score="raise").fit(X, y)
    (population,) = search.best_params_.values()
    assert search.best_estimator_[-1].learner == GA(population=population)
    assert search.best_score_ > 0.8


def test_a_learner_instance_is_cloned_and_left_unchanged():
    learner = GA(population=12)
    copy = clone(NetworkClassifier(learner=learner)).set_params(learner__population=20)
    assert (learner.population, copy.get_params()["learner__population"]) == (12, 20)
    with pytest.raises(InputError, match="Did you mean 'population'"):
        copy.set_params(learner__populaton=5)


@pytest.mark.parametrize(
    "labels",
    [["NA", "yes", "Yes "], ["01", "1", "2"], [40, -3, 7], [True, False, True], [1.0, 2.0, 5.0]],
)
@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
def test_labels_come_back_as_given(labels, form):
    labels = np.array(labels)
    predicted = NetworkClassifier(budget=2000).fit(form(X), labels[y]).predict(form(X))
    assert predicted.dtype == labels.dtype
    assert np.mean(predicted == labels[y]) > 0.9


def test_several_targets_come_back_in_their_own_units():
    targets = np.column_stack([1e6 + 1e3 * X[:, 0], 1e-4 * X[:, 2]])
    model = NetworkRegressor(learner="lbfgs", budget=300).fit(X, targets)
    assert model.score(X, targets) > 0.98


def test_one_seed_gives_one_result_and_leaves_numpy_alone():
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    first, again, other, _ = (
        NetworkClassifier(budget=300, random_state=seed, n_jobs=jobs).fit(X, y).genome_
        for seed, jobs in [(0, 1), (0, 2), (1, 1), (None, 1)]
    )
    assert (first == again).all() and (first != other).any()
    assert (np.random.get_state()[1] == before).all()  # noqa: NPY002


def test_weights_train_like_repeated_rows():
    weights = np.arange(len(X)) % 3
    model = NetworkClassifier(
        learner="lbfgs", budget=15, validation_fraction=0, data={"numbers": "0-1"}
    )
    repeated = clone(model).fit(X.repeat(weights, axis=0), y.repeat(weights))
    np.testing.assert_allclose(model.fit(X, y, weights).genome_, repeated.genome_, atol=1e-3)


@pytest.mark.parametrize(
    "settings",
    [{"class_weight": "balanced"}, {"class_weight": {1: 6}}, {"costs": [[0, 1], [6, 0]]}],
)
def test_a_rare_class_that_matters_is_found_more_often(settings):
    plain, caring = (
        NetworkClassifier(4, "tanh", "ga", budget=999, **s).fit(*RARE) for s in ({}, settings)
    )
    recalls = [recall_score(RARE[1], model.predict(RARE[0])) for model in (plain, caring)]
    assert recalls[1] > recalls[0] + 0.15


@pytest.mark.parametrize("output", ["sigmoid", "tanh", "softmax", "linear"])
def test_losses_that_count_mistakes_agree_with_the_predictions(output):
    def trained(**settings):
        model = NetworkClassifier(3, output=output, budget=500, validation_fraction=0, **settings)
        return model.fit(*RARE).history_["train_loss"].iloc[-1], model.predict(RARE[0])

    loss, predicted = trained(loss="error-rate")
    assert loss == pytest.approx(np.mean(predicted != RARE[1]), rel=1e-4)
    loss, predicted = trained(costs={1: {0: 5}})
    assert loss == pytest.approx(np.array([[0, 1], [5, 0]])[RARE[1], predicted].mean(), rel=1e-4)
    loss, predicted = trained(loss="f1")
    assert 1 - loss == pytest.approx(f1_score(RARE[1], predicted), rel=1e-4)


@pytest.mark.parametrize(
    ("settings", "named"), [({"activation": "threshold"}, "threshold"), ({"loss": "f1"}, "f1")]
)
def test_gradient_learners_refuse_what_has_no_gradient(settings, named):
    with pytest.raises(InputError, match=f"(?i)adam.*{named}|{named}.*adam"):
        NetworkClassifier(learner="adam", **settings).fit(X, y)


def test_a_truth_table_is_learnt_whole():
    assert NetworkClassifier(budget=3000).fit(*XOR).predict(XOR[0]).tolist() == XOR[1]


def test_a_callback_can_stop_training_and_the_bar_shows(capsys):
    model = NetworkClassifier(callbacks=[lambda record, _: record["step"] >= 3], progress=True)
    assert model.fit(X, y).stop_reason_ == "callback"
    assert model.history_["step"].iloc[-1] == 3
    assert "passes" in capsys.readouterr().err


def test_frames_are_matched_by_name_and_understood_as_in_training(caplog):
    frame = pd.DataFrame(
        {"size": np.where(y == 1, -200, X[:, 2]), "kind": np.array(["A", "b", "?"])[y]}
    )
    model = NetworkClassifier(budget=500, data={"missing": -200}).fit(frame, y)
    later = pd.DataFrame({"extra": 1, "kind": [" a", "b", None], "size": [X[0, 2], None, X[-1, 2]]})
    expected = model.predict_proba(frame.iloc[[0, 50, -1]])
    np.testing.assert_array_equal(model.predict_proba(later), expected)
    assert not caplog.records
    model.predict(later.assign(kind="new"))
    assert "never saw: 'new'" in caplog.text
    with pytest.raises(InputError, match="lacks 'size'"):
        model.predict(later.drop(columns="size"))


def test_the_user_hears_of_identifiers_and_of_divergence(caplog):
    NetworkClassifier(budget=100).fit(pd.DataFrame({"id": range(150), "target": X[:, 2]}), y)
    assert "(identifier): 'id'" in caplog.text
    with pytest.warns(ConvergenceWarning, match="diverged"):
        NetworkRegressor(learner=Backprop(learning_rate=1e6), budget=100).fit(X, y)


def test_mixed_rows_may_be_lists():
    rows = [[size, "ab"[int(label > 0)]] for size, label in zip(X[:, 2].tolist(), y, strict=True)]
    assert NetworkClassifier(budget=2000).fit(rows, y).score(rows, y) > 0.9


def test_a_long_array_gives_what_its_rows_give():
    model = NetworkClassifier(budget=300).fit(X, y)
    long = np.tile(X, (700, 1))
    np.testing.assert_allclose(model.predict_proba(long)[-150:], model.predict_proba(X), atol=1e-6)
    long[-1, 2] = np.inf
    with pytest.raises(InputError, match=r"row 105,?000"):
        model.predict(long)


@pytest.mark.parametrize("indexed", [False, True])
def test_a_forecast_has_a_row_for_each_row(indexed):
    frame = pd.DataFrame({"day": np.arange(200), "level": np.sin(np.arange(200) / 4)})
    frame = frame.set_index("day") if indexed else frame
    model = NetworkRegressor(4, learner="lbfgs", budget=300, data={"order": "day", "window": 3})
    shuffled = frame.sample(frac=1, random_state=0)
    predicted = model.fit(frame, frame["level"]).predict(shuffled)
    assert (np.isnan(predicted) == (shuffled.index < 3)).all()
    assert model.score(shuffled, shuffled["level"]) > 0.99


def test_sequences_may_be_a_3d_array():
    sequences = np.random.default_rng(0).normal(size=(200, 3, 2))
    labels = sequences[:, 0, 1] > 0
    model = NetworkClassifier(4, learner="rprop", recurrent="elman", budget=600)
    assert model.fit(sequences, labels).score(sequences, labels) > 0.9
    assert model.architecture_.steps == 3
