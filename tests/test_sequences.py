"""Ordered tables from end to end."""

import io

import numpy as np
import pandas as pd
import pytest

import evoann
from evoann.data.dataset import load_dataset
from evoann.data.splits import make_split
from evoann.data.table_options import DataOptions
from evoann.learners import resolve_learner
from evoann.network.options import NetworkOptions
from evoann.tables.references import Autoregression
from evoann.tables.train import NetworkSetup
from evoann.training.driver import solve
from evoann.training.experiment import Repeat, Run
from evoann.training.stopping import Stopping


def sales():
    """Two shops' daily sales, which rise and follow the week."""
    rng, day = np.random.default_rng(0), np.arange(300) // 2
    columns = {
        "date": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, unit="D"),
        "shop": ["north", "south"] * 150,
        "price": np.where(rng.random(300) < 0.1, np.nan, rng.random(300)),
        "weather": rng.choice(["dry", "wet"], 300),
        "closed": 0.0,
        "y": day + 20 * np.sin(2 * np.pi * day / 7) + [0, 50] * 150 + rng.normal(0, 0.5, 300),
    }
    return pd.DataFrame(columns)


def network(recurrent):
    def fit(training, validation):
        run = Run(resolve_learner("adam"), Stopping(budget=30), Repeat.single(0))
        setup = NetworkSetup(NetworkOptions(hidden=4, recurrent=recurrent))
        problem, to_model, _ = setup.prepare(training, validation, run)
        return to_model(solve(problem, run.learner, run.stopping))

    return fit


def autoregression(training, validation):
    return Autoregression().fit(training, validation, seed=0, n_jobs=1).model


@pytest.mark.parametrize("fit", [network(None), network("elman"), autoregression])
@pytest.mark.parametrize(("window", "horizon", "repeat"), [(3, 1, 0), (4, 3, 2), (1, 2, 1)])
def test_the_test_period_changes_nothing_in_the_model(fit, window, horizon, repeat):
    options = DataOptions(order="date", series="shop", window=window, horizon=horizon, numeric="y")
    original = load_dataset(sales(), options)
    first_test = original.times.iloc[make_split(original, repeat).test[0]]
    changed = sales()
    later = changed["date"] > first_test - pd.Timedelta(days=horizon)
    changed.loc[later, ["price", "weather", "y"]] = [np.nan, "snow", -1e6]
    changed.loc[later, "closed"] = np.resize([1, np.nan], later.sum())

    predictions = []
    for dataset in (original, load_dataset(changed, options)):
        training, validation, _ = map(dataset.take, make_split(dataset, repeat))
        model = fit(training, validation)
        predictions.append(model.predict(training.inputs))
    np.testing.assert_array_equal(*predictions)


def test_networks_beat_the_autoregression_on_mackey_glass():
    results = evoann.compare(
        "mackey-glass", learners=["es", "adam"], budget=3000, repeats=2, n_jobs=1, progress=False
    )
    rmse = results.trials.groupby("learner")["test_rmse"].mean()
    assert max(rmse["es"], rmse["adam"]) < rmse["autoregression"] < rmse["last-value"]


@pytest.mark.parametrize("recurrent", ["elman", "jordan"])
def test_a_saved_forecast_answers_each_row_and_looks_ahead(recurrent, cli, tmp_path):
    table, past, model = sales(), tmp_path / "past.csv", tmp_path / "model.evoann"
    shuffled = table[:-2].sample(frac=1, random_state=0)
    shuffled.to_csv(past, index=False)
    flags = (
        f"--order date --series shop --window 7 --recurrent {recurrent} --learner adam --budget 600"
    )
    assert cli("fit", past, *flags.split(), "--out", model).code == 0

    result = pd.read_csv(
        io.StringIO(cli("predict", model, past, "--ahead").out), parse_dates=["date"]
    )
    expected = pd.concat([shuffled, table[-2:]], ignore_index=True)
    assert (
        result[["date", "shop"]].to_numpy().tolist()
        == expected[["date", "shop"]].to_numpy().tolist()
    )
    assert result["prediction"].isna().equals(expected["date"] < "2024-01-08")
    assert (result["prediction"] - expected["y"]).abs().max() < 6
