import numpy as np
import pandas as pd
import pytest

from evoann.data.dataset import load_dataset
from evoann.data.inspection import inspect
from evoann.data.table_options import DataOptions
from evoann.errors import InputError

N = 60
SHUFFLE = np.random.default_rng(0).permutation(N)


def table(**columns):
    base = {"a": np.random.default_rng(1).random(N), "y": np.repeat(["p", "q", "r"], N // 3)}
    return pd.DataFrame(base | columns)


def load(frame, **options):
    return load_dataset(frame, DataOptions(**options))


def test_the_target_is_never_guessed_blindly():
    assert list(load(table().rename(columns={"y": "Class"})).targets) == ["Class"]
    assert list(load(table(label=[0, 1] * 30, y=np.arange(N) / 7)).targets) == ["label"]
    with pytest.raises(InputError, match="Candidates: 'a', 'kind'"):
        load(table().rename(columns={"y": "kind"}))
    with pytest.raises(InputError, match="Did you mean 'species'"):
        load(table().rename(columns={"y": "species"}), target="spieces")


def test_clustering_keeps_a_coordinate_named_y():
    frame = table(x=np.arange(N) / 7, y=np.sqrt(np.arange(N)))
    assert list(load_dataset(frame, need_target=False).inputs) == ["a", "y", "x"]


@pytest.mark.parametrize(
    ("name", "values", "task"),
    [
        ("y", [1.5, 2.5], "classification"),
        ("y", [True, False], "classification"),
        ("class", range(12), "classification"),
        ("class", range(50), "regression"),
        ("y", range(12), "regression"),
        ("y", [0.5, 1, 2], "regression"),
    ],
)
def test_the_task_follows_the_target(name, values, task):
    frame = table().drop(columns="y").assign(**{name: np.resize(values, N)})
    assert load(frame).task == task


def test_a_few_whole_numbers_need_a_task():
    with pytest.raises(InputError, match="--task"):
        load(table(y=np.arange(N) % 5))
    assert load(table(y=np.arange(N) % 5), task="regression").task == "regression"


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Unnamed: 0", np.arange(N)),
        ("whatever", np.arange(N) + 1),
        ("specimen", np.arange(N) + 5001),
        ("column 1", np.arange(N) ** 2 + 900),
        ("PassengerId", SHUFFLE * 977),
        ("Sample Number", np.arange(N) % 20),
        ("serial", np.arange(N) * 10),
        ("Kennung", np.arange(N) * 10),
        ("番号", np.where(np.arange(N) == 7, np.nan, np.arange(N) + 700)),
        ("PATIENTID", np.arange(N) ** 2),
        ("Order Number", SHUFFLE * 7 + 1000),
        ("record", np.where(np.arange(N) == 7, np.nan, np.arange(N))),
        ("code", [f"K{i}" for i in SHUFFLE]),
    ],
)
@pytest.mark.parametrize("rows", [np.arange(N), SHUFFLE], ids=["sorted", "shuffled"])
def test_identifiers_are_left_out(name, values, rows):
    if rows is SHUFFLE and name in ("column 1", "Sample Number"):
        rows = np.arange(N)[::-1]
    dataset = load(table(**{name: values}).iloc[rows])
    assert (list(dataset.inputs), list(dataset.ids)) == (["a"], [name])
    assert repr(name) in " ".join(dataset.notes)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("age", np.arange(N) + 18),
        ("x1", np.arange(N)),
        ("income", np.arange(N) // 20 * 10_000 + SHUFFLE**2),
        ("concentration", np.arange(N) + 1),
        ("order", SHUFFLE % 4),
        ("score", SHUFFLE),
        ("store_id", SHUFFLE % 4),
        ("Reynolds number", SHUFFLE * 977),
        ("price index", SHUFFLE * 3 + 100),
        ("index", SHUFFLE / 7),
        ("paid", SHUFFLE * 977),
        ("seen", np.where(SHUFFLE % 2, 1, np.nan)),
    ],
)
def test_real_features_stay(name, values):
    assert name in load(table(**{name: values})).inputs


def test_a_counter_stays_if_it_is_the_only_input_or_is_asked_for():
    assert list(load(table(a=np.arange(N))).inputs) == ["a"]
    assert "id" in load(table(id=np.arange(N)), numeric="id").inputs


