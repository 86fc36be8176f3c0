"""Bounded samples of rows that keep the rare classes."""

import numpy as np


def sample_classes(
    labels: np.ndarray, weights: np.ndarray | None, limit: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """About `limit` rows of some weight, and weights with which they stand for all the rows."""
    weights = np.ones(len(labels)) if weights is None else weights
    rows = np.flatnonzero(weights)
    if len(rows) <= limit:
        return rows, weights[rows]
    counts = np.bincount(labels[rows])
    wanted = np.maximum(counts * limit / len(rows), limit / 4 / np.count_nonzero(counts))
    chances = np.minimum(1, wanted[labels[rows]] / counts[labels[rows]])
    # A stream of its own: data that were generated from the same seed would steer the sample.
    kept = rng.spawn(1)[0].random(len(rows)) < chances
    return rows[kept], (weights[rows] / chances)[kept]
