"""One finished fit as a JSON file with a checksum that detects damage."""

import base64
import hashlib
import io
import json
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from foldwise._fitting.fit_warnings import Caught
from foldwise._fitting.results import Outcome
from foldwise._fitting.rows import RowScores
from foldwise._metrics.responses import Responses
from foldwise._utils.files import write_atomically

_NUMBERS = ("scores", "train_scores", "fit_time", "score_time", "is_single")


class Slot(NamedTuple):
    """Where a fit is kept, and what the entry has to hold besides the predictions.

    `has_all_methods` asks for the methods that no metric read. `rows_key` identifies
    the scores per row of a scorer that needs the model, which cannot be made later.
    """

    path: Path
    has_all_methods: bool
    rows_key: str | None


def write(slot: Slot, outcome: Outcome) -> None:
    """Store a successful outcome in a folder that exists."""
    assert outcome.responses is not None
    rows = outcome.rows if slot.rows_key else {}
    content: dict[str, Any] = {key: getattr(outcome, key) for key in _NUMBERS} | {
        "has_all_methods": slot.has_all_methods,
        "rows_key": slot.rows_key,
        "rows": {name: list(map(_packed, own)) for name, own in rows.items()},
        "methods": outcome.responses.methods,
        "classes": _packed(outcome.responses.classes),
        "outputs": {},
    }
    for key in ("warnings", "score_warnings"):
        content[key] = [
            *dict.fromkeys(w[:2] for w in getattr(outcome, key) if w.is_own)
        ]
    for method, output in outcome.responses.outputs.items():
        with suppress(TypeError, ValueError):  # Only arrays of plain values are stored.
            content["outputs"][method] = _packed(output)
    entry = {"content": content, "sha256": _checksum(slot.path, content)}
    write_atomically(slot.path, json.dumps(entry))


def read(slot: Slot, model: int, split: int) -> Outcome | None:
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
        found.responses = Responses(tuple(content["methods"]), classes, outputs)
    except (OSError, ValueError, TypeError, KeyError, RecursionError):
        return None
    return found


def _packed(value: Any) -> Any:
    """Return an array, a list of arrays, a flag or None as JSON. Nothing is pickled."""
    if isinstance(value, bool | None):
        return value
    if isinstance(value, list) and all(isinstance(part, np.ndarray) for part in value):
        return list(map(_packed, value))  # A model with several outputs has one each.
    array, file = np.asarray(value), io.BytesIO()
    are_objects = array.dtype == object
    np.save(
        file, np.array(array.tolist()) if are_objects else array, allow_pickle=False
    )
    return {"npy": base64.b64encode(file.getvalue()).decode(), "objects": are_objects}


def _unpacked(value: Any) -> Any:
    if not isinstance(value, dict):
        return list(map(_unpacked, value)) if isinstance(value, list) else value
    array = np.load(io.BytesIO(base64.b64decode(value["npy"])), allow_pickle=False)
    return array.astype(object) if value["objects"] else array


def _checksum(path: Path, content: Any) -> str:
    """Cover the file's name too, so that an entry copied over another is a miss."""
    return hashlib.sha256(json.dumps([path.parts[-2:], content]).encode()).hexdigest()
