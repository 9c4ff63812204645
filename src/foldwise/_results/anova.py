"""Two-way analysis of variance without replication."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from foldwise._readers.scores import NamedScores, overlap_ratio, read_blocks
from foldwise._report import methods, numbers
from foldwise._report.formats import text
from foldwise._report.table import Column, Table
from foldwise._stats.ttest import critical_value, variance_factor
from foldwise._stats.two_way import f_test, fit_two_way
from foldwise._utils.checks import check_alpha
from foldwise._utils.immutable import read_only
from foldwise._utils.typing import Floats
from foldwise._utils.warnings import warn
from foldwise._utils.wording import constant_difference


@dataclass(frozen=True)
class AnovaRow:
    """One source of variation in an `AnovaResult`.

    Attributes
    ----------
    sum_of_squares, df, variance : float, int, float
        The variance is the sum of squares divided by its degrees of freedom.
    f_stat, p_value : float or None
        The F test of this source. None for the residual.

    Examples
    --------
    >>> from foldwise import two_way_anova
    >>> row = two_way_anova([[1, 3], [2, 6], [3, 6]], independent=True).models
    >>> row.df, round(row.f_stat, 1)
    (1, 27.0)
    """

    sum_of_squares: float
    df: int
    variance: float
    f_stat: float | None = None
    p_value: float | None = None


@dataclass(frozen=True, eq=False, repr=False)
class AnovaResult:
    """The result of `two_way_anova`. It prints as a table.

    Attributes
    ----------
    names : tuple of str
        The models, in the order of the columns.
    n_models, n_blocks : int
        The shape of the scores.
    model_means, block_means : ndarray
        The mean score of each model and of each block.
    residual_variance : float
        The variance that neither the models nor the blocks explain.
    margin_of_error : float
        The half-width of a ``1 - alpha`` interval around a model's mean, from the
        residual variance. It takes the blocks as fixed, so it serves to compare the
        models and does not bound a model's score on new data.
    models, blocks, residual : AnovaRow
        The rows of the table. Only the models' F is corrected for overlap.
    alpha, r_bar : float
        The significance level, and the mean of ``n_test / n_train`` (0 for
        independent blocks).

    Examples
    --------
    >>> from foldwise import two_way_anova
    >>> result = two_way_anova({"a": [1, 2, 3], "b": [3, 6, 6]}, independent=True)
    >>> result.model_means
    array([2., 5.])
    """

    names: tuple[str, ...]
    n_models: int
    n_blocks: int
    model_means: Floats
    block_means: Floats
    residual_variance: float
    margin_of_error: float
    models: AnovaRow
    blocks: AnovaRow
    residual: AnovaRow
    alpha: float
    r_bar: float

    def __repr__(self) -> str:
        rows, tested = (
            (self.models, self.blocks, self.residual),
            (self.models, self.blocks),
        )
        f_stats = [f"{row.f_stat:.4g}" for row in tested]
        p_values = [numbers.p_value(row.p_value or 0, self.alpha) for row in tested]
        columns = [
            Column("source", ["models", "blocks", "residual"], False),
            Column("sum of squares", [f"{row.sum_of_squares:.4g}" for row in rows]),
            Column("df", [str(row.df) for row in rows]),
            Column("variance", [f"{row.variance:.4g}" for row in rows]),
            Column("F", [*f_stats, ""]),
            Column("p", [*p_values, ""]),
        ]
        caption = (
            f"The {numbers.level(self.alpha)} margin of error of a model's mean is "
            f"{self.margin_of_error:.3g}."
        )
        subject = methods.blocks(self.n_models, self.n_blocks, self.r_bar)
        return text.render([f"Two-way ANOVA of {subject}", Table(columns, caption)])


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
    Two-way ANOVA of 3 models on 4 independent blocks
    <BLANKLINE>
    source    sum of squares  df  variance      F      p
    --------  --------------  --  --------  -----  -----
    models             29.17   2     14.58  4.817  0.057
    blocks             15.58   3     5.194  1.716  0.262
    residual           18.17   6     3.028
    <BLANKLINE>
    The 95% margin of error of a model's mean is 2.13.
    """
    alpha = check_alpha(alpha)
    table = read_blocks(scores)
    r_bar = overlap_ratio(n_train, n_test, independent, table.scores.shape[1])
    return anova(table, r_bar, alpha)


def anova(table: NamedScores, r_bar: float, alpha: float) -> AnovaResult:
    """Analyse scores that have been checked."""
    k, n = table.scores.shape
    fit = fit_two_way(table.scores, table.eps)
    if fit.is_degenerate:
        warn(constant_difference("The models"))
    factor = variance_factor(n, r_bar)

    def row(variance: float, df: int, *test: float) -> AnovaRow:
        variance = variance * fit.unit * fit.unit
        return AnovaRow(variance * df, df, variance, *test)

    def tested(variance: float, df: int, inflation: float) -> AnovaRow:
        return row(
            variance, df, *f_test(variance, fit.variance * inflation, df, fit.df)
        )

    residual = row(fit.variance, fit.df)
    std_error = float(np.sqrt(fit.variance * factor)) * fit.unit
    return AnovaResult(
        names=table.names,
        n_models=k,
        n_blocks=n,
        model_means=read_only(table.scores.mean(axis=1)),
        block_means=read_only(table.scores.mean(axis=0)),
        residual_variance=residual.variance,
        margin_of_error=critical_value(fit.df, alpha, "two-sided") * std_error,
        models=tested(n * float(fit.model_effects.var(ddof=1)), k - 1, n * factor),
        blocks=tested(k * float(fit.block_effects.var(ddof=1)), n - 1, 1),
        residual=residual,
        alpha=alpha,
        r_bar=r_bar,
    )
