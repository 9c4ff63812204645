"""Scores that do not measure the same thing are never compared."""

import numpy as np
import pytest
from pytest import approx
from sklearn import config_context
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge, SGDRegressor
from sklearn.metrics import get_scorer, mean_absolute_error, r2_score
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeRegressor

from foldwise import CorrectedTTestScorer, PerModel, compare_estimators, compare_search
from foldwise._fitting.estimators import sklearn_is_at_least

from support import CV, WEIGHTS
from support import X_reg as X
from support import y_reg as y

W = WEIGHTS[:120]
GRID = {"alpha": [1, 100]}
MAE = "neg_mean_absolute_error"
METHODS = pytest.mark.parametrize("method", ["auto", "corrected", "by-row"])
WEIGHTED_SEARCHES = pytest.mark.skipif(
    not sklearn_is_at_least(1, 7), reason="Earlier searches never weight their scores."
)


def optuna_search(estimator, **options):
    integration = pytest.importorskip("optuna_integration")
    from optuna.distributions import CategoricalDistribution

    choices = options.pop("choices", GRID)
    space = {key: CategoricalDistribution(own) for key, own in choices.items()}
    options = {"n_trials": 6, "random_state": 0} | options
    return integration.OptunaSearchCV(estimator, space, **options)


@WEIGHTED_SEARCHES
@METHODS
def test_a_search_with_weighted_scores_beside_one_without(method):
    piped = GridSearchCV(Pipeline([("step", Ridge())]), {"step__alpha": [1, 100]})
    params = {"plain": {"sample_weight": W}, "piped": {"step__sample_weight": W}}
    searches = {"plain": GridSearchCV(Ridge(), GRID), "piped": piped}
    for name, search in searches.items():
        search.fit(X, y, **params[name])
    with pytest.raises(ValueError, match="do not get the same sample_weight"):
        compare_search(searches, X, y, params=PerModel(params), method=method)
    with pytest.raises(ValueError, match="such as sample weights"):
        compare_search(searches, X, y, method=method)


@WEIGHTED_SEARCHES
@pytest.mark.filterwarnings("ignore")
def test_a_weighted_grid_search_beside_optunas():
    searches = {"grid": GridSearchCV(Ridge(), GRID), "optuna": optuna_search(Ridge())}
    for search in searches.values():
        search.fit(X, y, sample_weight=W)
    with pytest.raises(ValueError, match="do not get the same sample_weight"):
        compare_search(searches, X, y, params={"sample_weight": W})


def weighted_ridge(in_score):
    model = Ridge().set_fit_request(sample_weight=True)
    return model.set_score_request(sample_weight=in_score)


def test_models_whose_scorers_get_other_weights_are_refused_before_any_fit(monkeypatch):
    with config_context(enable_metadata_routing=True):
        unlike = {"a": weighted_ridge(True), "b": weighted_ridge(False)}
        alike = {"a": weighted_ridge(True), "b": weighted_ridge(True)}
        copies = PerModel({"a": {"sample_weight": W}, "b": {"sample_weight": W.copy()}})
        assert compare_estimators(alike, X, y, params=copies).pairs[0].difference == 0

        monkeypatch.setattr(Ridge, "predict", None)
        scorer = get_scorer(MAE).set_score_request(sample_weight=True)
        for models, scoring, params in [
            (unlike, None, {"sample_weight": W}),
            (alike, scorer, PerModel({"a": {"sample_weight": W}})),
            (
                alike,
                None,
                PerModel(copies.values | {"b": {"sample_weight": y}}),
            ),
        ]:
            with pytest.raises(ValueError, match="do not get the same sample_weight"):
                compare_estimators(models, X, y, scoring=scoring, params=params)


def test_the_scorers_baseline_is_weighted_only_if_the_estimator_is():
    with config_context(enable_metadata_routing=True):
        result = CorrectedTTestScorer(cv=CV).compare(
            weighted_ridge(False), X, y, params={"sample_weight": W}
        )
    expected = [
        r2_score(y[test], np.full(len(test), np.average(y[train], weights=W[train])))
        for train, test in CV.split(X)
    ]
    assert result.scores["baseline"] == approx(expected)


