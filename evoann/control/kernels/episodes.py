"""Many episodes in lockstep. Each lane has its own weights, and is refilled when it ends."""

from typing import Any

import numpy as np

from evoann.compute.compiling import kernel, routine
from evoann.compute.memory import address, aligned, borrowed, keep_alive
from evoann.compute.random import random_share
from evoann.compute.threads import job, share
from evoann.compute.vector import WIDE, if_above, lane_sum, magnitude
from evoann.control.kernels.physics import BLIND_POLE, STATE_FLOATS, advance, get, observe, put
from evoann.network.kernels.circuits import run, scale_inputs, slot_count, value_floats
from evoann.network.kernels.scoring import part

RETURN, STEPS, JIGGLE = range(3)
_IS_LIVE, _HAS_ENDED = 2, 3
JIGGLE_STEPS = 100
"""Gruau's fitness rewards a calm cart and pole over an episode's last 100 steps."""


@routine
def _play(index: int, thread: int, arguments: Any) -> None:
    task, code, genomes, scaling, players, starts, limit, parts, results = arguments
    upcoming, stop = part(index, parts, len(players))
    n_links, slots = genomes.shape[1], slot_count(code)
    memory = np.zeros(
        STATE_FLOATS + (5 + JIGGLE_STEPS + n_links) * WIDE + value_floats(code), np.float32
    )
    state = aligned(address(memory))
    tally = state + STATE_FLOATS
    jiggles = tally + 4 * WIDE
    weights = jiggles + JIGGLE_STEPS * WIDE
    values = weights + n_links * WIDE
    episodes, live, tick = np.zeros(WIDE, np.int64), 0, 0
    while True:
        for lane in range(WIDE):
            if tally[_HAS_ENDED * WIDE + lane]:
                jiggle = 0.0
                for step in range(JIGGLE_STEPS if task == BLIND_POLE else 0):
                    jiggle += jiggles[step * WIDE + lane]
                results[RETURN, episodes[lane]] = tally[RETURN * WIDE + lane]
                results[STEPS, episodes[lane]] = tally[STEPS * WIDE + lane]
                results[JIGGLE, episodes[lane]] = jiggle
                tally[_IS_LIVE * WIDE + lane], live = 0, live - 1
            if upcoming < stop and not tally[_IS_LIVE * WIDE + lane]:
                for slot in range(starts.shape[1]):
                    state[slot * WIDE + lane] = starts[upcoming, slot]
                genome = address(genomes) + players[upcoming] * n_links
                for link in range(n_links):
                    weights[link * WIDE + lane] = genome[link]
                for slot in range(slots, 2 * slots):
                    values[slot * WIDE + lane] = 0
                tally[RETURN * WIDE + lane] = tally[STEPS * WIDE + lane] = 0
                tally[_IS_LIVE * WIDE + lane], episodes[lane] = 1, upcoming
                upcoming, live = upcoming + 1, live + 1
        if not live:
            break
        while True:
            observe(task, state, values)
            scale_inputs(scaling, values)
            reward, terminated = advance(task, state, run(code, weights, True, values))
            if task == BLIND_POLE:
                cart = magnitude(get(state, 0)) + magnitude(get(state, 1))
                put(jiggles, tick, cart + magnitude(get(state, 2)) + magnitude(get(state, 3)))
                tick = (tick + 1) % JIGGLE_STEPS
            put(tally, RETURN, get(tally, RETURN) + reward)
            steps = get(tally, STEPS) + 1.0
            put(tally, STEPS, steps)
            ended = if_above(limit, steps, terminated, 1.0) * get(tally, _IS_LIVE)
            if lane_sum(ended):
                put(tally, _HAS_ENDED, ended)
                break
    keep_alive(memory)


@kernel
def play(
    board: np.ndarray,
    threads: int,
    task: int,
    code: np.ndarray,
    genomes: np.ndarray,
    scaling: np.ndarray,
    players: np.ndarray,
    starts: np.ndarray,
    limit: int,
    results: np.ndarray,
) -> None:
    """Episode i is that of `genomes[players[i]]` from `starts[i]`. `results` is (3, episodes)."""
    arguments = (
        task, borrowed(code), borrowed(genomes), borrowed(scaling), borrowed(players),
        borrowed(starts), limit, threads, borrowed(results),
    )  # fmt: skip
    share(borrowed(board), threads, job(_play, arguments), threads)


@kernel
def step_lanes(task: int, state: np.ndarray, outputs: np.ndarray, results: np.ndarray) -> None:
    """`results` (2 + observations, lanes) gets the rewards, the ends and what is then seen.

    With no `outputs` (outputs, lanes), nothing moves.
    """
    if len(outputs):
        reward, terminated = advance(task, address(state), address(outputs))
        put(address(results), 0, reward)
        put(address(results), 1, terminated)
    observe(task, address(state), address(results) + 2 * WIDE)


@routine
def _add_to_sums(inputs: np.ndarray, scaling: np.ndarray, sums: np.ndarray) -> None:
    for i in range(scaling.shape[1]):
        # Measuring from the mean keeps the variance exact for inputs far from zero.
        value = np.float64(inputs[i]) - scaling[0, i]
        if abs(value) < 1e38:
            sums[0, i] += 1
            sums[1, i] += value
            sums[2, i] += value * value


@kernel
def add_to_sums(inputs: np.ndarray, scaling: np.ndarray, sums: np.ndarray) -> None:
    """Add one observation's finite inputs to their counts, sums and squares (3, inputs)."""
    _add_to_sums(inputs, scaling, sums)


@kernel
def add_rows(inputs: np.ndarray, scaling: np.ndarray, sums: np.ndarray) -> None:
    """`add_to_sums` for each row of `inputs`."""
    for row in range(len(inputs)):
        _add_to_sums(inputs[row], scaling, sums)


@kernel
def act_in_lanes(
    code: np.ndarray,
    weights: np.ndarray,
    scaling: np.ndarray,
    memory: np.ndarray,
    sums: np.ndarray,
    live: np.ndarray,
    inputs: np.ndarray,
    outputs: np.ndarray,
) -> None:
    """One step of many policies. Row i of `inputs` and `outputs` belongs to episode `live[i]`.

    `live` is ascending. Episodes lie in blocks of 32 lanes: `weights` is (blocks, links, lanes),
    and `memory` has a row for each block. `sums` (episodes, 3, inputs) gains the inputs.
    """
    first = 0
    while first < len(live):
        block, stop = live[first] // WIDE, first
        values = address(memory) + block * memory.shape[1]
        while stop < len(live) and live[stop] // WIDE == block:
            for i in range(inputs.shape[1]):
                values[i * WIDE + live[stop] % WIDE] = inputs[stop, i]
            _add_to_sums(inputs[stop], scaling, sums[live[stop]])
            stop += 1
        scale_inputs(scaling, values)
        results = run(code, address(weights) + block * weights.shape[1] * WIDE, True, values)
        for row in range(first, stop):
            for i in range(outputs.shape[1]):
                outputs[row, i] = results[i * WIDE + live[row] % WIDE]
        first = stop


@kernel
def draw_starts(seeds: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    """(seeds, slots), uniform within `ranges` (slots, 2)."""
    starts, stream = np.zeros((len(seeds), len(ranges)), np.float32), np.zeros(1, np.uint64)
    for i in range(len(seeds)):
        stream[0] = seeds[i]
        for slot in range(len(ranges)):
            low, high = ranges[slot, 0], ranges[slot, 1]
            starts[i, slot] = low + (high - low) * random_share(stream)
    return starts
