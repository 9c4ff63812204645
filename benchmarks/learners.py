"""Learners and metrics for the calibration study, which makes millions of tiny fits.

They are plain arithmetic because scikit-learn's input checks would take nine tenths of
the time. A learner takes X and y, and returns its decision function.
"""

import lightgbm
import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

WIDTH = 5


class OnBlock(BaseEstimator):
    """A learner that sees one block of columns."""

    def __init__(self, learner, block, classifies=False):
        self.learner = learner
        self.block = block
        self.classifies = classifies

    def _columns(self, X):
        return X[:, self.block * WIDTH : (self.block + 1) * WIDTH]

    def fit(self, X, y):
        self.decide_ = self.learner(self._columns(X), y)
        return self

    def decide(self, X):
        return self.decide_(self._columns(X))

    predict = decision_function = decide
    classes_ = np.array([False, True])

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.estimator_type = "classifier" if self.classifies else "regressor"
        return tags


def ridge(X, y):
    centre = X.mean(axis=0)
    centred = X - centre
    slopes = np.linalg.solve(centred.T @ centred + np.eye(X.shape[1]), centred.T @ y)
    return lambda new: (new - centre) @ slopes + y.mean()


def lda(X, y):
    low, high = X[~y].mean(axis=0), X[y].mean(axis=0)
    within = X - np.where(y[:, None], high, low)
    slopes = np.linalg.solve(within.T @ within / (len(y) - 2), high - low)
    log_odds = np.log(y.sum() / (~y).sum())
    return lambda new: (new - (low + high) / 2) @ slopes + log_odds


def logistic(X, y):
    X, slopes = np.c_[X, np.ones(len(y))], np.zeros(X.shape[1] + 1)
    penalty = np.diag(np.arange(len(slopes)) < len(slopes) - 1)
    for _ in range(6):  # Newton's method.
        p = expit(X @ slopes)
        curvature = X.T * (p * (1 - p)) @ X + penalty
        slopes += np.linalg.solve(curvature, X.T @ (y - p) - penalty @ slopes)
    return lambda new: new @ slopes[:-1] + slopes[-1]


def boosting(X, y):
    settings = {"learning_rate": 0.25, "num_leaves": 4, "max_bin": 32}
    settings |= {"verbose": -1, "num_threads": 1}
    return lightgbm.train(settings, lightgbm.Dataset(X, y), 20).predict


def neighbours(X, y):
    return lambda new: y[np.argpartition(cdist(new, X), 10)[:, :10]].mean(axis=1)


def nearest_neighbour(X, y):
    return lambda new: y[cdist(new, X).argmin(axis=1)]


def _tree(kind, X, y):
    tree = kind(random_state=0).fit(X.astype(np.float32), y, check_input=False)
    return lambda new: tree.predict(new.astype(np.float32), check_input=False)


def regression_tree(X, y):
    return _tree(DecisionTreeRegressor, X, y)


def classification_tree(X, y):
    return _tree(DecisionTreeClassifier, X, y)


def neg_mse(model, X, y):
    return -np.mean((model.decide(X) - y) ** 2)


def accuracy(model, X, y):
    return np.mean((model.decide(X) > 0) == y)


def roc_auc(model, X, y):
    decisions = model.decide(X)
    return np.mean(decisions[y, None] > decisions[~y])
