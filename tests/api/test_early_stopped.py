"""EarlyStopped equals a fit by hand on the same rows, wherever it is used."""

from contextlib import nullcontext

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn import model_selection as ms
from sklearn.base import BaseEstimator, ClassifierMixin, clone, is_classifier
from sklearn.datasets import make_classification
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import has_fit_parameter

from foldwise import (
    ComparisonWarning,
    EarlyStopped,
    PerModel,
    RaceSearchCV,
    compare_estimators,
    compare_search,
)

from optional import (
    EarlyStopping,
    LGBMClassifier,
    LGBMRanker,
    LGBMRegressor,
    RandomOverSampler,
    XGBClassifier,
    XGBRanker,
    XGBRegressor,
    early_stopping,
    pd,
    sampling_pipeline,
)
from support import CV, assert_matches_cross_validate, record, take_counts

X, y = make_classification(400, n_features=6, flip_y=0.2, random_state=0)
FRAME = pd.DataFrame(X, columns=list("abcdef")).assign(
    kind=pd.Categorical(list("pqrs") * 100)
)
GROUPS, WEIGHTS = np.arange(400) // 8, np.random.default_rng(0).uniform(0.1, 5, 400)
LIGHT = {"n_estimators": 300, "early_stopping_round": 3, "verbose": -1, "n_jobs": 1}
EXTREME = {
    "n_estimators": 300,
    "early_stopping_rounds": 3,
    "enable_categorical": True,
    "n_jobs": 1,
}
HISTOGRAM = {"max_iter": 300, "early_stopping": True, "n_iter_no_change": 3}
TAKES_X_VAL = has_fit_parameter(HistGradientBoostingRegressor(), "X_val")
pytestmark = pytest.mark.filterwarnings(
    "ignore:The argument 'eval_set'", "ignore:X does not have valid feature names"
)


def boosting(library, classifies):
    """Return a model, and how its library takes a validation set with weights."""
    if library == "lightgbm":
        model = (LGBMClassifier if classifies else LGBMRegressor)(**LIGHT)
        return model, lambda X, y, w: {"eval_set": [(X, y)], "eval_sample_weight": [w]}
    if library == "xgboost":
        model = (XGBClassifier if classifies else XGBRegressor)(**EXTREME)
        return model, lambda X, y, w: {
            "eval_set": [(X, y)],
            "sample_weight_eval_set": [w],
        }
    if library == "histogram":
        if not TAKES_X_VAL:
            pytest.skip("It takes a validation set from scikit-learn 1.7.")
        kind = (
            HistGradientBoostingClassifier
            if classifies
            else HistGradientBoostingRegressor
        )
        return kind(**HISTOGRAM), lambda X, y, w: {
            "X_val": X,
            "y_val": y,
            "sample_weight_val": w,
        }
    catboost = pytest.importorskip("catboost")
    kind = catboost.CatBoostClassifier if classifies else catboost.CatBoostRegressor
    model = kind(
        300,
        0.3,
        depth=2,
        early_stopping_rounds=3,
        cat_features=("kind",),
        verbose=0,
        thread_count=1,
    )
    return model, lambda X, y, w: {
        "eval_set": catboost.Pool(X, y, cat_features=["kind"], weight=w)
    }


@pytest.mark.slow
@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "histogram", "catboost"])
@pytest.mark.parametrize("classifies", [True, False])
@pytest.mark.parametrize(("groups", "weights"), [(None, None), (GROUPS, WEIGHTS)])
def test_it_equals_a_fit_by_hand(library, classifies, groups, weights):
    model, as_validation = boosting(library, classifies)
    target = y if classifies else y + X[:, 0]
    kind = ms.StratifiedShuffleSplit if classifies else ms.ShuffleSplit
    splitter = (kind if groups is None else ms.GroupShuffleSplit)(
        test_size=0.2, random_state=0
    )
    train, held = map(np.sort, next(splitter.split(X, target, groups)))
    each = np.ones(400) if weights is None else weights
    given = as_validation(FRAME.iloc[held], target[held], each[held])
    if weights is not None:
        given["sample_weight"] = weights[train]
    by_hand = clone(model).fit(FRAME.iloc[train], target[train], **given)

    found = EarlyStopped(model, validation_fraction=0.2).fit(
        FRAME, target, weights, groups
    )
    method = "predict_proba" if classifies else "predict"
    assert_array_equal(getattr(found, method)(FRAME), getattr(by_hand, method)(FRAME))
    assert is_classifier(found) == classifies == hasattr(found, "predict_proba")
    assert found.score(FRAME, target) == by_hand.score(FRAME, target)


