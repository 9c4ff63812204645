"""A folder of finished fits, each a JSON file with a checksum."""

import base64
import hashlib
import io
import json
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import Tags

from foldwise._fitting.cache_keys import EPOCH, CodeCheck, KeyMaker
from foldwise._fitting.data import Dataset, Fold, SplitStore
from foldwise._fitting.fingerprint import UnkeyableError, fingerprint
from foldwise._fitting.fit import add_rows, score_fit
from foldwise._fitting.model import Model
from foldwise._fitting.results import Caught, Outcome, RowScores, collecting
from foldwise._scoring.stand_in import Outputs
from foldwise._utils.documents import write_atomically
from foldwise._utils.messages import Note, elide, quoted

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


def write_entry(slot: Slot, outcome: Outcome) -> None:
    """Store a successful outcome in a folder that exists, or raise InexactError."""
    outputs = outcome.outputs
    assert outputs is not None
    rows = outcome.rows if slot.rows_key else {}
    content: dict[str, Any] = {key: getattr(outcome, key) for key in _NUMBERS} | {
        "has_all_methods": slot.has_all_methods,
        "rows_key": slot.rows_key,
        "rows": {name: list(map(_packed, parts)) for name, parts in rows.items()},
        "methods": outputs.methods,
        "classes": _packed(outputs.classes),
        # Indexing adds the columns of unseen classes, which by_method lacks.
        "outputs": {key: _packed(outputs[key]) for key in outputs.by_method},
    }
    for key in ("warnings", "score_warnings"):
        content[key] = [
            *dict.fromkeys(w[:2] for w in getattr(outcome, key) if w.is_own)
        ]
    entry = {"content": content, "sha256": _checksum(slot.path, content)}
    write_atomically(slot.path, json.dumps(entry))


def _read_entry(slot: Slot, model: int, split: int, tags: Tags) -> Outcome | None:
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
        outcome = Outcome(model, split, **{key: content[key] for key in _NUMBERS})
        outcome.warnings, outcome.score_warnings = (
            [Caught(tuple(kind), text) for kind, text in content[key]]
            for key in ("warnings", "score_warnings")
        )
        for name, parts in content["rows"].items() if slot.rows_key else ():
            outcome.rows[name] = RowScores(*map(_unpacked, parts))
        outputs = {
            method: _unpacked(packed) for method, packed in content["outputs"].items()
        }
        classes = _unpacked(content["classes"])
        outcome.outputs = Outputs(tags, tuple(content["methods"]), classes, outputs)
    except (OSError, ValueError, TypeError, KeyError, RecursionError):
        return None
    return outcome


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


# 128 bits of each digest, which keeps paths short enough for Windows.
_KEY_LENGTH = 32


class Cache:
    """A subfolder for each model on this data, and a file in it for each split.

    Trouble with the cache becomes a note, and never costs the result.
    """

    def __init__(
        self, root: Path, data: Dataset, models: Sequence[Model], splits: SplitStore
    ) -> None:
        self._data, self._models, self._splits = data, models, splits
        self._write_error: OSError | None = None
        self._ran_other_code: set[str] = set()
        self._uncached: dict[str, str] = {}
        self._folders: dict[int, Path] = {}
        self._unusable: set[tuple[int, int]] = set()
        self.code_checks: dict[int, CodeCheck] = {}
        self._make_folders(root)

    def _make_folders(self, root: Path) -> None:
        keys, seen = KeyMaker(self._data), Counter[str]()
        for index, model in enumerate(self._models):
            try:
                key, self.code_checks[index] = keys.key(model)
                name = key[:_KEY_LENGTH]
                # Equal models without a seed score differently, so each gets a folder.
                if n_earlier := seen[key]:
                    name += f"-{n_earlier}"
                seen[key] += 1
                self._folders[index] = root / f"v{EPOCH}" / name
                _make_private(self._folders[index])
            except UnkeyableError as error:
                reason = elide(" ".join(str(error).split()), 200)
                self._uncached[model.name] = f"an edit could go unnoticed: {reason}"
            except OSError as error:
                self._write_error = error

    @cached_property
    def _rows_key(self) -> str | None:
        buckets, bucketed, *_ = self._data.request
        return None if buckets is None else fingerprint((buckets, bucketed), repr)

    def slot(self, model: int, split: int) -> Slot | None:
        """Return the place for a fit, if the model can be cached."""
        if (folder := self._folders.get(model)) is None:
            return None
        stem = self._splits.digests[split][:_KEY_LENGTH]
        needs_model = not self._models[model].is_scored_on_predictions
        rows_key = self._rows_key if needs_model else None
        path = folder / f"{stem}.json"
        return Slot(path, self._data.request.predicts_all, rows_key)

    def get(self, model: int, split: int) -> Outcome | None:
        """Return a stored outcome, if there is one with all that this call needs."""
        if (slot := self.slot(model, split)) is None:
            return None
        outcome = _read_entry(slot, model, split, self._models[model].tags)
        if outcome and (
            not self._models[model].is_scored_on_predictions or self._rescore(outcome)
        ):
            return outcome
        if slot.path.exists():
            self._unusable.add((model, split))
        return None

    def _rescore(self, outcome: Outcome) -> bool:
        """Score stored predictions by this call's metrics, and tell if that worked."""
        model, outputs = self._models[outcome.model], outcome.outputs
        assert outputs is not None
        fold = Fold(self._data, *self._splits[outcome.split].rows())
        outcome.score_warnings, outcome.is_single = [], False
        try:
            with collecting(outcome.score_warnings):
                measured = score_fit(outcome, model, fold, outputs)
                add_rows(outcome, fold, measured)
        except Exception:  # A new fit either mends that, or reports it.
            return False
        return not outcome.metric_errors

    def put(self, outcome: Outcome) -> None:
        """Store a success, unless the worker could do so itself."""
        place = outcome.model, outcome.split
        if outcome.ran_other_code:
            self._ran_other_code.add(self._models[outcome.model].name)
        slot = self.slot(*place)
        if not (slot and outcome.is_storable):
            return
        # Writes are atomic. A file that exists and was not found unusable is therefore
        # this fit, which the worker has stored.
        if place in self._unusable or not slot.path.exists():
            try:
                # The folder may have been deleted since the comparison began.
                _make_private(slot.path.parent)
                write_entry(slot, outcome)
            except OSError as error:
                self._write_error = self._write_error or error
            except InexactError as error:
                reason = f"the predictions cannot be stored exactly ({error})"
                self._uncached[self._models[outcome.model].name] = reason

    def notes(self) -> list[Note]:
        """Return all the trouble so far."""
        notes = []
        for reason in dict.fromkeys(self._uncached.values()):
            names = quoted(
                name for name, why in self._uncached.items() if why == reason
            )
            finding = f"cache_dir is not used for {names}, because {reason}."
            notes.append(Note("remark", finding))
        if self._ran_other_code:
            finding = (
                f"For {quoted(sorted(self._ran_other_code))}, the workers ran other "
                "code or libraries than the calling process has."
            )
            advice = (
                "Those scores were not cached. If you edited a module, restart Python "
                "and any cluster."
            )
            notes.append(Note("caution", finding, advice))
        if self._write_error:
            cause = self._write_error.strerror
            finding = f"cache_dir could not be written, so fits are not kept ({cause})."
            advice = "Pass a folder that you can write to."
            notes.append(Note("remark", finding, advice))
        return notes


def _make_private(folder: Path) -> None:
    """Create a folder and any missing parents for their owner alone."""
    if not folder.parent.exists():
        _make_private(folder.parent)
    folder.mkdir(mode=0o700, exist_ok=True)
