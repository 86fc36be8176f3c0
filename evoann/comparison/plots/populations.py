"""What happens inside a population: its fitness by generation, and its diversity."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from evoann.comparison.contests import Contest
from evoann.comparison.plots import panels
from evoann.comparison.plots.curves import axis_name, drawn_learners, marks_of
from evoann.comparison.plots.looks import line_looks
from evoann.comparison.traces import bounded, quartiles, values_at
from evoann.errors import InputError
from evoann.plotting.style import PALETTE, log_scale
from evoann.plotting.text import capitalised


def populations(contest: Contest, column: str) -> dict[str, pd.DataFrame]:
    """The trials of each learner that recorded `column`."""
    return {
        label: trials
        for label, trials in contest.by_learner(contest.traced).items()
        if (np.abs(_median(contest, trials, column)) > 0).any()
    }


def plot_generations(
    contest: Contest, *, ax: Axes | None = None, learner: str | None = None
) -> Figure:
    """One learner's best, mean and worst fitness by generation, as medians over the repeats."""
    groups = _required(contest, "population_mean")
    learner = panels.chosen("learner with a population", learner, groups)
    legend: panels.Legend = {
        "best": {"color": PALETTE[0], "linewidth": 1.8, "zorder": 3},
        "mean": {"color": PALETTE[3], "linewidth": 1.4, "linestyle": (0, (4, 1.5))},
        "worst": {"color": PALETTE[7], "linewidth": 1.2, "linestyle": (0, (1, 1.2))},
    }
    figure, ax = panels.line_panel(legend, ax)
    trials, info = groups[learner], contest.info
    steps = _median(contest, trials, "step")
    losses = {name: _median(contest, trials, f"population_{name}") for name in legend}
    is_last = np.diff(steps, append=np.inf) > 0  # Several marks can fall within one generation.
    for name, look in legend.items():
        ax.plot(steps[is_last], info.loss_sign * losses[name][is_last], **look)
    log_scale(ax, "x")
    panels.loss_scale(ax, contest, np.nanmin(losses["best"]))
    panels.name_panel(ax, contest, f"Fitness of {learner}", "Generation", capitalised(info.loss))
    return figure


def plot_diversity(contest: Contest, *, ax: Axes | None = None) -> Figure:
    """How far apart each learner's genomes are, against cost."""
    looks, drawn = line_looks(contest.record), drawn_learners(contest)
    groups = _required(contest, "diversity")
    groups = {label: trials for label, trials in groups.items() if label in drawn} or groups
    figure, ax = panels.line_panel({label: looks[label] for label in groups}, ax)
    for label, trials in groups.items():
        spread = bounded(_median(contest, trials, "diversity"))
        ax.plot(marks_of(contest, trials), spread, **looks[label])
    log_scale(ax, "x")
    panels.error_scale(ax, 1e-9)
    panels.name_panel(ax, contest, "Diversity", axis_name([contest], "cost"), "Spread of genes")
    return figure


def _median(contest: Contest, trials: pd.DataFrame, column: str) -> np.ndarray:
    values = values_at(contest.traces(trials), column, "cost", marks_of(contest, trials))
    return quartiles(values)[1]


def _required(contest: Contest, column: str) -> dict[str, pd.DataFrame]:
    if found := populations(contest, column):
        return found
    raise InputError(f"No learner on {contest.title} keeps a population. Add one, such as ga.")
