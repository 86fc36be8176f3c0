"""Section 3.2: crossover, with genes lined up by their innovation numbers."""

from typing import NamedTuple

import numpy as np

from evoann.compute.compiling import kernel, routine
from evoann.compute.random import random_share
from evoann.learners.neat.genome import ENABLED, FIELDS, INNOVATION, WEIGHT, length
from evoann.learners.neat.mutation import add_link, add_node, mutate_weights


class Chances(NamedTuple):
    stays_disabled: float
    weights: float
    redraw: float
    link: float
    node: float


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
            if random_share(stream) < 0.5:
                child[at, WEIGHT] = other[match, WEIGHT]
            if not (fitter[at, ENABLED] and other[match, ENABLED]):
                child[at, ENABLED] = random_share(stream) >= stays_disabled


@kernel
def breed(
    population: np.ndarray,
    parents: np.ndarray,
    chances: Chances,
    step: float,
    is_recurrent: bool,
    has_bias: bool,
    history: np.ndarray,
    counter: np.ndarray,
    stream: np.ndarray,
    children: np.ndarray,
) -> None:
    """Fill zeroed `children` from `parents` (children, 2): the fitter, and the other or -1."""
    for i in range(len(children)):
        child, fitter = children[i], population[parents[i, 0]]
        other = population[parents[i, 1]] if parents[i, 1] >= 0 else fitter[:0]
        cross(child, fitter, other, chances.stays_disabled, stream)
        if random_share(stream) < chances.node:
            add_node(child, history, counter, has_bias, stream)
        if random_share(stream) < chances.link:
            add_link(child, history, counter, is_recurrent, step, stream)
        if random_share(stream) < chances.weights or parents[i, 1] < 0:
            mutate_weights(child, step, chances.redraw, stream)
