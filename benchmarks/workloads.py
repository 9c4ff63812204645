"""Seeded data and models for the speed benchmarks, and the ways to run them."""

import tempfile
import time
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.metrics import make_scorer, precision_recall_curve
from sklearn.model_selection import GridSearchCV, ShuffleSplit, cross_validate
from sklearn.naive_bayes import BernoulliNB, ComplementNB, GaussianNB, MultinomialNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import _safe_indexing

from foldwise import compare_estimators


def profit(truth, label):
    return np.mean(np.where(label, np.where(truth, 3.0, -1.0), 0.0))


def recall_at_precision(truth, scores):
    precision, recall, _ = precision_recall_curve(truth, scores)
    return recall[precision >= 0.6].max()


PROFIT = make_scorer(profit)
RECALL_AT_PRECISION = make_scorer(
    recall_at_precision, response_method=("decision_function", "predict_proba")
)


@dataclass
class Work:
    label: str
    X: object
    y: object
    shared: object
    finals: list
    n_splits: int = 30

    @property
    def cv(self):
        return ShuffleSplit(self.n_splits, test_size=0.2, random_state=0)

    def models(self, memory=None):
        if self.shared is None:
            return self.finals
        return [
            make_pipeline(clone(self.shared), f, memory=memory) for f in self.finals
        ]


def documents():
    """Return 2,000 documents of about 150 words, drawn by Zipf's law on two topics."""
    rng = np.random.default_rng(0)
    words = np.array([f"word{i}" for i in range(20_000)])
    topics = rng.lognormal(0, 0.2, (2, len(words))) / np.arange(1, len(words) + 1)
    topics /= topics.sum(axis=1, keepdims=True)
    y = rng.integers(2, size=2000)
    texts = [" ".join(rng.choice(words, rng.poisson(150), p=topics[t])) for t in y]
    finals = [
        LogisticRegression(),
        LinearSVC(random_state=0),
        RidgeClassifier(),
        SGDClassifier(random_state=0),
        MultinomialNB(),
        ComplementNB(),
    ]
    return Work("6 models behind TF-IDF", texts, y, TfidfVectorizer(), finals)


def mixed_rows():
    """Return 5,000 rows of eight numbers with gaps and six text categories."""
    rng = np.random.default_rng(0)
    numbers, codes = rng.normal(size=(5000, 8)), rng.integers(6, size=(5000, 6))
    y = numbers[:, :3].sum(axis=1) + (codes[:, 0] > 2) + rng.normal(size=5000) > 0.5
    numbers[rng.random(numbers.shape) < 0.05] = np.nan
    numeric = pd.DataFrame(numbers).add_prefix("number")
    text = pd.DataFrame(codes).astype(str).radd("level ").add_prefix("kind")
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), list(numeric)),
        (OneHotEncoder(sparse_output=False), list(text)),
    )
    finals = [
        LogisticRegression(),
        RidgeClassifier(),
        LinearDiscriminantAnalysis(),
        GaussianNB(),
        BernoulliNB(),
        DecisionTreeClassifier(max_depth=4, random_state=0),
    ]
    return Work(
        "6 models behind a ColumnTransformer", numeric.join(text), y, columns, finals
    )


def millisecond_models():
    finals = [
        GaussianNB(),
        LinearDiscriminantAnalysis(),
        RidgeClassifier(),
        DecisionTreeClassifier(max_depth=2, random_state=0),
    ]
    return Work(
        "4 millisecond models", *load_breast_cancer(return_X_y=True), None, finals
    )


def scaled_millisecond_models():
    label = "4 millisecond models behind a scaler"
    return replace(millisecond_models(), label=label, shared=StandardScaler())


def forests():
    finals = [
        RandomForestClassifier(25, random_state=0),
        ExtraTreesClassifier(25, random_state=0),
    ]
    return Work("2 forests", *load_breast_cancer(return_X_y=True), None, finals)


def with_foldwise(work, n_jobs, method="auto"):
    result = compare_estimators(
        work.models(),
        work.X,
        work.y,
        cv=work.cv,
        scoring="accuracy",
        n_jobs=n_jobs,
        method=method,
    )
    return list(result.scores.values())


def with_loop(work, n_jobs, memory=None):
    settings = {"cv": work.cv, "scoring": "accuracy", "n_jobs": n_jobs}
    return [
        cross_validate(model, work.X, work.y, **settings)["test_score"]
        for model in work.models(memory)
    ]


def with_memory(work, n_jobs):
    with tempfile.TemporaryDirectory() as folder:
        return with_loop(work, n_jobs, folder)


def with_grid_search(work, n_jobs):
    shared = [] if work.shared is None else [("shared", work.shared)]
    pipeline = Pipeline([*shared, ("final", work.finals[0])])
    settings = {"cv": work.cv, "scoring": "accuracy", "n_jobs": n_jobs, "refit": False}
    search = GridSearchCV(pipeline, {"final": work.finals}, **settings).fit(
        work.X, work.y
    )
    return np.transpose(
        [search.cv_results_[f"split{i}_test_score"] for i in range(work.n_splits)]
    )


def bare_seconds(work):
    """Return the time of the distinct fits and predictions, and of nothing else."""
    total = 0.0
    for train, test in work.cv.split(work.X):
        X_train, X_test = _safe_indexing(work.X, train), _safe_indexing(work.X, test)
        y_train = work.y[train]
        shared, finals = clone(work.shared, safe=False), clone(work.finals)
        start = time.perf_counter()
        if shared is not None:
            X_train, X_test = (
                shared.fit_transform(X_train, y_train),
                shared.transform(X_test),
            )
        for final in finals:
            final.fit(X_train, y_train).predict(X_test)
        total += time.perf_counter() - start
    return total


def timed(function, *arguments):
    """Return the seconds that a call takes, and its result."""
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result
