"""From the scores per row of all the fits, to the variances of the by-row test."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple, Self

import numpy as np

from foldwise._fitting.results import RowStore
from foldwise._scoring import closed_forms
from foldwise._scoring.cautions import evidence_cautions, skew_cautions
from foldwise._scoring.closed_forms import Basis, basis_of, bounds_of, span_of_share
from foldwise._scoring.metric import Metric
from foldwise._splits.audit import Audit
from foldwise._stats.by_row import by_row_spread
from foldwise._stats.differences import with_df
from foldwise._stats.evidence import Evidence, RowVariances, span_of
from foldwise._stats.few_units import AtTheNull, NullTerms, Support, supports_of
from foldwise._stats.pair_variances import pair_squares
from foldwise._stats.racing import Gaps
from foldwise._stats.rounding import ratio_or_limit
from foldwise._stats.standings import Standings
from foldwise._stats.units import Units
from foldwise._utils.notes import Note
from foldwise._utils.typing import Floats, Ints

# A metric with no closed form is scored once more for each bucket.
_N_BUCKETS = 50
# Models are taken in blocks with this many scores per row, to bound the memory.
_NUMBERS_PER_BLOCK = 2**22
# All pairs in a block are computed, so it is small if few of them are needed.
_MOST_BESIDE_AN_ANCHOR = 16
# A difference of two sums of squares is rounding below this share of their size.
_LOST_TO_ROUNDING = 1e-12


@dataclass(frozen=True)
class RowLayout:
    """Each row's unit of evidence and bucket, the test rows of each split, and y."""

    units: Units
    buckets: Ints
    test_rows: Callable[[int], Ints]
    ratios: Floats
    y: Any

    @classmethod
    def of(cls, audit: Audit, test_rows: Callable[[int], Ints], y: Any) -> Self:
        """Return the layout of the splits that an audit has seen."""
        design, units = audit.design(), audit.units()
        if units.horizon is not None:
            # Buckets hold neighbouring units, and a test set has about _N_BUCKETS.
            n_test = int(np.mean(np.asarray(design.n_test)))
            per_split = n_test * units.count // len(units.codes)
            buckets = np.arange(units.count) // max(1, per_split // _N_BUCKETS)
        else:
            buckets = np.random.RandomState(0).permutation(units.count) % _N_BUCKETS
        return cls(units, buckets[units.codes], test_rows, design.ratios, y)

    @property
    def is_forward(self) -> bool:
        """Whether the splits go forward in time."""
        return self.units.horizon is not None

    def in_memory(self, splits: Iterable[int]) -> Self:
        """Return the layout of these splits, which outlives the run that made them."""
        splits, kind = list(splits), np.min_scalar_type(len(self.buckets))
        tests = [self.test_rows(split).astype(kind) for split in splits]
        return replace(self, test_rows=tests.__getitem__, ratios=self.ratios[splits])

    def subset(self, rows: Ints, test_sets: Sequence[Ints]) -> Self:
        """Return the layout of some rows, given where each split tests them."""
        buckets = np.unique(self.buckets[rows], return_inverse=True)[1]
        units, y = self.units.subset(rows), self.y[rows]
        return type(self)(units, buckets, test_sets.__getitem__, self.ratios, y)

    def tested(self, splits: Ints) -> Ints:
        """Return the rows that any of these splits tests."""
        is_tested = np.zeros(len(self.buckets), dtype=bool)
        for split in splits.tolist():
            is_tested[self.test_rows(split)] = True
        return np.flatnonzero(is_tested)


class Totals(NamedTuple):
    """The running sums of some models over some splits.

    Attributes
    ----------
    rows
        The rows that were tested.
    parts
        Each model's total t for each of those rows.
    of_one_split
        The pair variances E that one split's score gets from its test units alone.
    units
        The units of those rows, or their buckets if the metric has no formula.
    n_tests
        The number of splits that test each unit.
    """

    rows: Ints
    parts: Floats
    of_one_split: Floats
    units: Units
    n_tests: Ints

    def within_units(self, n_splits: int) -> Floats:
        """Return the pair variances W, or infinity if too few units are tested again.

        W is what one split's score gets from how its test units vary between the
        training sets.
        """
        n_repeats = (self.n_tests - 1).sum()
        if n_repeats < self.units.count:
            return np.full_like(self.of_one_split, np.inf)
        sums = self.units.totals(self.parts) * (n_splits / np.sqrt(self.n_tests))
        total = self.of_one_split * n_splits
        squares = total - pair_squares(sums)
        squares[squares < _LOST_TO_ROUNDING * total] = 0
        return np.asarray(squares / n_repeats * self.n_tests.sum() / n_splits)


class Spread(NamedTuple):
    """The variances of some models' means and of one split, and their evidence."""

    found: RowVariances
    of_one_split: Floats
    evidence: Evidence


