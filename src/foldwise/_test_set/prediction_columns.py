"""Checks that the columns which a user gives are models, in the right order."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np

from foldwise._score_tables.columns import (
    ABOUT_A_ROW,
    MODEL,
    ROW_NUMBER,
    Columns,
    RawColumn,
)
from foldwise._utils.arrays import as_array, as_vector
from foldwise._utils.frames import named_columns
from foldwise._utils.metric_names import words_of
from foldwise._utils.typing import Ints
from foldwise._utils.wording import quoted

# Predictions are taken to be in the wrong order if reordering them raises their rank
# correlation with y, or with the first model, by this many standard errors.
_CLEARLY_CLOSER = 4
_COUNTER = re.compile(r".* (id|idx|index|number|row)")


def check_are_models(predictions: Any, y: Any) -> None:
    """Refuse a long table, and a column that holds a fact about the rows."""
    given, columns = named_columns(predictions), []
    for label, values in given:
        with suppress(ValueError):  # Only a column with one value per row is read.
            columns.append(
                RawColumn.read(str(label), f"predictions[{label!r}]", values)
            )
    _check_is_wide(columns, y)
    for label, _ in given:
        _check_name(str(label))
    is_frame = not isinstance(predictions, Mapping)
    has_probabilities = any(
        c.is_fractional and 0 <= c.finite.min() <= c.finite.max() <= 1 for c in columns
    )
    for column in columns:
        is_counter = _COUNTER.fullmatch(column.title) and not column.is_fractional
        is_unlike = is_frame and has_probabilities and column.cells.dtype.kind in "iu"
        if (is_counter or is_unlike) and len(np.unique(column.finite)) > 2:
            raise ValueError(
                f"{column.argument} holds whole numbers, as an identifier or a feature "
                "does. Drop that column. If it is a model, "
                f"{'rename it' if is_counter else 'convert it to floats'}."
            )


def _check_is_wide(columns: Columns, y: Any) -> None:
    has_numbers = any(column.finite.size for column in columns)
    for column in columns:
        is_suspect = has_numbers or MODEL.fullmatch(column.title)
        if not (is_suspect and column.is_words and column.repeats):
            continue
        if set(column.labels).isdisjoint(map(str, np.ravel(as_array(y)))):
            raise ValueError(
                f"{column.argument} holds {quoted(column.labels, 3)}, which y does not "
                "have. If it names each row's model, give each model a column with "
                "pivot(). If it holds predictions, use the same coding of the classes "
                "as in y. Otherwise drop it."
            )


def _check_name(name: str) -> None:
    title = " ".join(words_of(name))
    if re.fullmatch(r"(cv )?k?folds?( id)?", title):
        remedy = f"If it holds each row's fold, pass it as folds=, and drop {name!r}"
    elif title and (
        ROW_NUMBER.fullmatch(title)
        or ABOUT_A_ROW.fullmatch(title)
        or re.fullmatch(r"y|\w+ id", title)
    ):
        remedy = "Drop that column"
    else:
        return
    raise ValueError(
        f"predictions[{name!r}] is not named like a model. {remedy}. If it is a "
        "model, rename it."
    )


def check_are_stacked(
    responses: Mapping[str, Any], y: Any, rows: Ints, in_order: Collection[str]
) -> None:
    """Refuse predictions in the order of X, where y follows the stacked `rows`.

    The models `in_order` came with those rows, so they are not in doubt.
    """
    # Only if each row is tested once can such predictions have the right length.
    if not np.array_equal(np.sort(rows), range(len(rows))) or as_vector(y) is None:
        return
    # A weak model follows another model more closely than it follows the truth.
    guides = y, next(iter(responses.values()))
    added = [item for item in responses.items() if item[0] not in in_order]
    for (name, own), guide in product(added, guides):
        if _association(own[rows], guide) > _association(own, guide) + _CLEARLY_CLOSER:
            raise ValueError(
                f"predictions[{name!r}] seems to be in the order of X, and y is in the "
                "order of the splits. With folds=held, reorder it by [held.rows]."
            )


def _association(first: Any, second: Any) -> float:
    """Return the rank correlation of the last columns, in its standard errors."""
    a, b = (
        np.unique(values.reshape(len(values), -1)[:, -1], return_inverse=True)[1]
        for values in (first, second)
    )
    if not (a.any() and b.any()):
        return 0.0
    return float(abs(np.corrcoef(a, b)[0, 1]) * np.sqrt(len(a)))
