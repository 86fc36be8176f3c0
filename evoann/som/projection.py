"""Directions through a cloud of rows.

The products are written out, since BLAS may add in an order that depends on its threads.
"""

import numpy as np

from evoann.compute.compiling import kernel, routine

_POWER_STEPS = 40


@kernel
def principal_axes(centred: np.ndarray) -> np.ndarray:
    """The top two directions by power iteration, each as long as its deviation: (2, width)."""
    n_rows, width = centred.shape
    columns = _transposed(centred)
    units, axes = np.zeros((2, width)), np.zeros((2, width))
    scores, image = np.empty(n_rows), np.empty(width)
    for k in range(min(width, 2)):
        unit = units[k]
        for j in range(width):
            unit[j] = np.cos((j + 1.0) * (k + 1.0))
        for _ in range(_POWER_STEPS):
            _combine(unit, columns, scores)
            _combine(scores, centred, image)
            _add(image, -k * _dot(image, units[0]), units[0])
            length = max(np.sqrt(_dot(image, image)), 1e-300)
            settled = abs(_dot(image, unit) / length - 1) < 1e-6
            for j in range(width):
                unit[j], axes[k, j] = image[j] / length, image[j] / np.sqrt(length) / n_rows**0.5
            if settled:
                break
    return axes


@routine
def _transposed(rows: np.ndarray) -> np.ndarray:
    columns = np.empty((rows.shape[1], len(rows)), rows.dtype)
    for i in range(len(rows)):
        for j in range(len(columns)):
            columns[j, i] = rows[i, j]
    return columns


@routine
def _combine(factors: np.ndarray, vectors: np.ndarray, out: np.ndarray) -> None:
    """out = factors @ vectors, four vectors at a time to spare loads and stores of `out`."""
    for j in range(len(out)):
        out[j] = 0
    whole = len(vectors) - len(vectors) % 4
    for i in range(0, whole, 4):
        a, b, c, d = factors[i], factors[i + 1], factors[i + 2], factors[i + 3]
        for j in range(len(out)):
            pair = a * vectors[i, j] + b * vectors[i + 1, j]
            out[j] += pair + (c * vectors[i + 2, j] + d * vectors[i + 3, j])
    for i in range(whole, len(vectors)):
        _add(out, factors[i], vectors[i])


@routine
def _add(total: np.ndarray, factor: float, vector: np.ndarray) -> None:
    for j in range(len(total)):
        total[j] += factor * vector[j]


@routine
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for j in range(len(a)):
        total += a[j] * b[j]
    return total
