"""ANOVA and Tukey's test, which take the corrected t-test's factor on splits."""

from typing import Any

import numpy as np

from foldwise._notes import Note, constant_difference, warn_of
from foldwise._options import check_all_pairs_fit
from foldwise._records import AnovaRow
from foldwise._sheet import ScoreSheet
from foldwise._stats import studentized_range, two_way
from foldwise._stats.differences import critical_value
from foldwise._stats.methods.corrected import variance_factor
from foldwise._stats.rounding import ratio_or_limit
from foldwise._utils.immutable import read_only
from foldwise._utils.typing import TukeyMethod
from foldwise._verdict import Anova, Tukey

_UNEQUAL_VARIANCES = Note(
    "caution",
    "The variances of the pairs' differences are more unequal than chance explains, as "
    "when some models are near-copies. Tukey's test pools them, so it is overconfident "
    "about the noisier pairs.",
    "Use compare_scores, whose pairs and tukey() give each pair its own variance.",
)


def anova(sheet: ScoreSheet, r_bar: float, alpha: float) -> Anova:
    """Return the analysis of variance. `r_bar` is 0 for independent blocks."""
    scores = sheet.only("scores")
    k, n = scores.shape
    fit = two_way.fit_two_way(scores, sheet.eps)
    cautions = warn_of([constant_difference("The models")] if fit.is_degenerate else [])
    factor = float(variance_factor(n, r_bar))

    def row(variance: float, df: int, *test: float) -> AnovaRow:
        variance = variance * fit.unit * fit.unit
        return AnovaRow(variance * df, df, variance, *test)

    def tested(variance: float, df: int, inflation: float) -> AnovaRow:
        return row(
            variance,
            df,
            *two_way.f_test(variance, fit.variance * inflation, df, fit.df),
        )

    residual = row(fit.variance, fit.df)
    std_error = float(np.sqrt(fit.variance * factor)) * fit.unit
    reach = float(critical_value(fit.df, alpha, "two-sided")) * std_error
    return Anova(
        names=sheet.names,
        n_models=k,
        n_blocks=n,
        model_means=read_only(scores.mean(axis=1)),
        block_means=read_only(scores.mean(axis=0)),
        residual_variance=residual.variance,
        margin_of_error=reach,
        models=tested(n * float(fit.model_effects.var(ddof=1)), k - 1, n * factor),
        blocks=tested(k * float(fit.block_effects.var(ddof=1)), n - 1, 1),
        residual=residual,
        alpha=alpha,
        r_bar=r_bar,
        notes=tuple(map(str, (*sheet.notes, *cautions))),
    )


def tukey(
    sheet: ScoreSheet,
    r_bar: float,
    alpha: float,
    n_resamples: int | None = None,
    random_state: int | None = None,
    may_unpool: bool = False,
) -> Tukey:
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
    return Tukey(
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
