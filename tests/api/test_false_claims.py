"""Small calibrations: how often each test finds a difference between equal models."""

from functools import partial

import numpy as np
import pytest
from scipy import signal, stats
from sklearn.base import BaseEstimator

from foldwise import compare_estimators, compare_predictions
from foldwise._search.race import Gaps, StoppingRule


class Line(BaseEstimator):
    """Least squares through the origin, on one column."""

    def __init__(self, column):
        self.column = column

    def fit(self, X, y):
        self.slope_ = X[:, self.column] @ y / (X[:, self.column] ** 2).sum()
        return self

    def predict(self, X):
        return self.slope_ * X[:, self.column]

    def score(self, X, y):
        return -np.mean((self.slope_ * X[:, self.column] - y) ** 2)


@pytest.mark.slow
def test_equal_models_are_seldom_called_different():
    rng = np.random.default_rng(0)
    rejections = []
    for _ in range(150):
        X = rng.normal(size=(100, 2))
        result = compare_estimators(
            [Line(0), Line(1)], X, X.sum(axis=1) + rng.normal(size=100)
        )
        plain = stats.ttest_rel(*result.scores.values()).pvalue
        rejections.append(
            [result.pairs[0].p_value, result.tukey().p_values[0, 1], plain]
        )
    corrected, tukey, plain = np.mean(np.less(rejections, 0.05), axis=0)
    assert 0.01 < corrected == tukey < 0.12
    assert plain > 0.35


@pytest.mark.slow
def test_the_by_row_test_seldom_calls_equal_models_different():
    rng, rejections = np.random.default_rng(1), []
    for _ in range(100):
        X = rng.normal(size=(50, 2))
        models = [Line(0), Line(1)]
        options = {"n_splits": 10, "test_size": 0.4, "method": "by-row"}
        result = compare_estimators(
            models,
            X,
            X.sum(axis=1) + rng.normal(size=50),
            scoring="neg_mean_squared_error",
            **options,
        )
        rejections.append(result.pairs[0].p_value)
    assert np.mean(np.less(rejections, 0.05)) <= 0.08
    # A test that is merely timid would have no small p-values at all.
    assert np.mean(np.less(rejections, 0.3)) >= 0.15


@pytest.mark.slow
def test_a_race_seldom_stops_an_equal_model_as_worse():
    rng, rule, n_stopped = np.random.default_rng(0), StoppingRule(2, 30, 0.25, 0.05), 0

    def stops(so_far):
        behind = partial(Gaps.corrected, so_far, r_bar=0.25, eps=1e-16)
        return rule.stops(so_far, behind, None, np.zeros(2, dtype=bool))[1].any()

    for _ in range(400):
        # The second term makes the splits correlate as the corrected test assumes.
        scores = rng.normal(size=(2, 30)) + 0.5 * rng.normal(size=(2, 1))
        n_stopped += any(stops(scores[:, :m]) for m in range(3, 30))
    assert 0 < n_stopped <= 0.025 * 400


def mean_gap(y_true, y_pred):
    return np.abs(y_true - y_pred).mean()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "options", "n_draws"),
    [
        ("mcnemar", {"scoring": "accuracy"}, 400),
        ("delong", {"scoring": "roc_auc"}, 400),
        ("delta", {"scoring": "f1"}, 400),
        ("paired-t", {"scoring": "neg_mean_absolute_error"}, 400),
        ("diebold-mariano", {"scoring": "r2", "horizon": "auto"}, 400),
        ("bootstrap", {"scoring": mean_gap, "greater_is_better": False}, 80),
    ],
)
def test_each_test_on_one_test_set_holds_its_level(method, options, n_draws):
    rng, p_values = np.random.default_rng(0), []
    for _ in range(n_draws):
        draws = rng.normal(size=(3, 200))
        if "horizon" in options:
            draws = signal.lfilter([1], [1, -0.7], draws)
        truth, guesses = draws[0], draws[0] + draws[1:]
        if method in ("mcnemar", "delong", "delta"):
            truth = truth > 0
            guesses = guesses if method == "delong" else guesses > 0
        result = compare_predictions(dict(enumerate(guesses)), truth, **options)
        p_values.append(result.pairs[0].p_value)
    assert result.method == method
    for alpha in (0.05, 0.3):
        least, most = stats.binom.interval(0.995, n_draws, alpha)
        assert least <= np.sum(np.less(p_values, alpha)) <= most
