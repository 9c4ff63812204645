"""Tests on the ranks of models over data sets (Demšar, JMLR 7, 2006)."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import stats

from foldwise._stats import studentized_range
from foldwise._stats.rounding import CHUNK, ratio_or_limit
from foldwise._utils.typing import Floats

MOST_FOR_EXACT = 50

_POSTERIOR_DRAWS = 50_000
_PRIOR_STRENGTH = 0.5


def midranks(values: Floats, noise: Floats) -> Floats:
    """Rank each row from 1 up. Values that only rounding sets apart share a rank."""
    order = np.argsort(values, axis=1)
    values, noise = (np.take_along_axis(x, order, axis=1) for x in (values, noise))
    is_step = np.diff(values, axis=1) > np.maximum(noise[:, 1:], noise[:, :-1])
    levels = np.zeros(values.shape)
    np.put_along_axis(levels, order[:, 1:], is_step.cumsum(axis=1), axis=1)
    return np.asarray(stats.rankdata(levels, axis=1))


def friedman(ranks: Floats) -> tuple[float, float, float]:
    """Return chi-squared with ties allowed for, Iman and Davenport's F, and its p."""
    n, k = ranks.shape
    centred = ranks - (k + 1) / 2
    between, total = np.sum(centred.sum(axis=0) ** 2), n * np.sum(centred**2)
    chi2 = float(ratio_or_limit(n * (k - 1) * between, total))
    f_stat = float(ratio_or_limit((n - 1) * between, total - between))
    # F is infinite if all data sets rank alike, so p is kept above the chance of that.
    all_agree = math.exp(-(n - 1) * math.lgamma(k + 1))
    return (
        chi2,
        f_stat,
        max(float(stats.f.sf(f_stat, k - 1, (k - 1) * (n - 1))), all_agree),
    )


def _rank_error(k: int, n: int) -> float:
    return math.sqrt(k * (k + 1) / (12 * n))


def nemenyi_p_values(rank_gaps: Floats, k: int, n: int) -> Floats:
    """Return the p-values of differences in mean rank, allowing for all pairs."""
    return studentized_range.sf(np.abs(rank_gaps) / _rank_error(k, n), k, np.inf)


def critical_difference(k: int, n: int, alpha: float) -> float:
    """Return the difference in mean rank beyond which Nemenyi's test rejects."""
    return float(studentized_range.isf(alpha, k, np.inf)) * _rank_error(k, n)


def signed_ranks(differences: Floats, noise: Floats) -> Floats:
    """Rank each row's sizes and restore the signs. Zeros get 0 and take no rank."""
    is_zero = differences == 0
    sizes = np.where(is_zero, -np.max(noise, initial=0) * 2 - 1, np.abs(differences))
    ranks = midranks(sizes, noise) - is_zero.sum(axis=1, keepdims=True)
    return np.asarray(np.sign(differences) * ranks)


def wilcoxon_p_values(signed: Floats) -> Floats:
    """Return two-sided p-values: exact, ties included, or normal for many ranks."""
    totals = np.abs(signed.sum(axis=1))
    p_values = 2 * stats.norm.sf(ratio_or_limit(totals, np.linalg.norm(signed, axis=1)))
    for row in np.flatnonzero(np.count_nonzero(signed, axis=1) <= MOST_FOR_EXACT):
        doubled = np.sort(2 * np.abs(signed[row][signed[row] != 0])).astype(int)
        smaller_sum = round(doubled.sum() / 2 - totals[row])
        p_values[row] = min(1, 2 * _lower_tails(tuple(doubled.tolist()))[smaller_sum])
    return np.asarray(p_values)


@lru_cache(maxsize=256)
def _lower_tails(ranks: tuple[int, ...]) -> Floats:
    """Return P(sum <= s) for each s, when every rank counts with probability 1/2."""
    ways = np.zeros(sum(ranks) + 1)
    ways[0] = 1
    for rank in ranks:
        ways[rank:] = ways[rank:] + ways[:-rank]
    return np.asarray(ways.cumsum() / 2.0 ** len(ranks))


def signed_rank_posterior(
    differences: Floats, noise: Floats, rope: float, seed: int | None
) -> tuple[float, float, float]:
    """Return the chances that a difference is most often below, in or above the rope.

    This is the Bayesian signed-rank test of Benavoli, Corani, Demšar and Zaffalon
    (JMLR 18, 2017), whose prior is half an observation at zero.
    """
    if not differences.any():
        return 0.0, 1.0, 0.0
    values, noise = np.append(0.0, differences), np.append(0.0, noise)
    sums, slack = values + values[:, None], noise + noise[:, None]
    beyond = np.hstack([_step(side * sums - 2 * rope, slack) for side in (-1, 1)])
    rng, wins = np.random.default_rng(seed), np.zeros(3)
    step = max(1, CHUNK // (8 * len(values)))
    for start in range(0, _POSTERIOR_DRAWS, step):
        # These are Dirichlet weights before normalising, which cannot change a winner.
        size = min(step, _POSTERIOR_DRAWS - start)
        weights = rng.standard_exponential((size, len(values)), dtype=np.float32)
        weights[:, 0] = rng.standard_gamma(_PRIOR_STRENGTH, size)
        sides = (weights @ beyond).reshape(size, 2, -1)
        below, above = np.einsum("sij,sj->is", sides, weights)
        within = weights.sum(axis=1) ** 2 - below - above
        wins += np.bincount(np.argmax([below, within, above], axis=0), minlength=3)
    below, within, above = (wins / _POSTERIOR_DRAWS).tolist()
    return below, within, above


def _step(values: Floats, noise: Floats) -> Any:
    """Return 1 above zero, 0 below it, and a half where rounding leaves it open."""
    return np.where(np.abs(values) <= noise, 0.5, values > 0).astype(np.float32)
