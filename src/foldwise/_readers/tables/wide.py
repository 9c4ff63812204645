"""Tables with a column per model."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from foldwise._notes import Note
from foldwise._readers.tables.columns import RawColumn
from foldwise._readers.tables.roles import DATA_SET, MODEL, are_split_names, wide_roles
from foldwise._readers.tables.summary_rows import split_rows
from foldwise._sheet import ScoreSheet
from foldwise._stats.rounding import precision
from foldwise._utils.metric_names import direction_of_name
from foldwise._utils.typing import Bools
from foldwise._utils.wording import quoted


def read(
    columns: list[RawColumn], index: list[RawColumn], unit: str, argument: str
) -> ScoreSheet:
    """Read the scores, without the rows and columns that hold none."""
    names = {column.name for column in columns}
    if {"fit_time", "score_time"} <= names and any(
        n.startswith("test_") for n in names
    ):
        raise ValueError(
            f"{argument} is the result of one cross_validate call, so it holds one "
            "model. Pass a dict of model name to such results."
        )
    keep, notes = split_rows(columns, index, unit)
    if not keep.all():
        columns, index = ([c.on_rows(keep) for c in some] for some in (columns, index))
    scores, others, cautions = wide_roles(columns)
    if others:
        aside = quoted(column.name for column in others)
        if len(scores) < 2:
            raise ValueError(
                f"{argument} must hold at least two models; got "
                f"{quoted(c.name for c in scores) or 'none'}. Scores must hold real "
                f"numbers only, which rules out {aside}. Give each model a column of "
                "its own, or pass a long table with a column 'model'."
            )
        notes.append(Note("remark", f"Set aside as holding no scores: {aside}."))
    row_names = _row_names([*others, *index], unit, argument)
    cautions += _layout_cautions(scores, row_names, unit)
    return sheet(scores, row_names, [*notes, *cautions], keep)


def sheet(
    scores: Sequence[RawColumn],
    row_names: RawColumn | None,
    notes: Sequence[Note],
    keep: Bools,
) -> ScoreSheet:
    """Return columns that are known to be models."""
    return ScoreSheet(
        tuple(column.name for column in scores),
        {None: np.array([column.numbers for column in scores])},
        row_names.labels if row_names else [str(row) for row in np.flatnonzero(keep)],
        precision(any(column.is_single for column in scores)),
        tuple(notes),
        kept=keep,
    )


def _row_names(
    labels: Sequence[RawColumn], unit: str, argument: str
) -> RawColumn | None:
    """Return the column that names the rows, if they are of the right kind."""
    data_sets = [column for column in labels if DATA_SET.fullmatch(column.title)]
    if unit == "split" and data_sets and len(set(data_sets[0].labels)) > 1:
        raise ValueError(
            f"{argument} holds several data sets, whose splits cannot be pooled. "
            "Compare each by itself, and pass the results to compare_datasets."
        )
    candidates = data_sets or [column for column in labels if column.is_words]
    found = max(candidates, key=lambda column: len(set(column.labels)), default=None)
    if unit == "data set" and found and len(set(found.labels)) < len(found.labels):
        raise ValueError(
            f"{argument} repeats labels in {found.name or 'its index'!r}. If one data "
            "set has several rows, such as its folds, they are not independent: "
            "average them first. Otherwise name each data set in a column 'dataset'."
        )
    return found


def _layout_cautions(
    scores: Sequence[RawColumn], row_names: RawColumn | None, unit: str
) -> Iterator[Note]:
    names = [column.name for column in scores]
    if _looks_transposed(names, row_names, unit):
        yield Note(
            "caution",
            f"The table may be transposed: its columns, {quoted(names, 3)}, were "
            f"taken for models and its rows for {unit}s.",
            "If each row is a model, pass the transpose.",
        )
    elif all(map(_is_named_like_a_metric, scores)):
        yield Note(
            "caution",
            f"The columns {quoted(names, 3)} are named like metrics, and were taken "
            "for models.",
            "Give each model a column, all on one metric.",
        )


def _looks_transposed(
    names: Sequence[str], row_names: RawColumn | None, unit: str
) -> bool:
    if are_split_names(names) and re.match(r"[A-Za-z]{3}", names[0]):  # As "fold 1".
        return True
    if row_names is None or not row_names.is_words or are_split_names(row_names.labels):
        return False
    are_dates = bool(re.search(r"\d{4}", row_names.labels[0]))
    are_positions = names[0] in ("0", "1") and are_split_names(names)
    return bool(MODEL.fullmatch(row_names.title)) or (
        are_positions and not are_dates and unit != "data set"
    )


def _is_named_like_a_metric(column: RawColumn) -> bool:
    """Tell "f1" from "forest f1", which may well be a model's."""
    is_one_word = " " not in column.title.removeprefix("roc ")
    return is_one_word and direction_of_name(column.name) is not None
