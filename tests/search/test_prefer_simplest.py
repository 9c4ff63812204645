import pickle

import numpy as np
import pytest
from sklearn import model_selection as ms
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.tree import DecisionTreeClassifier

from foldwise import ComparisonWarning, PreferSimplest, compare_search

X, y = load_iris(return_X_y=True)
CV = ms.StratifiedShuffleSplit(12, test_size=0.2, random_state=0)


def search_with(rule, depths=(None, 3, 2, 1), **settings):
    tree = DecisionTreeClassifier(random_state=0)
    return ms.GridSearchCV(tree, {"max_depth": depths}, cv=CV, refit=rule, **settings)


@pytest.mark.parametrize(("margin", "depth"), [(0.15, 2), (0.5, 1)])
def test_same_rule_as_simplest(margin, depth):
    search = search_with(PreferSimplest("max_depth", margin=margin, cv=CV)).fit(X, y)
    assert search.best_estimator_.max_depth == depth
    assert (
        compare_search(search).simplest("max_depth", margin=margin)
        == f"max_depth={depth}"
    )


def test_the_named_metric_is_judged():
    scoring = {
        "setosa": lambda m, X, y: m.score(X[y == 0], y[y == 0]),
        "all": "accuracy",
    }
    for metric, depth in ((None, 1), ("all", 2)):
        rule = PreferSimplest("max_depth", margin=0.15, cv=CV, metric=metric)
        search = search_with(rule, scoring=scoring).fit(X, y)
        assert search.best_params_ == {"max_depth": depth}
        assert compare_search(search).metric == (metric or "setosa")


def test_pickles_clones_and_nests():
    rule = PreferSimplest("max_depth", margin=0.5, cv=CV)
    search = search_with(clone(pickle.loads(pickle.dumps(rule))))
    nested = ms.cross_validate(search, X, y, cv=2, n_jobs=2, return_estimator=True)
    assert [s.best_params_ for s in nested["estimator"]] == [{"max_depth": 1}] * 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"complexity": None}, "complexity"),
        ({"margin": -1}, "margin"),
        ({"alpha": 1}, "alpha"),
        ({"metric": len}, "metric"),
        ({"cv": 1}, "at least one train/test split"),
        ({"cv": ms.ShuffleSplit(1)}, "at least two splits"),
        ({"cv": ms.GroupKFold()}, r"list\(cv.split"),
        ({"cv": CV.split(X, y)}, "cv must fix"),
    ],
)
def test_arguments_are_checked_on_construction(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        PreferSimplest(**{"complexity": "max_depth", "margin": 0.1, "cv": CV} | change)


@pytest.mark.filterwarnings("ignore:One or more of the test scores")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
@pytest.mark.parametrize(
    ("change", "depths", "message"),
    [
        ({"cv": 5}, [-1, 1, 3], "5 splits, but the results have 12"),
        ({"complexity": "typo"}, [-1, 1, 3], "typo"),
        ({"complexity": lambda params: 1 / 0}, [-1, 1, 3], "ZeroDivisionError"),
        ({}, [-1, 3], "Fewer than two"),
        ({}, [3], "at least two candidates"),
    ],
)
def test_after_the_fits_it_warns_and_takes_the_best_finite_mean(
    change, depths, message
):
    rule = PreferSimplest(**{"complexity": "max_depth", "margin": 1, "cv": CV} | change)
    results = search_with(False, depths).fit(X, y).cv_results_
    with pytest.warns(ComparisonWarning, match=message):
        assert depths[rule(results)] == 3


def test_even_results_without_a_score_give_an_index():
    with pytest.warns(ComparisonWarning):
        assert (
            PreferSimplest("a", margin=0, cv=3)({"mean_test_score": [np.nan] * 2}) == 0
        )


def test_set_params_checks_and_leaves_the_rule_as_it_was():
    search = search_with(PreferSimplest("max_depth", margin=0.1, cv=CV))
    with pytest.raises(ValueError, match="margin"):
        search.set_params(refit__margin=-1, refit__alpha=0.2)
    assert (search.refit.margin, search.refit.alpha) == (0.1, 0.05)
    assert search.set_params(refit__margin=0.3).refit.margin == 0.3
