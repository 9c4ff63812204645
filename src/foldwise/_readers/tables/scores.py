"""The one reader behind every function that takes scores."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from foldwise._notes import Note, warn_of_cautions
from foldwise._readers.tables import long
from foldwise._readers.tables.columns import (
    Column,
    aligned,
    has_named_columns,
    index_columns,
    named_columns,
)
from foldwise._readers.tables.roles import (
    DATA_SET,
    MODEL,
    is_label,
    is_row_number,
    wide_roles,
)
from foldwise._readers.tables.summary_rows import split_rows
from foldwise._stats.rounding import precision
from foldwise._utils.checks import check_choice, check_names, count_rows
from foldwise._utils.metric_names import direction_of_name
from foldwise._utils.typing import Bools, Floats
from foldwise._utils.wording import quoted

UNCHECKED_SPLITS = Note(
    "caution",
    "The scores were paired by their split, and it could not be checked that all the "
    "models had the same splits.",
    "They did if each was given the same cv, with an integer random_state if it shuffles.",
)


@dataclass(frozen=True)
class ScoreSheet:
    """Scores of shape (models, rows) by metric. A wide table's metric has no name.

    `kept` marks the rows of a wide table that are splits.
    """

    names: tuple[str, ...]
    metrics: Mapping[str | None, Floats]
    row_names: Sequence[str]
    eps: float
    notes: tuple[Note, ...]
    fit_time: Floats | None = None
    kept: Bools | None = None

    @property
    def is_wide(self) -> bool:
        """Whether the table had a column per model."""
        return None in self.metrics

    def by_name(self, metric: str | None) -> dict[str, Floats]:
        """Return all the metrics with `metric` first, or the only one under that name."""
        found = {name or "score": scores for name, scores in self.metrics.items()}
        if metric is None:
            return found
        if len(found) == 1:
            return {metric: next(iter(found.values()))}
        metric = metric if metric in found else metric.removeprefix("test_")
        check_choice("metric", metric, found)
        return {metric: found[metric]} | found

    def only(self, argument: str) -> Floats:
        """Return the scores, if there is no doubt which are meant."""
        if len(self.metrics) > 1:
            raise ValueError(
                f"{argument} holds several metrics: {quoted(self.metrics)}. Keep one."
            )
        return next(iter(self.metrics.values()))

    def sizes(self, given: Any) -> Any:
        """Return fold sizes without the entries for rows that were set aside."""
        if self.kept is None or count_rows(given) != len(self.kept):
            return given
        return np.asarray(given)[self.kept]


def read_scores(
    table: Any, unit: str = "split", argument: str = "scores"
) -> ScoreSheet:
    """Read a wide table, a long one, or results of ``cross_validate``, and warn of doubts.

    A row is a "split", a "block" or a "data set". Scores may be NaN.
    """
    if not has_named_columns(table):
        table = _columns_by_position(table, unit, argument)
    items = named_columns(table)
    _refuse_other_results([str(label) for label, _ in items], argument)
    if any(has_named_columns(values) for _, values in items):
        sheet = _from_cross_validate(items, unit, argument)
    else:
        sheet = _from_columns(table, items, unit, argument)
    if len(sheet.row_names) < 2:
        raise ValueError(
            f"{argument} must cover at least two {unit}s; got {len(sheet.row_names)}."
        )
    warn_of_cautions(sheet.notes)
    if sheet.is_wide or unit != "split":
        return sheet
    return replace(sheet, notes=(*sheet.notes, UNCHECKED_SPLITS))


def read_two(first: tuple[str, Any], second: tuple[str, Any]) -> ScoreSheet:
    """Read two models' scores, each given with the name of its argument."""
    values, notes = aligned([first, second])
    a, b = (
        Column.read(n, n, v) for (n, _), v in zip((first, second), values, strict=True)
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
    return _wide_sheet([a.on_rows(keep), b.on_rows(keep)], None, [*notes, *found], keep)


def _columns_by_position(table: Any, unit: str, argument: str) -> dict[int, Any]:
    is_nested = isinstance(table, Sequence | np.ndarray) and np.iterable(table)
    if not (is_nested and all(np.ndim(row) == 1 for row in table)):
        raise ValueError(
            f"{argument} must be a two-dimensional table, with a row per {unit} and a "
            "column per model: an array, nested lists, a data frame or a dict of columns."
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
    long.refuse_models_in_index(index_columns(table), unit)
    names = check_names(argument, (label for label, _ in items))
    arguments = [f"{argument}[{name!r}]" for name in names]
    values, notes = aligned(
        [(a, v) for a, (_, v) in zip(arguments, items, strict=True)]
    )
    columns = list(map(Column.read, names, arguments, values))
    for column in columns:
        if len(column.numbers) != len(columns[0].numbers):
            raise ValueError(
                f"{argument} has columns of unequal length: {len(columns[0].numbers)} for "
                f"{names[0]!r} and {len(column.numbers)} for {column.name!r}. Score every "
                f"model on the same {unit}s."
            )
    index = index_columns(table) or index_columns(values[0])
    model = long.model_column(columns, unit)
    others = [column for column in columns if column is not model]
    if model is not None:
        return _from_long(model, others, index, unit, notes)
    keep, found = split_rows(others, index, unit)
    if not keep.all():
        others, index = ([c.on_rows(keep) for c in some] for some in (others, index))
    return _from_wide(others, index, unit, argument, [*notes, *found], keep)


def _from_wide(
    columns: list[Column],
    index: list[Column],
    unit: str,
    argument: str,
    notes: list[Note],
    keep: Bools,
) -> ScoreSheet:
    names = [column.name for column in columns]
    if any(n.startswith("test_") for n in names) and {"fit_time", "score_time"} <= set(
        names
    ):
        raise ValueError(
            f"{argument} is the result of one cross_validate call, so it holds one model. "
            "Pass a dict of model name to such results."
        )
    scores, others, cautions = wide_roles(columns)
    if others:
        aside = quoted(column.name for column in others)
        if len(scores) < 2:
            raise ValueError(
                f"{argument} must hold at least two models; got "
                f"{quoted(c.name for c in scores) or 'none'}, beside {aside}, which "
                f"must hold real numbers only to count as scores. Give each model a "
                "column of its own, or pass a long table with a column 'model'."
            )
        notes = [*notes, Note("remark", f"Set aside as holding no scores: {aside}.")]
    row_names = _row_names([*others, *index], unit, argument)
    cautions += _layout_cautions(scores, row_names, unit)
    return _wide_sheet(scores, row_names, [*notes, *cautions], keep)


def _row_names(labels: Sequence[Column], unit: str, argument: str) -> Column | None:
    """Return the column that names the rows, if they are of the right kind."""
    data_sets = [column for column in labels if DATA_SET.fullmatch(column.title)]
    if unit == "split" and data_sets and len(set(data_sets[0].labels)) > 1:
        raise ValueError(
            f"{argument} holds several data sets, whose splits cannot be pooled. Compare "
            "each by itself, and pass the results to compare_datasets."
        )
    words = [column for column in labels if column.is_words]
    found = next(iter(data_sets), None) or max(
        words, key=lambda c: len(set(c.labels)), default=None
    )
    if unit == "data set" and found and len(set(found.labels)) < len(found.labels):
        raise ValueError(
            f"{argument} repeats labels in {found.name or 'its index'!r}. If one data set "
            "has several rows, such as its folds, they are not independent: average "
            "them first. Otherwise name each data set in a column 'dataset'."
        )
    return found


def _layout_cautions(
    scores: Sequence[Column], row_names: Column | None, unit: str
) -> list[Note]:
    names = [column.name for column in scores]
    has_named_rows = (
        row_names is not None
        and row_names.is_words
        and (
            not long.are_split_names(row_names.labels)
            and not re.search(r"\d{4}", row_names.labels[0])
        )
    )
    is_by_model = row_names is not None and bool(MODEL.fullmatch(row_names.title))
    is_numbered = long.are_split_names(names)
    counts_from_start = names[0] in ("0", "1") and has_named_rows and unit != "data set"
    if (is_by_model and has_named_rows) or (
        is_numbered
        and (counts_from_start or (len(names[0]) > 3 and not names[0].isdigit()))
    ):
        finding = (
            f"The table may be transposed: its columns, {quoted(names, 3)}, were taken "
            f"for models and its rows for {unit}s."
        )
        return [Note("caution", finding, "If each row is a model, pass the transpose.")]
    if all(
        direction_of_name(name) is not None and " " not in c.title.removeprefix("roc ")
        for name, c in zip(names, scores, strict=True)
    ):
        finding = f"The columns {quoted(names, 3)} are named like metrics, and were taken for models."
        return [
            Note("caution", finding, "Give each model a column, all on one metric.")
        ]
    return []


def _wide_sheet(
    scores: Sequence[Column],
    row_names: Column | None,
    notes: Sequence[Note],
    keep: Bools,
) -> ScoreSheet:
    return ScoreSheet(
        tuple(column.name for column in scores),
        {None: np.array([column.numbers for column in scores])},
        row_names.labels if row_names else [str(row) for row in np.flatnonzero(keep)],
        precision(any(column.is_single for column in scores)),
        tuple(notes),
        kept=keep,
    )


def _from_long(
    model: Column,
    columns: list[Column],
    index: list[Column],
    unit: str,
    notes: list[Note],
) -> ScoreSheet:
    columns += [level for level in index if level.name and not is_row_number(level)]
    keep, found = split_rows(columns, [], unit, is_wide=False)
    model, columns = model.on_rows(keep), [column.on_rows(keep) for column in columns]
    keys = long.key_columns(columns, unit)
    values = [column for column in columns if not is_label(column)]
    names, row_names, tables = long.pivot(model, keys, values, unit)
    sheet = _sheet_of_metrics(
        names, row_names, tables, any(c.is_single for c in values)
    )
    used = {*long.metrics_among(tables), "fit_time", *(key.name for key in keys)}
    if aside := [column.name for column in columns if column.name not in used]:
        found.append(
            Note("remark", f"Set aside as holding no test scores: {quoted(aside)}.")
        )
    return replace(sheet, notes=(*notes, *found))


def _from_cross_validate(
    items: list[tuple[Any, Any]], unit: str, argument: str
) -> ScoreSheet:
    names = check_names(argument, (label for label, _ in items))
    results = []
    for name, (_, result) in zip(names, items, strict=True):
        entries = named_columns(result) if has_named_columns(result) else []
        results.append(
            {
                key: Column.read(key, f"{argument}[{name!r}][{key!r}]", values)
                for key, values in entries
                if key == "fit_time" or str(key).startswith("test_")
            }
        )
        if unit == "data set" or not results[-1].keys() - {"fit_time"}:
            raise ValueError(
                f"{argument}[{name!r}] must be a column of scores"
                + (
                    "."
                    if unit == "data set"
                    else ", or like all the others a result of cross_validate."
                )
                + " To read a dict of dicts as a table, pass it to pandas.DataFrame."
            )
    keys = [key for key in results[0] if all(key in result for result in results)]
    shapes = [
        {k: len(c.numbers) for k, c in r.items() if k != "fit_time"} for r in results
    ]
    for name, shape in zip(names, shapes, strict=True):
        if shape != shapes[0]:
            raise ValueError(
                f"The results differ in their metrics or their number of splits: "
                f"{shapes[0]} for {names[0]!r} and {shape} for {name!r}. Give every model "
                "the same cv and scoring."
            )
    columns = [result[key] for result in results for key in keys]
    for column in columns:
        column.check_numbers()
    tables = {
        key: np.array([result[key].numbers for result in results]) for key in keys
    }
    row_names = [str(split) for split in range(len(columns[0].numbers))]
    return _sheet_of_metrics(
        names, row_names, tables, any(c.is_single for c in columns)
    )


def _sheet_of_metrics(
    names: Sequence[str],
    row_names: Sequence[str],
    tables: Mapping[str, Floats],
    is_single: bool,
) -> ScoreSheet:
    metrics = long.metrics_among(tables)
    if not metrics:
        raise ValueError("The table has no column of test scores. Add one per metric.")
    return ScoreSheet(
        check_names("The table", names),
        {metric: tables[column] for column, metric in metrics.items()},
        row_names,
        precision(is_single),
        (),
        tables["fit_time"].mean(axis=1) if "fit_time" in tables else None,
    )
