"""Subgroups of cross-validated models, from their pooled predictions."""

import pickle

import numpy as np
import pytest
from scipy import stats
from sklearn import config_context, metrics
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import LinearSVC

from foldwise import Comparison, compare_estimators, compare_fitted, compare_predictions

from optional import pd
from support import CV, GROUPS, WEIGHTS, Probe, X, classifiers, take_counts, y

pytestmark = pytest.mark.filterwarnings("ignore::foldwise.ComparisonWarning")

SIDE = np.where(np.arange(150) % 3 == 0, "left", "right")
FOLDS = KFold(5, shuffle=True, random_state=0)
MAE = "neg_mean_absolute_error"
NUMBERS = X[:, 0] + np.sin(3 * X[:, 1]) + np.random.default_rng(0).normal(size=150)


def regressors():
    return {"ridge": Ridge(), "near": KNeighborsRegressor()}


def left_of(result):
    return next(row for row in result.subgroups.rows if row.level == "left")


@pytest.mark.parametrize(
    ("scoring", "function", "method"),
    [
        ("f1", metrics.f1_score, "predict"),
        ("matthews_corrcoef", metrics.matthews_corrcoef, "predict"),
        ("roc_auc", lambda t, p: metrics.roc_auc_score(t, p[:, 1]), "predict_proba"),
    ],
)
def test_a_level_is_scored_on_its_pooled_predictions(scoring, function, method):
    result = compare_estimators(classifiers(), X, y, scoring=scoring, by=SIDE, cv=CV)
    held, row = result.predictions(method), left_of(result)
    is_left = SIDE[held.rows] == "left"
    a, b = (function(held.y[is_left], held[name][is_left]) for name in (row.a, row.b))
    assert row.difference == pytest.approx(a - b)
    assert row.n == len(set(held.rows[is_left]))
    assert (
        "By-row t-test on 4 splits with pooled predictions" in result.subgroups.method
    )


def test_the_variance_of_a_level_is_the_by_row_formula():
    models = regressors()
    row = left_of(
        compare_estimators(models, X, NUMBERS, scoring=MAE, by=SIDE, cv=FOLDS)
    )
    a, b = (
        abs(cross_val_predict(models[name], X, NUMBERS, cv=FOLDS) - NUMBERS)
        for name in (row.a, row.b)
    )
    is_left = SIDE == "left"
    shares = np.where(is_left, b - a - (b - a)[is_left].mean(), 0) / 50
    v0 = (shares**2).sum() * 50 / 49
    between = np.var([5 * shares[test].sum() for _, test in FOLDS.split(X)], ddof=1)
    explained = 5 * (shares**2).sum()
    variance = max(2 * v0, v0 + (between - explained) / 4)
    t = abs(row.difference) / np.sqrt(variance)
    assert row.p_value == pytest.approx(2 * stats.t.sf(t, 49), rel=0.05)


def test_one_level_of_all_the_rows_is_the_pooled_comparison():
    options = {"scoring": MAE, "groups": GROUPS, "reference": "near"}
    pooled = compare_estimators(regressors(), X, NUMBERS, pooled=True, **options)
    whole = compare_estimators(regressors(), X, NUMBERS, by=[0] * 150, **options)
    (row,), (pair,) = whole.subgroups.rows, pooled.pairs
    assert (row.ci_low, row.ci_high) == pytest.approx((pair.ci_low, pair.ci_high))


@pytest.mark.slow
@pytest.mark.parametrize(
    "design", [{}, {"cv": FOLDS}, {"groups": GROUPS}, {"cv": TimeSeriesSplit(4)}]
)
def test_every_way_to_ask_gives_the_same_subgroups(design, tmp_path):
    by, options = pd.Series(SIDE, name="side"), {"scoring": ["accuracy", "f1"]}
    direct = compare_estimators(classifiers(), X, y, by=by, **options, **design)
    plain = compare_estimators(classifiers(), X, y, **design)
    held, expected = plain.predictions(), direct.for_metric("f1").subgroups
    direct.save(tmp_path / "saved.json")
    stacked = by[held.rows]
    ways = [
        plain.with_options(by=by).for_metric("f1"),
        plain.for_metric("f1").with_options(by=by),
        compare_predictions(held, held.y, folds=held, by=by, scoring="f1"),
        compare_predictions(held, held.y, folds=held, by=stacked, scoring="f1"),
        Comparison.load(tmp_path / "saved.json").for_metric("f1"),
        pickle.loads(pickle.dumps(direct)).for_metric("f1"),
    ]
    for result in ways:
        assert result.subgroups.rows == expected.rows
        assert result.subgroups.varies == expected.varies
    assert direct.with_options(by=None).subgroups is None
    assert direct.with_options(by=None).for_metric("recall").subgroups is None


