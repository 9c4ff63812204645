"""One test set, against published values and other libraries."""

from collections import Counter

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from sklearn import metrics
from sklearn.datasets import load_wine
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB

from foldwise import ComparisonWarning, PerModel, compare_fitted, compare_predictions

from optional import pd, proportion_confint, sm
from support import GROUPS, WEIGHTS, X, classifiers, y

rng = np.random.default_rng(0)
ERRORS = {"a": rng.normal(size=150), "b": 1.2 * rng.normal(size=150)}
ZEROS, MSE = np.zeros(150), "neg_mean_squared_error"
GAINS = ERRORS["b"] ** 2 - ERRORS["a"] ** 2
SCORES = {name: 1 / (1 + np.exp(1 - 2 * y - 1.5 * e)) for name, e in ERRORS.items()}
LABELS = {name: (scores > 0.5).astype(int) for name, scores in SCORES.items()}


def test_delongs_interval_is_widened_if_a_model_loses_on_a_few_rows():
    truth = 1 * (np.arange(150) < 30)
    old = ERRORS["a"] + 2.5 * truth
    new = old - 2.5 * (np.arange(150) < 2)
    result = compare_predictions({"new": new, "old": old}, truth, scoring="roc_auc")
    (pair,) = result.pairs
    assert pair.p_value == approx(2 * stats.norm.cdf(pair.difference / pair.std_error))
    assert pair.ci_low < pair.difference - 3 * pair.std_error
    assert pair.ci_high == approx(pair.difference + 1.959964 * pair.std_error)
    assert pair.p_adjusted == pair.p_value
    assert "widened where few rows differ" in " ".join(str(result).split())
    (better,) = result.with_options(alternative="greater").pairs
    assert better.p_adjusted == better.p_value > 0.5


def test_delong():
    a = np.tile([9, 8, 8, 6, 5, 3, 7, 5, 4, 3, 2, 2, 1, 1], 4)
    b = np.tile([7, 4, 9, 3, 5, 2, 8, 3, 6, 5, 1, 4, 2, 2], 4)
    truth = np.tile([True] * 6 + [False] * 8, 4)
    result = compare_predictions({"a": a, "b": b}, truth * 1, scoring="roc_auc")
    wins = [np.sign(np.subtract.outer(s[truth], s[~truth])) / 2 for s in (a, b)]
    gains = wins[0] - wins[1]
    std_error = np.hypot(stats.sem(gains.mean(axis=0)), stats.sem(gains.mean(axis=1)))
    (pair,) = result.pairs
    assert (pair.std_error, pair.p_value) == approx(
        (std_error, 2 * stats.norm.sf(gains.mean() / std_error))
    )
    assert '56 test rows (24 of the positive class, "1")' in result.summary()


def from_counts(both, only_a, only_b, neither, **options):
    counts = [both, only_a, only_b, neither]
    truth = np.arange(sum(counts)) % 2
    is_right = {
        "a": np.repeat([1, 1, 0, 0], counts),
        "b": np.repeat([1, 0, 1, 0], counts),
    }
    predictions = {
        name: np.where(right, truth, 1 - truth) for name, right in is_right.items()
    }
    return compare_predictions(predictions, truth, scoring="accuracy", **options)


def test_mcnemar():
    result = from_counts(1434, 18, 33, 51)
    (pair,), own = result.pairs, result.interval("a")
    assert (pair.t_stat**2, pair.p_value, pair.winner) == (
        approx(4.4118, abs=5e-5),
        approx(0.03569, abs=5e-6),
        "b",
    )
    assert (own.ci_low, own.ci_high) == approx(
        proportion_confint(1452, 1536, method="wilson")
    )
    assert from_counts(1434, 18, 33, 51, alternative="less").pairs[0].p_value == approx(
        0.03569 / 2, abs=5e-6
    )


def test_tangos_interval_against_a_numerical_likelihood():
    pair = from_counts(40, 15, 5, 40).pairs[0]
    for limit, side in ((pair.ci_low, 1), (pair.ci_high, -1)):
        only_b = np.linspace(max(0, -limit), (1 - limit) / 2, 400_001)[1:-1]
        likelihood = (
            15 * np.log(only_b + limit)
            + 5 * np.log(only_b)
            + 80 * np.log(1 - 2 * only_b - limit)
        )
        variance = 100 * (2 * only_b[likelihood.argmax()] + limit - limit**2)
        assert (10 - 100 * limit) / np.sqrt(variance) == approx(
            side * 1.959964, abs=1e-4
        )


