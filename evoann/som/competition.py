"""Finding each row's nearest node, which is said to win the row.

A missing cell is NaN, and is left out of the distance. Distances are sums of squared differences.
The usual |x|^2 - 2xw + |w|^2 would save a subtraction, but its rounding errors pick the wrong node
when clusters lie far apart.
"""

from typing import NamedTuple

import numpy as np

from evoann.compute.compiling import has_wide_registers, inlined, kernel, routine
from evoann.compute.memory import Floats, address, aligned, keep_alive
from evoann.compute.threads import run_chunks
from evoann.compute.vector import (
    Vector,
    at_most,
    filler,
    if_above,
    lane_min,
    lane_numbers,
    lane_sum,
    loader,
    store,
)

_TILE = 32 if has_wide_registers() else 16
"""The number of nodes that are measured at once. Their float32 values fill two SIMD registers."""
_load, _filled = loader(_TILE), filler(_TILE)
_FAR = np.float32(np.inf)
_NOWHERE = np.float32(1e30)
"""The weight of the dummy nodes that pad a tile. Its square overflows, so they never win."""
_PRODUCTS_PER_CHUNK = 1 << 22
_NEGLIGIBLE_PULL = 1e-3


class Matches(NamedTuple):
    nodes: np.ndarray
    """Each row's nearest nodes, the winner first: int32 (rows, ranks)."""
    distances: np.ndarray
    """Each row's distance to its winner: float32 (rows,)."""


