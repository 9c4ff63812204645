"""A metric measured again within each subgroup, on one test set or on splits.

Pooling defines a level's score even where some test sets lack the level. The by-row
test then applies to the level's rows, with the training sizes of the whole design.
"""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import sparse

from foldwise._evaluation.by_row import RowLayout, Spread
from foldwise._evaluation.on_splits import Scoresheet, ranking_biases, with_biases
from foldwise._evaluation.test_rows import Holdout, Levels
from foldwise._evaluation.variances import MeasuredMetric, recorded
from foldwise._records.per_model import Lineup
from foldwise._records.score_table import Level, Variable
from foldwise._scoring.closed_forms import basis_of
from foldwise._stats.evidence import Evidence, RowVariances
from foldwise._stats.heterogeneity import p_of_equal_means
from foldwise._stats.pair_variances import pair_squares
from foldwise._stats.rounding import ratio_or_limit
from foldwise._stats.runs import mean_over_runs
from foldwise._stats.units import Units
from foldwise._utils.typing import Floats, Ints

UNDEFINED = "the metric is undefined"
_FEWEST_ROWS = 5


class Part(NamedTuple):
    """A tested level, and the independent sources of its models' errors.

    `errors` has a row per model, and a column for each of the `sources`. A source is a
    group, a block of time or a training run, and may be shared with other levels.
    `extent` is the level's share of the weight that a total sums over, and 1 for any
    other metric.
    `shared` is the part of each pair's variance that comes from those sources.
    """

    scores: Floats
    found: RowVariances
    n_rows: int
    sources: Ints
    errors: Floats
    extent: float = 1
    shared: Floats | None = None


def variables(
    by: Levels, counted: Ints, n_models: int, measure: Callable[[Ints], Part]
) -> tuple[Variable, ...]:
    """Return the comparison within each level, on those rows that are `counted`.

    `measure` tests some rows, or raises ValueError with the reason why it cannot.
    """
    found = []
    for variable, (labels, codes) in by.items():
        order = counted[np.argsort(codes[counted], kind="stable")]
        levels, parts = [], []
        ends = np.cumsum(np.bincount(codes[counted], minlength=len(labels)))
        for label, rows in zip(labels, np.split(order, ends[:-1]), strict=True):
            try:
                # A level on which the metric fails records why, so warnings are noise.
                with warnings.catch_warnings(action="ignore"):
                    part = measure(rows)
            except ValueError as error:
                levels.append(Level(label, len(rows), reason=str(error)))
            else:
                levels.append(
                    Level(
                        label,
                        len(rows),
                        part.scores,
                        part.found,
                        share=float(part.extent),
                    )
                )
                parts.append(part)
        found.append(Variable(variable, tuple(levels), _p_varies(parts, n_models)))
    return tuple(found)


def check_size(units: Units, rows: Ints) -> None:
    """Refuse a level with too few of these units."""
    if len(rows) < _FEWEST_ROWS:
        raise ValueError("too few rows")
    own = units.subset(rows)
    if own.count < 2 * (own.horizon if isinstance(own.horizon, int) else 1):
        raise ValueError(f"too few {own.kind}s")


def check_defined(measured: MeasuredMetric, holdout: Holdout) -> None:
    """Refuse a level on which the metric means nothing."""
    metric = measured.metric
    is_defined = all(math.isfinite(m.score) for m in measured.measurements.values())
    needs_classes = not is_defined or basis_of(metric, holdout.y) != "all rows"
    is_for_classes = metric is not None and metric.is_for_classes
    if needs_classes and is_for_classes and len(holdout.class_sizes) == 1:
        raise ValueError("only one class")
    if not is_defined:
        raise ValueError(UNDEFINED)


def _p_varies(parts: Sequence[Part], n_models: int) -> Floats:
    """Return each pair's p-value that its difference is the same in all the levels.

    A total is compared per row, since a larger level would have a larger total anyway.
    """
    p_values = np.ones((n_models, n_models))
    for i, j in combinations(range(n_models), 2):
        usable = [part for part in parts if part.found.df[i, j] > 0]
        if len(usable) < 2:
            continue
        gaps, variances, df, sizes = np.transpose(
            [
                (
                    (p.scores[i] - p.scores[j]) / p.extent,
                    p.found.variances[i, j] / p.extent**2,
                    min(p.found.df[i, j], p.n_rows - 1),
                    p.n_rows,
                )
                for p in usable
            ]
        )
        p_values[i, j] = p_values[j, i] = p_of_equal_means(
            gaps, variances, df, sizes, _correlations(usable, i, j)
        )
    return p_values


