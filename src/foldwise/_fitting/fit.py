"""One model fitted and scored on one split, as ``cross_validate`` does it."""

import math
import re
import time
import traceback
from collections.abc import Sequence
from numbers import Real
from typing import Any

from sklearn.base import clone

from foldwise._fitting import fit_warnings
from foldwise._fitting.data import Fold
from foldwise._fitting.model import Model
from foldwise._fitting.outcome import Outcome
from foldwise._fitting.sharing import steps as sharing
from foldwise._fitting.sharing.steps import SharedStep

_TRACEBACK_FRAMES = re.compile(
    r"(?s:.*)Traceback \(most recent call last\):\n(?: .*\n)+"
)


def fit_and_score(
    outcome: Outcome,
    model: Model,
    fold: Fold,
    chain: Sequence[SharedStep],
    raises: bool,
) -> None:
    """Fill in `outcome`. Unless `raises`, an error becomes part of it."""
    start, shared_before = time.perf_counter(), _seconds(chain)
    try:
        with fit_warnings.collecting(outcome.warnings):
            try:
                _attempt(outcome, model, fold, chain)
            except sharing.Uncopyable:
                _attempt(outcome, model, fold, ())
    except Exception as error:
        if raises:
            error.add_note(
                f"Raised by the model {model.name!r} on split {outcome.split}."
            )
            raise
        outcome.scores = {}
        outcome.error = "".join(traceback.format_exception_only(error)).strip()
    outcome.warnings.extend(caught for step in chain for caught in step.warnings)
    outcome.shared_seconds = _seconds(chain)
    elapsed = time.perf_counter() - start
    outcome.own_seconds = elapsed - (outcome.shared_seconds - shared_before)


def _seconds(chain: Sequence[SharedStep]) -> float:
    return sum(step.fit_seconds + step.transform_seconds for step in chain)


def _attempt(
    outcome: Outcome, model: Model, fold: Fold, chain: Sequence[SharedStep]
) -> None:
    estimator = clone(model.estimator)
    if chain:
        sharing.insert_stand_ins(estimator, model, chain)
    # The fit time is what the model would cost alone, so it counts borrowed work.
    start = time.perf_counter() - sum(step.fit_seconds for step in chain)
    estimator.fit(
        None if chain else fold.X("train", model.pairwise),
        *fold.y("train"),
        **fold.params("train", model.fit_routes),
    )
    outcome.fit_time = time.perf_counter() - start

    uses_stand_ins = chain and model.scorer_only_predicts
    if not uses_stand_ins:
        sharing.restore_steps(estimator, model, chain)
    scores = model.scorer(
        estimator,
        None if uses_stand_ins else fold.X("test", model.pairwise),
        *fold.y("test"),
        **fold.params("test", model.score_routes),
    )
    if not isinstance(scores, dict):
        outcome.scores = {model.metric: _number(scores)}
        return
    for metric, score in scores.items():
        # Among several metrics, scikit-learn reports a failed one as its traceback.
        if isinstance(score, str):
            cause = _TRACEBACK_FRAMES.sub("", score).strip()
            outcome.metric_errors[str(metric)] = cause
            outcome.scores[str(metric)] = math.nan
        else:
            outcome.scores[str(metric)] = _number(score)


def _number(score: Any) -> float:
    if getattr(score, "size", None) == 1:
        score = score.item()
    if not isinstance(score, Real):
        raise ValueError(
            f"scoring must return a number or a dict of them; got {score!r}."
        )
    return float(score)