def match(rows: np.ndarray, weights: np.ndarray, ranks: int = 1, n_jobs: int | None = 1) -> Matches:
    """Each row's `ranks` nearest nodes. `rows` and `weights` must be C-ordered float32."""
    found = np.empty((len(rows), min(ranks, len(weights))), np.int32)
    distances = np.empty(len(rows), np.float32)
    tiles = _tiled(weights)
    size = 64 * max(_PRODUCTS_PER_CHUNK // (64 * tiles.size), 1)

    def match_chunk(chunk: int) -> None:
        part = slice(chunk * size, (chunk + 1) * size)
        _match_rows(rows[part], tiles, len(weights), found[part], distances[part])

    run_chunks(match_chunk, -(-len(rows) // size), n_jobs if len(rows) > size else 1)
    return Matches(found, distances)


def present_rows(
    rows: np.ndarray,
    order: np.ndarray,
    weights: np.ndarray,
    neighbourhood: tuple[np.ndarray, np.ndarray],
    rate: float,
) -> tuple[np.ndarray, float]:
    """Kohonen's rule: each row of `order` in turn pulls its winner, and the winner's neighbours.

    Returns the new weights, and the sum of the rows' distances to their winners.
    """
    tiles = _tiled(weights)
    total = _present(rows, order, tiles, *neighbourhood, np.float32(rate))
    return tiles.transpose(0, 2, 1).reshape(-1, weights.shape[1])[: len(weights)].copy(), total


@kernel
def _tiled(weights: np.ndarray) -> np.ndarray:
    """The weights as (tiles, width, _TILE): a vector holds one input's weight for many nodes.

    The number of tiles is even, because `_measure_one` takes two at a time.
    """
    n_nodes, width = weights.shape
    tiles = np.full((-(-n_nodes // (2 * _TILE)) * 2, width, _TILE), _NOWHERE)
    for node in range(n_nodes):
        for j in range(width):
            tiles[node // _TILE, j, node % _TILE] = weights[node, j]
    return tiles


@inlined
def _add_square(total: Vector, cell: float, weights: Vector) -> Vector:
    difference = weights - cell
    return total + difference * difference


@routine
def _measure_four(
    rows: Floats, width: int, tiles: Floats, n_nodes: int, out: Floats, stride: int
) -> None:
    """Squared distances from four complete rows to every node, `stride` apart in `out`."""
    for node in range(0, n_nodes, _TILE):
        a = b = c = d = _filled(0.0)
        for j in range(width):
            weights = _load(tiles + (node * width + j * _TILE))
            a, b = _add_square(a, rows[j], weights), _add_square(b, rows[width + j], weights)
            c = _add_square(c, rows[2 * width + j], weights)
            d = _add_square(d, rows[3 * width + j], weights)
        store(out + node, a)
        store(out + (node + stride), b)
        store(out + (node + 2 * stride), c)
        store(out + (node + 3 * stride), d)


@routine
def _measure_one(row: Floats, width: int, tiles: Floats, n_nodes: int, out: Floats) -> None:
    """Squared distances from one row to every node, over the row's known cells."""
    for node in range(0, n_nodes, 2 * _TILE):
        a = b = _filled(0.0)
        for j in range(width):
            cell, at = row[j], tiles + (node * width + j * _TILE)
            if cell == cell:
                a = _add_square(a, cell, _load(at))
                b = _add_square(b, cell, _load(at + width * _TILE))
        store(out + node, a)
        store(out + (node + _TILE), b)


@inlined
def _smallest(squares: Floats, count: int) -> int:
    """The index of the smallest of `squares`, or of the first one in a tie."""
    least, places = _filled(_FAR), _filled(0.0)
    for at in range(0, count, _TILE):
        some = _load(squares + at)
        least, places = at_most(least, some), if_above(least, some, at, places)
    return int(lane_min(if_above(least, lane_min(least), _FAR, places + lane_numbers(places))))


@kernel
def _match_rows(
    rows: np.ndarray, tiles: np.ndarray, n_nodes: int, found: np.ndarray, distances: np.ndarray
) -> None:
    n_rows, width = rows.shape
    padded, stride = n_nodes + -n_nodes % _TILE, len(tiles) * _TILE
    room = np.empty(4 * stride + 16, np.float32)
    scratch, nodes = aligned(address(room)), address(tiles)
    for i in range(n_rows):
        row, squares = address(rows) + i * width, scratch + i % 4 * stride
        in_four = i - i % 4 + 4 <= n_rows
        if in_four and i % 4 == 0:
            _measure_four(row, width, nodes, padded, scratch, stride)
        if not in_four or np.isnan(squares[0]):
            _measure_one(row, width, nodes, padded, squares)
        for rank in range(found.shape[1]):
            found[i, rank] = node = min(
                _smallest(squares, padded), n_nodes - 1
            )  # NaN may pick a dummy.
            if rank == 0:
                distances[i] = np.sqrt(squares[node])
            squares[node] = _FAR
    keep_alive(room)


@kernel
def _present(
    rows: np.ndarray,
    order: np.ndarray,
    tiles: np.ndarray,
    down: np.ndarray,
    across: np.ndarray,
    rate: float,
) -> float:
    width, columns = rows.shape[1], across.shape[2]
    n_nodes, padded = len(down) * columns, len(tiles) * _TILE
    room = np.zeros((2, padded), np.float32)
    squares, pulls, total = address(room), address(room[1]), 0.0
    for i in order:
        row = address(rows) + i * width
        _measure_one(row, width, address(tiles), n_nodes, squares)
        winner = min(_smallest(squares, padded), n_nodes - 1)
        total += np.sqrt(squares[winner])
        r, c = divmod(winner, columns)
        for s in range(len(down)):
            factor = rate * down[r, s] if down[r, s] > _NEGLIGIBLE_PULL else np.float32(0)
            along = address(across) + ((r % 2 * 2 + s % 2) * columns + c) * columns
            for d in range(columns):
                pulls[s * columns + d] = factor * along[d]
        _pull(row, width, address(tiles), n_nodes, pulls)
    keep_alive(room)
    return total


@inlined
def _pull(row: Floats, width: int, tiles: Floats, n_nodes: int, pulls: Floats) -> None:
    for node in range(0, n_nodes, _TILE):
        shares = _load(pulls + node)
        if lane_sum(shares) > 0:
            for j in range(width):
                cell, at = row[j], tiles + (node * width + j * _TILE)
                if cell == cell:
                    store(at, _load(at) + shares * (cell - _load(at)))
