"""Limited-memory BFGS, from scipy."""

import sys
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from pydantic import PositiveInt

from evoann.compute.threads import one_blas_thread
from evoann.settings import settings
from evoann.training.learner import Learner
from evoann.training.protocols import DifferentiableProblem
from evoann.training.search import Search


class LBFGSSearch(Search[DifferentiableProblem]):
    can_resume = False

    def __init__(
        self, learner: "LBFGS", objective: DifferentiableProblem, rng: np.random.Generator
    ) -> None:
        from scipy.optimize import minimize  # Slow to import, so kept off the clock.

        super().__init__(learner, objective, rng)
        self.minimize = minimize

    @one_blas_thread()
    def run(self, after_steps: Callable[[int], int]) -> None:
        def loss_and_gradient(genome: np.ndarray) -> tuple[float, np.ndarray]:
            loss, gradient = self.objective.gradient(genome)
            if loss < self.best_loss:
                self.best, self.best_loss = genome.astype(self.best.dtype), loss
            after_steps(1)
            return loss, gradient.astype(float)

        options: dict[str, Any] = {"maxcor": self.learner.memory, "ftol": 0, "gtol": 1e-10}
        options["maxiter"] = options["maxfun"] = sys.maxsize
        # A line search can fail on float32 rounding. A fresh start often finds more.
        before = None
        while before is None or self.best_loss < before:
            before, start = self.best_loss, self.best.astype(float)
            self.minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options)


@settings
class LBFGS(Learner):
    """Full-batch quasi-Newton steps. It ends early, as "converged", when no step helps."""

    name: ClassVar = "lbfgs"
    family: ClassVar = "gradient"
    search: ClassVar = LBFGSSearch
    tuning_space: ClassVar = {"memory": (3, 5, 10, 20, 40)}

    memory: PositiveInt = 10
    """Past steps that the estimate of curvature is built from."""

    def genomes_held(self, n_genes: int) -> int:
        return 4 * self.memory + 40
