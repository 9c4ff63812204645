"""One fit scored on one split, from the model or from its stored outputs."""

import math
import traceback
from typing import Any

from foldwise._fitting.data import Fold, Part
from foldwise._fitting.model import Model
from foldwise._fitting.results import Outcome, RowScores
from foldwise._records.score_table import Failure
from foldwise._scoring.measurement import Measurement, measure
from foldwise._scoring.metric import lists_metrics
from foldwise._scoring.stand_in import MissingOutputError, Outputs


def described(error: Exception) -> Failure:
    """Return an error's type, and its message with any notes."""
    if isinstance(error, MissingOutputError):
        return Failure(str(error), str(error))
    message = "".join(traceback.format_exception_only(error)).strip()
    return Failure(type(error).__name__, message)


def score_fit(
    outcome: Outcome, model: Model, fold: Fold, outputs: Outputs, part: Part = "test"
) -> dict[str, Measurement]:
    """Fill in the scores. Of several metrics, one that fails costs no other."""
    measured: dict[str, Measurement] = {}
    outcome.scores, outcome.metric_errors = {}, {}
    for name, (scorer, metric, routes) in model.scorers.items():
        y, params = fold.y(part), fold.params(part, routes)
        try:
            if metric and fold.request.is_pooled:
                metric.response(outputs, y)
                outcome.scores[name] = 0.0  # The score comes later. This marks success.
                continue
            # A custom scorer may do anything, so by default it gets the real model.
            predicts_once = fold.request.bucketed == "all"
            own = metric if metric and y is not None else scorer
            found = measure(name, own, outputs, y, params, predicts_once)
            if lists_metrics(model.scoring) and list(found) != [name]:
                raise ValueError(f"The scorer {name!r} must return one number.")
        except Exception as error:
            if fold.request.raises or not lists_metrics(model.scoring):
                raise
            outcome.scores[name] = math.nan
            outcome.metric_errors[name] = described(error)
            continue
        outcome.scores |= {key: each.score for key, each in found.items()}
        outcome.is_single |= any(each.is_single for each in found.values())
        measured |= found
    return measured


def add_rows(outcome: Outcome, fold: Fold, measured: dict[str, Measurement]) -> None:
    """Give each finite score its rows' influences, if the request wants them."""
    buckets, bucketed = fold.buckets, fold.request.bucketed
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
