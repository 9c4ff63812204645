"""Adjustment of a family of p-values for multiple testing."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from foldwise._stats.rounding import CHUNK, ratio_or_limit
from foldwise._utils.typing import Adjustment, Floats, Ints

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
            found = stats.false_discovery_control(raw)
            return Adjusted(found, alpha * max(np.sum(found < alpha), 1) / m)
        if self.method == "max-t" and self.joint:
            return _max_t(raw, self.joint, n_tails, alpha)
        found = holm(raw)
        return Adjusted(found, alpha / max(int(np.sum(found >= alpha)), 1))


def just_below(p_values: Any) -> Any:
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
