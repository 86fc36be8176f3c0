"""The critical-difference diagram: mean ranks over data sets."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from evoann.comparison.contests import Where, matching_contests
from evoann.comparison.measures import QUESTIONS, Question, measure
from evoann.comparison.plots import panels
from evoann.comparison.plots.looks import learner_colours
from evoann.comparison.statistics import Ranking
from evoann.comparison.verdicts import overall_verdicts
from evoann.errors import InputError, unknown_name
from evoann.plotting.style import INK, MUTED, label_axes
from evoann.study.record import StudyRecord


def plot_ranks(
    record: StudyRecord,
    *,
    where: Where | None = None,
    ax: Axes | None = None,
    question: Question = "score",
) -> Figure:
    """Learners joined by a bar are not clearly different.

    `question` is "score", or the training error at equal "passes" or "seconds".
    """
    if question not in QUESTIONS:
        raise unknown_name("question", question, QUESTIONS)
    contests = matching_contests(record, None, where)
    for verdict, ranking in overall_verdicts([measure(one, question) for one in contests]):
        return panels.ready(draw_ranks(record, ranking, verdict.topic, ax), ax)
    raise InputError("Ranks need at least two learners on at least two data sets.")


def draw_ranks(record: StudyRecord, ranking: Ranking, title: str, ax: Axes | None = None) -> Figure:
    ranks, colours, groups = ranking.mean_ranks, learner_colours(record), alike_groups(ranking)
    count = len(ranks)
    figure, ax = panels.row_panel([*ranks.index, ""], ax)
    for row, (label, rank) in enumerate(ranks.items()):
        ax.plot([1, rank], [row, row], color=colours[label], linewidth=0.9, alpha=0.5)
        ax.plot(rank, row, "o", color=colours[label], markersize=6.5)
        ax.annotate(
            f"{rank:.2f}", (rank, row), (7, -3), textcoords="offset points", color=MUTED, size=8
        )
    span = max(count - 1, ranking.critical_difference)
    for place, (first, last) in enumerate(groups):
        across = 1 - span * 0.028 * (len(groups) - place + 0.4)
        ax.plot([across] * 2, [first, last], color=INK, linewidth=2.2, solid_capstyle="round")
    ends = [1, 1 + ranking.critical_difference]
    ax.plot(ends, [count + 0.15] * 2, color=INK, linewidth=1, marker="|", markersize=5)
    words = f"critical difference {ranking.critical_difference:.2f}"
    ax.annotate(words, (1, count + 0.15), (4, 3), textcoords="offset points", color=MUTED, size=8)
    ax.set_xlim(1 - span * 0.028 * (len(groups) + 1.2), 1 + span * 1.14)
    ticks = MaxNLocator(6, integer=True).tick_values(1, count)
    ax.set_xticks([1, *(tick for tick in ticks if 1 < tick <= count)])
    label_axes(ax, title, f"Mean rank over {ranking.blocks} data sets")
    return figure


def alike_groups(ranking: Ranking) -> list[tuple[int, int]]:
    """The first and last place of each longest run of learners with no clear gap in it."""
    labels, groups = list(ranking.mean_ranks.index), [(0, 0)]
    for first, label in enumerate(labels):
        last = first + sum(not ranking.separated(label, other) for other in labels[first + 1 :])
        if last > max(first, groups[-1][1]):
            groups.append((first, last))
    return groups[1:]
