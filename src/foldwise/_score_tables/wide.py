"""Which columns of a wide table are models.

A column is set aside only if its name and its values agree that it holds no scores.
If they disagree, the user is asked.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations, compress, product
from statistics import median_low
from typing import NoReturn

import numpy as np

from foldwise._score_tables.columns import (
    MODEL,
    Columns,
    RawColumn,
    are_split_names,
    is_label,
    names_a_metric,
)
from foldwise._score_tables.metrics import is_incidental
from foldwise._score_tables.readings import likely_model, offer
from foldwise._score_tables.roles import Roles
from foldwise._score_tables.summary_rows import printed_precision
from foldwise._utils.metric_names import words_of
from foldwise._utils.notes import Note
from foldwise._utils.wording import quoted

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
    odd = [c for own in by_metric.values() for c in compress(own, is_odd)]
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
