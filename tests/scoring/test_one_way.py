"""Scores that the common check of the routes does not cover, and what results hold."""

import os
import pickle
import stat
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from sklearn import config_context, metrics
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import make_scorer
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    cross_val_predict,
    cross_val_score,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

from foldwise import (
    ComparisonWarning,
    RaceSearchCV,
    compare_estimators,
    compare_fitted,
    compare_predictions,
)
from foldwise._evaluation import cross_validation
from foldwise._fitting.estimators import sklearn_is_at_least

from optional import pd
from support import CV, WEIGHTS, Probe, X, X_reg, classifiers, take_counts, y, y_reg

pytestmark = pytest.mark.filterwarnings("ignore::foldwise.ComparisonWarning")

WORDS = np.array(["sick", "well"])[y]


def profit(truth, label, amount=1):
    return np.mean((truth == label) * amount)


def test_routed_amounts_get_the_test_that_equal_weights_in_the_metric_get():
    amounts = np.where(y, 10.0, 1)
    by_class = make_scorer(lambda t, p: profit(t, p, np.where(t, 10.0, 1)))
    expected = compare_estimators(classifiers(), X, y, cv=CV, scoring=by_class)
    with config_context(enable_metadata_routing=True):
        scoring = make_scorer(profit).set_score_request(amount="size")
        found = compare_estimators(
            classifiers(), X, y, cv=CV, scoring=scoring, params={"size": amounts}
        )
    assert found.pairs[0].ci_low == approx(expected.pairs[0].ci_low)
    assert found.for_metric(scoring).pairs[0].ci_low == approx(found.pairs[0].ci_low)


def test_values_that_are_bound_into_a_scorer_are_not_pooled_out_of_order():
    scoring = make_scorer(profit, amount=WEIGHTS)
    with pytest.raises(ValueError, match=r"amount is bound.*set_score_request"):
        compare_estimators(classifiers(), X, y, cv=5, scoring=scoring, pooled=True)


@pytest.mark.parametrize(("truth", "label"), [(y, "1"), (WORDS, "Sick")])
def test_a_wrong_positive_class_is_refused_before_any_fit(truth, label):
    models = {"a": Probe(log="log"), "b": Probe(log="log", smoothing=1)}
    scoring = make_scorer(lambda t, p, pos_label: 0.0, pos_label=label)
    with pytest.raises(ValueError, match=f"pos_label={label} is not a valid label"):
        compare_estimators(models, X, truth, scoring=scoring)
    assert not take_counts("log")
    with pytest.raises(ValueError, match="not a valid label"):
        compare_estimators(models, X, truth, cv=CV).for_metric(scoring)


def test_no_column_of_a_mixture_is_taken_for_the_positive_class():
    models = {str(seed): GaussianMixture(2, random_state=seed) for seed in (0, 1)}
    with pytest.raises(ValueError) as expected:
        cross_val_score(models["0"], X, y, scoring="roc_auc", error_score="raise")
    with pytest.raises(ValueError, match=str(expected.value)[:22]):
        compare_estimators(models, X, y, scoring="roc_auc", on_error="raise")


@pytest.mark.filterwarnings("ignore")
def test_a_search_over_scoring_is_scored_by_its_own_method():
    models = {
        name: GridSearchCV(model, {"scoring": ["neg_log_loss"]}, cv=2)
        for name, model in zip(
            "ab", [LogisticRegressionCV(Cs=n) for n in (1, 2)], strict=True
        )
    }
    expected = cross_val_score(models["a"], X, y, cv=2)
    assert_array_equal(compare_estimators(models, X, y, cv=2).scores["a"], expected)


def test_later_subgroups_of_clusters_are_refused():
    models = {str(k): KMeans(k, n_init=1, random_state=0) for k in (2, 3)}
    result = compare_estimators(models, X, y, cv=CV, scoring="adjusted_rand_score")
    with pytest.raises(ValueError, match="cannot be pooled"):
        result.with_options(by=y)