@pytest.mark.slow
def test_its_scores_are_those_of_cross_validate_and_can_be_cached():
    stopped = EarlyStopped(LGBMClassifier(**LIGHT))
    models = {"alone": stopped, "last step": make_pipeline(StandardScaler(), stopped)}
    result = assert_matches_cross_validate(
        models | {"linear": LogisticRegression()}, X, y
    )
    assert (result.metric, result.notes) == ("accuracy", ())
    assert compare_estimators(models, X, y, cv=CV, cache_dir="fits").notes == ()


class Spy(ClassifierMixin, BaseEstimator):
    """Its one feature is the group, and each row's weight is its group plus one."""

    def __init__(self, early_stopping_rounds=1):
        self.early_stopping_rounds = early_stopping_rounds

    def fit(self, X, y, sample_weight=None, eval_set=None, eval_sample_weight=None):
        ((held, _),) = eval_set
        record("log", "leak" if np.isin(held, X).any() else "apart")
        if sample_weight is not None:
            assert_array_equal(
                np.r_[sample_weight, eval_sample_weight[0]], np.r_[X, held][:, 0] + 1
            )
            record("log", "weighted")
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return X[:, 0] // self.early_stopping_rounds % 2


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::foldwise.ComparisonWarning")
@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("is_piped", [False, True])
def test_groups_and_weights_reach_the_inner_split(routing, is_piped):
    data, cv = (GROUPS[:, None], y), ms.GroupKFold(3)
    with config_context(enable_metadata_routing=routing):
        model, prefix = EarlyStopped(Spy()), "earlystopped__" if is_piped else ""
        if routing:
            model.set_fit_request(sample_weight=True).set_score_request(
                sample_weight=True
            )
        model = make_pipeline(FunctionTransformer(), model) if is_piped else model
        if routing:  # In scikit-learn 1.6, a pipeline needs its own request too.
            model.set_score_request(sample_weight=True)
        params = {("" if routing else prefix) + "sample_weight": GROUPS + 1}
        grid = {f"{prefix}estimator__early_stopping_rounds": [1, 2]}
        compare_estimators(
            [model, model], *data, groups=GROUPS, cv=cv, params=params, on_error="raise"
        )
        RaceSearchCV(model, grid, cv=cv).fit(*data, groups=GROUPS, **params)
        assert take_counts("log") == {"apart": 13, "weighted": 13}

        search = ms.GridSearchCV(model, grid, cv=cv).fit(*data, groups=GROUPS, **params)
        withheld = pytest.warns(ComparisonWarning, match="gives EarlyStopped no groups")
        with nullcontext() if routing else withheld:
            compare_search(search, *data, groups=GROUPS, params=params, method="by-row")
        assert set(take_counts("log")) == {"apart" if routing else "leak", "weighted"}
        refusal = pytest.raises(ValueError, match="enable_metadata_routing")
        with nullcontext() if routing else refusal:
            compare_estimators([clone(search), model], *data, groups=GROUPS, cv=cv)
        assert "leak" not in take_counts("log")


