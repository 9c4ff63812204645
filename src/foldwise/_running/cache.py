"""A folder of finished fits, keyed by everything that a score depends on."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path

from sklearn import get_config

from foldwise._running import cache_entry
from foldwise._running.code_identity import describe_code
from foldwise._running.data import Dataset
from foldwise._running.fingerprint import UnkeyableError, fingerprint
from foldwise._running.model import Model
from foldwise._running.outcome import Outcome
from foldwise._score_table import library_versions
from foldwise._wording import elide, quoted

# 128 bits of each digest, which keeps paths short enough for Windows.
_KEY_LENGTH = 32


class Cache:
    """A subfolder for each model on this data, and a file in it for each split.

    Trouble with the cache is passed to `caution`, once, and never costs the result.
    """

    def __init__(
        self,
        root: Path | None,
        data: Dataset,
        models: Sequence[Model],
        split_digests: Sequence[str],
        caution: Callable[[str], None],
    ) -> None:
        self._split_digests = split_digests
        self._folders: dict[int, Path] = {}
        self.write_error: OSError | None = None
        if root is None:
            return
        keys, reasons = _model_keys(data, models)
        if reasons:
            caution(
                f"cache_dir is not used for {quoted(reasons)}, because an edit could "
                f"go unnoticed: {elide(next(iter(reasons.values())), 200)}."
            )
        for index, key in keys.items():
            self._folders[index] = root / f"v{cache_entry.VERSION}" / key[:_KEY_LENGTH]
            try:
                self._folders[index].mkdir(parents=True, exist_ok=True)
            except OSError as error:
                self.write_error = error

    def files(self, models: Sequence[int], split: int) -> dict[int, Path]:
        """Return the file of each of these models that can be cached."""
        name = f"{self._split_digests[split][:_KEY_LENGTH]}.json"
        return {
            index: self._folders[index] / name
            for index in models
            if index in self._folders
        }

    def get(self, model: int, split: int) -> Outcome | None:
        """Return a stored outcome, if there is a sound one."""
        path = self.files([model], split).get(model)
        return None if path is None else cache_entry.read(path, model, split)

    def put(self, outcome: Outcome) -> None:
        """Store a success, unless the worker could do so itself."""
        path = self.files([outcome.model], outcome.split).get(outcome.model)
        if path and outcome.succeeded and not self.get(outcome.model, outcome.split):
            try:
                cache_entry.write(path, outcome)
            except OSError as error:
                self.write_error = error


def _model_keys(
    data: Dataset, models: Sequence[Model]
) -> tuple[dict[int, str], dict[str, str]]:
    """Return the key of each model that has one, and why the others have none."""

    @functools.cache
    def data_key(name: str | None = None) -> str:
        value = (data.X, data.y) if name is None else data.metadata[name]
        return fingerprint(value, describe_code)

    keys, reasons = {}, {}
    environment = (library_versions(), get_config())
    for index, model in enumerate(models):
        try:
            metadata = [
                sorted((argument, data_key(name)) for argument, name in routes.items())
                for routes in (model.fit_routes, model.score_routes)
            ]
            recipe = (model.estimator, model.scorer, model.metric)
            keys[index] = fingerprint(
                (environment, data_key(), metadata, recipe), describe_code
            )
        except UnkeyableError as error:
            reasons[model.name] = " ".join(str(error).split())
    return keys, reasons
