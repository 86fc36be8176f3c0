import io
import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import evoann
from evoann.cli.options import parse_settings

QUICK = ("--budget", 500, "--hidden", 4, "--out", "m")


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    size = rng.normal(size=150).round(3)
    table = pd.DataFrame(
        {
            "size": np.where(rng.random(150) < 0.1, -200, size),
            "class": np.where(size + rng.normal(size=150) > 0.5, "=1+1", "[b]no"),
            "grade": rng.choice(["1", "2", "x"], 150),
            "id": [f"c{number:04d}" for number in range(150)],
        }
    )
    table.to_csv("t.csv", index=False)
    return table


def predicted(cli, *arguments):
    outcome = cli("predict", "m", *arguments)
    assert outcome.code == 0, outcome.err
    return pd.read_csv(io.StringIO(outcome.out), dtype={"id": str})


def test_the_scores_are_those_of_the_saved_model_on_its_held_out_rows(cli, table):
    result = json.loads(cli("fit", "t.csv", *QUICK, "--json").out)
    model = evoann.load("m")
    held = table.iloc[evoann.explain_model(model, "t.csv").parts.test.inputs.index]
    truth, guess = held["class"], model.predict(held)
    assert [part["rows"] for part in result["scores"].values()] == [96, 24, 30]
    assert result["scores"]["test"]["accuracy"] == pytest.approx(np.mean(truth == guess))
    assert result["confusion"] == metrics.confusion_matrix(truth, guess).tolist()
    classes = pd.DataFrame(result["classes"])
    np.testing.assert_allclose(classes["recall"], metrics.recall_score(truth, guess, average=None))
    auc = metrics.roc_auc_score(truth, model.predict_proba(held)[:, 1])
    np.testing.assert_allclose(classes["auc"], auc)


def test_labels_stay_text(cli):
    printed = cli("fit", "t.csv", *QUICK, "--missing=-200", "--class-weight", "=1+1=1.5").out
    assert all(word in printed for word in ("[b]no", "=1+1", "recall", "AUC", "Confusion"))
    assert set(predicted(cli, "t.csv")["prediction"]) == {"'=1+1", "[b]no"}
    assert evoann.load("m").model_.training["class_weights"] == [1.5, 1]


def test_a_one_row_file_is_read_as_in_training(cli, table):
    cli("fit", "t.csv", *QUICK, "--missing=-200")
    row = table.query("size == -200 and grade == '2'").iloc[:1]
    row.assign(id="007", note="x").drop(columns="class").iloc[:, ::-1].to_csv("r.csv", index=False)
    one = predicted(cli, "r.csv")
    assert list(one) == ["id", "prediction", "probability_=1+1", "probability_[b]no"]
    assert one["id"].tolist() == ["007"]
    expected = evoann.load("m").predict_proba(row.assign(size=np.nan))
    np.testing.assert_allclose(one.iloc[:, 2:], expected)


def test_a_headerless_file_may_lack_the_target(cli, table):
    table.to_csv("all.csv", index=False, header=False)
    table.drop(columns="class").to_csv("inputs.csv", index=False, header=False)
    table.assign(more=1).iloc[:, ::-1].to_csv("other.csv", index=False, header=False)
    cli("fit", "all.csv", "--target", 2, *QUICK)
    pd.testing.assert_frame_equal(predicted(cli, "inputs.csv"), predicted(cli, "all.csv"))
    assert cli("predict", "m", "other.csv").code == 2


def test_a_model_of_an_array_takes_columns_in_order(cli, table):
    inputs = table[["size"]].assign(twice=2 * table["size"])
    model = evoann.NetworkRegressor(budget=100).fit(inputs.to_numpy(), table.index)
    model.save("m")
    inputs.to_csv("named.csv", index=False)
    np.testing.assert_allclose(predicted(cli, "named.csv")["prediction"], model.predict(inputs))
    inputs.to_csv("numbered.csv", header=False)
    assert "needs 2 columns" in cli("predict", "m", "numbered.csv").err


def test_hidden_sizes_and_settings_are_searched(cli):
    flags = ("--learner", "ga", "--hidden", "3,2", "--set", "ga.population=10,20", "--json")
    result = json.loads(cli("fit", "iris", *QUICK, *flags).out)
    best = min(result["search"], key=lambda row: row["validation_loss"])
    assert len(result["search"]) == 4
    assert list(evoann.load("m").architecture_.hidden) == best["hidden"] == result["hidden"]
    assert "Candidates" in cli("fit", "iris", *QUICK, "--tune", 2).out


def test_a_checkpoint_resumes_to_the_same_weights(cli):
    cli("fit", "iris", *QUICK)
    whole = evoann.load("m").genome_
    for _ in range(2):
        assert cli("fit", "iris", *QUICK, "--checkpoint", "c").code == 0
        np.testing.assert_array_equal(evoann.load("m").genome_, whole)


def test_a_forecast_ignores_the_test_period_and_looks_ahead(cli):
    days = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=100), "y": np.arange(100) % 13})
    genomes = []
    for shift in (1000, 0):
        days.assign(y=days["y"] + shift * (days.index > 85)).to_csv("d.csv", index=False)
        printed = cli("fit", "d.csv", "--order", "day", "--window", 3, *QUICK).out
        genomes.append(evoann.load("m").genome_)
    np.testing.assert_array_equal(*genomes)
    assert "the last value" in printed
    results = predicted(cli, "d.csv", "--ahead")
    assert results["prediction"].isna().tolist() == [True] * 3 + [False] * 98
    assert results["day"].iloc[-1] == "2024-04-10"


def test_export_lists_the_raw_columns(cli):
    cli("fit", "t.csv", *QUICK)
    inputs = json.loads(cli("export", "m", "--out", "m.onnx", "--json").out)["inputs"]
    assert [(x["name"], x["type"]) for x in inputs] == [("size", "double"), ("grade", "string")]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit t.csv --out t.csv", "overwrite an input"),
        ("fit t.csv --out m --checkpoint t.csv", "overwrite an input"),
        ("fit t.csv --out c --checkpoint c", "the same file"),
        ("fit t.csv --out t.csv/m", "t.csv"),
        ("fit t.csv --out m --hidden 4,x", "for hidden"),
        ("fit t.csv --out m --set ga.population=5", "the learner is es"),
        ("fit t.csv --out m --class-weight 3", "CLASS=WEIGHT"),
        ("fit t.csv --out m --cost a=3", "TRUE:PREDICTED=COST"),
        ("fit t.csv --out m --learner adam --loss error-rate", "error-rate"),
        ("fit t.csv --out m --test-fraction 1", "test_fraction"),
        ("predict m t.csv --out t.csv", "overwrite an input"),
        ("predict m iris", "lacks 'size', 'grade'"),
        ("predict m t.csv --ahead", "for forecasts"),
        ("predict t.csv m", "not written by evoann"),
        ("export m --out m", "overwrite an input"),
    ],
)
def test_mistakes_exit_2_and_lose_nothing(cli, tmp_path, command, message):
    cli("fit", "t.csv", *QUICK)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    outcome = cli(*command.split())
    assert outcome.code == 2 and message in outcome.err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_set_reads_numbers_words_and_objects():
    texts = ["a=1,.5", "b=cxBlend,none,True", 'c={"name": "mutGaussian", "sigma": 0.1}']
    assert parse_settings(texts) == {
        "a": [1, 0.5],
        "b": ["cxBlend", None, True],
        "c": [{"name": "mutGaussian", "sigma": 0.1}],
    }
