"""A trained self-organizing map: `Map` works on coded rows, and `SomModel` on the user's table.

A model gives each row its cluster. In a comparison its clusters are labelled, and it predicts.
"""

import warnings
from dataclasses import asdict, dataclass, replace
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import Field

from evoann.compute.compiling import working_seconds
from evoann.compute.threads import one_blas_thread
from evoann.data.coding import Coding, Inputs
from evoann.data.dataset import Dataset
from evoann.data.kinds import Kind
from evoann.data.targets import TargetCoding
from evoann.errors import InputError
from evoann.settings import settings
from evoann.som.competition import match
from evoann.som.grid import Grid, choose_grid
from evoann.som.map_coding import MapCoding
from evoann.som.map_options import MapOptions
from evoann.som.partition import Gaps, Partition, clusters_by_valleys, clusters_by_wins
from evoann.som.training import train_map
from evoann.storage.archive import Archive, restored
from evoann.tables.prediction import (
    TableModel,
    prediction_columns,
    stored_table_fields,
    table_fields,
)
from evoann.tables.references import TableReference
from evoann.training.experiment import Trained

MAX_WEIGHTS = 50_000_000
_COPY = 0.02  # A node this close to a row, in coded units, counts as a copy of that row.

_ARRAYS = {"weights": "f4", "clusters": "i8", "hits": "i8", "radii": "f8", "errors": "f8"}


class Placement(NamedTuple):
    """Where rows fall on a map. Each array is (rows,)."""

    nodes: np.ndarray
    clusters: np.ndarray
    distances: np.ndarray
    """The distance to the nearest node, over the row's known cells. NaN if it has none."""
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
    """The silhouette, if no gap was found and the clusters are only segments."""
    gaps: Gaps | None = None
    """If there are straight gaps, a row's cluster depends on its side of them and on its node."""

    def __post_init__(self) -> None:
        sizes = {len(self.weights), len(self.clusters), len(self.hits), self.grid.size}
        if len(sizes) > 1 or not 0 <= self.clusters.max() < self.grid.size:
            raise ValueError("the nodes do not fit the grid")
        if (gaps := self.gaps) and not (
            gaps.planes.shape[1:] == (self.weights.shape[1] + 1,)
            and gaps.clusters.shape == (2 ** len(gaps.planes), self.grid.size)
            and 0 <= gaps.clusters.min() <= gaps.clusters.max() < gaps.clusters.size
        ):
            raise ValueError("the gaps do not fit the nodes")

    @property
    def n_clusters(self) -> int:
        return int((self.gaps or self).clusters.max()) + 1

    def place(self, rows: np.ndarray, n_jobs: int | None = 1) -> Placement:
        return self._clustered(rows, self._located(rows, n_jobs), n_jobs)

    def regions(self) -> np.ndarray:
        """Each node's cluster. A deleted node gets the cluster of the nearest remaining node."""
        return self.place(self.weights).clusters

    def u_matrix(self) -> np.ndarray:
        """Each node's mean distance to its neighbours on the grid: (nodes,)."""
        ends = self.grid.edges
        lengths = np.linalg.norm(self.weights[ends[:, 0]] - self.weights[ends[:, 1]], axis=1)
        totals = np.bincount(ends.ravel(), lengths.repeat(2), self.grid.size)
        return totals / np.maximum(np.bincount(ends.ravel(), minlength=self.grid.size), 1)

    def _located(self, rows: np.ndarray, n_jobs: int | None) -> Placement:
        """Find each row's node. A row with no values gets the largest cluster's fullest node."""
        nearest, distances = match(rows, self.weights, 2, n_jobs)
        blank = _blank(rows)
        nearest[blank], distances[blank] = np.argmax(self.hits * (self.clusters == 0)), np.nan
        nodes = nearest[:, 0].astype(np.int64)
        return Placement(nodes, nodes, distances, ~self.grid.adjacent(nodes, nearest[:, -1]))

    def _clustered(self, rows: np.ndarray, found: Placement, n_jobs: int | None) -> Placement:
        """Find each row's cluster. The rows of a deleted node go to the nearest remaining node."""
        kept, nodes = np.flatnonzero(self.clusters >= 0), found.nodes.copy()
        orphans = np.flatnonzero(self.clusters[nodes] < 0)
        nodes[orphans] = kept[match(rows[orphans], self.weights[kept], 1, n_jobs).nodes[:, 0]]
        if self.gaps:
            return found._replace(clusters=self.gaps.clusters_of(rows, nodes, self.weights))
        return found._replace(clusters=self.clusters[nodes])


def fit_map(
    rows: np.ndarray, options: MapOptions, seed: int = 0, n_jobs: int | None = 1
) -> tuple[Map, Placement]:
    """Train a map on `rows` (rows, width), and place them on it. It has one cluster as yet."""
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
        # A node that copies a single row would leak that row into the saved map, so it is moved.
        is_copy = match(weights, np.nan_to_num(lone)).distances < _COPY
        weights[is_copy] += 0.1 * (weights.mean(axis=0) - weights[is_copy])
        found = fitted._located(rows, n_jobs)
    return replace(fitted, hits=np.bincount(found.nodes, minlength=grid.size)), found