class Odd(RegressorMixin, BaseEstimator):
    """Predicts labels of mixed types with some NaN, or a Series."""

    def __init__(self, column=0, as_series=False):
        self.column = column
        self.as_series = as_series

    def fit(self, X, y):
        return self

    def predict(self, X):
        values = np.array(["no", 1, np.nan], object)[
            np.digitize(X[:, self.column], [0, 1])
        ]
        return pd.Series(values) if self.as_series else values


@pytest.mark.parametrize("as_series", [False, True])
def test_the_cache_gives_back_exactly_what_was_predicted(as_series):
    def kinds(truth, labels):
        assert hasattr(labels, "iloc") == as_series
        return np.mean([label == 1 or label != label for label in labels])

    models = {"a": Odd(0, as_series), "b": Odd(1, as_series)}
    options = {"cv": CV, "scoring": make_scorer(kinds), "cache_dir": "cache"}
    expected = cross_val_score(models["a"], X, y, cv=CV, scoring=options["scoring"])
    for _ in range(2):
        result = compare_estimators(models, X, y, **options)
        assert_array_equal(result.scores["a"], expected)
    assert len(list(Path("cache").rglob("*.json"))) == (0 if as_series else 8)
    assert any("cannot be stored exactly" in n for n in result.notes) == as_series


@pytest.mark.parametrize("fitted", [False, True])
def test_a_test_set_has_its_own_copy_of_the_target(fitted):
    truth, models = y.copy(), {n: m.fit(X, y) for n, m in classifiers().items()}
    labels = {name: model.predict(X) for name, model in models.items()}
    result = (
        compare_fitted(models, X, truth)
        if fitted
        else compare_predictions(labels, truth, scoring="accuracy")
    )
    truth[:] = 1 - truth
    assert result.for_metric("f1").scores["tree"] == [
        metrics.f1_score(y, labels["tree"])
    ]


@pytest.mark.parametrize("pooled", [False, True])
@pytest.mark.parametrize("first", ["neg_log_loss", lambda m, X, y: m.score(X, y)])
def test_a_later_metric_equals_a_fresh_run(first, pooled):
    models = classifiers() | {"svm": LinearSVC()}
    options = {"cv": 5, "pooled": pooled and isinstance(first, str)}
    later = compare_estimators(models, X, y, scoring=first, **options)
    later, fresh = (
        later.for_metric("f1"),
        compare_estimators(models, X, y, scoring="f1", **options),
    )
    assert (later.method, later.failures) == ("by-row", {})
    assert list(later.pairs) == list(fresh.pairs)


def test_a_one_sided_question_and_losses_carry_over_to_a_later_metric():
    models = {"linear": LogisticRegression(), "dummy": DummyClassifier()}
    options = {"cv": CV, "alternative": "greater"}
    loss = compare_estimators(models, X, y, scoring="neg_log_loss", **options).as_loss()
    for name, shown in (("accuracy",) * 2, ("neg_brier_score", "brier_score")):
        fresh = compare_estimators(models, X, y, scoring=name, **options)
        later = loss.for_metric(name)
        assert later.pairs[0].p_value == approx(fresh.pairs[0].p_value)
        assert later.metric == shown
        beside = later.to_frame("metrics").query("metric == 'log_loss'")
        assert beside["p_adjusted"].iloc[0] == approx(loss.pairs[0].p_adjusted)


def test_the_list_that_cross_val_predict_gives_for_several_labels():
    labels, cv = np.c_[y, X[:, 0] > 0], KFold(3)
    models = {str(k): KNeighborsClassifier(k) for k in (3, 9)}
    given = {
        name: cross_val_predict(model, X, labels, cv=cv, method="predict_proba")
        for name, model in models.items()
    }
    result = compare_predictions(given, labels, folds=cv, scoring="roc_auc")
    expected = cross_val_score(models["3"], X, labels, cv=cv, scoring="roc_auc")
    assert_allclose(result.scores["3"], expected)