def test_a_sorted_subject_number_that_repeats_is_left_out():
    assert list(load(table(Patient=np.arange(N) // 3)).inputs) == ["a"]


def test_a_copy_of_the_target_that_is_named_like_it_is_left_out():
    codes = np.repeat([7, 3, 5], N // 3)
    dataset = load(table(y_code=codes, finer=np.arange(N) // 10))
    assert list(dataset.inputs) == ["a", "finer"]
    assert "(copy of the target): 'y_code'" in " ".join(dataset.notes)
    assert "y_code" in load(table(y_code=codes), categorical="y_code").inputs


def test_a_few_whole_numbers_that_never_repeat_are_a_quantity():
    assert load(table(y=np.arange(N) ** 2).head(8)).task == "regression"


def test_constants_and_free_text_are_left_out():
    remarks = [f"a remark that goes on for rather a long time, number {i}" for i in range(N)]
    dataset = load(table(same=1, blank=np.nan, remark=remarks))
    assert list(dataset.inputs) == ["a"]
    assert all(word in " ".join(dataset.notes) for word in ("constant", "empty", "free text"))


def test_rows_with_no_target_are_counted_and_labels_stay_whole():
    dataset = load(table(y=np.resize([0, 1, np.nan], N)))
    assert len(dataset) == 40
    assert "Set aside 20 of 60 rows with no target." in dataset.notes
    assert dataset.classes.dtype == np.int64
    assert dataset.inputs.index[:3].tolist() == [0, 1, 3]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"y": "p"}, {}, "only one class"),
        ({"y": np.nan}, {}, "no values"),
        ({"y": np.r_[np.inf, np.arange(N - 1)]}, {}, "infinity"),
        ({"b": np.r_[np.arange(N - 1) / 7, np.inf]}, {}, "infinity"),
        ({"y": [f"n{i}" for i in range(N)]}, {}, "too many"),
        ({"a": 1}, {}, "No column is left"),
        ({}, {"task": "regression"}, "needs numbers"),
        ({}, {"target": "y", "ignore": "y"}, "is the target"),
        ({}, {"window": 3}, "needs --order"),
        ({"w": -1}, {"weight": "w"}, "0 or more"),
        ({"s": "other"}, {"split_column": "s"}, "train, validation or test"),
    ],
)
def test_unusable_tables_are_refused(columns, options, message):
    with pytest.raises(InputError, match=message):
        load(table(**columns), **options)


def test_a_missing_marker_applies_to_a_frame_and_leaves_it_alone():
    frame = table(b=np.resize([1, 2, -200], N))
    assert load(frame, missing=-200).inputs["b"].isna().sum() == 20
    assert frame["b"].min() == -200


def test_truth_tables_are_recognised():
    gate = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": [0, 0, 0, 1]})
    assert load(gate).truth_table
    assert not load(gate, truth_table=False).truth_table
    assert not load(pd.concat([gate] * 3)).truth_table
    assert not load(table()).truth_table


def test_taken_rows_keep_every_class_and_their_weights():
    dataset = load(table(w=np.arange(N)), weight="w").take(np.array([3, 5]))
    assert (dataset.classes.tolist(), dataset.weights.tolist()) == (["p", "q", "r"], [3, 5])


def test_the_fingerprint_follows_values_and_not_their_storage():
    counts = SHUFFLE % 7
    original = load(table(b=counts)).fingerprint
    assert load(table(b=counts.astype(np.float32))).fingerprint == original
    assert load(table(b=counts + (SHUFFLE == 0))).fingerprint != original
    assert load(table(b=counts), numbers="0-1").fingerprint != original


def test_intervals_become_labels_that_can_be_saved():
    assert load(table(y=pd.cut(SHUFFLE, [-1, 9, 99]))).classes.tolist() == ["(-1, 9]", "(9, 99]"]


def test_inspect_shows_the_inputs_that_training_takes():
    hours = np.arange(48)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(hours // 24, "D")
    table = pd.DataFrame({"id": hours, "day": days, "hour": hours % 24, "y": np.sin(hours)})
    settings = {"order": "day", "window": 2, "cuts": {"id": (9,)}}
    uses = [column["use"] for column in inspect(table, **settings).columns]
    assert uses == ["input", "order", "order", "target"]
    assert list(load_dataset(table, DataOptions(**settings)).ordering.kinds) == ["id", "y"]
