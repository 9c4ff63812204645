"""The result of Tukey's test."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from foldwise._display.canvas import Canvas
from foldwise._display.reportable import Reportable
from foldwise._display.table import Page, Table
from foldwise._records.options import check_all_pairs_fit
from foldwise._score_tables.sheet import ScoreSheet
from foldwise._stats import studentized_range
from foldwise._stats.corrected import variance_factor
from foldwise._stats.inference import Inference
from foldwise._stats.rounding import ratio_or_limit
from foldwise._two_way import additive_model as two_way
from foldwise._two_way import two_way as report
from foldwise._two_way.plot import tukey_plot
from foldwise._utils.checks import check_flag
from foldwise._utils.immutable import Record, read_only
from foldwise._utils.notes import Note, constant_difference, warn_of
from foldwise._utils.typing import Floats, TukeyMethod

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_UNEQUAL_VARIANCES = Note(
    "caution",
    "The variances of the pairs' differences are more unequal than chance explains, as "
    "when some models are near-copies. Tukey's test pools them, so it is overconfident "
    "about the noisier pairs.",
    "Use compare_scores, whose pairs and tukey() give each pair its own variance.",
)


@dataclass(frozen=True, eq=False, repr=False)
class TukeyResult(Reportable, Record):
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
    method : {"exact", "randomized", "games-howell", "by-row"}
        How the p-values and intervals were found. The last two give each pair its own
        variance, and come from `Comparison.tukey` only.
    n_resamples, random_state : int or None
        The settings of the randomized method.
    notes : tuple of str
        What was set aside in reading the scores, and any warnings.
    uses_rows : bool
        Whether the by-row test's variance widened or replaced that of the splits.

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
    method: TukeyMethod
    n_resamples: int | None
    random_state: int | None
    notes: tuple[str, ...]
    uses_rows: bool = False

    _KINDS = ("pairs",)

    def _page(self) -> Page:
        return report.tukey_page(self)

    def _table(self, kind: str) -> Table:
        return report.tukey_table(self)

    def _columns(self, kind: str) -> Mapping[str, Any]:
        a, b = np.triu_indices(self.n_models, 1)
        names = np.array(self.names, dtype=object)
        return {
            "a": names[a],
            "b": names[b],
            "difference": self.differences[a, b],
            "ci_low": self.ci_low[a, b],
            "ci_high": self.ci_high[a, b],
            "effect_size": self.effect_sizes[a, b],
            "p_value": self.p_values[a, b],
            "significant": self.p_values[a, b] < self.alpha,
        }

    def plot(self, ax: "Axes | None" = None, *, caption: bool = True) -> "Axes":
        """Draw each pair's difference with its interval, for up to 30 pairs.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default a new figure of a fitting size is made.
        caption : bool, default=True
            Whether to state the method below the plot.
        """
        return tukey_plot(self, Canvas(ax, check_flag("caption", caption)))


def tukey_of(
    sheet: ScoreSheet,
    r_bar: float,
    alpha: float,
    n_resamples: int | None = None,
    random_state: int | None = None,
    may_unpool: bool = False,
) -> TukeyResult:
    """Return the test of all pairs, by shuffling if `n_resamples` is given.

    With `may_unpool`, pairs whose variances differ each get their own.
    """
    scores = sheet.only("scores")
    k, n = scores.shape
    check_all_pairs_fit(k)
    fit = two_way.fit_two_way(scores, sheet.eps)
    differences = fit.differences()
    upper = np.triu_indices(k, 1)
    gaps = np.abs(differences[upper])
    are_unequal = two_way.has_unequal_pair_variances(fit)
    method: TukeyMethod = "games-howell" if may_unpool and are_unequal else "exact"
    if n_resamples is None:
        variances, df = np.full((k, k), fit.variance), fit.df
        if method == "games-howell":
            variances, df = fit.pair_variances() / 2, n - 1
        std_errors = np.sqrt(variances * variance_factor(n, r_bar))
        tails = studentized_range.sf(ratio_or_limit(gaps, std_errors[upper]), k, df)
        reach: Any = studentized_range.isf(alpha, k, df) * std_errors
    else:
        method, rng = "randomized", np.random.default_rng(random_state)
        ranges = two_way.shuffled_ranges(fit, n_resamples, rng)
        tails = two_way.permutation_p_values(ranges, gaps, fit.noise)
        reach = two_way.permutation_critical_range(ranges, alpha) + fit.noise
    p_values = np.ones((k, k))
    p_values[upper] = p_values.T[upper] = tails

    notes = []
    if fit.is_degenerate:
        notes.append(constant_difference("The models"))
    if are_unequal and not may_unpool:
        notes.append(_UNEQUAL_VARIANCES)
    return TukeyResult(
        names=sheet.names,
        n_models=k,
        n_blocks=n,
        differences=read_only(differences * fit.unit),
        effect_sizes=read_only(ratio_or_limit(differences, np.sqrt(fit.variance))),
        p_values=read_only(p_values),
        ci_low=read_only((differences - reach) * fit.unit),
        ci_high=read_only((differences + reach) * fit.unit),
        alpha=alpha,
        r_bar=r_bar,
        method=method,
        n_resamples=n_resamples,
        random_state=random_state,
        notes=tuple(map(str, (*sheet.notes, *warn_of(notes)))),
    )


def with_rows(found: TukeyResult, inference: Inference) -> TukeyResult:
    """Widen Tukey's test by the rows, or use them alone, as `inference` does."""
    k, (a, b) = found.n_models, np.triu_indices(found.n_models, 1)
    tests = inference.differences(a, b).each[-1]
    df = (inference.description.widened_by or inference.description).df
    # The studentized range of two means is sqrt(2) times their t statistic.
    critical = studentized_range.isf(found.alpha, k, df) / np.sqrt(2)
    p_values, low = np.ones((k, k)), np.zeros((k, k))
    p_values[a, b] = studentized_range.sf(np.sqrt(2) * abs(tests.statistic()), k, df)
    p_values[b, a] = p_values[a, b]
    low[a, b], low[b, a] = tests.limit(critical), -tests.limit(-critical)
    if inference.description.widened_by is None:
        found = replace(found, method="by-row")
    else:
        p_values = np.maximum(p_values, found.p_values)
        low = np.minimum(low, found.ci_low)
    # Subtracting from 0, unlike negating, keeps -0.0 off the diagonal.
    p_values, low, high = map(read_only, (p_values, low, 0 - low.T))
    return replace(found, p_values=p_values, ci_low=low, ci_high=high, uses_rows=True)
