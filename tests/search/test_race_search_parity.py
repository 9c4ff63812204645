"""The behaviours of scikit-learn's searches, each beside GridSearchCV itself."""

import warnings

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn import model_selection as ms
from sklearn.cluster import KMeans
from sklearn.datasets import load_diabetes
from sklearn.exceptions import FitFailedWarning, NotFittedError
from sklearn.feature_selection import RFE
from sklearn.linear_model import GammaRegressor, RANSACRegressor, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from foldwise import ComparisonWarning, RaceSearchCV, compare_estimators

from optional import pd
from support import WEIGHTS, X, X_reg, y, y_reg

CV = ms.ShuffleSplit(3, test_size=0.3, random_state=0)  # Too few splits to stop any.
ALPHAS = {"alpha": [0.1, 10]}
SWAPS = {"model": [Ridge(), DecisionTreeRegressor(random_state=0)]}
TREE, DEPTHS = DecisionTreeClassifier(random_state=0), {"max_depth": [1, 3]}
WEIGHTED = {"sample_weight": WEIGHTS[:120]}


def weighted_hits(model, X, y, sample_weight=None):
    return np.average(model.predict(X) == y, weights=sample_weight)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "grid", "data", "options", "params"),
    [
        (TREE, DEPTHS, (X.tolist(), y.tolist()), {}, {}),
        (TREE, DEPTHS, (sparse.coo_matrix(X), y), {"scoring": "f1"}, {}),
        (TREE, DEPTHS, (pd.DataFrame(X), pd.Series(y).map(str)), {}, {}),
        (TREE, DEPTHS, (X, np.c_[y, 1 - y]), {}, {}),
        (TREE, {}, (X, y), {}, {}),
        (TREE, {"max_depth": np.array([20, 30])}, (X, y), {}, {}),
        (TREE, [{"max_depth": [1]}, {"class_weight": [{0: 2}, None]}], (X, y), {}, {}),
        (TREE, DEPTHS, (X, y), {"return_train_score": True}, {}),
        (TREE, DEPTHS, (X, y), {"refit": False}, {}),
        (TREE, DEPTHS, (X, y), {"refit": lambda results: 0}, {}),
        (TREE, DEPTHS, (X, y), {"scoring": ["f1", "recall"], "refit": False}, {}),
        (TREE, DEPTHS, (X, y), {"cv": 3}, {}),
        (
            TREE,
            DEPTHS,
            (X, y),
            {"cv": ms.GroupKFold(3)},
            {"groups": np.arange(150) // 7},
        ),
        (
            TREE,
            {"min_samples_leaf": [5, 60]},
            (X, y),
            {"scoring": weighted_hits},
            {"sample_weight": WEIGHTS},
        ),
        (SVC(kernel="precomputed"), {"C": [0.1, 1]}, (X @ X.T, y), {}, {}),
        (KMeans(n_init=1, random_state=0), {"n_clusters": [2, 3]}, (X,), {}, {}),
        (KernelDensity(), {"bandwidth": [0.5, 2]}, (X,), {}, {}),
        (Pipeline([("model", Ridge())]), SWAPS, (X_reg, y_reg), {}, {}),
        (
            Ridge(),
            ALPHAS,
            (X_reg, y_reg),
            {"scoring": ["r2", "neg_max_error"], "refit": "r2"},
            WEIGHTED,
        ),
        (RFE(Ridge()), {"n_features_to_select": [1, 3]}, (X_reg, y_reg), {}, WEIGHTED),
        (
            RANSACRegressor(random_state=0),
            {"min_samples": [9, 30]},
            (X_reg, y_reg),
            {},
            WEIGHTED,
        ),
    ],
)
def test_the_same_results(model, grid, data, options, params):
    searches, warned = [], []
    for kind in (ms.GridSearchCV, RaceSearchCV):
        with warnings.catch_warnings(record=True, action="always") as caught:
            searches.append(
                kind(model, grid, **{"cv": CV} | options).fit(*data, **params)
            )
        warned.append(any("support sample_weight" in str(w.message) for w in caught))
    theirs, ours = searches
    assert warned[0] == warned[1]
    for key, column in theirs.cv_results_.items():
        if "_test_" in key or "_train_" in key:
            assert_allclose(ours.cv_results_[key], column, rtol=1e-12, atol=1e-15)
        elif key.startswith("param"):
            assert list(map(repr, ours.cv_results_[key])) == list(map(repr, column))
    for name in (
        "best_index_",
        "best_estimator_",
        "classes_",
        "refit_time_",
        "predict",
        "predict_proba",
        "transform",
        "score_samples",
    ):
        assert hasattr(ours, name) == hasattr(theirs, name)
    if hasattr(theirs, "best_estimator_"):
        assert ours.best_index_ == theirs.best_index_
        assert ours.score(*data) == theirs.score(*data)
        if hasattr(theirs, "predict"):
            assert_array_equal(ours.predict(data[0]), theirs.predict(data[0]))


