"""Limited-memory BFGS, from scipy."""

import sys
from collections.abc import Callable
from math import inf
from typing import Any, ClassVar

import numpy as np
from pydantic import PositiveInt

from evoann.compute.threads import one_blas_thread
from evoann.settings import settings
from evoann.training.learner import Learner
from evoann.training.protocols import DifferentiableProblem
from evoann.training.search import DivergedError, Search


class LBFGSSearch(Search[DifferentiableProblem]):
    can_resume = False

    def __init__(
        self, learner: "LBFGS", objective: DifferentiableProblem, rng: np.random.Generator
    ) -> None:
        from scipy.optimize import minimize  # Slow to import, so not at the top or in `run`.

        super().__init__(learner, objective, rng)
        self.minimize = minimize
        self.best_gradient = np.zeros(len(self.best))
        self.unit = 1.0
        """scipy is given the loss divided by this."""

    @one_blas_thread()
    def run(self, after_steps: Callable[[int], int]) -> None:
        ranges = self.objective.encoding.ranges
        bounds = np.column_stack([ranges.low, ranges.high]) if ranges else None
        options: dict[str, Any] = {"maxcor": self.learner.memory, "ftol": 0, "gtol": 1e-10}
        options["maxiter"] = options["maxfun"] = sys.maxsize
        # A line search can fail on rounding errors. A fresh start often finds a lower loss.
        before = None
        while before is None or self.best_loss < before:
            before, start = self.best_loss, self.best.astype(float)
            # A function's values may be of any size, while scipy's tolerance is absolute.
            self.unit = 0.0 if ranges else 1.0
            self.minimize(
                self._score, start, (after_steps,), "L-BFGS-B", True, bounds=bounds, options=options
            )

    def _score(
        self, genome: np.ndarray, after_steps: Callable[[int], int]
    ) -> tuple[float, np.ndarray]:
        loss, gradient = self.objective.gradient(genome)
        gradient = gradient.astype(float)
        if loss < self.best_loss:
            self.best, self.best_loss = genome.astype(self.best.dtype), loss
            self.best_gradient = gradient
        after_steps(1)
        if self.best_loss == inf:
            raise DivergedError
        if loss == inf:
            # scipy gives up at an infinite loss. These are the value and slope of a parabola whose
            # minimum lies a quarter of the way here from the best point, so it steps back there.
            rise = abs(float(self.best_gradient @ (genome - self.best)))
            loss, gradient = self.best_loss + rise, -3 * self.best_gradient
        self.unit = self.unit or float(np.abs(gradient).max()) or 1.0
        return loss / self.unit, gradient / self.unit


@settings
class LBFGS(Learner):
    """Limited-memory BFGS, a quasi-Newton method, by scipy's L-BFGS-B.

    Each step uses the gradient on all the training rows, and an estimate of the curvature from the
    last few steps. It needs no learning rate. It keeps to a function's bounds, and steps back from
    points where the loss is not finite. The run ends early, with the reason "converged", when no
    step lowers the loss. It cannot be saved in a checkpoint.

    Examples
    --------
    >>> import evoann
    >>> import numpy as np
    >>> from evoann.learners import LBFGS
    >>> from scipy.optimize import rosen, rosen_der
    >>> evoann.minimize(rosen, np.zeros(3), LBFGS(memory=5), gradient=rosen_der).x.round(6)
    array([1., 1., 1.])
    """

    name: ClassVar = "lbfgs"
    family: ClassVar = "gradient"
    search: ClassVar = LBFGSSearch
    tuning_space: ClassVar = {"memory": (3, 5, 10, 20, 40)}

    memory: PositiveInt = 10
    """How many past steps the estimate of the curvature is built from."""

    def genomes_held(self, n_genes: int) -> int:
        return 4 * self.memory + 40
