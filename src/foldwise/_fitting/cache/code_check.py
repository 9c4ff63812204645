"""Proof that a worker runs the code that a cache key describes.

Workers import classes and functions by name, and joblib keeps its workers alive between
calls. After a module is edited and reloaded they still run the old code, whose scores
must not be stored under the new code's key.
"""

import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

from foldwise._fitting.cache.code_identity import describe_code, is_importable
from foldwise._fitting.fingerprint import UnkeyableError, fingerprint
from foldwise._score_table import library_versions

# Threads and forks have this value too, and rightly so: they have the same code.
_THIS_PROCESS = uuid.uuid4()


@dataclass(frozen=True)
class CodeCheck:
    """Code that travels by name, and its digest where the key was made."""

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
