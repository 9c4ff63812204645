"""Tukey's honestly significant difference, for models scored on the same blocks."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from foldwise._readers.scores import NamedScores, overlap_ratio, read_blocks
from foldwise._records import check_all_pairs_fit
from foldwise._report import methods, numbers
from foldwise._report.formats import text
from foldwise._report.table import Column, Table
from foldwise._stats import studentized_range, two_way
from foldwise._stats.ttest import ratio_or_limit, variance_factor
from foldwise._utils.checks import check_alpha, check_choice, check_count
from foldwise._utils.immutable import read_only
from foldwise._utils.typing import Floats
from foldwise._utils.warnings import warn
from foldwise._utils.wording import constant_difference

Method = Literal["exact", "randomized"]

_MOST_PAIRS_PRINTED = 45
_UNEQUAL_VARIANCES = (
    "The variances of the pairs' differences are more unequal than chance explains, as "
    "when some models are near-copies. Tukey's test pools them, so it is overconfident "
    "about the noisier pairs.\nRead Comparison.pairs instead, best with "
    "adjust='max-t': it gives each pair its own variance."
)


@dataclass(frozen=True, eq=False, repr=False)
class TukeyResult:
    """The result of `paired_tukey_hsd`. It prints as a table of pairs.

    Entry ``[i, j]`` of each array is about model i minus model j.

    Attributes
    ----------
    names : tuple of str
        The models, in the order of the columns.
    n_models, n_blocks : int
        The shape of the scores.
    differences : ndarray of shape (n_models, n_models)
        The differences of the means.
    effect_sizes : ndarray of shape (n_models, n_models)
        The differences in units of the residual standard deviation.
    p_values : ndarray of shape (n_models, n_models)
        Two-sided p-values that allow for all pairs.
    ci_low, ci_high : ndarray of shape (n_models, n_models)
        Intervals that hold for all pairs at once with confidence ``1 - alpha``.
    alpha, r_bar : float
        The significance level, and the mean of ``n_test / n_train`` (0 for
        independent blocks).
    method : {"exact", "randomized"}
        How the p-values and intervals were found.
    n_resamples, random_state : int or None
        The settings of the randomized method.
    notes : tuple of str
        The text of the warnings that the test raised.

    Examples
    --------
    >>> from foldwise import paired_tukey_hsd
    >>> result = paired_tukey_hsd({"a": [1, 2, 3], "b": [3, 6, 6]}, independent=True)
    >>> result.differences
    array([[ 0., -3.],
           [ 3.,  0.]])
    """

    names: tuple[str, ...]
    n_models: int
    n_blocks: int
    differences: Floats
    effect_sizes: Floats
    p_values: Floats
    ci_low: Floats
    ci_high: Floats
    alpha: float
    r_bar: float
    method: Method
    n_resamples: int | None
    random_state: int | None
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        title = (
            f"Tukey's HSD of {methods.blocks(self.n_models, self.n_blocks, self.r_bar)}"
        )
        if self.method == "randomized":
            title += (
                f", from {self.n_resamples:,} shuffles with seed {self.random_state}"
            )
        notes = map(methods.printed_note, self.notes)
        return text.render([title, self._table(), *notes])

    def _table(self) -> Table:
        a, b = np.triu_indices(self.n_models, 1)
        caption = (
            "Differences are a minus b. P-values and intervals allow for all pairs."
        )
        if len(a) > _MOST_PAIRS_PRINTED:
            caption += f" Shown: the {_MOST_PAIRS_PRINTED} largest of {len(a):,}."
            shown = np.argsort(-np.abs(self.differences[a, b]))[:_MOST_PAIRS_PRINTED]
            a, b = a[shown], b[shown]
        low, high = self.ci_low[a, b].tolist(), self.ci_high[a, b].tolist()
        differences = self.differences[a, b].tolist()
        digits = numbers.Digits.fitting(0, [*differences, (high[0] - low[0]) / 4])
        columns = [
            Column("a", [self.names[i] for i in a], False),
            Column("b", [self.names[j] for j in b], False),
            Column("difference", list(map(digits.signed, differences))),
            Column(
                f"{numbers.level(self.alpha)} interval",
                list(map(digits.interval, low, high)),
            ),
            Column("effect size", [f"{size:+.3g}" for size in self.effect_sizes[a, b]]),
            Column(
                "p",
                [numbers.p_value(p, self.alpha) for p in self.p_values[a, b].tolist()],
            ),
        ]
        return Table(columns, caption)


def paired_tukey_hsd(
    scores: Any,
    *,
    n_train: ArrayLike | None = None,
    n_test: ArrayLike | None = None,
    independent: bool = False,
    alpha: float = 0.05,
    method: Method = "exact",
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
    Tukey's HSD of 3 models on 4 independent blocks
    <BLANKLINE>
    a  b  difference   95% interval  effect size      p
    -  -  ----------  -------------  -----------  -----
    x  y        +2.5   [-1.3, +6.3]        +1.44  0.185
    x  z        +3.8  [-0.03, +7.5]        +2.16  0.051
    y  z        +1.2   [-2.5, +5.0]       +0.718  0.595
    <BLANKLINE>
    Differences are a minus b. P-values and intervals allow for all pairs.
    """
    alpha = check_alpha(alpha)
    check_choice("method", method, get_args(Method))
    n_resamples = check_count("n_resamples", n_resamples, 1)
    if random_state is not None:
        random_state = check_count("random_state", random_state, 0)
    table = read_blocks(scores)
    r_bar = overlap_ratio(n_train, n_test, independent, table.scores.shape[1])
    if method == "exact":
        return tukey(table, r_bar, alpha)
    if not independent:
        raise ValueError(
            "method='randomized' needs independent=True: shuffling cannot allow for "
            "overlapping training sets. Use method='exact' with fold sizes."
        )
    return tukey(table, r_bar, alpha, n_resamples, random_state)


