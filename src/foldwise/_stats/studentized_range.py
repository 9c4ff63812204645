"""The upper tail of the studentized range, to a relative error under 1e-6.

SciPy's distribution is slow for many pairs, and loses the far tail.

The statistic is Q = W / S, where W is the range of k standard normal variables and
df * S**2 is chi-square. So P(Q > q) is the mean of P(W > q * S) over S. Both that
integral and the one for P(W > w) have smooth integrands that vanish at either end,
for which the trapezoid rule converges geometrically. All sums are of positive terms
in log space, so nothing is lost to ``1 - cdf``.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import make_interp_spline
from scipy.special import log_ndtr, logsumexp

from foldwise._stats.arithmetic import CHUNK
from foldwise._utils.typing import Floats

# Two pairs almost never both exceed this range, so from here on P(W > w) is the sum
# of the pairs' tails, to a relative error near k * exp(-w**2 / 12).
_WIDEST_RANGE = 20.0

# Integration stops where the integrand is exp(-40) of its peak.
_LOG_DROP = 40.0


def sf(q: ArrayLike, k: int, df: float) -> Floats:
    """Return P(Q > q) for `k` groups and `df` degrees of freedom."""
    values = np.asarray(q, dtype=np.float64)
    tail = np.where(values > 0, 0.0, 1.0)
    inner = (values > 0) & np.isfinite(values)
    tail[inner] = np.exp(_log_sf(np.log(values[inner]), k, df))
    return tail


def isf(p: ArrayLike, k: int, df: float) -> Floats:
    """Return the q at which `sf` equals `p`, for 0 < p < 1."""
    target = np.log(np.asarray(p, dtype=np.float64))
    # Bisect on log q, over the whole range of floating-point numbers.
    log_q, step = np.zeros(target.size), 350.0
    while step > 1e-13:
        is_low = _log_sf(log_q, k, df) > target.ravel()
        log_q += np.where(is_low, step, -step)
        step /= 2
    return np.exp(log_q).reshape(target.shape)


def _log_sf(log_q: Floats, k: int, df: float) -> Floats:
    """Integrate over log S, on a grid that follows the integrand's peak."""
    if np.isinf(df):
        return np.minimum(_log_range_sf(k)(np.exp(np.minimum(log_q, 300))), 0.0)
    offsets = _log_scale_grid(k, df)
    # Summing the density on the same grid avoids cancelling huge log-gamma terms.
    log_total = logsumexp(_log_scale_density(offsets, df))
    log_range_sf = _log_range_sf(k)
    result = np.empty_like(log_q)
    step = max(1, CHUNK // (4 * len(offsets)))
    for start in range(0, len(log_q), step):
        part = log_q[start : start + step, None]
        peak = -0.5 * np.logaddexp(0, 2 * part - np.log(2 * df))
        log_s = peak + offsets
        terms = _log_scale_density(log_s, df) + log_range_sf(np.exp(part + log_s))
        result[start : start + step] = logsumexp(terms, axis=1) - log_total
    return np.minimum(result, 0.0)


def _log_scale_grid(k: int, df: float) -> Floats:
    """Return offsets from the peak that the integrand has for two groups."""
    # With k groups the integrand is between 1 and k**2 times that for two.
    reach = (_LOG_DROP + 2 * np.log(k)) / df
    # The step resolves both the density of log S and the drop of P(W > w).
    step = min(0.025, 0.4 / np.sqrt(df))
    return np.arange(-reach - np.sqrt(reach), np.sqrt(reach) + step, step)


def _log_scale_density(log_s: Floats, df: float) -> Floats:
    """Return the log density of log S, up to a constant."""
    return df * (log_s - np.expm1(2 * log_s) / 2)


def _log_pair_sf(w: Floats) -> Floats:
    """Return log P(W > w) for two groups."""
    return np.asarray(np.log(2) + log_ndtr(-w / np.sqrt(2)))


@lru_cache(maxsize=32)
def _log_range_sf(k: int) -> Callable[[Floats], Floats]:
    """Return log P(W > w) as a function, from a spline of its excess over a pair's."""
    knots = np.linspace(0, _WIDEST_RANGE, 501)
    excess = _integrate_log_range_sf(knots, k) - _log_pair_sf(knots)
    spline = make_interp_spline(knots, excess, k=5)
    return lambda w: _log_pair_sf(w) + spline(np.minimum(w, _WIDEST_RANGE))


def _integrate_log_range_sf(w: Floats, k: int) -> Floats:
    """Integrate, over the maximum z, the chance that another value is below z - w."""
    z = np.arange(-9, _WIDEST_RANGE / 2 + 9, 0.05)
    log_cdf = log_ndtr(z)
    log_density = (k - 1) * log_cdf - z**2 / 2
    one_is_far = np.exp(np.minimum(log_ndtr(z - w[:, None]) - log_cdf, 0))
    with np.errstate(divide="ignore"):
        any_is_far = -np.expm1((k - 1) * np.log1p(-one_is_far))
        terms = log_density + np.log(any_is_far)
    return np.asarray(logsumexp(terms, axis=1) - logsumexp(log_density))
