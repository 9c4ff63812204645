"""False claims and power where few units stand behind a score, or time links the rows.

To see an earlier release beside this one, put its source on PYTHONPATH.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from printing import print_table
from scipy import signal, special
from simulation import rate, simulate
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import make_scorer

from foldwise import PerModel, compare_estimators, compare_predictions

MAE, MSE = "neg_mean_absolute_error", "neg_mean_squared_error"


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
    options = {"scoring": "neg_mean_absolute_error", "time": time}
    return errors - [[gain], [0]], np.zeros(len(time)), options


def persistent(rng, gain, n, memory=0.0, horizon="auto", is_dated=False, scoring=MSE):
    """Errors that follow AR(memory), or that sum the shocks within their horizon.

    For other metrics than MSE, the losses themselves persist so, which is harder.
    """
    shocks = rng.normal(size=(2, n + 1000))
    if horizon == "auto":
        errors = signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], shocks)
    else:
        errors = signal.lfilter(np.full(horizon, horizon**-0.5), 1, shocks)
    errors, y = errors[:, -n:], np.zeros(n)
    if scoring != MSE:
        errors = 5 + errors - [[gain], [0]]
    if is_dated:
        return errors, pd.Series(y, pd.date_range("2020", periods=n)), {"scoring": MSE}
    return errors, y, {"scoring": scoring, "horizon": horizon}


def episode(rng, gain):
    """All the positives fall within 25 of 500 periods."""
    y, time = np.arange(500) // 25 == 10, np.arange(500)
    return y + rng.normal(size=(2, 500)), y, {"scoring": "roc_auc", "time": time}


def costs(rng, gain, n, sigma, n_levels=None):
    """Forecasts that are 30% too low and 30% too high for the mean of skewed costs."""
    y = rng.lognormal(0, sigma, n)
    forecasts = np.outer([0.7, 1.3], np.full(n, np.exp(sigma**2 / 2)))
    by = None if n_levels is None else np.arange(n) % n_levels
    return forecasts, y, {"scoring": "neg_mean_squared_error", "by": by}


def ordinary(rng, gain, n, scoring):
    """Two models that see one signal through their own noise."""
    signal_, luck, *noise = rng.normal(size=(4, n))
    y, scores = signal_ + 0.5 * luck, signal_ + np.c_[[0.6, 0.6 + gain]] * noise
    if scoring == "neg_log_loss":
        scores = special.expit(1.5 * scores)
    elif scoring in ("recall", "f1"):
        scores = (scores > 0).astype(int)
    y = y if "error" in scoring else (y > 0).astype(int)
    return scores, y, {"scoring": scoring}


class Given(ClassifierMixin, BaseEstimator):
    """Predicts its one feature, so that by-row runs fast on the same designs."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return X[:, 0]

    decision_function = predict

    def predict_proba(self, X):
        return np.c_[1 - X[:, 0], X[:, 0]]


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
    for n in (2, 5, 10, 20):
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
    for n, memory in ((100, 0), (100, 0.9), (60, 0.95), (365, 0.99)):
        draw = partial(persistent, n=n, memory=memory)
        yield Cell(f"AR({memory}), {n} periods", draw)
        yield Cell(f"AR({memory}), {n} dated rows", partial(draw, is_dated=True))
        yield Cell(f"AR({memory}) losses, {n} periods", partial(draw, scoring=MAE))
    own = make_scorer(lambda y, p: np.abs(y - p).mean(), greater_is_better=False)
    resampled = partial(persistent, n=60, memory=0.95, scoring=own)
    yield Cell("AR(0.95) losses, 60 periods, by the bootstrap", resampled)
    yield Cell("ROC AUC, positives in 25 of 500 periods", episode)
    for horizon in (3, 6, 10, 12, 24):
        draw = partial(persistent, n=100, horizon=horizon)
        yield Cell(f"horizon {horizon}, 100 periods", draw)
    for n, sigma in ((200, 1.5), (1000, 1.5), (200, 2), (1000, 2)):
        yield Cell(f"costs, sigma {sigma}, {n} rows", partial(costs, n=n, sigma=sigma))
    by_level = partial(costs, n=800, sigma=1, n_levels=8)
    yield Cell("costs, sigma 1, any of 8 subgroups", by_level)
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
    for scoring, n, gain in (
        ("recall", 600, 0.4),
        ("f1", 300, 0.5),
        ("roc_auc", 200, 0.35),
        ("neg_log_loss", 200, 0.35),
        ("neg_mean_squared_error", 60, 0.4),
        ("neg_mean_squared_error", 200, 0.2),
        (MAE, 60, 0.4),
    ):
        draw = partial(ordinary, n=n, scoring=scoring)
        yield Cell(f"power, {scoring}, {n} rows", draw, gain)
    for n in (30, 100, 365):
        draw = partial(persistent, n=n, scoring=MAE)
        yield Cell(f"power, {n} independent periods", draw, 4 / n**0.5)


def trial(cell, rng):
    predictions, y, options = cell.draw(rng, cell.gain)
    predictions = dict(zip("ab", predictions, strict=True))
    if cell.on_splits:
        result = by_row(predictions, y, options)
    else:
        result = compare_predictions(predictions, y, **options)
    tests = result.pairs if result.subgroups is None else result.subgroups.rows
    return {"claim": any(test.significant for test in tests)}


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
