"""`evoann.cluster`: a table's clusters as data, in the terminal, and as a page."""

import logging
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd

from evoann.data.dataset import Dataset, load_dataset, with_clipped_inputs
from evoann.data.reading.table import Request
from evoann.data.sources import Source, load_with_cells, source_name
from evoann.data.table_options import DataOptions
from evoann.docstrings import documented
from evoann.plotting.files import render_page, write_files
from evoann.plotting.style import Image, colours, image_of
from evoann.plotting.terminal import show_table
from evoann.plotting.text import cell, counted, number, percent
from evoann.settings import check_names, grouped, names_of
from evoann.som import plots
from evoann.som.map_options import MapOptions
from evoann.som.model import Placement, SomModel, fit_som
from evoann.som.profiles import profile_clusters
from evoann.storage.folders import check_folder
from evoann.tables.prediction import with_identifiers

if TYPE_CHECKING:
    from evoann import keywords

MOST_SHOWN = 30
"""The most clusters or classes in a printed table. The files hold them all."""
_MOST_EXPLAINED = 50  # With more clusters, no rules are sought.
_NETWORK_CODINGS = ("numbers", "categories", "code", "cuts", "levels")  # A map has its own coding.

log = logging.getLogger(__name__)

_PLOTS = ("u-matrix", "hits", "classes", "components", "training")
PAGE = "clusters.html"
CLUSTER_FILES = (
    *(PAGE, "clusters.csv", "cluster-profiles.csv", "map.evoann"),
    *(f"{name}.png" for name in _PLOTS),
)


