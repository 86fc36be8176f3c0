"""Section 3.1, the mutations; and 3.2, the historical markings that they leave."""

import numpy as np

from evoann.compute.compiling import routine
from evoann.compute.random import random_below, random_item, random_share
from evoann.learners.neat.genome import ENABLED, FIELDS, INNOVATION, SOURCE, TARGET, WEIGHT, length

REMEMBERED = 4096
"""The history of innovations is cleared, between generations, once it holds more than this."""
_SPLIT_AT = WEIGHT  # In the history: the place of the node that last split the link.
_TRIES = 20


@routine
def mutate_weights(
    genome: np.ndarray, step: float, redraw: float, noise: np.ndarray, stream: np.ndarray
) -> None:
    """Each child draws how far and how many of its weights move, so no one scale need fit."""
    count = length(genome)
    size, share = step * 30.0 ** -random_share(stream), (1 / count) ** (random_share(stream) ** 2)
    for at in range(count):
        weight, draw, change = genome[at, WEIGHT], random_share(stream), random_item(stream, noise)
        genome[at, WEIGHT] = weight + (draw < share) * size * change * max(abs(weight) / 4, 1)
        if draw < share * redraw * size / step:
            genome[at, WEIGHT] = step * change


@routine
def _marking(history: np.ndarray, counter: np.ndarray, source: float, target: float) -> int:
    """The link's row of the hash table `history`, which is new if the link is."""
    row = int(abs(source * 754_877_666.2 + target * 569_840_291.7)) % len(history)
    while history[row, INNOVATION]:
        if history[row, SOURCE] == source and history[row, TARGET] == target:
            return row
        row = (row + 1) % len(history)
    counter[0] += 1
    history[row, INNOVATION] = counter[0]
    history[row, SOURCE], history[row, TARGET] = source, target
    return row


@routine
def _insert(genome: np.ndarray, marking: np.ndarray, weight: float) -> None:
    at = length(genome)
    while at and genome[at - 1, INNOVATION] > marking[INNOVATION]:
        for field in range(FIELDS):
            genome[at, field] = genome[at - 1, field]
        at -= 1
    for field in range(FIELDS):
        genome[at, field] = marking[field]
    genome[at, WEIGHT], genome[at, ENABLED] = weight, 1


@routine
def add_link(
    genome: np.ndarray,
    history: np.ndarray,
    counter: np.ndarray,
    is_recurrent: bool,
    weight: float,
    stream: np.ndarray,
) -> None:
    """Join two nodes that were not joined, or switch their link back on."""
    count = length(genome)
    for _ in range(_TRIES * (count < len(genome))):
        source = genome[random_below(stream, count), SOURCE + random_below(stream, 2)]
        target = genome[random_below(stream, count), TARGET]
        if not is_recurrent and source >= min(target, 1):
            continue
        at = 0
        while at < count and (genome[at, SOURCE] != source or genome[at, TARGET] != target):
            at += 1
        if at == count:
            _insert(genome, history[_marking(history, counter, source, target)], weight)
            return
        if not genome[at, ENABLED]:
            genome[at, ENABLED] = 1
            return


@routine
def add_node(
    genome: np.ndarray, history: np.ndarray, counter: np.ndarray, has_bias: bool, stream: np.ndarray
) -> None:
    """Split a link: 1 leads into the new node, and the old weight out of it."""
    count = length(genome)
    for _ in range(_TRIES * (count + 3 <= len(genome))):
        at = random_below(stream, count)
        source, target, weight = genome[at, SOURCE], genome[at, TARGET], genome[at, WEIGHT]
        low, high = min(max(source, 0), 1), min(target, 1)
        low, high = (low, high) if low < high else (0.0, high)
        if not genome[at, ENABLED] or source == 0 or high - low < 1e-9:
            continue
        split = history[_marking(history, counter, source, target)]
        for other in range(count):
            if genome[other, TARGET] == split[_SPLIT_AT]:  # It has made this split before.
                split[_SPLIT_AT] = 0
        if not split[_SPLIT_AT]:
            share = (random_share(stream) + random_share(stream) * 2.0**-32) / 2 + 0.25
            split[_SPLIT_AT] = low + (high - low) * share
        node, genome[at, ENABLED] = split[_SPLIT_AT], 0
        _insert(genome, history[_marking(history, counter, source, node)], 1.0)
        _insert(genome, history[_marking(history, counter, node, target)], weight)
        if has_bias:
            _insert(genome, history[_marking(history, counter, 0.0, node)], 0.0)
        return