@dataclass(frozen=True)
class MetricRows:
    """The scores per row of one metric. `weights` are those that its scorer gets.

    For a subgroup, `whole_span` is the range of the scores of all the rows.
    """

    layout: RowLayout
    store: RowStore
    models: Sequence[str]
    name: str
    metric: Metric | None
    weights: Floats | None
    whole_span: Floats | float | None = None

    def recorded(
        self, scores: Floats, n_tried: Ints, n_fitted: Ints | None = None
    ) -> tuple[RowVariances | None, tuple[Note, ...]]:
        """Return the variances and any cautions, or None if some fit has no rows.

        A model was scored on its first `n_tried` splits, and has rows for the first
        `n_fitted` of them. A pair is tested on what both of its models have.
        """
        usable, (k, n_splits) = Standings(scores, n_tried), scores.shape
        n_fitted = n_tried if n_fitted is None else n_fitted
        is_wanted = np.isfinite(scores) & (np.arange(n_splits) < n_fitted[:, None])
        if (is_wanted & ~self.store.has_rows)[usable.models].any():
            return None, ()
        variances, df = np.full((k, k), np.nan), np.full((k, k), np.inf)
        terms = NullTerms(*np.zeros((2, k, k)))
        # A pair with more splits gets its final variance in a later round.
        for m, n in np.unique(np.c_[n_fitted, n_tried][usable.models], axis=0):
            fitted, scored = (usable.splits[usable.splits < end] for end in (m, n))
            is_cut_short = self.layout.is_forward and n < n_splits
            if len(scored) < 2 or not len(fitted) or is_cut_short:
                continue
            has_as_many = ((n_fitted >= m) & (n_tried >= n))[usable.models]
            for models in self._unions_of_blocks(usable.models[has_as_many]):
                pairs = np.ix_(models, models)
                spread = self.spread(scores, models, fitted, scored).found
                variances[pairs], df[pairs] = spread.variances, spread.df
                terms.slopes[pairs], terms.jumps[pairs] = spread.terms or (0, 0)
        found = self.settled(RowVariances(variances, df, terms))
        return found, tuple(self._cautions(found, usable))

    def settled(self, found: RowVariances) -> RowVariances:
        """Return some variances as a result records them, with NaN where unknown."""
        df, terms = found.df, found.terms or NullTerms(*np.zeros((2, *found.df.shape)))
        # One unit has no variance, and allows no verdict.
        variances = np.where(df == 0, 0, found.variances)
        # A model that diverged may overflow. The corrected test copes with that.
        is_known = np.isfinite([variances, *terms]).all(axis=0) | (df == 0)
        terms = NullTerms(*np.where(is_known & (df > 0), terms, 0))
        found = RowVariances(np.where(is_known, variances, np.nan), df, terms)
        return found.for_test("by-row", bounds_of(self.metric))

    def spread(
        self, scores: Floats, models: Ints, fitted: Ints, scored: Ints
    ) -> Spread:
        """Return how much some models' means would vary.

        The means are over the splits `scored`, of which the `fitted` ones have rows.
        """
        with np.errstate(over="ignore", invalid="ignore"):
            totals, own = self.totals(scores, models, fitted), scores[models][:, scored]
            means, within = own.mean(axis=1), totals.within_units(len(fitted))
            evidence = self._evidence(totals, models, fitted, means)
            if self.whole_span is not None:
                evidence = evidence.of_a_subgroup(self.whole_span)
            if self.layout.is_forward:
                return Spread(evidence.spread(), totals.of_one_split, evidence)
            between = pair_squares(own - means[:, None]) / (len(scored) - 1)
            unexplained, coverage = between - totals.of_one_split, 1.0
            if len(fitted) < len(scored):
                coverage = len(totals.rows) / len(self.layout.tested(scored))
            r_bar = self.layout.ratios[scored].mean()
            spread = by_row_spread(evidence, unexplained, within, r_bar, coverage)
        return Spread(spread, totals.of_one_split, evidence)

    def totals(self, scores: Floats, models: Ints, splits: Ints) -> Totals:
        """Sum these models' scores per row over these splits, one split at a time."""
        layout, cells = self.layout, np.ix_(models, splits)
        units = replace(layout.units, weights=self.weights)
        if not (layout.is_forward or self.store.is_exact[cells].all()):
            units = Units(layout.buckets, "group")
        offsets = scores[cells] - scores[cells].mean(axis=1, keepdims=True)
        rows, place = layout.tested(splits), np.zeros(len(units.codes), np.intp)
        place[rows] = np.arange(len(rows))
        parts = np.zeros((len(models), len(rows)))
        squares = np.zeros((len(models), len(models)))
        n_tests = np.zeros(units.count, np.intp)
        for split, offset in zip(splits.tolist(), offsets.T, strict=True):
            if not len(test := layout.test_rows(split)):
                continue
            own = [self.store.influence(i, split) for i in models.tolist()]
            values, places = (np.array(own) + offset[:, None]) / len(test), place[test]
            for total, row in zip(parts, values, strict=True):
                np.add.at(total, places, row)  # A test set may hold a row twice.
            squares += pair_squares(units.subset(test).totals(values))
            n_tests[units.codes[test]] += 1
        parts /= len(splits)
        of_one_split = squares / len(splits)
        return Totals(
            rows, parts, of_one_split, units.subset(rows), n_tests[n_tests > 0]
        )

    def gaps(
        self, scores: Floats, models: Ints, splits: Ints, eps: float, anchor: int
    ) -> Gaps:
        """Return how far the models are behind the one at place `anchor` among them."""
        r_bar = self.layout.ratios[splits].mean()
        observed = Gaps.corrected(scores[np.ix_(models, splits)], anchor, r_bar, eps)
        blocks = []
        for block in self._blocks_with(models[anchor], models):
            found, of_one_split, _ = self.spread(scores, block, splits, splits)
            matrices = found.variances, found.df, of_one_split, *(found.terms or ())
            blocks.append([matrix[0, 1:] for matrix in matrices])
        variances, df, of_one_split, slope, jump = np.hstack(blocks)
        # A variance that overflowed is unknown, and stops no model.
        df = np.where(np.isfinite(variances), df, 0)
        tests = with_df(observed.tests.mean, np.sqrt(variances), df, (-np.inf, np.inf))
        tests = AtTheNull(**vars(tests), slope=slope, jump=jump)
        return observed.by_row(tests, of_one_split)

    def effective_units(
        self, scores: Floats, models: Ints, splits: Ints, anchor: int
    ) -> Floats:
        """Return how many units, in effect, carry each difference from `anchor`."""
        found = []
        for block in self._blocks_with(anchor, models):
            totals = self.totals(scores, block, splits)
            gaps = totals.units.totals(totals.parts[1:] - totals.parts[0])
            squares = ratio_or_limit(gaps, np.abs(gaps).max(axis=1, keepdims=True)) ** 2
            found.append(
                ratio_or_limit(squares.sum(axis=1) ** 2, (squares**2).sum(axis=1))
            )
        return np.concatenate(found)

    def _blocks_with(self, anchor: int, models: Ints) -> Iterator[Ints]:
        """Yield the anchor followed by a few of the models, until all were yielded."""
        size = min(self.block_size, _MOST_BESIDE_AN_ANCHOR)
        for start in range(0, len(models), size):
            yield np.r_[anchor, models[start : start + size]]

    @property
    def block_size(self) -> int:
        """The number of models whose scores per row are held together."""
        return max(2, _NUMBERS_PER_BLOCK // len(self.layout.buckets))

    def _unions_of_blocks(self, models: Ints) -> Iterator[Ints]:
        """Yield small sets of the models, so that every pair is in one of them."""
        blocks = np.array_split(models, max(2, -(-len(models) // self.block_size)))
        return map(np.concatenate, combinations(blocks, 2))

    def _evidence(
        self, totals: Totals, models: Ints, splits: Ints, means: Floats
    ) -> Evidence:
        influences = totals.parts
        influences *= len(totals.rows)
        supports = self._supports(models, splits, totals.rows)
        if self.metric is not None and self.metric.is_hit_rate:
            span = span_of_share(self.metric)
            return Evidence(influences, totals.units, supports, span, True)
        spans = span_of(influences, means, totals.units)
        return Evidence(influences, totals.units, supports, spans, False)

    def _units(self, rows: Ints) -> Units:
        return replace(self.layout.units, weights=self.weights).subset(rows)

    @cached_property
    def _basis(self) -> Basis:
        return basis_of(self.metric, self.layout.y)

    @cached_property
    def _true_bases(self) -> Ints | None:
        if self._basis == "all rows":
            return None
        return closed_forms.bases(self.metric, self.layout.y)

    def _supports(self, models: Ints, splits: Ints, rows: Ints) -> list[Support]:
        units, bases = self._units(rows), self._true_bases
        if self._basis != "predictions" or bases is None:
            shared = None if bases is None else bases[rows]
            return supports_of(units, [shared]) * len(models)
        # A row's base follows its prediction in the last split that tested it.
        predicted = np.tile(bases, (len(models), 1))
        for split in splits.tolist():
            for own, model in zip(predicted, models.tolist(), strict=True):
                if (found := self.store.bases(model, split)) is not None:
                    own[self.layout.test_rows(split)] = found
        return supports_of(units, list(predicted[:, rows]))

    @property
    def label(self) -> str | None:
        """What reports call the metric, if its name is only "score"."""
        return self.metric.label_for(self.name) if self.metric else None

    def _cautions(self, found: RowVariances, usable: Standings) -> Iterator[Note]:
        """Yield what is doubtful about the leading models."""
        if not usable.is_finished.any():
            return
        order = usable.order[usable.is_finished[usable.order]]
        models = usable.models[order[: self.block_size]]
        names, rows = self.models, self.layout.tested(usable.splits)
        labels, units = [names[i] for i in models], self._units(rows)
        supports = self._supports(models, usable.splits, rows)
        yield from evidence_cautions(
            self.label or self.name, self._basis, labels, supports, units
        )
        if not (self.metric and self.metric.is_hit_rate):
            own = found.of_models(models)
            yield from skew_cautions(
                self.label or self.name, labels, own, units, of_first_only=True
            )
