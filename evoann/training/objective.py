"""The table problem: a network's loss on training rows. A learner has no other way to them."""

from math import inf, nan
from typing import Any

import numpy as np

from evoann.errors import InputError
from evoann.network.architecture import Architecture
from evoann.network.forward import kernel_matrix, population_outputs
from evoann.network.losses import DIFFERENTIABLE, Loss, check_loss, loss_name
from evoann.network.names import Init
from evoann.training.descent import Descent, UpdateRule
from evoann.training.description import Unit
from evoann.training.encoding import Layered
from evoann.training.problem import BudgetSpentError, Need, Problem
from evoann.training.rows import Rows
from evoann.training.scorer import Scorer

GRADIENT_COST = 3
"""Passes that a gradient over all rows costs."""

# The automatic budget allows about this many multiplications: a second or so on one core.
_AUTOMATIC_WORK = 2e10
_ROUND_BUDGETS = (2_000, 5_000, 10_000, 20_000)


class Objective(Problem):
    """A network's loss on `rows`. Its cases are the rows, and a tick is one row run forward.

    `init`, `init_scale`, `start` and `mask` are those of `Layered`. `scores_accuracy` adds the
    accuracy to the history. `penalty` times the sum of squared genes joins the training loss.
    """

    name = "a table"
    unit = Unit(
        "pass",
        "passes",
        "A pass is one run of the network over all training rows; a gradient costs three.",
    )
    figures = (
        "train_mse",
        "validation_mse",
        "train_loss",
        "validation_loss",
        "train_accuracy",
        "validation_accuracy",
    )
    error_figure = "train_mse"
    longest_full_covariance = 64
    encoding: Layered

    def __init__(
        self,
        architecture: Architecture,
        rows: Rows,
        *,
        validation: Rows | None = None,
        loss: Loss = "mse",
        penalty: float = 0.0,
        budget: float = inf,
        init: Init = "glorot",
        init_scale: float = 1.0,
        start: np.ndarray | None = None,
        mask: np.ndarray | None = None,
        n_jobs: int | None = 1,
        scores_accuracy: bool = False,
        is_compared: bool = False,
    ) -> None:
        check_loss(loss, architecture.n_outputs, architecture.output)
        self.architecture, self.loss, self.budget = architecture, loss, budget
        self.penalty, self.may_regularise = penalty, not (penalty or is_compared)
        self.encoding = Layered(architecture, init, init_scale, start, mask)
        self.scorer = Scorer(architecture, rows, n_jobs)
        self.validation = Scorer(architecture, validation, n_jobs) if validation else None
        self.validates, self.scores_accuracy = self.validation is not None, scores_accuracy
        self.n_cases = self.ticks = self.scorer.n_rows
        self.case_weights = self.scorer.weights
        work = self.n_cases * architecture.n_genes * architecture.time_steps
        self.default_budget = max(
            (b for b in _ROUND_BUDGETS if b * work <= _AUTOMATIC_WORK), default=_ROUND_BUDGETS[0]
        )
        is_known = not callable(loss) or architecture.has_thresholds
        self.is_piecewise_constant = bool(self.lacks("gradient")) if is_known else None

    def lacks(self, need: Need) -> str | None:
        if need != "gradient":
            return None if need == "cases" else super().lacks(need)
        if self.architecture.has_thresholds:
            return "threshold units have no gradient"
        is_smooth = self.loss in DIFFERENTIABLE
        return None if is_smooth else f"the loss ({loss_name(self.loss)}) has no gradient"

    def measure(self, figure: str, now: Any) -> float:
        part, _, kind = figure.partition("_")
        scorer = self.scorer if part == "train" else self.validation
        if scorer is None or (kind == "accuracy" and not self.scores_accuracy):
            return nan
        penalty = float(self._penalties(now.genome[None])[0]) if figure == "train_loss" else 0
        if kind == "loss" and self.loss == "mse":
            return now[f"{part}_mse"] + penalty
        loss: Any = {"mse": "mse", "loss": self.loss, "accuracy": "error-rate"}[kind]
        value = float(scorer.losses(now.genome[None], loss)[0])
        return 1 - value if kind == "accuracy" else value + penalty

    def identity(self) -> object:
        scorers = filter(None, (self.scorer, self.validation))
        rows = [(scorer.inputs, scorer.targets, scorer.weights) for scorer in scorers]
        return (
            repr(self.architecture),
            getattr(self.encoding, "mask", None),
            rows,
            self.loss,
            self.penalty,
        )

    def evaluate(
        self,
        genomes: np.ndarray,
        batch: np.ndarray | None = None,
        weights: Any = None,
        mirrored: bool = False,
    ) -> np.ndarray:
        """The losses (count,) of `genomes` (count, genes), at one pass each.

        With a `batch` of row numbers they are scored on those, and pay their share.
        `weights` (rows,) replace the rows' own. `mirrored` is the promise of `evaluate_pairs`.
        """
        genomes, size = self.encoding.decode(genomes), self.n_cases
        if batch is not None:
            batch = np.ascontiguousarray(batch, np.int64).ravel()
            if not (size := len(batch)) or batch.view(np.uint64).max() >= self.n_cases:
                raise InputError(f"A batch holds row numbers from 0 to {self.n_cases - 1}.")
        if weights is not None:
            weights = kernel_matrix(weights[None], self.n_cases, "row weights")[0]
        self.bill(len(genomes) * size)
        losses = self.scorer.losses(genomes, self.loss, batch, weights, mirrored)
        return losses + self._penalties(genomes) if self.penalty else losses

    def evaluate_pairs(self, genomes: np.ndarray) -> np.ndarray:
        return self.evaluate(genomes, mirrored=True)

    def _penalties(self, genomes: np.ndarray) -> np.ndarray:
        if not self.penalty:
            return np.zeros(len(genomes))
        return np.nan_to_num(self.penalty * np.square(genomes, dtype=float).sum(axis=1), nan=inf)

    def case_errors(self, genomes: np.ndarray, cases: Any = slice(None)) -> np.ndarray:
        """(count, cases): how far each genome's outputs are from each row's targets."""
        scorer, genomes = self.scorer, self.encoding.decode(genomes)
        inputs = scorer.inputs[cases]
        self.bill(len(genomes) * len(inputs))
        gaps = population_outputs(self.architecture, genomes, inputs, scorer.threads)
        gaps -= scorer.targets[cases]
        return np.sqrt(np.einsum("gij,gij->gi", gaps, gaps))

    def gradient(self, genome: np.ndarray) -> tuple[float, np.ndarray]:
        """The loss, and its gradient (genes,), at three passes."""
        if reason := self.lacks("gradient"):
            raise InputError(f"A gradient was asked for, but {reason}.")
        descent = self.descent(genome, self.n_cases, UpdateRule())
        total, scale = self.descend(descent, 1)[0], self.scorer.mean_of_sum(self.loss, self.n_cases)
        gradient = descent.summed_gradient * np.float32(2 * scale if self.loss == "mse" else scale)
        gradient += np.float32(2 * self.penalty) * descent.genome
        loss = total * scale + self._penalties(descent.genome[None])[0]
        return (loss if total < inf else inf), self.encoding.decode(gradient[None])[0]

    def descent(
        self,
        genome: np.ndarray,
        batch_size: int,
        rule: UpdateRule,
        rng: np.random.Generator | None = None,
    ) -> Descent:
        """An optimiser's state at `genome`, for `descend`. An `rng` shuffles the rows."""
        start = self.encoding.decode(np.asarray(genome)[None])[0]
        # The kernel's slope is that of half a row's summed squared error.
        decay = self.penalty * (self.architecture.n_outputs if self.loss == "mse" else 2)
        return Descent(self.scorer, start, self.encoding.mask, batch_size, rule, rng, decay)

    def descend(self, descent: Descent, epochs: int) -> tuple[float, int]:
        """`Descent.run`, for as many epochs or, at the end, batches as the budget covers."""
        n_rows, size = self.n_cases, descent.batch_size
        if not (epochs := self.affordable(epochs, GRADIENT_COST * n_rows)):
            epochs, n_rows = 1, size * self.affordable(n_rows // size, GRADIENT_COST * size)
        if not n_rows:
            raise BudgetSpentError
        total, done = descent.run(DIFFERENTIABLE.index(self.loss), n_rows, epochs)
        self.bill(GRADIENT_COST * n_rows * done)
        return total, done
