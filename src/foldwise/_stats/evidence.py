"""The evidence in the rows of a test, and the variances that follow from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from foldwise._stats import time_series
from foldwise._stats.few_units import _AMPLE as AMPLE
from foldwise._stats.few_units import Support, lost_shares, pair_df
from foldwise._stats.pair_variances import pair_squares
from foldwise._stats.units import Units
from foldwise._utils.typing import Bools, Floats


class Spread(NamedTuple):
    """Pair variances, and a matrix of their degrees of freedom.

    `is_replaced` says that an estimate for a time series was not positive, and that a
    more cautious one took its place.
    """

    variances: Floats
    df: Floats
    is_replaced: bool = False


def contrary_variances(
    supports: Sequence[Support], variances: Floats, hit_rates: Floats
) -> Floats:
    """Return the pair variances of one contrary unit that the data happened to lack.

    They keep 5 right in 5 from looking certain, and fade out as the units become ample.
    A model with a perfect score keeps its own however many units there are.
    """
    df, concentration, n_bases, is_ample = np.transpose(
        [(s.df, s.concentration, s.n_bases, s.is_ample) for s in supports]
    )
    step = (concentration / n_bases) ** 2
    # The step is that of a unit whose rows are all wrong. Where the units vary less
    # than all-or-nothing ones would, a contrary unit would differ less as well.
    own, rates = np.diag(variances), np.clip(np.abs(hit_rates), 0, 1)
    all_or_nothing = rates * (1 - rates) * concentration / n_bases
    step *= np.minimum((own + step) / (all_or_nothing + step), 1) ** 2
    fading = np.where(is_ample, 0, np.maximum(1 - ((df + 1) / AMPLE) ** 2, 0))
    is_perfect = (own < 1e-24) & (rates * (1 - rates) < 1e-12)
    whole, faded = (np.maximum.outer(s, s) for s in (step, step * fading))
    return np.asarray(np.where(np.outer(is_perfect, is_perfect), whole, faded))


@dataclass(frozen=True)
class Evidence:
    """How the scores of some models would vary with a new draw of the units.

    Attributes
    ----------
    deviations
        A row per model. The columns are the centred influences of the rows or, if
        `is_resampled`, the centred scores of bootstrap resamples of the units.
    units
        The units that were drawn.
    supports
        How many of them stand behind each model's score.
    hit_rates
        The scores, if the metric is a share of successes or of failures.
    """

    deviations: Floats
    units: Units
    supports: Sequence[Support]
    hit_rates: Floats | None = None
    is_resampled: bool = False

    def spread(self) -> Spread:
        """Return the pair variances of the scores, and their degrees of freedom."""
        variances, df, is_replaced = self._observed()
        if self.hit_rates is not None:
            variances = variances + contrary_variances(
                self.supports, variances, self.hit_rates
            )
        return Spread(variances, pair_df(self.supports, df), is_replaced)

    @cached_property
    def _is_ample(self) -> Bools:
        return np.array([support.is_ample for support in self.supports])

    def _observed(self) -> tuple[Floats, float, bool]:
        units, m = self.units, self.units.count
        if self.is_resampled:
            squares = pair_squares(self.deviations) / (self.deviations.shape[1] - 1)
            return squares / (1 - lost_shares(self.supports, units)), units.df, False
        totals = self._unit_totals()
        if units.horizon == "auto":
            mass = np.mean([s.mass / s.mass.sum() for s in self.supports], axis=0)
            totals = time_series.evened_out(totals, mass)
            return *time_series.cosine_variances(totals), False
        if units.horizon is not None:
            variances, has_failed = time_series.horizon_variances(totals, units.horizon)
            return variances, m - 1, bool(has_failed.any())
        return pair_squares(totals) / (m * (m - 1)), units.df, False

    def _unit_totals(self) -> Floats:
        """Return a value for each unit, scaled to be averaged as if all were equal.

        A heavy unit pulls the mean toward itself, and so hides part of its own
        deviation. Bell and McCaffrey's (2002) factor restores that part.
        """
        units, m = self.units, self.units.count
        if units.are_rows and self._is_ample.all():
            return self.deviations
        totals = np.empty((len(self.deviations), m))
        for total, row, support in zip(
            totals, self.deviations, self.supports, strict=True
        ):
            shares = units.shares[units.codes] if support.is_ample else support.shares
            total[:] = np.bincount(units.codes, row / np.sqrt(1 - shares))
        return np.asarray(totals * np.sqrt(m * (m - 1)) / len(units.codes))
