"""Tables with a row per model and split, and a column per metric."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from foldwise._notes import Note
from foldwise._readers.tables.columns import RawColumn
from foldwise._readers.tables.roles import (
    DATA_SET,
    MODEL,
    SPLIT,
    are_split_names,
    is_label,
    is_row_number,
)
from foldwise._readers.tables.summary_rows import split_rows
from foldwise._sheet import ScoreSheet
from foldwise._stats.rounding import precision
from foldwise._utils.checks import check_names
from foldwise._utils.metric_names import words_of
from foldwise._utils.typing import Floats
from foldwise._utils.wording import quoted

_LAYOUT = (
    "A long table needs a column 'model', a column {key!r} and a column per metric; a "
    "wide one has a column per model."
)
_ONE_ROW_EACH = (
    "Add a column 'repeat' if the splits were repeated, give each metric a column of "
    "its own, and keep to one data set."
)


def _layout(unit: str) -> str:
    return _LAYOUT.format(key="dataset" if unit == "data set" else "fold")


def _repeats(column: RawColumn) -> bool:
    return 1 < len(set(column.labels)) < len(column.labels)


def refuse_models_in_index(
    index: Sequence[RawColumn], labels: Sequence[object], unit: str
) -> None:
    """Refuse a long table whose model names are in its index, and not in `labels`."""
    titles = [
        " ".join(words_of(label)) for label in (*labels, *(c.name for c in index))
    ]
    has_key = any(
        SPLIT.fullmatch(title) or DATA_SET.fullmatch(title) for title in titles
    )
    for level in filter(_repeats, index):
        is_key = SPLIT.fullmatch(level.title) or DATA_SET.fullmatch(level.title)
        has_names = level.is_words and not (is_key or are_split_names(level.labels))
        if MODEL.fullmatch(level.title) or (
            has_names and (has_key or len(labels) == 1)
        ):
            raise ValueError(
                "The index of scores repeats "
                f"{quoted(dict.fromkeys(level.labels), 3)}, as in a long table that "
                "is indexed by model. Call reset_index() on it. " + _layout(unit)
            )


def model_column(columns: Sequence[RawColumn], unit: str) -> RawColumn | None:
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
            f"It is unclear which of {quoted(c.name for c in repeated)} names the "
            "models. Keep one of them, or join them into one."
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


def _is_crossed(column: RawColumn, columns: Sequence[RawColumn]) -> bool:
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


def _unnamed_model_column(columns: Sequence[RawColumn], unit: str) -> RawColumn | None:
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


def _key_columns(columns: Sequence[RawColumn], unit: str) -> list[RawColumn]:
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


def read(
    model: RawColumn, columns: list[RawColumn], index: list[RawColumn], unit: str
) -> ScoreSheet:
    """Read the scores. `columns` are all but the one that names the models."""
    columns = columns + [c for c in index if c.name and not is_row_number(c)]
    keep, notes = split_rows(columns, [], unit, models=model)
    model, columns = model.on_rows(keep), [column.on_rows(keep) for column in columns]
    keys = _key_columns(columns, unit)
    values = [column for column in columns if not is_label(column)]
    names, splits, cells = _places(model, keys, unit)
    tables = {c.name: np.full((len(names), len(splits)), np.nan) for c in values}
    for column in values:
        column.check_numbers()
        tables[column.name][cells] = column.numbers
    used = {*_metrics_among(tables), "fit_time", *(key.name for key in keys)}
    if aside := [column.name for column in columns if column.name not in used]:
        notes.append(
            Note("remark", f"Set aside as holding no test scores: {quoted(aside)}.")
        )
    if short := [names[i] for i in np.flatnonzero(np.bincount(cells[0]) < len(splits))]:
        finding = f"The table lacks rows for {quoted(short)}."
        notes.append(Note("caution", finding, "Check how the names are spelt."))
    sheet = sheet_of_metrics(names, splits, tables, any(c.is_single for c in values))
    return replace(sheet, notes=tuple(notes))


def sheet_of_metrics(
    names: Sequence[str],
    splits: Sequence[str],
    tables: Mapping[str, Floats],
    is_single: bool,
) -> ScoreSheet:
    """Return the metrics and the fit times among some arrays (models, splits)."""
    if not (metrics := _metrics_among(tables)):
        raise ValueError("The table has no column of test scores. Add one per metric.")
    return ScoreSheet(
        check_names("The table", names),
        {metric: tables[column] for column, metric in metrics.items()},
        splits,
        precision(is_single),
        (),
        tables["fit_time"].mean(axis=1) if "fit_time" in tables else None,
    )


def _filled_labels(column: RawColumn) -> list[str]:
    # A model may well be called "None" or "007".
    labels = [
        cell.strip() if isinstance(cell, str) else "" if is_blank else label
        for cell, label, is_blank in zip(
            column.cells, column.labels, column.is_blank, strict=True
        )
    ]
    if "" in labels:
        raise ValueError(
            f"{column.argument} is empty in row {labels.index('')}, counting from 0. "
            "Fill it in for every row."
        )
    return labels


def _places(
    model: RawColumn, keys: Sequence[RawColumn], unit: str
) -> tuple[list[str], list[str], tuple[list[int], list[int]]]:
    """Return the models, the splits, and the position of each row in both."""
    owners = _filled_labels(model)
    places = [
        ", ".join(parts) for parts in zip(*map(_filled_labels, keys), strict=True)
    ]
    (owner, place), n_rows = Counter(zip(owners, places, strict=True)).most_common(1)[0]
    if n_rows > 1:
        raise ValueError(
            f"The table has several rows for the model {owner!r} with "
            f"{', '.join(key.name for key in keys)} = {place}. "
            + (
                "Average the folds of each data set first."
                if unit == "data set"
                else _ONE_ROW_EACH
            )
        )
    rows = {name: row for row, name in enumerate(dict.fromkeys(owners))}
    splits = {
        place: i for i, place in enumerate(sorted(set(places), key=_natural_order))
    }
    return (
        list(rows),
        list(splits),
        ([rows[n] for n in owners], [splits[p] for p in places]),
    )


def _natural_order(label: str) -> list[Any]:
    parts = re.split(r"(\d+)", label)
    return [int(part) if i % 2 else part for i, part in enumerate(parts)]


def _metrics_among(tables: Mapping[str, Floats]) -> dict[str, str]:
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