if TAKES_X_VAL:
    SMALL = {
        "early_stopping": True,
        "max_iter": 30,
        "min_samples_leaf": 2,
        "random_state": 0,
    }

    @parametrize_with_checks(
        [
            EarlyStopped(HistGradientBoostingClassifier(**SMALL)),
            EarlyStopped(HistGradientBoostingRegressor(**SMALL)),
        ],
        expected_failed_checks=lambda _: {
            "check_sample_weight_equivalence_on_dense_data": "It splits copies."
        },
    )
    @pytest.mark.filterwarnings("ignore:The validation set of EarlyStopped")
    def test_the_estimator_checks(estimator, check):
        check(estimator)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (EarlyStopped(LogisticRegression()), "takes no validation set"),
        (EarlyStopped(make_pipeline(LogisticRegression())), "takes no validation set"),
        (EarlyStopped(LGBMRanker(**LIGHT)), "an eval_set of separate queries"),
        (EarlyStopped(XGBRanker(**EXTREME)), "an eval_set of separate queries"),
        (EarlyStopped(LGBMClassifier()), "no early stopping switched on"),
        (EarlyStopped(XGBClassifier()), "no early stopping switched on"),
        (EarlyStopped(HistGradientBoostingClassifier()), "histogram boosting"),
        (
            EarlyStopped(LGBMClassifier(**LIGHT), validation_fraction=10),
            "between 0 and 1",
        ),
    ],
)
def test_a_model_that_cannot_stop_is_refused(model, message):
    with pytest.raises((TypeError, ValueError), match=message):
        model.fit(X, y)


def test_a_callback_switches_it_on():
    model = EarlyStopped(LGBMClassifier(n_estimators=300, verbose=-1))
    model.fit(X, y, callbacks=[early_stopping(3, verbose=False)])
    assert 0 < model.estimator_.best_iteration_ < 100


@pytest.mark.parametrize("rows", [X, FRAME])
def test_a_validation_set_from_x_is_refused(rows):
    models = [LGBMClassifier(**LIGHT), LGBMClassifier(num_leaves=2, **LIGHT)]
    with pytest.raises(ValueError, match=r"holds rows of X.*EarlyStopped"):
        compare_estimators(models, rows, y, params={"eval_set": [(rows[:80], y[:80])]})
    apart = {"eval_set": [(rows[:80], y[:80])]}
    assert not compare_estimators(
        models, rows[80:], y[80:], cv=CV, params=apart
    ).failures


def test_rows_that_match_by_chance_are_no_leak():
    coarse, models = (
        X[:, :3] > 0,
        [LGBMClassifier(num_leaves=n, **LIGHT) for n in (2, 4)],
    )
    apart = {"eval_set": [(coarse[:80], y[:80])]}
    assert not compare_estimators(
        models, coarse[80:], y[80:], cv=CV, params=apart
    ).failures


@pytest.mark.parametrize("bare", [LGBMClassifier(**LIGHT), XGBClassifier(**EXTREME)])
def test_the_error_about_a_missing_validation_set_names_the_remedy(bare):
    models = {"bare": bare, "a": LogisticRegression(), "b": EarlyStopped(bare)}
    with pytest.warns(
        ComparisonWarning, match=r"(?s)early stopping.*foldwise.EarlyStopped"
    ):
        assert list(compare_estimators(models, X, y, cv=CV).failures) == ["bare"]


@pytest.mark.slow
@pytest.mark.parametrize("library", ["lightgbm", "histogram", "catboost"])
@pytest.mark.parametrize("labels", [[1, 2], [2, 4], ["no", "yes"]])
def test_the_names_of_the_classes_change_nothing(library, labels):
    model = EarlyStopped(clone(boosting(library, True)[0]))
    expected = clone(model).fit(FRAME, y).predict_proba(FRAME)
    assert_array_equal(
        model.fit(FRAME, np.take(labels, y)).predict_proba(FRAME), expected
    )


def test_class_weights_reach_the_validation_rows():
    weighted = EarlyStopped(LGBMClassifier(class_weight={1: 1, 2: 8}, **LIGHT))
    by_row = EarlyStopped(LGBMClassifier(**LIGHT)).fit(X, y + 1, 1 + 7 * y)
    assert (
        weighted.fit(X, y + 1).estimator_.best_score_ == by_row.estimator_.best_score_
    )


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "catboost"])
def test_scale_pos_weight_reaches_the_validation_rows(library, weights):
    model, validation = boosting(library, True)
    model = clone(model).set_params(scale_pos_weight=8)
    cv = ms.StratifiedShuffleSplit(1, test_size=0.1, random_state=0)
    train, held = map(np.sort, next(cv.split(X, y)))
    own = np.ones(400) if weights is None else weights
    emphasis = 1 if library == "catboost" else 1 + 7 * y[held]
    by_hand = clone(model).fit(
        FRAME.iloc[train],
        y[train],
        sample_weight=own[train],
        **validation(FRAME.iloc[held], y[held], own[held] * emphasis),
    )
    found = EarlyStopped(model).fit(FRAME, y, weights)
    assert_array_equal(found.predict_proba(FRAME), by_hand.predict_proba(FRAME))


