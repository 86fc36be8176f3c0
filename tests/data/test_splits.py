import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evoann.data.dataset import Dataset, load_dataset
from evoann.data.splits import choose_scheme, make_split
from evoann.data.table_options import DataOptions
from evoann.errors import InputError
from tests.splitting import hold_out


def classes(counts):
    labels = np.repeat(np.arange(len(counts)), counts)
    inputs, targets = pd.DataFrame({"x": labels}), pd.DataFrame({"y": labels})
    return Dataset(inputs=inputs, targets=targets, task="classification"), labels


@given(
    st.lists(st.integers(1, 300), min_size=1, max_size=5),
    st.sampled_from(["hold-out", "k-fold"]),
    st.integers(0, 20),
)
def test_splits_are_stratified_partitions_that_train_on_every_class(counts, scheme, repeat):
    counts = np.array([30, *counts])
    dataset, labels = classes(counts)
    split = make_split(dataset, repeat, scheme=scheme)
    assert sorted(np.concatenate(split)) == list(range(len(labels)))
    assert set(labels[split.train]) == set(labels)
    tested = np.bincount(labels[split.test], minlength=len(counts))
    np.testing.assert_allclose(tested, counts / 5, atol=2.5)


def test_folds_test_each_row_once_and_then_reshuffle():
    dataset, _ = classes([23, 40])
    tests = [make_split(dataset, repeat).test.tolist() for repeat in range(10)]
    assert sorted(np.concatenate(tests[:5])) == sorted(np.concatenate(tests[5:])) == list(range(63))
    assert tests[0] not in tests[5:]


def test_a_split_depends_on_repeat_and_seed_alone():
    dataset, _ = classes([300, 400])
    first, again, *others = (
        make_split(dataset, *x).test.tolist() for x in [(0, 0), (0, 0), (1, 0), (0, 1)]
    )
    assert first == again
    assert first not in others
    assert others[0] != others[1]


def test_training_fractions_nest_and_leave_the_other_rows_alone():
    dataset, labels = classes([600, 3])
    small, large, full = (make_split(dataset, train_fraction=share) for share in (0.05, 0.5, 1))
    assert set(small.train) < set(large.train) < set(full.train)
    assert len(large.train) == len(full.train) // 2
    assert set(labels[small.train]) == {0, 1}
    assert (small.test.tolist(), small.validation.tolist()) == (
        full.test.tolist(),
        full.validation.tolist(),
    )


def test_a_truth_table_trains_on_every_row():
    dataset = load_dataset("xor")
    assert [part.tolist() for part in make_split(dataset)] == [[0, 1, 2, 3], [], [0, 1, 2, 3]]
    assert hold_out(dataset, 0.2, 0) == (dataset, None)


def test_a_given_split_survives_rows_with_no_target():
    table = pd.DataFrame({"x": np.sqrt(np.arange(8)), "y": [None, *"abababa"]})
    table.attrs["split"] = (4, 2, 2)
    assert [part.tolist() for part in make_split(load_dataset(table), 3)] == [
        [0, 1, 2],
        [3, 4],
        [5, 6],
    ]


def test_a_split_column_without_validation_rows_lends_training_rows():
    table = pd.DataFrame({"x": np.sqrt(np.arange(30)), "y": [0, 1] * 15})
    table["part"] = ["Test"] * 10 + ["train"] * 20
    split = make_split(load_dataset(table, DataOptions(split_column="part")))
    assert (len(split.train), len(split.validation), split.test.tolist()) == (
        16,
        4,
        list(range(10)),
    )


def test_origins_roll_back_and_nothing_is_trained_on_before_it_is_known():
    dataset = load_dataset("mackey-glass", DataOptions(horizon=5))
    splits = [make_split(dataset, repeat) for repeat in range(5)]
    for split in splits:
        assert split.train.max() < split.validation.min()
        assert split.validation.max() == split.test.min() - 5
    tested = np.concatenate([split.test for split in reversed(splits)])
    assert tested.tolist() == list(range(len(dataset) // 2, len(dataset)))
    with pytest.raises(InputError, match="future"):
        choose_scheme(dataset, "k-fold")


def test_too_few_rows_are_refused():
    with pytest.raises(InputError, match="too few rows"):
        make_split(classes([2, 1])[0])
