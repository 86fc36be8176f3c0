"""Plots over several problems: their answers, the learners' ranks, and performance profiles."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from evoann.comparison.answers import Answer, contest_answers, overall_answers
from evoann.comparison.contests import FAMILY_NAMES, Contest
from evoann.comparison.measures import QUESTIONS, Question, measure
from evoann.comparison.plots.looks import FAMILY_COLOURS, MOST_LINES, learner_colours, line_looks
from evoann.comparison.pooling import Runs, normalised_scores
from evoann.comparison.statistics import interquartile_mean, stratified_interval
from evoann.comparison.verdicts import Ranking, overall_verdicts
from evoann.errors import InputError
from evoann.plotting import panels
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
from evoann.study.record import StudyRecord

_LOOKS: dict[str, dict[str, Any]] = {
    "evolution is better": {"color": FAMILY_COLOURS["evolution"]},
    "gradients are better": {"color": FAMILY_COLOURS["gradient"]},
    "equivalent": {"color": INK},
    "undecided": {"color": MUTED, "markerfacecolor": "white"},
}
_TITLES = {
    "score": ("Score", "Evolution's lead, % of range"),
    "cost": ("Cost to the target", "Evolution / gradients"),
    "seconds": ("CPU seconds to the target", "Evolution / gradients"),
}


def draw_answers(contests: Sequence[Contest]) -> Figure:
    """Each problem's three answers, with their 95% intervals."""
    rows = {x.dataset: (answers, x.span) for x in contests if (answers := contest_answers(x))}
    if not rows:
        raise InputError("Answers need a learner of each family, such as ga and adam.")
    if (overall := overall_answers(contests)) and not np.isnan(overall[0].low):
        rows["all problems"] = (overall, 1.0)
    figure = Plot((9.6, 1.3 + 0.26 * len(rows)), facecolor="white", layout="constrained")
    margin = min(contest.margin / contest.span for contest in contests)
    for ax, question in zip(figure.subplots(1, 3, sharey=True), _TITLES, strict=True):
        _draw_intervals(ax, rows, question, margin)
    outcomes = {name: look | {"marker": "o"} for name, look in _LOOKS.items()}
    panels.add_legend(figure, outcomes, loc="outside lower center", ncols=4)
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


def draw_profiles(contests: Sequence[Contest]) -> Figure:
    """Interquartile means of the normalised returns, beside their performance profiles."""
    learners = dict(list(normalised_scores(contests, "learner").items())[:MOST_LINES])
    if not learners:
        raise InputError("Profiles need a learner that ran on each of two or more control tasks.")
    looks = line_looks(contests[0].record)
    trained = {label for contest in contests for label in contest.trained["learner"]}
    learners = {label: runs for label, runs in learners.items() if label in trained}
    families = normalised_scores(contests, "family")
    rows = [(FAMILY_NAMES[x], runs, FAMILY_COLOURS[x]) for x, runs in families.items()]
    rows += [(label, runs, looks[label]["color"]) for label, runs in learners.items()]
    figure = Plot((9.6, max(3.4, 1.4 + 0.24 * len(rows))), facecolor="white", layout="constrained")
    means, profiles = figure.subplots(1, 2)
    style_axes(means)
    for row, (_, runs, colour) in enumerate(rows):
        means.plot(stratified_interval(runs, interquartile_mean), [row, row], color=colour)
        means.plot(interquartile_mean(np.concatenate(runs)), row, "o", color=colour)
    label_rows(means, [plain_text(name, 24) for name, _, _ in rows])
    means.grid(axis="x")
    linear_ticks(means.xaxis)
    label_axes(means, "Interquartile mean", "Normalised return")
    _draw_profile_lines(profiles, learners, looks)
    legend = {label: looks[label] for label in learners}
    columns, _ = panels.legend_shape(legend, 9.2)
    panels.add_legend(figure, legend, loc="outside lower center", ncols=columns)
    return figure


def _draw_profile_lines(ax: Axes, learners: dict[str, Runs], looks: panels.Legend) -> None:
    scores = np.concatenate([[0, 1], *(task for runs in learners.values() for task in runs)])
    levels = np.linspace(max(scores.min(), -1) - 0.05, scores.max() + 0.05, 120)

    def shares_above(samples: np.ndarray) -> np.ndarray:
        return np.stack([(samples > level).mean(axis=-1) for level in levels], axis=-1)

    style_axes(ax)
    panels.style_lines(ax)
    for label, runs in learners.items():
        ax.plot(levels, shares_above(np.concatenate(runs)), **looks[label])
        low, high = stratified_interval(runs, shares_above)
        ax.fill_between(levels, low, high, color=looks[label]["color"], alpha=0.14, lw=0)
    linear_ticks(ax.yaxis, share=True)
    label_axes(ax, "Performance profiles", "Normalised return", "Share of runs above it")


def draw_ranking(contests: Sequence[Contest], question: Question, ax: Axes | None) -> Figure:
    panels.chosen("question", question, QUESTIONS)
    if not (found := overall_verdicts([measure(one, question) for one in contests])):
        raise InputError("Ranks need at least two learners on at least two data sets.")
    ((verdict, ranking),) = found
    return draw_ranks(contests[0].record, ranking, verdict.topic, ax)


def draw_ranks(record: StudyRecord, ranking: Ranking, title: str, ax: Axes | None = None) -> Figure:
    ranks, colours, groups = ranking.mean_ranks, learner_colours(record), alike_groups(ranking)
    count = len(ranks)
    figure, ax = panels.row_panel(list(ranks.index), ax)
    for row, (label, rank) in enumerate(ranks.items()):
        ax.plot([1, rank], [row, row], color=colours[label], linewidth=0.9, alpha=0.5)
        ax.plot(rank, row, "o", color=colours[label], markersize=6.5)
        ax.annotate(
            f"{rank:.2f}", (rank, row), (7, -3), textcoords="offset points", color=MUTED, size=8
        )
    span = count - 1
    for place, (first, last) in enumerate(groups):
        across = 1 - span * 0.028 * (len(groups) - place + 0.4)
        ax.plot([across] * 2, [first, last], color=INK, linewidth=2.2, solid_capstyle="round")
    ax.set_xlim(1 - span * 0.028 * (len(groups) + 1.2), 1 + span * 1.14)
    ticks = MaxNLocator(6, integer=True).tick_values(1, count)
    ax.set_xticks([1, *(tick for tick in ticks if 1 < tick <= count)])
    label_axes(ax, title, f"Mean rank over {ranking.problems} problems")
    return figure


def alike_groups(ranking: Ranking) -> list[tuple[int, int]]:
    """The first and last place of each maximal run of learners that do not clearly differ."""
    labels, groups = list(ranking.mean_ranks.index), [(0, 0)]
    for first, label in enumerate(labels):
        apart = [at for at, other in enumerate(labels) if ranking.separated(label, other)]
        last = min(apart, default=len(labels)) - 1
        if last > max(first, groups[-1][1]):
            groups.append((first, last))
    return groups[1:]
