"""The evidence in the rows of a test, and the variances that follow from it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from foldwise._stats import time_series
from foldwise._stats.pair_variances import pair_squares
from foldwise._utils.typing import Floats, Horizon, Ints


def satterthwaite_df(shares: Floats) -> float:
    """Return the degrees of freedom of a mean over units with these shares of it.

    They are Bell and McCaffrey's (2002): one less than the number of units if the
    shares are equal, and fewer if not.
    """
    odds = shares**2 / (1 - shares)
    df = round(1 / float(np.sum(shares**2) + odds.sum() ** 2 - np.sum(odds**2)), 4)
    return int(df) if df.is_integer() else df


@dataclass(frozen=True)
class Units:
    """How some rows fall into units of evidence.

    Attributes
    ----------
    codes
        Each row's unit, numbered from 0 with no gaps.
    are_rows
        Whether every row is a unit of its own, as opposed to part of a group.
    weights
        How much each row matters, or None if all matter alike.
    horizon
        None if the units are independent. Otherwise they are in time order, and this
        says how far their errors are correlated.
    """

    codes: Ints
    are_rows: bool
    weights: Floats | None = None
    horizon: Horizon = None

    @classmethod
    def of(
        cls,
        n_rows: int,
        codes: Ints | None = None,
        weights: Floats | None = None,
        horizon: Horizon = None,
    ) -> Self:
        """Return the units that `codes` names, or else one for each row."""
        own = np.arange(n_rows) if codes is None else codes
        return cls(own, codes is None, weights, horizon)

    def subset(self, rows: Ints) -> Self:
        """Return the units of these rows, numbered afresh in the same order."""
        codes = None
        if not self.are_rows:
            codes = np.unique(self.codes[rows], return_inverse=True)[1]
        weights = None if self.weights is None else self.weights[rows]
        return self.of(len(rows), codes, weights, self.horizon)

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
        """The degrees of freedom of a mean over independent units."""
        return self.count - 1 if self.are_rows else satterthwaite_df(self.shares)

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
        return self.of(len(self.codes), blocks[self.codes], self.weights)


class Spread(NamedTuple):
    """Pair variances and their degrees of freedom.

    `is_replaced` says that an estimate for a time series was not positive, and that a
    more cautious one took its place.
    """

    variances: Floats
    df: float
    is_replaced: bool = False


@dataclass(frozen=True)
class Evidence:
    """How the scores of some models would vary with a new draw of the units.

    `deviations` has a row per model. Its columns are the centred influences of the
    rows or, if `is_resampled`, the centred scores of bootstrap resamples of the units.
    """

    deviations: Floats
    units: Units
    is_resampled: bool = False

    def spread(self) -> Spread:
        """Return the pair variances of the scores."""
        units, n = self.units, self.deviations.shape[1]
        if self.is_resampled:
            # A bootstrap of m units understates the variance by (m - 1) / m.
            unbias = units.count / (units.count - 1)
            return Spread(pair_squares(self.deviations) / (n - 1) * unbias, units.df)
        if units.horizon == "auto":
            return Spread(*time_series.cosine_variances(self.deviations))
        if units.horizon is not None:
            found, failed = time_series.horizon_variances(
                self.deviations, units.horizon
            )
            return Spread(found, n - 1, bool(failed.any()))
        if units.are_rows:
            return Spread(pair_squares(self.deviations) / (n * (n - 1)), units.df)
        # A large group pulls the mean toward itself, and so hides part of its own
        # deviation. Bell and McCaffrey's (2002) factor restores that part.
        totals = units.totals(self.deviations) / (n * np.sqrt(1 - units.shares))
        return Spread(pair_squares(totals), units.df)
