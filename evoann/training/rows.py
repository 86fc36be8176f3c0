"""Coded rows, and the losses of a network's genomes on them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from evoann.compute.threads import task_board, thread_count
from evoann.errors import InputError
from evoann.network.architecture import Architecture
from evoann.network.forward import (
    DIFFERENTIABLE,
    Loss,
    kernel_matrix,
    output_losses,
    population_outputs,
    useful_threads,
)
from evoann.network.kernels.layers import NO_ORDER, plan_for
from evoann.network.kernels.scoring import population_losses


@dataclass(frozen=True)
class Rows:
    """`inputs` (n, n_inputs), `targets` (n, n_outputs) and optional `weights` (n,)."""

    inputs: np.ndarray
    targets: np.ndarray
    weights: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.inputs)


_NO_PAIRS = np.empty(0, np.float32)
_OUTPUTS_AT_ONCE = 2**22
# On fewer rows, a genome takes longer to reach another core's cache than to score.
_FEWEST_ROWS_TO_SHARE = 32


class Scorer:
    """Holds the rows as the kernels take them. Weights are scaled to a mean of one."""

    def __init__(self, network: Architecture, rows: Rows, n_jobs: int | None = 1) -> None:
        self.network, self.plan, self.threads = network, plan_for(network), thread_count(n_jobs)
        self.inputs = kernel_matrix(rows.inputs, network.n_inputs, "inputs")
        self.targets = kernel_matrix(rows.targets, network.n_outputs, "targets")
        self.n_rows = len(self.inputs)
        weights = np.ones(self.n_rows) if rows.weights is None else np.asarray(rows.weights, float)
        if not 0 < self.n_rows == len(self.targets) or weights.shape != (self.n_rows,):
            raise InputError(
                "Inputs, targets and weights need the same number of rows, and at least one."
            )
        if not (np.isfinite(self.inputs).all() and np.isfinite(self.targets).all()):
            raise InputError(
                "Coded inputs and targets must be finite. Fill or drop missing values."
            )
        if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
            raise InputError("Row weights must be finite and not negative, and not all zero.")
        self.weights = (weights / weights.mean()).astype(np.float32)

    def mean_of_sum(self, loss: Loss, n_rows: int) -> float:
        """The factor that turns a kernel's sum into a mean. MSE averages over outputs too."""
        return 1 / (n_rows * self.network.n_outputs if loss == "mse" else n_rows)

    def losses(
        self,
        genomes: np.ndarray,
        loss: Loss,
        batch: np.ndarray | None = None,
        weights: Any = None,
        mirrored: bool = False,
    ) -> np.ndarray:
        """(genomes,), on all rows or a `batch` of valid row numbers. A non-finite loss is +inf."""
        weights = self.weights if weights is None else weights
        if loss not in DIFFERENTIABLE:
            rows = slice(None) if batch is None else batch
            return self._losses_from_outputs(genomes, loss, rows, weights[rows])
        count, plan = len(genomes), self.plan
        order, size = (NO_ORDER, self.n_rows) if batch is None else (batch, len(batch))
        threads = useful_threads(self.threads, self.network, count * size)
        if size < _FEWEST_ROWS_TO_SHARE:
            threads = 1
        memory, losses = np.empty((threads, plan.forward_floats), np.float32), np.empty(count)
        pair_sum = genomes[0] + genomes[1] if mirrored and count > 1 else _NO_PAIRS
        population_losses(
            task_board(threads), plan.layers, plan.block_rows, memory, genomes, pair_sum,
            self.inputs, self.targets, weights, order, size,
            DIFFERENTIABLE.index(loss), self.mean_of_sum(loss, size), losses,
        )  # fmt: skip
        return losses

    def outputs(self, genomes: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        return population_outputs(self.network, genomes, inputs, self.threads)

    def _losses_from_outputs(
        self, genomes: np.ndarray, loss: Loss, rows: Any, weights: np.ndarray
    ) -> np.ndarray:
        inputs, targets, found = self.inputs[rows], self.targets[rows], [np.empty(0)]
        at_once = max(_OUTPUTS_AT_ONCE // targets.size, 1)
        for first in range(0, len(genomes), at_once):
            outputs = self.outputs(genomes[first : first + at_once], inputs)
            found.append(output_losses(loss, outputs, targets, weights))
        losses = np.concatenate(found)
        return np.where(np.isfinite(losses), losses, np.inf)