@pytest.mark.slow
@pytest.mark.skipif(not TAKES_X_VAL, reason="It needs scikit-learn 1.7.")
def test_class_weights_reach_the_validation_rows_of_histogram_boosting():
    plain = HistGradientBoostingClassifier(**HISTOGRAM)
    weighted = EarlyStopped(clone(plain).set_params(class_weight={0: 1, 1: 8}))
    assert_array_equal(
        weighted.fit(X, y).estimator_.validation_score_,
        EarlyStopped(plain).fit(X, y, 1 + 7 * y).estimator_.validation_score_,
    )


@pytest.mark.parametrize(
    ("rare", "balancing"),
    [
        ("no", {"is_unbalance": True}),
        ("yes", {"is_unbalance": True}),
        ("yes", {"neg_bagging_fraction": 0.1, "subsample_freq": 1}),
        ("yes", {"neg_subsample": 0.1, "subsample_freq": 1}),
        ("no", {"pos_bagging": 0.1, "bagging_freq": 1}),
    ],
)
def test_balancing_does_not_stop_the_boosting_at_once(rare, balancing):
    X, y = make_classification(2000, weights=[0.95], flip_y=0.03, random_state=0)
    labels = np.where(y, rare, "ordinary")
    model = EarlyStopped(LGBMClassifier(num_leaves=4, **balancing, **LIGHT))
    predicted = model.fit(X, labels).predict(X)
    assert np.mean(predicted[y == 1] == rare) > 0.5


def test_polars_weights_equal_an_array():
    pl, model = pytest.importorskip("polars"), EarlyStopped(LGBMRegressor(**LIGHT))
    expected = clone(model).fit(X, y, WEIGHTS).predict(X)
    assert_array_equal(model.fit(X, y, pl.Series(WEIGHTS)).predict(X), expected)


