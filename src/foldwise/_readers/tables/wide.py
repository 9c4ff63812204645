"""Which columns of a wide table are models. Real scores pass by any name."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations, product

import numpy as np

from foldwise._notes import Note
from foldwise._readers.tables.columns import RawColumn
from foldwise._readers.tables.readings import likely_model, offer
from foldwise._readers.tables.roles import Roles
from foldwise._readers.tables.summary_rows import printed_precision
from foldwise._readers.tables.titles import (
    MODEL,
    are_split_names,
    is_label,
    names_a_metric,
    spells_a_metric,
)
from foldwise._utils.wording import quoted

_DERIVED = re.compile(r"(diff|difference|delta|gap|gain|mean|average|avg)\b.*")
_SPREAD = re.compile(r"\b(std|stdev|stddev|sd|sem?|stderr|var|ci)\b")
_FAILURE = re.compile(r"fail(ed|ure)?|oom|error|time ?out|crash(ed)?|dnf", re.I)
_NAME_THEM = 'If that is wrong, name the models with columns={"score": [...]}.'
Columns = Sequence[RawColumn]


def wide_roles(columns: Columns, metric: Columns, unit: str, argument: str) -> Roles:
    """Sort the columns of a table that has one per model."""
    models = [column for column in columns if not is_label(column)]
    for column in models:
        column.check_numbers()
    if unit != "item":
        are_numbers = [column for column in models if column.cells.dtype != bool]
        models = _without_summaries(are_numbers if are_numbers[1:] else models)
    others = Roles(models).others(columns)
    if others and len(models) < 2:
        raise ValueError(
            f"{argument} must hold at least two models; got "
            f"{quoted(c.name for c in models) or 'none'}. Scores must hold real "
            f"numbers only, which rules out {quoted(c.name for c in others)}. Give "
            f"each model a column.{offer(likely_model(others), columns, metric, unit)}"
        )
    notes = [*_doubts(models, others)]
    if odd := _unlike_scores(models, unit):
        rest = Roles(Roles(odd).others(models))
        names = quoted(column.name for column in odd)
        finding = f"The whole numbers of {names} are unlike the other columns' scores."
        if unit != "block":  # The tests of blocks take no columns=.
            without = (
                f" If not, pass {rest.as_argument(unit)}." if rest.scores[1:] else ""
            )
            raise ValueError(
                f"{finding} If that is a model, pass "
                f"{Roles(models).as_argument(unit)}.{without}"
            )
        notes.append(Note("caution", finding, "If that is no model, drop it."))
    if others:
        aside = quoted(column.name for column in others)
        notes.append(Note("remark", f"Set aside as holding no scores: {aside}."))
    return Roles(models, notes=notes)


def _without_summaries(columns: Columns) -> list[RawColumn]:
    """Leave out the columns that are named as a mean, a difference or a spread."""
    kept = [
        c
        for c in columns
        if not (_DERIVED.fullmatch(c.title) and _is_derived(c, columns))
    ]
    titles, has_mean = {column.title for column in columns}, len(kept) < len(columns)

    def is_spread(column: RawColumn) -> bool:
        stem = _SPREAD.sub("", column.title).strip()
        return stem != column.title and (
            bool({stem, f"{stem} mean", f"mean {stem}"} & titles) if stem else has_mean
        )

    return [column for column in kept if not is_spread(column)]


def _is_derived(column: RawColumn, columns: Columns) -> bool:
    """Tell whether a column such as "diff" or "mean" is just that, of the others."""
    is_summary = (
        _DERIVED.fullmatch(c.title) or _SPREAD.search(c.title) for c in columns
    )
    others = [
        c.numbers for c, skip in zip(columns, is_summary, strict=True) if not skip
    ]
    if len(others) < 2:
        return False
    with np.errstate(invalid="ignore"):
        gaps = (a - b for a, b in combinations(others[:50], 2))
        tolerance = printed_precision(column.finite)
        return any(
            np.allclose(np.abs(column.numbers), np.abs(formula), 1e-9, tolerance)
            for formula in (np.mean(others, axis=0), *gaps)
        )


def _unlike_scores(columns: Columns, unit: str) -> list[RawColumn]:
    """Return the columns of whole numbers that could be counters, flags or ids."""
    columns = [column for column in columns if column.finite.size]
    whole = [c for c in columns if not (c.is_fractional or c.is_percent.any())]
    if len(columns) < 2 or not whole:
        return []
    tops = {column: np.abs(column.finite).max() for column in columns}
    scores = Roles(whole).others(columns)
    if not scores and unit != "item":
        return [column for column in whole if _counts_the_rows(column, 6)]
    usual = max(map(tops.__getitem__, scores)) if scores else min(tops.values())
    most = 1 if 0 < usual <= 1 else (2 if scores else 5) * usual or np.inf
    are_flags_odd = scores and unit != "item" and not {0, 1} <= set(scores[0].finite)
    return [
        column
        for column in whole
        if tops[column] > most
        or _counts_the_rows(column, 3 if scores else 6)
        or (are_flags_odd and set(column.finite) == {0, 1})
    ]


def _counts_the_rows(column: RawColumn, fewest: int) -> bool:
    counted = np.sort(column.numbers) - np.arange(len(column.numbers))
    return len(counted) >= fewest and any((counted == start).all() for start in (0, 1))


def _doubts(models: Columns, others: Columns) -> Iterator[Note]:
    for column in others:
        if column.is_words and all(map(_FAILURE.fullmatch, column.labels)):
            finding = (
                f"The column {column.name!r} holds only failures, and was left out."
            )
            yield Note("caution", finding, _NAME_THEM)
    # Scores that reach zero, as R2 can, have no scale to compare.
    sized = [c for c in models if c.is_fractional and c.finite.min() > 0]
    sizes = np.array([np.median(column.finite) for column in sized])
    typical = np.sort(sizes)[(len(sizes) - 1) // 2] if sized[1:] else np.nan
    is_lone = np.count_nonzero(sizes > 1) == 1 < len(sizes) - 1  # The rest are shares.
    most = max(1, 1.5 * np.sort(sizes)[-2]) if is_lone else 10 * typical
    for column, size in zip(sized, sizes, strict=True):
        if size > most or size < typical / 50:
            finding = f"The model {column.name!r} is far off the scale of the others."
            yield Note("caution", finding, _NAME_THEM)
            return


def models_and_metrics(
    columns: Columns,
) -> tuple[list[str], dict[str, list[RawColumn]]]:
    """Return the models, and each metric's columns, from names such as "rf~RMSE"."""
    by_name = {column.name: column for column in columns}
    for step in (1, -1):  # Backwards, the metric may stand first.
        names = [name[::step] for name in by_name]
        for cut in re.finditer(r"[~_./-]", names[0]):
            mark, ending = cut[0], names[0][cut.start() :]
            models = [
                name.removesuffix(ending) for name in names if name.endswith(ending)
            ]
            start = models[0] + mark
            metrics = [
                name.removeprefix(start) for name in names if name.startswith(start)
            ]
            is_grid = len(models) * len(metrics) == len(names) and set(names) == {
                mark.join(pair) for pair in product(models, metrics)
            }
            if is_grid and models[1:] and _are_metrics(metrics, models, mark, step):
                return [model[::step] for model in models], {
                    metric[::step]: [
                        by_name[f"{m}{mark}{metric}"[::step]] for m in models
                    ]
                    for metric in metrics
                }
    return [column.name for column in columns], {"": list(columns)}


