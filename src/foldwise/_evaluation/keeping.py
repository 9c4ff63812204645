"""Whether a cross-validation keeps its predictions, and what its fits must return."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from foldwise._evaluation.held_out import MOST_BYTES_KEPT, Directed, HeldOut, Splits
from foldwise._fitting.config import FitConfig
from foldwise._fitting.data import Dataset, Request
from foldwise._fitting.model import Model
from foldwise._fitting.results import FitResults
from foldwise._metrics.metric import Metric
from foldwise._metrics.responses import KEPT_METHODS
from foldwise._readers.holdout import Holdout
from foldwise._records.per_model import Lineup
from foldwise._records.score_table import Design
from foldwise._stats.standings import was_tried
from foldwise._utils.arrays import plain_array
from foldwise._utils.checks import first_labels
from foldwise._utils.typing import Floats, Ints, Method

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
) -> tuple[Request, str]:
    """Return what each fit is to give, and why its predictions are not kept, if not."""
    why, is_cached, predicts_all = "", config.cache_dir is not None, False
    if data.y is None or sparse.issparse(data.y):
        why = "they are kept only beside a dense target y."
    elif config.keep_predictions:
        predicts_all = True
    else:
        n_bytes = _size(models, data.y, int(np.asarray(design.n_test).sum()))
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
    ), why


def _size(models: Sequence[Model], y: Any, n_predictions: int) -> int:
    """Estimate the bytes of all the predictions, with the rows that they are for."""
    target = np.asarray(y, dtype=None if hasattr(y, "shape") else object)
    n_outputs = target.size // len(target)
    n_methods = [
        sum(hasattr(m.estimator, own) for own in KEPT_METHODS[1:]) for m in models
    ]
    n_classes = len(set(target.ravel().tolist())) if any(n_methods) else 0
    numbers = n_outputs * (len(models) + n_classes * sum(n_methods))
    of_rows = 8 * target.size + _BYTES_PER_ROW * len(target)
    return n_predictions * (8 * numbers + 4) + of_rows


def kept_predictions(
    results: FitResults,
    data: Dataset,
    metrics: Mapping[str, Metric | None],
    weights: Floats | None,
    splits: Splits,
    time: Any,
) -> HeldOut:
    """Return the predictions of a finished run. `weights` are the judged metric's."""
    y = copy.deepcopy(data.y)  # The user may go on to change theirs.
    plain, is_tried = plain_array(y), was_tried(results.is_done.shape, splits.n_tried)
    return HeldOut(
        Lineup.of(dict.fromkeys(results.names)),
        Holdout(plain, replace(splits.layout.units, weights=weights), (), {}),
        y,
        first_labels(data.X, y),
        responses={
            name: [
                results.responses.get((model, split)) if tried else None
                for split, tried in enumerate(is_tried[model])
            ]
            for model, name in enumerate(results.names)
        },
        metrics={name: Directed(metric) for name, metric in metrics.items() if metric},
        splits=replace(splits, layout=replace(splits.layout, y=plain)),
        time=copy.deepcopy(time),
    )
