"""A block of rows through a layered network: its memory, forward pass, loss and backward pass.

Rows go through a network in blocks. A block is stored feature-major: each input or unit has a slot
of `width` consecutive values, one for each row. So SIMD lanes run over rows, and every layer's
data fits in the first-level cache.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from evoann.compute.compiling import inlined, routine
from evoann.compute.matrix import FROM_OUT, FROM_ZERO, dots, multiply, row_at, transpose
from evoann.compute.memory import Floats, address, aligned, prefetch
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
from evoann.network.architecture import Architecture
from evoann.network.kernels.activations import (
    CODES,
    SOFTMAX,
    activate,
    differentiate,
    exp_fraction,
    natural_log,
)

_LAYER_FIELDS = [
    "start",
    "units",
    "fan_in",
    "context",
    "unit_genes",
    "bias_column",  # -1 without biases
    "activation",
    "slot",  # where the layer's outputs lie in one step's state
    "context_slot",
    "first_step",  # an output layer that feeds nothing back runs at the last step only
    "steps",
    "sums_start",  # where the layer's gradient lies
    "sums_genes",  # a unit's genes there, padded to whole vectors
]
_LAYER = np.dtype([(name, np.int64) for name in _LAYER_FIELDS])

LayerPlan = Any
"""In compiled code, one record of a plan's `layers`."""

NO_ORDER = np.empty(0, np.int64)
"""An empty `order`, which means that the rows are taken in their stored order."""


@inlined
def padded(count: int) -> int:
    """`count` rounded up to a multiple of the SIMD vector length."""
    return (count + LANES - 1) & -LANES


class KernelPlan(NamedTuple):
    """An architecture as the kernels read it, and how many floats of memory one thread needs."""

    layers: np.ndarray
    block_rows: int
    forward_floats: int
    backward_floats: int
    sums_floats: int


@lru_cache(maxsize=256)
def plan_for(network: Architecture) -> KernelPlan:
    layers = np.zeros(len(network.layers), _LAYER)
    slot = sums_start = 0
    for depth, layer in enumerate(network.layers):
        is_output, is_jordan = depth == len(network.hidden), network.recurrent == "jordan"
        layers[depth] = (
            layer.start,
            layer.units,
            layer.fan_in,
            layer.context,
            layer.unit_genes,
            layer.unit_genes - 1 if layer.bias else -1,
            CODES[network.output if is_output else network.activation],
            slot,
            sum(network.hidden) if is_jordan else slot,
            network.time_steps - 1 if is_output and not is_jordan else 0,
            network.time_steps,
            sums_start,
            sums_genes := padded(layer.unit_genes),
        )
        slot += layer.units
        sums_start += (layer.units + layer.units % 2) * sums_genes
    # Use 128 rows a block if each layer's inputs and outputs then fit in 24 KB, and else 64.
    busiest = max(layer.fan_in + layer.context + layer.units for layer in network.layers)
    rows = 128 if busiest <= 48 else 64
    fixed = padded(network.n_inputs) + padded(network.n_outputs) + 1 + slot + LANES
    forward = fixed + 3 * (slot + LANES)
    backward = fixed + 2 * (network.time_steps + 1) * (slot + LANES)
    backward_floats = (backward + 1) * rows + LANES * int(layers["sums_genes"].max())
    sums_floats = sums_start + 16  # With room to align it to a cache line.
    return KernelPlan(layers, rows, (forward + 1) * rows, backward_floats, sums_floats)


class Block(NamedTuple):
    """One thread's memory. Each part is padded for reads and writes of whole SIMD vectors."""

    width: int
    inputs: Floats
    targets: Floats
    weights: Floats
    nets: Floats
    states: Floats
    state_size: int


@inlined
def block_in(memory: Floats, layers: np.ndarray, count: int) -> Block:
    """Lay out a block of `count` rows in `memory`.

    The states come last, since their number varies: up to three for scoring, and one for each time
    step for backpropagation.
    """
    width, last = padded(count), layers[-1]
    state_size = (last.slot + last.units + LANES) * width
    inputs = aligned(memory)
    targets = inputs + padded(layers[0].fan_in * last.steps) * width
    weights = targets + padded(last.units) * width
    nets = weights + width
    return Block(width, inputs, targets, weights, nets, nets + state_size, state_size)


# Bit masks: the state of a time step is stored at the index `step & mask`.
LAST_TWO_STEPS = 1
EVERY_STEP = -1


@inlined
def fill(values: Floats, size: int, value: float) -> None:
    for i in range(0, size, LANES):
        store(values + i, filled(value))


