"""The only way from a learner to the training rows. It bills every use."""

from math import inf

import numpy as np

from evoann.errors import InputError
from evoann.network.architecture import Architecture
from evoann.network.forward import kernel_matrix, outputs
from evoann.network.losses import DIFFERENTIABLE, Loss, check_loss, loss_name
from evoann.network.names import Init
from evoann.training.descent import Descent, UpdateRule
from evoann.training.rows import Rows
from evoann.training.scorer import Scorer

GRADIENT_COST = 3
"""Passes that a gradient over all rows costs."""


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
        self.mask = None if mask is None else self._genome(mask) != 0
        self.start = None if start is None else self.masked(self._genome(start))
        # Counted in whole rows, so that many small batches add up exactly.
        self.rows_spent = 0
        self._row_budget = budget * self.n_rows

    @property
    def is_piecewise_constant(self) -> bool:
        """Whether small changes are known not to move the loss. A user's own may be smooth."""
        loss = "mse" if callable(self.loss) else self.loss
        return why_no_gradient(self.architecture, loss) is not None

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
        start = self.masked(self._genome(genome))
        descent = Descent(self.scorer, start, None, self.n_rows, UpdateRule())
        total, scale = self.descend(descent, 1)[0], self.scorer.mean_of_sum(self.loss, self.n_rows)
        gradient = descent.summed_gradient * np.float32(2 * scale if self.loss == "mse" else scale)
        return (total * scale if total < inf else inf), self.masked(gradient)

    def descend(self, descent: Descent, epochs: int) -> tuple[float, int]:
        """`Descent.run`, for as many epochs or, at the end, batches as the budget covers."""
        n_rows, size = self.n_rows, descent.batch_size
        if not (epochs := self.affordable(epochs, GRADIENT_COST * n_rows)):
            epochs, n_rows = 1, size * self.affordable(n_rows // size, GRADIENT_COST * size)
        if not n_rows:
            raise BudgetSpentError
        total, done = descent.run(DIFFERENTIABLE.index(self.loss), n_rows, epochs)
        self._bill(GRADIENT_COST * n_rows * done)
        return total, done

    def _genome(self, genes: np.ndarray) -> np.ndarray:
        return self._population(np.asarray(genes)[None])[0]

    def _population(self, genomes: np.ndarray) -> np.ndarray:
        return kernel_matrix(genomes, self.n_genes, "genomes")

    def _bill(self, rows: int) -> None:
        if self.rows_spent + rows > self._row_budget:
            raise BudgetSpentError
        self.rows_spent += rows
