import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def customers():
    """A table with every kind of column, missing values and rare categories."""
    rng = np.random.default_rng(0)
    n = 240
    table = pd.DataFrame(
        {
            "id": [f"{number:05d}" for number in range(n)],
            "age": np.where(rng.random(n) < 0.1, np.nan, rng.integers(18, 80, n)),
            "balance": 1e9 + rng.normal(size=n),
            "region": rng.choice(["north", "south", "east", None], n),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 3e4, n), "h"),
        }
    )
    table.loc[:1, "region"] = ["moon", "mars"]
    table.loc[5, "joined"] = pd.NaT
    spend = table["age"].fillna(40) + 20 * (table["region"] == "north")
    return table.assign(spend=spend, plan=pd.qcut(spend, 3, ["a", "b", "c"]).astype(str))


@pytest.fixture(scope="session")
def readings():
    """Two hourly series, interleaved, with a gap and a categorical input."""
    hours = np.arange(160) // 2
    level = 50 + 10 * np.sin(hours / 3) + 5 * (np.arange(160) % 2)
    return pd.DataFrame(
        {
            "time": pd.Timestamp("2024-01-01") + pd.to_timedelta(hours, "h"),
            "site": ["a", "b"] * 80,
            "sky": np.where(hours % 5 == 0, "rain", "sun"),
            "wind": np.where(hours == 30, np.nan, np.cos(hours)),
            "level": level,
        }
    )


@pytest.fixture(scope="session")
def fit_network():
    """Train briefly on a table: `fit_network(table, {"target": "plan"}, hidden=3)`."""
    from evoann.data.dataset import load_dataset
    from evoann.data.table_options import DataOptions, Splitting
    from evoann.learners import resolve_learner
    from evoann.network.options import NetworkOptions
    from evoann.tables.experiment import TableExperiment
    from evoann.training.experiment import Repeat, Run
    from evoann.training.stopping import Stopping

    def fit(table, data, **network):
        dataset = load_dataset(table, DataOptions(**data))
        options = NetworkOptions(**{"hidden": 4} | network)
        experiment = TableExperiment(dataset, Splitting(test_fraction=0), options)
        run = Run(resolve_learner("es"), Stopping(budget=300), Repeat.single(0))
        experiment.check(run)
        return experiment.train(run).model

    return fit
