"""Covering labelled grid cells with a short, ordered list of boxes, by local search.

Each column is divided into bins, and a cell is one bin of each column. A box is the set of cells
that one rule's conditions allow, kept as a boolean (columns, bins) array. `layout` is
(columns, 2): each column's number of bins, and how many of its first bins are ordered. A box must
allow ordered bins as one unbroken run. A category's bins and the bin "missing" are not ordered.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from evoann.compute.compiling import kernel, routine

_STARTS = 8  # The wrongly labelled cells from which candidates for the next box are grown.
_STRICT = 8.0  # The factor on the weight of a box's errors, while nearly pure boxes are sought.
_SEED_COLUMNS = 6  # The most conditions that a candidate starts with.

# The length of a condition is 1, plus these for an interval's second bound and each extra category.
_SECOND_BOUND = 0.5
_FURTHER_CATEGORY = 0.25


class GridCells(NamedTuple):
    bins: np.ndarray  # (cells, columns), int16
    layout: np.ndarray  # (columns, 2), as described above
    labels: np.ndarray  # (cells,) class numbers
    weights: np.ndarray  # (cells,), summing to 1


class Box(NamedTuple):
    allowed: np.ndarray  # (columns, bins)
    label: int
    inside: np.ndarray  # (cells,)
    length: float


def cover(
    cells: GridCells, price: float, max_boxes: int, rng: np.random.Generator
) -> tuple[list[Box], int]:
    """Return the boxes and the default label. A cell gets the label of the first box that holds it.

    The search maximises the weight of the correctly labelled cells, minus `price` for each box and
    for each condition.
    """
    shares = np.bincount(cells.labels, cells.weights)
    commonest = [int(label) for label in np.argsort(-shares, kind="stable") if shares[label] > 0]
    if len(commonest) == 1:
        return [], commonest[0]
    plans = [(commonest[0], _STRICT), (commonest[0], 1.0)]
    if len(commonest) <= 3:
        plans += [(default, _STRICT) for default in commonest[1:]]
    found = []
    for default, caution in plans:
        covering = _Covering(cells, price, default)
        covering.extend(caution, max_boxes, rng)
        covering = covering.shortened()
        covering.extend(1.0, max_boxes, rng)
        found.append(covering.shortened())
    best = max(found, key=lambda covering: round(covering.value(), 9))
    return best.boxes, best.default


def label_cells(boxes: list[Box], default: int, n_cells: int) -> np.ndarray:
    labels = np.full(n_cells, default)
    for box in reversed(boxes):
        np.putmask(labels, box.inside, box.label)
    return labels


@dataclass
class _Covering:
    cells: GridCells
    price: float
    default: int
    boxes: list[Box] = field(default_factory=list)

    def value(self) -> float:
        right = self._labels(self.boxes) == self.cells.labels
        # A box with the default label is an exception to later boxes. That is harder to read, so
        # it costs as much as two more conditions.
        length = sum(1 + box.length + 2 * (box.label == self.default) for box in self.boxes)
        return self.cells.weights @ right - self.price * length

    def extend(self, caution: float, max_boxes: int, rng: np.random.Generator) -> None:
        """Add boxes, at the head or the tail of the list, while one gains more than it costs."""
        for _ in range(2 * max_boxes):
            wrong = self.cells.weights * (self._labels(self.boxes) != self.cells.labels)
            if len(self.boxes) >= max_boxes or wrong.sum() <= 2 * self.price:
                return
            seeds = rng.choice(len(wrong), _STARTS, p=wrong / wrong.sum())
            worth, position, box = max(
                (
                    self._grow(position, seed, number % 4, caution, rng)
                    for position in sorted({0, len(self.boxes)}, reverse=True)
                    for number, seed in enumerate(seeds)
                ),
                key=lambda candidate: round(candidate[0], 9),
            )
            if worth <= 0:
                return
            self.boxes.insert(position, box)
            self._polish(caution)

    def shortened(self) -> "_Covering":
        """Drop each box whose removal, after the others are refitted, raises the list's value."""
        self._polish(1.0)
        best = self
        for position in reversed(range(len(self.boxes))):
            trial = replace(best, boxes=best.boxes[:position] + best.boxes[position + 1 :])
            trial._polish(1.0)
            if trial.value() > best.value():
                best = trial
        return best

    def _labels(self, boxes: list[Box]) -> np.ndarray:
        return label_cells(boxes, self.default, len(self.cells.labels))

    def _gains(self, position: int, label: int) -> np.ndarray:
        """What each cell would gain from a new box with `label` at `position`."""
        truth = self.cells.labels
        right_now = self._labels(self.boxes[position:]) == truth
        gains = self.cells.weights * np.subtract(truth == label, right_now, dtype=float)
        for box in self.boxes[:position]:
            gains *= ~box.inside
        return gains

    def _fit(
        self, allowed: np.ndarray, label: int, gains: np.ndarray, cautions: list[float]
    ) -> tuple[float, Box]:
        bins, layout = self.cells.bins, self.cells.layout
        inside, length = fit_box(bins, gains, layout, self.price, np.array(cautions), allowed)
        worth = np.minimum(gains, gains * cautions[-1]) @ inside - self.price * (1 + length)
        return worth, Box(allowed, label, inside, length)

    def _grow(
        self, position: int, seed: int, style: int, caution: float, rng: np.random.Generator
    ) -> tuple[float, int, Box]:
        """Grow a box for the wrongly labelled cell `seed`.

        Styles 0 and 1 start wide, with at most one condition. Styles 2 and 3 start narrow, with
        the seed's own bins in several columns.
        """
        bins, layout, labels, _ = self.cells
        gains = self._gains(position, labels[seed])
        allowed = np.ones((len(layout), layout[:, 0].max()), bool)
        for column in rng.permutation(len(layout))[: (0, 1, _SEED_COLUMNS, _SEED_COLUMNS)[style]]:
            allowed[column, : layout[column, 0]] = False
            allowed[column, bins[seed, column]] = True
        if style < 2:
            balance = gains[gains > 0].sum() / np.abs(gains).sum(initial=1e-12)
            cautions = [balance, balance**0.5, 1.0, 3.0, caution]
        else:
            cautions = [_STRICT, caution]
        worth, box = self._fit(allowed, int(labels[seed]), gains, cautions)
        return worth, position, box

    def _polish(self, caution: float) -> None:
        """Refit each box given all the others, and drop those that cost more than they gain."""
        for position in reversed(range(len(self.boxes))):
            old = self.boxes.pop(position)
            gains = self._gains(position, old.label)
            worth, box = self._fit(old.allowed.copy(), old.label, gains, [caution])
            if worth > 0 and box.length:
                self.boxes.insert(position, box)
            elif worth > 0:  # It holds every cell, so it is the new default.
                self.boxes, self.default = self.boxes[:position], box.label


