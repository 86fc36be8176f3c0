import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests

from evoann.comparison import statistics

seeds = st.integers(0, 2**32 - 1)


@given(seeds, st.integers(2, 40))
def test_without_overlap_it_is_the_paired_t_test(seed, pairs):
    first, second = np.random.default_rng(seed).normal(size=(2, pairs))
    found, expected = (
        statistics.paired_difference(first - second, 0),
        stats.ttest_rel(first, second),
    )
    assert found.p == pytest.approx(expected.pvalue)
    assert (found.low, found.high) == pytest.approx(tuple(expected.confidence_interval()))


@given(seeds, st.integers(2, 20), st.floats(0.05, 0.6))
def test_the_correction_is_least_squares_under_equal_correlation(seed, pairs, tested):
    from statsmodels.regression.linear_model import GLS

    differences = np.random.default_rng(seed).normal(0.5, 1, pairs)
    correlation = np.where(np.eye(pairs), 1, tested)
    expected = GLS(differences, np.ones(pairs), sigma=correlation).fit()
    found = statistics.paired_difference(differences, tested / (1 - tested))
    assert found.p == pytest.approx(expected.pvalues[0])
    assert [found.low, found.high] == pytest.approx(expected.conf_int()[0])


@pytest.mark.parametrize(
    ("differences", "p"), [([0, 0, 0], 1), ([0.7 - 0.6, 0.3 - 0.2], 0.5), ([0.1] * 10, 2 / 1024)]
)
def test_equal_differences_are_not_certainty(differences, p):
    assert statistics.paired_difference(np.array(differences, float), 0.25).p == pytest.approx(p)


def test_one_pair_has_a_mean_but_no_test():
    found = statistics.paired_difference(np.array([np.nan, 2.0]), 0.25)
    assert (found.mean, found.pairs) == (2, 1)
    assert np.isnan([found.low, found.high, found.p]).all()


@given(st.integers(0, 30), st.integers(0, 30))
def test_the_sign_test_is_mcnemars(wins, losses):
    differences = np.repeat([1, -1, 0], [wins, losses, 3])
    expected = mcnemar([[3, wins], [losses, 0]], exact=True).pvalue
    assert statistics.sign_test(differences) == pytest.approx(expected)


def test_holm_agrees_with_statsmodels_and_passes_over_gaps():
    p_values = np.append(np.random.default_rng(0).random(20) ** 4, [0.003, 0.003, 0, 1])
    adjusted = statistics.holm(np.append(np.nan, p_values))
    assert np.isnan(adjusted[0])
    assert adjusted[1:] == pytest.approx(multipletests(p_values, method="holm")[1])


@given(st.integers(0, 25), st.integers(0, 25))
def test_success_intervals_agree_with_scipy(successes, failures):
    trials = max(successes + failures, 1)
    expected = stats.binomtest(successes, trials).proportion_ci()
    assert statistics.success_interval(successes, trials) == pytest.approx(tuple(expected))


@pytest.mark.parametrize("learners", [3, 5, 12])
def test_friedman_agrees_with_scipy_despite_ties(learners):
    scores = (
        np.random.default_rng(learners).integers(0, 4, (9, learners)) + np.arange(learners) // 2
    )
    found = statistics.rank_test(pd.DataFrame(scores).rank(axis=1))
    assert found.p == pytest.approx(stats.friedmanchisquare(*scores.T).pvalue)


@pytest.mark.parametrize(("learners", "quantile"), [(2, 1.960), (4, 2.569), (10, 3.164)])
def test_critical_differences_follow_the_tabulated_quantiles(learners, quantile):
    found = statistics.rank_test(pd.DataFrame([np.arange(1, learners + 1)] * 14))
    expected = quantile * np.sqrt(learners * (learners + 1) / (6 * 14))
    assert found.critical_difference == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(("wins", "clear"), [(4, False), (5, False), (6, True)])
def test_two_learners_need_six_straight_wins(wins, clear):
    ranks = pd.DataFrame([[1, 2]] * wins, columns=["a", "b"])
    assert statistics.rank_test(ranks).separated("a", "b") == clear


@pytest.mark.parametrize("blocks", [6, 9, 10, 20])
def test_of_two_equal_leaders_one_rarely_wins_head_to_head(blocks):
    chance = 0
    for wins in range(blocks + 1):
        rows = [[1, 2, 3]] * wins + [[2, 1, 3]] * (blocks - wins)
        ranking = statistics.rank_test(pd.DataFrame(rows, columns=list("abc")))
        exact = stats.binomtest(max(wins, blocks - wins), blocks, alternative="greater").pvalue
        assert ranking.head_to_head_p == pytest.approx(min(1, 3 * exact))
        chance += stats.binom.pmf(wins, blocks, 0.5) * ranking.separated(
            *ranking.mean_ranks.index[:2]
        )
    assert 0 < chance < 0.05
