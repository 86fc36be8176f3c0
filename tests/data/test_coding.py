import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from evoann.data.coding import Coding
from evoann.data.table_options import CodingOptions
from evoann.errors import InputError


def coded(inputs, **options):
    return Coding.fit(inputs, CodingOptions(**options)).transform(inputs)


def categories(**columns):
    return pd.DataFrame(columns).astype("category")


@pytest.mark.parametrize(("code", "scaler"), [("standard", StandardScaler), ("0-1", MinMaxScaler)])
def test_numbers_are_scaled_as_scikit_learn_scales_them(code, scaler):
    train, test = np.random.default_rng(0).normal(5, 3, (2, 40, 3))
    ours = Coding.fit(train, CodingOptions(numbers=code)).transform(test)
    assert ours.dtype == np.float32
    np.testing.assert_allclose(ours, scaler().fit(train).transform(test), atol=1e-6)


@pytest.mark.parametrize(("offset", "unit"), [(1e12, 1), (0, 1e200), (0, 1e-200), (0, 1e307)])
def test_far_huge_and_tiny_numbers_keep_their_detail(offset, unit):
    values = np.arange(-5.0, 6)[:, None]
    np.testing.assert_allclose(coded(offset + unit * values), coded(values), atol=1e-6)


def test_a_wild_value_stays_finite_and_a_constant_is_zero():
    coding = Coding.fit(np.array([[0.1, 1e-9], [0.1, 2e-9], [0.1, 3e-9]]))
    assert coding.transform(np.array([[0.1, 1e308]])).tolist() == [[0, np.float32(1e15)]]


@given(st.integers(0, 99), st.integers(1, 20), st.floats(0, 0.9))
def test_the_compiled_path_equals_the_column_by_column_one(seed, width, share_missing):
    rng = np.random.default_rng(seed)
    train, test = np.where(
        rng.random((2, 9, width)) < share_missing, np.nan, rng.normal(size=(2, 9, width))
    )
    coding = Coding.fit(train)
    slow = np.empty((9, coding.width), np.float32)
    for place, column in enumerate(coding.columns):
        column.encode(test[:, place], slow[:, column.slice])
    assert np.isfinite(slow).all()
    np.testing.assert_array_equal(coding.transform(test), slow)
    np.testing.assert_array_equal(coding.transform(pd.DataFrame(test, columns=coding.names)), slow)


def test_threads_change_nothing():
    values = np.random.default_rng(0).random((300_001, 4))
    coding = Coding.fit(values[:99])
    np.testing.assert_array_equal(
        coding.transform(values, n_jobs=2)[-9:], coding.transform(values[-9:])
    )
    values[-1, 2] = -np.inf
    with pytest.raises(InputError, match=r"'column 3' holds infinity.*row 300001"):
        coding.transform(values, n_jobs=2)


def test_a_missing_value_is_filled_and_marked():
    table = pd.DataFrame({"x": [1, None, 3], "c": pd.Categorical(["a", "b", None])})
    assert Coding.fit(table).labels == ["x", "x missing", "c=a", "c=b", "c missing"]
    assert coded(table).tolist() == [[-1, 0, 1, 0, 0], [0, 1, 0, 1, 0], [1, 0, 0, 0, 1]]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("binary", [[1, 0, 0], [0, 1, 0], [0, 0, 1]]),
        ("bipolar", [[1, -1, -1], [-1, 1, -1], [-1, -1, 1]]),
        ("spaced", [[0], [0.5], [1]]),
        ("thermometer", [[0, 0], [1, 0], [1, 1]]),
    ],
)
def test_category_codes_follow_the_given_levels(code, expected):
    sizes = ["small", "medium", "large"]
    table = categories(size=sizes)
    assert coded(table, code={"size": code}, levels={"size": sizes}).tolist() == expected


def test_the_worked_thermometer(worked_examples):
    example = worked_examples["thermometer_age"]
    ages = pd.DataFrame({"age": example["inputs"]["values"]})
    bits = coded(ages, cuts={"age": example["inputs"]["lower_edges"]}).astype(int)
    assert ["".join(map(str, row[::-1])) for row in bits] == example["expected"]["codes"]


def test_rare_levels_are_pooled_and_unseen_ones_join_them(caplog):
    coding = Coding.fit(categories(c=["a"] * 200 + ["b"] * 200 + ["x", "y"]))
    assert coding.labels == ["c=a", "c=b", "c other"]
    result = coding.transform(categories(c=[" B", "x", "new"]), warn=True)
    assert result.tolist() == [[0, 1, 0], [0, 0, 1], [0, 0, 1]]
    assert "never saw: 'new'." in caplog.text


def test_a_column_of_many_small_groups_is_not_pooled_away():
    assert Coding.fit(categories(c=np.arange(600) // 4)).width == 150


def test_only_training_rows_give_levels():
    table = categories(c=["a", "b", "c"])
    assert Coding.fit(table[:2]).transform(table)[2].tolist() == [0, 0]


def test_a_numeric_level_is_the_same_as_integer_float_or_text():
    coding = Coding.fit(categories(c=[1, 2]))
    for value in (2, 2.0, "2"):
        assert coding.transform(pd.DataFrame({"c": [value]})).tolist() == [[0, 1]]


def test_dates_give_elapsed_time_and_the_cycles_that_they_cover():
    def periods(step, count):
        table = pd.DataFrame({"d": pd.date_range("2020-01-01", periods=count, freq=step)})
        assert np.all(np.diff(coded(table)[:, 0]) > 0)
        return Coding.fit(table).columns[0].periods

    assert periods("h", 100) == (1,)
    assert periods("D", 100) == (7,)
    assert periods("MS", 100) == (365.2425,)


def test_columns_are_matched_by_name():
    table = pd.DataFrame({"a": [1, 2], "b": [5.0, 3], "c": pd.Categorical(["x", "y"])})
    coding = Coding.fit(table)
    np.testing.assert_array_equal(
        coding.transform(table[["c", "b", "a"]].assign(z=0)), coded(table)
    )
    np.testing.assert_array_equal(coding.transform(table.to_numpy()), coded(table))
    with pytest.raises(InputError, match="lacks 'a', 'c'"):
        coding.transform(table[["b"]])


def test_steps_are_coded_alike_from_all_their_values():
    table = pd.DataFrame({"x0": [0, 0], "c0": ["cue", "a"], "x1": [2, 2], "c1": ["a", "a"]})
    result = Coding.fit(table, steps=2).transform(table)
    assert result.tolist() == [[-1, 0, 1, 1, 1, 0], [-1, 1, 0, 1, 1, 0]]


def test_a_coding_survives_json():
    days = pd.date_range("2020-01-01", periods=40, tz="Europe/Rome")
    table = pd.DataFrame({"d": days, "x": [1.5, None] * 20, "c": pd.Categorical(["a", "b"] * 20)})
    coding = Coding.fit(table, CodingOptions(cuts={"x": [1]}))
    assert Coding.from_dict(json.loads(json.dumps(coding.to_dict(), allow_nan=False))) == coding


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"code": {"x": "bipolar"}}, "holds numbers"),
        ({"code": {"c": "0-1"}}, "holds categories"),
        ({"cuts": {"c": [1]}}, "holds categories"),
        ({"cuts": {"xx": [1]}}, "Did you mean 'x'"),
        ({"levels": {"c": ["a"]}}, "leave out 'b'"),
        ({"cuts": {"x": range(100_001)}}, "exceed the limit"),
    ],
)
def test_a_coding_that_cannot_work_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        coded(pd.DataFrame({"x": [1, 2], "c": pd.Categorical(["a", "b"])}), **options)
