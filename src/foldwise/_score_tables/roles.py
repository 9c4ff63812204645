"""The role of each column and row of a table, and what its layout proves of them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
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
    is_incidental,
    is_key,
    is_label,
    is_unnamed,
    joint_codes,
    n_distinct,
)
from foldwise._utils.messages import Note, listing, quoted
from foldwise._utils.metric_names import known_direction
from foldwise._utils.typing import Bools

# For each kind of row, the roles that say which one it is, and those that are averaged.
KEY_ROLES = {"split": "split", "block": "split", "data set": "dataset", "item": "item"}
_RUN_ROLES = {"split": ["run"], "item": ["run"], "data set": ["split", "run"]}


@dataclass
class Roles:
    """What the readers follow. Several columns may share a role.

    Attributes
    ----------
    scores
        The metrics of a long table, or the models of a wide one.
    model
        What names each row's model. A wide table has none.
    keys
        What names each row's split or data set. A wide table needs none.
    runs
        What tells apart repeated scores of one model on one split.
    metric
        What names each row's metric.
    facts
        The columns "fit_time", "stopped" and "greater_is_better", where there are any.
    row_names
        What names the rows of a wide table, if anything does.
    kept
        The rows of the table that hold scores, if not all do.
    follows_sklearn
        Whether the scores are results of ``cross_validate``.
    """

    scores: list[RawColumn]
    model: list[RawColumn] = field(default_factory=list)
    keys: list[RawColumn] = field(default_factory=list)
    runs: list[RawColumn] = field(default_factory=list)
    metric: list[RawColumn] = field(default_factory=list)
    facts: dict[str, RawColumn] = field(default_factory=dict)
    row_names: RawColumn | None = None
    kept: Bools | None = None
    follows_sklearn: bool = False
    notes: list[Note] = field(default_factory=list)

    @property
    def identity(self) -> list[RawColumn]:
        """The columns that together should tell every row from the others."""
        return [*self.model, *self.keys, *self.runs, *self.metric]

    def others(self, columns: Iterable[RawColumn]) -> list[RawColumn]:
        """Return those of the columns that have no role."""
        used = {*self.scores, *self.identity}
        return [column for column in columns if column not in used]

    def as_argument(self, unit: str) -> str:
        """Return the ``columns=`` that names these roles."""
        scores = self.scores
        if self.model:  # The first score is judged, so times and the like are left out.
            scores = [c for c in scores if not is_incidental(c.name)] or scores
        roles = {"model": self.model, KEY_ROLES[unit]: self.keys, "run": self.runs}
        named: dict[str, Any] = {
            role: [c.name for c in some] if len(some) > 1 else some[0].name
            for role, some in (roles | {"metric": self.metric, "score": scores}).items()
            if some
        }
        return f"columns={named}"


def named_roles(
    given: Any, table: Mapping[str, RawColumn], unit: str, argument: str
) -> Roles:
    """Return the roles in ``columns=``. `table` has each column by its name."""
    key, averaged = KEY_ROLES[unit], _RUN_ROLES[unit]
    known = ["model", "score", key, *averaged, "metric"]
    if not isinstance(given, Mapping) or not set(given) <= set(known):
        raise ValueError(
            f"columns must be a dict of role to column name, with the roles "
            f"{quoted(known, 9)}; got {given!r}."
        )
    names = {
        role: list(map(str, some if isinstance(some, list | tuple) else [some]))
        for role, some in given.items()
    }
    listed = [name for some in names.values() for name in some]
    if unknown := [name for name in listed if name not in table]:
        raise ValueError(
            f"columns names {quoted(unknown)}, which {argument} does not have. Its "
            f"columns are {quoted(table, 20)}."
        )
    if len(set(listed)) < len(listed):
        raise ValueError(f"columns gives one column two roles: {given!r}.")
    is_wide = "model" not in names and len(names.get("score", ())) > 1
    needed = known[:3]
    if is_wide:
        needed = [key] if any(map(names.get, [*averaged, "metric"])) else []
    if missing := [role for role in needed if not names.get(role)]:
        raise ValueError(f"columns lacks the role {quoted(missing)}. Name its column.")

    def read(*roles: str) -> list[RawColumn]:
        return [table[name] for role in roles for name in names.get(role, [])]

    return Roles(
        read("score"), read("model"), read(key), read(*averaged), read("metric")
    )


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
