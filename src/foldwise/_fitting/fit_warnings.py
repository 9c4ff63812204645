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
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from foldwise._utils.notes import warn

_NUMBERS = re.compile(r"[-+]?\d[\d.,e+\- ]*")


class Caught(NamedTuple):
    """A warning, with its class and base classes as "module:name".

    `is_own` is False if the warning came from a nested thread while several fits ran,
    so that it is unknown which fit raised it.
    """

    categories: tuple[str, ...]
    text: str
    is_own: bool = True


# Where each thread that is now fitting keeps its warnings.
_collectors: dict[int, list[Caught]] = {}


class _Hook:
    def __init__(self, otherwise: Any) -> None:
        self._otherwise = otherwise

    def __call__(
        self, message: Any, category: type[Warning], *place: Any, **more: Any
    ) -> None:
        collectors, is_own = _collectors.copy(), True
        caught = collectors.get(threading.get_ident())
        is_main = threading.current_thread() is threading.main_thread()
        if caught is None and collectors and not is_main:
            # A fit started this thread, and Python does not record which.
            caught, is_own = next(iter(collectors.values())), len(collectors) == 1
        if caught is None:
            self._otherwise(message, category, *place, **more)
            return
        bases = tuple(
            f"{base.__module__}:{base.__qualname__}" for base in category.__mro__
        )
        caught.append(Caught(bases, str(message), is_own))


def install_hook() -> None:
    """Send the warnings of fits to their collectors, and any others on their way."""
    if not isinstance(warnings.showwarning, _Hook):
        warnings.showwarning = _Hook(warnings.showwarning)


@contextmanager
def hooked() -> Iterator[None]:
    """Keep the hook in place for all the fits, and then remove it."""
    with warnings.catch_warnings():
        install_hook()
        _show_repeats()
        yield


def _show_repeats() -> None:
    # The user's filters come first. This one stops Python from hiding a second model's
    # warning because the first model raised it from the same line.
    warnings.simplefilter("always", append=True)


@contextmanager
def collecting(caught: list[Caught]) -> Iterator[None]:
    """Append this thread's warnings to `caught` instead of showing them."""
    install_hook()
    _show_repeats()
    thread = threading.get_ident()
    outer = _collectors.get(thread)
    _collectors[thread] = caught
    try:
        yield
    finally:
        if outer is None:
            del _collectors[thread]
        else:
            _collectors[thread] = outer


def raise_once(
    names: Sequence[str],
    by_model: Sequence[Mapping[int, Iterable[Caught]]],
    n_splits: Sequence[int],
) -> None:
    """Raise each of each model's warnings once, whatever the numbers in its text."""
    kinds: dict[tuple[int | None, Caught], tuple[Caught, set[int]]] = {}
    for model, by_split in enumerate(by_model):
        for split in sorted(s for s in by_split if s < n_splits[model]):
            for caught in by_split[split]:
                kind = Caught(caught.categories, _NUMBERS.sub("#", caught.text))
                key = model if caught.is_own else None, kind
                kinds.setdefault(key, (caught, set()))[1].add(split)
    for (owner, _), (caught, splits) in kinds.items():
        where = (
            "in a thread that one of the models started"
            if owner is None
            else f"model {names[owner]!r}, on {len(splits)} of {n_splits[owner]} splits"
        )
        # The original text comes first, so that filters on the message still match.
        warn(f"{caught.text.rstrip()} [{where}]", _category(caught.categories))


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
