"""A folder of finished fits."""

from collections.abc import Sequence
from pathlib import Path

from foldwise._fitting.cache import entry as cache_entry
from foldwise._fitting.cache.keys import model_keys
from foldwise._fitting.data import Dataset
from foldwise._fitting.model import Model
from foldwise._fitting.outcome import Outcome
from foldwise._utils.wording import elide, quoted

# 128 bits of each digest, which keeps paths short enough for Windows.
_KEY_LENGTH = 32


class Cache:
    """A subfolder for each model on this data, and a file in it for each split.

    Trouble with the cache becomes a caution, and never costs the result.
    """

    def __init__(
        self,
        root: Path | None,
        data: Dataset,
        models: Sequence[Model],
        split_digests: Sequence[str],
    ) -> None:
        self._names = [model.name for model in models]
        self._split_digests = split_digests
        self._write_error: OSError | None = None
        self._ran_other_code: set[str] = set()
        keys, self._unkeyed = ({}, {}) if root is None else model_keys(data, models)
        self.code_checks = {index: key.code_check for index, key in keys.items()}
        self._folders = {
            index: root / f"v{cache_entry.VERSION}" / key.digest[:_KEY_LENGTH]
            for index, key in keys.items()
            if root is not None
        }
        try:
            for folder in self._folders.values():
                folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            self._write_error = error

    def file(self, model: int, split: int) -> Path | None:
        """Return the file for a fit, if the model can be cached."""
        if model not in self._folders:
            return None
        return self._folders[model] / f"{self._split_digests[split][:_KEY_LENGTH]}.json"

    def get(self, model: int, split: int) -> Outcome | None:
        """Return a stored outcome, if there is a sound one."""
        path = self.file(model, split)
        return None if path is None else cache_entry.read(path, model, split)

    def put(self, outcome: Outcome) -> None:
        """Store a success, unless the worker could do so itself."""
        if outcome.ran_other_code:
            self._ran_other_code.add(self._names[outcome.model])
        path = self.file(outcome.model, outcome.split)
        if path and outcome.is_storable and not self.get(outcome.model, outcome.split):
            try:
                cache_entry.write(path, outcome)
            except OSError as error:
                self._write_error = self._write_error or error

    def cautions(self) -> list[str]:
        """Return all the trouble so far."""
        cautions = []
        if self._unkeyed:
            cautions.append(
                f"cache_dir is not used for {quoted(self._unkeyed)}, because an edit "
                f"could go unnoticed: {elide(next(iter(self._unkeyed.values())), 200)}."
            )
        if self._ran_other_code:
            cautions.append(
                f"For {quoted(sorted(self._ran_other_code))}, the workers ran other "
                "code or libraries than the calling process has.\nThose scores were "
                "not cached. If you edited a module, restart Python and any cluster."
            )
        if self._write_error:
            cautions.append(
                "cache_dir could not be written, so fits are not kept "
                f"({self._write_error.strerror}). Pass a folder that you can write to."
            )
        return cautions
