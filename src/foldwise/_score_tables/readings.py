"""Readings of a long table that its layout proves, to check roles and to offer them."""

from dataclasses import replace
from typing import Any

import numpy as np

from foldwise._score_tables.columns import (
    ANSWER,
    DATA_SET,
    METRIC,
    ROW_NUMBER,
    SEED,
    Columns,
    RawColumn,
    are_distinct,
    are_split_names,
    is_key,
    is_label,
    joint_codes,
    n_distinct,
)
from foldwise._score_tables.metrics import is_unnamed
from foldwise._score_tables.roles import Roles
from foldwise._utils.metric_names import known_direction
from foldwise._utils.wording import listing, quoted

# A table with this share of its rows gives all the models the same ones.
_NEARLY_COMPLETE = 0.9
_MOST_SETTINGS = 20  # A column with more fractional values is no setting.


def is_crossed(model: Columns, others: Columns) -> bool:
    """Tell whether every model has nearly all the combinations of the other columns."""
    possible = n_distinct(*model) * n_distinct(*others)
    return n_distinct(*model, *others) >= _NEARLY_COMPLETE * possible


def _could_label(column: RawColumn) -> bool:
    is_named = known_direction(column.name) is not None or is_unnamed(column.name)
    is_score = (column.is_fractional and len(column.labels) > _MOST_SETTINGS) or (
        column.finite.size and is_named
    )
    return bool(column.name) and column.repeats and not is_score


def long_reading(
    model: RawColumn, columns: Columns, metric: Columns, unit: str
) -> Roles | None:
    """Return roles that give all the models the same distinct rows, if any do."""
    roles = Roles([], [model], metric=list(metric))
    others = [c for c in columns if c is not model and c not in metric]
    for column in sorted(filter(_could_label, others), key=lambda c: not is_key(c)):
        is_finer = n_distinct(*roles.identity, column) > n_distinct(*roles.identity)
        if is_finer and is_crossed([model], [*roles.keys, column]):
            roles.keys.append(column)
    seeds = [c for c in roles.keys if SEED.fullmatch(c.title)]
    if unit != "block" and len(seeds) < len(roles.keys):
        roles.keys, roles.runs = [c for c in roles.keys if c not in seeds], seeds
    numeric = [
        c for c in others if c.finite.size and not (is_label(c) or c in roles.identity)
    ]
    roles.scores = [c for c in numeric if not _could_label(c)] or numeric
    is_sound = model.repeats and roles.keys and roles.scores
    return roles if is_sound and are_distinct(roles.identity) else None


def offer(models: Columns, columns: Columns, metric: Columns, unit: str) -> str:
    """Return a sentence with a ``columns=`` for each of these columns as the models."""
    readings = filter(None, (long_reading(m, columns, metric, unit) for m in models))
    offers = " or ".join(roles.as_argument(unit) for roles in readings)
    return f" To read it as a long table, pass {offers}." if offers else ""


def likely_model(columns: Columns) -> list[RawColumn]:
    """Return the column that is the likeliest to name the models, if any could."""
    labels = filter(_could_label, columns)
    return sorted(
        labels, key=lambda c: (not c.is_words, c.is_fractional, len(c.labels))
    )[:1]


def check_splits(roles: Roles, labels: Columns) -> None:
    """Refuse a row such as "holdout" among numbered splits, and copies of rows."""
    keys = roles.keys or [
        c for c in labels if is_key(c) or ROW_NUMBER.fullmatch(c.title)
    ]
    for column in (c for c in keys if c.is_text.any()):
        odd = [x for x in column.labels if not are_split_names([x])]
        if 0 < len(odd) < len(column.labels) / 2:
            raise ValueError(
                f"{column.argument} has {quoted(odd)} among numbered splits. Drop a "
                "holdout set or a summary, or number it too if it is a split."
            )
    keys = [column for column in keys if column.repeats or is_key(column)]
    n_splits, n_rows = n_distinct(*keys), len(roles.scores[0].cells)
    if not roles.keys and 1 < n_splits == n_distinct(*keys, *roles.scores) < n_rows:
        raise ValueError(
            f"The table has {n_rows} rows but only {n_splits} splits, as some rows "
            "repeat both the label and the scores of another. Drop the copies."
        )


def refuse_hidden_averages(roles: Roles, columns: Columns, unit: str) -> None:
    """Refuse rows that the roles do not tell apart, except repeated answers."""
    identity = roles.identity
    if not roles.keys or are_distinct(identity):
        return
    n_cells = n_distinct(*identity)
    finer = [
        column
        for column in filter(_could_label, columns)
        if n_distinct(*identity, column) > n_cells
        and not (unit == "item" and ANSWER.fullmatch(column.title))
    ]
    shared = [
        column
        for column in finer
        if any(kind.fullmatch(column.title) for kind in (SEED, DATA_SET, METRIC))
        or is_crossed(roles.model, [*roles.keys, column])
    ]
    if unit == "item" and not shared:
        return
    which = f"The table has several rows {_first_repeat(roles)}"
    if not (
        column := next(iter(shared or [c for c in finer if not c.is_fractional]), None)
    ):
        raise ValueError(
            f"{which}. Add a column that tells them apart, or drop the copies."
        )
    if unit == "split" and all(SEED.fullmatch(c.title) for c in roles.keys):
        roles = replace(roles, keys=[], runs=[*roles.runs, *roles.keys])
    options = _roles_for(column, roles, unit) if shared else {"model": "names models"}
    offers = [
        f"If it {meaning}, pass {_with(roles, role, column).as_argument(unit)}."
        for role, meaning in options.items()
        if unit == "item" or are_distinct([*identity, column])
    ]
    if unit == "item":
        offers.append("If it marks repeated answers to be averaged, call it 'sample'.")
    raise ValueError(
        f"{which}, which the column {column.name!r} tells apart. "
        + (" ".join(offers) or "Give it a role in columns=, as well as any like it.")
    )


def _first_repeat(roles: Roles) -> str:
    codes = joint_codes(roles.identity)
    row = np.argmax(np.bincount(codes)[codes] > 1)
    cells = [(c.name, c.labels[c.factors[1][row]]) for c in roles.identity]
    who = f"for the model {cells.pop(0)[1]!r} " if roles.model else ""
    return f"{who}with {listing(f'{name} = {label}' for name, label in cells)}"


def _roles_for(column: RawColumn, roles: Roles, unit: str) -> dict[str, str]:
    """Return the roles that a column could have, the likeliest first."""
    averaged = "folds to be averaged" if unit == "data set" else "training runs"
    runs, metric = {"runs": f"marks {averaged}"}, {"metric": "names metrics"}
    if METRIC.fullmatch(column.title):
        return metric
    if SEED.fullmatch(column.title) or (unit == "data set" and is_key(column)):
        return runs
    keys = {"keys": f"tells {unit}s apart"}
    return keys | (runs if roles.keys else {}) | (metric if column.is_words else {})


def _with(roles: Roles, role: str, column: RawColumn) -> Roles:
    added: Any = {role: [*getattr(roles, role), column]}
    return replace(roles, scores=[c for c in roles.scores if c is not column], **added)
