"""Columns of NumPy, pandas, polars or Arrow, as arrays and as numbered labels.

Nulls, dates and the order of categories survive, whichever library a column is from.
"""

import datetime
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from enum import Enum
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import _safe_indexing

from foldwise._utils.checks import is_missing, is_number, row_labels
from foldwise._utils.typing import Array, Bools, Data, Ints

_ISO_DATE = re.compile(r"\d{4}(-\d\d.*)?")


def as_array(values: Any) -> Any:
    """Return an array, in which a null is None, NaN, NaT or masked."""
    if hasattr(values, "toarray"):
        return values.toarray()
    if hasattr(values, "cast") and hasattr(getattr(values, "type", None), "index_type"):
        # NumPy would turn the nulls of Arrow's categories into the last category.
        values = values.cast(values.type.value_type)
    array = np.asanyarray(values)
    if array.dtype == object and any(isinstance(cell, Decimal) for cell in array.flat):
        cells = [float(c) if isinstance(c, Decimal) else c for c in array.flat]
        return np.array(cells, dtype=object).reshape(array.shape)
    return array


def plain_array(values: Any) -> Array:
    """Return an array in which numbers are no objects, and one column is a vector."""
    try:
        array = values.toarray() if sparse.issparse(values) else np.asarray(values)
    except ValueError:  # The rows differ in their length.
        return np.fromiter(values, object, len(values))
    if array.dtype == object and array.size and not isinstance(array.flat[0], str):
        with suppress(ValueError):
            numbers = np.array(array.tolist())
            array = array if numbers.dtype.kind in "SU" else numbers
    return array.ravel() if array.shape[1:] == (1,) else array


def is_sortable(array: Array) -> bool:
    """Tell whether an array holds only numbers or only text, as labels do."""
    if array.dtype == object:
        return all(isinstance(cell, str) for cell in array.flat)
    return array.dtype.names is None


def as_vector(y: Data) -> Any:
    """Return a target of one number or label per row as an array, and else None."""
    if y is None or sparse.issparse(y):
        return None
    array = plain_array(y)
    return array if array.ndim == 1 and is_sortable(array) else None


def classes_of(y: Data) -> Array | None:
    """Return the sorted classes of a target that may hold labels, and else None."""
    labels = as_vector(y)
    return None if labels is None or has_fractions(labels) else np.unique(labels)


def has_fractions(array: Array) -> bool:
    """Tell whether an array holds numbers that are not whole, as no label does."""
    return array.dtype.kind == "f" and bool((array % 1).any())


def is_per_output(values: Any) -> bool:
    """Tell whether these are a classifier's probabilities, listed by its outputs."""
    return isinstance(values, list) and getattr(values[0], "ndim", 0) == 2


def take_rows(values: Data, rows: Ints) -> Data:
    """Return a copy of some rows. A plain array skips scikit-learn's slow checks."""
    return values[rows] if type(values) is np.ndarray else _safe_indexing(values, rows)


def take(values: Any, rows: Ints) -> Data:
    """Return a copy of some rows of a target or of predictions, in the same form."""
    if is_per_output(values):
        return [part[rows] for part in values]
    return take_rows(values, rows)


def concatenate(parts: Sequence[Any]) -> Data:
    """Join some predictions, in the form that each of them has."""
    if is_per_output(parts[0]):
        return list(map(np.concatenate, zip(*parts, strict=True)))
    if isinstance(parts[0], list):
        return list(chain(*parts))
    if hasattr(parts[0], "iloc"):
        return sys.modules["pandas"].concat(parts)
    is_sparse = sparse.issparse(parts[0])
    return sparse.vstack(parts, "csr") if is_sparse else np.concatenate(parts)


def find_missing(array: Array) -> Bools:
    """Tell which entries of an array are null."""
    data = np.asarray(array)
    if data.dtype == object:
        is_null = np.reshape(list(map(is_missing, data.flat)), data.shape).astype(bool)
    else:
        is_null = data != data
    return np.asarray(np.ma.getmask(array) | is_null)


def complete_rows(argument: str, values: Any) -> Any:
    """Return an array with a row per test row, refusing any missing value."""
    try:
        array = as_array(values)
    except ValueError:  # The rows differ in their length, which the metric may expect.
        array = plain_array(values)
    if not (is_gap := find_missing(array)).any():
        array = plain_array(array)
        is_gap = np.isinf(array) if array.dtype.kind == "f" else is_gap
    if is_gap.any():
        raise ValueError(
            f"{argument} holds a missing, NaN or infinite value at row "
            f"{np.argwhere(is_gap)[0, 0]}, counting from 0. Mend it, or drop that "
            "row for all models."
        )
    return array


