"""Any metric from the kept predictions, with no new fit."""

import pickle
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context, metrics
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_iris
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    TimeSeriesSplit,
    cross_val_predict,
    cross_validate,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import foldwise
from foldwise import compare_estimators, compare_fitted, compare_predictions
from foldwise._evaluation import cross_validation

from optional import pd
from support import CV, GROUPS, WEIGHTS, Probe, X, X_reg, classifiers, take_counts, y
from support import y_reg as y_signed

pytestmark = pytest.mark.filterwarnings("ignore::foldwise.ComparisonWarning")

y_reg = np.exp(y_signed / y_signed.std())
IRIS = load_iris()


def profit(truth, label, sample_weight=None):
    gains = np.where(label == 1, np.where(truth == 1, 5.0, -1.0), 0.0)
    return np.average(gains, weights=sample_weight)


def recall_at_precision(truth, scores):
    precision, recall, _ = metrics.precision_recall_curve(truth, scores)
    return recall[precision >= 0.8].max()


PROFIT = metrics.make_scorer(profit)
RECALL = metrics.make_scorer(recall_at_precision, response_method="predict_proba")


def sharing_models():
    """Two of them share a step, and two pairs are the sizes of one ensemble."""
    return {
        "linear": make_pipeline(StandardScaler(), LogisticRegression()),
        "bayes": make_pipeline(StandardScaler(), GaussianNB()),
        "forest 2": RandomForestClassifier(2, random_state=0),
        "forest 3": RandomForestClassifier(3, random_state=0),
        "boost 2": GradientBoostingClassifier(n_estimators=2, random_state=0),
        "boost 3": GradientBoostingClassifier(n_estimators=3, random_state=0),
    }


def regressors():
    return {
        "ridge": TransformedTargetRegressor(Ridge(), func=np.log, inverse_func=np.exp),
        "near": KNeighborsRegressor(),
    }


def scorers_for(model, X, y):
    """Return the names of all scikit-learn's scorers that can score this model."""
    model, names = model.fit(X, y), []
    for name in metrics.get_scorer_names():
        with warnings.catch_warnings(action="ignore"):
            try:
                metrics.get_scorer(name)(model, X, y)
            except (ValueError, AttributeError, TypeError):
                continue
        names.append(name)
    return names


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("models", "X", "y"),
    [
        (sharing_models(), X, y),
        (classifiers(), IRIS.data, IRIS.target_names[IRIS.target]),
        (regressors(), X_reg, y_reg),
    ],
    ids=["two classes", "three named classes", "numbers"],
)
def test_every_scorer_equals_cross_validate_from_any_source(models, X, y, tmp_path):
    names = scorers_for(next(iter(models.values())), X, y)
    assert len(names) > 10
    cv = list(CV.split(X))[:2]
    first = compare_estimators(models, X, y, cv=cv, cache_dir=tmp_path)
    entries = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.json")}
    cached = compare_estimators(models, X, y, cv=cv, scoring=names, cache_dir=tmp_path)
    assert entries == {p: p.stat().st_mtime_ns for p in tmp_path.rglob("*.json")} != {}
    fitted = compare_estimators(models, X, y, cv=cv, scoring=names)
    expected = {
        key: cross_validate(model, X, y, cv=cv, scoring=names)
        for key, model in models.items()
    }
    for name in names:
        for result in (first, cached, fitted):
            for key, scores in result.for_metric(name).scores.items():
                assert_array_equal(scores, expected[key][f"test_{name}"], err_msg=name)


@pytest.mark.slow
@pytest.mark.parametrize("scoring", ["roc_auc", "matthews_corrcoef", PROFIT, RECALL])
def test_a_second_metric_is_checked_and_needs_no_fit(scoring, tmp_path):
    log = tmp_path / "log"
    models = {"a": Probe(log=log), "b": Probe(log=log, smoothing=1)}
    cache = {"cache_dir": tmp_path / "cache", "n_splits": 5}
    direct = compare_estimators(models, X, y, scoring=scoring, n_splits=5)
    first = compare_estimators(models, X, y, **cache)
    take_counts(log)
    later = first.for_metric(scoring)
    cached = compare_estimators(models, X, y, scoring=scoring, **cache)
    assert not take_counts(log)
    assert list(later.pairs) == list(direct.pairs) == list(cached.pairs)
    assert later.interval("a") == direct.interval("a")
    assert later.metrics == ("accuracy", later.metric)
    assert first.metrics == ("accuracy",)


def test_a_second_metric_gets_the_weights():
    given = {"cv": CV, "params": {"sample_weight": WEIGHTS}}
    weighted = metrics.make_scorer(profit)
    first = metrics.make_scorer(metrics.accuracy_score)
    with config_context(enable_metadata_routing=True):
        models = {
            name: model.set_fit_request(sample_weight=True)
            for name, model in classifiers().items()
        }
        for scorer in (first, weighted):
            scorer.set_score_request(sample_weight=True)
        result = compare_estimators(models, X, y, scoring=first, **given)
        expected = cross_validate(models["tree"], X, y, scoring=weighted, **given)
    assert_array_equal(result.for_metric(PROFIT).scores["tree"], expected["test_score"])


