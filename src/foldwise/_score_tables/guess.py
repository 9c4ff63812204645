"""The roles in a table for which the user has named none. Doubt is an error.

In a wide table, a column is set aside only if its name and its values agree that it
holds no scores. If they disagree, the user is asked.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, compress, product
from statistics import median_low
from typing import NoReturn

import numpy as np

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
    is_incidental,
    is_key,
    is_label,
    is_unnamed,
    n_distinct,
    names_a_metric,
)
from foldwise._score_tables.roles import Roles, likely_model, offer
from foldwise._score_tables.summary_rows import naming_column, printed_precision
from foldwise._utils.messages import Note, count, quoted
from foldwise._utils.metric_names import words_of
from foldwise._utils.typing import Bools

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
        roles = wide_roles(rest, metric, unit, argument)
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
            roles.notes += layout_cautions(roles.scores, naming_column(labels), unit)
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


_DERIVED = re.compile(r"(diff|difference|delta|gap|gain|mean|average|avg)\b.*")
_SPREADS = ("std", "stdev", "stddev", "sd", "se", "sem", "stderr", "var", "ci")
_FAILURE = re.compile(r"fail(ed|ure)?|oom|error|time ?out|crash(ed)?|dnf", re.I)
_NAME_THEM = 'If that is wrong, name the models with columns={"score": [...]}.'
_MOST_PAIRED = 50  # A difference is sought among this many columns, for speed.
# Each limit is (factor, n_rows). A column of whole numbers is doubted if it exceeds the
# other scores by that factor, or if it numbers the rows and there are n_rows or more.
_LIMITS, _LIMITS_IF_ALL_WHOLE = (2, 3), (5, 6)
_SMALLEST_SCALE, _LARGEST_SCALE = 1 / 50, 10  # Relative to the typical model's scores.
_LARGEST_NEAR_SHARES = 1.5  # If all the other models score between 0 and 1.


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
    odd = _counters_or_flags(models, unit)
    if named := _incidental(models):
        named += [column for column in odd if column not in named]
        finding = "{} may hold a time, a training score, a spread or the target"
        _ask(named, models, finding, unit)
    notes = list(_failure_cautions(others))
    for of_one_metric in models_and_metrics(models)[1].values():
        notes += _scale_cautions(of_one_metric)
    if odd:
        finding = "The whole numbers of {} are unlike the other columns' scores"
        if unit != "block":  # The tests of blocks have no columns= to overrule this.
            _ask(odd, models, finding, unit)
        finding = finding.format(quoted(column.name for column in odd))
        notes.append(Note("caution", f"{finding}.", "If that is no model, drop it."))
    return Roles(models, metric=list(metric), notes=notes)


def _ask(odd: Columns, models: Columns, finding: str, unit: str) -> NoReturn:
    """Raise an error that shows how to keep the `odd` models, and how to drop them."""
    rest = Roles([column for column in models if column not in odd])
    keep, drop = "rename it", "drop it"
    if unit != "block":
        keep = f"pass {Roles(list(models)).as_argument(unit)}"
        drop = f"pass {rest.as_argument(unit)}" if rest.scores[1:] else drop
    finding = finding.format(quoted(column.name for column in odd))
    raise ValueError(f"{finding}. If that is a model, {keep}. If not, {drop}.")


def _incidental(columns: Columns) -> list[RawColumn]:
    """Return the columns named as times, training scores and so on, unless all are."""
    names, by_metric = models_and_metrics(columns)
    # Beside a model named "x", the name "y" is only a placeholder.
    target = None if "x" in map(str.lower, names) else "y"
    is_odd = [is_incidental(name) or name.lower() == target for name in names]
    odd = [c for group in by_metric.values() for c in compress(group, is_odd)]
    return [] if all(is_odd) else odd


def _without_summaries(columns: Columns) -> list[RawColumn]:
    """Leave out "rf_std" beside "rf", and the means and differences of the others."""
    stems = [column.title.removesuffix(" mean") for column in columns]
    spreads = {f"{stem} {word}" for stem, word in product(stems, _SPREADS)}
    kept = [column for column in columns if column.title not in spreads]
    named = [column for column in kept if _DERIVED.fullmatch(column.title)]
    plain = [c for c in kept if c not in named and not is_incidental(c.name)]
    return [c for c in kept if not (c in named and _follows(c, plain))]


def _follows(column: RawColumn, others: Columns) -> bool:
    """Tell whether a column is the mean of the others, or the difference of two."""
    if len(others) < 2:
        return False
    numbers, tolerance = [c.numbers for c in others], printed_precision(column.finite)
    with np.errstate(invalid="ignore"):
        gaps = (a - b for a, b in combinations(numbers[:_MOST_PAIRED], 2))
        return any(
            np.allclose(np.abs(column.numbers), np.abs(formula), 1e-9, tolerance)
            for formula in (np.mean(numbers, axis=0), *gaps)
        )


def _counters_or_flags(columns: Columns, unit: str) -> list[RawColumn]:
    """Return the columns of whole numbers that could be counters, flags or ids."""
    tops = {c: np.abs(c.finite).max() for c in columns if c.finite.size}
    scores = [c for c in tops if c.is_fractional or c.is_percent.any()]
    whole = [c for c in tops if c not in scores]
    if len(tops) < 2:
        return []
    factor, n_rows = _LIMITS if scores else _LIMITS_IF_ALL_WHOLE
    odd = [c for c in whole if len(c.numbers) >= n_rows and _counts_the_rows(c)]
    if scores or unit == "item":
        usual = max(tops[c] for c in scores) if scores else min(tops.values())
        highest = 1 if usual <= 1 else factor * usual  # A share cannot exceed 1.
        odd += [c for c in whole if tops[c] > highest and usual > 0]
    if scores and unit != "item" and not {0, 1} <= set(scores[0].finite):
        odd += [c for c in whole if set(c.finite) == {0, 1}]
    return [column for column in whole if column in odd]


def _counts_the_rows(column: RawColumn) -> bool:
    ordered = np.sort(column.numbers)
    return ordered[0] in (0, 1) and bool((np.diff(ordered) == 1).all())


def _failure_cautions(set_aside: Columns) -> Iterator[Note]:
    for c in set_aside:
        if c.is_words and all(map(_FAILURE.fullmatch, c.labels)):
            finding = f"The column {c.name!r} holds only failures, and was left out."
            yield Note("caution", finding, _NAME_THEM)


def _scale_cautions(models: Columns) -> Iterator[Note]:
    # Scores that reach zero, as R2 can, have no scale to compare.
    sized = [c for c in models if c.is_fractional and c.finite.min() > 0]
    sizes = {column.name: np.median(column.finite) for column in sized}
    shares = [size for size in sizes.values() if size <= 1]
    are_others_shares = 1 < len(shares) == len(sizes) - 1
    for name, size in sizes.items():
        is_near = _SMALLEST_SCALE <= size / median_low(sizes.values()) <= _LARGEST_SCALE
        if not is_near or (are_others_shares and size > _LARGEST_NEAR_SHARES):
            finding = f"The model {name!r} is far off the scale of the others."
            yield Note("caution", finding, _NAME_THEM)
            return


def models_and_metrics(columns: Columns) -> tuple[list[str], dict[str, Columns]]:
    """Return the models, and each metric's columns, from names such as "rf~RMSE"."""
    by_name = {column.name: column for column in columns}
    for cut in re.finditer(r"[~_./-]", first := columns[0].name):
        mark, start, end = cut[0], first[: cut.end()], first[cut.start() :]
        heads = [name.removesuffix(end) for name in by_name if name.endswith(end)]
        tails = [name.removeprefix(start) for name in by_name if name.startswith(start)]
        if sorted(map(mark.join, product(heads, tails))) != sorted(by_name):
            continue
        is_caret = mark == "~" and len(heads) > 1
        if is_caret or _are_metrics(tails, heads, adjacent_word=-1):
            return heads, {t: [by_name[h + mark + t] for h in heads] for t in tails}
        if _are_metrics(heads, tails, adjacent_word=0):
            return tails, {h: [by_name[h + mark + t] for t in tails] for h in heads}
    return list(by_name), {"": columns}


