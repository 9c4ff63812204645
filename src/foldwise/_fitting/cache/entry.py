"""One finished fit as a small JSON file that vouches for its own content."""

import hashlib
import json
from pathlib import Path
from typing import Any

from foldwise._fitting.outcome import Caught, Outcome
from foldwise._utils.files import write_atomically

VERSION = 1


def write(path: Path, outcome: Outcome) -> None:
    """Store a successful outcome in a folder that exists."""
    content = {
        "scores": outcome.scores,
        "fit_time": outcome.fit_time,
        "warnings": list(dict.fromkeys(outcome.warnings)),
    }
    entry = {"version": VERSION, "content": content, "sha256": _checksum(path, content)}
    write_atomically(path, json.dumps(entry))


def read(path: Path, model: int, split: int) -> Outcome | None:
    """Return the stored outcome, or None if the file is absent, damaged or foreign."""
    try:
        entry = json.loads(path.read_bytes())
        content = entry["content"]
        if entry["version"] != VERSION or entry["sha256"] != _checksum(path, content):
            return None
        warnings = [Caught(tuple(bases), text) for bases, text in content["warnings"]]
        return Outcome(model, split, content["scores"], content["fit_time"], warnings)
    except (OSError, ValueError, TypeError, KeyError, RecursionError):
        return None


def _checksum(path: Path, content: Any) -> str:
    """Cover the file's name too, so that an entry copied over another is a miss."""
    return hashlib.sha256(json.dumps([path.parts[-2:], content]).encode()).hexdigest()
