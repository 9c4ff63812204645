import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, stats

from optional import multipletests
from support import compared, random_scores

SCORES = random_scores([0.8, 0.81, 0.815, 0.82, 0.83, 0.8])


def p_values(result):
    return np.array([(pair.p_value, pair.p_adjusted) for pair in result.pairs]).T


@pytest.mark.parametrize("adjust", ["holm", "bonferroni", "fdr_bh"])
def test_agrees_with_statsmodels(adjust):
    raw, adjusted = p_values(compared(SCORES | {"twin": SCORES["m1"]}, adjust=adjust))
    assert_allclose(adjusted, multipletests(raw, method=adjust)[1])


@pytest.mark.parametrize("alternative", ["two-sided", "greater", "less"])
def test_max_t_lies_between_raw_and_holm_in_any_order(alternative):
    scores = SCORES | {"twin": SCORES["m1"]}
    options = {
        "alternative": alternative,
        "reference": None if "two" in alternative else "m1",
    }
    result = compared(scores, adjust="max-t", **options)
    raw, adjusted = p_values(result)
    holm = p_values(result.with_options(adjust="holm"))[1]
    assert (raw <= adjusted).all()
    assert (adjusted <= holm).all()
    assert (adjusted < holm).any()
    assert (np.diff(adjusted[np.argsort(raw)]) >= 0).all()
    assert_allclose(p_values(result.with_options(adjust="none"))[1], raw)
    backwards = compared(dict(reversed(scores.items())), adjust="max-t", **options)
    assert [backwards.pair(p.a, p.b).p_adjusted for p in result.pairs] == list(adjusted)


def test_max_t_for_equally_variable_models_is_the_studentized_range():
    # Orthogonal deviations of equal length give the correlations of Tukey's setting.
    deviations = 0.01 * linalg.hadamard(32)[1:5]
    means = [0, 0.005, 0.01, 0.02]
    scores = {
        str(i): mean + row
        for i, (mean, row) in enumerate(zip(means, deviations, strict=True))
    }
    widest = compared(scores, adjust="max-t").pair("3", "0")
    expected = stats.studentized_range.sf(widest.t_stat * np.sqrt(2), 4, 31)
    assert widest.p_adjusted == pytest.approx(expected, abs=0.006)


def test_max_t_does_not_count_copies_as_tests():
    copies = {f"copy {i}": SCORES["m3"] for i in range(19)}
    result = compared(
        {"other": SCORES["m0"], **copies}, reference="other", adjust="max-t"
    )
    raw, adjusted = p_values(result)
    assert_allclose(adjusted, raw, atol=0.004)
    assert result.pairs[0].significant
    assert not result.with_options(adjust="holm").pairs[0].significant
