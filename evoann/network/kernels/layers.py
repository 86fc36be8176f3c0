"""A block of rows forward through the layers, and its error back through them."""

from typing import Any

import numpy as np

from evoann.compute.compiling import inlined, routine
from evoann.compute.matrix import FROM_OUT, FROM_ZERO, dots, multiply
from evoann.compute.memory import Floats
from evoann.compute.vector import LANES, WIDE, filled, load_wide, store
from evoann.network.kernels.activations import activate, differentiate
from evoann.network.kernels.plan import Block, LayerPlan

# Masks that turn a time step into the place of its state.
LAST_TWO_STEPS = 1
EVERY_STEP = -1


@inlined
def fill(values: Floats, size: int, value: float) -> None:
    for i in range(0, size, LANES):
        store(values + i, filled(value))


@routine
def forward(layers: np.ndarray, genome: Floats, block: Block, keep: int, first: int) -> Floats:
    """Run the block's rows, from the layer at depth `first` up.

    Returns the outputs, and leaves their net inputs in `block.nets`.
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
    """Bring one unit of a feed-forward network up to date, and leave the rest alone."""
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
    """The first layer for the genome at `place` in a pair, whose net inputs add up to `sums`."""
    layer, nets = layers[0], block.states + block.state_size
    if place == 0:
        first_nets(layers, genome, block, nets)
    else:
        for i in range(0, layer.units * block.width, WIDE):
            store(nets + i, load_wide(sums + i) - load_wide(nets + i))
    activate(layer.activation, block.states, nets, layer.units, block.width)


@inlined
def deltas_at(layers: np.ndarray, block: Block, step: int) -> Floats:
    """The loss's derivatives by one step's state. They lie after the states of every step."""
    return block.states + (layers[0].steps + step) * block.state_size


@routine
def backward(
    layers: np.ndarray, genome: Floats, block: Block, count: int, sums: Floats, start: int
) -> None:
    """Backpropagate, through time if need be, and write or add the gradient to `sums`.

    The last step's output deltas must be in place, as derivatives by the net inputs.
    """
    width, steps, top = block.width, layers[0].steps, len(layers) - 1
    deltas_start = FROM_OUT if steps > 1 else FROM_ZERO
    # After the deltas lie the input of a bias, the context of the first step, and spare room.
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
            else:  # Too few rows for lanes to run along them, so they run along a unit's genes.
                for gene in range(layer.unit_genes):
                    values = _source(layer, sources, gene, width)
                    for row in range(count):
                        by_row[row * layer.sums_genes + gene] = values[row]
                multiply(out, own, by_row, (layer.units, width, 1), count, first, layer.sums_genes)


@inlined
def _weight_gradients(
    layer: LayerPlan, deltas: Floats, sources: Any, width: int, sums: Floats, start: int
) -> None:
    """For each weight, the sum over the rows of its unit's delta times the value that it takes."""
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
