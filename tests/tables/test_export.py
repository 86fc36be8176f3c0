from dataclasses import replace
from typing import get_args

import numpy as np
import onnxruntime
import pytest

from evoann import export
from evoann.errors import InputError
from evoann.network.names import Activation, Output
from evoann.tables.export import onnx_inputs

PLAN = {"target": "plan", "ignore": "spend"}
FORECAST = {"target": "level", "order": "time", "series": "site", "window": 4}


@pytest.fixture
def run_onnx(tmp_path):
    def run(model, feed):
        export(model, tmp_path / "m.onnx")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(tmp_path / "m.onnx", options)
        names = [output.name for output in session.get_outputs()]
        return dict(zip(names, session.run(None, feed), strict=True))

    return run


@pytest.fixture
def assert_agrees(run_onnx):
    def check(model, table):
        results = run_onnx(model, onnx_inputs(model, table))
        inputs = model.ordering.windows(table).inputs if model.ordering else table
        np.testing.assert_allclose(results["outputs"], model.outputs(inputs), 0, 1e-5)
        if model.targets.task == "regression":
            tolerance = 1e-5 * max(model.targets.scale)
            np.testing.assert_allclose(results["prediction"], model.predict(inputs), 0, tolerance)
        else:
            expected = model.predict_proba(inputs)
            np.testing.assert_allclose(results["probabilities"], expected, 0, 1e-5)
            np.testing.assert_array_equal(results["prediction"], model.predict(inputs))

    return check


@pytest.mark.parametrize(
    ("numbers", "categories"),
    [("standard", "binary"), ("0-1", "bipolar"), ("raw", "spaced"), ("thermometer",) * 2],
)
def test_every_coding(fit_network, customers, assert_agrees, numbers, categories):
    codes = {"numbers": numbers, "categories": categories, "code": {"balance": "standard"}}
    model = fit_network(customers, PLAN | codes)
    later = customers.copy()
    later.loc[7, ["region", "balance"]] = ["unseen", np.nan]
    assert_agrees(model, later)


@pytest.mark.parametrize("activation", get_args(Activation))
def test_every_activation(fit_network, customers, assert_agrees, activation):
    assert_agrees(fit_network(customers, PLAN, activation=activation, hidden=(5, 3)), customers)


@pytest.mark.parametrize("output", get_args(Output))
@pytest.mark.parametrize("two_classes", [False, True])
def test_every_output(fit_network, customers, assert_agrees, output, two_classes):
    table = customers.assign(plan=customers["plan"] == "a") if two_classes else customers
    assert_agrees(fit_network(table, PLAN, output=output, bias=two_classes), table)


@pytest.mark.parametrize("target", [["spend"], ["spend", "balance"]])
def test_pruned_regression(fit_network, customers, assert_agrees, target):
    model = fit_network(customers, {"target": target})
    kept = np.arange(len(model.genome)) % 3 == 0
    assert_agrees(replace(model, genome=model.genome * kept), customers)


@pytest.mark.parametrize("recurrent", [None, "elman", "jordan"])
@pytest.mark.parametrize("data", [{}, {"forecast": "level", "horizon": 3}, {"target": "sky"}])
def test_windows(fit_network, readings, assert_agrees, recurrent, data):
    model = fit_network(readings, FORECAST | data, recurrent=recurrent, hidden=(4, 3))
    assert_agrees(model, readings)


def test_the_graph_takes_plain_values_whatever_the_names(fit_network, customers, run_onnx):
    table = customers.rename(columns={"age": "prediction"}).drop(columns=["id", "balance"])
    model, row = fit_network(table, PLAN), table.iloc[[9]]
    feed = {
        "prediction": row["prediction"].to_numpy(),
        "region": np.array([""], dtype=object),
        "joined": np.array([row["joined"].iloc[0].timestamp()]),
    }
    results = run_onnx(model, feed)
    expected = model.predict_proba(row.assign(region=None))
    np.testing.assert_allclose(results["probabilities"], expected, 0, 1e-5)
    assert results["prediction_"][0] in "abc"


def test_a_vote_is_refused_by_name(fit_network, customers, tmp_path):
    with pytest.raises(InputError, match="neighbours cannot be exported"):
        export(fit_network(customers, PLAN, neighbours=3), tmp_path / "m.onnx")