def test_a_loss_is_still_known_by_its_negated_name():
    names = ["neg_brier_score", "neg_log_loss"]
    result = compare_estimators(classifiers(), X, y, scoring=names, cv=CV).as_loss()
    switched = result.for_metric("neg_log_loss")
    assert (switched.metric, switched.metrics) == ("log_loss", result.metrics)


def test_a_second_metric_on_one_test_set():
    models = {name: m.fit(X[:80], y[:80]) for name, m in classifiers().items()}
    later = compare_fitted(models, X[80:], y[80:]).for_metric("roc_auc")
    direct = compare_fitted(models, X[80:], y[80:], scoring="roc_auc")
    assert later.method == "delong"
    assert list(later.pairs) == list(direct.pairs)


def test_a_model_that_lacks_the_method_fails_alone():
    models = classifiers() | {"svm": LinearSVC()}
    result = compare_estimators(models, X, y, cv=CV).for_metric("neg_log_loss")
    assert result.names == ("bayes", "tree")
    assert "predict_proba" in str(result)


@pytest.mark.parametrize("last", [GaussianNB(), None], ids=["shared", "alone"])
def test_a_step_that_works_in_place_does_not_spoil_the_extra_predictions(last):
    model = make_pipeline(StandardScaler(copy=False), LogisticRegression())
    other = make_pipeline(StandardScaler(copy=False), last) if last else GaussianNB()
    result = compare_estimators({"a": model, "b": other}, X + 3, y, cv=CV)
    expected = cross_validate(model, X + 3, y, cv=CV, scoring="neg_log_loss")
    found = result.for_metric("neg_log_loss").scores["a"]
    assert_array_equal(found, expected["test_score"])


class BrokenProbabilities(GaussianNB):
    def predict_proba(self, X):
        warnings.warn("about to fail", stacklevel=1)
        raise RuntimeError("no probabilities")


def test_an_extra_prediction_never_costs_a_score():
    models = {"broken": BrokenProbabilities(), "tree": classifiers()["tree"]}
    result = compare_estimators(models, X, y, cv=CV, on_error="raise")
    assert result.names == ("broken", "tree")
    with pytest.warns(UserWarning, match="'broken' gave no output of predict_proba"):
        assert list(result.predictions("predict_proba")) == ["tree"]
    with pytest.raises(ValueError, match="Ask for another method"):
        result.predictions("decision_function")


@pytest.mark.parametrize("method", ["predict", "predict_proba"])
def test_predictions_are_those_of_cross_val_predict(method):
    cv = KFold(5, shuffle=True, random_state=0)
    held = compare_estimators(classifiers(), X, y, cv=cv).predictions(method)
    assert_array_equal(held.rows, np.hstack([test for _, test in cv.split(X)]))
    assert_array_equal(held.folds, np.repeat(range(5), 30))
    assert_array_equal(held.y, y[held.rows])
    for name, model in classifiers().items():
        expected = cross_val_predict(model, X, y, cv=cv, method=method)
        assert_array_equal(held[name], expected[held.rows])
        with pytest.raises(ValueError, match="read-only"):
            held[name][0] = 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "design",
    [{}, {"cv": GroupKFold(5), "groups": GROUPS}, {"cv": TimeSeriesSplit(5)}],
    ids=["shuffled", "groups", "time"],
)
def test_a_blend_is_judged_on_the_same_design(design):
    result = compare_estimators(classifiers(), X, y, scoring="roc_auc", **design)
    held = result.predictions("predict_proba")
    blends = {**held, "blend": (held["bayes"] + held["tree"]) / 2}
    again = compare_predictions(blends, held.y, folds=held, scoring="roc_auc")
    assert again.names == ("bayes", "tree", "blend")
    assert again.method == result.method
    assert again.pair("bayes", "tree").p_value == pytest.approx(
        result.pair("bayes", "tree").p_value
    )


def test_the_frame_of_predictions_is_read_back():
    result = compare_estimators(classifiers(), X, y, scoring="neg_brier_score")
    frame = result.predictions("predict_proba").to_frame()
    assert list(frame) == [
        "row",
        "fold",
        "y",
        "bayes: 0",
        "bayes: 1",
        "tree: 0",
        "tree: 1",
    ]
    again = compare_predictions(
        frame.drop(columns=["row", "fold", "y"]),
        frame["y"],
        folds=frame["fold"],
        rows=frame["row"],
        scoring="neg_brier_score",
    )
    assert_allclose(again.scores["tree"], result.scores["tree"])
    assert again.pairs[0].p_value == pytest.approx(result.pairs[0].p_value, rel=0.02)


