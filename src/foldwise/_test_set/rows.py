"""The rows behind a user's predictions: their targets, units and any folds."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.model_selection import BaseCrossValidator, PredefinedSplit

from foldwise._evaluation.held_out import HeldOut, Stacking, Targets, checked_horizon
from foldwise._splits import (
    Audit,
    check_size,
    index_arrays,
    needs_groups,
    repeats_its_splits,
    splits_of,
)
from foldwise._stats.few_units import Units
from foldwise._subgroups.levels import levels_of, variables_of
from foldwise._utils.arrays import (
    complete_rows,
    dates_of,
    factorized,
    group_codes,
    period_codes,
    take,
)
from foldwise._utils.checks import as_floats, check_same_rows, count_rows
from foldwise._utils.typing import Data, Floats, Horizon, Ints


def read_targets(
    y: Data,
    others: Mapping[str, Any],
    *,
    weights: Data,
    groups: Data,
    time: Data,
    horizon: Horizon,
    by: Data,
    n_models: int,
) -> Targets:
    """Check a test set's arguments against each other, and against `others`."""
    if (n_rows := count_rows(y) or 0) < 2:
        raise ValueError("y must hold the true target of two or more rows.")
    given = {"y": y, "sample_weight": weights, "groups": groups, "time": time}
    variables = variables_of(by)
    check_same_rows(given | dict(others) | dict(variables.values()))
    dates = next(
        (d for d in map(dates_of, [y, *others.values()]) if d is not None), None
    )
    if time is None and horizon is not None:
        time = dates
    units, periods = _units(n_rows, groups, time, horizon), None
    if weights is not None:
        units = replace(units, weights=_checked_weights(weights))
    if groups is None and units.horizon is None and dates is not None:
        # A row without a date is checked with its neighbour.
        filled = dates.to_series().ffill().bfill() if dates.hasnans else dates
        periods = Units(period_codes(filled), "period", units.weights, "auto")
    levels = levels_of(variables, n_models)
    return Targets(complete_rows("y", y).copy(), units, levels, periods)


def check_rows_differ(targets: Targets, labels: Any) -> None:
    """Refuse rows that seem to repeat, given their pandas `labels`."""
    are_independent = targets.units.are_rows and targets.units.horizon is None
    if labels is None or labels.is_unique or targets.dates or not are_independent:
        return
    _, firsts, codes = np.unique(labels.factorize()[0], True, True)
    if np.array_equal(targets.y, targets.y[firsts[codes]]):
        raise ValueError(
            "The index repeats labels, each time with the same truth, so some rows "
            "seem to count more than once. For the predictions of repeated splits, "
            "pass folds= and rows=. For related rows, pass the index as groups=. "
            "If every row is a different one, reset the index."
        )


def _checked_weights(given: Any) -> Floats:
    weights = as_floats("sample_weight", complete_rows("sample_weight", given))
    if weights.ndim != 1 or (weights < 0).any() or np.count_nonzero(weights) < 2:
        raise ValueError(
            "sample_weight must hold one weight per row, none of them negative and at "
            "least two of them positive."
        )
    return weights


def _units(n_rows: int, groups: Data, time: Data, horizon: Horizon) -> Units:
    if groups is not None:
        if horizon is not None or time is not None:
            raise ValueError(
                "Pass either groups, or time and horizon, not both: no test here "
                "allows for both kinds of dependence. For several series, such as "
                "shops, pass only time to judge these same shops in later periods, or "
                "only groups to judge other shops."
            )
        units = Units(group_codes(groups), "group")
    elif time is not None:
        units = Units(period_codes(time), "period")
        horizon = "auto" if horizon is None else horizon
    else:
        units = Units(np.arange(n_rows))
    if units.count < 2:
        raise ValueError(
            f"{'time' if groups is None else 'groups'} must hold at least two "
            f"{units.kind}s, to estimate a variance."
        )
    return replace(units, horizon=checked_horizon(horizon, units.count))


def _splits_of_folds(
    folds: Any, y: Data, groups: Data, has_rows: bool
) -> list[tuple[Ints, Ints]]:
    """Return the splits, if each prediction is from one fold, or from none."""
    if has_rows and (hasattr(folds, "split") or isinstance(folds, Iterator)):
        raise TypeError("With rows, folds must hold each prediction's fold.")
    n_rows = len(y)
    splits = list(_given_splits(folds, y, groups))
    if len(splits) < 2:
        raise ValueError(
            "folds must hold at least two folds. For one test set, leave folds out."
        )
    n_tests = np.bincount(
        np.concatenate([test for _, test in splits]), minlength=n_rows
    )
    use_all_rows = all(len(train) + len(test) == n_rows for train, test in splits)
    if n_tests.max() > 1 or not (n_tests.all() or use_all_rows):
        raise ValueError(
            "folds must test each row exactly once, as a single k-fold does. For "
            "repeated splits, stack their predictions, and pass each one's split as "
            "folds and its row as rows. For forecasts, pass time instead of folds."
        )
    return splits


