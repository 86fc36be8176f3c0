"""Progress against cost: curves of the loss, the race to the target, and the ratio of costs."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend

from evoann.comparison.answers import cost_ratios
from evoann.comparison.contests import Contest, Trace
from evoann.comparison.plots.looks import (
    LEVEL_LINE,
    axis_name,
    drawn_learners,
    legend_of,
    line_looks,
    loss_axis,
    mark_level,
    name_panel,
)
from evoann.comparison.targets import Target, level_text, race, target_level, target_text
from evoann.errors import InputError
from evoann.plotting import panels
from evoann.plotting.style import INK, MUTED, PANEL, label_axes, linear_ticks, log_scale, tick_text
from evoann.plotting.text import capitalised

Against = Literal["cost", "seconds", "step"]

_AXES: dict[str, Against] = {"passes": "cost", "cost": "cost", "seconds": "seconds"}
_AXES |= dict.fromkeys(("steps", "generations", "epochs"), "step")
_DIVERGED, _LARGEST = 1e20, 1e30
"""A loss above the first is not drawn. Infinity is replaced by the second, to take quantiles."""
_MOST_ROWS, _MOST_BANDS = 12, 6
_PICK: dict[str, Any] = {"marker": "o", "markersize": 6, "mec": "white", "linestyle": "none"}


class View(NamedTuple):
    """What one panel shows."""

    column: str
    against: Against

    @property
    def quantity(self) -> str:
        """Panels that show the same quantity share their y axis."""
        return self.column.removeprefix("train_").removeprefix("validation_")


def chosen_views(
    contests: Sequence[Contest], error: str | None, against: str | None, show: str
) -> list[View]:
    """The views that `Results.plot_curves` is asked for."""
    own = [column for contest in contests for column in contest.info.curves]
    panels.chosen("error", error, ("train", "validation"))
    panels.chosen("axis", against, _AXES)
    panels.chosen("curve", show, dict.fromkeys(["loss", "accuracy", *own]))
    axes: list[Against] = [_AXES[against]] if against else ["cost", "seconds"]
    if show in own:
        return [View(show, axis) for axis in axes]
    if show == "accuracy" and not any(_has_curve(x, "train_accuracy") for x in contests):
        raise InputError("Only a classification has curves of accuracy.")
    views = [view for view in views_of(contests, axes, show) if view.quantity == show]
    return [view for view in views if view.column.startswith(error or "")] or views[:1]


def views_of(
    contests: Sequence[Contest], axes: Sequence[Against], show: str = "loss"
) -> list[View]:
    """The training and validation curves, and the problem's own, against each of `axes`."""
    columns = [f"train_{show}"]
    if any(contest.validates for contest in contests):
        columns.append(f"validation_{show}")
    columns += dict.fromkeys(x for one in contests for x in one.info.curves if _has_curve(one, x))
    return [View(column, against) for against in axes for column in columns]


def _has_curve(contest: Contest, column: str) -> bool:
    return any(np.isfinite(x.get(column, np.nan)).any() for x in contest.traces(contest.trained))


def draw_curves(
    contests: Sequence[Contest], views: Sequence[View], ax: Axes | None = None
) -> Figure:
    """A panel for each view, and a row for each contest. On `ax`, only the first of each."""
    if ax is not None:
        figure, ax = panels.line_panel(legend_of(contests[:1]), ax)
        _draw_views(contests[0], [(ax, views[0])])
        return figure
    shown = contests[:_MOST_ROWS]
    columns = len(views) if len(shown) > 1 or len(views) < 4 else len(views) // 2
    size = PANEL if columns <= 2 else (3.7, 3.0)
    figure, axes = panels.panel_grid(legend_of(shown), len(shown) * len(views), columns, size)
    for row, contest in enumerate(shown):
        _draw_views(contest, list(zip(axes[row * len(views) :], views, strict=False)))
    if len(contests) > len(shown):
        figure.text(0.01, 0.005, f"The first {len(shown)} of {len(contests)}", color=MUTED)
    return figure


