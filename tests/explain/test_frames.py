"""A frame is understood by `explain_model` as it is by `predict`."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import evoann
from evoann.errors import InputError

QUICK = {"hidden": 2, "learner": "lbfgs", "budget": 60}


def test_a_remembered_marker_stays_missing():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.random(100), "b": rng.choice(["Yes", "yes ", "No"], 100)})
    y = X["a"] + (X["b"] == "No")
    X.loc[::7, "a"] = y[::9] = -200
    model = evoann.NetworkRegressor(data={"missing": ["-200"]}, **QUICK).fit(X, y)
    explanation = evoann.explain_model(model, X, y)
    assert "held out of training" in explanation.parts.note
    assert explanation.response("a").index.min() >= 0


def test_time_may_be_the_index():
    days = pd.date_range("2024-01-01", periods=80, name="day")
    X = pd.DataFrame({"level": np.sin(np.arange(80.0))}, days)
    model = evoann.NetworkRegressor(data={"order": "day", "window": 2}, **QUICK).fit(X, X["level"])
    np.testing.assert_array_equal(model.predict(X[::-1])[::-1], model.predict(X.reset_index()))
    assert "held out of training" in evoann.explain_model(model, X).parts.note


@pytest.mark.parametrize("weights", [[1, 2], np.arange(50) == 0])
def test_unusable_weights_are_refused(weights):
    X = np.random.default_rng(0).random((50, 2))
    model = evoann.NetworkRegressor(**QUICK).fit(X, X[:, 0])
    with pytest.raises(InputError, match="weight"):
        evoann.explain_model(model, X, X[:, 0], sample_weight=weights)


def test_the_page_admits_that_an_estimator_has_no_test_rows():
    X = np.random.default_rng(0).random((50, 2))
    model = evoann.NetworkRegressor(**QUICK).fit(X, X[:, 0])
    page = evoann.explain_model(model, X, X[:, 0], generations=0).to_html()
    assert "rows that guided that choice" in page and "take no part" not in page


def test_sql_gives_null_for_a_cell_that_it_cannot_read():
    days = pd.date_range("2021-01-01", periods=60).repeat(3)
    table = pd.DataFrame({"day": days.strftime("%d %B %Y"), "class": days.month == 1})
    table["class"] = table["class"].map({True: "early", False: "late"})
    found = evoann.rules(table, target="class", restarts=1, test_fraction=0)
    with closing(sqlite3.connect(":memory:")) as database:
        pd.DataFrame({"day": ["02 January 2021", "02 December 2020"]}).to_sql("t", database)
        answers = database.execute(f"SELECT {found.model.rule_set.to_sql()} FROM t").fetchall()
    assert answers == [("early",), (None,)]
