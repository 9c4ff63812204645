"""The argument ``by``, read as the level of each row in some variables."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from foldwise._evaluation.held_out import HeldOut, Levels, Stacking
from foldwise._utils.arrays import factorized
from foldwise._utils.checks import check_same_rows, count_rows, first_labels
from foldwise._utils.frames import has_named_columns, named_columns
from foldwise._utils.typing import Data, Ints

_MOST_MODELS = 100
_MOST_LEVELS = 1000
# Every model, or training run, is scored once more in every level.
_MOST_LEVELS_TIMES_MODELS = 2500


def check_models_fit(n_models: int) -> None:
    """Refuse more models than each level's variances can be held for."""
    if n_models > _MOST_MODELS:
        raise ValueError(
            f"by takes at most {_MOST_MODELS} models, and there are {n_models:,}. "
            "Compare fewer."
        )


def with_levels(held: HeldOut, by: Data) -> HeldOut:
    """Return the same predictions, with the rows divided into other subgroups."""
    if by is not None:
        check_models_fit(len(held.lineup.names))
    n_runs, n_rows = len(held.lineup.members), len(held.targets.y)
    levels = levels_of_rows(by, n_runs, n_rows, held.labels, held.stacking)
    return replace(held, targets=replace(held.targets, by=levels))


def levels_of_rows(
    by: Data, n_models: int, n_rows: int, labels: Any, stacked: Stacking | None = None
) -> Levels:
    """Return the levels of the data's rows, whose pandas labels are `labels`.

    If the user gave `stacked` predictions, `by` may have an entry for each of those
    instead.
    """
    if not (variables := variables_of(by)):
        return {}
    given = dict(variables.values())
    check_same_rows(given)
    first = next(iter(given.values()))
    index = first_labels(*given.values())
    if stacked is not None and _is_stacked(len(first), index, n_rows, labels, stacked):
        return {
            name: (names, _per_row(codes, stacked.rows, n_rows))
            for name, (names, codes) in levels_of(variables, n_models).items()
        }
    if count_rows(first) != n_rows:
        raise ValueError(
            f"by must have one entry for each of the {n_rows:,} rows of the data; got "
            f"{len(first):,}. Pass several variables as a data frame or a dict."
        )
    if not (index is None or labels is None or _are_same(index, labels)):
        raise ValueError(
            "by and the data have different pandas labels, or the same in another "
            "order, so their rows may not match. Align them with .loc[labels], or pass "
            ".to_numpy() to pair the rows by position."
        )
    return levels_of(variables, n_models)


def _are_same(index: Any, labels: Any) -> bool:
    return bool(index.equals(labels) or np.array_equal(index, labels))


def _is_stacked(
    n: int, index: Any, n_rows: int, labels: Any, stacked: Stacking
) -> bool:
    """Tell whether `by` follows the predictions, and not the rows of the data."""
    if n != len(stacked.rows):
        return False
    if n != n_rows:
        return True
    if (np.diff(stacked.rows) == 1).all():  # The two orders are the same.
        return False
    if index is not None:
        labels = np.arange(n_rows) if labels is None else labels
        orders = labels[stacked.rows], stacked.rows, stacked.labels
        follows_predictions = any(_are_same(index, order) for order in orders)
        if follows_predictions != _are_same(index, labels):
            return follows_predictions
    raise ValueError(
        "by could be in the order of X or in that of the folds, which are equally "
        "long. Pass a pandas column with the index of X, or pass by= together with the "
        "data, to compare_estimators or beside rows=."
    )


def _per_row(codes: Ints, stacked: Ints, n_rows: int) -> Ints:
    """Return each row's level. That of a row with no prediction is never read."""
    per_row = np.zeros(n_rows, np.intp)
    per_row[stacked] = codes
    if (per_row[stacked] != codes).any():
        raise ValueError(
            "by differs between the predictions for one row. Give it in the order of y."
        )
    return per_row


def variables_of(by: Data) -> dict[str, tuple[str, Any]]:
    """Return each variable of `by`, with what a message would call it."""
    if by is None:
        return {}
    if isinstance(by, str):
        raise TypeError(
            f"by must hold each row's level, as X[{by!r}] would; got a name."
        )
    if not has_named_columns(by):
        return {str(getattr(by, "name", None) or "by"): ("by", by)}
    named = {str(name): (f"by[{str(name)!r}]", v) for name, v in named_columns(by)}
    if not named or len(named) < len(named_columns(by)):
        raise ValueError("by must hold one or more variables, each with its own name.")
    return named


def levels_of(variables: Mapping[str, tuple[str, Any]], n_models: int) -> Levels:
    """Return the levels of some variables, if there are not too many."""
    levels, n_levels = {}, 0
    most = min(_MOST_LEVELS, _MOST_LEVELS_TIMES_MODELS // n_models)
    for name, (argument, values) in variables.items():
        remedy = 'Give such rows a level of their own, such as "unknown".'
        labels, codes = factorized(argument, values, remedy)
        if (n_levels := n_levels + len(labels)) > most:
            raise ValueError(
                f"by has {n_levels:,} levels or more, and the limit for {n_models:,} "
                f"models is {most:,}. Put numbers into ranges, as with pandas.qcut, or "
                "compare fewer models."
            )
        if len(set(texts := list(map(level_name, labels)))) < len(texts):
            raise ValueError(
                f"{argument} has different labels that read the same. Convert them to "
                "text."
            )
        levels[name] = texts, codes
    return levels


def level_name(label: Any) -> str:
    """Return a label as text."""
    if isinstance(label, np.datetime64):
        return str(np.datetime_as_string(label, "auto"))
    return str(label)
