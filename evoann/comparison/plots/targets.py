"""The share of trials that have reached a target error, against passes."""

from typing import Unpack

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from evoann.comparison.contests import Choice, Contest, pick_contest
from evoann.comparison.plots import panels
from evoann.comparison.plots.curves import drawn_learners
from evoann.comparison.plots.looks import line_looks
from evoann.comparison.targets import choose_target, costs_to_reach
from evoann.errors import InputError
from evoann.study.record import StudyRecord


def plot_cost_to_target(
    record: StudyRecord,
    *,
    ax: Axes | None = None,
    target: float | None = None,
    **choice: Unpack[Choice],
) -> Figure:
    """`target` is a training MSE. By default it is one that three quarters of the picked networks
    reach, or on a truth table, getting every row right."""
    contest = pick_contest(record, **choice)
    if contest.traced.empty:
        raise InputError(f"No learner on {contest.title} has an error curve.")
    return panels.ready(draw_cost_to_target(contest, choose_target(contest, target), ax), ax)


def draw_cost_to_target(contest: Contest, target: float | None, ax: Axes | None = None) -> Figure:
    looks, groups = line_looks(contest.record), drawn_learners(contest)
    figure, ax = panels.line_panel({label: looks[label] for label in groups}, ax)
    costs = {label: costs_to_reach(contest, trials, target) for label, trials in groups.items()}
    end = max(contest.traced["cost"].max(), 2)
    start = max(np.fmin.reduce([end / 5, *np.concatenate(list(costs.values()))]), 1) / 1.5
    for label, spent in costs.items():
        reached = np.sort(spent[~np.isnan(spent)]).clip(min=start)
        shares = np.arange(len(reached) + 1) / len(spent)
        ax.step([start, *reached, end], [*shares, shares[-1]], where="post", **looks[label])
    ax.set(xlim=(start, end * 1.1), ylim=(-0.03, 1.03))
    panels.log_scale(ax, "x")
    panels.linear_ticks(ax.yaxis, share=True)
    title = (
        "Every row right"
        if target is None
        else f"Training MSE of {panels.tick_text(target)} reached"
    )
    panels.name_panel(ax, contest, title, "Passes over the training rows", "Share of trials")
    return figure
