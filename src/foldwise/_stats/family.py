"""From a family of tests to its adjusted p-values, intervals and verdicts.

Every interval gets the level at which the adjustment stopped. It then excludes a value
exactly when the adjusted test rejects that value.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from foldwise._stats.arithmetic import CHUNK, ratio_or_limit
from foldwise._stats.inference import Differences
from foldwise._utils.typing import Adjustment, Alternative, Floats, Ints

# The Monte Carlo standard error of a max-t p-value near 0.05 is then 0.0015.
MAX_T_DRAWS = 20_000
_MAX_T_SEED = 0


class JointTests(NamedTuple):
    """What max-t needs to know beyond the p-values.

    Given some tests, `directions` returns a matrix R with one row per test, such that
    R @ R.T is proportional to their covariance.
    """

    df: float
    directions: Callable[[Ints], Floats]


class Adjusted(NamedTuple):
    """Adjusted p-values, and the level below which a raw p-value is rejected."""

    p_values: Floats
    level: float


class Adjuster(NamedTuple):
    """How a family is adjusted. Without `joint`, max-t is Holm's method.

    `size` counts the tests for Bonferroni's method, if not all of them are given.
    """

    method: Adjustment
    alpha: float
    joint: JointTests | None = None
    size: int | None = None

    def __call__(self, raw: Floats, n_tails: int = 2) -> Adjusted:
        """Adjust the p-values of one-sided or of two-sided tests."""
        m, alpha = self.size or len(raw), self.alpha
        if self.method == "none" or m == 1:
            return Adjusted(raw, alpha)
        if self.method == "bonferroni":
            return Adjusted(bonferroni(raw, m), alpha / m)
        if self.method == "fdr_bh":
            # This level is Benjamini and Yekutieli's (JASA 100, 2005).
            adjusted = stats.false_discovery_control(raw)
            return Adjusted(adjusted, alpha * max(np.sum(adjusted < alpha), 1) / m)
        if self.method == "max-t" and self.joint:
            return _max_t(raw, self.joint, n_tails, alpha)
        adjusted = holm(raw)
        return Adjusted(adjusted, alpha / max(int(np.sum(adjusted >= alpha)), 1))


def just_below(p_values: Floats | float) -> Any:
    """Return levels at which these tests do not reject, whatever the rounding."""
    return p_values * (1 - 1e-6)


def bonferroni(p_values: Floats, n_tests: int) -> Floats:
    """Return Bonferroni's adjusted p-values."""
    return np.minimum(p_values * n_tests, 1.0)


def holm(p_values: Floats) -> Floats:
    """Return Holm's step-down adjusted p-values."""
    order = np.argsort(p_values)
    tests_left = np.arange(len(p_values), 0, -1)
    stepped = np.empty_like(p_values)
    stepped[order] = np.maximum.accumulate(p_values[order] * tests_left)
    return np.minimum(stepped, 1.0)


def _max_t(raw: Floats, joint: JointTests, n_tails: int, alpha: float) -> Adjusted:
    """Return step-down p-values from the joint null distribution of the t statistics.

    A pair's p-value is the chance that the largest null statistic, among that pair
    and all pairs with weaker evidence, reaches the pair's own statistic.
    """
    weakest_first = np.argsort(-raw)
    observed = stats.t.isf(raw / n_tails, joint.df)
    draws = _null_draws(joint.directions(weakest_first[:1]).shape[1], joint.df)
    running_max, at_the_stop = np.full(MAX_T_DRAWS, -np.inf), None
    chances, step = np.empty(len(raw)), CHUNK // MAX_T_DRAWS
    for start in range(0, len(raw), step):
        part = weakest_first[start : start + step]
        nulls = _unit_length(joint.directions(part)) @ draws
        for pair, null in zip(part, abs(nulls) if n_tails == 2 else nulls, strict=True):
            running_max = np.maximum(running_max, null)
            n_hits = np.count_nonzero(running_max >= observed[pair])
            chances[pair] = (n_hits + 1) / (MAX_T_DRAWS + 1)
            at_the_stop = running_max if chances[pair] >= alpha else at_the_stop

    # The exact value lies between the raw p-value and Holm's, so these bounds only trim
    # the simulation's error. Equal tests end up with the same p-value.
    strongest_first, stepped = weakest_first[::-1], np.maximum(chances, raw)
    stepped[strongest_first] = np.maximum.accumulate(stepped[strongest_first])
    stepped = np.minimum(stepped, holm(raw))
    is_rejected, level = stepped < alpha, alpha
    if at_the_stop is not None:
        level = n_tails * stats.t.sf(np.quantile(at_the_stop, 1 - alpha), joint.df)
    # Despite the simulation's error, the level must lie above every rejected raw
    # p-value and below all the others.
    least = max(
        alpha / max(int(np.sum(~is_rejected)), 1), raw[is_rejected].max(initial=0)
    )
    most = min(alpha, just_below(raw[~is_rejected].min(initial=1)))
    return Adjusted(stepped, min(max(level, least / just_below(1)), most))


