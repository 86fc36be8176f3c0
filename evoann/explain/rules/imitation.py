"""Rules that imitate a teacher's predictions. The true classes are not used here.

Each column is divided into bins, the teacher labels the cells of the resulting grid, and rules
cover those cells. The teacher is a network, whose hidden activations may be rounded to levels.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Self

import numpy as np
import pandas as pd

from evoann.data.columns import NumberColumn, level_codes, level_text
from evoann.data.targets import TargetCoding
from evoann.explain.rules.covering import Box, GridCells, cover, label_cells
from evoann.explain.rules.ruleset import Attribute, Categories, Interval, Rule, RuleSet
from evoann.network import forward
from evoann.tables.model import NetworkModel

Teacher = Callable[[pd.DataFrame], np.ndarray]
"""Returns the class number of each row."""

_MADE_UP_ROWS = 4000
_LEAST_CLASS_SHARE = 0.05

_COUNTS = (2, 3, 4, 6, 8, 12, 16, 32)  # The numbers of levels that are tried for a hidden unit.
_AGREEMENT = 0.999  # The share of the predictions that rounding to levels must leave unchanged.


class NumberBins:
    """A bin for each interval between cuts, and one for missing values if training had any."""

    def __init__(self, column: NumberColumn, cuts: Iterable[float]) -> None:
        self.attribute = Attribute(column.name, column.kind, column.flag)
        self.cuts = sorted(set(cuts))
        self.ordered = len(self.cuts) + 1
        self.size = self.ordered + column.flag
        as_filled = int(np.searchsorted(self.cuts, column.fill, side="right"))
        self._missing_bin = self.ordered if column.flag else as_filled

    def locate(self, column: pd.Series) -> np.ndarray:
        values = self.attribute.read(column)
        bins = np.searchsorted(self.cuts, values, side="right")
        return np.where(np.isnan(values), self._missing_bin, bins)

    def condition(self, allowed: np.ndarray) -> Interval:
        run = np.flatnonzero(allowed[: self.ordered])
        edges = [None, *self.cuts, None]
        low, high = (edges[run[0]], edges[run[-1] + 1]) if run.size else (None, None)
        missing, date = bool(allowed[self._missing_bin]), self.attribute.kind == "date"
        return Interval(self.attribute.name, low, high, missing, bool(run.size), date)


class CategoryBins:
    """A bin for each level in `apart`, one for all others, and one for missing values if any."""

    ordered = 0

    def __init__(self, name: str, column: pd.Series, apart: Collection[str]) -> None:
        found = pd.Categorical(column).remove_unused_categories().categories.tolist()
        levels = tuple(x if isinstance(x, str | int | float) else str(x) for x in found)
        self.attribute = Attribute(name, "categorical", bool(column.hasnans), levels)
        keys = [text if text in apart else None for text in map(level_text, levels)]
        bins = {key: number for number, key in enumerate(dict.fromkeys(keys))}
        self._bin_of = {level_text(x): bins[key] for x, key in zip(levels, keys, strict=True)}
        self.size = len(bins) + column.hasnans

    def locate(self, column: pd.Series) -> np.ndarray:
        codes, found = level_codes(column)
        return np.array([*(self._bin_of.get(text, 0) for text in found), self.size - 1])[codes]

    def condition(self, allowed: np.ndarray) -> Categories:
        """The condition "in" or "not in", whichever lists fewer levels."""
        name, levels = self.attribute.name, self.attribute.levels
        passing = tuple(x for x in levels if allowed[self._bin_of[level_text(x)]])
        failing = tuple(x for x in levels if not allowed[self._bin_of[level_text(x)]])
        negated = len(failing) < len(passing)
        missing = bool(allowed[self.size - 1]) if self.attribute.had_missing else negated
        return Categories(name, failing if negated else passing, negated, missing)


Bins = NumberBins | CategoryBins


def imitate(
    inputs: pd.DataFrame,
    labels: np.ndarray,
    weights: np.ndarray,
    grid: Sequence[Bins],
    targets: TargetCoding,
    *,
    teacher: Teacher | None,
    price: float,
    max_rules: int,
    rng: np.random.Generator,
) -> RuleSet:
    """Cover the cells of `grid` with rules for the teacher's `labels` of `inputs`.

    If `teacher` is given, it also labels made-up rows, which reach cells that `inputs` leave empty.
    """
    if not grid:
        return RuleSet(
            (), Rule((), targets.labels[np.bincount(labels, weights).argmax()]), (), targets
        )
    real = _cells(inputs, labels, lifted(labels, weights, _LEAST_CLASS_SHARE), grid)
    cells = real
    if teacher is not None:
        # The made-up rows weigh as much as the chance that a new row falls in an empty cell. By
        # the Good-Turing estimate, that is the share of the rows that are alone in their cell.
        alone = np.unique(row_keys(_locate(inputs, grid)), return_counts=True)[1] == 1
        share = min((alone.sum() + 1) / len(inputs), 0.5)
        made_up = _recombined(inputs, weights, [bins.attribute.name for bins in grid], rng)
        even = np.full(len(made_up), 1 / len(made_up))
        cells = _joined(real, _cells(made_up, teacher(made_up), even, grid), share)
    boxes, default = cover(cells, price, max_rules, rng)
    rules = [_rule(box, grid, targets) for box in _needed(boxes, default, real)]
    used = {condition.column for rule in rules for condition in rule.conditions}
    attributes = tuple(bins.attribute for bins in grid if bins.attribute.name in used)
    return RuleSet(tuple(rules), Rule((), targets.labels[default]), attributes, targets)


def lifted(labels: np.ndarray, weights: np.ndarray, least: float) -> np.ndarray:
    """Weights that sum to 1, in which each class has at least about `least` / classes."""
    shares = np.bincount(labels, weights) / weights.sum()
    raised = weights * np.maximum(1, least / np.count_nonzero(shares) / shares[labels])
    return raised / raised.sum()


def row_keys(table: np.ndarray) -> np.ndarray:
    """A hash of each row of whole numbers. Sorting these is much quicker than sorting rows."""
    factors = np.random.default_rng(0).integers(2**63, size=table.shape[1], dtype=np.uint64)
    return table.astype(np.uint64) @ (2 * factors + 1)


def merge_rows(
    table: np.ndarray, labels: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Merge the rows that have equal cells and equal labels, and add up their weights."""
    keys = row_keys(np.column_stack([table, labels]))
    _, first, merged = np.unique(keys, return_index=True, return_inverse=True)
    return table[first], labels[first], np.bincount(merged, weights)


