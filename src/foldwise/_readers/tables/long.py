"""Tables with a row per model and split, and a column per metric."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from foldwise._readers.tables.columns import Column
from foldwise._readers.tables.roles import (
    DATA_SET,
    MODEL,
    SPLIT,
    is_label,
    is_row_number,
)
from foldwise._utils.typing import Floats
from foldwise._utils.wording import quoted

_LAYOUT = (
    "A long table needs a column 'model', a column {key!r} and a column per metric; a "
    "wide one has a column per model."
)


def _layout(unit: str) -> str:
    return _LAYOUT.format(key="dataset" if unit == "data set" else "fold")


def _repeats(column: Column) -> bool:
    return 1 < len(set(column.labels)) < len(column.labels)


def refuse_models_in_index(index: Sequence[Column], unit: str) -> None:
    """Refuse a long table whose model names are not in a column."""
    for level in index:
        is_named = level.is_words and not SPLIT.fullmatch(level.title)
        is_named &= not (
            DATA_SET.fullmatch(level.title) or are_split_names(level.labels)
        )
        if _repeats(level) and (is_named or MODEL.fullmatch(level.title)):
            raise ValueError(
                f"The index of scores repeats {quoted(dict.fromkeys(level.labels), 3)}, "
                "as in a long table that is indexed by model. Call reset_index() on it. "
                + _layout(unit)
            )


def model_column(columns: Sequence[Column], unit: str) -> Column | None:
    """Return the column of model names, or None if the table is a wide one."""
    named = [
        column
        for column in columns
        if MODEL.fullmatch(column.title)
        and (
            column.is_text.any()
            or (not column.is_fractional and _is_crossed(column, columns))
        )
    ]
    repeated = [column for column in named if _repeats(column)]
    if len(repeated) > 1:
        raise ValueError(
            f"It is unclear which of {quoted(c.name for c in repeated)} names the models. "
            "Keep one of them, or join them into one."
        )
    if repeated:
        return repeated[0]
    if named and not (named[0].title == "name" and unit != "split"):
        raise ValueError(
            f"{named[0].argument} names "
            + (
                "a single model"
                if len(set(named[0].labels)) == 1
                else "a model per row"
            )
            + f". Transpose or extend the table. {_layout(unit)}"
        )
    return _unnamed_model_column(columns, unit)


def are_split_names(labels: Sequence[str]) -> bool:
    """Tell whether labels differ only in a number, as "fold 1" and "fold 2" do."""
    stems = {re.sub(r"\d+", "", label).strip(" _-").lower() for label in labels}
    return len(stems) == 1 and bool(
        re.fullmatch(rf"[fkrq]?|{SPLIT.pattern}", stems.pop())
    )


def _is_crossed(column: Column, columns: Sequence[Column]) -> bool:
    """Tell whether a column's labels tell apart rows that have the same split."""
    keys = [
        c for c in columns if c is not column and is_label(c) and not is_row_number(c)
    ]
    splits = list(zip(*(key.labels for key in keys), strict=True))
    return (
        len(set(splits))
        < len(splits)
        == len(set(zip(splits, column.labels, strict=False)))
    )


def _unnamed_model_column(columns: Sequence[Column], unit: str) -> Column | None:
    words = [
        column
        for column in columns
        if column.is_words
        and _repeats(column)
        and not (SPLIT.fullmatch(column.title) or DATA_SET.fullmatch(column.title))
        and not are_split_names(column.labels)
        and _is_crossed(column, columns)
    ]
    if not words:
        return None
    if len(words) == 1 and sum(not is_label(column) for column in columns) == 1:
        return words[0]
    raise ValueError(
        f"It is unclear whether {words[0].argument} names models, or the columns do. "
        f"Rename it to 'model', or drop it. {_layout(unit)}"
    )


def key_columns(columns: Sequence[Column], unit: str) -> list[Column]:
    """Return the columns that say which split or data set a row is from."""
    labels = [column for column in columns if is_label(column)]
    kinds = {"split": [SPLIT], "data set": [DATA_SET], "block": [SPLIT, DATA_SET]}[unit]
    keys = [c for c in labels if any(kind.fullmatch(c.title) for kind in kinds)]
    if not keys:
        is_known = [
            SPLIT.fullmatch(c.title) or DATA_SET.fullmatch(c.title) for c in labels
        ]
        keys = [
            column
            for column, known in zip(labels, is_known, strict=True)
            if not known
            and _repeats(column)
            and (column.is_words or is_row_number(column))
        ]
        if len(keys) != 1:
            raise ValueError(
                f"scores names a model in each row, but no column clearly says which "
                f"{unit} the row is from. {_layout(unit)}"
            )
    return keys


def pivot(
    model: Column, keys: Sequence[Column], values: Sequence[Column], unit: str
) -> tuple[list[str], list[str], dict[str, Floats]]:
    """Return the models, the splits, and each column as an array (models, splits)."""
    for column in (model, *keys):
        # A model may well be called "None".
        is_empty = column.is_blank & [
            not (isinstance(c, str) and c.strip()) for c in column.cells
        ]
        if is_empty.any():
            raise ValueError(
                f"{column.argument} is empty in row {np.argmax(is_empty)}, counting from "
                "0. Fill it in for every row."
            )
    owners = [
        cell.strip() if isinstance(cell, str) else label
        for cell, label in zip(model.cells, model.labels, strict=True)
    ]
    places = [
        ", ".join(parts) for parts in zip(*(key.labels for key in keys), strict=True)
    ]
    rows = {name: row for row, name in enumerate(dict.fromkeys(owners))}
    splits = {
        place: i for i, place in enumerate(sorted(set(places), key=_natural_order))
    }
    seen = set()
    for cell in zip(owners, places, strict=True):
        if cell in seen:
            remedy = (
                "Average the folds of each data set first."
                if unit == "data set"
                else "Add a column 'repeat' if the splits were repeated, give each metric "
                "a column of its own, and keep to one data set."
            )
            raise ValueError(
                f"scores has several rows for the model {cell[0]!r} with "
                f"{', '.join(key.name for key in keys)} = {cell[1]}. {remedy}"
            )
        seen.add(cell)
    cells = [rows[name] for name in owners], [splits[place] for place in places]
    tables = {
        column.name: np.full((len(rows), len(splits)), np.nan) for column in values
    }
    for column in values:
        column.check_numbers()
        tables[column.name][cells] = column.numbers
    return list(rows), list(splits), tables


def _natural_order(label: str) -> list[Any]:
    parts = re.split(r"(\d+)", label)
    return [int(part) if i % 2 else part for i, part in enumerate(parts)]


def metrics_among(tables: Mapping[str, Floats]) -> dict[str, str]:
    """Return the name of the metric in each column that holds one."""
    is_spared = {"fit_time", "score_time"}
    names = [
        name
        for name in tables
        if name not in is_spared and not name.startswith("train_")
    ]
    # A setting, such as a depth, is the same on all the splits of a model.
    varying = [
        n
        for n in names
        if (np.fmax.reduce(tables[n], 1) > np.fmin.reduce(tables[n], 1)).any()
    ]
    return {name: name.removeprefix("test_") for name in varying or names}
