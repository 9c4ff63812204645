"""Checks of single arguments and of optional libraries, with messages that help."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from importlib import import_module
from itertools import pairwise
from numbers import Integral, Real
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from foldwise._utils.messages import quoted
from foldwise._utils.typing import Data, Floats


def is_number(value: object) -> bool:
    """Tell whether `value` is a real number. A bool is not."""
    return isinstance(value, Real) and not isinstance(value, bool)


def is_missing(cell: Any) -> bool:
    """Tell whether a cell is None, NaN, masked, or one of pandas' missing values."""
    if cell is None or cell is np.ma.masked:
        return True
    if isinstance(cell, float | np.floating):
        return math.isnan(cell)
    if isinstance(cell, np.datetime64):
        return bool(np.isnat(cell))
    return type(cell).__name__ in ("NAType", "NaTType")


def check_alpha(alpha: float) -> float:
    """Return the significance level as a float."""
    if not (is_number(alpha) and 0 < alpha < 1):
        raise ValueError(
            f"alpha must be a number between 0 and 1, such as 0.05; got {alpha!r}."
        )
    return float(alpha)


def check_choice(argument: str, value: object, choices: Collection[str]) -> None:
    """Refuse a value that is not one of the strings in `choices`."""
    if not (isinstance(value, str) and value in choices):
        raise ValueError(
            f"{argument} must be one of {quoted(choices, most=10)}; got {value!r}."
        )


def check_flag(argument: str, value: object) -> bool:
    """Return a bool, refusing values such as "False" that are merely truthy."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{argument} must be True or False; got {value!r}.")
    return bool(value)


def check_count(
    argument: str, value: object, least: int, most: float = math.inf
) -> int:
    """Return a whole number from `least` to `most`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(
            f"{argument} must be a whole number of at least {least}; got {value!r}."
        )
    if int(value) > most:
        raise ValueError(f"{argument} must be at most {most:,}; got {int(value):,}.")
    return int(value)


def check_seed(random_state: object) -> int | None:
    """Return a seed, or None for a fresh one."""
    return (
        None if random_state is None else check_count("random_state", random_state, 0)
    )


def check_tolerance(argument: str, value: float) -> float:
    """Return a non-negative distance on the metric's scale."""
    if not (is_number(value) and 0 <= value < math.inf):
        raise ValueError(
            f"{argument} must be a number of 0 or more in the metric's units, such as "
            f"0.01; got {value!r}."
        )
    return float(value)


def check_names(argument: str, names: Iterable[object]) -> tuple[str, ...]:
    """Return the names of two or more models as distinct strings."""
    texts = tuple(map(str, names))
    if repeated := [name for name, n in Counter(texts).items() if n > 1]:
        raise ValueError(
            f"{argument} repeats the name {quoted(repeated)}. Give each model its own."
        )
    if len(texts) < 2:
        raise ValueError(
            f"{argument} must hold at least two models; got {quoted(texts) or 'none'}. "
            "To judge one model, compare it with a baseline such as DummyClassifier() "
            "or DummyRegressor()."
        )
    return texts


def as_floats(argument: str, values: Any) -> Floats:
    """Return a new float64 array, with NaN for masked entries."""
    try:
        if np.iscomplexobj(values):
            raise TypeError("they are complex")
        if isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(np.float64), np.nan)
        return np.asarray(values, dtype=np.float64).copy()
    except (TypeError, ValueError) as error:
        raise ValueError(f"{argument} must hold real numbers only: {error}") from error


def check_finite(argument: str, scores: Floats, unit: str = "split") -> None:
    """Refuse NaN and infinite scores, and say where the first one is."""
    if (bad := np.flatnonzero(~np.isfinite(scores))).size:
        raise ValueError(
            f"{argument} holds a NaN or infinite score ({scores[bad[0]]}) at {unit} "
            f"{bad[0]}, counting from 0. Mend it, or drop that {unit} for all models."
        )


def as_sizes(argument: str, sizes: ArrayLike, n_splits: int) -> Floats:
    """Return one positive fold size per split, from that or from one number."""
    array = as_floats(argument, sizes)
    if array.ndim == 0:
        array = np.full(n_splits, array)
    if array.shape != (n_splits,):
        raise ValueError(
            f"{argument} must be one number, or have the same length as the scores "
            f"({n_splits}); got shape {array.shape}."
        )
    if (bad := array[~(np.isfinite(array) & (array > 0))]).size:
        raise ValueError(f"{argument} must hold positive row counts; got {bad[0]:g}.")
    return array


def count_rows(value: Any) -> int | None:
    """Return the length of an array-like, and None for anything else."""
    if (shape := getattr(value, "shape", None)) is not None:
        return int(shape[0]) if len(shape) else None
    if isinstance(value, str | bytes | Mapping):
        return None
    if hasattr(value, "__array__") and not hasattr(value, "__len__"):
        return count_rows(np.asarray(value))
    return len(value) if hasattr(value, "__len__") else None


def check_rows(X: Data, y: Data, groups: Data) -> int:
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


def row_labels(value: Any) -> Any:
    """Return the index of a pandas object, and None for anything else."""
    return value.index if hasattr(value, "iloc") else None


def first_labels(*values: Any) -> Any:
    """Return the index of the first pandas object among some values, or None."""
    return next((i for i in map(row_labels, values) if i is not None), None)


def check_same_rows(values: Mapping[str, Any]) -> None:
    """Refuse arguments that differ in their length or in their pandas labels."""
    given = {name: value for name, value in values.items() if value is not None}
    first, n_rows = next((name, count_rows(value)) for name, value in given.items())
    for name, value in given.items():
        if not n_rows or count_rows(value) != n_rows:
            raise ValueError(
                f"{name} must have one entry for each of the {n_rows or 0} rows of "
                f"{first}; got {count_rows(value) or type(value).__name__}."
            )
    labels = [(n, i) for n, v in given.items() if (i := row_labels(v)) is not None]
    for (first, ours), (name, theirs) in pairwise(labels):
        if not ours.equals(theirs):
            raise ValueError(
                f"{first} and {name} have different pandas labels, or the same in "
                "another order, so their rows may not match. Align them with "
                ".loc[labels], or pass .to_numpy() to pair the rows by position."
            )


def check_metric_name(metric: object) -> None:
    """Refuse a `metric` that is neither a name nor None."""
    if not isinstance(metric, str | None):
        raise TypeError(
            f"metric must be a name, such as 'RMSE', or None; got {metric!r}."
        )


def import_extra(module: str, feature: str) -> ModuleType:
    """Import `module`, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise ImportError(
            f"{feature} needs {package}. Install it with: pip install {package}"
        ) from error
