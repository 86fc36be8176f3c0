"""Training and validation loss, or accuracy, against cost, seconds or steps."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from evoann.comparison.contests import Contest
from evoann.comparison.plots import panels
from evoann.comparison.plots.looks import MOST_LINES, line_looks
from evoann.comparison.traces import DIVERGED, Against, quartiles, values_at
from evoann.errors import InputError
from evoann.plotting.style import INK, MUTED, Plot, linear_ticks, log_scale, style_axes
from evoann.plotting.text import capitalised

_AXES: dict[str, Against] = {"passes": "cost", "cost": "cost", "seconds": "seconds"}
_AXES |= dict.fromkeys(("steps", "generations", "epochs"), "step")
_MOST_ROWS = 12
_MOST_BANDS = 6
_PICK: dict[str, Any] = {"marker": "o", "markersize": 6, "mec": "white", "linestyle": "none"}


class View(NamedTuple):
    part: str
    """train or validation."""
    against: Against
    shown: str = "loss"


def plot_curves(
    contests: Sequence[Contest],
    *,
    ax: Axes | None = None,
    error: Literal["train", "validation"] | None = None,
    against: str | None = None,
    show: Literal["loss", "accuracy"] = "loss",
) -> Figure:
    """The median with its interquartile band. A dot marks the weights that were picked.

    `against` is "cost" (or "passes"), "seconds", or "steps" (or "generations", "epochs").
    By default there is a panel for each `error`, by cost and by seconds, and a row for each data
    set. On a given `ax` there is one: the training loss against cost, unless others are named.
    """
    panels.chosen("error", error, ("train", "validation"))
    panels.chosen("axis", against, _AXES)
    panels.chosen("curve", show, ("loss", "accuracy"))
    if show == "accuracy" and not any(map(has_accuracy, contests)):
        raise InputError("Only a table with classes has curves of accuracy.")
    views = views_of(contests, [_AXES[against]] if against else ["cost", "seconds"], show)
    views = [view for view in views if error in (None, view.part)] or views[:1]
    if ax is None and len(views) * len(contests) > 1:
        return draw_sheet(contests, views)
    return draw_curves(contests[0], views[0], ax)


def views_of(
    contests: Sequence[Contest], axes: Sequence[Against] = ("cost", "seconds"), shown: str = "loss"
) -> list[View]:
    parts = ["train", *["validation"] * any(contest.validates for contest in contests)]
    return [View(part, against, shown) for against in axes for part in parts]


def has_accuracy(contest: Contest) -> bool:
    curves = (trace.get("train_accuracy", np.nan) for trace in contest.traces(contest.traced[:1]))
    return any(np.isfinite(curve).any() for curve in curves)


def axis_name(contests: Sequence[Contest], against: str) -> str:
    units = {contest.info.unit.many for contest in contests}
    cost = capitalised(units.pop()) if len(units) == 1 else "Cost"
    return {"cost": cost, "seconds": "CPU seconds", "step": "Generations or epochs"}[against]


def drawn_learners(contest: Contest) -> dict[str, pd.DataFrame]:
    """Each learner's traced trials. Of a crowd, the best variants of each method are kept."""
    trials = contest.traced
    groups = contest.by_learner(trials)
    if len(groups) <= MOST_LINES:
        return groups
    errors = trials.groupby(["method", "learner"])["final_train_loss"].median().sort_values()
    places = errors.groupby("method").rank(method="first")
    kept = places.nsmallest(MOST_LINES).index.get_level_values("learner")
    return {label: group for label, group in groups.items() if label in kept}


def draw_curves(contest: Contest, view: View, ax: Axes | None = None) -> Figure:
    figure, ax = panels.line_panel(legend_of([contest]), ax)
    _draw_view(ax, contest, view)
    return figure


def draw_sheet(contests: Sequence[Contest], views: Sequence[View]) -> Figure:
    """Several views of one contest in two columns, or a row of views for each contest."""
    total, contests = len(contests), contests[:_MOST_ROWS]
    columns = max(1, min(len(views), 2) if len(contests) == 1 else len(views))
    cells = [(contest, view) for contest in contests for view in views]
    rows, (wide, high) = -(-len(cells) // columns), (4.6, 3.2) if columns <= 2 else (4.0, 2.8)
    legend = legend_of(contests)
    if any(view.part == "validation" for view in views):
        legend["picked weights"] = _PICK | {"color": MUTED}
    legend_columns, room = panels.legend_shape(legend, wide * columns - 0.4)
    width, height = wide * columns, high * rows + room + 0.1
    figure = Plot((width, height), facecolor="white")
    figure.set_layout_engine("none")
    for place, (contest, view) in enumerate(cells):
        if view.part == "validation" and not contest.validates:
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


def legend_of(contests: Sequence[Contest]) -> dict[str, dict]:
    drawn = {label for contest in contests for label in drawn_learners(contest)}
    looks = line_looks(contests[0].record) if contests else {}
    return {label: look for label, look in looks.items() if label in drawn}


def _draw_view(ax: Axes, contest: Contest, view: View) -> None:
    part, against, shown = view
    looks, groups = line_looks(contest.record), drawn_learners(contest)
    name, sign = (contest.info.loss, contest.info.loss_sign) if shown == "loss" else (shown, 1)
    title = f"{'Training' if part == 'train' else 'Validation'} {name}"
    title = contest.training_name if (part, shown) == ("train", "loss") else title
    panels.name_panel(ax, contest, title, axis_name([contest], against), capitalised(name))
    medians = []
    for label, trials in groups.items():
        trials = contest.timed(trials) if against == "seconds" else trials
        points = _points(contest, trials, against)
        values = values_at(contest.traces(trials), f"{part}_{shown}", against, points)
        if not values.size:
            continue
        low, median, high = quartiles(values)
        if not (known := median < DIVERGED).any():
            continue
        look = looks[label]
        ax.plot(points, sign * median, **look)
        if len(groups) <= _MOST_BANDS:
            ax.fill_between(points, sign * low, sign * high, color=look["color"], alpha=0.14, lw=0)
        if contest.validates:
            picked = np.clip(_picked(contest, trials, against), points[known][0], points[-1])
            height = np.interp(picked, points[known], median[known])
            ax.plot(picked, sign * height, color=look["color"], zorder=3, **_PICK)
        medians.append(median[known])
    if not medians:
        ax.set(xticks=[], yticks=[])
        ax.text(0.5, 0.5, "Nothing to draw", color=INK, ha="center", transform=ax.transAxes)
        return
    ax.set_xlim(ax.dataLim.x0 / 1.15, ax.dataLim.x1 * 1.15)
    log_scale(ax, "x")
    if shown == "accuracy":
        linear_ticks(ax.yaxis, share=True)
    else:  # A curve that diverges leaves by the top.
        lowest, start = min(x.min() for x in medians), np.median([x[0] for x in medians])
        panels.loss_scale(ax, contest, lowest, 10 * start)


def _points(contest: Contest, trials: pd.DataFrame, against: Against) -> np.ndarray:
    if trials.empty:
        return np.array([])
    marks = marks_of(contest, trials)
    if against == "cost":
        return marks
    points = quartiles(values_at(contest.traces(trials), against, "cost", marks))[1]
    return np.unique(points[points > 0])


def _picked(contest: Contest, trials: pd.DataFrame, against: Against) -> float:
    pairs = zip(trials["picked_cost"], contest.traces(trials), strict=True)
    return float(np.median([np.interp(cost, one["cost"], one[against]) for cost, one in pairs]))
