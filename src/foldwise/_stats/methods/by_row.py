"""The by-row test, which measures the correlation between splits from their rows.

A unit is a row, or a group of rows. Part of a unit's score is the same in every split
that tests it. That part of the variance "stays", and does not fall with more splits.
The rest "changes" with the training set.
"""

from functools import cached_property

import numpy as np

from foldwise._stats.differences import Differences, least_df, with_df
from foldwise._stats.evidence import Spread
from foldwise._stats.few_units import at_the_null
from foldwise._stats.methods.corrected import CorrectedT
from foldwise._stats.methods.inference import Description, Inference
from foldwise._stats.methods.paired_rows import ADAPTIVE_SOURCE
from foldwise._stats.pair_variances import pair_squares, points_at_distances
from foldwise._stats.rounding import rounding_noise, without_noise
from foldwise._utils.typing import Floats, Ints

# The allowance for a row's effect as training data. Both were fitted by simulation.
_PER_STAYING = 1.5
_PER_CHANGING = 3.0
# Where scores change much with the training set, the part that stays is estimated so
# noisily that it often comes out as zero. So this share of the corrected test's term
# is always kept. It was fitted by simulation too.
_LEAST_OF_CORRECTION = 0.5
# A whole group sways an unstable learner more than a row does, so both are doubled.
_FOR_GROUPS = 2

# If the splits seem to test less than this share of the units, only those are counted.
_LEAST_COVERAGE = 0.8


class UnitMoments:
    """Running sums of the units' scores, whose size does not depend on the splits.

    A metric with no closed form has scores for buckets of units only. Those serve as
    well, since the products of different units in a bucket average to zero.
    """

    def __init__(self, n_models: int, n_units: int, buckets: Ints | None) -> None:
        self._buckets = buckets
        self._sums = np.zeros((n_models, n_units))
        self._squares = np.zeros((n_models, n_models))
        self._counts = np.zeros(n_units)
        self._n_splits = 0

    def add(self, units: Ints, deviations: Floats) -> None:
        """Add one split: its distinct units, and their scores minus the grand mean."""
        self._sums[:, units] += deviations
        self._counts[units] += 1
        self._n_splits += 1
        self._squares += pair_squares(self._pooled(deviations, units))

    def _pooled(self, values: Floats, units: Ints | slice) -> Floats:
        if self._buckets is None:
            return values
        return np.array([np.bincount(self._buckets[units], row) for row in values])

    def parts(self) -> tuple[Floats, Floats]:
        """Return the variance that stays with a unit, and that which changes."""
        counts = self._counts
        n_tests, n_repeats = counts.sum(), counts @ (counts - 1)
        if not n_repeats:
            return (np.full_like(self._squares, np.nan),) * 2
        n = len(counts)
        n_covered = n_tests**2 / n_repeats * (1 - 1 / self._n_splits)
        if n_covered < _LEAST_COVERAGE * n:
            n = n_covered
        totals = pair_squares(self._pooled(self._sums, slice(None)))
        between = (totals - self._squares) / n_repeats
        within = self._squares / n_tests - between
        return np.maximum(between, 0) / n, np.maximum(within, 0) / n

    def variances(self, spreads: Floats, r_bar: float, are_groups: bool) -> Floats:
        """Return the pair variances of the means. `spreads` are those of the splits."""
        staying, changing = self.parts()
        sway = _FOR_GROUPS if are_groups else 1
        training = np.minimum(sway * _PER_STAYING * staying, _PER_CHANGING * changing)
        least = sway * _LEAST_OF_CORRECTION * r_bar * spreads
        return np.asarray(
            spreads / self._n_splits + np.maximum(staying + training, least)
        )


class ByRow(Inference):
    """The scores of the splits, with the variances that their rows give.

    A pair whose variance is unknown, as when a race stopped one of its models before
    any row was tested twice, falls back on the corrected t-test.
    """

    def __init__(
        self,
        scores: Floats,
        ratios: Floats,
        spread: Spread,
        bounds: tuple[float, float],
        eps: float,
        is_forward: bool,
    ) -> None:
        self._scores, self._variances, df = scores, spread.variances, spread.df
        self._terms = spread.terms
        self._bounds, self._is_forward = bounds, is_forward
        self._corrected = CorrectedT(scores, ratios, eps)
        self._noise = rounding_noise(np.nanmax(np.abs(scores), axis=1), eps)
        self._most_df = df
        if is_forward:
            short, source = "Diebold-Mariano test", ADAPTIVE_SOURCE
            title = f"{short} on the test rows in order"
        else:
            title = short = "by-row t-test"
            df = np.minimum(df, len(ratios) - 1)
            source = (
                "after Bayle, Bayle, Janson and Mackey, 2020, with an allowance for "
                "training that was fitted by simulation"
            )
        self._df = df
        self.description = Description("by-row", title, short, source, least_df(df))

    def differences(self, a: Ints, b: Ints) -> Differences:
        """Return the tests of a minus b."""
        corrected = self._corrected.differences(a, b)
        variance = np.where(a == b, 0, self._variances[a, b])
        noise = np.maximum(self._noise[a], self._noise[b])
        is_known = ~np.isnan(variance)
        std_error = without_noise(np.sqrt(variance), noise)
        df = self._most_df[a, b]
        tests = with_df(
            corrected.mean,
            np.where(is_known, std_error, corrected.std_error),
            np.where(is_known & self._is_forward, df, np.minimum(corrected.df, df)),
            (-np.inf, np.inf),
        )
        return at_the_null(tests, self._terms, a, b)

    def own(self, models: Ints) -> Differences:
        """Return the own means of models that have all the splits."""
        std_error = np.sqrt(self._variances[models, models])
        means = self._scores[models].mean(axis=1)
        tests = with_df(means, std_error, self._df[models, models], self._bounds)
        return at_the_null(tests, self._terms, models)

    def limit_with_more_splits(self, a: Ints, b: Ints) -> Differences:
        """Return the tests without the variance that comes from drawing splits."""
        tests = self.differences(a, b)
        if self._is_forward:
            return tests
        _, std, m, _ = self._corrected.moments(a, b)
        lasting = np.sqrt(np.maximum(tests.std_error**2 - std**2 / m, 0))
        return Differences(tests.mean, lasting, self._most_df[a, b])

    @cached_property
    def coordinates(self) -> Floats:
        """A point per model."""
        return points_at_distances(self._variances)
