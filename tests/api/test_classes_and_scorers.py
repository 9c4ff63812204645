"""Predictions are read for the right class, and scorers work as in scikit-learn."""

from functools import partial

import numpy as np
import pytest
from pytest import approx
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer
from sklearn.naive_bayes import GaussianNB

from foldwise import ComparisonWarning, compare_fitted, compare_predictions

from optional import pd
from support import WEIGHTS, X, y

rng = np.random.default_rng(0)
P = {
    n: 1 / (1 + np.exp(1 - 2 * y - s * rng.normal(size=150)))
    for n, s in (("a", 1), ("b", 2))
}
WORDS = np.where(y, "yes", "no")
FITTED = {"bayes": GaussianNB().fit(X, y), "linear": LogisticRegression().fit(X, y)}


@pytest.mark.parametrize("column", ["{}", "proba_{}", "P({})", "{}_prob"])
def test_two_columns_are_matched_by_label(column):
    frames = {
        name: pd.DataFrame({column.format("yes"): p, column.format("no"): 1 - p})
        for name, p in P.items()
    }
    result = compare_predictions(frames, WORDS, scoring="roc_auc")
    assert result.scores["a"] == [metrics.roc_auc_score(y, P["a"])]
    assert 'of the positive class, "yes"' in result.summary()


def test_three_classes_and_two_outputs_are_matched_by_label():
    classes, truth = ["low", "mid", "high"], np.arange(150) % 3
    shares = {name: rng.dirichlet([2, 2, 2], 150) for name in "ab"}
    frames = {name: pd.DataFrame(own, columns=classes) for name, own in shares.items()}
    result = compare_predictions(
        frames, np.take(classes, truth), scoring="neg_log_loss"
    )
    assert result.scores["a"] == approx(-metrics.log_loss(truth, shares["a"]))
    target = pd.DataFrame(X[:, :2], columns=["u", "v"])
    outputs = {"a": target[["v", "u"]] + 1, "b": target + X[:, 2:4]}
    scores = compare_predictions(
        outputs, target, scoring="neg_mean_squared_error"
    ).scores
    assert scores["a"] == approx(-1)


def test_scores_for_the_first_class_keep_their_numbers_and_warn():
    truth = np.where(y, "fraud", "legit")
    with pytest.warns(ComparisonWarning, match="1 minus each probability"):
        result = compare_predictions(P, truth, scoring="roc_auc")
    assert result.scores["a"] == [metrics.roc_auc_score(truth, P["a"])]


def test_scores_for_the_second_class_are_refused_if_the_first_is_positive():
    with pytest.raises(ValueError, match=r"positive class is 1.*may be for 2"):
        compare_predictions(P, y + 1, scoring="average_precision")
    turned = {name: 1 - own for name, own in P.items()}
    result = compare_predictions(turned, y + 1, scoring="average_precision")
    assert result.scores["a"] == [metrics.average_precision_score(y + 1, 1 - P["a"])]
    # The column keeps its meaning for a metric whose positive class is the other.
    later = result.for_metric("roc_auc").scores["a"]
    assert later == approx([metrics.roc_auc_score(y, P["a"])])


def test_a_model_with_another_coding_is_refused():
    models = FITTED | {"words": GaussianNB().fit(X, np.where(y, "bad", "good"))}
    with pytest.raises(ValueError, match="'words' was fitted on the classes 'bad'"):
        compare_fitted(models, X, y, scoring="roc_auc")
    with pytest.raises(ValueError, match="same coding"):
        compare_fitted(FITTED, X, y + 1, scoring="roc_auc")


def test_the_truth_among_the_predictions():
    with pytest.warns(ComparisonWarning, match="'price' equal y on every row"):
        compare_predictions(P | {"price": X[:, 0]}, X[:, 0], scoring="r2")
    with pytest.raises(ValueError, match="not named like a model"):
        compare_predictions(P | {"y": X[:, 0]}, X[:, 0], scoring="r2")


def test_a_custom_scorer_gets_the_positive_column():
    scorer = make_scorer(lambda t, p: np.mean(t * p), response_method="predict_proba")
    both = {name: np.c_[1 - p, p] for name, p in P.items()}
    assert compare_predictions(both, y, scoring=scorer).scores["a"] == [
        np.mean(y * P["a"])
    ]


def squared(y_true, y_pred, sample_weight):
    return np.average((y_true - y_pred) ** 2, weights=sample_weight)


@pytest.mark.parametrize(
    "options",
    [
        {
            "scoring": make_scorer(
                squared,
                response_method="decision_function",
                greater_is_better=False,
                sample_weight=WEIGHTS,
            )
        },
        {
            "scoring": partial(squared, sample_weight=WEIGHTS),
            "greater_is_better": False,
        },
    ],
)
def test_bound_weights_follow_their_rows(options):
    predictions = {name: y + (p - y) / WEIGHTS for name, p in P.items()}
    scoring = "neg_mean_squared_error"
    exact = compare_predictions(predictions, y, scoring=scoring, sample_weight=WEIGHTS)
    found = compare_predictions(predictions, y, **options)
    assert found.pairs[0].std_error == approx(exact.pairs[0].std_error, rel=0.1)


def test_weights_that_a_function_hides_get_a_caution():
    with pytest.warns(ComparisonWarning, match="order of the rows"):
        compare_predictions(
            P, y, scoring=lambda t, p: squared(t, p, WEIGHTS), greater_is_better=False
        )


@pytest.mark.filterwarnings("ignore:.*disagree")
def test_a_scorer_of_fitted_models_gets_the_users_y():
    def early_hits(y_true, y_pred):
        return np.mean((y_true.to_numpy() == y_pred) * (y_true.index < 1075))

    truth, scorer = pd.Series(y, index=range(1000, 1150)), make_scorer(early_hits)
    result = compare_fitted(FITTED, X, truth, scoring=scorer)
    assert result.scores["bayes"] == [scorer(FITTED["bayes"], X, truth)]


@pytest.mark.slow
def test_functions_that_are_not_plain_scorers():
    def error_rate(model, X, y):
        return np.mean(model.predict(X) != y)

    with pytest.warns(ComparisonWarning, match="greater_is_better=False"):
        compare_fitted(FITTED, X, y, scoring=error_rate)
    with pytest.warns(ComparisonWarning, match="higher misses error"):
        compare_fitted(
            FITTED, X, y, scoring={"misses error": lambda *a: error_rate(*a)}
        )
    for function in (squared, lambda t, p: 0.5):
        with pytest.raises(ValueError, match="make_scorer"):
            compare_fitted(FITTED, X, y, scoring=function)


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(metrics, "d2_brier_score"), reason="too old")
def test_d2_brier_score_reads_probabilities():
    function = metrics.d2_brier_score
    result = compare_predictions(P, y, scoring=function, greater_is_better=True)
    assert result.scores["a"] == [function(y, P["a"])]


def test_recall_on_named_classes_shows_how_to_choose_the_positive_one():
    named = {name: np.where(p > 0.5, "sick", "well") for name, p in P.items()}
    with pytest.raises(ValueError, match=r"make_scorer\(recall_score, pos"):
        compare_predictions(named, np.where(y, "sick", "well"), scoring="recall")
