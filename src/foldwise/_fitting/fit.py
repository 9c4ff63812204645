"""One model fitted and scored on one split, as ``cross_validate`` does it."""

import math
import re
import time
import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from sklearn.base import BaseEstimator, clone

from foldwise._fitting import early_stopping, sharing
from foldwise._fitting.data import Fold, Part
from foldwise._fitting.model import Model
from foldwise._fitting.results import Outcome, RowScores, collecting
from foldwise._fitting.sharing import SharedEnsemble, SharedStep, Unshareable
from foldwise._records.score_table import Failure
from foldwise._scoring.measurement import Measurement, measure
from foldwise._scoring.metric import lists_metrics
from foldwise._scoring.stand_in import MissingOutputError, Outputs


@dataclass
class Fit:
    """One fit, whose result goes into `outcome`.

    `chain` has the pipeline steps, and `ensemble` the members, that it shares with the
    fits of other models.
    """

    outcome: Outcome
    model: Model
    fold: Fold
    chain: Sequence[SharedStep] = ()
    ensemble: SharedEnsemble | None = None

    def run(self) -> None:
        """Fit and score. Unless errors are raised, one becomes part of the outcome."""
        outcome, start = self.outcome, time.perf_counter()
        try:
            with collecting(outcome.warnings):
                if not self._succeeds_shared():
                    Fit(outcome, self.model, self.fold)._attempt()
        except Exception as error:
            # LightGBM and XGBoost say this when they lack a validation set.
            if re.search("[Ff]or early stopping", str(error)):
                error.add_note(early_stopping.ADVICE)
            if self.fold.request.raises:
                name = self.model.name
                error.add_note(
                    f"Raised by the model {name!r} on split {outcome.split}."
                )
                raise
            outcome.scores, outcome.error = {}, failure_of(error)
            if math.isnan(outcome.fit_time):  # As a search records a fit that failed.
                outcome.fit_time, outcome.score_time = time.perf_counter() - start, 0.0
        outcome.warnings += (caught for step in self.chain for caught in step.warnings)

    def _succeeds_shared(self) -> bool:
        """Try any shared work. A model counts as failed only if it also fails alone."""
        if not (self.chain or self.ensemble):
            return False
        try:
            self._attempt()
        except (Unshareable, Exception):
            self.outcome.ran_alone = True
        return not self.outcome.ran_alone

    def _fitted(self) -> BaseEstimator:
        """Return the fitted model. Its fit time is what it would have cost alone."""
        outcome, model, fold = self.outcome, self.model, self.fold
        estimator, ensemble = clone(model.estimator), self.ensemble
        size = model.shareable.size
        if self.chain:
            sharing.insert_stand_ins(estimator, model.shareable, self.chain)
        if ensemble is not None and size is not None and ensemble.was_tried:
            final = ensemble.at(size.n)
            outcome.fit_time = self._shared_seconds + ensemble.seconds(size.n)
            outcome.warnings += ensemble.warnings
            return sharing.with_final_step(estimator, final)
        if ensemble is not None:
            ensemble.was_tried = True
        start = time.perf_counter() - self._shared_seconds
        estimator.fit(
            None if self.chain else fold.X("train", model.features, model.pairwise),
            *([] if (y := fold.y("train")) is None else [y]),
            **fold.params("train", model.fit_routes),
        )
        outcome.fit_time = time.perf_counter() - start
        if ensemble is not None:
            seconds = outcome.fit_time - self._shared_seconds
            ensemble.keep(sharing.final_step(estimator), seconds, outcome.warnings)
        return estimator

    @property
    def _shared_seconds(self) -> float:
        return sum(step.fit_seconds for step in self.chain)

    def _attempt(self) -> None:
        outcome, model, fold, chain = self.outcome, self.model, self.fold, self.chain
        estimator = self._fitted()
        start, request = time.perf_counter(), fold.request
        # A model's own score method needs the rows of X to score a part of them.
        needs_X = request.bucketed == "all" and not model.is_scored_on_predictions
        uses_stand_ins = bool(chain) and model.scorer_only_predicts and not needs_X
        if not uses_stand_ins:
            sharing.restore_steps(estimator, model.shareable, chain)

        def outputs_on(part: Part, is_shared: bool = False) -> Outputs:
            take_X = partial(fold.X, part, model.features, model.pairwise)
            source = (lambda: None) if is_shared else take_X
            return Outputs.of(estimator, source, model.tags, request.classes)

        outputs = outputs_on("test", uses_stand_ins)
        try:
            with collecting(outcome.score_warnings):
                measured = score_fit(outcome, model, fold, outputs)
            outcome.score_time = time.perf_counter() - start
            add_rows(outcome, fold, measured)
        finally:  # A model that fails on this metric may yet be judged on another.
            if request.predicts_all:
                rewind = partial(sharing.rewind, estimator)
                with collecting([]):
                    outputs.predict_the_rest(rewind if uses_stand_ins else None)
            if request.returns_outputs:
                outcome.outputs = outputs.without_model()
        if model.scores_training_rows:
            if uses_stand_ins:
                sharing.restore_steps(estimator, model.shareable, chain)
            on_train = Outcome(0, 0)
            score_fit(on_train, model, fold, outputs_on("train"), "train")
            outcome.train_scores = on_train.scores


def failure_of(error: Exception) -> Failure:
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
            source = metric if metric and y is not None else scorer
            by_key = measure(name, source, outputs, y, params, predicts_once)
            if lists_metrics(model.scoring) and list(by_key) != [name]:
                raise ValueError(f"The scorer {name!r} must return one number.")
        except Exception as error:
            if fold.request.raises or not lists_metrics(model.scoring):
                raise
            outcome.scores[name] = math.nan
            outcome.metric_errors[name] = failure_of(error)
            continue
        outcome.scores |= {key: each.score for key, each in by_key.items()}
        outcome.is_single |= any(each.is_single for each in by_key.values())
        measured |= by_key
    return measured


def add_rows(outcome: Outcome, fold: Fold, measured: dict[str, Measurement]) -> None:
    """Give each finite score its rows' influences, if the request wants them."""
    buckets, bucketed = fold.buckets, fold.request.bucketed
    for name, measurement in measured.items():
        if buckets is None or not math.isfinite(measurement.score):
            continue
        if bucketed == "all":
            rows = RowScores.of(measurement, buckets)
        else:
            rows = rows_if_possible(
                measurement, None if bucketed == "none" else buckets
            )
        if rows is not None:
            outcome.rows[name] = rows


def rows_if_possible(measurement: Measurement, buckets: Any) -> RowScores | None:
    """Return the influences on a metric of predictions, or None where that fails."""
    if measurement.predicted is None or measurement.predicted.metric.is_for_clusters:
        return None
    try:
        return RowScores.of(measurement, buckets)
    except Exception:  # The user's function may refuse fewer rows in any way.
        return None
