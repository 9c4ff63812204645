"""The corrected t-test for the scores of two models."""

from typing import TypedDict, get_args

import numpy as np
from numpy.typing import ArrayLike

from foldwise._stats.corrected import CorrectedT
from foldwise._stats.inference import critical_value
from foldwise._two_way.blocks import read_two
from foldwise._utils.checks import as_sizes, check_alpha, check_choice, check_finite
from foldwise._utils.messages import constant_difference, warn_of
from foldwise._utils.typing import Alternative


class TTestResult(TypedDict):
    """The type of the plain dict that `corrected_resampled_ttest` returns.

    Attributes
    ----------
    t_stat : float
        The mean difference divided by its corrected standard error.
    df : int
        The number of splits minus one.
    critical_value : float
        The t at which the test starts to reject. Negative for "less".
    p_value : float
        The p-value under the chosen alternative.
    r_bar : float
        The mean over splits of ``n_test / n_train``.
    """

    t_stat: float
    df: int
    critical_value: float
    p_value: float
    r_bar: float


def corrected_resampled_ttest(
    scores_model_a: ArrayLike,
    scores_model_b: ArrayLike,
    n_train_list: ArrayLike,
    n_test_list: ArrayLike,
    alpha: float = 0.05,
    alternative: Alternative = "two-sided",
) -> TTestResult:
    """Test whether two models differ, given their scores on the same splits.

    Parameters
    ----------
    scores_model_a, scores_model_b : array-like of shape (n_splits,)
        One score per split. They are paired by position, unless they are Series
        with the same labels.
    n_train_list, n_test_list : int or array-like of shape (n_splits,)
        The number of training and test rows in each split.
    alpha : float, default=0.05
        The significance level. It affects ``critical_value`` only.
    alternative : {"two-sided", "greater", "less"}, default="two-sided"
        The alternative hypothesis about the mean of a minus b.

    Returns
    -------
    TTestResult
        A dict with ``t_stat``, ``df``, ``critical_value``, ``p_value`` and ``r_bar``.

    Warns
    -----
    ComparisonWarning
        If the difference is the same non-zero number on every split, if Series were
        reordered or had rows labelled like "mean", or if the last scores look like a
        summary of the others. No score is dropped because of its value.

    See Also
    --------
    compare_scores : The same test with intervals and reports, for any number of models.

    Notes
    -----
    Splits of one data set share training rows, so their scores are correlated and a
    plain paired t-test is far too confident. With m differences d, their sample
    standard deviation s, and ``r_bar = mean(n_test / n_train)``, the test of [1]_ is::

        t = mean(d) / (s * sqrt(1 / m + r_bar)),    df = m - 1

    Scores that are identical up to rounding give t = 0 and p = 1. A constant non-zero
    difference gives an infinite t.

    References
    ----------
    .. [1] C. Nadeau and Y. Bengio, "Inference for the Generalization Error", Machine
       Learning 52, 2003. :doi:`10.1023/A:1024068626366`

    Examples
    --------
    >>> from foldwise import corrected_resampled_ttest
    >>> a = [0.81, 0.84, 0.82, 0.85, 0.83]
    >>> b = [0.80, 0.82, 0.79, 0.81, 0.78]
    >>> result = corrected_resampled_ttest(a, b, [80] * 5, [20] * 5)
    >>> round(result["t_stat"], 4), result["df"], round(result["p_value"], 4)
    (2.8284, 4, 0.0474)
    """
    alpha = check_alpha(alpha)
    check_choice("alternative", alternative, get_args(Alternative))
    sheet = read_two(
        ("scores_model_a", scores_model_a), ("scores_model_b", scores_model_b)
    )
    scores = sheet.only("scores")
    for name, row in zip(sheet.names, scores, strict=True):
        check_finite(name, row)
    n_train = as_sizes("n_train_list", sheet.sizes(n_train_list), scores.shape[1])
    ratios = (
        as_sizes("n_test_list", sheet.sizes(n_test_list), scores.shape[1]) / n_train
    )

    test = CorrectedT(scores, ratios, sheet.eps).differences(
        np.array([0]), np.array([1])
    )
    # A plain dict has no place for notes.
    warn_of(sheet.notes)
    if test.is_constant.item():
        warn_of([constant_difference("The two models")])
    return {
        "t_stat": test.statistic().item(),
        "df": test.df,
        "critical_value": float(critical_value(test.df, alpha, alternative)),
        "p_value": test.p_value(alternative).item(),
        "r_bar": float(ratios.mean()),
    }
