"""The files that `evoann cluster` writes."""

from pathlib import Path

import numpy as np
import pandas as pd

from evoann.plotting.files import write_files
from evoann.plotting.page import render_page
from evoann.plotting.style import Image, colours, image_of
from evoann.plotting.text import counted, percent
from evoann.som import plots
from evoann.som.clustering import MOST_SHOWN, Clustering
from evoann.tables.predictions import with_identifiers

_PLOTS = ("u-matrix", "hits", "classes", "components", "training")
PAGE = "clusters.html"
CLUSTER_FILES = (
    *(PAGE, "clusters.csv", "cluster-profiles.csv", "map.evoann"),
    *(f"{name}.png" for name in _PLOTS),
)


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
