"""How often a race, or a search with refits, rules out a truly best candidate.

Each candidate sees the same signal through its own noise, so all of them are truly
best. A family is half of the candidates, and is ruled out if none is a contender.

In a second part, half of the candidates are a little better on most rows, and pay for
that with rare, huge losses. A race may not see one before it stops their rivals.
"""

from dataclasses import dataclass

import numpy as np
from learners import WIDTH, OnBlock, lda, nearest_neighbour, ridge
from printing import print_table
from scipy.stats import norm
from simulation import ALPHA, rate, simulate
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import GridSearchCV

from foldwise import RaceSearchCV, compare_estimators, compare_search

# The number of candidates, and the samples for it as a multiple of the study's number.
SIZES = {2: 10, 6: 4, 20: 1.5, 80: 1}


@dataclass(frozen=True)
class Equals:
    label: str
    learner: object
    n_rows: int
    positives: float | None = None

    def draw(self, rng, k):
        signal = rng.normal(size=(self.n_rows, WIDTH))
        y = signal.sum(axis=1) / WIDTH**0.5 + 0.5 * rng.normal(size=self.n_rows)
        if self.positives:
            y = y > norm.isf(self.positives) * 1.25**0.5
        return np.hstack(signal + rng.normal(size=(k, self.n_rows, WIDTH))), y


def trial(equals, rng, k):
    X, y = equals.draw(rng, k)
    model = OnBlock(equals.learner, 0, classifies=y.dtype == bool)
    scoring = "roc_auc" if y.dtype == bool else "neg_mean_squared_error"
    settings = {"param_grid": {"block": range(k)}, "scoring": scoring, "refit": False}
    search = GridSearchCV(model, **settings).fit(X, y)
    record = {}
    for way, result in (
        ("raced", RaceSearchCV(model, **settings).fit(X, y).comparison_),
        ("refitted", compare_search(search, X, y, method="by-row")),
    ):
        is_out = np.array([f"block={i}" not in result.contenders for i in range(k)])
        has_effect = result.effects().varies["block"] < ALPHA
        record[way] = (
            is_out.mean(),
            is_out.reshape(2, -1).all(axis=1).mean(),
            has_effect,
        )
    return record


def row(equals, k, n_sets):
    run = simulate(lambda scenario, rng: trial(scenario, rng, k), equals, n_sets)
    return {"models": equals.label, "candidates": k, "samples": n_sets} | {
        way: "{:.1f}, {:.1f}, {:.1f}".format(*100 * found.mean(axis=0))
        for way, found in run.items()
    }


class Column(RegressorMixin, BaseEstimator):
    """Predicts one column, which is its absolute error on a target of zero."""

    def __init__(self, column):
        self.column = column

    def fit(self, X, y):
        return self

    def predict(self, X):
        return X[:, self.column]


@dataclass(frozen=True)
class RareLosses:
    """Every other model loses `size` on a `share` of 600 rows, and less on the rest.

    All the models have the same expected loss, and share some noise of size `common`.
    """

    label: str
    n_models: int
    share: float
    size: float
    common: float = 0.3

    def draw(self, rng):
        shape = 600, self.n_models
        losses = (
            1 + 0.2 * rng.random(shape) + self.common * rng.exponential(size=(600, 1))
        )
        rare = self.size * ((rng.random(shape) < self.share) - self.share)
        return losses + rare * (np.arange(self.n_models) % 2)


def rare_trial(case, rng):
    X, models = case.draw(rng), [Column(i) for i in range(case.n_models)]
    record = {}
    for way, race in (("raced", True), ("not raced", False)):
        result = compare_estimators(
            models, X, np.zeros(len(X)), scoring="neg_mean_absolute_error", race=race
        )
        record[way] = len(result.contenders) < case.n_models
    return record


RARE_LOSSES = [
    RareLosses("rare losses, 2% of size 10", 2, 0.02, 10),
    RareLosses("rare losses, 1% of size 20", 2, 0.01, 20),
    RareLosses("rare losses, 0.5% of size 30", 2, 0.005, 30),
    RareLosses("rare losses, 1% of size 20, much common noise", 2, 0.01, 20, 3),
    RareLosses("rare losses, 1% of size 20, 6 models", 6, 0.01, 20),
]


def report(only, n_sets):
    scenarios = [
        Equals("ridge, 50 rows", ridge, 50),
        Equals("ridge, 2,000 rows", ridge, 2000),
        Equals("nearest neighbour, 200 rows", nearest_neighbour, 200),
        Equals("LDA, 20 positives in 200 rows", lda, 200, positives=0.1),
    ]
    print_table(
        "A given candidate is ruled out, a family is, and effects() makes a claim, %",
        (
            row(equals, k, int(n_sets * multiple))
            for equals in scenarios
            if only in equals.label
            for k, multiple in SIZES.items()
        ),
    )
    runs = (
        (case.label, simulate(rare_trial, case, 10 * n_sets))
        for case in RARE_LOSSES
        if only in case.label
    )
    print_table(
        "Some of the equal models are ruled out, %",
        ({"losses": n} | {way: rate(v) for way, v in run.items()} for n, run in runs),
    )
