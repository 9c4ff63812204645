"""Files that appear whole or not at all."""

import shutil
import uuid
from pathlib import Path


def write_atomically(path: Path, text: str) -> None:
    """Write beside `path`, then rename, so that no reader sees part of the text.

    As with a plain write, a link is followed and a file keeps its permissions.
    """
    target = path.resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        if target.exists():
            draft.touch(mode=0o600)
        draft.write_text(text, encoding="utf-8")
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
