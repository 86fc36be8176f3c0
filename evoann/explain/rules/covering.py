"""Covering labelled grid cells with a short, ordered list of boxes."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from evoann.compute.compiling import kernel, routine

_STARTS = 8
_STRICT = 8.0  # How much more a wrong cell weighs while only near-pure boxes are wanted.
_SEED_COLUMNS = 6

_SECOND_BOUND = 0.5  # The length of a condition, in units of the simplest one.
_FURTHER_CATEGORY = 0.25


class GridCells(NamedTuple):
    bins: np.ndarray  # (cells, columns), int16
    layout: np.ndarray  # (columns, 2), as in `boxes`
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
    """Boxes, of which the first that holds a cell labels it, and the label of all other cells.

    The list maximises the weight labelled rightly, less `price` for each box and each condition.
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
        # An exception, a box with the default's own label, makes the later ones harder to read.
        length = sum(1 + box.length + 2 * (box.label == self.default) for box in self.boxes)
        return self.cells.weights @ right - self.price * length

    def extend(self, caution: float, max_boxes: int, rng: np.random.Generator) -> None:
        """Add boxes, at the head or the tail of the list, while one is worth its price."""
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
        """The list without those boxes whose work the others can take over."""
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
        """A box for a wrongly labelled cell: widened from it, or narrowed from everything."""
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
        """Refit each box given all the others, and drop those no longer worth their price."""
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
