import numpy as np
import pandas as pd
import pytest
from scipy.stats import special_ortho_group
from sklearn.datasets import load_digits, make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score

from evoann import InputError, SelfOrganizingMap, load, read_table

random = np.random.default_rng


def agreement(X, y, **settings):
    return adjusted_rand_score(y, SelfOrganizingMap(**settings).fit_predict(X))


@pytest.mark.parametrize(
    "name", ["hepta", "lsun", "chainlink", "target", "twodiamonds", "engytime"]
)
def test_the_fundamental_clustering_problems(shared_data, name):
    table = pd.read_csv(shared_data / "clustering" / f"{name}.csv")
    score = agreement(table.iloc[:, :-1].to_numpy(), table["label"], scale=False)
    assert score >= (0.75 if name == "engytime" else 0.95)


def test_penguins_fall_into_species(shared_data):
    table = read_table(shared_data / "tables" / "penguins.csv")
    assert agreement(table.iloc[:, 2:6], table["species"]) > 0.85


@pytest.mark.parametrize(
    "draw",
    [
        lambda seed: make_moons(300, noise=0.05, random_state=seed),
        lambda seed: make_circles(1000, noise=0.05, factor=0.5, random_state=seed),
        lambda seed: make_blobs(300, 50, centers=5, random_state=seed),
        lambda seed: make_blobs(
            [900, 200, 40], centers=[[0, 0], [8, 0], [0, 8]], random_state=seed
        ),
    ],
)
def test_shapes_are_found(draw):
    assert np.median([agreement(*draw(seed), scale=False) for seed in range(3)]) > 0.95


@pytest.mark.parametrize("size", [(500, 2), (6000, 3), (300, 10), (200, 100)])
def test_one_blob_has_only_segments(size):
    assert SelfOrganizingMap().fit(random(0).normal(size=size)).silhouette_ < 0.4


def test_gaps_that_come_from_levels_or_copies_are_not_clusters():
    draw = random(0)
    independent = pd.DataFrame({name: draw.choice(list("xyz"), 1500) for name in "abc"})
    for table in (independent, draw.integers(5, size=(1500, 2))):
        assert SelfOrganizingMap().fit(table).silhouette_ is not None
    copies = [draw.normal(size=(150, 2)).repeat(12, axis=0) for _ in range(5)]
    assert sum(SelfOrganizingMap().fit(table).silhouette_ is None for table in copies) <= 1


def test_categories_that_go_together_are_clusters():
    draw = random(0)
    groups = draw.integers(3, size=900)
    cells = np.where(draw.random((8, 900)) < 0.9, groups, draw.integers(3, size=(8, 900)))
    assert agreement(pd.DataFrame(np.array(list("xyz"))[cells.T]), groups) > 0.95


@pytest.mark.parametrize("training", ["batch", "online"])
def test_clusters_are_recovered_with_a_fifth_of_the_cells_missing(training):
    X, y = make_blobs(800, 8, centers=4, random_state=0)
    X[random(1).random(X.shape) < 0.2] = np.nan
    assert agreement(X, y, training=training) > 0.95


@pytest.mark.parametrize("count", [1, 2, 4, 7, 60])
def test_a_given_number_is_met_by_joining_or_cutting_the_natural_clusters(count):
    X, y = make_blobs(400, 3, centers=4, random_state=1)
    som = SelfOrganizingMap(n_clusters=count).fit(X)
    sizes = np.bincount(som.labels_)
    assert len(sizes) == count and sizes.min() > 0 and (np.diff(sizes) <= 0).all()
    shared = pd.crosstab(y, som.labels_) > 0
    assert shared.sum(axis=1 if count <= 4 else 0).eq(1).all()


def test_more_clusters_than_nodes_are_refused():
    with pytest.raises(InputError, match="larger shape"):
        SelfOrganizingMap((2, 2), n_clusters=5).fit(random(0).normal(size=(50, 2)))


def test_nodes_with_few_wins_are_deleted_and_their_rows_reassigned():
    X, _ = make_blobs([100, 80, 20], centers=[[0, 0], [20, 0], [45, 0]], random_state=0)
    som = SelfOrganizingMap((1, 3), clustering="wins", scale=False).fit(X)
    assert sorted(som.hits_.ravel()) == [20, 80, 100]
    assert som.node_clusters_[som.hits_ == 20] == -1
    assert np.bincount(som.labels_).tolist() == [100, 100]
    assert som.set_params(min_wins=20).fit(X).n_clusters_ == 3


def test_a_column_that_is_mostly_missing_makes_no_clusters():
    X = random(0).normal(size=(2000, 3))
    X[20:, 0] = np.nan
    assert SelfOrganizingMap().fit(X).silhouette_ is not None


def test_many_overlapping_classes_get_many_segments():
    assert agreement(*load_digits(return_X_y=True)) > 0.4


def slabs(rows, width, gap, seed, count=2):
    """Uniform slabs of thickness 1 and random lengths, turned at random."""
    draw = random(seed)
    points = draw.random((rows, width)) * np.append(count, draw.uniform(1, 6, width - 1))
    labels = points[:, 0].astype(int)
    points[:, 0] += gap * labels
    return points @ special_ortho_group.rvs(width, random_state=draw), labels


@pytest.mark.parametrize(
    ("rows", "width", "gap", "count"),
    [
        (600, 2, 0.15, 2),
        (8000, 2, 0.03, 2),
        (2000, 3, 0.5, 2),
        (3000, 6, 0.1, 2),
        (3000, 3, 0.1, 3),
    ],
)
def test_slabs_with_narrow_gaps_are_clusters(rows, width, gap, count):
    assert agreement(*slabs(rows, width, gap, rows + width, count)) > 0.98


def test_a_narrow_gap_is_found_despite_outliers_and_missing_cells():
    X, y = slabs(3000, 4, 0.1, seed=0)
    X[:6] *= 30
    X[random(1).random(X.shape) < 0.003] = np.nan
    assert agreement(X, y) > 0.95


def test_a_slab_is_a_cluster_although_no_node_lies_in_it():
    X = random(0).random((4000, 4)) * [1, 20, 20, 20]
    X[:, 0] += 0.1 * (y := X[:, 0] > 0.8)
    som = SelfOrganizingMap((6, 6), scale=False).fit(X)
    assert som.weights_[..., 0].max() < 0.8
    assert som.n_clusters_ == 2 and adjusted_rand_score(y, som.labels_) > 0.98


def test_a_saved_map_keeps_new_rows_on_their_side_of_a_gap(tmp_path):
    X, y = slabs(4000, 4, 0.1, seed=2)
    SelfOrganizingMap(n_clusters=2).fit(X[:2000]).save(tmp_path / "map.evoann")
    assert adjusted_rand_score(y[2000:], load(tmp_path / "map.evoann").predict(X[2000:])) > 0.98


@pytest.mark.parametrize("width", [1, 2, 4])
def test_a_slab_without_a_gap_has_only_segments(width):
    X = random(width).random((1500, width)) @ random(0).normal(size=(width, width))
    assert SelfOrganizingMap().fit(X).silhouette_ is not None
