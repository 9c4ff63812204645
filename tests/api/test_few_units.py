"""A verdict rests on the units behind a score, and not on all the rows."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from sklearn import config_context
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer, make_scorer, precision_score
from sklearn.naive_bayes import GaussianNB

from foldwise import (
    ComparisonWarning,
    RaceSearchCV,
    compare_estimators,
    compare_predictions,
)

from optional import pd
from support import X_reg, y_reg

pytestmark = pytest.mark.filterwarnings("ignore::foldwise.ComparisonWarning")
PATIENTS = np.repeat(np.arange(60), 20)
MAE = "neg_mean_absolute_error"


def noise(rng, groups):
    shared = rng.normal(size=(2, groups.max() + 1))[:, groups]
    return dict(zip("ab", shared + 0.5 * rng.normal(size=shared.shape), strict=True))


def patients(n_sick, seed=0, **options):
    y = n_sick > PATIENTS
    scores = {n: e + y for n, e in noise(np.random.default_rng(seed), PATIENTS).items()}
    return compare_predictions(
        scores, y, groups=PATIENTS, **{"scoring": "roc_auc"} | options
    )


@pytest.mark.parametrize("n_sick", [2, 3, 5])
def test_the_groups_of_the_rare_class_set_the_df_and_the_caution(n_sick):
    with pytest.warns(ComparisonWarning, match=f"only {n_sick} groups of the rarest"):
        assert patients(n_sick).pairs[0].df == n_sick - 1


def test_a_bootstrapped_metric_follows_the_same_rule():
    def separation(y, scores):
        return scores[y].mean() - scores[~y].mean()

    assert patients(3, scoring=separation, greater_is_better=True).pairs[0].df == 2


def test_one_sick_patient_allows_no_verdict():
    result = patients(1, margin=0.5, adjust="max-t")
    (pair,) = result.pairs
    assert (pair.p_value, pair.ci_low, pair.ci_high) == (1, -1, 1)
    assert pair.p_noninferior >= 0.5
    assert "no verdict is possible" in result.summary()
    result.plot()
    result.save("result.json")
    assert result.load("result.json").pairs == result.pairs


@pytest.mark.slow
def test_false_claims_with_two_sick_patients():
    assert (
        np.mean([patients(2, seed).pairs[0].significant for seed in range(150)]) < 0.06
    )


@pytest.mark.slow
@pytest.mark.parametrize("scoring", [MAE, "neg_median_absolute_error"])
def test_weight_zero_drops_a_row(scoring):
    groups = np.repeat(np.arange(40), 5)
    errors, kept = noise(np.random.default_rng(0), groups), groups < 3
    weighted = compare_predictions(
        errors, 0 * groups, scoring=scoring, groups=groups, sample_weight=1.0 * kept
    )
    dropped = compare_predictions(
        {name: own[kept] for name, own in errors.items()},
        0 * groups[kept],
        scoring=scoring,
        groups=groups[kept],
        sample_weight=np.ones(15),
    )
    assert weighted.pairs == dropped.pairs
    assert (weighted.pairs[0].df, weighted.notes) == (2, dropped.notes)


def test_three_heavy_groups_count_as_about_three():
    groups = np.repeat(np.arange(40), 5)
    options = {"groups": groups, "sample_weight": np.where(groups < 3, 30, 1)}
    errors = noise(np.random.default_rng(0), groups)
    result = compare_predictions(errors, 0 * groups, scoring=MAE, **options)
    # Satterthwaite's df, from the covariance of the groups' rescaled residuals.
    shares = np.where(np.arange(40) < 3, 900, 1) / 2737
    scale = np.sqrt(np.outer(1 - shares, 1 - shares))
    covariance = (np.diag(shares) - np.outer(shares, shares)) / scale
    expected = np.trace(covariance) ** 2 / np.sum(covariance**2)
    assert result.pairs[0].df == approx(expected, abs=1e-4)
    assert "a few heavily weighted groups" in result.notes[0]


@pytest.mark.slow
def test_three_heavy_rows_seldom_give_a_false_claim():
    rng, weights = np.random.default_rng(0), np.where(np.arange(200) < 3, 100, 1)
    claims = [
        compare_predictions(
            noise(rng, np.arange(200)),
            np.full(200, 5),
            scoring=MAE,
            sample_weight=weights,
        )
        .pairs[0]
        .significant
        for _ in range(200)
    ]
    assert np.mean(claims) < 0.06


def flags(hits, misses):
    return np.r_[np.arange(100) < hits, np.arange(100) < misses]


TRUTH = flags(100, 0)


@pytest.mark.parametrize("n", [2, 5, 10])
def test_a_perfect_precision_on_few_predictions_proves_little(n):
    predictions = {"few": flags(n, 0), "many": flags(80, 20)}
    result = compare_predictions(predictions, TRUTH, scoring="precision")
    assert (result.pairs[0].significant, result.pairs[0].df) == (False, n - 1)
    assert result.interval("few").ci_low < 0.8
    assert f"only {n} rows that 'few' predicts" in result.notes[-1]


def test_one_disagreement_does_not_show_non_inferiority():
    predictions = {"new": flags(35, 10), "old": flags(34, 10)}
    result = compare_predictions(
        predictions, flags(40, 0), scoring="recall", margin=0.02
    )
    # Tango's test on the 40 positives gives 0.086.
    assert result.pairs[0].p_noninferior == approx(0.086, abs=0.03)


@pytest.mark.parametrize("n_groups", [10, 100])
def test_a_perfect_model_has_an_interval(n_groups):
    predictions, groups = {"a": TRUTH, "b": flags(80, 20)}, np.arange(200) % n_groups
    own = compare_predictions(
        predictions, TRUTH, scoring="accuracy", groups=groups
    ).interval("a")
    assert own.ci_low == approx(1 - stats.t.isf(0.025, n_groups - 1) ** 2 / n_groups)


def test_two_perfect_aucs_on_three_rows_are_not_equivalent():
    scores = {"a": [0.1, 0.8, 0.9], "b": [0.2, 0.7, 0.6]}
    result = compare_predictions(scores, [0, 1, 1], scoring="roc_auc", margin=0.01)
    assert result.pairs[0].p_equivalent > 0.4


def test_one_small_class_among_many_does_not_decide_alone():
    rng, y = np.random.default_rng(0), np.r_[np.arange(400) % 40, 40]
    guesses = {
        n: np.where(rng.random(401) < p, y, 0) for n, p in (("a", 0.9), ("b", 0.6))
    }
    assert (
        compare_predictions(guesses, y, scoring="recall_macro").pairs[0].winner == "a"
    )


def test_rows_that_repeat_under_their_labels_point_to_groups():
    table = pd.DataFrame(noise(np.random.default_rng(0), np.arange(200))).assign(y=0.5)
    twice, other = pd.concat([table, table]), pd.concat([table, 2 * table])
    with pytest.raises(ValueError, match=r"rows=.*index as groups="):
        compare_predictions(twice[["a", "b"]], twice["y"], scoring=MAE)
    compare_predictions(twice[["a", "b"]], twice["y"], scoring=MAE, groups=twice.index)
    assert not compare_predictions(other[["a", "b"]], other["y"], scoring=MAE).notes


def test_by_row_counts_the_groups_of_the_rare_class():
    y, X = (
        PATIENTS < 4,
        np.column_stack([*noise(np.random.default_rng(0), PATIENTS).values()]),
    )
    halves = [(PATIENTS // step % 2 == side) for step in (1, 2) for side in (0, 1)]
    result = compare_estimators(
        {"bayes": GaussianNB(), "linear": LogisticRegression()},
        X,
        y,
        groups=PATIENTS,
        scoring=["roc_auc", "neg_brier_score"],
        cv=[(half, ~half) for half in halves] * 2,
        method="by-row",
    )
    assert (result.pairs[0].df, result.for_metric("neg_brier_score").pairs[0].df) == (
        3,
        59,
    )
    assert any("only 4 groups of the rarest class" in note for note in result.notes)


class Threshold(GaussianNB):
    def predict(self, X):
        return X[:, 0] < self.var_smoothing


@pytest.mark.slow
@pytest.mark.parametrize("cache_dir", [None, "cache"])
def test_by_row_counts_the_predicted_positives(cache_dir):
    models = {str(n): Threshold(var_smoothing=n) for n in (4, 90)}
    X, y = np.arange(200.0)[:, None], np.arange(200) % 3 > 0
    scoring = make_scorer(precision_score, zero_division=0)
    for _ in range(2):
        result = compare_estimators(
            models,
            X,
            y,
            scoring=scoring,
            method="by-row",
            test_size=0.5,
            n_splits=12,
            cache_dir=cache_dir,
        )
        assert result.pairs[0].df == 3


def test_by_row_counts_the_weights_of_a_search():
    weights = np.where(np.arange(120) < 3, 100.0, 1)
    with config_context(enable_metadata_routing=True):
        search = RaceSearchCV(
            Ridge().set_fit_request(sample_weight=False),
            {"alpha": [1, 2]},
            scoring=get_scorer(MAE).set_score_request(sample_weight=True),
            method="by-row",
        ).fit(X_reg, y_reg, sample_weight=weights)
    assert search.comparison_.pairs[0].df < 2.5


def test_a_precision_without_a_formula_rests_on_its_predictions_too():
    few, many = flags(5, 0) * 1, flags(80, 20) * 1
    own = compare_predictions(
        {"few": few, "many": many},
        TRUTH * 1,
        scoring=lambda y, p: np.sum(y * p) / max(p.sum(), 1),
        greater_is_better=True,
    )
    assert (own.pairs[0].df, own.pairs[0].significant) == (4, False)
    assert own.interval("few").ci_low < 0.6
