"""The default picks the test that suits the splits, and never claims more than it."""

import pickle

import numpy as np
import pytest
from pytest import approx
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import get_scorer, make_scorer, roc_auc_score
from sklearn.model_selection import (
    KFold,
    LeaveOneOut,
    RepeatedKFold,
    ShuffleSplit,
    TimeSeriesSplit,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from foldwise import (
    ComparisonWarning,
    PerModel,
    compare_estimators,
    compare_scores,
    corrected_resampled_ttest,
)

from agreement import assert_one_answer
from support import CV, WEIGHTS, Probe, X, X_reg, classifiers, take_counts, y, y_reg


def flat(result):
    return " ".join(str(result).split())


def twins(seed, **options):
    """Compare one learner on two equally good sets of features."""
    rng = np.random.default_rng(seed)
    blocks = rng.normal(size=(2, 200, 5))
    target = blocks.sum(axis=(0, 2)) / 5**0.5 + rng.normal(size=200) > 0
    models = dict.fromkeys("ab", KNeighborsClassifier(10))
    features = PerModel(dict(zip("ab", blocks, strict=True)))
    return compare_estimators(models, features, target, scoring="roc_auc", **options)


@pytest.fixture(scope="module")
def widened():
    """A result in which only the corrected t-test finds a difference."""
    results = map(twins, range(60))
    return next(r for r in results if r.pairs[0].p_value < 0.05 < r.pairs[0].p_adjusted)


@pytest.mark.slow
def test_a_pair_keeps_the_published_numbers_and_takes_the_wider_test(widened):
    (pair,), scores = widened.pairs, widened.scores
    published = corrected_resampled_ttest(scores["a"], scores["b"], 160, 40)
    assert widened.method == "corrected"
    assert (pair.t_stat, pair.p_value) == (published["t_stat"], published["p_value"])
    alone, by_row = (
        widened.with_options(method=method).pairs[0]
        for method in ("corrected", "by-row")
    )
    assert (alone.significant, alone.p_adjusted) == (True, pair.p_value)
    assert pair.p_adjusted == by_row.p_value
    assert pair.ci_low == min(alone.ci_low, by_row.ci_low)
    assert pair.ci_high == max(alone.ci_high, by_row.ci_high)
    for result in (widened, pickle.loads(pickle.dumps(widened))):
        assert_one_answer(result, with_plot=True)
        assert (
            "The widening by the variance of 200 rows is foldwise's own"
            in result.summary()
        )


def test_a_pass_of_the_corrected_test_alone_fails_the_gate(widened):
    best, other = (model.name for model in widened.ranking)
    gated = widened.with_options(reference=other, margin=1e-6, alpha=0.025)
    gated.with_options(method="corrected").assert_noninferior(best)
    with pytest.raises(AssertionError, match="inconclusive"):
        gated.assert_noninferior(best)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cv", "method"),
    [
        (CV, "corrected"),
        (RepeatedKFold(n_splits=3, n_repeats=2, random_state=0), "corrected"),
        (KFold(5), "by-row"),
        (LeaveOneOut(), "by-row"),
        (TimeSeriesSplit(), "by-row"),
    ],
)
def test_the_splits_choose_the_test(cv, method):
    result = compare_estimators(classifiers(), X, y, cv=cv)
    assert (result.method, result.notes) == (method, ())
    is_by_row = result.pairs == result.with_options(method="by-row").pairs
    assert is_by_row == (method == "by-row")


def test_a_clear_claim_stands_and_each_model_has_an_interval():
    result = compare_estimators([Ridge(), DummyRegressor()], X_reg, y_reg)
    assert result.pairs[0].winner == "Ridge"
    assert flat(result).endswith("30 splits, widened by the variance of 120 rows.")
    own = result.with_options(method="by-row").interval("Ridge")
    assert result.interval("Ridge") == own
    assert result.to_frame("metrics").loc[0, "score_low"] == own.ci_low
    assert "own interval" in result.to_markdown("metrics")