def _locate(inputs: pd.DataFrame, grid: Sequence[Bins]) -> np.ndarray:
    return np.column_stack([bins.locate(inputs[bins.attribute.name]) for bins in grid])


def _cells(
    inputs: pd.DataFrame, labels: np.ndarray, weights: np.ndarray, grid: Sequence[Bins]
) -> GridCells:
    bins, labels, weights = merge_rows(_locate(inputs, grid).astype(np.int16), labels, weights)
    layout = np.array([(column.size, column.ordered) for column in grid])
    return GridCells(bins, layout, labels, weights)


def _joined(real: GridCells, made_up: GridCells, share: float) -> GridCells:
    return real._replace(
        bins=np.vstack([real.bins, made_up.bins]),
        labels=np.append(real.labels, made_up.labels),
        weights=np.append(real.weights * (1 - share), made_up.weights * share),
    )


def _recombined(
    inputs: pd.DataFrame, weights: np.ndarray, names: list[str], rng: np.random.Generator
) -> pd.DataFrame:
    """Made-up rows: real ones, in which a few of the columns `names` come from other rows."""
    own, others = rng.choice(len(inputs), (2, _MADE_UP_ROWS), p=weights / weights.sum())
    made_up = inputs.take(own).reset_index(drop=True)
    for name in names:
        swapped = rng.random(len(own)) < np.clip(2 / len(names), 0.15, 0.5)
        made_up[name] = inputs[name].array[np.where(swapped, rng.permutation(others), own)]
    return made_up


def _needed(boxes: list[Box], default: int, real: GridCells) -> list[Box]:
    """Drop the boxes that change no real row's class. Sort neighbours of one class by size."""
    boxes = [box._replace(inside=box.inside[: len(real.labels)]) for box in boxes]
    boxes = [
        box
        for _, run in groupby(boxes, key=lambda box: box.label)
        for box in sorted(run, key=lambda box: -(real.weights @ box.inside))
    ]
    answers = label_cells(boxes, default, len(real.labels))
    for position in reversed(range(len(boxes))):
        rest = boxes[:position] + boxes[position + 1 :]
        if (label_cells(rest, default, len(answers)) == answers).all():
            return _needed(rest, default, real)
    return boxes


def _rule(box: Box, grid: Sequence[Bins], targets: TargetCoding) -> Rule:
    conditions = [
        bins.condition(allowed)
        for bins, allowed in zip(grid, box.allowed, strict=True)
        if not allowed.all()
    ]
    return Rule(tuple(conditions), targets.labels[box.label])


@dataclass(frozen=True)
class DiscreteNetwork:
    """A network of one hidden layer, whose units each take the nearest of a few levels."""

    network: NetworkModel
    levels: tuple[np.ndarray | None, ...]
    """The levels of each hidden unit, or None for a unit that is not rounded."""

    @classmethod
    def fit(cls, network: NetworkModel, inputs: pd.DataFrame) -> Self:
        """Give each unit in turn the fewest levels that keep the predictions on `inputs`."""
        discrete = cls(network, (None,) * network.architecture.hidden[0])
        hidden = discrete._hidden(inputs)
        answers = discrete._decide(hidden)
        for unit, values in enumerate(hidden.T):
            for levels in (*(_clusters(values, count) for count in _COUNTS), np.unique(values)):
                changed = (*discrete.levels[:unit], levels, *discrete.levels[unit + 1 :])
                discrete = replace(discrete, levels=changed)
                if np.mean(discrete._decide(hidden) == answers) >= _AGREEMENT:
                    break
        return discrete

    def classify(self, inputs: pd.DataFrame) -> np.ndarray:
        """Each row's class number."""
        return self._decide(self._hidden(inputs))

    def _hidden(self, inputs: pd.DataFrame) -> np.ndarray:
        network = self.network
        coded = network.coding.transform(inputs)
        return forward.hidden_outputs(network.architecture, network.genome, coded)[0]

    def _decide(self, hidden: np.ndarray) -> np.ndarray:
        hidden, shape = hidden.copy(), self.network.architecture
        for values, levels in zip(hidden.T, self.levels, strict=True):
            if levels is not None:
                values[:] = levels[_nearest(levels, values)]
        top = replace(shape, n_inputs=shape.hidden[0], hidden=())
        outputs = forward.outputs(top, self.network.genome[shape.layers[1].start :], hidden)
        return self.network.targets.probabilities(outputs).argmax(axis=1)


def _nearest(levels: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.searchsorted((levels[:-1] + levels[1:]) / 2, values)


def _clusters(values: np.ndarray, count: int) -> np.ndarray:
    """At most `count` levels, by one-dimensional k-means from an evenly spaced start."""
    levels = np.linspace(values.min(), values.max(), count)
    for _ in range(4):
        members = _nearest(levels, values)
        sizes = np.bincount(members)
        levels = np.bincount(members, values)[sizes > 0] / sizes[sizes > 0]
    return levels
