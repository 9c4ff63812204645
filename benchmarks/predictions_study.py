"""Metrics with no classical test, repeated folds and pooled scores.

False claims are counted between two equal models, each of which sees the same signal
through its own noise. Power is against a third model that sees further noise.
"""

from dataclasses import dataclass

import numpy as np
from learners import WIDTH, OnBlock, lda, nearest_neighbour, ridge
from printing import print_table
from race_study import Equals
from simulation import rate, simulate
from sklearn import metrics
from sklearn.model_selection import LeaveOneGroupOut, LeaveOneOut, RepeatedKFold
from workloads import PROFIT

from foldwise import compare_estimators, compare_predictions


class Labelling(OnBlock):
    def predict(self, X):
        return self.decide(X) > 0


class OnLogarithms(OnBlock):
    def fit(self, X, y):
        return super().fit(X, np.log(y))

    def predict(self, X):
        return np.exp(self.decide(X))


def models_for(learner, y, n_models=3):
    kind = Labelling if y.dtype == bool else OnLogarithms
    return {str(i): kind(learner, i, y.dtype == bool) for i in range(n_models)}


def draw(equals, rng):
    X, y = equals.draw(rng, 3)
    X[:, -WIDTH:] += 1.5 * rng.normal(size=(len(y), WIDTH))
    return X, y if y.dtype == bool else np.exp(y)


def claims(result):
    """Return whether the equal pair, and the unequal one, are called different."""
    alone = result.with_options(adjust="none")
    return [alone.pair("0", other).significant for other in "12"]


# These two are plain arithmetic, since each is computed thousands of times per sample.
def recall_at_precision(truth, scores):
    found = np.cumsum(truth[np.argsort(-scores)])
    is_precise = found >= 0.6 * np.arange(1, len(found) + 1)
    return found.max(where=is_precise, initial=0) / max(1, found[-1])


def median_error(truth, prediction):
    return np.median(np.abs(truth - prediction))


OF_LABELS = {
    "Matthews": "matthews_corrcoef",
    "profit": PROFIT,
    "recall at 60% precision": metrics.make_scorer(
        recall_at_precision, response_method="decision_function"
    ),
}
OF_NUMBERS = {
    "MAPE": "neg_mean_absolute_percentage_error",
    "Poisson deviance": "neg_mean_poisson_deviance",
    "median absolute error": metrics.make_scorer(median_error, greater_is_better=False),
}
SCENARIOS = [
    Equals("LDA, 200 rows", lda, 200, positives=0.5),
    Equals("LDA, 30 positives in 200 rows", lda, 200, positives=0.15),
    Equals("ridge, skewed target", ridge, 200),
    Equals("nearest neighbour, skewed target", nearest_neighbour, 200),
]


def metrics_trial(equals, rng):
    X, y = draw(equals, rng)
    scoring = OF_LABELS if y.dtype == bool else OF_NUMBERS
    result = compare_estimators(models_for(equals.learner, y), X, y, scoring=scoring)
    return {
        name: [
            *claims(own := result.for_metric(name)),
            *claims(own.with_options(method="corrected")),
        ]
        for name in scoring
    }


def repeats_trial(equals, rng):
    X, y = draw(equals, rng)
    scoring = "accuracy" if y.dtype == bool else "neg_mean_absolute_error"
    cv = RepeatedKFold(n_splits=5, n_repeats=10, random_state=0)
    models = models_for(equals.learner, y)
    held = compare_estimators(models, X, y, cv=cv, scoring=scoring).predictions()
    result = compare_predictions(
        dict(held), held.y, folds=held.folds, rows=held.rows, scoring=scoring
    )
    corrected = result.with_options(method="corrected")
    return {scoring: [*claims(result), *claims(corrected)]}


@dataclass(frozen=True)
class Pooled:
    """Subjects of `size` rows are left out one at a time."""

    label: str
    n_subjects: int
    size: int
    has_one_label: bool = False

    def draw(self, rng, n_subjects):
        subjects = np.repeat(np.arange(n_subjects), self.size)
        y = rng.random(len(subjects)) < 0.5
        if self.has_one_label:
            y = y[:: self.size][subjects]
        X = rng.normal(size=(len(y), 2 * WIDTH))
        X += 0.5 * rng.normal(size=(n_subjects, 2 * WIDTH))[subjects]
        return X + y[:, None] * np.repeat([0.8, 0.5], WIDTH), y, subjects


POOLED = [
    Pooled("leave-one-out on 40 rows", 40, 1),
    Pooled("30 subjects of 6 rows, mixed labels", 30, 6),
    Pooled("30 subjects of 6 rows, one label each", 30, 6, has_one_label=True),
]


def pooled_trial(design, rng):
    """Return each interval, and the same fits' difference on new subjects."""
    X, y, subjects = design.draw(rng, design.n_subjects)
    cv = {"cv": LeaveOneGroupOut(), "groups": subjects}
    if design.size == 1:
        cv = {"cv": LeaveOneOut()}
    models = models_for(lda, y, 2)
    result = compare_estimators(
        models, X, y, scoring=["f1", "roc_auc"], pooled=True, **cv
    )
    new_X, new_y, _ = design.draw(rng, 2000)
    record = {}
    for name in result.metrics:
        pair, scorer = result.for_metric(name).pair("0", "1"), metrics.get_scorer(name)
        first, second = (scorer(m.fit(X, y), new_X, new_y) for m in models.values())
        record[name] = pair.ci_low, pair.ci_high, pair.difference, first - second
    return record


def claim_rows(trial, only, n_sets):
    columns = "false claims", "power", "corrected: false claims", "corrected: power"
    for equals in SCENARIOS:
        if only in equals.label:
            for name, found in simulate(trial, equals, n_sets).items():
                rates = dict(zip(columns, map(rate, found.T), strict=True))
                yield {"models": equals.label, "metric": name} | rates


def pooled_rows(only, n_sets):
    for design in POOLED:
        if only in design.label:
            for name, found in simulate(pooled_trial, design, n_sets).items():
                low, high, estimates, truths = found.T
                truth = truths.mean()
                yield {
                    "design": design.label,
                    "metric": name,
                    "misses": rate((truth < low) | (high < truth)),
                    "bias / sd": f"{(estimates.mean() - truth) / estimates.std():+.2f}",
                }


def report(only, n_sets):
    print_table("The default on 30 splits, %", claim_rows(metrics_trial, only, n_sets))
    print_table("10 x 5 folds with rows=, %", claim_rows(repeats_trial, only, n_sets))
    print_table("Pooled scores, %", pooled_rows(only, n_sets))
