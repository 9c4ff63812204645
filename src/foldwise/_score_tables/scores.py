"""The one reader behind every function that takes scores."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from foldwise._score_tables import summary_rows
from foldwise._score_tables.assemble import ScoreSheet, assemble
from foldwise._score_tables.columns import (
    DATA_SET,
    Columns,
    RawColumn,
    are_split_names,
    index_columns,
    is_key,
    is_label,
    n_distinct,
)
from foldwise._score_tables.guess import (
    guess_layout,
    guess_the_rest,
    held_out_rows,
    holds_metric_names,
)
from foldwise._score_tables.roles import (
    Roles,
    check_splits,
    named_roles,
    refuse_hidden_averages,
)
from foldwise._utils.checks import check_names, row_labels
from foldwise._utils.frames import (
    aligned,
    columns_by_position,
    has_named_columns,
    holds_tables,
    named_columns,
    stacked_results,
)
from foldwise._utils.messages import Note, warn_of_cautions
from foldwise._utils.typing import Bools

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
    if sheet.n_tried is None:
        keeping = "" if columns or unit == "block" else roles.as_argument(unit)
        doubts = _summary_doubts(sheet, roles, unit, keeping, table)
        sheet = replace(sheet, notes=(*sheet.notes, *doubts))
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
        table = columns_by_position(table, unit, argument)
    if columns is None and holds_tables(table):
        return _cross_validate_roles(table, unit, argument)
    items, index = named_columns(table), index_columns(table)
    names, given = [str(label) for label, _ in items], [cells for _, cells in items]
    arguments = [f"{argument}[{name!r}]" for name in names]
    values, notes = aligned(list(zip(arguments, given, strict=True)))
    if columns is None:
        _refuse_other_tables(names, argument)
        if len(names) != 1 or not any(level.repeats for level in index):
            check_names(argument, names)
    read = list(map(_read_column, names, arguments, values))
    layout = Roles([])
    if columns is not None:
        by_name = {column.name: column for column in index + read}
        layout = named_roles(columns, by_name, unit, argument)
        used = [*layout.scores, *layout.identity]
        read = [c for c in read if c in used or len(c.cells) == len(used[0].cells)]
    _check_lengths(read, unit, argument)
    index = index or index_columns(values[0])
    roles = _checked_roles(layout, read, index, unit, argument)
    return replace(roles, notes=[*notes, *roles.notes])


def _read_column(name: str, argument: str, values: Any) -> RawColumn:
    if isinstance(values, list) and values and isinstance(values[0], list | dict):
        values = np.fromiter(values, object)  # A column of lists holds no scores.
    return RawColumn.read(name, argument, values)


def _checked_roles(
    layout: Roles, columns: Columns, index: Columns, unit: str, argument: str
) -> Roles:
    """Keep the rows that hold test scores, complete the roles, and check them.

    If `layout` has scores, the user has named its roles.
    """
    kept, notes = held_out_rows(layout.others([*columns, *index]) or layout.scores)
    roles, columns, index = _on_rows(kept, layout, columns, index)
    if not roles.scores:
        roles = guess_layout(columns, index, unit)
    is_score, of_summaries = summary_rows.by_label(columns, index, unit, roles)
    roles, columns, index = _on_rows(is_score, roles, columns, index)
    kept[kept] = is_score
    if not roles.scores:
        roles = guess_the_rest(roles, columns, index, unit, argument)
    labels = roles.others([*columns, *index])
    constant = (c for c in labels if len(c.labels) == 1)
    metrics = [c for c in constant if holds_metric_names(c, [c, *roles.scores])]
    roles.metric = roles.metric or metrics[:1]
    data_sets = (c for c in labels if DATA_SET.fullmatch(c.title) and is_label(c))
    if unit == "split" and any(
        n_distinct(c, *roles.model) > n_distinct(*roles.model) for c in data_sets
    ):
        raise ValueError(
            f"{argument} holds several data sets, whose splits cannot be pooled. "
            "Compare each by itself, and pass the results to compare_datasets."
        )
    if not roles.model and unit != "item":
        roles.row_names = _row_names(roles, labels, unit, argument)
    refuse_hidden_averages(roles, [*columns, *index], unit)
    if unit in ("split", "block"):
        check_splits(roles, labels)
    return replace(roles, kept=kept, notes=[*notes, *of_summaries, *roles.notes])


def _on_rows(
    kept: Bools, roles: Roles, columns: Columns, index: Columns
) -> tuple[Roles, Columns, Columns]:
    new = {c: c if kept.all() else c.on_rows(kept) for c in [*columns, *index]}
    parts = "scores", "model", "keys", "runs", "metric"
    moved: Any = {part: [new[c] for c in getattr(roles, part)] for part in parts}
    return Roles(**moved), [new[c] for c in columns], [new[c] for c in index]


def _row_names(
    roles: Roles, labels: Columns, unit: str, argument: str
) -> RawColumn | None:
    """Return what names the rows of a wide table. For data sets it becomes the key."""
    naming = summary_rows.naming_column(labels)
    if unit != "data set" or roles.keys or not naming:
        return naming or next((c for c in labels if is_key(c) and is_label(c)), None)
    if len(naming.labels) < len(naming.cells):
        raise ValueError(
            f"{argument} repeats labels in {naming.name or 'its index'!r}. If one data "
            "set has several rows, such as its folds, they are not independent: "
            "average them first, or name the roles 'dataset', 'split' and 'score' in "
            "columns=. Otherwise name each data set in a column 'dataset'."
        )
    roles.keys = [naming]
    return naming


def _refuse_other_tables(labels: Sequence[str], argument: str) -> None:
    if any(re.fullmatch(r"(user_attrs_)?split\d+_test_.+", label) for label in labels):
        raise ValueError(
            f"{argument} is a search's cv_results_. Pass it to compare_search."
        )
    is_timed = {"fit_time", "score_time"} <= set(labels)
    if is_timed and all(re.match(r"(fit|score|test|train)_", x) for x in labels):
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


def _cross_validate_roles(results: Any, unit: str, argument: str) -> Roles:
    long = stacked_results(results, unit, argument)
    *scores, split, model = (
        RawColumn.read(key, f"{argument}[...][{key!r}]", cells)
        for key, cells in long.items()
    )
    facts = {column.name: column for column in scores if column.name == "fit_time"}
    return Roles(scores, [model], [split], facts=facts, follows_sklearn=True)


def _summary_doubts(
    sheet: ScoreSheet, roles: Roles, unit: str, keeping: str, table: Any
) -> list[Note]:
    """Question the rows that seem to sum up the others."""
    scores, key = next(iter(sheet.metrics.values())), roles.row_names
    labels = [key.labels[code] for code in key.factors[1]] if key else []
    if roles.keys:
        labels = roles.keys[0].labels
        if not roles.keys[0].is_text.any() or sorted(labels) != sorted(sheet.row_names):
            return []
        # A summary follows its rows in the table, but the sheet is sorted by label.
        scores = scores[:, np.argsort(sheet.row_names)[np.argsort(np.argsort(labels))]]
    if labels and not (all(labels) and are_split_names(labels)):
        return summary_rows.check_labelled(scores, labels, unit, keeping)
    parts = table.values() if isinstance(table, Mapping) else [table]
    if any(has_named_columns(part) or row_labels(part) is not None for part in parts):
        summary_rows.check_unlabelled(scores, unit)
    return []