ON_ANOTHER_ARRAY_LIBRARY = """
import array_api_strict as xp, numpy as np, sklearn
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as Linear
from sklearn.model_selection import KFold, cross_val_score
from foldwise import compare_estimators

sklearn.set_config(array_api_dispatch=True)
X = np.random.default_rng(0).normal(size=(60, 3))
X, y = xp.asarray(X[:, 1:] + X[:, :1]), xp.asarray(1 * (X[:, 0] > 0))
result = compare_estimators({"a": Linear(), "b": Linear(tol=0.9)}, X, y, cv=KFold(3))
for name in ("accuracy", "neg_log_loss"):
    expected = cross_val_score(Linear(), X, y, cv=KFold(3), scoring=name)
    assert list(result.for_metric(name).scores["a"]) == list(expected)
"""


@pytest.mark.slow
@pytest.mark.skipif(not sklearn_is_at_least(1, 8), reason="needs scikit-learn 1.8")
def test_a_target_of_another_array_library():
    pytest.importorskip("array_api_strict")
    # SciPy reads this variable when it is imported.
    environment = os.environ | {"SCIPY_ARRAY_API": "1"}
    command = [sys.executable, "-c", ON_ANOTHER_ARRAY_LIBRARY]
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


def test_catboosts_regressor():
    catboost = pytest.importorskip("catboost")
    options = {"verbose": False, "allow_writing_files": False, "thread_count": 1}
    models = {str(n): catboost.CatBoostRegressor(n, **options) for n in (2, 9)}
    held = compare_estimators(models, X_reg, y_reg, cv=2, scoring="r2").predictions()
    fitted = {name: model.fit(X_reg, y_reg) for name, model in models.items()}
    assert len(held.to_frame()) == len(y_reg)
    assert compare_fitted(fitted, X_reg, y_reg, scoring="r2").best == "9"


def test_probabilities_are_not_passed_to_a_metric_of_labels():
    held = compare_estimators(classifiers(), X, y, cv=CV).predictions("predict_proba")
    chances = {name: own[:, 1] for name, own in held.items()}
    for given in (held, chances):
        with pytest.raises(ValueError, match=r"reads the labels.*has probabilities"):
            compare_predictions(given, held.y, folds=held, scoring=make_scorer(profit))


def test_a_frame_of_repeated_splits_does_not_pass_for_one_test_set():
    frame = compare_estimators(classifiers(), X, y).predictions().to_frame()
    with pytest.raises(ValueError, match=r"rows=.*groups="):
        compare_predictions(frame[["bayes", "tree"]], frame["y"], scoring="accuracy")


def test_models_that_are_named_like_columns_stay_apart():
    chances = 1 / (1 + np.exp(X[:, :3].T))
    names = "seed: 0", "seed: 1", "base"
    for values, scoring in ((chances, "roc_auc"), (chances.round(), "accuracy")):
        given = dict(zip(names, values, strict=True))
        assert compare_predictions(given, y, scoring=scoring).names == names


@pytest.mark.parametrize("truth", [y, WORDS])
def test_a_frame_reads_back_if_one_name_extends_another(truth):
    models = dict(zip(["m", "m: deep"], classifiers().values(), strict=True))
    result = compare_estimators(models, X, truth, cv=3, scoring="roc_auc")
    frame = result.predictions("predict_proba").to_frame()
    design = {"folds": frame.pop("fold"), "rows": frame.pop("row"), "y": frame.pop("y")}
    again = compare_predictions(frame, scoring="roc_auc", **design)
    assert_allclose(again.scores["m: deep"], result.scores["m: deep"])


@pytest.mark.parametrize("scale", [1, 9])
def test_one_column_for_the_first_class_comes_back_with_its_class(scale):
    sick = {str(i): scale * (1 - y + 2 * WEIGHTS[::i] / 5) / 3 for i in (1, -1)}
    methods = "decision_function", "predict_proba"
    scoring = make_scorer(
        metrics.average_precision_score, response_method=methods, pos_label="sick"
    )
    held = compare_predictions(sick, WORDS, scoring=scoring).predictions()
    for given in (held, held.to_frame().iloc[:, 3:]):
        again = compare_predictions(given, held.y, scoring="roc_auc")
        assert again.scores["1"] == approx([metrics.roc_auc_score(1 - y, sick["1"])])


