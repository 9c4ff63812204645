"""Nadeau and Bengio's corrected t-test, for many pairs of models at once."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from foldwise._utils.typing import Alternative, Bools, Floats, Ints

EPS = float(np.finfo(np.float64).eps)

# Rounding alone moves a difference by up to about 2.4 eps times the largest score.
# Left in, that noise can reach any t, so everything below this multiple counts as 0.
_ROUNDING_MARGIN = 16

# The most numbers that one temporary array may hold: 8 MB.
CHUNK = 2**20


def precision_of(*columns: Any) -> float:
    """Return the machine epsilon of the scores: float32's if any came as such."""
    is_single = any(np.asarray(column).dtype == np.float32 for column in columns)
    return float(np.finfo(np.float32).eps) if is_single else EPS


def rounding_noise(largest_score: Any, eps: float) -> Any:
    """Return the size below which a difference of such scores means nothing."""
    return _ROUNDING_MARGIN * eps * largest_score


def binary_scale(largest_score: Any) -> Any:
    """Return a power of two near the scores: an exact unit in which squares fit.

    The error of a model that diverged can be too large to square.
    """
    return np.ldexp(1.0, np.frexp(largest_score)[1] - 1)


def sample_std(scores: Floats) -> Floats:
    """Return each row's sample standard deviation, without overflow."""
    unit = binary_scale(np.abs(scores).max(axis=1))
    std: Floats = (scores / unit[:, None]).std(axis=1, ddof=1) * unit
    return std


def mean_ratio(n_train: Floats, n_test: Floats) -> float:
    """Return r_bar: the mean of the ratios, which is not the ratio of the means."""
    return float(np.mean(n_test / n_train))


def variance_factor(n_splits: int, r_bar: float) -> float:
    """Return the variance of a mean over splits, per unit of variance between them.

    This is the whole correction. Independent splits would give ``1 / n_splits``.
    """
    return 1 / n_splits + r_bar


def ratio_or_limit(numerator: Any, denominator: Any) -> Floats:
    """Divide, taking 0 / 0 as 0 and any other x / 0 as a signed infinity."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(numerator == 0, 0.0, np.divide(numerator, denominator))


def critical_value(df: int, alpha: float, alternative: Alternative) -> float:
    """Return the t at which the test starts to reject; negative for "less"."""
    tail = alpha / 2 if alternative == "two-sided" else alpha
    upper = float(stats.t.isf(tail, df))
    return -upper if alternative == "less" else upper


def toward_alternative(values: Floats, alternative: Alternative) -> Floats:
    """Orient statistics so that larger always means more evidence."""
    if alternative == "two-sided":
        return np.abs(values)
    return values if alternative == "greater" else -values


@dataclass(frozen=True)
class Differences:
    """Mean differences of pairs of models, with corrected standard errors."""

    mean: Floats
    std_error: Floats
    df: int

    @property
    def t_stat(self) -> Floats:
        """The t statistics."""
        return ratio_or_limit(self.mean, self.std_error)

    @property
    def is_constant(self) -> Bools:
        """Where the difference is the same non-zero number on every split."""
        return np.asarray((self.std_error == 0) & (self.mean != 0))

    def p_value(self, alternative: Alternative) -> Floats:
        """Return the p-values. Identical scores give 1 under every alternative."""
        tail = stats.t.sf(toward_alternative(self.t_stat, alternative), self.df)
        p_value = 2 * tail if alternative == "two-sided" else tail
        return np.where((self.mean == 0) & (self.std_error == 0), 1.0, p_value)

    def interval(self, alpha: float, alternative: Alternative) -> tuple[Floats, Floats]:
        """Return the 1 - alpha intervals, open-ended for a one-sided test."""
        reach = critical_value(self.df, alpha, alternative) * self.std_error
        endless = np.full_like(self.mean, np.inf)
        if alternative == "greater":
            return self.mean - reach, endless
        if alternative == "less":
            return -endless, self.mean - reach
        return self.mean - reach, self.mean + reach


def paired_differences(
    scores: Floats, a: Ints, b: Ints, r_bar: float, eps: float
) -> Differences:
    """Compare rows `a` with rows `b` of `scores`, in bounded memory."""
    n_splits = scores.shape[1]
    largest = np.abs(scores).max(axis=1)
    mean, std = np.empty(len(a)), np.empty(len(a))
    step = max(1, CHUNK // n_splits)
    for start in range(0, len(a), step):
        part = slice(start, start + step)
        size = np.maximum(largest[a[part]], largest[b[part]])
        unit, noise = binary_scale(size), rounding_noise(size, eps)
        differences = (scores[a[part]] - scores[b[part]]) / unit[:, None]
        mean[part] = without_noise(differences.mean(axis=1) * unit, noise)
        std[part] = without_noise(differences.std(axis=1, ddof=1) * unit, noise)
    std_error = std * np.sqrt(variance_factor(n_splits, r_bar))
    return Differences(mean, std_error, n_splits - 1)


def without_noise(values: Any, noise: Any) -> Floats:
    """Set values to zero where rounding can explain them."""
    return np.where(np.abs(values) <= noise, 0.0, values)
