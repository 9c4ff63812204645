import dataclasses
import io

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from pytest import approx
from sklearn import model_selection as ms
from sklearn.datasets import make_moons
from sklearn.exceptions import NotFittedError
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer, zero_one_loss
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from foldwise import ComparisonWarning, compare_search
from foldwise._search.candidates import candidate_names

from optional import pd, pl, pq
from support import CV, X, X_reg, y, y_reg

TREE = DecisionTreeClassifier(random_state=0)
DEPTHS = {"max_depth": [1, 3, None]}
UNEVEN_GROUPS = np.repeat(np.arange(12), [8, 9, 10, 11, 12, 12, 13, 13, 14, 15, 16, 17])
SIZES = {"n_train": 105, "n_test": 45}

# With a handful of splits and a coarse metric, constant differences arise by chance.
pytestmark = pytest.mark.filterwarnings("ignore:.*differ by the same amount")


def fitted(cv=CV, grid=DEPTHS, groups=None, **settings):
    return ms.GridSearchCV(TREE, grid, cv=cv, **settings).fit(X, y, groups=groups)


def through_csv(frame):
    return pd.read_csv(io.StringIO(frame.to_csv()))


@pytest.mark.slow
def test_scikit_learns_published_example():
    X, y = make_moons(noise=0.352, random_state=1, n_samples=100)
    grid = [
        {"kernel": ["linear"]},
        {"kernel": ["poly"], "degree": [2, 3]},
        {"kernel": ["rbf"]},
    ]
    cv = ms.RepeatedStratifiedKFold(n_splits=10, n_repeats=10, random_state=0)
    search = ms.GridSearchCV(SVC(random_state=0), grid, scoring="roc_auc", cv=cv).fit(
        X, y
    )
    result = compare_search(search, X, y)
    pair = result.with_options(adjust="none").pair("kernel=rbf", "kernel=linear")
    assert (pair.t_stat, pair.p_value / 2) == approx((0.750, 0.227), abs=5e-4)
    assert (pair.ci_low, pair.ci_high) == approx((-0.016445, 0.036445), abs=5e-7)
    chances = result.probabilities("kernel=rbf", "kernel=linear", rope=0.01)
    assert dataclasses.astuple(chances) == approx((0.500, 0.432, 0.068), abs=5e-4)
    assert result.contenders == ("kernel=rbf", "kernel=linear", "degree=3, kernel=poly")
    assert result.ranking[0].candidate_params == search.best_params_
    assert result.ranking[0].fit_time == search.cv_results_["mean_fit_time"][3]
    assert (result.metric, result.notes) == ("roc_auc", ())
    # Split 10 comes after split 9, not after split 1.
    assert (
        result.scores["kernel=rbf"][10] == search.cv_results_["split10_test_score"][3]
    )


def seen_sizes(model, X, y):
    return len(y)


def searched_sizes(search_kind, cv, groups=None, **settings):
    """Return a search whose scores are the sizes of its test sets."""
    search = search_kind(
        TREE, {"max_depth": range(1, 10)}, cv=cv, scoring=seen_sizes, **settings
    )
    return search.fit(X, y, groups=groups)


@pytest.mark.slow
@pytest.mark.parametrize(
    "cv",
    [
        4,
        None,
        ms.KFold(4, shuffle=True),
        ms.RepeatedStratifiedKFold(n_splits=4, n_repeats=2),
        ms.ShuffleSplit(4, test_size=37),
        ms.StratifiedShuffleSplit(4, test_size=0.25),
        ms.GroupKFold(4),
        ms.StratifiedGroupKFold(4),
        ms.LeaveOneGroupOut(),
        ms.GroupShuffleSplit(4, test_size=0.3, random_state=1),
        list(ms.KFold(4).split(X)),
    ],
    ids=lambda cv: type(cv).__name__,
)
def test_replay_gives_the_sizes_that_the_search_saw(cv):
    groups = UNEVEN_GROUPS if "Group" in type(cv).__name__ else None
    result = compare_search(
        searched_sizes(ms.GridSearchCV, cv, groups), X, y, groups=groups
    )
    assert_array_equal(result.n_test, result.scores[result.best])
    assert_array_equal(result.n_train + result.n_test, 150)


