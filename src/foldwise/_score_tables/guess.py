"""The roles in a table for which the user has named none. Doubt is an error."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from foldwise._score_tables import wide
from foldwise._score_tables.columns import (
    DATA_SET,
    ITEM,
    METRIC,
    MODEL,
    ROW_NUMBER,
    SEED,
    SPLIT,
    Columns,
    RawColumn,
    are_distinct,
    are_split_names,
    is_key,
    is_label,
    n_distinct,
    names_a_metric,
)
from foldwise._score_tables.metrics import is_unnamed
from foldwise._score_tables.readings import likely_model, offer
from foldwise._score_tables.roles import Roles
from foldwise._score_tables.summary_rows import naming_column
from foldwise._utils.notes import Note
from foldwise._utils.typing import Bools
from foldwise._utils.wording import count, quoted

_ID = re.compile(r"(\w+ )*u?u?id|idx|problem")
_FEW_ITEMS = 20


def is_item_title(title: str) -> bool:
    """Tell whether a column is named like the identifier of an item."""
    is_id = _ID.fullmatch(title) and not SPLIT.fullmatch(title)
    return bool(ITEM.fullmatch(title) or is_id)


def item_keys(labels: Columns, is_long: bool) -> list[RawColumn]:
    """Return the finest identifier that repeats, with the data sets that it is from."""
    named = [c for c in labels if is_item_title(c.title) and c.repeats]
    named = [c for c in named if is_long or c.title != "topic"]
    if not named:
        return []
    finest = max(named, key=lambda c: len(c.labels))
    sets = [c for c in labels if DATA_SET.fullmatch(c.title) and c is not finest]
    return [finest, *(c for c in sets if not is_item_title(c.title))]


def item_cautions(roles: Roles, labels: Columns) -> Iterator[Note]:
    """Yield a caution if rows may have been merged or kept apart wrongly."""
    if not roles.keys:
        for column in (c for c in labels if c.repeats):
            if ROW_NUMBER.fullmatch(column.title) or SEED.fullmatch(column.title):
                name = repr(column.name) if column.name else "the index"
                yield Note(
                    "caution",
                    f"Each row was taken for a new item, although {name} repeats. If "
                    "the rows repeat the same items, the p-values are too small.",
                    'In that case name a column of items with columns={"item": ...}.',
                )
        return
    n_items, n_rows = n_distinct(*roles.keys), len(roles.keys[0].cells)
    if n_items < min(_FEW_ITEMS, n_rows / n_distinct(*roles.identity)):
        yield Note(
            "caution",
            f"Rows with the same {quoted(c.name for c in roles.keys)} were averaged, "
            f"which leaves {count(n_items, 'item')}.",
            "If they are different items, add a column that tells them apart.",
        )


_FACTS = ("fit_time", "stopped", "greater_is_better")
_TRAINING = re.compile(r"train(ing)?([ _](set|scores?|data))?|in[- _]sample", re.I)
_HELD_OUT = re.compile(r"test|val|dev|eval|hold|held|oof|oob|out|cv", re.I)


def guess_layout(columns: Columns, index: Columns, unit: str) -> Roles:
    """Find the columns that name each row's model and its metric, if any do."""
    metric = [c for c in columns if holds_metric_names(c, columns)][:1]
    _refuse_models_in_index(columns, index, metric, unit)
    model = _model_column(columns, index, metric, unit)
    return Roles([], [model] if model else [], metric=metric)


def guess_the_rest(
    layout: Roles, columns: Columns, index: Columns, unit: str, argument: str
) -> Roles:
    """Give the other columns their roles, in a table whose rows all hold scores."""
    rest, metric = layout.others(columns), layout.metric
    index = [c for c in index if c.name or not layout.model]
    labels = [*rest, *index]
    if layout.model:
        roles = _long_roles(layout, rest, index, unit)
    else:
        roles = wide.wide_roles(rest, metric, unit, argument)
    if aside := [c.name for c in roles.others(rest) if c.name not in roles.facts]:
        finding = f"Set aside as holding no scores: {quoted(aside)}."
        roles.notes.append(Note("remark", finding))
    keys = roles.keys
    if not layout.model:
        labels = roles.others(labels)
        keys = list(filter(is_key, labels))
        if metric and len(metric[0].labels) > 1:
            roles.keys = _keys(labels, roles, unit)
        elif unit == "item":
            roles.keys = item_keys(labels, is_long=False)
        if unit != "item":
            roles.notes += wide.layout_cautions(
                roles.scores, naming_column(labels), unit
            )
    roles.notes += _seed_cautions(roles, keys, unit)
    if unit == "item":
        roles.notes += item_cautions(roles, roles.others(labels))
    return roles


