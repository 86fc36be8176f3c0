"""Random numbers inside kernels.

Passing a numpy Generator to a kernel takes longer than a small step does, so kernels take a stream.
A stream is a one-element uint64 array, advanced by the SplitMix64 recurrence.
"""

from typing import Any

import numpy as np

from evoann.compute.compiling import inlined

_STEP = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MIX, _SECOND_MIX = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


def new_stream(rng: np.random.Generator) -> np.ndarray:
    return rng.integers(2**64, size=1, dtype=np.uint64)


@inlined
def random_bits(stream: np.ndarray) -> int:
    """32 random bits."""
    bits = stream[0] + _STEP
    stream[0] = bits
    bits = (bits ^ (bits >> np.uint64(30))) * _FIRST_MIX
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND_MIX
    return np.int64(bits >> np.uint64(32))  # type: ignore[return-value]


@inlined
def random_below(stream: np.ndarray, limit: int) -> int:
    return random_bits(stream) * limit >> 32


@inlined
def random_item(stream: np.ndarray, values: np.ndarray) -> Any:
    return values[random_below(stream, len(values))]


@inlined
def random_share(stream: np.ndarray) -> float:
    """Uniform on the open interval (0, 1)."""
    return (random_bits(stream) + 0.5) * 2.0**-32


@inlined
def shuffle(stream: np.ndarray, values: np.ndarray) -> None:
    for i in range(len(values) - 1, 0, -1):
        j = random_below(stream, i + 1)
        values[i], values[j] = values[j], values[i]
