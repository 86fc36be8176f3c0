"""A population's fitness in JAX, in two forms.

The usual form is `vmap` over a network that takes (rows, features), as JAX's examples write it.
The tuned form is the fastest, on the shape at hand, of that and of forms that put rows last or
map over the population in chunks that stay in the cache.
"""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import measure
import numpy as np
from workloads import Workload

FORMS = ("usual", "tuned")


def _compiled(function: Callable) -> Callable:
    jitted = jax.jit(function)
    return lambda genomes: jax.block_until_ready(jitted(genomes))


def _over_population(
    rows_first: Callable, rows_last: Callable, form: str, genomes: np.ndarray
) -> Callable:
    if form == "usual":
        return _compiled(jax.vmap(rows_first))
    candidates = [
        jax.vmap(rows_first),
        jax.vmap(rows_last),
        functools.partial(jax.lax.map, rows_first),
        functools.partial(jax.lax.map, rows_last),
        functools.partial(jax.lax.map, rows_last, batch_size=8),
    ]
    return measure.quickest(map(_compiled, candidates), jnp.asarray(genomes))


@functools.cache
def fitness(work: Workload, form: str) -> Callable:
    """Return a function from genomes (n, n_genes) to mean squared errors (n,)."""

    def rows_first(genome: jax.Array) -> jax.Array:
        signal = work.inputs
        for weights, biases in work.layers(genome):
            signal = jax.nn.sigmoid(signal @ weights.T + biases.T)
        return jnp.mean((signal - work.targets) ** 2)

    def rows_last(genome: jax.Array) -> jax.Array:
        signal = work.inputs.T
        for weights, biases in work.layers(genome):
            signal = jax.nn.sigmoid(weights @ signal + biases)
        return jnp.mean((signal - work.targets.T) ** 2)

    return _over_population(rows_first, rows_last, form, work.genomes())


def elman_fitness(
    sequences: np.ndarray, targets: np.ndarray, units: int, genomes: np.ndarray, form: str
) -> Callable:
    """The same for tanh units that `scan` sequences (rows, steps, features); linear outputs."""
    n_rows, _, features = sequences.shape

    def unpack(genome: jax.Array) -> tuple[jax.Array, ...]:
        hidden, output = jnp.split(genome, [units * (features + units + 1)])
        return (
            *jnp.split(hidden.reshape(units, -1), [features, features + units], axis=1),
            *jnp.split(output.reshape(-1, units + 1), [units], axis=1),
        )

    def rows_first(genome: jax.Array) -> jax.Array:
        incoming, context, biases, output, output_biases = unpack(genome)
        state, _ = jax.lax.scan(
            lambda state, now: (jnp.tanh(now @ incoming.T + state @ context.T + biases.T), None),
            jnp.zeros((n_rows, units)),
            sequences.transpose(1, 0, 2),
        )
        return jnp.mean((state @ output.T + output_biases.T - targets) ** 2)

    def rows_last(genome: jax.Array) -> jax.Array:
        incoming, context, biases, output, output_biases = unpack(genome)
        state, _ = jax.lax.scan(
            lambda state, now: (jnp.tanh(incoming @ now + context @ state + biases), None),
            jnp.zeros((units, n_rows)),
            sequences.transpose(1, 2, 0),
        )
        return jnp.mean((output @ state + output_biases - targets.T) ** 2)

    return _over_population(rows_first, rows_last, form, genomes)
