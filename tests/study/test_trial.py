import io
import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from evoann.data.dataset import load_dataset
from evoann.data.splits import make_split
from evoann.storage.loading import load_model
from evoann.study.record import RESULT_COLUMNS
from evoann.study.specification import SHARED_SETTINGS
from evoann.study.store import Store
from evoann.training.objective import ROW_FIGURES


def model_of(store, key):
    return load_model(io.BytesIO(store.read("model", key)))


def test_scores_are_those_of_the_stored_model_on_the_repeats_test_rows(study, table):
    record = study(store := Store(), budget=600)
    dataset = load_dataset(table)
    for trial in record.trials.itertuples():
        split, model = make_split(dataset, trial.repeat), model_of(store, trial.key)
        truth = table["label"].iloc[split.test]
        predicted = model.predict(table.iloc[split.test])
        assert trial.test_accuracy == pytest.approx(metrics.accuracy_score(truth, predicted))
        balanced = metrics.balanced_accuracy_score(truth, predicted)
        assert trial.test_balanced_accuracy == pytest.approx(balanced)
        for rows, mse in zip(
            split, (trial.train_mse, trial.validation_mse, trial.test_mse), strict=True
        ):
            errors = model.outputs(table.iloc[rows])[:, 0] - (table["label"].iloc[rows] == "yes")
            assert mse == pytest.approx(np.mean(errors**2), rel=1e-4)
        kept = record.predictions(trial.key)
        assert list(kept["row"]) == list(split.test)
        assert (list(kept["truth"]), list(kept["prediction"])) == (list(truth), list(predicted))


def test_regression_is_scored_in_the_users_units(study, table):
    table["price"], table["size"] = 1000 * table["a"] + 5e4, table["b"] ** 2
    record = study(target=["price", "size"], learners=["adam"], repeats=1)
    (trial,) = record.trials.itertuples()
    both = record.predictions(trial.key).pivot(index="row", columns="target")
    assert np.array_equal(both["truth"], table.loc[both.index, ["price", "size"]])
    assert trial.test_r2 == pytest.approx(metrics.r2_score(both["truth"], both["prediction"]))
    assert np.isnan(trial.test_accuracy)


def test_final_errors_are_those_of_picking_the_final_weights(study):
    settings = {"learners": ["adam"], "hidden": 16, "budget": 3000}
    picked, final = study(**settings).trials, study(**settings, pick="final").trials
    assert (picked["picked_cost"] < picked["cost"]).all()
    for name in ("train_mse", "validation_mse", "test_mse"):
        assert list(picked[f"final_{name}"]) == list(final[name]) != list(picked[name])


def test_learners_start_alike_and_repeats_differ(study):
    start = study().curves.query("cost == 0").pivot(index="repeat", columns="learner")["train_mse"]
    assert list(start["ga"]) == list(start["adam"])
    assert start["ga"].is_unique


def test_curves_share_their_costs_and_carry_an_early_stop_to_the_budget(study):
    record = study(budget=3000, target_error=0.2)
    assert set(record.trials["stop_reason"]) == {"target"}
    curves = record.curves.groupby("key", sort=False)
    assert curves["cost"].agg(tuple).nunique() == 1
    assert set(curves["cost"].max()) == {3000}
    assert list(curves["train_mse"].last()) == list(record.trials["final_train_mse"])


def test_no_swept_setting_doubles_a_column(study):
    assert set(SHARED_SETTINGS) & {*RESULT_COLUMNS, *ROW_FIGURES} == {"budget"}
    trials = study(sweep={"budget": [30, 60]}, repeats=1).trials
    assert trials.columns.is_unique and list(trials["budget"]) == [30, 30, 60, 60]


def test_a_truth_table_trains_on_every_row_and_reports_the_cost_to_solve(study):
    solved = study(data="xor", hidden=8, budget=3000).trials
    assert set(solved["n_train"]) == {4} and solved["solved"].all()
    assert solved["cost_to_solve"].between(0, 3000).all()
    linear = study(data="xor", hidden=0, budget=300).trials
    assert not linear["solved"].any() and linear["cost_to_solve"].isna().all()


def test_a_model_that_predicts_one_class_is_flagged(study):
    trials = study(class_weight={"yes": 1, "no": 0}, learners=["adam"], budget=3000).trials
    assert trials["one_class"].all()
    assert set(trials["test_balanced_accuracy"]) == {0.5}


def test_tuning_never_sees_the_test_rows(study, table):
    settings = {"tune": 3, "repeats": 1, "space": {"hidden": [2, 3]}}
    before = study(**settings).trials
    table.loc[make_split(load_dataset(table), 0).test, ["a", "b"]] *= -3
    after = study(**settings).trials
    same = ["tuned_settings", "train_mse", "validation_mse"]
    pd.testing.assert_frame_equal(before[same], after[same])
    assert (before["test_mse"] != after["test_mse"]).all()
    assert json.loads(before["tuned_settings"][0])["hidden"] in ([2], [3])


def test_forecasts_meet_their_baselines_on_later_rows(study):
    days = pd.date_range("2024-01-01", periods=120, tz="UTC")
    shops = [
        pd.DataFrame({"day": days, "shop": name, "sales": np.sin(np.arange(120) / pace)})
        for name, pace in (("north", 3), ("south", 4))
    ]
    table = pd.concat(shops, ignore_index=True)
    record = study(data=table, target="sales", order="day", series="shop", window=3)
    assert record.learners == ["ga", "adam", "last-value", "seasonal-naive", "autoregression"]
    naive = record.predictions(record.trials.query("learner == 'last-value'")["key"].iloc[0])
    assert list(naive["prediction"]) == pytest.approx(list(table["sales"][naive["row"] - 1]))
    assert list(naive["time"].dt.date) == list(table["day"][naive["row"]].dt.date)
    assert list(table["shop"][naive["row"]]) == ["north"] * 6 + ["south"] * 6


def test_references_join_as_rows_without_curves(study):
    record = study(learners=["adam", "som", "hebb", {"name": "perceptron", "max_epochs": 5}])
    assert record.learners == ["adam", "som", "hebb", "perceptron(max_epochs=5)"]
    assert set(record.trials["status"]) == {"ok"} and record.trials["test_accuracy"].notna().all()
    assert set(record.curves["learner"]) == {"adam"}


def test_predictions_of_a_large_test_set_are_bounded(study, monkeypatch):
    monkeypatch.setattr("evoann.tables.experiment.MAX_PREDICTIONS", 5)
    record = study()
    assert record.predictions(record.trials["key"][0])["row"].nunique() == 5
