"""An ensemble is fitted once for all its sizes, and every score stays the same."""

import numpy as np
import pytest
from sklearn import ensemble as e
from sklearn.base import clone, is_classifier
from sklearn.datasets import make_classification
from sklearn.model_selection import ShuffleSplit, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from foldwise import ComparisonWarning, PerModel, RaceSearchCV, compare_estimators

from optional import LGBMClassifier, LGBMRegressor, XGBClassifier, XGBRegressor, pd

CV = ShuffleSplit(2, test_size=0.3, random_state=0)
X, LABELS = make_classification(240, 6, n_informative=4, n_classes=3, random_state=0)
FOREST = [{"class_weight": "balanced"}, {"bootstrap": True, "max_samples": 0.5}]
BAGGING = [{"max_features": 0.5, "max_samples": 0.5}]
BOOSTING = [{"subsample": 0.6}, {"n_iter_no_change": 1, "learning_rate": 1}]
HISTOGRAM = [
    {"max_features": 0.5},
    {"random_state": None},
    {"early_stopping": True, "n_iter_no_change": 1, "learning_rate": 1},
]
LIGHTGBM = [{"subsample": 0.7, "subsample_freq": 1, "colsample_bytree": 0.5}]
XGBOOST = [{"subsample": 0.7, "colsample_bynode": 0.5}]
QUIET = {"n_jobs": 1, "verbose": -1, "min_child_samples": 3}
OPTIONS = [
    (e.RandomForestClassifier(), FOREST),
    (e.RandomForestRegressor(), FOREST[1:]),
    (e.ExtraTreesClassifier(), FOREST),
    (e.ExtraTreesRegressor(), []),
    (e.BaggingClassifier(), BAGGING),
    (e.BaggingRegressor(), BAGGING),
    (e.AdaBoostClassifier(), [{"learning_rate": 0.3}]),
    (e.AdaBoostRegressor(), []),
    (e.GradientBoostingClassifier(), BOOSTING),
    (e.GradientBoostingRegressor(), BOOSTING),
    (e.HistGradientBoostingClassifier(), HISTOGRAM),
    (e.HistGradientBoostingRegressor(), HISTOGRAM),
    (LGBMClassifier(**QUIET), LIGHTGBM),
    (LGBMRegressor(**QUIET), [*LIGHTGBM, {"data_sample_strategy": "goss"}]),
    (XGBClassifier(n_jobs=1), XGBOOST),
    (XGBRegressor(n_jobs=1), XGBOOST),
]
CASES = [
    clone(model).set_params(**{"random_state": 0, **own})
    for model, options in OPTIONS
    for own in options or [{}]
]
FOREST_0 = e.RandomForestClassifier(random_state=0)


def size_name(model):
    return "max_iter" if "max_iter" in model.get_params() else "n_estimators"


def sized(model, sizes, *steps):
    models = {str(n): clone(model).set_params(**{size_name(model): n}) for n in sizes}
    return {k: make_pipeline(*steps, m) if steps else m for k, m in models.items()}


@pytest.fixture
def fitted_sizes(monkeypatch):
    def watch(model):
        sizes, fit = [], type(model).fit

        def counting(self, X, y, **params):
            sizes.append(getattr(self, size_name(self)))
            return fit(self, X, y, **params)

        monkeypatch.setattr(type(model), "fit", counting)
        return sizes

    return watch


def assert_same_scores(result, models, y, scoring, **options):
    for name, model in models.items():
        expected = cross_validate(model, X, y, cv=CV, scoring=scoring, **options)
        for metric in scoring:
            found = result.for_metric(metric).scores[name]
            np.testing.assert_array_equal(found, expected[f"test_{metric}"])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(len(CASES)))
def test_every_size_scores_as_if_it_were_fitted_alone(seed, fitted_sizes):
    model, rng = CASES[seed], np.random.default_rng(seed)
    y, scoring = X[:, 0] * LABELS, ["r2", "neg_mean_absolute_error"]
    if is_classifier(model):
        y, scoring = LABELS, ["neg_log_loss", "accuracy"]
        if rng.random() < 0.5:
            y, scoring = LABELS % 2, [*scoring, "roc_auc"]
    sizes = rng.permutation([1, *(8 + rng.choice(12, 3, replace=False))]).tolist()
    steps, params = [StandardScaler()] * (rng.random() < 0.5), {}
    if rng.random() < 0.5:
        prefix = f"{type(model).__name__.lower()}__" * len(steps)
        params = {f"{prefix}sample_weight": rng.uniform(0.5, 2, len(y))}
    models, fitted = sized(model, sizes, *steps), fitted_sizes(model)
    result = compare_estimators(models, X, y, cv=CV, scoring=scoring, params=params)
    assert fitted == [max(sizes)] * 2
    assert_same_scores(result, models, y, scoring, params=params)


class Subclass(e.RandomForestClassifier):
    pass


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("model", "options"),
    [
        (Subclass(random_state=0), {}),
        (e.RandomForestClassifier(), {}),
        (e.HistGradientBoostingClassifier(early_stopping=True), {}),
        (LGBMClassifier(boosting_type="dart", **QUIET), {}),
        (LGBMClassifier(num_boost_round=3, **QUIET), {}),
        (LGBMClassifier(**QUIET), {"params": {"callbacks": [lambda env: None]}}),
        (XGBClassifier(booster="dart", n_jobs=1), {}),
        (XGBClassifier(booster="gblinear", n_jobs=1), {}),
        (FOREST_0, {"scoring": lambda model, X, y: model.score(X, y)}),
    ],
)
def test_what_is_not_known_to_be_exact_is_fitted_alone(model, options, fitted_sizes):
    fitted = fitted_sizes(model)
    compare_estimators(sized(model, [2, 4]), X, LABELS, cv=CV, **options)
    assert sorted(fitted) == [2, 2, 4, 4]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("steps", [(), (StandardScaler(),)])
