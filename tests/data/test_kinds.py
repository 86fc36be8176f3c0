import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from evoann.data.kinds import column_kind, conform, find_columns, type_columns
from evoann.data.reading.read_options import ReadOptions
from evoann.errors import InputError


def test_a_users_frame_is_typed_and_left_unchanged():
    frame = pd.DataFrame(
        {
            "size": ["1.234", "2.345", None],
            "cost": [Decimal("1.5"), 2, None],
            "label": ["a", "b ", "a"],
            "flag": [True, False, True],
            "day": [datetime.date(2024, 1, 2)] * 3,
            "zoned": pd.date_range("2024-01-01 01:00", periods=3, tz="Europe/Oslo"),
            "grade": pd.Categorical(["low", "high", "low"], ["low", "high"], ordered=True),
            7: pd.array([1, None, 3], "Int64"),
        }
    ).set_axis([5, 5, 9])
    before = frame.copy()
    typed = type_columns(frame)
    assert [column_kind(typed[name])[0] for name in typed] == list("nnccddcn")
    assert typed.iloc[0].tolist()[:4] == [1.234, 1.5, "a", True]
    assert typed["zoned"].iloc[0] == pd.Timestamp("2024-01-01")
    pd.testing.assert_series_equal(typed["grade"], frame["grade"])
    pd.testing.assert_frame_equal(frame, before)


def test_numbers_are_not_copied():
    frame = pd.DataFrame(np.ones((3, 2), np.float32))
    assert np.shares_memory(type_columns(frame)[0].to_numpy(), frame[0].to_numpy())


def test_asked_kinds_keep_the_users_labels():
    frame = pd.DataFrame({"a": [2, 10, 2], "b": ["2", "10", "2"], "c": [True, False, True]})
    typed = type_columns(frame, ReadOptions(categorical=["a", 2], numeric=["c"]))
    assert typed["a"].cat.categories.tolist() == [2, 10]
    assert typed["b"].tolist() == ["2", "10", "2"]
    assert typed["c"].tolist() == [1, 0, 1]


def test_options_apply_to_a_frame():
    frame = pd.DataFrame({"a": [1, -200, 3], "b": [1, 2, "x"]})
    with pytest.raises(InputError, match="Row 3, column 'b': 'x' is not a number"):
        type_columns(frame)
    typed = type_columns(frame, options=ReadOptions(missing=-200, ignore="b"))
    assert typed["a"].isna().tolist() == [False, True, False]


def test_conform_matches_known_levels():
    column = pd.Series(["male ", 2.0, "new", None], index=[3, 1, 4, 1])
    conformed = conform(column, "categorical", ["Male", 2])
    assert conformed.tolist()[:3] == ["Male", 2, "new"]
    assert conformed.isna().tolist() == [False, False, False, True]
    assert conformed.index.equals(column.index)


@pytest.mark.parametrize("kind", ["numeric", "categorical", "date", "text"])
def test_an_empty_column_conforms_to_any_kind(kind):
    assert column_kind(conform(pd.Series([np.nan]), kind)) == kind


def test_columns_are_found_by_name_or_number():
    frame = pd.DataFrame(columns=["Body Mass", "1", "species"])
    assert find_columns(frame, ["body_mass", 1, "3", "species"]) == ["Body Mass", "1", "species"]
    with pytest.raises(InputError, match="Did you mean 'species'"):
        find_columns(frame, ["speces"])
    with pytest.raises(InputError, match="1 to 3"):
        find_columns(frame, [0])