@pytest.mark.skipif(sklearn.__version__.startswith("1.6"), reason="unweighted there")
@pytest.mark.parametrize("method", ["corrected", "by-row"])
def test_a_plain_function_beside_other_scorers_is_weighted(method):
    scoring = {
        "own": weighted_hits,
        "accuracy": "accuracy",
        "one": lambda m, X, y: y.mean(),
    }
    search = RaceSearchCV(TREE, DEPTHS, scoring=scoring, refit="own", method=method)
    with pytest.warns(ComparisonWarning, match="'one' does not support sample_weight"):
        results = (
            search.set_params(n_splits=4, test_size=0.6)
            .fit(X, y, sample_weight=WEIGHTS)
            .cv_results_
        )
    assert_allclose(results["mean_test_own"], results["mean_test_accuracy"])


def test_an_unfitted_search_and_one_without_refit_do_not_predict():
    with pytest.raises(NotFittedError):
        RaceSearchCV(TREE, DEPTHS).predict(X)
    with pytest.raises(AttributeError, match="predict"):
        RaceSearchCV(TREE, DEPTHS, cv=CV, refit=False).fit(X, y).predict(X)


def test_param_distributions_draws_ten_candidates_from_lists():
    search = RaceSearchCV(Ridge(), param_distributions={"alpha": range(1, 30)}, cv=CV)
    assert len(search.fit(X_reg, y_reg).cv_results_["params"]) == 10


def test_callbacks_are_refused():
    with pytest.raises(AttributeError, match="does not support callbacks"):
        RaceSearchCV(TREE, DEPTHS).set_callbacks()


def test_a_search_that_swaps_in_another_score_method_is_refused():
    swaps = {"model": [GammaRegressor()]}
    search = ms.GridSearchCV(Pipeline([("model", Ridge())]), swaps)
    with pytest.raises(ValueError, match="these differ"):
        compare_estimators([search, Ridge()], *load_diabetes(return_X_y=True))


def test_a_routing_error_names_the_search():
    with (
        config_context(enable_metadata_routing=True),
        pytest.raises(TypeError, match="RaceSearchCV"),
    ):
        RaceSearchCV(Ridge(), ALPHAS).fit(X_reg, y_reg, unknown=y_reg)


def test_a_failed_candidate_has_a_fit_time():
    with pytest.warns(FitFailedWarning):
        search = RaceSearchCV(Ridge(), {"alpha": [-1, 1]}, cv=CV).fit(X_reg, y_reg)
    assert (search.cv_results_["mean_fit_time"] > 0).all()


def test_a_stopped_candidate_keeps_its_mean_on_another_metric():
    priors = {"priors": [[p, 1 - p] for p in (0.8, 0.9, 1e-12, 1e-15)]}
    search = RaceSearchCV(
        GaussianNB(), priors, scoring=["accuracy", "recall"], refit="accuracy"
    )
    results = search.set_params(method="corrected").fit(X, y).cv_results_
    assert (results["n_splits_run"][2:] < 30).all()
    assert results["mean_test_recall"][2:].tolist() == [1, 1]
