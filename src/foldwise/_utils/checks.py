"""Checks of single arguments, with messages that name the argument."""

import math
from collections import Counter
from collections.abc import Collection, Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from foldwise._utils.typing import Floats
from foldwise._utils.wording import quoted


def is_number(value: object) -> bool:
    """Tell whether `value` is a real number. A bool is not."""
    return isinstance(value, Real) and not isinstance(value, bool)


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


def check_count(argument: str, value: object, least: int) -> int:
    """Return a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(
            f"{argument} must be a whole number of at least {least}; got {value!r}."
        )
    return int(value)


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
        raise ValueError(f"{argument} must hold at least two models; got {len(texts)}.")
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


def as_vector(argument: str, values: Any) -> Floats:
    """Return one score per split as a new one-dimensional array."""
    vector = as_floats(argument, values)
    if vector.ndim != 1:
        raise ValueError(
            f"{argument} must be one-dimensional, with one score per split; got shape "
            f"{vector.shape}."
        )
    return vector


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