def test_out_of_fold_predictions_with_and_without_repeats():
    options = {"scoring": "accuracy", "by": SIDE}
    expected = compare_estimators(classifiers(), X, y, cv=FOLDS, **options)
    given = {n: cross_val_predict(m, X, y, cv=FOLDS) for n, m in classifiers().items()}
    assert left_of(compare_predictions(given, y, folds=FOLDS, **options)) == left_of(
        expected
    )
    expected = compare_estimators(classifiers(), X, y, **options)
    held = expected.predictions()
    repeated = compare_predictions(
        dict(held), held.y, folds=held.folds, rows=held.rows, scoring="accuracy"
    ).with_options(by=SIDE[held.rows])
    assert left_of(repeated).p_value == pytest.approx(left_of(expected).p_value, 0.01)


def test_subgroups_are_added_to_one_test_set():
    models = {name: m.fit(X[:60], y[:60]) for name, m in classifiers().items()}
    later = compare_fitted(models, X[60:], y[60:]).with_options(by=SIDE[60:])
    assert (
        later.subgroups
        == compare_fitted(models, X[60:], y[60:], by=SIDE[60:]).subgroups
    )


def test_weights_count_within_a_level():
    weights = np.where(np.arange(150) < 30, 0, WEIGHTS)
    with config_context(enable_metadata_routing=True):
        models = {
            name: model.set_fit_request(sample_weight=False)
            for name, model in classifiers().items()
        }
        scorer = metrics.make_scorer(metrics.accuracy_score)
        result = compare_estimators(
            models,
            X,
            y,
            cv=FOLDS,
            scoring=scorer.set_score_request(sample_weight=True),
            params={"sample_weight": weights},
            by=SIDE,
        )
    row, is_left = left_of(result), SIDE == "left"
    a, b = (cross_val_predict(models[n], X, y, cv=FOLDS) == y for n in (row.a, row.b))
    expected = np.average((1.0 * a - b)[is_left], weights=weights[is_left])
    assert (row.n, row.difference) == (40, pytest.approx(expected))


def test_the_totals_of_the_levels_add_up_to_the_whole():
    profit = metrics.make_scorer(lambda t, p: np.sum(p * (3 * t - 1)))
    result = compare_estimators(
        classifiers(), X, y, scoring=profit, by=SIDE, reference="tree"
    )
    total = sum(row.difference for row in result.subgroups.rows)
    assert total == pytest.approx(result.pairs[0].difference)


@pytest.mark.parametrize("folds", [None, np.arange(2000) % 5])
def test_a_total_does_not_vary_with_the_sizes_of_the_levels(folds):
    rng = np.random.default_rng(0)
    truth, coin = rng.random((2, 2000)) < [[0.5], [0.2]]
    given = {n: truth ^ (rng.random(2000) < p) for n, p in [("a", 0.1), ("b", 0.4)]}
    hits = metrics.make_scorer(lambda t, p: np.sum(t == p))
    total, mean = (
        compare_predictions(given, truth, scoring=scoring, by=coin, folds=folds)
        for scoring in (hits, "accuracy")
    )
    assert total.subgroups.varies == pytest.approx(mean.subgroups.varies, abs=0.05)


def test_the_sentence_on_a_margin_is_about_every_model():
    given = {"old": y + 2.0 * X[:, 0], "good": y + 0.1, "bad": y + 9.0}
    result = compare_predictions(
        given, y, scoring=MAE, by=SIDE, reference="old", margin=0.1
    )
    assert "non-inferior" in {row.margin_verdict for row in result.subgroups.rows}
    assert (
        "In each subgroup, some model may lose 0.1 or more to old." in result.summary()
    )


def test_a_loss_changes_only_the_signs():
    result = compare_estimators(regressors(), X, NUMBERS, scoring=MAE, cv=FOLDS)
    first = left_of(result.with_options(by=SIDE).as_loss())
    second = left_of(result.as_loss().with_options(by=SIDE))
    negated = left_of(result.with_options(by=SIDE))
    for row in (first, second):
        assert (row.ci_low, row.p_value) == pytest.approx(
            (-negated.ci_high, negated.p_value)
        )


def test_a_harm_in_one_level_is_found_and_fails_its_margin():
    rng = np.random.default_rng(0)
    features, by = rng.normal(size=(600, 1)), np.arange(600) % 2
    target = features[:, 0] * np.where(by, 2, 0) + rng.normal(size=600) / 2
    models = {"strong": Ridge(), "flat": Ridge(1e6)}
    result = compare_estimators(
        models, features, target, scoring=MAE, by=by, reference="flat", margin=0.1
    )
    found = result.subgroups
    assert [row.margin_verdict for row in found.rows] == ["inferior", "non-inferior"]
    assert found.varies["by"] < 0.001
    assert "strong is inferior to flat in 0" in str(result)


