"""The units of evidence in some rows, and how many of them stand behind a score.

A unit is a row, a group of rows or a period. A metric is built from averages over
certain rows, its *bases*: all rows for accuracy, each class for ROC AUC, the predicted
positives for precision. A score is only as sure as the base with the fewest units, and
units of very uneven weight count as fewer than they are.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from foldwise._stats import time_series
from foldwise._stats.rounding import ratio_or_limit
from foldwise._utils.typing import Floats, Horizon, Ints

UnitKind = Literal["row", "group", "period"]
OUTSIDE = -1  # Marks a row that is in none of a metric's bases.
# With this many units in every base, the large-sample formulas hold as they are.
AMPLE = 50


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


@dataclass(frozen=True)
class Units:
    """How some rows fall into units of evidence.

    Attributes
    ----------
    codes
        Each row's unit, numbered from 0 with no gaps.
    kind
        What a unit is. With "row", the codes simply count the rows.
    weights
        How much each row matters, or None if all matter alike.
    horizon
        None if the units are independent. Otherwise their numbers follow time, and
        this says how far their errors are correlated.
    """

    codes: Ints
    kind: UnitKind = "row"
    weights: Floats | None = None
    horizon: Horizon = None

    @property
    def are_rows(self) -> bool:
        """Whether every row is a unit of its own."""
        return self.kind == "row"

    @property
    def are_weighted(self) -> bool:
        """Whether some rows matter more than others."""
        return self.weights is not None and bool(np.ptp(self.weights))

    def subset(self, rows: Ints) -> Self:
        """Return the units of these rows, numbered afresh in the same order."""
        codes = np.arange(len(rows))
        if not self.are_rows:
            codes = np.unique(self.codes[rows], return_inverse=True)[1]
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, codes=codes, weights=weights)

    @cached_property
    def shares(self) -> Floats:
        """Each unit's share of the rows."""
        return np.bincount(self.codes) / len(self.codes)

    @property
    def count(self) -> int:
        """The number of units."""
        return len(self.shares)

    @property
    def df(self) -> float:
        """The degrees of freedom of an unweighted mean over all the rows."""
        if self.are_rows:
            return self.count - 1
        return _rounded(_satterthwaite(self.shares, np.zeros(self.count, np.intp))[0])

    def totals(self, values: Floats) -> Floats:
        """Sum values of shape (models, rows) within each unit."""
        if self.are_rows:
            return values
        return np.array([np.bincount(self.codes, row) for row in values])

    def for_resampling(self) -> Self:
        """Return independent units: these, or blocks of time if they are correlated."""
        if self.horizon in (None, 1):
            return self
        blocks = time_series.blocks(self.count, self.horizon)
        return replace(self, codes=blocks[self.codes], kind="group", horizon=None)

    def support(self, bases: Ints | None) -> Support:
        """Count the units behind a score. `bases` gives each row's base, if not all."""
        n = len(self.codes)
        bases = np.zeros(n, np.intp) if bases is None else bases.astype(np.intp)
        weights = np.ones(n) if self.weights is None else self.weights
        rows, row_shares = np.flatnonzero((bases >= 0) & (weights > 0)), np.zeros(n)
        if not len(rows):
            return Support(0, 0, False, row_shares, 1.0, 1, self.shares**2)
        # A cell is the part of one unit that lies in one base.
        cell, base, unit = np.arange(len(rows)), bases[rows], rows
        if not self.are_rows:
            keys = base * self.count + self.codes[rows]
            keys, cell = np.unique(keys, return_inverse=True)
            base, unit = np.divmod(keys, self.count)
        base = (np.cumsum(np.bincount(base) > 0) - 1)[base]
        weights = weights[rows] / weights.max()
        shares = _shares_within(base, np.bincount(cell, weights))
        row_shares[rows] = np.where(shares < 1, shares, 0)[cell]
        counts, squares = np.bincount(base), np.bincount(base, shares**2)
        # A unit's variance goes with its squared weights, so those set the df.
        dfs = _satterthwaite(_shares_within(base, np.bincount(cell, weights**2)), base)
        df = _rounded(_combined(dfs, squares))
        is_ample = counts.min() >= AMPLE and dfs.min() + 1 >= (
            AMPLE - 1e-6 if self.are_weighted else AMPLE / 2
        )
        count = int(counts.min() if len(counts) <= 2 else counts.sum())
        mass: Any = np.bincount(unit, shares**2, self.count)
        return Support(
            count, df, is_ample, row_shares, squares.max(), len(counts), mass
        )


def _shares_within(bases: Ints, amounts: Any) -> Floats:
    return np.asarray(ratio_or_limit(amounts, np.bincount(bases, amounts)[bases]))


def _satterthwaite(shares: Floats, bases: Ints) -> Floats:
    """Return Bell and McCaffrey's (2002) degrees of freedom for each base.

    They are one less than the number of units if the shares are equal, and fewer if
    not. A base in which one unit has all the weight gets 0.
    """
    is_alone = shares > 1 - 1e-6
    odds = shares**2 / np.where(is_alone, 1, 1 - shares)
    cross = np.bincount(bases, odds) ** 2 - np.bincount(bases, odds**2)
    dfs = ratio_or_limit(1, np.bincount(bases, shares**2) + cross)
    return np.where(np.bincount(bases, is_alone) > 0, 0.0, dfs)


def _combined(dfs: Floats, variances: Any) -> float:
    """Return the df of a mean over bases, which have these df and variances."""
    if len(dfs) <= 2:
        return float(dfs.min())
    # Among many classes, the smallest has little weight in the mean and should not set
    # the degrees of freedom alone. Satterthwaite's rule weighs all the classes.
    return float(variances.sum() ** 2 / np.sum(variances**2 / np.maximum(dfs, 1)))


def _rounded(df: float) -> float:
    """Keep whole degrees of freedom whole."""
    df = round(float(df), 4)
    return int(df) if df.is_integer() else df
