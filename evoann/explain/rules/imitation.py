"""Rules that give a teacher's answers. The true classes play no part here."""

from collections.abc import Callable, Sequence
from itertools import groupby

import numpy as np
import pandas as pd

from evoann.data.targets import TargetCoding
from evoann.explain.rules.covering import Box, GridCells, cover, label_cells
from evoann.explain.rules.grid import Bins
from evoann.explain.rules.ruleset import Rule, RuleSet

Teacher = Callable[[pd.DataFrame], np.ndarray]
"""Gives each row's class number."""

_MADE_UP_ROWS = 4000
_LEAST_CLASS_SHARE = 0.05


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

    A `teacher` that can answer for any row is also asked about cells that `inputs` leave empty.
    """
    if not grid:
        return RuleSet(
            (), Rule((), targets.labels[np.bincount(labels, weights).argmax()]), (), targets
        )
    real = _cells(inputs, labels, lifted(labels, weights, _LEAST_CLASS_SHARE), grid)
    cells = real
    if teacher is not None:
        # Good and Turing: a new row falls in an empty cell about as often as an old one is alone.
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
    """Weights that sum to 1, with each class raised to about `least` of an equal share."""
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
    """The same three, with equal rows of one label merged and their weights added."""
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
    """Real rows in which a few of the named cells come from other rows."""
    own, others = rng.choice(len(inputs), (2, _MADE_UP_ROWS), p=weights / weights.sum())
    made_up = inputs.take(own).reset_index(drop=True)
    for name in names:
        swapped = rng.random(len(own)) < np.clip(2 / len(names), 0.15, 0.5)
        made_up[name] = inputs[name].array[np.where(swapped, rng.permutation(others), own)]
    return made_up


def _needed(boxes: list[Box], default: int, real: GridCells) -> list[Box]:
    """The boxes that change a real row's class, the largest first within a run of one class."""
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
