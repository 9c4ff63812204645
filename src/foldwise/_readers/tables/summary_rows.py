"""Rows that sum a table up, or are empty, and so are no splits or data sets of it."""

import re
from collections.abc import Sequence

import numpy as np
from scipy import stats

from foldwise._notes import Note, NoteKind
from foldwise._readers.tables.columns import RawColumn
from foldwise._readers.tables.titles import DATA_SET, are_split_names, is_key, is_label
from foldwise._stats.rounding import ratio_or_limit
from foldwise._utils.metric_names import words_of
from foldwise._utils.typing import Bools, Floats
from foldwise._utils.wording import quoted

_PLAIN = (
    "means?|averages?|avg|std|stds|stdev|stddev|deviation|stderr|median|totals?|"
    "summary|overall|count|wins|ranks?|p values?"
)
# These may also be the names of data sets, such as ALL or SD.
_AMBIGUOUS = (
    r"sd|sem?|s d|standard error|min(imum)?|max(imum)?|sum|var(iance)?|all|ci|\d+%"
)
_QUALIFIER = r"(standard|dev|error|cv|scores?|1st|of|folds|splits|grand|\d+)"
_LONGEST_TAIL = 8
Columns = Sequence[RawColumn]


def _names_a_statistic(label: str, kinds: str) -> bool:
    text = label if label.endswith("%") else " ".join(words_of(label))
    return bool(
        re.fullmatch(rf"({_QUALIFIER} )*({kinds})( ({_QUALIFIER}|{kinds}))*", text)
    )


def naming_column(columns: Columns) -> RawColumn | None:
    """Return the column that most likely names the rows of a wide table."""
    named = [c for c in columns if DATA_SET.fullmatch(c.title) and not c.is_fractional]
    named = named or [c for c in columns if c.is_text.any() and not c.is_fractional]
    return max(named, key=lambda column: len(column.labels), default=None)


def by_label(
    columns: Columns, index: Columns, unit: str, model: RawColumn | None = None
) -> tuple[Bools, list[Note]]:
    """Return the rows that are neither empty nor plainly labelled as a statistic."""
    kept, dropped = np.ones(len(columns[0].cells), dtype=bool), []
    first = [c for c in columns[:1] if model is None and not c.is_fractional]
    holders = [*index, *first, *filter(is_label, columns)]
    for column in dict.fromkeys(c for c in holders if c.is_text.any()):
        labels, codes = column.factors
        is_describe = {"count", "50%"} <= set(labels)
        kinds = (
            _PLAIN
            if unit == "data set" and not is_describe
            else f"{_PLAIN}|{_AMBIGUOUS}"
        )
        is_summary = np.array([_names_a_statistic(label, kinds) for label in labels])
        if column is model:  # A model may be called "mean", but then has many rows.
            is_summary &= np.bincount(codes) == 1
        elif model is not None and not (is_key(column) or column in index):
            continue
        kept &= ~is_summary[codes]
        dropped += [
            label for label, is_one in zip(labels, is_summary, strict=True) if is_one
        ]
    if dropped and np.count_nonzero(kept) < 2:
        raise ValueError(
            f"The table holds summary statistics ({quoted(dropped, 4)}), as from "
            f"describe(), and the test needs each {unit}'s own score. Pass those."
        )
    if dropped or any(map(is_label, columns)):
        kept &= ~np.all([column.is_blank for column in columns], axis=0)
    finding = f"The rows {quoted(dict.fromkeys(dropped))} were set aside as summaries."
    return kept, [Note("remark", finding)] * bool(dropped)


def of_wide_table(
    columns: Columns, index: Columns, kept: Bools, unit: str
) -> tuple[Bools, list[Note]]:
    """Take from `kept` the last rows of a wide table, if their values sum it up."""
    scores = [column.numbers for column in columns if column.is_fractional]
    rows = np.flatnonzero(kept & np.isfinite(scores).any(axis=0))
    if len(scores) < 2 or len(rows) < 4:
        return kept, []
    named = naming_column([*columns, *index]) or next(
        (c for c in columns if is_key(c) and is_label(c)), None
    )
    labels = (
        None
        if named is None
        else np.array(named.labels)[named.factors[1][rows]].tolist()
    )
    n_last, notes = by_value(np.array(scores)[:, rows], labels, unit)
    return kept & ~np.isin(np.arange(len(kept)), rows[len(rows) - n_last :]), notes


