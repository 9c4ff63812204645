"""The targets of some rows, with their weights, groups, periods and subgroups."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from foldwise._stats.time_series import usable_horizon
from foldwise._stats.units import Units
from foldwise._utils.arrays import as_vector
from foldwise._utils.checks import check_count
from foldwise._utils.typing import Horizon, Ints

# For each variable, the names of its levels and each row's place among them.
Levels: TypeAlias = Mapping[str, tuple[list[str], Ints]]


class Stacking(NamedTuple):
    """Stacked predictions, in the user's order: their rows, and any pandas labels."""

    rows: Ints
    labels: Any = None


@dataclass(frozen=True)
class Targets:
    """What is known about each row, whether or not it was tested."""

    y: Any
    units: Units
    by: Levels = field(default_factory=dict)
    dates: Units | None = None  # The periods in the index, if they were not asked for.

    def in_time(self) -> Self | None:
        """Return the rows with their dates as periods, if there are several."""
        if self.dates is None or self.dates.count < 2:
            return None
        return replace(self, units=self.dates, dates=None)

    def subset(self, rows: Ints) -> Self:
        """Return these rows only."""
        units = self.units.subset(rows)
        units = replace(units, horizon=checked_horizon(units.horizon, units.count))
        dates = self.dates and self.dates.subset(rows)
        by = {name: (labels, codes[rows]) for name, (labels, codes) in self.by.items()}
        return replace(self, y=self.y[rows], units=units, by=by, dates=dates)

    def entries(self, rows: Ints) -> Self:
        """Return the targets and weights of stacked predictions, which repeat rows."""
        weights = self.units.weights
        units = Units(
            np.arange(len(rows)), weights=None if weights is None else weights[rows]
        )
        return type(self)(self.y[rows], units)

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


def checked_horizon(horizon: Any, n_periods: int) -> Horizon:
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
