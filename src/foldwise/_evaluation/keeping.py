"""Whether a cross-validation keeps its predictions, and what its fits must return."""

import copy
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import issparse

from foldwise._evaluation.held_out import MOST_BYTES_KEPT, Directed, HeldOut, Splits
from foldwise._evaluation.on_splits import check_can_pool
from foldwise._evaluation.test_rows import Holdout
from foldwise._fitting.data import Dataset, Request
from foldwise._fitting.model import FitConfig, Model
from foldwise._fitting.results import FitResults
from foldwise._records.per_model import Lineup
from foldwise._records.score_table import Design
from foldwise._scoring.metric import Metric
from foldwise._scoring.stand_in import KEPT_METHODS
from foldwise._stats.standings import was_tried
from foldwise._utils.arrays import as_vector, plain_array
from foldwise._utils.checks import as_floats, count_rows, first_labels
from foldwise._utils.typing import Ints, Method

REMEDY = "Pass keep_predictions=True to compare_estimators."
# Each row's unit, bucket, weight and label are kept too.
_BYTES_PER_ROW = 32


def fit_request(
    models: Sequence[Model],
    data: Dataset,
    design: Design,
    config: FitConfig,
    method: Method,
    is_race: bool,
    buckets: Ints | None,
    classes: Any,
) -> tuple[Request, str]:
    """Return what each fit is to give, and why its predictions are not kept, if not."""
    why, is_cached, predicts_all = "", config.cache_dir is not None, False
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


def kept_predictions(
    results: FitResults,
    data: Dataset,
    model: Model,
    metrics: Mapping[str, Metric | None],
    splits: Splits,
    time: Any,
) -> HeldOut:
    """Return the predictions of a finished run. All are scored as `model` is."""
    # The user may go on to change their data.
    y, time, values = copy.deepcopy((data.y, time, _for_scorers(data, model)))
    params = {
        name: {argument: values[key] for argument, key in scoring.routes.items()}
        for name, scoring in model.scorers.items()
    }
    weights = next(iter(params.values())).get("sample_weight")
    weights = None if weights is None else as_floats("sample_weight", weights)
    plain, is_tried = plain_array(y), was_tried(results.is_done.shape, splits.n_tried)
    outputs = {
        name: [
            results.outputs.get((index, split)) if tried else None
            for split, tried in enumerate(is_tried[index])
        ]
        for index, name in enumerate(results.names)
    }
    # A fit without outputs fails on any later metric as it did on the first.
    failures = {
        name: {
            split: cause for split, cause in own.items() if outputs[name][split] is None
        }
        for name, own in results.errors(next(iter(model.scorers))).items()
    }
    return HeldOut(
        Lineup.of(dict.fromkeys(results.names)),
        Holdout(plain, replace(splits.layout.units, weights=weights), (), {}),
        y,
        first_labels(data.X, y),
        outputs,
        failures,
        metadata=values,
        metrics={k: Directed(m, True, params[k]) for k, m in metrics.items() if m},
        splits=replace(splits, layout=replace(splits.layout, y=plain)),
        time=time,
    )


def _for_scorers(data: Dataset, model: Model) -> dict[str, Any]:
    """Return the metadata that the scorers get, and any that has an entry per row."""
    wanted = {key for own in model.scorers.values() for key in own.routes.values()}
    return {
        key: value
        for key, value in data.metadata.items()
        if key in wanted or count_rows(value) == data.n_rows
    }
