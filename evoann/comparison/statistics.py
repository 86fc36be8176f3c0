"""Tests and intervals for paired differences. docs/fairness.md gives the reasons for each."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

LEVEL = 0.05
_RESAMPLES = 2000


class Difference(NamedTuple):
    mean: float
    low: float
    high: float
    p: float
    pairs: int


class Dependence(NamedTuple):
    """How strongly the repeats of a study are correlated."""

    overlap: float = 0.0
    """r / (1 - r), where r is the correlation between two repeats. For a test score, Nadeau and
    Bengio (2003) take r to be the share of all cases that a repeat is scored on."""
    is_serial: bool = False
    """Whether the repeats are consecutive periods, so that neighbours are correlated."""


def paired_difference(
    differences: np.ndarray,
    dependence: Dependence,
    step: float = 0.0,
    left_out: np.ndarray | None = None,
) -> Difference:
    """The corrected t-test of paired `differences` (repeats,), with a 95% interval.

    `step` is the smallest amount by which their mean can change, such as one test case.
    `left_out` (repeats, blocks) are the differences without each block of test cases in turn.
    """
    known = ~np.isnan(differences)
    differences, pairs = differences[known], int(known.sum())
    mean = float(differences.mean()) if pairs else math.nan
    if pairs < 2:
        return Difference(mean, math.nan, math.nan, math.nan, pairs)
    variance, freedom = float(differences.var(ddof=1)) / pairs, pairs - 1
    if left_out is not None and np.isfinite(left_out[known]).all():
        variance, freedom = _crossed_variance(variance, left_out[known], dependence.overlap > 0)
    else:
        variance *= 1 + pairs * dependence.overlap
    if dependence.is_serial:
        variance *= _serial_inflation(differences - mean)
    # Discrete results can all be equal by chance, which would give an interval of zero width.
    # Adding the variance of one step in each direction prevents that (Agresti and Min, 2005).
    error = math.sqrt(variance + 2 * step**2)
    margin = error * float(special.stdtrit(freedom, 1 - LEVEL / 2))
    p = 2 * float(special.stdtr(freedom, -min(abs(mean) / (error or 1e-300), 1e100)))
    return Difference(mean, mean - margin, mean + margin, p, pairs)


def _crossed_variance(of_repeats: float, left_out: np.ndarray, retrains: bool) -> tuple[float, int]:
    """The variance of the mean, and its degrees of freedom, with repeats and cases as crossed
    random effects. More repeats shrink the part due to seeds, but not the part due to cases."""
    repeats, blocks = left_out.shape
    noise = float(left_out.var(axis=1).sum()) * (blocks - 1) / repeats**2
    of_rows = float(left_out.mean(axis=0).var()) * (blocks - 1)
    if not retrains:
        return of_repeats + of_rows, min(repeats, blocks) - 1
    # With resampled splits the jackknife sees about a third of the cases' effect: some of it is
    # counted as noise, and cases also act through training. Simulation chose the factor of 3.
    return max(of_repeats, noise) + 3 * max(of_rows - noise, 0), min(2 * repeats, blocks) - 1


def _serial_inflation(centred: np.ndarray) -> float:
    """(1 + r) / (1 - r) of a first-order autoregression, with Kendall's correction of r's bias."""
    r = centred[1:] @ centred[:-1] / (centred @ centred or 1)
    r = min(max(r + (1 + 3 * r) / len(centred), 0), 0.95)
    return float((1 + r) / (1 - r))


def signed_rank_test(differences: np.ndarray) -> Difference:
    """Wilcoxon's exact test, with Hodges and Lehmann's estimate and its 95% interval.

    Under six differences no interval reaches 95%, and it is NaN.
    """
    differences = differences[~np.isnan(differences)].round(12)
    if not (count := len(differences)):
        return Difference(math.nan, math.nan, math.nan, math.nan, 0)
    signed = differences[differences != 0]
    doubled_ranks = (2 * pd.Series(np.abs(signed)).rank().to_numpy()).astype(int)
    smaller = min(doubled_ranks[signed > 0].sum(), doubled_ranks[signed < 0].sum())
    p = min(2 * _rank_sum_chances(doubled_ranks)[: smaller + 1].sum(), 1)
    means = np.sort(np.add.outer(differences, differences)[np.triu_indices(count)] / 2)
    outside = int((_rank_sum_chances(np.arange(1, count + 1)).cumsum() <= LEVEL / 2).sum())
    low, high = (means[outside - 1], means[-outside]) if outside else (math.nan, math.nan)
    return Difference(float(np.median(means)), float(low), float(high), float(p), count)


def fewest_problems(comparisons: int = 1) -> int:
    """The fewest differences with which `signed_rank_test` can reject, after Holm's correction."""
    return math.floor(math.log2(2 * comparisons / LEVEL)) + 1


def _rank_sum_chances(ranks: np.ndarray) -> np.ndarray:
    """The null distribution of the rank sum, in which each rank is included with chance 1/2."""
    chances = np.ones(1)
    for rank in ranks:
        chances = (np.append(chances, np.zeros(rank)) + np.append(np.zeros(rank), chances)) / 2
    return chances


def holm(tests: dict[tuple[str, str], Difference]) -> dict[tuple[str, str], Difference]:
    """The tests with Holm's adjusted p-values. A p-value of NaN is not counted as a test."""
    p_values = np.array([test.p for test in tests.values()])
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    p_values[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    adjusted = zip(tests.items(), np.minimum(p_values, 1).tolist(), strict=True)
    return {pair: test._replace(p=p) for (pair, test), p in adjusted}


def success_interval(successes: int, trials: int) -> tuple[float, float]:
    """Clopper and Pearson's exact 95% interval for a success rate."""
    failures = trials - successes
    low = special.betaincinv(successes, failures + 1, LEVEL / 2) if successes else 0
    high = special.betaincinv(successes + 1, failures, 1 - LEVEL / 2) if failures else 1
    return float(low), float(high)


def interquartile_mean(scores: np.ndarray) -> np.ndarray:
    """The mean over the last axis, without the lowest and the highest quarter of the scores."""
    count = scores.shape[-1]
    return np.sort(scores)[..., count // 4 : count - count // 4].mean(axis=-1)


def stratified_interval(
    strata: Sequence[np.ndarray], statistic: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """The 95% percentile bootstrap interval of `statistic`, resampling within each stratum.

    `statistic` takes pooled samples (resamples, scores). The interval is NaN if no stratum has
    two scores. The seed is fixed, so that a report is the same each time.
    """
    rng = np.random.default_rng(0)
    samples = np.hstack([rng.choice(scores, (_RESAMPLES, len(scores))) for scores in strata])
    ends = np.quantile(statistic(samples), [LEVEL / 2, 1 - LEVEL / 2], axis=0)
    return ends if max(map(len, strata)) > 1 else np.full_like(ends, np.nan)
