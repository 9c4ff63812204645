"""A metric within each subgroup of the rows, pooled over the splits.

Pooling defines a level's score even where some test sets lack the level. The by-row
test then applies to the level's rows, with the training sizes of the whole design.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from foldwise._evaluation.by_row import RowLayout, Spread
from foldwise._evaluation.levels import UNDEFINED, Part, check_defined, check_size
from foldwise._evaluation.on_splits import Scoresheet
from foldwise._evaluation.pooling import ranking_biases, with_biases
from foldwise._evaluation.test_rows import Holdout
from foldwise._evaluation.variances import MeasuredMetric
from foldwise._stats.pair_variances import pair_squares
from foldwise._stats.rounding import ratio_or_limit
from foldwise._stats.units import Units
from foldwise._utils.typing import Floats, Ints


def per_test_set(total: MeasuredMetric, n_splits: int) -> MeasuredMetric:
    """Return a total, such as a cost, in the units that it has on one test set."""
    scaled = {
        name: own.scaled(1 / n_splits) for name, own in total.measurements.items()
    }
    return total._replace(measurements=scaled)


@dataclass(frozen=True)
class Stack:
    """One metric of the stacked predictions of some splits.

    `rows` and `folds` are each prediction's row in the data and its split.
    """

    name: str
    measured: MeasuredMetric
    holdout: Holdout
    layout: RowLayout
    rows: Ints
    folds: Ints
    is_total: bool

    @cached_property
    def counted(self) -> Ints:
        """The rows that were tested, and whose weight is not zero."""
        tested = np.unique(self.rows)
        return tested[self.holdout.units.row_weights[tested] > 0]

    def measure(self, rows: Ints) -> Part:
        """Test one level, or raise ValueError with the reason against it."""
        check_size(self.layout.units, rows)
        entries = self._entries(rows)
        some = self.measured.subset(entries)
        check_defined(some, self.holdout.entries(rows))
        found, _, evidence = self._spread(some, rows, entries, self._span)
        if np.isnan(found.variances).any():
            raise ValueError(UNDEFINED)
        found = with_biases(found, self._biases)
        scores = np.array([own.score for own in some.measurements.values()])
        weights = self.holdout.units.row_weights[self.rows]
        extent = weights[entries].sum() / weights.sum() if self.is_total else 1
        if (codes := self._sources) is None:
            nothing = np.empty(0, np.intp), np.empty((len(scores), 0))
            return Part(scores, found, len(rows), *nothing, extent)
        sources, places = np.unique(codes[rows], return_inverse=True)
        errors = Units(places, "group").totals(evidence.influences) / len(rows)
        # The variance from training is taken to be each level's own.
        shared = np.minimum(ratio_or_limit(pair_squares(errors), found.variances), 1)
        part = Part(scores, found, len(rows), sources, errors, extent)
        return part if self.layout.is_forward else part._replace(shared=shared)

    @cached_property
    def _sources(self) -> Ints | None:
        """Each row's group or block of time, which several levels may share."""
        units = self.layout.units.for_resampling()
        return None if units.are_rows else units.codes

    @cached_property
    def _biases(self) -> Floats:
        """The pooling biases on all rows, since a level has too few in each split."""
        pooled = self.measured.measurements.values()
        return ranking_biases(self.measured.metric, pooled, self.folds)

    @cached_property
    def _span(self) -> Floats | float:
        entries = self._entries(self.counted)
        everything = self.measured.subset(entries)
        return self._spread(everything, self.counted, entries, None).evidence.span

    def _entries(self, rows: Ints) -> Ints:
        return np.flatnonzero(np.isin(self.rows, rows, kind="table"))

    def _spread(
        self,
        some: MeasuredMetric,
        rows: Ints,
        entries: Ints,
        span: Floats | float | None,
    ) -> Spread:
        """Return the by-row variances of the predictions for some sorted rows."""
        splits = np.unique(self.folds)
        starts = np.searchsorted(self.folds[entries], range(1, len(self.layout.ratios)))
        test_sets = np.split(np.searchsorted(rows, self.rows[entries]), starts)
        layout, names = self.layout.subset(rows, test_sets), list(some.measurements)
        weights = self.holdout.entries(rows).units.weights
        assert some.metric is not None
        with Scoresheet.blank(self.name, some.metric, names, layout, weights) as sheet:
            try:
                sheet.add_pooled(dict(enumerate(some.measurements.values())), splits)
            except ValueError as error:
                raise ValueError(f"{UNDEFINED} on most parts") from error
            own = replace(sheet.rows, whole_span=span)
            spread = own.spread(sheet.scores, np.arange(len(names)), splits, splits)
        return spread._replace(found=own.settled(spread.found))
