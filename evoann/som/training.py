"""Train a map's weights on coded rows."""

from typing import NamedTuple

import numpy as np

from evoann.compute.compiling import kernel
from evoann.som.competition import match, present_rows
from evoann.som.grid import Grid
from evoann.som.options import MapOptions
from evoann.som.start import principal_start, random_start

_LAST_RADIUS = 0.6
"""Narrower fits the rows more closely, and tears the map."""
_FINE_RADIUS = 0.85
_LAST_RATE = 0.04
_STAGES_PER_EPOCH = 4


class TrainedWeights(NamedTuple):
    weights: np.ndarray
    """float32 (nodes, width)."""
    radii: np.ndarray
    """The width of the neighbourhood in each epoch."""
    errors: np.ndarray
    """The mean distance from a row to the node that won it, in each epoch."""


def train_map(
    rows: np.ndarray, grid: Grid, options: MapOptions, seed: int = 0, n_jobs: int | None = 1
) -> TrainedWeights:
    """`rows` is C-ordered float32 (rows, width), with NaN for a missing cell."""
    random = np.random.default_rng(seed)
    is_random = options.init == "random"
    weights = random_start(rows, grid, random) if is_random else principal_start(rows, grid)
    first = max(grid.rows, grid.columns) / 3 if options.radius is None else options.radius
    if options.training == "online":
        return _train_online(rows, grid, weights, first, options, random)
    radii, errors = shrinking(first, options.epochs), []
    if options.clustering == "wins":  # The textbook method, which ends with the winner alone.
        radii[-1] *= options.epochs == 1
    for radius in radii:
        weights, error = batch_epoch(rows, grid, weights, radius, n_jobs)
        errors.append(error)
    return TrainedWeights(weights, radii, np.array(errors))


def shrinking(first: float, steps: int) -> np.ndarray:
    """Radii that fall geometrically. From 0, only the winner ever moves."""
    return (
        np.geomspace(first, min(first, _LAST_RADIUS), steps + (steps == 1))[-steps:]
        if first
        else np.zeros(steps)
    )


def batch_epoch(
    rows: np.ndarray, grid: Grid, weights: np.ndarray, radius: float, n_jobs: int | None = 1
) -> tuple[np.ndarray, float]:
    """Move each node to the mean of the rows, weighted by its nearness to their winners.

    A wide neighbourhood blurs away where exactly a row landed, so only nodes about one radius
    apart compete. In the last epochs all do.
    """
    competing = grid.lattice(1 if radius < _FINE_RADIUS else max(int(radius + 0.5), 2))
    found = match(rows, weights.take(competing, axis=0), n_jobs=n_jobs)
    totals, error = _sum_by_node(rows, found.nodes, found.distances, competing, grid.size)
    if radius:
        totals = _blur(totals, *grid.neighbourhood(radius))
    return _means(totals, weights), error


def _train_online(
    rows: np.ndarray,
    grid: Grid,
    weights: np.ndarray,
    first_radius: float,
    options: MapOptions,
    random: np.random.Generator,
) -> TrainedWeights:
    shape = (options.epochs, _STAGES_PER_EPOCH)
    radii = shrinking(first_radius, options.epochs * _STAGES_PER_EPOCH).reshape(shape)
    rates = options.learning_rate * np.geomspace(1, _LAST_RATE, radii.size).reshape(shape)
    errors = np.zeros(options.epochs)
    for epoch in range(options.epochs):
        orders = np.array_split(random.permutation(len(rows)), _STAGES_PER_EPOCH)
        for order, radius, rate in zip(orders, radii[epoch], rates[epoch], strict=True):
            weights, total = present_rows(rows, order, weights, grid.neighbourhood(radius), rate)
            errors[epoch] += total / len(rows)
    return TrainedWeights(weights, radii[:, 0], errors)


@kernel
def _sum_by_node(
    rows: np.ndarray, found: np.ndarray, distances: np.ndarray, competing: np.ndarray, n_nodes: int
) -> tuple[np.ndarray, float]:
    """Each node's sums of cells, then their counts (nodes, 2 x width); and the mean distance."""
    width = rows.shape[1]
    totals, distance = np.zeros((n_nodes, 2 * width)), 0.0
    for i in range(len(rows)):
        row, node = rows[i], competing[found[i, 0]]
        sums, counts = totals[node, :width], totals[node, width:]
        distance += distances[i]
        for j in range(width):
            present = row[j] == row[j]
            sums[j] += row[j] if present else 0
            counts[j] += 1.0 if present else 0.0
    return totals, distance / len(rows)


@kernel
def _means(totals: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A weight that no cell reached stays as it was."""
    means, width = weights.copy(), weights.shape[1]
    for node in range(len(means)):
        for j in range(width):
            if totals[node, width + j] > 0:
                means[node, j] = totals[node, j] / totals[node, width + j]
    return means


@kernel
def _blur(totals: np.ndarray, down: np.ndarray, across: np.ndarray) -> np.ndarray:
    """Spread `totals` (nodes, values) by `Grid.neighbourhood`: along rows, then down."""
    n_rows, n_columns, n_values = len(down), across.shape[2], totals.shape[1]
    blurred = np.zeros((n_rows, n_columns * n_values))
    along = np.empty((2, n_columns * n_values))
    for r in range(n_rows):
        along[:] = 0
        for parity in range(2):
            for c in range(n_columns):
                source = totals[r * n_columns + c]
                for d in range(n_columns):
                    pull = across[r % 2, parity, c, d]
                    if pull > 0:
                        target = along[parity, d * n_values :]
                        for j in range(n_values):
                            target[j] += pull * source[j]
        for s in range(n_rows):
            pull = down[r, s]
            if pull > 0:
                for j in range(along.shape[1]):
                    blurred[s, j] += pull * along[s % 2, j]
    return blurred.reshape(totals.shape)
