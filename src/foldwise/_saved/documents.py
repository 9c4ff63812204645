"""JSON files that say what they hold, and checked access to their entries."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import numpy as np

from foldwise._notes import Note
from foldwise._utils.files import write_atomically
from foldwise._utils.typing import Floats

T = TypeVar("T")
Document = dict[str, Any]

VERSION = 2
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
        if entry(document, "format_version", int) < 1:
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


def with_nulls(values: Any) -> Any:
    """Return an array as lists, with None for whatever is not finite."""
    if values is None:
        return None
    array = np.asarray(values)
    return np.where(np.isfinite(array), array.astype(object), np.array(None)).tolist()


def entry(entries: Document, key: str, kind: type[T]) -> T:
    """Return an entry of exactly this type."""
    value = entries[key]
    if type(value) is not kind:
        raise TypeError(f"the entry {key!r} is not of type {kind.__name__}.")
    return value


def items(
    entries: Document,
    key: str,
    kinds: type | tuple[type, ...],
    length: int | None = None,
) -> list[Any]:
    """Return a list whose items have these types."""
    found = entry(entries, key, list)
    if not all(isinstance(item, kinds) and type(item) is not bool for item in found):
        raise TypeError(f"the entry {key!r} holds an item of the wrong type.")
    if length not in (None, len(found)):
        raise ValueError(f"the entry {key!r} has {len(found)} items, not {length}.")
    return found


def numbers(entries: Document, key: str, length: int | None = None) -> Floats:
    """Return a list of numbers, with NaN for null."""
    return np.array(items(entries, key, (float, int, type(None)), length), dtype=float)


def matrix(entries: Document, key: str, n_rows: int, n_columns: int) -> Floats:
    """Return a list of lists of numbers."""
    rows = items(entries, key, list, n_rows)
    return np.array([numbers({key: row}, key, n_columns) for row in rows])


def optional(
    reader: Callable[..., T], entries: Document, key: str, *args: Any
) -> T | None:
    """Return None for null, and otherwise what `reader` makes of the entry."""
    return None if entries[key] is None else reader(entries, key, *args)


def notes(entries: Document, key: str) -> tuple[Note, ...]:
    """Return a list of notes."""
    found = tuple(
        Note(*(entry(note, field, str) for field in Note._fields))  # type: ignore[arg-type]
        for note in items(entries, key, dict)
    )
    if not {note.kind for note in found} <= {"caution", "correction", "remark"}:
        raise ValueError(f"the entry {key!r} holds a note of an unknown kind.")
    return found


def machine_epsilon(entries: Document) -> float:
    """Return the precision of the scores."""
    eps = entry(entries, "eps", float)
    if not 0 < eps < 1e-6:
        raise ValueError("its eps is not a machine epsilon.")
    return eps


def versions(entries: Document) -> dict[str, str]:
    """Return the versions of the libraries."""
    found = entry(entries, "versions", dict)
    entry(found, "foldwise", str)
    return found