@pytest.mark.slow
@METHODS
@pytest.mark.parametrize("scoring", [MAE, "neg_max_error"])
def test_searches_on_different_targets(method, scoring):
    positive = y - y.min() + 1
    searches = {
        name: GridSearchCV(Ridge(), GRID, scoring=scoring).fit(X, target)
        for name, target in {"raw": positive, "log": np.log(positive)}.items()
    }
    with pytest.raises(ValueError, match=r"search=log.* not the search's"):
        compare_search(searches, X, positive, method=method)


@pytest.mark.slow
def test_unseeded_searches_on_different_targets():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 4))
    y = np.exp(X[:, 0] + 0.6 * rng.normal(size=600))

    def search(target):
        return GridSearchCV(RandomForestRegressor(10), {"max_depth": [3]}).fit(
            X, target
        )

    np.random.seed(0)  # noqa: NPY002
    with pytest.raises(ValueError, match="not the search's"):
        compare_search({"raw": search(y), "log": search(np.log(y))}, X, y)
    result = compare_search({"one": search(y), "other": search(y)}, X, y)
    assert "as models without a seed do" in result.notes[0]


def two_metrics(model, X, y):
    guess = model.predict(X)
    return {"r2": r2_score(y, guess), "neg_mae": -mean_absolute_error(y, guess)}


def test_searches_that_refit_on_different_entries_of_one_callable():
    searches = {
        key: GridSearchCV(Ridge(), GRID, scoring=two_metrics, refit=key).fit(X, y)
        for key in ("r2", "neg_mae")
    }
    with pytest.raises(ValueError, match="Pass the metric that both recorded"):
        compare_search(searches, X, y)
    best, twin, *_ = compare_search(searches, X, y, metric="r2").ranking
    assert best.mean == twin.mean == approx(searches["r2"].best_score_)


@pytest.mark.filterwarnings("ignore")
def test_a_study_that_was_used_before():
    study = pytest.importorskip("optuna").create_study(direction="maximize")
    first = optuna_search(Ridge(), study=study).fit(X, y)
    assert len(compare_search(first, X, y).names) == 6
    second = optuna_search(Ridge(), study=study, scoring=MAE).fit(X, y)
    for search in (first, second):
        with pytest.raises(ValueError, match="may come from another fit"):
            compare_search(search, X, y)


@pytest.mark.filterwarnings("ignore")
def test_optunas_choices_keep_their_types_and_its_scores_are_not_weighted():
    choices = {"max_depth": [None, 2, 5], "max_features": [1, 0.5]}
    search = optuna_search(
        DecisionTreeRegressor(random_state=0), choices=choices, n_trials=10
    ).fit(X, y, sample_weight=W)
    result = compare_search(search, X, y, method="by-row", params={"sample_weight": W})
    params = {model.name: model.candidate_params for model in result.ranking}
    found = [params[name] for name in result.names]
    assert repr(list(map(dict, found))) == repr([t.params for t in search.trials_])
    best = DecisionTreeRegressor(random_state=0, **params[result.best])
    expected = cross_validate(best, X, y, params={"sample_weight": W})["test_score"]
    assert result.scores[result.best] == approx(expected)


@pytest.mark.filterwarnings("ignore")
def test_a_pruned_search_is_not_refitted():
    options = {"choices": {"alpha": [0.01, 1]}, "enable_pruning": True, "max_iter": 2}
    pruned = optuna_search(SGDRegressor(random_state=0), **options).fit(X, y)
    with pytest.raises(ValueError, match="trains by partial_fit"):
        compare_search(pruned, X, y, method="by-row")
    grid = GridSearchCV(Ridge(), GRID).fit(X, y)
    result = compare_search({"pruned": pruned, "grid": grid}, X, y)
    assert any("assumed to have had these data" in note for note in result.notes)
