"""The evidence in the rows of a test, and the variances that follow from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np

from foldwise._stats import few_units, time_series
from foldwise._stats.arithmetic import pair_shapes, pair_squares, ratio_or_limit
from foldwise._stats.few_units import NullTerms, Support, Units
from foldwise._stats.inference import Differences, with_df
from foldwise._utils.typing import Array, Bools, Floats, Ints

# This many units, drawn at random, show whether most of them tie.
_TIE_SAMPLE = 101
# Scores that went through a file have often been rounded, so a difference of this
# share of their scale counts as none.
_TIE_TOLERANCE = 1e-3


RowTest = Literal[
    "by-row", "mcnemar", "delong", "paired-t", "delta", "diebold-mariano", "bootstrap"
]


@dataclass(frozen=True)
class RowVariances:
    """What the scores per row say about the means. It holds none of the rows.

    Attributes
    ----------
    variances
        The pair variances of the means. NaN stands for unknown.
    df
        A matrix of their degrees of freedom: infinite for a normal reference, and 0
        where too few units stand behind a score to estimate its variance.
    terms
        How the variances change with the value under test, if any of them does.
    test
        The test that these variances belong to.
    bounds
        The least and the greatest value that the metric can take.
    is_replaced
        Whether a more cautious estimate in time replaced one that was not positive.
    """

    variances: Floats
    df: Floats
    terms: NullTerms | None = None
    test: RowTest = "by-row"
    bounds: tuple[float, float] = (-np.inf, np.inf)
    is_replaced: bool = False

    def for_test(self, test: RowTest, bounds: tuple[float, float]) -> Self:
        """Return the variances as a result records them."""
        terms = self.terms if self.terms and self.terms.jumps.any() else None
        return replace(self, test=test, bounds=bounds, terms=terms)

    def of_models(self, models: Ints) -> Self:
        """Return the variances of these models only."""
        pairs = np.ix_(models, models)
        terms = self.terms and NullTerms(*(matrix[pairs] for matrix in self.terms))
        variances, df = self.variances[pairs], self.df[pairs]
        return replace(self, variances=variances, df=df, terms=terms)

    def negated(self) -> Self:
        """Return the variances of the scores with the opposite sign."""
        terms = self.terms and self.terms._replace(slopes=0 - self.terms.slopes)
        low, high = self.bounds
        return replace(self, bounds=(0 - high, 0 - low), terms=terms)

    def own_scores(self, models: Ints, scores: Floats) -> Differences:
        """Return the tests of these models' own scores."""
        std_error, df = np.sqrt(self.variances[models, models]), self.df[models, models]
        tests = with_df(scores, std_error, df, self.bounds)
        return few_units.at_the_null(tests, self.terms, models)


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

    def spread(self) -> RowVariances:
        """Return the pair variances, with their df and their terms at the null."""
        observed = self.at_the_estimate()
        terms, df = self.null_terms(observed.variances), observed.df
        if not self.is_share and self.units.horizon is None:
            df = few_units.skewed_df(df, terms, observed.variances, self._steps)
        return replace(observed, df=df, terms=terms)

    def null_terms(self, variances: Floats) -> NullTerms:
        """Return how these variances would change with the value under test."""
        (_, thirds, fourths), n = self._shapes, self.units.count
        slopes = thirds * (1 - 1 / n) ** 1.5 * np.sqrt(variances)
        excess = _excess(fourths * (1 - 1 / n) ** 2, self._effective_units())
        jumps = np.maximum(np.sqrt(excess * variances), self._steps)
        return NullTerms(slopes, _at_least_slopes(jumps, slopes)).where_needed(
            variances
        )

    def _effective_units(self) -> Floats:
        """Return each pair's units in effect, which are fewer if masses differ."""
        sizes = [s.mass.sum() ** 2 / (s.mass @ s.mass) for s in self.supports]
        return np.minimum(np.maximum.outer(sizes, sizes), self.units.count)

    @cached_property
    def _shapes(self) -> Floats:
        return pair_shapes(self._unit_totals)

    @cached_property
    def _steps(self) -> Floats:
        """How far a unit that the sample lacks might move each difference."""
        first = self.supports[0]
        shares = [s.concentration / s.n_bases for s in self.supports]
        steps = self._step(np.maximum.outer(shares, shares), self._shapes)
        if not self.is_share:
            return np.where(self._mostly_tie(), steps, 0)
        if any(not np.array_equal(s.bases, first.bases) for s in self.supports):
            return _with_own_steps(steps)
        return self._within_each_base(steps)

    def _within_each_base(self, steps: Floats) -> Floats:
        first = self.supports[0]
        # Disagreements on one class must not hide that another class shows none.
        for base in np.unique(first.bases) if first.n_bases > 1 else ():
            rows = np.flatnonzero(first.bases == base)
            units = self.units.subset(rows)
            (weights,) = units.totals(units.row_weights[None])
            share = (
                ratio_or_limit(weights @ weights, weights.sum() ** 2) / first.n_bases
            )
            shapes = pair_shapes(units.totals(self.influences[:, rows]))
            steps = np.maximum(steps, self._step(share, shapes))
        return steps

    def _step(self, share: Floats, shapes: Floats) -> Floats:
        """Return the most that a unit could do, over one plus the units that differ."""
        squares, _, fourths = shapes
        rounding = ratio_or_limit((_TIE_TOLERANCE * self.span) ** 2, squares) ** 2
        n_differing = ratio_or_limit(squares > 0, fourths + self.units.count * rounding)
        return self.span * share / (1 + n_differing)

    def _mostly_tie(self) -> Bools:
        """Tell where most units have the same mean difference."""
        (weights,) = self.units.totals(self.units.row_weights[None])
        some = np.random.default_rng(0).permutation(weights.nonzero()[0])[:_TIE_SAMPLE]
        means = self.units.totals(self.influences)[:, some] / weights[some]
        noise = _TIE_TOLERANCE * np.abs(means).mean(axis=1, keepdims=True)
        do_tie = np.empty((len(means),) * 2, dtype=bool)
        for i, of_model in enumerate(means):
            gaps = np.vstack([of_model, of_model - means[i + 1 :]])
            gaps -= np.median(gaps, axis=1, keepdims=True)
            is_tie = abs(gaps) <= np.maximum(noise[i], noise[i:])
            do_tie[i, i:] = do_tie[i:, i] = is_tie.mean(axis=1) > 0.5
        return do_tie

    def at_the_estimate(self) -> RowVariances:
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
            variances = pair_squares(self._unit_totals) / (units.count**2 - units.count)
        df = few_units.pair_df(supports, df)
        return RowVariances(variances, df, is_replaced=is_replaced)

    def of_a_subgroup(self, span: Floats | float) -> "Evidence":
        """Return the evidence for a subgroup, given the `span` of all the rows.

        A subgroup may lack the extremes that its rows could have. It may also lack any
        row that a model flags, which is no evidence against that model.
        """
        supports = [s if s.n_units else s._replace(df=0) for s in self.supports]
        return replace(self, span=span, supports=supports)

    def as_if_ample(self) -> "Evidence":
        """Return the evidence without the allowance for a base with few units."""
        ample = self.supports[0]._replace(is_ample=True)
        return replace(self, supports=[ample] * len(self.supports))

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