@pytest.mark.parametrize("differs", ["X", "params"])
def test_sizes_with_their_own_features_or_weights_score_as_if_alone(differs, steps):
    models, rng = sized(FOREST_0, [3, 6], *steps), np.random.default_rng(0)
    key = "randomforestclassifier__sample_weight" if steps else "sample_weight"
    features, params = dict.fromkeys(models, X), dict.fromkeys(models)
    if differs == "X":
        features = {"3": X[:, :3], "6": X[:, 3:]}
    else:
        params = {name: {key: rng.uniform(0.1, 9, len(X))} for name in models}
    options = {"cv": CV, "scoring": "neg_log_loss"}
    result = compare_estimators(
        models, PerModel(features), LABELS, params=PerModel(params), **options
    )
    for name, model in models.items():
        own = features[name], LABELS
        expected = cross_validate(model, *own, params=params[name], **options)
        np.testing.assert_array_equal(result.scores[name], expected["test_score"])


def test_unseeded_histogram_boosting_is_fitted_alone_once_it_draws_rows(fitted_sizes):
    # Above 10,000 training rows, it draws a validation set by default.
    rows, model = np.arange(10_100) % len(X), e.HistGradientBoostingRegressor()
    fitted, cv = fitted_sizes(model), ShuffleSplit(2, test_size=50, random_state=0)
    compare_estimators(sized(model, [2, 4]), X[rows], X[rows, 0], cv=cv)
    assert sorted(fitted) == [2, 2, 4, 4]


def test_lightgbm_with_rounds_that_find_no_split():
    model = LGBMRegressor(
        n_jobs=1, verbose=-1, min_child_samples=40, subsample=0.5, subsample_freq=1
    )
    models = sized(model, [3, 8, 30])
    result = compare_estimators(models, X, X[:, 0], cv=CV, scoring=["r2"])
    assert_same_scores(result, models, X[:, 0], ["r2"])


def test_smaller_sizes_survive_a_failure_of_the_largest(monkeypatch):
    fit = e.RandomForestClassifier.fit

    def short_of_memory(self, X, y):
        if self.n_estimators > 5:
            raise MemoryError
        return fit(self, X, y)

    monkeypatch.setattr(e.RandomForestClassifier, "fit", short_of_memory)
    models = sized(FOREST_0, [2, 9, 4], StandardScaler())
    with pytest.warns(ComparisonWarning, match="MemoryError"):
        result = compare_estimators(models, X, LABELS, cv=CV, scoring=["accuracy"])
    del models["9"]
    assert_same_scores(result, models, LABELS, ["accuracy"])


def test_a_step_that_works_in_place_changes_no_score():
    models = sized(FOREST_0, [2, 9], StandardScaler(copy=False))
    scoring = ["neg_log_loss", "accuracy"]
    result = compare_estimators(models, X, LABELS, cv=CV, scoring=scoring)
    # cross_validate would give its second metric rows that were scaled twice.
    assert_same_scores(
        result, sized(FOREST_0, [2, 9], StandardScaler()), LABELS, scoring
    )


@pytest.mark.filterwarnings("ignore:.*same amount on every split")
def test_the_cache_serves_each_size_in_both_directions(tmp_path, fitted_sizes):
    def run(*sizes):
        models = sized(FOREST_0, sizes)
        return compare_estimators(
            models, X, LABELS, cv=CV, scoring=["accuracy"], cache_dir=tmp_path
        )

    fitted = fitted_sizes(FOREST_0)
    run(2, 9)
    run(9, 4)
    result = run(2, 3, 4, 5)
    assert fitted == [9, 9, 4, 4, 5, 5]
    assert_same_scores(result, sized(FOREST_0, [2, 3, 4, 5]), LABELS, ["accuracy"])


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"n_jobs": 2}, {"method": "by-row"}])
def test_workers_and_by_row_get_the_same_result(options):
    class Alone(e.HistGradientBoostingClassifier):
        pass

    shared, alone = (
        compare_estimators(
            sized(kind(), [2, 6], StandardScaler()),
            pd.DataFrame(X),
            LABELS,
            cv=ShuffleSplit(10, test_size=0.3, random_state=0),
            **options,
        ).pair("2", "6")
        for kind in (e.HistGradientBoostingClassifier, Alone)
    )
    assert shared == alone


@pytest.mark.slow
def test_a_race_grows_only_the_largest_size_that_is_running(fitted_sizes):
    model = e.GradientBoostingRegressor(learning_rate=1, max_depth=2, random_state=0)
    fitted, noise = fitted_sizes(model), np.random.default_rng(0).normal(size=len(X))
    search = RaceSearchCV(
        model,
        {"n_estimators": [1, 2, 60]},
        refit=False,
        return_train_score=True,
        random_state=0,
    )
    results = search.fit(X, noise).cv_results_
    assert fitted.count(60) == results["n_splits_run"][2] < len(fitted)
    assert results["mean_fit_time"][2] > 10 * results["mean_fit_time"][1]
    assert np.all(np.diff(results["mean_train_score"]) > 0)
