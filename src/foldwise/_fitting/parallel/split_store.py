"""The indices of all splits, kept out of memory when they are large."""

import hashlib
import threading
from tempfile import SpooledTemporaryFile
from typing import Self

import numpy as np

from foldwise._utils.typing import Ints

# Thirty splits of a million rows take as much room as twenty columns of the data.
_MOST_BYTES_IN_MEMORY = 2**24


class SplitStore:
    """Splits that are written once and then read in any order."""

    def __init__(self, n_rows: int) -> None:
        self._dtype = np.min_scalar_type(n_rows)
        self._places: list[tuple[int, int, int]] = []
        self._lock = threading.Lock()  # joblib draws tasks from threads of its own.
        self.digests: list[str] = []

    def __enter__(self) -> Self:
        self._file = SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY)
        return self

    def __exit__(self, *exception: object) -> None:
        self._file.close()

    def __len__(self) -> int:
        return len(self._places)

    def append(self, train: Ints, test: Ints) -> None:
        """Store one split. The order of its rows is kept, since fits depend on it."""
        packed = np.concatenate([train, test]).astype(self._dtype).tobytes()
        self._places.append((self._file.tell(), len(packed), len(train)))
        self._file.write(packed)
        self.digests.append(hashlib.sha256(b"%d:" % len(train) + packed).hexdigest())

    def __getitem__(self, split: int) -> tuple[Ints, Ints]:
        offset, n_bytes, n_train = self._places[split]
        with self._lock:
            self._file.seek(offset)
            packed = self._file.read(n_bytes)
        rows = np.frombuffer(packed, self._dtype).astype(np.intp)
        return rows[:n_train], rows[n_train:]