def _draw_views(contest: Contest, cells: list[tuple[Axes, View]]) -> None:
    """Draw one contest's panels, on shared axes wherever they show the same thing."""
    drawn = [(ax, view, _draw_view(ax, contest, view)) for ax, view in cells]
    drawn = [(ax, view, medians) for ax, view, medians in drawn if medians]
    for against in {view.against for _, view, _ in drawn}:
        first, *others = axes = [ax for ax, view, _ in drawn if view.against == against]
        low, high = min(ax.dataLim.x0 for ax in axes), max(ax.dataLim.x1 for ax in axes)
        for ax in others:
            ax.sharex(first)
        if contest.info.cost_axis == "linear" and against == "cost":
            first.set_xlim(0, high * 1.02)
            first.locator_params(axis="x", nbins=4)
        else:
            first.set_xlim(low / 1.15, high * 1.15)
            log_scale(first, "x")
    for quantity in {view.quantity for _, view, _ in drawn}:
        first, *others = [ax for ax, view, _ in drawn if view.quantity == quantity]
        medians = [x for _, view, own in drawn if view.quantity == quantity for x in own]
        for ax in others:
            ax.sharey(first)
        if quantity == "loss":
            # The axis ends at ten times the starting loss, so a curve that diverges leaves it.
            highest = min(max(x.max() for x in medians), 10 * np.median([x[0] for x in medians]))
            lowest = min(x.min() for x in medians)
            # Nor may a training loss that falls towards zero flatten the validation curves.
            validation = [
                x.min() for _, view, own in drawn if view.column == "validation_loss" for x in own
            ]
            lowest = max(lowest, min(validation) / 30) if validation and lowest >= 0 else lowest
            loss_axis(first, contest, lowest, highest)
        else:
            linear_ticks(first.yaxis, share=quantity == "accuracy")
        if first.get_autoscaley_on():
            first.autoscale(axis="y")


def _draw_view(ax: Axes, contest: Contest, view: View) -> list[np.ndarray]:
    """Returns the medians that it drew."""
    info, (column, against) = contest.info, view
    looks, groups = line_looks(contest.record), drawn_learners(contest)
    sign = info.loss_sign if view.quantity == "loss" else 1
    titles = {
        "train_loss": contest.training_name,
        "validation_loss": f"validation {info.loss}",
        "train_accuracy": "training accuracy",
        "validation_accuracy": "validation accuracy",
    } | info.curves
    name = {"loss": info.loss, "accuracy": "accuracy"}.get(view.quantity, "")
    title = capitalised(titles.get(column, column))
    name_panel(ax, contest, title, axis_name([contest], against), capitalised(name))
    medians = []
    for label, trials in groups.items():
        trials = contest.timed(trials) if against == "seconds" else trials
        points = _points(contest, trials, against)
        values = values_at(contest.traces(trials), column, against, points)
        if not values.size:
            continue
        low, median, high = quartiles(values)
        if not (known := median < _DIVERGED).any():
            continue
        look = looks[label]
        ax.plot(points, sign * median, **look)
        if len(groups) <= _MOST_BANDS:
            ax.fill_between(points, sign * low, sign * high, color=look["color"], alpha=0.14, lw=0)
        if contest.validates and column not in info.curves:
            picked = np.clip(_picked(contest, trials, against), points[known][0], points[-1])
            height = np.interp(picked, points[known], median[known])
            ax.plot(picked, sign * height, color=look["color"], zorder=3, **_PICK)
        medians.append(median[known])
    if not medians:
        ax.set(xticks=[], yticks=[])
        ax.text(0.5, 0.5, "Nothing to draw", color=INK, ha="center", transform=ax.transAxes)
    elif column == contest.judged_loss:
        _mark_levels(ax, contest)
    return medians


def _mark_levels(ax: Axes, contest: Contest) -> None:
    """Draw the solved level and the target, with a key where the curves leave room."""
    info, level, lines = contest.info, target_level(contest), {}
    if info.solved_at is not None and info.score_is_loss:
        lines[f"solved at {tick_text(info.solved_at)}"] = ax.axhline(info.solved_at, **LEVEL_LINE)
    if not np.isnan(level):
        name = "lower level" if info.is_solvable else "target"
        look = LEVEL_LINE | {"linestyle": ":"} if lines else LEVEL_LINE
        lines[f"{name} {level_text(contest, level)}"] = ax.axhline(level, **look)
    if lines:  # Not ax.legend, which may already name the learners.
        style: dict[str, Any] = {"fontsize": 8, "labelcolor": INK, "edgecolor": "none"}
        ax.add_artist(Legend(ax, list(lines.values()), list(lines), loc="best", **style))


def draw_race(
    contests: Sequence[Contest],
    against: str | None = None,
    target: Target | None = None,
    ax: Axes | None = None,
) -> Figure:
    """The share of trials that have reached the target, against cost and against seconds."""
    panels.chosen("axis", against, ("cost", "seconds"))
    if all(contest.trained.empty for contest in contests):
        raise InputError(f"No learner on {contests[0].title} has a curve.")
    if against or ax:
        figure, ax = panels.line_panel(legend_of(contests), ax)
        _draw_reached(ax, contests, against or "cost", target)
        return figure
    figure, axes = panels.panel_grid(legend_of(contests), 2, 2)
    for panel, column in zip(axes, ("cost", "seconds"), strict=True):
        _draw_reached(panel, contests, column, target)
    axes[1].sharey(axes[0])
    return figure


