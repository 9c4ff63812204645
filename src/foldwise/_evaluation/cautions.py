"""Cautions about a metric that rests on few units, or does not suit the test sets."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from foldwise._scoring.closed_forms import Basis, basis_of, closed_form
from foldwise._scoring.metric import Metric, two_classes
from foldwise._splits.audit import SplitFacts
from foldwise._stats.evidence import RowVariances
from foldwise._stats.few_units import Support
from foldwise._stats.units import Units
from foldwise._utils.notes import Note, advice_on_extremes
from foldwise._utils.wording import count, quoted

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
    undefined = [name for name, own in supports.items() if not own.n_units]
    if undefined and basis == "predictions":
        yield Note(
            "caution",
            f"The {metric} of {quoted(undefined)} is undefined, because no row was "
            "predicted to be in the scored class. It counts as the value of "
            "zero_division, which is 0 by default.",
            "Lower the decision threshold, or judge by a metric such as F1.",
        )
    name, found = min(supports.items(), key=lambda pair: pair[1].df)
    is_plain = units.count == len(units.codes) and not units.are_weighted
    if basis == "all rows" and is_plain and units.kind != "group":
        return  # The t-test is exact for any number of equal rows.
    if not found.is_scant:
        return
    noun = units.kind
    amount = f"only {count(found.n_units, noun)}"
    if found.is_uneven:
        amount = (
            f"a few {'heavily weighted' if units.are_weighted else 'large'} {noun}s"
        )
    subject = "The evidence" if basis == "all rows" else f"The evidence for {metric}"
    which = {
        "all rows": "",
        "classes": " of the rarest class"
        if found.n_bases <= 2
        else " of small classes",
        "positives": " with the positive class",
        "predictions": f" that {name!r} predicts to be in the scored class",
    }[basis]
    outcome = "intervals are wide" if found.df else "no verdict is possible"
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
    found: RowVariances,
    units: Units,
    of_first_only: bool = False,
    has_predictions: bool = True,
) -> Iterator[Note]:
    """Yield a caution if a few units carry the variance of some pair's difference."""
    if found.terms is None:
        return
    is_few = found.terms.rest_on_few(found.variances, units.count)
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
    name: str, metric: Metric | None, y: Any, facts: SplitFacts, pooled: bool | None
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
    name: str, metric: Metric | None, y: Any, facts: SplitFacts, pooled: bool | None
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


def _lack(metric: Metric, y: Any, facts: SplitFacts) -> str:
    """Say what many test sets lack, unless the metric is a plain mean over rows."""
    form, most = closed_form(metric), _MOST_DEGENERATE * facts.n_splits
    is_mean = form is not None and form.kind in ("mean", "share of hits")
    if is_mean or metric.kwargs.get("average") == "micro":
        return ""
    if facts.n_single_rows > most:
        return f"{facts.n_single_rows:,} of {facts.n_splits:,} test sets hold one row"
    if facts.n_one_class > most and (
        metric.is_for_classes or basis_of(metric, y) != "all rows"
    ):
        return f"{facts.n_one_class:,} of {facts.n_splits:,} test sets hold one class"
    return ""
