"""From out-of-fold predictions to the table that a cross-validation would give."""

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from foldwise._design.audit import Audit
from foldwise._evaluation.by_row import MetricRows, RowLayout
from foldwise._evaluation.cross_validation import design_cautions
from foldwise._evaluation.holdout.variances import MeasuredMetric
from foldwise._fitting.results import FitResults, Outcome, RowScores
from foldwise._fitting.spool import SplitStore, Spool
from foldwise._metrics.closed_forms import closed_form
from foldwise._readers.holdout import Holdout
from foldwise._records.notes import Note, warn_of
from foldwise._records.score_table import MetricScores, ScoreTable
from foldwise._utils.typing import Ints


def audit_of_folds(
    folds: Any, splits: Sequence[tuple[Ints, Ints]], holdout: Holdout, dated: Any
) -> Audit:
    """Return the audit of the splits, unless they tear a group apart."""
    units = holdout.units
    groups = units.codes if units.kind == "group" else None
    audit = Audit(folds, len(holdout.y), dated, groups)
    for train, test in splits:
        audit.add(train, test)
    if audit.facts.n_leaking:
        raise ValueError(
            "A group has rows in several folds, so each model was trained on the "
            "groups that it predicts. Make the predictions again with GroupKFold. If "
            "the rows are independent, leave groups out."
        )
    return audit


def tabulate_folds(
    names: tuple[str, ...],
    measured: Mapping[str, MeasuredMetric],
    holdout: Holdout,
    splits: Sequence[tuple[Ints, Ints]],
    audit: Audit,
) -> ScoreTable:
    """Score each model on each fold, and find the by-row test's variances.

    `holdout` has all the rows, and `measured` only those that some fold tests.
    """
    design = audit.design()
    if max(len(test) for _, test in splits) == 1:
        _check_suit_single_rows(measured)
    with Spool() as spool:
        store = SplitStore(spool, len(holdout.y))
        for train, test in splits:
            store.append(train, test)
        layout = RowLayout.of(audit, store, holdout.y)
        results = FitResults(names, len(splits), spool)
        metrics = {
            name: _recorded(name, each, layout, results, holdout)
            for name, each in measured.items()
        }
    notes = tuple(design_cautions(design, audit.facts))
    found = [*notes, *(note for each in metrics.values() for note in each.notes)]
    warn_of(note for note in dict.fromkeys(found) if note.holds_for("by-row"))
    return ScoreTable(names, metrics, design, notes=notes)


def _check_suit_single_rows(measured: Mapping[str, MeasuredMetric]) -> None:
    for name, each in measured.items():
        form = closed_form(each.metric)
        if form is None or form.kind not in ("mean", "share of hits"):
            raise ValueError(
                f"Each fold has one row, on which {name} means nothing. Use larger "
                "folds, or a mean over rows, such as accuracy or the squared error."
            )


def _recorded(
    name: str,
    measured: MeasuredMetric,
    layout: RowLayout,
    results: FitResults,
    holdout: Holdout,
) -> MetricScores:
    n_folds, undefined = len(layout.splits), set()
    tested = layout.tested(np.arange(n_folds))
    for model, whole in enumerate(measured.measurements.values()):
        for fold in range(n_folds):
            test = layout.test_rows(fold)
            with warnings.catch_warnings(action="always", record=True) as caught:
                found = whole.subset(np.searchsorted(tested, test))
            if caught and math.isfinite(found.score):
                undefined.add(fold)
            outcome = Outcome(model, fold, {name: found.score})
            if math.isfinite(found.score) and (
                rows := RowScores.of(found, layout.buckets[test])
            ):
                outcome.rows[name] = rows
            results.add(outcome)
    metric, scores = measured.metric, results.scores[name]
    of_metric = MetricRows(layout, results, name, metric, holdout.units.weights)
    from_rows, cautions = of_metric.recorded(scores, np.full(len(scores), n_folds))
    if undefined:
        finding = (
            f"{name} is not well defined on {len(undefined):,} of {n_folds:,} folds, "
            "as when a fold lacks a class, so the mean over the folds may mislead."
        )
        cautions += (Note("caution", finding, "Use fewer or stratified folds."),)
    return MetricScores(
        scores,
        measured.greater_is_better is not False,
        is_negated=metric is not None and metric.sign < 0,
        from_rows=from_rows,
        notes=(*measured.notes, *cautions),
        positives=holdout.subset(tested).positives(metric),
    )
