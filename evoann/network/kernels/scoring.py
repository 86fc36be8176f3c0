"""Whole populations forward: their losses, or their outputs."""

from typing import Any

import numpy as np

from evoann.network.kernels.compiling import inlined, kernel, routine
from evoann.network.kernels.layers import LAST_TWO_STEPS, forward
from evoann.network.kernels.losses import block_loss, load_block
from evoann.network.kernels.matrix import transpose
from evoann.network.kernels.memory import address, borrowed
from evoann.network.kernels.plan import block_in
from evoann.network.kernels.team import job, share


@inlined
def part(index: int, parts: int, count: int) -> tuple[int, int]:
    """The bounds of one of `parts` nearly equal parts of `count` things."""
    return index * count // parts, (index + 1) * count // parts


@routine
def _score_task(index: int, thread: int, arguments: Any) -> None:
    layers, block_rows, memory, genomes, examples, order, batch, loss, groups, sums = arguments
    chunks, population = sums.shape
    chunk, group = divmod(index, groups)
    first_genome, stop_genome = part(group, groups, population)
    first_block, stop_block = part(chunk, chunks, (batch + block_rows - 1) // block_rows)
    # Each group of genomes has its own rows, if the order is long enough to hold them.
    offset = group * batch if len(order) > batch else 0
    totals = np.zeros(stop_genome - first_genome)
    for first in range(first_block * block_rows, stop_block * block_rows, block_rows):
        count = min(block_rows, batch - first)
        block = block_in(address(memory) + thread * memory.shape[1], layers, count)
        load_block(block, examples, order, offset + first, count)
        for i in range(first_genome, stop_genome):
            outputs = forward(
                layers, address(genomes) + i * genomes.shape[1], block, LAST_TWO_STEPS
            )
            totals[i - first_genome] += block_loss(loss, layers[-1], outputs, block)
    for i in range(first_genome, stop_genome):
        sums[chunk, i] = totals[i - first_genome]


@kernel
def population_losses(
    board: np.ndarray,
    layers: np.ndarray,
    block_rows: int,
    memory: np.ndarray,
    genomes: np.ndarray,
    inputs: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    order: np.ndarray,
    batch: int,
    loss: int,
    groups: int,
    scale: float,
    losses: np.ndarray,
) -> None:
    """Each genome's summed loss on `batch` rows, times `scale`. A non-finite one becomes +inf.

    The rows are cut into chunks by their count alone, so threads never change a sum's order.
    """
    sums = np.zeros((min(max(batch // 512, 1), 16), len(genomes)))
    examples = borrowed(inputs), borrowed(targets), borrowed(weights)
    arguments = (
        borrowed(layers), block_rows, borrowed(memory), borrowed(genomes), examples,
        borrowed(order), batch, loss, groups, borrowed(sums),
    )  # fmt: skip
    share(board, len(memory), job(_score_task, arguments), len(sums) * groups)
    for i in range(len(genomes)):
        total = 0.0
        for chunk in range(len(sums)):
            total += sums[chunk, i]
        losses[i] = total * scale if total < np.inf else np.inf


@routine
def _output_task(index: int, thread: int, arguments: Any) -> None:
    layers, block_rows, memory, genomes, inputs, slot, tasks, results = arguments
    population, n_rows, units = results.shape
    first_block, stop_block = part(index, tasks, (n_rows + block_rows - 1) // block_rows)
    for first in range(first_block * block_rows, stop_block * block_rows, block_rows):
        count = min(block_rows, n_rows - first)
        block = block_in(address(memory) + thread * memory.shape[1], layers, count)
        transpose(block.inputs, block.width, address(inputs), inputs.shape[1], None, first, count)
        for i in range(population):
            outputs = forward(
                layers, address(genomes) + i * genomes.shape[1], block, LAST_TWO_STEPS
            )
            wanted = outputs + (slot - layers[-1].slot) * block.width
            for unit in range(units):
                for row in range(count):
                    results[i, first + row, unit] = wanted[unit * block.width + row]


@kernel
def population_outputs(
    board: np.ndarray,
    layers: np.ndarray,
    block_rows: int,
    memory: np.ndarray,
    genomes: np.ndarray,
    inputs: np.ndarray,
    depth: int,
    results: np.ndarray,
) -> None:
    """Fill `results` (genomes, rows, units) with the outputs of the layer at `depth`."""
    tasks = min(len(inputs) // block_rows + 1, 8 * len(memory))
    arguments = (
        borrowed(layers), block_rows, borrowed(memory), borrowed(genomes), borrowed(inputs),
        layers[depth].slot, tasks, borrowed(results),
    )  # fmt: skip
    share(board, len(memory), job(_output_task, arguments), tasks)
