"""Files that appear whole or not at all."""

import uuid
from pathlib import Path


def write_atomically(path: Path, text: str) -> None:
    """Write beside `path`, then rename, so that no reader sees part of the text."""
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        draft.write_text(text, encoding="utf-8")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
