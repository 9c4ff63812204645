"""The evidence in the rows of a test, and the variances that follow from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from foldwise._stats import few_units, time_series
from foldwise._stats.few_units import NullTerms, Support
from foldwise._stats.pair_variances import pair_squares
from foldwise._stats.units import Units
from foldwise._utils.typing import Floats


class Spread(NamedTuple):
    """Pair variances, and a matrix of their degrees of freedom.

    `is_replaced` says that an estimate for a time series was not positive, and that a
    more cautious one took its place.
    """

    variances: Floats
    df: Floats
    is_replaced: bool = False
    terms: NullTerms | None = None


class Resamples(NamedTuple):
    """Centred scores on bootstrap resamples of `units`, with a row per model."""

    scores: Floats
    units: Units
    supports: Sequence[Support]


@dataclass(frozen=True)
class Evidence:
    """How the scores of some models would vary with a new draw of the units.

    Attributes
    ----------
    influences
        The centred influence of each row on each model's score.
    units
        The units that were drawn.
    supports
        How many of them stand behind each model's score.
    span
        The range of one row's score, for all models or for each pair. 0 is unknown.
    is_share
        Whether the metric counts successes or failures, among labels or ranked rows.
    resamples
        For a metric without a formula, the source of the variances. The influences
        then hold for whole buckets of units only, and `units` are those buckets.
    """

    influences: Floats
    units: Units
    supports: Sequence[Support]
    span: Floats | float
    is_share: bool
    resamples: Resamples | None = None

    def spread(self) -> Spread:
        """Return the pair variances, with their df and their terms at the null."""
        found = self.at_the_estimate()
        size = found.variances
        if self.units.horizon is not None and self.resamples is None:
            # An estimate in time is noisy, and can hide how large single periods are.
            size = np.maximum(size, self._if_independent())
        steps = self.steps()
        terms, df = self.null_terms(size, steps).where_needed(found.variances), found.df
        if not self.is_share and self.units.horizon is None:
            df = few_units.skewed_df(df, terms, size, steps)
        return found._replace(df=df, terms=terms)

    def steps(self) -> Floats:
        """Return how far a unit might move each difference, where most units tie."""
        return few_units.steps_of(self.influences, self.units, self.supports, self.span)

    def null_terms(self, variances: Floats, steps: Floats) -> NullTerms:
        """Return how these variances would change with the value under test."""
        share_span = float(self.span) if self.is_share else 0
        totals = self._unit_totals
        return few_units.null_terms(totals, variances, steps, self.supports, share_span)

    def at_the_estimate(self) -> Spread:
        """Return the observed pair variances, and their degrees of freedom."""
        units, supports, is_replaced = self.units, self.supports, False
        df: Floats | float = units.df
        if self.resamples is not None:
            scores, units, supports = self.resamples
            variances, df = pair_squares(scores) / (scores.shape[1] - 1), units.df
            variances /= 1 - few_units.lost_shares(supports, units)
        elif units.horizon == "auto":
            mass = np.mean([s.mass / s.mass.sum() for s in supports], axis=0)
            totals = time_series.evened_out(self._unit_totals, mass)
            variances, df = time_series.cosine_variances(totals)
        elif units.horizon is not None:
            variances, has_failed = time_series.horizon_variances(
                self._unit_totals, units.horizon
            )
            df, is_replaced = units.count - 1, bool(has_failed.any())
        else:
            variances = self._if_independent()
        return Spread(variances, few_units.pair_df(supports, df), is_replaced)

    def as_if_ample(self) -> "Evidence":
        """Return the evidence without the allowance for a base with few units."""
        ample = self.supports[0]._replace(is_ample=True)
        return replace(self, supports=[ample] * len(self.supports))

    def _if_independent(self) -> Floats:
        m = self.units.count
        return pair_squares(self._unit_totals) / (m * (m - 1))

    @cached_property
    def _unit_totals(self) -> Floats:
        """A value for each unit, scaled to be averaged as if all were equal.

        A heavy unit pulls the mean toward itself, and so hides part of its own
        deviation. Bell and McCaffrey's (2002) factor restores that part.
        """
        units, m = self.units, self.units.count
        if units.are_rows and all(support.is_ample for support in self.supports):
            return self.influences
        totals = np.empty((len(self.influences), m))
        for total, row, support in zip(
            totals, self.influences, self.supports, strict=True
        ):
            shares = units.shares[units.codes] if support.is_ample else support.shares
            total[:] = np.bincount(units.codes, row / np.sqrt(1 - shares))
        return np.asarray(totals * np.sqrt(m * (m - 1)) / len(units.codes))


def span_of(influences: Floats, scores: Floats, units: Units) -> Floats:
    """Return each pair's range of the rows' scores, which for a mean are the losses.

    A model's own score takes the range of all the models.
    """
    weights = units.row_weights
    is_counted, scale = weights > 0, weights[weights > 0] / weights.mean()
    values = (row[is_counted] / scale for row in influences)
    low, high = np.transpose([(own.min(), own.max()) for own in values]) + scores
    spans: Floats = np.maximum.outer(high, high) - np.minimum.outer(low, low)
    np.fill_diagonal(spans, spans.max())
    return spans
