import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evoann.som.competition import match, present_rows
from evoann.som.grid import Grid
from evoann.som.map_options import MapOptions
from evoann.som.training import principal_start, shrinking, smoothed, train_map, won_rows


def normal(*shape, seed=0, missing=0.0):
    random = np.random.default_rng(seed)
    values = random.standard_normal(shape, np.float32)
    values[:, 1:][random.random(shape)[:, 1:] < missing] = np.nan
    return values


def squares(rows, weights):
    return np.nansum((rows[:, None].astype(float) - weights) ** 2, axis=2)


def batch_epoch(rows, grid, weights, radius):
    return smoothed(won_rows(rows, grid, weights, radius, 1)[0], grid, radius, weights)


def pulls(grid, radius):
    return np.exp(-squares(grid.positions, grid.positions) / (2 * radius**2))


def test_the_lectures_step(worked_examples):
    given_, expected = (worked_examples["som_step"][part] for part in ("inputs", "expected"))
    row, weights = np.float32([given_["x"]]), np.float32(given_["weights"])
    distances = [match(row, node[None]).distances[0] for node in weights]
    assert distances == pytest.approx(expected["distances"])
    assert match(row, weights).nodes[0, 0] == expected["winner_index"]
    moved, _ = present_rows(row, np.arange(1), weights, Grid(1, 2).neighbourhood(0), given_["lr"])
    assert np.allclose(moved, expected["new_weights"])


@given(st.integers(1, 30), st.integers(1, 70), st.integers(1, 20), st.sampled_from([0, 0.3]))
def test_matches_equal_brute_force_for_any_sizes(n_rows, n_nodes, width, missing):
    rows, weights = normal(n_rows, width, missing=missing), normal(n_nodes, width, seed=1)
    found, expected = match(rows, weights, 3), squares(rows, weights)
    assert np.array_equal(found.nodes, np.argsort(expected)[:, :3])
    assert np.allclose(found.distances, expected.min(axis=1) ** 0.5, rtol=1e-5)


def test_winners_survive_far_from_zero():
    rows, weights = normal(200, 4) + np.float32(1e5), normal(30, 4, seed=1) + np.float32(1e5)
    assert np.allclose(match(rows, weights).distances ** 2, squares(rows, weights).min(axis=1))


@pytest.mark.parametrize("hexagonal", [False, True])
def test_both_rules_equal_their_textbook_forms(hexagonal):
    grid, rows = Grid(11, 7, hexagonal), normal(150, 3, missing=0.2)
    weights, present, filled = normal(77, 3, seed=1), ~np.isnan(rows), np.nan_to_num(rows)
    near = pulls(grid, 0.7)[:, squares(rows, weights).argmin(axis=1)]
    expected = near @ filled / (near @ present)
    assert np.allclose(batch_epoch(rows, grid, weights, 0.7), expected, atol=1e-4)

    expected = weights.astype(float)
    for row in rows:
        winner = squares(row[None], expected).argmin()
        expected += 0.3 * pulls(grid, 4)[winner, :, None] * np.nan_to_num(row - expected)
    moved, _ = present_rows(rows, np.arange(150), weights, grid.neighbourhood(4), 0.3)
    assert np.allclose(moved, expected, atol=1e-4)


def test_the_neighbourhood_shrinks_and_at_0_only_the_winner_moves():
    radii = shrinking(5, 10)
    assert radii[0] == 5 and 0.5 < radii[-1] < 1 and (np.diff(radii) < 0).all()
    weights = np.float32([[0], [1], [5]])
    moved = batch_epoch(np.float32([[0.9], [1.3]]), Grid(1, 3), weights, 0)
    assert np.allclose(moved.ravel(), [0, 1.1, 5])


def test_the_start_spans_the_top_two_directions_of_rotated_data():
    rotation = np.linalg.qr(normal(6, 6, seed=1))[0]
    rows = np.float32(normal(900, 6) * [5, 3, 2, 1, 1, 1] @ rotation + 7)
    top = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)[2][:2]
    start = principal_start(rows, Grid(11, 7)) - rows.mean(axis=0)
    assert np.allclose(start @ top.T @ top, start, atol=0.01)
    along_the_long_side = start[7] - start[0]
    assert abs(along_the_long_side @ top[0]) > 0.999 * np.linalg.norm(along_the_long_side)


@pytest.mark.parametrize("training", ["batch", "online"])
@pytest.mark.parametrize("init", ["pca", "random"])
def test_a_map_unfolds_over_a_square(training, init):
    rows, grid = np.random.default_rng(0).random((2000, 2), np.float32), Grid(8, 8)
    course = train_map(rows, grid, MapOptions(training=training, init=init))
    nodes, distances = match(rows, course.weights, 2)
    assert distances.mean() < 1.15 * 0.3826 / 8  # the mean distance to the centre of a square cell
    assert grid.adjacent(*nodes.T).mean() > 0.95


def test_memory_is_far_below_rows_by_nodes():
    rows, grid, options = normal(40_000, 4), Grid(30, 30), MapOptions(epochs=2)
    train_map(rows[:100], grid, options)
    tracemalloc.start()
    train_map(rows, grid, options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40_000 * 900 * 4 / 20
