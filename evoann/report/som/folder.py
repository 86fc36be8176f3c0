"""The files that `evoann cluster` writes."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from evoann.model.predictions import with_identifiers
from evoann.report.cells import counted, percent
from evoann.report.files import write_files
from evoann.report.page import render_page
from evoann.report.som import plots
from evoann.report.som.findings import MOST_SHOWN, Findings
from evoann.report.style import colours

_PLOTS = ("u-matrix", "hits", "classes", "components", "training")
PAGE = "clusters.html"
CLUSTER_FILES = (
    *(PAGE, "clusters.csv", "cluster-profiles.csv", "map.evoann"),
    *(f"{name}.png" for name in _PLOTS),
)


def write_clusters(findings: Findings, table: pd.DataFrame, folder: Path) -> None:
    """Write `CLUSTER_FILES`. `table` is the whole table, with the columns that were not used."""
    figures = _figures(findings)
    write_files(
        folder,
        {
            PAGE: _page(findings, figures),
            "clusters.csv": with_identifiers(findings.rows(), table, table.columns),
            "cluster-profiles.csv": findings.profile.reset_index(allow_duplicates=True),
            "map.evoann": findings.model.to_archive(),
            **{f"{name}.png": figures.get(name) for name in _PLOTS},
        },
    )


def _figures(findings: Findings) -> dict[str, Figure]:
    model, labels = findings.model, findings.labels
    figures = {
        "u-matrix": plots.plot_u_matrix(model),
        "hits": plots.plot_hits(model),
        "components": plots.plot_components(model),
        "training": plots.plot_training(model),
    }
    if labels is not None:
        labels = labels.astype("category") if findings.dataset.task == "classification" else labels
        figures["classes"] = plots.plot_classes(model, findings.dataset.inputs, labels)
    return figures


def _page(findings: Findings, figures: dict[str, Figure]) -> str:
    count = findings.model.map.n_clusters
    rules, accuracy = findings.rules or (None, np.nan)
    if rules is not None:
        shares = {name: rules[name].map(percent) for name in ("coverage", "precision")}
        rules = rules.assign(then=[f"cluster {label}" for label in rules["then"]], **shares)
    return render_page(
        "clusters.html",
        findings=findings,
        count=count,
        most_shown=MOST_SHOWN,
        most_planes=plots.MOST_PLANES,
        figures=figures,
        swatches=dict(zip(map(str, range(count)), colours(count), strict=True)),
        rules=rules,
        accuracy=accuracy,
        notes=[*findings.dataset.notes, *blank_note(findings)],
    )


def blank_note(findings: Findings) -> list[str]:
    blank = np.isnan(findings.found.distances).sum()
    note = f"{counted(blank, 'row')} had no value at all, and went to the largest cluster."
    return [note] if blank else []
