"""The data of a comparison, and the private slices that each fit gets."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from scipy import sparse
from sklearn.utils import _safe_indexing, indexable

from foldwise._utils.typing import Ints

Part = Literal["train", "test"]

# A kept slice beside each model's copy would raise the peak memory of large data.
_MOST_KEPT_NUMBERS = 2**22


def count_rows(value: Any) -> int | None:
    """Return the length of an array-like, and None for anything else."""
    if isinstance(value, str | bytes | Mapping):
        return None
    if (shape := getattr(value, "shape", None)) is not None:
        return int(shape[0]) if len(shape) else None
    return len(value) if hasattr(value, "__len__") else None


def check_rows(X: Any, y: Any, groups: Any) -> int:
    """Return the number of rows, if all three agree on it."""
    n_rows = count_rows(X)
    if not n_rows:
        raise ValueError(
            "X must be an array, a data frame or a list with one or more rows; got "
            f"{type(X).__name__}."
        )
    for argument, value in (("y", y), ("groups", groups)):
        if value is not None and count_rows(value) != n_rows:
            raise ValueError(
                f"{argument} must have one entry for each of the {n_rows} rows of X; "
                f"got {count_rows(value) or repr(value)}."
            )
    return n_rows


@dataclass(frozen=True, eq=False)
class Dataset:
    """X, y, and the metadata that fits and scorers may ask for by name."""

    X: Any
    y: Any
    metadata: Mapping[str, Any]
    n_rows: int

    @classmethod
    def checked(cls, X: Any, y: Any, groups: Any, params: Any) -> Self:
        """Make the data indexable. The groups, from either source, are metadata too."""
        if not isinstance(params, Mapping | None):
            raise TypeError(
                "params must be a dict, such as {'sample_weight': weights}; got "
                f"{type(params).__name__}."
            )
        metadata = dict(params or {})
        if groups is not None:
            given = metadata.setdefault("groups", groups)
            if given is not groups and not np.array_equal(given, groups):
                raise ValueError(
                    "groups and params['groups'] differ. Pass groups only."
                )
        n_rows = check_rows(X, y, metadata.get("groups"))
        for name, value in metadata.items():
            if count_rows(value) == n_rows:
                (metadata[name],) = indexable(value)
        X, y = indexable(X, y)
        return cls(X, y, metadata, n_rows)

    @property
    def groups(self) -> Any:
        """The group of each row, or None."""
        return self.metadata.get("groups")

    def __sizeof__(self) -> int:
        # Dask sends an argument to the cluster once, and not with each task, only if
        # it reports more than a kilobyte. Containers do not count their contents.
        return max(sys.getsizeof(self.X), 8 * self.n_rows, 2**12)


class Fold:
    """One split of the data. Every slice is new, so a model may change it in place."""

    def __init__(self, data: Dataset, train: Ints, test: Ints) -> None:
        self._data = data
        self._rows = {"train": train, "test": test}
        self._kept: dict[tuple[int, Part], Any] = {}

    def X(self, part: Part, pairwise: bool) -> Any:
        """Return the rows of X; for a precomputed kernel, the training columns too."""
        X = self._data.X
        if not pairwise:
            return self._slice(X, part)
        matrix = X if sparse.issparse(X) else np.asarray(X)
        return matrix[np.ix_(self._rows[part], self._rows["train"])]

    def y(self, part: Part) -> tuple[Any, ...]:
        """Return the target as positional arguments: none if there is no y."""
        return () if self._data.y is None else (self._slice(self._data.y, part),)

    def params(self, part: Part, routes: Mapping[str, str]) -> dict[str, Any]:
        """Return keyword arguments, sliced where the metadata has an entry per row."""
        values = {
            argument: self._data.metadata[name] for argument, name in routes.items()
        }
        return {
            argument: self._slice(value, part)
            if count_rows(value) == self._data.n_rows
            else value
            for argument, value in values.items()
        }

    def _slice(self, source: Any, part: Part) -> Any:
        is_array = type(source) is np.ndarray
        # For frames and lists, taking the rows again is the cheapest faithful copy.
        if (
            not (is_array or sparse.issparse(source))
            or source.size > _MOST_KEPT_NUMBERS
        ):
            return _safe_indexing(source, self._rows[part])
        key = (id(source), part)
        if key not in self._kept:
            self._kept[key] = source[self._rows[part]]
        return self._kept[key].copy(order="K") if is_array else self._kept[key].copy()
