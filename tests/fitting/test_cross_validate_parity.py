"""Whatever cross_validate takes, compare_estimators takes, with the same scores."""

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn import config_context, get_config
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    GroupShuffleSplit,
    KFold,
    RepeatedStratifiedKFold,
    cross_val_score,
    cross_validate,
)
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import KernelCenterer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from foldwise import compare_estimators

from optional import SMOTE, LGBMClassifier, XGBClassifier, pd, pl, sampling_pipeline
from support import (
    CV,
    GROUPS,
    WEIGHTS,
    X,
    X_reg,
    assert_matches_cross_validate,
    classifiers,
    y,
    y_reg,
)

TREE = DecisionTreeClassifier(max_depth=4, random_state=0)


def scaled(*finals):
    return {
        str(i): make_pipeline(StandardScaler(with_mean=False), f)
        for i, f in enumerate(finals)
    }


@pytest.mark.slow
@pytest.mark.parametrize("n_jobs", [None, 2, 7])
def test_any_number_of_workers(n_jobs):
    models = classifiers() | scaled(LogisticRegression(), TREE)
    backend = "threading" if n_jobs == 7 else "loky"
    with joblib.parallel_config(backend=backend):
        assert_matches_cross_validate(models, scoring="neg_brier_score", n_jobs=n_jobs)


@pytest.mark.slow
@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        lambda X: X.astype(np.float32),
        sparse.csr_matrix,
        sparse.coo_matrix,
        sparse.csc_array,
        lambda X: pd.DataFrame(X, index=np.arange(len(X))[::-1] // 2),
        lambda X: pd.DataFrame(X, index=[f"row {i}" for i in range(len(X))]),
        pl.DataFrame,
    ],
)
def test_containers(convert):
    models = {"plain": LogisticRegression(), **scaled(LogisticRegression(), TREE)}
    labels = pd.Series(np.where(y, "yes", "no"), index=np.arange(len(y))[::-1])
    assert_matches_cross_validate(models, convert(X), labels, scoring="neg_log_loss")


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_lists_of_strings(n_jobs):
    texts = [" ".join(f"w{j}x{round(v)}" for j, v in enumerate(row + 9)) for row in X]
    finals = {"bayes": MultinomialNB(), "linear": LogisticRegression()}
    models = {
        name: make_pipeline(TfidfVectorizer(), final) for name, final in finals.items()
    }
    assert_matches_cross_validate(
        models, texts, list(y), scoring="neg_log_loss", n_jobs=n_jobs
    )


def test_mixed_frame():
    frame = pd.DataFrame(
        {"a": X[:, 0], "b": X[:, 1], "kind": np.where(X[:, 2] > 0, "p", "q")}
    )
    columns = make_column_transformer(
        (OneHotEncoder(), ["kind"]), remainder=StandardScaler()
    )
    models = {
        name: make_pipeline(columns, model) for name, model in classifiers().items()
    }
    assert_matches_cross_validate(models, frame, scoring="roc_auc")


# LightGBM makes up feature names, and then misses them.
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_other_libraries():
    models = {
        "xgboost": XGBClassifier(n_estimators=5, n_jobs=1),
        "lightgbm": LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1),
        **{
            name: sampling_pipeline(StandardScaler(), SMOTE(random_state=0), model)
            for name, model in classifiers().items()
        },
    }
    assert_matches_cross_validate(
        models, X, y * (X[:, 0] > -1), scoring="neg_brier_score"
    )


def test_precomputed_kernels():
    models = {str(C): SVC(kernel="precomputed", C=C) for C in (0.001, 1)}
    result = assert_matches_cross_validate(models, X @ X.T, scoring="roc_auc")
    framed = compare_estimators(
        models, pd.DataFrame(X @ X.T), y, cv=CV, scoring="roc_auc"
    )
    assert_array_equal(framed.scores["1"], result.scores["1"])
    centred = {
        name: make_pipeline(KernelCenterer(), svc) for name, svc in models.items()
    }
    assert_matches_cross_validate(centred, X @ X.T, scoring="roc_auc")
    with pytest.raises(ValueError, match="square"):
        compare_estimators(models, X, y)


