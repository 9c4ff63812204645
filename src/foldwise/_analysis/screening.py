"""The models and splits that can be tested on one metric."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldwise._notes import Note
from foldwise._score_table import Design, ScoreTable
from foldwise._stats.rounding import rounding_noise
from foldwise._utils.immutable import FrozenDict, read_only
from foldwise._utils.typing import Bools, Floats, Ints
from foldwise._utils.wording import count, elide, listing, quoted

_UNKNOWN_CAUSE = "the score is NaN or infinite"
_MOST_CAUSES = 3


@dataclass(frozen=True)
class Sample:
    """Scores of shape (models, splits), and where they are in the table.

    They are finite, but for NaN on the splits that a stopped model did not get.
    """

    names: tuple[str, ...]
    scores: Floats
    models: Ints
    splits: Ints
    design: Design
    sign: int  # 1 if greater is better, else -1.
    eps: float
    failures: Mapping[str, str]
    cautions: tuple[Note, ...]

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    @cached_property
    def n_scores(self) -> Ints:
        """The number of splits that each model has."""
        return np.asarray(np.isfinite(self.scores).sum(axis=1))

    @cached_property
    def is_finished(self) -> Bools:
        """Whether each model has every split."""
        return np.asarray(self.n_scores == len(self.splits))

    @cached_property
    def means(self) -> Floats:
        """Each model's mean over its own splits."""
        return np.asarray(np.nanmean(self.scores, axis=1))

    @cached_property
    def stopped(self) -> Mapping[str, int]:
        """The number of splits of each model that lacks the last ones."""
        return FrozenDict(
            (self.names[i], int(self.n_scores[i]))
            for i in np.flatnonzero(~self.is_finished)
        )

    def position(self, name: str) -> int:
        """Return a model's row, or explain why it has none."""
        return position_of(name, self._positions, self.failures)

    def noise(self, a: Ints | int, b: Ints | int) -> Floats:
        """Return how far rounding may move the differences of rows `a` and `b`."""
        largest = np.nanmax(np.abs(self.scores), axis=1)
        return np.asarray(rounding_noise(np.maximum(largest[a], largest[b]), self.eps))


def position_of(
    name: str, positions: Mapping[str, int], failures: Mapping[str, str]
) -> int:
    """Look a model up, or explain why it is not there."""
    name = str(name)
    if name in failures:
        raise ValueError(f"{name!r} was not tested: {failures[name]}")
    if name not in positions:
        raise ValueError(
            f"No model is named {name!r}. The names are {quoted(positions, 10)}."
        )
    return positions[name]


def was_run(shape: tuple[int, ...], n_run: Ints | None) -> Bools:
    """Return which cells of a table of scores were attempted."""
    if n_run is None:
        return np.ones(shape, dtype=bool)
    return np.arange(shape[1]) < n_run[:, None]


def usable(scores: Floats, n_run: Ints | None = None) -> tuple[Bools, Bools]:
    """Return the splits that some model has a score on, and the sound models."""
    finite = np.isfinite(scores)
    is_defined = np.asarray(finite.any(axis=0))
    # With nothing left, keep all the splits so that every model shows its cause.
    is_kept = is_defined | ~is_defined.any()
    is_sound = (finite | ~was_run(scores.shape, n_run))[:, is_kept].all(axis=1)
    return is_kept, np.asarray(is_sound & (finite.sum(axis=1) >= min(2, is_kept.sum())))


def screen(table: ScoreTable, metric: str, reference: str | None) -> Sample:
    """Drop the splits that no model has a score on, then the models that failed."""
    recorded = table.metrics[metric]
    is_kept, is_sound = usable(recorded.scores, table.n_run)
    splits, rows = np.flatnonzero(is_kept), np.flatnonzero(is_sound)
    failures = FrozenDict(
        (table.names[row], _failure(table, metric, row, splits))
        for row in np.flatnonzero(~is_sound).tolist()
    )
    scores = recorded.scores[np.ix_(rows, splits)]
    if len(rows) < 2 or not np.isfinite(scores[:, -1]).any():
        raise ValueError(
            f"Fewer than two models have a {metric!r} on every split, so there is "
            f"nothing to compare.\n{_causes(failures)}"
        )
    if reference is not None and reference in failures:
        raise ValueError(f"The reference {reference!r} failed: {failures[reference]}")
    cautions = []
    if not is_kept.all():
        cautions.append(_dropped(table, metric, rows[0], np.flatnonzero(~is_kept)))
    if len(splits) < 2 and table.design.has_splits:
        raise ValueError(f"At least two splits are needed. {cautions[0]}")
    if failures:
        cautions.append(unranked(failures, table.names))
    return Sample(
        names=tuple(table.names[row] for row in rows),
        scores=read_only(scores),
        models=rows,
        splits=splits,
        design=table.design.select(splits),
        sign=1 if recorded.greater_is_better else -1,
        eps=table.eps,
        failures=failures,
        cautions=tuple(cautions),
    )


def unranked(failures: Mapping[str, str], names: Sequence[str]) -> Note:
    """Return the caution about models that failed."""
    return Note(
        "caution",
        f"{count(len(failures), 'model')} of {len(names):,} failed and went "
        f"unranked: {quoted(failures)}.",
        _causes(failures),
    )


def _cause(table: ScoreTable, metric: str, row: int, split: int) -> str:
    errors = table.metrics[metric].errors.get(table.names[row], {})
    return errors.get(split, _UNKNOWN_CAUSE)


def _failure(table: ScoreTable, metric: str, row: int, splits: Ints) -> str:
    if table.n_run is not None:
        splits = np.arange(table.n_run[row])
    missing = splits[~np.isfinite(table.metrics[metric].scores[row, splits])]
    cause = _cause(table, metric, row, missing[0]) if len(missing) else _UNKNOWN_CAUSE
    return f"{cause} (on {len(missing)} of {count(len(splits), 'split')})"


def _causes(failures: Mapping[str, str]) -> str:
    """Group the models by their error, a line for each."""
    by_cause = defaultdict(list)
    for name, cause in failures.items():
        by_cause[cause].append(name)
    lines = [
        f"{quoted(names, 3)}: {elide(cause, 500)}"
        for cause, names in list(by_cause.items())[:_MOST_CAUSES]
    ]
    if len(by_cause) > _MOST_CAUSES:
        lines.append(f"There are {len(by_cause):,} different errors in all.")
    return "\n".join(lines)


def _dropped(table: ScoreTable, metric: str, row: int, dropped: Ints) -> Note:
    return Note(
        "caution",
        f"No model had a {metric!r} on {len(dropped)} of "
        f"{count(len(table.design.ratios), 'split')}, which the test leaves out.",
        f"Dropped, counting from 0: {listing(map(str, dropped))}. The first cause: "
        f"{elide(_cause(table, metric, row, dropped[0]), 500)}. Stratified or larger "
        "test sets usually avoid this.",
    )
