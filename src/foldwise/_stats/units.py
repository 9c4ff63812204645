"""The units of evidence in some rows. A unit is a row, a group of rows or a period."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from foldwise._stats import time_series
from foldwise._stats.rounding import ratio_or_limit
from foldwise._utils.typing import Floats, Horizon, Ints

UnitKind = Literal["row", "group", "period"]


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

    @property
    def row_weights(self) -> Floats:
        """The weight of each row, which is 1 if none were given."""
        return np.ones(len(self.codes)) if self.weights is None else self.weights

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
        return rounded_df(satterthwaite(self.shares, np.zeros(self.count, np.intp))[0])

    def totals(self, values: Floats) -> Floats:
        """Sum values of shape (models, rows) within each unit."""
        if self.are_rows:
            return values
        return np.array([np.bincount(self.codes, row) for row in values])

    def for_resampling(self, most_blocks: float = np.inf) -> Self:
        """Return independent units: these, or blocks of time if they are correlated."""
        if self.horizon in (None, 1):
            return self
        blocks = time_series.blocks(self.count, self.horizon, most_blocks)
        return replace(self, codes=blocks[self.codes], kind="group", horizon=None)

    @cached_property
    def independent_codes(self) -> Ints | None:
        """Each row's group or block of time, or None if the rows are independent."""
        units = self.for_resampling()
        return None if units.are_rows else units.codes


def satterthwaite(shares: Floats, bases: Ints) -> Floats:
    """Return Bell and McCaffrey's (2002) degrees of freedom for each base.

    They are one less than the number of units if the shares are equal, and fewer if
    not. A base in which one unit has all the weight gets 0.
    """
    is_alone = shares > 1 - 1e-6
    odds = shares**2 / np.where(is_alone, 1, 1 - shares)
    cross = np.bincount(bases, odds) ** 2 - np.bincount(bases, odds**2)
    dfs = ratio_or_limit(1, np.bincount(bases, shares**2) + cross)
    return np.where(np.bincount(bases, is_alone) > 0, 0.0, dfs)


def rounded_df(df: float) -> float:
    """Keep whole degrees of freedom whole."""
    df = round(float(df), 4)
    return int(df) if df.is_integer() else df
