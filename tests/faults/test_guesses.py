"""Guesses about subjects, copies, time and wild cells, on leaky and on ordinary tables."""

import shlex
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evoann
from evoann import NetworkRegressor
from evoann.data.dataset import dataset_of_labels, load_dataset
from evoann.data.splits import describe_test_rows, make_split
from evoann.data.table_options import DataOptions
from evoann.errors import GuessWarning, InputError

N = 600
QUICK = {"learner": "lbfgs", "budget": 400, "n_jobs": 1}


def held_out_score(table):
    return evoann.fit(table, **QUICK).scores.filter(["accuracy", "r2"]).loc["test"].item()


def labelled(codes):
    return [f"K{code}" for code in codes]


def households(rng):
    size, income = rng.integers(1, 8, N), rng.normal(50, 10, N)
    y = 100 * size + income + rng.normal(0, 25, N)
    return pd.DataFrame({"household": size, "income": income, "y": y})


def products(rng):
    which = rng.integers(0, 20, N)
    weight = rng.normal(size=20)[which] + rng.normal(0, 0.05, N)
    price = rng.permutation(np.linspace(-1.7, 1.7, 20))[which] + rng.normal(0, 0.18, N)
    return pd.DataFrame({"product": labelled(which), "weight": weight, "y": price})


def children(rng):
    age = rng.integers(2, 19, N)
    height, weight, y = age + rng.normal(0, [[1.2], [1.5], [0.9]], (3, N))
    return pd.DataFrame({"age": age, "height": height, "weight": weight, "y": y})


