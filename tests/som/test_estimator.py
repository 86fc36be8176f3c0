import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import evoann
from evoann import InputError, SelfOrganizingMap
from evoann.som.map_coding import MapCoding

X, Y = make_blobs(300, 4, centers=3, random_state=1)


@parametrize_with_checks([SelfOrganizingMap()])
def test_scikit_learns_contract(estimator, check):
    check(estimator)


@pytest.fixture
def mixed():
    table = pd.DataFrame(X, columns=list("abcd"))
    table.insert(1, "colour", np.array(["red", "green", "blue"])[Y])
    table["seen"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(Y * 100 + X[:, 0], "D")
    table.loc[::7, ["a", "colour"]] = None
    return table.assign(customer_id=np.arange(300) + 1000)


@pytest.mark.parametrize("scale", [True, False])
def test_weights_are_in_the_inputs_units(scale):
    values = X * [1, 100, 0.01, 1] + 50
    som = SelfOrganizingMap((5, 4), scale=scale).fit(values)
    assert som.weights_.shape == (5, 4, 4)
    offsets = (values[:, None] - som.weights_.reshape(-1, 4)) / (values.std(axis=0) if scale else 1)
    distances = np.linalg.norm(offsets, axis=2)
    assert np.array_equal(som.transform(values) @ [4, 1], distances.argmin(axis=1))
    assert som.quantisation_error_ == pytest.approx(distances.min(axis=1).mean(), rel=1e-4)
    assert np.array_equal(som.predict(values), som.labels_)


@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize(
    "change",
    [
        lambda X: X + 1e9,
        lambda X: X * 1e150,
        lambda X: X * 1e-150,
        lambda X: np.column_stack([X, np.full(300, 7.0), np.full(300, np.nan)]),
        lambda X: np.asfortranarray(X, np.float32),
        lambda X: np.tile(X, (4, 1)),
    ],
)
def test_awkward_numbers_give_the_same_clusters(change, scale):
    som = SelfOrganizingMap(scale=scale).fit(change(X))
    assert adjusted_rand_score(Y, som.labels_[:300]) == 1
    assert np.isfinite(som.weights_).all() and np.isfinite(som.quantisation_error_)


def test_a_few_distinct_rows():
    same = SelfOrganizingMap().fit(np.full((40, 3), 2.5))
    assert same.n_clusters_ == 1 and (same.weights_ == 2.5).all()
    assert SelfOrganizingMap().fit(np.repeat([[0, 0], [9, 9]], 100, axis=0)).n_clusters_ == 2


def test_a_row_without_values_joins_the_largest_cluster():
    values = np.vstack([X[Y < 2], X[Y == 0], np.full(4, np.nan)])
    som = SelfOrganizingMap().fit(values)
    assert som.labels_[-1] == 0 and som.hits_.sum() == len(values) - 1
    with pytest.raises(InputError, match="Every cell"):
        som.fit(np.full((9, 2), np.nan))


@pytest.mark.parametrize("settings", [{}, {"training": "online", "init": "random"}])
def test_threads_change_nothing(settings):
    values = make_blobs(9000, 32, centers=5, random_state=0)[0]
    one, two = (SelfOrganizingMap(epochs=3, n_jobs=n, **settings).fit(values) for n in (1, 2))
    assert np.array_equal(one.weights_, two.weights_) and np.array_equal(one.labels_, two.labels_)


def test_each_column_weighs_the_same_whatever_its_levels():
    draw = np.random.default_rng(0)
    levels = {"two": draw.choice(["a", "b"], 500, p=[0.9, 0.1]), "ten": draw.integers(10, size=500)}
    table = pd.DataFrame(levels).astype("category").assign(number=draw.normal(5, 30, 500))
    space = MapCoding.fit(table)
    variances = space.transform(table).var(axis=0)
    assert np.allclose([variances[column.slice].sum() for column in space.coding.columns], 1)


def test_a_mixed_table_is_clustered_described_saved_and_loaded(mixed, tmp_path):
    som = SelfOrganizingMap((6, 8)).fit(mixed)
    assert adjusted_rand_score(Y, som.labels_) == 1
    assert som.weight_names_[:5] == ["a", "colour=blue", "colour=green", "colour=red", "b"]
    assert np.allclose(som.weights_[:, :, 1:4].sum(axis=2), 1, atol=1e-4)
    profile, first = som.describe(mixed), mixed[som.labels_ == 0]
    assert profile.loc[0, "a"] == pytest.approx(first["a"].mean())
    assert f"colour = {first['colour'].mode()[0]} (100%)" in profile.loc[0, "(set apart by)"]
    som.save(tmp_path / "map.evoann")
    loaded = evoann.load(tmp_path / "map.evoann")
    assert loaded.get_params() == som.get_params()
    assert np.array_equal(loaded.predict(mixed.iloc[:, ::-1]), som.labels_)
    assert np.array_equal(loaded.predict(mixed.assign(colour="new")), som.labels_)


@pytest.mark.parametrize("bad", [{"shape": (0, 3)}, {"grid": "round"}, {"epochs": 0}])
def test_bad_settings_are_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        SelfOrganizingMap(**bad).fit(X)
