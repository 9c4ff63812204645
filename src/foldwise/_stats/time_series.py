"""Variances of means over rows in time order, for centred scores (models, rows)."""

import numpy as np
from scipy import fft

from foldwise._stats.methods.paired_rows import independent_variances
from foldwise._stats.pair_variances import pair_squares
from foldwise._utils.typing import Bools, Floats


def n_cosines(n_rows: int) -> int:
    """Return the number of terms of Lazarus, Lewis, Stock and Watson (JBES 36)."""
    # The nudge keeps 0.4 * 1000 ** (2 / 3) at 40.
    return max(1, int(0.4 * n_rows ** (2 / 3) + 1e-9))


def cosine_variances(influence: Floats) -> tuple[Floats, int]:
    """Return the equal-weighted cosine estimate, and its degrees of freedom."""
    n = influence.shape[1]
    df = n_cosines(n)
    slow_waves = np.array([fft.dct(row, norm="ortho")[1 : df + 1] for row in influence])
    return pair_squares(slow_waves) / (df * n), df


def horizon_variances(influence: Floats, horizon: int) -> tuple[Floats, Bools]:
    """Return Harvey, Leybourne and Newbold's variances, and where they fail.

    Their sum of autocovariances can be zero or negative. Bartlett's weights then take
    its place, or the variance of independent rows if that is larger.
    """
    n, h = influence.shape[1], horizon
    if h == 1:
        return independent_variances(influence), np.zeros((len(influence),) * 2, bool)
    # A window of h rows holds lag k in h - k places, and a window one shorter in one
    # place fewer. So their difference counts each lag below h once.
    wide = _window_squares(influence, h)
    total = wide - _window_squares(influence, h - 1)
    scale = n * (n + 1 - 2 * h + h * (h - 1) / n)
    has_failed = (wide > 0) & (total <= 1e-9 * wide)
    cautious = np.maximum(wide / (h * scale), independent_variances(influence))
    return np.where(has_failed, cautious, total / scale), has_failed


def _window_squares(influence: Floats, width: int) -> Floats:
    totals = np.pad(influence, ((0, 0), (width, width - 1))).cumsum(axis=1)
    return pair_squares(totals[:, width:] - totals[:, :-width])
