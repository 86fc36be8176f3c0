import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from evoann.data.dataset import load_dataset
from evoann.data.table_options import DataOptions
from evoann.errors import InputError
from evoann.tables.references import Autoregression, LastValue
from tests.splitting import hold_out


def fitted(method, training, validation=None):
    return method.fit(training, validation, seed=0, n_jobs=1).model


def ordered(values, **options):
    table = pd.DataFrame({"t": range(len(values)), "y": values})
    return load_dataset(table, DataOptions(**{"order": "t", "window": 2} | options))


@pytest.mark.parametrize("values", [np.sqrt(np.arange(12)), np.array(list("aabcabbcacab"))])
def test_the_last_value_is_the_one_a_horizon_ago(values):
    dataset = ordered(values, horizon=3)
    assert fitted(LastValue(), dataset).predict(dataset.inputs).tolist() == values[1:-3].tolist()


@pytest.mark.parametrize("forecast", ["change", "level"])
def test_autoregression_equals_least_squares(forecast):
    dataset = load_dataset("mackey-glass", DataOptions(forecast=forecast))
    expected = LinearRegression().fit(dataset.inputs, dataset.targets["x"]).predict(dataset.inputs)
    predicted = fitted(Autoregression(), dataset).predict(dataset.inputs)
    np.testing.assert_allclose(predicted, expected, atol=1e-5)


def test_validation_rows_keep_a_long_window_from_fitting_noise():
    walk = np.random.default_rng(0).normal(size=160).cumsum()
    training, held = hold_out(ordered(walk, window=80), 0.3, 0)
    errors = [
        np.std(fitted(Autoregression(), training, rows).predict(held.inputs) - held.targets["y"])
        for rows in (held, None)
    ]
    assert errors[0] < 1.2 < errors[1]


@pytest.mark.parametrize("method", [LastValue(), Autoregression()])
def test_unordered_data_is_refused(method):
    with pytest.raises(InputError, match="--order"):
        method.check(load_dataset("xor"))
