"""How often the report calls two learners different when they are not, and when they are.

A simulated study draws a new table of 200 rows in two Gaussian classes, trains two simple
learners on ten of evoann's own overlapping splits, and applies the report's test to their
accuracies. Each learner sees three columns of its own, so the distance between the classes in
those columns sets its true error. A pilot on other tables finds the distances at which the two
learners are equally good, and three corrected standard errors apart. No data folder is read.
"""

from collections.abc import Callable
from functools import cache

import measure
import numpy as np
import pandas as pd

from evoann.comparison.statistics import LEVEL, paired_difference
from evoann.data.dataset import Dataset
from evoann.data.splits import Scheme, Split, make_split

ROWS, COLUMNS, REPEATS, DISTANCE = 200, 3, 10, 1.4
LABELS = np.arange(ROWS) % 2 == 1
OVERLAP = 0.2 / 0.8

# From training inputs (studies, rows, columns), their labels and test inputs to predictions.
Learner = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def nearest_centroid(inputs: np.ndarray, labels: np.ndarray, tests: np.ndarray) -> np.ndarray:
    ones, zeros = (inputs[:, chosen].mean(axis=1, keepdims=True) for chosen in (labels, ~labels))
    return ((tests - (ones + zeros) / 2) * (ones - zeros)).sum(axis=2) > 0


def nearest_neighbour(inputs: np.ndarray, labels: np.ndarray, tests: np.ndarray) -> np.ndarray:
    closeness = tests @ inputs.transpose(0, 2, 1)
    closeness -= (inputs**2).sum(axis=2)[:, None] / 2
    return labels[closeness.argmax(axis=2)]


@cache
def splits(scheme: Scheme) -> list[Split]:
    targets = pd.DataFrame({"y": LABELS})
    dataset = Dataset(inputs=targets, targets=targets, task="classification")
    return [make_split(dataset, repeat, scheme=scheme) for repeat in range(REPEATS)]


def accuracies(
    learner: Learner, distance: float, scheme: Scheme, studies: int, seed: int
) -> np.ndarray:
    """(studies, repeats)."""
    inputs = np.random.default_rng(seed).standard_normal((studies, ROWS, COLUMNS), np.float32)
    inputs[:, LABELS] += distance / COLUMNS**0.5
    right = [
        learner(inputs[:, train], LABELS[train], inputs[:, test]) == LABELS[test]
        for train, _, test in splits(scheme)
    ]
    return np.mean(right, axis=2).T


def standard_errors_apart(differences: np.ndarray) -> float:
    variance = differences.var(axis=1, ddof=1).mean() * (1 / REPEATS + OVERLAP)
    return differences.mean() / variance**0.5


def declared(differences: np.ndarray, overlap: float) -> float:
    return 100 * np.mean([paired_difference(study, overlap).p < LEVEL for study in differences])


def calibrate(first: Learner, second: Learner, scheme: Scheme, studies: int) -> list[dict]:
    distances = DISTANCE + np.array([0, 0.5, 1, 1.5, 2])
    rival = accuracies(second, DISTANCE, scheme, 2 * studies, seed=1)
    pilot = [accuracies(first, one, scheme, 2 * studies, seed=2) - rival for one in distances]
    gaps = [standard_errors_apart(differences) for differences in pilot]
    rival, rows = accuracies(second, DISTANCE, scheme, studies, seed=3), []
    for planted in (0, 3):
        by_symmetry = first is second and not planted
        distance = DISTANCE if by_symmetry else np.interp(planted, gaps, distances)
        differences = accuracies(first, distance, scheme, studies, seed=4) - rival
        found = declared(differences, OVERLAP)
        rows.append(
            {"learners": f"{first.__name__}, {second.__name__}".replace("_", " "), "splits": scheme}
            | {"planted": planted, "realised": f"{standard_errors_apart(differences):.2f}"}
            | {"plain t-test, %": declared(differences, 0), "evoann, %": found}
            | {"target, %": "≥ 70" if planted else "≤ 7"}
            | {"result": measure.verdict(found >= 70 if planted else found <= 7)}
        )
    return rows


if __name__ == "__main__":
    studies = 20 if measure.arguments(__doc__).quick else 1000
    pairs = [
        (nearest_centroid, nearest_centroid),
        (nearest_neighbour, nearest_neighbour),
        (nearest_neighbour, nearest_centroid),
    ]
    schemes: tuple[Scheme, ...] = ("hold-out", "k-fold")
    rows = [row for pair in pairs for one in schemes for row in calibrate(*pair, one, studies)]
    rows.sort(key=lambda row: row["planted"])
    measure.print_table(f"Studies of {studies:,} that declare a difference", rows)