def _are_metrics(metrics: list[str], models: list[str], mark: str, step: int) -> bool:
    """Tell whether some ends of the columns' names are metrics, and the rest models."""
    if mark == "~":  # As caret writes them.
        return step == 1
    is_named = any(spells_a_metric(metric[::step]) for metric in metrics)
    return is_named and not any(names_a_metric(model[::step]) for model in models)


def layout_cautions(
    scores: Columns, rows: RawColumn | None, unit: str
) -> Iterator[Note]:
    """Yield a caution if the columns seem to be splits or metrics."""
    names = [column.name for column in scores]
    are_numbered = are_split_names(names)
    # Columns with names such as "fold 1" are splits.
    is_transposed: object = are_numbered and re.match(r"[A-Za-z]{3}", names[0])
    if rows is not None and rows.is_words and not are_split_names(rows.labels):
        are_dates = re.search(r"\d{4}", rows.labels[0])
        are_positions = are_numbered and names[0] in ("0", "1") and unit != "data set"
        is_transposed = (
            is_transposed
            or (MODEL.fullmatch(rows.title) and rows.title != "name")
            or (are_positions and not are_dates)
        )
    if is_transposed:
        yield Note(
            "caution",
            f"The table may be transposed: its columns, {quoted(names, 3)}, were "
            f"taken for models and its rows for {unit}s.",
            "If each row is a model, pass the transpose.",
        )
    elif all(names_a_metric(name) or name.startswith("metrics.") for name in names):
        yield Note(
            "caution",
            f"The columns {quoted(names, 3)} are named like metrics, and were taken "
            "for models.",
            "Give each model a column, or name the roles of a long table with "
            "columns=.",
        )
