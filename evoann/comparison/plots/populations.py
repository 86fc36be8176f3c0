"""What happens inside a population: its fitness and diversity, and what NEAT grows."""

import io
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from evoann.comparison.contests import Contest
from evoann.comparison.plots.curves import marks_of, quartiles, values_at
from evoann.comparison.plots.looks import (
    axis_name,
    drawn_learners,
    line_looks,
    log_axis,
    loss_axis,
    name_panel,
)
from evoann.errors import InputError
from evoann.explain.diagram import plot_network
from evoann.plotting import panels
from evoann.plotting.style import PALETTE, log_scale
from evoann.plotting.text import capitalised
from evoann.storage.loading import load_model
from evoann.study.record import choose_trial

_LEAST_SPREAD = 1e-9


def populations(contest: Contest, column: str) -> dict[str, pd.DataFrame]:
    """The trials of each learner that recorded `column`."""
    return {
        label: trials
        for label, trials in contest.by_learner(contest.trained).items()
        if (np.abs(_median(contest, trials, column)) > 0).any()
    }


def draw_generations(
    contest: Contest, learner: str | None = None, ax: Axes | None = None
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
    is_last = (
        np.diff(steps, append=np.inf) > 0
    )  # Several recorded costs can fall within one generation.
    for name, look in legend.items():
        ax.plot(steps[is_last], info.loss_sign * losses[name][is_last], **look)
    log_scale(ax, "x")
    loss_axis(ax, contest, np.nanmin(losses["best"]), np.nanmax(list(losses.values())))
    name_panel(ax, contest, f"Fitness of {learner}", "Generation", capitalised(info.loss))
    return figure


def draw_diversity(contest: Contest, ax: Axes | None = None) -> Figure:
    """How far apart each learner's genomes are, against cost."""
    looks, drawn = line_looks(contest.record), drawn_learners(contest)
    groups = _required(contest, "diversity")
    groups = {label: trials for label, trials in groups.items() if label in drawn} or groups
    figure, ax = panels.line_panel({label: looks[label] for label in groups}, ax)
    for label, trials in groups.items():
        spread = _median(contest, trials, "diversity").clip(_LEAST_SPREAD)
        ax.plot(marks_of(contest, trials), spread, **looks[label])
    log_scale(ax, "x")
    log_axis(ax, *ax.dataLim.intervaly)
    name_panel(ax, contest, "Diversity", axis_name([contest], "cost"), "Spread of genes")
    return figure


def _median(contest: Contest, trials: pd.DataFrame, column: str) -> np.ndarray:
    values = values_at(contest.traces(trials), column, "cost", marks_of(contest, trials))
    return quartiles(values)[1]


def _required(contest: Contest, column: str) -> dict[str, pd.DataFrame]:
    if found := populations(contest, column):
        return found
    raise InputError(f"No learner on {contest.title} keeps a population. Add one, such as ga.")


def _grown(contest: Contest) -> pd.DataFrame:
    trials = contest.trained
    sizes = (trace.get("links", np.nan) for trace in contest.traces(trials))
    if (trials := trials[np.array([np.isfinite(x).any() for x in sizes], bool)]).empty:
        raise InputError(f"No network was grown on {contest.title}. Add the learner neat.")
    return trials


def _best_model(contest: Contest) -> Any:
    key = choose_trial(_grown(contest), {})["key"]
    return load_model(io.BytesIO(contest.record.model_file(key)))


def draw_champion(contest: Contest, ax: Axes | None = None) -> Figure:
    """The best network that NEAT grew."""
    return plot_network(_best_model(contest), ax=ax)


def draw_species(contest: Contest, ax: Axes | None = None) -> Figure:
    """The size of each species, by generation, in the run that grew the champion."""
    census = pd.DataFrame(_best_model(contest).species, columns=["generation", "species", "size"])
    sizes = census.pivot(index="generation", columns="species", values="size").fillna(0)
    figure, ax = panels.line_panel({}, ax)
    tops = sizes.cumsum(axis=1)
    for place, name in enumerate(sizes):
        alive = np.flatnonzero(sizes[name])
        rows = slice(max(alive[0] - 1, 0), alive[-1] + 2)
        top, size = tops[name].iloc[rows], sizes[name].iloc[rows]
        ax.fill_between(top.index, top - size, top, color=PALETTE[place % len(PALETTE)], lw=0)
    ax.margins(0)
    name_panel(ax, contest, "Species", "Generation", "Genomes")
    return figure


def draw_sizes(contest: Contest, ax: Axes | None = None) -> Figure:
    """Each trial's loss against its number of links."""
    looks, info = line_looks(contest.record), contest.info
    grown, groups = _grown(contest), contest.by_learner(contest.trained)
    figure, ax = panels.line_panel(
        {x: looks[x] | {"marker": "o", "linestyle": ""} for x in groups}, ax
    )
    for trace, label in zip(contest.traces(grown), grown["learner"], strict=True):
        losses = info.loss_sign * trace[contest.judged_loss]
        ax.plot(trace["links"], losses, color=looks[label]["color"], lw=0.7, alpha=0.35)
    for label, trials in groups.items():
        losses = info.loss_sign * trials[contest.judged_loss]
        ax.plot(trials["n_genes"], losses, "o", ms=5, mec="white", color=looks[label]["color"])
    log_scale(ax, "x")
    name_panel(
        ax,
        contest,
        f"{capitalised(info.loss)} against size",
        "Links",
        capitalised(contest.judged_name),
    )
    return figure