def test_a_tie_says_what_the_choice_can_cost_by_the_wider_test():
    result = compare_estimators(classifiers(), X, y, scoring="roc_auc")
    best, other = (model.name for model in result.ranking)
    most = max(
        result.with_options(method=method).pair(other, best).ci_high
        for method in ("corrected", "by-row")
    )
    for shown in (flat(result), flat(result.with_options(method="auto"))):
        stated = shown.split(f"If {best} is not the best, it is behind by at most ")[1]
        assert float(stated.split()[0][:-1]) == approx(most, abs=6e-4)
    assert (
        f'({y.sum()} of the 150 rows are of the positive class, "1")'
        in result.summary()
    )


def inspects_the_model(model, X, y):
    assert type(model) is GaussianNB
    return model.score(X, y)


def test_without_a_formula_the_corrected_test_stands_alone():
    models = {"a": GaussianNB(), "b": GaussianNB(var_smoothing=9)}
    scoring = {"own": inspects_the_model, "auc": get_scorer("roc_auc")}
    result = compare_estimators(models, X, y, scoring=scoring, on_error="raise")
    assert "not checked on rows" in flat(result)
    assert "of 150 rows" in flat(result.for_metric("auc"))
    assert "not checked on rows" in flat(
        compare_scores(result.scores, n_train=8, n_test=2)
    )


def test_past_the_limit_on_models_the_check_is_skipped(monkeypatch):
    limit = "foldwise._evaluation.cross_validation.MOST_MODELS_FOR_ALL_PAIRS"
    monkeypatch.setattr(limit, 1)
    result = compare_estimators(classifiers(), X, y, cv=CV)
    assert "not checked on rows. " in flat(result)
    assert "stands alone" in result.notes[0]


def test_a_cached_fit_serves_every_method():
    models = {"a": Probe(log="log"), "b": GaussianNB(var_smoothing=3)}
    settings = {"cv": CV, "scoring": ["accuracy", "matthews_corrcoef"]}
    for method, n_fits in [
        ("corrected", 4),
        ("auto", 0),
        ("by-row", 0),
        ("corrected", 0),
    ]:
        kept = compare_estimators(
            models, X, y, method=method, cache_dir="c", **settings
        )
        assert take_counts("log")["fit"] == n_fits
        fresh = compare_estimators(models, X, y, method=method, **settings)
        take_counts("log")
        assert str(kept.for_metric(kept.metrics[1])) == str(
            fresh.for_metric(kept.metrics[1])
        )


def test_one_fixed_test_set_gives_no_claim_and_the_advice_names_runs():
    rng = np.random.default_rng(0)
    blocks = rng.normal(size=(2, 2100, 1))
    target = blocks.sum(axis=(0, 2)) + rng.normal(size=2100)
    cv = [(rng.permutation(2000)[:1000], np.arange(2000, 2100)) for _ in range(25)]
    features = PerModel(dict(zip("ab", blocks, strict=True)))
    with pytest.warns(ComparisonWarning, match="same test set(.|\n)*as Runs"):
        result = compare_estimators(
            dict.fromkeys("ab", Ridge()), features, target, cv=cv
        )
    assert (result.pairs[0].p_value < 1e-3, result.pairs[0].significant) == (
        True,
        False,
    )
    assert len(result.notes) == 1


class Echo(RegressorMixin, BaseEstimator):
    def __init__(self, column):
        self.column = column

    def fit(self, X, y, sample_weight=None):
        return self

    def predict(self, X):
        return X[:, self.column]


