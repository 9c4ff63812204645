"""The one reader behind every function that takes scores."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from foldwise._notes import Note, warn_of_cautions
from foldwise._readers.tables import summary_rows
from foldwise._readers.tables.assemble import assemble
from foldwise._readers.tables.columns import (
    RawColumn,
    aligned,
    has_named_columns,
    index_columns,
    named_columns,
)
from foldwise._readers.tables.guess import guess_roles
from foldwise._readers.tables.roles import Roles, named_roles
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
    table: Any,
    unit: str = "split",
    argument: str = "scores",
    metric: str | None = None,
    columns: Any = None,
) -> ScoreSheet:
    """Read a wide or long table, or results of ``cross_validate``. Doubts warn.

    A row is a "split", a "block" or a "data set". Scores may be NaN.
    """
    roles = read_roles(table, unit, argument, columns)
    sheet = assemble(roles, unit, metric, are_guessed=columns is None)
    if roles.model and columns is None and sheet.n_tried is None:
        sheet = _without_summaries(sheet, roles.keys[0], unit)
    if len(sheet.row_names) < 2:
        raise ValueError(
            f"{argument} must cover at least two {unit}s; got {len(sheet.row_names)}."
        )
    warn_of_cautions(sheet.notes)
    unchecked = [_UNCHECKED_SPLITS] if roles.model and unit == "split" else []
    return replace(sheet, notes=(*sheet.notes, *unchecked))


def read_roles(table: Any, unit: str, argument: str, columns: Any) -> Roles:
    """Return the roles that `columns` names, or else guess them."""
    if not has_named_columns(table):
        table = _columns_by_position(table, unit, argument)
    items, index = named_columns(table), index_columns(table)
    if columns is None and any(has_named_columns(values) for _, values in items):
        return _cross_validate_roles(items, unit, argument)
    names = [str(label) for label, _ in items]
    arguments = [f"{argument}[{name!r}]" for name in names]
    values, notes = aligned(
        [(a, v) for a, (_, v) in zip(arguments, items, strict=True)]
    )
    if columns is not None:
        given = {c.name: c.cells for c in index} | dict(zip(names, values, strict=True))
        roles = named_roles(columns, given, unit, argument)
        if unit == "data set" and not roles.keys:
            roles.keys = index
        _check_lengths(
            [*roles.scores, *roles.model, *roles.keys, *roles.runs, *roles.metric],
            unit,
            argument,
        )
    else:
        _refuse_other_tables(names, argument)
        if len(names) != 1 or not any(level.repeats for level in index):
            check_names(argument, names)
        found = list(map(RawColumn.read, names, arguments, values))
        _check_lengths(found, unit, argument)
        roles = guess_roles(found, index or index_columns(values[0]), unit, argument)
    return replace(roles, notes=[*notes, *roles.notes])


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
    index = index_columns(values[0]) or index_columns(values[1])
    kept, by_label = summary_rows.by_label([a, b], index, "split")
    if np.count_nonzero(kept) < 2:
        raise ValueError(
            f"{a.name} and {b.name} must cover at least two splits, to estimate a "
            f"variance; got {np.count_nonzero(kept)}."
        )
    scores = [a.on_rows(kept), b.on_rows(kept)]
    doubts = summary_rows.unlabelled_cautions(
        np.array([column.numbers for column in scores]), "split"
    )
    roles = Roles(scores, kept=kept, notes=[*notes, *by_label, *doubts])
    return assemble(roles, "split", None, are_guessed=False)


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


def _refuse_other_tables(labels: Sequence[str], argument: str) -> None:
    if any(re.fullmatch(r"(user_attrs_)?split\d+_test_.+", label) for label in labels):
        raise ValueError(
            f"{argument} is a search's cv_results_. Pass it to compare_search."
        )
    if (
        all(re.fullmatch(r"(fit|score)_time|(test|train)_.+", x) for x in labels)
        and "fit_time" in labels
    ):
        raise ValueError(
            f"{argument} is the result of one cross_validate call, so it holds one "
            "model. Pass a dict of model name to such results."
        )
    if len(labels) == 1 and (separator := re.search(r"[;\t|,]", labels[0])):
        raise ValueError(
            f"{argument} has a single column; got {labels[0]!r}. Read the file again "
            f"with sep={separator[0]!r}."
        )


def _check_lengths(columns: Sequence[RawColumn], unit: str, argument: str) -> None:
    for first, other in pairwise(columns):
        if len(other.cells) != len(first.cells):
            raise ValueError(
                f"{argument} has columns of unequal length: {len(first.cells)} for "
                f"{first.name!r} and {len(other.cells)} for {other.name!r}. Score "
                f"every model on the same {unit}s."
            )
    if not len(columns[0].cells):
        raise ValueError(f"{argument} must cover at least two {unit}s; got 0.")


def _cross_validate_roles(
    items: list[tuple[Any, Any]], unit: str, argument: str
) -> Roles:
    """Stack each model's result of ``cross_validate`` into one long table."""
    names = check_names(argument, (label for label, _ in items))
    results = [dict(named_columns(r)) if has_named_columns(r) else {} for _, r in items]
    shapes = [
        {k: len(v) for k, v in r.items() if str(k).startswith("test_")} for r in results
    ]
    for name, shape in zip(names, shapes, strict=True):
        if not shape or unit in ("data set", "item"):
            raise ValueError(
                f"{argument}[{name!r}] is no result of cross_validate, with an entry "
                "such as 'test_score'. Give every model one. For a dict of dicts, "
                "whose rows and columns are unclear, make a data frame with a row per "
                f"{unit}."
            )
        if shape != shapes[0] or len(set(shape.values())) > 1:
            raise ValueError(
                "The results differ in their metrics or their number of splits: "
                f"{shapes[0]} for {names[0]!r} and {shape} for {name!r}. Give every "
                "model the same cv and scoring."
            )
    keys = [
        k
        for k in results[0]
        if re.match("test_|train_|fit_time", str(k)) and all(k in r for r in results)
    ]
    n = max(shapes[0].values())
    stacked = {
        key: np.concatenate([np.asarray(r[key]) for r in results]) for key in keys
    }
    stacked |= {
        "model": np.repeat(np.array(names, dtype=object), n),
        "split": np.tile(range(n), len(names)),
    }
    *scores, model, split = (
        RawColumn.read(k, f"{argument}[...][{k!r}]", v) for k, v in stacked.items()
    )
    return Roles(
        scores,
        [model],
        [split],
        facts={c.name: c for c in scores if c.name == "fit_time"},
    )


def _without_summaries(sheet: ScoreSheet, key: RawColumn, unit: str) -> ScoreSheet:
    """Drop the rows of a long table that only sum up those written before them."""
    as_written = key.labels
    if not key.is_text.any() or sorted(as_written) != sorted(sheet.row_names):
        return sheet
    order = np.argsort(sheet.row_names)[np.argsort(np.argsort(as_written))]
    scores = next(iter(sheet.metrics.values()))[:, order]
    n_last, notes = summary_rows.by_value(scores, as_written, unit)
    kept = np.sort(order[: len(order) - n_last])
    return replace(
        sheet,
        metrics={name: table[:, kept] for name, table in sheet.metrics.items()},
        row_names=[sheet.row_names[i] for i in kept],
        notes=(*sheet.notes, *notes),
    )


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