def test_multi_output_and_no_target():
    models = {"ridge": Ridge(), "neighbours": KNeighborsRegressor()}
    assert_matches_cross_validate(models, X_reg, np.c_[y_reg, y_reg**2])
    clusterers = scaled(*(KMeans(k, n_init=1, random_state=0) for k in (2, 4)))
    assert_matches_cross_validate(
        clusterers, X[:, :2].round(), None, scoring=mean_distance
    )
    assert compare_estimators(clusterers, X, cv=CV).best == "1"


def mean_distance(model, X):
    return -model.transform(X).min(axis=1).mean().round(9)


def two_metrics(model, X, y):
    return {
        "right": model.score(X, y),
        "sure": model.predict_proba(X).max(axis=1).mean(),
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scoring", "metrics"),
    [
        (None, ("accuracy",)),
        ("f1", ("f1",)),
        (["roc_auc", "accuracy"], ("roc_auc", "accuracy")),
        ({"z": "f1", "a": make_scorer(accuracy_score)}, ("z", "a")),
        (lambda model, X, y: np.float64(model.score(X, y)), ("score",)),
        (two_metrics, ("right", "sure")),
    ],
)
def test_scoring(scoring, metrics):
    models = classifiers() | scaled(GaussianNB(), LogisticRegression())
    result = assert_matches_cross_validate(models, scoring=scoring)
    assert (result.metric, result.metrics) == (metrics[0], metrics)


@pytest.mark.parametrize(
    "cv",
    [
        3,
        RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=1),
        list(CV.split(X)),
    ],
)
def test_splitters(cv):
    assert_matches_cross_validate(classifiers(), cv=cv, scoring="roc_auc")


def test_a_generator_of_masks():
    masks = [np.arange(len(y)) % 4 == i for i in range(4)]
    result = compare_estimators(classifiers(), X, y, cv=((~m, m) for m in masks))
    expected = cross_val_score(GaussianNB(), X, y, cv=[(~m, m) for m in masks])
    assert_array_equal(result.scores["bayes"], expected)
    assert result.n_test.tolist() == [38, 38, 37, 37]
    assert result.n_train.tolist() == [112, 112, 113, 113]


@pytest.mark.parametrize(
    "weights", [WEIGHTS, list(WEIGHTS), pd.Series(WEIGHTS, -np.arange(150))]
)
def test_weights_without_routing(weights):
    params = {"sample_weight": weights}
    assert_matches_cross_validate(classifiers(), scoring="roc_auc", params=params)


@pytest.mark.slow
@pytest.mark.parametrize("n_jobs", [None, 2])
@pytest.mark.parametrize("weighs_scores", [None, True, False])
def test_weights_with_routing(weighs_scores, n_jobs):
    with config_context(enable_metadata_routing=True):
        models = {
            name: model.set_fit_request(sample_weight="w").set_score_request(
                sample_weight="w"
            )
            for name, model in classifiers().items()
        }
        scoring = None
        if weighs_scores is not None:
            request = "w" if weighs_scores else False
            scoring = make_scorer(accuracy_score).set_score_request(
                sample_weight=request
            )
        assert_matches_cross_validate(
            models, scoring=scoring, params={"w": WEIGHTS}, n_jobs=n_jobs
        )


def test_routing_without_params_or_with_an_unset_request():
    with config_context(enable_metadata_routing=True):
        assert_matches_cross_validate(scaled(GaussianNB(), TREE))
        unset = {
            k: m.set_fit_request(sample_weight=None) for k, m in classifiers().items()
        }
        with pytest.raises(ValueError, match="not explicitly set"):
            compare_estimators(unset, X, y, params={"sample_weight": WEIGHTS})


@pytest.mark.skipif(
    "enable_metadata_auto_requests" not in get_config(),
    reason="needs scikit-learn 1.10",
)
@pytest.mark.parametrize("scoring", [None, "neg_log_loss"])
def test_weights_with_automatic_requests(scoring):
    models = classifiers() | scaled(GaussianNB(), LogisticRegression())
    with config_context(enable_metadata_routing=True):
        assert_matches_cross_validate(
            models, scoring=scoring, params={"sample_weight": WEIGHTS}
        )