def test_groups_are_drawn_until_both_sides_have_the_rare_class():
    rare = (GROUPS < 8).astype(int)
    for seed in range(12):
        model = EarlyStopped(LGBMClassifier(metric="auc", **LIGHT), random_state=seed)
        found = model.fit(X, rare, groups=GROUPS).estimator_
        # LightGBM gives one class an AUC of 1, which this noise cannot reach.
        assert found.evals_result_["valid_0"]["auc"][0] < 1
    with pytest.warns(ComparisonWarning, match="only one class"):
        model.fit(X, GROUPS == 0, groups=GROUPS)
    with pytest.raises(ValueError, match="took a whole class"):
        model.fit(X, GROUPS // 4, groups=GROUPS // 4)


@pytest.mark.parametrize(
    "leak",
    [
        [(X[:80] + 1, y[:80]), (X[:80], y[:80])],
        [(X[:80].astype("f4"), y[:80])],
        [(X[:80].tolist(), y[:80])],
        (X[:80], y[:80]),
        ((X[:80], y[:80]),),
        ((X[:80] + 1, y[:80]), (X[:80], y[:80])),
        [(sparse.csr_matrix(X[:80]), y[:80])],
        [(np.r_[X[:12], X[12:80] + 1], y[:80])],
        [(np.r_[X[:20], X[20:] + 1], y)],
    ],
)
def test_a_leak_is_found_in_any_set_of_any_model(leak):
    models = dict.fromkeys("ab", XGBClassifier(**EXTREME))
    clean = {"eval_set": [(X[:80] + 1, y[:80])]}
    for params in ([{"eval_set": leak}, clean], [clean, {"eval_set": leak}]):
        own = PerModel(dict(zip(models, params, strict=True)))
        with pytest.raises(ValueError, match="holds rows of X"):
            compare_estimators(models, X, y, params=own)


@pytest.mark.parametrize(
    ("rows", "compared", "validated"),
    [
        (X, slice(50), slice(None)),  # A sample for speed, within the validation set.
        (X[:, :3] > 0, slice(None), slice(None)),  # Every row repeats.
        (np.vstack([np.repeat(X[:60], 6, 0), X[60:100]]), slice(None), slice(360)),
    ],
)
def test_a_leak_is_found_in_a_large_set_and_among_repeats(rows, compared, validated):
    models = [LGBMClassifier(num_leaves=n, **LIGHT) for n in (2, 4)]
    params = {"eval_set": [(rows[validated], y[validated])]}
    with pytest.raises(ValueError, match="holds rows of X"):
        compare_estimators(models, rows[compared], y[compared], params=params)


def test_a_leak_is_found_in_a_search():
    model, leak = LGBMClassifier(verbose=-1, n_jobs=1), {"eval_set": [(X[:80], y[:80])]}
    search = ms.GridSearchCV(model, {"early_stopping_round": [2, 3]}, cv=2)
    with pytest.raises(ValueError, match="holds rows of X"):
        compare_estimators([search, model], X, y, params=leak)
    with pytest.raises(ValueError, match="holds rows of X"):
        compare_search(search.fit(X, y, **leak), X, y, params=leak)
    search.fit(X[80:], y[80:], **leak)
    for params in (leak, None):
        notes = compare_search(search, X[80:], y[80:], params=params).notes
        assert any("fixed validation set" in note for note in notes)


def test_models_that_share_validation_sets_are_each_judged_by_their_library():
    models = [XGBClassifier(**EXTREME), LGBMClassifier(**LIGHT)]
    sets = [(X[80:], y[80:]), (X[:80], y[:80])]  # Only LightGBM stops on the first.
    with pytest.raises(ValueError, match="holds rows of X"):
        compare_estimators(models, X[80:], y[80:], params={"eval_set": sets})


def test_a_set_that_is_only_watched_is_no_leak():
    sets, data = [(X[80:], y[80:]), (X[:80], y[:80])], (X[80:], y[80:])
    stopping = XGBClassifier(**EXTREME)
    never = ms.GridSearchCV(
        XGBClassifier(n_estimators=5, n_jobs=1), {"early_stopping_rounds": [None]}, cv=2
    )
    params = PerModel({"a": {"eval_set": sets}, "b": {"eval_set": sets[:1]}})
    models = {"a": stopping, "b": never}
    assert not compare_estimators(models, *data, cv=CV, params=params).failures


def test_each_search_is_refitted_with_its_own_params():
    own = {"linear": {}, "boosting": {"eval_set": [(X[:80], y[:80])]}}
    searches = {
        "linear": ms.GridSearchCV(LogisticRegression(), {"tol": [0.1, 1e-4]}),
        "boosting": ms.GridSearchCV(LGBMClassifier(**LIGHT), {"num_leaves": [2, 4]}),
    }
    for name, search in searches.items():
        search.fit(X[80:], y[80:], **own[name])
    result = compare_search(
        searches, X[80:], y[80:], params=PerModel(own), method="by-row"
    )
    assert len(result.ranking) == 4
    assert not any("scored differently" in note for note in result.notes)


def test_catboost_keeps_its_best_model_without_a_patience():
    catboost = pytest.importorskip("catboost")
    models = [
        catboost.CatBoostClassifier(5, depth=d, verbose=0, allow_writing_files=False)
        for d in (1, 3)
    ]
    options = {"cv": CV, "scoring": "roc_auc"}
    with pytest.raises(ValueError, match="holds rows of X"):
        compare_estimators(
            models, X, y, params={"eval_set": (X[:80], y[:80])}, **options
        )
    pool = {"eval_set": catboost.Pool(X[:80], y[:80])}
    (note,) = compare_estimators(models, X, y, params=pool, **options).notes
    assert "fixed validation set" in note


@pytest.mark.parametrize("routing", [False, True])
def test_groups_cannot_reach_a_model_that_is_only_in_a_grid(routing):
    grid = {"logisticregression": [EarlyStopped(LGBMClassifier(**LIGHT))]}
    search = ms.GridSearchCV(make_pipeline(LogisticRegression()), grid)
    with (
        config_context(enable_metadata_routing=routing),
        pytest.raises(ValueError, match="a search of its own"),
    ):
        compare_estimators([search, LogisticRegression()], X, y, groups=GROUPS)


def test_each_search_is_refitted_with_the_groups_that_it_passed_on():
    model, options = EarlyStopped(LGBMClassifier(**LIGHT)), {"cv": ms.GroupKFold(3)}
    searches = {
        kind.__name__: kind(model, {"estimator__num_leaves": [2, 4]}, **options).fit(
            X, y, groups=GROUPS
        )
        for kind in (RaceSearchCV, ms.GridSearchCV)
    }
    with pytest.warns(ComparisonWarning, match="gives EarlyStopped no groups"):
        result = compare_search(searches, X, y, groups=GROUPS, method="by-row")
    assert not any("scored differently" in note for note in result.notes)


def test_a_listed_model_is_named_after_the_one_that_it_wraps():
    models = [EarlyStopped(LGBMClassifier(**LIGHT)), LogisticRegression()]
    assert compare_estimators(models, X, y, cv=CV).names[0] == "LGBMClassifier"
    models[0] = EarlyStopped(make_pipeline(LGBMClassifier(**LIGHT)))
    assert compare_estimators(models, X, y, cv=CV).names[0] == "LGBMClassifier"


@pytest.mark.skipif(not TAKES_X_VAL, reason="It needs scikit-learn 1.7.")
def test_histogram_boosting_may_stop_on_x_val_by_default():
    models = [HistGradientBoostingClassifier(max_iter=n) for n in (2, 3)]
    with pytest.raises(ValueError, match="X_val in params holds rows of X"):
        compare_estimators(models, X, y, params={"X_val": X[:80], "y_val": y[:80]})


def test_a_dense_copy_of_sparse_rows_is_a_leak():
    rows, models = X * (X > -1), dict.fromkeys("ab", LGBMClassifier(**LIGHT))
    params = {"eval_set": [(rows[:80], y[:80])]}
    with pytest.raises(ValueError, match="holds rows of X"):
        compare_estimators(models, sparse.csr_matrix(rows), y, params=params)


def test_one_shared_row_is_no_leak():
    models = dict.fromkeys("ab", LGBMClassifier(**LIGHT))
    params = {"eval_set": [(X[:81], y[:81])]}
    assert not compare_estimators(models, X[80:], y[80:], cv=2, params=params).failures


def test_xgboost_stops_on_the_set_that_data_name_chooses():
    stopping = EarlyStopping(rounds=3, data_name="validation_0")
    models = dict.fromkeys("ab", XGBClassifier(callbacks=[stopping], n_jobs=1))
    data, apart = (X[80:], y[80:]), (X[:80], y[:80])
    with pytest.raises(ValueError, match="holds rows of X"):
        compare_estimators(models, *data, params={"eval_set": [data, apart]})
    params = {"eval_set": [apart, data], "verbose": False}
    assert not compare_estimators(models, *data, cv=2, params=params).failures


@pytest.mark.parametrize("groups", [None, GROUPS])
def test_a_wrapped_pipeline_holds_its_rows_out_before_any_step(groups):
    rare, model = y * (np.arange(400) % 3 == 0), LGBMClassifier(**LIGHT)
    sampler, scaler = RandomOverSampler(random_state=0), StandardScaler()
    pipeline = sampling_pipeline(sampler, "passthrough", scaler, model)
    found = EarlyStopped(pipeline).fit(X, rare, groups=groups)

    kind = ms.StratifiedShuffleSplit if groups is None else ms.GroupShuffleSplit
    splits = kind(test_size=0.1, random_state=0).split(X, rare, groups)
    train, held = map(np.sort, next(splits))
    rows, target = sampler.fit_resample(X[train], rare[train])
    rows = scaler.fit_transform(rows)
    model.fit(rows, target, eval_set=[(scaler.transform(X[held]), rare[held])])
    assert found.estimator_[-1].evals_result_ == model.evals_result_
    assert_array_equal(found.predict_proba(X), model.predict_proba(scaler.transform(X)))
    models = [found, LogisticRegression()]
    assert not compare_estimators(clone(models), X, rare, groups=groups, cv=3).failures
    with pytest.raises(ValueError, match="through a sampler"):
        found.fit(X, rare, WEIGHTS)


@pytest.mark.parametrize("routing", [False, True])
def test_weights_reach_the_model_of_a_wrapped_pipeline(routing):
    model = LGBMClassifier(**LIGHT)
    expected = EarlyStopped(model).fit(X, y, WEIGHTS).score(X, y, WEIGHTS)
    nested = make_pipeline(FunctionTransformer(), make_pipeline(model))
    with config_context(enable_metadata_routing=routing):
        assert EarlyStopped(nested).fit(X, y, WEIGHTS).score(X, y, WEIGHTS) == expected


def test_it_is_refused_behind_a_sampler():
    stopped, sampler = EarlyStopped(LGBMClassifier(**LIGHT)), RandomOverSampler()
    behind, linear = sampling_pipeline(sampler, stopped), LogisticRegression()
    grid = {"passthrough": ["passthrough", sampler]}
    search = ms.GridSearchCV(sampling_pipeline("passthrough", stopped), grid, cv=2)
    for call in (
        lambda: compare_estimators([behind, linear], X, y),
        lambda: compare_estimators([behind, linear], X, y, groups=GROUPS),
        lambda: compare_estimators([search, linear], X, y),
        lambda: RaceSearchCV(search.estimator, grid).fit(X, y),
        lambda: compare_search(search.fit(X, y), X, y),
    ):
        with pytest.raises(ValueError, match="Wrap the whole pipeline"):
            call()


@pytest.mark.parametrize("objective", ["multiclassova", "ovr"])
def test_balancing_several_classes_does_not_stop_the_boosting_at_once(objective):
    X, y = make_classification(
        2000, n_informative=5, n_classes=3, weights=[0.9, 0.05], random_state=0
    )
    model = LGBMClassifier(
        num_leaves=4, objective=objective, is_unbalance=True, **LIGHT
    )
    assert np.mean(EarlyStopped(model).fit(X, y).predict(X[y > 0]) == y[y > 0]) > 0.5


@pytest.mark.parametrize("classifies", [True, False])
def test_catboost_has_a_weighted_score(classifies):
    model = EarlyStopped(boosting("catboost", classifies)[0]).fit(FRAME, y)
    expected = model.score(FRAME[:100], y[:100])
    assert model.score(FRAME, y, np.arange(400) < 100) == pytest.approx(expected)


def test_catboosts_own_settings():
    catboost = pytest.importorskip("catboost")
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    model = catboost.CatBoostClassifier(300, 0.5, depth=2, od_type="Iter", **quiet)
    assert EarlyStopped(model).fit(X, y).estimator_.tree_count_ < 100
    listed = catboost.CatBoostClassifier(od_wait=3, cat_features=["kind"], **quiet)
    for call in (
        lambda: EarlyStopped(listed).fit(FRAME, y),
        lambda: clone(EarlyStopped(listed)),
        lambda: compare_estimators([listed, model], FRAME, y),
    ):
        with pytest.raises(TypeError, match="Give cat_features as a tuple"):
            call()


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("init_score", "Make it a column of X"),
        ("base_margin", "Make it a column of X"),
        ("lgbmclassifier__sample_weight", "without the step's name"),
    ],
)
def test_arguments_that_cannot_be_split_are_refused(key, message):
    with pytest.raises(ValueError, match=message):
        EarlyStopped(LGBMClassifier(**LIGHT)).fit(X, y, **{key: WEIGHTS})


@pytest.mark.parametrize("switch", [{}, {"model__early_stopping": [True]}])
def test_a_model_that_stops_by_itself_has_no_fixed_validation_set(switch):
    plain = LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1)
    histogram = HistGradientBoostingClassifier(max_iter=5, early_stopping=not switch)
    grids = [{"model": [plain]}, {"model": [histogram]} | switch]
    search = ms.GridSearchCV(Pipeline([("model", plain)]), grids).fit(X, y)
    assert not any("validation set" in note for note in compare_search(search).notes)
