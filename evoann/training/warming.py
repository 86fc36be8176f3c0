"""Compiling the large kernels ahead of their first use, two at a time."""

import subprocess
import sys
from contextlib import ExitStack

import numpy as np

from evoann.compute.compiling import cache_folder
from evoann.compute.threads import thread_count
from evoann.network.architecture import Architecture
from evoann.training.objective import Objective
from evoann.training.rows import Rows


def warm_up() -> None:
    """Load or compile the kernels that every comparison needs. Worker processes find them cached.

    numba compiles one function at a time, so on a first run a second process takes half.
    """
    folder, objective = cache_folder(), _tiny_objective()
    with ExitStack() as waiting:
        if folder and thread_count(-1) > 1 and not any(folder.glob("*/epochs.descend*.nbc")):
            command, quiet = [sys.executable, "-P", "-m", __name__], subprocess.DEVNULL
            waiting.enter_context(subprocess.Popen(command, stdout=quiet, stderr=quiet))
        objective.evaluate(np.zeros((1, 2)))
    _use_gradients_and_outputs(objective)


def _tiny_objective() -> Objective:
    return Objective(Architecture(1, (), 1), Rows(np.zeros((1, 1)), np.zeros((1, 1))))


def _use_gradients_and_outputs(objective: Objective) -> None:
    objective.gradient(np.zeros(2))
    objective.case_errors(np.zeros((1, 2)))


if __name__ == "__main__":
    _use_gradients_and_outputs(_tiny_objective())
