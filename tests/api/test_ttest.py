import math

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from foldwise import ComparisonWarning, compare_scores, corrected_resampled_ttest

from optional import pd

STEPS = [0.01, 0.02, 0.03, 0.04, 0.05]
UNEVEN = {
    "scores_model_a": [2.1, 2.6, 1.9, 2.4, 2.8, 2.2],
    "scores_model_b": [2.4, 2.7, 2.3, 2.3, 3.2, 2.5],
    "n_train_list": [90, 70, 85, 60, 95, 80],
    "n_test_list": [10, 30, 15, 40, 5, 20],
}
NOISY = np.random.default_rng(0).uniform(0.6, 0.9, 30)


@pytest.mark.parametrize("rows", [100, 1000])
@pytest.mark.parametrize(
    ("alternative", "critical", "p"),
    [
        ("two-sided", 2.7764, 0.0474),
        ("greater", 2.1318, 0.0237),
        ("less", -2.1318, 0.9763),
    ],
)
def test_equal_folds(rows, alternative, critical, p):
    result = corrected_resampled_ttest(
        STEPS, [0] * 5, [0.8 * rows] * 5, [0.2 * rows] * 5, alternative=alternative
    )
    expected = {"t_stat": 2.8284, "df": 4, "critical_value": critical, "p_value": p}
    assert result == approx({**expected, "r_bar": 0.25}, abs=5e-5)


@pytest.mark.parametrize(
    "container", [list, np.array, lambda v: pd.Series(v, index=list("fedcba"))]
)
def test_uneven_folds_in_any_container(container):
    arguments = {name: container(values) for name, values in UNEVEN.items()}
    result = corrected_resampled_ttest(**arguments)
    assert type(result) is dict
    assert [type(v) for v in result.values()] == [float, int, float, float, float]
    assert (
        result["r_bar"],
        result["t_stat"],
        result["df"],
        result["p_value"],
    ) == approx((0.280909, -1.773681, 5, 0.136300), abs=1e-6)
    less = corrected_resampled_ttest(**arguments, alternative="less")
    assert (less["p_value"], less["critical_value"]) == approx(
        (0.068150, -2.015048), abs=1e-6
    )


@pytest.mark.parametrize("alternative", ["two-sided", "greater", "less"])
def test_becomes_the_paired_t_test_without_overlap(alternative):
    a, b = np.random.default_rng(1).normal(size=(2, 12))
    ours = corrected_resampled_ttest(a, b, 1e15, 1, alternative=alternative)
    theirs = stats.ttest_rel(a, b, alternative=alternative)
    assert (ours["t_stat"], ours["p_value"]) == approx(
        (theirs.statistic, theirs.pvalue)
    )


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    ("shift", "alternative", "p"),
    [
        (0.1, "two-sided", 0),
        (-0.1, "two-sided", 0),
        (0.1, "greater", 0),
        (-0.1, "greater", 1),
        (0.1, "less", 1),
        (-0.1, "less", 0),
    ],
)
def test_constant_difference(dtype, shift, alternative, p):
    b = (NOISY * 1.5).astype(dtype)
    with pytest.warns(ComparisonWarning, match="same amount") as caught:
        result = corrected_resampled_ttest(
            b + shift, b, 80, 20, alternative=alternative
        )
    assert (result["t_stat"], result["p_value"]) == (math.copysign(math.inf, shift), p)
    assert caught[0].filename == __file__


@pytest.mark.parametrize("alternative", ["two-sided", "greater", "less"])
@pytest.mark.parametrize("b", [NOISY, NOISY.astype(np.float32), np.zeros(5)])
def test_scores_identical_up_to_rounding(b, alternative):
    result = corrected_resampled_ttest(
        (b + 0.7) - 0.7, b, 80, 20, alternative=alternative
    )
    assert (result["t_stat"], result["p_value"]) == (0, 1)


@pytest.mark.parametrize("unit", [1e-200, 1e-12, 1e200])
def test_the_unit_does_not_matter(unit):
    result = corrected_resampled_ttest(np.multiply(STEPS, unit), [0] * 5, 80, 20)
    assert result["t_stat"] == approx(math.sqrt(8))


def test_tiny_p_values_survive():
    # With two splits t is Cauchy, whose two-sided tail is 2 / (pi t) for large t.
    result = corrected_resampled_ttest([1, 1 + 2**-40], [0, 0], 2, 1)
    assert result["p_value"] == approx(
        2 / (math.pi * result["t_stat"]), rel=1e-9, abs=0
    )
    assert (
        0 < corrected_resampled_ttest(NOISY + 5, NOISY / 2, 80, 20)["p_value"] < 1e-40
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"scores_model_b": [1, 2]}, "same length"),
        ({"n_test_list": [10, 20]}, "n_test_list.*same length"),
        ({"scores_model_a": [1], "scores_model_b": [2]}, "at least two splits"),
        ({"scores_model_a": [1, 2, np.nan, 4, 5, 6]}, "scores_model_a.*NaN.*split 2"),
        ({"scores_model_b": [np.inf] * 6}, "scores_model_b.*infinite"),
        ({"scores_model_b": np.ma.masked_less(range(6), 1)}, "scores_model_b.*NaN"),
        ({"scores_model_a": [[1] * 6]}, "one-dimensional"),
        ({"scores_model_a": list("abcdef")}, "scores_model_a must hold real numbers"),
        ({"n_train_list": [0] * 6}, "n_train_list.*positive"),
        ({"n_test_list": -1}, "n_test_list.*positive"),
        ({"n_test_list": None}, "n_test_list.*positive"),
        *(({"alpha": alpha}, "alpha") for alpha in (0, 1, np.nan, "0.05")),
        ({"alternative": "larger"}, "alternative must be one of"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(ValueError, match=message):
        corrected_resampled_ttest(**UNEVEN | change)


def published_p_value(a, b, r_bar=0.25):
    d = np.subtract(a, b)
    t = d.mean() / (d.std(ddof=1) * math.sqrt(1 / len(d) + r_bar))
    return 2 * stats.t.sf(abs(t), len(d) - 1)


@pytest.mark.filterwarnings("ignore:The last (row|two rows) ")
def test_short_lists_of_coarse_scores_get_the_published_formula():
    rng = np.random.default_rng(0)
    for _ in range(600):
        hits = rng.integers(2, 6, (2, rng.integers(4, 8)))
        hits[:, -1] = rng.integers(0, 3, 2)  # A low last score can pass for a spread.
        if np.ptp(hits[0] - hits[1]):
            a, b = (hits / rng.choice([10, 100])).tolist()
            result = corrected_resampled_ttest(a, b, 80, 20)
            assert result["df"] == len(a) - 1
            assert result["p_value"] == approx(published_p_value(a, b))


def test_real_splits_that_resemble_a_mean_and_a_spread_are_kept():
    a, b = [0.03, 0.04, 0.02, 0.03, 0], [0.05, 0.05, 0.02, 0.04, 0.01]
    result = corrected_resampled_ttest(a, b, [80] * 5, [20] * 5)
    assert (result["df"], result["p_value"]) == (4, approx(0.103, abs=5e-4))
    folds = [f"fold {i}" for i in range(5)]
    wide = {"a": a, "b": b}
    long = {"model": ["a"] * 5 + ["b"] * 5, "fold": folds * 2, "score": a + b}
    for table in (wide, wide | {"fold": folds}, long):
        (pair,) = compare_scores(table, n_train=80, n_test=20).pairs
        assert (pair.df, pair.p_value) == (4, result["p_value"])
