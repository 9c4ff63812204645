"""Warnings from fits: caught where they arise, and raised once per model for the user.

``catch_warnings(record=True)`` swaps state that all threads share, so under threads it
would credit warnings to the wrong fit. One hook stays in place instead, and sorts the
warnings by the thread that raises them.
"""

import inspect
import re
import sys
import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from foldwise._fitting.outcome import Caught
from foldwise._utils.warnings import warn

_thread = threading.local()
_NUMBERS = re.compile(r"[-+]?\d[\d.,e+\- ]*")


class _Hook:
    def __init__(self, otherwise: Any) -> None:
        self._otherwise = otherwise

    def __call__(
        self, message: Any, category: type[Warning], *place: Any, **more: Any
    ) -> None:
        if (caught := getattr(_thread, "caught", None)) is None:
            self._otherwise(message, category, *place, **more)
            return
        bases = tuple(
            f"{base.__module__}:{base.__qualname__}" for base in category.__mro__
        )
        caught.append(Caught(bases, str(message)))


def _install_hook() -> None:
    if not isinstance(warnings.showwarning, _Hook):
        warnings.showwarning = _Hook(warnings.showwarning)
    # The user's filters come first. This one stops Python from hiding a second model's
    # warning because the first model raised it from the same line.
    warnings.simplefilter("always", append=True)


@contextmanager
def hooked() -> Iterator[None]:
    """Keep the hook in place for a whole run, and then remove it."""
    with warnings.catch_warnings():
        _install_hook()
        yield


@contextmanager
def collecting(caught: list[Caught]) -> Iterator[None]:
    """Append this thread's warnings to `caught` instead of showing them."""
    _install_hook()
    outer = getattr(_thread, "caught", None)
    _thread.caught = caught
    try:
        yield
    finally:
        _thread.caught = outer


def raise_once(
    name: str, by_split: Mapping[int, Iterable[Caught]], n_splits: int
) -> None:
    """Raise each of a model's warnings once, whatever the numbers in its text."""
    kinds: dict[Caught, tuple[Caught, set[int]]] = {}
    for split in sorted(by_split):
        for caught in by_split[split]:
            kind = Caught(caught.categories, _NUMBERS.sub("#", caught.text))
            kinds.setdefault(kind, (caught, set()))[1].add(split)
    for caught, splits in kinds.values():
        # The original text comes first, so that filters on the message still match.
        where = f"[model {name!r}, on {len(splits)} of {n_splits} splits]"
        warn(f"{caught.text.rstrip()} {where}", _category(caught.categories))


def _category(names: Iterable[str]) -> type[Warning]:
    """Return the nearest class that is loaded here and takes just a message."""
    for name in names:
        module, _, attribute = name.partition(":")
        found: Any = getattr(sys.modules.get(module), attribute, None)
        has_own_arguments = inspect.isfunction(found.__init__)
        if (
            isinstance(found, type)
            and issubclass(found, Warning)
            and not has_own_arguments
        ):
            return found
    return UserWarning
