"""Values that were flattened, rewritten or misread."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import evoann
from evoann import NetworkClassifier, NetworkRegressor
from evoann.errors import InputError

QUICK = {"learner": "adam", "budget": 1500}


@pytest.fixture
def x(rng):
    return rng.normal(size=(300, 1))


def test_one_wild_cell_sets_no_scale(x):
    spoilt = x.copy()
    spoilt[0] = 999_999
    assert NetworkClassifier(**QUICK).fit(spoilt, x[:, 0] > 0).score(x, x[:, 0] > 0) > 0.97
    assert NetworkRegressor(**QUICK).fit(spoilt, x[:, 0]).score(x, x[:, 0]) > 0.97
    with pytest.raises(InputError, match="999999"):
        NetworkRegressor(**QUICK).fit(x, spoilt[:, 0])


def test_masked_cells_are_missing(x):
    y, x[::10] = x[:, 0] > 0, np.nan
    masked = np.ma.masked_equal(np.nan_to_num(x, nan=-9999), -9999)
    found, expected = (NetworkClassifier(**QUICK).fit(v, y).predict_proba(v) for v in (masked, x))
    np.testing.assert_array_equal(found, expected)


def test_days_can_be_labels(x, cli):
    y = np.where(x[:, 0] > 0, np.datetime64("2024-01-01"), np.datetime64("2024-06-01"))
    assert (NetworkClassifier(**QUICK).fit(x, y).predict(x) == y).mean() > 0.97
    pd.DataFrame({"x": x[:, 0], "due": y}).to_csv("t.csv", index=False)
    done = cli("fit", "t.csv", "--target", "due", "--task", "classification", "--out", "m.evoann")
    assert "2024-06-01" in done.out


def test_polars_is_taken_wherever_pandas_is(x):
    table = pl.DataFrame({"x": x[:, 0], "label": x[:, 0] > 0})
    results = evoann.compare(table, learners=["adam"], repeats=1, budget=300, n_jobs=1)
    assert results.trials["test_accuracy"][0] > 0.9
    model = NetworkClassifier(**QUICK).fit(table.drop("label"), table["label"])
    assert len(evoann.predict(model, table)) == 300
    assert evoann.explain_model(model, table).sensitivity["attribute"].tolist() == ["x"]


def test_warm_start_goes_on_from_the_fitted_weights(x):
    model = NetworkRegressor(learner="adam", budget=30, warm_start=True, validation_fraction=0)
    first, second = (model.fit(x, x[:, 0] ** 2).history_["train_mse"] for _ in range(2))
    assert second.iloc[-1] < second.iloc[0] < first.iloc[len(first) // 2]
    with pytest.raises(InputError, match="shape has changed"):
        model.set_params(hidden=3).fit(x, x[:, 0])


def test_clusters_come_beside_the_users_own_cells(cli):
    lines = ["id,share,start,price,day"]
    lines += [
        f"{1001 + x if x else ''},{x}%,9:{30 + x},${x}.50,{14 + x}/01/2024" for x in range(12)
    ]
    Path("t.csv").write_text("\n".join(lines))
    assert cli("cluster", "t.csv", "--out", "c").code == 0
    written = Path("c/clusters.csv").read_text().splitlines()
    assert [",".join(line.split(",")[:5]) for line in written] == lines


def test_labels_are_printed_in_full(x, cli):
    pd.DataFrame({"x": x[:, 0], "class": np.where(x[:, 0] > 0, 0.1234567, 1234568.5)}).to_csv(
        "t.csv"
    )
    printed = cli("fit", "t.csv", "--budget", 100, "--out", "m.evoann").out
    assert (printed.count("0.1234567"), printed.count("1234568.5")) == (3, 3)


STEPS = np.arange(200)
MOMENTS = pd.date_range("2024-03-01", periods=200, freq="5min")


@pytest.mark.parametrize(
    ("name", "cells", "classes"),
    [
        ("colour", ["red", "red", "Red", "blue", "green"] * 40, STEPS % 5 < 3),
        ("at", MOMENTS.strftime("%Y-%m-%dT%H:%M:%S"), STEPS > 96),
        ("at", pd.date_range("2024-01-01", periods=200).strftime("%d/%m/%Y"), STEPS > 96),
        ("at", pd.date_range("2024-01-01", periods=200).strftime("%d %b %Y"), STEPS > 96),
        ("net  pay", STEPS / 2, STEPS >= 100),
        ("share", [f"{x / 2}%" if x % 9 else "n/a" for x in STEPS], STEPS >= 100),
        ("price", [f"${x * 17.5:,.2f}" for x in STEPS], STEPS >= 100),
        ("start", MOMENTS.strftime("%H:%M"), STEPS > 96),
    ],
)
def test_sql_agrees_with_predict_on_the_table_as_written(name, cells, classes):
    table = pd.DataFrame({name: cells, "class": np.where(classes, "p", "q")})
    table.to_csv("t.csv", index=False)
    model = evoann.rules("t.csv", restarts=1).model
    with closing(sqlite3.connect(":memory:")) as database:
        table.astype(str).to_sql("t", database)
        found = [x for (x,) in database.execute(f"SELECT {model.rule_set.to_sql()} FROM t")]
    assert set(found) == {"p", "q"}
    assert found == evoann.predict(model, "t.csv")["prediction"].tolist()


def test_rules_print_their_held_out_precision(cli):
    printed = cli("rules", "iris", "--restarts", 1).out
    counts = [int(part.split()[-1]) for part in printed.split(" held-out rows, coverage")[:-1]]
    assert sum(counts) == 30


def test_responses_are_averaged_over_the_rows(rng):
    table = pd.DataFrame({"a": rng.choice([0, 1], 400), "b": rng.choice([-1, 1], 400)})
    table["c"] = rng.normal(size=400)
    model = NetworkRegressor(**QUICK).fit(
        table, y := table["a"] * table["b"] ** 2 * table["c"] ** 2
    )
    expected = [model.predict(table.assign(a=value)).mean() for value in (0, 1)]
    found = evoann.explain_model(model, table, y).mean_response("a")
    assert found.iloc[:, 0].tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("cluster huge.csv", "'a'"),
        ("fit mackey-glass --horizon 99999999999999999999 --out m.evoann", "horizon"),
        ("fit digits --learner cma --set covariance=full --hidden 64 --out m.evoann", "=diagonal"),
        ("fit iris --out huge.csv", "huge.csv"),
    ],
)
def test_what_cannot_be_done_is_refused_at_once(cli, command, words):
    Path("huge.csv").write_text("a,b\n" + "1e308,-1e308\n-1e308,1e308\n" * 10)
    done = cli(*command.split())
    assert (done.code, words in done.err) == (2, True)


def test_an_ascii_terminal_gets_stand_ins():
    command = [sys.executable, "-m", "evoann", "fit", "diabetes", "--budget=50", "--out=m.evoann"]
    done = subprocess.run(
        command, env=os.environ | {"PYTHONIOENCODING": "ascii"}, capture_output=True
    )
    assert (done.returncode, b"R2" in done.stdout) == (0, True)


def test_json_is_ascii_so_that_any_terminal_keeps_it(cli):
    Path("towns.csv").write_text("größe,y\n" + "1,a\n2,b\n" * 10, encoding="utf-8")
    printed = cli("inspect", "towns.csv", "--json").out
    assert printed.isascii()
    assert json.loads(printed)["columns"][0]["name"] == "größe"
