"""A small calibration. Without the correction, about half of these claims are false."""

import numpy as np
from scipy import stats
from sklearn.base import BaseEstimator

from foldwise import compare_estimators


class Line(BaseEstimator):
    """Least squares through the origin, on one column."""

    def __init__(self, column):
        self.column = column

    def fit(self, X, y):
        self.slope_ = X[:, self.column] @ y / (X[:, self.column] ** 2).sum()
        return self

    def score(self, X, y):
        return -np.mean((self.slope_ * X[:, self.column] - y) ** 2)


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
