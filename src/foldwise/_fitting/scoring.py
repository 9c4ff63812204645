"""One fit scored on one split, from the model or from its stored predictions."""

import math
import traceback
from dataclasses import dataclass
from typing import Any

from foldwise._fitting.data import Fold, Part
from foldwise._fitting.model import Model, Scoring
from foldwise._fitting.results import Outcome
from foldwise._fitting.rows import RowScores
from foldwise._metrics.measurement import Measurement, as_number
from foldwise._metrics.metric import lists_metrics
from foldwise._metrics.predict_once import PredictOnce
from foldwise._metrics.responses import Responses


def described(error: Exception) -> str:
    """Return an error's type, message and notes."""
    return "".join(traceback.format_exception_only(error)).strip()


@dataclass(frozen=True)
class Fitted:
    """A model's `responses` on one part of a fold, and the means to get more of them.

    `estimator` is None for predictions from the cache. `X` is None if shared steps
    hold the rows.
    """

    model: Model
    fold: Fold
    part: Part
    responses: Responses
    estimator: Any = None
    X: Any = None

    def score(self, outcome: Outcome, raises: bool) -> dict[str, Measurement]:
        """Fill in the scores. Of several metrics, one that fails costs no other."""
        found: dict[str, Measurement] = {}
        outcome.scores, outcome.metric_errors = {}, {}
        for name, scoring in self.model.scorers.items():
            try:
                own, is_single = self._measure(name, scoring)
            except Exception as error:
                if raises or not lists_metrics(self.model.scoring):
                    raise
                outcome.scores[name] = math.nan
                outcome.metric_errors[name] = described(error)
                continue
            outcome.scores |= {key: each.score for key, each in own.items()}
            outcome.is_single |= is_single
            found |= own
        return found

    def _measure(
        self, name: str, scoring: Scoring
    ) -> tuple[dict[str, Measurement], bool]:
        """Return what one scorer gives, and whether that came in single precision."""
        y, params = self.fold.y(self.part), self.fold.params(self.part, scoring.routes)
        if scoring.metric is not None and y:
            self._predict(self.responses.method_for(scoring.metric))
            predicted = self.responses.predicted(scoring.metric, y[0], params)
            # A pooled metric is computed later. This number only marks a success.
            score = 0.0 if self.fold.request.is_pooled else predicted.score()
            found = Measurement.of_predictions(predicted, as_number(score))
            return {name: found}, _is_float32(score)
        once = PredictOnce(self.estimator, self.X, self.responses.outputs)
        # A custom scorer may do anything, so by default it gets the real model.
        is_reused = self.fold.request.bucketed == "all"
        scores = scoring.scorer(
            once if is_reused else self.estimator, self.X, *y, **params
        )
        if not isinstance(scores, dict) or lists_metrics(self.model.scoring):
            scores = {name: scores}
        return {
            str(key): Measurement.of_scorer(
                scoring.scorer, once, (self.X, *y), params, key, as_number(score)
            )
            for key, score in scores.items()
        }, any(map(_is_float32, scores.values()))

    def _predict(self, method: str) -> None:
        """Add one method's output to the responses, if the model is at hand."""
        if method not in self.responses.outputs and self.estimator is not None:
            self.responses.outputs[method] = getattr(self.estimator, method)(self.X)

    def add_rows(self, outcome: Outcome, measured: dict[str, Measurement]) -> None:
        """Give each finite score its rows' influences, if the request wants them."""
        buckets, bucketed = self.fold.buckets, self.fold.request.bucketed
        for name, found in measured.items():
            if buckets is None or not math.isfinite(found.score):
                continue
            if bucketed == "all":
                rows = RowScores.of(found, buckets)
            else:
                rows = rows_if_possible(found, None if bucketed == "none" else buckets)
            if rows is not None:
                outcome.rows[name] = rows


def rows_if_possible(found: Measurement, buckets: Any) -> RowScores | None:
    """Return the influences on a metric of predictions, or None where that fails."""
    if found.predicted is None or found.predicted.metric.is_for_clusters:
        return None
    try:
        return RowScores.of(found, buckets)
    except Exception:  # The user's function may refuse fewer rows in any way.
        return None


def _is_float32(score: Any) -> bool:
    """Tell whether a number, an array, a tensor or a series is of float32."""
    kind = "" if isinstance(score, float) else str(getattr(score, "dtype", ""))
    return kind.lower().endswith("float32")
