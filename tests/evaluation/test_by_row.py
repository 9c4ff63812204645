"""The by-row test, against its formula worked out from the predictions."""

import tracemalloc

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from sklearn import config_context
from sklearn import model_selection as ms
from sklearn.base import clone
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

from foldwise import (
    ComparisonWarning,
    CorrectedTTestScorer,
    compare_estimators,
    compare_predictions,
)

from optional import assert_frame_equal
from support import (
    WEIGHTS,
    Probe,
    Shift,
    X,
    X_reg,
    assert_same_scores,
    classifiers,
    record,
    take_counts,
    y,
    y_reg,
)

MODELS = {
    "ridge": Ridge(30),
    "tree": DecisionTreeRegressor(max_depth=4, random_state=0),
}
MSE = "neg_mean_squared_error"
CV = ms.ShuffleSplit(12, test_size=0.25, random_state=0)
GROUPS = np.arange(120) // 4


def by_row(models=MODELS, X=X_reg, y=y_reg, **options):
    return compare_estimators(
        models, X, y, **{"scoring": MSE, "cv": CV, "method": "by-row"} | options
    )


def row_scores(model, splits):
    """Return a table of (splits, rows), with NaN where a row is not tested."""
    table = np.full((len(splits), len(y_reg)), np.nan)
    for scores, (train, test) in zip(table, splits, strict=True):
        fitted = clone(model).fit(X_reg[train], y_reg[train])
        scores[test] = -((fitted.predict(X_reg[test]) - y_reg[test]) ** 2)
    return table


def formula(table, r_bar=1 / 3):
    """Return the standard error from a table of (splits, equal units)."""
    (n_splits, _), m = table.shape, np.isfinite(table[0]).sum()
    u = (table - np.nanmean(table))[:, np.isfinite(table).any(axis=0)]
    t = np.nansum(u, axis=0) / (m * n_splits)
    v0 = t @ t * len(t) / (len(t) - 1)
    unexplained = np.nanmean(table, axis=1).var(ddof=1) - np.nanmean(u**2) / m
    n_repeats = np.isfinite(u).sum() - len(t)
    from_training = v0
    if n_repeats >= len(t):
        within = np.nansum((u - np.nanmean(u, axis=0)) ** 2) / n_repeats / m
        from_training = min(v0, within / (1 + r_bar))
    return np.sqrt(v0 + max(np.sqrt(v0 * from_training), r_bar * unexplained))


@pytest.mark.parametrize(
    ("cv", "groups"),
    [
        (CV, None),
        (ms.KFold(4), None),
        (ms.RepeatedKFold(n_splits=4, n_repeats=3, random_state=0), None),
        (ms.GroupKFold(5), GROUPS),
        (ms.GroupShuffleSplit(30, test_size=0.3, random_state=0), GROUPS),
    ],
)
def test_the_formula(cv, groups):
    splits = list(cv.split(X_reg, groups=groups))
    ridge, tree = (row_scores(model, splits) for model in MODELS.values())
    if groups is not None:
        ridge, tree = (t.reshape(-1, 30, 4).mean(axis=2) for t in (ridge, tree))
    result = by_row(cv=cv, groups=groups)
    n_units = np.isfinite(tree).any(axis=0).sum()
    assert (result.pairs[0].std_error, result.pairs[0].df) == approx(
        (formula(ridge - tree, result.r_bar), n_units - 1)
    )
    own = result.interval("tree")
    assert (own.estimate, own.std_error) == approx(
        (np.nanmean(tree), formula(tree, result.r_bar))
    )
    assert result.to_frame().set_index("name").loc["tree", "ci_low"] == own.ci_low


@pytest.mark.parametrize(("n_repeats", "factor"), [(1, 2), (2, 1)])
def test_the_variance_is_doubled_unless_repeats_show_that_the_models_are_stable(
    n_repeats, factor
):
    models = {str(c): DummyRegressor(strategy="constant", constant=c) for c in (0, 50)}
    cv = ms.RepeatedKFold(n_splits=4, n_repeats=n_repeats, random_state=0)
    gains = (y_reg - 50) ** 2 - y_reg**2
    std_error = by_row(models, cv=cv).pairs[0].std_error
    assert std_error == approx(np.sqrt(factor) * stats.sem(gains))


