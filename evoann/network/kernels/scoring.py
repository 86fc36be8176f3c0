"""The losses, or the outputs, of a whole population of layered networks."""

from math import gcd
from typing import Any

import numpy as np

from evoann.compute.compiling import inlined, kernel, routine
from evoann.compute.matrix import transpose
from evoann.compute.memory import Floats, address, borrowed
from evoann.compute.threads import job, part, share
from evoann.compute.vector import LANES, are_equal, load
from evoann.network.kernels.activations import SOFTMAX
from evoann.network.kernels.layers import (
    LAST_TWO_STEPS,
    SQUARED_ERROR,
    block_in,
    block_loss,
    first_nets,
    forward,
    load_block,
    rerun_unit,
    run_mirrored,
)

# The fields of a `change`. To go from one genome to the next, recompute up to two units (_UNITS)
# of the layer below _DEPTH, and then all layers from _DEPTH up.
_DEPTH, _UNITS, _CHANGE_SIZE = 0, 1, 3


@inlined
def _next_difference(first: Floats, second: Floats, at: int, stop: int) -> int:
    while at + LANES <= stop and are_equal(load(first + at), load(second + at)):
        at += LANES
    while at < stop and first[at] == second[at]:
        at += 1
    return at


@routine
def _find_change(layers: np.ndarray, genome: Floats, before: Floats, change: np.ndarray) -> None:
    """Record in `change` what must be recomputed for `genome` after running the genome `before`.

    Siblings often differ in only one or two units, and the block still holds the others' outputs.
    """
    change[_DEPTH], change[_UNITS], change[_UNITS + 1] = 0, -1, -1
    for depth in range(len(layers)):
        layer, found = layers[depth], 0
        stop = layer.start + layer.units * layer.unit_genes
        gene = _next_difference(genome, before, layer.start, stop)
        while gene < stop:
            if found == min(_CHANGE_SIZE - _UNITS, layer.units // 2):
                change[_UNITS] = change[_UNITS + 1] = -1
                return
            change[_UNITS + found] = unit = (gene - layer.start) // layer.unit_genes
            found += 1
            gene = layer.start + (unit + 1) * layer.unit_genes
            gene = _next_difference(genome, before, gene, stop)
        change[_DEPTH] = depth + 1
        if found:
            return


@routine
def _score_task(index: int, thread: int, arguments: Any) -> None:
    layers, block_rows, memory, genomes, pair_sum, examples, order, batch, loss, groups, sums = (
        arguments
    )
    chunks, population = sums.shape
    chunk, group = divmod(index, groups)
    first_pair, stop_pair = part(group, groups, (population + 1) // 2)
    first_genome, stop_genome = 2 * first_pair, min(2 * stop_pair, population)
    first_block, stop_block = part(chunk, chunks, (batch + block_rows - 1) // block_rows)
    n_genomes, n_genes = stop_genome - first_genome, genomes.shape[1]
    totals, changes = np.zeros(n_genomes), np.zeros((n_genomes, _CHANGE_SIZE), np.int64)
    own = address(genomes) + first_genome * n_genes
    # A softmax needs all of its units' net inputs, and so does the cross-entropy.
    needs_nets = loss != SQUARED_ERROR or layers[-1].activation == SOFTMAX
    reusable = layers[: len(layers) - needs_nets if layers[0].steps == 1 else 0]
    is_mirrored = len(pair_sum) > 0 and len(reusable) > 0
    for i in range(1, 0 if is_mirrored else n_genomes):
        _find_change(reusable, own + i * n_genes, own + (i - 1) * n_genes, borrowed(changes)[i])
    for first in range(first_block * block_rows, stop_block * block_rows, block_rows):
        count = min(block_rows, batch - first)
        block = block_in(address(memory) + thread * memory.shape[1], layers, count)
        load_block(block, examples, order, first, count)
        net_sums = block.states + 2 * block.state_size
        if is_mirrored:
            first_nets(layers, address(pair_sum), block, net_sums)
        for i in range(n_genomes):
            genome, depth = own + i * n_genes, changes[i, _DEPTH]
            for place in range(_UNITS, _CHANGE_SIZE):
                if depth > 0 and changes[i, place] >= 0:
                    rerun_unit(layers, genome, block, depth - 1, changes[i, place])
            if is_mirrored:
                run_mirrored(layers, genome, block, net_sums, i % 2)
                depth = 1
            outputs = forward(layers, genome, block, LAST_TWO_STEPS, depth)
            totals[i] += block_loss(loss, layers[-1], outputs, block)
    for i in range(n_genomes):
        sums[chunk, first_genome + i] = totals[i]


@kernel
def population_losses(
    board: np.ndarray,
    layers: np.ndarray,
    block_rows: int,
    memory: np.ndarray,
    genomes: np.ndarray,
    pair_sum: np.ndarray,
    inputs: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    order: np.ndarray,
    batch: int,
    loss: int,
    scale: float,
    losses: np.ndarray,
) -> None:
    """Each genome's summed loss on `batch` rows, times `scale`. A non-finite loss becomes +inf.

    For mirrored sampling, `pair_sum` is the sum of the two genomes of every pair; else it is empty.
    Net inputs are linear in the weights, so one matrix product then serves both first layers.
    The chunks of rows depend only on `batch`, so the number of threads cannot change the rounding.
    """
    chunks = 1
    while chunks < 16 and chunks * 1024 <= batch:
        chunks *= 2
    sums = np.zeros((chunks, len(genomes)))
    groups = min(len(memory) // gcd(len(memory), chunks), len(genomes) // 8 + 1)
    examples = borrowed(inputs), borrowed(targets), borrowed(weights)
    arguments = (
        borrowed(layers), block_rows, borrowed(memory), borrowed(genomes), borrowed(pair_sum),
        examples, borrowed(order), batch, loss, groups, borrowed(sums),
    )  # fmt: skip
    share(board, len(memory), job(_score_task, arguments), chunks * groups)
    for i in range(len(genomes)):
        total = 0.0
        for chunk in range(chunks):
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
                layers, address(genomes) + i * genomes.shape[1], block, LAST_TWO_STEPS, 0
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
