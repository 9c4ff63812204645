"""Two-way analysis of variance without replication."""

from typing import Any

from numpy.typing import ArrayLike

from foldwise._two_way.analysis_of_variance import AnovaResult, anova_of
from foldwise._two_way.blocks import read_blocks
from foldwise._utils.checks import check_alpha


def two_way_anova(
    scores: Any,
    *,
    n_train: ArrayLike | None = None,
    n_test: ArrayLike | None = None,
    independent: bool = False,
    alpha: float = 0.05,
) -> AnovaResult:
    """Test whether any of several models differ, given scores on the same blocks.

    Parameters
    ----------
    scores : array-like, data frame or dict of columns, of shape (n_blocks, n_models)
        A row per block (a split, a query or a data set) and a column per model.
    n_train, n_test : int or array-like of shape (n_blocks,), optional
        The fold sizes, if the blocks are splits of one data set.
    independent : bool, default=False
        Pass True instead of the sizes if the blocks share no data.
    alpha : float, default=0.05
        Sets the level of the margin of error.

    Returns
    -------
    AnovaResult
        The table, the means and the margin of error.

    See Also
    --------
    paired_tukey_hsd : Which of the models differ.

    Notes
    -----
    With n blocks and residual variance V, a model's mean has variance ``V * c``, where
    ``c = 1 / n`` for independent blocks [1]_ and ``c = 1 / n + r_bar`` for overlapping
    splits. The models' F is divided by ``n * c``, so for two models it is the square
    of the corrected t. The test assumes that all pairs of models vary alike;
    `paired_tukey_hsd` checks that.

    References
    ----------
    .. [1] T. Sakai, "Laboratory Experiments in Information Retrieval", Springer, 2018.

    Examples
    --------
    >>> from foldwise import two_way_anova
    >>> scores = {"a": [7, 3, 2, 6], "b": [5, 1, 0, 2], "c": [0, 0, 2, 1]}
    >>> two_way_anova(scores, independent=True)
    The differences between the 3 models are too close to call (p = 0.057).
    <BLANKLINE>
    source    sum of squares  df  variance      F      p
    models             29.17   2     14.58  4.817  0.057
    blocks             15.58   3     5.194  1.716  0.262
    residual           18.17   6     3.028
    <BLANKLINE>
    Two-way ANOVA of 3 models on 4 independent blocks.
    """
    alpha = check_alpha(alpha)
    sheet, r_bar = read_blocks(scores, n_train, n_test, independent)
    return anova_of(sheet, r_bar, alpha)
