import io
import json

import numpy as np
import pandas as pd
import pytest

import evoann
from evoann.explain.explanation import EXPLANATION_FILES
from evoann.explain.rules.api import RULE_FILES

MARKUP = "<b>$x^{$</b>"


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({MARKUP: rng.random(300), "kind": rng.choice(["=1+1", "b"], 300)})
    frame["leak"] = (frame[MARKUP] > 0.4) & (frame["kind"] == "b")
    frame["class"] = np.where(frame["leak"], "<i>yes</i>", "no")
    frame.loc[0, "leak"] = not frame["leak"][0]
    frame.to_csv("data.csv", index=False)
    return frame


def test_the_hidden_units_of_rules_are_one_number(cli, table):
    flags = "--ignore", "leak", "--hidden", 3, "--restarts", 1, "--json"
    assert json.loads(cli("rules", "data.csv", *flags).out)["rows"] == 60


def test_rules_writes_a_model_that_names_the_rule(cli, table, tmp_path):
    result = json.loads(cli("rules", "data.csv", "--ignore", "leak", "--restarts", 2, "--json").out)
    assert (result["rows"], result["n_rules"], result["fidelity"]) == (60, 1, 1)
    folder = tmp_path / "runs/results/data"
    assert {path.name for path in folder.iterdir()} == set(RULE_FILES)
    page = (folder / "rules.html").read_text()
    assert "<b>$" not in page and "<i>yes" not in page and "&lt;b&gt;$x^{$" in page
    predicted = pd.read_csv(io.StringIO(cli("predict", folder / "rules.evoann", "data.csv").out))
    assert np.mean(predicted["prediction"] == table["class"]) >= 0.98
    assert ((predicted["rule"] == "default") == (predicted["prediction"] == "no")).all()


def test_explain_finds_the_held_out_rows_whatever_fit_ignored(cli, table, tmp_path):
    fit = ("--ignore", "leak", "--learner", "lbfgs", "--hidden", 3, "--json", "--out", "m.evoann")
    scores = json.loads(cli("fit", "data.csv", *fit).out)["scores"]
    outcome = cli("explain", "m.evoann", "data.csv", "--generations", 5, "--out", "out", "--json")
    result = json.loads(outcome.out)
    assert "60 rows that were held out" in outcome.err
    assert result["networks"][0]["accuracy"] == scores["test"]["accuracy"]
    assert {path.name for path in (tmp_path / "out").iterdir()} == set(EXPLANATION_FILES)
    assert "<b>$" not in (tmp_path / "out/explanation.html").read_text()
    assert ",=1+1" not in (tmp_path / "out/responses.csv").read_text()
    assert cli("predict", "out/pruned.evoann", "data.csv").code == 0
    again = cli("explain", "out/pruned.evoann", "data.csv", "--out", "out")
    assert again.code == 2 and "overwrite" in again.err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["diabetes"], "regression"), (["iris", "--recurrent", "elman"], "recurrent")],
)
def test_rules_are_refused_by_name(cli, table, arguments, cause):
    outcome = cli("rules", *arguments)
    assert outcome.code == 2
    assert f"Rules do not apply to a {cause}" in outcome.err


def test_explain_needs_the_target_and_its_classes(cli, table):
    cli("fit", "data.csv", "--learner", "lbfgs", "--budget", 30, "--out", "m.evoann")
    table.drop(columns="class").to_csv("bare.csv", index=False)
    table.replace("no", "never").to_csv("other.csv", index=False)
    assert "lacks the target 'class'" in cli("explain", "m.evoann", "bare.csv").err
    assert "'never'" in cli("explain", "m.evoann", "other.csv").err


def test_a_later_run_never_replaces_an_earlier_one_by_default(cli, table, tmp_path):
    first = tmp_path / "runs/results/data"
    first.mkdir(parents=True)
    (first / "rules.evoann").write_text("last month's")
    outcome = cli("rules", "data.csv", "--restarts", 1)
    assert (first / "rules.evoann").read_text() == "last month's"
    assert "data-2" in outcome.err and (first.with_name("data-2") / "rules.sql").exists()


def test_rules_on_a_table_in_time_order_forecast_like_a_network(cli, table):
    days = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=90), "class": [*"abc"] * 30})
    days.to_csv("days.csv", index=False)
    cli("rules", "days.csv", "--order", "day", "--window", 1, "--restarts", 1, "--out", "out")
    ahead = pd.read_csv(io.StringIO(cli("predict", "out/rules.evoann", "days.csv", "--ahead").out))
    assert ahead["prediction"].tolist()[-2:] == ["c", "a"]
    rules = evoann.load("out/rules.evoann")
    assert rules.predict(days.set_index("day"))[1:].tolist() == days["class"].tolist()[1:]
    assert len(rules.predict_rule(days)) == 90 and rules.fidelity(days) == 1


def test_rules_from_a_headerless_file_take_later_columns_in_order(cli, table):
    table.drop(columns="leak").to_csv("bare.csv", index=False, header=False)
    table[[MARKUP, "kind"]].to_csv("named.csv", index=False)
    cli("rules", "bare.csv", "--target", 3, "--restarts", 1, "--out", "out")
    predicted = pd.read_csv(io.StringIO(cli("predict", "out/rules.evoann", "named.csv").out))
    assert np.mean(predicted["prediction"] == table["class"]) >= 0.98


def test_rules_that_do_not_beat_the_commonest_class_say_so(cli, table):
    table.assign(**{"class": [*"aab"] * 100}).to_csv("noise.csv", index=False)
    assert "do not beat that" in cli("rules", "noise.csv", "--restarts", 1).out


def test_no_output_takes_the_place_of_a_table(cli, table, tmp_path):
    before = (tmp_path / "data.csv").read_bytes()
    assert cli("fit", "iris", "--out", "data.csv").code == 2
    assert "would be overwritten" in cli("export", "m.evoann", "--out", "data.csv").err
    assert "written as CSV" in cli("predict", "m.evoann", "iris", "--out", "book.xlsx").err
    assert (tmp_path / "data.csv").read_bytes() == before
