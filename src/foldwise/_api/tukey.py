"""Tukey's honestly significant difference, for models scored on the same blocks."""

from typing import Any, Literal

from numpy.typing import ArrayLike

from foldwise._two_way.blocks import read_blocks
from foldwise._two_way.tukey_hsd import TukeyResult, tukey_of
from foldwise._utils.checks import check_alpha, check_choice, check_count, check_seed

MOST_RESAMPLES = 10**8


def paired_tukey_hsd(
    scores: Any,
    *,
    n_train: ArrayLike | None = None,
    n_test: ArrayLike | None = None,
    independent: bool = False,
    alpha: float = 0.05,
    method: Literal["exact", "randomized"] = "exact",
    n_resamples: int = 10_000,
    random_state: int | None = 0,
) -> TukeyResult:
    """Test all pairs of models at once, given scores on the same blocks.

    Parameters
    ----------
    scores : array-like, data frame or dict of columns, of shape (n_blocks, n_models)
        A row per block (a split, a query or a data set) and a column per model, for
        up to 2,000 models.
    n_train, n_test : int or array-like of shape (n_blocks,), optional
        The fold sizes, if the blocks are splits of one data set.
    independent : bool, default=False
        Pass True instead of the sizes if the blocks share no data.
    alpha : float, default=0.05
        Sets the level of the intervals.
    method : {"exact", "randomized"}, default="exact"
        "exact" uses the studentized range. "randomized" shuffles each block's scores
        among the models; it assumes no normality, but needs ``independent=True``.
    n_resamples : int, default=10_000
        The number of shuffles. No p-value is below ``1 / (n_resamples + 1)``.
    random_state : int or None, default=0
        Seeds the shuffles.

    Returns
    -------
    TukeyResult
        Differences, effect sizes, p-values and simultaneous intervals.

    Warns
    -----
    ComparisonWarning
        If the pairs' variances are too unequal to pool, or if the models differ by
        the same amount in every block.

    See Also
    --------
    compare_scores : Tests that give each pair its own variance.

    Notes
    -----
    With n blocks and residual variance V, ``abs(mean_i - mean_j) / sqrt(V * c)`` is
    referred to the studentized range, where ``c = 1 / n`` for independent blocks [1]_
    and ``c = 1 / n + r_bar`` for overlapping splits. For two models this is the
    corrected t-test.

    References
    ----------
    .. [1] T. Sakai, "Laboratory Experiments in Information Retrieval", Springer, 2018.

    Examples
    --------
    >>> from foldwise import paired_tukey_hsd
    >>> scores = {"x": [7, 3, 2, 6], "y": [5, 1, 0, 2], "z": [0, 0, 2, 1]}
    >>> paired_tukey_hsd(scores, independent=True)
    0 of 3 pairs of models differ significantly. The models are too close to call.
    <BLANKLINE>
    a  b  a minus b (95% interval)      p  verdict on a
    x  y       +2.5 (-1.3 to +6.3)  0.185  undecided
    x  z       +3.8 (-0.0 to +7.5)  0.051  undecided
    y  z       +1.2 (-2.5 to +5.0)  0.595  undecided
    <BLANKLINE>
    Tukey's HSD of 3 models on 4 independent blocks.
    """
    alpha = check_alpha(alpha)
    check_choice("method", method, ["exact", "randomized"])
    n_resamples = check_count("n_resamples", n_resamples, 1, MOST_RESAMPLES)
    random_state = check_seed(random_state)
    sheet, r_bar = read_blocks(scores, n_train, n_test, independent)
    if method == "exact":
        return tukey_of(sheet, r_bar, alpha)
    if not independent:
        raise ValueError(
            "method='randomized' needs independent=True: shuffling cannot allow for "
            "overlapping training sets. Use method='exact' with fold sizes."
        )
    return tukey_of(sheet, r_bar, alpha, n_resamples, random_state)
