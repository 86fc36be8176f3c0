"""Directions through a cloud of rows.

The products are written out, since BLAS may add in an order that depends on its threads.
"""

import numpy as np

from evoann.compute.compiling import kernel, routine

_FOLDS = 4
_STEPS = 3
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
            settled = abs(_dot(image, unit) / length - 1) < 1e-8
            for j in range(width):
                unit[j], axes[k, j] = image[j] / length, image[j] / np.sqrt(length) / n_rows**0.5
            if settled:
                break
    return axes


@kernel
def discriminant_places(rows: np.ndarray, n_first: int) -> np.ndarray:
    """Each row's place on Fisher's direction, with the first `n_first` rows around 0, the rest 1.

    The direction is fitted without the row's own fold: with many columns, one fitted on all rows
    would part any two sets.
    """
    n_rows = len(rows)
    centred = _normalised(rows)
    columns, places = _transposed(centred), np.empty(n_rows, np.float32)
    taught, targets = np.empty(n_rows, np.float32), np.empty(n_rows, np.float32)
    for fold in range(_FOLDS):
        for i in range(n_rows):
            taught[i] = i % _FOLDS != fold
            targets[i] = taught[i] * (-1 / n_first if i < n_first else 1 / (n_rows - n_first))
        fitted = _least_squares(centred, columns, targets, taught)
        low, high = fitted[:n_first].mean(), fitted[n_first:].mean()
        for i in range(fold, n_rows, _FOLDS):
            places[i] = (fitted[i] - low) / (high - low) if high > low else 0.5
    return places


@routine
def _least_squares(
    rows: np.ndarray, columns: np.ndarray, targets: np.ndarray, taught: np.ndarray
) -> np.ndarray:
    """Every row's value after a few conjugate-gradient steps, which regularise the fit too."""
    n_rows, width = rows.shape
    fitted, scores = np.zeros(n_rows, np.float32), np.empty(n_rows, np.float32)
    residual, image = np.empty(width, np.float32), np.empty(width, np.float32)
    kept = np.empty(n_rows, np.float32)
    _combine(targets, rows, residual)
    search, error = residual.copy(), _dot(residual, residual)
    for _ in range(min(_STEPS, width)):
        _combine(search, columns, scores)
        for i in range(n_rows):
            kept[i] = scores[i] * taught[i]
        curvature = _dot(kept, kept)
        if curvature < 1e-20:
            break
        _combine(kept, rows, image)
        _add(fitted, error / curvature, scores)
        _add(residual, -error / curvature, image)
        error, before = _dot(residual, residual), error
        for j in range(width):
            search[j] = residual[j] + error / before * search[j]
    return fitted


@routine
def _normalised(rows: np.ndarray) -> np.ndarray:
    """Centred, and brought to a size that float32 can square."""
    n_rows, width = rows.shape
    mean, centred = np.empty(width), np.empty((n_rows, width), np.float32)
    _combine(np.full(n_rows, 1 / n_rows), rows, mean)
    size = 1e-30
    for j in range(width):
        size = max(size, abs(rows[0, j] - mean[j]), abs(rows[-1, j] - mean[j]))
    gain = 1 / size
    for i in range(n_rows):
        for j in range(width):
            centred[i, j] = (rows[i, j] - mean[j]) * gain
    return centred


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
