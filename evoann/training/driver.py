"""The one training loop, for every learner."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from evoann.errors import InputError
from evoann.network.architecture import Architecture
from evoann.network.names import Init
from evoann.training.checkpoint import Checkpoint
from evoann.training.history import COLUMNS
from evoann.training.learner import DivergedError, Learner
from evoann.training.losses import Loss, check_loss
from evoann.training.monitor import Callback, Monitor, StopError
from evoann.training.objective import BudgetSpentError, Objective, why_no_gradient
from evoann.training.rows import Rows
from evoann.training.scorer import Scorer
from evoann.training.stopping import Stopping

MEMORY_LIMIT = 8 * 2**30
"""Bytes that one run's network and population may need."""


@dataclass(frozen=True)
class Fit:
    """The outcome of training. `genome` is the one picked, at row `picked` of `history`."""

    genome: np.ndarray
    final_genome: np.ndarray
    history: pd.DataFrame
    picked: int
    cost: float
    budget: float
    seconds: float
    steps: int
    stop_reason: str


def check_trainable(architecture: Architecture, learner: Learner, loss: Loss = "mse") -> None:
    """Raise InputError if this learner cannot train this network on this loss."""
    check_loss(loss, architecture.n_outputs, architecture.output)
    if learner.family in ("gradient", "hybrid") and (reason := why_no_gradient(architecture, loss)):
        raise InputError(
            f"{learner.name} follows gradients, and {reason}. "
            "Use a gradient-free learner, such as ga, es or cma."
        )
    genes, units = architecture.n_genes, sum(architecture.hidden) + architecture.n_outputs
    working = 256 * (architecture.time_steps + 1) * units
    if (needed := 4 * (genes * learner.genomes_held(genes) + working)) > MEMORY_LIMIT:
        raise InputError(
            f"{learner.name} would need {needed / 2**30:,.0f} GB for a network of {genes:,} "
            f"weights, and the limit is {MEMORY_LIMIT // 2**30} GB. Use fewer hidden units or "
            "inputs, or a smaller population."
        )


def train(
    architecture: Architecture,
    rows: Rows,
    learner: Learner,
    *,
    validation: Rows | None = None,
    stopping: Stopping | None = None,
    loss: Loss = "mse",
    init: Init = "glorot",
    init_scale: float = 1.0,
    start: np.ndarray | None = None,
    mask: np.ndarray | None = None,
    seed: int | None = 0,
    n_jobs: int | None = 1,
    callbacks: Sequence[Callback] = (),
    checkpoint: str | Path | None = None,
) -> Fit:
    """Let `learner` spend a budget on `rows`. With a `checkpoint` file, go on from it."""
    check_trainable(architecture, learner, loss)
    stopping = stopping or Stopping()
    budget = stopping.passes(max(len(rows), 1), architecture.n_genes * architecture.time_steps)
    objective = Objective(
        architecture, rows, loss=loss, budget=budget, init=init, init_scale=init_scale,
        start=start, mask=mask, n_jobs=n_jobs,
    )  # fmt: skip
    judge = Scorer(architecture, validation, n_jobs) if validation else None
    search = learner.search(learner, objective, np.random.default_rng(seed))
    monitor = Monitor(search, judge, stopping, callbacks)
    reason = _run(monitor, None if checkpoint is None else Checkpoint(checkpoint, monitor))
    genome, final_genome, records, picked = monitor.finish(diverged=reason == "diverged")
    columns = dict(zip(COLUMNS, records.T, strict=True))
    history = pd.DataFrame({**columns, "step": columns["step"].astype(int)}, copy=False)
    return Fit(
        genome, final_genome, history, picked, objective.cost, budget, monitor.seconds,
        monitor.steps, reason,
    )  # fmt: skip


def _run(monitor: Monitor, checkpoint: Checkpoint | None) -> str:
    """Step until something ends the search, and name what did."""

    def after_step() -> None:
        monitor.after_step()
        if checkpoint:
            checkpoint.save_if_due()
        monitor.restart_clock()

    try:
        monitor.restart_clock()
        monitor.search.run(after_step)
    except BudgetSpentError:
        return "budget"
    except DivergedError:
        return "diverged"
    except StopError as rule:
        return str(rule)
    return "converged"


def warm_up() -> None:
    """Compile the shared kernels, so that worker processes find them in the cache."""
    objective = Objective(Architecture(1, (), 1), Rows(np.zeros((1, 1)), np.zeros((1, 1))))
    objective.evaluate(np.zeros((1, 2)))
    objective.gradient(np.zeros(2))
    objective.scorer.losses(np.zeros((1, 2), np.float32), "error-rate")
