"""Tukey's test of all the pairs: its result and its reports."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from foldwise._display import canvas
from foldwise._display.canvas import Bar, Canvas
from foldwise._display.cells import Column, Digits, Page, Table, p_statement, p_text
from foldwise._records.arguments import check_all_pairs_fit
from foldwise._report import methods
from foldwise._report.base import Reportable
from foldwise._report.printout import MOST_ROWS
from foldwise._score_tables.assemble import ScoreSheet
from foldwise._stats import studentized_range
from foldwise._stats.arithmetic import ratio_or_limit
from foldwise._stats.corrected import variance_factor
from foldwise._stats.inference import Inference
from foldwise._two_way import additive_model
from foldwise._two_way.blocks import about_blocks, blocks_of
from foldwise._utils.immutable import Record, read_only
from foldwise._utils.messages import Note, constant_difference, warn_of
from foldwise._utils.typing import Bools, Floats, Ints, TukeyMethod
from foldwise._verdict.analysis import Analysis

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
        a, b, remark = _largest_pairs(self, MOST_ROWS)
        differ = self._is_significant[np.triu_indices(self.n_models, 1)]
        n_differing, n_pairs = int(differ.sum()), len(differ)
        verb = "differs" if n_differing == 1 else "differ"
        answer = f"{n_differing:,} of {n_pairs:,} pairs of models {verb} significantly."
        if n_pairs == 1:
            claim = "differ significantly" if n_differing else "are too close to call"
            answer = f"The two models {claim}."
        elif n_differing < n_pairs:
            answer += (
                f" The {'rest' if n_differing else 'models'} are too close to call."
            )
        table = Table(_pair_columns(self, a, b), remark)
        return Page([answer], table, [_title(self)], [*map(Note.from_text, self.notes)])

    def _table(self, kind: str) -> Table:
        a, b = np.triu_indices(self.n_models, 1)
        columns, sizes = _pair_columns(self, a, b), self.effect_sizes[a, b]
        columns.insert(3, Column("effect size", [f"{size:+.3g}" for size in sizes]))
        caption = "P-values and intervals allow for all pairs."
        findings = methods.findings_of(self.notes)
        return Table(columns, methods.sentences(_title(self), caption, *findings))

    @property
    def _is_significant(self) -> Bools:
        return self.p_values < self.alpha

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
            "significant": self._is_significant[a, b],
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
        return _plot(self, Canvas(ax, caption))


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
    fit = additive_model.fit_two_way(scores, sheet.eps)
    differences = fit.differences()
    upper = np.triu_indices(k, 1)
    gaps = np.abs(differences[upper])
    are_unequal = additive_model.has_unequal_pair_variances(fit)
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
        ranges = additive_model.shuffled_ranges(fit, n_resamples, rng)
        tails = additive_model.permutation_p_values(ranges, gaps, fit.noise)
        reach = additive_model.permutation_critical_range(ranges, alpha) + fit.noise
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


def _with_rows(result: TukeyResult, inference: Inference) -> TukeyResult:
    """Widen Tukey's test by the rows, or use them alone, as `inference` does."""
    k, (a, b) = result.n_models, np.triu_indices(result.n_models, 1)
    tests = inference.differences(a, b).each[-1]
    df = (inference.description.widened_by or inference.description).df
    # The studentized range of two means is sqrt(2) times their t statistic.
    critical = studentized_range.isf(result.alpha, k, df) / np.sqrt(2)
    p_values, low = np.ones((k, k)), np.zeros((k, k))
    p_values[a, b] = studentized_range.sf(np.sqrt(2) * abs(tests.statistic()), k, df)
    p_values[b, a] = p_values[a, b]
    low[a, b], low[b, a] = tests.limit(critical), -tests.limit(-critical)
    if inference.description.widened_by is None:
        result = replace(result, method="by-row")
    else:
        p_values = np.maximum(p_values, result.p_values)
        low = np.minimum(low, result.ci_low)
    # Subtracting from 0, unlike negating, keeps -0.0 off the diagonal.
    p_values, low, high = map(read_only, (p_values, low, 0 - low.T))
    return replace(result, p_values=p_values, ci_low=low, ci_high=high, uses_rows=True)


