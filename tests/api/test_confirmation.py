"""By default, the test rows must confirm each claim of the corrected t-test."""

import pickle

import numpy as np
import pytest
from pytest import approx
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import ShuffleSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from foldwise import (
    ComparisonWarning,
    PerModel,
    compare_estimators,
    compare_scores,
    corrected_resampled_ttest,
)

from support import (
    CV,
    WEIGHTS,
    Probe,
    X,
    X_reg,
    classifiers,
    take_counts,
    y,
    y_reg,
)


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
def unconfirmed():
    return next(r for r in map(twins, range(60)) if r.pairs[0].confirmed is False)


def test_the_numbers_are_those_of_the_corrected_test(unconfirmed):
    (pair,), scores = unconfirmed.pairs, unconfirmed.scores
    published = corrected_resampled_ttest(scores["a"], scores["b"], 160, 40)
    assert unconfirmed.method == "corrected"
    assert (pair.t_stat, pair.p_value) == (published["t_stat"], published["p_value"])
    assert (
        pair.p_adjusted
        < 0.05
        <= unconfirmed.with_options(method="by-row").pairs[0].p_value
    )
    alone = unconfirmed.with_options(method="corrected").pairs[0]
    assert (alone.significant, alone.confirmed, alone.ci_low) == (
        True,
        None,
        pair.ci_low,
    )


def test_every_report_agrees_on_an_unconfirmed_claim(unconfirmed):
    for result in (unconfirmed, pickle.loads(pickle.dumps(unconfirmed))):
        assert (result.pairs[0].significant, result.pairs[0].winner) == (False, None)
        assert set(result.contenders) == {"a", "b"}
        assert "is not confirmed. The corrected t-test gives p" in flat(result)
        for text in (result.summary(), result.to_markdown(), result.to_latex("pairs")):
            assert "unconfirmed" in text
        assert "significantly" not in result.summary()
    ax = unconfirmed.plot()
    labels = [*ax.texts, *(t for a in ax.figure.axes for t in a.get_yticklabels())]
    labels += [t for child in ax.child_axes for t in child.get_yticklabels()]
    assert any("unconfirmed" in label.get_text() for label in labels)


def test_an_unconfirmed_pass_fails_the_gate(unconfirmed):
    best, other = (model.name for model in unconfirmed.ranking)
    gated = unconfirmed.with_options(reference=other, margin=1e-6, alpha=0.025)
    gated.with_options(method="corrected").assert_noninferior(best)
    with pytest.raises(AssertionError, match="unconfirmed"):
        gated.assert_noninferior(best)


def test_a_clear_claim_is_confirmed_and_each_model_has_an_interval():
    result = compare_estimators([Ridge(), DummyRegressor()], X_reg, y_reg)
    assert (result.pairs[0].confirmed, result.pairs[0].winner) == (True, "Ridge")
    assert flat(result).endswith("30 splits, and confirmed on 120 rows.")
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
    assert "on 150 rows" in flat(result.for_metric("auc"))
    assert "not checked on rows" in flat(
        compare_scores(result.scores, n_train=8, n_test=2)
    )


def test_past_the_limit_on_models_the_check_is_skipped(monkeypatch):
    limit = "foldwise._evaluation.cross_validation.MOST_MODELS_FOR_ALL_PAIRS"
    monkeypatch.setattr(limit, 1)
    result = compare_estimators(classifiers(), X, y, cv=CV)
    assert "not checked on rows. " in flat(result)
    assert "stands alone" in result.notes[0]


def test_a_cached_fit_is_repeated_only_if_it_lacks_what_the_call_needs():
    models = {"a": Probe(log="log"), "b": GaussianNB(var_smoothing=3)}
    settings = {"cv": CV, "scoring": ["accuracy", "matthews_corrcoef"]}
    for method, n_fits in [
        ("corrected", 4),
        ("auto", 4),
        ("by-row", 4),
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


def test_one_fixed_test_set_is_not_confirmed_and_the_advice_names_runs():
    rng = np.random.default_rng(0)
    blocks = rng.normal(size=(2, 2100, 1))
    target = blocks.sum(axis=(0, 2)) + rng.normal(size=2100)
    cv = [(rng.permutation(2000)[:1000], np.arange(2000, 2100)) for _ in range(25)]
    features = PerModel(dict(zip("ab", blocks, strict=True)))
    with pytest.warns(ComparisonWarning, match="same test set(.|\n)*as Runs"):
        result = compare_estimators(
            dict.fromkeys("ab", Ridge()), features, target, cv=cv
        )
    assert (result.pairs[0].p_value < 1e-3, result.pairs[0].confirmed) == (True, False)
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
    assert "A few rows decide" in said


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
def test_a_single_tested_group_confirms_nothing():
    cv = [(np.arange(i, 90), np.arange(90, 120)) for i in range(4)]
    result = compare_estimators(
        [Ridge(), DummyRegressor()], X_reg, y_reg, groups=np.arange(120) // 30, cv=cv
    )
    assert (result.pairs[0].p_value < 0.05, result.pairs[0].confirmed) == (True, False)
    assert "checked on 30 rows" in flat(result)
    assert "only 1 group, so no verdict is possible" in flat(result)


def test_a_metric_that_was_not_checked_is_named_beside_one_that_was():
    scoring = ["r2", "neg_max_error"]
    result = compare_estimators(
        [Ridge(), DummyRegressor()], X_reg, y_reg, scoring=scoring
    )
    for text in (flat(result), result.to_markdown("metrics").replace("\\", "")):
        assert "Not checked on rows: neg_max_error." in text
    by_row = flat(result.with_options(method="by-row"))
    assert "Other tests: corrected t-test for neg_max_error." in by_row
