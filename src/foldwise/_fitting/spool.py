"""Splits and scores per row, kept out of memory when they are large."""

import hashlib
import threading
from collections.abc import Hashable
from tempfile import SpooledTemporaryFile
from typing import NamedTuple, Self

import numpy as np

from foldwise._utils.typing import Ints

# More goes to a temporary file. Thirty splits of a million rows would take 120 MB.
_MOST_BYTES_IN_MEMORY = 2**22


class Spool:
    """Bytes that are written once and then read in any order, within a ``with``."""

    def __init__(self) -> None:
        self._places: dict[Hashable, tuple[int, int]] = {}
        self._lock = threading.Lock()  # joblib draws tasks from threads of its own.

    def __enter__(self) -> Self:
        self._file = SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY)
        return self

    def __exit__(self, *exception: object) -> None:
        self._file.close()

    def __setitem__(self, key: Hashable, content: bytes) -> None:
        with self._lock:
            self._places[key] = (self._file.seek(0, 2), len(content))
            self._file.write(content)

    def __contains__(self, key: Hashable) -> bool:
        return key in self._places

    def __getitem__(self, key: Hashable) -> bytes:
        offset, n_bytes = self._places[key]
        with self._lock:
            self._file.seek(offset)
            return self._file.read(n_bytes)


class PackedSplit(NamedTuple):
    """A split as bytes. joblib would keep a file for every array sent, to the end."""

    content: bytes
    dtype: str
    n_train: int

    def rows(self) -> tuple[Ints, Ints]:
        """Return the training and the test rows."""
        rows = np.frombuffer(self.content, self.dtype).astype(np.intp)
        return rows[: self.n_train], rows[self.n_train :]

    def test_rows(self) -> Ints:
        """Return the test rows alone."""
        return np.frombuffer(self.content, self.dtype)[self.n_train :].astype(np.intp)


class SplitStore:
    """The splits of a comparison, and a digest of each."""

    def __init__(self, spool: Spool, n_rows: int) -> None:
        self._spool, self._dtype = spool, np.min_scalar_type(n_rows).str
        self._n_train: list[int] = []
        self.digests: list[str] = []

    def __len__(self) -> int:
        return len(self.digests)

    def append(self, train: Ints, test: Ints) -> None:
        """Store one split. The order of its rows is kept, since fits depend on it."""
        packed = np.concatenate([train, test]).astype(self._dtype).tobytes()
        self._spool[len(self)] = packed
        self._n_train.append(len(train))
        self.digests.append(hashlib.sha256(b"%d:" % len(train) + packed).hexdigest())

    def __getitem__(self, split: int) -> PackedSplit:
        return PackedSplit(self._spool[split], self._dtype, self._n_train[split])
