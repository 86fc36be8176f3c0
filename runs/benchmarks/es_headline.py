"""How soon `es` reaches the final training error of scikit-learn's MLPClassifier.

The seven PROBEN1 classification problems, standardised, with 16 hidden units and five seeds. Each
side's whole `fit` is timed, after compiling. Error is 100 x the MSE of predicted probabilities.
`es` has its defaults and every training row, and gives up at three times scikit-learn's time; a
run that gave up counts as never arriving. Figures are medians over the seeds.
"""

import math
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import measure
import numpy as np
import pandas as pd
from ours import GRADIENT_PASSES
from peers.sklearn import fit_quietly
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import scale
from workloads import PROBEN1_CLASSIFICATION, Part, proben1

import evoann

HIDDEN = (16,)
PATIENCE = 3


def mse(model: Any, part: Part) -> float:
    truth = part.targets[:, model.classes_]
    return float(np.mean((model.predict_proba(part.inputs) - truth) ** 2))


def race(training: Part, test: Part, seed: int, rate: float) -> dict[tuple[str, str], float]:
    labels = training.targets.argmax(axis=1)
    mlp = MLPClassifier(HIDDEN, learning_rate_init=rate, random_state=seed)
    mlp_seconds, _ = measure.timed(lambda: fit_quietly(mlp, training.inputs, labels))
    goal = mse(mlp, training)
    es = evoann.NetworkClassifier(
        hidden=HIDDEN,
        learner="es",
        budget=None,
        target_error=goal,
        max_seconds=PATIENCE * mlp_seconds,
        validation_fraction=0,
        random_state=seed,
    )
    es_seconds, _ = measure.timed(lambda: es.fit(training.inputs, labels))
    arrived = mse(es, training) <= goal * (1 + 1e-4)
    figures = {("time", "ratio"): es_seconds / mlp_seconds if arrived else math.inf}
    for name, model, seconds, passes in (
        ("es", es, es_seconds, es.cost_),
        ("MLP", mlp, mlp_seconds, GRADIENT_PASSES * mlp.n_iter_),
    ):
        wrong = model.predict(test.inputs) != test.targets.argmax(axis=1)
        figures |= {
            ("time", f"{name} seconds"): seconds,
            ("time", f"{name} training error"): 100 * mse(model, training),
            ("test", f"{name} test error"): 100 * mse(model, test),
            ("test", f"{name} % misclassified"): 100 * wrong.mean(),
            ("test", f"{name} passes"): passes,
        }
    return figures


def other_table(path: Path) -> list[Part]:
    """Training and test rows of a CSV file whose last column is the class."""
    table = pd.read_csv(path).dropna()
    inputs = scale(pd.get_dummies(table.iloc[:, :-1]).to_numpy(float)).astype(np.float32)
    targets = pd.get_dummies(table.iloc[:, -1]).to_numpy(np.float32)
    is_test = np.random.default_rng(0).random(len(table)) < 0.25
    return [Part(inputs[rows], targets[rows]) for rows in (~is_test, is_test)]


def report(title: str, problems: dict[str, Sequence[Part]], n_seeds: int, rate: float) -> None:
    times, tests = [], []
    for name, (training, *_, test) in problems.items():
        races = [pd.Series(race(training, test, seed, rate)) for seed in range(n_seeds)]
        found = pd.DataFrame(races).median()
        times.append({"problem": name, "rows": len(training.inputs)} | found["time"].to_dict())
        tests.append({"problem": name} | found["test"].to_dict())
    measure.print_table(f"{title}: time to the training error of an MLP at rate {rate}", times)
    measure.print_count("In half of its time", [row["ratio"] <= 0.5 for row in times])
    measure.print_count("Within its time", [row["ratio"] <= 1 for row in times])
    measure.print_table("Test error and cost at that point", tests)


def main() -> None:
    parser = measure.parser(__doc__)
    parser.add_argument("--others", type=Path, help="a folder of CSV files, with the class last")
    args = parser.parse_args()
    names = PROBEN1_CLASSIFICATION[: 2 if args.quick else None]
    groups = {"PROBEN1": {name: proben1(args.data, name, standardise=True) for name in names}}
    if args.others:
        groups["Others"] = {x.stem: other_table(x) for x in sorted(args.others.glob("*.csv"))}
    race(*groups["PROBEN1"]["cancer1"][:2], seed=0, rate=0.01)  # Warms both sides up.
    for (title, problems), rate in product(groups.items(), (0.01, 0.001)):
        report(title, problems, 1 if args.quick else 5, rate)
    measure.print_machine("scikit-learn")


if __name__ == "__main__":
    main()
