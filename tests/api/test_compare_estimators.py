"""Names, default splits, cautions, failures and bad input."""

import itertools
import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn import model_selection as ms
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.feature_selection import RFE, RFECV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import (
    LogisticRegression,
    PoissonRegressor,
    Ridge,
    RidgeClassifier,
)
from sklearn.metrics import make_scorer, mean_squared_error
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from foldwise import ComparisonWarning, PerModel, compare_estimators
from foldwise.__main__ import main

from optional import XGBRanker, pd
from support import CV, GROUPS, Probe, X, X_reg, classifiers, take_counts, y, y_reg

ROWS = np.arange(len(y))


def test_names():
    listed = [
        GaussianNB(),
        make_pipeline(StandardScaler(), GaussianNB()),
        DummyClassifier(),
    ]
    result = compare_estimators(listed, X, y, cv=CV)
    assert result.names == ("GaussianNB-1", "GaussianNB-2", "DummyClassifier")
    assert compare_estimators(classifiers().items(), X, y, cv=CV).names == (
        "bayes",
        "tree",
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "groups", "kind"),
    [
        (y, None, ms.StratifiedShuffleSplit),
        (np.r_[2, y[1:]], None, ms.ShuffleSplit),
        (y, GROUPS, ms.GroupShuffleSplit),
    ],
)
def test_default_splits(target, groups, kind):
    result = compare_estimators(classifiers(), X, target, groups=groups)
    cv = kind(30, test_size=0.2, random_state=0)
    expected = ms.cross_val_score(GaussianNB(), X, target, groups=groups, cv=cv)
    assert_array_equal(result.scores["bayes"], expected)
    assert (result.r_bar, result.notes) == (0.25, ())
    assert f"{kind.__name__}, seed 0" in result.summary()


def test_regressors_are_not_stratified_on_a_whole_number_target():
    result = compare_estimators(
        [Ridge(), Ridge(alpha=99)], X, y, n_splits=3, test_size=50, random_state=4
    )
    cv = ms.ShuffleSplit(3, test_size=50, random_state=4)
    assert_array_equal(
        result.scores["Ridge-1"], ms.cross_val_score(Ridge(), X, y, cv=cv)
    )
    assert result.metric == "r2"


def test_an_integer_with_groups_is_group_k_fold_with_real_sizes():
    groups = np.repeat(list("abcdef"), [40, 35, 30, 20, 15, 10])
    with pytest.warns(ComparisonWarning, match="only 6 groups"):
        result = compare_estimators(classifiers(), X, y, groups=groups, cv=4)
    sizes = np.array(
        [[len(a), len(b)] for a, b in ms.GroupKFold(4).split(X, y, groups)]
    )
    assert_array_equal(np.c_[result.n_train, result.n_test], sizes)
    assert result.r_bar == pytest.approx(np.mean(sizes[:, 1] / sizes[:, 0]))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"cv": CV, "groups": GROUPS}, "group has rows in both"),
        (
            {"cv": [(ROWS[10:], ROWS[:50]), (ROWS[:100], ROWS[100:])]},
            "overlap in 1 of 2",
        ),
        ({"cv": [(ROWS[9:], ROWS[:9]), (ROWS[:90], ROWS[90:])]}, "from 9 to 60"),
        ({"cv": ms.LeaveOneOut(), "method": "corrected"}, "leave-one-out"),
        ({"cv": ms.TimeSeriesSplit(3), "method": "corrected"}, "time-series"),
        (
            {"cv": [*ms.TimeSeriesSplit(3).split(X)], "method": "corrected"},
            "time-series",
        ),
        ({"cv": list(CV.split(X)) * 3}, "12 splits have only 4 distinct"),
        ({"groups": ROWS % 5}, "30 splits have only 5 distinct"),
        ({"cv": [(np.tile(a, 2), b) for a, b in CV.split(X)]}, "bootstrap"),
    ],
)
def test_a_doubtful_design_warns_once_and_before_any_fit(arguments, message):
    models = {"probe": Probe(log="log"), "dummy": DummyClassifier()}
    with pytest.raises(ComparisonWarning, match=message):
        compare_estimators(models, X, y, **arguments)
    assert not take_counts("log")
    with pytest.warns(ComparisonWarning) as caught:
        result = compare_estimators(models, X, y, **arguments)
    # What widens the test is printed, but raises no warning.
    of_design = [note for note in result.notes if "intervals are wide" not in note]
    assert [str(w.message) for w in caught] == of_design
    assert len(caught) == 1
    assert caught[0].filename == __file__
    assert message in result.summary()
    assert result.with_options(alpha=0.1).notes == result.notes


