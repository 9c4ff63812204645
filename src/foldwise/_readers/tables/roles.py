"""Which columns of a table hold scores, and which only keep the books."""

import re
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from foldwise._notes import Note
from foldwise._readers.tables.columns import RawColumn

_SUFFIX = r"( (id|idx|index|name|no|nr|num|number))?"
MODEL = re.compile(
    r"((model|estimator|classifier|regressor|method|algorithm|algo|learner|system|"
    rf"candidate|pipeline|approach)s?{_SUFFIX}|name)"
)
DATA_SET = re.compile(rf"(data ?sets?|data|task|problem|benchmark){_SUFFIX}")
SPLIT = re.compile(
    r"((cv|outer|inner) )?(k?fold|split|repeat|repetition|rep|run|trial|iter|iteration|"
    rf"resample|replicate|round|seed|random state|random seed|block|"
    rf"topic|query|cv)s?{_SUFFIX}"
)
_ROW_NUMBER = re.compile(
    r"|unnamed \d+( \d+)?|index( level \d+)?|level \d+|id|idx|row|no"
)
_OTHER_BOOKKEEPING = re.compile(
    r"(n|num) (train|test|val|samples|rows|features|classes)|(train|test) size|"
    r"(is|has|use) .*|.*\b(flag|seed|id)|converged|shuffled?|stratified|"
    r"year|month|date|timestamp"
)
_TIME = re.compile(
    r"((fit|score|train|training|predict|run|wall) )?(time|seconds|duration)( s)?"
)
_DERIVED = re.compile(
    r"(diff|difference|delta|gap|gain|mean|average|avg|best|max|min)\b.*"
)


class Roles(NamedTuple):
    """The columns of scores, the others, and cautions about the former."""

    scores: list[RawColumn]
    others: list[RawColumn]
    cautions: list[Note]


def is_bookkeeping_name(column: RawColumn) -> bool:
    """Tell whether a column's name is one that people give to labels and counters."""
    kinds = (SPLIT, DATA_SET, _ROW_NUMBER, _OTHER_BOOKKEEPING)
    return any(kind.fullmatch(column.title) for kind in kinds)


def is_row_number(column: RawColumn) -> bool:
    """Tell whether a column is an index that was saved along with its table."""
    return bool(_ROW_NUMBER.fullmatch(column.title)) and not column.is_fractional


def are_split_names(labels: Sequence[str]) -> bool:
    """Tell whether labels differ only in a number, as "fold 1" and "fold 2" do."""
    stems = {re.sub(r"\d+", "", label).strip(" _-").lower() for label in labels}
    return len(stems) == 1 and bool(
        re.fullmatch(rf"[fkrq]?|{SPLIT.pattern}", stems.pop())
    )


def is_label(column: RawColumn) -> bool:
    """Tell whether a column plainly holds no scores."""
    if column.is_fractional:
        return False
    return column.is_words or is_bookkeeping_name(column)


def wide_roles(columns: Sequence[RawColumn]) -> Roles:
    """Sort the columns of a table with one per model. Real scores pass by any name."""
    candidates = [column for column in columns if not is_label(column)]
    for column in candidates:
        column.check_numbers()
    fractional = [column for column in candidates if column.is_fractional]
    if not fractional:
        _check_names_suffice(columns, candidates)
    cautions: list[Note] = []
    aside = {id(c) for c in candidates if _is_derived(c, candidates)}
    has_few_flags = sum(c.cells.dtype != bool for c in candidates) >= 2
    for column in candidates:
        if column.cells.dtype == bool and has_few_flags:
            aside.add(id(column))
        elif not column.is_fractional and column.finite.size and len(fractional) >= 2:
            if not _are_whole_scores(column, fractional, cautions):
                aside.add(id(column))
        elif (
            len(fractional) == 1 and _is_counter(column) and len(set(column.finite)) > 3
        ):
            cautions.append(_doubt(column, "counts the rows"))
        elif _TIME.fullmatch(column.title) and _lies_apart(
            column, [c for c in candidates if c is not column]
        ):
            cautions.append(_doubt(column, "is named like a time"))
    scores = [column for column in candidates if id(column) not in aside]
    kept = set(map(id, scores))
    return Roles(
        scores, [column for column in columns if id(column) not in kept], cautions
    )


def _check_names_suffice(
    columns: Sequence[RawColumn], candidates: Sequence[RawColumn]
) -> None:
    """Among whole numbers only, a name alone cannot tell seeds from a model."""
    for column in columns:
        is_numeric = column.finite.size and not column.is_text.any()
        is_doubtful = is_numeric and is_label(column) and not _is_counter(column)
        if is_doubtful and len(candidates) >= 1 and np.ptp(column.finite):
            raise ValueError(
                f"{column.argument} is named like a label, but holds whole numbers as "
                "the scores do. Drop it, or rename it if it is a model."
            )


def _is_counter(column: RawColumn) -> bool:
    """Tell whether a column holds each of 0 or 1 to some n equally often."""
    values, counts = np.unique(column.finite, return_counts=True)
    is_run = len(values) > 1 and values[0] in (0, 1) and (np.diff(values) == 1).all()
    return bool(is_run and np.ptp(counts) == 0)


def _are_whole_scores(
    column: RawColumn, fractional: Sequence[RawColumn], cautions: list[Note]
) -> bool:
    """Decide on whole numbers under an unknown name, beside fractional scores."""
    largest = np.abs(column.finite).max()
    are_shares = all(np.abs(other.finite).max() <= 1 for other in fractional)
    lies_apart = _lies_apart(column, fractional)
    counts = _is_counter(column) and len(set(column.finite)) > 2
    if (are_shares and largest > 1) or (counts and lies_apart):
        return False
    is_flag = set(column.finite) == {0, 1} and not all(
        {0, 1} <= set(c.finite) for c in fractional
    )
    if (counts or is_flag) and column.cells.dtype.kind in "iu":
        raise ValueError(
            f"{column.argument} looks like a {'counter' if counts else 'flag'}, but "
            "could be a model's scores. Drop it, or if it is a model, convert it to "
            "float."
        )
    if counts or is_flag or (lies_apart and not are_shares):
        cautions.append(_doubt(column, "holds whole numbers only, unlike the others,"))
    return True


def _lies_apart(column: RawColumn, others: Sequence[RawColumn]) -> bool:
    theirs = np.concatenate([other.finite for other in others])
    if not (theirs.size and column.finite.size):
        return False
    return bool(
        column.finite.min() > theirs.max() or column.finite.max() < theirs.min()
    )


def _is_derived(column: RawColumn, columns: Sequence[RawColumn]) -> bool:
    """Tell whether a column such as "diff" or "mean" is just that, of the others."""
    if not _DERIVED.fullmatch(column.title):
        return False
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


def printed_precision(numbers: np.ndarray) -> float:
    """Return how far rounding for print may have moved these numbers."""
    for decimals in range(2, 12):
        if np.allclose(np.round(numbers, decimals), numbers, rtol=1e-12, atol=0):
            return 0.51 * 10.0**-decimals
    return 0.0


def _doubt(column: RawColumn, why: str) -> Note:
    return Note(
        "caution",
        f"The column {column.name!r} {why} and was taken for a model.",
        "If it is not one, drop it.",
    )
