"""An explanation in the terminal, as a page, and as a folder of tables and plots."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from evoann.data.archive import write_archive
from evoann.data.writing import atomic_path, write_csv
from evoann.explain.findings import Findings
from evoann.report.cells import cell
from evoann.report.explanation import plots
from evoann.report.explanation.diagram import plot_network
from evoann.report.explanation.rules import (
    EXPORT_ENDINGS,
    print_rules,
    rule_section,
    write_exports,
    write_text,
)
from evoann.report.page import render_page
from evoann.report.style import save_figure
from evoann.report.terminal import show_table

_PLOTS = ("sensitivity", "responses", "importance", "network", "pruned", "pruning")
_TABLES = ("sensitivity", "responses", "importance", "members", "pruning")
_RULES = "imitating-rules"
EXPLANATION_FILES = (
    "explanation.html",
    *(f"{name}.png" for name in _PLOTS),
    *(f"{name}.csv" for name in _TABLES),
    *("pruned.evoann", "evolved.evoann"),
    *(f"{_RULES}{ending}" for ending in EXPORT_ENDINGS),
)
_PRINTED_ROWS = 20
_HEADINGS = {"r2": "R²", "rmse": "RMSE", "mae": "MAE", "balanced_accuracy": "balanced accuracy"}


def print_explanation(findings: Findings) -> None:
    attributes = _attributes(findings)
    shown = attributes.head(_PRINTED_ROWS)
    cut = "" if len(shown) == len(attributes) else f" ({len(shown)} of {len(attributes):,})"
    show_table(shown, f"Attributes, by permutation importance{cut}")
    show_table(_members(findings).head(_PRINTED_ROWS + 2), f"Average members{cut}")
    show_table(findings.networks.rename(columns=_HEADINGS), "Pruning")
    if reason := findings.why_no_rules:
        print(reason)
    else:
        print_rules(findings.rules, "test rows")


def write_explanation(findings: Findings, folder: Path, name: str) -> Path:
    """Write `EXPLANATION_FILES`, less those that do not apply. Returns the page's path."""
    figures = _figures(findings)
    page = explanation_page(findings, name, figures)
    responses = {key: curve.rename_axis("value") for key, curve in findings.responses.items()}
    long = pd.concat(responses, names=["attribute"]).rename_axis(columns="output").stack()
    members = findings.members.reset_index(allow_duplicates=True)
    tables = (findings.sensitivity, long.reset_index(name="response"), findings.importance, members)
    for key, table in zip(_TABLES, (*tables, findings.pruning_steps), strict=True):
        write_csv(table, folder / f"{key}.csv")
    for key in _PLOTS:
        with atomic_path(folder / f"{key}.png") as path:
            save_figure(figures[key], path, "png", dpi=150)
    for key, way in zip(("pruned", "evolved"), findings.prunings, strict=False):
        write_archive(way.model.to_archive(), folder / f"{key}.evoann")
    if not findings.why_no_rules:
        write_exports(findings.rules, folder, _RULES)
    write_text(page, folder / "explanation.html")
    return folder / "explanation.html"


def explanation_page(
    findings: Findings, name: str, figures: dict[str, Figure] | None = None
) -> str:
    return render_page(
        "explanation.html",
        name=name,
        findings=findings,
        plots=figures or _figures(findings),
        attributes=_attributes(findings),
        members=_members(findings),
        networks=findings.networks.rename(columns=_HEADINGS),
        rules=None if findings.why_no_rules else rule_section(findings.rules, "test rows"),
    )


def _figures(findings: Findings) -> dict[str, Figure]:
    return {
        "sensitivity": plots.plot_sensitivity(findings),
        "responses": plots.plot_responses(findings),
        "importance": plots.plot_importance(findings),
        "network": plot_network(findings.network),
        "pruned": plot_network(findings.pruning.model),
        "pruning": plots.plot_pruning(findings),
        "training": plots.plot_pruning(findings, error="train_loss"),
    }


def _attributes(findings: Findings) -> pd.DataFrame:
    table = findings.importance.merge(findings.sensitivity, on="attribute")
    if table["output"].nunique() == 1:
        del table["output"]
    table["average"] = table["average"].map(_shown)
    return table.rename(
        columns={"effect": "sensitivity", "output": "most on", "log_odds": "in log-odds"}
    )


def _members(findings: Findings) -> pd.DataFrame:
    """A column for each class, with the attributes in order of importance."""
    members = findings.members
    ordered = members[[*members.columns[:2], *findings.importance["attribute"]]].astype(object)
    table = ordered.map(_shown).T.rename(columns=str).rename_axis(columns=None)
    return table.reset_index(names="", allow_duplicates=True)


def _shown(value: object) -> str:
    return cell(value.round("min") if isinstance(value, pd.Timestamp) else value)