def test_leave_p_out_warns():
    models = [Ridge(), Ridge(alpha=9)]
    with pytest.warns(ComparisonWarning, match="leave-p-out"):
        compare_estimators(models, X_reg[:5], y_reg[:5], cv=ms.LeavePOut(2))


@pytest.mark.parametrize("wrap", [lambda model: model, make_pipeline])
def test_a_frozen_estimator_warns(wrap):
    frozen = wrap(FrozenEstimator(DecisionTreeClassifier().fit(X, y)))
    with pytest.warns(ComparisonWarning, match="frozen estimator in 'frozen'"):
        compare_estimators({"frozen": frozen, "bayes": GaussianNB()}, X, y, cv=CV)


@pytest.mark.parametrize(
    ("models", "message"),
    [
        ([GaussianNB(), Ridge()], "classifiers and regressors"),
        ([Ridge(), PoissonRegressor()], "r2 for 'Ridge' and D2"),
        (
            [GaussianNB(), ms.GridSearchCV(GaussianNB(), {}, scoring="f1")],
            "accuracy.*f1",
        ),
    ],
)
def test_default_scoring_refuses_unlike_metrics(models, message):
    with pytest.raises(ValueError, match=message):
        compare_estimators(models, X, y)


def test_default_scoring_knows_overrides_that_mean_accuracy():
    models = [
        KNeighborsClassifier(),
        DummyClassifier(),
        ms.GridSearchCV(GaussianNB(), {}),
    ]
    assert compare_estimators(models, X, y, cv=CV).metric == "accuracy"


def test_default_scoring_doubts_an_unknown_score_method():
    class Own(GaussianNB):
        def score(self, X, y):
            return self.predict_proba(X).max(axis=1).mean()

    with pytest.warns(ComparisonWarning, match="may measure different things"):
        compare_estimators([Own(), GaussianNB()], X, y, cv=CV)


def lacks_first_row(train):
    return not (train == X[0]).all(axis=1).any()


@pytest.mark.slow
@pytest.mark.parametrize("n_jobs", [None, 2])
def test_broken_models_cost_no_other_result(n_jobs):
    broken = {
        "always": Probe(fails=True),
        "once": Probe(fails=lacks_first_row),
        "invalid": LogisticRegression(max_iter=-1),
    }
    with pytest.warns(ComparisonWarning, match="3 models of 5 failed") as caught:
        result = compare_estimators(broken | classifiers(), X, y, cv=4, n_jobs=n_jobs)
    assert len(caught) == 1
    assert (
        result.ranking[0].mean
        == compare_estimators(classifiers(), X, y, cv=4).ranking[0].mean
    )
    assert result.names == ("bayes", "tree")
    assert result.failures["once"] == "ZeroDivisionError (on 1 of 4 splits)"
    assert "(on 4 of 4 splits)" in result.failures["invalid"]
    assert "the probe broke" in str(caught[0].message)
    assert "ZeroDivisionError" in str(result)
    with pytest.raises(ValueError, match="'once' was not tested"):
        result.pair("once", "tree")


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_on_error_raise(n_jobs):
    models = classifiers() | {"broken": Probe(fails=True)}
    with pytest.raises(ZeroDivisionError, match="the probe broke"):
        compare_estimators(models, X, y, cv=CV, on_error="raise", n_jobs=n_jobs)


def test_fatal_failures_carry_their_causes():
    broken = {"broken": Probe(fails=True)}
    with pytest.raises(
        ValueError, match=r"(?s)reference 'broken' failed.*the probe broke"
    ):
        compare_estimators(classifiers() | broken, X, y, cv=CV, reference="broken")
    for other in (GaussianNB(), Probe(fails=True)):
        with pytest.raises(ValueError, match=r"(?s)Fewer than two.*the probe broke"):
            compare_estimators(broken | {"other": other}, X, y, cv=CV)


def test_a_split_that_is_undefined_for_all_is_dropped():
    one_class = (np.r_[ROWS[y == 1], ROWS[y == 0][40:]], ROWS[y == 0][:40])
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Only one class")
        with pytest.warns(Warning, match="1 of 5 splits") as caught:
            result = compare_estimators(
                classifiers(),
                X,
                y,
                cv=[one_class, *CV.split(X)],
                scoring=["roc_auc", "accuracy"],
            )
    assert [w.category for w in caught].count(ComparisonWarning) == 1
    assert (result.pairs[0].df, result.r_bar) == (3, pytest.approx(45 / 105))
    assert result.for_metric("accuracy").pairs[0].df == 4


