"""Coded examples."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Rows:
    """`inputs` (n, n_inputs), `targets` (n, n_outputs) and optional `weights` (n,)."""

    inputs: np.ndarray
    targets: np.ndarray
    weights: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.inputs)
