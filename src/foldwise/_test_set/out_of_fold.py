"""Predictions that the user made on folds, put into the order of their splits."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from foldwise._evaluation.by_row import RowLayout
from foldwise._evaluation.held_out import HeldOut, Splits
from foldwise._evaluation.test_rows import Holdout
from foldwise._records.score_table import ScoreTable
from foldwise._splits.audit import Audit
from foldwise._splits.cautions import design_cautions
from foldwise._test_set.folds import splits_of_folds
from foldwise._utils.arrays import factorized
from foldwise._utils.notes import warn_of
from foldwise._utils.typing import Ints


class Folded(NamedTuple):
    """The distinct rows, their splits, and the places of the predictions in that order.

    `firsts` is the place of each row's first prediction, and `codes` each one's row.
    """

    holdout: Holdout
    splits: Splits
    order: Ints
    firsts: Ints
    codes: Ints


def folded(
    folds: Any, rows: Any, y: Any, groups: Any, entries: Holdout, dated: Any
) -> Folded:
    """Find the splits of some predictions. `entries` has a row for each of them."""
    given = splits_of_folds(folds, y, groups, rows is not None)
    tests = [test for _, test in given]
    firsts = codes = np.arange(len(entries.y))
    if rows is not None:
        codes = factorized("rows", rows, "Give every prediction its row.")[1]
        firsts, dated = np.unique(codes, return_index=True)[1], None
        _check_repeats_agree(entries, firsts[codes])
    holdout, everything = entries.subset(firsts), np.arange(len(firsts))
    units = holdout.units
    audit = Audit(
        folds, len(firsts), dated, None if units.are_rows else units.codes, y=holdout.y
    )
    for train, test in given:
        if len(np.unique(codes[test])) < len(test):
            raise ValueError(
                "A fold holds the same row twice. Give each repeat its own folds, such "
                "as folds=repeat * n_folds + fold."
            )
        audit.add(
            train if rows is None else np.delete(everything, codes[test]), codes[test]
        )
    if audit.facts.n_leaking:
        raise ValueError(
            "A group has rows in several folds, so each model was trained on the "
            "groups that it predicts. Make the predictions again with GroupKFold. If "
            "the folds are repeated and the groups only say which row was predicted, "
            "pass them as rows= instead."
        )
    layout = RowLayout.of(audit, [codes[test] for test in tests].__getitem__, holdout.y)
    splits = Splits(layout, audit.design(), audit.facts)
    return Folded(holdout, splits, np.concatenate(tests), firsts, codes)


def _check_repeats_agree(entries: Holdout, firsts: Ints) -> None:
    """Refuse a row whose predictions differ in anything that belongs to the row."""
    units = entries.units
    facts: list[tuple[str, Any]] = [
        ("y", entries.y),
        ("sample_weight", units.weights),
        ("groups", None if units.are_rows else units.codes),
        *(("by", codes) for _, codes in entries.by.values()),
    ]
    for argument, values in facts:
        if values is not None and (values != values[firsts]).any():
            raise ValueError(
                f"{argument} differs between predictions that have the same label in "
                "rows. Pass rows= with each prediction's row in the data."
            )


def tabulate_folds(held: HeldOut) -> ScoreTable:
    """Score the predictions by each of their metrics, and warn of what is doubtful."""
    assert held.splits is not None
    design, is_pooled = held.splits.design, bool(held.splits.pooled)
    prefers_rows = held.splits.uses_rows and (design.prefers_rows or is_pooled)
    design = replace(design, prefers_rows=prefers_rows, is_pooled=is_pooled)
    metrics = {name: held.scored(name) for name in held.metrics}
    notes = tuple(design_cautions(design, held.splits.facts))
    found = [*notes, *(note for each in metrics.values() for note in each.notes)]
    test = "by-row" if prefers_rows else None
    warn_of(note for note in dict.fromkeys(found) if note.holds_for(test))
    return ScoreTable(held.lineup.names, metrics, design, notes=notes)
