"""Pipeline steps that break the assumptions which would make sharing them easy."""

import threading

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import FunctionTransformer


class Step(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.is_fitted_ = True
        return self

    def transform(self, X):
        return X + 0


class AddsInPlace(Step):
    def transform(self, X):
        X += 1
        return X


class DrawsAtTransform(BaseEstimator):
    def fit(self, X, y=None):
        self.rng_ = np.random.default_rng(0)
        return self

    def transform(self, X):
        return X + self.rng_.normal(size=X.shape)


class ChangesTheTarget(Step):
    def fit(self, X, y):
        y[::3] = y[0]
        return super().fit(X)


class KeepsTheTarget(Step):
    def fit(self, X, y):
        self.y_ = y
        return self

    def transform(self, X):
        return X + self.y_.mean()


class ReturnsItsState(Step):
    def fit_transform(self, X, y=None):
        self.seen_ = {"rows": [X * 2]}
        return self.seen_["rows"][0]

    def transform(self, X):
        return X * 2 + self.seen_["rows"][0].mean()


class KeepsItsInput(Step):
    def fit_transform(self, X, y=None):
        self.X_ = X
        return X

    def transform(self, X):
        return X - self.X_.mean()


class Locked(np.ndarray):
    def __reduce_ex__(self, protocol):
        return threading.Lock().__reduce_ex__(protocol)


def locked(X):
    return np.array(X).view(Locked)


def every_other_column(X):
    return np.repeat(X, 2, axis=1)[:, ::2]


def backwards(X):
    return X[:, ::-1]


AWKWARD_STEPS = {
    "adds in place": AddsInPlace(),
    "draws": DrawsAtTransform(),
    "changes y": ChangesTheTarget(),
    "keeps y": KeepsTheTarget(),
    "returns its state": ReturnsItsState(),
    "keeps its input": KeepsItsInput(),
    "identity": FunctionTransformer(),
    "uncopyable": FunctionTransformer(locked),
    "strided": FunctionTransformer(every_other_column),
    "reversed view": FunctionTransformer(backwards),
    "by column": FunctionTransformer(np.asfortranarray),
}
