"""Rows that sum a table up, or are empty, and so are no splits or data sets of it."""

import re
from collections.abc import Sequence

import numpy as np
from scipy import stats

from foldwise._notes import Note
from foldwise._readers.tables.columns import RawColumn
from foldwise._readers.tables.roles import Roles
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
_AVERAGES = {"mean", "average", "avg", "median"}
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
    columns: Columns, index: Columns, unit: str, roles: Roles
) -> tuple[Bools, list[Note]]:
    """Return the rows that are neither empty nor plainly labelled as a statistic.

    `roles` are those that are known so far.
    """
    kept, dropped = np.ones(len(columns[0].cells), dtype=bool), []
    keys = [*index, *roles.keys, *filter(is_key, columns)]
    first = [c for c in columns[:1] if not c.is_fractional]
    others = roles.model or [*first, *filter(is_label, columns)]
    for column in dict.fromkeys(c for c in [*keys, *others] if c.is_text.any()):
        labels, codes = column.factors
        is_describe = {"count", "50%"} <= set(labels)
        kinds = (
            _PLAIN
            if unit == "data set" and not is_describe
            else f"{_PLAIN}|{_AMBIGUOUS}"
        )
        is_summary = np.array([_names_a_statistic(label, kinds) for label in labels])
        if unit != "item" and column not in roles.model:
            is_summary |= _end_with_means(labels, is_summary)
        # A model or a category may be called "mean", but then has many rows.
        if column in roles.model or column not in keys:
            is_summary &= np.bincount(codes) == 1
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


def _end_with_means(labels: Sequence[str], is_summary: Bools) -> Bools:
    """Mark the labels such as "Geo. mean", if only summaries follow them."""
    has_word = np.array([bool(_AVERAGES.intersection(words_of(x))) for x in labels])
    is_last = np.logical_and.accumulate((has_word | is_summary)[::-1])[::-1]
    return np.asarray(is_last & has_word & ~has_word.all())


def question(
    scores: Floats, labels: Sequence[str] | None, unit: str, keeping: str = ""
) -> list[Note]:
    """Refuse or doubt rows whose values sum up the others. No row is dropped.

    `scores` has a row per model, and `labels` names its columns. A labelled row is
    refused if `keeping` has the argument with which the user could keep it.
    """
    # Names such as "fold 3" do not tell which row is a summary.
    if labels is None or (all(labels) and are_split_names(labels)):
        return _unlabelled(scores, "last", unit) or _unlabelled(
            scores[:, ::-1], "first", unit
        )
    for n_last in range(min(_LONGEST_TAIL, scores.shape[1] - 3), 0, -1):
        body, (row, *_) = _body_and_tail(scores, n_last)
        label = labels[-n_last]
        is_odd = are_split_names(labels[:-n_last]) and not are_split_names(
            [labels[0], label]
        )
        is_hinted = is_odd or not label or _names_a_statistic(label, _AMBIGUOUS)
        if len(body) > 1 and (
            _chance_of_match(row, body) < (1 if is_hinted else 0.01)
            or _are_counts(row, body)
        ):
            name = f"The row {label!r}" if label else "A row without a label"
            finding = f"{name} looks like a summary of the rows above it"
            if label and keeping:
                raise ValueError(
                    f"{finding}. If it is, drop it and any other summary. If it is a "
                    f"{unit}, pass {keeping}."
                )
            finding += f", and was taken for a {unit}."
            return [Note("caution", finding, "If it is a summary, drop it.")]
    return []


def _unlabelled(scores: Floats, end: str, unit: str) -> list[Note]:
    """Return a caution if the last rows look like summaries. They are at that `end`."""
    if scores.shape[1] < 5:
        return []
    body, tail = _body_and_tail(scores, 2)
    mean, spread = tail if end == "last" else tail[::-1]
    is_spread = len(body) > 1 and ((spread > 0) & (spread < body.min(axis=1))).all()
    if is_spread and max(_chance_of_match(row, body) for row in (mean, spread)) < 1:
        finding = (
            f"The {end} two rows look like the means and spreads of the others, and "
            f"were taken for {unit}s."
        )
        return [Note("caution", finding, "If they are summaries, drop them.")]
    body, (last,) = _body_and_tail(scores, 1)
    is_mean = np.allclose(last, body.mean(axis=1), rtol=1e-9, atol=0)
    if len(body) > 1 and is_mean and (abs(body.T - last) > 1e-9).all():
        finding = (
            f"The {end} row equals the mean of the others, and was taken for a {unit}."
        )
        return [Note("caution", finding, "If it is a summary, drop it.")]
    return []


def _body_and_tail(scores: Floats, n_last: int) -> tuple[Floats, Floats]:
    """Split the scores of the models that neither failed nor diverged."""
    usable = scores[(np.abs(scores[:, :-n_last]) < 1e100).all(axis=1)]
    return usable[:, :-n_last], usable[:, -n_last:].T


def _statistics(body: Floats) -> list[Floats]:
    """Return the summaries that people put beneath their scores."""
    n, ranks = body.shape[1], stats.rankdata(body, axis=0).mean(axis=1)
    found = [
        body.mean(axis=1),
        np.median(body, axis=1),
        body.sum(axis=1),
        *(body.std(axis=1, ddof=d) / size for d in (0, 1) for size in (1, n**0.5)),
        ranks,
        len(body) + 1 - ranks,
    ]
    if (body > 0).all():
        found.append(stats.gmean(body, axis=1))
    return found


def _chance_of_match(row: Floats, body: Floats) -> float:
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
        (np.abs(row - found)[is_given] <= tolerance).all()
        for found in _statistics(body)
    ):
        return 1
    # A real row can equal the mean, median or geometric mean by chance.
    window = np.maximum(2 * tolerance, 0.2 * np.allclose(body, body.round(1)))
    per_model = np.minimum(
        ratio_or_limit(window, np.ptp(body, axis=1)[is_given] / 2), 1
    )
    return min(3 * float(per_model.prod()), 0.99)


def _are_counts(row: Floats, body: Floats) -> bool:
    """Tell whether a row holds whole numbers, such as wins, that add up to the rows."""
    is_whole = np.isfinite(row).all() and not (row % 1).any() and (body % 1).any()
    return bool(is_whole and row.sum() == body.shape[1])


def printed_precision(numbers: Floats) -> float:
    """Return how far rounding for print may have moved these numbers."""
    for decimals in range(1 if np.abs(numbers).max(initial=0) > 1 else 2, 12):
        if np.allclose(np.round(numbers, decimals), numbers, rtol=1e-12, atol=0):
            return 0.51 * 10.0**-decimals
    return 0.0
