"""The self-organizing map as a scikit-learn clusterer and transformer."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np
import pandas as pd
from sklearn.base import ClusterMixin, TransformerMixin

from evoann.data.dataset import Dataset, with_clipped_inputs
from evoann.data.guesses import Notes
from evoann.data.kinds import all_numbers, find_columns, type_columns
from evoann.data.roles import announce_left_out, unusable_columns
from evoann.data.sources import as_pandas
from evoann.data.table_options import CodingOptions, DataOptions
from evoann.docstrings import documented
from evoann.errors import InputError
from evoann.settings import check_names, picked, with_defaults
from evoann.som.map_options import CommonMapOptions, MapOptions
from evoann.som.model import Placement, SomModel, TrainedMap
from evoann.storage.archive import Archive
from evoann.tables.base_estimator import TableEstimator

if TYPE_CHECKING:
    from evoann import keywords

_DATA_SETTINGS = ("clip", "rare", "numeric", "categorical")


@documented(CommonMapOptions)
class SelfOrganizingMap(ClusterMixin, TransformerMixin, TableEstimator):
    """Kohonen's self-organizing map, as a clusterer and a transformer.

    The map is a grid of nodes, each of which stands for a typical row. A node wins the rows that
    are nearest to it, and training puts similar rows on nearby nodes. The nodes are then divided
    into clusters of any shape. `X` may be an array, or a DataFrame with categories, dates and
    missing values.

    Parameters
    ----------
    n_clusters : int, optional
        The number of clusters. If it is not given, it is found from the data.
    data : dict, optional
        Settings that overrule the guesses about columns: `clip`, `rare`, `numeric` and
        `categorical`. For example, ``{"clip": {"amount": False}}`` keeps a column's far cells, and
        ``{"numeric": "id"}`` keeps a column that looks like an identifier.
    n_jobs : int or None, default -1
        The number of threads, or -1 for one on each core. The result does not depend on it.
    random_state : int, RandomState or None, default 0
        The seed of a random start and of online training. The default map does not depend on it.

    Attributes
    ----------
    labels_ : ndarray of shape (rows,)
        Each training row's cluster. Clusters are numbered from 0, with the largest first.
    n_clusters_ : int
        The number of clusters.
    silhouette_ : float or None
        None if gaps separate the clusters. Otherwise they are only segments of the data, and
        this is their silhouette.
    weights_ : ndarray of shape (map rows, map columns, features)
        The nodes, in the units of `X`. `weight_names_` names the features.
    hits_ : ndarray of shape (map rows, map columns)
        The number of training rows that each node wins.
    u_matrix_ : ndarray of shape (map rows, map columns)
        Each node's mean distance to its neighbours.
    node_clusters_ : ndarray of shape (map rows, map columns)
        Each node's cluster, or -1 for a node that was deleted because it won too few rows.
    quantisation_error_ : float
        The training rows' mean distance to their nearest nodes.
    topographic_error_ : float
        The share of the training rows whose two nearest nodes are not neighbours.
    history_ : DataFrame
        The radius and the quantisation error in each epoch.

    See Also
    --------
    cluster : The same method on a table, with a summary and a page.

    Examples
    --------
    >>> import evoann
    >>> from sklearn.datasets import make_moons
    >>> X, _ = make_moons(300, noise=0.05, random_state=0)
    >>> som = evoann.SelfOrganizingMap().fit(X)
    >>> som.n_clusters_, som.transform(X).shape
    (2, (300, 2))
    """

    def __init__(
        self,
        shape: tuple[int, int] | str | None = None,
        *,
        n_clusters: int | None = None,
        data: dict[str, Any] | None = None,
        n_jobs: int | None = -1,
        random_state: Any = 0,
        **settings: Unpack["keywords.SelfOrganizingMap"],
    ) -> None:
        self.__dict__.update(with_defaults(settings, CommonMapOptions))
        self.shape = shape
        self.n_clusters = n_clusters
        self.data = data
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train the map. Its clusters are found when they are first used.

        Parameters
        ----------
        X : DataFrame or array of shape (rows, columns)
            The rows. In a DataFrame, identifiers and free text are left out.
        y : None
            Ignored.

        Returns
        -------
        self
        """
        options = picked(MapOptions, vars(self) | {"clusters": self.n_clusters})
        table = self._table(X := as_pandas(X))
        if table.empty:
            raise InputError("X is empty. It needs rows and columns to learn from.")
        check_names(self.data or {}, _DATA_SETTINGS)
        data = DataOptions(**self.data or {})
        if isinstance(X, pd.DataFrame) or not all_numbers(table) or data.forced:
            dataset = _without_identifiers(type_columns(table, data), data)
        else:
            dataset = Dataset(inputs=table, targets=pd.DataFrame(), task="regression")
        clip = {find_columns(table, [name])[0]: wanted for name, wanted in data.clip.items()}
        coding = CodingOptions(clip=clip, rare=data.rare)
        dataset = with_clipped_inputs(replace(dataset, coding=coding))
        self._trained: Any = TrainedMap(dataset, options, self._seed(), self.n_jobs)
        if options.clusters:  # So that `fit` itself refuses a number that the map cannot give.
            self._trained.clustered()
        return self

    @property
    def model_(self) -> SomModel:
        """The trained map with its clusters."""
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
        return self._fitted().map.silhouette

    def __sklearn_is_fitted__(self) -> bool:
        return "_trained" in vars(self)

    def _unclustered(self) -> SomModel:
        return (
            self._trained.model if hasattr(vars(self).get("_trained"), "model") else self._fitted()
        )

    def predict(self, X: Any) -> np.ndarray:
        """The cluster of each row of `X`, as an array of shape (rows,)."""
        return self._apply(self._fitted().predict, X, self.n_jobs)

    def transform(self, X: Any) -> np.ndarray:
        """The map row and map column of each row's nearest node, as an array of shape (rows, 2)."""
        places = np.divmod(self._place(X).nodes, self.model_.map.grid.columns)
        return np.column_stack(places).astype(np.float64)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the two columns of `transform`. `input_features` is ignored."""
        self._fitted()
        return np.array(["map_row", "map_column"], dtype=object)

    def quantisation_error(self, X: Any) -> float:
        """The mean distance from the rows of `X` to their nearest nodes.

        It is in standard deviations, or in the units of `X` if `scale` is False.
        """
        return self._place(X).quantisation_error

    def topographic_error(self, X: Any) -> float:
        """The share of the rows of `X` whose two nearest nodes are not neighbours."""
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
        """The nodes in the units of `X`. A category has a weight for each level: its share."""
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
        if isinstance(shape := vars(restored)["shape"], list):  # JSON has no tuples.
            restored.shape = (shape[0], shape[1])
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


def _without_identifiers(table: pd.DataFrame, options: DataOptions) -> Dataset:
    """Constant columns stay, so that `weights_` has one for each column of measurements."""
    targets = pd.DataFrame(index=table.index)
    reasons = unusable_columns(table, targets, "regression", find_columns(table, options.forced))
    reasons = {name: why for name, why in reasons.items() if why not in ("constant", "empty")}
    announce_left_out(table, reasons, Notes())
    left_out = list(reasons)
    if len(left_out) == table.shape[1]:
        raise InputError("X holds only identifiers and free text. Give columns of measurements.")
    ids = table[[name for name in left_out if reasons[name] != "free text"]]
    return Dataset(inputs=table.drop(columns=left_out), targets=targets, task="regression", ids=ids)