@routine
def forward(layers: np.ndarray, genome: Floats, block: Block, keep: int, first: int) -> Floats:
    """Run the block's rows forward, starting at the layer of depth `first`.

    Returns the outputs, and leaves the output units' net inputs in `block.nets`. `keep` is
    `LAST_TWO_STEPS` or `EVERY_STEP`, and says which time steps' states are kept.
    """
    width, below = block.width, block.inputs
    for step in range(layers[0].steps):
        state = block.states + (step & keep) * block.state_size
        earlier = block.states + ((step - 1) & keep) * block.state_size
        below = _inputs_of(layers, block, state, step, first)
        for depth in range(first, len(layers)):
            layer = layers[depth]
            if step < layer.first_step:
                break
            own, weights = state + layer.slot * width, genome + layer.start
            nets = block.nets if depth == len(layers) - 1 else own
            shape = (layer.units, layer.unit_genes, 1)
            multiply(nets, weights, below, shape, layer.fan_in, layer.bias_column, width)
            if step > 0 and layer.context > 0:
                context, weights = earlier + layer.context_slot * width, weights + layer.fan_in
                multiply(nets, weights, context, shape, layer.context, FROM_OUT, width)
            activate(layer.activation, own, nets, layer.units, width)
            below = own
    return below


@inlined
def _inputs_of(layers: np.ndarray, block: Block, state: Floats, step: int, depth: int) -> Floats:
    if depth == 0:
        return block.inputs + step * layers[0].fan_in * block.width
    return state + layers[depth - 1].slot * block.width


@routine
def rerun_unit(layers: np.ndarray, genome: Floats, block: Block, depth: int, unit: int) -> None:
    """Recompute one unit of a feed-forward network, and leave the other units unchanged."""
    layer, width = layers[depth], block.width
    own = block.states + (layer.slot + unit) * width
    weights = genome + (layer.start + unit * layer.unit_genes)
    below = _inputs_of(layers, block, block.states, 0, depth)
    multiply(own, weights, below, (1, 0, 1), layer.fan_in, layer.bias_column, width)
    neighbour = load_wide(own + width)
    activate(layer.activation, own, own, 1, width)
    store(own + width, neighbour)


@routine
def first_nets(layers: np.ndarray, genome: Floats, block: Block, nets: Floats) -> None:
    """The net inputs of a feed-forward network's first layer."""
    layer = layers[0]
    shape = (layer.units, layer.unit_genes, 1)
    multiply(nets, genome, block.inputs, shape, layer.fan_in, layer.bias_column, block.width)


@routine
def run_mirrored(
    layers: np.ndarray, genome: Floats, block: Block, sums: Floats, place: int
) -> None:
    """Run the first layer for one genome of a mirrored pair, whose net inputs add up to `sums`.

    The first genome (`place` 0) needs a matrix product, and the second only a subtraction.
    """
    layer, nets = layers[0], block.states + block.state_size
    if place == 0:
        first_nets(layers, genome, block, nets)
    else:
        for i in range(0, layer.units * block.width, WIDE):
            store(nets + i, load_wide(sums + i) - load_wide(nets + i))
    activate(layer.activation, block.states, nets, layer.units, block.width)


@inlined
def deltas_at(layers: np.ndarray, block: Block, step: int) -> Floats:
    """The derivatives of the loss with respect to one step's state. They lie after all states."""
    return block.states + (layers[0].steps + step) * block.state_size


