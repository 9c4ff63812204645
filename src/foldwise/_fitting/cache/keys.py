"""A key for each model, from everything but the split that its scores depend on."""

import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from sklearn import get_config

from foldwise._fitting.cache.code_identity import describe_code, is_importable
from foldwise._fitting.data import Dataset
from foldwise._fitting.fingerprint import UnkeyableError, fingerprint
from foldwise._fitting.model import Model
from foldwise._records.score_table import library_versions
from foldwise._utils.estimators import whole_state

# This stands in the key for foldwise's version. Raise it when a release would store
# anything else for some model. All earlier entries then become misses.
EPOCH = 4


class Key(NamedTuple):
    """A digest, and the code that it covers."""

    digest: str
    code: list[Any]

    def check(self) -> "CodeCheck":
        """Return the means to prove that a worker has that code."""
        return CodeCheck.of(self.code)


class KeyMaker:
    """Makes the keys of models on one data set, whose parts it digests once each."""

    def __init__(self, data: Dataset) -> None:
        self._data = data
        self._environment = (library_versions() | {"foldwise": EPOCH}, get_config())
        self._digests: dict[int | str, str] = {}

    def key(self, model: Model) -> Key:
        """Return the model's key, or raise UnkeyableError."""
        code = []

        def describe(value: Any) -> Any:
            code.append(value)
            return describe_code(value)

        # Stored predictions serve any metric, so the metric is no part of their key.
        recipe, routes = [whole_state(model.estimator)], [model.fit_routes]
        if not model.is_scored_on_predictions:
            recipe += [model.scoring, list(model.scorers), model.scores_training_rows]
            routes.append(model.score_routes)
        metadata = [
            sorted((argument, self._digest(key)) for argument, key in some.items())
            for some in routes
        ]
        parts = (
            self._environment,
            (self._digest(model.features), metadata),
            tuple(recipe),
        )
        return Key(fingerprint(parts, describe), code)

    def _digest(self, source: int | str) -> str:
        """Return the digest of an X with y, or of some metadata."""
        if source not in self._digests:
            data = self._data
            is_metadata = isinstance(source, str)
            value = (
                data.metadata[str(source)]
                if is_metadata
                else (data.features[int(source)], data.y)
            )
            self._digests[source] = fingerprint(value, describe_code)
        return self._digests[source]


# Identifies this process. Threads and forks share the value, as they share the code.
_THIS_PROCESS = uuid.uuid4()


@dataclass(frozen=True)
class CodeCheck:
    """Proof that a worker runs the code that a key describes.

    Workers import classes and functions by name, and joblib keeps its workers alive
    between calls. After a module is edited and reloaded they still run the old code,
    whose scores must not be stored under the new code's key.
    """

    code: tuple[Any, ...]
    digest: str
    process: uuid.UUID

    @classmethod
    def of(cls, code: Iterable[Any]) -> Self:
        """Keep what a worker would import. The rest travels whole."""
        imported = tuple(
            c for c in code if is_importable(c) and c.__module__ != "__main__"
        )
        return cls(imported, _digest(imported), _THIS_PROCESS)

    def holds(self) -> bool:
        """Tell whether the names lead to the same code in this process."""
        try:
            return self.process == _THIS_PROCESS or _digest(self.code) == self.digest
        except UnkeyableError:
            return False


def _digest(code: tuple[Any, ...]) -> str:
    versions = library_versions()
    del versions["python"]  # A cluster often has another patch release.
    return fingerprint((versions, code), describe_code)
