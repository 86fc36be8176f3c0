"""Covering labelled grid cells with a short, ordered list of boxes."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from evoann.explain.rules.boxes import fit_box

_STARTS = 8
_STRICT = 8.0  # How much more a wrong cell weighs while only near-pure boxes are wanted.
_SEED_COLUMNS = 6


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
