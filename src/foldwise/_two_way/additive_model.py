"""The additive model, score = model + block + residual, behind ANOVA and Tukey."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from foldwise._stats.arithmetic import (
    CHUNK,
    binary_scale,
    pair_squares,
    ratio_or_limit,
    rounding_noise,
    without_noise,
)
from foldwise._utils.typing import Floats

# How often equal variances may be called unequal, for normal scores. It is strict
# because on any one data set even unrelated models vary a little unequally, while
# near-copies miss it by many orders of magnitude.
_UNEQUAL_VARIANCE_LEVEL = 0.001
# With many blocks, even a slight inequality is significant, so it must also be large.
_LEAST_VARIANCE_RATIO = 4


@dataclass(frozen=True)
class TwoWayFit:
    """The additive fit, in multiples of `unit` so that no square overflows."""

    unit: float
    noise: float
    model_effects: Floats
    block_effects: Floats
    residuals: Floats

    @property
    def df(self) -> int:
        """The residual degrees of freedom."""
        return (len(self.model_effects) - 1) * (len(self.block_effects) - 1)

    @property
    def variance(self) -> float:
        """The residual variance."""
        return float(np.sum(self.residuals**2)) / self.df

    @property
    def is_degenerate(self) -> bool:
        """Whether the models differ while the residuals vanish."""
        return self.variance == 0 and bool(self.model_effects.any())

    def pair_variances(self) -> Floats:
        """Return the variance over the blocks of model i minus model j."""
        squares = pair_squares(self.residuals) / (len(self.block_effects) - 1)
        return without_noise(squares, self.noise**2)

    def differences(self) -> Floats:
        """Return mean i minus mean j for all models."""
        effects = self.model_effects
        return without_noise(effects[:, None] - effects, self.noise)


def fit_two_way(scores: Floats, eps: float) -> TwoWayFit:
    """Fit scores of shape (models, blocks)."""
    largest = np.abs(scores).max()
    unit = float(binary_scale(largest))
    noise = float(rounding_noise(largest / unit, eps))
    centred = scores / unit
    centred -= centred.mean()
    models, blocks = centred.mean(axis=1), centred.mean(axis=0)
    # The residuals themselves: a sum of squares found by subtraction can be negative.
    residuals = centred - models[:, None] - blocks
    models, blocks, residuals = (
        np.zeros_like(part) if np.ptp(part) <= noise else part
        for part in (models, blocks, residuals)
    )
    return TwoWayFit(unit, noise, models, blocks, residuals)


def f_test(
    variance: float, error: float, df: int, df_error: int
) -> tuple[float, float]:
    """Return F and its p-value."""
    f_stat = float(ratio_or_limit(variance, error))
    return f_stat, float(stats.f.sf(f_stat, df, df_error))


def has_unequal_pair_variances(fit: TwoWayFit) -> bool:
    """Tell whether some pair's variance is too far from the pooled one for chance.

    If pooling is right, a pair's sum of squares is one of k - 1 independent and equal
    shares of the residual sum of squares, so its share has a beta distribution. The
    smallest and largest shares are tested, with Bonferroni's bound over all pairs.
    """
    k, n = fit.residuals.shape
    if k < 3 or fit.variance == 0:
        return False
    variances = fit.pair_variances()[np.triu_indices(k, 1)]
    shares = variances / (2 * (k - 1) * fit.variance)
    if shares.max() < _LEAST_VARIANCE_RATIO * shares.min():
        return False
    null = stats.beta((n - 1) / 2, (k - 2) * (n - 1) / 2)
    tail = min(null.cdf(shares.min()), null.sf(shares.max()))
    return bool(2 * len(shares) * tail < _UNEQUAL_VARIANCE_LEVEL)


def shuffled_ranges(
    fit: TwoWayFit, n_resamples: int, rng: np.random.Generator
) -> Floats:
    """Return the sorted ranges of the model means when each block is shuffled."""
    blocks = (fit.residuals + fit.model_effects[:, None]).T
    ranges = np.empty(n_resamples)
    step = max(1, CHUNK // blocks.size)
    for start in range(0, n_resamples, step):
        part = ranges[start : start + step]
        tables = np.tile(blocks, (len(part), 1, 1))
        rng.permuted(tables, axis=2, out=tables)
        part[:] = np.ptp(tables.mean(axis=1), axis=1)
    return np.sort(ranges)


def permutation_p_values(ranges: Floats, gaps: Floats, noise: float) -> Floats:
    """Return how often the range reaches each gap, counting ties and the data."""
    reached = len(ranges) - np.searchsorted(ranges, gaps - noise)
    return (reached + 1) / (len(ranges) + 1)


def permutation_critical_range(ranges: Floats, alpha: float) -> float:
    """Return the range that a gap must exceed for its p-value to be below alpha."""
    attainable = np.arange(1, len(ranges) + 1) / (len(ranges) + 1)
    n_rejecting = int(np.count_nonzero(attainable < alpha))
    return float(ranges[-n_rejecting]) if n_rejecting else np.inf
