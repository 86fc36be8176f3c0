"""Tests and intervals for comparing learners. docs/fairness.md gives the reasons for each."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

LEVEL = 0.05


class Difference(NamedTuple):
    mean: float
    low: float
    high: float
    p: float
    pairs: int


class Ranking(NamedTuple):
    mean_ranks: pd.Series
    """By learner, best first."""
    p: float
    """That learners which are all alike would be ranked as unevenly as this."""
    critical_difference: float
    blocks: int
    fewest_wins: int = 0
    """The data sets on which the best learner beat its hardest rival."""
    head_to_head_p: float = 1.0
    """Of the claim that the best learner beats each other one more often than not."""

    def separated(self, first: str, second: str) -> bool:
        """`first` is the one with the better mean rank."""
        gap = abs(self.mean_ranks[first] - self.mean_ranks[second])
        beats_all = self.head_to_head_p < LEVEL and first == self.mean_ranks.index[0] != second
        return bool(self.p < LEVEL and (gap > self.critical_difference or beats_all))


def paired_difference(differences: np.ndarray, overlap: float) -> Difference:
    """Nadeau and Bengio's corrected t-test of paired `differences`, with a 95% interval.

    `overlap` is the number of test rows divided by the number of the other rows.
    """
    differences = differences[~np.isnan(differences)]
    pairs = len(differences)
    mean = float(differences.mean()) if pairs else math.nan
    if pairs < 2:
        return Difference(mean, math.nan, math.nan, math.nan, pairs)
    spread = float(differences.std(ddof=1))
    if spread <= 1e-9 * abs(mean):
        # Scores come in whole rows, so a few differences can be equal by chance. The t-test
        # would call that certainty.
        return Difference(mean, math.nan, math.nan, sign_test(differences), pairs)
    error = spread * math.sqrt(1 / pairs + overlap)
    margin = error * float(special.stdtrit(pairs - 1, 1 - LEVEL / 2))
    p = 2 * float(special.stdtr(pairs - 1, -abs(mean) / error))
    return Difference(mean, mean - margin, mean + margin, p, pairs)


def sign_test(differences: np.ndarray) -> float:
    """The exact two-sided p that wins and losses are equally likely. McNemar's, for 0/1 scores."""
    wins, losses = int((differences > 0).sum()), int((differences < 0).sum())
    return min(1.0, 2 * float(special.bdtr(min(wins, losses), wins + losses, 0.5)))


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's adjusted p-values. A NaN is no test: it stays NaN and is not counted."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def success_interval(successes: int, trials: int) -> tuple[float, float]:
    """Clopper and Pearson's exact 95% interval for a success rate."""
    failures = trials - successes
    low = special.betaincinv(successes, failures + 1, LEVEL / 2) if successes else 0
    high = special.betaincinv(successes + 1, failures, 1 - LEVEL / 2) if failures else 1
    return float(low), float(high)


def rank_test(ranks: pd.DataFrame) -> Ranking:
    """Friedman's test and Nemenyi's critical difference, from ranks (data sets, learners)."""
    # Half a second to import, and only a study of several data sets comes here.
    from scipy.stats import studentized_range

    blocks, learners = ranks.shape
    centred = ranks.to_numpy(float) - (learners + 1) / 2
    if learners == 2 or not centred.any():  # The chi-square form is too bold for two.
        p = sign_test(centred[:, 0])
    else:
        statistic = (learners - 1) * (centred.sum(axis=0) ** 2).sum() / (centred**2).sum()
        p = float(special.chdtrc(learners - 1, statistic))
    quantile = float(studentized_range.ppf(1 - LEVEL, learners, np.inf))
    critical = quantile * math.sqrt(learners * (learners + 1) / (12 * blocks))
    means = ranks.mean().sort_values(kind="stable")
    return Ranking(means, p, critical, blocks, *_head_to_head(ranks, means.index[0]))


def _head_to_head(ranks: pd.DataFrame, best: str) -> tuple[int, float]:
    """The fewest wins of `best` over one rival, and the p of its weakest one-sided sign test.

    Nemenyi's test alone cannot part a learner that is always first from one that is always second.
    All tests must pass, so only the choice of `best` among the learners needs a correction.
    """
    leads = ranks.drop(columns=best).sub(ranks[best], axis=0).to_numpy()
    wins, losses = (leads > 0).sum(axis=0), (leads < 0).sum(axis=0)
    weakest = float(special.bdtr(losses, wins + losses, 0.5).max())
    return int(wins.min()), min(1.0, weakest * len(ranks.columns))