def test_blocks_of_models_give_the_result_of_all_together(monkeypatch):
    models = {str(alpha): Ridge(alpha) for alpha in (1, 3, 10, 30, 100, 300, 1000)}
    together = by_row(models).to_frame("pairs")
    monkeypatch.setattr("foldwise._evaluation.influences._NUMBERS_PER_BLOCK", 1)
    assert_frame_equal(by_row(models).to_frame("pairs"), together)


def squared(model, X, y):
    return -np.mean((model.predict(X) - y) ** 2)


def total(model, X, y):
    return -np.sum((model.predict(X) - y) ** 2)


def test_a_custom_metric_gets_the_same_from_buckets():
    few = {"X": X_reg[:48], "y": y_reg[:48]}  # Each row is then a bucket of its own.
    exact = by_row(**few).pairs[0].std_error
    assert by_row(**few, scoring=squared).pairs[0].std_error == approx(exact)
    assert by_row(**few, scoring=total).pairs[0].std_error == approx(12 * exact)
    assert by_row(scoring=squared).pairs[0].std_error == approx(
        by_row().pairs[0].std_error, rel=0.25
    )


class LogsPredictions(Probe):
    def predict(self, X):
        record("log", "predict")
        return super().predict(X)


def sureness(model, X, y):
    assert isinstance(model[-1], Probe)
    return np.mean(model.predict(X) == y) + X[:, 0].mean()


@pytest.mark.parametrize("scoring", [None, ["f1", "matthews_corrcoef"], sureness])
def test_the_scores_stay_and_each_model_predicts_once(scoring):
    models = {
        str(s): make_pipeline(Shift(1, "shared"), LogsPredictions(smoothing=s))
        for s in (0.1, 3)
    }
    cv = ms.RepeatedKFold(n_splits=2, n_repeats=2, random_state=0)
    result = by_row(models, X, y, scoring=scoring, cv=cv)
    assert (take_counts("log"), take_counts("shared")["fit"]) == ({"predict": 8}, 4)
    corrected = by_row(models, X, y, scoring=scoring, cv=cv, method="corrected")
    assert_same_scores(result, corrected)
    assert result.with_options(method="corrected").pairs == corrected.pairs
    assert (
        result.with_options(method="corrected").with_options(method="by-row").pairs
        == result.pairs
    )
    for call in (
        lambda: corrected.interval("3"),
        lambda: corrected.with_options(method="by-row"),
    ):
        with pytest.raises(ValueError, match="a score for each row"):
            call()


def test_weights_reach_the_rows_of_the_metrics_that_ask_for_them():
    with config_context(enable_metadata_routing=True):
        models = {
            k: m.set_fit_request(sample_weight=False)
            for k, m in MODELS.items()
            for m in [clone(m)]
        }
        scoring = {
            str(asks): get_scorer(MSE).set_score_request(sample_weight=asks)
            for asks in (True, False)
        }
        weights = WEIGHTS[:120]
        result = by_row(models, scoring=scoring, params={"sample_weight": weights})
    assert result.for_metric("False").pairs == by_row().pairs
    table = row_scores(MODELS["tree"], list(CV.split(X_reg)))
    shares = np.isfinite(table) * weights / (np.isfinite(table) @ weights)[:, None]
    means = np.nansum(table * shares, axis=1, keepdims=True)
    assert result.interval("tree").std_error == approx(
        formula(means + 30 * shares * (table - means))
    )


