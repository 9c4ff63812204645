"""Data, estimators and checks that several test modules use."""

import os
import time
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
from numpy.testing import assert_array_equal
from scipy.linalg import hadamard
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.datasets import make_classification, make_regression
from sklearn.model_selection import ShuffleSplit, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from foldwise import compare_estimators, compare_scores

X, y = make_classification(
    150, n_features=6, n_informative=4, flip_y=0.1, random_state=0
)
X_reg, y_reg = make_regression(120, 5, noise=30, random_state=0)
GROUPS = np.arange(150) // 5
WEIGHTS = np.random.default_rng(0).uniform(0.1, 5, 150)
CV = ShuffleSplit(4, test_size=0.3, random_state=0)


def classifiers():
    return {
        "bayes": GaussianNB(),
        "tree": DecisionTreeClassifier(max_depth=3, random_state=0),
    }


def compared(scores, **options):
    return compare_scores(scores, n_train=80, n_test=20, **options)


def random_scores(means, n_splits=30, noise=0.01, seed=0):
    """Return scores that share a split effect, by name. A list is named m0, m1, ..."""
    if not isinstance(means, dict):
        means = {f"m{i}": mean for i, mean in enumerate(means)}
    rng = np.random.default_rng(seed)
    shared = rng.normal(0, 0.02, n_splits)
    return {
        name: mean + shared + rng.normal(0, noise, n_splits)
        for name, mean in means.items()
    }


def assert_same_scores(first, second):
    assert (first.names, first.metrics) == (second.names, second.metrics)
    for metric in first.metrics:
        ours, theirs = first.for_metric(metric).scores, second.for_metric(metric).scores
        for name in ours:
            assert_array_equal(ours[name], theirs[name])


def assert_matches_cross_validate(models, X=X, y=y, *, cv=CV, n_jobs=None, **shared):
    """The central check: every score is the one that scikit-learn gets, to the bit."""
    result = compare_estimators(models, X, y, cv=cv, n_jobs=n_jobs, **shared)
    assert result.names == tuple(models)
    for name, model in models.items():
        expected = cross_validate(model, X, y, cv=cv, error_score="raise", **shared)
        columns = [key for key in expected if key.startswith("test_")]
        for metric, column in zip(result.metrics, columns, strict=True):
            assert_array_equal(result.for_metric(metric).scores[name], expected[column])
    return result


def record(log, event):
    """Count an event in a file, which works across processes and is no cache input."""
    if log is not None:
        with Path(log).open("a") as file:
            file.write(event + "\n")


def take_counts(log):
    """Return the events since the last call."""
    path = Path(log)
    counts = Counter(path.read_text().splitlines() if path.exists() else [])
    path.unlink(missing_ok=True)
    return counts


class Probe(ClassifierMixin, BaseEstimator):
    """Naive Bayes that can log its fits, and be slow, warn or fail on demand."""

    def __init__(
        self, label="fit", log=None, smoothing=1e-9, seconds=0, warns=None, fails=None
    ):
        self.label = label
        self.log = log
        self.smoothing = smoothing
        self.seconds = seconds
        self.warns = warns
        self.fails = fails

    def fit(self, X, y):
        time.sleep(self.seconds)
        if self.warns:
            warnings.warn(f"gap was {np.sum(X):.3e}", self.warns, stacklevel=1)
        if self.fails is True or (self.fails and self.fails(X)):
            raise ZeroDivisionError("the probe broke")
        self.model_ = GaussianNB(var_smoothing=self.smoothing).fit(X, y)
        self.classes_ = self.model_.classes_
        record(self.log, self.label.format(pid=os.getpid()))
        return self

    def predict(self, X):
        return self.model_.predict(X)

    def predict_proba(self, X):
        return self.model_.predict_proba(X)


class Shift(TransformerMixin, BaseEstimator):
    """Adds an offset to the first column, and logs its fits and its transforms."""

    def __init__(self, offset=0.0, log=None, seconds=0):
        self.offset = offset
        self.log = log
        self.seconds = seconds

    def fit(self, X, y=None):
        time.sleep(self.seconds)
        record(self.log, "fit")
        self.total_ = np.sum(self.offset)
        return self

    def transform(self, X):
        record(self.log, "transform")
        shifted = np.array(X)
        shifted[:, 0] += self.total_
        return shifted


NASTY_NAMES = [
    "<b>x</b>",
    "a|b",
    "50%_$x$",
    "_first",
    "two\nlines",
    "ü模型",
    r"[1]--&#{\x^~",
    "*`q`* &amp; $\\frac$",
    "\x1b[31mred",
]


def chain_scores():
    """Return scores on which A ties B, B ties C, and A beats C."""
    deviations = 0.01 * hadamard(32)[1:4]
    return dict(zip("ABC", deviations + np.c_[[0.824, 0.812, 0.8]], strict=True))
