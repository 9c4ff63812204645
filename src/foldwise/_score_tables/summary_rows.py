"""Rows that sum a table up, or are empty, and so are no splits or data sets of it.

A row is dropped only because of its label. Values that look wrong raise an error.
"""

import math
import re
from collections.abc import Sequence
from fractions import Fraction
from itertools import compress

import numpy as np
from scipy import stats

from foldwise._score_tables.columns import (
    DATA_SET,
    Columns,
    RawColumn,
    is_key,
    is_label,
)
from foldwise._score_tables.roles import Roles
from foldwise._stats.arithmetic import ratio_or_limit
from foldwise._utils.messages import Note, quoted
from foldwise._utils.metric_names import words_of
from foldwise._utils.typing import Bools, Floats

_PLAIN = (
    "means?|averages?|avg|std|stds|stdev|stddev|deviation|stderr|median|totals?|"
    "summary|overall|count|wins|ranks?|p values?"
)
# These may also be the names of data sets, such as ALL or SD.
_AMBIGUOUS = (
    r"sd|sem?|s d|standard error|min(imum)?|max(imum)?|sum|var(iance)?|all|ci|\d+%"
)
_QUALIFIER = r"(standard|dev|error|cv|scores?|1st|of|folds|splits|grand|\d+)"
_AVERAGES = {"mean", "average", "avg", "median"}
_MOST_SUMMARIES, _FEWEST_ROWS = 8, 3
# A row is refused if a real row would match a statistic with less than this chance.
_CHANCE_IF_LABELLED, _CHANCE_IF_UNLABELLED = 0.003, 1e-4


def naming_column(columns: Columns) -> RawColumn | None:
    """Return the column that most likely names the rows of a wide table."""
    named = [c for c in columns if DATA_SET.fullmatch(c.title) and not c.is_fractional]
    named = named or [c for c in columns if c.is_text.any() and not c.is_fractional]
    return max(named, key=lambda column: len(column.labels), default=None)


def by_label(
    columns: Columns, index: Columns, unit: str, roles: Roles
) -> tuple[Bools, list[Note]]:
    """Return the rows that are neither empty nor plainly labelled as a statistic.

    `roles` are those that are known so far.
    """
    kept, dropped = np.ones(len(columns[0].cells), dtype=bool), list[str]()
    keys = [*index, *roles.keys, *filter(is_key, columns)]
    first = [c for c in columns[:1] if not c.is_fractional]
    others = roles.model or [*first, *filter(is_label, columns)]
    for column in dict.fromkeys(c for c in [*keys, *others] if c.is_text.any()):
        labels, codes = column.factors
        is_summary = _name_statistics(labels, unit)
        if unit != "item" and column not in roles.model:
            is_summary |= _end_with_means(labels, is_summary)
        # A model or a category may be called "mean", but then has many rows.
        if column in roles.model or column not in keys:
            is_summary &= np.bincount(codes) == 1
        kept &= ~is_summary[codes]
        dropped += compress(labels, is_summary)
    if dropped and np.count_nonzero(kept) < 2:
        raise ValueError(
            f"The table holds summary statistics ({quoted(dropped, 4)}), as from "
            f"describe(), and the test needs each {unit}'s own score. Pass those."
        )
    if dropped or any(map(is_label, columns)):
        kept &= ~np.all([column.is_blank for column in columns], axis=0)
    finding = f"The rows {quoted(dict.fromkeys(dropped))} were set aside as summaries."
    return kept, [Note("remark", finding)] if dropped else []


def _name_statistics(labels: Sequence[str], unit: str = "split") -> Bools:
    """Mark the labels such as "Mean" and "CV std. dev."."""
    may_name_data_sets = unit == "data set" and not {"count", "50%"} <= set(labels)
    kinds = _PLAIN if may_name_data_sets else f"{_PLAIN}|{_AMBIGUOUS}"
    pattern = rf"({_QUALIFIER} )*({kinds})( ({_QUALIFIER}|{kinds}))*"
    texts = (x if x.endswith("%") else " ".join(words_of(x)) for x in labels)
    return np.array([bool(re.fullmatch(pattern, text)) for text in texts])


def _end_with_means(labels: Sequence[str], is_summary: Bools) -> Bools:
    """Mark the labels such as "Geo. mean", if only summaries follow them."""
    has_word = np.array([bool(_AVERAGES.intersection(words_of(x))) for x in labels])
    is_last = np.logical_and.accumulate((has_word | is_summary)[::-1])[::-1]
    return np.asarray(is_last & has_word & ~has_word.all())


