"""Section 3.2: crossover, with genes lined up by their innovation numbers."""

from typing import NamedTuple

import numpy as np

from evoann.compute.compiling import kernel, routine
from evoann.compute.memory import borrowed
from evoann.compute.random import random_below, random_item, random_share
from evoann.learners.neat.genome import ENABLED, FIELDS, INNOVATION, WEIGHT, length
from evoann.learners.neat.mutation import add_link, add_node, mutate_weights


class Rates(NamedTuple):
    """The learner's chances of each change, and its mutation step."""

    stays_disabled: float
    weights: float
    redraw: float
    link: float
    node: float
    step: float


@routine
def cross(
    child: np.ndarray,
    fitter: np.ndarray,
    other: np.ndarray,
    stays_disabled: float,
    stream: np.ndarray,
) -> None:
    """Matching genes come from either parent, and disjoint and excess ones from the fitter."""
    match, n_other = 0, length(other)
    for at in range(length(fitter)):
        for field in range(FIELDS):
            child[at, field] = fitter[at, field]
        while match < n_other and other[match, INNOVATION] < fitter[at, INNOVATION]:
            match += 1
        if match < n_other and other[match, INNOVATION] == fitter[at, INNOVATION]:
            child[at, WEIGHT] = (fitter[at, WEIGHT], other[match, WEIGHT])[random_below(stream, 2)]
            if not (fitter[at, ENABLED] and other[match, ENABLED]):
                child[at, ENABLED] = random_share(stream) >= stays_disabled


@kernel
def breed(
    population: np.ndarray,
    parents: np.ndarray,
    rates: Rates,
    is_recurrent: bool,
    has_bias: bool,
    history: np.ndarray,
    counter: np.ndarray,
    noise: np.ndarray,
    stream: np.ndarray,
    children: np.ndarray,
) -> None:
    """Fill zeroed `children` from `parents` (children, 2): the fitter first, or one twice."""
    population, children, stream = borrowed(population), borrowed(children), borrowed(stream)
    for i in range(len(children)):
        child, fitter, other = children[i], population[parents[i, 0]], population[parents[i, 1]]
        is_single = parents[i, 0] == parents[i, 1]
        cross(child, fitter, other[: 0 if is_single else len(other)], rates.stays_disabled, stream)
        if random_share(stream) < rates.node:
            add_node(child, history, counter, has_bias, stream)
        if random_share(stream) < rates.link:
            weight = rates.step * 10.0 ** -random_share(stream) * random_item(stream, noise)
            add_link(child, history, counter, is_recurrent, weight, stream)
        if random_share(stream) < rates.weights or is_single:
            mutate_weights(child, rates.step, rates.redraw, noise, stream)
