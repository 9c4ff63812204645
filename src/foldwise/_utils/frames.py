"""Dicts, nested lists, and tables of pandas, polars or Arrow, as named columns."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from foldwise._utils.arrays import as_array
from foldwise._utils.checks import check_names, row_labels
from foldwise._utils.messages import Note


def has_named_columns(table: object) -> bool:
    """Tell whether `table` is a dict, a data frame or an Arrow table."""
    if type(table).__name__ == "LazyFrame":
        raise TypeError("A LazyFrame holds no values yet. Call collect() on it first.")
    return isinstance(table, Mapping) or hasattr(table, "columns")


def named_columns(table: Any) -> list[tuple[Any, Any]]:
    """Return each label with its column, repeated labels included."""
    if hasattr(table, "items"):
        return list(table.items())
    labels = table.column_names if hasattr(table, "column_names") else table.columns
    return [(label, table[label]) for label in labels]


def columns_by_position(table: Any, unit: str, argument: str) -> dict[int, Any]:
    """Return the columns of a two-dimensional array or of nested lists."""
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


def holds_tables(table: Any) -> bool:
    """Tell whether a dict has a table for a model, in place of a column."""
    return any(has_named_columns(values) for _, values in named_columns(table))


def stacked(tables: Mapping[Any, Any], argument: str) -> dict[str, Any]:
    """Return one long table from a table for each model, with their shared columns."""
    parts = []
    for name, table in zip(check_names(argument, tables), tables.values(), strict=True):
        columns = (
            {str(k): as_array(v) for k, v in named_columns(table)}
            if has_named_columns(table)
            else {}
        )
        if not (columns and all(cells.ndim for cells in columns.values())):
            raise TypeError(
                f"{argument}[{name!r}] must be a frame with a row per item, as every "
                "model's then is. Turn a dict of dicts into one data frame."
            )
        if (index := row_labels(table)) is not None:
            for level in map(index.get_level_values, range(index.nlevels)):
                if level.name or level.dtype.kind != "i":
                    columns.setdefault(level.name or "item", as_array(level))
        n_rows = len(next(iter(columns.values())))
        parts.append(columns | {"model": np.full(n_rows, name, dtype=object)})
    shared = [key for key in parts[0] if all(key in part for part in parts)]
    return {key: np.concatenate([part[key] for part in parts]) for key in shared}


def stacked_results(results: Any, unit: str, argument: str) -> dict[str, Any]:
    """Return results of ``cross_validate`` as scores, then splits, then models."""
    tables, shapes = {}, {}
    for name, result in named_columns(results):
        columns = dict(named_columns(result)) if has_named_columns(result) else {}
        shapes[name] = {
            k: len(v) for k, v in columns.items() if str(k).startswith("test_")
        }
        if not (shape := shapes[name]) or unit == "data set":
            raise ValueError(
                f"{argument}[{name!r}] is no result of cross_validate, with an entry "
                "such as 'test_score'. Give every model one. For a dict of dicts, "
                "whose rows and columns are unclear, make a data frame with a row per "
                f"{unit}."
            )
        if shape != shapes[first := next(iter(shapes))] or len(set(shape.values())) > 1:
            raise ValueError(
                "The results differ in their metrics or their number of splits: "
                f"{shapes[first]} for {first!r} and {shape} for {name!r}. Give every "
                "model the same cv and scoring."
            )
        kept = {
            k: v
            for k, v in columns.items()
            if re.match("test_|train_|fit_time", str(k))
        }
        tables[name] = kept | {"split": np.arange(max(shape.values()))}
    return stacked(tables, argument)


def aligned(values: Sequence[tuple[str, Any]]) -> tuple[list[Any], list[Note]]:
    """Put Series with the same labels in the same order. Each comes with its name."""
    labelled = [(name, i) for name, v in values if (i := row_labels(v)) is not None]
    columns, is_reordered = [column for _, column in values], False
    for (first, ours), (second, theirs) in pairwise(labelled):
        if len(ours) != len(theirs) or ours.equals(theirs):
            continue
        shared = set(ours) & set(theirs)
        if len(shared) == len(ours) and len(labelled) == len(values):
            is_reordered = True
        elif shared and not (_counts_up(ours) and _counts_up(theirs)):
            raise ValueError(
                f"{first} and {second} have labels that match neither in full nor in "
                "order, so it is unclear which scores belong together. Give all the "
                "same distinct labels, or pass .to_numpy() to pair them by position."
            )
    if not is_reordered:
        return columns, []
    order = labelled[0][1]
    if any(set(labels) != set(order) for _, labels in labelled):
        raise ValueError(
            "Some of the Series have the same labels in another order, and some have "
            "other labels. Give all the same labels, or pass .to_numpy() to pair them "
            "by position."
        )
    finding = (
        "The scores had the same labels in different orders, and were paired by label."
    )
    return [column.reindex(order) for column in columns], [Note("remark", finding)]


def _counts_up(labels: Any) -> bool:
    return labels.dtype.kind in "iu" and bool((np.diff(labels) == 1).all())
