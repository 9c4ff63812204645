"""Each candidate's parameters, also from results that have been through a file."""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from foldwise._utils.checks import is_missing
from foldwise._utils.immutable import Parameters
from foldwise._utils.typing import Ints

_PREFIX = "param_"


def candidate_params(columns: Mapping[str, Any], rows: Ints) -> list[dict[str, Any]]:
    """Return the parameters of these rows."""
    recorded = list(columns.get("params", []))
    if recorded and all(isinstance(params, Mapping) for params in recorded):
        restored = _without_padding(recorded, columns)
        return [restored[row] for row in rows]
    cells = {
        column.removeprefix(_PREFIX): list(values)
        for column, values in columns.items()
        if column.startswith(_PREFIX)
    }
    if not cells:
        raise ValueError(
            "search has neither a 'params' column of dicts nor 'param_*' columns. Pass "
            "the cv_results_ of one of scikit-learn's searches, whose candidates share "
            "their splits. For other scores on shared splits, use compare_scores."
        )
    return [
        dict(_from_cells(cells, row, str(recorded[row]) if recorded else ""))
        for row in rows
    ]


def _without_padding(
    recorded: list[Mapping[str, Any]], columns: Mapping[str, Any]
) -> list[dict[str, Any]]:
    """Drop the None that Parquet adds for each parameter that a grid lacks."""
    candidates = [dict(params) for params in recorded]
    keys = list(recorded[0])
    is_live = isinstance(recorded[0], Parameters) or any(
        isinstance(columns.get(_PREFIX + key), np.ma.MaskedArray) for key in keys
    )
    if is_live or any(params.keys() != recorded[0].keys() for params in recorded):
        return candidates
    for key in keys:
        is_none = [params[key] is None for params in recorded]
        if any(is_none) and not all(is_none) and _marks_a_grid(is_none, recorded, key):
            for params, is_padding in zip(candidates, is_none, strict=True):
                if is_padding:
                    del params[key]
    return candidates


def _marks_a_grid(
    is_none: list[bool], recorded: list[Mapping[str, Any]], key: str
) -> bool:
    """Return whether None here only marks the grids that lack this parameter.

    A None that was really searched is combined with the same values of the other
    parameters as its alternatives are. Padding is combined with different values.
    """
    for other in recorded[0].keys() - {key}:
        kinds: dict[bool, set[object]] = {True: set(), False: set()}
        for params, side in zip(recorded, is_none, strict=True):
            value = params[other]
            kinds[side].add(value if isinstance(value, str | None) else "a value")
        if kinds[True].isdisjoint(kinds[False]):
            return True
    return False


def _from_cells(
    cells: Mapping[str, list[Any]], row: int, text: str
) -> Iterator[tuple[str, Any]]:
    """Yield a row's parameters, with the types that a CSV file loses.

    The file turns 3 into 3.0 or "3", and None into a gap. `text`, the printed dict, is
    searched for each reading of a cell. It is never evaluated.
    """
    for key, column in cells.items():
        cell = (
            column[row].item() if isinstance(column[row], np.generic) else column[row]
        )
        # The value as printed, without a wrapper such as np.float64(...).
        printed = re.search(rf"{re.escape(repr(key))}: (?:np\.\w+\()?([^,)}}]*)", text)
        literal = _literal(printed[1]) if printed else ()
        if is_missing(cell):
            if literal == (None,) or (cell is None and not text):
                yield key, None
        elif literal and _agrees(cell, literal[0]):
            yield key, literal[0]
        else:
            yield key, cell


def _literal(text: str) -> tuple[Any, ...]:
    """Return the None, bool or number that `text` spells, or nothing."""
    for constant in (None, True, False):
        if text == repr(constant):
            return (constant,)
    for number in (int, float):
        with suppress(ValueError):
            return (number(text),)
    return ()


def _agrees(cell: Any, value: Any) -> bool:
    if isinstance(cell, str):
        return _literal(cell) == (value,)
    # pandas does not read every digit of a float back.
    is_numeric = isinstance(cell, int | float) and value is not None
    return is_numeric and math.isclose(cell, value, rel_tol=1e-9)