def test_a_duplicated_model_is_no_proof_of_equality():
    pair = from_counts(15, 0, 0, 5, margin=0.05).pairs[0]
    assert (pair.p_value, pair.ci_high) == (1, approx(1.959964**2 / (20 + 1.959964**2)))
    assert pair.p_equivalent > 0.05
    twins = compare_predictions(
        SCORES | {"c": SCORES["a"]}, y, scoring="roc_auc", adjust="max-t"
    )
    assert twins.pair("a", "c").p_adjusted == 1


def test_diebold_mariano_one_step_ahead():
    errors = {
        "a": [1, 2, 2, 1, -1, 0, 3, 2, 1, -2, -1, 1],
        "b": [2, 3, 3, 1, 0, -1, 2, 4, 3, -3, -1, 2],
    }
    (pair,) = compare_predictions(errors, [0] * 12, scoring=MSE, horizon=1).pairs
    expected = 2.323790, 0.040308, 11
    assert (pair.t_stat, pair.p_value, pair.df) == approx(expected, abs=5e-7)


@pytest.mark.parametrize("h", [3, 10])
def test_diebold_mariano_by_the_formula_of_dm_test(h):
    gains, n = np.abs(ERRORS["b"]) - np.abs(ERRORS["a"]), 150
    covariances = sm.tsa.acovf(gains, nlag=h - 1)
    variance = (2 * covariances.sum() - covariances[0]) / n
    t = gains.mean() * np.sqrt((n + 1 - 2 * h + h * (h - 1) / n) / n / variance)
    result = compare_predictions(
        ERRORS, ZEROS, scoring="neg_mean_absolute_error", horizon=h
    )
    assert result.pairs[0].p_value == approx(2 * stats.t.sf(abs(t), n - 1))


def test_a_negative_variance_gives_way_to_a_cautious_one():
    errors = {"a": [3, 1] * 15, "b": [1, 1] * 15}
    with pytest.warns(ComparisonWarning, match="not positive"):
        result = compare_predictions(
            errors, [0] * 30, scoring="neg_mean_absolute_error", horizon=2
        )
    assert result.pairs[0].p_value >= stats.ttest_1samp([2, 0] * 15, 0).pvalue * (
        1 - 1e-9
    )


def test_the_cosine_estimator_by_its_definition():
    waves = np.sqrt(2 / 150) * np.cos(
        np.pi * np.outer(range(1, 12), np.arange(150) + 0.5) / 150
    )
    (pair,) = compare_predictions(ERRORS, ZEROS, scoring=MSE, horizon="auto").pairs
    assert (pair.std_error, pair.df) == approx(
        (np.sqrt(np.mean((waves @ GAINS) ** 2) / 150), 11)
    )


def test_rows_weights_and_groups_against_statsmodels():
    def std_error(**options):
        return (
            compare_predictions(ERRORS, ZEROS, scoring=MSE, **options)
            .pairs[0]
            .std_error
        )

    assert std_error() == approx(stats.sem(GAINS))
    weighted = sm.WLS(GAINS, np.ones(150), WEIGHTS).fit(cov_type="HC1")
    assert std_error(sample_weight=WEIGHTS) == approx(weighted.bse[0])
    clustered = sm.OLS(GAINS, np.ones(150)).fit(
        cov_type="cluster", cov_kwds={"groups": GROUPS}
    )
    assert std_error(groups=GROUPS) == approx(clustered.bse[0])


def test_copies_of_a_row_in_its_group_add_no_evidence():
    once = compare_predictions(ERRORS, ZEROS, scoring=MSE).pairs[0]
    copies = {name: np.tile(errors, 4) for name, errors in ERRORS.items()}
    result = compare_predictions(
        copies, np.zeros(600), scoring=MSE, groups=np.arange(600) % 150
    )
    assert (result.pairs[0].p_value, result.pairs[0].df) == approx((once.p_value, 149))
    assert "150 groups" in result.summary()


def squared_error(y_true, y_pred, sample_weight=None):
    return np.average((y_true - y_pred) ** 2, weights=sample_weight)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [{}, {"groups": GROUPS}, {"sample_weight": WEIGHTS}, {"horizon": "auto"}]
)
def test_the_bootstrap_agrees_with_the_closed_form(options):
    def compare(**more):
        return compare_predictions(
            ERRORS,
            ZEROS,
            scoring=squared_error,
            greater_is_better=False,
            **options,
            **more,
        )

    exact, result = (
        compare_predictions(ERRORS, ZEROS, scoring=MSE, **options).pairs[0],
        compare(),
    )
    assert (result.method, result.metric, result.best) == (
        "bootstrap",
        "squared_error",
        "a",
    )
    assert (result.pairs[0].difference, result.pairs[0].df) == approx(
        (-exact.difference, exact.df), rel=0.01
    )
    assert result.pairs[0].std_error == approx(
        exact.std_error, rel=0.4 if "horizon" in options else 0.07
    )
    assert compare().pairs == result.pairs != compare(random_state=1).pairs


