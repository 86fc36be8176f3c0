import itertools

import numpy as np
import pytest

from evoann.errors import InputError
from evoann.som.grid import Grid, default_shape
from evoann.som.map_options import MapOptions
from evoann.som.model import fit_map
from evoann.som.plots import border_segments

GRIDS = [
    Grid(11, 7),
    Grid(11, 7, hexagonal=True),
    Grid(11, 7, toroidal=True),
    Grid(12, 7, hexagonal=True, toroidal=True),
    Grid(1, 5, hexagonal=True),
]


def steps_apart(grid):
    """Every pair's distance, by trying each copy of the map around a torus."""
    height = 3**0.5 / 2 if grid.hexagonal else 1
    cells = itertools.product(range(grid.rows), range(grid.columns))
    points = np.array([c + 0.5 * (grid.hexagonal and r % 2) + 1j * r * height for r, c in cells])
    turns = [-1, 0, 1] if grid.toroidal else [0]
    shifts = [a * grid.columns + 1j * b * grid.rows * height for a in turns for b in turns]
    return np.min([abs(points[:, None] - points + shift) for shift in shifts], axis=0)


@pytest.mark.parametrize("grid", GRIDS, ids=str)
def test_neighbours_and_neighbourhoods_match_brute_force(grid):
    apart = steps_apart(grid)
    assert np.array_equal(grid.edges, np.argwhere(np.triu(np.isclose(apart, 1))))
    (r, c), (s, d) = (np.divmod(nodes, grid.columns) for nodes in np.indices(apart.shape))
    down, across = grid.neighbourhood(1.7)
    pulls = down[r, s] * across[r % 2, s % 2, c, d]
    assert np.allclose(pulls, np.exp(-(apart**2) / (2 * 1.7**2)), atol=1e-6)


@pytest.mark.parametrize("grid", GRIDS, ids=str)
def test_winners_and_errors_match_brute_force(grid):
    rows = np.random.default_rng(0).normal(size=(403, 5)).astype(np.float32)
    kind = "hexagonal" if grid.hexagonal else "rectangular"
    options = MapOptions(shape=(grid.rows, grid.columns), grid=kind, toroidal=grid.toroidal)
    fitted, found = fit_map(rows, options)
    distances = np.linalg.norm(rows[:, None].astype(float) - fitted.weights, axis=2)
    best, second = np.argsort(distances)[:, :2].T
    reach = 1.001 if grid.hexagonal else 1.415
    assert np.array_equal(found.nodes, best)
    assert found.quantisation_error == pytest.approx(distances.min(axis=1).mean(), rel=1e-5)
    assert found.topographic_error == (steps_apart(grid)[best, second] > reach).mean()
    between = np.linalg.norm(fitted.weights[:, None] - fitted.weights, axis=2)
    heights = between.mean(axis=1, where=np.isclose(steps_apart(grid), 1))
    assert np.allclose(fitted.u_matrix(), heights, rtol=1e-5)


@pytest.mark.parametrize(
    ("grid", "sides", "radius"), [(GRIDS[0], 4, 0.5**0.5), (GRIDS[1], 6, 3**-0.5)]
)
def test_a_border_runs_through_the_corners_of_a_cell(grid, sides, radius):
    segments = border_segments(grid, np.arange(grid.size) == 24)
    assert len(segments) == sides
    assert np.allclose(np.linalg.norm(segments - grid.positions[24], axis=2), radius)


def test_impossible_and_huge_grids_are_refused():
    with pytest.raises(InputError, match="12x7"):
        Grid(11, 7, hexagonal=True, toroidal=True)
    with pytest.raises(InputError, match="limit"):
        Grid(10**6, 10**6)


def test_the_default_size_grows_with_the_rows_and_is_bounded():
    assert [default_shape(n) for n in (1, 400, 10**8)] == [(2, 2), (10, 10), (40, 40)]
