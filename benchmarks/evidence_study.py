"""False claims and power where few units stand behind a score, or time links the rows.

To see an earlier release beside this one, put its source on PYTHONPATH.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from printing import print_table
from scipy import signal
from simulation import ALPHA, rate, simulate
from sklearn.base import BaseEstimator, ClassifierMixin

from foldwise import PerModel, compare_estimators, compare_predictions


def sick_patients(rng, gain, n_sick, scoring="roc_auc", n_visits=20):
    """Sixty patients. Each model has its own error for each patient and each visit."""
    groups = np.repeat(np.arange(60), n_visits)
    y = (groups < n_sick).astype(int)
    noise = rng.normal(size=(2, 60))[:, groups] + 0.5 * rng.normal(size=(2, len(y)))
    scores = noise + np.outer([1 + gain, 1], y)
    if scoring not in ("roc_auc", "average_precision"):
        scores = (scores > 0.5).astype(int)
    return scores, y, {"scoring": scoring, "groups": groups if n_visits > 1 else None}


def weighted(rng, gain, weights, n_units=40, size=10):
    """Units with these weights, on which each model has its own level of error."""
    groups = np.repeat(np.arange(n_units), size)
    errors = 5 + rng.normal(size=(2, n_units))[:, groups] - [[gain], [0]]
    errors += 0.5 * rng.normal(size=errors.shape)
    return (
        errors,
        np.zeros(len(groups)),
        {
            "scoring": "neg_mean_absolute_error",
            "sample_weight": weights(rng, n_units)[groups],
            "groups": groups if size > 1 else None,
        },
    )


def three(heavy, light):
    return lambda rng, n: np.where(np.arange(n) < 3, heavy, light)


def predicted_positives(rng, gain, n_predicted):
    """Two models of precision 0.8, which flag about `n_predicted` and 150 rows."""
    y = (rng.random(2000) < 0.3).astype(int)
    flags = [
        rng.random(2000)
        < n / 2000 * np.where(y, precision / 0.3, (1 - precision) / 0.7)
        for n, precision in ((n_predicted, 0.8), (150, 0.8 - gain))
    ]
    return np.array(flags, dtype=int), y, {"scoring": "precision"}


def panel(rng, gain, n_series, n_periods, memory=0.0):
    """Series that share a shock in each period, which hits each model differently."""
    shocks = rng.normal(size=(2, n_periods + 50))
    shocks = signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], shocks)[:, 50:]
    time = np.repeat(np.arange(n_periods), n_series)
    errors = 5 + 0.5 * shocks[:, time] + rng.normal(size=(2, len(time)))
    options = {"scoring": "neg_mean_absolute_error", "horizon": "auto"}
    if "time" in inspect.signature(compare_predictions).parameters:
        options["time"] = time
    return errors - [[gain], [0]], np.zeros(len(time)), options


class Given(ClassifierMixin, BaseEstimator):
    """Predicts its one feature, so that by-row runs fast on the same designs."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return X[:, 0]

    decision_function = predict


def by_row(predictions, y, options):
    time, cv = options.get("time"), {"n_splits": 15, "test_size": 0.5}
    if time is not None:
        origins = range(1, time.max() + 1)
        cv = {"cv": [(time < t, time == t) for t in origins], "time": time}
    return compare_estimators(
        {name: Given() for name in predictions},
        PerModel({name: own[:, None] for name, own in predictions.items()}),
        y,
        scoring=options["scoring"],
        groups=options.get("groups"),
        method="by-row",
        **cv,
    )


@dataclass(frozen=True)
class Cell:
    label: str
    draw: Callable
    gain: float = 0.0
    on_splits: bool = False


def cells():
    for n in (1, 2, 3, 5, 10, 30):
        yield Cell(
            f"ROC AUC, {n} sick of 60 patients", partial(sick_patients, n_sick=n)
        )
    for scoring in ("recall", "balanced_accuracy", "f1"):
        draw = partial(sick_patients, n_sick=3, scoring=scoring)
        yield Cell(f"{scoring}, 3 sick of 60 patients", draw)
    for n in (2, 5):
        draw = partial(sick_patients, n_sick=n, n_visits=1)
        yield Cell(f"ROC AUC, {n} positives in 60 independent rows", draw)
    for label, weights in {
        "weight on 3 of 40 groups": three(1, 0),
        "3 of 40 groups weigh 30": three(30, 1),
        "lognormal group weights": lambda rng, n: rng.lognormal(0, 1.5, n),
    }.items():
        yield Cell(label, partial(weighted, weights=weights))
    heavy_rows = partial(weighted, weights=three(100, 1), n_units=200, size=1)
    yield Cell("3 of 200 rows weigh 100", heavy_rows)
    for n in (5, 10, 20, 50):
        draw = partial(predicted_positives, n_predicted=n)
        yield Cell(f"precision, {n} predicted positives", draw)
    for n, periods, memory in ((46, 18, 0), (200, 12, 0), (500, 8, 0), (46, 18, 0.5)):
        draw = partial(panel, n_series=n, n_periods=periods, memory=memory)
        yield Cell(f"{n} series, {periods} periods, autocorrelation {memory}", draw)
    for label, draw in {
        "ROC AUC, 4 sick of 60 patients": partial(sick_patients, n_sick=4, n_visits=5),
        "precision, 10 predicted positives": partial(
            predicted_positives, n_predicted=10
        ),
        "46 series, 18 rolling origins": partial(panel, n_series=46, n_periods=19),
    }.items():
        yield Cell(f"by-row, {label}", draw, on_splits=True)
    mild = partial(weighted, weights=lambda rng, n: rng.uniform(0.5, 2, n))
    yield Cell("power, ROC AUC, 30 sick", partial(sick_patients, n_sick=30), 1)
    recall = partial(sick_patients, n_sick=30, scoring="recall")
    yield Cell("power, recall, 30 sick", recall, 1)
    flagged = partial(predicted_positives, n_predicted=50)
    yield Cell("power, 50 predicted positives", flagged, 0.2)
    yield Cell("power, group weights from 0.5 to 2", mild, 0.65)


def trial(cell, rng):
    predictions, y, options = cell.draw(rng, cell.gain)
    predictions = dict(zip("ab", predictions, strict=True))
    if cell.on_splits:
        result = by_row(predictions, y, options)
    else:
        result = compare_predictions(predictions, y, **options)
    return {"claim": result.pairs[0].p_value < ALPHA}


def report(only, n_sets):
    print_table(
        "Significant differences, %. They are false except in the rows on power.",
        (
            {
                "design": cell.label,
                "claims": rate(simulate(trial, cell, n_sets)["claim"]),
            }
            for cell in cells()
            if only in cell.label
        ),
    )
