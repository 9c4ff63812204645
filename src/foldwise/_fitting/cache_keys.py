"""A key for each model, from everything but the split that its fits depend on.

A library's code is known by its name and release. The user's own code is known by its
bytecode and by every value that it can reach, so that an edit changes the key.

The one value that is keyed in part is a module of the user's, and only where the code
provably does nothing with it but read attributes by name. Used in any other way, it has
no key. Neither has code that looks names up at run time.
"""

import builtins
import dis
import functools
import re
import sys
import sysconfig
import uuid
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import metadata, util
from pathlib import Path
from types import (
    CodeType,
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    ModuleType,
)
from typing import Any, Self

import numpy as np
from scipy import special
from sklearn import get_config

from foldwise._fitting.data import Dataset
from foldwise._fitting.estimators import whole_state
from foldwise._fitting.fingerprint import UnkeyableError, fingerprint
from foldwise._fitting.model import Model
from foldwise._records.score_table import library_versions

# Every cache key holds the versions of these already.
_ALWAYS_KEYED = frozenset({"foldwise", "joblib", "numpy", "scipy", "sklearn"})
_INSTALL_FOLDERS = frozenset({"site-packages", "dist-packages"})


def library_release(module_name: str) -> object | None:
    """Return what identifies a library's release, or None for the user's own code."""
    package = module_name.partition(".")[0]
    if package in _ALWAYS_KEYED or package in sys.builtin_module_names:
        return package
    if package in ("", "__main__") or (location := _location(package)) is None:
        return None
    if _INSTALL_FOLDERS.intersection(location.parts):
        return _installed_release(package)
    is_standard = package in sys.stdlib_module_names and location.is_relative_to(
        sysconfig.get_path("stdlib")
    )
    return package if is_standard else None


def _location(package: str) -> Path | None:
    if (module := sys.modules.get(package)) is not None:
        places = [getattr(module, "__file__", None), *getattr(module, "__path__", [])]
    elif (spec := util.find_spec(package)) is not None:
        places = [spec.origin, *(spec.submodule_search_locations or [])]
    else:
        places = []
    return next((Path(place) for place in places if place), None)


@cache
def _distributions() -> Mapping[str, list[str]]:
    return metadata.packages_distributions()


@cache
def _installed_release(package: str) -> object | None:
    releases = []
    for name in sorted(set(_distributions().get(package, []))):
        distribution = metadata.distribution(name)
        # A package from a folder or from git often changes without a new version.
        is_local = distribution.read_text("direct_url.json") is not None
        files = distribution.read_text("RECORD") if is_local else None
        releases.append((name, distribution.version, files))
    return releases or None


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
# These can look code up by a name that does not appear in the bytecode.
_LOOKUP_BUILTINS = frozenset({"__builtins__", "__import__", "eval", "exec", "globals"})
_LOOKUP_ATTRIBUTES = frozenset(
    {"__builtins__", "__globals__", "_getframe", "f_globals"}
)
_LOOKUP_MODULES = frozenset(
    {"builtins", "gc", "importlib", "inspect", "pkgutil", "pydoc", "runpy"}
)
_ATTRIBUTE_READS = frozenset({"LOAD_ATTR", "LOAD_METHOD"})
_VARIABLE_READS = frozenset(
    {
        "LOAD_GLOBAL",
        "LOAD_NAME",
        "LOAD_DEREF",
        "LOAD_CLASSDEREF",
        "LOAD_FROM_DICT_OR_DEREF",
    }
)
_NAME_IN_QUERY = re.compile(r"@([^\W\d]\w*)")  # As in pandas' query and eval.
_IS_DEFINED_AT_RUN_TIME = 1 << 9  # Py_TPFLAGS_HEAPTYPE


def describe_code(value: Any) -> object:
    """Return plain values that stand for a function, class, module or named object."""
    if isinstance(value, CodeType):
        return _bytecode(value)
    if _looks_names_up(value):
        raise UnkeyableError(f"{value.__name__} can reach code that cannot be followed")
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


