"""The target that all learners of a repeat race to, and what each spends to reach it."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pandas as pd

from evoann.comparison.contests import Contest
from evoann.comparison.statistics import success_interval
from evoann.comparison.traces import Trace
from evoann.errors import InputError

SLACK = 0.05
"""The share of its progress that the weaker family need not make."""
_SHORTEST_TIMING = 0.02


def shared_targets(contest: Contest) -> pd.Series:
    """For each repeat, a loss that the weaker family reaches with `SLACK` to spare.

    It is at least halfway to the best loss, so a family that hardly learns misses it. Without both
    families, each learner stands for one.
    """
    trials = contest.traced
    if {"evolution", "gradient"} <= set(trials["family"]):
        trials = trials[trials["family"].isin(["evolution", "gradient"])]
        side = trials["family"]
    else:
        side = trials["learner"]
    curves = [trace[contest.judged_loss] for trace in contest.traces(trials)]
    curves = [x[np.isfinite(x)] if np.isfinite(x).any() else np.array([np.nan]) for x in curves]
    losses = pd.DataFrame([(x[0], x.min()) for x in curves], trials.index, ["first", "lowest"])
    losses = losses.clip(lower=contest.info.least_loss)
    start = losses["first"].groupby(trials["repeat"]).max()
    reached = losses["lowest"].groupby([trials["repeat"], side]).min().groupby("repeat")
    best, weaker = reached.min(), reached.max()
    if contest.info.falls_by_factors and (best > 0).all():
        eased = weaker * (start / weaker) ** SLACK
    else:
        eased = weaker + SLACK * (start - weaker)
    return np.minimum(eased, (start + best) / 2)


@lru_cache(maxsize=64)
def race(contest: Contest, train_loss: float | None = None) -> pd.DataFrame:
    """For each traced trial: whether it `reached` the target, and the `cost` and `seconds` that it
    spent until then, or in all.

    The target is a given training loss; or else to solve the problem, where that is defined and
    some trial does; or else the shared one.
    """
    if train_loss is not None and not math.isfinite(train_loss):
        raise InputError(f"The target is a training loss, so it cannot be {train_loss}.")
    trials = contest.traced
    traces = contest.traces(trials)
    if train_loss is None and (contest.races_to_solve or trials.empty):
        targets, costs = np.full(len(trials), np.nan), trials["cost_to_solve"].to_numpy()
    else:
        is_shared = train_loss is None
        targets = (
            trials["repeat"]
            .map(shared_targets(contest) if is_shared else lambda _: train_loss)
            .to_numpy()
        )
        column = contest.judged_loss if is_shared else "train_loss"
        costs = np.array([
            min(trace["cost"][trace[column] <= target], default=np.nan)
            for trace, target in zip(traces, targets, strict=True)
        ])  # fmt: skip
    spent = np.fmin(costs, trials["cost"].to_numpy()).clip(min=1)
    rates = [_seconds_per_unit(*each) for each in zip(traces, spent, trials["cost"], strict=True)]
    found = {
        "target": targets,
        "reached": ~np.isnan(costs),
        "cost": spent,
        "seconds": spent * rates,
    }
    return trials[["repeat", "learner", "family", "processor"]].assign(**found)


def _seconds_per_unit(trace: Trace, cost: float, total: float) -> float:
    """A few milliseconds are mostly noise, so the rate is read over a longer stretch."""
    is_late = (trace["cost"] >= cost) & (trace["seconds"] >= _SHORTEST_TIMING)
    at = is_late.argmax() if is_late.any() else -1
    return float(max(trace["seconds"][at], 1e-9) / max(min(trace["cost"][at], total), 1))


def with_restarts(spent: pd.Series, reached: pd.Series) -> pd.Series:
    """A miss costs what it spent, and then a fresh start's expected running time, as in COCO.

    With no success at all, what was spent is only a lower bound.
    """
    expected = spent.sum() / reached.sum() if reached.any() else 0
    return spent + expected * ~reached


def target_table(contests: Sequence[Contest], train_loss: float | None = None) -> pd.DataFrame:
    """For each learner in each contest: how often it reached the target, and at what cost."""
    rows = []
    for contest in contests:
        for label, own in contest.by_learner(race(contest, train_loss)).items():
            costs, successes = own["cost"][own["reached"]], int(own["reached"].sum())
            low, high = success_interval(successes, len(own))
            rows.append(
                {"dataset": contest.dataset, **contest.conditions, "learner": label}
                | {"target": own["target"].dropna().median(), "trials": len(own)}
                | {"successes": successes, "success_rate": successes / len(own)}
                | {"success_low": low, "success_high": high, "median_cost": costs.median()}
                | {"expected_cost": own["cost"].sum() / successes if successes else np.nan}
            )
    return pd.DataFrame(rows)
