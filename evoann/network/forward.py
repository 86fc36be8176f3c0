"""A network's outputs, and the losses that are computed from them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np

from evoann.compute.compiling import kernel
from evoann.compute.threads import task_board, thread_count
from evoann.errors import InputError, unknown_name
from evoann.network.architecture import Architecture
from evoann.network.circuit import Circuit
from evoann.network.kernels import scoring
from evoann.network.kernels.layers import plan_for
from evoann.network.names import LossName

# Below about this many multiplications, handing work to another thread costs more than it saves.
_WORK_PER_THREAD = 100_000


def useful_threads(threads: int, network: Architecture, row_runs: int) -> int:
    """How many of `threads` are worth using. `row_runs` is the number of rows times genomes."""
    return min(threads, row_runs * network.n_genes * network.time_steps // _WORK_PER_THREAD) or 1


def kernel_matrix(values: np.ndarray, columns: int, what: str) -> np.ndarray:
    """`values` as a contiguous float32 matrix. Its shape is checked, since the kernels do not."""
    matrix = np.ascontiguousarray(values, np.float32)
    if matrix.ndim != 2 or matrix.shape[1] != columns:
        raise InputError(f"The network needs {what} of shape (n, {columns}), not {matrix.shape}.")
    # numba would compile everything again for a read-only array.
    return matrix if matrix.flags.writeable else matrix.copy()


def population_outputs(
    network: Architecture | Circuit,
    genomes: np.ndarray,
    inputs: np.ndarray,
    n_jobs: int | None = 1,
    depth: int = -1,
) -> np.ndarray:
    """(genomes, rows, units): the outputs of the layer at `depth`, by default the last."""
    genomes = kernel_matrix(genomes, network.n_genes, "genomes")
    inputs = kernel_matrix(inputs, network.n_inputs, "inputs")
    if isinstance(network, Circuit):
        return network.outputs(genomes, inputs)
    plan, row_runs = plan_for(network), len(genomes) * len(inputs)
    threads = useful_threads(thread_count(n_jobs), network, row_runs)
    memory = np.empty((threads, plan.forward_floats), np.float32)
    results = np.empty((len(genomes), len(inputs), network.layers[depth].units), np.float32)
    scoring.population_outputs(
        task_board(threads), plan.layers, plan.block_rows, memory, genomes, inputs, depth, results
    )
    return results


def outputs(
    network: Architecture | Circuit, genome: np.ndarray, inputs: np.ndarray, n_jobs: int | None = 1
) -> np.ndarray:
    """(rows, n_outputs) for `inputs` (rows, n_inputs)."""
    return population_outputs(network, np.asarray(genome)[None], inputs, n_jobs)[0]


def hidden_outputs(
    network: Architecture, genome: np.ndarray, inputs: np.ndarray
) -> list[np.ndarray]:
    """(rows, units) for each hidden layer; after the last step, if the network is recurrent."""
    genomes, depths = np.asarray(genome)[None], range(len(network.hidden))
    return [population_outputs(network, genomes, inputs, depth=depth)[0] for depth in depths]


DIFFERENTIABLE = ("mse", "cross-entropy")
"""The losses that have gradients. Only evolution can minimise the others."""


@dataclass(frozen=True)
class CostMatrix:
    """A loss: the mean of `costs[true class][predicted class]` over the rows."""

    costs: Sequence[Sequence[float]]

    def __post_init__(self) -> None:
        try:
            matrix = np.array(self.costs, float, ndmin=2)
        except (TypeError, ValueError):
            matrix = np.empty((0, 1))
        if matrix.shape != (len(matrix),) * 2 or not np.isfinite(matrix).all():
            raise InputError("A cost matrix is a square table of numbers, with a row per class.")
        object.__setattr__(self, "costs", tuple(map(tuple, matrix.tolist())))


Loss = LossName | CostMatrix | Callable[[np.ndarray, np.ndarray], float]


def loss_name(loss: Loss) -> str:
    if isinstance(loss, CostMatrix):
        return "a cost matrix"
    return loss if isinstance(loss, str) else getattr(loss, "__name__", "a function")


def check_loss(loss: Loss, n_outputs: int, output: str) -> None:
    names = get_args(LossName)
    if not (loss in names or isinstance(loss, CostMatrix) or callable(loss)):
        raise unknown_name("loss", loss, names)
    if loss == "cross-entropy" and output not in ("sigmoid", "softmax"):
        raise InputError(
            f"Cross-entropy needs sigmoid or softmax outputs, not {output}. Use the loss mse."
        )
    if isinstance(loss, CostMatrix) and len(loss.costs) != max(n_outputs, 2):
        raise InputError(
            f"The cost matrix has {len(loss.costs)} rows, but there are {max(n_outputs, 2)} "
            "classes. Give one row and one column per class."
        )


@kernel
def _count_decisions(
    outputs: np.ndarray, targets: np.ndarray, weights: np.ndarray, counts: np.ndarray
) -> None:
    """Add each row's weight to the confusion matrices `counts` (genomes, true, predicted).

    A single output unit is thresholded at 0.5. Adding 0 * output makes a count NaN if the chosen
    output is not finite.
    """
    population, n_rows, units = outputs.shape
    for i in range(population):
        for row in range(n_rows):
            truth, decision = 0, 0
            if units == 1:
                truth, decision = int(targets[row, 0] > 0.5), int(outputs[i, row, 0] > 0.5)
            for unit in range(1, units):
                truth = unit if targets[row, unit] > targets[row, truth] else truth
                decision = unit if outputs[i, row, unit] > outputs[i, row, decision] else decision
            counts[i, truth, decision] += (
                weights[row] + 0 * outputs[i, row, min(decision, units - 1)]
            )


def output_losses(
    loss: Loss, outputs: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Each genome's loss from its `outputs` (genomes, rows, units), for a loss with no gradient."""
    if callable(loss):
        targets = np.broadcast_to(targets, targets.shape)  # A read-only view.
        return np.array([float(loss(own, targets)) for own in outputs])
    classes = max(targets.shape[1], 2)
    counts = np.zeros((len(outputs), classes, classes))
    _count_decisions(outputs, targets, weights, counts)
    if loss == "f1":
        support = counts.sum(axis=1) + counts.sum(axis=2)
        scores = 2 * np.diagonal(counts, axis1=1, axis2=2) / np.maximum(support, 1e-30)
        return 1 - (scores[:, 1] if classes == 2 else scores.mean(axis=1))
    costs = np.array(loss.costs) if isinstance(loss, CostMatrix) else 1 - np.eye(classes)
    return (counts * costs).sum(axis=(1, 2)) / (weights.sum(dtype=float) or 1)
