"""What all plots of a study share: each learner's colour and line, titles, and the loss axis."""

import math
from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb

from evoann.comparison.contests import Contest
from evoann.plotting.panels import text_width
from evoann.plotting.style import (
    INK,
    MUTED,
    PALETTE,
    axes_size,
    label_axes,
    linear_ticks,
    log_scale,
    plain_text,
)
from evoann.plotting.text import capitalised
from evoann.study.record import StudyRecord

MOST_LINES = len(PALETTE)
LEVEL_LINE: dict[str, Any] = {"color": INK, "lw": 0.8, "linestyle": (0, (4, 3)), "zorder": 1.5}
FAMILY_COLOURS = {"evolution": "#d55e00", "gradient": "#0072b2"}

# Evolution has warm colours, and gradients have cool ones.
_USUAL = {
    "ga-classic": "#e69f00",
    "ga": "#d55e00",
    "es": "#882255",
    "backprop": "#009e73",
    "adam": "#0072b2",
    "ppo": "#0072b2",
    "sac": "#009e73",
    "lbfgs": "#56b4e9",
    "de": "#999933",
    "idle-policy": "#555555",
    "last-value": "#98a1ad",
    "random-policy": "#98a1ad",
    "cma": "#e6a0c4",
    "neat": "#7f4f24",
}
# These are used last, because the colour-blind confuse them with ga's or backprop's colour.
_NEAR_USUAL = ("#999933", "#44aa99", "#cc6677", "#117733")
_DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.5, 1, 1.5)))


def learner_colours(record: StudyRecord) -> dict[str, str]:
    return {label: look["color"] for label, look in line_looks(record).items()}


def line_looks(record: StudyRecord) -> dict[str, dict[str, Any]]:
    """Keyword arguments for `plot`, by learner. A method's variants differ in dash and tint."""
    variants: dict[str, list[str]] = {}
    for label in record.learners:
        variants.setdefault(record.methods.get(label, label), []).append(label)
    free = [x for x in PALETTE if x not in {_USUAL.get(method) for method in variants}]
    spare, looks = cycle(sorted(free, key=_NEAR_USUAL.__contains__)), {}
    for method, labels in variants.items():
        colour = np.array(to_rgb(_USUAL.get(method) or next(spare)))
        for place, label in enumerate(labels):
            tint = to_hex(tuple(colour + (1 - colour) * 0.55 * place / len(labels)))
            looks[label] = {"color": tint, "linewidth": 1.6, "linestyle": _DASHES[place % 4]}
    return {label: looks[label] for label in record.learners}


def drawn_learners(contest: Contest) -> dict[str, pd.DataFrame]:
    """Each learner's trials. If there are too many learners, each method's best variants."""
    trials = contest.trained
    groups = contest.by_learner(trials)
    if len(groups) <= MOST_LINES:
        return groups
    errors = trials.groupby(["method", "learner"])["final_train_loss"].median().sort_values()
    places = errors.groupby("method").rank(method="first")
    kept = places.nsmallest(MOST_LINES).index.get_level_values("learner")
    return {label: group for label, group in groups.items() if label in kept}


def legend_of(contests: Sequence[Contest]) -> dict[str, dict[str, Any]]:
    drawn = {label for contest in contests for label in drawn_learners(contest)}
    looks = line_looks(contests[0].record) if contests else {}
    return {label: look for label, look in looks.items() if label in drawn}


def axis_name(contests: Sequence[Contest], against: str) -> str:
    units = {contest.info.unit.many for contest in contests}
    cost = capitalised(units.pop()) if len(units) == 1 else "Cost"
    return {"cost": cost, "seconds": "CPU seconds", "step": "Generations or epochs"}[against]


def name_panel(ax: Axes, contest: Contest, title: str, x: str = "", y: str = "") -> None:
    """Label the axes, and say which contest they show if the study has several."""
    label_axes(ax, title, x, y)
    if len(contest.record.datasets) > 1 or contest.conditions:
        letters = int((axes_size(ax)[0] - text_width([title], 10.5) - 0.15) * 14)
        name = contest.title if len(contest.record.datasets) > 1 else contest.setting
        if letters >= 8:
            ax.set_title(plain_text(name, letters), loc="right", color=MUTED, size=8.5, pad=8, y=1)


def mark_level(ax: Axes, level: float, name: str) -> None:
    """Draw a vertical dashed line at a level, with its name at the top."""
    ax.axvline(level, **LEVEL_LINE)
    text: dict[str, Any] = {"textcoords": "offset points", "color": INK, "size": 8, "va": "top"}
    text["bbox"] = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1}
    ax.annotate(name, (level, 1), (3, -1), ax.get_xaxis_transform(), **text)


def log_axis(ax: Axes, low: float, high: float) -> None:
    """A logarithmic y axis that holds `low` and `high`, and begins at a round number."""
    high = max(high, low)
    spare = 1.02 * (high / low) ** 0.03
    power = 10.0 ** math.floor(math.log10(low))
    round_number = max(step * power for step in (1, 2, 5) if step * power <= low * (1 + 1e-9))
    ax.set_ylim(min(low / spare, round_number if high > 5 * low else low), high * spare)
    log_scale(ax, "y")


def loss_axis(ax: Axes, contest: Contest, lowest: float, highest: float) -> None:
    """A y axis for losses in this range. It is logarithmic unless losses can be negative."""
    if lowest < 0 or contest.info.loss_sign < 0:
        linear_ticks(ax.yaxis)
    else:  # An exact fit leaves by the bottom of the plot.
        log_axis(ax, max(lowest, contest.info.least_loss or 1e-30), highest)
