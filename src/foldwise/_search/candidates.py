"""The candidates of a search: their parameters, their names and their models."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import ParameterGrid, ParameterSampler

from foldwise._records.score_table import SEARCH
from foldwise._utils.checks import check_count, is_missing
from foldwise._utils.immutable import Parameters
from foldwise._utils.messages import elide, short_keys
from foldwise._utils.typing import Ints, RandomStateLike
from foldwise._verdict.analysis import Analysis

_PREFIX = "param_"

# Each parameter that varies, and its value in each candidate that has it, as text.
Labels = Mapping[str, Mapping[str, str]]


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


_LONGEST_VALUE = 48
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


def varying_parameters(
    candidates: Sequence[Mapping[str, Any]],
) -> dict[str, tuple[str, dict[int, str]]]:
    """Return each parameter that varies, with its short name and its values' labels."""
    by_key: dict[str, dict[int, Any]] = {}
    for row, params in enumerate(candidates):
        for key, value in params.items():
            by_key.setdefault(key, {})[row] = value
    varying = {}
    for key in sorted(by_key, key=lambda key: (key != SEARCH, key)):
        labels = _value_labels(list(by_key[key].values()))
        if len(labels) < len(candidates) or len(set(labels)) > 1:
            varying[key] = dict(zip(by_key[key], labels, strict=True))
    return {key: (short, varying[key]) for key, short in short_keys(varying).items()}


def tested_candidates(analysis: Analysis) -> list[Mapping[str, Any]]:
    """Return the parameters of the models that did not fail, if they have any."""
    params = analysis.table.candidate_params
    return [params[i] for i in analysis.standings.models.tolist()] if params else []


def labels_of(analysis: Analysis) -> Labels:
    """Return the labels of the tested candidates' parameters, under short keys."""
    return {
        short: {analysis.sample.names[row]: label for row, label in by_row.items()}
        for short, by_row in varying_parameters(tested_candidates(analysis)).values()
    }


def candidate_names(candidates: Sequence[Mapping[str, Any]]) -> tuple[str, ...]:
    """Return names such as "C=1, kernel=rbf". Repeats are numbered."""
    parts: list[list[str]] = [[] for _ in candidates]
    for short, labels in varying_parameters(candidates).values():
        for row, label in labels.items():
            parts[row].append(f"{short}={label}")
    return _numbered([", ".join(part) or "candidate" for part in parts])


def _value_labels(values: Sequence[Any]) -> list[str]:
    """Return the briefest labels that keep different values apart."""
    # Grids repeat a few objects many times, and an estimator's repr is slow.
    distinct = {id(value): value for value in values}
    texts = {key: _full_text(value) for key, value in distinct.items()}
    n_distinct = len(set(texts.values()))
    for digits in range(3, 18):
        labels = {
            key: _brief(distinct[key], text, digits) for key, text in texts.items()
        }
        if len(set(labels.values())) >= n_distinct:
            break
    else:
        numbers = {text: i for i, text in enumerate(dict.fromkeys(texts.values()), 1)}
        labels = {
            key: f"{label}#{numbers[texts[key]]}" for key, label in labels.items()
        }
    return [labels[id(value)] for value in values]


def _full_text(value: Any) -> str:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, str):
        return value
    if isinstance(value, list | tuple):
        brackets = "[{}]" if isinstance(value, list) else "({})"
        return brackets.format(", ".join(map(_full_text, value)))
    return " ".join(repr(value).split())


def _brief(value: Any, text: str, digits: int) -> str:
    if isinstance(value, float | np.floating):
        # "1000" reads better than "1e+03". The last format tells 1.0 from 1.
        rounded = f"{float(f'{value:.{digits}g}'):.{max(digits, 6)}g}"
        return text if digits > 15 else rounded
    if hasattr(value, "__name__"):
        return str(value.__name__)
    if hasattr(value, "get_params") and digits == 3:
        return type(value).__name__
    return elide(_ADDRESS.sub("", text), _LONGEST_VALUE)


def _numbered(names: list[str]) -> tuple[str, ...]:
    while len(set(names)) < len(names):
        totals, seen = Counter(names), Counter[str]()
        for row, name in enumerate(names):
            if totals[name] > 1:
                seen[name] += 1
                names[row] = f"{name} (#{seen[name]})"
    return tuple(names)


MOST_CANDIDATES = 100_000
_DEFAULT_N_ITER = 10


def candidates_of(
    param_grid: Any,
    param_distributions: Any,
    n_iter: int | None,
    random_state: RandomStateLike,
) -> list[dict[str, Any]]:
    """Return what a grid or randomized search of scikit-learn would try, in order."""
    if (param_grid is None) == (param_distributions is None):
        raise ValueError("Pass either param_grid or param_distributions.")
    if n_iter is None and param_grid is not None and not _has_distributions(param_grid):
        grid = ParameterGrid(param_grid)
        check_count("The size of param_grid", len(grid), 1, MOST_CANDIDATES)
        return list(grid)
    n_iter = _DEFAULT_N_ITER if n_iter is None else n_iter
    space = param_distributions if param_grid is None else param_grid
    n_iter = check_count("n_iter", n_iter, 1, MOST_CANDIDATES)
    return list(ParameterSampler(space, n_iter, random_state=random_state))


def models_of(
    estimator: BaseEstimator,
    names: Sequence[str],
    candidates: Sequence[Mapping[str, Any]],
) -> dict[str, Any]:
    """Return an unfitted model for each candidate, built as a search builds it."""
    return {
        name: clone(estimator).set_params(**clone(dict(params), safe=False))
        for name, params in zip(names, candidates, strict=True)
    }


def _has_distributions(space: Any) -> bool:
    if isinstance(space, Mapping):
        return any(hasattr(values, "rvs") for values in space.values())
    return isinstance(space, list | tuple) and any(map(_has_distributions, space))
