"""An explanation in the terminal, as a page, and as a folder of tables and plots."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from evoann.explain import plots
from evoann.explain.analysis import Analysis
from evoann.explain.diagram import plot_network
from evoann.explain.rules.page import EXPORT_ENDINGS, print_rules, rule_exports, rule_section
from evoann.plotting.files import Content, write_files
from evoann.plotting.page import render_page
from evoann.plotting.terminal import show_table
from evoann.plotting.text import cell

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


def print_explanation(analysis: Analysis) -> None:
    attributes = _attributes(analysis)
    shown = attributes.head(_PRINTED_ROWS)
    cut = "" if len(shown) == len(attributes) else f" ({len(shown)} of {len(attributes):,})"
    show_table(shown, f"Attributes, by permutation importance{cut}")
    show_table(_members(analysis).head(_PRINTED_ROWS + 2), f"Average members{cut}")
    show_table(analysis.networks.rename(columns=_HEADINGS), "Pruning")
    if reason := analysis.why_no_rules:
        print(reason)
    else:
        print_rules(analysis.rules)


def write_explanation(analysis: Analysis, folder: Path, name: str) -> Path:
    """Write `EXPLANATION_FILES`, less those that do not apply. Returns the page's path."""
    figures = _figures(analysis)
    files: dict[str, Content] = dict.fromkeys(EXPLANATION_FILES)
    files[_PAGE] = explanation_page(analysis, name, figures)
    files |= {f"{key}.png": figures[key] for key in _PLOTS}
    files |= {f"{key}.csv": table for key, table in _tables(analysis).items()}
    for key, way in zip(_MODELS, analysis.prunings, strict=False):
        files[f"{key}.evoann"] = way.model.to_archive()
    if not analysis.why_no_rules:
        files |= rule_exports(analysis.rules, _RULES)
    write_files(folder, files)
    return folder / _PAGE


def explanation_page(
    analysis: Analysis, name: str, figures: dict[str, Figure] | None = None
) -> str:
    return render_page(
        "explain/templates/explanation.html",
        name=name,
        analysis=analysis,
        plots=figures or _figures(analysis),
        attributes=_attributes(analysis),
        members=_members(analysis),
        networks=analysis.networks.rename(columns=_HEADINGS),
        rules=None if analysis.why_no_rules else rule_section(analysis.rules),
    )


def _figures(analysis: Analysis) -> dict[str, Figure]:
    return {
        "sensitivity": plots.plot_sensitivity(analysis),
        "responses": plots.plot_responses(analysis),
        "importance": plots.plot_importance(analysis),
        "network": plot_network(analysis.network),
        "pruned": plot_network(analysis.pruning.model),
        "pruning": plots.plot_pruning(analysis),
        "training": plots.plot_pruning(analysis, error="train_loss"),
    }


def _tables(analysis: Analysis) -> dict[str, pd.DataFrame]:
    responses = {key: curve.rename_axis("value") for key, curve in analysis.responses.items()}
    long = pd.concat(responses, names=["attribute"]).rename_axis(columns="output").stack()
    return {
        "sensitivity": analysis.sensitivity,
        "responses": long.reset_index(name="response"),
        "importance": analysis.importance,
        "members": analysis.members.reset_index(allow_duplicates=True),
        "pruning": analysis.pruning_steps,
    }


def _attributes(analysis: Analysis) -> pd.DataFrame:
    table = analysis.importance.merge(analysis.sensitivity, on="attribute")
    if table["output"].nunique() == 1:
        del table["output"]
    table["average"] = table["average"].map(cell)
    return table.rename(
        columns={"effect": "sensitivity", "output": "most on", "log_odds": "in log-odds"}
    )


def _members(analysis: Analysis) -> pd.DataFrame:
    """A column for each class, with the attributes in order of importance."""
    members = analysis.members
    ordered = members[[*members.columns[:2], *analysis.importance["attribute"]]].astype(object)
    table = ordered.map(cell).T.rename(columns=str).rename_axis(columns=None)
    return table.reset_index(names="", allow_duplicates=True)
