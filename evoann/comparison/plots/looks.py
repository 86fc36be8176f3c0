"""One colour for each method and one line for each learner, the same in every plot of a study."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.colors import to_hex, to_rgb

from evoann.plotting.style import PALETTE
from evoann.study.record import StudyRecord

MOST_LINES = len(PALETTE)
FAMILY_COLOURS = {"evolution": "#d55e00", "gradient": "#0072b2"}

# Evolution is warm and gradients are cool.
_USUAL = {"ga-classic": "#e69f00", "ga": "#d55e00", "es": "#882255"} | {
    "backprop": "#009e73",
    "adam": "#0072b2",
    "ppo": "#0072b2",
    "sac": "#009e73",
    "last-value": "#98a1ad",
    "random-policy": "#98a1ad",
    "cma": "#e6a0c4",
    "neat": "#7f4f24",
}
# These look much like ga's or backprop's colour, above all to the colour-blind, so they go last.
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