def _are_metrics(
    metrics: Sequence[str], models: Sequence[str], adjacent_word: int
) -> bool:
    """Tell whether some parts of the names are metrics, and the other parts models."""
    # A word that all the models share may belong to the metric, as in "auc_drop_rf".
    adjacent = {(words_of(model) or [""])[adjacent_word] for model in models}
    # "focal_loss" and "hinge_loss" are more likely the names of models.
    is_named = any(names_a_metric(name) and name.lower() != "loss" for name in metrics)
    return len(adjacent) > 1 and is_named and not any(map(names_a_metric, models))


def layout_cautions(
    scores: Columns, rows: RawColumn | None, unit: str
) -> Iterator[Note]:
    """Yield a caution if the columns seem to be splits or metrics."""
    names = [column.name for column in scores]
    if _is_transposed(names, rows, unit):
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


def _is_transposed(names: Sequence[str], rows: RawColumn | None, unit: str) -> bool:
    if are_split_names(names) and re.match(r"[A-Za-z]{3}", names[0]):  # As "fold 1".
        return True
    if rows is None or not rows.is_words or are_split_names(rows.labels):
        return False
    if MODEL.fullmatch(rows.title) and rows.title != "name":
        return True
    # Columns that are only numbered suggest splits, unless the rows are dates.
    are_numbered = are_split_names(names) and names[0] in ("0", "1")
    are_dates = re.search(r"\d{4}", rows.labels[0])
    return are_numbered and unit != "data set" and not are_dates
