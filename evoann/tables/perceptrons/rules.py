"""The Hebb and perceptron learning rules, for one threshold unit."""

from typing import Literal, NamedTuple

import numpy as np

from evoann.compute.compiling import kernel, routine
from evoann.errors import InputError

StopReason = Literal["converged", "cycle", "epochs"]
_REASONS: tuple[StopReason, ...] = ("converged", "cycle", "epochs")

MAX_TRACE_CELLS = 20_000_000


class Training(NamedTuple):
    weights: np.ndarray
    """float64 (inputs + 1,), with the bias last."""
    epochs: int
    stop_reason: StopReason


class Steps(NamedTuple):
    """One entry for each row of each epoch."""

    nets: np.ndarray
    outputs: np.ndarray
    changes: np.ndarray
    weights: np.ndarray
    """The weights after the step."""


def respond(nets: np.ndarray, band: float) -> np.ndarray:
    """1 above the band, -1 below it, and 0 (undecided) within it."""
    return (nets > band).astype(np.int64) - (nets < -band)


@routine
def _net(inputs: np.ndarray, row: int, weights: np.ndarray) -> float:
    total = weights[-1]
    for j in range(inputs.shape[1]):
        total += inputs[row, j] * weights[j]
    return total


@kernel
def _learn(
    inputs: np.ndarray,
    pushes: np.ndarray,
    band: float,
    max_epochs: int,
    keep_best: bool,
    kept: np.ndarray,
    nets: np.ndarray,
) -> tuple[int, int]:
    """Fill `kept` with the weights, and `nets` if it has room. Return epochs and stop reason."""
    n_rows, n_inputs = inputs.shape
    weights, landmark, fewest = np.zeros(n_inputs + 1), np.zeros(n_inputs + 1), n_rows
    for epoch in range(1, max_epochs + 1):
        changed = False
        for row in range(n_rows):
            net, push = _net(inputs, row, weights), pushes[row]
            if len(nets):
                nets[(epoch - 1) * n_rows + row] = net
            if (push > 0 and net <= band) or (push < 0 and net >= -band):
                changed = True
                weights[-1] += push
                for j in range(n_inputs):
                    weights[j] += push * inputs[row, j]
        mistakes = 0
        for row in range(n_rows if keep_best and changed else 0):
            mistakes += pushes[row] != 0 and (_net(inputs, row, weights) > 0) != (pushes[row] > 0)
        repeats = True
        for j in range(n_inputs + 1):
            if mistakes <= fewest:
                kept[j] = weights[j]
            # Brent's method: a landmark that moves at each power of two meets any cycle.
            repeats &= weights[j] == landmark[j]
            if epoch & (epoch - 1) == 0:
                landmark[j] = weights[j]
        fewest = min(fewest, mistakes)
        if repeats or not changed:
            return epoch, int(changed)
    return max_epochs, 2


def learn(
    inputs: np.ndarray, pushes: np.ndarray, band: float, max_epochs: int, keep_best: bool
) -> Training:
    """From zero weights, add push * input for each row whose output is not its push's sign.

    `inputs` is float32 (rows, width). A push is the learning rate times the row's target.
    The Hebb rule is one epoch with an infinite band, in which every row is added.
    """
    weights = np.zeros(inputs.shape[1] + 1)
    epochs, reason = _learn(inputs, pushes, band, max_epochs, keep_best, weights, np.empty(0))
    return Training(weights, epochs, _REASONS[reason])


def replay(inputs: np.ndarray, pushes: np.ndarray, band: float, epochs: int) -> Steps:
    """Every step of a `learn` that took `epochs`."""
    n_rows, width = inputs.shape
    if epochs * n_rows * (width + 1) > MAX_TRACE_CELLS:
        raise InputError(
            f"A trace of {epochs * n_rows:,} steps by {width + 1:,} weights is past the limit of "
            f"{MAX_TRACE_CELLS:,} values. Lower max_epochs, or use fewer rows."
        )
    nets = np.empty(epochs * n_rows)
    _learn(inputs, pushes, band, epochs, False, np.zeros(width + 1), nets)
    outputs, pushes = respond(nets, band), np.tile(pushes, epochs)
    with_bias = np.tile(np.column_stack([inputs, np.ones(n_rows)]), (epochs, 1))
    changes = np.where(outputs != np.sign(pushes), pushes, 0)[:, None] * with_bias + 0.0
    return Steps(nets, outputs, changes, changes.cumsum(axis=0))
