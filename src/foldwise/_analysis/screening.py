"""The models and splits that can be tested on one metric."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldwise._score_table import Design, ScoreTable
from foldwise._stats.ttest import Differences, paired_differences, rounding_noise
from foldwise._utils.immutable import FrozenDict, read_only
from foldwise._utils.typing import Bools, Floats, Ints
from foldwise._utils.wording import count, elide, listing, quoted

_UNKNOWN_CAUSE = "the score is NaN or infinite"
_MOST_CAUSES = 3


@dataclass(frozen=True)
class Sample:
    """Finite scores, of shape (models, splits), and where they are in the table."""

    names: tuple[str, ...]
    scores: Floats
    rows: Ints
    splits: Ints
    design: Design
    sign: int  # 1 if greater is better, else -1.
    eps: float
    failures: Mapping[str, str]
    cautions: tuple[str, ...]

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    def position(self, name: str) -> int:
        """Return a model's row, or explain why it has none."""
        name = str(name)
        if name in self.failures:
            raise ValueError(f"{name!r} was not tested: {self.failures[name]}")
        if name not in self._positions:
            raise ValueError(
                f"No model is named {name!r}. The names are {quoted(self.names, 10)}."
            )
        return self._positions[name]

    def differences(self, a: Ints | int, b: Ints | int) -> Differences:
        """Compare rows `a` with rows `b`. Either may be one row."""
        a, b = np.broadcast_arrays(np.atleast_1d(a), np.atleast_1d(b))
        return paired_differences(self.scores, a, b, self.design.r_bar, self.eps)

    def noise(self, a: Ints | int, b: Ints | int) -> Floats:
        """Return how far rounding may move the differences of rows `a` and `b`."""
        largest = np.abs(self.scores).max(axis=1)
        return np.asarray(rounding_noise(np.maximum(largest[a], largest[b]), self.eps))


def usable(scores: Floats) -> tuple[Bools, Bools]:
    """Return the splits that some model has a score on, and the complete models."""
    finite = np.isfinite(scores)
    is_defined = np.asarray(finite.any(axis=0))
    # With nothing left, keep all the splits so that every model shows its cause.
    is_kept = is_defined | ~is_defined.any()
    return is_kept, np.asarray(finite[:, is_kept].all(axis=1))


def screen(table: ScoreTable, metric: str, reference: str | None) -> Sample:
    """Drop the splits that no model has a score on, then the incomplete models."""
    is_kept, is_complete = usable(table.scores[metric])
    splits = np.flatnonzero(is_kept)
    rows = np.flatnonzero(is_complete)
    failures = FrozenDict(
        (table.names[row], _failure(table, metric, row, splits))
        for row in np.flatnonzero(~is_complete).tolist()
    )

    if len(rows) < 2:
        raise ValueError(
            f"Fewer than two models have a {metric!r} on every split, so there is "
            f"nothing to compare.\n{_causes(failures)}"
        )
    if reference is not None and reference in failures:
        raise ValueError(f"The reference {reference!r} failed: {failures[reference]}")
    cautions = []
    if not is_kept.all():
        cautions.append(_dropped(table, metric, rows[0], np.flatnonzero(~is_kept)))
    if len(splits) < 2:
        raise ValueError(f"At least two splits are needed. {cautions[0]}")
    if failures:
        cautions.append(
            f"{count(len(failures), 'model')} of {len(table.names):,} failed and went "
            f"unranked: {quoted(failures)}.\n{_causes(failures)}"
        )
    return Sample(
        names=tuple(table.names[row] for row in rows),
        scores=read_only(table.scores[metric][np.ix_(rows, splits)]),
        rows=rows,
        splits=splits,
        design=table.design.select(splits),
        sign=1 if table.greater_is_better else -1,
        eps=table.eps,
        failures=failures,
        cautions=tuple(cautions),
    )


def _cause(table: ScoreTable, metric: str, row: int, split: int) -> str:
    errors = table.errors.get(metric, {}).get(table.names[row], {})
    return errors.get(split, _UNKNOWN_CAUSE)


def _failure(table: ScoreTable, metric: str, row: int, splits: Ints) -> str:
    missing = splits[~np.isfinite(table.scores[metric][row, splits])]
    cause = _cause(table, metric, row, missing[0])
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


def _dropped(table: ScoreTable, metric: str, row: int, dropped: Ints) -> str:
    return (
        f"No model had a {metric!r} on {len(dropped)} of "
        f"{count(len(table.design.ratios), 'split')}, which the test leaves out.\n"
        f"Dropped, counting from 0: {listing(map(str, dropped))}. The first cause: "
        f"{elide(_cause(table, metric, row, dropped[0]), 500)}. Stratified or larger "
        "test sets usually avoid this."
    )
