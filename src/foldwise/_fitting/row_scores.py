"""The scores per row of one fit, from the predictions that it has made already."""

import math
from typing import Any

from sklearn.utils.metadata_routing import process_routing

from foldwise._fitting import fit_warnings
from foldwise._fitting.data import Fold
from foldwise._fitting.model import Model
from foldwise._fitting.outcome import Outcome, RowScores
from foldwise._metrics.measurement import Measurement
from foldwise._metrics.metric import metric_of_scorer
from foldwise._metrics.predict_once import PredictOnce
from foldwise._utils.estimators import is_routing_on
from foldwise._utils.typing import Ints


def add_row_scores(
    outcome: Outcome,
    fitted: PredictOnce,
    X: Any,
    model: Model,
    fold: Fold,
    buckets: Ints,
) -> None:
    """Give each finite score of `outcome` its rows' influences."""
    data = (X, *fold.y("test"))
    params = fold.params("test", model.score_routes)
    for name, score in outcome.scores.items():
        if not math.isfinite(score):
            continue
        scorer, own_params = model.scorers.get(name, model.scorer), params
        if params and scorer is not model.scorer and is_routing_on():
            own_params = process_routing(model.scorer, "score", **params)[name]["score"]
        metric = model.own_metric if model.scoring is None else metric_of_scorer(scorer)
        found = Measurement.of_scorer(
            scorer, metric, fitted, data, own_params, name, score
        )
        if found.influence is not None:
            outcome.rows[name] = RowScores(found.influence, is_exact=True)
            continue
        # What a metric has to say about part of a test set is nothing to the user.
        with fit_warnings.collecting([]):
            outcome.rows[name] = RowScores(found.influence_of_buckets(buckets), False)