def cluster_map(
    fitted: Map, rows: np.ndarray, found: Placement, category_steps: np.ndarray, options: MapOptions
) -> tuple[Map, Placement]:
    """The map with its clusters, numbered from the largest, and the `rows` placed in them."""
    if options.clustering == "wins":
        partition = Partition(clusters_by_wins(fitted.hits, options.clusters, options.min_wins))
    else:
        filled = np.flatnonzero(~np.isnan(found.distances))
        with warnings.catch_warnings(action="ignore", category=UserWarning), one_blas_thread():
            partition = clusters_by_valleys(
                rows, filled, found.nodes, fitted.weights, category_steps, options.clusters
            )
    clusters = np.where(fitted.hits > 0, partition.clusters, -1)
    fitted = replace(fitted, **partition._replace(clusters=clusters)._asdict())
    found = fitted._clustered(rows, found, 1)
    by_size = np.argsort(-np.bincount(found.clusters, minlength=fitted.n_clusters), kind="stable")
    numbers = np.append(np.argsort(by_size), -1)
    gaps = fitted.gaps and fitted.gaps._replace(clusters=numbers[fitted.gaps.clusters])
    fitted = replace(fitted, clusters=numbers[clusters], gaps=gaps)
    return fitted, found._replace(clusters=numbers[found.clusters])


def _grid(options: MapOptions, n_rows: int, width: int) -> Grid:
    grid = choose_grid(options, n_rows)
    if grid.size * width > MAX_WEIGHTS:
        raise InputError(
            f"{grid.size:,} nodes of {width:,} inputs exceed the limit of {MAX_WEIGHTS:,} "
            "weights. Choose a smaller shape, or ignore some columns."
        )
    return grid


def _blank(rows: np.ndarray) -> np.ndarray:
    """The numbers of the rows whose every cell is missing."""
    suspects = np.flatnonzero(np.isnan(rows[:, 0]))
    return suspects[np.isnan(rows[suspects]).all(axis=1)]


@dataclass(frozen=True, kw_only=True, eq=False)
class SomModel(TableModel):
    kind: ClassVar[str] = "som"

    space: MapCoding
    map: Map
    quantisation_error: float
    """The training rows' mean distance to their nearest nodes, in the units of `place`."""
    topographic_error: float
    """The share of training rows whose two nearest nodes are not neighbours."""
    targets: TargetCoding | None = None
    answers: np.ndarray | None = None
    """For a labelled map, each cluster's mean coded target: (clusters, outputs)."""

    def __post_init__(self) -> None:
        if self.map.weights.shape[1:] != (self.coding.width,):
            raise ValueError("the weights do not fit the coding")
        labelled = self.targets and (self.map.n_clusters, self.targets.width)
        if labelled != (None if self.answers is None else self.answers.shape):
            raise ValueError("the answers do not fit the clusters")

    @property
    def coding(self) -> Coding:
        return self.space.coding

    @property
    def column_kinds(self) -> dict[str, Kind]:
        kinds = self.coding.kinds
        inputs = {name: kinds[name] for name in self.coding.names}
        copied: dict[str, Kind] = dict.fromkeys(self.ids, "text")
        kinds = copied | (self.ordering.column_kinds if self.ordering else inputs)
        return {name: kinds[name] for name in (*self.table_columns, *kinds) if name in kinds}

    @property
    def history(self) -> pd.DataFrame:
        """For each epoch: the radius, and the rows' mean distance to their nodes during it."""
        radii, errors = self.map.radii, self.map.errors * self.space.unit
        epochs = np.arange(1, len(radii) + 1)
        return pd.DataFrame({"epoch": epochs, "radius": radii, "quantisation_error": errors})

    def place(self, inputs: Inputs, n_jobs: int | None = 1, *, warn: bool = False) -> Placement:
        """Distances are in standard deviations, or in the user's units if `scale` was off."""
        rows = self.space.transform(inputs, n_jobs, warn)
        return _in_units(self.map.place(rows, n_jobs), self.space)

    def predict(self, inputs: Inputs, n_jobs: int | None = 1, *, warn: bool = False) -> np.ndarray:
        """Each row's cluster, or for a labelled map its class or value."""
        return self._answer(inputs, self.place(inputs, n_jobs, warn=warn))

    def _results(self, inputs: pd.DataFrame) -> pd.DataFrame:
        found = self.place(inputs, warn=True)
        names = self.targets.names if self.targets else ()
        return prediction_columns(self._answer(inputs, found), names).join(self.places(found))

    def places(self, found: Placement) -> pd.DataFrame:
        row, column = np.divmod(found.nodes, self.map.grid.columns)
        return pd.DataFrame({"map_row": row, "map_column": column, "distance": found.distances})

    def _answer(self, inputs: Any, found: Placement) -> np.ndarray:
        if self.targets is None or self.answers is None:
            return found.clusters
        base = self.ordering.base(inputs) if self.ordering else None
        return self.targets.decode(self.answers[found.clusters], base)

    def to_archive(self) -> Archive:
        meta = self._table_meta() | {
            "quantisation_error": self.quantisation_error,
            "topographic_error": self.topographic_error,
            "space": self.space.to_dict(),
            "silhouette": self.map.silhouette,
            "grid": asdict(self.map.grid),
            "targets": self.targets and self.targets.to_dict(),
        }
        arrays = {name: getattr(self.map, name) for name in _ARRAYS}
        if self.answers is not None:
            arrays["answers"] = self.answers
        if self.map.gaps:
            arrays["gaps/planes"], arrays["gaps/clusters"] = self.map.gaps
        return Archive(self.kind, meta, arrays)

    @classmethod
    def from_archive(cls, archive: Archive) -> Self:
        meta, stored = archive.meta, archive.arrays
        arrays = {name: np.ascontiguousarray(stored[name], kind) for name, kind in _ARRAYS.items()}
        gaps = None
        if "gaps/planes" in stored:
            gaps = Gaps(stored["gaps/planes"].astype("f4"), stored["gaps/clusters"].astype("i8"))
        return cls(
            space=MapCoding.from_dict(meta["space"]),
            map=Map(
                restored(Grid, meta["grid"]),
                **arrays,
                silhouette=meta.get("silhouette"),
                gaps=gaps,
            ),
            quantisation_error=float(meta["quantisation_error"]),
            topographic_error=float(meta["topographic_error"]),
            targets=TargetCoding.from_dict(meta["targets"]) if meta["targets"] else None,
            answers=stored.get("answers"),
            **stored_table_fields(meta),
        )


