"""The problem of training a network on coded rows. Learners see the rows only through it."""

from math import inf, nan
from typing import Any

import numpy as np

from evoann.errors import InputError
from evoann.network.architecture import Architecture
from evoann.network.forward import (
    DIFFERENTIABLE,
    Loss,
    check_loss,
    kernel_matrix,
    loss_name,
    population_outputs,
)
from evoann.network.names import Init
from evoann.training.descent import Descent, UpdateRule
from evoann.training.description import Unit
from evoann.training.encoding import Layered
from evoann.training.history import Snapshot
from evoann.training.problem import Budget, BudgetSpentError, Figures, Traits
from evoann.training.protocols import GRADIENT_COST, CaseProblem, DifferentiableProblem
from evoann.training.rows import Rows, Scorer

PASSES = Unit(
    "pass",
    "passes",
    "A pass is one run of the network over all training rows; a gradient costs three.",
)
ROW_FIGURES = (
    "train_mse",
    "validation_mse",
    "train_loss",
    "validation_loss",
    "train_accuracy",
    "validation_accuracy",
)

# The automatic budget allows about this many multiplications: a second or so on one core.
_AUTOMATIC_WORK = 2e10
_ROUND_BUDGETS = (2_000, 5_000, 10_000, 20_000)


def automatic_budget(multiplications: float) -> int:
    """The passes that "auto" stands for, given the multiplications in one pass."""
    affordable = [x for x in _ROUND_BUDGETS if x * multiplications <= _AUTOMATIC_WORK]
    return max(affordable, default=_ROUND_BUDGETS[0])