def check_labelled(
    scores: Floats, labels: Sequence[str], unit: str, keeping: str
) -> list[Note]:
    """Question the last rows if their values sum up the rows above them.

    `scores` has a row per model. `keeping` is the argument with which the user could
    keep such a row. If there is none, the row gets a caution instead of an error.
    """
    for i in range(max(_FEWEST_ROWS, len(labels) - _MOST_SUMMARIES), len(labels)):
        row, body = _comparable(scores[:, i], scores[:, :i])
        is_suspect = not labels[i] or _name_statistics([labels[i]])[0]
        is_match = _is_a_statistic(row, body) and (
            is_suspect or _chances(row, body).prod() < _CHANCE_IF_LABELLED
        )
        if is_match or _are_wins(row, body):
            name = f"The row {labels[i]!r}" if labels[i] else "A row without a label"
            finding = f"{name} looks like a summary of the rows above it"
            if keeping:
                raise ValueError(
                    f"{finding}. If it is, drop it and any other summary. If it is a "
                    f"{unit}, pass {keeping}."
                )
            finding += f", and was taken for a {unit}."
            return [Note("caution", finding, "If it is a summary, drop it.")]
    return []


def check_unlabelled(scores: Floats, unit: str) -> None:
    """Refuse a frame that ends or begins with its means, and perhaps its spreads."""
    for rows in ([-1], [-2, -1], [0], [0, 1]):
        if scores.shape[1] < _FEWEST_ROWS + len(rows):
            continue
        others = np.delete(scores, rows, axis=1)
        mean, body = _comparable(scores[:, rows[0]], others)
        if not _matches(mean, body.mean(axis=1), body):
            continue
        # Similar models match by chance together, so only two of them are counted.
        is_rare = np.sort(_chances(mean, body))[:2].prod() < _CHANCE_IF_UNLABELLED
        spread, body = _comparable(scores[:, rows[-1]], others)
        if is_rare or ((spread < body.T).all() and _is_a_statistic(spread, body)):
            raise ValueError(
                f"A row at the {'end' if rows[0] else 'start'} of the table equals the "
                f"mean of the others. Remove such rows. If each row is a {unit}, "
                "pass the scores as plain lists, which are never inspected."
            )


def _comparable(row: Floats, body: Floats) -> tuple[Floats, Floats]:
    """Keep the scores of the models that neither failed nor diverged."""
    is_usable = np.isfinite(row) & (np.abs(body) < 1e100).all(axis=1)
    return row[is_usable], body[is_usable]


def _is_a_statistic(row: Floats, body: Floats) -> bool:
    """Tell whether a row is one of the summaries that people put beneath scores."""
    n, ranks = body.shape[1], stats.rankdata(body, axis=0).mean(axis=1)
    statistics = [
        *(statistic(body, axis=1) for statistic in (np.mean, np.median, np.sum)),
        *(body.std(axis=1, ddof=d) / size for d in (0, 1) for size in (1, n**0.5)),
        ranks,
        len(body) + 1 - ranks,
    ]
    if (body > 0).all():
        statistics.append(stats.gmean(body, axis=1))
    return any(_matches(row, statistic, body) for statistic in statistics)


def _matches(row: Floats, statistic: Floats, body: Floats) -> bool:
    return len(row) > 1 and np.allclose(statistic, row, 1e-9, _tolerance(row, body))


def _tolerance(row: Floats, body: Floats) -> float:
    # The body may have been rounded after the statistic was computed.
    return printed_precision(row) + printed_precision(body) / 2


def _chances(row: Floats, body: Floats) -> Floats:
    """Return, for each model, the chance that a real score matches a statistic."""
    is_mean = np.allclose(row, body.mean(axis=1), rtol=1e-9, atol=0)
    if is_mean and _denominator(body) % _denominator(row):
        return np.zeros(len(row))  # The mean falls between the possible scores.
    step = min(np.diff(np.unique(body)), default=0)
    window = max(2 * _tolerance(row, body), step)
    return np.minimum(ratio_or_limit(window, np.ptp(body, axis=1) / 2), 1)


def _denominator(scores: Floats) -> int:
    """Return the common denominator, such as 30 for accuracies on 30 test rows."""
    return math.lcm(*(Fraction(x).limit_denominator().denominator for x in scores.flat))


def _are_wins(row: Floats, body: Floats) -> bool:
    """Tell whether a row holds whole numbers that add up to the number of rows."""
    is_whole = len(row) > 1 and not (row % 1).any() and (body % 1).any()
    return bool(is_whole and row.sum() == body.shape[1])


def printed_precision(numbers: Floats) -> float:
    """Return how far rounding for print may have moved these numbers."""
    for decimals in range(1 if np.abs(numbers).max(initial=0) > 1 else 2, 12):
        if np.allclose(np.round(numbers, decimals), numbers, rtol=1e-12, atol=0):
            return 0.51 * 10.0**-decimals
    return 0.0
