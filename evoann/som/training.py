"""Training a map's weights on coded rows, from a random start or a start by PCA.

The PCA's matrix products are written as loops. BLAS may add in an order that depends on its number
of threads, and the map would then depend on it too.
"""

from typing import NamedTuple

import numpy as np

from evoann.compute.compiling import kernel, routine
from evoann.compute.matrix import FROM_ZERO, multiply
from evoann.compute.memory import address, keep_alive
from evoann.network.kernels.layers import padded
from evoann.som.competition import match, present_rows
from evoann.som.grid import Grid
from evoann.som.map_options import MapOptions

_FINE_RADIUS = 1.1  # Below this radius, all nodes compete for the rows.
_LAST_RADIUS = 0.6  # The radius falls geometrically towards this.
_FINISHING_RADII, _FINISHING_LOSS = (0.5, 0.75), 0.02  # See `_finishing_radius`.
_LAST_RATE = 0.04  # Online training ends at this share of its first learning rate.
_STAGES_PER_EPOCH = 4  # How often in an epoch online training lowers its radius and rate.

FIXED_SEED = 1982
"""The seed for sampling and blurring rows. It is not 0, because users make data from that seed,
and the draws would then be correlated with the data."""

_SAMPLE_CELLS, _FEWEST_ROWS = 1 << 16, 2_000  # The size of the sample for the PCA.
_POWER_STEPS = 40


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
    radii, errors = shrinking(first, options.epochs), np.zeros(options.epochs)
    if options.clustering == "wins" and options.epochs > 1:
        radii[-1] = 0  # The textbook method ends by moving only the winner.
    for epoch in range(options.epochs):
        totals, distances = won_rows(rows, grid, weights, radii[epoch], n_jobs)
        if epoch == options.epochs - 1 and radii[epoch] >= _LAST_RADIUS:
            radii[epoch] = min(_finishing_radius(totals, distances, grid, weights), first)
        weights = smoothed(totals, grid, radii[epoch], weights)
        errors[epoch] = distances.sum(dtype=float) / len(rows)
    return TrainedWeights(weights, radii, errors)


def shrinking(first: float, steps: int) -> np.ndarray:
    """Radii that fall geometrically from `first`. A single step gets the last radius."""
    if first == 0:
        return np.zeros(steps)
    return np.geomspace(first, min(first, _LAST_RADIUS), max(steps, 2))[-steps:]


def won_rows(
    rows: np.ndarray, grid: Grid, weights: np.ndarray, radius: float, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """The totals of the rows that each node wins, and each row's distance to its winner.

    With a wide neighbourhood it hardly matters which of two close nodes wins a row. So to save
    time, only nodes about one radius apart compete. In the last epochs all nodes do.
    """
    competing = grid.lattice(1 if radius < _FINE_RADIUS else max(int(radius + 0.5), 2))
    found = match(rows, weights.take(competing, axis=0), n_jobs=n_jobs)
    totals = _sum_by_node(rows, found.nodes, competing, grid.size)
    return totals.astype(np.float32), found.distances


def smoothed(totals: np.ndarray, grid: Grid, radius: float, weights: np.ndarray) -> np.ndarray:
    """The batch update: each node's mean of all rows, weighted by the neighbourhood function."""
    return _means(_blur(totals, *grid.neighbourhood(radius)), weights)


def _finishing_radius(
    totals: np.ndarray, distances: np.ndarray, grid: Grid, weights: np.ndarray
) -> float:
    """The radius of the last epoch.

    A small radius raises the topographic error, and a large one the quantisation error. This is
    the largest in `_FINISHING_RADII` that adds at most 2% to the rows' root mean square distance
    to their nodes. That distance is taken to grow linearly with the radius.
    """
    width, centres = weights.shape[1], _means(totals, weights)
    before, narrow, wide = (
        float((totals[:, width : 2 * width] * np.square(nodes - centres)).sum())
        for nodes in (weights, *(smoothed(totals, grid, x, weights) for x in _FINISHING_RADII))
    )
    within = max(float(np.square(distances).sum()) - before, 1e-30)
    loss = np.sqrt((within + wide) / (within + narrow)) - 1
    return float(np.interp(_FINISHING_LOSS / max(loss, _FINISHING_LOSS), (0, 1), _FINISHING_RADII))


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
    rows: np.ndarray, found: np.ndarray, competing: np.ndarray, n_nodes: int
) -> np.ndarray:
    """For each node: its rows' column sums, then their counts of known cells, then padding."""
    width = rows.shape[1]
    totals = np.zeros((n_nodes, padded(2 * width)))
    for i in range(len(rows)):
        row, node = rows[i], competing[found[i, 0]]
        sums, counts = totals[node, :width], totals[node, width:]
        for j in range(width):
            present = row[j] == row[j]
            sums[j] += row[j] if present else 0
            counts[j] += 1.0 if present else 0.0
    return totals


