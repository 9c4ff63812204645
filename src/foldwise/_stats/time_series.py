"""Variances of means over rows in time order, for centred scores (models, rows)."""

from itertools import pairwise

import numpy as np
from scipy import fft

from foldwise._stats.arithmetic import pair_squares, ratio_or_limit
from foldwise._utils.typing import Bools, Floats, Horizon, Ints

# Periods are merged if two thirds of the blocks of time, or fewer, hold the variance.
_MOST_UNEVEN = 1.5


def n_cosines(n_rows: int) -> int:
    """Return the number of terms of Lazarus, Lewis, Stock and Watson (JBES 36)."""
    # Without the 1e-9, rounding would turn 0.4 * 1000 ** (2 / 3) into 39.
    return max(1, int(0.4 * n_rows ** (2 / 3) + 1e-9))


def usable_horizon(horizon: Horizon, n_periods: int) -> Horizon:
    """Return "auto" for a horizon so long that its autocovariances are mostly noise."""
    is_long = isinstance(horizon, int) and horizon > max(1, n_periods / 15)
    return "auto" if is_long else horizon


def n_slow_cosines(influence: Floats) -> Floats:
    """Return how many cosines are slower than the persistence of each difference.

    With a lag-one autocorrelation r, n periods are worth n (1 - r) / (1 + r)
    independent ones. Each cosine is given five of those, and there are at least two.
    """
    changes = pair_squares(np.diff(influence))
    r = np.clip(1 - ratio_or_limit(changes, 2 * pair_squares(influence)), 0, 1)
    r[changes == 0] = 0
    n_independent = influence.shape[1] * (1 - r) / (1 + r)
    return np.asarray(np.maximum(np.floor(n_independent / 5 + 1e-9), 2))


def blocks(n_periods: int, horizon: Horizon, most: float = np.inf) -> Ints:
    """Return each period's block, for blocks long enough to be nearly independent."""
    n_blocks = int(min(n_cosines(n_periods) + 1, most))
    if isinstance(horizon, int):
        n_blocks = max(2, min(n_blocks, n_periods // (4 * horizon)))
    return np.arange(n_periods) * n_blocks // n_periods


def evened_out(values: Floats, mass: Floats) -> Floats:
    """Merge periods so that each has a like part of the variance, if a few have most.

    The slow cosines cannot see the variation within a short episode, such as the only
    stretch of time that holds positives. `mass` is each period's part of the variance.
    """
    mass, n = mass / mass.sum(), len(mass)
    by_block = np.bincount(blocks(n, "auto"), mass)
    if np.sum(by_block**2) * len(by_block) < _MOST_UNEVEN:
        return values
    n_bins = max(2, round(1 / np.sum(mass**2)))
    bins = np.minimum((np.cumsum(mass) - mass / 2) * n_bins, n_bins - 1).astype(np.intp)
    return np.array([np.bincount(bins, row, n_bins) for row in values]) * n_bins / n


def cosine_variances(influence: Floats) -> tuple[Floats, Floats]:
    """Return the equal-weighted cosine estimates, and their degrees of freedom."""
    n, most = influence.shape[1], n_cosines(influence.shape[1])
    df = np.minimum(n_slow_cosines(influence), most)
    waves = np.array([fft.dct(row, norm="ortho")[1 : most + 1] for row in influence])
    total, squares = np.zeros((2, *df.shape))
    for start, stop in pairwise([0, *np.unique(df).astype(int)]):
        total += pair_squares(waves[:, start:stop])
        squares[df == stop] = total[df == stop]
    return squares / (df * n), df


def horizon_variances(influence: Floats, horizon: int) -> tuple[Floats, Bools]:
    """Return Harvey, Leybourne and Newbold's variances, and where they fail.

    Their sum of autocovariances can be zero or negative. Bartlett's weights then take
    its place, or the variance of independent rows if that is larger.
    """
    n, h = influence.shape[1], horizon
    independent = pair_squares(influence) / (n * (n - 1))
    if h == 1:
        return independent, np.zeros(independent.shape, dtype=bool)
    # Squared sums over windows of h rows count the products at lag k exactly h - k
    # times. Subtracting the same for windows of h - 1 rows leaves each lag once.
    wide = _window_squares(influence, h)
    total = wide - _window_squares(influence, h - 1)
    scale = n * (n + 1 - 2 * h + h * (h - 1) / n)
    has_failed = (wide > 0) & (total <= 1e-9 * wide)
    cautious = np.maximum(wide / (h * scale), independent)
    return np.where(has_failed, cautious, total / scale), has_failed


def _window_squares(influence: Floats, width: int) -> Floats:
    totals = np.pad(influence, ((0, 0), (width, width - 1))).cumsum(axis=1)
    return pair_squares(totals[:, width:] - totals[:, :-width])
