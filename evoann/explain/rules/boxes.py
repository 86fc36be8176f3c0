"""Compiled search for one box: the set of grid cells that a conjunction describes.

A cell names one bin per column. A box is a (columns, bins) array that says which bins it allows.
`layout` is (columns, 2): each column's number of bins, and how many of the first ones are ordered
and so must be allowed as one run. Categories have no ordered bins; "missing" is never ordered.
"""

import numpy as np

from evoann.compute.compiling import kernel, routine

_SECOND_BOUND = 0.5  # The length of a condition, in units of the simplest one.
_FURTHER_CATEGORY = 0.25


@routine
def _length(allowed: np.ndarray, size: int, ordered: int) -> float:
    """How long one column's condition is to read: 0 for none, 1 for the simplest."""
    count = allowed[:size].sum()
    if count == size:
        return 0.0
    if ordered == 0:
        return 1.0 + _FURTHER_CATEGORY * max(min(count, size - count) - 1, 0)
    return 1.0 if allowed[0] or allowed[ordered - 1] else 1.0 + _SECOND_BOUND


@routine
def _best_run(totals: np.ndarray, ordered: int, price: float, allowed: np.ndarray) -> None:
    """Allow the run of ordered bins with the largest total, the widest of equals."""
    best, first, last = 0.0, 0, 0
    lowest, lowest_at, running = 0.0, 0, 0.0
    for stop in range(1, ordered + 1):
        running += totals[stop - 1]
        inner = running - lowest - (price * _SECOND_BOUND if stop < ordered else 0.0)
        value, start = (running, 0) if running >= inner else (inner, lowest_at)
        if value >= best:
            best, first, last = value, start, stop
        if running < lowest:
            lowest, lowest_at = running, stop
    allowed[:ordered] = False
    allowed[first:last] = True


@routine
def _propose(
    totals: np.ndarray, size: int, ordered: int, price: float, kind: int, allowed: np.ndarray
) -> None:
    """Write a candidate condition: none, the bins that gain, or all but those that lose."""
    allowed[:size] = True
    if kind == 0:
        return
    margin = price * _FURTHER_CATEGORY * (1.0 if kind == 1 else -1.0)
    for index in range(ordered, size):
        allowed[index] = totals[index] > margin
    if ordered:
        _best_run(totals, ordered, price, allowed)


@routine
def _worth(totals: np.ndarray, allowed: np.ndarray, size: int, ordered: int, price: float) -> float:
    value = -price * _length(allowed, size, ordered)
    for index in range(size):
        if allowed[index]:
            value += totals[index]
    return value


@routine
def _count_misses(
    bins: np.ndarray, allowed: np.ndarray, column: int, sign: int, misses: np.ndarray
) -> None:
    """Keep, per cell, how many conditions it fails and the sum of their columns' numbers."""
    for cell in range(len(bins)):
        failed = sign * (1 - allowed[bins[cell]])
        misses[0, cell] += failed
        misses[1, cell] += failed * column


@routine
def _climb(
    cells: np.ndarray,
    gains: np.ndarray,
    layout: np.ndarray,
    price: float,
    box: np.ndarray,
    misses: np.ndarray,
) -> None:
    """Change the one condition that helps most, until none helps."""
    totals = np.empty(box.shape)
    trial, chosen = box[0].copy(), box[0].copy()
    while True:
        totals[:] = 0.0
        for cell in range(len(cells)):
            if misses[0, cell] == 0:
                for column in range(cells.shape[1]):
                    totals[column, cells[cell, column]] += gains[cell]
            elif misses[0, cell] == 1:
                totals[misses[1, cell], cells[cell, misses[1, cell]]] += gains[cell]
        best, changed = 1e-9, -1
        for column in range(len(box)):
            size, ordered = layout[column]
            present = _worth(totals[column], box[column], size, ordered, price)
            for kind in range(3):
                _propose(totals[column], size, ordered, price, kind, trial)
                rise = _worth(totals[column], trial, size, ordered, price) - present
                if rise > best:
                    best, changed = rise, column
                    chosen[:] = True
                    chosen[:size] = trial[:size]
        if changed < 0:
            return
        _count_misses(cells[:, changed], box[changed], changed, -1, misses)
        box[changed] = chosen
        _count_misses(cells[:, changed], box[changed], changed, 1, misses)


@kernel
def fit_box(
    cells: np.ndarray,
    gains: np.ndarray,
    layout: np.ndarray,
    price: float,
    cautions: np.ndarray,
    box: np.ndarray,
) -> tuple[np.ndarray, float]:
    """Improve `box` in place, for the sum of its cells' gains less `price` times its length.

    Losses count `cautions[0]` times in a first climb, `cautions[1]` times in the next, and so on.
    A bold start lets a box close in on a small region. Returns the cells inside, and the length.
    """
    misses = np.zeros((2, len(cells)), np.int32)
    for column in range(len(box)):
        if not box[column].all():
            _count_misses(cells[:, column], box[column], column, 1, misses)
    for caution in cautions:
        _climb(cells, np.where(gains < 0, gains * caution, gains), layout, price, box, misses)
    length = 0.0
    for column in range(len(box)):
        length += _length(box[column], layout[column, 0], layout[column, 1])
    return misses[0] == 0, length
