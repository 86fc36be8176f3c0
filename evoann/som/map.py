"""A trained and clustered map, on coded rows."""

import warnings
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from evoann.compute.blas import one_blas_thread
from evoann.errors import InputError
from evoann.som.clusters import MOST_ROWS, clusters_by_valleys, clusters_by_wins
from evoann.som.competition import match
from evoann.som.grid import Grid, choose_grid
from evoann.som.options import MapOptions
from evoann.som.start import spread_rows
from evoann.som.training import train_map

MAX_WEIGHTS = 50_000_000
_COPY = 0.02


class Placement(NamedTuple):
    """Where rows fall on a map. Each array is (rows,)."""

    nodes: np.ndarray
    clusters: np.ndarray
    distances: np.ndarray
    """To the winner, over the cells that the row has. NaN for a row that has none."""
    torn: np.ndarray
    """Whether the row's two nearest nodes are not neighbours on the grid."""

    @property
    def quantisation_error(self) -> float:
        return float(np.nanmean(self.distances, dtype=np.float64))

    @property
    def topographic_error(self) -> float:
        return float(self.torn[~np.isnan(self.distances)].mean())


@dataclass(frozen=True, eq=False)
class Map:
    grid: Grid
    weights: np.ndarray
    """float32 (nodes, width)."""
    clusters: np.ndarray
    """Each node's cluster, numbered from the largest, or -1 for a deleted node."""
    hits: np.ndarray
    """How many training rows each node wins."""
    radii: np.ndarray
    errors: np.ndarray
    """The mean distance to the winning node during each epoch."""
    silhouette: float | None = None
    """Where no gaps part the rows, and the clusters are only segments: how distinct those are."""

    def __post_init__(self) -> None:
        sizes = {len(self.weights), len(self.clusters), len(self.hits), self.grid.size}
        if len(sizes) > 1 or not 0 <= self.clusters.max() < self.grid.size:
            raise ValueError("the nodes do not fit the grid")

    @property
    def n_clusters(self) -> int:
        return int(self.clusters.max()) + 1

    def place(self, rows: np.ndarray, n_jobs: int | None = 1) -> Placement:
        return self._clustered(rows, self._located(rows, n_jobs), n_jobs)

    def regions(self) -> np.ndarray:
        """Each node's cluster, with a deleted node in that of the nearest one kept."""
        return self.place(self.weights).clusters

    def u_matrix(self) -> np.ndarray:
        """Each node's mean distance to its neighbours on the grid: (nodes,)."""
        ends = self.grid.edges
        lengths = np.linalg.norm(self.weights[ends[:, 0]] - self.weights[ends[:, 1]], axis=1)
        totals = np.bincount(ends.ravel(), lengths.repeat(2), self.grid.size)
        return totals / np.maximum(np.bincount(ends.ravel(), minlength=self.grid.size), 1)

    def _located(self, rows: np.ndarray, n_jobs: int | None) -> Placement:
        """A row with no values at all goes where most rows of the largest cluster do."""
        nearest, distances = match(rows, self.weights, 2, n_jobs)
        blank = _blank(rows)
        nearest[blank], distances[blank] = np.argmax(self.hits * (self.clusters == 0)), np.nan
        nodes = nearest[:, 0].astype(np.int64)
        return Placement(nodes, nodes, distances, ~self.grid.adjacent(nodes, nearest[:, -1]))

    def _clustered(self, rows: np.ndarray, found: Placement, n_jobs: int | None) -> Placement:
        """The rows of deleted nodes are fed through the remaining nodes once more."""
        clusters, kept = self.clusters[found.nodes], self.clusters >= 0
        orphans = np.flatnonzero(clusters < 0)
        heirs = match(rows[orphans], self.weights[kept], 1, n_jobs).nodes[:, 0]
        clusters[orphans] = self.clusters[kept][heirs]
        return found._replace(clusters=clusters)


def fit_map(
    rows: np.ndarray, options: MapOptions, seed: int = 0, n_jobs: int | None = 1
) -> tuple[Map, Placement]:
    """Train on `rows` (rows, width), and say where they fall. All nodes are in one cluster."""
    if len(blank := _blank(rows)):
        if len(blank) == len(rows):
            raise InputError("Every cell is missing. Give a table that holds values.")
        fitted, _ = fit_map(np.delete(rows, blank, axis=0), options, seed, n_jobs)
        return fitted, fitted.place(rows, n_jobs)
    grid = _grid(options, *rows.shape)
    weights, radii, errors = train_map(rows, grid, options, seed, n_jobs)
    nothing = np.zeros(grid.size, np.int64)
    fitted = Map(grid, weights, nothing, nothing, radii, errors)
    found = fitted._located(rows, n_jobs)
    is_lone = np.bincount(found.nodes)[found.nodes] == 1
    if len(lone := rows[is_lone & (found.distances < _COPY)]):
        # A node that one row alone has shaped would put that row in the saved map.
        is_copy = match(weights, np.nan_to_num(lone)).distances < _COPY
        weights[is_copy] += 0.1 * (weights.mean(axis=0) - weights[is_copy])
        found = fitted._located(rows, n_jobs)
    return replace(fitted, hits=np.bincount(found.nodes, minlength=grid.size)), found


def cluster_map(
    fitted: Map, rows: np.ndarray, found: Placement, category_steps: np.ndarray, options: MapOptions
) -> tuple[Map, Placement]:
    """The map with its clusters, numbered from the largest, and the `rows` placed in them."""
    hits, silhouette = fitted.hits, None
    if options.clustering == "wins":
        clusters = clusters_by_wins(hits, options.clusters, options.min_wins)
    else:
        filled = np.flatnonzero(~np.isnan(found.distances))
        some = filled[spread_rows(len(filled), max(MOST_ROWS, 10 * (options.clusters or 0)))]
        sample = rows[some], found.nodes[some], fitted.weights, category_steps
        with warnings.catch_warnings(action="ignore", category=UserWarning), one_blas_thread():
            clusters, silhouette = clusters_by_valleys(*sample, options.clusters)
    found = replace(fitted, clusters=clusters)._clustered(rows, found, 1)
    by_size = np.argsort(-np.bincount(found.clusters, minlength=clusters.max() + 1), kind="stable")
    numbers = np.append(np.argsort(by_size), -1)
    fitted = replace(
        fitted, clusters=np.where(hits > 0, numbers[clusters], -1), silhouette=silhouette
    )
    return fitted, found._replace(clusters=numbers[found.clusters])


def _grid(options: MapOptions, n_rows: int, width: int) -> Grid:
    grid = choose_grid(options, n_rows)
    if grid.size * width > MAX_WEIGHTS:
        raise InputError(
            f"{grid.size:,} nodes of {width:,} inputs are past the limit of {MAX_WEIGHTS:,} "
            "weights. Choose a smaller shape, or ignore some columns."
        )
    return grid


def _blank(rows: np.ndarray) -> np.ndarray:
    """The numbers of the rows whose every cell is missing."""
    suspects = np.flatnonzero(np.isnan(rows[:, 0]))
    return suspects[np.isnan(rows[suspects]).all(axis=1)]
