"""Which rows make a difference, as a frame and as a plot."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.datasets import load_iris
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_predict
from sklearn.tree import DecisionTreeRegressor

from foldwise import Runs, compare_estimators, compare_predictions

from optional import pd
from support import CV, WEIGHTS, X, classifiers, compared, random_scores, y

pytestmark = pytest.mark.filterwarnings("ignore::foldwise.ComparisonWarning")

MSE = "neg_mean_squared_error"
FOLDS = KFold(5, shuffle=True, random_state=0)


def regressors():
    return {
        "ridge": Ridge(),
        "tree": DecisionTreeRegressor(max_depth=4, random_state=0),
    }


def houses():
    """Three houses are so large that a line overshoots their prices."""
    rng = np.random.default_rng(0)
    area = pd.Series(rng.uniform(50, 200, 300), [f"house {i}" for i in range(300)])
    price = 2 * area + rng.normal(0, 20, 300)
    area.iloc[[7, 70, 170]], price.iloc[[7, 70, 170]] = [800, 900, 1000], 400
    return area.to_frame("area"), price


def test_three_huge_houses_come_first_and_the_caution_points_to_them():
    result = compare_estimators(regressors(), *houses(), scoring=MSE)
    frame = result.row_differences("ridge", "tree")
    assert set(frame.index[:3]) == {"house 7", "house 70", "house 170"}
    assert list(frame) == ["y", "ridge", "tree", "contribution"]
    assert frame["contribution"].abs().is_monotonic_decreasing
    (caution,) = (note for note in result.notes if note.startswith("A few rows"))
    assert "row_differences()" in caution
    assert "house" not in caution


def test_a_contribution_to_a_mean_is_the_rows_own_part():
    area, price = houses()
    result = compare_estimators(regressors(), area, price, scoring=MSE, cv=FOLDS)
    frame = result.as_loss().row_differences("ridge", "tree").loc[price.index]
    a, b = (cross_val_predict(m, area, price, cv=FOLDS) for m in regressors().values())
    assert_allclose(frame["contribution"], ((a - price) ** 2 - (b - price) ** 2) / 300)
    assert_allclose(frame[["y", "ridge", "tree"]], np.c_[price, a, b])


@pytest.mark.parametrize(
    "scoring", ["r2", "neg_root_mean_squared_error", "neg_root_mean_squared_log_error"]
)
def test_a_row_counts_for_the_model_that_is_closer(scoring):
    rng = np.random.default_rng(0)
    truth = rng.lognormal(size=200)
    a, b = truth * rng.lognormal(0, 0.2, (2, 200))
    a[0] = 500  # This row makes the first model's score far worse than the other's.
    result = compare_predictions({"a": a, "b": b}, truth, scoring=scoring)
    found = result.row_differences("a", "b").sort_index()["contribution"]
    scale = np.log1p if "log" in scoring else np.asarray
    gains = (scale(b) - scale(truth)) ** 2 - (scale(a) - scale(truth)) ** 2
    assert_array_equal(np.sign(found), np.sign(gains))
    assert found.sum() == pytest.approx(result.pair("a", "b").difference)
    if scoring == "r2":
        assert_allclose(found, gains / (200 * truth.var()), atol=1e-12)


@pytest.mark.parametrize(
    "scoring", ["precision", "recall", "f1", "balanced_accuracy", "matthews_corrcoef"]
)
def test_a_row_counts_for_the_model_whose_label_is_right(scoring):
    rng = np.random.default_rng(0)
    shy, eager = y * (rng.random(150) < 0.1), np.maximum(y, rng.random(150) < 0.6)
    result = compare_predictions({"a": shy, "b": eager}, y, scoring=scoring)
    found = result.row_differences("a", "b").sort_index()["contribution"]
    expected = np.sign(1 * (shy == y) - (eager == y))
    assert_array_equal(np.sign(found), expected * (y if scoring == "recall" else 1))
    assert found.sum() == pytest.approx(result.pair("a", "b").difference)


@pytest.mark.parametrize("method", ["predict_proba", "decision_function"])
def test_equal_rankings_on_different_scales_contribute_nothing(method):
    chances = 1 / (1 + np.exp(-X[:, 0]))
    scoring = metrics.make_scorer(metrics.roc_auc_score, response_method=method)
    result = compare_predictions({"a": chances, "b": chances / 9}, y, scoring=scoring)
    assert not result.row_differences("a", "b")["contribution"].any()


def test_only_flagged_rows_count_against_a_model_that_flags_nothing():
    careful = y * (np.arange(150) < 20)
    scoring = metrics.make_scorer(metrics.precision_score, zero_division=0)
    result = compare_predictions({"a": careful, "b": 0 * y}, y, scoring=scoring)
    found = result.row_differences("a", "b").sort_index()["contribution"]
    assert_allclose(found, careful / careful.sum())


def test_a_large_remainder_changes_no_sign():
    truth = np.r_[np.ones(10), np.zeros(140)].astype(int)
    once, often = 1 * (np.arange(150) < 1), 1 * (np.arange(150) < 100)
    result = compare_predictions({"a": once, "b": often}, truth, scoring="precision")
    found = result.row_differences("a", "b").sort_index()["contribution"]
    assert_array_equal(np.sign(found), np.repeat([0, -1, 1, 0], [1, 9, 90, 50]))
    assert found.sum() == pytest.approx(1 - 0.1)


def total_profit(truth, label, sample_weight=None):
    return np.sum(
        label * (3 * truth - 1) * (1 if sample_weight is None else sample_weight)
    )


@pytest.mark.parametrize("total", [False, True])
def test_weights_on_one_test_set(total):
    labels = {
        name: m.fit(X[:40], y[:40]).predict(X) for name, m in classifiers().items()
    }
    weights = np.where(np.arange(150) < 10, 0, WEIGHTS)
    scoring = metrics.make_scorer(total_profit) if total else "accuracy"
    result = compare_predictions(labels, y, scoring=scoring, sample_weight=weights)
    found = result.row_differences("bayes", "tree").sort_index()["contribution"]
    gains = (labels["bayes"] - labels["tree"]) * ((3 if total else 2) * y - 1) * weights
    assert_allclose(found, gains / (1 if total else weights.sum()), atol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize(
    "design", [{"cv": CV}, {"cv": CV, "pooled": True}, {"race": True}]
)
@pytest.mark.parametrize("scoring", ["f1", "roc_auc", "matthews_corrcoef"])
def test_contributions_sum_to_the_difference(scoring, design):
    result = compare_estimators(
        classifiers(), X, y, scoring=scoring, keep_predictions=True, **design
    )
    frame = result.row_differences("tree", "bayes")
    assert frame["contribution"].sum() == pytest.approx(
        result.pair("tree", "bayes").difference
    )


@pytest.mark.slow
def test_labels_are_the_most_frequent_and_probabilities_the_mean():
    data, target = load_iris(return_X_y=True, as_frame=True)
    target = target.map(dict(enumerate("abc")))
    result = compare_estimators(classifiers(), data, target)
    stacked = result.predictions().to_frame()
    expected = stacked.groupby("row")["tree"].agg(lambda own: own.mode()[0])
    assert_array_equal(
        result.row_differences("bayes", "tree").sort_index()["tree"], expected
    )
    stacked = result.predictions("predict_proba").to_frame()
    frame = result.for_metric("neg_log_loss").row_differences("bayes", "tree")
    assert_allclose(
        frame.sort_index()["bayes: b"], stacked.groupby("row")["bayes: b"].mean()
    )


def test_the_runs_of_a_method_are_averaged():
    given = {"new": Runs([[1, 2, 6], [1, 4, 4]]), "old": [2.0, 2, 3]}
    result = compare_predictions(given, [1, 2, 3], scoring=MSE)
    frame = result.row_differences("new", "old")
    assert_array_equal(frame.index, [2, 1, 0])
    assert_allclose(
        frame[["new", "contribution"]], [[5, -5 / 3], [3, -2 / 3], [1, 1 / 3]]
    )


def test_the_plot_runs_by_size_to_the_difference():
    result = compare_estimators(regressors(), *houses(), scoring=MSE)
    curve = result.plot("rows", pair=("ridge", "tree")).lines[0].get_ydata()
    assert_allclose(
        curve, result.row_differences("ridge", "tree")["contribution"].cumsum()
    )


def test_the_plot_of_forecasts_shows_when_a_model_pulled_ahead():
    days = pd.date_range("2020-01-01", periods=100, tz="UTC")
    errors = {"new": np.where(np.arange(100) < 60, 2.0, 1), "old": np.full(100, 2.0)}
    order = np.random.default_rng(0).permutation(100)
    shuffled = {name: own[order] for name, own in errors.items()}
    result = compare_predictions(shuffled, np.zeros(100), scoring=MSE, time=days[order])
    ax = result.plot("rows")
    assert_allclose(
        ax.lines[0].get_ydata(), np.maximum(np.arange(100) - 59, 0) * 0.03, atol=1e-12
    )
    assert ax.get_xticklabels()[-1].get_text() == "2020-04-09"


def test_the_plot_of_splits_in_time_covers_the_tested_periods():
    area, price = houses()
    result = compare_estimators(regressors(), area, price, cv=TimeSeriesSplit(5))
    assert len(result.plot("rows").lines[0].get_ydata()) == 250


def test_what_cannot_be_shown_says_why():
    with pytest.raises(ValueError, match=r"needs the predictions.*compare_estimators"):
        compared(random_scores([0.8, 0.7])).row_differences("m0", "m1")
    by_model = compare_estimators(
        classifiers(), X, y, cv=CV, scoring=lambda model, X, y: model.score(X, y)
    )
    with pytest.raises(ValueError, match="Call for_metric first"):
        by_model.plot("rows")
    numbers = dict(
        zip("ab", np.random.default_rng(0).normal(size=(2, 20_000)), strict=True)
    )
    largest = metrics.make_scorer(lambda t, p: -np.quantile(abs(t - p), 0.9))
    result = compare_predictions(
        numbers, np.zeros(20_000), scoring=largest, folds=np.arange(20_000) % 2
    )
    with pytest.raises(ValueError, match="test sets of 10,000 are too many"):
        result.row_differences("a", "b")


def test_a_rows_part_of_an_auc_is_half_its_difference_in_placement():
    def placements(scores):
        wins = scores[:, None] > scores
        is_other = y[:, None] != y
        right = np.where(y[:, None] == 1, wins, wins.T) & is_other
        return right.sum(axis=1) / is_other.sum(axis=1)

    a, b = X[:, 0], X[:, 0] + X[:, 1]
    result = compare_predictions({"a": a, "b": b}, y, scoring="roc_auc")
    expected = (placements(a) - placements(b)) / 2 / np.bincount(y)[y]
    found = result.row_differences("a", "b")["contribution"].sort_index()
    assert found.to_numpy() == pytest.approx(expected, abs=1e-12)