def _looks_names_up(value: Any) -> bool:
    name = getattr(value, "__name__", "")
    if isinstance(value, ModuleType):
        return name.partition(".")[0] in _LOOKUP_MODULES
    if isinstance(value, FunctionType):
        return name in ("import_module", "__import__", "resolve_name", "getmodule")
    return name in _LOOKUP_BUILTINS and vars(builtins).get(name) is value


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


def _named_object(value: Any) -> object:
    """Describe what pickle knows by name: a ufunc, a builtin, a cached function."""
    if hasattr(value, "__wrapped__"):
        return type(value), value.__wrapped__
    name = getattr(value, "__name__", None) or repr(value)
    # A ufunc may not know its module, and NumPy and SciPy use some of the same names.
    homes = (m.__name__ for m in (np, special, builtins) if vars(m).get(name) is value)
    module = getattr(value, "__module__", None) or next(homes, "")
    return module, name, _release_of(module, value)


def _class(cls: type) -> object:
    attributes = {
        name: value
        for name, value in sorted(vars(cls).items())
        if name not in _INERT_CLASS_ATTRIBUTES
        and not isinstance(value, GetSetDescriptorType | MemberDescriptorType)
    }
    return cls.__qualname__, type(cls), cls.__bases__, attributes


def _bytecode(code: CodeType) -> object:
    """Leave out the file and the line numbers, so that moving code changes nothing."""
    names = code.co_names, code.co_varnames, code.co_freevars
    counts = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount
    signature = (*counts, code.co_flags)
    return code.co_code, code.co_consts, *names, code.co_exceptiontable, signature


def _function(function: FunctionType) -> object:
    # A decorator may copy __module__, but the globals show whose code this is.
    release = library_release(function.__globals__.get("__name__", ""))
    if (
        release
        and library_release(function.__module__ or "")
        and is_importable(function)
    ):
        return function.__module__, function.__qualname__, release

    code = function.__code__
    instructions = list(_instructions(code))
    names = sorted({step.argval for step in instructions if step.opcode in dis.hasname})

    def keyed(name: str, value: Any) -> object:
        is_followed = _is_only_read_from(value, name, instructions)
        return _used_part(value, names) if is_followed else value

    cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
    enclosed = [keyed(name, cell.cell_contents) for name, cell in cells]
    outside = release
    if not release:
        read = _globals_read(function, instructions)
        values = {name: keyed(name, value) for name, value in read}
        outside = values, list(_imported_releases(function, instructions))
    defaults = function.__defaults__, function.__kwdefaults__
    return code, *defaults, vars(function), enclosed, outside


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from (s for s in dis.get_instructions(code) if s.opname != "EXTENDED_ARG")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _globals_read(
    function: FunctionType, instructions: list[dis.Instruction]
) -> Iterator[tuple[str, Any]]:
    """Yield the globals that the function reads, if they can all be named."""
    namespace = function.__globals__
    attributes = {
        step.argval for step in instructions if step.opname in _ATTRIBUTE_READS
    }
    for step in instructions:
        name = step.argval
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            is_sys = namespace.get(name) is sys and "modules" in attributes
            if is_sys or name in _LOOKUP_BUILTINS:
                raise UnkeyableError(
                    f"{function.__qualname__} looks names up by {name}"
                )
            if name in namespace:
                yield name, namespace[name]
        elif step.opname in _ATTRIBUTE_READS and name in _LOOKUP_ATTRIBUTES:
            raise UnkeyableError(f"{function.__qualname__} looks names up by {name}")
        elif isinstance(name, str) and attributes & {"query", "eval"}:
            mentioned = _NAME_IN_QUERY.findall(name)
            yield from ((f"@{n}", namespace[n]) for n in mentioned if n in namespace)


