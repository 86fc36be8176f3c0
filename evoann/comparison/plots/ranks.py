"""Mean ranks over data sets, with the learners that Wilcoxon's test cannot part."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from evoann.comparison.contests import Contest
from evoann.comparison.measures import QUESTIONS, Question, Ranking, measure
from evoann.comparison.plots import panels
from evoann.comparison.plots.looks import learner_colours
from evoann.comparison.verdicts import overall_verdicts
from evoann.errors import InputError
from evoann.plotting.style import INK, MUTED, label_axes
from evoann.study.record import StudyRecord


def plot_ranks(
    contests: Sequence[Contest], *, ax: Axes | None = None, question: Question = "score"
) -> Figure:
    """Learners joined by a bar are not clearly different.

    `question` is "score", or the "passes" or "seconds" to the target.
    """
    panels.chosen("question", question, QUESTIONS)
    for verdict, ranking in overall_verdicts([measure(one, question) for one in contests]):
        return draw_ranks(contests[0].record, ranking, verdict.topic, ax)
    raise InputError("Ranks need at least two learners on at least two data sets.")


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
    label_axes(ax, title, f"Mean rank over {ranking.problems} data sets")
    return figure


def alike_groups(ranking: Ranking) -> list[tuple[int, int]]:
    """The first and last place of each longest run of learners with no clear gap in it."""
    labels, groups = list(ranking.mean_ranks.index), [(0, 0)]
    for first, label in enumerate(labels):
        apart = [at for at, other in enumerate(labels) if ranking.separated(label, other)]
        last = min(apart, default=len(labels)) - 1
        if last > max(first, groups[-1][1]):
            groups.append((first, last))
    return groups[1:]
