import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

from evoann.data.dataset import load_dataset
from evoann.data.table_options import DataOptions
from evoann.data.windows import Ordering
from evoann.errors import InputError
from evoann.storage.archive import restored


def series(n=12, **columns):
    return pd.DataFrame({"t": np.arange(n), "y": np.arange(n) + 0.5} | columns)


def load(table, **options):
    return load_dataset(table, DataOptions(**{"order": "t", "window": 2} | options))


def notes(table, **options):
    return " ".join(load(table, **options).notes)


def test_windows_equal_pandas_shifts_within_each_series_whatever_the_row_order():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"t": np.tile(range(20), 2), "s": np.repeat(["a", "b"], 20)})
    table[["x", "y"]] = rng.random((40, 2))
    dataset = load(table.sample(frac=1, random_state=0), series="s", horizon=3)
    shifted = {f"{x}[t-{lag}]": table.groupby("s")[x].shift(lag) for lag in (4, 3) for x in "xy"}
    expected = table.assign(**shifted).dropna().sort_values(["t", "s"])
    assert list(dataset.inputs) == list(shifted)
    np.testing.assert_array_equal(dataset.inputs, expected[list(shifted)])
    np.testing.assert_array_equal(dataset.targets["y"], expected["y"])
    np.testing.assert_array_equal(dataset.times, expected["t"])


def test_without_a_horizon_the_target_is_no_input():
    assert list(load(series(x=np.sin(np.arange(12))), horizon=0).inputs) == ["x[t-1]", "x[t]"]


def test_gaps_are_filled_from_the_past_and_marked_but_never_trained_on():
    dataset = load(series(6, y=[np.nan, 1.5, 2.5, np.nan, np.nan, 9.5]), window=1)
    assert dataset.inputs.to_numpy().tolist() == [[1.5, "no"], [2.5, "yes"]]
    assert dataset.targets["y"].tolist() == [2.5, 9.5]


def test_a_date_and_a_time_column_make_one_stamp():
    stamps = pd.date_range("2004-03-10 18:00", periods=60, freq="h")
    for clock in ("%H:%M:%S", "%H.%M.%S", "%I:%M %p"):
        table = series(60, t=stamps.normalize(), hour=stamps.strftime(clock))[::-1]
        for order in ("t", ["t", "hour"], ["hour", "t"]):
            assert load(table, order=order).times.tolist() == stamps[2:].tolist()


def test_duplicate_and_missing_stamps_are_reported():
    doubled = series(t=[0, 1, 2, 2, 3, 4, 5, 6, 7, 8, 9, 10])
    assert "1 of 12 rows have duplicate time stamps, such as 2" in notes(doubled)
    assert 2.5 not in load(doubled).inputs.to_numpy()
    assert "3 time stamps are missing, in 2 gaps" in notes(series(15).drop([3, 8, 9]))
    assert "Set aside 1 rows with a missing time stamp" in notes(series(t=[np.nan, *range(11)]))
    months = pd.date_range("2020-01-01", periods=12, freq="MS")
    assert "missing" not in notes(series(t=months))
    with pytest.raises(InputError, match="--series"):
        load(series(t=np.arange(12) // 2))


def test_text_gives_an_order_only_where_it_sorts_rightly():
    quarters = [(year, quarter) for year in (2021, 2022, 2023) for quarter in range(1, 5)]
    dataset = load(series(t=[f"{year}-Q{quarter}" for year, quarter in quarters])[::-1])
    assert dataset.targets["y"].is_monotonic_increasing
    with pytest.raises(InputError, match="cannot put rows in order"):
        load(series(t=[f"Q{quarter} {year}" for year, quarter in quarters]))


def test_whole_sequences_are_aligned_at_their_ends():
    table = series(5, s=list("aaabb"), x=[1.0, 2, 3, 4, 5], y=["up", None, None, "down", "down"])
    dataset = load(table, series="s", window=None)
    np.testing.assert_array_equal(dataset.inputs, [[1, 2, 3], [np.nan, 4, 5]])
    assert dataset.targets["y"].tolist() == ["up", "down"]
    assert dataset.moments is None
    assert dataset.ordering.windows(table.drop(columns="y")).places.tolist() == [0, 0, 0, 1, 1]


def test_results_are_spread_over_the_rows_in_their_own_order():
    ordering = load(series()).ordering
    ordering = restored(Ordering, json.loads(json.dumps(asdict(ordering))))
    windows = ordering.windows(series(4)[::-1])
    spread = windows.spread(pd.DataFrame({"prediction": [20, 30]}))
    assert spread["prediction"].tolist() == [30, 20, pd.NA, pd.NA]


@pytest.mark.parametrize("step", ["6h", "D", "MS", "ME", "YS", "B"])
def test_a_table_is_extended_by_its_horizon(step):
    stamps = pd.date_range("2020-01-01", periods=15, freq=step)
    table = series(13, t=stamps[:13])
    ordering = load(table, horizon=2).ordering
    extended = ordering.extended(table)
    assert extended["t"].tolist() == stamps.tolist()
    assert ordering.base(ordering.windows(extended).inputs)[-2:, 0].tolist() == [11.5, 12.5]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": None}, "--window"),
        ({"window": 12}, "need 13 rows"),
        ({"whole_sequences": True}, "needs --series"),
        ({"horizon": 0}, "No column is left"),
    ],
)
def test_impossible_windows_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        load(series(), **options)


def test_a_frames_index_can_give_the_order():
    table = series(t=pd.date_range("2020-01-01", periods=12))
    dataset = load(table.set_index("t"))
    assert dataset.fingerprint == load(table).fingerprint
    assert dataset.ordering.windows(table.set_index("t")).inputs.equals(dataset.inputs)
