"""Compiling the large kernels ahead of their first use, two at a time."""

import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack

import numpy as np

from evoann.compute.compiling import cache_folder
from evoann.compute.threads import thread_count
from evoann.network.architecture import Architecture
from evoann.training.driver import solve
from evoann.training.encoding import Layered
from evoann.training.learner import Learner
from evoann.training.objective import Objective
from evoann.training.protocols import DifferentiableProblem
from evoann.training.rows import Rows
from evoann.training.stopping import Stopping


def warm_up(learners: Sequence[Learner]) -> None:
    """Load or compile the kernels that `learners` need on a table.

    numba compiles one function at a time, so on a first run a second process takes the gradients.
    """
    if not learners:
        return
    folder, objective = cache_folder(), _tiny_objective()
    descends = any(DifferentiableProblem in learner.needs for learner in learners)
    is_first_run = folder and not any(folder.glob("*/epochs.descend*.nbc"))
    with ExitStack() as waiting:
        if is_shared := descends and is_first_run and thread_count(-1) > 1:
            command, quiet = [sys.executable, "-P", "-m", __name__], subprocess.DEVNULL
            waiting.enter_context(subprocess.Popen(command, stdout=quiet, stderr=quiet))
        objective.evaluate(np.zeros((1, 2)))
        objective.scorer.losses(np.zeros((1, 2), np.float32), "error-rate")
        for learner in learners if is_shared else ():
            if not learner.needs and learner.encoding is Layered:
                solve(_tiny_objective(), learner, Stopping(budget=1000))
    if descends:
        objective.gradient(np.zeros(2))


def _tiny_objective() -> Objective:
    """It has rows enough for mini-batches."""
    rows = np.linspace(0, 1, 512)[:, None]
    return Objective(Architecture(1, (), 1), Rows(rows, rows))


if __name__ == "__main__":
    _tiny_objective().gradient(np.zeros(2))
