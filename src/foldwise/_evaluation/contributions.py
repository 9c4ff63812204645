"""How much each row adds to the difference between two models.

A row's contribution is its influence on the difference plus its share of the
difference itself. For a mean over rows, that is exactly its own part of the mean.
"""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from foldwise._evaluation.held_out import HeldOut
from foldwise._fitting.rows import RowScores
from foldwise._metrics.measurement import Measurement
from foldwise._readers.levels import level_name
from foldwise._utils.arrays import as_array, dates_of, period_codes
from foldwise._utils.typing import Floats, Ints

# A metric with no formula is scored once more without each prediction, which reads all
# the others of its test set.
_MOST_READ = 10**8


class Contributions(NamedTuple):
    """The tested rows by the size of their contributions, and what was predicted."""

    rows: Ints
    values: Floats
    predictions: list[Any]


def contributions(
    held: HeldOut, metric: str, pair: Sequence[str], splits: Ints
) -> Contributions:
    """Return each row's part of the first model's score minus the second's."""
    if metric not in held.metrics:
        raise ValueError(
            f"{metric} is scored from the model, so the rows' parts of it are unknown. "
            "Call for_metric first, with a metric of the predictions."
        )
    tests = held.test_sets(splits)
    rows, places = np.unique(np.concatenate(tests), return_inverse=True)
    weights = held.holdout.units.row_weights[rows][places]
    is_pooled = held.splits is None or held.splits.pooled
    ends: Any = [] if is_pooled else np.cumsum(list(map(len, tests)))[:-1]
    blocks = [own[weights[own] > 0] for own in np.split(np.arange(len(places)), ends)]
    parts, predictions = [], []
    with warnings.catch_warnings(action="ignore"):  # The comparison has raised these.
        for model in pair:
            found = held.measured(metric, held.lineup.runs_of(model), splits)
            runs = list(found.measurements.values())
            parts.append(
                np.mean([_parts(run, blocks, weights) for run in runs], axis=0)
            )
            predictions.append(_typical(runs, places))
    values = np.bincount(places, parts[0] - parts[1]).astype(float)
    order = np.argsort(-np.abs(values), kind="stable")
    return Contributions(
        rows[order], values[order], [own[order] for own in predictions]
    )


def _parts(whole: Measurement, blocks: Sequence[Ints], weights: Floats) -> Floats:
    """Return each prediction's part of the mean of the blocks' scores."""
    parts = np.zeros(len(weights))
    for entries in blocks:
        found, n, shares = whole.subset(entries), len(entries), weights[entries]
        if np.ptp(shares) and found.is_total(n):  # A total has the weights in it.
            shares = np.ones(n)
        one_by_one = np.arange(n) if len(weights) * n <= _MOST_READ else None
        if (own := RowScores.of(found, one_by_one)) is None:
            raise ValueError(
                "This metric has no formula for a row's part, so it is scored without "
                f"each prediction in turn. {len(weights):,} predictions in test sets "
                f"of {n:,} are too many for that. Use fewer splits, or call for_metric "
                "first with one of the usual metrics."
            )
        parts[entries] = own.influence / n + found.score * shares / shares.sum()
    return parts / len(blocks)


def _typical(runs: Sequence[Measurement], places: Ints) -> Any:
    """Return each row's most frequent label, or its mean prediction of a number."""
    predicted = [run.predicted for run in runs if run.predicted]
    values = np.concatenate([own.response for own in predicted])
    places = np.tile(places, len(runs))
    metric = predicted[0].metric
    may_be_labels = metric.is_for_classes or not metric.is_from_sklearn
    may_be_labels &= metric.methods in ((), ("predict",))
    are_numbers = values.dtype.kind in "iuf"
    are_labels = not are_numbers or (may_be_labels and not (values % 1).any())
    return np.apply_along_axis(_mode if are_labels else _mean, 0, values, places)


def _mean(values: Floats, places: Ints) -> Floats:
    return np.bincount(places, values) / np.bincount(places)


def _mode(values: Any, places: Ints) -> Any:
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
    units = held.splits.layout.units if held.splits else held.holdout.units
    if time is not None:
        codes = period_codes(time)
    elif units.horizon is not None:
        time = codes = units.codes
    else:
        return None
    _, firsts, places = np.unique(codes[rows], return_index=True, return_inverse=True)
    return list(map(level_name, as_array(time).ravel()[rows[firsts]])), places
