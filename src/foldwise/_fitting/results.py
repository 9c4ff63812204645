"""The outcome of one fit, and all the outcomes, in whatever order they arrive."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from foldwise._fitting import fit_warnings
from foldwise._fitting.fit_warnings import Caught
from foldwise._fitting.rows import RowScores, RowStore
from foldwise._fitting.spool import Spool
from foldwise._records.score_table import Failure
from foldwise._scoring.stand_in import Outputs
from foldwise._utils.typing import Floats, Ints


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
    ran_alone: bool = False  # Whether it could not use its shared steps.
    # For scheduling: the seconds spent on this model alone, and on its shared steps.
    own_seconds: float = 0.0
    shared_seconds: float = 0.0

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
        self, names: Sequence[str], n_splits: int, spool: Spool, keeps_outputs: bool
    ) -> None:
        self.names, self.keeps_outputs = tuple(names), keeps_outputs
        self.is_done = np.zeros((len(names), n_splits), dtype=bool)
        self.has_succeeded = np.zeros(len(names), dtype=bool)
        self.fit_times, self.score_times = self.blank(), self.blank()
        self.scores: dict[str, Floats] = {}
        self.train_scores: dict[str, Floats] = {}
        self.is_single = False
        self.rows: dict[str, RowStore] = defaultdict(
            partial(RowStore, spool, self.is_done.shape)
        )
        self.outputs: dict[tuple[int, int], Outputs] = {}
        self._troubled: list[Outcome] = []
        self._warnings: list[dict[int, list[Caught]]] = [{} for _ in names]

    def blank(self) -> Floats:
        """Return an array with NaN for every fit."""
        return np.full(self.is_done.shape, np.nan)

    def add(self, outcome: Outcome) -> None:
        """Record one model's outcome on one split."""
        place = outcome.model, outcome.split
        self.is_done[place] = True
        self.fit_times[place], self.score_times[place] = (
            outcome.fit_time,
            outcome.score_time,
        )
        self.is_single |= outcome.is_single
        for kept, new in (
            (self.scores, outcome.scores),
            (self.train_scores, outcome.train_scores),
        ):
            for metric, score in new.items():
                if metric not in kept:
                    kept[metric] = self.blank()
                kept[metric][place] = score
        while outcome.rows:
            metric, rows = outcome.rows.popitem()
            self.rows[metric].add(*place, rows)
        if self.keeps_outputs and outcome.outputs and outcome.outputs.by_method:
            self.outputs[place] = outcome.outputs
        outcome.outputs = None
        if caught := [*outcome.warnings, *outcome.score_warnings]:
            self._warnings[outcome.model][outcome.split] = caught
        if outcome.succeeded:
            self.has_succeeded[outcome.model] = True
        else:
            self._troubled.append(outcome)

    def raise_warnings(self, n_tried: Ints) -> None:
        """Raise each model's warnings from its first `n_tried` splits, once each."""
        fit_warnings.raise_once(self.names, self._warnings, n_tried.tolist())

    def errors(self, metric: str) -> dict[str, dict[int, Failure]]:
        """Return the reason for each missing score, by model and split."""
        errors: dict[str, dict[int, Failure]] = {}
        for outcome in sorted(self._troubled, key=lambda o: (o.model, o.split)):
            if cause := outcome.metric_errors.get(metric, outcome.error):
                errors.setdefault(self.names[outcome.model], {})[outcome.split] = cause
        return errors
