"""Read-only arrays, dicts and records for result objects."""

import copy
import pickle
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, fields
from typing import Any, NoReturn, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

K = TypeVar("K")
V = TypeVar("V")
Scalar = TypeVar("Scalar", bound=np.generic)


def read_only(array: NDArray[Scalar]) -> NDArray[Scalar]:
    """Lock an array that nobody else holds, and return it."""
    array.flags.writeable = False
    return array


class Immutable:
    """The base of a class that sets its attributes with ``object.__setattr__``."""

    __slots__ = ()

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"A {type(self).__name__} is immutable.")

    def __deepcopy__(self, memo: object) -> Self:
        return self


class FrozenDict(dict[K, V]):
    """A dict that refuses changes. It pickles as a plain dict."""

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("This mapping is read-only. Take a copy with dict(...).")

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return type(self)(copy.deepcopy(dict(self), memo))


class Parameters(FrozenDict[str, Any]):
    """A candidate's parameters. One that does not pickle, such as a lambda, is text."""

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (picklable(self),)

    def __deepcopy__(self, memo: object) -> Self:
        return self


def picklable(params: Mapping[str, Any]) -> dict[str, Any]:
    """Return the parameters, with the repr in place of each that does not pickle."""
    kept = dict(params)
    for key, value in params.items():
        try:
            pickle.dumps(value)
        except Exception:  # From the __reduce__ of any class.
            kept[key] = repr(value)
    return kept


class Record:
    """The base of a public frozen dataclass. It pickles by field name."""

    __slots__ = ()

    def __repr__(self: Any) -> str:
        shown = (
            f"{name}={float(f'{value:.4g}') if isinstance(value, float) else value!r}"
            for name, value in self.__getstate__().items()
        )
        return f"{type(self).__name__}({', '.join(shown)})"

    def __getstate__(self: Any) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __setstate__(self: Any, state: dict[str, Any] | list[Any]) -> None:
        if isinstance(state, list):  # From 0.1.0. New fields only ever come last.
            state = dict(
                zip((field.name for field in fields(self)), state, strict=False)
            )
        for field in fields(self):
            is_new = field.name not in state and field.default is not MISSING
            value = field.default if is_new else state[field.name]
            if isinstance(value, np.ndarray):
                read_only(value)
            if type(value) is dict:
                value = FrozenDict(value)
            object.__setattr__(self, field.name, value)


def columns_of(kind: Any, records: Sequence[object]) -> dict[str, list[Any]]:
    """Return a column for each field of a kind of record."""
    return {f.name: [getattr(each, f.name) for each in records] for f in fields(kind)}
