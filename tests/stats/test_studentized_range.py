import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from foldwise._stats import studentized_range


@pytest.mark.slow
@pytest.mark.parametrize("df", [1, 2, 3, 7, 29, 300, 5e4, 1e6])
def test_two_groups_are_a_t_test(df):
    p = np.concatenate([[0.999, 0.9], np.logspace(-0.3, -30, 60)])
    q = studentized_range.isf(p, 2, df)
    exact = special.betainc(df / 2, 0.5, df / (df + q**2 / 2))
    assert_allclose(exact, p, rtol=1e-6)
    assert_allclose(studentized_range.sf(q, 2, df), exact, rtol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("k", [3, 10, 100, 1000])
@pytest.mark.parametrize("df", [2, 38, 3000])
@pytest.mark.filterwarnings("ignore::scipy.integrate.IntegrationWarning")
def test_agrees_with_scipy_outside_the_far_tail(k, df):
    p = np.array([0.95, 0.5, 0.05, 0.002])
    q = studentized_range.isf(p, k, df)
    assert_allclose(stats.studentized_range.sf(q, k, df), p, rtol=1e-6)


@pytest.mark.parametrize("k", [3, 50, 1000])
def test_far_tail_is_the_sum_over_pairs(k):
    q = np.array([17.0, 19.0, 25.0])
    pairs = k * (k - 1) * stats.t.sf(q / np.sqrt(2), 1e6)
    assert_allclose(studentized_range.sf(q, k, 1e6), pairs, rtol=1e-6)


def test_ends_and_shapes():
    assert studentized_range.sf([[0, np.inf]], 3, 10).tolist() == [[1, 0]]
    # The familiar table entry for three groups and ten degrees of freedom.
    assert studentized_range.isf(0.05, 3, 10) == pytest.approx(3.877, abs=1e-3)
