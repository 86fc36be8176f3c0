import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

from evoann.comparison import statistics
from evoann.comparison.statistics import Dependence, Difference

seeds = st.integers(0, 2**32 - 1)


@given(seeds, st.integers(2, 40))
def test_without_overlap_it_is_the_paired_t_test(seed, pairs):
    first, second = np.random.default_rng(seed).normal(size=(2, pairs))
    found = statistics.paired_difference(first - second, Dependence())
    expected = stats.ttest_rel(first, second)
    assert found.p == pytest.approx(expected.pvalue)
    assert (found.low, found.high) == pytest.approx(tuple(expected.confidence_interval()))


@given(seeds, st.integers(2, 20), st.floats(0.05, 0.6))
def test_the_correction_is_least_squares_under_equal_correlation(seed, pairs, tested):
    from statsmodels.regression.linear_model import GLS

    differences = np.random.default_rng(seed).normal(0.5, 1, pairs)
    correlation = np.where(np.eye(pairs), 1, tested)
    expected = GLS(differences, np.ones(pairs), sigma=correlation).fit()
    found = statistics.paired_difference(differences, Dependence(tested / (1 - tested)))
    assert found.p == pytest.approx(expected.pvalues[0])
    assert [found.low, found.high] == pytest.approx(expected.conf_int()[0])


def test_a_constant_lead_of_one_test_row_is_no_evidence():
    found = statistics.paired_difference(np.full(10, 1 / 200), Dependence(), step=1 / 200)
    assert found.p > 0.3
    assert found.low < 0 < found.high


def test_on_one_split_the_jackknife_gives_the_standard_error_of_the_rows():
    rows = np.random.default_rng(0).normal(0.3, 1, 10)
    left_out = np.tile((rows.sum() - rows) / 9, (10, 1))
    found = statistics.paired_difference(np.full(10, rows.mean()), Dependence(), 0, left_out)
    assert found.p == pytest.approx(stats.ttest_1samp(rows, 0).pvalue)


def test_one_pair_has_a_mean_but_no_test():
    found = statistics.paired_difference(np.array([np.nan, 2.0]), Dependence())
    assert (found.mean, found.pairs) == (2, 1)
    assert np.isnan([found.low, found.high, found.p]).all()


def test_holm_agrees_with_statsmodels_and_passes_over_gaps():
    p_values = np.append(np.random.default_rng(0).random(20) ** 4, [0.003, 0.003, 0, 1])
    tests = {at: Difference(0, 0, 0, p, 2) for at, p in enumerate([np.nan, *p_values])}
    gap, *adjusted = (test.p for test in statistics.holm(tests).values())
    assert np.isnan(gap)
    assert adjusted == pytest.approx(multipletests(p_values, method="holm")[1])


@given(st.integers(0, 25), st.integers(0, 25))
def test_success_intervals_agree_with_scipy(successes, failures):
    trials = max(successes + failures, 1)
    expected = stats.binomtest(successes, trials).proportion_ci()
    assert statistics.success_interval(successes, trials) == pytest.approx(tuple(expected))


@given(seeds, st.integers(6, 25))
def test_wilcoxons_test_is_scipys_and_its_interval_ends_where_the_test_turns(seed, count):
    leads = np.random.default_rng(seed).normal(0.5, 1, count)
    found = statistics.signed_rank_test(leads)
    assert found.p == pytest.approx(stats.wilcoxon(leads, method="exact").pvalue)
    outside, inside = (stats.wilcoxon(leads - found.low + x).pvalue for x in (1e-9, -1e-9))
    assert outside <= 0.05 < inside


def test_it_takes_six_straight_wins():
    assert statistics.fewest_problems() == 6
    assert [statistics.signed_rank_test(np.ones(n)).p < 0.05 for n in (5, 6)] == [False, True]
