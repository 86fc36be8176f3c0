"""The summary as people read it, and as Markdown and LaTeX."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from evoann.comparison.contests import value_text
from evoann.plotting.text import MISSING, error_text, number, percent, text_table, whole

TRIVIAL = "(trivial)"


def _r_squared(score: float) -> str:
    return f"{score:z.3f}" if abs(score) < 10 else number(score)


_COLUMNS: dict[str, tuple[str, Callable[[float], str]]] = {
    "test_accuracy": ("Test accuracy", percent),
    "test_balanced_accuracy": ("Balanced accuracy", percent),
    "test_r2": ("Test R²", _r_squared),
    "test_rmse": ("Test RMSE", number),
    "success_rate": ("Solved (training)", lambda share: percent(share, 0)),
    "cost_to_solve": ("Passes to solve", whole),
    "train_accuracy": ("Training accuracy", percent),
    "train_r2": ("Training R²", _r_squared),
    "final_train_mse": ("Train MSE, final", number),
    "train_mse": ("Train MSE, picked", number),
    "final_test_mse": ("Test MSE, final", number),
    "test_mse": ("Test MSE, picked", number),
    "picked_cost": ("Picked at pass", whole),
    "seconds": ("Seconds", lambda seconds: number(seconds, 2)),
}
_FLAGS = {"failed": "Failed", "diverged": "Diverged", "one_class": "One class"}
_WITH_SPREAD = ("test_accuracy", "test_r2", "test_rmse")
_ACCURACIES = ("test_accuracy", "train_accuracy")

_LATEX = {sign: f"\\{sign}" for sign in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # After \\, a bracket or a star would be read as its argument.
    "*": "{*}",
    "±": r"$\pm$",
    "²": r"$^2$",
    MISSING: "--",
}


def readable(summary: pd.DataFrame) -> pd.DataFrame:
    """A summary, or any part of one, as text, with the trivial predictor under each contest."""
    names = list(summary.columns)
    places = names[: names.index("learner")] if "learner" in names else []
    groups = summary.groupby(places, sort=False, dropna=False) if places else [((), summary)]
    rows = [row for _, group in groups for row in _with_trivial(group, places)]
    shown = {
        {"dataset": "Data set", "learner": "Learner"}.get(name, name): [
            value_text(row[name]) for row in rows
        ]
        for name in names[: len(places) + 1]
        if name == "learner" or summary[name].nunique(dropna=False) > 1
    }
    for name, (heading, _) in _COLUMNS.items():
        if name in summary and summary[name].notna().any():
            shown[heading] = [_figure(row, name) for row in rows]
    for name, heading in _FLAGS.items():
        if name in summary and summary[name].any():
            shown[heading] = [str(row.get(name) or "") for row in rows]
    return pd.DataFrame(shown)


def readable_targets(costs: pd.DataFrame) -> pd.DataFrame:
    """One contest's rows of `cost_to_target`, as text."""
    rows = [
        {
            "Learner": row.learner,
            "Reached": f"{row.successes}/{row.trials}",
            "95% interval": f"{100 * row.success_low:.0f} to {row.success_high:.0%}",
            "Median passes": whole(row.median_cost),
            "Passes per success": whole(row.expected_cost),
        }
        for row in costs.itertuples()
    ]
    return pd.DataFrame(rows)


def to_markdown(summary: pd.DataFrame) -> str:
    headings, rows, right = text_table(readable(summary))
    lines = [
        [re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", text) for text in line]
        for line in [headings, *rows]
    ]
    lines.insert(1, ["---:" if is_right else ":---" for is_right in right])
    return "".join(f"| {line} |\n" for line in _aligned(lines, right, " | "))


def to_latex(summary: pd.DataFrame) -> str:
    """A `tabular` for the booktabs package."""
    headings, rows, right = text_table(readable(summary))
    lines = [[text.translate(str.maketrans(_LATEX)) for text in line] for line in [headings, *rows]]
    head, *body = (f"{line} \\\\" for line in _aligned(lines, right, " & "))
    alignment = "".join("r" if is_right else "l" for is_right in right)
    opening = [f"\\begin{{tabular}}{{{alignment}}}", r"\toprule", head, r"\midrule"]
    return "\n".join([*opening, *body, r"\bottomrule", r"\end{tabular}", ""])


def _with_trivial(group: pd.DataFrame, places: list[str]) -> list[dict]:
    rows = group.to_dict("records")
    for name in ("test_accuracy", "test_r2", "train_accuracy", "train_r2"):
        if {name, "trivial_score"} <= set(group) and group[name].notna().any():
            place = {column: rows[0][column] for column in places}
            return [*rows, place | {"learner": TRIVIAL, name: group["trivial_score"].mean()}]
    return rows


def _figure(row: dict, name: str) -> str:
    if name not in row:
        return ""
    value, spread, written = row[name], row.get(f"{name}_sd", np.nan), _COLUMNS[name][1]
    if name.endswith("_mse"):
        return error_text(value, any(pd.notna(row.get(score)) for score in _ACCURACIES))
    if name not in _WITH_SPREAD or np.isnan(spread):
        return written(value)
    if name == "test_rmse":
        return f"{written(value)} ± {number(spread, 2)}"
    return f"{written(value)} ± {written(spread).removesuffix('%')}"


def _aligned(lines: list[list[str]], right: list[bool], separator: str) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return [
        separator.join(
            text.rjust(width) if is_right else text.ljust(width)
            for text, width, is_right in zip(line, widths, right, strict=True)
        )
        for line in lines
    ]
