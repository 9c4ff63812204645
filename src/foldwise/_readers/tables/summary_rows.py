"""Rows that sum a table up, or are empty, and so are no splits of it."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from foldwise._notes import Note
from foldwise._readers.tables.columns import RawColumn
from foldwise._readers.tables.roles import (
    is_bookkeeping_name,
    is_label,
    printed_precision,
)
from foldwise._utils.metric_names import words_of
from foldwise._utils.typing import Bools, Floats
from foldwise._utils.wording import quoted

_STATISTIC = re.compile(
    r"means?|averages?|avg|std|stds|stdev|stddev|sd|deviation|sem?|stderr|median|"
    r"min(imum)?|max(imum)?|count|totals?|sum|var(iance)?|overall|all|summary|ci|wins"
)
_QUALIFIER = re.compile(
    r"standard|dev|error|cv|scores?|ranks?|of|folds|splits|grand|\d+|s|d"
)
_PERCENTILE = re.compile(r"\d+(\.\d+)?%")


def split_rows(
    columns: Sequence[RawColumn],
    index: Sequence[RawColumn],
    unit: str,
    models: RawColumn | None = None,
) -> tuple[Bools, list[Note]]:
    """Return the rows to keep, and notes on the others.

    A long table's `models` come apart, since a model may be called "mean".
    """
    is_wide = models is None
    holders = [
        column
        for position, column in enumerate(columns)
        if not column.is_fractional
        and ((is_wide and position == 0) or is_bookkeeping_name(column))
    ]
    labels = {
        int(row): column.labels[row]
        for column in (*index, *holders)
        for row in np.flatnonzero(column.is_text)
        if _names_a_statistic(column.labels[row])
    }
    if models is not None:
        totals = Counter(models.labels)
        labels |= {
            row: label
            for row, label in enumerate(models.labels)
            if totals[label] == 1 and _names_a_statistic(label)
        }
    keep = np.ones(len(columns[0].numbers), dtype=bool)
    keep[list(labels)] = False
    if labels and np.count_nonzero(keep) < 2:
        raise ValueError(
            f"scores holds summary statistics ({quoted(labels.values(), 4)}), as from "
            f"describe(), and the test needs each {unit}'s own score. Pass those."
        )
    notes = []
    if labels:
        finding = (
            f"The rows {quoted(dict.fromkeys(labels.values()))} were set aside as "
            "summaries."
        )
        notes.append(Note("remark", finding))
    if any(map(is_label, columns)) or labels:
        is_empty = np.all([column.is_blank for column in columns], axis=0)
        keep &= ~is_empty
    scores = [column.numbers for column in columns if column.is_fractional]
    if is_wide and len(scores) >= 2:
        has_no_label = np.any([c.is_blank for c in holders if is_label(c)], axis=0)
        notes += _unlabelled(
            np.array(scores), keep, np.broadcast_to(has_no_label, keep.shape)
        )
    return keep, notes


def _names_a_statistic(label: str) -> bool:
    words = words_of(label)
    is_made_of_them = all(
        _STATISTIC.fullmatch(w) or _QUALIFIER.fullmatch(w) for w in words
    )
    has_one = any(map(_STATISTIC.fullmatch, words)) or words in (
        ["standard", "error"],
        ["s", "d"],
    )
    return (is_made_of_them and has_one) or bool(_PERCENTILE.fullmatch(label))


def _unlabelled(scores: Floats, keep: Bools, has_no_label: Bools) -> list[Note]:
    """Drop from `keep` a last row of means, and one of spreads after it."""
    rows = np.flatnonzero(keep & np.isfinite(scores).any(axis=0))
    table = scores[:, rows]
    table = table[np.isfinite(table).all(axis=1) & (np.abs(table) < 1e100).all(axis=1)]
    if len(rows) < 4 or len(table) < 2:
        return []

    def matches(row: Floats, expected: Floats, is_rounded: bool = True) -> bool:
        tolerance = 2 * printed_precision(table[:, -2:]) if is_rounded else 0
        spread = np.ptp(table[:, :-2], axis=1)
        return bool((np.abs(row - expected) <= tolerance + 1e-6 * spread).all())

    above, (second_last, last) = table[:, :-2], table[:, -2:].T
    # Scores near zero are near any small spread, so the spread must stand out.
    stands_out = (last < above.min(axis=1)) | (last > above.max(axis=1))
    if (
        stands_out.all()
        and matches(second_last, above.mean(axis=1))
        and any(matches(last, above.std(axis=1, ddof=ddof)) for ddof in (0, 1))
    ):
        keep[rows[-2:]] = False
        finding = (
            "The last two rows were set aside as the means and spreads of the others."
        )
        return [Note("remark", finding)]
    above = table[:, :-1]
    if has_no_label[rows[-1]] and matches(last, above.mean(axis=1)):
        keep[rows[-1]] = False
        return [Note("remark", "The last row was set aside as the mean of the others.")]
    is_new = (np.abs(above - last[:, None]) > 1e-9).all()
    if len(rows) > 4 and is_new and matches(last, above.mean(axis=1), is_rounded=False):
        finding = (
            "The last row equals the mean of the others, and was taken for a split."
        )
        return [Note("caution", finding, "If it is a summary, drop it.")]
    return []
