"""The PROBEN1 report's table (Prechelt, 1994) for networks without shortcuts, beside our learners.

Every run has the report's network (softsign hidden units, linear outputs), its split and its
unscaled data, and tests the weights with the least validation error. Figures are the squared error
percentage on the test rows, which is 100 x MSE.

`rprop` follows the report's protocol over ten seeds: weights from -0.01 to 0.01, steps up to 50,
and a check every five epochs that stops at 5% generalisation loss, at a training progress below
0.1, or after 3,000 epochs. The second table gives each learner its own defaults, over three seeds.
"""

from collections import deque
from collections.abc import Mapping
from math import inf
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import measure
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from workloads import Part, proben1

from evoann.learners import Rprop, resolve_learner
from evoann.network.architecture import Architecture
from evoann.network.forward import outputs
from evoann.tables.train import train
from evoann.training.rows import Rows
from evoann.training.stopping import Stopping

LEARNERS = ("ga", "es", "cma", "de", "backprop", "adam", "rprop", "lbfgs")
STRIP = 5


class Protocol:
    """A callback that applies the report's stopping rules, and keeps the weights to test."""

    def __init__(self) -> None:
        self.strip: deque[float] = deque(maxlen=STRIP)
        self.least, self.genome = inf, np.empty(0)

    def __call__(self, record: Mapping[str, float], genome: np.ndarray) -> bool:
        self.strip.append(record["train_mse"])
        if record["step"] % STRIP:
            return False
        if record["validation_mse"] < self.least:
            self.least, self.genome = record["validation_mse"], genome
        generalisation_loss = 100 * (record["validation_mse"] / self.least - 1)
        progress = 1000 * (fmean(self.strip) / min(self.strip) - 1)
        return generalisation_loss > 5 or progress < 0.1


def error_percentage(network: Architecture, genome: np.ndarray, test: Part) -> float:
    return 100 * float(np.mean((outputs(network, genome, test.inputs) - test.targets) ** 2))


def run_problem(data: Path, paper: pd.Series, quick: bool) -> tuple[dict, dict]:
    training, validation, test = proben1(data, paper["dataset"], standardise=False)
    hidden = tuple(int(units) for units in paper["hidden"].split("+") if int(units))
    network = Architecture(test.inputs.shape[1], hidden, test.targets.shape[1], "softsign")
    rows, judge = Rows(*training), Rows(*validation)

    def by_protocol(seed: int) -> float:
        protocol, stopping = Protocol(), Stopping(budget=None, max_steps=3000)
        learner = Rprop(first_step=0.0125, growth=1.2, shrinkage=0.5, largest_step=50)
        options: dict[str, Any] = {"init": "uniform", "init_scale": 0.01, "callbacks": [protocol]}
        train(network, rows, learner, validation=judge, stopping=stopping, seed=seed, **options)
        return error_percentage(network, protocol.genome, test)

    def by_defaults(name: str, seed: int) -> float:
        learner, stopping = resolve_learner(name), Stopping(budget=200 if quick else "auto")
        fit = train(network, rows, learner, validation=judge, stopping=stopping, seed=seed)
        return error_percentage(network, fit.genome, test)

    errors = [by_protocol(seed) for seed in range(2 if quick else 10)]
    limit = paper["test_sep_mean"] + 2 * paper["test_sep_sd"]
    published = f"{paper['test_sep_mean']:.2f} ± {paper['test_sep_sd']:.2f}"
    problem = {"problem": paper["dataset"], "hidden": paper["hidden"], "published": published}
    replication = {
        "rprop": f"{fmean(errors):.2f} ± {stdev(errors):.2f}",
        "close": fmean(errors) <= limit,
    }
    seeds = range(1 if quick else 3)
    others = {name: fmean(by_defaults(name, seed) for seed in seeds) for name in LEARNERS}
    return problem | replication, problem | others


def main() -> None:
    args = measure.arguments(__doc__)
    papers = pd.read_csv(args.data / "proben1" / "published.csv").query("network == 'no_shortcut'")
    results = Parallel(n_jobs=-1)(
        delayed(run_problem)(args.data, paper, args.quick)
        for _, paper in papers.head(1 if args.quick else None).iterrows()
    )
    replications, others = zip(*results, strict=True)
    measure.print_table("rprop under the report's protocol, test error ± SD", replications)
    close = [row["close"] for row in replications]
    measure.print_count("Within two published standard deviations, or better", close)
    measure.print_table("Every learner with its defaults, mean test error", others)
    measure.print_machine()


if __name__ == "__main__":
    main()
