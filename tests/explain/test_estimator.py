import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import evoann
from evoann import InputError, RuleClassifier
from evoann.data.generated import AGRAWAL_CUTS, agrawal


@parametrize_with_checks([RuleClassifier(restarts=1, hidden=3)])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def loans():
    rows = agrawal(2, 1000, seed=0)
    return RuleClassifier(AGRAWAL_CUTS).fit(rows.drop(columns="class"), rows["class"])


@pytest.fixture(scope="module")
def messy():
    """Three classes that depend on a gap, a category, a date and a truth value."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            'size "cm"': np.where(rng.random(600) < 0.2, np.nan, rng.normal(size=600)),
            "owner's": rng.choice(["O'Neil", 'a "b"', "c", None], 600),
            "since": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 700, 600), "D"),
            "open": rng.random(600) < 0.5,
            "noise": rng.random(600),
        }
    )
    first = table['size "cm"'].isna() & table["open"]
    second = (table["owner's"].fillna("O'Neil") == "O'Neil") & (table["since"] >= "2021-01-01")
    labels = np.select([first, second], ["it's", 'say "no"'], "other")
    return RuleClassifier(restarts=2).fit(table, labels), table, labels


def test_agrawal_2_beats_17_links_and_96_3_percent(loans):
    clean = agrawal(2, 20_000, noise=0, seed=1)
    assert loans.n_links_ <= 15
    assert len(loans.rules_) <= 5
    assert loans.score(clean, clean["class"]) >= 0.98
    assert np.mean(loans.network_.predict(clean) == loans.predict(clean)) >= 0.995


def test_links_are_counted_and_only_given_cuts_are_used(loans):
    network = loans.network_
    assert loans.n_links_ == np.count_nonzero(network.genome_[network.architecture_.is_link])
    for rule in loans.rules_:
        assert len({test.column for test in rule.conditions}) == len(rule.conditions)
        assert all(
            {test.low, test.high} <= {None, *AGRAWAL_CUTS[test.column]} for test in rule.conditions
        )


def test_every_rule_changes_a_prediction(messy):
    model, table, _ = messy
    whole = model.rule_set_
    for place in range(len(whole.rules)):
        fewer = replace(whole, rules=whole.rules[:place] + whole.rules[place + 1 :])
        assert (fewer.predict(table) != whole.predict(table)).any()


def test_gaps_dates_and_quotes_are_learnt_and_exported(messy):
    model, table, labels = messy
    assert model.score(table, labels) >= 0.99
    assert "noise" not in model.to_text()
    later = pd.concat([table, table.assign(since=pd.NaT), table.assign(**{"owner's": "new"})])
    with closing(sqlite3.connect(":memory:")) as database:
        later.to_sql("t", database)
        answers = [row[0] for row in database.execute(f"SELECT {model.to_sql()} FROM t")]
    assert answers == model.predict(later).tolist()


def test_a_gap_that_training_never_saw_is_read_as_the_network_reads_it(loans):
    rows = agrawal(2, 500, seed=2).assign(age=np.nan)
    assert loans.fidelity(rows) == 1


def test_a_saved_model_predicts_and_names_the_same(messy, tmp_path):
    model, table, _ = messy
    model.save(tmp_path / "rules.evoann")
    loaded = evoann.load(tmp_path / "rules.evoann")
    assert loaded.to_sql() == model.to_sql()
    assert (loaded.predict_rule(table) == model.predict_rule(table)).all()
    assert (loaded.network_.predict(table) == model.network_.predict(table)).all()


def test_a_truth_table_is_reproduced():
    bits, answers = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    assert RuleClassifier().fit(bits, answers).predict(bits).tolist() == answers


def test_noise_gives_no_rules():
    rng = np.random.default_rng(0)
    model = RuleClassifier(restarts=1).fit(rng.random((500, 4)), rng.random(500) < 0.3)
    assert (model.rules_, model.n_links_) == ([], 0)
    assert not model.predict(rng.random((5, 4))).any()


def test_a_class_of_one_row_in_two_hundred_gets_a_rule():
    X = np.random.default_rng(0).random((3000, 3))
    y = np.where((X[:, 1] > 0.93) & (X[:, 2] < 0.07), 2, X[:, 0] > 0.5)
    predicted = RuleClassifier(restarts=2).fit(X, y).predict(X)
    assert np.mean(predicted[y == 2] == 2) >= 0.9


def test_monks_1_and_mushrooms(shared_data):
    train, test = (
        evoann.read_table(shared_data / f"tables/monks-1.{x}") for x in ("train", "test")
    )
    model = RuleClassifier().fit(train.iloc[:, 1:], train.iloc[:, 0])
    assert model.score(test, test.iloc[:, 0]) == 1
    whole = evoann.read_table(shared_data / "tables/agaricus-lepiota.data")
    model = RuleClassifier(restarts=2).fit(whole.iloc[::4, 1:], whole.iloc[::4, 0])
    assert model.score(whole, whole.iloc[:, 0]) >= 0.994
    assert len(model.rules_) <= 6


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cuts": {"agee": [40]}}, "Did you mean 'age'"),
        ({"cuts": {"car": [3]}}, "not numeric"),
        ({"cuts": {"age": 40}}, "cuts"),
        ({"restarts": 0}, "restarts"),
    ],
)
def test_bad_settings_are_named(settings, message):
    rows = agrawal(1, 100)
    with pytest.raises(InputError, match=message):
        RuleClassifier(**settings).fit(rows.drop(columns="class"), rows["class"])