def test_an_unseen_class_gives_no_hinge_loss():
    rare = np.where(np.arange(len(y)) < 3, 2, y)
    scoring = make_scorer(
        metrics.hinge_loss,
        response_method="decision_function",
        greater_is_better=False,
        labels=[0, 1, 2],
    )
    models = {"a": LinearSVC(), "b": LogisticRegression()}
    result = compare_estimators(models, X, rare, cv=KFold(3), scoring=scoring)
    expected = cross_val_score(
        models["a"], X, rare, cv=list(KFold(3).split(X))[1:], scoring=scoring
    )
    assert_array_equal(result.scores["a"], expected)


def test_pickled_predictions_hold_no_metadata_and_a_scorer_that_needs_it_is_told():
    patients = np.array([f"Patient{row // 5}" for row in range(len(y))], object)
    held = compare_estimators(classifiers(), X, y, cv=3, groups=patients).predictions()
    pickled = pickle.dumps(held)
    assert b"Patient" not in pickled
    with config_context(enable_metadata_routing=True):
        scoring = make_scorer(profit).set_score_request(amount="groups")
    with pytest.raises(ValueError, match="requests 'amount'"):
        compare_predictions(pickle.loads(pickled), held.y, scoring=scoring)


def test_an_auc_of_labels_gets_a_caution():
    scoring = make_scorer(metrics.roc_auc_score)
    with pytest.warns(ComparisonWarning, match="response_method"):
        result = compare_estimators(classifiers(), X, y, cv=CV, scoring=scoring)
    with pytest.warns(ComparisonWarning, match="response_method"):
        result.for_metric(make_scorer(metrics.average_precision_score))


class Chatty(DummyClassifier):
    def fit(self, X, y):
        warnings.warn(f"saw {X[0, 0]}", stacklevel=1)
        return super().fit(X, y)


def test_only_the_warnings_quote_the_data():
    names = np.array([[f"Person{i}"] for i in range(len(y))])
    encoded = make_column_transformer((OneHotEncoder(), [0]))
    models = {
        "encoder": make_pipeline(encoded, LogisticRegression()),
        "chatty": Chatty(),
        "plain": DummyClassifier(),
    }
    with pytest.warns(UserWarning) as caught:
        result = compare_estimators(models, names, y, cv=CV, scoring=["accuracy", "f1"])
    assert any("unknown categories" in str(w.message) for w in caught)
    assert result.failures == {"encoder": "ValueError (on 4 of 4 splits)"}
    for shown in (result, result.for_metric("recall")):
        shown.save("result.json")
        reports = shown._repr_html_(), shown.to_latex("metrics"), shown.summary()
        texts = Path("result.json").read_text(), str(shown), *reports, *shown.notes
        assert "Person" not in "".join(texts)
        assert b"Person" not in pickle.dumps(shown)
    grid = {"columntransformer__onehotencoder__handle_unknown": ["error", "ignore"]}
    with pytest.warns(FitFailedWarning, match="Person"):
        search = RaceSearchCV(models["encoder"], grid, refit=False).fit(names, y)
    assert b"Person" not in pickle.dumps(search)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_the_cache_is_its_owners_alone():
    compare_estimators(classifiers(), X, y, cv=CV, cache_dir="new/cache")
    folders = [Path("new"), *(p for p in Path("new").rglob("*") if p.is_dir())]
    assert [stat.S_IMODE(folder.stat().st_mode) for folder in folders] == [0o700] * 5


def test_long_labels_count_against_the_limit(monkeypatch):
    labels = np.char.multiply(WORDS, 50)
    result = compare_estimators(classifiers(), X, labels, cv=CV)
    n_bytes = sum(own.nbytes for own in result.predictions().values())
    monkeypatch.setattr(cross_validation, "MOST_BYTES_KEPT", n_bytes)
    assert compare_estimators(classifiers(), X, y, cv=CV).predictions()
    with pytest.raises(ValueError, match="would take about"):
        compare_estimators(classifiers(), X, labels, cv=CV).predictions()