@pytest.mark.parametrize(
    ("cv", "r_bar"),
    [
        (None, 1 / 4),
        (3, 1 / 2),
        (ms.RepeatedKFold(n_splits=4, n_repeats=2), 1 / 3),
        (ms.ShuffleSplit(3), 1 / 9),
        (ms.ShuffleSplit(3, train_size=0.75), 1 / 3),
        (ms.StratifiedShuffleSplit(3, train_size=0.5, test_size=0.1), 1 / 5),
    ],
)
def test_a_nominal_ratio_without_the_data(cv, r_bar):
    result = compare_search(fitted(cv))
    assert (result.r_bar, result.n_train, result.n_test) == (approx(r_bar), None, None)
    assert "nominal" in result.summary()
    assert "little power" in str(result)
    assert result.anova().r_bar == approx(r_bar)


@pytest.mark.parametrize(
    "cv", [list(CV.split(X)), ms.ShuffleSplit(3, train_size=105, test_size=45)]
)
def test_real_sizes_without_the_data(cv):
    search = fitted(cv)
    assert set(compare_search(search).n_train) == {105}
    assert set(compare_search(search, X, y, n_train=9, n_test=1).n_train) == {9}


class OwnSplitter(ms.KFold):
    pass


@pytest.mark.parametrize(
    ("cv", "data", "message"),
    [
        (
            ms.GroupShuffleSplit(3),
            {"X": X, "y": y, "groups": UNEVEN_GROUPS},
            "integer seed",
        ),
        (
            ms.GroupKFold(3, shuffle=True),
            {"X": X, "y": y, "groups": UNEVEN_GROUPS},
            "integer seed",
        ),
        (ms.GroupKFold(3), {}, "Pass the X, y and groups"),
        (ms.GroupKFold(3), {"X": X, "y": y}, "Pass groups"),
        (ms.ShuffleSplit(3, test_size=20), {}, "Pass the X and y"),
        (ms.StratifiedKFold(3), {"X": X}, "Pass y"),
        (OwnSplitter(3), {"X": X, "y": y}, "Pass n_train and n_test"),
        (CV.split(X), {"X": X, "y": y}, "generator"),
        (3, {"X": X[:, :2], "y": y}, "not the data"),
        (3, {"n_train": 100}, "both n_train and n_test"),
        (
            ms.LeaveOneGroupOut(),
            {"X": X, "y": y, "groups": UNEVEN_GROUPS // 2},
            "fitted with 12",
        ),
    ],
)
def test_sizes_are_never_guessed(cv, data, message):
    search = fitted(cv, groups=UNEVEN_GROUPS if "Group" in type(cv).__name__ else None)
    with pytest.raises(ValueError, match=message):
        compare_search(search, **data)


def test_a_replayed_design_is_checked_too():
    with pytest.warns(ComparisonWarning, match="time-series"):
        compare_search(fitted(ms.TimeSeriesSplit(3)), X, y)


@pytest.mark.slow
@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame.to_dict("list"),
        lambda frame: frame.sort_values("mean_fit_time")[sorted(frame.columns)],
        lambda frame: through_csv(frame.iloc[::-1]),
    ],
)
def test_bare_results(convert):
    grid = [
        {"max_depth": [2, 50, None], "max_features": ["sqrt", 0.9, 2]},
        {"ccp_alpha": np.array([1e-3, 1 / 30])},
    ]
    search = fitted(ms.ShuffleSplit(12, test_size=0.3, random_state=0), grid)
    expected = compare_search(search, X, y)
    result = compare_search(convert(pd.DataFrame(search.cv_results_)), **SIZES)
    assert result.contenders == expected.contenders
    for ours, theirs in zip(result.ranking, expected.ranking, strict=True):
        assert (ours.name, ours.candidate_params) == (
            theirs.name,
            theirs.candidate_params,
        )
        assert ours.p_vs_best == approx(theirs.p_vs_best)
        assert type(ours.candidate_params.get("max_depth")) in (int, type(None))


def test_filtered_results_and_text_that_is_never_run(tmp_path):
    frame = pd.DataFrame(fitted().cv_results_).iloc[:2].copy()
    frame["params"] = f"open({str(tmp_path / 'run')!r}, 'w')"
    assert compare_search(through_csv(frame), **SIZES).names == (
        "max_depth=1",
        "max_depth=3",
    )
    assert not (tmp_path / "run").exists()


