"""`minimize` beside pycma, to a value of 1e-8. Both start with a step of 0.5, and restart."""

from collections.abc import Callable
from functools import partial

import cma
import measure
import numpy as np

import evoann


def problems(size: int) -> dict[str, tuple[Callable, np.ndarray]]:
    turn = np.linalg.qr(np.random.default_rng(size).normal(size=(size, size)))[0]
    weights = np.logspace(0, 6, size)
    return {
        "rotated ellipsoid": (lambda x: weights @ (turn @ x) ** 2, np.ones(size)),
        "Rosenbrock": (
            lambda x: (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum(),
            np.zeros(size),
        ),
    }


def ours(function: Callable, start: np.ndarray, seed: int) -> int:
    return evoann.minimize(function, start, budget=1e6, target=1e-8, random_state=seed).nfev


def pycma(function: Callable, start: np.ndarray, seed: int) -> int:
    options, calls = {"ftarget": 1e-8, "seed": seed, "verbose": -9, "verb_log": 0}, []
    cma.fmin2(lambda x: calls.append(1) or function(x), start, 0.5, options, restarts=5)
    return len(calls)


if __name__ == "__main__":
    quick, rows = measure.arguments(__doc__).quick, []
    for size in (4,) if quick else (10, 20, 40):
        for name, problem in problems(size).items():
            own, theirs = (
                np.median([measure.timed(partial(run, *problem, seed)) for seed in range(1, 6)], 0)
                for run in (ours, pycma)
            )
            rows.append(
                {"function": name, "size": size, "evaluations": own[1]}
                | {"over pycma's": own[1] / theirs[1], "times faster": theirs[0] / own[0]}
            )
    measure.print_table("Medians of five seeds", rows)
    measure.print_machine("cma")
