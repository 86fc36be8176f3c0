"""Held-out scores, and the paired differences between them."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from evoann.comparison.contests import Contest
from evoann.comparison.measures import QUESTIONS, Question, measure
from evoann.comparison.plots import panels
from evoann.comparison.plots.looks import learner_colours
from evoann.errors import InputError
from evoann.plotting.style import INK, MUTED, linear_ticks, log_scale
from evoann.plotting.text import capitalised

_MOST_ROWS = 40


def plot_scores(contest: Contest, *, ax: Axes | None = None) -> Figure:
    """Each repeat's test score as a dot, and their mean as a bar. The best learner is on top."""
    scores = measure(contest, "score")
    if scores.values.empty:
        raise InputError(f"No trial on {contest.title} has a score.")
    scale, values = scores.scale, scores.values.iloc[:, :_MOST_ROWS]
    colours = learner_colours(contest.record)
    figure, ax = panels.row_panel(list(values), ax)
    for row, (label, column) in enumerate(values.items()):
        if scale.column == "solved":
            ax.barh(row, column.mean(), height=0.55, color=colours[label])
            continue
        # Sorted, then dealt to five heights in turn, equal scores do not hide each other.
        dots = np.sort(column.dropna())
        heights = row + np.resize([0, 0.11, -0.11, 0.22, -0.22], len(dots))
        ax.plot(dots, heights, "o", color=colours[label], markersize=5, alpha=0.6, mew=0)
        ax.plot([column.mean()] * 2, [row - 0.34, row + 0.34], color=INK, linewidth=1.5)
    if scale.column == "solved":
        ax.set_xlim(0, 1)
    else:
        _mark_trivial(ax, contest.baseline)
    linear_ticks(ax.xaxis, share=scale.form == "share")
    title = "Training scores" if contest.info.scheme == "training" else "Test scores"
    panels.name_panel(ax, contest, title, capitalised(scale.name))
    return figure


def plot_differences(
    contest: Contest, *, ax: Axes | None = None, question: Question = "score"
) -> Figure:
    """The best learner's lead over each other one, with its corrected 95% interval."""
    asked = measure(contest, panels.chosen("question", question, QUESTIONS))
    if not asked.pairs:
        raise InputError(f"Differences need two learners, and {contest.title} has fewer.")
    best, *others = list(asked.values)[:_MOST_ROWS]
    colours, form = learner_colours(contest.record), asked.scale.form
    figure, ax = panels.row_panel(others, ax)
    for row, label in enumerate(others):
        sizes = np.array(asked.pairs[best, label][:3])
        lead, low, high = np.exp(sizes) if form == "ratio" else sizes * (1, 100)[form == "share"]
        colour = colours[label]
        ax.plot([low, high], [row, row], color=colour, linewidth=1.6)
        filling = colour if asked.beats(best, label) else "white"
        ax.plot(lead, row, "o", color=colour, markerfacecolor=filling, markersize=6.5, mew=1.5)
    ax.axvline(1 if form == "ratio" else 0, color=MUTED, linewidth=0.9, zorder=1)
    if form == "ratio":
        log_scale(ax, "x")
    else:
        linear_ticks(ax.xaxis)
    unit = {"ratio": "Times fewer", "share": "Points of", "plain": "Difference in"}[form]
    panels.name_panel(ax, contest, f"Lead of {best}", f"{unit} {asked.scale.name}")
    return figure


def _mark_trivial(ax: Axes, trivial: float) -> None:
    """Unless it lies so far off that it would squeeze the learners together."""
    low, high = ax.dataLim.intervalx
    if low - (high - low) <= trivial <= high + (high - low):
        ax.axvline(trivial, color=MUTED, linewidth=0.9, linestyle=(0, (3, 2)), zorder=1)
        top = ax.get_xaxis_transform()
        ax.text(trivial, 0.98, " trivial", color=MUTED, size=8, va="top", transform=top)
