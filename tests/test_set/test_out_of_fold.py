"""Out-of-fold predictions get the result of the cross-validation that made them."""

import numpy as np
import pytest
from pytest import approx
from sklearn import config_context
from sklearn import model_selection as ms
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.metrics import get_scorer, zero_one_loss

from foldwise import ComparisonWarning, Runs, compare_estimators, compare_predictions

from optional import assert_frame_equal, pd
from support import GROUPS, WEIGHTS, X, X_reg, classifiers, y, y_reg

SHUFFLED = ms.StratifiedKFold(5, shuffle=True, random_state=1)
FOLDS = np.arange(150) % 5


def predicted(cv, method="predict", groups=None):
    return {
        name: ms.cross_val_predict(model, X, y, cv=cv, method=method, groups=groups)
        for name, model in classifiers().items()
    }


def assert_same_tests(found, expected):
    assert found.method == "by-row"
    for metric in expected.metrics:
        ours, theirs = found.for_metric(metric), expected.for_metric(metric)
        assert_frame_equal(ours.to_frame("pairs"), theirs.to_frame("pairs"))
        assert ours.interval("tree") == theirs.interval("tree")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cv", "groups"), [(SHUFFLED, None), (ms.GroupKFold(4), GROUPS)]
)
@pytest.mark.parametrize(
    ("method", "scoring"),
    [
        ("predict", ["accuracy", "precision", "matthews_corrcoef"]),
        ("predict_proba", ["roc_auc", "average_precision", "neg_brier_score"]),
    ],
)
def test_the_result_is_that_of_compare_estimators(cv, groups, method, scoring):
    options = {"scoring": scoring, "groups": groups, "margin": 0.1}
    expected = compare_estimators(
        classifiers(), X, y, cv=cv, method="by-row", **options
    )
    splits, labels = list(cv.split(X, y, groups)), np.empty(150, dtype=object)
    for letter, (_, test) in zip("abcde", splits, strict=False):
        labels[test] = letter
    for folds in (cv, splits, labels):
        found = compare_predictions(
            predicted(cv, method, groups), y, folds=folds, **options
        )
        assert_same_tests(found, expected)
    assert "fitted model" not in found.summary()


def test_weights_count_as_in_a_weighted_scorer():
    with config_context(enable_metadata_routing=True):
        models = {
            n: m.set_fit_request(sample_weight=False) for n, m in classifiers().items()
        }
        scoring = {"f1": get_scorer("f1").set_score_request(sample_weight=True)}
        options = {"cv": SHUFFLED, "method": "by-row", "scoring": scoring}
        expected = compare_estimators(
            models, X, y, params={"sample_weight": WEIGHTS}, **options
        )
    found = compare_predictions(
        predicted(SHUFFLED), y, folds=SHUFFLED, scoring="f1", sample_weight=WEIGHTS
    )
    assert_same_tests(found, expected)


def test_a_loss_keeps_its_direction():
    given = {"predictions": predicted(SHUFFLED), "y": y, "folds": SHUFFLED}
    loss = compare_predictions(**given, scoring=zero_one_loss, greater_is_better=False)
    gain = compare_predictions(**given, scoring="accuracy")
    assert loss.best == gain.best
    assert loss.pairs[0].difference == pytest.approx(-gain.pairs[0].difference)


@pytest.mark.filterwarnings("ignore:Only one class")
def test_a_fold_without_a_class_is_left_out_with_a_caution():
    folds = np.where((y == 0) & (FOLDS == 0), 5, FOLDS % 4 + (FOLDS == 0))
    with pytest.warns(ComparisonWarning) as caught:
        result = compare_predictions(
            predicted(5, "predict_proba"), y, folds=folds, scoring="roc_auc"
        )
    assert len(result.scores["tree"]) == 4
    assert any("on 1 of 5 splits" in str(warning.message) for warning in caught)


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"folds": FOLDS[1:]}, "one entry for each of the 150 rows"),
        ({"folds": np.zeros(150)}, "leave folds out"),
        ({"folds": np.where(FOLDS, FOLDS, np.nan)}, "folds is missing at row 0"),
        ({"folds": 5}, r"such as StratifiedKFold\(5\)"),
        ({"folds": FOLDS, "groups": GROUPS}, "again with GroupKFold"),
        ({"folds": ms.KFold(shuffle=True)}, "Pass each row's fold"),
        ({"folds": ms.GroupKFold()}, "Pass groups"),
        ({"folds": ms.ShuffleSplit(random_state=0)}, "its row as rows"),
        ({"folds": FOLDS, "time": np.arange(150)}, "leave folds out"),
        ({"folds": FOLDS, "predictions": {"a": Runs([y, y]), "b": y}}, "Pass one run"),
        ({"folds": pd.Series(FOLDS)[::-1], "y": pd.Series(y)}, "pandas labels"),
    ],
)
def test_bad_folds_are_refused_with_the_remedy(options, remedy):
    given = {"predictions": {"a": y, "b": 1 - y}, "y": y, "scoring": "accuracy"}
    with pytest.raises((ValueError, TypeError), match=remedy):
        compare_predictions(**given | options)


def test_folds_too_small_for_the_metric():
    given = {
        "predictions": {"a": y, "b": np.ones(150, int)},
        "y": y,
        "scoring": "recall",
    }
    with pytest.raises(ValueError, match="one row, on which recall means little"):
        compare_predictions(**given, folds=ms.LeaveOneOut().split(y))
    with pytest.raises(ValueError, match="one class, on which recall means little"):
        compare_predictions(**given, folds=np.arange(150) // 2)


@pytest.mark.parametrize("as_splitter", [False, True])
def test_rows_in_the_fold_minus_one_are_trained_on_and_not_scored(as_splitter):
    fold = np.arange(120) % 6 - 1
    cv, models = ms.PredefinedSplit(fold), {"a": Ridge(), "b": Ridge(30)}
    predictions = {name: np.full(120, np.nan) for name in models}
    for train, test in cv.split():
        for name, model in models.items():
            fitted = clone(model).fit(X_reg[train], y_reg[train])
            predictions[name][test] = fitted.predict(X_reg[test])
    folds = cv if as_splitter else fold
    result = compare_predictions(predictions, y_reg, scoring="r2", folds=folds)
    expected = compare_estimators(models, X_reg, y_reg, cv=cv, method="by-row")
    assert list(result.n_train) == [100] * 5
    assert result.scores["a"] == approx(expected.scores["a"])
    assert result.pairs[0].p_value == approx(expected.pairs[0].p_value)
