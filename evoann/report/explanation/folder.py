"""An explanation in the terminal, as a page, and as a folder of tables and plots."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from evoann.explain.findings import Findings
from evoann.report.cells import cell
from evoann.report.explanation import plots
from evoann.report.explanation.diagram import plot_network
from evoann.report.explanation.rules import EXPORT_ENDINGS, print_rules, rule_exports, rule_section
from evoann.report.files import Content, write_files
from evoann.report.page import render_page
from evoann.report.terminal import show_table

_PLOTS = ("sensitivity", "responses", "importance", "network", "pruned", "pruning")
_TABLES = ("sensitivity", "responses", "importance", "members", "pruning")
_MODELS = ("pruned", "evolved")
_PAGE, _RULES = "explanation.html", "imitating-rules"
EXPLANATION_FILES = (
    _PAGE,
    *(f"{name}.png" for name in _PLOTS),
    *(f"{name}.csv" for name in _TABLES),
    *(f"{name}.evoann" for name in _MODELS),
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
    files: dict[str, Content] = dict.fromkeys(EXPLANATION_FILES)
    files[_PAGE] = explanation_page(findings, name, figures)
    files |= {f"{key}.png": figures[key] for key in _PLOTS}
    files |= {f"{key}.csv": table for key, table in _tables(findings).items()}
    for key, way in zip(_MODELS, findings.prunings, strict=False):
        files[f"{key}.evoann"] = way.model.to_archive()
    if not findings.why_no_rules:
        files |= rule_exports(findings.rules, _RULES)
    write_files(folder, files)
    return folder / _PAGE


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


def _tables(findings: Findings) -> dict[str, pd.DataFrame]:
    responses = {key: curve.rename_axis("value") for key, curve in findings.responses.items()}
    long = pd.concat(responses, names=["attribute"]).rename_axis(columns="output").stack()
    return {
        "sensitivity": findings.sensitivity,
        "responses": long.reset_index(name="response"),
        "importance": findings.importance,
        "members": findings.members.reset_index(allow_duplicates=True),
        "pruning": findings.pruning_steps,
    }


def _attributes(findings: Findings) -> pd.DataFrame:
    table = findings.importance.merge(findings.sensitivity, on="attribute")
    if table["output"].nunique() == 1:
        del table["output"]
    table["average"] = table["average"].map(cell)
    return table.rename(
        columns={"effect": "sensitivity", "output": "most on", "log_odds": "in log-odds"}
    )


def _members(findings: Findings) -> pd.DataFrame:
    """A column for each class, with the attributes in order of importance."""
    members = findings.members
    ordered = members[[*members.columns[:2], *findings.importance["attribute"]]].astype(object)
    table = ordered.map(cell).T.rename(columns=str).rename_axis(columns=None)
    return table.reset_index(names="", allow_duplicates=True)
