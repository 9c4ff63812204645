"""Immutable results whose pickles survive the addition of fields."""

from dataclasses import MISSING, fields
from typing import Any

import numpy as np

from foldwise._utils.immutable import read_only


class Record:
    """The base of a public frozen dataclass. It pickles by field name."""

    __slots__ = ()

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
            object.__setattr__(self, field.name, value)
