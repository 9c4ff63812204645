"""One finished fit as a JSON file with a checksum that detects damage."""

import base64
import hashlib
import io
import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import Tags

from foldwise._fitting.fit_warnings import Caught
from foldwise._fitting.results import Outcome
from foldwise._fitting.rows import RowScores
from foldwise._scoring.stand_in import Outputs
from foldwise._utils.files import write_atomically

_NUMBERS = ("scores", "train_scores", "fit_time", "score_time", "is_single")


class InexactError(TypeError):
    """An entry could not give some predictions back exactly as they are."""


class Slot(NamedTuple):
    """Where a fit is kept, and what the entry has to hold besides the predictions.

    `has_all_methods` asks for the methods that no metric read. `rows_key` identifies
    the scores per row of a scorer that needs the model, which cannot be made later.
    """

    path: Path
    has_all_methods: bool
    rows_key: str | None


def write(slot: Slot, outcome: Outcome) -> None:
    """Store a successful outcome in a folder that exists, or raise InexactError."""
    outputs = outcome.outputs
    assert outputs is not None
    rows = outcome.rows if slot.rows_key else {}
    content: dict[str, Any] = {key: getattr(outcome, key) for key in _NUMBERS} | {
        "has_all_methods": slot.has_all_methods,
        "rows_key": slot.rows_key,
        "rows": {name: list(map(_packed, own)) for name, own in rows.items()},
        "methods": outputs.methods,
        "classes": _packed(outputs.classes),
        "outputs": {key: _packed(own) for key, own in outputs.by_method.items()},
    }
    for key in ("warnings", "score_warnings"):
        content[key] = [
            *dict.fromkeys(w[:2] for w in getattr(outcome, key) if w.is_own)
        ]
    entry = {"content": content, "sha256": _checksum(slot.path, content)}
    write_atomically(slot.path, json.dumps(entry))


def read(slot: Slot, model: int, split: int, tags: Tags) -> Outcome | None:
    """Return the stored outcome, unless it is absent, damaged or lacks a part."""
    try:
        entry = json.loads(slot.path.read_bytes())
        content = entry["content"]
        if (
            entry["sha256"] != _checksum(slot.path, content)
            or slot.has_all_methods > content["has_all_methods"]
            or slot.rows_key not in (None, content["rows_key"])
        ):
            return None
        found = Outcome(model, split, **{key: content[key] for key in _NUMBERS})
        for key in ("warnings", "score_warnings"):
            setattr(
                found, key, [Caught(tuple(kind), text) for kind, text in content[key]]
            )
        for name, own in content["rows"].items() if slot.rows_key else ():
            found.rows[name] = RowScores(*map(_unpacked, own))
        outputs = {method: _unpacked(own) for method, own in content["outputs"].items()}
        classes = _unpacked(content["classes"])
        found.outputs = Outputs(tags, tuple(content["methods"]), classes, outputs)
    except (OSError, ValueError, TypeError, KeyError, RecursionError):
        return None
    return found


def _packed(value: Any) -> Any:
    """Return arrays, plain values and lists of either as JSON. Nothing is pickled."""
    value = value.item() if isinstance(value, np.str_ | np.integer) else value
    if value is None or type(value) in (bool, int, float, str):
        return value
    if type(value) is list:
        return list(map(_packed, value))
    if type(value) is not np.ndarray or value.dtype.names:
        raise InexactError(f"their type is {type(value).__name__}")
    if value.dtype == object:
        return {"objects": list(map(_packed, value.flat)), "shape": value.shape}
    np.save(file := io.BytesIO(), value, allow_pickle=False)
    return {"npy": base64.b64encode(file.getvalue()).decode()}


def _unpacked(value: Any) -> Any:
    if not isinstance(value, dict):
        return list(map(_unpacked, value)) if isinstance(value, list) else value
    if "objects" in value:
        cells = np.fromiter(map(_unpacked, value["objects"]), object)
        return cells.reshape(value["shape"])
    return np.load(io.BytesIO(base64.b64decode(value["npy"])), allow_pickle=False)


def _checksum(path: Path, content: Any) -> str:
    """Cover the file's name too, so that an entry copied over another is a miss."""
    return hashlib.sha256(json.dumps([path.parts[-2:], content]).encode()).hexdigest()