_OTHER_ADJUSTMENT = Note(
    "caution",
    "Tukey's test allows for the pairs in its own way, and on some pair it does not "
    "reach the comparison's verdict.",
    "Report the test that you chose before you looked. By default, that is pairs.",
)


def tukey_of_comparison(analysis: Analysis) -> TukeyResult:
    """Return Tukey's test of a comparison's scores, with any variance of its rows."""
    sheet, r_bar = blocks_of(analysis, "tukey"), analysis.sample.design.r_bar
    result = tukey_of(sheet, r_bar, analysis.options.alpha, may_unpool=True)
    if analysis.uses_rows:
        result = _with_rows(result, analysis.inference)
    tests = analysis.pair_tests
    claims = result._is_significant[tests.layout.a, tests.layout.b]
    if (claims != tests.columns["significant"]).any():
        result = replace(result, notes=(*result.notes, str(_OTHER_ADJUSTMENT)))
    return result


def _title(result: TukeyResult) -> str:
    """Return a sentence on the test and on what it was applied to."""
    text = "Tukey's HSD of " + about_blocks(
        result.n_models, result.n_blocks, result.r_bar
    )
    if result.method == "by-row":
        return f"{text}, with each pair's variance taken from the rows."
    if result.method == "games-howell":
        text += ", with each pair's own variance as in Games and Howell's test"
    if result.method == "randomized":
        text += (
            f", from {result.n_resamples:,} shuffles with seed {result.random_state}"
        )
    return text + (
        ", and widened by the variance of the rows." if result.uses_rows else "."
    )


def _largest_pairs(result: TukeyResult, most: int) -> tuple[Ints, Ints, str]:
    """Return all pairs, or the largest of too many with a sentence that says so."""
    a, b = np.triu_indices(result.n_models, 1)
    if len(a) <= most:
        return a, b, ""
    shown = np.argsort(-np.abs(result.differences[a, b]))[:most]
    return a[shown], b[shown], f"Shown: the {most} largest of {len(a):,}."


def _pair_columns(result: TukeyResult, a: Ints, b: Ints) -> list[Column]:
    low, high = result.ci_low[a, b].tolist(), result.ci_high[a, b].tolist()
    differences, p_values = result.differences[a, b], result.p_values[a, b]
    digits = Digits.fitting(0, [*differences, (high[0] - low[0]) / 4])
    estimates = list(map(digits.estimate, differences.tolist(), low, high))
    # A table of scores does not say which direction is the better one.
    sides = np.where(differences > 0, "higher", "lower")
    words = np.where(result._is_significant[a, b], sides, "undecided")
    return [
        Column("a", [result.names[i] for i in a], False),
        Column("b", [result.names[j] for j in b], False),
        Column(f"a minus b ({methods.interval_name(result.alpha)})", estimates),
        Column("p", [p_text(p, result.alpha) for p in p_values.tolist()]),
        Column("verdict on a", words.tolist(), False, is_verdict=True),
    ]


def _plot(result: TukeyResult, on: Canvas) -> "Axes":
    """Draw a row for each pair of models, a minus b."""
    a, b, remark = _largest_pairs(result, canvas.MOST_MODELS)
    ends = result.ci_low[a, b], result.differences[a, b], result.ci_high[a, b]
    p_values = result.p_values[a, b].tolist()
    marks = np.where(result._is_significant[a, b], "own", "undecided").tolist()
    remarks = [p_statement(p, result.alpha) for p in p_values]
    pairs = [(result.names[i], result.names[j]) for i, j in zip(a, b, strict=True)]
    labels = canvas.labels(name for pair in pairs for name in pair)
    gap = " " if max(map(len, labels.values())) < 24 else "\n"
    ax = on.rows([f"{labels[x]}{gap}\N{MINUS SIGN} {labels[y]}" for x, y in pairs], 6)
    canvas.draw_differences(ax, list(map(Bar, *ends, marks, remarks)), None)
    method = (
        f"{_title(result)} Bars are {methods.interval_name(result.alpha)}s "
        "that hold for all pairs at once. Filled marks are significant."
    )
    on.describe(ax, "Differences of the means", method, remark)
    return ax
