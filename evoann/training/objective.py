"""The only way from a learner to the training rows. It bills every use."""

from math import inf

import numpy as np

from evoann.errors import InputError
from evoann.network.architecture import Architecture
from evoann.network.forward import kernel_matrix, outputs, useful_threads
from evoann.network.kernels import descent
from evoann.network.kernels.plan import NO_ORDER, padded
from evoann.network.kernels.vector import LANES
from evoann.network.names import Init
from evoann.network.threads import team_board
from evoann.training.losses import DIFFERENTIABLE, Loss, check_loss, loss_name
from evoann.training.rows import Rows
from evoann.training.scorer import Scorer

GRADIENT_COST = 3
"""Passes that a gradient over all rows costs."""

_NO_STREAM, _NO_SETTINGS = np.zeros(1, np.uint64), np.zeros(5)


class BudgetSpentError(Exception):
    """The work asked for would exceed the budget, and was not done. This ends a search."""


def why_no_gradient(network: Architecture, loss: Loss) -> str | None:
    if network.output == "threshold" or (network.hidden and network.activation == "threshold"):
        return "threshold units have no gradient"
    return None if loss in DIFFERENTIABLE else f"the loss ({loss_name(loss)}) has no gradient"


class Objective:
    """A network's loss on the training rows, and a budget in passes to spend on it.

    `start` is a genome to go on from. Genes whose `mask` is False count as zero.
    """

    def __init__(
        self,
        architecture: Architecture,
        rows: Rows,
        *,
        loss: Loss = "mse",
        budget: float = inf,
        init: Init = "glorot",
        init_scale: float = 1.0,
        start: np.ndarray | None = None,
        mask: np.ndarray | None = None,
        n_jobs: int | None = 1,
    ) -> None:
        check_loss(loss, architecture.n_outputs, architecture.output)
        self.architecture, self.loss, self.budget = architecture, loss, budget
        self.init, self.init_scale = init, init_scale
        self.scorer = Scorer(architecture, rows, n_jobs)
        self.n_rows, self.n_genes = self.scorer.n_rows, architecture.n_genes
        self.mask = None if mask is None else self._population(np.asarray(mask)[None])[0] != 0
        self.start = (
            None if start is None else self.masked(self._population(np.asarray(start)[None])[0])
        )
        # Counted in whole rows, so that many small batches add up exactly.
        self.rows_spent = 0
        self._row_budget = budget * self.n_rows

    @property
    def cost(self) -> float:
        """Passes spent so far."""
        return self.rows_spent / self.n_rows

    @property
    def remaining(self) -> float:
        return (self._row_budget - self.rows_spent) / self.n_rows

    def affordable(self, count: int, rows_each: int | None = None) -> int:
        """How many of `count` evaluations the budget still covers."""
        return int(min(count, (self._row_budget - self.rows_spent) / (rows_each or self.n_rows)))

    def initial_genomes(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """(count, genes). With a `start`, the first is that genome and the rest lie close to it."""
        genomes = self.architecture.random_genomes(rng, count, self.init, self.init_scale)
        if self.start is not None:
            genomes[0] = 0
            genomes = self.start + np.float32(0.1) * genomes
        return self.masked(genomes)

    def masked(self, genomes: np.ndarray) -> np.ndarray:
        return genomes if self.mask is None else np.where(self.mask, genomes, np.float32(0))

    def evaluate(
        self,
        population: np.ndarray,
        batches: np.ndarray | None = None,
        weights: np.ndarray | None = None,
    ) -> np.ndarray:
        """The losses (genomes,) of a `population` (genomes, genes), at one pass each.

        With `batches` (groups, size) of row numbers, each of that many equal groups of genomes is
        scored on its own rows, and pays their share. `weights` (rows,) replace the rows' own.
        """
        genomes, size = self._population(population), self.n_rows
        if batches is not None:
            batches = np.ascontiguousarray(batches, np.int64)
            if batches.ndim != 2 or not batches.size or len(genomes) % len(batches):
                raise InputError("Batches are (groups, size), with as many genomes in each group.")
            if batches.view(np.uint64).max() >= self.n_rows:
                raise InputError(f"Batches hold row numbers from 0 to {self.n_rows - 1}.")
            size = batches.shape[1]
        if weights is not None:
            weights = kernel_matrix(weights[None], self.n_rows, "row weights")[0]
        self._bill(len(genomes) * size)
        return self.scorer.losses(self.masked(genomes), self.loss, batches, weights)

    def row_errors(self, genome: np.ndarray) -> np.ndarray:
        """(rows,): each row's distance from its target, at one pass."""
        self._bill(self.n_rows)
        scorer = self.scorer
        gaps = outputs(self.architecture, self.masked(genome), scorer.inputs, scorer.threads)
        gaps -= scorer.targets
        return np.sqrt(np.einsum("ij,ij->i", gaps, gaps))

    def gradient(self, genome: np.ndarray) -> tuple[float, np.ndarray]:
        """The loss, and its gradient (genes,), at three passes."""
        if reason := why_no_gradient(self.architecture, self.loss):
            raise InputError(f"A gradient was asked for, but {reason}.")
        state, scale = self.descent_state(genome), self.scorer.mean_of_sum(self.loss, self.n_rows)
        total = self.descend(state, self.n_rows, descent.STAY, _NO_SETTINGS)
        gradient = state[descent.GRADIENT, : self.n_genes]
        gradient = gradient * np.float32(2 * scale if self.loss == "mse" else scale)
        return (total * scale if total < inf else inf), self.masked(gradient)

    def descent_state(self, genome: np.ndarray) -> np.ndarray:
        """A fresh optimiser state for `descend`. Its first row begins with the weights."""
        state = np.zeros((descent.STATE_ROWS, padded(self.n_genes) + LANES), np.float32)
        weights = self.masked(self._population(np.asarray(genome)[None]))
        state[descent.WEIGHTS, : self.n_genes] = weights[0]
        state[descent.MASK, : self.n_genes] = 1 if self.mask is None else self.mask
        return state

    def descend(
        self,
        state: np.ndarray,
        batch_size: int,
        rule: int,
        settings: np.ndarray,
        order: np.ndarray = NO_ORDER,
        stream: np.ndarray = _NO_STREAM,
    ) -> float:
        """One compiled epoch, or as many of its batches as the budget covers. See `descent`."""
        scorer, plan, n_rows = self.scorer, self.scorer.plan, self.n_rows
        if (affordable := self.affordable(n_rows, GRADIENT_COST)) < n_rows:
            n_rows = max(affordable // batch_size, 1) * batch_size
        self._bill(GRADIENT_COST * n_rows)
        # The chunks depend on the work alone, so threads never change a sum's order.
        chunks = useful_threads(16, self.architecture, batch_size)
        chunks = 1 << (min(chunks, batch_size // plan.block_rows or 1).bit_length() - 1)
        threads = min(scorer.threads, chunks)
        return descent.descend(
            team_board(threads), plan.layers, plan.block_rows,
            np.zeros((threads, plan.backward_floats), np.float32),
            np.empty((chunks, plan.sums_floats), np.float32),
            scorer.inputs, scorer.targets, scorer.weights, order, stream, n_rows, batch_size,
            DIFFERENTIABLE.index(self.loss), rule, settings, state,
        )  # fmt: skip

    def _population(self, genomes: np.ndarray) -> np.ndarray:
        return kernel_matrix(genomes, self.n_genes, "genomes")

    def _bill(self, rows: int) -> None:
        if self.rows_spent + rows > self._row_budget:
            raise BudgetSpentError
        self.rows_spent += rows
