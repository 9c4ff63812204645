"""JSON documents: how their values are described, and their files written and read."""

import json
import os
import shutil
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, TypeVar, get_args

import numpy as np

from foldwise._utils.checks import check_names
from foldwise._utils.messages import Note, NoteKind


class Codec(NamedTuple):
    """How a value becomes plain JSON, and how it is checked and rebuilt."""

    write: Callable[[Any], Any]
    read: Callable[[Any], Any]


def plain(*kinds: type) -> Codec:
    """Describe a value of exactly one of these types."""

    def read(value: Any) -> Any:
        if type(value) not in kinds:
            raise TypeError("an item has the wrong type.")
        return value

    return Codec(lambda value: value, read)


TEXT, FLAG, COUNT, NUMBER = plain(str), plain(bool), plain(int), plain(int, float)


def one_of(*choices: Any) -> Codec:
    """Describe one of a few constants."""

    def read(value: Any) -> Any:
        if value not in choices:
            raise ValueError(f"the value {value!r} is unknown.")
        return value

    return Codec(lambda value: value, read)


def optional(codec: Codec) -> Codec:
    """Describe a value that may be None."""
    return Codec(
        lambda value: None if value is None else codec.write(value),
        lambda value: None if value is None else codec.read(value),
    )


def sequence(item: Codec) -> Codec:
    """Describe a tuple."""
    return Codec(
        lambda values: list(map(item.write, values)),
        lambda values: tuple(map(item.read, plain(list).read(values))),
    )


def mapping(item: Codec, key: Callable[[str], Any] = str) -> Codec:
    """Describe a dict. `key` turns the text of a key back into the key."""
    return Codec(
        lambda values: {str(k): item.write(v) for k, v in values.items()},
        lambda values: {
            key(k): item.read(v) for k, v in plain(dict).read(values).items()
        },
    )


def array(kind: type, ndim: int, null: Any = np.nan) -> Codec:
    """Describe an array of int or float, with null for a number that is not finite."""
    cell = COUNT if kind is int else optional(NUMBER)

    def write(values: Any) -> Any:
        cells = np.asarray(values)
        return np.where(np.isfinite(cells), cells.astype(object), None).tolist()  # type: ignore[call-overload]

    def read(values: Any) -> Any:
        rows = sequence(sequence(cell)).read([values] if ndim == 1 else values)
        shortest, width = min(rows, key=len, default=()), max(map(len, rows), default=0)
        check_length("a row", shortest, width)
        if np.ndim(null):
            check_length("the list", values, len(null))
        cells: Any = np.array(values, dtype=kind)
        return cells if kind is int else np.where(np.isnan(cells), null, cells)

    return Codec(write, read)


def record(build: Callable[..., Any], **entries: Codec | tuple[str, Codec]) -> Codec:
    """Describe an object by its attributes, from which `build` makes it again.

    An attribute that has another name in the file is given as (that name, codec).
    """
    described = {
        attribute: (attribute, entry) if isinstance(entry, Codec) else entry
        for attribute, entry in entries.items()
    }

    def write(value: Any) -> dict[str, Any]:
        return {
            key: codec.write(getattr(value, attribute))
            for attribute, (key, codec) in described.items()
        }

    def read(document: Any) -> Any:
        attributes, document = {}, plain(dict).read(document)
        for attribute, (key, codec) in described.items():
            try:
                attributes[attribute] = codec.read(document[key])
            except (TypeError, ValueError) as error:
                raise ValueError(f"in {key!r}, {error}") from error
        return build(**attributes)

    return Codec(write, read)


def check_length(what: str, values: Any, length: int) -> None:
    """Refuse a list of another length. None passes."""
    if values is not None and len(values) != length:
        raise ValueError(f"{what} has {len(values)} items, not {length}.")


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
    named = document.get("format") if isinstance(document, dict) else None
    if named != kind:
        other = CLASSES.get(str(named))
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


NOTES = sequence(
    record(Note, kind=one_of(*get_args(NoteKind)), finding=TEXT, advice=TEXT)
)
EVERY_TABLE: dict[str, Any] = {
    "versions": mapping(TEXT),
    "names": sequence(TEXT),
    "eps": plain(float),
    "notes": ("run_notes", NOTES),
}


def check_shape(what: str, values: Any, n_rows: int, n_columns: int) -> None:
    """Refuse a matrix of another shape."""
    check_length(what, values, n_rows)
    check_length(f"a row of {what}", values[0], n_columns)


def check_common_entries(table: Any) -> None:
    """Refuse a table whose entries from EVERY_TABLE are unusable."""
    check_names("names", table.names)
    if not 0 < table.eps < 1e-6:
        raise ValueError("its eps is not a machine epsilon.")
    if "foldwise" not in table.versions:
        raise KeyError("foldwise")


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
