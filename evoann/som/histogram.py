"""The search of a histogram for a stretch that is thinner than stretches on both sides of it."""

import numpy as np

from evoann.compute.compiling import kernel, routine

_BINS, _LOW, _SPAN = 48, -0.5, 2.0
_PEAK_WIDTHS = (1, 2, 4, 6, 9, 14)
_VALLEY_WIDTHS = (2, 4, 6, 9, 14, 22)
_SHALLOWEST = 0.85
"""A valley is thinner than this share of its lower peak, however many rows attest to it."""
_PLACE_PENALTY = 4.0
_NARROW_PENALTY = 2.0


@kernel
def deepest_valley(places: np.ndarray, total: int) -> tuple[float, np.ndarray]:
    """The evidence, and the bounds (3, 2) of the left peak, the valley and the right peak.

    The valley lies between 0 and 1. Evidence is a deviance, less a penalty for the number of such
    windows that a table of `total` rows offers to chance. Half a row is added to the valley, since
    the deviance overstates tiny counts.
    """
    below = np.zeros(_BINS + 1)
    for place in places:
        if _LOW <= place < _LOW + _SPAN:
            below[min(int((place - _LOW) / _SPAN * _BINS), _BINS - 1) + 1] += 1
    for at in range(_BINS):
        below[at + 1] += below[at]
    best, windows = -np.inf, np.full((3, 2), 0.5)
    for peak in _PEAK_WIDTHS:
        left, right = _fullest_windows(below, peak)
        for valley in _VALLEY_WIDTHS:
            start, height, floor = _thinnest_window(below, left, right, peak, valley)
            if start < 0 or 1.5 * valley < peak:
                continue
            evidence = _deviance(height, floor + 0.5, _SHALLOWEST * valley / peak)
            evidence -= _PLACE_PENALTY * np.log(total / (height * (2 + valley / peak)) + 1)
            evidence -= _NARROW_PENALTY * max(np.log(6 / peak), 0.0)
            if evidence > best:
                best, a, b = evidence, left[start], right[start + valley]
                for k, bound in enumerate((a, a + peak, start, start + valley, b, b + peak)):
                    windows[k // 2, k % 2] = _LOW + bound * _SPAN / _BINS
    return best, windows


@routine
def _thinnest_window(
    below: np.ndarray, left: np.ndarray, right: np.ndarray, peak: int, valley: int
) -> tuple[int, float, float]:
    """Where the best valley starts (-1 if nowhere), the rows of its lower peak, and its own."""
    found, depth = (-1, 0.0, 0.0), 0.0
    for at in range(max(peak, _BINS // 4), min(_BINS - peak, _BINS * 3 // 4) - valley + 1):
        a, b = left[at], right[at + valley]
        height = min(below[a + peak] - below[a], below[b + peak] - below[b])
        floor = below[at + valley] - below[at]
        high, low = height * valley, floor * peak
        if high > low and (high - low) ** 2 > depth * (high + low):
            found, depth = (at, height, floor), (high - low) ** 2 / (high + low)
    return found


@routine
def _deviance(peak: float, valley: float, odds: float) -> float:
    """The binomial deviance against `odds` rows in the valley for each in the peak."""
    if valley >= odds * peak:
        return 0.0
    expected = (peak + valley) / (1 + odds)
    return 2 * (peak * np.log(peak / expected) + valley * np.log(valley / (odds * expected)))


@routine
def _fullest_windows(below: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """For each bin's edge, where the fullest window to its left starts, and that to its right."""
    left, right = np.zeros(_BINS + 1, np.int64), np.full(_BINS + 1, _BINS - width)
    for at in range(1, _BINS - width + 1):
        held = left[at + width - 1]
        fuller = below[at + width] - below[at] >= below[held + width] - below[held]
        left[at + width] = at if fuller else held
    for at in range(_BINS - width - 1, -1, -1):
        held = right[at + 1]
        fuller = below[at + width] - below[at] >= below[held + width] - below[held]
        right[at] = at if fuller else held
    return left, right
