"""Outcomes, in whatever order they arrive, gathered into a ScoreTable."""

from collections.abc import Sequence

import numpy as np

from foldwise._fitting import fit_warnings
from foldwise._fitting.outcome import Caught, Outcome
from foldwise._score_table import Design, ScoreTable
from foldwise._utils.typing import Floats


class FitResults:
    """The scores, times, errors and warnings so far."""

    def __init__(self, names: Sequence[str], n_splits: int) -> None:
        self._names = tuple(names)
        self._fit_times = np.full((len(names), n_splits), np.nan)
        self._scores: dict[str, Floats] = {}
        self._troubled: list[Outcome] = []
        self._warnings: list[dict[int, list[Caught]]] = [{} for _ in names]
        self.is_done = np.zeros_like(self._fit_times, dtype=bool)
        self.has_succeeded = np.zeros(len(names), dtype=bool)

    def add(self, outcome: Outcome) -> None:
        """Record one model's outcome on one split."""
        place = outcome.model, outcome.split
        self.is_done[place] = True
        self._fit_times[place] = outcome.fit_time
        for metric, score in outcome.scores.items():
            if metric not in self._scores:
                self._scores[metric] = np.full_like(self._fit_times, np.nan)
            self._scores[metric][place] = score
        if outcome.warnings:
            self._warnings[outcome.model][outcome.split] = outcome.warnings
        if outcome.succeeded:
            self.has_succeeded[outcome.model] = True
        else:
            self._troubled.append(outcome)

    def raise_warnings(self) -> None:
        """Raise each model's warnings, once each."""
        for name, by_split in zip(self._names, self._warnings, strict=True):
            fit_warnings.raise_once(name, by_split, self._fit_times.shape[1])

    def table(self, design: Design, metric: str, notes: Sequence[str]) -> ScoreTable:
        """Return the table. `metric` names its scores if no scorer ever ran."""
        scores = self._scores or {metric: np.full_like(self._fit_times, np.nan)}
        n_timed = np.isfinite(self._fit_times).sum(axis=1)
        return ScoreTable(
            names=self._names,
            scores=scores,
            design=design,
            fit_time=np.nansum(self._fit_times, axis=1)
            / np.where(n_timed, n_timed, np.nan),
            errors={name: self._errors(name) for name in scores},
            notes=tuple(notes),
        )

    def _errors(self, metric: str) -> dict[str, dict[int, str]]:
        errors: dict[str, dict[int, str]] = {}
        for outcome in sorted(self._troubled, key=lambda o: (o.model, o.split)):
            if cause := outcome.metric_errors.get(metric, outcome.error):
                errors.setdefault(self._names[outcome.model], {})[outcome.split] = cause
        return errors
