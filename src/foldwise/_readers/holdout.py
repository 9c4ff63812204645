"""The rows of one test set: their targets, weights, groups and order."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from foldwise._metrics.metric import Metric
from foldwise._stats.evidence import Units
from foldwise._utils.checks import (
    as_floats,
    check_count,
    check_same_rows,
    count_rows,
    group_codes,
    is_missing,
)
from foldwise._utils.typing import Floats, Horizon, Ints


@dataclass(frozen=True)
class Holdout:
    """One test set, checked."""

    y: Any
    units: Units

    @classmethod
    def checked(
        cls, y: Any, weights: Any, groups: Any, horizon: Any, others: Mapping[str, Any]
    ) -> Self:
        """Check the arguments against each other, and against `others`."""
        if (n_rows := count_rows(y) or 0) < 2:
            raise ValueError("y must hold the true target of two or more rows.")
        check_same_rows({"y": y, "sample_weight": weights, "groups": groups, **others})
        if horizon is not None and groups is not None:
            raise ValueError(
                "Pass either groups or horizon, not both. For several series, sort the "
                'rows by time and pass horizon="auto".'
            )
        units = Units.of(
            n_rows,
            None if groups is None else _checked_groups(groups),
            None if weights is None else _checked_weights(weights),
            _checked_horizon(horizon, n_rows),
        )
        return cls(complete_rows("y", y), units)

    @property
    def params(self) -> dict[str, Any]:
        """The keyword arguments for a metric."""
        weights = self.units.weights
        return {} if weights is None else {"sample_weight": weights}

    @cached_property
    def class_sizes(self) -> dict[Any, int]:
        """The rows of each class that count, for a target with one class per row."""
        if self.y.ndim > 1:
            return {}
        weights = self.units.weights
        counted = self.y if weights is None else self.y[weights > 0]
        classes, sizes = np.unique(counted, return_counts=True)
        return dict(zip(classes.tolist(), sizes.tolist(), strict=True))

    @property
    def n_rarest(self) -> int | None:
        """The rows of the smallest class."""
        return min(self.class_sizes.values(), default=None)

    def n_positives(self, metric: Metric) -> int | None:
        """Return the rows of the positive class, if there are two classes."""
        if len(self.class_sizes) != 2:
            return None
        return list(self.class_sizes.values())[
            metric.positive_position(list(self.class_sizes))
        ]


def complete_rows(argument: str, values: Any) -> Any:
    """Return an array with a row per test row, refusing any missing value."""
    try:
        array = (
            values.toarray() if hasattr(values, "toarray") else np.asanyarray(values)
        )
    except ValueError as error:
        raise ValueError(f"{argument} must have rows of one length: {error}") from error
    is_gap = np.ma.getmaskarray(array) | _is_missing(np.asarray(array))
    if is_gap.any():
        raise ValueError(
            f"{argument} holds a missing, NaN or infinite value at row "
            f"{np.argwhere(is_gap)[0, 0]}, counting from 0. Mend it, or drop that "
            "row for all models."
        )
    array = np.asarray(array)
    if array.dtype == object and not isinstance(array.flat[0], str):
        array = np.array(array.tolist())  # Numbers from a nullable column.
    return array.ravel() if array.shape[1:] == (1,) else array


def _is_missing(array: Any) -> Any:
    if array.dtype.kind == "f":
        return ~np.isfinite(array)
    if array.dtype != object:
        return False
    return np.reshape(list(map(is_missing, array.flat)), array.shape)


def _checked_weights(given: Any) -> Floats:
    weights = as_floats("sample_weight", complete_rows("sample_weight", given))
    if weights.ndim != 1 or (weights < 0).any() or np.count_nonzero(weights) < 2:
        raise ValueError(
            "sample_weight must hold one weight per row, none of them negative and at "
            "least two of them positive."
        )
    return weights


def _checked_groups(given: Any) -> Ints:
    codes = group_codes(complete_rows("groups", given))
    if codes.max() == 0:
        raise ValueError(
            "groups must hold at least two groups, to estimate a variance."
        )
    return codes


def _checked_horizon(horizon: Any, n_rows: int) -> Horizon:
    if horizon is None:
        return None
    if isinstance(horizon, str):
        if horizon != "auto":
            raise ValueError(
                f'horizon must be a whole number or "auto"; got {horizon!r}.'
            )
        return "auto"
    return check_count("horizon", horizon, 1, max(1, n_rows // 2))
