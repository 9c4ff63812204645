"""One model's score by one metric on some rows, which can be taken again on others.

Every score comes from `measure`. The first run, the cache, later metrics, pooled scores
and one test set differ only in the rows and the outputs that they pass to it.
"""

import copy
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn import config_context

from foldwise._scoring import closed_forms
from foldwise._scoring.closed_forms import Basis, closed_form
from foldwise._scoring.metric import Metric, on_rows
from foldwise._scoring.stand_in import Outputs, StandIn
from foldwise._stats.few_units import OUTSIDE
from foldwise._utils.arrays import (
    as_vector,
    has_fractions,
    is_among,
    is_sortable,
    plain_array,
    take,
)
from foldwise._utils.checks import count_rows
from foldwise._utils.messages import Note
from foldwise._utils.typing import Array, Bools, Data, Floats, Ints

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


def _commonest(labels: Array) -> Any:
    values, counts = np.unique(labels, return_counts=True)
    return values[counts.argmax()]


class Predicted(NamedTuple):
    """A metric with all that it is computed from."""

    metric: Metric
    y: Data
    response: Any
    params: Mapping[str, Any]

    @classmethod
    def of(
        cls, metric: Metric, outputs: Outputs, y: Data, params: Mapping[str, Any]
    ) -> Self:
        """Let the metric's scorer read a model's outputs."""
        response = metric.response(outputs, y)
        return cls(metric.with_classes(outputs.classes, y), y, response, params)

    def subset(self, rows: Ints) -> "Predicted":
        """Return the targets and the predictions of these rows only."""
        n_rows = count_rows(self.y)
        return Predicted(
            on_rows(self.metric, rows, n_rows),
            take(self.y, rows),
            take(self.response, rows),
            on_rows(self.params, rows, n_rows),
        )

    def score(self) -> Any:
        """Return the metric's value."""
        return self.metric(self.y, self.response, **self.params)


@dataclass(frozen=True)
class Measurement:
    """A score, a way to take it on other rows, and the predictions if known.

    `is_single` says whether the score came in single precision.
    """

    score: float
    _on_rows: Callable[[Ints], Any]
    predicted: Predicted | None
    is_single: bool = False

    @classmethod
    def of(cls, predicted: Predicted) -> Self:
        """Score predictions that are at hand."""
        metric, y, response, params = predicted
        if not metric.is_from_sklearn:  # The user's function may change it in place.
            response = copy.deepcopy(response)
        score = metric(y, response, **params)
        return cls(
            as_number(score),
            lambda rows: predicted.subset(rows).score(),
            predicted,
            _is_float32(score),
        )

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

    def bases(self, y: Data) -> tuple[Basis, Ints | None]:
        """Return which rows the metric averages over, and each row's base."""
        metric, _, response, _ = self.predicted or (None,) * 4
        is_known = metric and (metric.is_from_sklearn or closed_form(metric))
        if (np.ndim(y) > 1 or not is_known) and self.reads_labels(y):
            # If dropping the other rows leaves the metric unchanged, as for precision,
            # only the predicted positives count as evidence.
            labels = plain_array(response).reshape(len(y), -1)
            flagged = (labels != _commonest(labels)).any(axis=1)
            is_enough = not flagged.all() and self._is_same_on(flagged)
            if is_enough and not self._is_same_on(~flagged):
                return "predictions", np.where(flagged, 0, OUTSIDE)
        return closed_forms.basis_of(metric, y), closed_forms.bases(metric, y, response)

    def _is_same_on(self, is_kept: Bools) -> bool:
        rows = np.flatnonzero(is_kept)
        with warnings.catch_warnings(action="ignore"):
            return bool(len(rows)) and math.isclose(self.on_rows(rows), self.score)

    def reads_labels(self, y: Data) -> bool:
        """Tell whether the truth and the predictions are labels of two classes."""
        if self.predicted is None or not is_sortable(y):
            return False
        response, classes = plain_array(self.predicted.response), np.unique(y)
        is_alike = response.shape == y.shape and len(classes) == 2
        return is_alike and bool(is_among(response, classes).all())

    def on_rows(self, rows: Ints) -> float:
        """Return the score on these rows, or NaN where it is undefined."""
        try:
            with config_context(skip_parameter_validation=True):
                return as_number(self._on_rows(rows))
        except (ArithmeticError, IndexError, ValueError):  # A class may be missing.
            return math.nan

    def influence_of_cells(self) -> Floats | None:
        """Return the rows' influences on a metric of labels, or None for other metrics.

        Rows with the same truth, label and metadata are interchangeable. So leaving
        out one row of each such cell gives the exact jackknife.
        """
        if self.predicted is None or (distinct := _cells(self.predicted)) is None:
            return None
        firsts, cells = distinct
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


