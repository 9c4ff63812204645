"""One finished fit as a JSON file with a checksum that detects damage."""

import base64
import hashlib
import json
import math
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from foldwise._fitting.fit_warnings import Caught
from foldwise._fitting.results import Outcome, RowScores
from foldwise._utils.files import write_atomically
from foldwise._utils.typing import Floats

VERSION = 1


class Slot(NamedTuple):
    """Where a fit is kept. `rows_key` identifies the scores per row that it needs."""

    path: Path
    rows_key: str | None


def write(slot: Slot, outcome: Outcome) -> None:
    """Store a successful outcome in a folder that exists."""
    content: dict[str, Any] = {
        "scores": outcome.scores,
        "fit_time": outcome.fit_time,
        "score_time": outcome.score_time,
        "warnings": list(dict.fromkeys(w[:2] for w in outcome.warnings if w.is_own)),
    }
    if outcome.is_single:
        content["is_single"] = True
    if outcome.train_scores:
        content["train_scores"] = outcome.train_scores
    if slot.rows_key is not None:
        content["rows_key"] = slot.rows_key
        content["rows"] = {name: _packed(rows) for name, rows in outcome.rows.items()}
    path = slot.path
    entry = {"version": VERSION, "content": content, "sha256": _checksum(path, content)}
    write_atomically(path, json.dumps(entry))


def read(slot: Slot, model: int, split: int) -> Outcome | None:
    """Return the stored outcome, unless it is absent, damaged or lacks the rows."""
    path = slot.path
    try:
        entry = json.loads(path.read_bytes())
        content = entry["content"]
        if entry["version"] != VERSION or entry["sha256"] != _checksum(path, content):
            return None
        if slot.rows_key not in (None, content.get("rows_key")):
            return None
        rows = content["rows"] if slot.rows_key else {}
        return Outcome(
            model,
            split,
            scores=content["scores"],
            fit_time=content["fit_time"],
            score_time=content.get("score_time", math.nan),
            warnings=[
                Caught(tuple(bases), text) for bases, text in content["warnings"]
            ],
            is_single=content.get("is_single", False),
            train_scores=content.get("train_scores", {}),
            rows={name: _unpacked(*r) for name, r in rows.items()},
        )
    except (OSError, ValueError, TypeError, KeyError, RecursionError):
        return None


def _packed(rows: RowScores) -> list[Any]:
    bases = None if rows.bases is None else _as_text(rows.bases)
    return [_as_text(rows.influence), rows.is_exact, bases]


def _unpacked(influence: str, is_exact: bool, bases: str | None) -> RowScores:
    codes = None if bases is None else _from_text(bases).astype(np.intp)
    return RowScores(_from_text(influence), is_exact, codes)


def _as_text(values: Any) -> str:
    content = zlib.compress(values.astype("<f8").tobytes(), level=1)
    return base64.b64encode(content).decode()


def _from_text(text: str) -> Floats:
    values = np.frombuffer(zlib.decompress(base64.b64decode(text)), "<f8")
    return values.astype(np.float64)


def _checksum(path: Path, content: Any) -> str:
    """Cover the file's name too, so that an entry copied over another is a miss."""
    return hashlib.sha256(json.dumps([path.parts[-2:], content]).encode()).hexdigest()