def _refuse_models_in_index(
    columns: Columns, index: Columns, metric: Columns, unit: str
) -> None:
    has_key = any(map(is_key, [*columns, *index]))
    for level in (level for level in index if level.repeats):
        has_names = level.is_words and not (
            is_key(level) or are_split_names(level.labels)
        )
        if MODEL.fullmatch(level.title) or (
            has_names and (has_key or len(columns) == 1)
        ):
            raise ValueError(
                f"The index repeats {quoted(level.labels, 3)}, as in a long table that "
                "is indexed by model. Call reset_index() on it."
                + offer([level] if level.name else [], [*columns, *index], metric, unit)
            )


def holds_metric_names(column: RawColumn, columns: Columns) -> bool:
    """Tell a column that says what each score is from a setting, such as a loss."""
    is_text = column.is_words and isinstance(column.cells[0], str)
    if not is_text or MODEL.fullmatch(column.title) or is_key(column):
        return False
    is_titled, labels = bool(METRIC.fullmatch(column.title)), column.labels
    are_known = all(map(names_a_metric, labels))
    if any(c.finite.size and is_unnamed(c.name) and c.title for c in columns):
        return is_titled or (are_known and column.title in ("variable", "key"))
    has_named_scores = any(c.finite.size and names_a_metric(c.name) for c in columns)
    return are_known and not has_named_scores and (is_titled or len(labels) > 1)


def held_out_rows(columns: Columns) -> tuple[Bools, list[Note]]:
    """Return the rows to keep, if some column marks those with training scores."""
    for column in columns:
        if column.title == "is train" and column.finite.any():
            finding = f"The rows that {column.name!r} marks were set aside."
            return column.numbers == 0, [Note("remark", finding)]
        if _marks_training(column):
            labels, codes = column.factors
            held_out = [x for x in labels if not _TRAINING.fullmatch(x)]
            tests = [x for x in held_out if x.lower().startswith("test")] or held_out
            if len(tests) != 1:
                raise ValueError(
                    f"{column.argument} has {quoted(labels)}. Keep the test rows."
                )
            finding = f"Only the rows with {tests[0]!r} in {column.name!r} were read."
            return codes == labels.index(tests[0]), [Note("remark", finding)]
    return np.ones(len(columns[0].cells), dtype=bool), []


def _marks_training(column: RawColumn) -> bool:
    if not column.is_words or MODEL.fullmatch(column.title) or not column.repeats:
        return False
    is_training = list(map(_TRAINING.fullmatch, column.labels))
    return (
        len(is_training) <= 3
        and any(is_training)
        and any(map(_HELD_OUT.match, column.labels))
    )