def test_a_model_may_fail_on_one_metric_only():
    def needs_probabilities(model, X, y):
        return model.predict_proba(X)[:, 0].mean()

    models = classifiers() | {"ridge": RidgeClassifier()}
    scoring = {"accuracy": "accuracy", "sure": needs_probabilities}
    result = compare_estimators(models, X, y, cv=CV, scoring=scoring)
    assert "ridge" in result.names
    assert "n/a" in str(result)
    assert "On sure: 1 model of 3 failed" in result.to_markdown("metrics")
    with pytest.warns(ComparisonWarning, match="failed(?s:.*)'RidgeClassifier' object"):
        failures = result.for_metric("sure").failures
    assert failures["ridge"].startswith("AttributeError")


@pytest.mark.parametrize("n_rivals", [1, 2])
def test_a_metric_that_the_best_model_lacks_is_not_left_out_silently(n_rivals):
    rivals = {f"dummy {i}": DummyClassifier() for i in range(n_rivals)}
    models, scoring = (
        {"ridge": RidgeClassifier()} | rivals,
        ["accuracy", "neg_log_loss"],
    )
    result = compare_estimators(models, X, y, cv=CV, scoring=scoring)
    [note] = (note for note in result.notes if "no test on neg_log_loss" in note)
    assert "has no predict_proba" in note
    for report in (str(result), result.summary(), result.to_latex("metrics")):
        assert "There is no test on" in report


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"estimators": [GaussianNB()]}, "at least two"),
        ({"estimators": make_pipeline(StandardScaler(), GaussianNB())}, "two or more"),
        ({"estimators": [GaussianNB, GaussianNB()]}, "an instance"),
        ({"estimators": [("a", GaussianNB())] * 2}, "repeats the name 'a'"),
        ({"X": None}, "X must be"),
        ({"y": y[1:]}, "y must have one entry"),
        ({"groups": GROUPS[1:]}, "groups must have one entry"),
        ({"groups": [None, *GROUPS[1:]]}, "groups is missing at row 0"),
        ({"groups": GROUPS, "params": {"groups": ROWS}}, "differ"),
        ({"params": [1]}, "params must be a dict"),
        ({"cv": 3, "n_splits": 3}, "either cv"),
        ({"cv": 3, "test_size": 0.3}, "either cv"),
        ({"cv": 1}, "cv must be"),
        ({"cv": [(ROWS[9:], ROWS[:9])]}, "at least two splits"),
        ({"cv": [(ROWS, ROWS[:0])] * 2}, "is empty"),
        ({"cv": [(ROWS, ROWS + 1)] * 2}, "outside"),
        ({"n_splits": 1}, "n_splits"),
        ({"test_size": 1.0}, "test_size"),
        ({"test_size": 150}, "test_size"),
        ({"random_state": "seed"}, "random_state"),
        ({"scoring": "auc"}, "scoring"),
        ({"scoring": 3}, "scoring"),
        ({"reference": "nobody"}, "reference must be the name"),
        ({"alpha": 5}, "alpha"),
        ({"alternative": "greater"}, "Pass reference="),
        ({"adjust": "sidak"}, "adjust"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"on_error": "ignore"}, "on_error"),
        ({"cache_dir": True}, "cache_dir"),
        ({"progress": "no"}, "progress"),
    ],
)
def test_bad_input_is_refused_before_any_fit(arguments, message):
    defaults = {
        "estimators": {"probe": Probe(log="log"), **classifiers()},
        "X": X,
        "y": y,
    }
    with pytest.raises((ValueError, TypeError), match=message):
        compare_estimators(**defaults | arguments)
    assert not take_counts("log")


@pytest.mark.parametrize(("argument", "status"), [("--help", 0), ("scores.csv", 2)])
def test_an_argument_to_the_demonstration_gets_its_usage(argument, status, capsys):
    with pytest.raises(SystemExit) as stopped:
        main([argument])
    assert stopped.value.code == status
    assert "".join(capsys.readouterr()).startswith("usage: python -m foldwise")


@pytest.mark.slow
def test_the_demonstration(capsys):
    main([])
    assert "tree is worse" in " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize(
    "model",
    [
        GaussianNB(),
        make_pipeline(StandardScaler(), GaussianNB()),
        ms.GridSearchCV(GaussianNB(), {}),
    ],
)
def test_a_fitted_model_is_not_refitted_in_silence(model):
    models = {"trained": clone(model).fit(X, y), "fresh": model}
    with pytest.warns(
        ComparisonWarning, match=r"(?s)of 'trained' was not used.*compare_fitted"
    ):
        result = compare_estimators(models, X, y, cv=CV)
    assert "refitted" in result.summary()


