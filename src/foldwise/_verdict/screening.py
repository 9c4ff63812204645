"""The models and splits that can be tested on one metric."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

import numpy as np

from foldwise._records.score_table import ScoreTable
from foldwise._stats.standings import Standings
from foldwise._utils.immutable import FrozenDict
from foldwise._utils.metric_names import is_share
from foldwise._utils.notes import Note
from foldwise._utils.wording import count, elide, listing, quoted

AnchorRole = Literal["best", "reference"]

_MOST_CAUSES = 3
_POOLING = (
    "\nIf the test sets are too small for the metric, use larger or stratified folds, "
    "or make the comparison with pooled=True to compute it once on all the predictions."
)


def choose_anchor(
    names: Sequence[str], best: str, reference: str | None, is_directed: bool = False
) -> tuple[str, AnchorRole]:
    """Return the model that the others are compared with, and why it is that model.

    A directed question about two models asks about the first against the second.
    """
    if reference is None and is_directed and len(names) == 2:
        reference = names[1]
    return (best, "best") if reference is None else (reference, "reference")


class Roster:
    """The names of the models that are tested, and why the others are not."""

    def __init__(self, names: Iterable[str], failures: Mapping[str, str]) -> None:
        self.names, self.failures = tuple(names), FrozenDict(failures)
        self._positions = {name: i for i, name in enumerate(self.names)}

    def position(self, name: str) -> int:
        """Return a model's position, or explain why it has none."""
        name = str(name)
        if name in self.failures:
            raise ValueError(f"{name!r} was not tested: {self.failures[name]}")
        if name not in self._positions:
            raise ValueError(
                f"No model is named {name!r}. The names are {quoted(self.names, 10)}."
            )
        return self._positions[name]

    def failure_cautions(self) -> list[Note]:
        """Return the caution about the models that failed, if any did."""
        n_all = len(self.names) + len(self.failures)
        finding = (
            f"{count(len(self.failures), 'model')} of {n_all:,} failed and went "
            f"unranked: {quoted(self.failures)}."
        )
        causes = _causes(self.failures)
        return [Note("caution", finding, causes)] if self.failures else []


class Sample(Roster):
    """What is tested on one metric: the models that did not fail, on usable splits."""

    def __init__(self, table: ScoreTable, metric: str, reference: str | None) -> None:
        self.standings = found = table.standings(metric)
        super().__init__(
            (table.names[model] for model in found.models),
            {
                table.names[model]: table.failure(metric, model, found.splits)
                for model in found.failed.tolist()
            },
        )
        self.messages = _causes(table.metrics[metric].messages)
        try:
            dropped = self._checked(table, metric, reference)
        except ValueError as error:
            if self.messages:  # Reports may quote the error, but not its notes.
                error.add_note(self.messages)
            raise
        self.cautions = (*dropped, *self.failure_cautions())
        self.design, self.sign = table.design.select(found.splits), found.sign
        # No interval of a difference needs to reach beyond this, to judge by the name.
        is_within = np.nanmin(found.scores) >= 0 and np.nanmax(found.scores) <= 1
        label = table.metrics[metric].label or metric
        self.widest_gap = 1 if is_within and is_share(label) else np.inf
        self.stopped = FrozenDict(
            (self.names[i], int(found.n_scores[i]))
            for i in np.flatnonzero(~found.is_finished)
        )

    def _checked(
        self, table: ScoreTable, metric: str, reference: str | None
    ) -> list[Note]:
        """Refuse too few models or splits, and return the caution on dropped ones."""
        if len(self.names) < 2 or not self.standings.is_finished.any():
            raise ValueError(
                f"Fewer than two models have a {metric!r} on every split, so there is "
                f"nothing to compare.\n{_causes(self.failures)}"
                + ("" if table.metrics[metric].errors else _POOLING)
            )
        if reference is not None and reference in self.failures:
            raise ValueError(
                f"The reference {reference!r} failed: {self.failures[reference]}"
            )
        dropped = _dropped_splits(table, metric, self.standings)
        if len(self.standings.splits) < 2 and table.design.has_splits:
            raise ValueError(f"At least two splits are needed. {dropped[0]}{_POOLING}")
        return dropped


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


def _dropped_splits(table: ScoreTable, metric: str, found: Standings) -> list[Note]:
    n_splits = len(table.design.ratios)
    if not len(dropped := np.setdiff1d(np.arange(n_splits), found.splits)):
        return []
    cause = table.cause(metric, found.models[0], dropped[0])
    return [
        Note(
            "caution",
            f"No model had a {metric!r} on {len(dropped)} of "
            f"{count(n_splits, 'split')}, which the test leaves out.",
            f"Dropped, counting from 0: {listing(map(str, dropped))}. The first cause: "
            f"{elide(cause, 500)}. Stratified or larger test sets usually avoid this.",
        )
    ]
