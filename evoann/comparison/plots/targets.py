"""The share of trials that have reached the target, against their cost."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from evoann.comparison.contests import Contest
from evoann.comparison.plots import panels
from evoann.comparison.plots.curves import axis_name, legend_of
from evoann.comparison.targets import race
from evoann.errors import InputError
from evoann.plotting.style import label_axes, linear_ticks, log_scale, tick_text


def plot_cost_to_target(
    contest: Contest, *, ax: Axes | None = None, target: float | None = None, against: str = "cost"
) -> Figure:
    """The share of trials that have reached the target, against "cost" or "seconds".

    `target` is a training loss. By default it is the answer's shared target.
    """
    panels.chosen("axis", against, ("cost", "seconds"))
    if contest.traced.empty:
        raise InputError(f"No learner on {contest.title} has a curve.")
    figure, ax = panels.line_panel(legend_of([contest]), ax)
    draw_reached(ax, [contest], against, target)
    return figure


def draw_reached(
    ax: Axes, contests: Sequence[Contest], against: str, target: float | None = None
) -> None:
    trials = pd.concat(
        [race(x, target) if against == "cost" else x.timed(race(x, target)) for x in contests]
    )
    if trials.empty:
        return
    start, end = trials[against].min() / 1.5, trials[against].max() * 1.5
    for label, look in legend_of(contests).items():
        own = trials[trials["learner"] == label]
        reached = np.sort(own[against][own["reached"]])
        shares = np.arange(len(reached) + 1) / max(len(own), 1)
        ax.step([start, *reached, end], [*shares, shares[-1]], where="post", **look)
    ax.set(xlim=(start, end), ylim=(-0.03, 1.03))
    log_scale(ax, "x")
    linear_ticks(ax.yaxis, share=True)
    title = "Solved" if all(x.races_to_solve for x in contests) else "Target reached"
    if target is not None:
        title = f"{contests[0].training_name} of {tick_text(target)} reached"
    names = axis_name(contests, against), "Share of trials"
    if len(contests) == 1:
        panels.name_panel(ax, contests[0], title, *names)
    else:
        label_axes(ax, f"{title}, over all problems", *names)
