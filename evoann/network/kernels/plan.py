"""An architecture as the kernels read it, and the memory that one thread works in.

Rows go through a network in blocks. A block is stored feature-major, as slots of `width` values,
so that vector lanes run over rows and all layers work within the first-level cache.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from evoann.compute.compiling import inlined
from evoann.compute.memory import Floats, aligned
from evoann.compute.vector import LANES
from evoann.network.architecture import Architecture
from evoann.network.kernels.activations import CODES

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
"""Take the rows as they stand."""


@inlined
def padded(count: int) -> int:
    return (count + LANES - 1) & -LANES


class KernelPlan(NamedTuple):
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
    # As many as keep one layer's inputs and outputs within 24 KB.
    busiest = max(layer.fan_in + layer.context + layer.units for layer in network.layers)
    rows = 128 if busiest <= 48 else 64
    fixed = padded(network.n_inputs) + padded(network.n_outputs) + 1 + slot + LANES
    forward = fixed + 3 * (slot + LANES)
    backward = fixed + 2 * (network.time_steps + 1) * (slot + LANES)
    backward_floats = (backward + 1) * rows + LANES * int(layers["sums_genes"].max())
    sums_floats = sums_start + 16  # With room to begin on a cache line.
    return KernelPlan(layers, rows, (forward + 1) * rows, backward_floats, sums_floats)


class Block(NamedTuple):
    """One thread's memory. Each part has spare slots for whole-vector reads and writes."""

    width: int
    inputs: Floats
    targets: Floats
    weights: Floats
    nets: Floats
    states: Floats
    state_size: int


@inlined
def block_in(memory: Floats, layers: np.ndarray, count: int) -> Block:
    """Lay out a block of `count` rows. The states come last: up to three, or every step's."""
    width, last = padded(count), layers[-1]
    state_size = (last.slot + last.units + LANES) * width
    inputs = aligned(memory)
    targets = inputs + padded(layers[0].fan_in * last.steps) * width
    weights = targets + padded(last.units) * width
    nets = weights + width
    return Block(width, inputs, targets, weights, nets, nets + state_size, state_size)
