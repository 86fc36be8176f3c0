"""What it costs each learner to reach a target error, and how often it does."""

import math
from collections.abc import Sequence
from decimal import ROUND_CEILING, Context, Decimal

import numpy as np
import pandas as pd

from evoann.comparison.contests import Contest, find_contests
from evoann.comparison.statistics import success_interval
from evoann.comparison.traces import bounded, first_reached
from evoann.errors import InputError
from evoann.study.record import StudyRecord


def cost_to_target(record: StudyRecord, target: float | None = None) -> pd.DataFrame:
    """For each learner in each contest: how often, and after how many passes, the training MSE
    reached `target`. Without one, see `choose_target`."""
    return target_table(find_contests(record), target)


def choose_target(contest: Contest, target: float | None = None) -> float | None:
    """`target`, or else a round error that three quarters of the picked networks reached.

    On a truth table the default is None, which stands for getting every row right.
    """
    if target is not None and not 0 <= target < math.inf:
        raise InputError(f"The target is a training MSE, so it cannot be {target}.")
    if target is not None or contest.is_solvable:
        return target
    picked = bounded(contest.traced["train_mse"].fillna(np.inf).to_numpy(), contest.exact_fit)
    error = Decimal(str(np.quantile(picked, 0.75, method="lower")))
    return float(Context(prec=2, rounding=ROUND_CEILING).plus(error))


def costs_to_reach(contest: Contest, trials: pd.DataFrame, target: float | None) -> np.ndarray:
    """The passes that each trial needed; NaN where it never got there."""
    if target is None:
        return trials["cost_to_solve"].where(trials["solved"]).to_numpy()
    return np.array([first_reached(trace, target, "cost") for trace in contest.traces(trials)])


def target_table(contests: Sequence[Contest], target: float | None = None) -> pd.DataFrame:
    rows = []
    for contest in (contest for contest in contests if len(contest.traced)):
        chosen = choose_target(contest, target)
        for label, trials in contest.by_learner(contest.traced).items():
            place = {"dataset": contest.dataset, **contest.conditions, "learner": label}
            costs = costs_to_reach(contest, trials, chosen)
            rows.append(place | {"target": chosen} | _success(costs, trials["cost"].to_numpy()))
    return pd.DataFrame(rows)


def _success(costs: np.ndarray, spent: np.ndarray) -> dict[str, float]:
    reached = ~np.isnan(costs)
    successes = int(reached.sum())
    low, high = success_interval(successes, len(costs))
    return {
        "trials": len(costs),
        "successes": successes,
        "success_rate": successes / len(costs),
        "success_low": low,
        "success_high": high,
        "median_cost": float(np.median(costs[reached])) if successes else np.nan,
        # What one success costs if a trial that misses is started again.
        "expected_cost": np.where(reached, costs, spent).sum() / successes if successes else np.nan,
    }
