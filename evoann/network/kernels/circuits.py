"""Runs a network of any topology in 32 SIMD lanes at once. A lane is a row, or an episode.

A circuit's `code` is its header, each node's number of links, and each link's source. Values lie
in slots of 32 lanes: the inputs, a constant 1, the nodes, and then all of them one step earlier.
"""

from typing import Any

import numpy as np

from evoann.compute.compiling import inlined, kernel, routine
from evoann.compute.memory import Floats, address, aligned, borrowed, keep_alive
from evoann.compute.threads import job, part, share
from evoann.compute.vector import WIDE, at_least, at_most, filled_wide, load_wide, store
from evoann.network.kernels.activations import activate
from evoann.network.kernels.layers import Block, block_loss, load_block, padded

N_INPUTS, N_NODES, N_OUTPUTS, ACTIVATION, OUTPUT, IS_RECURRENT, HEADER = range(7)
LARGEST_INPUT = 10.0
"""Scaled inputs are clipped to this many standard deviations, so that no outlier dominates."""
_SKIPPED = -1


@inlined
def slot_count(code: np.ndarray) -> int:
    return code[N_INPUTS] + 1 + code[N_NODES]


@inlined
def value_floats(code: np.ndarray) -> int:
    """The number of floats of memory that `run` needs, with room to align it."""
    return (2 * slot_count(code) + code[N_OUTPUTS] + 9) * WIDE


@routine
def run(code: np.ndarray, weights: Floats, own_lanes: bool, values: Floats) -> Floats:
    """Run one time step, and return the outputs. Their net inputs lie after the last slot.

    With `own_lanes`, each lane has its own weights, stored as (links, lanes).
    """
    slots, n_hidden = slot_count(code), code[N_NODES] - code[N_OUTPUTS]
    nodes, nets = values + (code[N_INPUTS] + 1) * WIDE, values + 2 * slots * WIDE
    store(nodes + -WIDE, filled_wide(1.0))
    first_source, link = HEADER + code[N_NODES], 0
    for node in range(code[N_NODES]):
        count = code[HEADER + node]
        if count == _SKIPPED:
            continue
        net = filled_wide(0.0)
        for at in range(link, link + count):
            source = load_wide(values + code[np.uint64(first_source + at)] * WIDE)
            net += source * (
                load_wide(weights + at * WIDE) if own_lanes else filled_wide(weights[at])
            )
        link += count
        if node < n_hidden:
            own = nodes + node * WIDE
            store(own, net)
            activate(np.int64(code[ACTIVATION]), own, own, 1, WIDE)
        else:
            store(nets + (node - n_hidden) * WIDE, net)
    outputs = nodes + n_hidden * WIDE
    activate(np.int64(code[OUTPUT]), outputs, nets, np.int64(code[N_OUTPUTS]), WIDE)
    for i in range(code[N_INPUTS] * WIDE, slots * WIDE * code[IS_RECURRENT], WIDE):
        store(values + (slots * WIDE + i), load_wide(values + i))
    return outputs


@inlined
def scale_inputs(scaling: np.ndarray, values: Floats) -> None:
    """Standardise and clip the inputs. `scaling` (2, inputs) has the means and 1 / deviations."""
    for i in range(scaling.shape[1]):
        scaled = (load_wide(values + i * WIDE) - scaling[0, i]) * scaling[1, i]
        store(values + i * WIDE, at_most(at_least(scaled, -LARGEST_INPUT), LARGEST_INPUT))


@kernel
def act(
    code: np.ndarray,
    weights: np.ndarray,
    scaling: np.ndarray,
    memory: np.ndarray,
    inputs: np.ndarray,
    results: np.ndarray,
) -> None:
    """One step for one row. `memory` carries a recurrent circuit's state to the next call."""
    values = address(memory)
    for i in range(code[N_INPUTS]):
        store(values + i * WIDE, filled_wide(inputs[i]))
    scale_inputs(scaling, values)
    outputs = run(code, address(weights), False, values)
    for i in range(len(results)):
        results[i] = outputs[i * WIDE]


@routine
def _without_zeros(
    code: np.ndarray, weights: np.ndarray, own: np.ndarray, kept: np.ndarray
) -> None:
    """Extract one genome's circuit from a population's, by dropping the links of weight 0.

    Its code is written to `own` and its weights to `kept`. Unused hidden nodes are marked skipped.
    """
    first_source, link, count = HEADER + code[N_NODES], 0, 0
    first_node, n_hidden = code[N_INPUTS] + 1, code[N_NODES] - code[N_OUTPUTS]
    for i in range(HEADER):
        own[i] = code[i]
    for node in range(code[N_NODES]):
        before = count
        for at in range(link, link + code[HEADER + node]):
            source = code[first_source + at]
            if weights[at] != 0:
                own[first_source + count], kept[count] = source, weights[at]
                count += 1
                if source >= first_node:  # A node that is read must run, even with no links.
                    own[HEADER + source - first_node] = max(own[HEADER + source - first_node], 0)
        link += code[HEADER + node]
        own[HEADER + node] = count - before if count > before or node >= n_hidden else _SKIPPED


@kernel
def run_rows(
    board: np.ndarray,
    threads: int,
    code: np.ndarray,
    weights: np.ndarray,
    examples: tuple[np.ndarray, np.ndarray, np.ndarray],
    order: np.ndarray,
    layers: np.ndarray,
    loss: int,
    losses: np.ndarray,
    results: np.ndarray,
) -> None:
    """Run a feed-forward circuit on every row, for each genome in `weights` (genomes, links).

    It fills `losses` (genomes,), or if that is empty, `results` (genomes, rows, outputs).
    """
    arguments = code, weights, examples, order, layers, loss, threads, losses, results
    share(board, threads, job(_rows_task, arguments), threads)


@routine
def _rows_task(index: int, thread: int, arguments: Any) -> None:
    code, weights, examples, order, layers, loss, tasks, losses, results = arguments
    n_rows, n_outputs = len(examples[0]), code[N_OUTPUTS]
    start, stop = part(index, tasks, len(weights))
    codes = np.zeros((stop - start, len(code)), np.int32)
    kept, totals = np.zeros((stop - start, weights.shape[1]), np.float32), np.zeros(stop - start)
    for i in range(stop - start):
        own = borrowed(codes)[i], borrowed(kept)[i]
        _without_zeros(borrowed(code), borrowed(weights)[start + i], *own)
    memory = np.zeros(value_floats(code) + (padded(n_outputs) + 2) * WIDE, np.float32)
    targets = aligned(address(memory))
    values = targets + (padded(n_outputs) + 1) * WIDE
    nets = values + 2 * slot_count(code) * WIDE
    block = Block(WIDE, values, targets, values + -WIDE, nets, nets, 0)
    for first in range(0, n_rows, WIDE):
        count = min(WIDE, n_rows - first)
        store(block.weights, filled_wide(0.0))
        load_block(block, examples, order, first, count)
        for i in range(stop - start):
            outputs = run(borrowed(codes)[i], address(kept) + i * kept.shape[1], False, values)
            if len(losses):
                totals[i] += block_loss(loss, layers[-1], outputs, block)
            for row in range(0 if len(losses) else count):
                for unit in range(n_outputs):
                    results[start + i, first + row, unit] = outputs[unit * WIDE + row]
    for i in range(stop - start if len(losses) else 0):
        losses[start + i] = totals[i]
    keep_alive((memory, codes, kept))