@pytest.mark.slow
def test_many_rows_do_not_overflow_and_a_bad_auc_is_not_flipped():
    truth = np.arange(200_000) % 2
    scores = {"a": rng.normal(size=200_000) - truth, "b": rng.normal(size=200_000)}
    with pytest.warns(ComparisonWarning, match="upside down"):
        own = compare_predictions(scores, truth, scoring="roc_auc").interval("a")
    assert own.estimate == metrics.roc_auc_score(truth, scores["a"]) < 0.3
    assert 0.0005 < own.std_error < 0.002


class Counting:
    """No estimator: it has only what a prediction takes."""

    def __init__(self, model):
        self.model, self.calls = model, Counter()

    def predict(self, X):
        self.calls["predict"] += 1
        return self.model.predict(X)

    def predict_proba(self, X):
        self.calls["predict_proba"] += 1
        return self.model.predict_proba(X)


def sureness(model, X, y):
    return {"sure": model.predict_proba(X).max(axis=1).mean()}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*disagree in being right")
def test_fitted_models_predict_once_and_score_as_in_scikit_learn():
    labels = np.where(y, "yes", "no")
    fitted = {
        name: model.fit(X[::2], labels[::2]) for name, model in classifiers().items()
    }
    counting = {name: Counting(model) for name, model in fitted.items()}
    scoring = {
        "auc": metrics.get_scorer("roc_auc"),
        "accuracy": metrics.get_scorer("accuracy"),
        "f1": metrics.make_scorer(metrics.f1_score, pos_label="no"),
        "brier": metrics.make_scorer(
            metrics.brier_score_loss,
            greater_is_better=False,
            response_method="predict_proba",
            pos_label="no",
        ),
    }
    result = compare_fitted(counting, X, labels, scoring=scoring | {"custom": sureness})
    for name, model in fitted.items():
        assert counting[name].calls == {"predict": 1, "predict_proba": 1}
        for metric, scorer in scoring.items():
            assert result.for_metric(metric).scores[name] == [scorer(model, X, labels)]
    tests = [result.for_metric(metric).method for metric in result.metrics]
    assert tests == ["delong", "mcnemar", "delta", "paired-t", "bootstrap"]
    assert "these fitted models" in result.summary()


def test_several_classes_own_features_and_the_default_metric():
    X, y = load_wine(return_X_y=True)
    features = {"few": X[:, :2], "all": X}
    models = {
        name: GaussianNB().fit(own[::2], y[::2]) for name, own in features.items()
    }
    result = compare_fitted(models, PerModel(features), y)
    assert (result.metric, result.scores["all"]) == (
        "accuracy",
        [models["all"].score(X, y)],
    )
    probabilities = {
        name: model.predict_proba(features[name]) for name, model in models.items()
    }
    from_models = compare_fitted(models, PerModel(features), y, scoring="neg_log_loss")
    assert (
        compare_predictions(probabilities, y, scoring="neg_log_loss").pairs
        == from_models.pairs
    )


def test_two_columns_of_probabilities_and_a_frame():
    expected = compare_predictions(SCORES, y, scoring="roc_auc").pairs
    both = {name: np.c_[1 - scores, scores] for name, scores in SCORES.items()}
    for predictions in (
        both,
        pd.DataFrame(SCORES),
        pd.DataFrame(SCORES).astype("Float64"),
    ):
        assert (
            compare_predictions(predictions, pd.Series(y), scoring="roc_auc").pairs
            == expected
        )


