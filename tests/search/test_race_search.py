"""RaceSearchCV stands where scikit-learn's searches stood."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import clone, config_context
from sklearn import model_selection as ms
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import Ridge
from sklearn.metrics import get_scorer
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from foldwise import PreferSimplest, RaceSearchCV, compare_estimators, compare_search

from optional import pd
from support import GROUPS, WEIGHTS, Probe, X, X_reg, take_counts, y, y_reg

CV = ms.ShuffleSplit(12, test_size=0.3, random_state=0)
TREE = DecisionTreeClassifier(random_state=0)
GRID = [{"max_depth": [1, 2, None], "min_samples_leaf": [5, 40]}, {"ccp_alpha": [0.01]}]
ALPHAS = {"alpha": [0.01, 1, 3, 10, 30, 100, 1000]}


def assert_same_where_run(ours, theirs):
    assert ours["params"] == theirs["params"]
    assert ours.keys() == theirs.keys() | {"n_splits_run"}
    for key in (key for key in theirs if key.startswith("split")):
        was_run = ours["n_splits_run"] > int(key[5:].partition("_")[0])
        assert_array_equal(ours[key], np.where(was_run, theirs[key], np.nan))


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"scoring": "roc_auc", "return_train_score": True},
        {"scoring": ["accuracy", "roc_auc"], "refit": "roc_auc"},
        {
            "scoring": lambda m, X, y: {
                "x": 0.0,
                "auc": get_scorer("roc_auc")(m, X, y),
            },
            "refit": "auc",
        },
    ],
)
def test_one_word_changes_in_a_grid_search(options):
    frame = pd.DataFrame(X).add_prefix("x")
    theirs, ours = (
        kind(
            estimator=TREE,
            param_grid=GRID,
            cv=CV,
            error_score="raise",
            pre_dispatch=2,
            **options,
        ).fit(frame, y)
        for kind in (ms.GridSearchCV, RaceSearchCV)
    )
    assert_same_where_run(ours.cv_results_, theirs.cv_results_)
    assert ours.comparison_.stopped
    for name in (
        "best_index_",
        "best_params_",
        "best_score_",
        "n_splits_",
        "multimetric_",
        "n_features_in_",
    ):
        assert getattr(ours, name) == getattr(theirs, name)
    assert_array_equal(
        ours.cv_results_["param_ccp_alpha"].mask,
        theirs.cv_results_["param_ccp_alpha"].mask,
    )
    again = (
        pickle.loads(pickle.dumps(ours)) if "return_train_score" in options else ours
    )
    assert_array_equal(again.predict_proba(frame), theirs.predict_proba(frame))
    assert again.score(frame, y) == theirs.score(frame, y)


@pytest.mark.slow
def test_one_word_changes_in_a_randomized_search():
    options = {
        "param_distributions": {"alpha": stats.loguniform(0.1, 100)},
        "random_state": 3,
        "cv": CV,
    }
    theirs, ours = (
        kind(Ridge(), **options).fit(X_reg, y_reg)
        for kind in (ms.RandomizedSearchCV, RaceSearchCV)
    )
    assert_same_where_run(ours.cv_results_, theirs.cv_results_)
    assert (
        len(
            RaceSearchCV(Ridge(), ALPHAS, n_iter=3, cv=CV)
            .fit(X_reg, y_reg)
            .comparison_.names
        )
        == 3
    )


def test_no_stopped_candidate_ranks_above_a_finished_one():
    scoring = {"r2": "r2", "size": lambda model, X, y: model.alpha + y[0]}
    search = RaceSearchCV(Ridge(), ALPHAS, scoring=scoring, refit="r2", cv=CV).fit(
        X_reg, y_reg
    )
    results = pd.DataFrame(search.cv_results_)
    is_finished = results["n_splits_run"] == 12
    for metric in scoring:
        ranks = results[f"rank_test_{metric}"]
        assert ranks[is_finished].max() < ranks[~is_finished].min()
    assert is_finished[results["mean_test_r2"].idxmax()]
    assert compare_search(search).pairs == search.comparison_.pairs
    assert (
        compare_search(results, n_train=84, n_test=36).stopped
        == search.comparison_.stopped
    )


@pytest.mark.slow
def test_prefer_simplest_chooses_as_after_all_the_splits():
    rule = PreferSimplest(lambda params: -params["alpha"], margin=0.03, cv=CV)
    options = {"refit": rule, "cv": CV, "scoring": ["r2", "neg_max_error"]}
    theirs, ours = (
        kind(Ridge(), ALPHAS, **options).fit(X_reg, y_reg)
        for kind in (ms.GridSearchCV, RaceSearchCV)
    )
    assert ours.best_params_ == theirs.best_params_ == {"alpha": 10}
    assert "alpha=10" not in ours.comparison_.stopped
    assert ours.score(X_reg, y_reg) == theirs.best_estimator_.score(X_reg, y_reg)


@pytest.mark.slow
@pytest.mark.parametrize("routing", [False, True])
def test_weights_and_groups(routing):
    with config_context(enable_metadata_routing=routing):
        tree, scorer = clone(TREE), get_scorer("roc_auc")
        if routing:
            tree.set_fit_request(sample_weight=True)
            scorer.set_score_request(sample_weight=True)
        cv, params = (
            ms.GroupShuffleSplit(6, test_size=0.2, random_state=0),
            {"groups": GROUPS, "sample_weight": WEIGHTS},
        )
        theirs = ms.GridSearchCV(tree, GRID, scoring=scorer, cv=cv).fit(X, y, **params)
        ours = RaceSearchCV(tree, GRID, scoring=scorer, n_splits=6).fit(X, y, **params)
    assert_same_where_run(ours.cv_results_, theirs.cv_results_)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))


@pytest.mark.filterwarnings("ignore:The evidence rests on only")
@pytest.mark.parametrize("routing", [False, True])
def test_it_nests_and_gets_the_training_groups(routing):
    search = RaceSearchCV(GaussianNB(), {"var_smoothing": [0.01, 1, 9]}, n_splits=4)
    cv = ms.GroupShuffleSplit(2, random_state=0)
    with config_context(enable_metadata_routing=routing):
        result = compare_estimators(
            {"raced": search, "tree": TREE}, X, y, groups=GROUPS, cv=cv
        )
    expected = ms.cross_val_score(
        search, X, y, groups=GROUPS, cv=cv, params={"groups": GROUPS}
    )
    assert (result.metric, list(result.scores["raced"])) == ("accuracy", list(expected))


def test_failed_and_single_candidates():
    with pytest.warns(FitFailedWarning, match="'alpha=-1'"):
        search = RaceSearchCV(Ridge(), {"alpha": [-1, 1]}, cv=CV, error_score=0).fit(
            X_reg, y_reg
        )
    assert (search.best_params_, search.comparison_) == ({"alpha": 1}, None)
    assert search.cv_results_["rank_test_score"].tolist() == [2, 1]
    with pytest.raises(ValueError, match="'alpha' parameter"):
        RaceSearchCV(Ridge(), {"alpha": [-1, -2]}, cv=3).fit(X_reg, y_reg)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"scoring": ["f1", "accuracy"]}, "refit must name"),
        ({"scoring": ["f1", "accuracy"], "refit": "auc"}, "refit must name"),
        (
            {"refit": PreferSimplest("depth", margin=0.1, cv=None)},
            "does not name one parameter",
        ),
        ({"param_grid": {"depth": [1, 2]}}, "Invalid parameter"),
        ({"param_grid": None}, "either param_grid"),
        ({"param_grid": dict.fromkeys("abcdefg", range(10))}, "at most 100,000"),
        ({"n_iter": 0}, "n_iter"),
        ({"method": "rows"}, "method"),
    ],
)
def test_bad_input_is_refused_before_any_fit(change, message):
    search = RaceSearchCV(Probe(log="log"), {"smoothing": [1, 2]}).set_params(**change)
    with pytest.raises(ValueError, match=message):
        search.fit(X, y)
    assert not take_counts("log")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("model", "grid"),
    [(Ridge(), {"alpha": [0.1, 1]}), (GaussianNB(), {"var_smoothing": [1e-9, 0.1]})],
)
def test_scikit_learns_checks(model, grid):
    results = check_estimator(RaceSearchCV(model, grid, n_splits=3), on_fail=None)
    assert len(results) > 40
    assert {
        r["check_name"]: r["exception"] for r in results if r["status"] == "failed"
    } == {}