def tukey(
    table: NamedScores,
    r_bar: float,
    alpha: float,
    n_resamples: int | None = None,
    random_state: int | None = None,
) -> TukeyResult:
    """Test scores that have been checked: by shuffling, if `n_resamples` is given."""
    k, n = table.scores.shape
    check_all_pairs_fit(k)
    fit = two_way.fit_two_way(table.scores, table.eps)
    differences = fit.differences()
    upper = np.triu_indices(k, 1)
    gaps = np.abs(differences[upper])
    if n_resamples is None:
        std_error = np.sqrt(fit.variance * variance_factor(n, r_bar))
        tails = studentized_range.sf(ratio_or_limit(gaps, std_error), k, fit.df)
        reach = studentized_range.isf(alpha, k, fit.df) * std_error
    else:
        rng = np.random.default_rng(random_state)
        ranges = two_way.shuffled_ranges(fit, n_resamples, rng)
        tails = two_way.permutation_p_values(ranges, gaps, fit.noise)
        reach = two_way.permutation_critical_range(ranges, alpha) + fit.noise
    p_values = np.ones((k, k))
    p_values[upper] = p_values.T[upper] = tails

    notes = []
    if fit.is_degenerate:
        notes.append(constant_difference("The models"))
    if two_way.has_unequal_pair_variances(fit):
        notes.append(_UNEQUAL_VARIANCES)
    for note in notes:
        warn(note)
    return TukeyResult(
        names=table.names,
        n_models=k,
        n_blocks=n,
        differences=read_only(differences * fit.unit),
        effect_sizes=read_only(ratio_or_limit(differences, np.sqrt(fit.variance))),
        p_values=read_only(p_values),
        ci_low=read_only((differences - reach) * fit.unit),
        ci_high=read_only((differences + reach) * fit.unit),
        alpha=alpha,
        r_bar=r_bar,
        method="exact" if n_resamples is None else "randomized",
        n_resamples=n_resamples,
        random_state=random_state,
        notes=tuple(notes),
    )
