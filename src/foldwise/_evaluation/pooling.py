"""Pooled scores: a metric computed once, on the predictions of all the splits."""

import warnings
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from itertools import compress, repeat

import numpy as np
from sklearn.utils import Tags

from foldwise._evaluation.by_row import MetricRows
from foldwise._fitting.results import Outcome, RowScores
from foldwise._scoring.closed_forms import closed_form
from foldwise._scoring.measurement import Measurement
from foldwise._scoring.metric import Metric
from foldwise._stats.evidence import RowVariances
from foldwise._stats.pair_variances import pair_squares
from foldwise._utils.arrays import plain_array
from foldwise._utils.checks import count_rows
from foldwise._utils.typing import Floats, Ints


def add_pooled(
    rows: MetricRows, measured: Mapping[int, Measurement], splits: Ints
) -> None:
    """Share out each model's one score, on the stacked predictions of `splits`.

    With J splits and N predictions, a split's score is the pooled one plus J / N times
    the sum of its influences. So those scores average to the pooled one.
    """
    tests = [rows.splits.test_rows(split) for split in splits.tolist()]
    stacked, ends = np.concatenate(tests), np.cumsum(list(map(len, tests)))[:-1]
    for model, measurement in measured.items():
        whole = RowScores.of(measurement, rows.splits.buckets[stacked])
        assert whole is not None
        parts = np.split(whole.influence * len(splits) / len(stacked), ends)
        bases = repeat(None) if whole.bases is None else np.split(whole.bases, ends)
        for split, part, of_split in zip(splits.tolist(), parts, bases, strict=False):
            outcome = Outcome(model, split, {rows.name: measurement.score + part.sum()})
            influence = part * len(part) - part.sum()
            outcome.rows[rows.name] = RowScores(influence, whole.is_exact, of_split)
            rows.results.add(outcome)


def check_can_pool(metric: Metric, tags: Iterable[Tags], n_rows: int | None) -> None:
    """Refuse a metric that would misread the stacked predictions of several fits.

    A value that is bound into the metric must not have `n_rows` entries.
    """
    if metric.is_for_clusters or any(t.estimator_type == "clusterer" for t in tags):
        raise ValueError(
            "Each fit numbers its clusters in its own way, so the clusters of "
            "different fits cannot be pooled. Leave out pooled=True and by."
        )
    for argument, value in metric.bound.items():
        if n_rows is not None and count_rows(value) == n_rows:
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
