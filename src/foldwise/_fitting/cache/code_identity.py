"""What stands for a function or a class in a cache key, from one process to the next.

A library's code is known by its name and release. The user's own code is known by its
bytecode and by every value that it can reach, so that an edit changes the key.
"""

import builtins
import dis
import functools
import sys
from collections.abc import Iterator
from types import (
    CodeType,
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    ModuleType,
)
from typing import Any

import numpy as np
from scipy import special

from foldwise._fitting.cache.libraries import library_release
from foldwise._fitting.fingerprint import UnkeyableError

# Bookkeeping that does not affect behaviour, and varies or cannot be inspected.
_INERT_CLASS_ATTRIBUTES = frozenset(
    {
        "__annotate_func__",
        "__annotations__",
        "__annotations_cache__",
        "__dataclass_fields__",
        "__dataclass_params__",
        "__doc__",
        "__firstlineno__",
        "__orig_bases__",
        "__parameters__",
        "__slotnames__",
        "__static_attributes__",
        "__type_params__",
        "_abc_impl",
    }
)
_IS_DEFINED_AT_RUN_TIME = 1 << 9  # Py_TPFLAGS_HEAPTYPE


def describe_code(value: Any) -> Any:
    """Return plain values that stand for a function, class, module or named object."""
    if isinstance(value, CodeType):
        return _bytecode(value)
    if isinstance(value, ModuleType):
        return value.__name__, _release_of(value.__name__, value)
    if isinstance(value, type):
        is_builtin = not value.__flags__ & _IS_DEFINED_AT_RUN_TIME
        release = library_release(value.__module__)
        if release and (is_builtin or is_importable(value)):
            return value.__module__, value.__qualname__, release
        return _class(value)
    if isinstance(value, FunctionType):
        return _function(value)
    return _named_object(value)


def _release_of(module_name: str, value: object) -> object:
    if (release := library_release(module_name)) is None:
        raise UnkeyableError(f"the code behind {value!r} cannot be followed")
    return release


def is_importable(value: Any) -> bool:
    """Tell whether a module and a name lead to this very object."""
    try:
        module = sys.modules[value.__module__]
        return functools.reduce(getattr, value.__qualname__.split("."), module) is value
    except (AttributeError, KeyError):
        return False


def _named_object(value: Any) -> Any:
    """Describe what pickle knows by name: a ufunc, a builtin, a cached function."""
    if hasattr(value, "__wrapped__"):
        return type(value), value.__wrapped__
    name = getattr(value, "__name__", None) or repr(value)
    # A ufunc may not know its module, and NumPy and SciPy use some of the same names.
    homes = (m.__name__ for m in (np, special, builtins) if vars(m).get(name) is value)
    module = getattr(value, "__module__", None) or next(homes, "")
    return module, name, _release_of(module, value)


def _class(cls: type) -> Any:
    attributes = {
        name: value
        for name, value in sorted(vars(cls).items())
        if name not in _INERT_CLASS_ATTRIBUTES
        and not isinstance(value, GetSetDescriptorType | MemberDescriptorType)
    }
    return cls.__qualname__, type(cls), cls.__bases__, attributes


def _bytecode(code: CodeType) -> Any:
    """Leave out the file and the line numbers, so that moving code changes nothing."""
    return (
        code.co_code,
        code.co_consts,
        code.co_names,
        code.co_varnames,
        code.co_freevars,
        code.co_exceptiontable,
        (
            code.co_argcount,
            code.co_posonlyargcount,
            code.co_kwonlyargcount,
            code.co_flags,
        ),
    )


def _function(function: FunctionType) -> Any:
    # A decorator may copy __module__, but the globals show whose code this is.
    release = library_release(function.__globals__.get("__name__", ""))
    if (
        release
        and library_release(function.__module__ or "")
        and is_importable(function)
    ):
        return function.__module__, function.__qualname__, release

    instructions = list(_instructions(function.__code__))
    names = sorted({step.argval for step in instructions if step.opcode in dis.hasname})
    enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    return (
        function.__code__,
        function.__defaults__,
        function.__kwdefaults__,
        vars(function),
        [_used_part(value, names) for value in enclosed],
        release or _outside_values(function, instructions, names),
    )


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _outside_values(
    function: FunctionType, instructions: list[dis.Instruction], names: list[str]
) -> Any:
    """Return the globals that the function reads and the libraries that it imports."""
    read, imported = {}, []
    for step in instructions:
        if (
            step.opname in ("LOAD_GLOBAL", "LOAD_NAME")
            and step.argval in function.__globals__
        ):
            read[step.argval] = _used_part(function.__globals__[step.argval], names)
        elif step.opname == "IMPORT_NAME":
            if (release := library_release(step.argval)) is None:
                raise UnkeyableError(
                    f"{function.__qualname__} imports your own code in its body"
                )
            imported.append(release)
    return read, imported


def _used_part(value: Any, names: list[str], parents: tuple[Any, ...] = ()) -> Any:
    """Replace one of the user's modules with the attributes that the code mentions."""
    if not isinstance(value, ModuleType) or library_release(value.__name__):
        return value
    if value in parents:
        return value.__name__
    return {
        name: _used_part(vars(value)[name], names, (*parents, value))
        for name in names
        if name in vars(value)
    }
