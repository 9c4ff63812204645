"""The data and the splits of a comparison, and the slices that each fit gets."""

import hashlib
import sys
import threading
import weakref
from collections.abc import Collection, Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from tempfile import TemporaryFile
from typing import IO, Any, Literal, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.utils import indexable

from foldwise._fitting.estimators import sklearn_is_at_least
from foldwise._records.arguments import PerModel, features_by_model, values_by_model
from foldwise._utils.arrays import complete_rows, take_rows
from foldwise._utils.checks import check_rows, count_rows
from foldwise._utils.typing import Array, Data, Ints

Part = Literal["train", "test"]


# From 1.10, cross_validate takes these for a validation set, however long they are.
NEVER_SLICED = (
    {"X_val", "y_val", "sample_weight_val"} if sklearn_is_at_least(1, 10) else set()
)


class Share(NamedTuple):
    """One model's part of a Dataset: its X, and the key of each of its params."""

    features: int
    sources: Mapping[str, str]


class Request(NamedTuple):
    """What each fit is to give besides its scores.

    Attributes
    ----------
    buckets
        Each row's bucket. With these, fits return scores per row where that is cheap.
    bucketed
        Which other metrics are scored again without each bucket, which is slow. With
        "all", a failure to do so is an error.
    predicts_all
        Whether to call the prediction methods that no metric reads.
    returns_outputs
        Whether the predictions are kept or cached.
    is_pooled
        Whether the metrics are computed later, on the predictions of all the splits.
    classes
        Those of the whole target, if some model is a classifier.
    raises
        Whether the first error of a fit ends the comparison.
    """

    buckets: Ints | None = None
    bucketed: Literal["none", "of predictions", "all"] = "none"
    predicts_all: bool = False
    returns_outputs: bool = False
    is_pooled: bool = False
    classes: Array | None = None
    raises: bool = False


@dataclass(frozen=True, eq=False)
class Dataset:
    """Each distinct X, y, and each distinct value that fits and scorers may ask for."""

    features: tuple[Any, ...]
    y: Data
    metadata: Mapping[str, Any]
    n_rows: int
    request: Request = field(default_factory=Request)

    @classmethod
    def checked(
        cls, names: Collection[str], X: Data, y: Data, groups: Data, params: Any
    ) -> tuple[Self, dict[str, Share]]:
        """Make the data indexable, and say which of it each model gets."""
        own_X = features_by_model(X, names)
        distinct = {id(value): value for value in own_X.values()}
        positions = {key: position for position, key in enumerate(distinct)}
        metadata: dict[str, Any] = {} if groups is None else {"groups": groups}
        shares = {
            name: Share(positions[id(own_X[name])], _register(given, metadata))
            for name, given in values_by_model("params", params, names).items()
        }
        n_rows = check_rows(next(iter(distinct.values())), y, metadata.get("groups"))
        if hasattr(y, "chunks"):  # NumPy would give Arrow's nulls a class.
            complete_rows("y", y)
        for key, value in metadata.items():
            if count_rows(value) == n_rows:
                (metadata[key],) = indexable(value)
        *features, y = indexable(*distinct.values(), y)
        return cls(tuple(features), y, metadata, n_rows), shares

    @property
    def X(self) -> Data:
        """The first X, which stands for all in making the splits."""
        return self.features[0]

    @property
    def groups(self) -> Data:
        """The group of each row, or None."""
        return self.metadata.get("groups")

    def __sizeof__(self) -> int:
        # Dask sends an argument to the cluster once, and not with each task, only if
        # it reports more than a kilobyte. Containers do not count their contents.
        return max(sys.getsizeof(self.X), 8 * self.n_rows, 2**12)


def _register(params: Any, metadata: dict[str, Any]) -> dict[str, str]:
    """Add one model's params to `metadata`, and return the key that each has there."""
    if not isinstance(params, Mapping | None) or any(
        isinstance(value, PerModel) for value in (params or {}).values()
    ):
        raise TypeError(
            "params must be a dict, such as {'sample_weight': weights}, or a PerModel "
            f"of such dicts; got {type(params).__name__}."
        )
    sources = {}
    for name, value in (params or {}).items():
        if value is None:
            continue
        key = name
        if name == "groups":
            known = metadata.setdefault(key, value)
            if known is not value and not np.array_equal(known, value):
                raise ValueError(
                    "groups and params['groups'] differ. Pass groups only."
                )
        else:
            while metadata.setdefault(key, value) is not value:
                key += "'"
        sources[name] = key
    return sources


class Fold:
    """One split of the data. Every slice is new, so a model may change it in place."""

    def __init__(self, data: Dataset, train: Ints, test: Ints) -> None:
        self._data, self.request = data, data.request
        self._rows = {"train": train, "test": test}

    def X(self, part: Part, features: int, pairwise: bool) -> Data:
        """Return the rows of X; for a precomputed kernel, the training columns too."""
        X = self._data.features[features]
        if not pairwise:
            return self._slice(X, part)
        matrix = X if sparse.issparse(X) else np.asarray(X)
        return matrix[np.ix_(self._rows[part], self._rows["train"])]

    def y(self, part: Part) -> Data:
        """Return the target of these rows, or None if there is no y."""
        return None if self._data.y is None else self._slice(self._data.y, part)

    @property
    def buckets(self) -> Ints | None:
        """The bucket of each test row, if scores per row are wanted."""
        buckets = self.request.buckets
        return None if buckets is None else buckets[self._rows["test"]]

    def params(self, part: Part, routes: Mapping[str, str]) -> dict[str, Any]:
        """Return keyword arguments, sliced where the metadata has an entry per row."""
        values = {
            argument: self._data.metadata[key] for argument, key in routes.items()
        }
        return {
            argument: self._slice(value, part)
            if count_rows(value) == self._data.n_rows and argument not in NEVER_SLICED
            else value
            for argument, value in values.items()
        }

    def _slice(self, values: Any, part: Part) -> Data:
        return take_rows(values, self._rows[part])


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
