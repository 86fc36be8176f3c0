"""How soon `es` reaches the final training error of scikit-learn's MLPClassifier.

The seven PROBEN1 classification problems, standardised, with 16 hidden units and five seeds. Each
side's whole `fit` is timed, after compiling. Error is 100 x the MSE of predicted probabilities.
`es` has its defaults and every training row, and gives up at three times scikit-learn's time; a
run that gave up counts as never arriving. Figures are medians over the seeds.
"""

import math
from pathlib import Path
from typing import Any

import measure
import numpy as np
import pandas as pd
from ours import GRADIENT_PASSES
from peers.sklearn import fit_quietly
from sklearn.neural_network import MLPClassifier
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


def medians(data: Path, name: str, n_seeds: int, rate: float) -> pd.Series:
    training, _, test = proben1(data, name, standardise=True)
    return pd.DataFrame(
        [pd.Series(race(training, test, seed, rate)) for seed in range(n_seeds)]
    ).median()


def main(rate: float) -> None:
    args = measure.arguments(__doc__)
    names = PROBEN1_CLASSIFICATION[: 2 if args.quick else None]
    medians(args.data, "glass1", 1, rate)  # Warms both sides up.
    times, tests = [], []
    for name in names:
        found = medians(args.data, name, 1 if args.quick else 5, rate)
        judgement = measure.judged(found["time", "ratio"], 0.5, at_most=True)
        times.append({"problem": name} | found["time"].drop("ratio").to_dict() | judgement)
        tests.append({"problem": name} | found["test"].to_dict())
    measure.print_table(f"Time for es to reach the training error of an MLP at rate {rate}", times)
    measure.print_count("In half of its time", [row["ratio"] <= 0.5 for row in times], 5)
    measure.print_count("Within its time", [row["ratio"] <= 1 for row in times], 6)
    measure.print_table("Test error and cost at that point", tests)
    measure.print_machine("scikit-learn")


if __name__ == "__main__":
    main(0.01)
    main(0.001)  # The default.