def cities(rng):
    city = rng.integers(0, 20, N)
    y = rng.permutation(np.linspace(-1.7, 1.7, 20))[city] + rng.normal(0, 0.48, N)
    return pd.DataFrame({"city": labelled(city), "region": labelled(city // 5), "y": y})


def cars(rng):
    days = rng.integers(0, 5000, N)
    y = 5000 * np.exp(days / 2500) + rng.normal(0, 1500, N)
    return pd.DataFrame({"built": pd.Timestamp("2008") + pd.to_timedelta(days, "D"), "y": y})


def fees(rng, large=48):
    amount = np.r_[rng.uniform(500, 5000, large), rng.uniform(5, 25, N - large)]
    return pd.DataFrame({"amount": amount, "y": amount / 100 + rng.normal(0, 0.1, N)})


def subjects(rng, name="volunteer", noise=0.6):
    who = rng.permutation(N) // 10
    table = pd.DataFrame(rng.normal(size=(60, 12))[who] + rng.normal(0, noise, (N, 12)))
    return table.add_prefix("x").assign(**{name: who * 7919}, y=rng.choice(["a", "b"], 60)[who])


def walks(rng):
    table = pd.DataFrame(rng.normal(size=(N, 4)).cumsum(0), columns=list("abcy"))
    return table.assign(fecha=pd.date_range("2020-01-01", periods=N))


def spoilt(rng):
    table = pd.DataFrame(rng.normal(size=(N, 1)), columns=["net pay"])
    table["y"] = table["net pay"] + rng.normal(0, 0.1, N)
    table.loc[[3, 9, 27], "net pay"] = [123_456, 99_000, 71_000]
    return table


def copied(rng):
    return pd.concat([pd.DataFrame(rng.normal(size=(100, 5)), columns=list("abcdy"))] * 2)


@pytest.mark.parametrize(
    ("make", "least"),
    [(households, 0.97), (products, 0.95), (children, 0.95), (cities, 0.75), (cars, 0.95)],
)
def test_an_ordinary_table_keeps_its_inputs_and_its_score(rng, make, least):
    table = make(rng)
    with warnings.catch_warnings(action="error", category=GuessWarning):
        dataset = load_dataset(table)
    assert list(dataset.inputs) == list(table.columns.drop("y"))
    assert (dataset.groups, dataset.moments) == (None, None)
    assert held_out_score(table) > least


@pytest.mark.parametrize("name", ["patient_nbr", "USUBJID", "volunteer", "cliente", "体重"])
@pytest.mark.parametrize("noise", [0.05, 0.6, 50])
def test_subjects_are_found_under_any_name(rng, name, noise):
    table = subjects(rng, name, noise)
    dataset = load_dataset(table)
    assert sum(table[name].iloc[rows].nunique() for rows in make_split(dataset)) == 60
    assert name not in dataset.inputs
    assert repr(name) in describe_test_rows(dataset)


def test_subjects_with_coin_flip_labels_score_as_chance(rng):
    table = subjects(rng)
    assert held_out_score(table) < 0.8
    assert load_dataset(table.set_index("volunteer")).subject == "volunteer"


def test_rows_of_categories_that_determine_each_other_are_no_copies(rng):
    table = cities(rng).assign(rooms=rng.integers(1, 6, N))
    table["y"] = table.groupby("city")["y"].transform("mean") * table["rooms"]
    assert load_dataset(table).groups is None


def test_copies_do_not_make_an_ordinary_column_a_subject(rng):
    table = pd.DataFrame(rng.integers(0, 10_000, (300, 5)), columns=list("abcde"))
    dataset = load_dataset(pd.concat([table.assign(y=rng.choice(["p", "q"], 300))] * 2))
    assert (dataset.inputs.shape[1], len(set(dataset.groups))) == (5, 300)


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table.assign(week=np.arange(N) // 7),
        lambda table: table.assign(week=labelled(np.arange(N) // 7)),
        lambda table: table.assign(customer_id=np.random.default_rng(1).integers(0, 40, N)),
        lambda table: table.assign(fecha=table["fecha"].dt.strftime("%Y%m%d").astype(int)),
        lambda table: table.assign(fecha=np.arange(N) * 0.5),
        lambda table: table.set_index("fecha").rename_axis(None),
        lambda table: table.set_index("fecha").to_period("D"),
        lambda table: table.set_index(table.pop("fecha").dt.date),
        lambda table: table.set_index(table.pop("fecha").dt.strftime("%d.%m.%Y")),
    ],
)
def test_walks_are_split_by_time_wherever_the_time_is(rng, change):
    train, validation, test = make_split(load_dataset(change(walks(rng))))
    assert train.max() < validation.min() <= validation.max() < test.min()


def test_walks_on_an_index_score_below_zero(rng):
    table = walks(rng).set_index("fecha").rename_axis(None)
    table.to_parquet("walks.parquet")
    assert max(held_out_score(table), held_out_score("walks.parquet")) < 0
    with pytest.warns(GuessWarning, match="latest rows"):
        NetworkRegressor(**QUICK).fit(table[list("abc")], table["y"])


@pytest.mark.parametrize("large", [4, 48])
def test_large_amounts_that_the_target_follows_are_not_clipped(rng, large):
    table, later = fees(rng, large), pd.DataFrame({"amount": [600, 2000, 4900]})
    with warnings.catch_warnings(action="error", category=GuessWarning):
        model = NetworkRegressor(hidden=(), **QUICK).fit(table[["amount"]], table["y"])
        assert model.predict(later) == pytest.approx([6, 20, 49], abs=0.5)


def test_clipping_is_announced_when_it_changes_a_prediction(rng):
    table = spoilt(rng)
    with pytest.warns(GuessWarning, match="123456"):
        model = NetworkRegressor(**QUICK).fit(table[["net pay"]].to_numpy(), table["y"])
    with warnings.catch_warnings(action="error", category=GuessWarning):
        assert model.predict([[1.0]]) == pytest.approx(1, abs=0.2)
    with pytest.warns(GuessWarning, match="clips them"):
        assert len(set(model.predict([[1e3], [1e6]]))) == 1


@pytest.mark.parametrize(
    "make",
    [
        subjects,
        walks,
        spoilt,
        copied,
        lambda rng: households(rng).assign(id=np.arange(N)),
        lambda rng: pd.DataFrame(
            {
                "a": [0, 1] * 5,
                "b": list("ppqqrrppqq"),
                "c": [0] * 6 + [1] * 4,
                "y": list("uvvuuvuvvu"),
            }
        ),
    ],
)
def test_a_guess_is_a_warning_whose_keyword_and_flag_undo_it(rng, cli, make):
    table = make(rng)
    with pytest.warns(GuessWarning) as caught:
        (guess,) = load_dataset(table).guesses
    assert [str(warning.message).startswith(guess) for warning in caught] == [True]
    flag, keyword = guess.split("To undo this, pass ")[1].removesuffix(").").split(" (in Python, ")
    assert (
        load_dataset(table, eval(f"DataOptions({keyword})", {"DataOptions": DataOptions})).guesses
        == ()
    )
    table.to_csv("t.csv", index=False)
    command = ("fit", "t.csv", "--budget", 20, "--jobs", 1, "--out", "m.evoann")
    assert "To undo this" in cli(*command).err
    undone = cli(*command, *shlex.split(flag))
    assert (undone.code, "To undo this" in undone.err) == (0, False)


def test_the_answer_states_the_guess_and_what_test_rows_are_new_in(rng):
    results = evoann.compare(subjects(rng), learners=["adam"], repeats=1, budget=20, n_jobs=1)
    text = " ".join(str(results).split())
    assert "'volunteer' seems to identify subjects" in text
    assert "values of 'volunteer' that no training row has" in text


def test_a_few_groups_can_be_split_and_too_few_are_no_truth_table(rng):
    table = households(rng)
    dataset = load_dataset(table, DataOptions(group="household"))
    tested = [make_split(dataset, fold, scheme="k-fold").test for fold in range(5)]
    assert sorted(np.concatenate(tested)) == list(range(N))
    with pytest.raises(InputError, match=r"groups of rows \(7\).*--group") as caught:
        make_split(dataset, scheme="k-fold", folds=8)
    assert "truth" not in str(caught.value)


def test_images_are_split_by_their_labels_alone():
    labels = np.repeat(["cat", "dog", "owl"], 200)
    dataset = dataset_of_labels(labels, "classification", "images")
    test = dataset.take(make_split(dataset).test)
    assert labels[test.inputs.index].tolist() == test.targets["target"].tolist()
    assert np.unique(test.targets, return_counts=True)[1].tolist() == [40, 40, 40]


@settings(max_examples=10, deadline=None)
@given(
    st.sampled_from([households, products, cities, subjects, walks]),
    st.lists(st.sampled_from(["patient", "household", "date", "born", "名前"]), unique=True),
)
def test_no_name_changes_the_split(make, names):
    table = make(np.random.default_rng(0))
    renamed = table.rename(columns=dict(zip(table.columns.drop("y")[::-1], names, strict=False)))
    before, after = (make_split(load_dataset(x)).test.tolist() for x in (table, renamed))
    assert before == after


COUNT = np.arange(N)
GRADUAL = {
    "line": lambda rng, other: COUNT / 200 + other + rng.normal(0, 0.5, N),
    "exact curve": lambda rng, other: np.exp(COUNT / 200),
    "waves": lambda rng, other: np.sin(COUNT / 20) + other + rng.normal(0, 0.2, N),
    "product": lambda rng, other: (COUNT / 200 - 1.5) * other + rng.normal(0, 0.2, N),
    "class": lambda rng, other: rng.random(N) < COUNT / N,
}
IN_BATCHES = {
    "unrelated": lambda rng, other: other + rng.normal(0, 0.5, N),
    "sorted quantity": lambda rng, other: np.sort(rng.normal(size=N)),
    "batches": lambda rng, other: rng.normal(size=40).repeat(15) + rng.normal(0, 0.5, N),
    "sorted classes": lambda rng, other: labelled(COUNT // 200),
    "nearly sorted classes": lambda rng, other: (COUNT < 250) ^ (rng.random(N) < 0.15),
}


@pytest.mark.parametrize(
    ("name", "start"), [("Alter", 0), ("año", 1400), ("index", 1), ("№", 5001)]
)
@pytest.mark.parametrize("kind", [*GRADUAL, *IN_BATCHES])
def test_the_target_decides_whether_a_count_is_a_row_number(rng, name, start, kind):
    other = rng.normal(size=N)
    y = (GRADUAL | IN_BATCHES)[kind](rng, other)
    dataset = load_dataset(pd.DataFrame({name: COUNT + start, "other": other, "y": y}))
    assert (name in dataset.inputs) == (kind in GRADUAL)


def test_sorted_numbers_with_gaps_are_left_out_only_if_they_sort_the_target(rng):
    numbers = np.sort(rng.choice(10**6, N, replace=False))
    table = pd.DataFrame({"Kunde": numbers, "other": rng.normal(size=N)})
    assert "Kunde" not in load_dataset(table.assign(y=labelled(COUNT // 200))).inputs
    assert "Kunde" in load_dataset(table.assign(y=numbers * 0.3)).inputs


def test_a_map_says_what_it_clips_and_can_be_told_not_to(rng):
    table = spoilt(rng).drop(columns="y").assign(other=rng.normal(size=N))
    with pytest.warns(GuessWarning, match="123456"):
        clipping = evoann.SelfOrganizingMap("4x4", clustering="wins").fit(table)
    with pytest.warns(GuessWarning, match="clips them"):
        clipping.predict(table)
    with pytest.warns(GuessWarning, match="123456"):
        found = evoann.cluster(table, shape="4x4", clustering="wins")
    assert "123456" in found.dataset.notes[-1]
    kept = {"clip": {"net pay": False}}
    with warnings.catch_warnings(action="error", category=GuessWarning):
        som = evoann.SelfOrganizingMap("4x4", clustering="wins", data=kept).fit(table)
        evoann.cluster(table, shape="4x4", clustering="wins", **kept)
    assert clipping.weights_.max() < 50 < som.weights_.max()


def test_a_map_says_what_it_leaves_out_and_can_be_told_not_to(rng):
    table = pd.DataFrame({"Lfd": COUNT + 1001, "other": rng.normal(size=N)})
    with pytest.warns(GuessWarning, match="'Lfd'"):
        assert evoann.SelfOrganizingMap("3x3").fit(table).weights_.shape == (3, 3, 1)
    som = evoann.SelfOrganizingMap("3x3", data={"numeric": "Lfd"}).fit(table)
    assert som.weights_.shape == (3, 3, 2)
