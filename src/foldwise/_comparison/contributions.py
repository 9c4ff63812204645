"""How much each row adds to the difference between two models.

The contributions sum to the difference. For a mean over rows, a row's contribution is
exactly its own part of the mean.
"""

import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from foldwise._evaluation.held_out import HeldOut
from foldwise._fitting.results import RowScores
from foldwise._scoring import closed_forms
from foldwise._scoring.measurement import Measurement
from foldwise._subgroups.levels import level_name
from foldwise._utils.arrays import (
    as_array,
    concatenate,
    dates_of,
    is_per_output,
    is_sortable,
    period_codes,
    plain_array,
)
from foldwise._utils.typing import Array, Bools, Floats, Ints
from foldwise._verdict.analysis import Analysis

Measurements = Sequence[Measurement]  # One for each training run of a model.

# A metric with no formula is scored once more without each prediction, which reads all
# the others of its test set.
_MOST_READ = 10**8


class Contributions(NamedTuple):
    """The tested rows by the size of their contributions, and what was predicted."""

    rows: Ints
    values: Floats
    predictions: list[Any]


def contributions(
    held: HeldOut, analysis: Analysis, pair: Sequence[str]
) -> Contributions:
    """Return each row's part of the first model's score minus the second's."""
    standings, metric = analysis.standings, analysis.metric
    n_splits = standings.n_scores[list(map(analysis.sample.position, pair))].min()
    splits = standings.splits[:n_splits]
    if metric not in held.metrics:
        raise ValueError(
            f"{metric} is scored from the model, so the rows' parts of it are unknown. "
            "Call for_metric first, with a metric of the predictions."
        )
    tests = held.test_sets(splits)
    rows, places = np.unique(np.concatenate(tests), return_inverse=True)
    weights = held.weighted_for(metric).units.row_weights[rows][places]
    is_pooled = held.splits is None or held.splits.pooled
    ends: Any = [] if is_pooled else np.cumsum(list(map(len, tests)))[:-1]
    blocks = [
        block[weights[block] > 0] for block in np.split(np.arange(len(places)), ends)
    ]
    parts = np.zeros(len(places))
    with warnings.catch_warnings(action="ignore"):  # The comparison has raised these.
        measure = partial(held.measurement, metric, splits=splits)
        runs = [list(map(measure, held.lineup.runs_of(model))) for model in pair]
        for entries in blocks:
            a, b = ([run.subset(entries) for run in of_model] for of_model in runs)
            shares = _of_ranks(a, b, weights[entries])
            if shares is None:
                shares = _with_common_slope(a, b)
            if shares is None:
                shares = _with_own_slopes(a, b, weights[entries], len(places))
            parts[entries] = shares / len(blocks)
    values = np.bincount(places, parts).astype(float)
    predictions = [_typical(of_model, places) for of_model in runs]
    order = np.argsort(-np.abs(values), kind="stable")
    return Contributions(
        rows[order], values[order], [column[order] for column in predictions]
    )


def _of_ranks(a: Measurements, b: Measurements, weights: Floats) -> Floats | None:
    """Return the contributions to ROC AUC, or None for a metric that does not rank.

    The AUC is the mean placement of either class's rows, so each class gives half.
    """
    first = a[0].predicted
    assert first is not None
    function = first.metric.function
    if function not in (roc_auc_score, average_precision_score):
        return None
    y = plain_array(first.y)
    is_binary = y.size == len(y) and len(np.unique(y)) == 2
    if function is not roc_auc_score or not is_binary or a[0].influence() is None:
        raise ValueError(
            f"A row has no part of its own in this {first.metric.name}, which ranks "
            "the rows against each other. Call for_metric first, with a metric such "
            'as "neg_brier_score".'
        )
    classes = np.unique(y.ravel(), return_inverse=True)[1]
    shares = weights / np.bincount(classes, weights)[classes]
    of_a, of_b = (
        np.mean([_placements(run, classes == 1, weights) for run in runs], axis=0)
        for runs in (a, b)
    )
    return np.asarray(first.metric.sign * (of_a - of_b) * shares / 2)


def _placements(run: Measurement, is_positive: Bools, weights: Floats) -> Floats:
    """Return the share of the other class against which each row is ranked rightly."""
    assert run.predicted is not None
    scores = plain_array(run.predicted.response).ravel()
    ranks, positives, negatives = closed_forms.by_level(is_positive, scores, weights)
    beats, is_beaten = closed_forms.placements(positives, negatives)
    return np.where(is_positive, beats[ranks], is_beaten[ranks])


