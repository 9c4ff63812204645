"""Which columns of a wide table are models. Real scores pass by any name."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from foldwise._notes import Note
from foldwise._readers.tables.columns import RawColumn
from foldwise._readers.tables.item_ids import item_keys
from foldwise._readers.tables.roles import Roles
from foldwise._readers.tables.summary_rows import naming_column, printed_precision
from foldwise._readers.tables.titles import (
    ITEM,
    MODEL,
    are_split_names,
    is_label,
    names_a_metric,
)
from foldwise._utils.wording import quoted

_DERIVED = re.compile(r"(diff|difference|delta|gap|gain|mean|average|avg)\b.*")
_SPREAD = re.compile(r"\b(std|stdev|stddev|sd|sem?|stderr|var|ci)\b")
_TIME = re.compile(
    r"((fit|score|train|training|predict|run|wall) )?(time|seconds|duration)( s)?"
)
_FAILURE = re.compile(r"fail(ed|ure)?|oom|error|time ?out|crash(ed)?|dnf", re.I)
Columns = Sequence[RawColumn]


def wide_roles(columns: Columns, index: Columns, unit: str, argument: str) -> Roles:
    """Sort the columns of a table that has one per model."""
    candidates = [column for column in columns if not is_label(column)]
    for column in candidates:
        column.check_numbers()
    fractional = [column for column in candidates if column.is_fractional]
    roles = Roles([])
    for column in columns:
        if unit == "item":
            is_model, doubt = _judged_among_items(column, candidates)
        else:
            is_model, doubt = _judged(column, candidates, fractional)
        if is_model is None:
            without = Roles([c for c in candidates if c is not column])
            raise ValueError(
                f"{column.argument} {doubt}. If it is a model, pass "
                f"{Roles([*without.scores, column]).as_argument(unit)}, and if "
                f"not, {without.as_argument(unit)}."
            )
        if is_model:
            roles.scores.append(column)
        if doubt:
            outcome = "taken for a model" if is_model else "left out"
            finding = f"The column {column.name!r} {doubt} and was {outcome}."
            advice = 'If that is wrong, name the models with columns={"score": [...]}.'
            roles.notes.append(Note("caution", finding, advice))
    models = set(roles.scores)
    others = [column for column in columns if column not in models]
    if others and len(roles.scores) < 2:
        raise ValueError(
            f"{argument} must hold at least two models; got "
            f"{quoted(c.name for c in roles.scores) or 'none'}. Scores must hold real "
            f"numbers only, which rules out {quoted(c.name for c in others)}. Give "
            f"each model a column, or for a long table pass "
            f"{Roles(roles.scores, others[:1]).as_argument(unit)}."
        )
    if others:
        aside = quoted(column.name for column in others)
        roles.notes.append(Note("remark", f"Set aside as holding no scores: {aside}."))
    names = None if unit == "item" else _row_names([*others, *index], unit, argument)
    roles.keys = [names] if names and unit == "data set" else []
    if unit == "item":
        roles.keys = item_keys([*others, *index], is_long=False)
    roles.notes += [
        *_layout_cautions(roles.scores, names, unit),
        *_scale_cautions(roles.scores),
    ]
    return roles


def _judged(
    column: RawColumn, candidates: Columns, fractional: Columns
) -> tuple[bool | None, str]:
    """Return whether a column is a model, or None if that is unclear, and any doubt."""
    if is_label(column):
        if column.is_words and all(map(_FAILURE.fullmatch, column.labels)):
            return False, "holds only failures"
        is_numeric = (
            column.finite.size and not column.is_text.any() and np.ptp(column.finite)
        )
        if is_numeric and candidates and not (fractional or _n_counted(column)):
            return (
                None,
                "is named like a label, but holds whole numbers as the scores do",
            )
        return False, ""
    if column.is_percent.any():
        return True, ""
    if column.cells.dtype == bool:
        return sum(c.cells.dtype != bool for c in candidates) < 2, ""
    if not column.finite.size:
        return True, ""
    if not column.is_fractional and len(fractional) >= 2:
        return _judged_whole_numbers(column, fractional)
    if len(fractional) == 1 and _n_counted(column) > 3:
        return True, "counts the rows"
    if _DERIVED.fullmatch(column.title) and _is_derived(column, candidates):
        return False, ""
    if _SPREAD.search(column.title):
        stem = _SPREAD.sub("", column.title).strip()
        owners = [
            c
            for c in candidates
            if c is not column
            and f"{c.title} ".startswith(f"{stem} ".lstrip())
            and not _SPREAD.search(c.title)
        ]
        if (
            owners
            and column.finite.min() >= 0
            and np.median(column.finite) < abs(np.nanmedian(owners[0].numbers)) / 2
        ):
            return False, ""
    is_time = _TIME.fullmatch(column.title) and _lies_apart(column, candidates)
    return True, "is named like a time" if is_time else ""


def _judged_among_items(column: RawColumn, columns: Columns) -> tuple[bool | None, str]:
    """Decide on a column of a table of items, where whole numbers are usual scores."""
    if is_label(column):
        is_binary = set(column.finite) == {0, 1} and len(column.cells) > 5
        is_model = is_binary and ITEM.fullmatch(column.title) is not None
        return is_model, "is named like an item" if is_model else ""
    if len(column.cells) > 5 and _n_counted(column) == len(column.cells):
        return False, ""
    tops = sorted(c.finite.max(initial=0) for c in columns if c is not column)
    most = np.inf if len(tops) < 2 else 1 if tops[1] <= 1 else 10 * tops[1]
    if column.finite.max(initial=0) > most and not column.is_fractional:
        return False, "is off the scale of the other models"
    return True, ""


def _judged_whole_numbers(
    column: RawColumn, fractional: Columns
) -> tuple[bool | None, str]:
    """Decide on whole numbers under an unknown name, beside fractional scores."""
    are_shares = all(np.abs(other.finite).max() <= 1 for other in fractional)
    lies_apart, counts = _lies_apart(column, fractional), _n_counted(column) > 2
    largest = np.abs(column.finite).max()
    if (are_shares and largest > 1) or (counts and lies_apart):
        may_be_percent = not counts and np.ptp(column.finite) and largest <= 100
        return False, "may hold percentages" if may_be_percent else ""
    is_flag = set(column.finite) == {0, 1} and not all(
        {0, 1} <= set(c.finite) for c in fractional
    )
    if (counts or is_flag) and column.cells.dtype.kind in "iu":
        return (
            None,
            f"looks like a {'counter' if counts else 'flag'}, but could be scores",
        )
    is_odd = counts or is_flag or (lies_apart and not are_shares)
    return True, "holds whole numbers only, unlike the others," if is_odd else ""


def _n_counted(column: RawColumn) -> int:
    """Return n if a column counts n values up from 0 or 1, each equally often."""
    values, counts = np.unique(column.finite, return_counts=True)
    is_run = len(values) > 1 and values[0] in (0, 1) and (np.diff(values) == 1).all()
    return len(values) if is_run and np.ptp(counts) == 0 else 0


def _lies_apart(column: RawColumn, columns: Columns) -> bool:
    theirs = np.concatenate(
        [np.empty(0), *(c.finite for c in columns if c is not column)]
    )
    own = column.finite
    return bool(theirs.size and (own.min() > theirs.max() or own.max() < theirs.min()))


def _is_derived(column: RawColumn, columns: Columns) -> bool:
    """Tell whether a column such as "diff" or "mean" is just that, of the others."""
    others = [c.numbers for c in columns if not _DERIVED.fullmatch(c.title)]
    if len(others) < 2:
        return False
    with np.errstate(invalid="ignore"):
        formulas = [
            np.mean(others, axis=0),
            *(a - b for a, b in combinations(others[:50], 2)),
        ]
        tolerance = printed_precision(column.finite)
        return any(
            np.allclose(np.abs(column.numbers), np.abs(formula), 1e-9, tolerance)
            for formula in formulas
        )


def _row_names(labels: Columns, unit: str, argument: str) -> RawColumn | None:
    """Return the column that names the rows, if there is one."""
    found = naming_column(labels)
    if unit == "data set" and found and len(found.labels) < len(found.cells):
        raise ValueError(
            f"{argument} repeats labels in {found.name or 'its index'!r}. If one data "
            "set has several rows, such as its folds, they are not independent: "
            "average them first, or name the roles 'dataset', 'split' and 'score' in "
            "columns=. Otherwise name each data set in a column 'dataset'."
        )
    return found


def _layout_cautions(
    scores: Columns, rows: RawColumn | None, unit: str
) -> Iterator[Note]:
    names = [column.name for column in scores]
    are_numbered = are_split_names(names)
    # Columns with names such as "fold 1" are splits.
    is_transposed: object = are_numbered and re.match(r"[A-Za-z]{3}", names[0])
    if rows is not None and rows.is_words and not are_split_names(rows.labels):
        are_dates = re.search(r"\d{4}", rows.labels[0])
        are_positions = are_numbered and names[0] in ("0", "1") and unit != "data set"
        is_transposed = (
            is_transposed
            or (MODEL.fullmatch(rows.title) and rows.title != "name")
            or (are_positions and not are_dates)
        )
    if is_transposed:
        yield Note(
            "caution",
            f"The table may be transposed: its columns, {quoted(names, 3)}, were "
            f"taken for models and its rows for {unit}s.",
            "If each row is a model, pass the transpose.",
        )
    elif all(names_a_metric(name) or name.startswith("metrics.") for name in names):
        yield Note(
            "caution",
            f"The columns {quoted(names, 3)} are named like metrics, and were taken "
            "for models.",
            "Give each model a column, or name the roles of a long table with "
            "columns=.",
        )


def _scale_cautions(scores: Columns) -> Iterator[Note]:
    """Yield a caution for a column that seems to measure something else."""
    # Scores that reach zero, as R2 can, have no scale to compare.
    scores = [c for c in scores if c.is_fractional and c.finite.min() > 0]
    sizes = np.array([np.sort(c.finite)[len(c.finite) // 2] for c in scores])
    typical = np.sort(sizes)[(len(sizes) - 1) // 2] if len(sizes) > 1 else 0
    if not typical:
        return
    is_share = np.array([column.finite.max() <= 1 for column in scores])
    is_alone = np.count_nonzero(~is_share) == 1 < len(scores) - 1
    most = max(1, 1.5 * typical) if is_alone else 10 * typical
    is_off = (sizes > most) | (sizes < typical / 50)
    if odd := [
        c.name
        for c, off in zip(scores, is_off, strict=True)
        if off and not _TIME.fullmatch(c.title)
    ]:
        yield Note(
            "caution",
            f"The values of {quoted(odd)} are far off the scale of the other models.",
            'If that is no model, name the models with columns={"score": [...]}.',
        )