def _null_draws(n_dimensions: int, df: float) -> Floats:
    """Return columns whose product with any unit vector has Student's distribution."""
    rng = np.random.default_rng(_MAX_T_SEED)
    draws = rng.standard_normal((n_dimensions, MAX_T_DRAWS))
    if np.isfinite(df):
        draws /= np.sqrt(rng.chisquare(df, MAX_T_DRAWS) / df)
    return draws


def _unit_length(rows: Floats) -> Floats:
    """Scale each row to length 1, so that products are correlations."""
    scaled = ratio_or_limit(rows, np.abs(rows).max(axis=1, keepdims=True))
    return ratio_or_limit(scaled, np.linalg.norm(scaled, axis=1, keepdims=True))


_VERDICTS = np.array(["equivalent", "non-inferior", "inferior", "inconclusive"], object)


class Claims(NamedTuple):
    """An array for each field of a record, and the level of a test on one side."""

    columns: dict[str, Any]
    tail: float


def claims_of_p_values(raw: Floats, adjust: Adjuster, n_tails: int = 2) -> Claims:
    """Decide which tests of a family are significant."""
    p_adjusted, level = adjust(raw, n_tails)
    columns = {"p_value": raw, "p_adjusted": p_adjusted}
    return Claims(columns | {"significant": p_adjusted < adjust.alpha}, level / n_tails)


def claims_of_difference(
    tests: Differences, adjust: Adjuster, alternative: Alternative = "two-sided"
) -> Claims:
    """Test whether each difference is zero, and give it the interval that agrees."""
    n_tails = 2 if alternative == "two-sided" else 1
    columns, tail = claims_of_p_values(tests.p_value(alternative), adjust, n_tails)
    low, high = tests.interval(tail * n_tails, alternative)
    columns |= {"difference": tests.mean, "ci_low": low, "ci_high": high}
    # The claim rests on the widened test, but the named test's p-value is reported.
    return Claims(columns | {"p_value": tests.named.p_value(alternative)}, tail)


def claims_of_margin(
    tests: Differences, adjust: Adjuster, margin: Floats | float, sign: int, tail: float
) -> Claims:
    """Test whether a is equivalent, non-inferior or inferior to b, in that order.

    `sign` is 1 if greater is better, and `tail` is that of the test of no difference.
    The column "p_margin" has the p-value of the verdict, or else of non-inferiority.
    """
    up: Alternative = "greater" if sign > 0 else "less"
    down: Alternative = "less" if sign > 0 else "greater"
    loss, at_margin = -sign * margin, tests.for_margins
    # A model that is shown to be better is also shown not to be worse by the margin.
    not_worse = np.minimum(at_margin.p_value(up, loss), tests.p_value(up))
    not_better = np.minimum(at_margin.p_value(down, -loss), tests.p_value(down))
    inferior = at_margin.p_value(down, loss)
    # Equivalence needs both of its tests to reject (Schuirmann), so the weaker one
    # decides. That may be either, so it is adjusted as a two-sided test is.
    families = [
        adjust(np.maximum(not_worse, not_better), 2),
        adjust(not_worse, 1),
        adjust(inferior, 1),
    ]
    p_values, levels = map(np.array, zip(*families, strict=True))
    is_shown = p_values < adjust.alpha
    claims = np.where(is_shown.any(axis=0), is_shown.argmax(axis=0), 3)
    decisive = np.where(claims == 3, 1, claims)

    # The interval is no wider than the one behind the test of no difference, unless it
    # has to reach a margin that the verdict does not rule out.
    level = np.minimum(np.maximum(levels[decisive], tail), 0.5)
    open_loss = np.where(claims >= 2, not_worse, 1)
    open_gain = np.select([claims == 1, claims == 3], [not_better, inferior], 1)
    loss_end = _end(tests, np.minimum(level, just_below(open_loss)), up)
    gain_end = _end(tests, np.minimum(level, just_below(open_gain)), down)
    low, high = (loss_end, gain_end)[::sign]
    columns = {
        "p_noninferior": p_values[1],
        "p_equivalent": p_values[0],
        "margin_verdict": _VERDICTS[claims],
        "margin_low": low,
        "margin_high": high,
        "p_margin": p_values[decisive, np.arange(len(claims))],
    }
    return Claims(columns, levels[1])


def _end(tests: Differences, level: Floats | float, side: Alternative) -> Floats:
    """Return the bound of a one-sided test with a margin, which may stop at zero."""
    if side == "greater":
        at_zero = np.where(tests.p_value(side) < level, 0, -np.inf)
        return np.maximum(tests.for_margins.interval(level, side)[0], at_zero)
    at_zero = np.where(tests.p_value(side) < level, 0, np.inf)
    return np.minimum(tests.for_margins.interval(level, side)[1], at_zero)