def measure(
    name: str,
    scorer: Metric | Callable[..., Any],
    outputs: Outputs,
    y: Data,
    params: Mapping[str, Any],
    predicts_once: bool = True,
) -> dict[str, Measurement]:
    """Score one model on the rows of `y`, whose metadata for this scorer is `params`.

    A scorer that is no Metric needs the model, and may return several scores by name.
    With `predicts_once` it gets a stand-in, so that other rows need no new predictions.
    """
    if isinstance(scorer, Metric):
        return {name: Measurement.of(Predicted.of(scorer, outputs, y, params))}
    # Such a scorer sees the model's own classes, as it does in cross_validate.
    is_reused = predicts_once and outputs.seen_classes is None
    all_rows = cache(outputs.take_X)

    def call(rows: Ints | None, X: Data) -> dict[str, Any]:
        function, targets, metadata = scorer, [] if y is None else [y], params
        if rows is not None:
            function, metadata = (
                on_rows(v, rows, count_rows(X)) for v in (scorer, params)
            )
            X, *targets = (take(values, rows) for values in (X, *targets))
        model = StandIn(outputs, X, rows) if is_reused else outputs.model
        scores = function(model, X, *targets, **metadata)
        return scores if isinstance(scores, dict) else {name: scores}

    def score_on(key: str, rows: Ints) -> Any:
        return call(rows, all_rows())[key]

    return {
        str(key): Measurement(
            as_number(score), partial(score_on, key), None, _is_float32(score)
        )
        for key, score in call(None, outputs.take_X()).items()
    }


def _is_float32(score: Any) -> bool:
    """Tell whether a number, an array, a tensor or a series is of float32."""
    kind = "" if isinstance(score, float) else str(getattr(score, "dtype", ""))
    return kind.lower().endswith("float32")


def _cells(predicted: Predicted) -> tuple[Ints, Ints] | None:
    """Return each cell's first row and each row's cell, if labels are predicted."""
    metric, y, response, params = predicted
    y, response = as_vector(y), as_vector(response)
    if y is None or response is None or has_fractions(response):
        return None
    if metric.is_from_sklearn and not metric.is_for_classes:
        return None
    cells = np.zeros(len(y), np.intp)
    metadata = (
        as_vector(value) for value in params.values() if count_rows(value) == len(y)
    )
    for column in (y, response, *(value for value in metadata if value is not None)):
        values, codes = np.unique(column, return_inverse=True)
        cells = cells * len(values) + codes
    _, firsts, cells = np.unique(cells, return_index=True, return_inverse=True)
    return (firsts, cells) if len(y) > 1 and len(firsts) <= _MOST_CELLS else None


class MeasuredMetric(NamedTuple):
    """All the models by one metric. `metric` is None for an unknown scorer."""

    metric: Metric | None
    greater_is_better: bool | None
    measurements: Mapping[str, Measurement]
    notes: Sequence[Note] = ()

    def is_total(self, n_rows: int) -> bool:
        """Tell whether the metric is a sum over its rows, such as a cost."""
        if closed_form(self.metric):
            return False
        with warnings.catch_warnings(action="ignore"), suppress(Exception):
            return any(each.is_total(n_rows) for each in self.measurements.values())
        return False  # A user's function may refuse repeated rows in any way.

    def subset(self, rows: Ints) -> "MeasuredMetric":
        """Return the measurements on these rows only."""
        subsets = {name: each.subset(rows) for name, each in self.measurements.items()}
        return self._replace(measurements=subsets)
