"""What any table of scores is read into."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise._utils.checks import count_rows
from foldwise._utils.notes import Note
from foldwise._utils.typing import Bools, Floats, Ints
from foldwise._utils.wording import quoted


@dataclass(frozen=True)
class ScoreSheet:
    """Scores of shape (models, rows) by metric, with the metric to judge first.

    `kept` marks the rows of a wide table that are splits. `n_tried` and
    `greater_is_better` are known if the table is one that foldwise wrote. Results of
    ``cross_validate`` follow scikit-learn's convention that greater is better.
    """

    names: tuple[str, ...]
    metrics: Mapping[str, Floats]
    row_names: Sequence[str]
    eps: float
    notes: tuple[Note, ...]
    fit_time: Floats | None = None
    kept: Bools | None = None
    n_tried: Ints | None = None
    greater_is_better: bool | None = None
    follows_sklearn: bool = False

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