def _given_splits(folds: Any, y: Data, groups: Data) -> Iterable[tuple[Ints, Ints]]:
    if hasattr(folds, "split") and not isinstance(folds, str):
        return _replayed(folds, y, groups)
    if isinstance(folds, Iterator):
        return index_arrays(folds, len(y))
    if count_rows(folds) is None or isinstance(folds, str):
        raise TypeError(
            "folds must be each row's fold, or the splitter that made the predictions, "
            f"such as StratifiedKFold(5); got {folds!r}."
        )
    if isinstance(folds, list) and folds and isinstance(folds[0], list | tuple):
        return index_arrays(folds, len(y))
    check_same_rows({"y": y, "folds": folds})
    labels, codes = factorized("folds", folds, "Give every row its fold.")
    check_size(len(labels), len(y))
    # As in scikit-learn, -1 marks a row that no fold tests.
    is_tested = np.array([label not in (-1, "-1") for label in labels])[codes]
    return list(PredefinedSplit(np.where(is_tested, codes, -1)).split())


def _replayed(
    splitter: BaseCrossValidator, y: Data, groups: Data
) -> Iterable[tuple[Ints, Ints]]:
    name = type(splitter).__name__
    if not repeats_its_splits(splitter):
        raise ValueError(
            f"folds is a {name} that may not split the same way twice. Pass each "
            "row's fold, or make the predictions with a scikit-learn splitter "
            "that has an integer random_state."
        )
    if needs_groups(splitter) and groups is None:
        raise ValueError(f"folds is a {name}, which needs groups. Pass groups as well.")
    metadata = {"groups": groups} if needs_groups(splitter) else {}
    return splits_of(splitter, np.empty((len(y), 0)), y, metadata, len(y))


def on_folds(
    held: HeldOut, folds: Any, rows: Data, y: Data, groups: Data, dated: Data
) -> tuple[HeldOut, Ints]:
    """Give splits to `held`, whose targets have an entry for each prediction.

    The splitter gets `y` as the user gave it, and `dated` has any dates in its index.
    The second result is the places of the predictions, in the order of the splits.
    """
    _check_tests_once(held.labels, rows)
    entries = held.targets
    given = _splits_of_folds(
        folds, entries.y if issparse(y) else y, groups, rows is not None
    )
    tests = [test for _, test in given]
    firsts = codes = np.arange(len(entries.y))
    if rows is not None:
        codes = factorized("rows", rows, "Give every prediction its row.")[1]
        firsts, dated = np.unique(codes, return_index=True)[1], None
        _check_repeats_agree(entries, firsts[codes])
        stacking = Stacking(codes, held.labels)
        held = replace(held, labels=np.asarray(rows)[firsts], stacking=stacking)
    targets, everything = entries.subset(firsts), np.arange(len(firsts))
    units = targets.units
    audit = Audit(
        folds, len(firsts), dated, None if units.are_rows else units.codes, y=targets.y
    )
    for train, test in given:
        if len(np.unique(codes[test])) < len(test):
            raise ValueError(
                "A fold holds the same row twice. Give each repeat its own folds, such "
                "as folds=repeat * n_folds + fold."
            )
        audit.add(
            train if rows is None else np.delete(everything, codes[test]), codes[test]
        )
    if audit.facts.n_leaking:
        raise ValueError(
            "A group has rows in several folds, so each model was trained on the "
            "groups that it predicts. Make the predictions again with GroupKFold. If "
            "the folds are repeated and the groups only say which row was predicted, "
            "pass them as rows= instead."
        )
    splits = audit.splits([codes[test] for test in tests].__getitem__, targets.y)
    metadata = {key: take(values, firsts) for key, values in held.metadata.items()}
    held = replace(held, targets=targets, y=targets.y, splits=splits, metadata=metadata)
    return held, np.concatenate(tests)


def _check_tests_once(labels: Any, rows: Any) -> None:
    if rows is None and labels is not None and not labels.is_unique:
        raise ValueError(
            "The index repeats labels, as when the predictions of repeated folds are "
            "stacked. Those are not independent, so pass each prediction's row as "
            "rows=, such as rows=y.index. If every row is a different one, reset the "
            "index."
        )


def _check_repeats_agree(entries: Targets, firsts: Ints) -> None:
    """Refuse a row whose predictions differ in anything that belongs to the row."""
    units = entries.units
    facts: list[tuple[str, Any]] = [
        ("y", entries.y),
        ("sample_weight", units.weights),
        ("groups", None if units.are_rows else units.codes),
        *(("by", codes) for _, codes in entries.by.values()),
    ]
    for argument, values in facts:
        if values is not None and (values != values[firsts]).any():
            raise ValueError(
                f"{argument} differs between predictions that have the same label in "
                "rows. Pass rows= with each prediction's row in the data."
            )
