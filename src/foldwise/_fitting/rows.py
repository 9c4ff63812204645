"""Each test row's influence on a score, and a store for those of many fits."""

from typing import NamedTuple, Self

import numpy as np

from foldwise._fitting import fit_warnings
from foldwise._fitting.spool import Spool
from foldwise._scoring.closed_forms import basis_of
from foldwise._scoring.measurement import Measurement
from foldwise._utils.typing import Floats, Ints


class RowScores(NamedTuple):
    """Each test row's influence on a score.

    Unless `is_exact`, only the sum over each bucket of rows is meaningful. `bases` is
    each row's base, if that depends on the predictions, as it does for precision.
    """

    influence: Floats
    is_exact: bool
    bases: Ints | None = None

    @classmethod
    def of(cls, found: Measurement, buckets: Ints | None) -> Self | None:
        """Return the influences by a formula, by cells, by any `buckets`, or None."""
        if found.predicted and (influence := found.influence()) is not None:
            metric, y = found.predicted.metric, found.predicted.y
            is_by_prediction = basis_of(metric, y) == "predictions"
            return cls(influence, True, found.bases(y)[1] if is_by_prediction else None)
        # A metric's warnings about part of a test set do not concern the user.
        with fit_warnings.collecting([]):
            if (influence := found.influence_of_cells()) is not None:
                return cls(influence, True)
            if buckets is None:
                return None
            return cls(found.influence_of_buckets(buckets), False)


class RowStore:
    """The scores per row of one metric, by model and split.

    `has_rows` and `is_exact` say which fits have them, and for which they are exact.
    """

    def __init__(self, spool: Spool, shape: tuple[int, ...]) -> None:
        self._spool = spool
        self.has_rows, self.is_exact = np.zeros((2, *shape), dtype=bool)

    def add(self, model: int, split: int, rows: RowScores) -> None:
        """Keep the scores per row of one fit."""
        self._spool[self, model, split] = rows.influence.tobytes()
        if rows.bases is not None:
            self._spool[self, model, split, "bases"] = rows.bases.astype("i4").tobytes()
        self.has_rows[model, split], self.is_exact[model, split] = True, rows.is_exact

    def influence(self, model: int, split: int) -> Floats:
        """Return the influence of each test row on a finite score."""
        return np.frombuffer(self._spool[self, model, split])

    def bases(self, model: int, split: int) -> Ints | None:
        """Return the base of each test row, if it was recorded."""
        key = self, model, split, "bases"
        return np.frombuffer(self._spool[key], "i4") if key in self._spool else None
