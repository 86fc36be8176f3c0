"""One figure for many problems: each one's answer, and how soon each learner reaches its target."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from evoann.comparison.answers import Answer, contest_answers, overall_answers
from evoann.comparison.contests import Contest
from evoann.comparison.plots import panels
from evoann.comparison.plots.curves import draw_sheet, legend_of, views_of
from evoann.comparison.plots.looks import FAMILY_COLOURS
from evoann.comparison.plots.targets import draw_reached
from evoann.errors import InputError
from evoann.plotting.style import (
    GRID,
    INK,
    MUTED,
    Plot,
    label_axes,
    label_rows,
    linear_ticks,
    log_scale,
    plain_text,
    style_axes,
)

MOST_SHEETS = 2
"""Problems whose curves one figure can show."""
_LOOKS: dict[str, dict[str, Any]] = {
    "evolution is better": {"color": FAMILY_COLOURS["evolution"]},
    "gradients are better": {"color": FAMILY_COLOURS["gradient"]},
    "equivalent": {"color": INK},
    "undecided": {"color": MUTED, "markerfacecolor": "white"},
}
_TITLES = {
    "score": ("Score", "Evolution's lead, in points"),
    "cost": ("Cost to the target", "Evolution's over gradients'"),
    "seconds": ("CPU seconds to the target", "Evolution's over gradients'"),
}


def plot_answers(contests: Sequence[Contest]) -> Figure:
    """Each problem's three answers with their 95% intervals, above the race to the targets."""
    if not any(map(contest_answers, contests)):
        raise InputError("Answers need a learner of each family, such as ga and adam.")
    return draw_overview(contests)


def draw_opening(contests: Sequence[Contest]) -> Figure:
    """The curves of a problem or two, or the overview of more."""
    is_many = len(contests) > MOST_SHEETS
    return draw_overview(contests) if is_many else draw_sheet(contests, views_of(contests))


def draw_overview(contests: Sequence[Contest]) -> Figure:
    rows = {x.dataset: (contest_answers(x), x.span) for x in contests if contest_answers(x)}
    if overall := overall_answers(contests):
        rows["all problems"] = (overall, 1.0)
    top, legend = 1.2 + 0.24 * len(rows) if rows else 1e-3, legend_of(contests)
    columns, room = panels.legend_shape(legend, 9.2)
    figure = Plot((9.6, top + 3 + room), facecolor="white", layout="constrained")
    figure.set_label("Answers")
    grid = figure.add_gridspec(2, height_ratios=[top, 3 + room])
    upper, lower = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
    if rows:
        axes = upper.subplots(1, 3, sharey=True)
        margin = min(contest.margin / contest.span for contest in contests)
        for ax, question in zip(axes, _TITLES, strict=True):
            _draw_intervals(ax, rows, question, margin)
        outcomes = {name: look | {"marker": "o"} for name, look in _LOOKS.items()}
        panels.add_legend(upper, outcomes, loc="outside lower center", ncols=4)
    for ax, against in zip(lower.subplots(1, 2, sharey=True), ("cost", "seconds"), strict=True):
        style_axes(ax)
        ax.grid(axis="y")
        draw_reached(ax, contests, against)
    if legend:
        panels.add_legend(lower, legend, loc="outside lower center", ncols=columns)
    return figure


def _draw_intervals(
    ax: Axes, rows: dict[str, tuple[list[Answer], float]], question: str, margin: float
) -> None:
    style_axes(ax)
    is_score = question == "score"
    looks = dict(
        zip(["evolution", "gradient", "equivalent", "undecided"], _LOOKS.values(), strict=True)
    )
    for row, (answers, span) in enumerate(rows.values()):
        for answer in (one for one in answers if one.question == question):
            estimate, low, high = np.array(answer[-3:]) * (100 / span if is_score else 1)
            look = looks[answer.outcome]
            if not is_score and estimate in (0, np.inf):  # A family never got there.
                ax.plot(low or high, row, marker=">" if low else "<", **look)
            else:
                ax.plot([low, high], [row, row], color=look["color"], linewidth=1.6)
                ax.plot(estimate, row, marker="o", markersize=5.5, **look)
    ax.axvline(0 if is_score else 1, color=MUTED, linewidth=0.9, zorder=1)
    if is_score:
        ax.axvspan(-100 * margin, 100 * margin, color=GRID, zorder=0)
        linear_ticks(ax.xaxis)
    else:
        log_scale(ax, "x")
    label_rows(ax, [plain_text(name, 24) for name in rows])
    ax.spines["left"].set_visible(False)
    label_axes(ax, *_TITLES[question])
