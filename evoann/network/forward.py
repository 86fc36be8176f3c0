"""What a network answers."""

import numpy as np

from evoann.compute.threads import task_board, thread_count
from evoann.errors import InputError
from evoann.network.architecture import Architecture
from evoann.network.circuit import Circuit
from evoann.network.kernels import scoring
from evoann.network.kernels.plan import plan_for

# Below about this many multiplications, handing work to another thread costs more than it saves.
_WORK_PER_THREAD = 100_000


def useful_threads(threads: int, network: Architecture, row_runs: int) -> int:
    """How many of `threads` are worth using to run `row_runs` rows in all."""
    return min(threads, row_runs * network.n_genes * network.time_steps // _WORK_PER_THREAD) or 1


def kernel_matrix(values: np.ndarray, columns: int, what: str) -> np.ndarray:
    """`values` as the kernels take them. They check no bounds, so the shape is checked here."""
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
