"""A map's first weights."""

import numpy as np

from evoann.som.grid import Grid
from evoann.som.projection import principal_axes

FIXED_SEED = 1982
"""For draws that only thin or blur rows. Users make data from 0, which would correlate."""

_SAMPLE_CELLS = 1 << 16
_FEWEST_ROWS = 2_000


def principal_start(rows: np.ndarray, grid: Grid) -> np.ndarray:
    """The grid laid on the plane of the two main directions, its longer side along the first."""
    sample = _filled(rows.take(spread_rows(len(rows), _sample_size(rows)), axis=0))
    mean = np.einsum("ij->j", sample) / len(sample)
    axes = principal_axes(sample - mean)
    centred = grid.positions - grid.positions.mean(axis=0)
    places = centred / np.sqrt(np.square(centred).mean(axis=0) + 1e-18)
    first, second = places.T if grid.columns >= grid.rows else places.T[::-1]
    return (mean + first[:, None] * axes[0] + second[:, None] * axes[1]).astype(np.float32)


def random_start(rows: np.ndarray, grid: Grid, random: np.random.Generator) -> np.ndarray:
    drawn = random.choice(len(rows), grid.size, replace=len(rows) < grid.size)
    return _filled(rows[drawn]).astype(np.float32)


def spread_rows(n_rows: int, count: int) -> np.ndarray:
    """At most `count` row numbers, drawn alike on every call, so that no seed decides a result."""
    if n_rows <= count:
        return np.arange(n_rows)
    return np.sort(
        np.random.default_rng(FIXED_SEED).choice(n_rows, count, replace=False, shuffle=False)
    )


def _sample_size(rows: np.ndarray) -> int:
    return max(_SAMPLE_CELLS // rows.shape[1], _FEWEST_ROWS)


def _filled(rows: np.ndarray) -> np.ndarray:
    """As float64, with each missing cell at its column's mean."""
    missing, values = np.isnan(rows), rows.astype(np.float64)
    if missing.any():
        values[missing] = 0
        values += missing * (values.sum(axis=0) / np.maximum((~missing).sum(axis=0), 1))
    return values
