"""Cautions about a metric that rests on few rows, groups or periods."""

from collections.abc import Iterator, Sequence

import numpy as np

from foldwise._scoring.closed_forms import Basis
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