def _with_common_slope(a: Measurements, b: Measurements) -> Floats | None:
    """Return the contributions to a metric such as RMSE or F1, or None for any other.

    Such a metric's slope depends on its value. If each model had its own slope, a row
    could count for the model that predicted it worse. So the influences are taken
    within the predictions of both models, stacked.
    """
    predicted = [run.predicted for run in (*a, *b) if run.predicted]
    first = predicted[0]
    form = closed_forms.closed_form(first.metric)
    if form is None or form.kind != "function of means":
        return None
    responses = np.stack([plain_array(run.response) for run in predicted])
    n = responses.shape[1]
    stacked = first.subset(np.tile(np.arange(n), len(predicted)))
    stacked = stacked._replace(response=np.concatenate(responses))
    if (influence := closed_forms.influence(*stacked, stacked.score())) is None:
        return None
    of_a, of_b = np.split(influence.reshape(-1, n) / n, [len(a)])
    values = of_a.mean(axis=0) - of_b.mean(axis=0)
    total = np.mean([run.score for run in a]) - np.mean([run.score for run in b])
    differs = (responses != responses[0]).any(axis=0).reshape(n, -1).any(axis=1)
    return np.asarray(
        values + _shares_of_remainder(float(total - values.sum()), values, differs)
    )


def _shares_of_remainder(rest: float, values: Floats, differs: Bools) -> Floats:
    """Divide `rest` among the rows, so that the approximate `values` add up exactly.

    The rows whose values have the sign of `rest` take it, so that no sign changes. If
    there are none, all the values shrink. The values may all be zero, as for the
    precision of a model that flags nothing. The rows on which the models differ then
    take equal shares.
    """
    for shares in (np.maximum(np.sign(rest) * values, 0), np.abs(values), differs):
        if shares.any():
            return np.asarray(rest * shares / shares.sum())
    return np.zeros(len(values))


def _with_own_slopes(
    a: Measurements, b: Measurements, weights: Floats, n_in_all: int
) -> Floats:
    """Return the contributions from each model's own influences."""
    of_a, of_b = ([_parts(run, weights, n_in_all) for run in runs] for runs in (a, b))
    return np.asarray(np.mean(of_a, axis=0) - np.mean(of_b, axis=0))


def _parts(measurement: Measurement, weights: Floats, n_in_all: int) -> Floats:
    """Return each prediction's influence on a score, plus its share of that score."""
    n = len(weights)
    if np.ptp(weights) and measurement.is_total(n):  # A total has the weights in it.
        weights = np.ones(n)
    one_by_one = np.arange(n) if n_in_all * n <= _MOST_READ else None
    if (rows := RowScores.of(measurement, one_by_one)) is None:
        raise ValueError(
            "This metric has no formula for a row's part, so it is scored without "
            f"each prediction in turn. {n_in_all:,} predictions in test sets "
            f"of {n:,} are too many for that. Use fewer splits, or call for_metric "
            "first with one of the usual metrics."
        )
    return np.asarray(rows.influence / n + measurement.score * weights / weights.sum())


def _typical(runs: Measurements, places: Ints) -> Array:
    """Return each row's most frequent label, or its mean prediction of a number."""
    predicted = [run.predicted for run in runs if run.predicted]
    response = concatenate([run.response for run in predicted])
    values = np.hstack(response) if is_per_output(response) else plain_array(response)
    places = np.tile(places, len(runs))
    if not is_sortable(values):  # Records and lists have no mean, so show the first.
        return values[np.unique(places, return_index=True)[1]]
    metric = predicted[0].metric
    may_be_labels = metric.is_for_classes or not metric.is_from_sklearn
    may_be_labels &= metric.methods in ((), ("predict",))
    are_numbers = values.dtype.kind in "iuf"
    are_labels = not are_numbers or (may_be_labels and not (values % 1).any())
    return np.apply_along_axis(_mode if are_labels else _mean, 0, values, places)


def _mean(values: Floats, places: Ints) -> Floats:
    return np.bincount(places, values) / np.bincount(places)


def _mode(values: Array, places: Ints) -> Array:
    labels, codes = np.unique(values, return_inverse=True)
    cells, counts = np.unique(places * len(labels) + codes, return_counts=True)
    rows, codes = np.divmod(cells, len(labels))
    order = np.lexsort((-counts, rows))
    return labels[codes[order][np.unique(rows[order], return_index=True)[1]]]


def periods_of(held: HeldOut, rows: Ints) -> tuple[list[str], Ints] | None:
    """Return the names of these rows' periods in time order, and each row's place."""
    time, labels = held.time, held.labels
    if time is None and hasattr(labels, "to_series"):
        dates = dates_of(labels.to_series())
        time = None if dates is None or dates.hasnans else dates
    units = held.units
    if time is not None:
        codes = period_codes(time)
    elif units.horizon is not None:
        time = codes = units.codes
    else:
        return None
    _, firsts, places = np.unique(codes[rows], return_index=True, return_inverse=True)
    return list(map(level_name, as_array(time).ravel()[rows[firsts]])), places