def by_value(
    scores: Floats, labels: Sequence[str] | None, unit: str
) -> tuple[int, list[Note]]:
    """Return how many of the last rows are summaries. `scores` has a row per model."""
    n = scores.shape[1]
    if labels is not None and all(labels) and are_split_names(labels):
        labels = None  # Names such as "fold 3" do not tell which row is a summary.
    for n_last in range(min(2 if labels is None else _LONGEST_TAIL, n - 3), 0, -1):
        body, tail = scores[:, :-n_last], scores[:, -n_last:].T
        usable = (np.abs(body) < 1e100).all(axis=1)
        body, tail = body[usable], tail[:, usable]
        if len(body) < 2:
            continue
        statistics = _statistics(body)
        chances = np.array([_chance_of_match(row, body, statistics) for row in tail])
        is_off = np.array([_is_off_scale(row, body) for row in tail])
        if labels is None:
            # Without labels, only a mean with a spread after it is beyond doubt.
            if (
                n_last == 2
                and (chances < 1).all()
                and (tail[1] < body.min(axis=1)).all()
            ):
                return 2, [
                    Note(
                        "remark",
                        "The last two rows were set aside as the means and spreads of "
                        "the others.",
                    )
                ]
            if (
                n_last == 1
                and n > 4
                and np.allclose(tail[0], body.mean(axis=1), 1e-9, 0)
                and (abs(body - tail.T) > 1e-9).all()
            ):
                finding = (
                    "The last row equals the mean of the others, and was taken for a "
                    f"{unit}."
                )
                return 0, [Note("caution", finding, "If it is a summary, drop it.")]
            continue
        last = labels[-n_last:]
        is_odd = are_split_names(labels[:-n_last]) & np.array(
            [not (x and are_split_names([labels[0], x])) for x in last]
        )
        is_hinted = is_odd | [
            bool(re.search(rf"\b({_PLAIN}|{_AMBIGUOUS})\b", x.lower())) for x in last
        ]
        is_summary = chances < np.where(is_hinted, 1, 0.01)
        if (is_summary | (is_off & (is_odd | (unit == "data set")))).all():
            what = f"The rows {quoted(last)} were" if any(last) else "The last row was"
            kind: NoteKind = (
                "remark"
                if ((chances < 1e-3) | is_hinted & is_summary).all()
                else "caution"
            )
            finding = f"{what} set aside as the mean or another summary of the others."
            return n_last, [Note(kind, finding, "To keep all the rows, pass columns=.")]
    return 0, []


def _statistics(body: Floats) -> list[Floats]:
    """Return the summaries that people put beneath their scores."""
    n, ranks = body.shape[1], stats.rankdata(body, axis=0).mean(axis=1)
    found = [
        body.mean(axis=1),
        np.median(body, axis=1),
        body.sum(axis=1),
        body.var(axis=1, ddof=1),
        *(body.std(axis=1, ddof=d) / size for d in (0, 1) for size in (1, n**0.5)),
        ranks,
        len(body) + 1 - ranks,
    ]
    if (body > 0).all():
        found += [stats.gmean(body, axis=1), stats.hmean(body, axis=1)]
    return found


def _chance_of_match(row: Floats, body: Floats, statistics: list[Floats]) -> float:
    """Return the chance of a row's match with a statistic, or 1 if it has none."""
    is_given = np.isfinite(row)
    if np.count_nonzero(is_given) < 2:
        return 1
    # The rows above may have been rounded after the statistic was computed.
    tolerance = (
        printed_precision(row[is_given])
        + printed_precision(body) / 2
        + 1e-9 * np.abs(row[is_given])
    )
    if not any(
        (np.abs(row - found)[is_given] <= tolerance).all() for found in statistics
    ):
        return 1
    # Any of about three statistics lies among the scores, where a row could hit it.
    window = np.maximum(2 * tolerance, 0.2 * np.allclose(body, body.round(1)))
    per_model = np.minimum(
        ratio_or_limit(window, np.ptp(body, axis=1)[is_given] / 2), 1
    )
    return min(3 * float(per_model.prod()), 0.99)


def _is_off_scale(row: Floats, body: Floats) -> bool:
    """Tell whether a row holds counts or p-values, say, beneath scores."""
    given, low, high = row[np.isfinite(row)], body.min(), body.max()
    if not given.size:
        return False
    is_outside = (given < low / 3) | (given > 3 * high)
    if (
        not (given % 1).any()
        and (body % 1).any(axis=0).all()
        and given.sum() <= body.size
    ):
        return bool(is_outside.all() or np.ptp(given) > np.ptp(body, axis=0).max())
    # A hard data set is low for all the models alike, and p-values are not.
    is_alike = len(given) == len(row) and given.max() < 3 * given.min()
    return bool(low > high / 3 > 0 and is_outside.mean() >= 0.5 and not is_alike)


def printed_precision(numbers: Floats) -> float:
    """Return how far rounding for print may have moved these numbers."""
    for decimals in range(1 if np.abs(numbers).max(initial=0) > 1 else 2, 12):
        if np.allclose(np.round(numbers, decimals), numbers, rtol=1e-12, atol=0):
            return 0.51 * 10.0**-decimals
    return 0.0