def test_the_frame_of_forecasts_is_read_back_by_period():
    result = compare_estimators(regressors(), X_reg, y_reg, cv=TimeSeriesSplit(5))
    loss = result.for_metric("neg_mean_absolute_error")
    frame = result.predictions().to_frame()
    again = compare_predictions(
        frame[["ridge", "near"]], frame["y"], time=frame["period"], scoring=loss.metric
    )
    assert again.pairs[0].p_value == pytest.approx(loss.pairs[0].p_value)


def test_stacked_predictions_are_refused_without_their_design():
    held = compare_estimators(classifiers(), X, y).predictions()
    for folds in (None, held.folds):
        with pytest.raises(ValueError, match="folds=held"):
            compare_predictions({**held}, held.y, folds=folds, scoring="accuracy")
    frame = held.to_frame()
    with pytest.raises(ValueError, match="rows="):
        compare_predictions(
            frame[list(held)], frame["y"], folds=frame["fold"], scoring="accuracy"
        )


def test_predictions_in_the_order_of_the_data_are_refused():
    cv = KFold(5, shuffle=True, random_state=0)
    held = compare_estimators(classifiers(), X, y, cv=cv).predictions()
    new = cross_val_predict(LogisticRegression(), X, y, cv=cv)
    options = {"folds": held, "scoring": "accuracy"}
    with pytest.raises(ValueError, match=r"'new'.*\[held.rows\]"):
        compare_predictions({**held, "new": new}, held.y, **options)
    result = compare_predictions({**held, "new": new[held.rows]}, held.y, **options)
    assert result.scores["new"].mean() == pytest.approx((new == y).mean())


def test_a_blend_is_scored_with_the_labels_of_the_target():
    amounts = pd.Series(WEIGHTS, index=np.arange(len(y)) + 1000)
    loss = metrics.make_scorer(lambda t, p: -amounts[t.index][t != p].sum())
    target = pd.Series(y, amounts.index)
    result = compare_estimators(classifiers(), X, target, scoring=loss, cv=CV)
    held = result.predictions()
    again = compare_predictions(held, held.y, folds=held, scoring=loss)
    assert_allclose(again.scores["tree"], result.scores["tree"])


@pytest.mark.slow
def test_the_probabilities_of_several_labels_can_be_passed_back():
    forests = {str(n): RandomForestClassifier(n, random_state=0) for n in (2, 5)}
    labels = np.c_[y, X[:, 0] > 0]
    result = compare_estimators(forests, X, labels, scoring="roc_auc", cv=CV)
    held = result.predictions("predict_proba")
    again = compare_predictions(held, held.y, folds=held, scoring="roc_auc")
    assert_allclose(again.scores["5"], result.scores["5"])


def test_files_and_pickles_hold_no_predictions_or_targets(tmp_path):
    kept = compare_estimators(regressors(), X_reg, y_reg, cv=CV)
    unkept = compare_estimators(
        regressors(), X_reg, y_reg, cv=CV, keep_predictions=False
    )
    kept.save(tmp_path / "kept.json")
    assert len(pickle.dumps(kept)) < len(pickle.dumps(unkept)) + 50
    for back in (
        foldwise.Comparison.load(tmp_path / "kept.json"),
        pickle.loads(pickle.dumps(kept)),
    ):
        assert list(back.pairs) == list(unkept.pairs)
        with pytest.raises(ValueError, match="saved files and pickles hold none"):
            back.predictions()


@pytest.mark.parametrize(
    "option", [{"method": "corrected"}, {"race": True}, {"keep_predictions": False}]
)
def test_some_runs_keep_none_unless_asked(option):
    result = compare_estimators(classifiers(), X, y, n_splits=6, **option)
    with pytest.raises(ValueError, match="Pass keep_predictions=True"):
        result.for_metric("f1")
    option |= {"keep_predictions": True}
    result = compare_estimators(classifiers(), X, y, n_splits=6, **option)
    assert result.for_metric("f1").metric == "f1"


def test_predictions_beyond_the_limit_are_not_kept(monkeypatch):
    monkeypatch.setattr(cross_validation, "MOST_BYTES_KEPT", 5000)
    result = compare_estimators(classifiers(), X, y, cv=CV)
    with pytest.raises(ValueError, match=r"would take about .* MB"):
        result.predictions()
    result = compare_estimators(classifiers(), X, y, cv=CV, keep_predictions=True)
    assert len(result.predictions().y) == 4 * 45


def test_changing_the_target_afterwards_changes_nothing():
    target = pd.Series(y.copy())
    result = compare_estimators(classifiers(), X, target, cv=CV)
    before = list(result.for_metric("f1").pairs)
    target[:] = 1 - target
    assert list(result.for_metric("f1").pairs) == before
