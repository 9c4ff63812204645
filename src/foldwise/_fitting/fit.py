"""One model fitted and scored on one split, as ``cross_validate`` does it."""

import math
import re
import time
import traceback
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from sklearn.base import clone

from foldwise._fitting import early_stopping, fit_warnings
from foldwise._fitting.data import Fold, Part
from foldwise._fitting.model import Model
from foldwise._fitting.results import Outcome, RowScores
from foldwise._fitting.sharing import steps as sharing
from foldwise._fitting.sharing.copies import Unshareable
from foldwise._fitting.sharing.ensembles import SharedEnsemble
from foldwise._fitting.sharing.sizes import final_step, with_final_step
from foldwise._fitting.sharing.steps import SharedStep
from foldwise._metrics.measurement import Measurement, as_number
from foldwise._metrics.metric import metric_of_scorer
from foldwise._metrics.predict_once import PredictOnce
from foldwise._utils.typing import Ints

_TRACEBACK_FRAMES = re.compile(
    r"(?s:.*)Traceback \(most recent call last\):\n(?: .*\n)+"
)


def fit_and_score(
    outcome: Outcome,
    model: Model,
    fold: Fold,
    chain: Sequence[SharedStep],
    ensemble: SharedEnsemble | None,
    raises: bool,
) -> None:
    """Fill in `outcome`. Unless `raises`, an error becomes part of it."""
    start, shared_before = time.perf_counter(), _seconds(chain)
    try:
        with fit_warnings.collecting(outcome.warnings):
            shares = chain or ensemble
            if not (shares and _succeeds_shared(outcome, model, fold, chain, ensemble)):
                _attempt(outcome, model, fold, (), None)
    except Exception as error:
        # LightGBM and XGBoost say this when they lack a validation set.
        if re.search("[Ff]or early stopping", str(error)):
            error.add_note(early_stopping.ADVICE)
        if raises:
            error.add_note(
                f"Raised by the model {model.name!r} on split {outcome.split}."
            )
            raise
        outcome.scores = {}
        if math.isnan(outcome.fit_time):  # As a search records a fit that failed.
            outcome.fit_time, outcome.score_time = time.perf_counter() - start, 0.0
        outcome.error = "".join(traceback.format_exception_only(error)).strip()
    outcome.warnings.extend(caught for step in chain for caught in step.warnings)
    outcome.shared_seconds = _seconds(chain)
    elapsed = time.perf_counter() - start
    outcome.own_seconds = elapsed - (outcome.shared_seconds - shared_before)


def _seconds(chain: Sequence[SharedStep]) -> float:
    return sum(step.fit_seconds + step.transform_seconds for step in chain)


def _succeeds_shared(
    outcome: Outcome,
    model: Model,
    fold: Fold,
    chain: Sequence[SharedStep],
    ensemble: SharedEnsemble | None,
) -> bool:
    """Try the shared work. A model counts as failed only if it also fails alone."""
    try:
        _attempt(outcome, model, fold, chain, ensemble)
    except (Unshareable, Exception):
        outcome.ran_alone = True
    return not outcome.ran_alone


def _fitted(
    outcome: Outcome,
    model: Model,
    fold: Fold,
    chain: Sequence[SharedStep],
    ensemble: SharedEnsemble | None,
) -> Any:
    """Return the fitted model. Its fit time is what it would have cost alone."""
    estimator = clone(model.estimator)
    if chain:
        sharing.insert_stand_ins(estimator, model, chain)
    if ensemble is not None and model.size is not None and ensemble.was_tried:
        final = ensemble.at(model.size.n)
        outcome.fit_time = _fit_seconds(chain) + ensemble.seconds(model.size.n)
        outcome.warnings += ensemble.warnings
        return with_final_step(estimator, final)
    if ensemble is not None:
        ensemble.was_tried = True
    start = time.perf_counter() - _fit_seconds(chain)
    estimator.fit(
        None if chain else fold.X("train", model.features, model.pairwise),
        *fold.y("train"),
        **fold.params("train", model.fit_routes),
    )
    outcome.fit_time = time.perf_counter() - start
    if ensemble is not None:
        seconds = outcome.fit_time - _fit_seconds(chain)
        ensemble.keep(final_step(estimator), seconds, outcome.warnings)
    return estimator


