"""Training and validation error against passes and seconds."""

from collections.abc import Sequence
from typing import Any, Literal, Unpack

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from evoann.comparison.contests import Choice, Contest, featured, matching_contests
from evoann.comparison.plots import panels
from evoann.comparison.plots.looks import MOST_LINES, line_looks
from evoann.comparison.traces import DIVERGED, Against, bounded, quartiles, values_at
from evoann.errors import unknown_name
from evoann.plotting.style import INK, MUTED, Plot, style_axes
from evoann.study.record import StudyRecord

Error = Literal["train", "validation"]
View = tuple[Error, Against]

_ERRORS = {"train": "Training error", "validation": "Validation error"}
_AXES = {"cost": "Passes over the training rows", "seconds": "Seconds"}
_MOST_ROWS = 12
_MOST_BANDS = 6
_PICK: dict[str, Any] = {
    "marker": "o",
    "markersize": 6,
    "markeredgecolor": "white",
    "linestyle": "none",
}


def plot_curves(
    record: StudyRecord,
    *,
    ax: Axes | None = None,
    error: Error | None = None,
    against: Literal["passes", "seconds"] | None = None,
    **choice: Unpack[Choice],
) -> Figure:
    """Median error with its interquartile band. A dot marks the weights that were picked.

    By default there is a panel for each `error` and `against`, and a row for each data set.
    On a given `ax` there is one: the training error against passes, unless others are named.
    """
    if error not in (None, *_ERRORS):
        raise unknown_name("error", error, _ERRORS)
    if against not in (None, "passes", "seconds"):
        raise unknown_name("axis", against, ["passes", "seconds"])
    contests = featured(matching_contests(record, **choice))
    axis = "cost" if against == "passes" else against
    views = [view for view in views_of(contests) if error in (None, view[0])]
    views = [view for view in views if axis in (None, view[1])] or [("validation", "cost")]
    if ax is None and len(views) * len(contests) > 1:
        return panels.ready(draw_sheet(contests, views), None)
    return panels.ready(draw_curves(contests[0], views[0], ax), ax)


def views_of(contests: Sequence[Contest]) -> list[View]:
    validated = any((contest.traced["n_validation"] > 0).any() for contest in contests)
    errors: list[Error] = ["train", "validation"] if validated else ["train"]
    axes: list[Against] = ["cost", "seconds"]
    return [(error, against) for against in axes for error in errors]


def drawn_learners(contest: Contest) -> dict[str, pd.DataFrame]:
    """Each learner's traced trials. Of a crowd, the best variants of each method are kept."""
    trials = contest.traced
    groups = contest.by_learner(trials)
    if len(groups) <= MOST_LINES:
        return groups
    errors = trials.groupby(["method", "learner"])["final_train_mse"].median().sort_values()
    places = errors.groupby("method").rank(method="first")
    kept = places.nsmallest(MOST_LINES).index.get_level_values("learner")
    return {label: group for label, group in groups.items() if label in kept}


def draw_curves(contest: Contest, view: View, ax: Axes | None = None) -> Figure:
    figure, ax = panels.line_panel(_legend([contest]), ax)
    _draw_view(ax, contest, view)
    return figure


