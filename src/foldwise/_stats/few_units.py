"""The policy for scores that rest on few units of evidence.

A metric is built from averages over certain rows, its *bases*: all rows for accuracy,
each class for ROC AUC, the predicted positives for precision. A score is only as sure
as the base with the fewest units, and units of very uneven weight count as fewer than
they are. That sets the degrees of freedom, and restores the variance that centring hid.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from foldwise._stats.rounding import ratio_or_limit
from foldwise._stats.units import Units, rounded_df, satterthwaite
from foldwise._utils.typing import Floats, Ints

OUTSIDE = -1  # Marks a row that is in none of a metric's bases.
# With this many units in every base, the large-sample formulas hold as they are.
_AMPLE = 50


class Support(NamedTuple):
    """How many units stand behind one model's score.

    Attributes
    ----------
    n_units
        The units in the weakest base.
    df
        The degrees of freedom. With 0, no variance can be estimated.
    is_ample
        Whether every base is large enough for the large-sample formulas.
    shares
        For each row, the share that its unit has in the weight of its base. It is 0 for
        a unit that is alone in its base.
    concentration
        The largest sum of squared shares in any base: 1 / n for n equal units.
    n_bases
        The number of bases. The metric is taken to be their plain mean.
    mass
        Each unit's squared shares, summed over the bases: its part in the variance.
    """

    n_units: int
    df: float
    is_ample: bool
    shares: Floats
    concentration: float
    n_bases: int
    mass: Floats


def supports_of(units: Units, bases: Sequence[Ints | None]) -> list[Support]:
    """Return each model's support, which most metrics make the same for all."""
    found: list[Support] = []
    for i, own in enumerate(bases):
        is_repeat = i and np.array_equal(own, bases[i - 1])  # type: ignore[arg-type]
        found.append(found[-1] if is_repeat else _support(units, own))
    return found


def pair_df(supports: Sequence[Support], ample_df: float) -> Floats:
    """Return each pair's df: the lesser of its two models', and at most `ample_df`."""
    own = [ample_df if s.is_ample else min(s.df, ample_df) for s in supports]
    return np.minimum.outer(own, own).astype(float)


def lost_shares(supports: Sequence[Support], units: Units) -> Floats:
    """Return the share of each pair's variance that is lost by centring on its mean.

    That is 1 / m for a mean over m equal units, and more where a base has fewer.
    """
    m, is_even = units.count, not units.are_weighted
    lost = [
        1 / m
        if s.is_ample or s.df == 0 or (is_even and s.n_units == m)
        else s.concentration
        for s in supports
    ]
    return np.minimum(np.maximum.outer(lost, lost), 0.9)


def _support(units: Units, bases: Ints | None) -> Support:
    """Count the units behind a score. `bases` gives each row's base, if not all."""
    n = len(units.codes)
    bases = np.zeros(n, np.intp) if bases is None else bases.astype(np.intp)
    weights = np.ones(n) if units.weights is None else units.weights
    rows, row_shares = np.flatnonzero((bases >= 0) & (weights > 0)), np.zeros(n)
    if not len(rows):
        return Support(0, 0, False, row_shares, 1.0, 1, units.shares**2)
    # A cell is the part of one unit that lies in one base.
    cell, base, unit = np.arange(len(rows)), bases[rows], rows
    if not units.are_rows:
        keys = base * units.count + units.codes[rows]
        keys, cell = np.unique(keys, return_inverse=True)
        base, unit = np.divmod(keys, units.count)
    base = (np.cumsum(np.bincount(base) > 0) - 1)[base]
    weights = weights[rows] / weights.max()
    shares = _shares_within(base, np.bincount(cell, weights))
    row_shares[rows] = np.where(shares < 1, shares, 0)[cell]
    counts, squares = np.bincount(base), np.bincount(base, shares**2)
    # A unit's variance goes with its squared weights, so those set the df.
    dfs = satterthwaite(_shares_within(base, np.bincount(cell, weights**2)), base)
    df = rounded_df(_combined(dfs, squares))
    is_ample = counts.min() >= _AMPLE and dfs.min() + 1 >= (
        _AMPLE - 1e-6 if units.are_weighted else _AMPLE / 2
    )
    count = int(counts.min() if len(counts) <= 2 else counts.sum())
    mass: Any = np.bincount(unit, shares**2, units.count)
    return Support(count, df, is_ample, row_shares, squares.max(), len(counts), mass)


def _shares_within(bases: Ints, amounts: Any) -> Floats:
    return np.asarray(ratio_or_limit(amounts, np.bincount(bases, amounts)[bases]))


def _combined(dfs: Floats, variances: Any) -> float:
    """Return the df of a mean over bases, which have these df and variances."""
    if len(dfs) <= 2:
        return float(dfs.min())
    # Among many classes, the smallest has little weight in the mean and should not set
    # the degrees of freedom alone. Satterthwaite's rule weighs all the classes.
    return float(variances.sum() ** 2 / np.sum(variances**2 / np.maximum(dfs, 1)))