def _excess(fourths: Floats, n_units: Floats) -> Floats:
    """Return how far fourth moments exceed those of normal values, 3 / n_units."""
    return np.maximum(fourths - 3 / n_units, 0)


def _at_least_slopes(jumps: Floats, slopes: Floats) -> Floats:
    """Raise the jumps, so that the statistic falls as the null rises."""
    return np.where(jumps > 0, np.maximum(jumps, abs(slopes)), 0)


def _with_own_steps(steps: Floats) -> Floats:
    """Count each model's own step too, if each has its own rows, as for precision."""
    return np.maximum(steps, np.maximum.outer(np.diag(steps), np.diag(steps)))


def span_of(influences: Floats, scores: Floats, units: Units) -> Floats:
    """Return each pair's range of the rows' scores, which for a mean are the losses.

    A model's own score takes the range of all the models.
    """
    weights = units.row_weights
    is_counted, scale = weights > 0, weights[weights > 0] / weights.mean()
    values = (row[is_counted] / scale for row in influences)
    low, high = np.transpose([(row.min(), row.max()) for row in values]) + scores
    spans: Floats = np.maximum.outer(high, high) - np.minimum.outer(low, low)
    np.fill_diagonal(spans, spans.max())
    return spans


def mean_over_runs(values: Floats, owners: Ints) -> Floats:
    """Average the rows of `values` that have the same owner."""
    return np.array([values[owners == i].mean(axis=0) for i in range(owners.max() + 1)])


def spread_over_runs(evidence: Evidence, scores: Floats, owners: Ints) -> RowVariances:
    """Return the methods' pair variances, from the evidence and scores of their runs.

    The test rows and the runs each add a variance. Both parts hold the noise of single
    cells, a run's luck on one row, which must be counted once only.
    """
    n_runs = np.bincount(owners)
    rows = _of_methods(evidence, owners).spread()
    residuals = replace(evidence, influences=_residuals(evidence.influences, owners))
    if (resamples := evidence.resamples) is not None:
        resamples = resamples._replace(scores=_residuals(resamples.scores, owners))
    within = replace(residuals, resamples=resamples).at_the_estimate().variances
    divisor = np.maximum(n_runs * (n_runs - 1), 1)
    cells = np.bincount(owners, np.diag(within)) / divisor
    runs = np.bincount(owners, _residuals(scores, owners) ** 2) / divisor
    variances = rows.variances + _of_pairs(np.maximum(runs - cells, 0))
    # Satterthwaite's degrees of freedom, at most those of all the parts together.
    doubt = ratio_or_limit(rows.variances**2, rows.df) + _of_pairs(
        runs**2 / np.maximum(n_runs - 1, 1)
    )
    df = np.clip(
        ratio_or_limit(variances**2, doubt), 1, rows.df + _of_pairs(n_runs - 1)
    )
    is_plain = (_of_pairs(runs) == 0) | (rows.df == 0)
    df = np.where(is_plain, rows.df, df)
    terms = rows.terms and rows.terms.where_needed(variances)
    return replace(rows, variances=variances, df=df, terms=terms)


def _residuals(values: Floats, owners: Ints) -> Floats:
    return values - mean_over_runs(values, owners)[owners]


def _of_methods(evidence: Evidence, owners: Ints) -> Evidence:
    """Average each method's runs. The run with the fewest units behind it counts."""

    def weakest(supports: Sequence[Support]) -> list[Support]:
        runs = (np.flatnonzero(owners == i).tolist() for i in range(owners.max() + 1))
        return [
            min((supports[r] for r in members), key=lambda s: s.df) for members in runs
        ]

    if (resamples := evidence.resamples) is not None:
        scores, units, supports = resamples
        resamples = Resamples(mean_over_runs(scores, owners), units, weakest(supports))
    return replace(
        evidence,
        influences=mean_over_runs(evidence.influences, owners),
        supports=weakest(evidence.supports),
        span=np.max(evidence.span),
        resamples=resamples,
    )


def _of_pairs(values: Array) -> Floats:
    """Return each pair's sum of two values, with a model's own on the diagonal."""
    return np.asarray(np.add.outer(values, values) - np.diag(values))
