"""Adjustment of a family of p-values for multiple testing."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import stats

from foldwise._stats.differences import toward_alternative
from foldwise._stats.rounding import CHUNK, ratio_or_limit
from foldwise._utils.typing import Adjustment, Alternative, Floats, Ints

# The Monte Carlo standard error of a max-t p-value near 0.05 is then 0.0015.
MAX_T_DRAWS = 20_000
_MAX_T_SEED = 0


class JointTests(NamedTuple):
    """What max-t needs to know beyond the p-values."""

    evidence: Floats  # The statistics, larger for more evidence.
    alternative: Alternative
    df: float
    # Given some tests, returns a matrix R with one row per test, such that R @ R.T is
    # proportional to their covariance.
    directions: Callable[[Ints], Floats]


def adjusted(
    p_values: Floats, method: Adjustment, joint: JointTests | None = None
) -> Floats:
    """Return the p-values, adjusted for each other. Without `joint`, max-t is Holm."""
    if method == "none" or len(p_values) == 1:
        return p_values
    if method == "bonferroni":
        return bonferroni(p_values, len(p_values))
    if method == "fdr_bh":
        return np.atleast_1d(stats.false_discovery_control(p_values))
    return max_t(p_values, joint) if method == "max-t" and joint else holm(p_values)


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


def max_t(raw: Floats, joint: JointTests) -> Floats:
    """Return step-down p-values from the joint null distribution of the t statistics.

    A pair's p-value is the chance that the largest null statistic, among that pair
    and all pairs with weaker evidence, reaches the pair's own statistic.
    """
    observed = joint.evidence
    weakest_first = np.argsort(observed)
    draws = _null_draws(joint.directions(weakest_first[:1]).shape[1], joint.df)
    running_max = np.full(MAX_T_DRAWS, -np.inf)
    hits = np.empty(len(observed))
    step = CHUNK // MAX_T_DRAWS
    for start in range(0, len(observed), step):
        part = weakest_first[start : start + step]
        directions = _unit_length(joint.directions(part))
        null = toward_alternative(directions @ draws, joint.alternative)
        for pair, null_of_pair in zip(part, null, strict=True):
            np.maximum(running_max, null_of_pair, out=running_max)
            hits[pair] = np.count_nonzero(running_max >= observed[pair])

    # Tests with equal statistics get the same count, so that their order cannot matter.
    sorted_evidence = observed[weakest_first]
    hits = hits[weakest_first[np.searchsorted(sorted_evidence, observed, "right") - 1]]
    # The exact value lies between these bounds, so they only trim simulation error.
    stepped = np.maximum((hits + 1) / (MAX_T_DRAWS + 1), raw)
    strongest_first = np.lexsort((-observed, raw))
    stepped[strongest_first] = np.maximum.accumulate(stepped[strongest_first])
    return np.minimum(stepped, holm(raw))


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