def factorized(argument: str, values: Any, remedy: str) -> tuple[list[Any], Ints]:
    """Return the distinct labels in their order, and each row's place among them.

    `remedy` says what to do about a row that has no label.
    """
    is_list = isinstance(values, list | tuple)
    cells = np.array(values, dtype=object) if is_list else as_array(values)
    if not cells.ndim or cells.size != len(cells):
        raise ValueError(
            f"{argument} must hold one label per row; got shape {cells.shape}."
        )
    cells = cells.ravel()
    if (is_gap := find_missing(cells)).any():
        raise ValueError(
            f"{argument} is missing at row {is_gap.argmax()}, counting from 0. {remedy}"
        )
    if cells.dtype == object:  # A dict is quicker than a sort, and takes mixed types.
        seen: dict[Any, int] = {}
        codes = np.array([seen.setdefault(cell, len(seen)) for cell in cells.tolist()])
        labels = list(seen)
    else:
        distinct, codes = np.unique(cells, return_inverse=True)
        labels = list(distinct)
    if (categories := _categories(values)) is not None:
        places = {label: place for place, label in enumerate(categories)}
        keys: list[Any] = [places[label] for label in labels]
    elif cells.dtype == object:
        keys = list(map(_sort_key, labels))
    else:
        return labels, codes
    order = sorted(range(len(labels)), key=keys.__getitem__)
    return [labels[i] for i in order], np.argsort(order)[codes]


def _categories(values: Any, only_if_ordered: bool = False) -> Any:
    """Return the categories of a column in their own order, if it has any."""
    kind: Any = getattr(values, "dtype", getattr(values, "type", None))
    if hasattr(kind, "index_type") and kind.ordered:  # Arrow's.
        whole = values.combine_chunks() if hasattr(values, "chunks") else values
        return as_array(whole.dictionary)
    is_ordered = type(kind).__name__ == "Enum" or getattr(kind, "ordered", False)
    if is_ordered or (hasattr(kind, "ordered") and not only_if_ordered):
        return as_array(kind.categories) if hasattr(kind, "categories") else None
    return None


def _sort_key(label: Any) -> tuple[str, Any]:
    """Sort numbers and dates by their value, and all else by its text."""
    if is_number(label):
        return "", label
    if isinstance(label, Enum):
        return "Enum", list(type(label)).index(label)
    return (type(label).__name__, label) if _is_date(label) else ("text", str(label))


def group_codes(groups: Data, argument: str = "groups") -> Ints:
    """Return a number from 0 up for each row's group."""
    return factorized(argument, groups, "Give every row a label.")[1]


def period_codes(time: Data) -> Ints:
    """Return a number from 0 up for each row's period, in the order of time."""
    if _categories(time, only_if_ordered=True) is None:
        time = time if isinstance(time, list | tuple) else as_array(time)
    labels, codes = factorized("time", time, "Give every row its period.")
    texts = [label for label in labels if isinstance(label, str)]
    if not texts or _categories(time) is not None:
        return codes
    try:  # Text does not sort in the order of time.
        for label in labels:
            if not (isinstance(label, str) and _ISO_DATE.fullmatch(label)):
                raise ValueError(f"got {str(label)!r}")
        dates = np.array(texts).astype("datetime64")
    except ValueError as error:
        raise ValueError(
            "time must hold dates, numbers or ordered categories, so that their order "
            f"is known; {error}. Convert text with pandas.to_datetime."
        ) from error
    return np.unique(dates, return_inverse=True)[1][codes]


def dates_of(value: Any) -> Any:
    """Return the dates in a pandas index, if exactly one of its levels holds dates."""
    if (index := row_labels(value)) is None:
        return None
    levels = (index.get_level_values(level) for level in range(index.nlevels))
    dates = [level for level in levels if any(map(_is_date, level.dropna()[:1]))]
    return dates[0] if len(dates) == 1 else None


def _is_date(label: object) -> bool:
    return isinstance(label, datetime.date) or type(label).__name__ == "Period"


def is_among(values: Any, labels: Any) -> Bools:
    """Tell which values are labels. Older NumPy warns if text meets numbers."""
    kinds = {np.asarray(each).dtype.kind for each in (values, labels)}
    if kinds & set("US") and kinds & set("biuf"):
        return np.zeros(np.shape(values), dtype=bool)
    return np.isin(values, labels)
