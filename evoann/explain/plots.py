"""Plots of the attributes' influence on a network, and of its error as it is pruned."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from evoann.data.targets import TargetCoding
from evoann.errors import unknown_name
from evoann.plotting.style import (
    INK,
    MUTED,
    PALETTE,
    Plot,
    colours,
    label_axes,
    label_rows,
    log_scale,
    new_figure,
    plain_text,
    style_axes,
)

_MOST_BARS, _MOST_LINES = 15, 10
_ERROR_TITLES = {"train_loss": "Training", "validation_error": "Validation", "test_error": "Test"}


def plot_sensitivity(table: pd.DataFrame, targets: TargetCoding, ax: Axes | None) -> Figure:
    effects, unit = table["effect"], "range of the class probability"
    if targets.task == "regression":
        unit = f"range of {targets.names[0]}"
    if len(targets.scale) > 1:  # Several targets share no unit, so each is divided by its scale.
        effects = effects / table["output"].map(
            dict(zip(targets.names, targets.scale, strict=True))
        )
        unit = "range of the scaled output"
    return _bars(table["attribute"], effects, None, "Sensitivity around the average row", unit, ax)


def plot_importance(table: pd.DataFrame, targets: TargetCoding, ax: Axes | None) -> Figure:
    unit = f"fall in {_score_name(targets)} when shuffled"
    title = "Permutation importance"
    return _bars(table["attribute"], table["importance"], table["deviation"], title, unit, ax)


def plot_responses(
    curves: dict[str, pd.DataFrame], averages: pd.Series, targets: TargetCoding
) -> Figure:
    """A panel for each attribute's curves, with a dotted line at the attribute's average."""
    across = min(len(curves), 3)
    down = -(-len(curves) // across)
    figure = Plot((0.9 + 3.0 * across, 0.3 + 2.4 * down), facecolor="white", layout="constrained")
    axes = figure.subplots(down, across, sharey=True, squeeze=False).ravel()
    shown = next(iter(curves.values())).columns[:_MOST_LINES]
    for place, (ax, (name, curve)) in enumerate(zip(axes, curves.items(), strict=False)):
        style_axes(ax)
        _draw_response(ax, curve[shown], averages[name])
        unit = str(shown[0]) if len(shown) == 1 else "prediction"
        if targets.task == "classification":
            unit = f"probability of {unit}" if len(shown) == 1 else "probability"
            ax.set_ylim(-0.03, 1.03)
        label_axes(ax, x=name, y="" if place % across else f"mean {unit}")
    for ax in axes[len(curves) :]:
        ax.remove()
    if len(shown) > 1:
        handles = axes[0].get_legend_handles_labels()
        figure.legend(*handles, loc="outside upper left", ncols=5, frameon=False, fontsize=9)
    return figure


def plot_pruning(
    methods: dict[str, pd.DataFrame], error: str, targets: TargetCoding, ax: Axes | None
) -> Figure:
    """A line of `error` against links for each method's steps. A ring marks the network kept."""
    if error not in _ERROR_TITLES:
        raise unknown_name("error", error, _ERROR_TITLES)
    figure, ax = new_figure(ax=ax)
    for (name, all_steps), colour in zip(methods.items(), PALETTE, strict=False):
        steps = all_steps[all_steps["links"] > 0]
        ax.plot(steps["links"], steps[error], "o-", c=colour, ms=3, lw=1.3, label=plain_text(name))
        kept = steps[steps["holds"]].tail(1)
        ax.plot(kept["links"], kept[error], "o", mec=colour, mfc="none", ms=11, mew=1.4)
    unit = "loss" if error == "train_loss" else f"1 - {_score_name(targets)}"
    label_axes(ax, f"{_ERROR_TITLES[error]} error against links", "links", unit)
    log_scale(ax, "x")
    ax.set_ylim(bottom=-0.02 * ax.get_ylim()[1])
    ax.grid(axis="y")
    ax.legend(frameon=False, fontsize=9)
    return figure


def _score_name(targets: TargetCoding) -> str:
    return "R²" if targets.task == "regression" else "balanced accuracy"


def _bars(
    names: pd.Series,
    values: pd.Series,
    spreads: pd.Series | None,
    title: str,
    unit: str,
    ax: Axes | None,
) -> Figure:
    count = min(len(names), _MOST_BARS)
    figure, ax = new_figure((4.8, max(2.0, 1.0 + 0.22 * count)), ax)
    errors = None if spreads is None else spreads[:count]
    whiskers = {"ecolor": INK, "elinewidth": 0.9}
    ax.barh(range(count), values[:count], 0.66, xerr=errors, color=PALETTE[0], error_kw=whiskers)
    label_rows(ax, [plain_text(name, 26) for name in names[:count]])
    ax.xaxis.set_major_locator(MaxNLocator(5))
    ax.grid(axis="x")
    label_axes(ax, title, unit)
    return figure


def _draw_response(ax: Axes, curve: pd.DataFrame, average: Any) -> None:
    ordered = curve.index.dtype.kind in "iufM"
    places = curve.index if ordered else np.arange(len(curve))
    for (name, values), colour in zip(curve.items(), colours(curve.shape[1]), strict=True):
        style = "o" if not ordered else "o-" if len(curve) <= 12 else "-"
        ax.plot(
            places, values.to_numpy(), style, c=colour, ms=4, lw=1.6, label=plain_text(name, 24)
        )
    if not ordered:
        names = [plain_text(level, 14) for level in curve.index]
        slant: Any = {"rotation": 45, "ha": "right"} if sum(map(len, names)) > 26 else {}
        ax.set_xticks(places, names, fontsize=8, **slant)
        ax.set_xlim(-0.5, len(curve) - 0.5)
        average = list(curve.index).index(average) if average in list(curve.index) else None
    elif curve.index.dtype.kind == "M":
        ax.tick_params(axis="x", labelrotation=45)
    else:
        ax.xaxis.set_major_locator(MaxNLocator(4))
    if pd.notna(average):
        ax.axvline(average, color=MUTED, lw=0.8, ls=":")
    ax.grid(axis="y")
