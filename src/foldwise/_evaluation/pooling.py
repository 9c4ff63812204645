"""Whether a metric can be averaged over the splits, or has to be pooled over them."""

import warnings
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
from sklearn.utils import Tags

from foldwise._scoring.closed_forms import basis_of, closed_form
from foldwise._scoring.measurement import Measurement
from foldwise._scoring.metric import Metric
from foldwise._splits.audit import SplitFacts
from foldwise._stats.evidence import RowVariances
from foldwise._stats.pair_variances import pair_squares
from foldwise._utils.arrays import plain_array
from foldwise._utils.checks import count_rows
from foldwise._utils.notes import Note
from foldwise._utils.typing import Floats, Ints

_MOST_DEGENERATE = 0.1
# These give NaN where they are undefined, and such splits are dropped.
_NAN_IF_UNDEFINED = ("roc_auc_score", "r2_score")
_RANKINGS = ("roc_auc_score", "average_precision_score")
_LARGER_FOLDS = "Use larger or stratified folds, such as StratifiedGroupKFold's."


def pooling_cautions(
    name: str, metric: Metric | None, y: Any, facts: SplitFacts, pooled: bool | None
) -> Iterator[Note]:
    """Yield a caution if the test sets do not suit a metric, as `pooled` takes it.

    Where `pooled` leaves the choice open, such test sets are an error.
    """
    if metric is None or y is None or not (lack := _lack(metric, y, facts)):
        return
    if pooled:
        if metric.name in _RANKINGS or metric.reads_scores:
            finding = (
                f"{lack}. Leaving one out shifts the balance of the classes in the "
                f"training set, which biases the pooled {name}."
            )
            yield Note("caution", finding, _LARGER_FOLDS)
    elif metric.name not in _NAN_IF_UNDEFINED:
        finding = f"{lack}, on which {name} means little. Its mean may mislead."
        if pooled is None:
            raise ValueError(
                f"{finding} {_LARGER_FOLDS} Or make the comparison with pooled=True to "
                "compute it once on all the predictions, or with pooled=False to "
                "average it all the same."
            )
        yield Note("caution", finding, _LARGER_FOLDS)


def check_can_pool(metric: Metric, tags: Iterable[Tags], n_predictions: int) -> None:
    """Refuse a metric that would misread the stacked predictions of several fits."""
    if metric.is_for_clusters or any(t.estimator_type == "clusterer" for t in tags):
        raise ValueError(
            "Each fit numbers its clusters in its own way, so the clusters of "
            "different fits cannot be pooled. Leave out pooled=True and by."
        )
    for argument, value in metric.bound.items():
        if count_rows(value) == n_predictions:
            raise ValueError(
                f"{argument} is bound into the scorer, so it would not follow its rows "
                "when they are pooled. Pass it in params, and ask for it with "
                "set_score_request."
            )


def ranking_biases(
    metric: Metric | None, pooled: Collection[Measurement], folds: Ints
) -> Floats:
    """Return how far pooling moves each model's score by a metric that ranks the rows.

    Pooling ranks the scores of different fits against each other, and their scales may
    differ. The bias is the pooled score minus the mean of the splits' own scores, on
    the splits that have several classes. `folds` is each prediction's split.
    """
    form, none = closed_form(metric), np.zeros(len(pooled))
    if not (pooled and metric and metric.reads_scores) or (
        form is not None and form.kind == "mean"
    ):
        return none
    splits = np.split(np.arange(len(folds)), np.flatnonzero(np.diff(folds)) + 1)
    y = next(plain_array(m.predicted.y) for m in pooled if m.predicted)
    splits = [entries for entries in splits if (y[entries] != y[entries[0]]).any()]
    with warnings.catch_warnings(action="ignore"):
        own = np.array([[m.on_rows(entries) for entries in splits] for m in pooled])
        is_scored = np.isfinite(own).all(axis=0)
        if not is_scored.any() or any(m.is_total(len(folds)) for m in pooled):
            return none
        entries = np.concatenate(list(compress(splits, is_scored)))
        whole = np.array([m.on_rows(entries) for m in pooled])
    return np.asarray(np.nan_to_num(whole - own[:, is_scored].mean(axis=1)))


def with_biases(found: RowVariances, biases: Floats) -> RowVariances:
    """Add the squared biases to the variances, so that no claim rests on them."""
    return replace(found, variances=found.variances + pair_squares(biases[:, None]))


def _lack(metric: Metric, y: Any, facts: SplitFacts) -> str:
    """Say what many test sets lack, unless the metric is a plain mean over rows."""
    form, most = closed_form(metric), _MOST_DEGENERATE * facts.n_splits
    is_mean = form is not None and form.kind in ("mean", "share of hits")
    if is_mean or metric.kwargs.get("average") == "micro":
        return ""
    if facts.n_single_rows > most:
        return f"{facts.n_single_rows:,} of {facts.n_splits:,} test sets hold one row"
    if facts.n_one_class > most and (
        metric.is_for_classes or basis_of(metric, y) != "all rows"
    ):
        return f"{facts.n_one_class:,} of {facts.n_splits:,} test sets hold one class"
    return ""
