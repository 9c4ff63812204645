"""One model's score by one metric on some rows, which can be taken again on others."""

import math
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn import config_context
from sklearn.utils import _safe_indexing

from foldwise._metrics import closed_forms
from foldwise._metrics.closed_forms import Basis
from foldwise._metrics.metric import Metric, on_rows
from foldwise._metrics.predict_once import PredictOnce
from foldwise._stats.few_units import OUTSIDE
from foldwise._utils.arrays import plain_array
from foldwise._utils.checks import count_rows
from foldwise._utils.typing import Floats, Ints

# Predictions of labels are scored once more for each cell, if there are no more cells.
_MOST_CELLS = 50


def as_number(score: Any) -> float:
    """Return a scorer's result as a float, as ``cross_validate`` would."""
    if hasattr(score, "item"):
        with suppress(ValueError):
            score = score.item()
    if not isinstance(score, Real):
        raise ValueError(
            f"scoring must return a number or a dict of them; got {score!r}."
        )
    return float(score)


def _commonest(labels: Any) -> Any:
    values, counts = np.unique(labels, return_counts=True)
    return values[counts.argmax()]


class Predicted(NamedTuple):
    """A metric with all that it is computed from."""

    metric: Metric
    y: Any
    response: Any
    params: Mapping[str, Any]

    def subset(self, rows: Ints) -> "Predicted":
        """Return the targets and the predictions of these rows only."""
        return Predicted(*(on_rows(part, rows, len(self.y)) for part in self))

    def score(self) -> Any:
        """Return the metric's value."""
        return self.metric(self.y, self.response, **self.params)


