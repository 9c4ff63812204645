"""Splits and scores per row, kept out of memory when they are large."""

import hashlib
import threading
import weakref
from collections.abc import Hashable
from contextlib import suppress
from tempfile import TemporaryFile
from typing import IO, NamedTuple

import numpy as np

from foldwise._utils.typing import Ints

# More goes to a temporary file. Thirty splits of a million rows would take 120 MB.
_MOST_BYTES_IN_MEMORY = 2**21


class Spool:
    """Bytes that are written once and then read in any order.

    The first megabytes stay in memory, and so does whatever the disk cannot take.
    """

    def __init__(self) -> None:
        self._entries: dict[Hashable, bytes | slice] = {}  # A slice is of the file.
        self._n_bytes = 0
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()  # joblib draws tasks from threads of its own.

    def __setitem__(self, key: Hashable, content: bytes) -> None:
        with self._lock:
            self._entries[key] = content
            self._n_bytes += len(content)
            if self._n_bytes > _MOST_BYTES_IN_MEMORY:
                with suppress(OSError):  # The temporary folder may be full or missing.
                    self._move_to_disk(key, content)

    def _move_to_disk(self, key: Hashable, content: bytes) -> None:
        if self._file is None:
            self._file = TemporaryFile(buffering=0)  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        start = self._file.seek(0, 2)
        if self._file.write(content) == len(content):
            self._entries[key] = slice(start, start + len(content))

    def __contains__(self, key: Hashable) -> bool:
        return key in self._entries

    def __getitem__(self, key: Hashable) -> bytes:
        if isinstance(entry := self._entries[key], bytes):
            return entry
        assert self._file is not None
        with self._lock:
            self._file.seek(entry.start)
            return self._file.read(entry.stop - entry.start)


class PackedSplit(NamedTuple):
    """A split as bytes. joblib would keep a file for every array sent, to the end."""

    content: bytes
    dtype: str
    n_train: int

    def rows(self) -> tuple[Ints, Ints]:
        """Return the training and the test rows."""
        rows = np.frombuffer(self.content, self.dtype).astype(np.intp)
        return rows[: self.n_train], rows[self.n_train :]


class SplitStore:
    """The splits of a comparison, and a digest of each."""

    def __init__(self, n_rows: int) -> None:
        self._spool, self._dtype = Spool(), np.min_scalar_type(n_rows).str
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

    def test_rows(self, split: int) -> Ints:
        """Return the rows that one split tests."""
        rows = np.frombuffer(self._spool[split], self._dtype)
        return rows[self._n_train[split] :].astype(np.intp)

    def __getitem__(self, split: int) -> PackedSplit:
        return PackedSplit(self._spool[split], self._dtype, self._n_train[split])