def test_exact_ties_resolve_as_in_the_search():
    search = fitted(grid={"max_depth": [60, 40, 50]})
    backwards = pd.DataFrame(search.cv_results_).iloc[::-1]
    for source in (search, backwards, through_csv(backwards)):
        assert compare_search(source, **SIZES).best == "max_depth=60"


def test_metrics():
    scoring = {"acc": "accuracy", "auc_test_x": "roc_auc"}
    search = fitted(scoring=scoring, refit="auc_test_x")
    result = compare_search(search)
    assert (result.metric, set(result.metrics)) == ("auc_test_x", set(scoring))
    assert result.ranking[0].mean == search.best_score_
    assert (
        result.for_metric("acc").ranking == compare_search(search, metric="acc").ranking
    )
    assert compare_search(fitted(scoring=scoring, refit=False)).metric == "acc"
    with pytest.raises(ValueError, match="metric must be one of 'acc'"):
        compare_search(search, metric="f1")


@pytest.mark.filterwarnings("ignore:One or more of the test scores")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
@pytest.mark.parametrize("error_score", [np.nan, 0])
def test_a_failed_candidate_is_never_best(error_score):
    search = ms.GridSearchCV(
        Ridge(),
        {"alpha": [-1, 1, 99]},
        scoring="neg_mean_squared_error",
        error_score=error_score,
        refit=False,
    ).fit(X_reg, y_reg)
    for source in (search, search.cv_results_):
        with pytest.warns(ComparisonWarning):
            result = compare_search(source, n_train=96, n_test=24)
        assert (result.best, list(result.failures)) == ("alpha=1", ["alpha=-1"])
        assert ("error_score=0" in result.notes[0]) == (
            error_score == 0 and source is search
        )


@pytest.mark.parametrize(
    ("kind", "settings", "n_candidates"),
    [
        (ms.HalvingGridSearchCV, {"min_resources": 16}, 3),
        (ms.HalvingGridSearchCV, {"min_resources": 33, "factor": 2}, 3),
        (ms.HalvingRandomSearchCV, {"min_resources": 16, "n_candidates": 9}, 3),
        (
            ms.HalvingGridSearchCV,
            {"resource": "max_features", "max_resources": 6, "min_resources": 2},
            3,
        ),
    ],
)
def test_halving_is_compared_within_one_iteration(kind, settings, n_candidates):
    search = searched_sizes(kind, CV, random_state=0, **settings)
    result = compare_search(search, X, y)
    assert len(result.names) == n_candidates
    assert_array_equal(result.n_test, result.scores[result.best])
    assert "survivors that were chosen on the same data" in result.notes[0]
    assert (
        result.ranking[0].candidate_params["max_depth"]
        == search.best_params_["max_depth"]
    )
    assert compare_search(search).r_bar == approx(3 / 7)


def test_randomized_search_with_estimators_as_values():
    grid = {"model": [GaussianNB(), TREE, DecisionTreeClassifier(max_depth=1)]}
    search = ms.RandomizedSearchCV(
        Pipeline([("model", TREE)]), grid, n_iter=3, cv=CV
    ).fit(X, y)
    assert "model=DecisionTreeClassifier(max_depth=1)" in compare_search(search).names


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([0.123456789, 1000.0, 1e-5], ["0.123", "1000", "1e-05"]),
        ([0.123411, 0.123422], ["0.12341", "0.12342"]),
        ([1, 1.0], ["1", "1.0"]),
        ([Ridge(), SVC(), "passthrough"], ["Ridge", "SVC", "passthrough"]),
        ([np.array([1, 2]), (3, np.int64(4))], ["[1, 2]", "(3, 4)"]),
        ([np.mean, np.median], ["mean", "median"]),
        ([lambda: 1, lambda: 2], ["<lambda>#1", "<lambda>#2"]),
        ([3, 5, 3], ["3 (#1)", "5", "3 (#2)"]),
    ],
)
def test_names(values, labels):
    names = candidate_names([{"step__p": value, "fixed": 0} for value in values])
    assert names == tuple(f"p={label}" for label in labels)