def _fit_seconds(chain: Sequence[SharedStep]) -> float:
    return sum(step.fit_seconds for step in chain)


def _attempt(
    outcome: Outcome,
    model: Model,
    fold: Fold,
    chain: Sequence[SharedStep],
    ensemble: SharedEnsemble | None,
) -> None:
    estimator = _fitted(outcome, model, fold, chain, ensemble)
    start = time.perf_counter()
    buckets = fold.buckets
    # A model's own score method needs the rows of X to score a part of them.
    needs_X = buckets is not None and model.scoring is None and not model.replaces_score
    uses_stand_ins = bool(chain) and model.scorer_only_predicts and not needs_X
    if not uses_stand_ins:
        sharing.restore_steps(estimator, model, chain)
    X = None if uses_stand_ins else fold.X("test", model.features, model.pairwise)
    once = PredictOnce(estimator, X, model.own_metric if model.replaces_score else None)
    # A custom scorer may do anything with a model, so it gets the real one by default.
    is_reused = fold.records_rows and (
        model.scorer_only_predicts or buckets is not None
    )
    results = _score(once if is_reused else estimator, X, model, fold, "test")
    outcome.scores, outcome.metric_errors = _numbers(results)
    outcome.is_single = any(map(_is_single, results.values()))
    outcome.score_time = time.perf_counter() - start
    if buckets is not None:
        _add_row_scores(outcome, once, X, model, fold, buckets)
    elif fold.records_rows:
        # These rows only check the scores, and must never cost a model its score.
        with suppress(Exception), fit_warnings.collecting([]):
            _add_row_scores(outcome, once, X, model, fold, None)
    if model.scores_training_rows:
        if uses_stand_ins:
            sharing.restore_steps(estimator, model, chain)
        X = fold.X("train", model.features, model.pairwise)
        outcome.train_scores, _ = _numbers(_score(estimator, X, model, fold, "train"))


def _score(
    estimator: Any, X: Any, model: Model, fold: Fold, part: Part
) -> dict[str, Any]:
    params = fold.params(part, model.score_routes)
    results = model.scorer(estimator, X, *fold.y(part), **params)
    if isinstance(results, dict):
        return {str(metric): result for metric, result in results.items()}
    as_number(results)  # Text is an error here, and must not pass for a traceback.
    return {model.metric: results}


def _numbers(results: dict[str, Any]) -> tuple[dict[str, float], dict[str, str]]:
    """Return the scores, and the errors of the metrics that failed."""
    # Among several metrics, scikit-learn reports a failed one as its traceback.
    errors = {
        metric: _TRACEBACK_FRAMES.sub("", result).strip()
        for metric, result in results.items()
        if isinstance(result, str)
    }
    scores = {
        metric: math.nan if metric in errors else as_number(result)
        for metric, result in results.items()
    }
    return scores, errors


def _is_single(score: Any) -> bool:
    """Tell whether a number, an array, a tensor or a series is of float32."""
    kind = "" if isinstance(score, float) else str(getattr(score, "dtype", ""))
    return kind.lower().endswith("float32")


def _add_row_scores(
    outcome: Outcome,
    fitted: PredictOnce,
    X: Any,
    model: Model,
    fold: Fold,
    buckets: Ints | None,
) -> None:
    """Give each finite score of `outcome` its rows' influences."""
    data = (X, *fold.y("test"))
    params = fold.params("test", model.score_routes)
    for name, score in outcome.scores.items():
        if not math.isfinite(score):
            continue
        scorer = model.scorers.get(name, model.scorer)
        own_params = model.params_of_metric(name, params)
        metric = model.own_metric if model.scoring is None else metric_of_scorer(scorer)
        found = Measurement.of_scorer(
            scorer, metric, fitted, data, own_params, name, score
        )
        if (rows := RowScores.of(found, buckets)) is not None:
            outcome.rows[name] = rows
