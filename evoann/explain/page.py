"""An explanation in the terminal, as a page, and as a folder of tables and plots."""

from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from evoann.explain import plots
from evoann.explain.diagram import plot_network
from evoann.explain.rules.api import EXPORT_ENDINGS
from evoann.plotting.files import Content, render_page, write_files
from evoann.plotting.style import Image, image_of
from evoann.plotting.terminal import show_table
from evoann.plotting.text import cell

if TYPE_CHECKING:
    from evoann.explain.explanation import Explanation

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


def print_explanation(explanation: "Explanation") -> None:
    """Print what the command prints."""
    attributes = _attributes(explanation)
    shown = attributes.head(_PRINTED_ROWS)
    cut = "" if len(shown) == len(attributes) else f" ({len(shown)} of {len(attributes):,})"
    show_table(shown, f"Attributes, by permutation importance{cut}")
    show_table(_members(explanation).head(_PRINTED_ROWS + 2), f"Average members{cut}")
    show_table(explanation.networks.rename(columns=_HEADINGS), "Pruning")
    if reason := explanation.why_no_rules:
        print(reason)
    else:
        explanation.rules.show()


def write_explanation(explanation: "Explanation", folder: Path) -> Path:
    """Write `EXPLANATION_FILES`, less those that do not apply. Returns the page's path."""
    figures = _figures(explanation)
    files: dict[str, Content] = dict.fromkeys(EXPLANATION_FILES)
    files[_PAGE] = explanation_page(explanation, figures)
    files |= {f"{key}.png": figures[key].png for key in _PLOTS}
    files |= {f"{key}.csv": table for key, table in _tables(explanation).items()}
    for key, way in zip(_MODELS, explanation.prunings, strict=False):
        files[f"{key}.evoann"] = way.model.to_archive()
    if not explanation.why_no_rules:
        files |= explanation.rules.exports(_RULES)
    write_files(folder, files)
    return folder / _PAGE


def explanation_page(explanation: "Explanation", figures: dict[str, Image] | None = None) -> str:
    return render_page(
        "explain/templates/explanation.html",
        explanation=explanation,
        plots=figures or _figures(explanation),
        attributes=_attributes(explanation),
        members=_members(explanation),
        networks=explanation.networks.rename(columns=_HEADINGS),
        rules=None if explanation.why_no_rules else explanation.rules,
    )


def _figures(explanation: "Explanation") -> dict[str, Image]:
    figures = {
        "sensitivity": plots.plot_sensitivity(explanation),
        "responses": plots.plot_responses(explanation),
        "importance": plots.plot_importance(explanation),
        "network": plot_network(explanation.network),
        "pruned": plot_network(explanation.pruning.model),
        "pruning": plots.plot_pruning(explanation),
        "training": plots.plot_pruning(explanation, error="train_loss"),
    }
    return {name: image_of(figure) for name, figure in figures.items()}


def _tables(explanation: "Explanation") -> dict[str, pd.DataFrame]:
    responses = {key: curve.rename_axis("value") for key, curve in explanation.responses.items()}
    long = pd.concat(responses, names=["attribute"]).rename_axis(columns="output").stack()
    return {
        "sensitivity": explanation.sensitivity,
        "responses": long.reset_index(name="response"),
        "importance": explanation.importance,
        "members": explanation.members.reset_index(allow_duplicates=True),
        "pruning": explanation.pruning_steps,
    }


def _attributes(explanation: "Explanation") -> pd.DataFrame:
    table = explanation.importance.merge(explanation.sensitivity, on="attribute")
    if table["output"].nunique() == 1:
        del table["output"]
    table["average"] = table["average"].map(cell)
    return table.rename(
        columns={"effect": "sensitivity", "output": "most on", "log_odds": "in log-odds"}
    )


def _members(explanation: "Explanation") -> pd.DataFrame:
    """A column for each class, with the attributes in order of importance."""
    members = explanation.members
    ordered = members[[*members.columns[:2], *explanation.importance["attribute"]]].astype(object)
    table = ordered.map(cell).T.rename(columns=str).rename_axis(columns=None)
    return table.reset_index(names="", allow_duplicates=True)
