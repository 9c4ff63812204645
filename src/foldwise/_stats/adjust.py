"""Adjustment of a family of p-values for multiple testing."""

import numpy as np
from scipy import stats

from foldwise._stats.ttest import CHUNK, Differences, ratio_or_limit, toward_alternative
from foldwise._utils.typing import Alternative, Floats, Ints

# The Monte Carlo standard error of a max-t p-value near 0.05 is then 0.0015.
MAX_T_DRAWS = 20_000
_MAX_T_SEED = 0


def bonferroni(p_values: Floats, n_tests: int) -> Floats:
    """Return Bonferroni's adjusted p-values."""
    return np.minimum(p_values * n_tests, 1.0)


def holm(p_values: Floats) -> Floats:
    """Return Holm's step-down adjusted p-values."""
    order = np.argsort(p_values)
    tests_left = np.arange(len(p_values), 0, -1)
    adjusted = np.empty_like(p_values)
    adjusted[order] = np.maximum.accumulate(p_values[order] * tests_left)
    return np.minimum(adjusted, 1.0)


def benjamini_hochberg(p_values: Floats) -> Floats:
    """Return p-values adjusted for the false discovery rate."""
    return np.atleast_1d(stats.false_discovery_control(p_values))


def max_t(
    scores: Floats, a: Ints, b: Ints, tests: Differences, alternative: Alternative
) -> Floats:
    """Return step-down p-values from the joint null distribution of the t statistics.

    A pair's p-value is the chance that the largest null statistic, among that pair
    and all pairs with weaker evidence, reaches the pair's own statistic.
    """
    observed = toward_alternative(tests.t_stat, alternative)
    weakest_first = np.argsort(observed)
    draws = _null_draws(scores.shape[1])
    running_max = np.full(MAX_T_DRAWS, -np.inf)
    hits = np.empty(len(observed))
    step = CHUNK // MAX_T_DRAWS
    for start in range(0, len(observed), step):
        part = weakest_first[start : start + step]
        directions = _unit_deviations(scores[a[part]] - scores[b[part]])
        directions[tests.std_error[part] == 0] = 0  # Only rounding noise.
        null = toward_alternative(directions @ draws, alternative)
        for pair, null_of_pair in zip(part, null, strict=True):
            np.maximum(running_max, null_of_pair, out=running_max)
            hits[pair] = np.count_nonzero(running_max >= observed[pair])

    # The exact value lies between these bounds, so they only trim simulation error.
    raw = tests.p_value(alternative)
    adjusted = np.maximum((hits + 1) / (MAX_T_DRAWS + 1), raw)
    strongest_first = np.lexsort((-observed, raw))
    adjusted[strongest_first] = np.maximum.accumulate(adjusted[strongest_first])
    return np.minimum(adjusted, holm(raw))


def _null_draws(n_splits: int) -> Floats:
    """Return columns whose product with any unit vector has Student's distribution."""
    rng = np.random.default_rng(_MAX_T_SEED)
    draws = rng.standard_normal((n_splits, MAX_T_DRAWS))
    draws /= np.sqrt(rng.chisquare(n_splits - 1, MAX_T_DRAWS) / (n_splits - 1))
    return draws


def _unit_deviations(differences: Floats) -> Floats:
    """Centre each row and scale it to length 1, so that products are correlations."""
    centred = differences - differences.mean(axis=1, keepdims=True)
    centred = ratio_or_limit(centred, np.abs(centred).max(axis=1, keepdims=True))
    return ratio_or_limit(centred, np.linalg.norm(centred, axis=1, keepdims=True))
