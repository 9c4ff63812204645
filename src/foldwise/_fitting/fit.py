"""One model fitted and scored on one split, as ``cross_validate`` does it."""

import math
import re
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

from sklearn.base import clone

from foldwise._fitting import early_stopping, fit_warnings, shared_fits
from foldwise._fitting.data import Fold, Part
from foldwise._fitting.model import Model
from foldwise._fitting.results import Outcome
from foldwise._fitting.scoring import add_rows, described, score_fit
from foldwise._fitting.shareable import final_step, with_final_step
from foldwise._fitting.shared_fits import SharedEnsemble, SharedStep, Unshareable
from foldwise._scoring.stand_in import Outputs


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
        shared_fits.insert_stand_ins(estimator, model, chain)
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
        *([] if (y := fold.y("train")) is None else [y]),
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
    raises: bool,
) -> None:
    estimator = _fitted(outcome, model, fold, chain, ensemble)
    start, request = time.perf_counter(), fold.request
    # A model's own score method needs the rows of X to score a part of them.
    needs_X = request.bucketed == "all" and not model.is_scored_on_predictions
    uses_stand_ins = bool(chain) and model.scorer_only_predicts and not needs_X
    if not uses_stand_ins:
        shared_fits.restore_steps(estimator, model, chain)

    def outputs_on(part: Part, is_shared: bool) -> Outputs:
        take_X = partial(fold.X, part, model.features, model.pairwise)
        source = (lambda: None) if is_shared else take_X
        return Outputs.of(estimator, source, model.tags, request.classes)

    outputs = outputs_on("test", uses_stand_ins)
    try:
        with fit_warnings.collecting(outcome.score_warnings):
            measured = score_fit(outcome, model, fold, "test", outputs, raises)
        outcome.score_time = time.perf_counter() - start
        add_rows(outcome, fold, measured)
    finally:  # A model that fails on this metric may yet be judged on another.
        if request.predicts_all:
            rewind = partial(shared_fits.rewind, estimator) if uses_stand_ins else None
            with fit_warnings.collecting([]):
                outputs.predict_the_rest(rewind)
        if request.returns_outputs:
            outcome.outputs = outputs.without_model()
    if model.scores_training_rows:
        if uses_stand_ins:
            shared_fits.restore_steps(estimator, model, chain)
        on_train = Outcome(0, 0)
        score_fit(on_train, model, fold, "train", outputs_on("train", False), raises)
        outcome.train_scores = on_train.scores
