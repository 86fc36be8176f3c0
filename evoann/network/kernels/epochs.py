"""Minibatch gradients, and epochs of gradient descent with momentum or Adam."""

from typing import Any

import numpy as np

from evoann.compute.compiling import inlined, kernel, routine
from evoann.compute.matrix import FROM_OUT, FROM_ZERO
from evoann.compute.memory import Floats, address, aligned, borrowed
from evoann.compute.random import shuffle
from evoann.compute.threads import job, part, share
from evoann.compute.vector import for_vectors, if_above, magnitude, square_root, store
from evoann.network.kernels.layers import (
    EVERY_STEP,
    backward,
    block_in,
    block_loss,
    deltas_at,
    fill,
    forward,
    load_block,
    output_deltas,
)

STAY, MOMENTUM, ADAM = range(3)

# The rows of an optimiser's state, each a genome padded to whole vectors.
WEIGHTS, GRADIENT, MASK, VELOCITY, SQUARES, STATE_ROWS = range(6)

# A stretch holds 1,024 random runs of rows, so batches are well mixed even if the table is sorted.
_RUN, _STRETCH = 16, 16_384


@routine
def _gradient_task(index: int, thread: int, arguments: Any) -> None:
    layers, block_rows, memory, genome, examples, order, batch, loss, sums, losses = arguments
    offset, n_rows, chunks = batch[0], batch[1], batch[2]
    first_block, stop_block = part(index, chunks, (n_rows + block_rows - 1) // block_rows)
    output, last_step, start = layers[-1], layers[-1].steps - 1, FROM_ZERO
    total, own_sums = 0.0, aligned(address(sums)) + index * sums.shape[1]
    for first in range(first_block * block_rows, stop_block * block_rows, block_rows):
        count = min(block_rows, n_rows - first)
        block = block_in(address(memory) + thread * memory.shape[1], layers, count)
        load_block(block, examples, order, offset + first, count)
        outputs = forward(layers, genome, block, EVERY_STEP, 0)
        total += block_loss(loss, output, outputs, block)
        if last_step > 0:
            fill(deltas_at(layers, block, 0), output.steps * block.state_size, 0.0)
        deltas = deltas_at(layers, block, last_step) + output.slot * block.width
        output_deltas(loss, output, outputs, block, deltas)
        backward(layers, genome, block, count, own_sums, start)
        start = FROM_OUT
    losses[index] = total


@inlined
def collect_gradient(layers: np.ndarray, sums: np.ndarray, chunks: int, gradient: Floats) -> None:
    """Sum the chunks' gradients in a fixed order, and remove the padding between units."""
    for depth in range(len(layers)):
        layer = layers[depth]
        for unit in range(layer.units):
            source = aligned(address(sums)) + (layer.sums_start + unit * layer.sums_genes)
            target = gradient + (layer.start + unit * layer.unit_genes)
            for_vectors(_add_chunks, layer.unit_genes, (target, source, chunks, sums.shape[1]))


@inlined
def _add_chunks(read: Any, i: int, arguments: Any) -> None:
    target, source, chunks, stride = arguments
    total = read(source + i)
    for chunk in range(1, chunks):
        total += read(source + (chunk * stride + i))
    store(target + i, total)


@inlined
def take_step(
    rule: int, settings: np.ndarray, state: np.ndarray, scale: float, weight_decay: float
) -> None:
    """Update the weights in `state` by one step of momentum or Adam.

    `settings` holds the learning rate, the momentum (Adam's beta1), beta2, beta1**t and beta2**t.
    """
    rate, momentum, decay, size, floor = settings[0], settings[1], settings[2], state.shape[1], 0.0
    if rule == ADAM:
        for power in (3, 4):
            settings[power] *= settings[power - 2] if settings[power] > 1e-30 else 0.0
        correction = np.sqrt(1 - settings[4])
        rate, floor = rate * correction * (1 - momentum) / (1 - settings[3]), 1e-8 * correction
    rates = scale, weight_decay, rate, momentum, decay, floor
    for_vectors(_update_genes, size, (rule, address(state), size, rates))


@inlined
def _update_genes(read: Any, i: int, arguments: Any) -> None:
    rule, state, size, (scale, weight_decay, rate, momentum, decay, floor) = arguments
    weights, gradient = state + (WEIGHTS * size + i), state + (GRADIENT * size + i)
    velocity, squares = state + (VELOCITY * size + i), state + (SQUARES * size + i)
    slope = read(gradient) * scale + read(weights) * weight_decay
    slope = if_above(read(state + (MASK * size + i)), 0.0, slope, 0.0)
    step = read(velocity) * momentum + slope
    # Flush a tiny velocity to zero. It would decay to a denormal number, and those are very slow.
    step = if_above(1e-25, magnitude(step), 0.0, step)
    store(velocity, step)
    if rule == ADAM:
        mean_square = read(squares) * decay + (slope * slope + 1e-25) * (1 - decay)
        store(squares, mean_square)
        step = step / (square_root(mean_square) + floor)
    store(weights, read(weights) - step * rate)


@routine
def _shuffle_rows(stream: np.ndarray, order: np.ndarray) -> None:
    """Shuffle `order`. A long table is shuffled in two stages, to avoid cache misses.

    First runs of `_RUN` consecutive rows are shuffled, and then the rows within each `_STRETCH`.
    """
    if len(order) > _STRETCH:
        runs, filled = np.zeros(-(-len(order) // _RUN), np.int64), 0
        for i in range(len(runs)):
            runs[i] = i * _RUN
        shuffle(stream, runs)
        for i in range(len(runs)):
            for row in range(runs[i], min(runs[i] + _RUN, len(order))):
                order[filled] = row
                filled += 1
    for first in range(0, len(order), _STRETCH):
        shuffle(stream, order[first : first + _STRETCH])


@kernel
def descend(
    board: np.ndarray,
    layers: np.ndarray,
    block_rows: int,
    memory: np.ndarray,
    sums: np.ndarray,
    inputs: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    order: np.ndarray,
    stream: np.ndarray,
    epochs: int,
    n_rows: int,
    batch_size: int,
    loss: int,
    rule: int,
    settings: np.ndarray,
    weight_decay: float,
    state: np.ndarray,
) -> tuple[float, int]:
    """Run `epochs` epochs over the first `n_rows` rows, with one step for each batch.

    Unless `order` is empty, it is shuffled before each epoch. The rule `STAY` takes no step, and
    only leaves the summed gradient in `state`. Returns the last epoch's summed loss and the number
    of epochs run, which is smaller if the loss stopped being finite.
    """
    batch, losses = np.zeros(3, np.int64), np.zeros(len(sums))
    examples = borrowed(inputs), borrowed(targets), borrowed(weights)
    arguments = (
        borrowed(layers), block_rows, borrowed(memory), address(state), examples, borrowed(order),
        borrowed(batch), loss, borrowed(sums), borrowed(losses),
    )  # fmt: skip
    work, total = job(_gradient_task, arguments), 0.0
    for epoch in range(epochs):
        _shuffle_rows(stream, borrowed(order))
        total = 0.0
        for first in range(0, n_rows, batch_size):
            count = min(batch_size, n_rows - first)
            chunks = min((count + block_rows - 1) // block_rows, len(sums))
            batch[0], batch[1], batch[2] = first, count, chunks
            share(borrowed(board), len(memory), work, chunks)
            for chunk in range(chunks):
                total += losses[chunk]
            collect_gradient(
                borrowed(layers), borrowed(sums), chunks, address(state) + state.shape[1]
            )
            if rule != STAY:
                take_step(rule, borrowed(settings), borrowed(state), 1 / count, weight_decay)
        if not total < np.inf:
            return total, epoch + 1
    return total, epochs
