"""The rows of one test set: their targets, weights, groups, periods and levels."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from foldwise._stats.time_series import usable_horizon
from foldwise._stats.units import Units
from foldwise._utils.arrays import (
    as_vector,
    complete_rows,
    dates_of,
    factorized,
    group_codes,
    period_codes,
)
from foldwise._utils.checks import (
    as_floats,
    check_count,
    check_same_rows,
    count_rows,
    first_labels,
)
from foldwise._utils.frames import has_named_columns, named_columns
from foldwise._utils.notes import Note
from foldwise._utils.typing import Floats, Horizon, Ints

# For each variable, the names of its levels and each row's place among them.
Levels: TypeAlias = Mapping[str, tuple[list[str], Ints]]

_MOST_MODELS = 100
_MOST_LEVELS = 1000
# Every model, or training run, is scored once more in every level.
_MOST_LEVELS_TIMES_MODELS = 2500


class Stacking(NamedTuple):
    """Stacked predictions, in the user's order: their rows, and any pandas labels."""

    rows: Ints
    labels: Any = None


def check_models_fit(n_models: int) -> None:
    """Refuse more models than each level's variances can be held for."""
    if n_models > _MOST_MODELS:
        raise ValueError(
            f"by takes at most {_MOST_MODELS} models, and there are {n_models:,}. "
            "Compare fewer."
        )


def levels_of_rows(
    by: Any, n_models: int, n_rows: int, labels: Any, stacked: Stacking | None = None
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


def variables_of(by: Any) -> dict[str, tuple[str, Any]]:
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
    return str(
        np.datetime_as_string(label, "auto")
        if isinstance(label, np.datetime64)
        else label
    )


_DATED = Note(
    "caution",
    "The rows have dates, so each test was widened by a test in time, in case errors "
    "that are close in time are alike.",
    "For forecasts, pass the dates as time=. If the rows are independent, drop the "
    "index.",
)


@dataclass(frozen=True)
class Holdout:
    """One test set, checked."""

    y: Any
    units: Units
    notes: tuple[Note, ...]
    by: Levels
    dates: Units | None = None  # The periods in the index, if they were not asked for.

    @classmethod
    def checked(
        cls,
        y: Any,
        others: Mapping[str, Any],
        *,
        weights: Any,
        groups: Any,
        time: Any,
        horizon: Any,
        by: Any,
        n_models: int,
    ) -> Self:
        """Check the arguments against each other, and against `others`."""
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
        units = _units(n_rows, groups, time, horizon)
        if weights is not None:
            units = replace(units, weights=_checked_weights(weights))
        notes: tuple[Note, ...] = ()
        periods = None
        if groups is None and units.horizon is None:
            notes = () if dates is None else (_DATED,)
            if dates is not None:
                # A row without a date is checked with its neighbour.
                filled = dates.to_series().ffill().bfill() if dates.hasnans else dates
                codes = period_codes(filled)
                periods = Units(codes, "period", units.weights, "auto")
        levels = levels_of(variables, n_models)
        return cls(complete_rows("y", y).copy(), units, notes, levels, periods)

    def in_time(self) -> Self | None:
        """Return the test set with its dates as periods, if there are several."""
        if self.dates is None or self.dates.count < 2:
            return None
        return replace(self, units=self.dates, dates=None)

    def subset(self, rows: Ints) -> Self:
        """Return the test set with these rows only."""
        units = self.units.subset(rows)
        units = replace(units, horizon=_checked_horizon(units.horizon, units.count))
        dates = self.dates and self.dates.subset(rows)
        by = {name: (labels, codes[rows]) for name, (labels, codes) in self.by.items()}
        return replace(self, y=self.y[rows], units=units, by=by, dates=dates)

    def entries(self, rows: Ints) -> Self:
        """Return the targets and weights of stacked predictions, which repeat rows."""
        weights = self.units.weights
        units = Units(
            np.arange(len(rows)), weights=None if weights is None else weights[rows]
        )
        return type(self)(self.y[rows], units, (), {})

    @cached_property
    def independent_codes(self) -> Ints | None:
        """Each row's group or block of time, or None if the rows are independent."""
        units = self.units.for_resampling()
        return None if units.are_rows else units.codes

    def metadata(self, groups: Any = None) -> dict[str, Any]:
        """Return what a scorer may get: any weights, and a copy of any `groups`."""
        values = {"sample_weight": self.units.weights, "groups": copy.deepcopy(groups)}
        return {name: value for name, value in values.items() if value is not None}

    @cached_property
    def class_sizes(self) -> dict[Any, int]:
        """The rows of each class that count, for a target with one class per row."""
        if as_vector(self.y) is None:
            return {}
        weights = self.units.weights
        counted = self.y if weights is None else self.y[weights > 0]
        classes, sizes = np.unique(counted, return_counts=True)
        return dict(zip(classes.tolist(), sizes.tolist(), strict=True))

    def check_rows_differ(self, labels: Any) -> None:
        """Refuse rows that seem to repeat, given their pandas `labels`."""
        are_independent = self.units.are_rows and self.units.horizon is None
        if labels is None or labels.is_unique or self.dates or not are_independent:
            return
        _, firsts, codes = np.unique(labels.factorize()[0], True, True)
        if np.array_equal(self.y, self.y[firsts[codes]]):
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
    return replace(units, horizon=_checked_horizon(horizon, units.count))


def _checked_horizon(horizon: Any, n_periods: int) -> Horizon:
    if horizon is None:
        return None
    if isinstance(horizon, str):
        if horizon != "auto":
            raise ValueError(
                f'horizon must be a whole number or "auto"; got {horizon!r}.'
            )
        return "auto"
    horizon = check_count("horizon", horizon, 1, max(1, n_periods // 2))
    return usable_horizon(horizon, n_periods)