def test_forward_splits_are_tested_in_time_order():
    cv = ms.TimeSeriesSplit(5)
    splits = list(cv.split(X_reg))
    predictions = {
        name: np.concatenate(
            [clone(m).fit(X_reg[a], y_reg[a]).predict(X_reg[b]) for a, b in splits]
        )
        for name, m in MODELS.items()
    }
    expected = compare_predictions(
        predictions, y_reg[20:], scoring=MSE, horizon="auto"
    ).pairs[0]
    for scoring in (MSE, squared):
        result = by_row(cv=cv, scoring=scoring)
        assert (result.pairs[0].p_value, result.pairs[0].df) == approx(
            (expected.p_value, expected.df)
        )
    assert result.notes == ()
    assert "time-series" in result.with_options(method="corrected").notes[0]


def test_a_failed_model_leaves_the_others_as_they_were():
    settings = {"X": X, "y": y, "scoring": "roc_auc"}
    with pytest.warns(ComparisonWarning, match="failed"):
        result = by_row(
            {"broken": Probe(fails=lambda X: X[0, 0] > 0)} | classifiers(), **settings
        )
    assert result.pairs == by_row(classifiers(), **settings).pairs


def test_the_scorer():
    model = make_pipeline(StandardScaler(), LogisticRegression())
    scorer = CorrectedTTestScorer(GaussianNB(), cv=CV, method="by-row")
    options = {"scoring": None, "reference": "b", "alternative": "greater"}
    assert (
        scorer(model, X, y)
        == by_row({"a": model, "b": GaussianNB()}, X, y, **options).pairs[0].ci_low
    )


@pytest.mark.slow
def test_memory_does_not_grow_with_the_splits():
    target, peaks = np.random.default_rng(0).exponential(size=50_000), []
    models = [DummyRegressor(), DummyRegressor(strategy="median")]
    for n_splits in (15, 75):
        tracemalloc.start()
        by_row(
            models,
            target[:, None],
            target,
            cv=None,
            n_splits=n_splits,
            keep_predictions=False,
        )
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_the_spread_that_the_rows_do_not_explain_is_corrected():
    # This score is as good as drawn for each split, so no row has any influence.
    def guess(model, X, y):
        return model.alpha * np.sin(1e3 * model.intercept_)

    models = {"a": Ridge(1), "b": Ridge(2)}
    result = by_row(models, X_reg[:48], y_reg[:48], scoring=guess, cv=ms.KFold(12))
    gaps = result.scores["a"] - result.scores["b"]
    table = np.where(np.repeat(np.eye(12), 4, axis=1), gaps[:, None], np.nan)
    assert result.pairs[0].std_error == approx(formula(table, 1 / 11))

    result = by_row(models, X_reg[:48], y_reg[:48], scoring=guess)
    spread = np.std(result.scores["a"] - result.scores["b"], ddof=1)
    assert 1 < result.pairs[0].std_error / (spread * np.sqrt(1 / 3)) * 1.05 < 1.15


def test_a_stopped_model_gets_the_by_row_test_on_its_own_splits():
    splits = list(ms.ShuffleSplit(20, test_size=0.7, random_state=0).split(X_reg))
    models = {"ridge": Ridge(), "dummy": DummyRegressor()}
    raced = by_row(models, cv=splits, race=True)
    alone = by_row(models, cv=splits[: raced.stopped["dummy"]])
    assert raced.pairs[0].std_error == approx(alone.pairs[0].std_error)


def test_rows_that_no_split_tests_are_no_evidence():
    halves = ms.ShuffleSplit(60, test_size=0.5, random_state=0).split(range(40))
    splits = [(np.r_[train, 40:120], test) for train, test in halves]
    models = {str(c): DummyRegressor(strategy="constant", constant=c) for c in (0, 50)}
    gains = (y_reg[:40] - 50) ** 2 - y_reg[:40] ** 2
    assert by_row(models, cv=splits).pairs[0].std_error == approx(
        stats.sem(gains), rel=0.1
    )


def test_fifty_buckets_give_at_most_49_degrees_of_freedom():
    models = {"mean": DummyRegressor(), "median": DummyRegressor(strategy="median")}
    cv = ms.ShuffleSplit(52, test_size=0.05, random_state=0)
    assert 40 < by_row(models, scoring=squared, cv=cv).pairs[0].df <= 49
