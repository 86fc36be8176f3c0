"""What NEAT has grown: its champion, its species over time, and error against size."""

import io
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch

from evoann.comparison.contests import Contest
from evoann.comparison.plots import panels
from evoann.comparison.plots.looks import line_looks
from evoann.errors import InputError
from evoann.network.circuit import Circuit
from evoann.plotting.style import INK, MUTED, PALETTE, log_scale, plain_text
from evoann.plotting.text import capitalised, counted
from evoann.storage.loading import load_model
from evoann.study.record import choose_trial

_MOST_LINKS, _MOST_NAMES = 200, 24
_SIGNS = {"positive": {"color": "#0072b2"}, "negative": {"color": "#d55e00"}}


def grown_trials(contest: Contest) -> pd.DataFrame:
    trials = contest.traced
    sizes = (trace.get("links", np.nan) for trace in contest.traces(trials))
    return trials[np.array([np.isfinite(x).any() for x in sizes], bool)]


def _grown(contest: Contest) -> pd.DataFrame:
    if (trials := grown_trials(contest)).empty:
        raise InputError(f"No network was grown on {contest.title}. Add the learner neat.")
    return trials


def _best_model(contest: Contest) -> Any:
    key = choose_trial(_grown(contest), {})["key"]
    return load_model(io.BytesIO(contest.record.model_file(key)))


def plot_champion(contest: Contest, *, ax: Axes | None = None) -> Figure:
    """The best network that NEAT grew."""
    model = _best_model(contest)
    circuit: Circuit = model.circuit if model.kind == "policy" else model.architecture
    names = [f"input {at + 1}" for at in range(circuit.n_inputs)]
    names = [*(model.coding.labels if model.kind == "network" else names), "bias"]
    strongest = np.argsort(-np.abs(model.genome))[:_MOST_LINKS]
    legend: Any = (
        _SIGNS | {"a step later": {"color": MUTED, "ls": ":"}} if circuit.recurrent else _SIGNS
    )
    figure, ax = panels.line_panel(legend, ax)
    places = _places(circuit, strongest)
    for link in strongest[::-1]:
        is_late, source = divmod(circuit.sources[link], circuit.n_slots)
        weight = model.genome[link]
        start, end = places[source], places[circuit.targets[link]]
        look: Any = _SIGNS["positive" if weight > 0 else "negative"] | {
            "ls": ":" if is_late else "-"
        }
        look["lw"] = 0.4 + 2.2 * abs(weight) / np.abs(model.genome).max()
        if start == end:
            ax.plot(
                start[0], start[1] + 0.04, "o", ms=14, mfc="none", mec=look["color"], mew=look["lw"]
            )
        else:
            bend = f"arc3,rad={0.25 if is_late else 0.06}"
            ax.add_patch(
                FancyArrowPatch(start, end, arrowstyle="-", connectionstyle=bend, alpha=0.8, **look)
            )
    inputs = [slot for slot in places if slot <= circuit.n_inputs]
    for slot, (x, y) in places.items():
        ax.plot(x, y, "o", ms=4 if slot in inputs else 9, mfc="white", mec=INK, zorder=3)
        if slot in inputs and len(inputs) <= _MOST_NAMES:
            ax.text(
                x - 0.03, y, plain_text(names[slot], 16), ha="right", va="center", size=7, c=MUTED
            )
    ax.set(xlim=(-0.2, 1.05), ylim=(0, 1))
    ax.set_axis_off()
    size = f"{counted(circuit.n_hidden, 'hidden node')}, {counted(circuit.n_genes, 'link')}"
    panels.name_panel(ax, contest, f"Champion: {size}")
    return figure


def _places(circuit: Circuit, links: np.ndarray) -> dict[int, tuple[float, float]]:
    """Each node lies one column after the furthest of its sources."""
    depths = np.arange(circuit.n_slots) > circuit.n_inputs
    depths = depths.astype(int)
    for source, target in zip(circuit.sources, circuit.targets, strict=True):
        if source < circuit.n_slots:
            depths[target] = max(depths[target], depths[source] + 1)
    depths[-circuit.n_outputs :] = depths[: -circuit.n_outputs].max() + 1
    shown = np.union1d(circuit.sources[links] % circuit.n_slots, circuit.targets[links])
    return {
        int(slot): (
            depth / depths.max(),
            1 - (at + 0.5 + 0.2 * (depth % 3 - 1) * bool(depth)) / len(column),
        )
        for depth in np.unique(depths[shown])
        for column in [shown[depths[shown] == depth]]
        for at, slot in enumerate(column)
    }


def plot_species(contest: Contest, *, ax: Axes | None = None) -> Figure:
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
    panels.name_panel(ax, contest, "Species", "Generation", "Genomes")
    return figure


def plot_sizes(contest: Contest, *, ax: Axes | None = None) -> Figure:
    """Each trial's loss against its number of links."""
    looks, info = line_looks(contest.record), contest.info
    grown, groups = _grown(contest), contest.by_learner(contest.traced)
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
    panels.name_panel(
        ax,
        contest,
        f"{capitalised(info.loss)} against size",
        "Links",
        capitalised(contest.judged_name),
    )
    return figure
