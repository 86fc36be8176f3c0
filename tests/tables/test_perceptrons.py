import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Perceptron
from sklearn.utils.estimator_checks import parametrize_with_checks

import evoann
from evoann import HebbClassifier, InputError, PerceptronClassifier
from evoann.data.generated import stock

GATE = np.array([[1, 1], [1, 0], [0, 1], [0, 0]])
unconverged = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@unconverged
@parametrize_with_checks([HebbClassifier(), PerceptronClassifier(max_epochs=50)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def assert_same_trace(model, expected):
    trace, steps = model.trace_, pd.DataFrame(expected["trace"])
    for ours, theirs in {"input": "x", "change": "delta", "weight": "weights_after"}.items():
        assert trace.filter(regex=f"^{ours} ").to_numpy().tolist() == steps[theirs].tolist()
    for name in {"epoch", "row", "target", "net", "output"} & {*steps, "row"}:
        assert trace[name].tolist() == steps[name.replace("row", "record")].tolist()
    assert model.weights_.tolist() == expected["final_weights"]


@pytest.mark.parametrize("name", ["hebb_stock", "hebb_and_bipolar", "hebb_and_binary"])
def test_worked_hebb_traces(name, worked_examples):
    given, expected = worked_examples[name]["inputs"], worked_examples[name]["expected"]
    X = np.array(given["X"])[:, :-1]
    model = HebbClassifier(coding="binary" if "binary" in name else None, trace=True)
    assert_same_trace(model.fit(X, given["T"]), expected)
    assert model.decision_function(X).tolist() == expected["final_nets"]
    assert np.sum(model.predict(X) == given["T"]) == expected["n_correct"]


@pytest.mark.parametrize("name", ["stock", "and_binary", "and_bipolar"])
def test_worked_perceptron_traces(name, worked_examples):
    example = worked_examples[f"perceptron_{name}"]
    given, expected = example["inputs"], example["expected"]
    model = PerceptronClassifier(band=given["theta"], trace=True)
    assert_same_trace(model.fit(np.array(given["X"])[:, :-1], given["T"]), expected)
    assert (model.converged_, model.n_epochs_) == (
        True,
        expected["epochs_including_final_clean_pass"],
    )


@pytest.mark.parametrize(
    ("name", "rule"), [("hebb", HebbClassifier), ("perceptron", PerceptronClassifier)]
)
def test_the_stock_table_is_coded_as_by_hand(name, rule, worked_examples, tmp_path):
    X = stock()
    y = X.pop("Buy_Sell")
    model = rule(positive="Buy", trace=True).fit(X, y)
    assert_same_trace(model, worked_examples[f"{name}_stock"]["expected"])
    model.save(tmp_path / "model.evoann")
    loaded = evoann.load(tmp_path / "model.evoann")
    assert (type(loaded), loaded.get_params()) == (rule, model.get_params())
    assert loaded.predict(X).tolist() == y.tolist()
    assert (loaded.decision_function(X) > 0).tolist() == (y == "Sell").tolist()


def test_bipolar_coding_recodes_zeros_and_ones():
    assert HebbClassifier(coding="bipolar").fit(GATE, [1, 0, 0, 0]).weights_.tolist() == [2, 2, -2]


def test_the_band_is_undecided_and_the_rate_scales_the_weights():
    model = PerceptronClassifier(learning_rate=0.5, band=0.1).fit(GATE, [1, 0, 0, 0])
    assert model.weights_.tolist() == [1, 1.5, -2]
    assert model.respond([[1, 1], [0.5, 1], [0, 0]]).tolist() == [1, 0, -1]


def test_xor_stops_at_once_and_says_why():
    with pytest.warns(ConvergenceWarning, match="no line separates"):
        model = PerceptronClassifier().fit(GATE, [0, 1, 1, 0])
    assert (model.converged_, model.stop_reason_) == (False, "cycle")
    assert model.n_epochs_ < 10


@unconverged
def test_three_classes_get_scikit_learns_weights():
    X, y = load_iris(return_X_y=True)
    ours = PerceptronClassifier(band=0, max_epochs=7, keep="last", trace=True).fit(X, y)
    theirs = Perceptron(max_iter=7, tol=None, shuffle=False)
    theirs.fit(ours.model_.coding.transform(X).astype(float), y)
    np.testing.assert_allclose(ours.coef_, theirs.coef_)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_)
    np.testing.assert_array_equal(
        ours.trace_.groupby("unit").last().filter(like="weight"), ours.weights_
    )


@unconverged
def test_without_convergence_the_best_epoch_is_kept():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 2))
    y = X[:, 0] + rng.normal(size=200) > 0
    each = [
        PerceptronClassifier(max_epochs=n, keep="last").fit(X, y).score(X, y) for n in range(1, 9)
    ]
    assert PerceptronClassifier(max_epochs=8).fit(X, y).score(X, y) == max(each) > min(each)


@pytest.mark.parametrize("setting", [{"band": -1}, {"coding": "ternary"}, {"positive": "maybe"}])
def test_bad_settings_are_refused(setting):
    with pytest.raises(InputError):
        PerceptronClassifier(**setting).fit(GATE, [1, 0, 0, 0])


def test_the_example_script_reaches_the_worked_outputs(worked_examples, capsys):
    script = runpy.run_path(str(Path(__file__).parents[2] / "runs" / "lecture_examples.py"))
    answer = script["outputs"](script["network"], script["after"], script["row"].inputs)[0]
    expected = worked_examples["backprop_3_3_2"]["expected"]["output_after_step"]
    np.testing.assert_allclose(answer, expected, atol=1e-6)
    assert "binary AND: 10 epochs" in capsys.readouterr().out


@pytest.mark.parametrize("rule", [HebbClassifier, PerceptronClassifier])
def test_the_command_line_predicts_with_a_saved_model(rule, cli, tmp_path):
    X = stock().assign(id=list("abcdefgh"))
    y = X.pop("Buy_Sell")
    rule().fit(X, y).save(tmp_path / "model.evoann")
    X.iloc[:2, ::-1].to_csv(tmp_path / "days.csv", index=False)
    outcome = cli("predict", tmp_path / "model.evoann", tmp_path / "days.csv")
    assert outcome.out.split() == ["id,prediction", "a,Buy", "b,Sell"]