@routine
def backward(
    layers: np.ndarray, genome: Floats, block: Block, count: int, sums: Floats, start: int
) -> None:
    """Backpropagate the block, through time if the network is recurrent.

    The gradient overwrites `sums` if `start` is FROM_ZERO, and is added if it is FROM_OUT. The
    last step's output deltas must be in place, as derivatives with respect to the net inputs.
    """
    width, steps, top = block.width, layers[0].steps, len(layers) - 1
    deltas_start = FROM_OUT if steps > 1 else FROM_ZERO
    # After the deltas lie ones (a bias's input), zeros (the first context) and scratch space.
    ones = deltas_at(layers, block, steps)
    zeros, by_row = ones + width, ones + 2 * block.state_size
    fill(ones, width, 1.0)
    for step in range(steps - 1, -1, -1):
        state, deltas = block.states + step * block.state_size, deltas_at(layers, block, step)
        for depth in range(top, -1, -1):
            layer = layers[depth]
            if step < layer.first_step:
                continue
            own, weights = deltas + layer.slot * width, genome + layer.start
            if depth < top or step < steps - 1:
                differentiate(layer.activation, own, state + layer.slot * width, layer.units, width)
            below = _inputs_of(layers, block, state, step, depth)
            if depth > 0:
                offset, shape = layers[depth - 1].slot * width, (layer.fan_in, 1, layer.unit_genes)
                multiply(deltas + offset, weights, own, shape, layer.units, deltas_start, width)
            earlier = layer.context_slot * width - block.state_size
            if step == 0:
                fill(zeros, layer.context * width, 0.0)
            elif layer.context > 0:
                shape, weights = (layer.context, 1, layer.unit_genes), weights + layer.fan_in
                multiply(deltas + earlier, weights, own, shape, layer.units, FROM_OUT, width)
            sources = below, state + earlier if step > 0 else zeros, ones
            out, first = sums + layer.sums_start, start if step == steps - 1 else FROM_OUT
            if width > LANES:
                _weight_gradients(layer, own, sources, width, out, first)
            else:  # With 8 rows or fewer, vectorise over a unit's genes instead of over the rows.
                for gene in range(layer.unit_genes):
                    values = _source(layer, sources, gene, width)
                    for row in range(count):
                        by_row[row * layer.sums_genes + gene] = values[row]
                multiply(out, own, by_row, (layer.units, width, 1), count, first, layer.sums_genes)


@inlined
def _weight_gradients(
    layer: LayerPlan, deltas: Floats, sources: Any, width: int, sums: Floats, start: int
) -> None:
    """Each weight's gradient: the sum over the rows of its unit's delta times its input."""
    for gene in range(0, layer.unit_genes, LANES):
        values = (
            _source(layer, sources, gene, width),
            _source(layer, sources, gene + 1, width),
            _source(layer, sources, gene + 2, width),
            _source(layer, sources, gene + 3, width),
            _source(layer, sources, gene + 4, width),
            _source(layer, sources, gene + 5, width),
            _source(layer, sources, gene + 6, width),
            _source(layer, sources, gene + 7, width),
        )
        dots(sums + gene, deltas, values, layer.units, layer.sums_genes, start, width)


@inlined
def _source(layer: LayerPlan, sources: Any, gene: int, width: int) -> Floats:
    """The values that a unit's gene multiplies: an input's, a context unit's, or ones."""
    below, context, ones = sources
    if gene < layer.fan_in:
        return below + gene * width
    return context + (gene - layer.fan_in) * width if gene < layer.fan_in + layer.context else ones


SQUARED_ERROR, CROSS_ENTROPY = 0, 1
_CACHED_CELLS = 2**17  # Half a megabyte stays in the second-level cache.

Examples = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Inputs (rows, n_inputs), targets (rows, n_outputs) and weights (rows,), all float32."""


@routine
def load_block(block: Block, examples: Examples, order: np.ndarray, first: int, count: int) -> None:
    """Copy `count` rows into the block. The lanes beyond them get a row weight of 0."""
    inputs, targets, weights = examples
    transpose(block.inputs, block.width, address(inputs), inputs.shape[1], order, first, count)
    transpose(block.targets, block.width, address(targets), targets.shape[1], order, first, count)
    store(block.weights + (block.width - LANES), filled(0.0))
    for row in range(count):
        block.weights[row] = weights[row_at(order, first + row)]
    if inputs.size > _CACHED_CELLS:  # Prefetch the next block while this one is computed.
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
    """The cross-entropy of 8 rows, from the net inputs, since outputs can round to 0 or 1."""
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
    """The weighted squared error of one vector of rows. `read` is `load` or `load_wide`."""
    error = read(outputs + row) - read(block.targets + row)
    total = error * error
    for i in range(row + block.width, units * block.width, block.width):
        error = read(outputs + i) - read(block.targets + i)
        total += error * error
    return total * read(block.weights + row)


@routine
def block_loss(loss: int, output: LayerPlan, outputs: Floats, block: Block) -> float:
    """The loss, summed over the block's outputs and weighted rows."""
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
    """Write the derivatives of the loss with respect to the output units' net inputs.

    For the squared error they are those of half of it, as is usual.
    """
    for unit in range(0, output.units * block.width, block.width):
        rows = deltas + unit, outputs + unit, block.targets + unit, block.weights
        for_vectors(_weighted_error, block.width, rows)
    if loss == SQUARED_ERROR:
        differentiate(output.activation, deltas, outputs, output.units, block.width)


@inlined
def _weighted_error(read: Any, i: int, arguments: Any) -> None:
    deltas, outputs, targets, weights = arguments
    store(deltas + i, (read(outputs + i) - read(targets + i)) * read(weights + i))
