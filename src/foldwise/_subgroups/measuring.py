"""A metric measured again within each subgroup, on one test set or on splits.

On splits, a level's predictions are pooled, so it has a score even where some test sets
lack it. The by-row test then applies to the level's rows, with the training sizes of
the whole design.
"""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple, NoReturn

import numpy as np
from scipy import sparse, stats

from foldwise._evaluation.held_out import (
    HeldOut,
    Levels,
    Targets,
    add_pooled,
    ranking_biases,
    with_biases,
)
from foldwise._evaluation.influences import MetricRows
from foldwise._fitting.results import FitResults
from foldwise._records.arguments import Lineup
from foldwise._records.score_table import Level, MetricScores, Standings, Variable
from foldwise._scoring.closed_forms import basis_of
from foldwise._scoring.measurement import MeasuredMetric
from foldwise._splits import Splits
from foldwise._stats.arithmetic import pair_squares, ratio_or_limit
from foldwise._stats.evidence import Evidence, RowVariances, mean_over_runs
from foldwise._stats.few_units import Units
from foldwise._utils.typing import Floats, Ints

UNDEFINED = "the metric is undefined"
_FEWEST_ROWS = 5


class TestedLevel(NamedTuple):
    """A tested level, and the independent sources of its models' errors.

    `errors` has a row per model, and a column for each of the `sources`. A source is a
    group, a block of time or a training run, and may be shared with other levels.
    `extent` is the level's share of the weight that a total sums over, and 1 for any
    other metric.
    `shared` is the part of each pair's variance that comes from those sources.
    """

    scores: Floats
    spread: RowVariances
    n_rows: int
    sources: Ints
    errors: Floats
    extent: float = 1
    shared: Floats | None = None

    def of_pair(self, i: int, j: int) -> tuple[float, float, float, int]:
        """Return model i minus j, with its variance and df, and the level's size."""
        gap = (self.scores[i] - self.scores[j]) / self.extent
        variance = self.spread.variances[i, j] / self.extent**2
        return gap, variance, min(self.spread.df[i, j], self.n_rows - 1), self.n_rows


def variables(
    by: Levels, counted: Ints, n_models: int, measure: Callable[[Ints], TestedLevel]
) -> tuple[Variable, ...]:
    """Return the comparison within each level, on those rows that are `counted`.

    `measure` tests some rows, or raises ValueError with the reason why it cannot.
    """
    tested = []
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
                share = float(part.extent)
                level = Level(label, len(rows), part.scores, part.spread, share=share)
                levels.append(level)
                parts.append(part)
        tested.append(Variable(variable, tuple(levels), _p_varies(parts, n_models)))
    return tuple(tested)


def _check_enough_units(units: Units, rows: Ints) -> None:
    """Refuse a level with too few of these units."""
    if len(rows) < _FEWEST_ROWS:
        raise ValueError("too few rows")
    of_level = units.subset(rows)
    horizon = of_level.horizon if isinstance(of_level.horizon, int) else 1
    if of_level.count < 2 * horizon:
        raise ValueError(f"too few {of_level.kind}s")


def _check_defined(measured: MeasuredMetric, targets: Targets) -> None:
    """Refuse a level on which the metric means nothing."""
    metric = measured.metric
    is_defined = all(math.isfinite(m.score) for m in measured.measurements.values())
    needs_classes = not is_defined or basis_of(metric, targets.y) != "all rows"
    is_for_classes = metric is not None and metric.is_for_classes
    if needs_classes and is_for_classes and len(targets.class_sizes) == 1:
        raise ValueError("only one class")
    if not is_defined:
        raise ValueError(UNDEFINED)


def _p_varies(parts: Sequence[TestedLevel], n_models: int) -> Floats:
    """Return each pair's p-value that its difference is the same in all the levels.

    A total is compared per row, since a larger level would have a larger total anyway.
    """
    p_values = np.ones((n_models, n_models))
    for i, j in combinations(range(n_models), 2):
        usable = [part for part in parts if part.spread.df[i, j] > 0]
        if len(usable) < 2:
            continue
        gaps, variances, df, sizes = np.transpose([p.of_pair(i, j) for p in usable])
        p_values[i, j] = p_values[j, i] = p_of_equal_means(
            gaps, variances, df, sizes, _correlations(usable, i, j)
        )
    return p_values


