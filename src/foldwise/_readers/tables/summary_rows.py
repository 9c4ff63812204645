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
    return kept, [Note("remark", finding)] if dropped else []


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
    # Names such as "fold 3" do not tell which row is a summary.
    if labels is None or (all(labels) and are_split_names(labels)):
        return 0, unlabelled_cautions(scores, unit)
    for n_last in range(min(_LONGEST_TAIL, scores.shape[1] - 3), 0, -1):
        body, tail = _body_and_tail(scores, n_last)
        if len(body) < 2:
            continue
        chances = _chances_of_match(tail, body)
        is_off = np.array([_is_off_scale(row, body) for row in tail])
        last = labels[-n_last:]
        is_odd = are_split_names(labels[:-n_last]) & np.array(
            [not (x and are_split_names([labels[0], x])) for x in last]
        )
        is_hinted = is_odd | [
            bool(re.search(rf"\b({_PLAIN}|{_AMBIGUOUS})\b", x.lower())) for x in last
        ]
        is_summary = chances < np.where(is_hinted, 1, 0.01)
        if (is_summary | (is_off & (is_odd | (unit == "data set")))).all():
            if not all(last):
                finding = (
                    f"A row without a label was taken for a {unit}, although it looks "
                    "like a summary of the others."
                )
                return 0, [Note("caution", finding, "If it is a summary, drop it.")]
            is_sure = ((chances < 1e-3) | is_hinted & is_summary).all()
            kind: NoteKind = "remark" if is_sure else "caution"
            finding = (
                f"The rows {quoted(last)} were set aside as the mean or another "
                "summary of the others."
            )
            return n_last, [Note(kind, finding, "To keep all the rows, pass columns=.")]
    return 0, []


def unlabelled_cautions(scores: Floats, unit: str) -> list[Note]:
    """Return a caution if the last rows, which are kept, look like summaries."""
    if scores.shape[1] < 5:
        return []
    body, tail = _body_and_tail(scores, 2)
    if len(body) > 1 and _are_mean_and_spread(tail, body):
        finding = (
            "The last two rows look like the means and spreads of the others, and were "
            f"taken for {unit}s."
        )
        return [Note("caution", finding, "If they are summaries, drop them.")]
    body, (last,) = _body_and_tail(scores, 1)
    is_mean = np.allclose(last, body.mean(axis=1), rtol=1e-9, atol=0)
    if len(body) > 1 and is_mean and (abs(body.T - last) > 1e-9).all():
        finding = (
            f"The last row equals the mean of the others, and was taken for a {unit}."
        )
        return [Note("caution", finding, "If it is a summary, drop it.")]
    return []


def _body_and_tail(scores: Floats, n_last: int) -> tuple[Floats, Floats]:
    """Split the scores of the models that neither failed nor diverged."""
    usable = scores[(np.abs(scores[:, :-n_last]) < 1e100).all(axis=1)]
    return usable[:, :-n_last], usable[:, -n_last:].T


def _are_mean_and_spread(tail: Floats, body: Floats) -> bool:
    is_spread = (tail[1] > 0) & (tail[1] < body.min(axis=1))
    return bool(is_spread.all() and (_chances_of_match(tail, body) < 1).all())


def _chances_of_match(rows: Floats, body: Floats) -> Floats:
    statistics = _statistics(body)
    return np.array([_chance_of_match(row, body, statistics) for row in rows])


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
    # A real row can equal the mean, median or geometric mean by chance.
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
    # On a hard data set all the models score about equally low, but p-values differ.
    is_alike = len(given) == len(row) and given.max() < 3 * given.min()
    return bool(low > high / 3 > 0 and is_outside.mean() >= 0.5 and not is_alike)


def printed_precision(numbers: Floats) -> float:
    """Return how far rounding for print may have moved these numbers."""
    for decimals in range(1 if np.abs(numbers).max(initial=0) > 1 else 2, 12):
        if np.allclose(np.round(numbers, decimals), numbers, rtol=1e-12, atol=0):
            return 0.51 * 10.0**-decimals
    return 0.0
