"""Short, unique names for candidates, from the parameters that vary."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from foldwise._records.score_table import SEARCH
from foldwise._utils.wording import elide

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
    return {key: (short, varying[key]) for key, short in _short_keys(varying).items()}


def candidate_names(candidates: Sequence[Mapping[str, Any]]) -> tuple[str, ...]:
    """Return names such as "C=1, kernel=rbf". Repeats are numbered."""
    parts: list[list[str]] = [[] for _ in candidates]
    for short, labels in varying_parameters(candidates).values():
        for row, label in labels.items():
            parts[row].append(f"{short}={label}")
    return _numbered([", ".join(part) or "candidate" for part in parts])


def _short_keys(keys: Collection[str]) -> dict[str, str]:
    """Drop a pipeline step's prefix where the rest is unambiguous."""
    endings = {key: key.rpartition("__")[2] for key in keys}
    totals = Counter(endings.values())
    return {
        key: ending if totals[ending] == 1 else key for key, ending in endings.items()
    }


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
