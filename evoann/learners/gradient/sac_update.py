"""The gradient updates of soft actor-critic, compiled.

The equations are those of Haarnoja and others (2018), "Soft actor-critic algorithms and
applications". A batch goes through the networks in blocks of rows. A block is feature-major, so
value `i` of row `r` lies at `i * width + r`, and each vector operation serves eight rows.

Threads take chunks of consecutive blocks. Each chunk has its own sums, which are added in a fixed
order, so the number of threads never changes a result.
"""

from math import exp, log, pi
from typing import Any, NamedTuple

import numpy as np

from evoann.compute.compiling import inlined, kernel, routine
from evoann.compute.matrix import FROM_OUT, FROM_ZERO, multiply, transpose
from evoann.compute.memory import Floats, address, aligned, borrowed, keep_alive
from evoann.compute.threads import job, part, share
from evoann.compute.vector import (
    LANES,
    Vector,
    at_least,
    at_most,
    filled,
    if_above,
    lane_sum,
    load,
    magnitude,
    store,
)
from evoann.network.architecture import Architecture
from evoann.network.kernels.activations import differentiate, exp_fraction, natural_log
from evoann.network.kernels.circuits import LARGEST_INPUT
from evoann.network.kernels.epochs import (
    ADAM,
    MASK,
    STATE_ROWS,
    WEIGHTS,
    collect_gradient,
    take_step,
)
from evoann.network.kernels.layers import (
    EVERY_STEP,
    Block,
    backward,
    block_in,
    deltas_at,
    forward,
    padded,
    plan_for,
)

BLOCK_ROWS, _MOST_CHUNKS = 64, 8
# The logarithm of the policy's standard deviation is kept within these limits.
LOWEST_LOG_STD, HIGHEST_LOG_STD = -10.0, 2.0
# The places in the array that holds the temperature's logarithm and its Adam state.
LOG_TEMPERATURE, _MEAN_SLOPE, _MEAN_SQUARE, _STEPS = range(4)