@routine
def _length(allowed: np.ndarray, size: int, ordered: int) -> float:
    """The length of one column's condition: 0 for no condition, and 1 for the simplest."""
    count = allowed[:size].sum()
    if count == size:
        return 0.0
    if ordered == 0:
        return 1.0 + _FURTHER_CATEGORY * max(min(count, size - count) - 1, 0)
    return 1.0 if allowed[0] or allowed[ordered - 1] else 1.0 + _SECOND_BOUND


@routine
def _best_run(totals: np.ndarray, ordered: int, price: float, allowed: np.ndarray) -> None:
    """Allow the run of ordered bins with the largest total. A tie goes to the widest run."""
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
    """Write a candidate condition to `allowed`.

    Kind 0 allows all bins, kind 1 those that gain, and kind 2 all but those that lose.
    """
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
    """Add one condition to `misses` (sign 1), or remove it (sign -1).

    Row 0 counts the conditions that each cell fails. Row 1 sums those conditions' column numbers,
    so for a cell that fails just one it names the column.
    """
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
    """Change `box` in place to maximise the sum of its cells' gains, minus `price` * its length.

    The search climbs once for each of `cautions`, with negative gains multiplied by that factor.
    A small first factor lets a wide box narrow down on a small region. Returns a mask of the
    cells inside the box, and the box's length.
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
