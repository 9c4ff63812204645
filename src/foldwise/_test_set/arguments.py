"""The arguments that describe the rows of a test set, read and checked."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from foldwise._evaluation.targets import Targets, checked_horizon
from foldwise._stats.units import Units
from foldwise._subgroups.levels import levels_of, variables_of
from foldwise._utils.arrays import complete_rows, dates_of, group_codes, period_codes
from foldwise._utils.checks import as_floats, check_same_rows, count_rows
from foldwise._utils.typing import Floats


def read_targets(
    y: Any,
    others: Mapping[str, Any],
    *,
    weights: Any,
    groups: Any,
    time: Any,
    horizon: Any,
    by: Any,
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


def _units(n_rows: int, groups: Any, time: Any, horizon: Any) -> Units:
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
