"""Against Table 5.1 of Sakai (Corona, 2015), and against the t-test for two models."""

import itertools
import math
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from scipy import stats

from foldwise import ComparisonWarning, paired_tukey_hsd, two_way_anova

from optional import pd
from support import compared, random_scores

TENTHS = {
    "X": "73264407135406531521",
    "Y": "51024305334414211632",
    "Z": "00213312444332221543",
}
SAKAI = {name: [int(digit) / 10 for digit in digits] for name, digits in TENTHS.items()}
TABLE = np.transpose(list(SAKAI.values()))
UPPER = np.triu_indices(3, 1)
SIZES = {"n_train": 80, "n_test": 20}


@pytest.mark.parametrize("scores", [SAKAI, pd.DataFrame(SAKAI), TABLE, TABLE.tolist()])
def test_anova_table(scores):
    result = two_way_anova(scores, independent=True)
    rows = (result.models, result.blocks, result.residual)
    assert [row.sum_of_squares for row in rows] == approx(
        [0.1083, 1.0293, 0.8317], abs=5e-5
    )
    assert [row.variance for row in rows] == approx([0.0542, 0.0542, 0.0219], abs=5e-5)
    assert [row.df for row in rows] == [2, 19, 38]
    assert [row.f_stat for row in rows[:2]] == approx([2.475, 2.475], abs=5e-4)
    assert [row.p_value for row in rows[:2]] == approx([0.098, 0.009], abs=5e-4)
    assert result.margin_of_error == approx(0.0670, abs=5e-5)
    assert (result.n_models, result.n_blocks) == (3, 20)
    assert_allclose(result.model_means, [0.345, 0.27, 0.245])
    assert_allclose(result.block_means, TABLE.mean(axis=1))
    assert "0.098" in str(result)


@pytest.mark.parametrize(
    ("design", "p_values", "factor"),
    [
        ({"independent": True}, [0.2567, 0.0957, 0.8550], 0.05),
        (SIZES, [0.7910, 0.6606, 0.9741], 0.3),
    ],
)
def test_tukey_table(design, p_values, factor):
    result = paired_tukey_hsd(SAKAI, **design)
    assert result.names == ("X", "Y", "Z")
    assert_allclose(result.effect_sizes[UPPER], [0.5070, 0.6760, 0.1690], atol=5e-5)
    assert_allclose(result.p_values[UPPER], p_values, atol=5e-5)
    assert_array_equal(result.effect_sizes, -result.effect_sizes.T)
    assert_array_equal(result.p_values, result.p_values.T)
    assert_array_equal(np.diag(result.p_values), 1)
    reach = stats.studentized_range.isf(0.05, 3, 38) * math.sqrt(0.8317 / 38 * factor)
    assert (result.ci_low[0, 2], result.ci_high[0, 2]) == approx(
        (0.1 - reach, 0.1 + reach), abs=1e-5
    )


def test_randomized_counts_ties_and_is_seeded():
    settings = {"independent": True, "method": "randomized", "n_resamples": 100_000}
    result = paired_tukey_hsd(SAKAI, **settings)
    assert_allclose(result.p_values[UPPER], [0.303, 0.106, 0.892], atol=0.005)
    assert_array_equal(result.p_values, paired_tukey_hsd(SAKAI, **settings).p_values)
    assert (
        result.p_values != paired_tukey_hsd(SAKAI, **settings, random_state=1).p_values
    ).any()
    assert "100,000 shuffles with seed 0" in " ".join(str(result).split())


@pytest.mark.parametrize("alpha", [0.001, 0.05, 0.1, 0.11, 0.3, 0.31, 0.9])
def test_randomized_intervals_agree_with_the_p_values(alpha):
    result = paired_tukey_hsd(
        SAKAI, independent=True, method="randomized", alpha=alpha, n_resamples=999
    )
    assert_array_equal(
        (result.ci_low > 0) | (result.ci_high < 0), result.p_values < alpha
    )


def test_randomized_p_is_never_zero():
    scores = random_scores([0, 1])
    result = paired_tukey_hsd(
        scores, independent=True, method="randomized", n_resamples=99
    )
    assert result.p_values[0, 1] == 0.01


def test_two_models_give_the_corrected_t_test():
    result = compared(random_scores([0.8, 0.81]), alpha=0.1)
    (pair,), anova, tukey = result.pairs, result.anova(), result.tukey()
    assert (anova.models.f_stat, anova.models.p_value) == approx(
        (pair.t_stat**2, pair.p_value)
    )
    assert (tukey.p_values[0, 1], tukey.ci_low[0, 1]) == approx(
        (pair.p_value, pair.ci_low)
    )


