"""What any table of scores is read into."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise._notes import Note
from foldwise._utils.checks import check_choice, count_rows
from foldwise._utils.typing import Bools, Floats
from foldwise._utils.wording import quoted


@dataclass(frozen=True)
class ScoreSheet:
    """Scores of shape (models, rows) by metric. A wide table's metric has no name.

    `kept` marks the rows of a wide table that are splits.
    """

    names: tuple[str, ...]
    metrics: Mapping[str | None, Floats]
    row_names: Sequence[str]
    eps: float
    notes: tuple[Note, ...]
    fit_time: Floats | None = None
    kept: Bools | None = None

    @property
    def is_wide(self) -> bool:
        """Whether the table had a column per model."""
        return None in self.metrics

    def by_name(self, metric: str | None) -> dict[str, Floats]:
        """Return the metrics with `metric` first, or the only one under that name."""
        found = {name or "score": scores for name, scores in self.metrics.items()}
        if metric is None:
            return found
        if len(found) == 1:
            return {metric: next(iter(found.values()))}
        metric = metric if metric in found else metric.removeprefix("test_")
        check_choice("metric", metric, found)
        return {metric: found[metric]} | found

    def only(self, argument: str) -> Floats:
        """Return the scores, if there is no doubt which are meant."""
        if len(self.metrics) > 1:
            raise ValueError(
                f"{argument} holds several metrics: {quoted(self.metrics)}. Keep one."
            )
        return next(iter(self.metrics.values()))

    def sizes(self, given: Any) -> Any:
        """Return fold sizes without the entries for rows that were set aside."""
        if self.kept is None or count_rows(given) != len(self.kept):
            return given
        return np.asarray(given)[self.kept]
