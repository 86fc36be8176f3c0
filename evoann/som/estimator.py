"""The self-organizing map as a scikit-learn clusterer and transformer."""

import logging
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClusterMixin, TransformerMixin

from evoann.data.dataset import Dataset
from evoann.data.kinds import all_numbers, type_columns
from evoann.data.roles import unusable_columns
from evoann.data.sources import as_pandas
from evoann.errors import InputError
from evoann.som.map_options import MapOptions
from evoann.som.model import Placement, SomModel, TrainedMap
from evoann.storage.archive import Archive
from evoann.tables.base_estimator import TableEstimator

log = logging.getLogger(__name__)


class SelfOrganizingMap(ClusterMixin, TransformerMixin, TableEstimator):
    """Kohonen's map, with clusters of any shape found on it.

    The arguments are those of `MapOptions`, where `n_clusters` is `clusters`.
    With the default batch training from a PCA start, nothing depends on `random_state`.

    After `fit`:

    - `labels_`: each training row's cluster, from 0 for the largest;
    - `weights_`: (map rows, map columns, features) in the input's units, named by `weight_names_`;
    - `hits_`, `u_matrix_` and `node_clusters_`: (map rows, map columns);
    - `n_clusters_`, `quantisation_error_`, `topographic_error_` and `history_`.
    """

    def __init__(
        self,
        shape: tuple[int, int] | None = None,
        *,
        epochs: int = 10,
        n_clusters: int | None = None,
        scale: bool = True,
        grid: str = "hexagonal",
        toroidal: bool = False,
        training: str = "batch",
        init: str = "pca",
        radius: float | None = None,
        learning_rate: float = 0.5,
        clustering: str = "valleys",
        min_wins: int | None = None,
        n_jobs: int | None = -1,
        random_state: Any = 0,
    ) -> None:
        self.shape = shape
        self.epochs = epochs
        self.n_clusters = n_clusters
        self.scale = scale
        self.grid = grid
        self.toroidal = toroidal
        self.training = training
        self.init = init
        self.radius = radius
        self.learning_rate = learning_rate
        self.clustering = clustering
        self.min_wins = min_wins
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train the map and find its clusters. `y` is ignored."""
        values = self.get_params(deep=False)
        del values["n_jobs"], values["random_state"]
        options = MapOptions(clusters=values.pop("n_clusters"), **values)
        table = self._table(X := as_pandas(X))
        if table.empty:
            raise InputError("X is empty. It needs rows and columns to learn from.")
        if isinstance(X, pd.DataFrame) or not all_numbers(table):
            dataset = _without_identifiers(type_columns(table))
        else:
            dataset = Dataset(inputs=table, targets=pd.DataFrame(), task="regression")
        self._trained: Any = TrainedMap(dataset, options, self._seed(), self.n_jobs)
        if options.clusters:  # A number that cannot be met is refused now.
            self._trained.clustered()
        return self

    @property
    def model_(self) -> SomModel:
        """With its clusters, which are found when they are first needed."""
        trained = self._trained
        return trained if isinstance(trained, SomModel) else trained.clustered()[0]

    @model_.setter
    def model_(self, model: SomModel) -> None:
        self._trained = model

    @property
    def labels_(self) -> np.ndarray:
        return self._trained.clustered()[1].clusters

    @property
    def silhouette_(self) -> float | None:
        """None if gaps part the clusters. Otherwise they are segments, and this is their score."""
        return self._fitted().map.silhouette

    def __sklearn_is_fitted__(self) -> bool:
        return "_trained" in vars(self)

    def _unclustered(self) -> SomModel:
        return (
            self._trained.model if hasattr(vars(self).get("_trained"), "model") else self._fitted()
        )

    def predict(self, X: Any) -> np.ndarray:
        """Each row's cluster."""
        return self._apply(self._fitted().predict, X, self.n_jobs)

    def transform(self, X: Any) -> np.ndarray:
        """The map row and map column of each row's winning node: (rows, 2)."""
        places = np.divmod(self._place(X).nodes, self.model_.map.grid.columns)
        return np.column_stack(places).astype(np.float64)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        self._fitted()
        return np.array(["map_row", "map_column"], dtype=object)

    def quantisation_error(self, X: Any) -> float:
        """The mean distance to the winning node: in deviations, or unscaled in X's units."""
        return self._place(X).quantisation_error

    def topographic_error(self, X: Any) -> float:
        """The share of rows whose two nearest nodes are not neighbours."""
        return self._place(X).topographic_error

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the quantisation error, so that higher is better."""
        return -self.quantisation_error(X)

    def describe(self, X: Any) -> pd.DataFrame:
        """For each cluster among X's rows: its size, what sets it apart, its average member."""
        from evoann.som.profiles import profile_clusters

        inputs, names = self._inputs(X), list(self.model_.coding.names)
        clusters = self.model_.place(inputs, self.n_jobs).clusters
        frame = inputs if isinstance(inputs, pd.DataFrame) else pd.DataFrame(inputs, columns=names)
        return profile_clusters(frame.rename(columns=str)[names], clusters)

    @property
    def weights_(self) -> np.ndarray:
        """A category gives one weight for each level: its share among the node's rows."""
        model = self._unclustered()
        return self._on_grid(model.space.restore(model.map.weights)[:, self._in_table_order()])

    @property
    def weight_names_(self) -> list[str]:
        labels = self._fitted().coding.labels
        return [labels[place] for place in self._in_table_order()]

    @property
    def hits_(self) -> np.ndarray:
        return self._on_grid(self._fitted().map.hits)

    @property
    def u_matrix_(self) -> np.ndarray:
        return self._on_grid(self._fitted().map.u_matrix() * self.model_.space.unit)

    @property
    def node_clusters_(self) -> np.ndarray:
        """-1 marks a deleted node, whose rows go to the nearest node that is kept."""
        return self._on_grid(self._fitted().map.clusters)

    @property
    def n_clusters_(self) -> int:
        return self._fitted().map.n_clusters

    @property
    def quantisation_error_(self) -> float:
        return self._unclustered().quantisation_error

    @property
    def topographic_error_(self) -> float:
        return self._unclustered().topographic_error

    @property
    def history_(self) -> pd.DataFrame:
        return self._fitted().history

    @classmethod
    def from_archive(cls, archive: Archive) -> Self:
        restored = cls()._restore(SomModel.from_archive(archive), archive)
        restored.shape = restored.shape and (restored.shape[0], restored.shape[1])
        return restored

    def _place(self, X: Any) -> Placement:
        return self._fitted().place(self._inputs(X), self.n_jobs)

    def _on_grid(self, values: np.ndarray) -> np.ndarray:
        grid = self._unclustered().map.grid
        return values.reshape(grid.rows, grid.columns, *values.shape[1:]).copy()

    def _in_table_order(self) -> np.ndarray:
        coding = self._unclustered().coding
        parts = {column.name: column.slice for column in coding.columns}
        return np.r_[tuple(parts[name] for name in coding.names)]


def _without_identifiers(table: pd.DataFrame) -> Dataset:
    """Constant columns stay, so that `weights_` has one for each column of measurements."""
    targets = pd.DataFrame(index=table.index)
    reasons = unusable_columns(table, targets, "regression", [])
    left_out = [name for name, reason in reasons.items() if reason not in ("constant", "empty")]
    for name in left_out:
        log.info("Left out of training (%s): %r.", reasons[name], name)
    if len(left_out) == table.shape[1]:
        raise InputError("X holds only identifiers and free text. Give columns of measurements.")
    ids = table[[name for name in left_out if reasons[name] != "free text"]]
    return Dataset(inputs=table.drop(columns=left_out), targets=targets, task="regression", ids=ids)