def test_a_selector_scores_by_its_own_scoring():
    linear = LogisticRegression()
    with pytest.raises(ValueError, match="roc_auc for 'RFECV' and accuracy"):
        compare_estimators([RFECV(linear, scoring="roc_auc"), linear], X, y)
    assert compare_estimators([RFE(linear), linear], X, y, cv=CV).metric == "accuracy"


def test_one_score_method_that_follows_a_setting():
    rankers = [XGBRanker(eval_metric=metric) for metric in ("ndcg", "map")]
    with pytest.raises(ComparisonWarning, match="may measure different things"):
        compare_estimators(rankers, X, y)


def test_a_loss_that_is_maximised_is_obeyed_with_a_warning():
    models = {"good": Ridge(), "bad": Ridge(alpha=1e4)}
    with pytest.warns(
        ComparisonWarning, match="higher mean_squared_error counts as better"
    ):
        result = compare_estimators(
            models, X_reg, y_reg, scoring=make_scorer(mean_squared_error)
        )
    assert result.best == "bad"


def test_auc_on_few_positives_warns():
    with pytest.raises(ComparisonWarning, match="only 20 rows"):
        compare_estimators(
            classifiers(), X, ROWS < 20, scoring="roc_auc", method="corrected"
        )


def test_shuffled_dates_warn():
    dated = pd.DataFrame(X, index=pd.date_range("2020", periods=len(y)))
    with pytest.raises(ComparisonWarning, match="have dates"):
        compare_estimators(classifiers(), dated, y)
    assert compare_estimators(classifiers(), dated, y, cv=ms.KFold(3)).notes == ()


class NeverSplits(ms.LeaveOneOut):
    def split(self, X, y=None, groups=None):
        raise AssertionError("the splits were made")


@pytest.mark.parametrize(
    ("n_rows", "arguments", "error", "message"),
    [
        (100_000, {"cv": NeverSplits()}, ValueError, "limit is 50,000"),
        (
            1_000,
            {"cv": NeverSplits(), "method": "corrected"},
            ComparisonWarning,
            "leave-one-out",
        ),
        (1_000, {"cv": ms.LeavePOut(2)}, ValueError, "499,500 splits"),
        (1_000, {"n_splits": 10**9}, ValueError, "n_splits must be at most 50,000"),
        (1_000, {"cv": ms.ShuffleSplit(10**9)}, ValueError, "limit is 50,000"),
        (1_000_000, {"n_splits": 20_000}, ValueError, "limit is 10,000"),
        (9, {"cv": itertools.repeat(([0], [1]))}, ValueError, "limit is 50,000"),
    ],
)
def test_limits_and_cautions_come_before_the_splits(n_rows, arguments, error, message):
    rows = np.zeros((n_rows, 1))
    with pytest.raises(error, match=message):
        compare_estimators([Ridge(), Ridge()], rows, rows[:, 0], **arguments)


def test_features_per_model():
    features = {"bayes": pd.DataFrame(X[:, :2]), "tree": X}
    result = compare_estimators(classifiers(), PerModel(features), y, cv=CV)
    for name, model in classifiers().items():
        assert_array_equal(
            result.scores[name], ms.cross_val_score(model, features[name], y, cv=CV)
        )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": PerModel({"bayes": X})}, "no entry for 'tree'"),
        ({"X": PerModel({"bayes": X, "tree": X, "oak": X})}, "entry for 'oak'"),
        (
            {"X": PerModel({"bayes": X, "tree": X[1:]})},
            r"X\['tree'\] must have one entry",
        ),
        (
            {"X": PerModel({"bayes": pd.DataFrame(X), "tree": pd.DataFrame(X)[::-1]})},
            "labels",
        ),
        ({"params": PerModel({"oak": {}})}, "entry for 'oak'"),
        ({"params": {"sample_weight": PerModel({})}}, "PerModel of such dicts"),
        ({"method": "by row"}, "method must be"),
        ({"race": "yes"}, "race must be"),
        ({"margin": 0}, "margin must be"),
    ],
)
def test_bad_new_arguments(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        compare_estimators(**{"estimators": classifiers(), "X": X, "y": y} | arguments)


def test_the_summary_counts_the_groups_and_simplest_reads_the_times():
    models = {"slow": Probe(seconds=0.02), "quick": Probe(smoothing=1e-8)}
    result = compare_estimators(
        models, X, y, groups=GROUPS, n_splits=4, scoring="neg_log_loss"
    )
    assert "from 30 groups" in result.summary()
    assert result.simplest("fit_time", margin=0.1) == "quick"
