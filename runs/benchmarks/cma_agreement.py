"""`cma` against pycma, in training error per evaluation on a small network.

A 9-4-2 sigmoid network (50 genes) learns PROBEN1's cancer1. Both sides get the same fitness, first
weights, step size and population, with a full covariance and with a diagonal one. Figures are
100 x the least MSE so far: the median over ten seeds, and the range. They agree where each
median lies within the other side's range. pycma keeps its defaults, active updates among them.
"""

from typing import Literal

import measure
import numpy as np
import ours
from peers import pycma
from workloads import Workload, proben1

from evoann.learners import CMA

Covariance = Literal["full", "diagonal"]

SIGMA, POPULATION = 0.3, 16


def own_errors(work: Workload, covariance: Covariance, generations: int, seed: int) -> list[float]:
    errors: list[float] = []
    ours.fit(
        work,
        CMA(population=POPULATION, sigma=SIGMA, covariance=covariance),
        generations * POPULATION,
        start=work.genomes(seed)[0],
        seed=seed,
        callbacks=[lambda record, _: errors.append(record["train_mse"])],
    )
    return errors


def peer_errors(work: Workload, covariance: Covariance, generations: int, seed: int) -> np.ndarray:
    fitness, start = ours.objective(work).evaluate, work.genomes(seed)[0]
    diagonal = covariance == "diagonal"
    return pycma.least_errors(
        fitness, start, SIGMA, POPULATION, generations, seed, CMA_diagonal=diagonal
    )


def agreement(own: np.ndarray, peer: np.ndarray) -> dict:
    cells: dict[str, object] = {}
    for name, errors in (("evoann", own), ("pycma", peer)):
        cells |= {name: np.median(errors), f"{name}, range": f"{min(errors):.2f}-{max(errors):.2f}"}
    agree = all(min(b) <= np.median(a) <= max(b) for a, b in ((own, peer), (peer, own)))
    ratio = np.median(own) / np.median(peer)
    return cells | {"ratio": ratio, "each median in the other's range": agree}


def main() -> None:
    args = measure.arguments(__doc__)
    training = proben1(args.data, "cancer1", standardise=True)[0]
    work = Workload("cancer1", *training, (4,), POPULATION)
    marks, n_seeds = ((10,), 3) if args.quick else ((25, 100, 250), 10)
    rows = []
    for covariance in ("full", "diagonal"):
        own, peer = (
            100 * np.array([side(work, covariance, marks[-1], seed) for seed in range(n_seeds)])
            for side in (own_errors, peer_errors)
        )
        rows += [
            {"covariance": covariance, "evaluations": mark * POPULATION}
            | agreement(own[:, mark - 1], peer[:, mark - 1])
            for mark in marks
        ]
    measure.print_table("cma against pycma, 100 x training MSE", rows)
    measure.print_machine("cma", "deap")


if __name__ == "__main__":
    main()
