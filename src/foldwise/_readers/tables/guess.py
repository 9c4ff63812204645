"""The roles in a table for which the user has named none. Doubt warns or refuses."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NoReturn

import numpy as np

from foldwise._notes import Note
from foldwise._readers.tables import summary_rows, wide
from foldwise._readers.tables.columns import RawColumn, are_distinct, joint_codes
from foldwise._readers.tables.direction import is_unnamed
from foldwise._readers.tables.item_ids import item_cautions, item_keys
from foldwise._readers.tables.roles import Roles
from foldwise._readers.tables.titles import (
    DATA_SET,
    METRIC,
    MODEL,
    ROW_NUMBER,
    SEED,
    SPLIT,
    are_split_names,
    is_key,
    is_label,
    names_a_metric,
)
from foldwise._utils.metric_names import direction_of_name
from foldwise._utils.typing import Bools
from foldwise._utils.wording import quoted

_FACTS = ("fit_time", "stopped", "greater_is_better")
_TRAINING = re.compile(r"train(ing)?([ _](set|scores?|data))?|in[- _]sample", re.I)
Columns = Sequence[RawColumn]


def guess_roles(columns: Columns, index: Columns, unit: str, argument: str) -> Roles:
    """Give every column and row its role."""
    _refuse_models_in_index(columns, index, unit)
    metric = [c for c in columns if _holds_metric_names(c, columns)][:1]
    is_test, notes = _test_rows([*columns, *index])
    model = _model_column(columns, index, metric, unit)
    kept, found = summary_rows.by_label(columns, index, unit, model)
    kept &= is_test
    if model is None and not metric and unit != "item":
        kept, by_value = summary_rows.of_wide_table(columns, index, kept, unit)
        found += by_value
    rest, index, named, metric = (
        [column if kept.all() else column.on_rows(kept) for column in some]
        for some in (
            [c for c in columns if c is not model and c not in metric],
            [c for c in index if c.name or model is None],
            [model] if model else [],
            metric,
        )
    )
    data_sets = [c for c in [*rest, *index] if DATA_SET.fullmatch(c.title)]
    if unit == "split" and any(is_label(c) and len(c.labels) > 1 for c in data_sets):
        raise ValueError(
            f"{argument} holds several data sets, whose splits cannot be pooled. "
            "Compare each by itself, and pass the results to compare_datasets."
        )
    if named:
        roles = _long_roles(named, rest, index, unit)
        if metric:
            roles.scores = [
                c for c in roles.scores if is_unnamed(c.name)
            ] or roles.scores
    else:
        roles = wide.wide_roles(rest, index, unit, argument)
    if metric and not named and len(metric[0].labels) > 1:
        roles.keys = _keys([*rest, *index], replace(roles, metric=metric), unit)
    roles = replace(roles, metric=metric, kept=kept)
    keys = roles.keys
    if not named:
        keys = [c for c in [*rest, *index] if is_key(c)]
    roles.notes = [*notes, *found, *roles.notes, *_seed_cautions(roles, keys, unit)]
    if unit == "item":
        labels = [c for c in [*rest, *index] if c not in roles.scores]
        roles.notes += item_cautions(roles, labels)
    return roles


def _refuse_models_in_index(columns: Columns, index: Columns, unit: str) -> None:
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
                "is indexed by model. Call reset_index() on it, or pass "
                f"{_long_reading(level, [*columns, *index], unit)}."
            )


def _holds_metric_names(column: RawColumn, columns: Columns) -> bool:
    """Tell a column that says what each score is from a setting, such as a loss."""
    if not column.is_words or MODEL.fullmatch(column.title) or is_key(column):
        return False
    is_titled, labels = bool(METRIC.fullmatch(column.title)), column.labels
    are_known = all(direction_of_name(label) is not None for label in labels)
    if any(c.finite.size and is_unnamed(c.name) and c.title for c in columns):
        is_melted = column.title in ("variable", "key") and any(
            MODEL.fullmatch(c.title) for c in columns
        )
        return is_titled or (are_known and is_melted)
    has_named_scores = any(c.is_fractional and names_a_metric(c.name) for c in columns)
    return (
        are_known
        and not has_named_scores
        and (is_titled or (len(labels) > 1 and all(map(names_a_metric, labels))))
    )


def _test_rows(columns: Columns) -> tuple[Bools, list[Note]]:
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
    return len(column.labels) <= 3 and any(map(_TRAINING.fullmatch, column.labels))


def _model_column(
    columns: Columns, index: Columns, metric: Columns, unit: str
) -> RawColumn | None:
    """Return the column of model names, or None if the table is a wide one."""
    everything = [c for c in [*columns, *index] if c not in metric]
    labels = [
        c for c in everything if is_label(c) and not ROW_NUMBER.fullmatch(c.title)
    ]

    def is_crossed(column: RawColumn) -> bool:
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
        or (c.repeats and is_crossed(c))
        or (is_like_names(c) and (has_key or len(c.labels) > 1))
    ]
    if len(repeated := [c for c in named if c.repeats]) > 1:
        readings = " or ".join(_long_reading(c, everything, unit) for c in repeated)
        names = quoted(c.name for c in repeated)
        raise ValueError(
            f"It is unclear which of {names} names the models. Pass {readings}."
        )
    if repeated:
        return repeated[0]
    if named and not (named[0].title == "name" and unit != "split"):
        what = "a single model" if len(named[0].labels) == 1 else "a model per row"
        raise ValueError(
            f"{named[0].argument} names "
            f"{'no model' if named[0].labels == [''] else what}. A long table needs a "
            f"row for each model and {unit}, as in "
            f"{_long_reading(named[0], everything, unit)}. A wide one has a column per "
            "model."
        )
    if not labels or are_distinct(labels[:1]):
        return None
    for column in columns:
        is_name = column.is_words and not are_split_names(column.labels)
        is_setting = not is_label(column) and has_key and is_like_names(column)
        is_free = not (is_key(column) or column in metric or _marks_training(column))
        if (
            (is_name or is_setting)
            and is_free
            and column.repeats
            and is_crossed(column)
        ):
            if is_name and sum(not is_label(c) for c in columns) == 1:
                return column
            _refuse_two_readings(column, columns, everything, unit)
    return None


def _refuse_two_readings(
    column: RawColumn, columns: Columns, everything: Columns, unit: str
) -> NoReturn:
    models = [c for c in columns if not (is_label(c) or c is column)]
    as_wide = Roles(models).as_argument(unit)
    raise ValueError(
        f"It is unclear whether {column.argument} names the models, or the columns do. "
        f"For the first reading pass {_long_reading(column, everything, unit)}, and "
        f"for the second {as_wide}."
    )


def _long_reading(model: RawColumn, columns: Columns, unit: str) -> str:
    others = [c for c in columns if c is not model]
    scores = [c for c in others if not is_label(c) and not MODEL.fullmatch(c.title)]
    return Roles(scores, [model], list(filter(is_key, others))).as_argument(unit)


def _long_roles(
    model: list[RawColumn], columns: Columns, index: Columns, unit: str
) -> Roles:
    facts = {c.name: c for c in columns if c.name in _FACTS and not c.is_text.any()}
    others = [c for c in columns if c.name not in _FACTS[1:]]
    roles = Roles(
        [c for c in others if not (is_label(c) or is_key(c))], model, facts=facts
    )
    roles.keys = _keys([*others, *index], roles, unit)
    if aside := [
        c.name for c in others if c not in roles.scores and c not in roles.keys
    ]:
        roles.notes.append(
            Note("remark", f"Set aside as holding no scores: {quoted(aside)}.")
        )
    return roles


def _keys(columns: Columns, roles: Roles, unit: str) -> list[RawColumn]:
    """Return the columns that say which split or data set a row is from."""
    kinds = {
        "split": [SPLIT],
        "block": [SPLIT, DATA_SET],
    }.get(unit, [DATA_SET])
    columns = [c for c in columns if c not in roles.scores and len(c.labels) > 1]
    if unit == "item" and (keys := item_keys(columns, is_long=True)):
        return keys
    if keys := [c for c in columns if any(kind.fullmatch(c.title) for kind in kinds)]:
        # A label that no two models share, such as a run's id, names no split.
        shared = [
            c for c in keys if joint_codes([c, *roles.model]).max() >= len(c.labels)
        ]
        return shared or keys
    keys = [
        c
        for c in columns
        if not is_key(c)
        and c.repeats
        and (c.is_words or ROW_NUMBER.fullmatch(c.title) or c.title.endswith(" id"))
    ]
    if len(keys) != 1:
        raise ValueError(
            f"No column clearly says which {unit} a row is from. Add one, or name it, "
            f"as in {roles.as_argument(unit)}."
        )
    return keys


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