def test_names_stay_short_and_unique():
    arrays = [np.arange(2000) == i for i in (900, 901)]
    names = candidate_names(
        [{"a__p": array, "b__p": i} for i, array in enumerate(arrays)]
    )
    assert all(name.startswith("a__p=[") and len(name) < 70 for name in names)
    assert len(set(candidate_names([{"p": array} for array in arrays]))) == 2


def test_simplest_by_name_or_function():
    result = compare_search(fitted())
    assert result.simplest("max_depth", margin=1) == "max_depth=1"
    assert (
        result.simplest(lambda p: -(p["max_depth"] or 99), margin=1) == "max_depth=None"
    )
    with pytest.raises(ValueError, match="which has 'max_depth'"):
        result.simplest("depth", margin=1)


def test_searches_that_cannot_be_compared():
    results = fitted().cv_results_
    with pytest.raises(NotFittedError, match="not fitted"):
        compare_search(ms.GridSearchCV(TREE, DEPTHS))
    with pytest.raises(TypeError, match="same splits"):
        compare_search(type("OptunaSearchCV", (), {"cv_results_": results})())
    with pytest.raises(ValueError, match="Pass n_train and n_test"):
        compare_search(results)
    for source, message in (
        (fitted(ms.ShuffleSplit(1)), "single split"),
        (fitted(grid={"max_depth": [1]}), "at least two candidates"),
        ({k: v for k, v in results.items() if "split" not in k}, "per-split scores"),
        ({k: v for k, v in results.items() if "param" not in k}, "neither a 'params'"),
    ):
        with pytest.raises(ValueError, match=message):
            compare_search(source, **SIZES)


@pytest.mark.slow
@pytest.mark.parametrize("read", [pd.read_parquet, pl.read_parquet, pq.read_table])
@pytest.mark.parametrize(
    "grid",
    [
        [{"ccp_alpha": [0.01, 0.1]}, {"max_depth": [2, 50]}],
        [{"criterion": ["gini"]}, {"criterion": ["entropy"], "max_depth": [1, 2]}],
        {"criterion": ["gini", "entropy"], "max_depth": [None, 2]},
    ],
)
def test_results_from_parquet_keep_their_names(grid, read):
    search = fitted(grid=grid)
    pd.DataFrame(search.cv_results_).to_parquet("results.parquet")
    assert (
        compare_search(read("results.parquet"), **SIZES).names
        == compare_search(search).names
    )


def test_a_coarse_clock_makes_no_failures():
    search = fitted()
    for split in range(4):
        search.cv_results_[f"split{split}_test_score"][1] = 1.0
    search.cv_results_["mean_score_time"] = np.array([0.0156, 0, 0]) / 4
    search.cv_results_["mean_fit_time"] = np.array([0.0312, 0.0156, 0]) / 4
    for source in (search, search.cv_results_):
        result = compare_search(source, **SIZES)
        assert (result.best, result.failures) == ("max_depth=3", {})


@pytest.mark.parametrize(
    "cv", [ms.TimeSeriesSplit(3), list(ms.TimeSeriesSplit(3).split(X))]
)
def test_explicit_sizes_keep_the_cautions_about_the_splitter(cv):
    with pytest.warns(ComparisonWarning, match="time-series"):
        compare_search(fitted(cv), **SIZES)


def test_the_report_says_what_few_splits_leave_standing():
    result = compare_search(fitted(5, {"max_depth": range(1, 9)}))
    assert str(result).startswith("Take the first candidate below, the best of 8. 7 ")
    assert "5 splits have little power" in " ".join(str(result).split())
    assert "optimistic" in result.summary()


def test_a_searchs_maximised_loss_warns():
    with pytest.warns(ComparisonWarning, match="upside down"):
        compare_search(fitted(scoring=make_scorer(zero_one_loss)))


def test_splits_are_read_in_their_numerical_order():
    scores = np.random.default_rng(0).random((12, 2))
    columns = {f"split{i}_test_score": scores[i] for i in range(12)}
    results = dict(sorted(columns.items())) | {"params": [{"C": 1}, {"C": 2}]}
    found = compare_search(results, n_train=80, n_test=20).scores["C=1"]
    assert list(found) == list(scores[:, 0])
