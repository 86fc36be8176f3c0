import numpy as np
import pandas as pd
import pytest
from matplotlib import rc_context
from sklearn.datasets import make_blobs

import evoann
from evoann import InputError, NetworkClassifier, NetworkRegressor
from evoann.explain.rules.extraction import rules_for_labels
from evoann.explain.wiring import Wiring
from evoann.network.architecture import Architecture
from evoann.network.forward import outputs
from evoann.training.rows import Rows


def table(rows, columns, seed=0):
    values = np.random.default_rng(seed).uniform(-1, 1, (rows, len(columns)))
    return pd.DataFrame(values, columns=list(columns))


def links(estimator):
    return np.count_nonzero(estimator.genome_[estimator.architecture_.is_link])


@pytest.fixture(scope="module")
def planted():
    """A class of two numbers and a category, among columns that do not matter."""
    X = table(800, "abcde").assign(
        kind=np.random.default_rng(1).choice(list("xyz"), 800),
        other=np.random.default_rng(2).choice(list("pq"), 800),
    )
    y = np.where(X["a"] + X["b"] / 2 + (X["kind"] == "x") > 0.3, "high", "low")
    model = NetworkClassifier((6,), learner="lbfgs", budget=300).fit(X, y)
    return evoann.explain_model(model, X, y, generations=30, population=24), X, y


def test_planted_attributes_rank_first(planted):
    explanation = planted[0]
    assert set(explanation.sensitivity["attribute"][:3]) == {"a", "b", "kind"}
    assert set(explanation.importance["attribute"][:3]) == {"a", "b", "kind"}


def test_scores_are_on_the_rows_that_were_held_out(planted):
    explanation, X, y = planted
    held = explanation.parts.test.inputs.index
    assert len(held) == len(y) // 5
    assert not set(held) & set(explanation.parts.training.inputs.index)
    assert explanation.networks["accuracy"][0] == explanation.estimator.score(X.iloc[held], y[held])


def test_average_members_are_the_classes_means_and_modes(planted):
    explanation, X, y = planted
    members = explanation.members
    np.testing.assert_allclose(members[list("abcde")], X[list("abcde")].groupby(y).mean())
    assert members.loc["high", "kind"] == "x"
    assert members["(prediction)"].tolist() == ["high", "low"]


def test_responses_are_in_the_columns_own_units():
    X = table(300, "ab") * [1000, 1] + [5000, 0]
    y = 0.02 * X["a"] + 3 * X["b"]
    model = NetworkRegressor((), learner="lbfgs", budget=300).fit(X, y)
    curve = evoann.explain_model(model, X, y).response("a")
    assert 4000 <= curve.index.min() < curve.index.max() <= 6000
    np.testing.assert_allclose(np.diff(curve.iloc[:, 0]) / np.diff(curve.index), 0.02, rtol=0.01)


def test_only_permutation_importance_finds_a_product():
    X = table(1500, ["x1", "x2", "x3", "x4"])
    y = X["x1"] * X["x2"] + X["x3"] / 10
    model = NetworkRegressor((8,), learner="lbfgs", budget=900).fit(X, y)
    explanation = evoann.explain_model(model, X, y)
    assert set(explanation.importance["attribute"][:2]) == {"x1", "x2"}
    assert explanation.importance["importance"][1] > 1
    assert explanation.sensitivity["attribute"][0] == "x3"
    with pytest.raises(InputError, match="regression"):
        _ = explanation.rules


def test_pruning_drops_what_does_not_matter_and_saves(planted, tmp_path):
    explanation, X, y = planted
    assert explanation.attributes_left == ["a", "b", "kind"]
    assert links(explanation.pruned) <= 12 < links(explanation.estimator)
    explanation.pruned.save(tmp_path / "small.evoann")
    assert evoann.load(tmp_path / "small.evoann").score(X.assign(c=99.0), y) >= 0.97


def test_the_evolved_front_is_undominated(planted):
    explanation, X, y = planted
    front = explanation.front.steps
    assert len(front) >= 5
    assert (np.diff(front["links"]) < 0).all()
    assert (np.diff(front["train_loss"]) > 0).all()
    assert links(explanation.evolved) < links(explanation.estimator)
    assert explanation.evolved.score(X, y) >= 0.96


def test_rules_imitate_an_existing_classifier(planted):
    explanation = planted[0]
    rules, test = explanation.rules, explanation.parts.test.inputs
    agreement = np.mean(rules.model.predict(test) == explanation.estimator.predict(test))
    assert rules.scores["fidelity"] == agreement >= 0.92


