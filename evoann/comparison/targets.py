"""The target that all learners of a repeat race to, and what each spends to reach it."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from evoann.comparison.contests import FAMILIES, Contest, Trace
from evoann.comparison.statistics import success_interval
from evoann.errors import InputError
from evoann.plotting.text import number

PROGRESS = 0.95
"""The target lies at this share of the progress that the weaker family made."""
OTHER_PROGRESS = (0.5, 0.7, 0.85, PROGRESS, 0.99, 1.0)
"""Easier and harder targets, which show how the ratio of costs depends on the target."""
_SHORTEST_TIMING = 0.02  # seconds


class Target(NamedTuple):
    """A target other than the answer's: a training loss, or another share of the progress."""

    train_loss: float | None = None
    progress: float | None = None


class _Losses(NamedTuple):
    """For each repeat, the loss at the start and the lowest that each side reached."""

    start: pd.Series
    weaker: pd.Series
    better: pd.Series


def shared_targets(contest: Contest, progress: float = PROGRESS) -> pd.Series:
    """For each repeat, the loss at which the weaker family has made `progress` of its progress.

    A family that hardly moves sets no target: the answer's target is at least halfway to the
    better family's lowest loss. The target is NaN in a repeat where neither side made progress.
    """
    start, weaker, better = losses = _losses(contest)
    in_logarithms = progress_is_logarithmic(contest)
    if in_logarithms:  # Sixteen digits below the start, a value is as good as zero.
        start, weaker, better = (np.log(x.clip(start * np.finfo(float).eps)) for x in losses)
    targets = start - progress * np.maximum(start - weaker, (start - better) / 2 / PROGRESS)
    targets = np.exp(targets) if in_logarithms else targets
    # Rounding must not put the hardest target just below the loss that defines it.
    targets = targets.mask(np.isclose(targets, losses.weaker, rtol=1e-12, atol=0), losses.weaker)
    return targets.where(better < start)


def progress_is_logarithmic(contest: Contest) -> bool:
    start, _, better = _losses(contest)
    return bool(contest.info.falls_by_factors and (better >= 0).all() and (start > 0).all())


@lru_cache(maxsize=64)
def _losses(contest: Contest) -> _Losses:
    """The sides are the two families. If the contest lacks one, each learner is a side."""
    info, trials, side = contest.info, contest.trained, "learner"
    if contest.has_both_families:
        trials, side = trials[trials["family"].isin(FAMILIES)], "family"
    curves = [_raced(trace, contest.judged_loss) for trace in contest.traces(trials)]
    curves = [x[np.isfinite(x)] if np.isfinite(x).any() else np.array([np.nan]) for x in curves]
    losses = pd.DataFrame([(x[0], x.min()) for x in curves], trials.index, ["first", "lowest"])
    losses = losses.clip(lower=info.least_loss)
    start = losses["first"].groupby(trials["repeat"]).max()
    if info.score_is_loss:
        # A random first genome can be far worse than the baseline. Undoing that is no progress.
        baseline = info.loss_sign * contest.baseline
        start = np.fmin(start, baseline)
        tested = (info.loss_sign * trials[info.score.column]).groupby(trials["learner"]).median()
        if (tested >= baseline).all():  # Any lower loss in the curves was luck.
            start *= np.nan
    lowest = losses["lowest"].groupby([trials["repeat"], trials[side]]).min().groupby("repeat")
    return _Losses(start, lowest.max(), lowest.min())