@kernel
def _means(totals: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Divide the sums by the counts. A weight whose count is 0 stays as it was."""
    means, width = weights.copy(), weights.shape[1]
    for node in range(len(means)):
        for j in range(width):
            if totals[node, width + j] > 0:
                means[node, j] = totals[node, j] / totals[node, width + j]
    return means


@kernel
def _blur(totals: np.ndarray, down: np.ndarray, across: np.ndarray) -> np.ndarray:
    """Convolve `totals` (nodes, values) with `Grid.neighbourhood`: along the rows, then down."""
    n_rows, n_columns, n_values = len(down), across.shape[2], totals.shape[1]
    along, blurred, line = np.empty_like(totals), np.empty_like(totals), n_columns * n_values
    for parity in range(2):
        for r in range(n_rows):
            pulls = address(across) + (r % 2 * 2 + parity) * n_columns**2
            out, own = address(along) + r * line, address(totals) + r * line
            multiply(out, pulls, own, (n_columns, 1, n_columns), n_columns, FROM_ZERO, n_values)
        for s in range(parity, n_rows, 2):
            out, shape = address(blurred) + s * line, (1, 1, n_rows)
            multiply(out, address(down) + s, address(along), shape, n_rows, FROM_ZERO, line)
    keep_alive(along)
    return blurred


def principal_start(rows: np.ndarray, grid: Grid) -> np.ndarray:
    """Lay the grid on the first two principal components, its longer side along the first."""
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
    """A sample of at most `count` row numbers. It is the same on every call."""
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


@kernel
def principal_axes(centred: np.ndarray) -> np.ndarray:
    """(2, width): the first two principal axes, by power iteration, times their deviations."""
    n_rows, width = centred.shape
    columns = _transposed(centred)
    units, axes = np.zeros((2, width)), np.zeros((2, width))
    scores, image = np.empty(n_rows), np.empty(width)
    for k in range(min(width, 2)):
        unit = units[k]
        for j in range(width):
            unit[j] = np.cos((j + 1.0) * (k + 1.0))
        for _ in range(_POWER_STEPS):
            _combine(unit, columns, scores)
            _combine(scores, centred, image)
            _add(image, -k * _dot(image, units[0]), units[0])
            length = max(np.sqrt(_dot(image, image)), 1e-300)
            settled = abs(_dot(image, unit) / length - 1) < 1e-6
            for j in range(width):
                unit[j], axes[k, j] = image[j] / length, image[j] / np.sqrt(length) / n_rows**0.5
            if settled:
                break
    return axes


@routine
def _transposed(rows: np.ndarray) -> np.ndarray:
    columns = np.empty((rows.shape[1], len(rows)), rows.dtype)
    for i in range(len(rows)):
        for j in range(len(columns)):
            columns[j, i] = rows[i, j]
    return columns


@routine
def _combine(factors: np.ndarray, vectors: np.ndarray, out: np.ndarray) -> None:
    """out = factors @ vectors, four vectors at a time to save loads and stores of `out`."""
    for j in range(len(out)):
        out[j] = 0
    whole = len(vectors) - len(vectors) % 4
    for i in range(0, whole, 4):
        a, b, c, d = factors[i], factors[i + 1], factors[i + 2], factors[i + 3]
        for j in range(len(out)):
            pair = a * vectors[i, j] + b * vectors[i + 1, j]
            out[j] += pair + (c * vectors[i + 2, j] + d * vectors[i + 3, j])
    for i in range(whole, len(vectors)):
        _add(out, factors[i], vectors[i])


@routine
def _add(total: np.ndarray, factor: float, vector: np.ndarray) -> None:
    for j in range(len(total)):
        total[j] += factor * vector[j]


@routine
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for j in range(len(a)):
        total += a[j] * b[j]
    return total
