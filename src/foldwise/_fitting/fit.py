"""One model fitted and scored on one split, as ``cross_validate`` does it."""

import math
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from sklearn.base import clone

from foldwise._fitting import early_stopping, fit_warnings
from foldwise._fitting.data import Fold
from foldwise._fitting.model import Model
from foldwise._fitting.results import Outcome
from foldwise._fitting.scoring import Fitted, described
from foldwise._fitting.sharing import steps as sharing
from foldwise._fitting.sharing.copies import Unshareable
from foldwise._fitting.sharing.ensembles import SharedEnsemble
from foldwise._fitting.sharing.sizes import final_step, with_final_step
from foldwise._fitting.sharing.steps import SharedStep
from foldwise._metrics.responses import KEPT_METHODS, Responses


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
            if not (
                shares
                and _succeeds_shared(outcome, model, fold, chain, ensemble, raises)
            ):
                _attempt(outcome, model, fold, (), None, raises)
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
        outcome.error = described(error)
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
    raises: bool,
) -> bool:
    """Try the shared work. A model counts as failed only if it also fails alone."""
    try:
        _attempt(outcome, model, fold, chain, ensemble, raises)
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


def _predict_the_rest(fitted: Fitted) -> None:
    """Call the methods that no metric has read. Their errors cost no score."""
    model, responses = fitted.model, fitted.responses
    for method in KEPT_METHODS:
        if method not in responses.methods or method in responses.outputs:
            continue
        # A step may have changed the rows in place, so each call starts afresh.
        X = None
        if fitted.X is None:
            sharing.rewind(fitted.estimator)
        else:
            X = fitted.fold.X("test", model.features, model.pairwise)
        with suppress(Exception), fit_warnings.collecting([]):
            responses.outputs[method] = getattr(fitted.estimator, method)(X)


def _attempt(
    outcome: Outcome,
    model: Model,
    fold: Fold,
    chain: Sequence[SharedStep],
    ensemble: SharedEnsemble | None,
    raises: bool,
) -> None:
    estimator = _fitted(outcome, model, fold, chain, ensemble)
    start, request = time.perf_counter(), fold.request
    # A model's own score method needs the rows of X to score a part of them.
    needs_X = request.bucketed == "all" and not model.is_scored_on_predictions
    uses_stand_ins = bool(chain) and model.scorer_only_predicts and not needs_X
    if not uses_stand_ins:
        sharing.restore_steps(estimator, model, chain)
    X = None if uses_stand_ins else fold.X("test", model.features, model.pairwise)
    fitted = Fitted(model, fold, "test", Responses.of(estimator), estimator, X)
    with fit_warnings.collecting(outcome.score_warnings):
        measured = fitted.score(outcome, raises)
    outcome.score_time = time.perf_counter() - start
    fitted.add_rows(outcome, measured)
    if request.predicts_all:
        _predict_the_rest(fitted)
    if request.returns_responses:
        outcome.responses = fitted.responses
    if model.scores_training_rows:
        if uses_stand_ins:
            sharing.restore_steps(estimator, model, chain)
        X, on_train = fold.X("train", model.features, model.pairwise), Outcome(0, 0)
        fitted = Fitted(model, fold, "train", Responses.of(estimator), estimator, X)
        fitted.score(on_train, raises)
        outcome.train_scores = on_train.scores