@pytest.mark.slow
@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("in_params", [False, True])
def test_nested_searches_get_the_training_groups(routing, in_params):
    search = GridSearchCV(TREE, {"max_depth": [1, 3, 6]}, cv=GroupKFold(3))
    piped = Pipeline([("scale", StandardScaler()), ("search", search)])
    models = {"search": search, "piped": piped, **scaled(GaussianNB())}
    cv = GroupShuffleSplit(3, test_size=0.3, random_state=0)
    groups = {"params": {"groups": GROUPS}} if in_params else {"groups": GROUPS}
    with config_context(enable_metadata_routing=routing):
        result = compare_estimators(models, X, y, cv=cv, scoring="roc_auc", **groups)
    for name, argument in (("search", "groups"), ("piped", "search__groups")):
        expected = cross_validate(
            models[name],
            X,
            y,
            groups=GROUPS,
            cv=cv,
            scoring="roc_auc",
            params={argument: GROUPS},
        )
        assert_array_equal(result.scores[name], expected["test_score"])
    assert not result.failures


def test_a_nested_search_keeps_rejecting_its_invalid_candidate():
    # Unvalidated, this candidate would run, and sometimes win.
    search = GridSearchCV(GaussianNB(), {"var_smoothing": [100, -1e-3]}, cv=2)
    with pytest.warns(Warning, match="fits failed|non-finite"):
        assert_matches_cross_validate({"search": search, "tree": TREE})


@pytest.mark.filterwarnings("ignore:The fitted state of 'fitted' was not used")
@pytest.mark.parametrize("convert", [np.array, pd.DataFrame, sparse.csr_matrix])
def test_estimators_and_data_are_left_alone(convert):
    in_place = StandardScaler(copy=False, with_mean=False)
    seeded = DecisionTreeClassifier(
        random_state=np.random.RandomState(0), max_features=1
    )
    models = {
        "a": make_pipeline(in_place, LogisticRegression()),
        "b": make_pipeline(in_place, seeded),
        "fitted": LogisticRegression().fit(X, y),
    }
    data = convert(X.copy())
    before = joblib.hash(models)
    compare_estimators(models, data, y, cv=CV)
    assert joblib.hash(models) == before
    assert_array_equal(data.toarray() if sparse.issparse(data) else data, X)


class OwnKFold(KFold):
    pass


class OwnSplits(KFold):
    def split(self, X, y, groups):
        return KFold(3).split(X)


class OwnSplitsWithDefaults(KFold):
    def split(self, X, y=None, groups=None):
        return KFold(3).split(X)


@pytest.mark.parametrize("inner", [OwnKFold(3), OwnSplitsWithDefaults(3)])
def test_groups_are_not_pushed_into_a_fit_that_refuses_them(inner):
    models = {
        "calibrated": CalibratedClassifierCV(GaussianNB(), cv=inner),
        "tree": TREE,
    }
    cv = GroupShuffleSplit(3, random_state=0)
    assert_matches_cross_validate(
        models, cv=cv, groups=GROUPS, scoring="neg_brier_score"
    )


def test_a_splitter_whose_groups_have_no_default():
    assert_matches_cross_validate(classifiers(), cv=OwnSplits(3))


def test_a_score_that_only_has_item():
    def as_series(model, X, y):
        return pl.Series([model.score(X, y)])

    assert_matches_cross_validate(classifiers(), scoring=as_series)


def test_single_precision_scores_are_not_told_apart_by_rounding():
    def rounded(model, X, y):
        score = np.float32(np.mean(y) + 0.1)
        return np.nextafter(score, np.float32(9)) if model.var_smoothing else score

    models = [GaussianNB(), GaussianNB(var_smoothing=0)]
    for _ in ("fitted", "cached"):
        result = compare_estimators(
            models, X, y, cv=CV, scoring=rounded, cache_dir="cache"
        )
        assert result.pairs[0].p_value == 1
