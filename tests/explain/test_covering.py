from itertools import product

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from evoann.explain.rows import sample_classes
from evoann.explain.rules.covering import GridCells, cover, fit_box, label_cells
from evoann.explain.rules.sources import round_cut


def whole_grid(sizes, function, ordered=True):
    bins = np.array(list(product(*map(range, sizes))), np.int16)
    layout = np.array([(size, size * ordered) for size in sizes])
    return GridCells(bins, layout, function(*bins.T).astype(int), np.full(len(bins), 1 / len(bins)))


def covered(cells, limit=20):
    boxes, default = cover(cells, 1e-4, limit, np.random.default_rng(0))
    return boxes, label_cells(boxes, default, len(cells.labels))


@given(st.lists(st.integers(-5, 5), min_size=2, max_size=12))
def test_one_ordered_column_gets_the_best_interval(gains):
    size, gains = len(gains), np.array(gains, float)
    cells, box = np.arange(size, dtype=np.int16)[:, None], np.ones((1, size), bool)
    inside, _ = fit_box(cells, gains, np.array([[size, size]]), 0.0, np.ones(1), box)
    best = max(gains[a:b].sum() for a in range(size) for b in range(a, size + 1))
    assert gains @ inside == best
    assert np.ptp(np.append(np.diff(np.flatnonzero(inside)), 1)) == 0


def test_overlapping_bands_need_three_boxes():
    cells = whole_grid(
        (3, 6, 2), lambda a, s, _: (s >= np.take([2, 3, 1], a)) & (s < np.take([4, 5, 3], a))
    )
    boxes, labels = covered(cells)
    assert len(boxes) == 3
    assert (labels == cells.labels).all()
    assert all(box.allowed[2].all() for box in boxes)


def test_parity_is_covered_although_no_column_helps_alone():
    cells = whole_grid((2, 2, 2, 2), lambda *bits: sum(bits) % 2)
    boxes, labels = covered(cells)
    assert len(boxes) <= 8
    assert (labels == cells.labels).all()


def test_categories_may_be_any_set_and_classes_many():
    cells = whole_grid((6, 2), lambda a, b: np.where(a % 2, 0, 1 + b), ordered=False)
    boxes, labels = covered(cells)
    assert len(boxes) == 2
    assert (labels == cells.labels).all()


def test_the_limit_on_boxes_holds():
    assert len(covered(whole_grid((2,) * 5, lambda *bits: sum(bits) % 2), limit=3)[0]) <= 3


@given(
    st.floats(allow_nan=False, allow_infinity=False),
    st.floats(allow_nan=False, allow_infinity=False),
)
def test_a_rounded_cut_separates_its_neighbours(a, b):
    if a != b:
        assert min(a, b) < round_cut(min(a, b), max(a, b)) <= max(a, b)


def test_cuts_read_well():
    pairs = [(39, 40), (0, 1), (5.0, 5.1), (49_630.2, 50_412.9), (1.9, 3.0), (-1, 1)]
    assert [round_cut(*pair) for pair in pairs] == [40, 1, 5.1, 50_000, 2.5, 0]


def test_a_sample_keeps_a_rare_class_and_the_classes_shares():
    labels = (np.arange(100_000) < 30).astype(int)
    rows, weights = sample_classes(labels, None, 2000, np.random.default_rng(0))
    assert labels[rows].sum() == 30
    assert len(rows) < 2600
    np.testing.assert_allclose(np.bincount(labels[rows], weights), [99_970, 30], rtol=0.1)


def test_a_sample_is_independent_of_data_from_the_same_seed():
    values = np.random.default_rng(0).random(50_000)
    rows, _ = sample_classes(np.zeros(50_000, int), None, 1000, np.random.default_rng(0))
    assert 0.45 < values[rows].mean() < 0.55