def _correlations(parts: Sequence[TestedLevel], i: int, j: int) -> Floats | None:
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
    measured: MeasuredMetric,
    whole: Targets,
    lineup: Lineup,
    test: Callable[[MeasuredMetric, Targets], tuple[MetricScores, Evidence]],
) -> tuple[Variable, ...]:
    """Return the comparison within each level, by the same `test` as the whole."""
    is_total = bool(whole.by) and measured.is_total(len(whole.y))
    weights = whole.units.row_weights

    def measure(rows: Ints) -> TestedLevel:
        _check_enough_units(whole.units, rows)
        targets, some = whole.subset(rows), measured.subset(rows)
        _check_defined(some, targets)
        try:
            scored, evidence = test(some, targets)
        except ValueError as error:
            raise ValueError(f"{UNDEFINED} on most resamples") from error
        assert scored.from_rows is not None
        codes = whole.units.independent_codes
        errors = _errors(some, evidence, codes, rows, lineup.owners)
        extent = weights[rows].sum() / weights.sum() if is_total else 1
        return TestedLevel(
            scored.scores[:, 0], scored.from_rows, len(rows), *errors, extent
        )

    return variables(whole.by, np.arange(len(whole.y)), len(lineup.names), measure)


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
    source_of_row = rows if codes is None else codes[rows]
    influences = evidence.influences
    if evidence.resamples is not None:
        source_of_row = (
            source_of_row % _N_BUCKETS
            if codes is not None
            else source_of_row[np.arange(len(source_of_row)) % _N_BUCKETS]
        )
        runs = measured.measurements.values()
        influences = np.array([run.influence_of_buckets(source_of_row) for run in runs])
    sources, places = np.unique(source_of_row, return_inverse=True)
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


def check_suit_subgroups(uses_rows: bool, n_tried: Ints | None = None) -> None:
    """Refuse splits on which subgroups cannot be tested."""
    if not uses_rows:
        raise ValueError(
            "by needs the by-row test. These splits look like rolling origins, but the "
            "rows are not in time order. Pass each row's period as time=."
        )
    if n_tried is not None and np.ptp(n_tried):
        raise ValueError(
            "by needs every model on every split, and a race stopped some. Compare "
            "with race=False."
        )


def _undefined(rows: Ints) -> NoReturn:
    raise ValueError(UNDEFINED)


def subgroups_on_splits(
    held: HeldOut, name: str, scores: Floats
) -> tuple[Variable, ...]:
    """Return the subgroups, for the models that `scores` shows to be usable."""
    by, splits, usable = held.targets.by, held.splits, Standings(scores)
    if not (by and splits):
        return ()
    check_suit_subgroups(splits.uses_rows, splits.n_tried)
    runs = [held.lineup.names[model] for model in usable.models]
    if len(runs) < 2:
        return ()
    held.check_can_pool(name, usable.splits)
    rows = np.concatenate(held.test_sets(usable.splits))
    with warnings.catch_warnings(action="ignore"):
        try:
            measured = held.measured(name, runs, usable.splits)
        except ValueError:  # The fits are done, so an error would lose them.
            return variables(by, np.unique(rows), len(runs), _undefined)
    is_total = measured.is_total(len(rows))
    if is_total and not splits.pooled:  # It gets the units of one test set.
        factor = 1 / len(usable.splits)
        scaled = {run: m.scaled(factor) for run, m in measured.measurements.items()}
        measured = measured._replace(measurements=scaled)
    targets, folds = held.weighted_for(name), held.folds(usable.splits)
    stack = Stack(name, measured, targets, splits, rows, folds, is_total)
    return variables(by, stack.counted, len(runs), stack.measure)


