"""Digests that are equal only for values that would behave the same.

Pickles will not do: they name functions instead of holding their code, and their bytes
depend on which equal strings happen to be one object and on the order of sets.
"""

import copyreg
import hashlib
from collections.abc import Callable, Iterator
from functools import cached_property
from types import (
    CodeType,
    FunctionType,
    MappingProxyType,
    MethodType,
    ModuleType,
    NoneType,
)
from typing import Any

import numpy as np
from scipy import sparse

_ATOMS = frozenset({NoneType, bool, int, float, complex, str, bytes})


class UnkeyableError(Exception):
    """Something in the value cannot be inspected, so sameness cannot be proved."""


def fingerprint(value: Any, describe_code: Callable[[Any], Any] = id) -> str:
    """Return a digest of the whole of `value`.

    `describe_code` turns a function, a class or another named object into a value that
    stands for it. The default, its identity, is valid within one process.
    """
    walker = _Walker(describe_code)
    try:
        walker.add(value)
    except UnkeyableError:
        raise
    except Exception as error:  # From a __reduce__ or __getstate__ of any class.
        raise UnkeyableError(str(error)) from error
    return walker.hash.hexdigest()


class _Walker:
    """Feeds all the parts of a value to a hash."""

    def __init__(self, describe_code: Callable[[Any], Any]) -> None:
        self.hash = hashlib.sha256()
        self._describe_code = describe_code
        self._depths: dict[int, int] = {}
        # Holding the objects keeps their ids from being reused.
        self._seen_code: dict[int, tuple[int, Any]] = {}

    def _write(self, text: str) -> None:
        self.hash.update(f"{len(text)}:{text}".encode())

    def add(self, value: Any) -> None:
        """Add a value."""
        if type(value) in _ATOMS:
            self._write(repr(value))
        elif isinstance(value, FunctionType | CodeType | ModuleType | type):
            self._add_code(value)
        elif id(value) in self._depths:
            self._write(f"<cycle {self._depths[id(value)]}>")
        else:
            self._depths[id(value)] = len(self._depths)
            self._add_contents(value)
            del self._depths[id(value)]

    def _add_code(self, value: Any) -> None:
        if id(value) in self._seen_code:
            self._write(f"<code {self._seen_code[id(value)][0]}>")
        else:
            self._seen_code[id(value)] = (len(self._seen_code), value)
            self._write("<code>")
            self.add(self._describe_code(value))

    def _add_contents(self, value: Any) -> None:
        kind = type(value)
        if kind in (list, tuple):
            self._write(f"<{kind.__name__} {len(value)}>")
            if _ATOMS.issuperset(map(type, value)):
                self._write(repr(value))
            else:
                for item in value:
                    self.add(item)
        elif kind in (dict, MappingProxyType):
            self._write("<dict>")
            self.add(list(value))
            self.add(list(value.values()))
        elif kind in (set, frozenset):
            self._write(f"<{kind.__name__}>")
            self.add(sorted(fingerprint(item, self._describe_code) for item in value))
        elif kind in (np.ndarray, np.memmap):
            self._add_array(value)
        elif isinstance(state := _state(value), str):
            self._add_code(value)
        else:
            self._write("<object>")
            self.add([kind, state])

    def _add_array(self, array: Any) -> None:
        # The memory order counts, because it changes how sums are rounded.
        self._write(f"<array {array.dtype!r} {array.shape} {array.flags.fnc}>")
        if array.dtype.hasobject or array.dtype.kind == "T":
            self.add(array.tolist())
        else:
            self.hash.update(
                array.ravel("F" if array.flags.fnc else "C").view(np.uint8)
            )


def _column(column: Any) -> object:
    """Return the parts of a pandas column."""
    dtype, values = column.dtype, getattr(column, "array", column)
    if isinstance(dtype, np.dtype):
        return (column.to_numpy(),)
    if hasattr(values, "sp_values"):
        return repr(dtype), len(values), values.sp_index.indices, values.sp_values
    if hasattr(dtype, "categories"):
        return repr(dtype), dtype.categories, values.codes
    plain = getattr(dtype, "numpy_dtype", None)
    if plain is not None and plain.kind in "biuf":
        filled = values.to_numpy(plain, na_value=plain.type(0))
        return repr(dtype), np.asarray(values.isna()), filled
    return repr(dtype), np.asarray(column.astype(object))


def _state(value: Any) -> object:
    """Return the parts of an object, or a string if it is known by its name alone."""
    # The pickles of sparse and pandas objects vary with what has been cached in them.
    if sparse.issparse(value) and value.format in ("csr", "csc"):
        return value.shape, value.data, value.indices, value.indptr
    if type(value).__module__.partition(".")[0] == "pandas" and hasattr(
        value, "to_numpy"
    ):
        return _pandas_state(value)
    if isinstance(value, property):
        return value.fget, value.fset, value.fdel
    if isinstance(value, cached_property):
        return (value.func,)
    if isinstance(value, staticmethod | classmethod | MethodType):
        return value.__func__, getattr(value, "__self__", None)
    reducer = copyreg.dispatch_table.get(type(value))
    parts = reducer(value) if reducer else value.__reduce_ex__(4)
    if isinstance(parts, str):
        return parts
    # The fourth and fifth parts iterate over the items of a container.
    return [
        list(part) if i > 2 and isinstance(part, Iterator) else part
        for i, part in enumerate(parts)
    ]


def _pandas_state(value: Any) -> object:
    if hasattr(value, "columns"):
        columns = [_column(column) for _, column in value.items()]
        return value.columns, value.index, value.attrs, columns
    if hasattr(value, "attrs"):
        return value.name, value.index, value.attrs, _column(value)
    if hasattr(value, "names"):
        return list(value.names), getattr(value, "freqstr", None), _column(value)
    return (str(value),) if np.ndim(value) == 0 else _column(value)