@pytest.mark.parametrize(
    "member",
    [
        lambda r: r.tukey(),
        lambda r: r.anova(),
        lambda r: r.with_options(method="corrected"),
    ],
)
def test_members_that_need_splits_say_so(member):
    with pytest.raises(ValueError, match=r"(?i)one test set"):
        member(compare_predictions(ERRORS, ZEROS, scoring=MSE))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": y[1:]}, r"predictions\['a'\] must have one entry"),
        (
            {"predictions": pd.DataFrame(SCORES), "y": pd.Series(y)[::-1]},
            "pandas labels",
        ),
        (
            {"predictions": SCORES | {"c": np.r_[0.5, np.nan, ZEROS[2:]]}},
            r"\['c'\].*NaN.*row 1",
        ),
        ({"y": [None, *y[1:]]}, "y holds a missing"),
        ({"predictions": LABELS}, "'a' has labels"),
        ({"predictions": LABELS, "scoring": "neg_log_loss"}, "'a' has labels"),
        ({"scoring": "accuracy"}, "reads class labels"),
        (
            {"predictions": ERRORS, "scoring": "neg_brier_score"},
            "from 0 to 1, and 'a' has scores",
        ),
        ({"y": 0 * y}, "only one class"),
        (
            {"predictions": LABELS, "y": np.where(y, "p", "q"), "scoring": "accuracy"},
            "'a'",
        ),
        ({"scoring": squared_error}, "greater_is_better"),
        ({"greater_is_better": False}, "for your own functions"),
        (
            {
                "scoring": lambda y, p: 0.5,
                "greater_is_better": True,
                "sample_weight": WEIGHTS,
            },
            "takes no sample_weight",
        ),
        ({"scoring": None}, "scoring must be"),
        ({"sample_weight": -WEIGHTS}, "negative"),
        ({"groups": ZEROS}, "at least two groups"),
        ({"groups": GROUPS, "horizon": 2}, "not both"),
        ({"horizon": 0}, "horizon"),
        ({"horizon": 149}, "horizon must be at most 75"),
        ({"predictions": [y, y]}, "dict of model name"),
    ],
)
def test_bad_predictions(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        compare_predictions(
            **{"predictions": SCORES, "y": y, "scoring": "roc_auc"} | change
        )


def test_bad_models():
    fitted = {"a": GaussianNB().fit(X, y), "b": RidgeClassifier().fit(X, y)}
    with pytest.raises(NotFittedError, match=r"estimators\['c'\] is not fitted"):
        compare_fitted(fitted | {"c": LogisticRegression()}, X, y)
    with pytest.raises(TypeError, match="predict_proba, which 'b' lacks"):
        compare_fitted(fitted, X, y, scoring="neg_log_loss")
    with pytest.raises(ValueError, match="make_scorer"):
        compare_fitted(fitted, X, y, scoring=metrics.accuracy_score)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: from_counts(90, 4, 0, 6), "on only 4 rows"),
        (
            lambda: compare_predictions(ERRORS, ZEROS, scoring=MSE, groups=GROUPS % 6),
            "only 6 groups",
        ),
        (
            lambda: compare_predictions(
                ERRORS, ZEROS, scoring=MSE, groups=np.minimum(range(150), 40)
            ),
            "few large groups",
        ),
        (
            lambda: compare_predictions(
                SCORES | {"c": 1.0 * LABELS["a"]}, y, scoring="roc_auc"
            ),
            "all class labels",
        ),
        (
            lambda: compare_predictions(
                LABELS | {"c": 2 * y - 1}, y, scoring="accuracy"
            ),
            "does not have",
        ),
    ],
)
def test_thin_evidence_gets_a_caution(make, message):
    with pytest.warns(ComparisonWarning, match=message):
        assert message in make().summary()


@pytest.mark.filterwarnings("ignore:The evidence rests")
def test_the_bootstrap_of_few_groups_is_not_too_narrow():
    groups, options = np.arange(150) % 3, {"greater_is_better": False}
    result = compare_predictions(
        ERRORS, ZEROS, scoring=squared_error, groups=groups, **options
    )
    by_group = GAINS.reshape(50, 3).mean(axis=0)
    assert result.pairs[0].std_error == approx(stats.sem(by_group), rel=0.06)


@pytest.mark.filterwarnings("ignore:The evidence")
def test_uneven_groups_get_bell_and_mccaffreys_variance():
    groups = np.minimum(np.arange(150) // 10, 6)
    totals, shares = (
        np.bincount(groups, GAINS - GAINS.mean()),
        np.bincount(groups) / 150,
    )
    (pair,) = compare_predictions(ERRORS, ZEROS, scoring=MSE, groups=groups).pairs
    assert pair.std_error == approx(np.sqrt(np.sum(totals**2 / (1 - shares))) / 150)


def test_blocks_of_time_are_four_horizons_long():
    options = {"scoring": squared_error, "greater_is_better": False, "horizon": 7}
    assert compare_predictions(ERRORS, ZEROS, **options).pairs[0].df == 150 // 28 - 1


@pytest.mark.filterwarnings("ignore:The evidence")
def test_no_interval_of_a_difference_exceeds_the_metrics_range():
    result = compare_predictions(
        SCORES, y, scoring="roc_auc", groups=GROUPS % 2, alpha=1e-4
    )
    assert (result.pairs[0].ci_low, result.pairs[0].ci_high) == (-1, 1)


@pytest.mark.filterwarnings("ignore::foldwise.ComparisonWarning")
def test_equal_rankings_of_few_positives_do_not_prove_equal_aucs():
    truth = 1 * (np.arange(150) < 30)
    scores = ERRORS["a"] + truth
    result = compare_predictions(
        {"a": scores, "b": 2 * scores}, truth, scoring="roc_auc"
    )
    assert result.pairs[0].ci_low < -0.02 and result.pairs[0].ci_high > 0.02