@dataclass(frozen=True)
class Stack:
    """One metric of the stacked predictions of some splits.

    `rows` and `folds` are each prediction's row in the data and its split.
    """

    name: str
    measured: MeasuredMetric
    targets: Targets
    splits: Splits
    rows: Ints
    folds: Ints
    is_total: bool

    @cached_property
    def counted(self) -> Ints:
        """The rows that were tested, and whose weight is not zero."""
        tested = np.unique(self.rows)
        return tested[self.targets.units.row_weights[tested] > 0]

    def measure(self, rows: Ints) -> TestedLevel:
        """Test one level, or raise ValueError with the reason against it."""
        _check_enough_units(self.splits.units, rows)
        entries = self._entries(rows)
        some = self.measured.subset(entries)
        _check_defined(some, self.targets.entries(rows))
        from_rows, evidence = self._spread(some, rows, entries, self._span)
        if np.isnan(from_rows.variances).any():
            raise ValueError(UNDEFINED)
        from_rows = with_biases(from_rows, self._biases)
        scores = np.array([m.score for m in some.measurements.values()])
        weights = self.targets.units.row_weights[self.rows]
        extent = weights[entries].sum() / weights.sum() if self.is_total else 1
        if (codes := self.splits.units.independent_codes) is None:
            nothing = np.empty(0, np.intp), np.empty((len(scores), 0))
            return TestedLevel(scores, from_rows, len(rows), *nothing, extent)
        sources, places = np.unique(codes[rows], return_inverse=True)
        errors = Units(places, "group").totals(evidence.influences) / len(rows)
        # The variance from training is taken to be each level's own.
        shared = np.minimum(
            ratio_or_limit(pair_squares(errors), from_rows.variances), 1
        )
        part = TestedLevel(scores, from_rows, len(rows), sources, errors, extent)
        return part if self.splits.is_forward else part._replace(shared=shared)

    @cached_property
    def _biases(self) -> Floats:
        """The pooling biases on all rows, since a level has too few in each split."""
        pooled = self.measured.measurements.values()
        return ranking_biases(self.measured.metric, pooled, self.folds)

    @cached_property
    def _span(self) -> Floats | float:
        entries = self._entries(self.counted)
        everything = self.measured.subset(entries)
        return self._spread(everything, self.counted, entries, None)[1].span

    def _entries(self, rows: Ints) -> Ints:
        return np.flatnonzero(np.isin(self.rows, rows, kind="table"))

    def _spread(
        self,
        some: MeasuredMetric,
        rows: Ints,
        entries: Ints,
        span: Floats | float | None,
    ) -> tuple[RowVariances, Evidence]:
        """Return the by-row variances of the predictions for some sorted rows."""
        splits = np.unique(self.folds)
        starts = np.searchsorted(self.folds[entries], range(1, len(self.splits)))
        test_sets = np.split(np.searchsorted(rows, self.rows[entries]), starts)
        results = FitResults(list(some.measurements), len(self.splits))
        weights = self.targets.entries(rows).units.weights
        of_level = self.splits.subset(rows, test_sets)
        by_row = MetricRows(of_level, results, self.name, some.metric, weights, span)
        try:
            add_pooled(by_row, dict(enumerate(some.measurements.values())), splits)
        except ValueError as error:
            raise ValueError(f"{UNDEFINED} on most parts") from error
        scores, models = results.scores_of(self.name), np.arange(len(results.names))
        variances, _, evidence = by_row.spread(scores, models, splits, splits)
        return by_row.settled(variances), evidence


def p_of_equal_means(
    estimates: Floats,
    variances: Floats,
    df: Floats,
    sizes: Floats,
    correlations: Floats | None,
) -> float:
    """Return the p-value of Brown and Forsythe's (1974) test of equal means.

    Both degrees of freedom are Satterthwaite's, and the levels may be correlated.
    The statistic is the spread of the estimates, weighted by their `sizes`, over its
    expectation. Unlike a Wald statistic it inverts no covariance, so it stays sound for
    small levels and for more levels than groups. For two estimates it is Welch's t.
    """
    shares, errors = sizes / sizes.sum(), np.sqrt(variances)
    centring = np.diag(shares) - np.outer(shares, shares)
    if correlations is None:
        product = centring * variances
    else:
        product = centring @ (correlations * np.outer(errors, errors))
    expected, spread = np.trace(product), shares @ (estimates - shares @ estimates) ** 2
    if expected <= 1e-12 * shares @ variances or not variances.any():
        return 1.0
    df_between = expected**2 / np.sum(product * product.T)
    parts = np.diag(centring) * variances
    df_within = parts.sum() ** 2 / np.sum(parts**2 / df)
    if correlations is not None:  # Levels that share their units share their df too.
        df_within = min(df_within, df_between * df.max())
    return float(stats.f.sf(spread / expected, df_between, df_within))
