"""One colour and one line for each learner, the same in every plot of a study."""

from itertools import cycle
from typing import Any

from evoann.plotting.style import PALETTE
from evoann.study.record import StudyRecord

MOST_LINES = len(PALETTE)

# Evolution is warm and gradients are cool. A method's first variant always takes its colour.
_USUAL = {"ga": "#d55e00", "es": "#882255", "backprop": "#009e73", "adam": "#0072b2"} | {
    "last-value": "#98a1ad",
    "autoregression": "#aa4499",
}
# These look much like ga's or backprop's colour, above all to the colour-blind, so they go last.
_NEAR_USUAL = ("#999933", "#44aa99", "#cc6677", "#117733")
_DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.5, 1, 1.5)))
_SOLID_LINES = 7  # More than this cannot be told apart by colour alone.


def learner_colours(record: StudyRecord) -> dict[str, str]:
    firsts = {label.partition("(")[0]: label for label in reversed(record.learners)}
    taken = {label: _USUAL[method] for method, label in firsts.items() if method in _USUAL}
    free = [colour for colour in PALETTE if colour not in taken.values()]
    spare = cycle(sorted(free, key=_NEAR_USUAL.__contains__))
    return {label: taken.get(label) or next(spare) for label in record.learners}


def line_looks(record: StudyRecord) -> dict[str, dict[str, Any]]:
    """Keyword arguments for `plot`, by learner."""
    return {
        label: {"color": colour, "linewidth": 1.6, "linestyle": _DASHES[place // _SOLID_LINES % 4]}
        for place, (label, colour) in enumerate(learner_colours(record).items())
    }
