"""evoann's side of a workload, in the form that the peers take."""

from collections.abc import Callable
from typing import Any

from workloads import Run, Workload

from evoann.learners import Learner
from evoann.network.architecture import Architecture
from evoann.network.names import Output
from evoann.tables.train import train
from evoann.training.history import Fit
from evoann.training.objective import Objective
from evoann.training.rows import Rows
from evoann.training.stopping import Stopping

GRADIENT_PASSES = 3


def architecture(work: Workload, output: Output = "sigmoid") -> Architecture:
    return Architecture(work.sizes[0], work.hidden, work.sizes[-1], "sigmoid", output)


def objective(work: Workload, n_jobs: int = -1) -> Objective:
    return Objective(architecture(work), Rows(work.inputs, work.targets), n_jobs=n_jobs)


def fit(
    work: Workload,
    learner: Learner,
    passes: int,
    output: Output = "sigmoid",
    n_jobs: int = -1,
    **options: Any,
) -> Fit:
    """One whole training call, from plain arrays to the result with its history."""
    rows, stopping = Rows(work.inputs, work.targets), Stopping(budget=passes)
    network = architecture(work, output)
    return train(network, rows, learner, stopping=stopping, n_jobs=n_jobs, **options)


def search(work: Workload, learner: Learner) -> Callable[[int], Run]:
    """Return a function that evolves for the passes of some generations and counts those spent."""

    def run(generations: int) -> Run:
        result = fit(work, learner, (generations + 1) * work.population)
        return Run(result.cost, result.history["train_mse"].min())

    return run


def trainer(work: Workload, learner: Learner, **options: Any) -> Callable[[int], float]:
    """Return a function that trains by gradients for some epochs and counts the rows."""

    def run(epochs: int) -> float:
        result = fit(work, learner, GRADIENT_PASSES * epochs, **options)
        return result.cost / GRADIENT_PASSES * len(work.inputs)

    return run