def test_levels_that_share_groups_are_compared_within_them():
    rng = np.random.default_rng(0)
    groups, by = np.arange(400) // 20, np.arange(400) % 2
    errors = 5 + rng.normal(size=20)[groups] + 0.1 * rng.normal(size=400)
    given = {"a": errors + 0.9 * by, "b": np.full(400, 5.0)}
    result = compare_predictions(
        given, np.zeros(400), folds=groups % 5, groups=groups, by=by, scoring=MAE
    )
    first, second = result.subgroups.rows
    std_error = abs(first.difference) / stats.t.isf(first.p_value / 2, 19)
    t = abs(first.difference - second.difference) / std_error
    if_independent = 2 * stats.t.sf(t / np.sqrt(2), 38)
    # The groups explain half of each variance, and only that half cancels.
    assert result.subgroups.varies["by"] == pytest.approx(
        2 * stats.t.sf(t, 19), rel=0.3
    )
    assert result.subgroups.varies["by"] < if_independent / 2


def test_failed_models_and_thin_levels_are_left_out(tmp_path):
    models = {"svm": LinearSVC(), "broken": Probe(fails=True), **classifiers()}
    by = np.where(
        np.arange(150) < 3, "tiny", np.where(y & (SIDE == "left"), "ones", "rest")
    )
    result = compare_estimators(models, X, y, scoring="neg_log_loss", by=by, cv=FOLDS)
    assert {name for row in result.subgroups.rows for name in (row.a, row.b)} == {
        "bayes",
        "tree",
    }
    result.save(tmp_path / "saved.json")
    assert Comparison.load(tmp_path / "saved.json").subgroups == result.subgroups
    reasons = {r.level: r.reason for r in result.for_metric("roc_auc").subgroups.rows}
    assert reasons == {"ones": "only one class", "rest": None, "tiny": "too few rows"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": SIDE[1:]}, "each of the 150 rows of the data; got 149"),
        ({"by": pd.Series(SIDE)[::-1]}, "different pandas labels"),
        ({"by": ["sex", "age"]}, "as a data frame or a dict"),
        ({"race": True}, "Leave out race"),
        ({"scoring": lambda model, X, y: 1}, "wrap your function in make_scorer"),
    ],
)
def test_what_cannot_work_is_refused_before_any_fit(options, message, tmp_path):
    models = {"a": Probe(log=tmp_path / "log"), "b": Probe(smoothing=1)}
    with pytest.raises(ValueError, match=message):
        compare_estimators(models, pd.DataFrame(X), y, **{"by": SIDE} | options)
    assert not take_counts(tmp_path / "log")


def test_subgroups_need_predictions_only_while_they_are_made():
    result = compare_estimators(classifiers(), X, y, by=SIDE, keep_predictions=False)
    assert len(result.subgroups.rows) == 2
    with pytest.raises(ValueError, match="Pass keep_predictions=True"):
        result.with_options(by=y)


@pytest.mark.parametrize("how", [{"by": SIDE}, {"pooled": True}])
def test_pooling_makes_no_claim_between_models_that_rank_alike(how):
    # The folds differ in their shares of the classes, and the intercepts follow them.
    order = np.argsort(y + np.random.default_rng(0).normal(size=150))
    feature = (y + np.random.default_rng(1).normal(size=150))[order, None]
    models = {"shrunk": RidgeClassifier(1e5), "free": RidgeClassifier()}
    result = compare_estimators(
        models, feature, y[order], scoring="roc_auc", cv=KFold(5), **how
    )
    for test in result.subgroups.rows if "by" in how else result.pairs:
        assert abs(test.difference) > 0.3
        assert test.ci_low < 0 < test.ci_high


def test_dropped_splits_are_dropped_from_the_levels():
    rows = np.argsort(y, kind="stable")
    cv = [(np.setdiff1d(rows, t), t) for t in (rows[:30], rows[30::2], rows[31::2])]
    result = compare_estimators(classifiers(), X, y, scoring="roc_auc", by=SIDE, cv=cv)
    assert sum(row.n for row in result.subgroups.rows) == 120


def test_rows_that_reorder_the_data_keep_their_labels():
    expected = compare_estimators(classifiers(), X, y, cv=FOLDS, by=SIDE)
    frame = expected.predictions().to_frame()
    about = {"folds": frame["fold"].to_numpy(), "rows": frame["row"].to_numpy()}
    given = {name: frame[name].to_numpy() for name in expected.names}
    result = compare_predictions(given, y[frame.index], scoring="accuracy", **about)
    pd.testing.assert_frame_equal(
        result.row_differences("bayes", "tree").sort_index(),
        expected.row_differences("bayes", "tree").sort_index(),
    )
    for by in (pd.Series(SIDE), pd.Series(SIDE)[frame.index]):
        assert left_of(result.with_options(by=by)) == left_of(expected)
    with pytest.raises(ValueError, match="order of X or in that of the folds"):
        result.with_options(by=SIDE)


def test_levels_in_an_unclear_order_are_refused():
    models = {"linear": LogisticRegression(), **classifiers()}
    held = compare_estimators(models, X, y, cv=FOLDS).predictions()
    with pytest.raises(ValueError, match="order of X or in that of the folds"):
        compare_predictions(held, held.y, folds=held, by=SIDE, scoring="f1")
