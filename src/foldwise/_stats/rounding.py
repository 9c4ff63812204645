"""Telling real differences from rounding, and arithmetic that does not overflow."""

from typing import Any

import numpy as np

from foldwise._utils.typing import Floats

EPS = float(np.finfo(np.float64).eps)

# Rounding alone moves a difference by up to about 2.4 eps times the largest score.
# Left in, that noise can reach any t, so everything below this multiple counts as 0.
_ROUNDING_MARGIN = 16

# The most numbers that one temporary array may hold: 8 MB.
CHUNK = 2**20


def precision(is_single: bool) -> float:
    """Return the machine epsilon of float32 or of float64."""
    return float(np.finfo(np.float32).eps) if is_single else EPS


def rounding_noise(largest_score: Any, eps: float) -> Any:
    """Return the size below which a difference of such scores means nothing."""
    return _ROUNDING_MARGIN * eps * largest_score


def without_noise(values: Any, noise: Any) -> Floats:
    """Set values to zero where rounding can explain them."""
    return np.where(np.abs(values) <= noise, 0.0, values)


def binary_scale(largest_score: Any) -> Any:
    """Return a power of two near the scores: an exact unit in which squares fit.

    The error of a model that diverged can be too large to square.
    """
    return np.ldexp(1.0, np.frexp(largest_score)[1] - 1)


def sample_std(scores: Floats) -> Floats:
    """Return the sample standard deviation of each row's scores, ignoring NaN."""
    unit = binary_scale(np.nanmax(np.abs(scores), axis=1))
    std: Floats = np.nanstd(scores / unit[:, None], axis=1, ddof=1) * unit
    return std


def ratio_or_limit(numerator: Any, denominator: Any) -> Floats:
    """Divide, taking 0 / 0 as 0 and any other x / 0 as a signed infinity."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(numerator == 0, 0.0, np.divide(numerator, denominator))
