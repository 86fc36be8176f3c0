"""The differentiable losses of a block, and their derivatives."""

from typing import Any

import numpy as np

from evoann.compute.compiling import inlined, routine
from evoann.compute.matrix import row_at, transpose
from evoann.compute.memory import Floats, address, prefetch
from evoann.compute.vector import (
    LANES,
    WIDE,
    Vector,
    at_least,
    at_most,
    filled,
    filled_wide,
    for_vectors,
    lane_sum,
    load,
    load_wide,
    magnitude,
    store,
)
from evoann.network.kernels.activations import SOFTMAX, differentiate, exp_fraction, natural_log
from evoann.network.kernels.plan import Block, LayerPlan

SQUARED_ERROR, CROSS_ENTROPY = 0, 1
_CACHED_CELLS = 2**17  # Half a megabyte stays in the second-level cache.

Examples = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Inputs (rows, n_inputs), targets (rows, n_outputs) and weights (rows,), all float32."""


@routine
def load_block(block: Block, examples: Examples, order: np.ndarray, first: int, count: int) -> None:
    """Bring in `count` rows. The lanes left over get no weight."""
    inputs, targets, weights = examples
    transpose(block.inputs, block.width, address(inputs), inputs.shape[1], order, first, count)
    transpose(block.targets, block.width, address(targets), targets.shape[1], order, first, count)
    store(block.weights + (block.width - LANES), filled(0.0))
    for row in range(count):
        block.weights[row] = weights[row_at(order, first + row)]
    if inputs.size > _CACHED_CELLS:  # The next rows can arrive while these are worked on.
        for position in range(first + count, min(first + 2 * count, len(order) or len(inputs))):
            row = row_at(order, position)
            _prefetch_row(inputs, row)
            _prefetch_row(targets, row)
            prefetch(address(weights) + row)


@inlined
def _prefetch_row(matrix: np.ndarray, row: int) -> None:
    start = address(matrix) + row * matrix.shape[1]
    for column in range(0, matrix.shape[1] - 1, 16):
        prefetch(start + column)
    prefetch(start + (matrix.shape[1] - 1))


@inlined
def _cross_entropy(output: LayerPlan, block: Block, row: int) -> Vector:
    """From the net inputs, where a confident mistake has not yet been rounded to 0 or 1."""
    total, rest = filled(0.0), filled(0.0)
    for i in range(row, output.units * block.width, block.width):
        net, target = load(block.nets + i), load(block.targets + i)
        above, below = exp_fraction(magnitude(net), -1.0)
        if output.activation == SOFTMAX:
            total -= target * net
            rest += above / below
        else:
            wrong = (1.0 - target) * at_least(net, 0.0) - target * at_most(net, 0.0)
            total += wrong + natural_log(1.0 + above / below)
    return total + natural_log(rest) if output.activation == SOFTMAX else total


@inlined
def _squared_error(read: Any, units: int, outputs: Floats, block: Block, row: int) -> Vector:
    """Of the rows from `row` on that fill a vector. `read` is `load` or `load_wide`."""
    error = read(outputs + row) - read(block.targets + row)
    total = error * error
    for i in range(row + block.width, units * block.width, block.width):
        error = read(outputs + i) - read(block.targets + i)
        total += error * error
    return total * read(block.weights + row)


@routine
def block_loss(loss: int, output: LayerPlan, outputs: Floats, block: Block) -> float:
    """The weighted sum over the block's rows and outputs."""
    wide, rest = filled_wide(0.0), filled(0.0)
    wide_rows = block.width & -WIDE if loss == SQUARED_ERROR else 0
    for row in range(0, wide_rows, WIDE):
        wide += _squared_error(load_wide, output.units, outputs, block, row)
    for row in range(wide_rows, block.width, LANES):
        if loss == SQUARED_ERROR:
            rest += _squared_error(load, output.units, outputs, block, row)
        else:
            rest += _cross_entropy(output, block, row) * load(block.weights + row)
    return lane_sum(wide) + lane_sum(rest)


@routine
def output_deltas(
    loss: int, output: LayerPlan, outputs: Floats, block: Block, deltas: Floats
) -> None:
    """Derivatives by the output units' net inputs: of half the squared error, as is usual."""
    for unit in range(0, output.units * block.width, block.width):
        rows = deltas + unit, outputs + unit, block.targets + unit, block.weights
        for_vectors(_weighted_error, block.width, rows)
    if loss == SQUARED_ERROR:
        differentiate(output.activation, deltas, outputs, output.units, block.width)


@inlined
def _weighted_error(read: Any, i: int, arguments: Any) -> None:
    deltas, outputs, targets, weights = arguments
    store(deltas + i, (read(outputs + i) - read(targets + i)) * read(weights + i))
