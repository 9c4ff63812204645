"""One model's score by one metric on some rows, which can be taken again on others."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.utils import _safe_indexing

from foldwise._metrics import closed_forms
from foldwise._metrics.metric import Metric, is_standard
from foldwise._metrics.predict_once import PredictOnce
from foldwise._utils.checks import count_rows
from foldwise._utils.typing import Floats, Ints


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


@dataclass(frozen=True)
class Measurement:
    """A score, its rows' influences if a formula gives them, and a way to rescore."""

    score: float
    influence: Floats | None
    _on_rows: Callable[[Ints], Any]

    @classmethod
    def of_response(
        cls,
        metric: Metric,
        y: Any,
        response: Any,
        params: Mapping[str, Any],
        score: float,
    ) -> Self:
        """Measure predictions that are at hand."""

        def on_rows(rows: Ints) -> Any:
            return metric(y[rows], response[rows], **_params_on(params, rows, len(y)))

        influence = closed_forms.influence(metric, y, response, params, score)
        return cls(score, influence, on_rows)

    @classmethod
    def of_scorer(
        cls,
        scorer: Any,
        metric: Metric | None,
        model: PredictOnce,
        data: tuple[Any, ...],
        params: Mapping[str, Any],
        name: str,
        score: float,
    ) -> Self:
        """Measure a model on `data`, which is X and any y. `metric` is the scorer's."""
        X, *targets = data
        n_rows = count_rows(targets[0] if targets else X)

        def on_rows(rows: Ints) -> Any:
            # X is None behind shared steps, and a standard scorer only passes it on.
            some = None if X is None or is_standard(scorer) else _safe_indexing(X, rows)
            found = scorer(
                model.on_rows(rows, some),
                some,
                *(_safe_indexing(y, rows) for y in targets),
                **_params_on(params, rows, n_rows),
            )
            return found[name] if isinstance(found, dict) else found

        influence = None
        if metric is not None and closed_forms.closed_form(metric):
            response = metric.response(model, X, targets[0])
            influence = closed_forms.influence(
                metric, targets[0], response, params, score
            )
        return cls(score, influence, on_rows)

    def on_rows(self, rows: Ints) -> float:
        """Return the score on these rows, or NaN where it is undefined."""
        try:
            with config_context(skip_parameter_validation=True):
                return as_number(self._on_rows(rows))
        except (ArithmeticError, IndexError, ValueError):  # As with a class gone.
            return math.nan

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
        # A metric that doubles when the rows do is a total, such as a cost. Its values
        # on fewer rows are scaled up to all the rows.
        twice = self.on_rows(np.tile(np.arange(n), 2))
        if self.score and math.isclose(twice, 2 * self.score, rel_tol=1e-6):
            without /= kept
        is_defined = np.isfinite(without)
        if 2 * np.count_nonzero(is_defined) < len(sizes):
            raise ValueError(
                'method="by-row" scores parts of each test set, and this metric is '
                "undefined on most of them. Use larger test sets, or the default "
                "method."
            )
        totals = np.where(is_defined, (self.score - without) * kept * n, 0.0)
        rows = (totals / sizes)[codes]
        return np.asarray(rows - rows.mean())


def _params_on(
    params: Mapping[str, Any], rows: Ints, n_rows: int | None
) -> dict[str, Any]:
    return {
        name: _safe_indexing(value, rows) if count_rows(value) == n_rows else value
        for name, value in params.items()
    }
