"""Repeated folds, pooled scores, and folds that lack a class."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    LeaveOneGroupOut,
    RepeatedKFold,
    cross_val_predict,
)

from foldwise import (
    ComparisonWarning,
    compare_estimators,
    compare_predictions,
    compare_search,
)

from optional import pd
from support import Probe, X, classifiers, take_counts, y

SUBJECTS = np.repeat(np.arange(40), 4)
LABELS = SUBJECTS % 2
FEATURES = np.random.default_rng(0).normal(size=(160, 2)) + LABELS[:, None]
BY_SUBJECT = {"groups": SUBJECTS, "cv": LeaveOneGroupOut()}
quiet = pytest.mark.filterwarnings("ignore::foldwise.ComparisonWarning")


def rivals():
    always = DummyClassifier(strategy="constant", constant=1)
    return {"always": always, "good": LogisticRegression()}


def repeated():
    cv = RepeatedKFold(n_splits=5, n_repeats=3, random_state=0)
    result = compare_estimators(classifiers(), X, y, cv=cv)
    return result, result.predictions().to_frame().set_index("row")


def test_stacked_repeats_need_rows():
    result, frame = repeated()
    given = frame[["bayes", "tree"]], frame["y"]
    options = {"folds": frame["fold"], "scoring": "accuracy"}
    with pytest.raises(ValueError, match="rows="):
        compare_predictions(*given, **options)
    with pytest.raises(ValueError, match="rows="):
        compare_predictions(*given, groups=frame.index, **options)
    found = compare_predictions(*given, rows=frame.index, **options)
    assert found.r_bar == 0.25
    assert found.pairs[0].p_value == pytest.approx(result.pairs[0].p_value)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: {"folds": f["fold"] % 5}, "same row twice"),
        (lambda f: {"rows": np.arange(len(f)) % 150}, "y differs"),
        (lambda f: {"folds": None}, "Pass folds too"),
    ],
)
def test_rows_that_cannot_be_right(change, message):
    _, frame = repeated()
    options = {"folds": frame["fold"], "rows": frame.index} | change(frame)
    with pytest.raises(ValueError, match=message):
        compare_predictions(
            frame[["bayes", "tree"]], frame["y"], scoring="accuracy", **options
        )


def test_f1_on_folds_of_one_class_is_refused_before_any_fit(tmp_path):
    models = {"a": Probe(log=tmp_path / "log"), "b": Probe(smoothing=1)}
    with pytest.raises(ValueError, match=r"stratified.*pooled=True.*pooled=False"):
        compare_estimators(models, FEATURES, LABELS, scoring="f1", **BY_SUBJECT)
    assert not take_counts(tmp_path / "log")


@quiet
def test_pooled_f1_is_that_of_all_the_predictions():
    result = compare_estimators(
        rivals(), FEATURES, LABELS, scoring="f1", pooled=True, **BY_SUBJECT
    )
    labels = {
        name: cross_val_predict(model, FEATURES, LABELS, **BY_SUBJECT)
        for name, model in rivals().items()
    }
    expected = {name: metrics.f1_score(LABELS, own) for name, own in labels.items()}
    assert {m.name: m.mean for m in result.ranking} == pytest.approx(expected)
    assert (result.best, result.method) == ("good", "by-row")
    assert "pooled" in result.summary()
    given = compare_predictions(
        labels, LABELS, folds=SUBJECTS, groups=SUBJECTS, scoring="f1", pooled=True
    )
    assert given.pairs[0].p_value == pytest.approx(result.pairs[0].p_value)


@quiet
def test_folds_of_one_class_do_not_count_as_a_bias_of_pooling():
    result = compare_estimators(
        rivals(),
        FEATURES,
        LABELS,
        scoring="average_precision",
        pooled=True,
        **BY_SUBJECT,
    )
    assert result.pairs[0].winner == "good"


@quiet
def test_pooling_a_mean_over_equal_folds_changes_nothing():
    options = {"cv": KFold(5), "method": "by-row", "scoring": "neg_brier_score"}
    plain = compare_estimators(classifiers(), X, y, **options)
    pooled = compare_estimators(classifiers(), X, y, pooled=True, **options)
    assert_allclose(pooled.scores["tree"], plain.scores["tree"])
    assert pooled.pairs[0].p_value == pytest.approx(plain.pairs[0].p_value)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_cautions_where_the_user_has_chosen_or_the_fits_are_done():
    data = rivals(), FEATURES, LABELS
    averaged = compare_estimators(*data, scoring="f1", pooled=False, **BY_SUBJECT)
    assert any("Its mean may mislead" in note for note in averaged.notes)
    ranked = compare_estimators(*data, scoring="roc_auc", pooled=True, **BY_SUBJECT)
    assert any("biases the pooled roc_auc" in note for note in ranked.notes)
    search = GridSearchCV(
        LogisticRegression(), {"C": [0.1, 1]}, scoring="f1", cv=LeaveOneGroupOut()
    ).fit(FEATURES, LABELS, groups=SUBJECTS)
    with pytest.warns(ComparisonWarning, match="hold one class"):
        compare_search(search, FEATURES, LABELS, groups=SUBJECTS)


@pytest.mark.filterwarnings("ignore")
def test_too_few_defined_splits_offer_pooling():
    with pytest.raises(ValueError, match="pooled=True"):
        compare_estimators(rivals(), FEATURES, LABELS, scoring="roc_auc", **BY_SUBJECT)


@quiet
@pytest.mark.parametrize("scoring", ["neg_brier_score", "neg_log_loss"])
def test_a_fold_of_one_class_has_the_classes_of_the_whole_target(scoring):
    truth = np.r_[np.ones(10), np.full(10, 2), np.tile([1, 2], 10)].astype(int)
    folds = np.repeat(range(4), 10)
    chances = pd.DataFrame(np.random.default_rng(0).uniform(0.1, 0.9, (40, 2)))
    chances = (chances + (truth == 2)[:, None]).add_prefix("model ") / 2
    miss = np.abs(chances["model 0"] - (truth == 2))
    losses = miss**2 if scoring == "neg_brier_score" else -np.log(1 - miss)
    result = compare_predictions(chances, truth, folds=folds, scoring=scoring)
    assert_allclose(result.scores["model 0"], -losses.groupby(folds).mean())
    result = compare_predictions(chances, truth, by=folds, scoring=scoring)
    other = np.abs(chances["model 1"] - (truth == 2))[:10]
    other = other**2 if scoring == "neg_brier_score" else -np.log(1 - other)
    first = next(row for row in result.subgroups.rows if row.level == "0")
    assert abs(first.difference) == pytest.approx(abs((losses[:10] - other).mean()))
