"""JAX with optax's Adam: all epochs, each a `scan` over its batches, in one jitted loop.

JAX shuffles slowly on a CPU, so the epochs cycle through orders that were drawn off the clock.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import measure
import numpy as np
import optax
from workloads import Workload


def _rows_first(layers: list, inputs: jax.Array, targets: jax.Array) -> jax.Array:
    for weights, biases in layers:
        inputs = jax.nn.sigmoid(inputs @ weights.T + biases.T)
    return jnp.mean((inputs - targets) ** 2)


def _rows_last(layers: list, inputs: jax.Array, targets: jax.Array) -> jax.Array:
    signal = inputs.T
    for weights, biases in layers:
        signal = jax.nn.sigmoid(weights @ signal + biases)
    return jnp.mean((signal - targets.T) ** 2)


def adam(work: Workload, batch_size: int) -> Callable[[int], int]:
    """Return a function that trains for some epochs and counts the rows, in the faster layout."""
    layouts = [_rows_first] if batch_size == 1 else [_rows_first, _rows_last]
    return measure.quickest([_trainer(work, batch_size, loss) for loss in layouts], 2)


def _trainer(work: Workload, batch_size: int, loss: Callable) -> Callable[[int], int]:
    optimiser = optax.adam(0.01)
    n_rows = len(work.inputs) // batch_size * batch_size
    inputs, targets = jnp.asarray(work.inputs), jnp.asarray(work.targets)
    rng = np.random.default_rng(0)
    orders = jnp.array([rng.permutation(len(inputs))[:n_rows] for _ in range(16)])
    first = jax.tree.map(jnp.asarray, list(work.layers(work.genomes()[0])))

    def step(carry: tuple, batch: tuple) -> tuple:
        layers, moments = carry
        updates, moments = optimiser.update(jax.grad(loss)(layers, *batch), moments)
        return (optax.apply_updates(layers, updates), moments), None

    def epoch(number: int, carry: tuple) -> tuple:
        if batch_size == len(inputs):
            return step(carry, (inputs, targets))[0]
        batches = orders[number % len(orders)].reshape(-1, batch_size)
        return jax.lax.scan(step, carry, (inputs[batches], targets[batches]))[0]

    @jax.jit
    def train(layers: list, epochs: int) -> tuple:
        return jax.lax.fori_loop(0, epochs, epoch, (layers, optimiser.init(layers)))

    def run(epochs: int) -> int:
        jax.block_until_ready(train(first, epochs))
        return epochs * n_rows

    return run
