"""Whether a valley of low density lies between two neighbouring groups of rows.

The rows are projected on the direction that best tells the groups apart, and the histogram is
searched for a valley. No projection of a log-concave cloud, such as a Gaussian or a uniform box,
has one. Whole groups give the test its power, and ever smaller surroundings of the place where
they meet let it follow curved shapes. Groups are float32 (rows, width), out of `total` rows.
"""

import numpy as np

from evoann.som.competition import match
from evoann.som.histogram import deepest_valley
from evoann.som.projection import discriminant_places

_SIGNIFICANT, _TRACE = 2.5, -6.0
_WINDING_SIGNIFICANT = 5.0
_FEWEST_NEAR, _FEWEST_WINDING, _FEWEST_TO_REFIT = 12, 20, 30
_REDRAWS, _EM_STEPS = 3, 5
_BEND = 1.8
_OWN_SIDE = 0.6
"""A valley parts two groups only if this share of each lies on its own side."""


def has_straight_valley(first: np.ndarray, second: np.ndarray, total: int) -> bool:
    refits = 2 if min(len(first), len(second)) >= _FEWEST_TO_REFIT else 0
    return valley_evidence(first, second, total, refits) >= _SIGNIFICANT


def has_local_valley(
    first: np.ndarray, second: np.ndarray, meeting: np.ndarray, total: int
) -> bool:
    """Try ever smaller balls around `meeting` (width,)."""
    count, before = min(len(first), len(second)), len(first) + len(second)
    near = [squared_lengths(part - meeting) for part in (first, second)]
    ranked = [np.sort(squares) for squares in near]
    while count >= _FEWEST_NEAR:
        # One ball for both sides: two of different sizes would have a waist.
        reach = max(ranked[0][count - 1], ranked[1][count - 1])
        a, b = first[near[0] <= reach], second[near[1] <= reach]
        if len(a) + len(b) < 0.75 * before:
            if valley_evidence(a, b, total) >= _SIGNIFICANT:
                return True
            before = len(a) + len(b)
        count //= 2
    return False


def valley_evidence(first: np.ndarray, second: np.ndarray, total: int, refits: int = 0) -> float:
    """The evidence of a valley in one projection.

    Groups that are only roughly right tilt the direction. Each of `refits` fits it again to the
    halves of the projection before, if that showed a trace of a valley.
    """
    rows, n_first = np.concatenate([first, second]), len(first)
    places, best = discriminant_places(rows, n_first), -np.inf
    for left in range(refits, -1, -1):
        evidence, windows = deepest_valley(places, total)
        if evidence < _TRACE:
            break
        if evidence > max(best, 0):
            if _parts(places, n_first, windows) and not _is_bend(rows, places, windows):
                best = evidence
            if best >= _SIGNIFICANT:
                break
        upper = places > 0.5
        n_lower = len(rows) - int(np.count_nonzero(upper))
        unchanged = n_lower == n_first and upper[n_first:].all()
        if not left or unchanged or n_lower in (0, len(rows)):
            break
        places = _places(rows, upper)
    return best


def redraw_border(rows: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """Each row's likelier side under two Gaussians along the direction, from the sides `upper`."""
    for _ in range(_REDRAWS):
        places, chance = _places(rows, upper), upper.astype(float)
        for _ in range(_EM_STEPS):
            shares = np.array([1 - chance, chance]) + 1e-12
            counts = shares.sum(axis=1, keepdims=True)
            means = (shares * places).sum(axis=1, keepdims=True) / counts
            spreads = (shares * (places - means) ** 2).sum(axis=1, keepdims=True) / counts + 1e-6
            # Beyond the narrow Gaussian, the wide one would win again.
            between = places.clip(*means[:, 0])
            fits = np.log(counts / np.sqrt(spreads)) - (between - means) ** 2 / (2 * spreads)
            chance = 0.5 + 0.5 * np.tanh((fits[1] - fits[0]) / 2)
        if not 0 < np.count_nonzero(chance > 0.5) < len(rows):
            break
        upper = chance > 0.5
    return upper


def squared_lengths(vectors: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", vectors, vectors)


def _places(rows: np.ndarray, upper: np.ndarray) -> np.ndarray:
    order, places = np.argsort(upper, kind="stable"), np.empty(len(rows), np.float32)
    places[order] = discriminant_places(rows[order], len(rows) - int(np.count_nonzero(upper)))
    return places


def has_winding_gap(first: np.ndarray, second: np.ndarray, total: int) -> bool:
    """Whether a gap that no line follows parts the groups, as it does two spirals.

    A row's place is how much nearer it is to a row of its own group than to one of the other.
    """
    if min(len(first), len(second)) < _FEWEST_WINDING:
        return False
    margins = []
    for own, other in (first, second), (second, first):
        nearest = own[match(own, own, 2).nodes[:, 1]]
        margins.append(match(own, other).distances - np.linalg.norm(own - nearest, axis=1))
    # Both sides measure across the whole gap, which would count it twice.
    half_gap = max(np.quantile(np.concatenate(margins), 0.02), 0) / 2
    low, high = (np.quantile(part, 0.4) - half_gap for part in margins)
    if min(low, high) <= 0:
        return False
    places = np.concatenate([low + half_gap - margins[0], low - half_gap + margins[1]])
    evidence, _ = deepest_valley((places / (low + high)).astype(np.float32), total)
    return evidence >= _WINDING_SIGNIFICANT


def _parts(places: np.ndarray, n_first: int, windows: np.ndarray) -> bool:
    middle = (windows[1, 0] + windows[1, 1]) / 2
    sides = places[:n_first] <= middle, places[n_first:] > middle
    return all(np.count_nonzero(own) > _OWN_SIDE * len(own) for own in sides)


def _is_bend(rows: np.ndarray, places: np.ndarray, windows: np.ndarray) -> bool:
    """Whether the valley's rows pass to one side of the peaks, as on an arc or a ring.

    Such rows are thin in the projection only because they run along its direction.
    """

    def within(low: float, high: float) -> np.ndarray:
        return rows[(places >= low) & (places < high)]

    if len(middle := within(*windows[1])) < 5:
        return False
    left, right = within(*windows[0]), within(*windows[2])
    origin = left.mean(axis=0, dtype=np.float64)
    axis = right.mean(axis=0) - origin
    axis /= np.sqrt(np.square(axis).sum())

    def aside(part: np.ndarray) -> float:
        offsets = part - origin
        return np.median(squared_lengths(offsets) - np.einsum("ij,j->i", offsets, axis) ** 2)

    return aside(middle) > _BEND * max(aside(left), aside(right)) > 0