@dataclass(frozen=True)
class Measurement:
    """A score, a way to take it on other rows, and the predictions if known."""

    score: float
    _on_rows: Callable[[Ints], Any]
    predicted: Predicted | None

    @classmethod
    def of_predictions(cls, predicted: Predicted, score: float) -> Self:
        """Measure predictions that are at hand."""
        return cls(score, lambda rows: predicted.subset(rows).score(), predicted)

    @classmethod
    def of_scorer(
        cls,
        scorer: Any,
        model: PredictOnce,
        data: tuple[Any, ...],
        params: Mapping[str, Any],
        name: str,
        score: float,
    ) -> Self:
        """Measure by a scorer that needs the model. `data` is X and any y."""
        X, *targets = data
        n_rows = count_rows(targets[0] if targets else X)

        def score_on(rows: Ints) -> Any:
            some = _safe_indexing(X, rows)
            found = on_rows(scorer, rows, n_rows)(
                model.on_rows(rows, some),
                some,
                *(_safe_indexing(y, rows) for y in targets),
                **on_rows(params, rows, n_rows),
            )
            return found[name] if isinstance(found, dict) else found

        return cls(score, score_on, None)

    def subset(self, rows: Ints) -> "Measurement":
        """Return the measurement on these rows. Its score is NaN if undefined."""
        return Measurement(
            self.on_rows(rows),
            lambda some: self._on_rows(rows[some]),
            self.predicted and self.predicted.subset(rows),
        )

    def scaled(self, factor: float) -> "Measurement":
        """Return a total, such as a cost, in other units."""
        return Measurement(
            self.score * factor,
            lambda rows: self._on_rows(rows) * factor,
            self.predicted,
        )

    def is_total(self, n_rows: int) -> bool:
        """Tell whether the score grows with the rows, as a sum of costs does."""
        return self._is_doubled(self.on_rows(np.tile(np.arange(n_rows), 2)))

    def influence(self) -> Floats | None:
        """Return the rows' centred influences, if a formula gives them."""
        return self.predicted and closed_forms.influence(*self.predicted, self.score)

    def bases(self, y: Any) -> tuple[Basis, Ints | None]:
        """Return which rows the metric averages over, and each row's base."""
        metric, _, response, _ = self.predicted or (None,) * 4
        is_unknown = metric is not None and (
            np.ndim(y) > 1 or not metric.is_from_sklearn
        )
        if (
            is_unknown
            and (np.ndim(y) > 1 or not closed_forms.closed_form(metric))
            and self.reads_labels(y)
        ):
            # If dropping the other rows leaves the metric unchanged, as for precision,
            # only the predicted positives count as evidence.
            flagged = np.reshape(response != _commonest(response), (len(y), -1)).any(
                axis=1
            )
            with warnings.catch_warnings(action="ignore"):
                alone = (
                    self.on_rows(np.flatnonzero(flagged)) if flagged.any() else math.nan
                )
                rest = (
                    self.on_rows(np.flatnonzero(~flagged))
                    if not flagged.all()
                    else alone
                )
            if math.isclose(alone, self.score) and not math.isclose(rest, self.score):
                return "predictions", np.where(flagged, 0, OUTSIDE)
        return closed_forms.basis_of(metric, y), closed_forms.bases(metric, y, response)

    def reads_labels(self, y: Any) -> bool:
        """Tell whether the truth and the predictions are labels of two classes."""
        if self.predicted is None or np.shape(self.predicted.response) != np.shape(y):
            return False
        classes = np.unique(y)
        return len(classes) == 2 and bool(
            np.isin(self.predicted.response, classes).all()
        )

    def on_rows(self, rows: Ints) -> float:
        """Return the score on these rows, or NaN where it is undefined."""
        try:
            with config_context(skip_parameter_validation=True):
                return as_number(self._on_rows(rows))
        except (ArithmeticError, IndexError, ValueError):  # A class may be missing.
            return math.nan

    def influence_of_cells(self) -> Floats | None:
        """Return the rows' influences on a metric of labels, or None for other metrics.

        Rows with the same truth, label and weight are interchangeable. So leaving out
        one row of each such cell gives the exact jackknife.
        """
        if self.predicted is None or (found := _cells(self.predicted)) is None:
            return None
        firsts, cells = found
        # Copies of the first rows show whether the metric reads anything else of a row.
        n, twice = len(cells), self.on_rows(np.tile(firsts[cells], 2))
        is_total = self._is_doubled(twice)
        if not (
            is_total or math.isclose(twice, self.score, rel_tol=1e-9, abs_tol=1e-12)
        ):
            return None
        without = np.array([self.on_rows(np.delete(np.arange(n), i)) for i in firsts])
        rows = (self.score * (n - 1) - without * (n if is_total else n - 1))[cells]
        return rows - rows.mean() if np.isfinite(rows).all() else None

    def _is_doubled(self, twice: float) -> bool:
        """Tell whether the score on twice the rows shows a total, such as a cost."""
        return bool(self.score) and math.isclose(twice, 2 * self.score, rel_tol=1e-6)

    def influence_of_buckets(self, buckets: Ints) -> Floats:
        """Return each row's share of its bucket's influence, by leaving buckets out."""
        n, codes = len(buckets), np.unique(buckets, return_inverse=True)[1]
        sizes = np.bincount(codes)
        if len(sizes) == 1:
            return np.zeros(n)
        without = np.array(
            [self.on_rows(np.flatnonzero(codes != code)) for code in range(len(sizes))]
        )
        kept = 1 - sizes / n
        if self.is_total(n):
            without /= kept  # A total on fewer rows is scaled up to all the rows.
        is_defined = np.isfinite(without)
        if 2 * np.count_nonzero(is_defined) < len(sizes):
            raise ValueError(
                "The by-row test scores parts of each test set, and this metric is "
                "undefined on most of them. Use larger test sets, or the corrected "
                "t-test."
            )
        totals = np.where(is_defined, (self.score - without) * kept * n, 0.0)
        rows = (totals / sizes)[codes]
        return np.asarray(rows - rows.mean())


def _cells(predicted: Predicted) -> tuple[Ints, Ints] | None:
    """Return each cell's first row and each row's cell, if labels are predicted."""
    metric, y, response, params = predicted
    y, response = plain_array(y), plain_array(response)
    if y.ndim != 1 or response.shape != y.shape:
        return None
    are_numbers = response.dtype.kind == "f" and (response % 1).any()
    if are_numbers or (metric.is_from_sklearn and not metric.is_for_classes):
        return None
    cells = np.zeros(len(y), np.intp)
    for column in (y, response, params.get("sample_weight", cells)):
        values, codes = np.unique(column, return_inverse=True)
        cells = cells * len(values) + codes
    _, firsts, cells = np.unique(cells, return_index=True, return_inverse=True)
    return (firsts, cells) if len(y) > 1 and len(firsts) <= _MOST_CELLS else None
