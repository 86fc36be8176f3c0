"""Scores, the paired differences between them, and the predictions behind them."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from evoann.comparison.contests import Contest
from evoann.comparison.measures import QUESTIONS, Question, measure
from evoann.comparison.plots.looks import learner_colours, line_looks, mark_level, name_panel
from evoann.errors import InputError
from evoann.plotting import panels
from evoann.plotting.style import INK, MUTED, linear_ticks, log_scale
from evoann.plotting.text import capitalised
from evoann.tables.plots import PREDICTION_PLOTS, Predictions
from evoann.training.description import is_reference

_MOST_ROWS = 40


def draw_scores(contest: Contest, ax: Axes | None = None) -> Figure:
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
        # The sorted dots cycle through five heights, so that equal scores do not hide each other.
        dots = np.sort((10**column if scale.form == "ratio" else column).dropna())
        heights = row + np.resize([0, 0.11, -0.11, 0.22, -0.22], len(dots))
        ax.plot(dots, heights, "o", color=colours[label], markersize=5, alpha=0.6, mew=0)
        centre = 10 ** column.mean() if scale.form == "ratio" else column.mean()
        ax.plot([centre] * 2, [row - 0.34, row + 0.34], color=INK, linewidth=1.5)
    linear_ticks(ax.xaxis, share=scale.form == "share")
    if scale.column == "solved":
        ax.set_xlim(0, 1)
    elif scale.form == "ratio":
        log_scale(ax, "x")
    else:
        low, high = ax.dataLim.intervalx
        # A baseline that lies far away would squeeze the learners together.
        if low - (high - low) <= contest.baseline <= high + (high - low):
            mark_level(ax, contest.baseline, "trivial")
    if contest.info.solved_at is not None:
        mark_level(ax, contest.info.solved_at, "solved")
        ax.margins(x=0.12)
    name_panel(ax, contest, "Scores", capitalised(scale.name))
    return figure


def draw_differences(
    contest: Contest, question: Question = "score", ax: Axes | None = None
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
        lead, low, high = (
            10**sizes if form == "ratio" else 100 * sizes if form == "share" else sizes
        )
        colour = colours[label]
        ax.plot([low, high], [row, row], color=colour, linewidth=1.6)
        filling = colour if asked.beats(best, label) else "white"
        ax.plot(lead, row, "o", color=colour, markerfacecolor=filling, markersize=6.5, mew=1.5)
    ax.axvline(1 if form == "ratio" else 0, color=MUTED, linewidth=0.9, zorder=1)
    if form == "ratio":
        log_scale(ax, "x")
    else:
        linear_ticks(ax.xaxis)
    unit = {"ratio": "Factor in", "share": "Points of", "plain": "Difference in"}[form]
    name_panel(ax, contest, f"Lead of {best}", f"{unit} {asked.scale.name}")
    return figure


def draw_predictions(
    contest: Contest,
    name: str,
    learner: str | None = None,
    target: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """One of the problem's own plots, by default of the learner with the best score."""
    if name not in contest.info.plots:
        raise InputError(f"{contest.dataset} has no {name} plot. {PREDICTION_PLOTS[name].needs}")
    if not contest.learners:
        raise InputError(f"Every trial on {contest.title} failed.")
    trials = contest.finished
    references = set(trials["learner"][is_reference(trials)])
    ranked = dict.fromkeys([*measure(contest, "score").values, *contest.learners])
    learner = panels.chosen("learner", learner, sorted(ranked, key=references.__contains__))
    predictions = Predictions(
        learner=learner,
        target=panels.chosen("target", target, contest.info.targets),
        classes=contest.info.classes,
        trials=contest.by_learner(trials[trials["learner"].isin([learner, *references])]),
        read=contest.record.predictions,
        looks=line_looks(contest.record),
    )
    return PREDICTION_PLOTS[name].draw(predictions, ax)
