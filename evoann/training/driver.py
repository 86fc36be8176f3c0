"""The one training loop, for every learner."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from evoann.errors import InputError
from evoann.network.architecture import Architecture
from evoann.network.losses import Loss, check_loss
from evoann.network.names import Init
from evoann.training.checkpoint import Checkpoint
from evoann.training.history import Fit
from evoann.training.learner import DivergedError, Learner
from evoann.training.monitor import Callback, Monitor, StopError
from evoann.training.objective import BudgetSpentError, Objective, why_no_gradient
from evoann.training.rows import Rows
from evoann.training.scorer import Scorer
from evoann.training.stopping import Stopping

MEMORY_LIMIT = 8 * 2**30
"""Bytes that one run's network and population may need."""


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
    scores_accuracy: bool = False,
) -> Fit:
    """Let `learner` spend a budget on `rows`. With a `checkpoint` file, go on from it.

    `scores_accuracy` adds the training accuracy to the history, at twice the scoring time.
    """
    check_trainable(architecture, learner, loss)
    stopping = stopping or Stopping()
    budget = stopping.passes(max(len(rows), 1), architecture.n_genes * architecture.time_steps)
    objective = Objective(
        architecture, rows, loss=loss, budget=budget, init=init, init_scale=init_scale,
        start=start, mask=mask, n_jobs=n_jobs,
    )  # fmt: skip
    judge = Scorer(architecture, validation, n_jobs) if validation else None
    search = learner.search(learner, objective, np.random.default_rng(seed))
    monitor = Monitor(search, judge, stopping, callbacks, scores_accuracy)
    reason = _run(monitor, None if checkpoint is None else Checkpoint(checkpoint, monitor))
    fit = monitor.finish(reason)
    # A toolbox refers back to its search, and that cycle would keep the rows in memory.
    vars(search).clear()
    return fit


def _run(monitor: Monitor, checkpoint: Checkpoint | None) -> str:
    """Step until something ends the search, and name what did."""

    def after_steps(count: int) -> int:
        allowed = monitor.after_steps(count)
        if checkpoint:
            checkpoint.save_if_due()
        monitor.restart_clock()
        return allowed

    try:
        monitor.restart_clock()
        monitor.search.run(after_steps)
    except BudgetSpentError:
        return "budget"
    except DivergedError:
        return "diverged"
    except StopError as rule:
        return str(rule)
    return "converged"