class Network(NamedTuple):
    """A network with its Adam state and its working memory."""

    layers: np.ndarray
    state: np.ndarray
    """The rows that `epochs.take_step` uses: the weights, their gradient and Adam's averages."""
    settings: np.ndarray
    memory: np.ndarray
    """float32 (threads, floats)."""
    sums: np.ndarray
    """float32 (chunks, floats): the gradient, summed over each chunk's rows."""

    @classmethod
    def of(
        cls, network: Architecture, genome: np.ndarray, rate: float, batch_size: int, threads: int
    ) -> "Network":
        plan, chunks = plan_for(network), min(-(-batch_size // BLOCK_ROWS), _MOST_CHUNKS)
        state = np.zeros((STATE_ROWS, padded(len(genome)) + LANES), np.float32)
        state[WEIGHTS, : len(genome)], state[MASK, : len(genome)] = genome, 1
        memory = np.zeros((min(threads, chunks), plan.backward_floats), np.float32)
        sums = np.zeros((chunks, plan.sums_floats), np.float32)
        return cls(plan.layers, state, np.array([rate, 0.9, 0.999, 1, 1]), memory, sums)


class Batch(NamedTuple):
    """Where one update's transitions come from."""

    replay: np.ndarray
    """float32 (transitions, 2 * inputs + actions + 2): the raw observation, the action in [-1, 1],
    the raw later observation, the reward, and the discount on the later observation's value."""
    rows: np.ndarray
    """(batch,): which transitions."""
    noise: np.ndarray
    """float32 (batch * actions,): standard normal numbers, feature-major within each block."""
    scaling: np.ndarray
    """float32 (2, inputs): each input's mean, and 1 over its standard deviation."""
    memory: np.ndarray
    """float32 (threads, floats): room for one block of transitions."""


@kernel
def update(
    board: np.ndarray,
    actor: Network,
    first: Network,
    second: Network,
    targets: np.ndarray,
    temperature: np.ndarray,
    replay: np.ndarray,
    rows: np.ndarray,
    noise: np.ndarray,
    scaling: np.ndarray,
    trains_actor: np.ndarray,
    reward_scale: float,
    target_entropy: float,
    target_rate: float,
    temperature_rate: float,
) -> None:
    """Take one update for each line of `rows` (updates, batch), where batch is a multiple of 8."""
    threads, chunks, size, used = len(actor.memory), len(actor.sums), rows.shape[1], 0
    scratch = np.empty((threads, (padded(replay.shape[1]) + 2) * BLOCK_ROWS), np.float32)
    chunk_entropies = np.zeros(chunks)
    actor, critics = _borrowed(actor), (_borrowed(first), _borrowed(second))
    replay, rows, noise = borrowed(replay), borrowed(rows), borrowed(noise)
    scaling, targets = borrowed(scaling), borrowed(targets)
    memory, entropies = borrowed(scratch), borrowed(chunk_entropies)
    critic_steps = job(_critic_step, (critics, targets, size, target_rate))
    for index in range(len(rows)):
        alpha = exp(temperature[LOG_TEMPERATURE])
        batch = Batch(replay, rows[index], noise[used], scaling, memory)
        used += 1
        work = job(_critic_gradients, (actor, critics, targets, batch, alpha, reward_scale))
        share(board, threads, work, chunks)
        share(board, threads, critic_steps, len(critics))
        if trains_actor[index]:
            batch = Batch(replay, rows[index], noise[used], scaling, memory)
            used += 1
            work = job(_actor_gradient, (actor, critics, batch, alpha, entropies))
            share(board, threads, work, chunks)
            _adam_step(actor, size)
            excess_entropy = -target_entropy
            for entropy in entropies:
                excess_entropy += entropy / size
            _tune_temperature(temperature, excess_entropy, temperature_rate)
    keep_alive(scratch)
    keep_alive(chunk_entropies)


@inlined
def _borrowed(network: Network) -> Network:
    layers, state, settings, memory, sums = network
    return Network(
        borrowed(layers), borrowed(state), borrowed(settings), borrowed(memory), borrowed(sums)
    )


@inlined
def _rows_of(chunk: int, chunks: int, batch: Batch) -> tuple[int, int]:
    """Where a chunk's rows start and stop in the batch."""
    first, stop = part(chunk, chunks, (len(batch.rows) + BLOCK_ROWS - 1) // BLOCK_ROWS)
    return first * BLOCK_ROWS, min(stop * BLOCK_ROWS, len(batch.rows))


@routine
def _critic_gradients(chunk: int, thread: int, arguments: Any) -> None:
    """The gradient of (Q(s, a) - y)**2 / 2 for both critics, summed over one chunk.

    y = r + discount * (min(Q1'(s', a'), Q2'(s', a')) - alpha * log pi(a' | s')), where Q' are the
    target critics and a' is drawn from the policy.
    """
    actor, (first, second), targets, batch, alpha, reward_scale = arguments
    n_inputs, n_actions = batch.scaling.shape[1], actor.layers[-1].units // 2
    first_row, stop = _rows_of(chunk, len(actor.sums), batch)
    for start in range(first_row, stop, BLOCK_ROWS):
        width = min(BLOCK_ROWS, stop - start)
        seen = _gather(batch, thread, start, width)
        later = seen + (n_inputs + n_actions) * width
        rewards = later + n_inputs * width
        _scale(later, batch.scaling, width)
        policy, one, two = _blocks(actor, first, second, thread, width)
        _copy(policy.inputs, later, n_inputs * width)
        _copy(one.inputs, later, n_inputs * width)
        outputs = forward(actor.layers, address(actor.state), policy, EVERY_STEP, 0)
        noise, log_pi = address(batch.noise) + start * n_actions, policy.weights
        _sample(outputs, noise, n_actions, width, one.inputs + n_inputs * width, log_pi)
        _copy(two.inputs, one.inputs, (n_inputs + n_actions) * width)
        q_one = forward(first.layers, address(targets), one, EVERY_STEP, 0)
        q_two = forward(second.layers, address(targets) + targets.shape[1], two, EVERY_STEP, 0)
        for r in range(0, width, LANES):
            value = at_most(load(q_one + r), load(q_two + r)) - alpha * load(log_pi + r)
            discount = load(rewards + (width + r))
            store(rewards + r, reward_scale * load(rewards + r) + discount * value)

        for critic, block in ((first, one), (second, two)):
            _copy(block.inputs, seen, (n_inputs + n_actions) * width)
            q = forward(critic.layers, address(critic.state), block, EVERY_STEP, 0)
            deltas = _output_deltas(critic, block)
            for r in range(0, width, LANES):
                store(deltas + r, load(q + r) - load(rewards + r))
            _add_gradient(critic, block, chunk, start == first_row)


@routine
def _critic_step(at: int, thread: int, arguments: Any) -> None:
    """Take an Adam step for one critic, and move its target towards it."""
    critics, targets, batch_size, target_rate = arguments
    _adam_step(critics[at], batch_size)
    _follow(address(targets[at]), address(critics[at].state), targets.shape[1], target_rate)


@routine
def _actor_gradient(chunk: int, thread: int, arguments: Any) -> None:
    """The gradient of alpha * log pi(a | s) - min(Q1(s, a), Q2(s, a)), summed over one chunk.

    The action a = tanh(mean + std * noise) depends on the weights. The chunk's sum of -log pi is
    written to `entropies`.
    """
    actor, (first, second), batch, alpha, entropies = arguments
    n_inputs, n_actions = batch.scaling.shape[1], actor.layers[-1].units // 2
    first_row, stop = _rows_of(chunk, len(actor.sums), batch)
    entropy = 0.0
    for start in range(first_row, stop, BLOCK_ROWS):
        width = min(BLOCK_ROWS, stop - start)
        seen = _gather(batch, thread, start, width)
        policy, one, two = _blocks(actor, first, second, thread, width)
        _copy(policy.inputs, seen, n_inputs * width)
        _copy(one.inputs, seen, n_inputs * width)
        outputs = forward(actor.layers, address(actor.state), policy, EVERY_STEP, 0)
        noise, log_pi = address(batch.noise) + start * n_actions, policy.weights
        actions = one.inputs + n_inputs * width
        _sample(outputs, noise, n_actions, width, actions, log_pi)
        _copy(two.inputs, one.inputs, (n_inputs + n_actions) * width)
        q_one = forward(first.layers, address(first.state), one, EVERY_STEP, 0)
        q_two = forward(second.layers, address(second.state), two, EVERY_STEP, 0)

        # Each row's gradient passes through the critic that gives it the lower value.
        for r in range(0, width, LANES):
            is_second = if_above(load(q_one + r), load(q_two + r), 1.0, 0.0)
            store(_output_deltas(first, one) + r, 1.0 - is_second)
            store(_output_deltas(second, two) + r, is_second)
            entropy -= lane_sum(load(log_pi + r))
        q_by_action = policy.targets
        _slopes_by_action(first, one, n_actions, q_by_action, FROM_ZERO)
        _slopes_by_action(second, two, n_actions, q_by_action, FROM_OUT)

        # With u = mean + std * noise, d log pi / du = 2 tanh(u) and da / du = 1 - tanh(u)**2.
        deltas, size = _output_deltas(actor, policy), n_actions * width
        for i in range(0, size, LANES):
            action, log_std = load(actions + i), load(outputs + (size + i))
            by_mean = 2 * alpha * action - load(q_by_action + i) * (1.0 - action * action)
            by_log_std = by_mean * _exp(_limited(log_std)) * load(noise + i) - alpha
            # Beyond a limit, only a slope that leads back inside is kept.
            by_log_std = if_above(log_std, HIGHEST_LOG_STD, at_least(by_log_std, 0.0), by_log_std)
            by_log_std = if_above(LOWEST_LOG_STD, log_std, at_most(by_log_std, 0.0), by_log_std)
            store(deltas + i, by_mean)
            store(deltas + (size + i), by_log_std)
        _add_gradient(actor, policy, chunk, start == first_row)
    entropies[chunk] = entropy


@inlined
def _tune_temperature(state: np.ndarray, excess_entropy: float, rate: float) -> None:
    """Adam on log(alpha), which falls while the policy's entropy is above its target."""
    state[_STEPS] += 1
    state[_MEAN_SLOPE] += 0.1 * (excess_entropy - state[_MEAN_SLOPE])
    state[_MEAN_SQUARE] += 0.001 * (excess_entropy**2 - state[_MEAN_SQUARE])
    slope = state[_MEAN_SLOPE] / (1 - 0.9 ** state[_STEPS])
    square = state[_MEAN_SQUARE] / (1 - 0.999 ** state[_STEPS])
    state[LOG_TEMPERATURE] -= rate * slope / (np.sqrt(square) + 1e-8)


@routine
def _sample(
    outputs: Floats, noise: Floats, n_actions: int, width: int, actions: Floats, log_pi: Floats
) -> None:
    """Draw actions from the actor's `outputs`, which are the means and then the log deviations."""
    size = n_actions * width
    for r in range(0, width, LANES):
        total = filled(np.float32(-n_actions * log(2 * pi) / 2))
        for i in range(r, size, width):
            log_std, z = _limited(load(outputs + (size + i))), load(noise + i)
            u = load(outputs + i) + _exp(log_std) * z
            # With e = exp(-2 |u|), log(1 - tanh(u)**2) = log(4) - 2 |u| - 2 log(1 + e). Unlike the
            # left side, this stays accurate where tanh(u) rounds to 1.
            e = _exp(-2.0 * magnitude(u))
            log_slope = log(4) - 2.0 * (magnitude(u) + natural_log(1.0 + e))
            store(actions + i, if_above(u, 0.0, 1.0 - e, e - 1.0) / (1.0 + e))
            total -= 0.5 * z * z + log_std + log_slope
        store(log_pi + r, total)


@routine
def _slopes_by_action(
    critic: Network, block: Block, n_actions: int, slopes: Floats, start: int
) -> None:
    """Backpropagate the output deltas to the last `n_actions` inputs, with no weight gradients."""
    width, deltas = block.width, deltas_at(critic.layers, block, 0)
    for depth in range(len(critic.layers) - 1, -1, -1):
        layer = critic.layers[depth]
        own, weights = deltas + layer.slot * width, address(critic.state) + layer.start
        differentiate(layer.activation, own, block.states + layer.slot * width, layer.units, width)
        if depth > 0:
            below = deltas + critic.layers[depth - 1].slot * width
            shape = (layer.fan_in, 1, layer.unit_genes)
            multiply(below, weights, own, shape, layer.units, FROM_ZERO, width)
        else:
            shape, weights = (n_actions, 1, layer.unit_genes), weights + (layer.fan_in - n_actions)
            multiply(slopes, weights, own, shape, layer.units, start, width)


@routine
def _gather(batch: Batch, thread: int, start: int, width: int) -> Floats:
    """A block of transitions, feature-major, with its first observations scaled."""
    values, replay = aligned(address(batch.memory[thread])), batch.replay
    transpose(values, width, address(replay), replay.shape[1], batch.rows, start, width)
    _scale(values, batch.scaling, width)
    return values


@routine
def _scale(values: Floats, scaling: np.ndarray, width: int) -> None:
    for i in range(scaling.shape[1]):
        for at in range(i * width, (i + 1) * width, LANES):
            scaled = (load(values + at) - scaling[0, i]) * scaling[1, i]
            store(values + at, at_most(at_least(scaled, -LARGEST_INPUT), LARGEST_INPUT))


@routine
def _add_gradient(network: Network, block: Block, chunk: int, is_first: bool) -> None:
    """Backpropagate a block into its chunk's sums. A chunk's first block overwrites them."""
    sums = aligned(address(network.sums)) + chunk * network.sums.shape[1]
    start = FROM_ZERO if is_first else FROM_OUT
    backward(network.layers, address(network.state), block, block.width, sums, start)


@routine
def _adam_step(network: Network, batch_size: int) -> None:
    gradient = address(network.state) + network.state.shape[1]
    collect_gradient(network.layers, network.sums, len(network.sums), gradient)
    take_step(ADAM, network.settings, network.state, 1 / batch_size, 0.0)


@inlined
def _follow(target: Floats, weights: Floats, size: int, rate: float) -> None:
    for i in range(0, size, LANES):
        store(target + i, load(target + i) + rate * (load(weights + i) - load(target + i)))


@inlined
def _blocks(
    actor: Network, first: Network, second: Network, thread: int, width: int
) -> tuple[Block, ...]:
    return (
        block_in(address(actor.memory[thread]), actor.layers, width),
        block_in(address(first.memory[thread]), first.layers, width),
        block_in(address(second.memory[thread]), second.layers, width),
    )


@inlined
def _output_deltas(network: Network, block: Block) -> Floats:
    return deltas_at(network.layers, block, 0) + network.layers[-1].slot * block.width


@routine
def _copy(target: Floats, source: Floats, size: int) -> None:
    for i in range(0, size, LANES):
        store(target + i, load(source + i))


@inlined
def _limited(log_std: Vector) -> Vector:
    return at_most(at_least(log_std, LOWEST_LOG_STD), HIGHEST_LOG_STD)


@inlined
def _exp(x: Vector) -> Vector:
    above, below = exp_fraction(x, 1.0)
    return above / below
