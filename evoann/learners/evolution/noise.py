"""Pre-drawn Gaussian noise. A slice at a random offset costs far less than fresh numbers."""

from functools import lru_cache

import numpy as np


def noise_table(n_genes: int) -> np.ndarray:
    """Standard normal values: at least eight times as many as genes, and the same in every run."""
    return _table(max(2**16, 1 << (8 * n_genes).bit_length()))


@lru_cache(maxsize=4)
def _table(size: int) -> np.ndarray:
    half = np.random.default_rng(size).standard_normal(size // 2, np.float32)
    # Each value comes with its negative, so the table's mean is exactly 0 and causes no drift.
    return np.concatenate([half, -half])