@lru_cache(maxsize=256)
def race(contest: Contest, target: Target | None = None) -> pd.DataFrame:
    """A row for each trained trial: its `target`, whether it `reached` it, and the `cost` and
    `seconds` that it had spent by then. A trial that missed has all that it spent.

    By default the target is to solve the problem if some trial did, and else the shared target.
    """
    trials, column = contest.trained, contest.judged_loss
    traces = contest.traces(trials)
    if trials.empty or (target is None and contest.races_to_solve):
        targets = np.full(len(trials), np.nan)
        costs = np.fmin(trials["cost_to_solve"], trials.get("tuned_cost_to_solve", np.nan))
    else:
        train_loss, progress = target or Target()
        if train_loss is None:
            targets = trials["repeat"].map(shared_targets(contest, progress or PROGRESS)).to_numpy()
        elif math.isfinite(train_loss):
            targets, column = np.full(len(trials), train_loss), "train_loss"
        else:
            raise InputError(f"The target is a training loss, so it cannot be {train_loss}.")
        costs = [_first_cost(trace, column, x) for trace, x in zip(traces, targets, strict=True)]
    costs = np.asarray(costs, float)
    spent = np.fmin(costs, trials["cost"].to_numpy()).clip(min=1)
    rates = [_seconds_per_unit(*each) for each in zip(traces, spent, trials["cost"], strict=True)]
    return pd.DataFrame(
        {name: trials[name] for name in ("repeat", "learner", "family", "processor")}
        | {"target": targets, "reached": ~np.isnan(costs), "cost": spent, "seconds": spent * rates}
    )


def is_tuned(trace: Trace) -> bool:
    """Whether the curve records the lowest loss that any tuning candidate had at each cost."""
    return "tuned_seconds" in trace and not np.isnan(trace["tuned_seconds"]).all()


def _raced(trace: Trace, column: str) -> np.ndarray:
    """The losses that race. Tuning keeps the candidate with the lowest final loss, which is often
    a slow one, so the race is run by whichever candidate is ahead at each cost."""
    return trace[f"tuned_{column}" if is_tuned(trace) else column]


def _first_cost(trace: Trace, column: str, target: float) -> float:
    return float(min(trace["cost"][_raced(trace, column) <= target], default=np.nan))


def _seconds_per_unit(trace: Trace, cost: float, total: float) -> float:
    """The run's CPU seconds for each unit of cost, measured up to `cost` but over at least 20 ms,
    because a shorter timing is mostly noise."""
    if is_tuned(trace):
        at = min(int(trace["cost"].searchsorted(cost)), len(trace["cost"]) - 1)
        return float(max(trace["tuned_seconds"][at], 1e-9) / max(trace["cost"][at], 1))
    is_late = (trace["cost"] >= cost) & (trace["seconds"] >= _SHORTEST_TIMING)
    at = int(is_late.argmax()) if is_late.any() else -1
    return float(max(trace["seconds"][at], 1e-9) / max(min(trace["cost"][at], total), 1))


def with_restarts(spent: np.ndarray, reached: np.ndarray) -> np.ndarray:
    """Each trial's cost, where a miss costs what it spent plus COCO's expected running time.

    That time is the total cost of all trials divided by the number of successes. If there is no
    success it is unknown, and what was spent is only a lower bound.
    """
    expected = spent.sum() / reached.sum() if reached.any() else 0
    return np.where(reached, spent, spent + expected)


def target_level(contest: Contest, target: Target | None = None) -> float:
    """The median target over the repeats, as people read it: a return, and not its negative."""
    return float(contest.info.loss_sign * race(contest, target)["target"].dropna().median())


def target_text(contest: Contest, target: Target | None = None) -> str:
    """For example "a validation MSE of 0.20"."""
    return f"a {contest.judged_name} of {level_text(contest, target_level(contest, target))}"


def level_text(contest: Contest, level: float) -> str:
    """A target with two digits, or with more if it is large beside the progress that was made."""
    start, _, better = _losses(contest)
    progress = (start - better).dropna().median()
    if not (progress > 0 and 0 < abs(level) < math.inf):
        return number(level, 2)
    return number(level, min(max(3 + math.floor(math.log10(abs(level) / progress)), 2), 12))


def target_table(contests: Sequence[Contest], train_loss: float | None = None) -> pd.DataFrame:
    """For each learner in each contest: how often it reached the target, and at what cost."""
    rows, target = [], None if train_loss is None else Target(train_loss)
    for contest in contests:
        for label, own in contest.by_learner(race(contest, target)).items():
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