class Objective(DifferentiableProblem, CaseProblem):
    """A network's loss on `rows`. Its cases are the rows, and a tick is one row run forward.

    `init`, `init_scale`, `start` and `mask` are those of `Layered`. `scores_accuracy` adds the
    accuracy to the history. `penalty` times the sum of squared genes is added to the training loss.
    """

    name = "a table"
    unit = PASSES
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
        self.architecture, self.loss, self.penalty = architecture, loss, penalty
        self.encoding = Layered(architecture, init, init_scale, start, mask)
        self.scorer = Scorer(architecture, rows, n_jobs)
        self.validation = Scorer(architecture, validation, n_jobs) if validation else None
        self.scores_accuracy, self.case_weights = scores_accuracy, self.scorer.weights
        self.budget = Budget(budget, ticks=self.n_cases)
        pick = "validation_loss" if validation else "train_loss"
        self.figures = Figures(ROW_FIGURES, error="train_mse", pick=pick)
        withheld: dict[type, str] = {}
        if architecture.has_thresholds:
            withheld[DifferentiableProblem] = "threshold units have no gradient"
        elif loss not in DIFFERENTIABLE:
            withheld[DifferentiableProblem] = f"the loss ({loss_name(loss)}) has no gradient"
        # A user's own loss may be smooth or not.
        is_shape_known = not callable(loss) or architecture.has_thresholds
        self.traits = Traits(
            budget=automatic_budget(self.n_cases * architecture.n_genes * architecture.time_steps),
            is_piecewise_constant=bool(withheld) if is_shape_known else None,
            sigma=0.1,
            has_cheap_losses=True,
            longest_full_covariance=64,
            hidden_genes=architecture.layers[-1].start,
            may_regularise=not (penalty or is_compared),
            withheld=withheld,
        )

    def measure(self, figure: str, now: Snapshot) -> float:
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

    def network_of(self, genome: np.ndarray) -> tuple[Any, np.ndarray]:
        """The network that `genome` stands for, and its weights."""
        return self.architecture, genome

    def identity(self) -> object:
        scorers = filter(None, (self.scorer, self.validation))
        rows = [(scorer.inputs, scorer.targets, scorer.weights) for scorer in scorers]
        return {
            "the network": (repr(self.architecture), getattr(self.encoding, "mask", None)),
            "the data or their split": rows,
            "the loss": self.loss,
            "the weight decay": self.penalty,
        }

    def losses(self, candidates: np.ndarray) -> np.ndarray:
        return self.scorer.losses(candidates, self.loss) + self._penalties(candidates)

    def evaluate(self, genomes: np.ndarray, mirrored: bool = False) -> np.ndarray:
        return self._billed_losses(genomes, None, None, mirrored)

    def evaluate_batch(
        self,
        genomes: np.ndarray,
        batch: np.ndarray,
        weights: np.ndarray | None = None,
        mirrored: bool = False,
    ) -> np.ndarray:
        batch = np.ascontiguousarray(batch, np.int64).ravel()
        # Read as unsigned, a negative number is huge, so one comparison checks both ends.
        if not len(batch) or batch.view(np.uint64).max() >= self.n_cases:
            raise InputError(f"A batch holds row numbers from 0 to {self.n_cases - 1}.")
        if weights is not None:
            weights = kernel_matrix(weights[None], self.n_cases, "row weights")[0]
        return self._billed_losses(genomes, batch, weights, mirrored)

    def _billed_losses(
        self, genomes: np.ndarray, batch: np.ndarray | None, weights: Any, mirrored: bool
    ) -> np.ndarray:
        genomes = self.encoding.decode(genomes)
        self.budget.bill(len(genomes) * (self.scorer.n_rows if batch is None else len(batch)))
        losses = self.scorer.losses(genomes, self.loss, batch, weights, mirrored)
        return losses + self._penalties(genomes) if self.penalty else losses

    def _penalties(self, genomes: np.ndarray) -> np.ndarray:
        if not self.penalty:
            return np.zeros(len(genomes))
        return np.nan_to_num(self.penalty * np.square(genomes, dtype=float).sum(axis=1), nan=inf)

    def case_errors(self, genomes: np.ndarray, cases: np.ndarray | None = None) -> np.ndarray:
        """(count, cases): the distance from each genome's outputs to each row's targets."""
        scorer, genomes = self.scorer, self.encoding.decode(genomes)
        rows = slice(None) if cases is None else cases
        inputs = scorer.inputs[rows]
        self.budget.bill(len(genomes) * len(inputs))
        gaps = population_outputs(self.architecture, genomes, inputs, scorer.threads)
        gaps -= scorer.targets[rows]
        return np.sqrt(np.einsum("gij,gij->gi", gaps, gaps))

    def gradient(self, genome: np.ndarray) -> tuple[float, np.ndarray]:
        if reason := self.traits.withheld.get(DifferentiableProblem):
            raise InputError(f"A gradient was asked for, but {reason}.")
        # One epoch of one batch, under a rule that leaves the weights where they are.
        epoch = self.optimiser(genome, self.n_cases, UpdateRule(), None)
        total, scale = epoch.advance(1)[0], self.scorer.mean_of_sum(self.loss, self.n_cases)
        gradient = epoch.summed_gradient * np.float32(2 * scale if self.loss == "mse" else scale)
        gradient += np.float32(2 * self.penalty) * epoch.genome
        loss = total * scale + self._penalties(epoch.genome[None])[0]
        return (loss if total < inf else inf), self.encoding.decode(gradient[None])[0]

    def optimiser(
        self, genome: np.ndarray, batch_size: int, rule: UpdateRule, rng: np.random.Generator | None
    ) -> "_CompiledEpochs":
        return _CompiledEpochs(self, genome, batch_size, rule, rng)

    def steady_rate(self, batch_size: int) -> float:
        network = self.architecture
        # Sigmoid and softmax outputs make the MSE's gradient about ten times smaller.
        if network.output in ("sigmoid", "softmax"):
            rate = 2.0 if self.loss == "mse" else 0.4
        else:
            rate = 0.15
        # The curvature of the loss grows with a unit's fan-in, unless that unit saturates.
        is_unbounded = network.activation in ("relu", "linear")
        widest = max(
            x.unit_genes for x in (network.layers if is_unbounded else network.layers[-1:])
        )
        return rate * min(32 / widest, 1) * min(batch_size / 32, 1) ** 0.75


class _CompiledEpochs(Descent):
    """Descent on an `Objective`'s rows, charged to its budget."""

    def __init__(
        self,
        problem: Objective,
        genome: np.ndarray,
        batch_size: int,
        rule: UpdateRule,
        rng: np.random.Generator | None,
    ) -> None:
        start = problem.encoding.decode(np.asarray(genome)[None])[0]
        # The kernel differentiates half of a row's summed squared error, not its mean.
        decay = problem.penalty * (problem.architecture.n_outputs if problem.loss == "mse" else 2)
        super().__init__(problem.scorer, start, problem.encoding.mask, batch_size, rule, rng, decay)
        self.budget, self.loss = problem.budget, problem.loss

    def advance(self, epochs: int) -> tuple[float, int]:
        """When the budget no longer covers a whole epoch, run the batches that it does cover."""
        budget, n_rows, size = self.budget, self.scorer.n_rows, self.batch_size
        epochs = budget.affordable(epochs, GRADIENT_COST * n_rows)
        if not epochs:
            epochs, n_rows = 1, size * budget.affordable(n_rows // size, GRADIENT_COST * size)
        if not n_rows:
            raise BudgetSpentError
        total, done = self.run(DIFFERENTIABLE.index(self.loss), n_rows, epochs)
        budget.bill(GRADIENT_COST * n_rows * done)
        return total, done