def test_pruning_keeps_a_class_that_accuracy_would_give_up():
    X = table(4000, "abc")
    y = np.where(X["b"] > 0.985, 2, X["a"] > 0)
    model = NetworkClassifier((5,), learner="lbfgs", budget=600, class_weight="balanced").fit(X, y)
    pruned = evoann.prune(model, X, y)
    assert links(pruned) < links(model) / 2
    assert np.mean(pruned.predict(X)[y == 2] == 2) >= 0.9


@pytest.mark.parametrize(
    ("network", "learner"),
    [({"activation": "threshold"}, None), ({"hidden": (3, 2)}, "ga"), ({"bias": False}, "adam")],
)
def test_any_network_is_pruned_with_any_learner(network, learner):
    X = table(300, "abc").to_numpy()
    model = NetworkClassifier(**{"hidden": (3,)} | network, budget=3000).fit(X, X[:, 0] > 0)
    pruned = evoann.prune(model, X, X[:, 0] > 0, learner=learner, retrain_budget=60)
    assert links(pruned) < links(model)
    assert pruned.score(X, X[:, 0] > 0) >= 0.93


@pytest.mark.parametrize("recurrent", ["elman", "jordan"])
def test_a_recurrent_network_is_pruned_but_gets_no_rules(recurrent):
    X = np.random.default_rng(0).normal(size=(300, 3, 2))
    y = X[:, :, 0].sum(axis=1) > 0
    model = NetworkClassifier((3,), learner="lbfgs", recurrent=recurrent, budget=300).fit(X, y)
    explanation = evoann.explain_model(model, X, y)
    assert links(explanation.pruned) < links(model)
    assert explanation.pruned.score(X, y) >= model.score(X, y) - 0.05
    assert explanation.plot_network().axes[0].patches
    with pytest.raises(InputError, match=f"recurrent network \\({recurrent}\\)"):
        _ = explanation.rules


def test_a_unit_that_loses_its_inputs_folds_into_the_next_bias():
    shape, rng = Architecture(2, (2,), 1), np.random.default_rng(0)
    genome, wiring = shape.random_genomes(rng, 1)[0], Wiring(shape)
    inputs = np.column_stack([np.full(9, 0.7), rng.normal(size=9)]).astype(np.float32)
    genome[1] = 0  # The first unit now sees only the constant input.
    smaller = wiring.without(genome, np.array([0]), wiring.means(genome, Rows(inputs, inputs)))
    assert wiring.links(smaller).tolist() == [3, 4, 7]
    np.testing.assert_allclose(
        outputs(shape, smaller, inputs), outputs(shape, genome, inputs), atol=1e-6
    )


def test_clusters_get_about_a_rule_each():
    values, clusters = make_blobs(2000, 6, centers=5, random_state=0)
    inputs = pd.DataFrame(values).mask(np.random.default_rng(0).random(values.shape) < 0.01)
    rules = rules_for_labels(inputs, clusters)
    assert len(rules.rules) <= 8
    assert np.mean(rules.predict(inputs) == clusters) >= 0.98
    assert rules_for_labels(inputs, np.zeros(2000, int)).rules == ()


def test_a_plot_that_the_user_saves_shows_names_as_text_under_any_settings(tmp_path):
    X = table(60, ["a_1 & b", "$c$"])
    y = X["$c$"] > X["$c$"].median()
    network = evoann.NetworkClassifier(hidden=2, learner="adam", budget=30).fit(X, y)
    with rc_context({"text.usetex": True}):
        figure = evoann.explain_model(network, X, y).plot_importance()
    figure.savefig(tmp_path / "importance.png")
    assert not any(label.get_usetex() for label in figure.axes[0].get_yticklabels())


def test_a_grown_network_is_explained_but_not_pruned(tmp_path):
    X = table(300, "abc")
    model = NetworkClassifier(learner="neat", budget=1500).fit(X, X["b"] > 0)
    explanation = evoann.explain_model(model, X, X["b"] > 0, out=tmp_path)
    assert explanation.importance["attribute"][0] == "b"
    assert explanation.rules.scores["fidelity"] >= 0.9
    assert evoann.load(tmp_path / "imitating-rules.evoann").score(X, X["b"] > 0) >= 0.9
    assert (tmp_path / "network.png").exists() and not (tmp_path / "pruned.evoann").exists()
    with pytest.raises(InputError, match="layered"):
        evoann.prune(model, X, X["b"] > 0)
