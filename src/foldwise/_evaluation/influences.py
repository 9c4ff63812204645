"""From the scores per row of all the fits, to variances and the cautions on them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from foldwise._fitting.results import Failures, FitResults, RowStore
from foldwise._records.score_table import MetricScores, Standings, until_stopped
from foldwise._scoring import closed_forms
from foldwise._scoring.closed_forms import Basis, closed_form
from foldwise._scoring.metric import Metric, positives_of, two_classes
from foldwise._splits import SplitFacts, Splits
from foldwise._stats.arithmetic import pair_squares
from foldwise._stats.by_row import by_row_spread
from foldwise._stats.evidence import Evidence, RowVariances, span_of
from foldwise._stats.few_units import NullTerms, Support, Units, supports_of
from foldwise._utils.messages import Note, advice_on_extremes, count, quoted
from foldwise._utils.typing import Data, Floats, Ints

# Models are taken in blocks with this many scores per row, to bound the memory.
_NUMBERS_PER_BLOCK = 2**22
# A difference of two sums of squares is rounding below this share of their size.
_LOST_TO_ROUNDING = 1e-12


class Totals(NamedTuple):
    """The sums of some models over some splits. `_stats.by_row` defines t and E.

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


@dataclass(frozen=True)
class MetricRows:
    """The scores per row of one metric. `weights` are those that its scorer gets.

    For a subgroup, `whole_span` is the range of the scores of all the rows.
    """

    splits: Splits
    results: FitResults
    name: str
    metric: Metric | None
    weights: Floats | None
    whole_span: Floats | float | None = None

    @property
    def store(self) -> RowStore:
        """The influence of each test row on each score."""
        return self.results.rows[self.name]

    def metric_scores(
        self, n_tried: Ints | None, errors: Failures, uses_rows: bool
    ) -> MetricScores:
        """Return all that a table holds of this metric."""
        scores = until_stopped(self.results.scores_of(self.name), n_tried)
        from_rows, cautions = (
            self.variances(scores, n_tried) if uses_rows else (None, ())
        )
        return MetricScores(
            scores,
            is_negated=self.metric is not None and self.metric.sign < 0,
            errors={
                m: {s: e.reason for s, e in causes.items()}
                for m, causes in errors.items()
            },
            messages={
                model: causes[min(causes)].message for model, causes in errors.items()
            },
            from_rows=from_rows,
            label=self.label,
            notes=cautions,
            positives=positives_of(self.metric, self.splits.y),
        )

    def variances(
        self, scores: Floats, n_tried: Ints | None, n_fitted: Ints | None = None
    ) -> tuple[RowVariances | None, tuple[Note, ...]]:
        """Return the variances and any cautions, or None if some fit has no rows.

        A model was scored on its first `n_tried` splits, and has rows for the first
        `n_fitted` of them. A pair is tested on what both of its models have.
        """
        usable, (k, n_splits) = Standings(scores, n_tried), scores.shape
        n_tried = np.full(k, n_splits) if n_tried is None else n_tried
        n_fitted = n_tried if n_fitted is None else n_fitted
        is_wanted = np.isfinite(scores) & (np.arange(n_splits) < n_fitted[:, None])
        if (is_wanted & ~self.store.has_rows)[usable.models].any():
            return None, ()
        variances, df = np.full((k, k), np.nan), np.full((k, k), np.inf)
        terms = NullTerms(*np.zeros((2, k, k)))
        # A pair with more splits gets its final variance in a later round.
        for m, n in np.unique(np.c_[n_fitted, n_tried][usable.models], axis=0):
            fitted, scored = (usable.splits[usable.splits < end] for end in (m, n))
            is_cut_short = self.splits.is_forward and n < n_splits
            if len(scored) < 2 or not len(fitted) or is_cut_short:
                continue
            has_as_many = ((n_fitted >= m) & (n_tried >= n))[usable.models]
            for models in self._unions_of_blocks(usable.models[has_as_many]):
                pairs = np.ix_(models, models)
                spread, *_ = self.spread(scores, models, fitted, scored)
                variances[pairs], df[pairs] = spread.variances, spread.df
                terms.slopes[pairs], terms.jumps[pairs] = spread.terms or (0, 0)
        spread = self.settled(RowVariances(variances, df, terms))
        return spread, tuple(self._cautions(spread, usable))

    def settled(self, spread: RowVariances) -> RowVariances:
        """Return some variances as a result records them, with NaN where unknown."""
        df = spread.df
        terms = spread.terms or NullTerms(*np.zeros((2, *spread.df.shape)))
        # One unit has no variance, and allows no verdict.
        variances = np.where(df == 0, 0, spread.variances)
        # A model that diverged may overflow. The corrected test copes with that.
        is_known = np.isfinite([variances, *terms]).all(axis=0) | (df == 0)
        terms = NullTerms(*np.where(is_known & (df > 0), terms, 0))
        spread = RowVariances(np.where(is_known, variances, np.nan), df, terms)
        return spread.for_test("by-row", closed_forms.bounds_of(self.metric))

    def spread(
        self, scores: Floats, models: Ints, fitted: Ints, scored: Ints
    ) -> tuple[RowVariances, Floats, Evidence]:
        """Return the variances of some models' means and of one split, with evidence.

        The means are over the splits `scored`, of which the `fitted` ones have rows.
        """
        with np.errstate(over="ignore", invalid="ignore"):
            totals = self.totals(scores, models, fitted)
            of_models = scores[models][:, scored]
            means, within = of_models.mean(axis=1), totals.within_units(len(fitted))
            evidence = self._evidence(totals, models, fitted, means)
            if self.whole_span is not None:
                evidence = evidence.of_a_subgroup(self.whole_span)
            if self.splits.is_forward:
                return evidence.spread(), totals.of_one_split, evidence
            between = pair_squares(of_models - means[:, None]) / (len(scored) - 1)
            unexplained, coverage = between - totals.of_one_split, 1.0
            if len(fitted) < len(scored):
                coverage = len(totals.rows) / len(self.splits.tested(scored))
            r_bar = self.splits.design.ratios[scored].mean()
            spread = by_row_spread(evidence, unexplained, within, r_bar, coverage)
        return spread, totals.of_one_split, evidence

    def totals(self, scores: Floats, models: Ints, splits: Ints) -> Totals:
        """Sum these models' scores per row over these splits, one split at a time."""
        cells = np.ix_(models, splits)
        units = replace(self.splits.units, weights=self.weights)
        if not (self.splits.is_forward or self.store.is_exact[cells].all()):
            units = Units(self.splits.buckets, "group")
        offsets = scores[cells] - scores[cells].mean(axis=1, keepdims=True)
        rows, place = self.splits.tested(splits), np.zeros(len(units.codes), np.intp)
        place[rows] = np.arange(len(rows))
        parts = np.zeros((len(models), len(rows)))
        squares = np.zeros((len(models), len(models)))
        n_tests: Any = np.zeros(units.count, np.int32)
        for split, offset in zip(splits.tolist(), offsets.T, strict=True):
            if not len(test := self.splits.test_rows(split)):
                continue
            influences = [self.store.influence(i, split) for i in models.tolist()]
            values = (np.array(influences) + offset[:, None]) / len(test)
            places = place[test]
            for total, row in zip(parts, values, strict=True):
                np.add.at(total, places, row)  # A test set may hold a row twice.
            squares += pair_squares(units.subset(test).totals(values))
            n_tests[units.codes[test]] += 1
        parts /= len(splits)
        of_one_split = squares / len(splits)
        return Totals(
            rows, parts, of_one_split, units.subset(rows), n_tests[n_tests > 0]
        )

    @property
    def block_size(self) -> int:
        """The number of models whose scores per row are held together."""
        return max(2, _NUMBERS_PER_BLOCK // len(self.splits.buckets))

    def _unions_of_blocks(self, models: Ints) -> Iterator[Ints]:
        """Yield small sets of the models, so that every pair is in one of them."""
        blocks = np.array_split(models, max(2, -(-len(models) // self.block_size)))
        return map(np.concatenate, combinations(blocks, 2))

    def _evidence(
        self, totals: Totals, models: Ints, splits: Ints, means: Floats
    ) -> Evidence:
        influences = totals.parts
        influences *= len(totals.rows)
        # Reusing the totals' units saves memory. Unless they are rows, they may be
        # buckets, which are not the units of evidence.
        units = totals.units if totals.units.are_rows else self._units(totals.rows)
        supports = self._supports(models, splits, totals.rows, units)
        if self.metric is not None and self.metric.is_hit_rate:
            span = closed_forms.span_of_share(self.metric)
            return Evidence(influences, totals.units, supports, span, True)
        spans = span_of(influences, means, totals.units)
        return Evidence(influences, totals.units, supports, spans, False)

    def _units(self, rows: Ints) -> Units:
        return replace(self.splits.units, weights=self.weights).subset(rows)

    @cached_property
    def _basis(self) -> Basis:
        return closed_forms.basis_of(self.metric, self.splits.y)

    @cached_property
    def _true_bases(self) -> Ints | None:
        if self._basis == "all rows":
            return None
        return closed_forms.bases(self.metric, self.splits.y)

    def _supports(
        self, models: Ints, splits: Ints, rows: Ints, units: Units
    ) -> list[Support]:
        bases = self._true_bases
        if self._basis != "predictions" or bases is None:
            shared = None if bases is None else bases[rows]
            return supports_of(units, [shared]) * len(models)
        # A row's base follows its prediction in the last split that tested it.
        predicted = np.tile(bases, (len(models), 1))
        for split in splits.tolist():
            for of_model, model in zip(predicted, models.tolist(), strict=True):
                if (in_split := self.store.bases(model, split)) is not None:
                    of_model[self.splits.test_rows(split)] = in_split
        return supports_of(units, list(predicted[:, rows]))

    @property
    def label(self) -> str | None:
        """What reports call the metric, if its name is only "score"."""
        return self.metric.label_for(self.name) if self.metric else None

    def _cautions(self, spread: RowVariances, usable: Standings) -> Iterator[Note]:
        """Yield what is doubtful about the leading models."""
        if not usable.is_finished.any():
            return
        order = usable.order[usable.is_finished[usable.order]]
        models = usable.models[order[: self.block_size]]
        names, rows = self.results.names, self.splits.tested(usable.splits)
        labels, units = [names[i] for i in models], self._units(rows)
        supports = self._supports(models, usable.splits, rows, units)
        yield from evidence_cautions(
            self.label or self.name, self._basis, labels, supports, units
        )
        if not (self.metric and self.metric.is_hit_rate):
            of_leaders = spread.of_models(models)
            yield from skew_cautions(
                self.label or self.name, labels, of_leaders, units, of_first_only=True
            )


_FEWEST_OF_A_CLASS = 30
_MOST_AS_SUBGROUPS = 20


def rare_class_cautions(metric: str, n_rarest: int | None) -> Iterator[Note]:
    """Yield a caution if the corrected t-test has few rows of a class to go by."""
    if n_rarest is not None and n_rarest < _FEWEST_OF_A_CLASS:
        yield Note(
            "correction",
            f"The rarest class has only {n_rarest} rows (the positives, as a rule), on "
            f"which {metric} rests, so p-values and intervals may be too small.",
            "Distrust a p-value near alpha.",
        )


def evidence_cautions(
    metric: str,
    basis: Basis,
    names: Sequence[str],
    evidence: Sequence[Support],
    units: Units,
    on_one_test_set: bool = False,
) -> Iterator[Note]:
    """Yield a caution if few units stand behind some model's score."""
    supports = dict(zip(names, evidence, strict=True))
    undefined = [name for name, support in supports.items() if not support.n_units]
    if undefined and basis == "predictions":
        yield Note(
            "caution",
            f"The {metric} of {quoted(undefined)} is undefined, because no row was "
            "predicted to be in the scored class. It counts as the value of "
            "zero_division, which is 0 by default.",
            "Lower the decision threshold, or judge by a metric such as F1.",
        )
    name, weakest = min(supports.items(), key=lambda pair: pair[1].df)
    is_plain = units.count == len(units.codes) and not units.are_weighted
    if basis == "all rows" and is_plain and units.kind != "group":
        return  # The t-test is exact for any number of equal rows.
    if not weakest.is_scant:
        return
    noun = units.kind
    amount = f"only {count(weakest.n_units, noun)}"
    if weakest.is_uneven:
        amount = (
            f"a few {'heavily weighted' if units.are_weighted else 'large'} {noun}s"
        )
    subject = "The evidence" if basis == "all rows" else f"The evidence for {metric}"
    which = {
        "all rows": "",
        "classes": " of the rarest class"
        if weakest.n_bases <= 2
        else " of small classes",
        "positives": " with the positive class",
        "predictions": f" that {name!r} predicts to be in the scored class",
    }[basis]
    outcome = "intervals are wide" if weakest.df else "no verdict is possible"
    advice = f"More such {noun}s would help"
    advice += "." if units.are_rows else "; more rows in each would not."
    if on_one_test_set and noun == "group" and units.count < _MOST_AS_SUBGROUPS:
        advice += " If these are the only groups that matter, pass them as by= instead."
    yield Note(
        "caution" if on_one_test_set else "by-row",
        f"{subject} rests on {amount}{which}, so {outcome}.",
        advice,
    )


def skew_cautions(
    metric: str,
    names: Sequence[str],
    spread: RowVariances,
    units: Units,
    of_first_only: bool = False,
    has_predictions: bool = True,
) -> Iterator[Note]:
    """Yield a caution if a few units carry the variance of some pair's difference."""
    if spread.terms is None:
        return
    is_few = spread.terms.rest_on_few(spread.variances, units.count)
    is_few = np.triu(is_few, 1)[: 1 if of_first_only else None]
    where = "row_differences() shows which rows. " if has_predictions else ""
    for a, b in np.argwhere(is_few)[:1].tolist():
        yield Note(
            "caution",
            f"A few {units.kind}s decide the difference in {metric} between "
            f"{names[a]!r} and {names[b]!r}. The sample may lack others that are more "
            "extreme, so the p-value may be too small.",
            f"{where}More {units.kind}s would help. {advice_on_extremes(metric)}",
        )


_MOST_DEGENERATE = 0.1
# These give NaN where they are undefined, and such splits are dropped.
_NAN_IF_UNDEFINED = ("roc_auc_score", "r2_score")
_RANKINGS = ("roc_auc_score", "average_precision_score")
_LARGER_FOLDS = "Use larger or stratified folds, such as StratifiedGroupKFold's."


def metric_notes(
    name: str, metric: Metric | None, y: Data, facts: SplitFacts, pooled: bool | None
) -> tuple[Note, ...]:
    """Return the cautions about one metric on this target and these splits."""
    if metric is not None:
        name = metric.label_for(name) or name
    notes = list(pooling_cautions(name, metric, y, facts, pooled))
    ranks = "roc_auc", "average_precision"
    if metric is not None and metric.name.removesuffix("_score") in ranks:
        notes += rare_class_cautions(name, min(two_classes(y).values(), default=None))
    return tuple(notes)


def pooling_cautions(
    name: str, metric: Metric | None, y: Data, facts: SplitFacts, pooled: bool | None
) -> Iterator[Note]:
    """Yield a caution if the test sets do not suit a metric, as `pooled` takes it.

    Where `pooled` leaves the choice open, such test sets are an error.
    """
    if metric is None or y is None or not (lack := _lack(metric, y, facts)):
        return
    if pooled:
        if metric.name in _RANKINGS or metric.reads_scores:
            finding = (
                f"{lack}. Leaving one out shifts the balance of the classes in the "
                f"training set, which biases the pooled {name}."
            )
            yield Note("caution", finding, _LARGER_FOLDS)
    elif metric.name not in _NAN_IF_UNDEFINED:
        finding = f"{lack}, on which {name} means little. Its mean may mislead."
        if pooled is None:
            raise ValueError(
                f"{finding} {_LARGER_FOLDS} Or make the comparison with pooled=True to "
                "compute it once on all the predictions, or with pooled=False to "
                "average it all the same."
            )
        yield Note("caution", finding, _LARGER_FOLDS)


def _lack(metric: Metric, y: Data, facts: SplitFacts) -> str:
    """Say what many test sets lack, unless the metric is a plain mean over rows."""
    form, most = closed_form(metric), _MOST_DEGENERATE * facts.n_splits
    is_mean = form is not None and form.kind in ("mean", "share of hits")
    if is_mean or metric.kwargs.get("average") == "micro":
        return ""
    if facts.n_single_rows > most:
        return f"{facts.n_single_rows:,} of {facts.n_splits:,} test sets hold one row"
    if facts.n_one_class > most and (
        metric.is_for_classes or closed_forms.basis_of(metric, y) != "all rows"
    ):
        return f"{facts.n_one_class:,} of {facts.n_splits:,} test sets hold one class"
    return ""