@dataclass(frozen=True, eq=False)
class Clustering:
    """The clusters of a table. `evoann.cluster` returns one.

    Clusters are numbered from 0, with the largest first.

    Attributes
    ----------
    headline : str
        How many clusters were found, and how distinct they are.
    profile : DataFrame
        For each cluster: its size, the columns that set it apart, and its average member.
    agreement : dict
        How well the clusters match the target, if the table has one.
    model : SomModel
        The map. It can `predict` the clusters of new rows, and the functions in
        `evoann.som.plots` can draw it.

    Examples
    --------
    >>> import evoann
    >>> found = evoann.cluster("iris", clusters=3)
    >>> found.rows().columns.tolist()
    ['cluster', 'map_row', 'map_column', 'distance']
    """

    dataset: Dataset
    model: SomModel
    found: Placement
    options: MapOptions
    seed: int

    @property
    def headline(self) -> str:
        """How many clusters were found, and how distinct they are."""
        count, rows = self.model.map.n_clusters, counted(len(self.dataset), "row")
        clusters = counted(count, "cluster")
        if self.options.clustering == "wins":
            return f"{clusters} in {rows}, one for each node that won enough of them."
        if self.options.clusters:
            return f"{clusters} in {rows}, as asked."
        if (silhouette := self.model.map.silhouette) is None:
            return f"{clusters} in {rows}, separated by valleys of low density."
        if count == 1:
            return f"No clusters could be found in {rows}: the table or the map is too small."
        # These thresholds and their names are those of Kaufman and Rousseeuw (1990).
        strength = (
            "no real" if silhouette <= 0.25 else "weak" if silhouette <= 0.5 else "reasonable"
        )
        return (
            f"No separate clusters: no valley of low density divides these {rows}. The best "
            f"segmentation has {count} segments, with a silhouette of {silhouette:.2f}: "
            f"{strength} structure."
        )

    @cached_property
    def profile(self) -> pd.DataFrame:
        """For each cluster: its size, the columns that set it apart, and its average member."""
        return profile_clusters(self.dataset.inputs, self.found.clusters)

    @cached_property
    def labels(self) -> pd.Series | None:
        """The first target column, which training never saw, or None if no row has a target."""
        targets = self.dataset.targets
        return targets.iloc[:, 0] if targets.iloc[:, :1].notna().any(axis=None) else None

    @cached_property
    def against_target(self) -> pd.DataFrame | None:
        """Each cluster's count of each target class, or its mean and deviation of a quantity."""
        if self.labels is None:
            return None
        if self.dataset.task == "classification":
            return pd.crosstab(self.found.clusters, self.labels).rename_axis("cluster")
        groups = self.labels.groupby(self.found.clusters)
        return groups.agg(mean="mean", deviation="std").rename_axis("cluster")

    @cached_property
    def agreement(self) -> dict[str, float]:
        """For classes, `adjusted_rand_index` and `purity`; for a quantity, `variance_explained`."""
        if self.labels is None or self.against_target is None:
            return {}
        known = self.labels.notna().to_numpy()
        labels, clusters = self.labels[known], self.found.clusters[known]
        if self.dataset.task == "regression":
            between, total = labels.groupby(clusters).transform("mean").var(), labels.var()
            return {"variance_explained": float(between / total) if total > 0 else np.nan}
        from sklearn.metrics import adjusted_rand_score

        return {
            "adjusted_rand_index": adjusted_rand_score(pd.factorize(labels)[0], clusters),
            "purity": float(self.against_target.max(axis=1).sum() / len(labels)),
        }

    @property
    def agreement_text(self) -> str:
        scores = self.agreement
        if self.labels is None:
            return ""
        start = f"Against {self.labels.name}, which was kept out of training: "
        if "purity" not in scores:
            share = percent(scores["variance_explained"])
            return f"{start}the clusters explain {share} of its variance."
        index, purity = scores["adjusted_rand_index"], percent(scores["purity"])
        return f"{start}adjusted Rand index {index:.2f} (0 is chance, 1 a match), purity {purity}."

    @cached_property
    def rules(self) -> tuple[pd.DataFrame, float] | None:
        """Rules that tell the clusters apart, and the share of the rows that they get right."""
        from evoann.explain.rules.extraction import rules_for_labels

        if not 1 < self.model.map.n_clusters <= _MOST_EXPLAINED:
            return None
        inputs, clusters = self.dataset.inputs, self.found.clusters
        rule_set = rules_for_labels(inputs, clusters, self.seed)
        return rule_set.describe(), float(np.mean(rule_set.predict(inputs) == clusters))

    @property
    def facts(self) -> dict[str, str]:
        grid = self.model.map.grid
        kind = f"{self.options.grid} torus" if grid.toroidal else self.options.grid
        return {
            "Map": f"{grid.rows}\N{MULTIPLICATION SIGN}{grid.columns} {kind}",
            "Quantisation error": number(self.model.quantisation_error),
            "Topographic error": percent(self.model.topographic_error),
        }

    def overview(self) -> pd.DataFrame:
        """The size of each of the largest clusters, and the columns that set it apart."""
        top = self.profile.head(MOST_SHOWN)
        table = {"rows": top["(rows)"], "share": top["(share)"].map(percent)}
        if len(top) > 1:
            table["set apart by"] = top["(set apart by)"].replace("", "no single column")
        return pd.DataFrame(table).reset_index()

    def members(self) -> pd.DataFrame:
        """The average members side by side, a row for each column."""
        members = self.profile.head(MOST_SHOWN).iloc[:, 3:]
        shown = {f"cluster {at}": list(map(cell, row)) for at, *row in members.itertuples()}
        return pd.DataFrame({"column": members.columns, **shown})

    def target_table(self) -> pd.DataFrame | None:
        """`against_target` for the largest clusters and the most common classes."""
        if (table := self.against_target) is None:
            return None
        commonest = np.sort(np.argsort(-table.sum().to_numpy(), kind="stable")[:MOST_SHOWN])
        shown = table.iloc[:MOST_SHOWN, commonest].rename(columns=str)
        return shown.reset_index(allow_duplicates=True)

    def rows(self) -> pd.DataFrame:
        """For each row: its `cluster`, its node's `map_row` and `map_column`, its `distance`."""
        places = self.model.places(self.found)
        places.insert(0, "cluster", self.found.clusters)
        return places

    def to_dict(self) -> dict[str, Any]:
        """The result as plain data. This is what `evoann cluster --json` prints."""
        clusters = [
            {"cluster": at, "rows": rows, "share": share, "set_apart_by": traits}
            | {"average_member": dict(zip(self.dataset.inputs, map(_plain, member), strict=True))}
            for at, rows, share, traits, *member in self.profile.itertuples()
        ]
        return {
            "summary": self.headline,
            "rows": len(self.dataset),
            "shape": [self.model.map.grid.rows, self.model.map.grid.columns],
            "n_clusters": self.model.map.n_clusters,
            "quantisation_error": self.model.quantisation_error,
            "topographic_error": self.model.topographic_error,
            "target": None if self.labels is None else self.labels.name,
            "agreement": self.agreement,
            "clusters": clusters,
            "rules": self.rules[0].to_dict("records") if self.rules else [],
        }

    def show(self) -> None:
        """Print what `evoann cluster` prints."""
        print(f"{self.headline}\n")
        if self.model.map.n_clusters > 1:
            more = self.model.map.n_clusters > MOST_SHOWN
            show_table(self.overview(), f"The {MOST_SHOWN} largest" if more else "")
            if (table := self.target_table()) is not None:
                show_table(table, self.agreement_text)
        print(". ".join(f"{name}: {text}" for name, text in self.facts.items()) + ".")


