"""A table of scores per test item, with what is known about each item."""

from collections.abc import Mapping, Sized
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import _safe_indexing

from foldwise._records.arguments import Lineup, Runs, check_rows_fit
from foldwise._score_tables.assemble import ScoreSheet, assemble, joint_labels
from foldwise._score_tables.columns import DATA_SET, MODEL, RawColumn, n_distinct
from foldwise._score_tables.guess import is_item_title
from foldwise._score_tables.roles import Roles
from foldwise._score_tables.scores import read_roles
from foldwise._utils.arrays import dates_of
from foldwise._utils.checks import check_same_rows, row_labels
from foldwise._utils.frames import (
    has_named_columns,
    holds_tables,
    named_columns,
    stacked,
)
from foldwise._utils.messages import Note, count, quoted, warn_of_cautions
from foldwise._utils.metric_names import words_of
from foldwise._utils.typing import Floats, Ints


class Items(NamedTuple):
    """Scores of shape (runs of all the models, items), by metric.

    `about` has the weights, groups, time and subgroups, with an entry for each item.
    `blank` stands in for the target, and carries any dates in the table's index.
    """

    lineup: Lineup
    metrics: dict[str, Floats]
    about: dict[str, Any]
    blank: Any
    eps: float
    notes: tuple[Note, ...]


def read_items(
    table: Any, columns: Any, metric: str | None, about: Mapping[str, Any]
) -> Items:
    """Read a wide or long table. A value in `about` may name columns of it."""
    if not has_named_columns(table):
        raise TypeError(
            "scores must be a dict of model name to item scores, or a data frame; got "
            f"{type(table).__name__}."
        )
    if holds_tables(table):
        table = stacked(table, "scores")
        columns = columns and {"model": "model"} | dict(columns)
    table, about = _taken_out(table, about, keeps_columns=columns is not None)
    given = None
    if any(isinstance(values, Runs) for _, values in named_columns(table)):
        if columns is not None or {"item", "id"} & dict(named_columns(table)).keys():
            raise ValueError(
                "With Runs, each entry of scores is a model, with its items in one "
                "order. Leave out columns= and any column of items."
            )
        given = Lineup.of({str(name): values for name, values in named_columns(table)})
        table, columns = given.members, {"score": list(given.members)}
    roles = read_roles(table, "item", "scores", columns)
    n_members = n_distinct(*roles.model, *roles.runs)
    check_rows_fit(n_members * (1 if roles.model else len(roles.scores)))
    sheet = assemble(
        replace(roles, keys=[*roles.runs, *roles.keys]), "item", metric, columns is None
    )
    warn_of_cautions(sheet.notes)
    n_rows = len(roles.scores[0].cells)
    item_of_row = joint_labels(roles.keys, ", ")[1] if roles.keys else np.arange(n_rows)
    lineup = given or Lineup.of(dict.fromkeys(sheet.names))
    metrics = dict(sheet.metrics)
    if roles.runs:
        lineup, metrics = _by_run(sheet, roles, item_of_row)
    for scores in metrics.values():
        _check_complete(lineup, scores)
    firsts = np.unique(item_of_row, return_index=True)[1]
    first = next(
        (v for _, v in named_columns(table) if row_labels(v) is not None), None
    )

    def per_item(argument: str, values: Any) -> Any:
        if has_named_columns(values):
            return {
                n: per_item(f"{argument}[{n!r}]", v) for n, v in named_columns(values)
            }
        n_given = n_rows if roles.kept is None else len(roles.kept)
        check_same_rows(
            {"scores": np.empty(n_given) if first is None else first, argument: values}
        )
        if values is None or n_given == len(firsts):
            return values
        values = _safe_indexing(
            values,
            np.arange(n_given) if roles.kept is None else np.flatnonzero(roles.kept),
        )
        codes = RawColumn.read(argument, argument, values).factors[1]
        if (codes != codes[firsts][item_of_row]).any():
            raise ValueError(
                f"{argument} must be the same in all the rows of one item. If it tells "
                'items apart, name it too in columns={"item": [...]}.'
            )
        return _safe_indexing(values, firsts)

    about = {argument: per_item(argument, values) for argument, values in about.items()}
    blank = np.zeros(len(firsts))
    if first is not None and len(first) == len(firsts) and dates_of(first) is not None:
        blank = type(first)(blank, first.index)
    return Items(lineup, metrics, about, blank, sheet.eps, sheet.notes)


def _taken_out(
    table: Any, about: Mapping[str, Any], keeps_columns: bool
) -> tuple[Any, dict[str, Any]]:
    """Replace the names of columns with those columns, which are then no models."""
    available, used, about = dict(named_columns(table)), set[str](), dict(about)
    n_rows = max(
        (len(v) for v in available.values() if isinstance(v, Sized)), default=0
    )
    for argument, given in list(about.items()):
        names: Any = (
            [given] if isinstance(given, str) else given if argument == "by" else None
        )
        is_list = isinstance(names, list | tuple) and all(
            isinstance(n, str) for n in names
        )
        # A list as long as the table holds a label per row, not names of columns.
        if not is_list or (names is given and len(names) == n_rows):
            continue
        if unknown := [name for name in names if name not in available]:
            raise ValueError(
                f"{argument} names {quoted(unknown)}, which scores does not have. Its "
                f"columns are {quoted(available, 20)}. For an index, call "
                "reset_index()."
            )
        used.update(names)
        about[argument] = (
            {n: available[n] for n in names} if argument == "by" else available[given]
        )
    titles = {name: " ".join(words_of(str(name))) for name in available}
    is_long = any(map(MODEL.fullmatch, titles.values()))
    # A column that may also tell the items apart has to stay in the table.
    if keeps_columns:
        used.clear()
    elif is_long:
        used -= {
            name
            for name in used
            if is_item_title(titles[name]) or DATA_SET.fullmatch(titles[name])
        }
    if used and row_labels(table) is not None:
        table = table.drop(columns=list(used))
    elif used:
        table = {name: cells for name, cells in available.items() if name not in used}
    return table, about


def _by_run(
    sheet: ScoreSheet, roles: Roles, item_of_row: Ints
) -> tuple[Lineup, dict[str, Floats]]:
    """Give each run of each model a row of its own."""
    firsts = np.unique(
        joint_labels([*roles.runs, *roles.keys], ", ")[1], return_index=True
    )[1]
    runs, items = joint_labels(roles.runs, ", ")[1][firsts], item_of_row[firsts]
    cubes = {}
    for name, scores in sheet.metrics.items():
        cubes[name] = np.full((len(scores), runs.max() + 1, items.max() + 1), np.nan)
        cubes[name][:, runs, items] = scores
    exists: Any = ~np.isnan(next(iter(cubes.values()))).all(axis=2)
    exists[:, 0] |= ~exists.any(axis=1)
    models = {
        name: Runs(range(n))
        for name, n in zip(sheet.names, exists.sum(axis=1), strict=True)
    }
    return Lineup.of(models), {name: cube[exists] for name, cube in cubes.items()}


def _check_complete(lineup: Lineup, scores: Floats) -> None:
    is_gap = ~np.isfinite(scores)
    if is_gap.any():
        names = [
            n for n, gaps in zip(lineup.members, is_gap, strict=True) if gaps.any()
        ]
        raise ValueError(
            f"scores has no score for {count(int(is_gap.any(axis=0).sum()), 'item')} "
            f"of {scores.shape[1]:,} from {quoted(names)}. Score a failure as wrong, "
            "or drop those items for all the models: with dropna() on a wide table, "
            "and on a long one after pivot_table()."
        )