def _draw_reached(
    ax: Axes, contests: Sequence[Contest], against: str, target: Target | None
) -> None:
    trials = pd.concat(
        [race(x, target) if against == "cost" else x.timed(race(x, target)) for x in contests]
    )
    if trials.empty:
        return
    arrivals = trials[against][trials["reached"]] if trials["reached"].any() else trials[against]
    start, end = arrivals.min() / 1.5, trials[against].max() * 1.2
    for label, look in legend_of(contests).items():
        own = trials[trials["learner"] == label]
        reached = np.sort(own[against][own["reached"]])
        shares = np.arange(len(reached) + 1) / max(len(own), 1)
        ax.step([start, *reached, end], [*shares, shares[-1]], where="post", **look)
    ax.set(xlim=(start, end), ylim=(-0.03, 1.03))
    log_scale(ax, "x")
    linear_ticks(ax.yaxis, share=True)
    names, contest = (axis_name(contests, against), "Share of trials"), contests[0]
    if len(contests) > 1:
        label_axes(ax, "Reached the target, over all problems", *names)
    elif target and target.train_loss is not None:
        level = tick_text(contest.info.loss_sign * target.train_loss)
        name_panel(ax, contest, f"Reached a {contest.training_name} of {level}", *names)
    else:
        title = "Solved" if contest.races_to_solve else f"Reached {target_text(contest)}"
        name_panel(ax, contest, title, *names)


def draw_cost_ratios(contest: Contest, ax: Axes | None = None) -> Figure:
    """Evolution's cost divided by the gradients' cost, against the target."""
    rows = pd.DataFrame(cost_ratios(contest), columns=["target", "estimate", "low", "high"])
    if (rows := rows.dropna(subset="estimate")).empty:
        raise InputError("A ratio of costs needs both families, and one that makes progress.")
    figure, ax = panels.line_panel({}, ax)
    known = rows[(rows["estimate"] > 0) & (rows["estimate"] < np.inf)]
    ax.plot(known["target"], known["estimate"], "o-", color=INK, markersize=4, linewidth=1.4)
    ax.vlines(known["target"], known["low"], known["high"], color=MUTED, linewidth=1)
    for estimate, end, marker in ((np.inf, "low", "^"), (0, "high", "v")):
        bounds = rows[rows["estimate"] == estimate]
        ax.plot(bounds["target"], bounds[end], marker, color=INK, markersize=5)
    ax.axhline(1, color=MUTED, linewidth=0.9, zorder=1)
    if not contest.races_to_solve:
        name = "lower level" if contest.info.is_solvable else "target"
        mark_level(ax, target_level(contest), name)
    log_scale(ax, "y")
    if len(known) == len(rows):  # Cut intervals so wide that they would flatten the estimates.
        (bottom, top), sizes = ax.get_ylim(), [1, *known["estimate"]]
        ax.set_ylim(max(bottom, min(sizes) / 30), min(top, max(sizes) * 30))
    if 0 < 3 * rows["target"].min() < rows["target"].max() and contest.info.loss_sign > 0:
        log_scale(ax, "x")
    ax.xaxis.set_inverted(contest.info.loss_sign > 0)
    across = f"Target {contest.judged_name}, harder to the right"
    name_panel(ax, contest, "Cost ratio by target", across, "Evolution's cost / gradients'")
    return figure


def marks_of(contest: Contest, trials: pd.DataFrame) -> np.ndarray:
    """The recorded costs at which at least one of `trials` has a new value, and the last cost."""
    traces = contest.traces(trials)
    moved = [trace["cost"][np.diff(trace["step"], prepend=0) > 0] for trace in traces]
    marks = np.unique(np.concatenate([*moved, *(trace["cost"][-1:] for trace in traces)]))
    return marks[marks > 0]


def values_at(
    traces: Sequence[Trace], column: str, against: Against, points: np.ndarray
) -> np.ndarray:
    """Each trace's `column` at `points`, as (traces, points).

    A trace has NaN before its first record, and keeps its last value after its end. Costs are
    the same for all learners. Seconds differ, so values between them are interpolated.
    """
    values = np.full((len(traces), len(points)), np.nan)
    for row, trace in zip(values, traces, strict=True):
        if column not in trace:
            continue
        known = ~np.isnan(trace[column])
        places, recorded = trace[against][known], trace[column][known]
        if not known.any():
            continue
        if against != "seconds":
            row[:] = np.append(np.nan, recorded)[np.searchsorted(places, points, side="right")]
        else:
            row[:] = np.interp(points, places, recorded.clip(-_LARGEST, _LARGEST), left=np.nan)
    return values


def quartiles(values: np.ndarray) -> np.ndarray:
    """The quartiles (3, points) of `values` (traces, points). NaN until every trace has begun."""
    return np.quantile(np.minimum(values, _LARGEST), [0.25, 0.5, 0.75], axis=0)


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