def test_no_residual_variance():
    base = np.random.default_rng(0).uniform(size=12)
    same = {"a": base, "b": (base + 0.1) - 0.1}
    anova = two_way_anova(same, **SIZES)
    assert (anova.models.f_stat, anova.models.p_value, anova.residual_variance) == (
        0,
        1,
        0,
    )
    assert_array_equal(paired_tukey_hsd(same, **SIZES).p_values, 1)
    shifted = same | {"c": base + 0.1}
    with pytest.warns(ComparisonWarning, match="same amount"):
        anova = two_way_anova(shifted, **SIZES)
    with pytest.warns(ComparisonWarning, match="same amount"):
        tukey = paired_tukey_hsd(shifted, **SIZES)
    assert (anova.models.f_stat, anova.models.p_value) == (math.inf, 0)
    assert tukey.p_values[UPPER].tolist() == [1, 0, 0]
    assert tukey.effect_sizes[UPPER].tolist() == [0, -math.inf, -math.inf]
    assert "<0.001" in str(anova)
    assert "<0.001" in str(tukey)


@pytest.mark.slow
def test_near_copies_get_their_own_variances_or_else_a_warning():
    unrelated = [random_scores([0] * 6, seed=seed) for seed in range(60)]
    assert sum(compared(scores).tukey().method != "exact" for scores in unrelated) <= 1
    scores = {"other": unrelated[0]["m5"]} | {
        f"copy {i}": 0.95 * unrelated[0]["m0"] + 0.05 * unrelated[0][f"m{i}"]
        for i in range(1, 5)
    }
    with pytest.warns(ComparisonWarning, match="near-copies"):
        assert paired_tukey_hsd(scores, n_train=80, n_test=20).method == "exact"
    result = compared(scores)
    found, q = result.tukey(), stats.studentized_range(5, 29)
    for (i, j), pair in zip(combinations(range(5), 2), result.pairs, strict=True):
        assert found.p_values[i, j] == approx(q.sf(abs(pair.t_stat) * 2**0.5), rel=1e-5)
        reach = found.ci_high[i, j] - pair.difference
        assert reach == approx(4.111 * pair.std_error / 2**0.5, rel=1e-3)
    assert "Games and Howell" in str(found)


def test_a_large_tukey_prints_briefly():
    lines = str(paired_tukey_hsd(random_scores([0] * 100), **SIZES)).splitlines()
    assert len(lines) < 55
    assert max(map(len, lines)) <= 100


BAD_INPUT = [
    ({"independent": False}, "pass both n_train and n_test.*independent=True"),
    ({"independent": False, "n_train": 80}, "pass both n_train and n_test"),
    (SIZES, "not both"),
    ({"scores": [[1, 2], [3, 4], [5]]}, "row 2 has 1"),
    ({"scores": {"a": [1, 2], "b": [1]}}, "1 for 'b'"),
    ({"scores": [[1, 2]]}, "at least two blocks"),
    ({"scores": [[1], [2]]}, "at least two models"),
    ({"scores": []}, "at least two models"),
    ({"scores": [1, 2]}, "two-dimensional"),
    ({"scores": {"a": [1, 2], "b": [1, np.nan]}}, r"\['b'\].*block 1"),
    ({"alpha": 0}, "alpha"),
]


@pytest.mark.parametrize(
    ("function", "change", "message"),
    [
        *(
            (f, *bad)
            for f, bad in itertools.product(
                [two_way_anova, paired_tukey_hsd], BAD_INPUT
            )
        ),
        (paired_tukey_hsd, {"method": "bootstrap"}, "method"),
        (paired_tukey_hsd, {"n_resamples": 0}, "n_resamples"),
        (
            paired_tukey_hsd,
            {"method": "randomized", "independent": False, **SIZES},
            "needs independent",
        ),
    ],
)
def test_bad_input(function, change, message):
    with pytest.raises(ValueError, match=message):
        function(**{"scores": SAKAI, "independent": True} | change)


def test_too_many_shuffles_are_refused():
    with pytest.raises(ValueError, match="n_resamples must be at most 100,000,000"):
        paired_tukey_hsd(
            [[1, 2], [3, 5]], independent=True, method="randomized", n_resamples=10**12
        )


def test_frames_tables_and_the_plot():
    scores = random_scores({"a|b": 0.8, "c": 0.81, "d": 0.9})
    tukey, anova = paired_tukey_hsd(scores, **SIZES), two_way_anova(scores, **SIZES)
    frame = tukey.to_frame()
    assert frame["p_value"].tolist() == tukey.p_values[[0, 0, 1], [1, 2, 2]].tolist()
    assert anova.to_frame()["f_stat"].tolist()[:2] == [
        anova.models.f_stat,
        anova.blocks.f_stat,
    ]
    assert anova.to_frame("means")["mean"].tolist() == anova.model_means.tolist()
    assert r"| a\|b | d |" in tukey.to_markdown()
    assert r"a\textbar{}b" in anova.to_latex("means", label="tab:x")
    assert "<td" in tukey._repr_html_()
    bars = [tuple(line.get_xdata()) for line in tukey.plot().lines[1::2]]
    assert bars == list(zip(frame["ci_low"], frame["ci_high"], strict=True))