def test_a_model_that_loses_every_split_to_a_few_rows_gets_cautions():
    errors = np.c_[np.ones(300), np.full(300, 2.0)]
    errors[0, 1] = 400
    with pytest.warns(ComparisonWarning) as caught:
        result = compare_estimators(
            {"good": Echo(0), "bad": Echo(1)},
            errors,
            np.zeros(300),
            scoring="neg_root_mean_squared_error",
            cv=ShuffleSplit(30, test_size=0.2, random_state=0),
        )
    assert not result.pairs[0].significant
    said = " ".join(str(warning.message) for warning in caught)
    assert "'good' beats 'bad' on 30 of 30 splits" in said
    assert "A few rows decide the difference in neg_root_mean_squared_error" in said
    as_loss = result.as_loss().summary()
    assert "A few rows decide the difference in root_mean_squared_error" in as_loss
    assert "neg_" not in as_loss
    other = result.for_metric("neg_median_absolute_error")
    assert " ".join(other.notes).count("A few rows decide") == 1
    assert len(other.notes) == str(other).count("Caution:")


def test_a_caution_on_a_rare_class_calls_a_scorer_what_the_table_does():
    scoring = make_scorer(roc_auc_score, response_method="predict_proba")
    is_rare = np.arange(len(y)) % 10 == 0
    with pytest.warns(ComparisonWarning, match="on which roc_auc_score rests"):
        compare_estimators(
            classifiers(), X, is_rare, scoring=scoring, method="corrected"
        )


def test_a_caution_calls_a_custom_loss_what_the_table_does():
    def cost(truth, guess):
        return np.mean((truth - guess) ** 2)

    errors = np.c_[np.ones(300), np.r_[400, np.full(299, 2.0)]]
    models, scoring = (
        {"good": Echo(0), "bad": Echo(1)},
        make_scorer(cost, greater_is_better=False),
    )
    with pytest.warns(ComparisonWarning, match="difference in neg_cost between"):
        result = compare_estimators(
            models, errors, np.zeros(300), scoring=scoring, cv=5
        )
    assert (
        "A few rows decide the difference in cost between" in result.as_loss().summary()
    )


@pytest.mark.parametrize(
    ("metric", "has_extremes"), [("accuracy", False), ("r2", True)]
)
def test_an_uneven_lead_is_blamed_on_the_metric_only_if_that_is_unbounded(
    metric, has_extremes
):
    leads = np.r_[np.full(24, 0.01), np.full(6, 0.2)]
    scores = {"steady": np.full(30, 0.8), "shaky": 0.8 - leads}
    with pytest.warns(ComparisonWarning, match="far larger on some splits") as caught:
        compare_scores(scores, n_train=400, n_test=100, metric=metric)
    assert ("Try the absolute error" in str(caught[0].message)) == has_extremes


def test_the_method_line_says_when_only_the_fits_are_weighted():
    result = compare_estimators(classifiers(), X, y, params={"sample_weight": WEIGHTS})
    for text in (flat(result), result.summary()):
        assert "The fits are weighted, and the scores are not." in text


def test_a_plan_is_printed_in_words():
    result = compare_estimators(classifiers(), X, y)
    plan = result.plan("bayes", "tree", difference=0.01)
    assert f"takes about {plan.n_rows:,} rows" in flat(plan)
    assert "assumes that the models do not improve" in flat(plan)


@pytest.mark.filterwarnings("ignore::foldwise.ComparisonWarning")
def test_a_single_tested_group_allows_no_claim():
    cv = [(np.arange(i, 90), np.arange(90, 120)) for i in range(4)]
    result = compare_estimators(
        [Ridge(), DummyRegressor()], X_reg, y_reg, groups=np.arange(120) // 30, cv=cv
    )
    assert (result.pairs[0].p_value < 0.05, result.pairs[0].significant) == (
        True,
        False,
    )
    assert "variance of 30 rows" in flat(result)
    assert "only 1 group, so no verdict is possible" in flat(result)


def test_a_metric_that_was_not_checked_is_named_beside_one_that_was():
    scoring = {"r2": "r2", "own": lambda model, X, y: model.score(X, y)}
    result = compare_estimators(
        [Ridge(), DummyRegressor()], X_reg, y_reg, scoring=scoring
    )
    for text in (flat(result), result.to_markdown("metrics").replace("\\", "")):
        assert "Not checked on rows: own." in text
    by_row = flat(result.with_options(method="by-row"))
    assert "Not checked on rows: own." in by_row
