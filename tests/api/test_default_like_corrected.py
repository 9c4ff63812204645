"""The default handles every call that the corrected t-test alone does."""

import io
import tempfile

import numpy as np
import pytest
from pytest import approx
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score, make_scorer, precision_score, recall_score
from sklearn.model_selection import KFold, cross_val_predict, cross_val_score
from sklearn.multioutput import MultiOutputClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from foldwise import (
    ComparisonWarning,
    compare_estimators,
    compare_fitted,
    compare_predictions,
)

from optional import pd
from support import CV, X, X_reg, classifiers, y, y_reg

THREE_CLASSES = np.digitize(X[:, :2], [-0.5, 0.5])


class Cautious(Pipeline):
    def predict(self, X):
        return (self.predict_proba(X)[:, 1] > 0.9).astype(int)


def with_own_scores(kind):
    steps = {
        name: make_pipeline(StandardScaler(), m) for name, m in classifiers().items()
    }
    if kind == "subclass":
        return {name: Cautious(model.steps) for name, model in steps.items()}, y
    for model in steps.values():
        model.steps[-1] = "outputs", MultiOutputClassifier(model[-1])
    return steps, THREE_CLASSES


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["subclass", "outputs"])
@pytest.mark.parametrize("method", ["auto", "corrected", "by-row"])
def test_a_models_own_score_is_not_replaced(kind, method):

    models, target = with_own_scores(kind)
    result = compare_estimators(models, X, target, cv=CV, method=method)
    for name, model in models.items():
        assert list(result.scores[name]) == list(
            cross_val_score(model, X, target, cv=CV)
        )


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["subclass", "outputs"])
def test_a_fitted_models_own_score_is_not_replaced(kind):
    models, target = with_own_scores(kind)
    for model in models.values():
        model.fit(X[:90], target[:90])
    result = compare_fitted(models, X[90:], target[90:])
    for name, model in models.items():
        assert result.scores[name][0] == model.score(X[90:], target[90:])


class FullDisk(io.BytesIO):
    def write(self, content):
        if self.tell() > 3000:
            raise OSError(28, "No space left on device")
        return super().write(content[: 3001 - self.tell()])


@pytest.mark.slow
@pytest.mark.parametrize("trouble", ["missing", "full"])
def test_a_run_finishes_without_a_temporary_folder(monkeypatch, trouble):
    expected = compare_estimators(classifiers(), X, y)
    monkeypatch.setattr("foldwise._fitting.data._MOST_BYTES_IN_MEMORY", 500)
    if trouble == "missing":
        monkeypatch.setattr(tempfile, "tempdir", "no such folder")
    else:
        monkeypatch.setattr(
            "foldwise._fitting.data.TemporaryFile", lambda **_: FullDisk()
        )
    assert compare_estimators(classifiers(), X, y).pairs == expected.pairs


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@pytest.mark.filterwarnings("ignore:precision is not well defined")
@pytest.mark.parametrize("design", ["splits", "by-row", "test set", "folds"])
def test_a_model_that_flags_no_row_has_the_worse_precision(design):
    models = {
        "bayes": GaussianNB(),
        "never": DummyClassifier(strategy="constant", constant=0),
    }
    predictions = {n: cross_val_predict(m, X, y, cv=KFold()) for n, m in models.items()}
    with pytest.warns(ComparisonWarning, match="precision of 'never' is undefined"):
        if design in ("splits", "by-row"):
            method = "auto" if design == "splits" else design
            result = compare_estimators(
                models, X, y, scoring="precision", method=method
            )
        else:
            folds = KFold() if design == "folds" else None
            result = compare_predictions(
                predictions, y, scoring="precision", folds=folds
            )
    assert result.contenders == ("bayes",)
    assert "is undefined" in result.summary()


@pytest.mark.filterwarnings("ignore")
def test_a_subgroup_in_which_a_model_flags_no_row_is_not_judged():
    level = np.arange(150) < 75
    predictions = {"a": y, "b": y * level}
    result = compare_predictions(predictions, y, scoring="precision", by=level)
    assert [row.p_value is None for row in result.subgroups.rows] == [True, False]


def by_row(models, X, y, **options):
    return compare_estimators(models, X, y, **{"cv": CV} | options).with_options(
        method="by-row"
    )


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.DataConversionWarning")
@pytest.mark.parametrize(
    "scoring", ["roc_auc", "neg_brier_score", "neg_log_loss", "f1"]
)
def test_a_frame_of_one_column_is_a_plain_target(scoring):
    plain, framed = (
        by_row(classifiers(), X, target, scoring=scoring)
        for target in (y, pd.DataFrame({"class": y}))
    )
    assert framed.pairs == plain.pairs
    assert framed.summary() == plain.summary()


@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
def test_numbers_of_dtype_object_are_a_plain_target(scoring):
    models = {"ridge": Ridge(), "mean": DummyRegressor()}
    plain, boxed = (
        by_row(models, X_reg, target, scoring=scoring)
        for target in (y_reg, pd.Series(y_reg, dtype=object))
    )
    assert boxed.pairs[0].std_error == approx(plain.pairs[0].std_error)


def test_the_brier_score_of_a_fold_without_positives():
    order, models = np.argsort(y, kind="stable"), [GaussianNB(), LogisticRegression()]
    data = X[order], y[order]
    result = by_row(models, *data, scoring="neg_brier_score", cv=KFold(5))
    chances = {
        str(i): cross_val_predict(model, *data, cv=KFold(5), method="predict_proba")[
            :, 1
        ]
        for i, model in enumerate(models)
    }
    squared = compare_predictions(
        chances, data[1], scoring="neg_mean_squared_error", folds=KFold(5)
    )
    assert result.pairs[0].std_error == approx(squared.pairs[0].std_error)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::foldwise.ComparisonWarning")
@pytest.mark.parametrize("function", [precision_score, recall_score, f1_score])
@pytest.mark.parametrize("average", ["binary", "macro", "weighted"])
def test_zero_division_keeps_the_rows(function, average):
    order = np.argsort(y, kind="stable")
    scorer = make_scorer(function, average=average, zero_division=1)
    models = classifiers() | {"never": DummyClassifier(strategy="constant", constant=0)}
    result = by_row(
        models, X[order], y[order], scoring=scorer, cv=KFold(5), pooled=False
    )
    assert result.pairs[0].std_error > 0
