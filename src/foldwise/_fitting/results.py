"""The outcome of each fit, with its warnings, in whatever order they arrive.

Warnings are caught where they arise, and raised once for each model.
``catch_warnings(record=True)`` swaps state that all threads share, so under threads it
would credit warnings to the wrong fit. One hook stays in place instead, and sorts the
warnings by the thread that raises them.
"""

import inspect
import math
import re
import sys
import threading
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from foldwise._fitting.data import Spool
from foldwise._records.score_table import Failure
from foldwise._scoring.closed_forms import basis_of
from foldwise._scoring.measurement import Measurement
from foldwise._scoring.stand_in import Outputs
from foldwise._utils.messages import warn
from foldwise._utils.typing import Floats, Ints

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
        category: Any = getattr(sys.modules.get(module), attribute, None)
        has_own_arguments = inspect.isfunction(category.__init__)
        if (
            isinstance(category, type)
            and issubclass(category, Warning)
            and not has_own_arguments
        ):
            return category
    return UserWarning


Failures = dict[str, dict[int, Failure]]  # By model and split.


class RowScores(NamedTuple):
    """Each test row's influence on a score.

    Unless `is_exact`, only the sum over each bucket of rows is meaningful. `bases` is
    each row's base, if that depends on the predictions, as it does for precision.
    """

    influence: Floats
    is_exact: bool
    bases: Ints | None = None

    @classmethod
    def of(cls, measurement: Measurement, buckets: Ints | None) -> Self | None:
        """Return the influences by a formula, by cells, by any `buckets`, or None."""
        if measurement.predicted and (influence := measurement.influence()) is not None:
            metric, y = measurement.predicted.metric, measurement.predicted.y
            is_by_prediction = basis_of(metric, y) == "predictions"
            return cls(
                influence, True, measurement.bases(y)[1] if is_by_prediction else None
            )
        # A metric's warnings about part of a test set do not concern the user.
        with collecting([]):
            if (influence := measurement.influence_of_cells()) is not None:
                return cls(influence, True)
            if buckets is None:
                return None
            return cls(measurement.influence_of_buckets(buckets), False)


class RowStore:
    """The scores per row of one metric, by model and split.

    `has_rows` and `is_exact` say which fits have them, and for which they are exact.
    """

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._spool = Spool()
        self.has_rows, self.is_exact = np.zeros((2, *shape), dtype=bool)

    def add(self, model: int, split: int, rows: RowScores) -> None:
        """Keep the scores per row of one fit."""
        self._spool[model, split] = rows.influence.tobytes()
        if rows.bases is not None:
            self._spool[model, split, "bases"] = rows.bases.astype("i4").tobytes()
        self.has_rows[model, split], self.is_exact[model, split] = True, rows.is_exact

    def influence(self, model: int, split: int) -> Floats:
        """Return the influence of each test row on a finite score."""
        return np.frombuffer(self._spool[model, split])

    def bases(self, model: int, split: int) -> Ints | None:
        """Return the base of each test row, if it was recorded."""
        key = model, split, "bases"
        return np.frombuffer(self._spool[key], "i4") if key in self._spool else None


@dataclass
class Outcome:
    """Scores or errors. An error is a value, so that it costs no other fit."""

    model: int
    split: int
    scores: dict[str, float] = field(default_factory=dict)
    fit_time: float = math.nan
    score_time: float = math.nan
    is_single: bool = False  # Whether a score came as float32.
    rows: dict[str, RowScores] = field(default_factory=dict)
    train_scores: dict[str, float] = field(default_factory=dict)
    outputs: Outputs | None = None
    warnings: list[Caught] = field(default_factory=list)  # Those of the fit.
    score_warnings: list[Caught] = field(default_factory=list)
    error: Failure | None = None
    metric_errors: dict[str, Failure] = field(default_factory=dict)
    ran_other_code: bool = False
    ran_alone: bool = False  # Whether it could not use its shared steps or ensemble.

    @property
    def succeeded(self) -> bool:
        """Whether every metric has a finite score."""
        return bool(self.scores) and all(map(math.isfinite, self.scores.values()))

    @property
    def is_storable(self) -> bool:
        """Whether the cache may keep it."""
        return self.succeeded and not self.ran_other_code


class FitResults:
    """The scores, times, errors and warnings so far, in arrays (models, splits)."""

    def __init__(
        self, names: Sequence[str], n_splits: int, keeps_outputs: bool = False
    ) -> None:
        self.names, self.keeps_outputs = tuple(names), keeps_outputs
        self.is_done = np.zeros((len(names), n_splits), dtype=bool)
        self.fit_times, self.score_times = self._blank(), self._blank()
        self.scores: dict[str, Floats] = {}
        self.train_scores: dict[str, Floats] = {}
        self.is_single = False
        self.rows: dict[str, RowStore] = defaultdict(
            partial(RowStore, self.is_done.shape)
        )
        self.outputs: dict[tuple[int, int], Outputs] = {}
        self._troubled: list[Outcome] = []
        self._warnings: list[dict[int, list[Caught]]] = [{} for _ in names]

    def _blank(self) -> Floats:
        return np.full(self.is_done.shape, np.nan)

    def scores_of(self, metric: str) -> Floats:
        """Return one metric's scores, with NaN where there is none yet."""
        return self.scores[metric] if metric in self.scores else self._blank()

    def add(self, outcome: Outcome) -> None:
        """Record one model's outcome on one split."""
        place = outcome.model, outcome.split
        self.is_done[place] = True
        self.fit_times[place] = outcome.fit_time
        self.score_times[place] = outcome.score_time
        self.is_single |= outcome.is_single
        for kept, new in (
            (self.scores, outcome.scores),
            (self.train_scores, outcome.train_scores),
        ):
            for metric, score in new.items():
                if metric not in kept:
                    kept[metric] = self._blank()
                kept[metric][place] = score
        while outcome.rows:
            metric, rows = outcome.rows.popitem()
            self.rows[metric].add(*place, rows)
        if self.keeps_outputs and outcome.outputs and outcome.outputs.by_method:
            self.outputs[place] = outcome.outputs
        outcome.outputs = None
        if caught := [*outcome.warnings, *outcome.score_warnings]:
            self._warnings[outcome.model][outcome.split] = caught
        if not outcome.succeeded:
            self._troubled.append(outcome)

    def raise_warnings(self, n_tried: Ints) -> None:
        """Raise each model's warnings from its first `n_tried` splits, once each."""
        raise_once(self.names, self._warnings, n_tried.tolist())

    def errors(self, metric: str) -> Failures:
        """Return the reason for each missing score, by model and split."""
        errors: Failures = {}
        for outcome in sorted(self._troubled, key=lambda o: (o.model, o.split)):
            if cause := outcome.metric_errors.get(metric, outcome.error):
                errors.setdefault(self.names[outcome.model], {})[outcome.split] = cause
        return errors
