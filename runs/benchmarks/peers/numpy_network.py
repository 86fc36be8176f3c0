"""The fitness in numpy, for libraries that bring none: float32, in place, one matmul a layer."""

from collections.abc import Callable

import numpy as np
from workloads import Workload

Fitness = Callable[[np.ndarray], np.ndarray]

_CACHED_VALUES = 2**17


def fitness(work: Workload) -> Fitness:
    """Return a function from genomes (n, n_genes) to their mean squared errors (n,)."""
    inputs, targets = work.inputs.T.copy(), work.targets.T.copy()
    chunk = max(1, _CACHED_VALUES // (len(work.inputs) * max(work.sizes[1:])))

    def errors(genomes: np.ndarray) -> np.ndarray:
        signal = inputs
        for weights, biases in work.layers(-genomes):
            signal = weights @ signal
            signal += biases
            np.exp(signal, out=signal)
            signal += 1
            np.reciprocal(signal, out=signal)
        signal -= targets
        return np.einsum("gur,gur->g", signal, signal) / targets.size

    @np.errstate(over="ignore")
    def evaluate(genomes: np.ndarray) -> np.ndarray:
        genomes = np.asarray(genomes, np.float32)
        starts = range(0, len(genomes), chunk)
        return np.concatenate([errors(genomes[start : start + chunk]) for start in starts])

    return evaluate
