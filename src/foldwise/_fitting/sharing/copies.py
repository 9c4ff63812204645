"""Copies that behave exactly like the original, where such a copy can be made."""

import gc
import io
import pickle
from collections.abc import Callable, Iterable
from itertools import product
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

import numpy as np

_HOLD_NO_STATE = (str, bytes, int, float, np.generic, np.dtype, type(None))
_CODE = (type, ModuleType, FunctionType, BuiltinFunctionType)


class Unshareable(BaseException):
    """Sharing might change this model's scores, so it must run alone.

    It is no Exception, or a scorer would report it as the model's failure.
    """


def private_copy(value: Any, make_copy: Callable[[Any], Any] | None = None) -> Any:
    """Copy deeply and keep the memory layout, on which the rounding of sums depends."""
    try:
        return (make_copy or _faithful_copy)(value)
    except Exception as error:
        raise Unshareable from error


def _faithful_copy(value: Any) -> Any:
    if _is_plain_array(value) and value.flags.forc and value.flags.writeable:
        return value.copy(order="K")
    buffers: list[pickle.PickleBuffer] = []
    stream = io.BytesIO()
    _LayoutPickler(stream, protocol=5, buffer_callback=buffers.append).dump(value)
    copies = [bytearray(buffer.raw()) for buffer in buffers]
    return pickle.loads(stream.getvalue(), buffers=copies)


def _is_plain_array(value: Any) -> bool:
    return type(value) is np.ndarray and not value.dtype.hasobject


class _LayoutPickler(pickle.Pickler):
    """Rebuilds a strided view as the same view of a copy of its base."""

    def reducer_override(self, value: Any) -> Any:
        if not _is_plain_array(value) or value.flags.forc:
            return NotImplemented
        base = value.base
        if not (_is_plain_array(base) and base.flags.forc):
            raise ValueError("the layout of this array cannot be reproduced")
        offset = value.ctypes.data - base.ctypes.data
        memory = base.ravel(order="K")
        return np.ndarray, (value.shape, value.dtype, memory, offset, value.strides)


class Contents:
    """The arrays and other changeable objects that some values lead to."""

    def __init__(self, values: Iterable[Any]) -> None:
        self.arrays: list[Any] = []
        self._objects: dict[int, Any] = {}
        found = list(values)
        while found:
            kinds = {kind for kind in set(map(type, found)) if _may_be_written(kind)}
            new = {
                id(v): v
                for v in found
                if type(v) in kinds and id(v) not in self._objects
            }
            self._objects |= new
            self.arrays += [v for v in new.values() if isinstance(v, np.ndarray)]
            found = gc.get_referents(*new.values())

    def overlap(self, value: Any) -> bool:
        """Tell whether writing to `value` could change any of these contents."""
        pairs = product(self.arrays, Contents([value]).arrays)
        return id(value) in self._objects or any(np.may_share_memory(*p) for p in pairs)


def _may_be_written(kind: type) -> bool:
    # Frames share their labels freely, since an Index cannot be changed.
    is_labels = kind.__module__.startswith("pandas") and kind.__name__.endswith("Index")
    return not (is_labels or issubclass(kind, _HOLD_NO_STATE + _CODE))