def draw_sheet(contests: Sequence[Contest], views: Sequence[View]) -> Figure:
    """Several views of one contest in two columns, or a row of views for each contest."""
    total, contests = len(contests), contests[:_MOST_ROWS]
    columns = max(1, min(len(views), 2) if len(contests) == 1 else len(views))
    cells = [(contest, view) for contest in contests for view in views]
    rows, (wide, high) = -(-len(cells) // columns), (4.6, 3.2) if columns <= 2 else (4.0, 2.8)
    legend = _legend(contests)
    if any(view[0] == "validation" for view in views):
        legend["picked weights"] = _PICK | {"color": MUTED}
    legend_columns, room = panels.legend_shape(legend, wide * columns - 0.4)
    width, height = wide * columns, high * rows + room + 0.1
    figure = Plot((width, height), facecolor="white")
    figure.set_layout_engine("none")
    for place, (contest, view) in enumerate(cells):
        if view not in views_of([contest]):
            continue
        row, column = divmod(place, columns)
        left, bottom = column * wide + panels.LEFT, height - (row + 1) * high + panels.BOTTOM
        inside = wide - panels.LEFT - panels.RIGHT, high - panels.BOTTOM - panels.TOP - 0.08
        ax = figure.add_axes((left / width, bottom / height, inside[0] / width, inside[1] / height))
        style_axes(ax)
        ax.grid(axis="y")
        _draw_view(ax, contest, view)
    if legend:
        panels.add_legend(figure, legend, loc="lower center", ncols=legend_columns)
    if total > len(contests):
        figure.text(0.01, 0.1 / height, f"The first {len(contests)} of {total}", color=MUTED)
    return figure


def marks_of(contest: Contest, trials: pd.DataFrame) -> np.ndarray:
    """The recorded costs by which one of `trials` had taken a further step, and the last one."""
    traces = contest.traces(trials)
    moved = [trace["cost"][np.diff(trace["step"], prepend=0) > 0] for trace in traces]
    marks = np.unique(np.concatenate([*moved, *(trace["cost"][-1:] for trace in traces)]))
    return marks[marks > 0]


def _legend(contests: Sequence[Contest]) -> dict[str, dict]:
    drawn = {label for contest in contests for label in drawn_learners(contest)}
    looks = line_looks(contests[0].record) if contests else {}
    return {label: look for label, look in looks.items() if label in drawn}


def _draw_view(ax: Axes, contest: Contest, view: View) -> None:
    (error, against), looks, groups = view, line_looks(contest.record), drawn_learners(contest)
    panels.name_panel(ax, contest, _ERRORS[error], _AXES[against], "MSE")
    medians = []
    for label, trials in groups.items():
        trials = contest.timed(trials) if against == "seconds" else trials
        points = _points(contest, trials, against)
        if not len(points):
            continue
        errors = values_at(contest.traces(trials), f"{error}_mse", against, points)
        low, median, high = bounded(quartiles(errors))
        if not (median < DIVERGED).any():
            continue
        look = looks[label]
        ax.plot(points, median, **look)
        if len(groups) <= _MOST_BANDS:
            ax.fill_between(points, low, high, color=look["color"], alpha=0.14, linewidth=0)
        if (trials["n_validation"] > 0).any():
            known = ~np.isnan(median)
            picked = np.clip(_picked(contest, trials, against), points[known][0], points[-1])
            height = np.exp(np.interp(np.log(picked), np.log(points[known]), np.log(median[known])))
            ax.plot(picked, height, color=look["color"], zorder=3, **_PICK)
        medians.append(median)
    if not medians:
        ax.set(xticks=[], yticks=[])
        ax.text(0.5, 0.5, "Nothing to draw", color=INK, ha="center", transform=ax.transAxes)
        return
    lowest = min(np.nanmin(median) for median in medians)
    # Validation rows may start far above the training rows, as in a series that drifts.
    start = max(contest.untrained_error, min(median[~np.isnan(median)][0] for median in medians))
    ax.set_xlim(ax.dataLim.x0 / 1.15, ax.dataLim.x1 * 1.15)
    panels.log_scale(ax, "x")
    # A curve that diverges leaves by the top, and one that fits exactly by the bottom.
    panels.error_scale(ax, max(lowest / 3, contest.exact_fit), 10 * start)


def _points(contest: Contest, trials: pd.DataFrame, against: Against) -> np.ndarray:
    if trials.empty:
        return np.array([])
    marks, traces = marks_of(contest, trials), contest.traces(trials)
    if against == "cost":
        return marks
    times = quartiles(values_at(traces, "seconds", "cost", marks))[1]
    times = times[times > 0]
    return np.geomspace(times[0], times[-1], 60) if len(times) else times


def _picked(contest: Contest, trials: pd.DataFrame, against: Against) -> float:
    costs = trials["picked_cost"].to_numpy()
    if against == "cost":
        return float(np.median(costs))
    pairs = zip(costs, contest.traces(trials), strict=True)
    return float(np.median([np.interp(cost, one["cost"], one["seconds"]) for cost, one in pairs]))