def _model_column(
    columns: Columns, index: Columns, metric: Columns, unit: str
) -> RawColumn | None:
    """Return the column of model names, or None if the table is a wide one."""
    everything = [c for c in [*columns, *index] if c not in metric]
    labels = [
        c for c in everything if is_label(c) and not ROW_NUMBER.fullmatch(c.title)
    ]

    def completes_the_labels(column: RawColumn) -> bool:
        """Tell whether a column tells apart the rows that have the same split."""
        keys = [*metric, *(c for c in labels if c is not column)]
        return bool(keys) and not are_distinct(keys) and are_distinct([*keys, column])

    def is_like_names(column: RawColumn) -> bool:
        counts = np.bincount(column.factors[1])
        return bool(counts.min() == counts.max() > 1)

    titled = [c for c in columns if MODEL.fullmatch(c.title)]
    has_key = any(map(is_key, labels))
    named = [
        c
        for c in titled
        if not c.finite.size
        or (c.is_text.any() and (c.repeats or not c.is_fractional))
        or (c.repeats and completes_the_labels(c))
        or (is_like_names(c) and (has_key or len(c.labels) > 1))
    ]
    if len(repeated := [c for c in named if c.repeats]) > 1:
        raise ValueError(
            f"It is unclear which of {quoted(c.name for c in repeated)} names the "
            "models." + offer(repeated, everything, metric, unit)
        )
    if repeated:
        return repeated[0]
    if named and not (named[0].title == "name" and unit != "split"):
        what = "a single model" if len(named[0].labels) == 1 else "a model per row"
        raise ValueError(
            f"{named[0].argument} names "
            f"{'no model' if named[0].labels == [''] else what}. A long table needs a "
            f"row for each model and {unit}, and a wide one a column per model."
            + offer(likely_model(everything), everything, metric, unit)
        )
    if not labels or are_distinct(labels[:1]):
        return None
    for column in columns:
        is_name = column.is_words and not are_split_names(column.labels)
        is_setting = not is_label(column) and has_key and is_like_names(column)
        is_free = not (is_key(column) or column in metric)
        if (
            (is_name or is_setting)
            and is_free
            and column.repeats
            and completes_the_labels(column)
        ):
            if is_name and sum(not is_label(c) for c in columns) == 1:
                return column
            as_wide = Roles([c for c in columns if not (is_label(c) or c is column)])
            raise ValueError(
                f"It is unclear whether {column.argument} names the models, or the "
                f"columns do.{offer([column], everything, metric, unit)} If each "
                f"column is a model, pass {as_wide.as_argument(unit)}."
            )
    return None


def _long_roles(layout: Roles, columns: Columns, index: Columns, unit: str) -> Roles:
    facts = {c.name: c for c in columns if c.name in _FACTS and not c.is_text.any()}
    others = [c for c in columns if c.name not in _FACTS[1:]]
    scores = [c for c in others if not (is_label(c) or is_key(c))]
    if layout.metric:
        scores = [c for c in scores if is_unnamed(c.name)] or scores
    if not scores:
        raise ValueError(f"The table has no scores. Add a column with one per {unit}.")
    roles = replace(layout, scores=scores, facts=facts, notes=[])
    roles.keys = _keys([*others, *index], roles, unit)
    return roles


def _keys(everything: Columns, roles: Roles, unit: str) -> list[RawColumn]:
    """Return the columns that say which split or data set a row is from."""
    kinds = {"split": [SPLIT], "block": [SPLIT, DATA_SET]}.get(unit, [DATA_SET])
    columns = [c for c in roles.others(everything) if len(c.labels) > 1]
    if unit == "item" and (keys := item_keys(columns, is_long=True)):
        return keys
    if keys := [c for c in columns if any(kind.fullmatch(c.title) for kind in kinds)]:
        # A label that no two models share, such as a run's id, names no split.
        shared = [c for c in keys if n_distinct(c, *roles.model) > len(c.labels)]
        return shared or keys
    raise ValueError(
        f"No column clearly says which {unit} a row is from. Add one, or name it in "
        "columns=." + offer(roles.model, everything, roles.metric, unit)
    )


def _seed_cautions(roles: Roles, keys: Columns, unit: str) -> Iterator[Note]:
    seeds = [c for c in keys if SEED.fullmatch(c.title) and len(c.labels) > 1]
    splits = [c for c in keys if c not in seeds]
    adds_splits = not are_distinct([*roles.model, *roles.metric, *splits])
    if unit == "split" and seeds and adds_splits and (splits or roles.model):
        as_runs = replace(roles, keys=splits, runs=seeds).as_argument(unit)
        yield Note(
            "caution",
            f"Each value of {quoted(c.name for c in seeds)} was taken for a new split. "
            "If it only seeded the training, the p-values are too small.",
            f"In that case give it the role 'run', to average over it: {as_runs}. "
            "Otherwise name it under 'split'.",
        )
