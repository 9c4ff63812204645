"""JSON files that say what they hold, and in which version of the format."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from foldwise._utils.files import write_atomically

T = TypeVar("T")
Document = dict[str, Any]

VERSION = 6
MOST_BYTES = 2**29

CLASSES = {
    "foldwise.comparison": "Comparison",
    "foldwise.datasets": "DatasetComparison",
}


def write(document: Document, path: str | os.PathLike[str]) -> None:
    """Write strict JSON, atomically."""
    file = Path(path).expanduser()
    if not file.parent.is_dir():
        raise FileNotFoundError(
            f"path is in a folder that does not exist: {file.parent}"
        )
    text = json.dumps(document, allow_nan=False) + "\n"
    if len(text) > MOST_BYTES:
        raise ValueError(
            f"The file would be over the limit of {MOST_BYTES >> 20} MB. Pickle the "
            "result."
        )
    write_atomically(file, text)


def read(path: str | os.PathLike[str], kind: str, build: Callable[[Document], T]) -> T:
    """Return what `build` makes of a file of this kind. Errors name the file."""
    file = Path(path).expanduser()
    document = _parsed(file)
    found = document.get("format") if isinstance(document, dict) else None
    if found != kind:
        other = CLASSES.get(str(found))
        raise ValueError(
            f"{file} holds a {other}. Open it with {other}.load."
            if other
            else f"{file} is not a saved foldwise comparison. Pass a file that "
            f"{CLASSES[kind]}.save wrote."
        )
    version = document.get("format_version")
    if type(version) is int and version > VERSION:
        raise ValueError(
            f"{file} has format version {version}, which is newer than this foldwise "
            f"reads ({VERSION}). Upgrade foldwise."
        )
    try:
        if type(version) is not int or version < 1:
            raise ValueError("its format_version is unknown.")
        return build(document)
    except KeyError as error:
        raise ValueError(f"{file} is damaged: the entry {error} is missing.") from error
    except (TypeError, ValueError, OverflowError, IndexError) as error:
        raise ValueError(f"{file} is damaged: {error}") from error


def _parsed(file: Path) -> Any:
    if file.stat().st_size > MOST_BYTES:
        raise ValueError(
            f"{file} is not a saved foldwise comparison: it is over the limit of "
            f"{MOST_BYTES >> 20} MB. Check the path."
        )
    try:
        return json.loads(file.read_bytes(), parse_constant=_refuse_constant)
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"{file} is damaged or is not a saved foldwise comparison: it is not valid "
            f"JSON ({error})."
        ) from error


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number")