def _imported_releases(
    function: FunctionType, instructions: list[dis.Instruction]
) -> Iterator[object]:
    """Yield the releases of the libraries that the function imports in its body."""
    for position, step in enumerate(instructions):
        if step.opname == "IMPORT_NAME":
            is_relative = instructions[position - 2].argval != 0
            release = None if is_relative else library_release(step.argval)
            is_lookup = step.argval.partition(".")[0] in _LOOKUP_MODULES or (
                step.argval == "sys"
                and any(s.argval == "modules" for s in instructions)
            )
            if release is None or is_lookup:
                what = step.argval if is_lookup else "your own code"
                raise UnkeyableError(
                    f"{function.__qualname__} imports {what} in its body"
                )
            yield release


def _is_own_module(value: Any) -> bool:
    return isinstance(value, ModuleType) and not library_release(value.__name__)


def _is_only_read_from(
    value: Any, name: str, instructions: list[dis.Instruction]
) -> bool:
    """Tell whether code uses a user's module only as ``module.attribute``."""
    uses = [
        position
        for position, step in enumerate(instructions)
        if step.opname in _VARIABLE_READS and step.argval == name
    ]
    for position in uses:
        reached = value
        while _is_own_module(reached):
            position += 1
            step = instructions[position]
            is_plain = type(reached) is ModuleType and step.opname in _ATTRIBUTE_READS
            if not (is_plain and step.argval in vars(reached)):
                return False
            reached = vars(reached)[step.argval]
    return not name.startswith("@")


def _used_part(value: Any, names: list[str], parents: tuple[Any, ...] = ()) -> object:
    """Replace one of the user's modules with the attributes that the code mentions."""
    if not _is_own_module(value):
        return value
    if value in parents:
        return value.__name__
    return {
        name: _used_part(vars(value)[name], names, (*parents, value))
        for name in names
        if name in vars(value)
    }


# This stands in the key for foldwise's version. Raise it when a release would store
# anything else for some model. All earlier entries then become misses.
EPOCH = 4


# Identifies this process. Threads and forks share the value, as they share the code.
_THIS_PROCESS = uuid.uuid4()


@dataclass(frozen=True)
class CodeCheck:
    """Proof that a worker runs the code that a key describes.

    Workers import classes and functions by name, and joblib keeps its workers alive
    between calls. After a module is edited and reloaded they still run the old code,
    whose scores must not be stored under the new code's key.
    """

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


class KeyMaker:
    """Makes the keys of models on one data set, whose parts it digests once each."""

    def __init__(self, data: Dataset) -> None:
        self._data = data
        self._environment = (library_versions() | {"foldwise": EPOCH}, get_config())
        self._digests: dict[int | str, str] = {}

    def key(self, model: Model) -> tuple[str, CodeCheck]:
        """Return the model's key and a check of its code, or raise UnkeyableError."""
        code = []

        def describe(value: Any) -> object:
            code.append(value)
            return describe_code(value)

        # Stored predictions serve any metric, so the metric is no part of their key.
        recipe, routes = [whole_state(model.estimator)], [model.fit_routes]
        if not model.is_scored_on_predictions:
            recipe += [model.scoring, list(model.scorers), model.scores_training_rows]
            routes.append(model.score_routes)
        metadata = [
            sorted((argument, self._digest(key)) for argument, key in some.items())
            for some in routes
        ]
        of_data = self._digest(model.features), metadata
        parts = self._environment, of_data, tuple(recipe)
        return fingerprint(parts, describe), CodeCheck.of(code)

    def _digest(self, source: int | str) -> str:
        """Return the digest of an X with y, or of some metadata."""
        if source not in self._digests:
            if isinstance(source, str):
                value = self._data.metadata[source]
            else:
                value = self._data.features[source], self._data.y
            self._digests[source] = fingerprint(value, describe_code)
        return self._digests[source]


def _digest(code: tuple[Any, ...]) -> str:
    versions = library_versions()
    del versions["python"]  # A cluster often has another patch release.
    return fingerprint((versions, code), describe_code)
