"""Training a network on coded rows, with no table around them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from evoann.learners.neat.genome import Graph
from evoann.network.architecture import Architecture
from evoann.network.losses import Loss
from evoann.tables.graphs import GraphObjective
from evoann.training.driver import check_match, solve
from evoann.training.history import Fit
from evoann.training.learner import Learner
from evoann.training.monitor import Callback
from evoann.training.objective import Objective
from evoann.training.rows import Rows
from evoann.training.stopping import Stopping


def train(
    architecture: Architecture,
    rows: Rows,
    learner: Learner,
    *,
    stopping: Stopping | None = None,
    seed: int | None = 0,
    callbacks: Sequence[Callback] = (),
    checkpoint: str | Path | None = None,
    **options: Any,
) -> Fit:
    """Let `learner` spend a budget of passes on `rows`. `options` are those of `Objective`."""
    objective = _kind(learner)(architecture, rows, **options)
    return solve(
        objective, learner, stopping, seed=seed, callbacks=callbacks, checkpoint=checkpoint
    )


def check_trainable(architecture: Architecture, learner: Learner, loss: Loss = "mse") -> None:
    """Raise InputError if this learner cannot train this network on this loss, on any rows."""
    row = Rows(np.zeros((1, architecture.n_inputs)), np.zeros((1, architecture.n_outputs)))
    check_match(_kind(learner)(architecture, row, loss=loss), learner)


def _kind(learner: Learner) -> type[Objective]:
    return GraphObjective if learner.encoding is Graph else Objective
