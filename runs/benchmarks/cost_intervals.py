"""How often the interval of cost covers the truth, and how wide it is, with real learners.

Each study draws a fresh table from one generator, and compares two learners on ten splits. The
truth is the mean log ratio of costs over all the tables. An interval that misses it would give a
false verdict between equal families. The needed width is 1.96 standard deviations of the
estimates. Each study is also read with Nadeau and Bengio's full correction, for comparison.
"""

from unittest.mock import patch

import measure
import numpy as np
import pandas as pd

import evoann
from evoann.comparison import contests
from evoann.comparison.report import Report


def rings(rng: np.random.Generator) -> pd.DataFrame:
    """Three noisy classes by distance from the origin, with two useless columns."""
    x = rng.normal(size=(250, 4))
    radius = np.hypot(x[:, 0], x[:, 1]) + 0.2 * rng.normal(size=len(x))
    labels = np.array(["inner", "middle", "outer"])[np.digitize(radius, [0.9, 1.5])]
    return pd.DataFrame(x).add_prefix("x").assign(y=labels)


def skewed(rng: np.random.Generator) -> pd.DataFrame:
    """A small regression with a long tail, in which a few rows decide the loss."""
    x = rng.normal(size=(150, 5))
    y = np.exp(0.6 * x[:, 0]) + x[:, 1] * x[:, 2] + 0.3 * rng.normal(size=len(x))
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def log_interval(results: evoann.Results, share: float) -> np.ndarray:
    with patch.object(contests, "CASES_SHARE_OF_COST", share):
        return np.log(Report(results.record).answers[1][-3:])


if __name__ == "__main__":
    tables, rows = 5 if measure.arguments(__doc__).quick else 150, []
    shares = {"evoann": contests.CASES_SHARE_OF_COST, "Nadeau and Bengio": 1}
    for draw, learners in {rings: ["ga", "adam"], skewed: ["es", "adam"]}.items():
        intervals = {name: [] for name in shares}
        for seed in range(tables):
            options = {"target": "y", "hidden": 6, "budget": 1000, "n_jobs": 1, "progress": False}
            table = draw(np.random.default_rng(seed))
            results = evoann.compare(table, learners=learners, seed=seed, **options)
            for name, share in shares.items():
                intervals[name].append(log_interval(results, share))
        for name, found in intervals.items():
            estimate, low, high = np.transpose(found)
            truth, needed = estimate.mean(), 2 * 1.96 * estimate.std(ddof=1)
            rows.append(
                {"generator": draw.__name__, "interval": name}
                | {"false verdicts, %": 100 * np.mean((truth < low) | (truth > high))}
                | {"width over needed": np.mean(high - low) / needed}
            )
    measure.print_table(f"{tables} fresh tables each", rows)