def _plain(value: Any) -> Any:
    return None if pd.isna(value) else value


@documented(MapOptions, DataOptions, without=_NETWORK_CODINGS)
def cluster(
    data: Source,
    *,
    out: str | os.PathLike[str] | None = None,
    seed: int = 0,
    n_jobs: int = -1,
    **settings: Unpack["keywords.Cluster"],
) -> Clustering:
    """Find and describe the clusters in a table, with a self-organizing map.

    The table may hold categories, dates and missing values. If it has a `target`, that column is
    kept out of training, and is then compared with the clusters.

    Parameters
    ----------
    data : DataFrame, path or str
        A table, a file, or the name of a built-in data set.
    out : path, optional
        A folder in which to write the page, the plots, the clustered rows and the map.
    seed : int, default 0
        The seed of a random start, of online training, and of the rules that describe clusters.
    n_jobs : int, default -1
        The number of threads, or -1 for one on each core. The result does not depend on it.
    target : str or int, optional
        A column to keep out of training and to compare the clusters with, by name or number.

    Returns
    -------
    Clustering
        Its `rows` method gives each row's cluster, and `show` prints a summary.

    See Also
    --------
    SelfOrganizingMap : The same method as a scikit-learn estimator.

    Examples
    --------
    >>> import evoann
    >>> found = evoann.cluster("wine")
    >>> found.agreement["adjusted_rand_index"] > 0.8
    True
    """
    check_names(
        settings, [x for x in names_of(MapOptions, DataOptions) if x not in _NETWORK_CODINGS]
    )
    options, roles = grouped(settings, MapOptions, DataOptions)
    if out:
        check_folder(Path(out), CLUSTER_FILES, [data])
    table = load_with_cells(data, roles, Request(cells=None if out else ()))
    dataset = load_dataset(table.values, roles, name=source_name(data), need_target=False)
    dataset = with_clipped_inputs(dataset)
    if not roles.target and (kept_out := list(dataset.targets)):
        log.info("Kept out of training, as the target: %s.", ", ".join(map(repr, kept_out)))
    clustering = Clustering(dataset, *fit_som(dataset, options, seed, n_jobs), options, seed)
    for note in blank_note(clustering):
        log.info("%s", note)
    if out:
        write_clusters(clustering, table.cells, Path(out))
    return clustering


def write_clusters(clustering: Clustering, table: pd.DataFrame, folder: Path) -> None:
    """Write `CLUSTER_FILES`. `table` is the whole table, with the columns that were not used."""
    figures = _figures(clustering)
    write_files(
        folder,
        {
            PAGE: _page(clustering, figures),
            "clusters.csv": with_identifiers(clustering.rows(), table, table.columns),
            "cluster-profiles.csv": clustering.profile.reset_index(allow_duplicates=True),
            "map.evoann": clustering.model.to_archive(),
            **{f"{name}.png": figures[name].png if name in figures else None for name in _PLOTS},
        },
    )


def _figures(clustering: Clustering) -> dict[str, Image]:
    model, labels = clustering.model, clustering.labels
    figures = {
        "u-matrix": plots.plot_u_matrix(model),
        "hits": plots.plot_hits(model),
        "components": plots.plot_components(model),
        "training": plots.plot_training(model),
    }
    if labels is not None:
        labels = (
            labels.astype("category") if clustering.dataset.task == "classification" else labels
        )
        figures["classes"] = plots.plot_classes(model, clustering.dataset.inputs, labels)
    return {name: image_of(figure) for name, figure in figures.items()}


def _page(clustering: Clustering, figures: dict[str, Image]) -> str:
    count = clustering.model.map.n_clusters
    rules, accuracy = clustering.rules or (None, np.nan)
    if rules is not None:
        shares = {name: rules[name].map(percent) for name in ("coverage", "precision")}
        rules = rules.assign(then=[f"cluster {label}" for label in rules["then"]], **shares)
    return render_page(
        "som/templates/clusters.html",
        clustering=clustering,
        count=count,
        most_shown=MOST_SHOWN,
        most_planes=plots.MOST_PLANES,
        figures=figures,
        swatches=dict(zip(map(str, range(count)), colours(count), strict=True)),
        rules=rules,
        accuracy=accuracy,
        notes=[*clustering.dataset.notes, *blank_note(clustering)],
    )


def blank_note(clustering: Clustering) -> list[str]:
    blank = np.isnan(clustering.found.distances).sum()
    note = f"{counted(blank, 'row')} had no value at all, and went to the largest cluster."
    return [note] if blank else []
