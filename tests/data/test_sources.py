import numpy as np
import pandas as pd
import polars as pl
import pytest

from evoann.data.dataset import load_dataset
from evoann.data.generated import agrawal, agrawal_class, mackey_glass
from evoann.data.sources import BUILT_IN, load_table
from evoann.errors import InputError


@pytest.mark.parametrize("name", BUILT_IN)
def test_built_in_data_needs_no_options_and_never_changes(name):
    dataset = load_dataset(name)
    assert dataset.task == (
        "regression" if name in ("diabetes", "mackey-glass") else "classification"
    )
    assert dataset.truth_table == (name in ("xor", "parity", "stock"))
    assert dataset.fingerprint == load_dataset(name).fingerprint


def test_a_number_sets_the_size_of_a_task():
    assert len(load_table("parity:5")) == 32
    recall = load_dataset("recall:20")
    assert (recall.name, recall.steps) == ("recall-20", 21)
    np.testing.assert_array_equal(recall.inputs.iloc[:, 0] > 0, recall.targets["cue"] == "up")


@pytest.mark.parametrize(
    ("name", "message"),
    [("irs", "Did you mean 'iris'"), ("iris:3", "Cannot make"), ("parity:99", "from 2 to 16")],
)
def test_a_wrong_name_is_explained(name, message):
    with pytest.raises(InputError, match=message):
        load_table(name)


def test_the_stock_table(worked_examples):
    inputs = pd.get_dummies(load_dataset("stock").inputs).astype(int).assign(bias=1)
    assert inputs.to_numpy().tolist() == worked_examples["perceptron_stock"]["inputs"]["X"]


def test_agrawal_at_the_edges_of_its_bands(worked_examples):
    example = worked_examples["agrawal_function_2"]
    people = pd.DataFrame(example["inputs"]["age_salary"], columns=["age", "salary"])
    assert np.where(agrawal_class(2, people), "A", "B").tolist() == example["expected"]["classes"]


def test_agrawal_is_labelled_before_its_noise():
    def agreement(noise):
        people = agrawal(2, 50_000, noise)
        return np.mean(agrawal_class(2, people) == (people["class"] == "A"))

    assert agreement(0) == 1
    assert agreement(0.05) == pytest.approx(0.9635, abs=0.004)


def test_mackey_glass_fills_its_known_range_without_repeating():
    x = mackey_glass()["x"]
    assert (x.min(), x.max()) == pytest.approx((0.42, 1.32), abs=0.02)
    assert x.round(9).is_unique


@pytest.mark.parametrize("convert", [lambda frame: frame, pl.DataFrame.to_arrow])
def test_long_identifiers_beside_a_null_stay_distinct(convert):
    frame = pl.DataFrame(
        {"id": [10**18 + 1, 10**18 + 2, None, 10**18 + 3], "x": [1e18, None, 2, 3]}
    )
    table = load_table(convert(frame))
    assert (table["id"].nunique(), table["x"].dtype) == (3, float)
