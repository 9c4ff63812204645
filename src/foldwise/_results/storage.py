"""The JSON file of a saved comparison, which docs/file-format.md describes."""

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import numpy as np

from foldwise._analysis.analysis import Analysis
from foldwise._records import checked_options
from foldwise._score_table import Design, ScoreTable
from foldwise._utils.checks import check_names
from foldwise._utils.files import write_atomically
from foldwise._utils.typing import Floats

T = TypeVar("T")

FORMAT = "foldwise.comparison"
VERSION = 1


def save(analysis: Analysis, path: Path) -> None:
    """Write the table and the options from which the analysis follows."""
    if not path.parent.is_dir():
        raise FileNotFoundError(
            f"path is in a folder that does not exist: {path.parent}"
        )
    table = analysis.table
    document = {
        "format": FORMAT,
        "format_version": VERSION,
        "versions": table.versions,
        "names": table.names,
        "metric": analysis.metric,
        "greater_is_better": table.greater_is_better,
        "options": asdict(analysis.options),
        "design": asdict(table.design),
        # A list, because other tools do not keep the order of an object's keys.
        "metrics": [
            {
                "name": metric,
                "scores": scores,
                "errors": table.errors.get(metric, {}),
                "tie_order": table.tie_order.get(metric),
            }
            for metric, scores in table.scores.items()
        ],
        "eps": table.eps,
        "fit_time": table.fit_time,
        "candidate_params": table.candidate_params
        and [_storable_params(params) for params in table.candidate_params],
        "run_notes": table.notes,
        "notes": analysis.notes,
        "failures": analysis.sample.failures,
    }
    text = json.dumps(document, allow_nan=False, default=_with_nulls)
    write_atomically(path, text + "\n")


def _with_nulls(array: Floats) -> Any:
    return np.where(np.isfinite(array), array.astype(object), np.array(None)).tolist()


def _storable_params(params: Mapping[str, Any]) -> dict[str, Any]:
    plain = {
        key: value.item() if isinstance(value, np.generic) else value
        for key, value in params.items()
    }
    return {
        key: value if _is_json(value) else repr(value) for key, value in plain.items()
    }


def _is_json(value: object) -> bool:
    """Tell whether JSON would give this value back unchanged."""
    if type(value) is list:
        return all(map(_is_json, value))
    if type(value) is dict:
        return all(type(key) is str and _is_json(item) for key, item in value.items())
    if isinstance(value, float):
        return math.isfinite(value)
    return value is None or type(value) in (bool, int, str)


def load(path: Path) -> Analysis:
    """Read a file back, checking all of it."""
    try:
        document = json.loads(path.read_bytes(), parse_constant=_refuse_constant)
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"{path} is damaged or is not a saved foldwise comparison: it is not valid "
            f"JSON ({error})."
        ) from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(
            f"{path} is not a saved foldwise comparison. Pass a file that "
            "Comparison.save wrote."
        )
    version = document.get("format_version")
    if type(version) is int and version > VERSION:
        raise ValueError(
            f"{path} has format version {version}, which is newer than this foldwise "
            f"reads ({VERSION}). Upgrade foldwise."
        )
    try:
        return _read_analysis(document)
    except KeyError as error:
        raise ValueError(f"{path} is damaged: the entry {error} is missing.") from error
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{path} is damaged: {error}") from error


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number")


def _read_analysis(document: dict[str, Any]) -> Analysis:
    if _entry(document, "format_version", int) != VERSION:
        raise ValueError("its format_version is unknown.")
    table = _read_table(document)
    metric = _entry(document, "metric", str)
    if metric not in table.scores:
        raise ValueError(f"it has no scores for the metric {metric!r}.")
    options = checked_options(table.names, **_entry(document, "options", dict))
    return Analysis(table, metric, options)


def _read_table(document: dict[str, Any]) -> ScoreTable:
    names = check_names("names", _items(document, "names", str))
    k = len(names)
    design = _read_design(_entry(document, "design", dict))
    metrics = {_entry(m, "name", str): m for m in _items(document, "metrics", dict)}
    versions = _entry(document, "versions", dict)
    _entry(versions, "foldwise", str)
    eps = _entry(document, "eps", float)
    if not 0 < eps < 1e-6:
        raise ValueError("its eps is not a machine epsilon.")
    return ScoreTable(
        names=names,
        scores={name: _scores(m, k, len(design.ratios)) for name, m in metrics.items()},
        design=design,
        greater_is_better=_entry(document, "greater_is_better", bool),
        eps=eps,
        fit_time=_optional(_numbers, document, "fit_time", k),
        candidate_params=_optional(_items, document, "candidate_params", dict, k),
        errors={name: _errors(m) for name, m in metrics.items()},
        tie_order={
            name: np.array(_items(m, "tie_order", int, k), dtype=np.intp)
            for name, m in metrics.items()
            if m["tie_order"] is not None
        },
        notes=tuple(_items(document, "run_notes", str)),
        versions=versions,
    )


def _read_design(entries: dict[str, Any]) -> Design:
    ratios = _numbers(entries, "ratios")
    if len(ratios) < 2 or not (np.isfinite(ratios) & (ratios > 0)).all():
        raise ValueError("its ratios are not two or more positive numbers.")
    design = Design(ratios)
    if entries["n_train"] is not None or entries["n_test"] is not None:
        n_train, n_test = (
            _items(entries, "n_train", int),
            _items(entries, "n_test", int),
        )
        design = Design.from_sizes(n_train, n_test, len(ratios))
        if not np.allclose(design.ratios, ratios, rtol=1e-12, atol=0):
            raise ValueError("its fold sizes disagree with its ratios.")
    return replace(
        design,
        splitter=_optional(_entry, entries, "splitter", str),
        seed=_optional(_entry, entries, "seed", int),
    )


def _scores(metric: dict[str, Any], n_models: int, n_splits: int) -> Floats:
    rows = _items(metric, "scores", list, n_models)
    return np.array([_numbers({"scores": row}, "scores", n_splits) for row in rows])


def _errors(metric: dict[str, Any]) -> dict[str, dict[int, str]]:
    errors = _entry(metric, "errors", dict)
    return {
        name: {
            int(split): _entry(causes, split, str)
            for split in _entry(errors, name, dict)
        }
        for name, causes in errors.items()
    }


def _entry(entries: dict[str, Any], key: str, kind: type[T]) -> T:
    value = entries[key]
    if type(value) is not kind:
        raise TypeError(f"the entry {key!r} is not of type {kind.__name__}.")
    return value


def _items(
    entries: dict[str, Any],
    key: str,
    kinds: type | tuple[type, ...],
    length: int | None = None,
) -> list[Any]:
    items = _entry(entries, key, list)
    if not all(isinstance(item, kinds) and type(item) is not bool for item in items):
        raise TypeError(f"the entry {key!r} holds an item of the wrong type.")
    if length not in (None, len(items)):
        raise ValueError(f"the entry {key!r} has {len(items)} items, not {length}.")
    return items


def _numbers(entries: dict[str, Any], key: str, length: int | None = None) -> Floats:
    return np.array(_items(entries, key, (float, int, type(None)), length), dtype=float)


def _optional(
    read: Callable[..., T], entries: dict[str, Any], key: str, *args: Any
) -> T | None:
    return None if entries[key] is None else read(entries, key, *args)
