"""The rows on which clusters are judged: a sample, cleared of gaps that mean nothing."""

from typing import NamedTuple

import numpy as np

from evoann.som.start import FIXED_SEED, spread_rows

_MOST_ROWS = 4_096
_ROWS_FOR_STEPS = 500


class Sample(NamedTuple):
    rows: np.ndarray
    """float32 (rows, width), with no missing cell."""
    blurred: np.ndarray
    """The same rows, with each discrete value spread over its step, and scant columns zeroed."""


def draw_sample(
    rows: np.ndarray, winners: np.ndarray, weights: np.ndarray, category_steps: np.ndarray
) -> Sample:
    """`category_steps` (width,) is the height of a one-hot input, and 0 for a number."""
    random = np.random.default_rng(FIXED_SEED)
    chosen = spread_rows(len(rows), _MOST_ROWS)
    sample = rows.take(chosen, axis=0)
    trusted = np.ones(rows.shape[1], np.float32)
    if np.isnan(sample).any():
        sample, trusted[:] = _completed(sample, winners[chosen], weights, random)
    sample = _without_copies(sample)
    # Any column of levels or whole numbers has empty gaps. Noise as wide as the step fills them
    # exactly, so that only gaps which several columns agree on are left.
    steps = np.where(category_steps > 0, 2 * category_steps, _number_steps(sample))
    noise = random.random(sample.shape, np.float32) - np.float32(0.5)
    return Sample(sample, (sample + noise * steps.astype(np.float32)) * trusted)


def _completed(
    rows: np.ndarray, winners: np.ndarray, weights: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The more complete rows, with each missing cell borrowed from a row of the same node.

    The node's own weight would pile rows up at the nodes, and leave valleys between them. Where
    few rows can lend, that is what happens: the second result marks the columns that escaped it.
    """
    gaps = np.isnan(rows).sum(axis=1)
    kept = gaps <= max(np.quantile(gaps, 0.4), rows.shape[1] // 4)
    rows, winners = rows[kept], winners[kept]
    order = np.lexsort((random.random(len(rows)), winners))
    trusted = np.isnan(rows).mean(axis=0) < 0.6
    for j in np.flatnonzero(np.isnan(rows).any(axis=0)):
        missing = np.isnan(rows[:, j])
        donors, nodes = order[~missing[order]], winners[missing]
        start, stop = (np.searchsorted(winners[donors], nodes, side) for side in ("left", "right"))
        drawn = start + (random.random(len(nodes)) * (stop - start)).astype(int)
        borrowed = np.append(rows[donors, j], 0)[drawn]
        rows[missing, j] = np.where(stop > start, borrowed, weights[nodes, j])
        trusted[j] &= np.count_nonzero(stop == start) < len(rows) / 4
    return rows, trusted


def _without_copies(rows: np.ndarray) -> np.ndarray:
    """Equal rows of continuous measurements are one observation, copied. Discrete ones are not."""
    mixture = np.cos(np.arange(1, rows.shape[1] + 1))
    keys = np.einsum("ij,j->i", rows, mixture)
    if not 20 <= np.count_nonzero(np.diff(np.sort(keys))) + 1 < len(rows):
        return rows
    distinct = rows[np.sort(np.unique(keys, return_index=True)[1])]
    most_values = (np.diff(np.sort(distinct, axis=0), axis=0) > 0).sum(axis=0).max() + 1
    return distinct if most_values > len(distinct) / 2 else rows


def _number_steps(rows: np.ndarray) -> np.ndarray:
    """Each column's median gap between neighbouring distinct values."""
    values = np.sort(rows[:: -(-len(rows) // _ROWS_FOR_STEPS)].T)
    gaps = np.sort(np.diff(values, prepend=values[:, :1]))
    middle = gaps.shape[1] - 1 - (gaps > 0).sum(axis=1) // 2
    return gaps[np.arange(len(gaps)), middle]
