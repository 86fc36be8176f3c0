"""Held-out scores on tables that hold nothing to learn."""

import numpy as np
import pandas as pd
import pytest

import evoann
from evoann.data.dataset import load_dataset
from evoann.data.splits import make_split
from evoann.data.table_options import DataOptions
from evoann.errors import InputError

QUICK = {"learners": ["adam"], "repeats": 3, "budget": 3000, "n_jobs": 1}


def copies(rng):
    table = pd.DataFrame(rng.normal(size=(100, 10))).add_prefix("x")
    return pd.concat([table.assign(label=rng.choice(["a", "b"], 100))] * 5)


def subjects(rng, name="patient_id", spelled=lambda who: who + 100):
    who = rng.permutation(np.repeat(np.arange(60), 10))
    table = pd.DataFrame(rng.normal(size=(60, 8))[who] + rng.normal(0, 0.05, (600, 8)))
    return table.add_prefix("x").assign(
        **{name: spelled(who)}, label=rng.choice(["a", "b"], 60)[who]
    )


def walks(rng):
    table = pd.DataFrame(rng.normal(size=(600, 4)).cumsum(0), columns=list("abcy"))
    return table.assign(date=pd.date_range("2020-01-01", periods=600)).sample(
        frac=1, random_state=0
    )


@pytest.mark.parametrize("make", [copies, subjects])
def test_random_labels_score_as_chance(rng, make):
    table = make(rng)
    assert evoann.compare(table, **QUICK).trials["test_accuracy"].mean() < 0.75
    assert evoann.fit(table, learner="adam", budget=3000).scores["accuracy"]["test"] < 0.8
    model = evoann.NetworkClassifier(learner="adam", budget=3000)
    assert model.fit(table.iloc[:, :-1], table["label"]).history_["validation_mse"].min() > 0.1


@pytest.mark.parametrize("scheme", ["hold-out", "k-fold"])
@pytest.mark.parametrize(
    ("name", "spelled"),
    [
        ("Subject", lambda who: [f"S{x}" for x in who]),
        ("scan_id", lambda who: who * 37),
        ("tag", lambda who: [chr(65 + x % 26) * (1 + x // 26) + "q" for x in who]),
    ],
)
def test_a_subject_stays_on_one_side(rng, scheme, name, spelled):
    table = subjects(rng, name, spelled)
    dataset = load_dataset(table)
    sides = [set(table[name].iloc[rows]) for rows in make_split(dataset, 1, scheme=scheme)]
    assert sum(map(len, sides)) == 60
    assert name not in dataset.inputs


def test_a_group_can_be_named_and_the_guesses_turned_off(rng):
    table = pd.DataFrame({"x": rng.normal(size=90), "site": np.arange(90) % 9, "y": rng.random(90)})
    assert load_dataset(table).groups is None
    dataset = load_dataset(table, DataOptions(group="site"))
    assert sum(table["site"].iloc[rows].nunique() for rows in make_split(dataset)) == 9
    assert load_dataset(copies(rng), DataOptions(independent_rows=True)).groups is None


def test_rows_that_are_equal_by_chance_are_no_copies(rng):
    table = pd.DataFrame(rng.integers(0, 3, (500, 4))).add_prefix("x").assign(y=rng.random(500))
    assert load_dataset(table).groups is None


def test_dated_walks_are_split_by_time_and_independent_rows_are_not(rng):
    table = walks(rng)
    assert evoann.compare(table, **QUICK).trials["test_r2"].mean() < 0
    train, validation, test = (table["date"].iloc[x] for x in make_split(load_dataset(table)))
    assert train.max() < validation.min() <= validation.max() < test.min()
    assert load_dataset(table.assign(y=rng.normal(size=600))).moments is None


def test_given_groups_outrank_a_date_that_drifts(rng):
    table, who = walks(rng), np.arange(600) % 30
    model = evoann.NetworkRegressor(learner="adam", budget=20)
    model.fit(table.drop(columns="y"), table["y"], groups=who)
    held = model.model_.held_out_rows(load_dataset(table)).validation
    assert (len(held), len(set(who[held]))) == (120, 6)


def test_explain_finds_the_held_out_rows_in_any_order(rng):
    table = pd.DataFrame(rng.normal(size=(200, 20))).add_prefix("x").round(4)
    table["label"] = rng.choice(["a", "b"], 200)
    fitted = evoann.fit(table, learner="adam", pick="final", budget=2000, out="m.evoann")
    test = evoann.explain_model("m.evoann", table.sort_values("x0")).parts.test
    right = fitted.model.predict(test.inputs) == test.targets["label"]
    assert (len(test), right.mean()) == (40, fitted.scores["accuracy"]["test"])


def test_a_copy_of_the_target_is_refused_unless_kept(rng):
    table = pd.DataFrame({"x": rng.normal(size=60), "label": rng.choice(list("abc"), 60)})
    table["zone"] = table["label"].map({"a": 7, "b": 3, "c": 9})
    with pytest.raises(InputError, match=r"'zone'.*--ignore.*--numeric"):
        load_dataset(table)
    assert "zone" in load_dataset(table, DataOptions(numeric=("zone",))).inputs


def test_no_node_of_a_map_is_a_training_row(rng):
    rows = rng.normal(size=(100, 5))
    nodes = evoann.SelfOrganizingMap().fit(rows).weights_.reshape(-1, 5)
    assert np.abs(nodes[:, None] - rows).max(axis=2).min() > 1e-3