def _correlations(parts: Sequence[Part], i: int, j: int) -> Floats | None:
    """Return how model i minus j correlates between levels, or None if it cannot."""
    sources = np.concatenate([part.sources for part in parts])
    if not len(sources) or np.bincount(sources).max() == 1:
        return None
    levels = np.repeat(np.arange(len(parts)), [len(part.sources) for part in parts])
    errors = np.concatenate([part.errors[i] - part.errors[j] for part in parts])
    matrix = sparse.csr_array((errors, (levels, sources)))
    products = (matrix @ matrix.T).toarray()
    sizes = np.sqrt(np.diag(products))
    correlations = ratio_or_limit(products, np.outer(sizes, sizes))
    roots = np.sqrt([1 if p.shared is None else p.shared[i, j] for p in parts])
    correlations *= np.outer(roots, roots)
    np.fill_diagonal(correlations, 1)
    return correlations


# A metric with no formula is scored once more for each bucket of units.
_N_BUCKETS = 50


def subgroups_of_test_set(
    name: str,
    measured: MeasuredMetric,
    holdout: Holdout,
    lineup: Lineup,
    seed: int | None,
    overall: Evidence,
) -> tuple[Variable, ...]:
    """Return the comparison within each level, by the same test as the whole."""
    is_total = bool(holdout.by) and measured.is_total(len(holdout.y))

    def measure(rows: Ints) -> Part:
        part = _measure(name, measured, holdout, rows, lineup, seed, overall)
        weights = holdout.units.row_weights
        extent = weights[rows].sum() / weights.sum() if is_total else 1
        return part._replace(extent=extent)

    return variables(holdout.by, np.arange(len(holdout.y)), len(lineup.names), measure)


def _measure(
    name: str,
    measured: MeasuredMetric,
    whole: Holdout,
    rows: Ints,
    lineup: Lineup,
    seed: int | None,
    overall: Evidence,
) -> Part:
    """Test one level, or raise ValueError with the reason why that cannot be done."""
    check_size(whole.units, rows)
    holdout, some = whole.subset(rows), measured.subset(rows)
    check_defined(some, holdout)
    try:
        scored, evidence = recorded(name, some, holdout, lineup, seed, overall)
    except ValueError as error:
        raise ValueError("the metric is undefined on most resamples") from error
    assert scored.from_rows is not None
    codes = whole.independent_codes
    sources, errors = _errors(some, evidence, codes, rows, lineup.owners)
    return Part(scored.scores[:, 0], scored.from_rows, len(rows), sources, errors)


def _errors(
    measured: MeasuredMetric,
    evidence: Evidence,
    codes: Ints | None,
    rows: Ints,
    owners: Ints,
) -> tuple[Ints, Floats]:
    """Return the sources of error that other levels may share, and each one's size."""
    n_runs, k = np.bincount(owners), owners.max() + 1
    if codes is None and len(owners) == k:
        return np.empty(0, np.intp), np.empty((k, 0))
    own = rows if codes is None else codes[rows]
    influences = evidence.influences
    if evidence.resamples is not None:
        own = (
            own % _N_BUCKETS
            if codes is not None
            else own[np.arange(len(own)) % _N_BUCKETS]
        )
        influences = np.array(
            [m.influence_of_buckets(own) for m in measured.measurements.values()]
        )
    sources, places = np.unique(own, return_inverse=True)
    totals = [
        np.bincount(places, row) / len(rows)
        for row in mean_over_runs(influences, owners)
    ]
    scores = np.array([each.score for each in measured.measurements.values()])
    luck = (scores - mean_over_runs(scores, owners)[owners]) / np.sqrt(
        np.maximum(n_runs * (n_runs - 1), 1)
    )[owners]
    by_run = (owners == np.arange(k)[:, None]) * luck
    return np.r_[np.arange(len(owners)), len(owners) + sources], np.c_[by_run, totals]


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
