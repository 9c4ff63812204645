"""Whether a cross-validation keeps its predictions, and what its fits must return."""

import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from scipy.sparse import issparse

from foldwise._evaluation.pooling import check_can_pool
from foldwise._fitting.data import Dataset, Request
from foldwise._fitting.model import FitConfig, Model
from foldwise._records.score_table import Design
from foldwise._scoring.stand_in import KEPT_METHODS
from foldwise._utils.arrays import as_vector, plain_array
from foldwise._utils.typing import Ints

# By default, predictions that take more memory than this are not kept.
MOST_BYTES_KEPT = 256_000_000

REMEDY = "Pass keep_predictions=True to compare_estimators."
# Each row's unit, bucket, weight and label are kept too.
_BYTES_PER_ROW = 32


def fit_request(
    models: Sequence[Model],
    data: Dataset,
    design: Design,
    config: FitConfig,
    buckets: Ints | None,
    classes: Any,
) -> tuple[Request, str]:
    """Return what each fit is to give, and why its predictions are not kept, if not."""
    why, is_cached, predicts_all = "", config.cache_dir is not None, False
    method, is_race = config.method, config.may_stop
    n_predictions = int(np.asarray(design.n_test).sum())
    if data.y is None:
        why = "they are kept only beside a target y."
    elif config.keep_predictions:
        predicts_all = True
    else:
        n_bytes = size_of_outputs([m.estimator for m in models], data.y, n_predictions)
        if n_bytes > MOST_BYTES_KEPT:
            why = f"they would take about {n_bytes / 1e6:,.0f} MB. {REMEDY}"
        elif config.keep_predictions is False or is_race or method == "corrected":
            why = (
                'none are kept after a race, a search, method="corrected" or '
                f"keep_predictions=False. {REMEDY}"
            )
        predicts_all = not why or (
            is_cached and not is_race and n_bytes <= MOST_BYTES_KEPT
        )
    needs_them = (
        "pooled=True" if config.pooled else "by" if config.has_subgroups else ""
    )
    if needs_them and (why or not all(m.is_scored_on_predictions for m in models)):
        raise ValueError(
            f"{needs_them} needs y, and metrics of the predictions. Name the metrics, "
            "or wrap your function in make_scorer."
        )
    for _, metric, _ in models[0].scorers.values() if needs_them else ():
        assert metric is not None
        check_can_pool(metric, (model.tags for model in models), n_predictions)
    # Leaving out each bucket would cost a race more time than it saves.
    bucketed: Any = (
        "all" if method == "by-row" else "none" if is_race else "of predictions"
    )
    return Request(
        None if config.pooled else buckets,
        bucketed,
        predicts_all,
        is_cached or not why,
        bool(config.pooled),
        classes,
        config.on_error == "raise",
    ), why


def size_of_outputs(models: Collection[Any], y: Any, n_predictions: int) -> int:
    """Estimate the bytes of all the predictions, with the rows that they are for."""
    labels = as_vector(y)
    shape = y.shape if hasattr(y, "shape") else plain_array(y).shape
    n_outputs = math.prod(shape[1:])
    # NumPy gives every label the room of the longest.
    of_label = 8 if labels is None else max(8, labels.itemsize)
    n_methods = sum(hasattr(m, own) for m in models for own in KEPT_METHODS[1:])
    n_classes = 0
    if n_methods:
        n_classes = len(
            set((y.data if issparse(y) else plain_array(y)).ravel().tolist())
        )
    of_prediction = n_outputs * (of_label * len(models) + 8 * n_classes * n_methods)
    of_row = n_outputs * of_label + _BYTES_PER_ROW
    return int(n_predictions * (of_prediction + 4) + shape[0] * of_row)