class TrainedMap:
    """A map trained on a data set's inputs. Clustering is slower, so it runs on first use."""

    def __init__(
        self, dataset: Dataset, options: MapOptions, seed: int, n_jobs: int | None
    ) -> None:
        space = MapCoding.fit(dataset.inputs, options.scale, n_jobs, dataset.coding)
        self._rows: Any = space.transform(dataset.inputs, n_jobs)
        fitted, found = fit_map(self._rows, options, seed, n_jobs)
        self.options, self.found = options, _in_units(found, space)
        self.model = SomModel(
            space=space,
            map=fitted,
            quantisation_error=self.found.quantisation_error,
            topographic_error=self.found.topographic_error,
            **table_fields(dataset),
        )

    def clustered(self) -> tuple[SomModel, Placement]:
        if (rows := self._rows) is not None:
            steps = self.model.space.category_steps
            fitted, self.found = cluster_map(self.model.map, rows, self.found, steps, self.options)
            self.model, self._rows = replace(self.model, map=fitted), None
        return self.model, self.found

    def __getstate__(self) -> dict[str, Any]:
        self.clustered()  # A pickle must hold no training rows.
        return vars(self)


def fit_som(
    dataset: Dataset, options: MapOptions, seed: int = 0, n_jobs: int | None = 1
) -> tuple[SomModel, Placement]:
    """Train and cluster a map on the data set's inputs. Its targets are never looked at."""
    return TrainedMap(dataset, options, seed, n_jobs).clustered()


def _in_units(found: Placement, space: MapCoding) -> Placement:
    return found._replace(distances=found.distances.astype(np.float64) * space.unit)


@settings
class SomMethod(MapOptions, TableReference):
    """A map as a predictor: a node gives the most common class, or the mean, of its rows."""

    label: ClassVar[str] = "som"

    clustering: Literal["valleys", "wins"] = "wins"
    """With wins, each node gets its own prediction. With valleys, each cluster does."""
    min_wins: Annotated[int, Field(ge=1)] | None = 1
    """A node that wins fewer training rows than this is deleted."""

    def check(self, dataset: Dataset) -> None:
        choose_grid(self, len(dataset))

    def fit(
        self,
        training: Dataset,
        validation: Dataset | None = None,
        *,
        seed: int = 0,
        n_jobs: int = 1,
    ) -> Trained:
        start = working_seconds()
        model, found = fit_som(training, self, seed, n_jobs)
        targets = TargetCoding.fit(
            training.targets, training.task, classes=training.classes, base=training.base
        )
        # Adding 1e-100 avoids 0 / 0 for a node that wins only rows of weight 0.
        weights = np.ones(len(training)) if training.weights is None else training.weights + 1e-100
        coded = targets.encode(training.targets, training.base)
        sums = np.column_stack([np.bincount(found.clusters, weights * x) for x in coded.T])
        answers = sums / np.bincount(found.clusters, weights)[:, None]
        model = replace(model, targets=targets, answers=answers)
        return Trained(model, None, working_seconds() - start)
