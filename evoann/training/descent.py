"""An optimiser's state and memory, for the compiled epochs of gradient descent."""

from typing import NamedTuple

import numpy as np

from evoann.compute.random import new_stream
from evoann.compute.threads import task_board
from evoann.compute.vector import LANES
from evoann.network.forward import useful_threads
from evoann.network.kernels import epochs
from evoann.network.kernels.layers import NO_ORDER, padded
from evoann.training.rows import Scorer


class UpdateRule(NamedTuple):
    """How a gradient changes the weights: `kind` is MOMENTUM, ADAM, or STAY for no change.

    For Adam, `momentum` is beta1 and `decay` is beta2.
    """

    kind: int = epochs.STAY
    rate: float = 0.0
    momentum: float = 0.0
    decay: float = 0.0


class Descent:
    """Mini-batch gradient descent from `genome`. With an `rng`, rows are shuffled each epoch."""

    def __init__(
        self,
        scorer: Scorer,
        genome: np.ndarray,
        mask: np.ndarray | None,
        batch_size: int,
        rule: UpdateRule,
        rng: np.random.Generator | None = None,
        weight_decay: float = 0.0,
    ) -> None:
        self.scorer, self.batch_size, self.kind = scorer, batch_size, rule.kind
        self.weight_decay = float(weight_decay)
        self.settings = np.array([*rule[1:], 1.0, 1.0])
        self.state = np.zeros((epochs.STATE_ROWS, padded(len(genome)) + LANES), np.float32)
        self.state[epochs.WEIGHTS, : len(genome)] = genome
        self.state[epochs.MASK, : len(genome)] = 1 if mask is None else mask
        self.order, self.stream = NO_ORDER, np.zeros(1, np.uint64)
        if rng and batch_size < scorer.n_rows:
            self.order, self.stream = np.arange(scorer.n_rows, dtype=np.int64), new_stream(rng)
        # The number of chunks does not depend on the threads, so neither does the order of a sum.
        plan = scorer.plan
        chunks = min(useful_threads(16, scorer.network, batch_size), batch_size // plan.block_rows)
        chunks = 1 << max(chunks.bit_length() - 1, 0)
        self.memory = (
            np.zeros((min(scorer.threads, chunks), plan.backward_floats), np.float32),
            np.zeros((chunks, plan.sums_floats), np.float32),
        )

    @property
    def genome(self) -> np.ndarray:
        return self.state[epochs.WEIGHTS, : self.scorer.network.n_genes]

    @property
    def summed_gradient(self) -> np.ndarray:
        return self.state[epochs.GRADIENT, : self.scorer.network.n_genes]

    def run(self, loss: int, n_rows: int, count: int) -> tuple[float, int]:
        """Run `count` epochs, or fewer if they diverge.

        Returns the summed loss of the last epoch, and the number of epochs that were run.
        """
        scorer, plan = self.scorer, self.scorer.plan
        return epochs.descend(
            task_board(len(self.memory[0])), plan.layers, plan.block_rows, *self.memory,
            scorer.inputs, scorer.targets, scorer.weights, self.order, self.stream, count, n_rows,
            self.batch_size, loss, self.kind, self.settings, self.weight_decay, self.state,
        )  # fmt: skip


class PlainDescent:
    """Momentum or Adam in numpy, on a vector whose gradient the caller computes."""

    def __init__(self, genome: np.ndarray, rule: UpdateRule) -> None:
        self.genome, self.rule, self.steps = genome.copy(), rule, 0
        self.velocity, self.squares = np.zeros_like(genome), np.zeros_like(genome)

    def step(self, slope: np.ndarray) -> None:
        kind, rate, momentum, decay = self.rule
        self.steps += 1
        move = self.velocity = momentum * self.velocity + slope
        if kind == epochs.ADAM:
            self.squares = decay * self.squares + (1 - decay) * slope**2
            size = np.sqrt(self.squares / (1 - decay**self.steps)) + 1e-8
            move = move * (1 - momentum) / (1 - momentum**self.steps) / size
        self.genome = self.genome - rate * move
