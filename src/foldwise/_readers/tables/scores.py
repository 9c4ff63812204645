"""The one reader behind every function that takes scores."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from foldwise._notes import Note, warn_of_cautions
from foldwise._readers.tables import cross_validate, long, wide
from foldwise._readers.tables.columns import (
    RawColumn,
    aligned,
    has_named_columns,
    index_columns,
    named_columns,
)
from foldwise._readers.tables.summary_rows import split_rows
from foldwise._sheet import ScoreSheet
from foldwise._utils.checks import as_sizes, check_finite, check_flag, check_names

_UNCHECKED_SPLITS = Note(
    "caution",
    "The scores were paired by their split, and it could not be checked that all the "
    "models had the same splits.",
    "They did if each was given the same cv, with an integer random_state if it "
    "shuffles.",
)


def read_scores(
    table: Any, unit: str = "split", argument: str = "scores"
) -> ScoreSheet:
    """Read a wide or long table, or results of ``cross_validate``. Doubts warn.

    A row is a "split", a "block" or a "data set". Scores may be NaN.
    """
    if not has_named_columns(table):
        table = _columns_by_position(table, unit, argument)
    items = named_columns(table)
    _refuse_other_results([str(label) for label, _ in items], argument)
    if any(has_named_columns(values) for _, values in items):
        if unit == "data set":
            raise ValueError(
                f"{argument} is a dict of dicts, whose rows and columns are unclear. "
                "Make it a data frame with a row per data set."
            )
        sheet = cross_validate.read(items, argument)
    else:
        sheet = _from_columns(table, items, unit, argument)
    if len(sheet.row_names) < 2:
        raise ValueError(
            f"{argument} must cover at least two {unit}s; got {len(sheet.row_names)}."
        )
    warn_of_cautions(sheet.notes)
    if sheet.is_wide or unit != "split":
        return sheet
    return replace(sheet, notes=(*sheet.notes, _UNCHECKED_SPLITS))


def read_two(first: tuple[str, Any], second: tuple[str, Any]) -> ScoreSheet:
    """Read two models' scores, each given with the name of its argument."""
    values, notes = aligned([first, second])
    a, b = (
        RawColumn.read(n, n, v)
        for (n, _), v in zip((first, second), values, strict=True)
    )
    if len(a.numbers) != len(b.numbers):
        raise ValueError(
            f"{a.name} and {b.name} must have the same length, one score per split; "
            f"got {len(a.numbers)} and {len(b.numbers)}."
        )
    keep, found = split_rows(
        [a, b], index_columns(values[0]) or index_columns(values[1]), "split"
    )
    a.check_numbers()
    b.check_numbers()
    if np.count_nonzero(keep) < 2:
        raise ValueError(
            f"{a.name} and {b.name} must cover at least two splits, to estimate a "
            f"variance; got {np.count_nonzero(keep)}."
        )
    return wide.sheet([a.on_rows(keep), b.on_rows(keep)], None, [*notes, *found], keep)


def _columns_by_position(table: Any, unit: str, argument: str) -> dict[int, Any]:
    is_nested = isinstance(table, Sequence | np.ndarray) and np.iterable(table)
    if not (is_nested and all(np.ndim(row) == 1 for row in table)):
        raise ValueError(
            f"{argument} must be a two-dimensional table, with a row per {unit} and a "
            "column per model: an array, nested lists, a data frame or a dict of "
            "columns."
        )
    for position, row in enumerate(table):
        if len(row) != len(table[0]):
            raise ValueError(
                f"{argument} is ragged: row {position} has {len(row)} scores and row 0 "
                f"has {len(table[0])}. Every {unit} needs one score per model."
            )
    return dict(enumerate(np.asanyarray(table).T))


def _refuse_other_results(labels: Sequence[str], argument: str) -> None:
    if any(re.fullmatch(r"split\d+_test_.+", label) for label in labels):
        raise ValueError(
            f"{argument} is a search's cv_results_. Pass it to compare_search."
        )


def _from_columns(
    table: Any, items: list[tuple[Any, Any]], unit: str, argument: str
) -> ScoreSheet:
    long.refuse_models_in_index(
        index_columns(table), [label for label, _ in items], unit
    )
    names = check_names(argument, (label for label, _ in items))
    arguments = [f"{argument}[{name!r}]" for name in names]
    values, notes = aligned(
        [(a, v) for a, (_, v) in zip(arguments, items, strict=True)]
    )
    columns = list(map(RawColumn.read, names, arguments, values))
    for column in columns:
        if len(column.numbers) != len(columns[0].numbers):
            raise ValueError(
                f"{argument} has columns of unequal length: {len(columns[0].numbers)} "
                f"for {names[0]!r} and {len(column.numbers)} for {column.name!r}. "
                f"Score every model on the same {unit}s."
            )
    index = index_columns(table) or index_columns(values[0])
    model = long.model_column(columns, unit)
    if model is None:
        sheet = wide.read(columns, index, unit, argument)
    else:
        sheet = long.read(model, [c for c in columns if c is not model], index, unit)
    return replace(sheet, notes=(*notes, *sheet.notes))


def read_blocks(
    table: Any, n_train: Any, n_test: Any, independent: bool
) -> tuple[ScoreSheet, float]:
    """Read a table with a row per block, and return it with their r_bar."""
    sheet = read_scores(table, "block")
    scores = sheet.only("scores")
    for name, row in zip(sheet.names, scores, strict=True):
        check_finite(f"scores[{name!r}]", row, "block")
    r_bar = _overlap(
        sheet.sizes(n_train), sheet.sizes(n_test), independent, scores.shape[1]
    )
    return sheet, r_bar


def _overlap(n_train: Any, n_test: Any, independent: bool, n_blocks: int) -> float:
    n_given = (n_train is not None) + (n_test is not None)
    if check_flag("independent", independent):
        if n_given:
            raise ValueError(
                "Pass either n_train and n_test, or independent=True, not both."
            )
        return 0.0
    if n_given < 2:
        raise ValueError(
            "Say how the blocks relate. If they are cross-validation splits of one "
            "data set, their training sets overlap: pass both n_train and n_test, and "
            "the test is corrected for that. If they share no data, as separate "
            "queries or data sets do, pass independent=True for the textbook test."
        )
    train, test = (
        as_sizes("n_train", n_train, n_blocks),
        as_sizes("n_test", n_test, n_blocks),
    )
    return float(np.mean(test / train))
