from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier

import evoann
from evoann.data.dataset import load_dataset
from evoann.data.sources import load_table
from evoann.data.table_options import DataOptions
from evoann.errors import InputError
from evoann.learners import GA
from evoann.network.options import NetworkOptions
from evoann.tables.scores import score
from evoann.tables.train import cost_table
from evoann.training.tuning import draw_candidates
from tests.splitting import hold_out

PLAN = {"target": "plan", "ignore": "spend"}
SPEND = {"target": "spend", "ignore": "plan"}


@pytest.fixture(scope="module")
def parts(customers):
    return hold_out(load_dataset(customers, DataOptions(**PLAN)), 0.2, 0)


@pytest.mark.parametrize(
    ("classes", "settings", "expected"),
    [
        (2, {}, (1, "sigmoid")),
        (2, {"unit_per_class": True}, (2, "softmax")),
        (2, {"output": "softmax"}, (2, "softmax")),
        (3, {}, (3, "softmax")),
    ],
)
def test_output_units_suit_the_classes(fit_network, customers, classes, settings, expected):
    table = customers[customers["plan"] <= "abc"[classes - 1]]
    shape = fit_network(table, PLAN, **settings).architecture
    assert (shape.n_outputs, shape.output) == expected


def test_the_reported_errors_are_those_of_the_returned_weights(fit_network, customers, parts):
    model = fit_network(customers, PLAN)
    picked = model.history.iloc[model.training["picked"]]
    recomputed = [score(model, part)["mse"] for part in parts]
    assert recomputed == pytest.approx([picked["train_mse"], picked["validation_mse"]], rel=1e-4)


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        (PLAN, {"class_weight": {"d": 2}}, "no class 'd'"),
        (PLAN, {"costs": {"a": {"B": 2}}}, "Did you mean 'b'"),
        (PLAN, {"costs": [[0, 1], [1, 0]]}, r"in the order \['a', 'b', 'c'\]"),
        (PLAN, {"costs": np.ones((3, 3)), "loss": "f1"}, "either costs or a loss"),
        (PLAN, {"class_weight": dict.fromkeys("abc", 0)}, "weight of zero"),
        (PLAN, {"class_weight": {"a": -1}}, "weight of 0 or more"),
        (PLAN, {"recurrent": "elman"}, "--order and --window"),
        (PLAN, {"neighbours": 100}, "there are 48"),
        (SPEND, {"class_weight": "balanced"}, "class_weight is for classes"),
        (SPEND, {"loss": "f1"}, "f1 is for classes"),
        (SPEND, {"output": "softmax"}, "softmax output is for classes"),
    ],
)
def test_settings_that_cannot_apply_are_refused(fit_network, customers, data, settings, message):
    with pytest.raises(InputError, match=message):
        fit_network(customers, data, **settings)


def test_costs_follow_their_labels_in_any_order():
    frame = pd.DataFrame([[0, 9], [2, 0]], index=["yes", "no"], columns=["yes", "no"])
    for costs in (frame, {"yes": {"no": 9}, "no": {"yes": 2}}, [[0, 2], [9, 0]]):
        table = cost_table(NetworkOptions(costs=costs).costs, np.array(["no", "yes"]))
        assert table.tolist() == [[0, 2], [9, 0]]
    assert cost_table({"10": {"2": 5}}, np.array([2, 10])).tolist() == [[0, 1], [5, 0]]


def test_neighbours_vote_as_scikit_learns_do(fit_network, customers, parts):
    model, validation = fit_network(customers, PLAN, neighbours=5), parts[1]
    reference = KNeighborsClassifier(5).fit(
        model.outputs(validation.inputs), validation.targets["plan"]
    )
    shares = reference.predict_proba(model.outputs(customers))
    clear = shares.max(axis=1) > 0.5
    predicted = model.predict(customers)
    assert (predicted == reference.classes_[shares.argmax(axis=1)])[clear].all()
    assert (predicted != replace(model, vote=None).predict(customers)).any()
    np.testing.assert_allclose(model.predict_proba(customers), shares, atol=0.1)


def test_the_search_keeps_what_validates_best():
    table, space = load_table("wine"), {"hidden": [(1,), (6,)], "population": [10, 30]}
    fitted = evoann.fit(table, learner="ga", budget=300, space=space)
    best = fitted.search.iloc[fitted.search["validation_loss"].argmin()]
    assert len(fitted.search) == 4 and fitted.estimator.architecture_.hidden == best["hidden"]
    assert fitted.scores["mse"]["validation"] == pytest.approx(best["validation_loss"], rel=1e-4)
    with pytest.raises(InputError, match="validation rows, and there are none"):
        evoann.fit(table, learner="ga", space=space, validation_fraction=0)


def test_a_setting_that_the_user_changed_is_not_tuned():
    assert all("population" not in changes for changes in draw_candidates(GA(population=37), 9))
