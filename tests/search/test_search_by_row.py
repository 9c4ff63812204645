"""A finished search gets the by-row test from a few refits, alone or with others."""

import numpy as np
import pytest
from pytest import approx
from sklearn import model_selection as ms
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, make_regression
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from foldwise import Comparison, RaceSearchCV, compare_estimators, compare_search

from optional import assert_frame_equal, pd
from reference import Reference, Rows, reference_test
from support import CV, GROUPS, WEIGHTS, Probe, X, compared, take_counts, y

X_LARGE, Y_LARGE = make_regression(2000, 5, noise=50, random_state=0)
MAE = "neg_mean_absolute_error"
SMOOTHING = {"smoothing": [1e-9, 1, 30]}


def flat(result):
    return " ".join(str(result).split())


class Counted(Ridge):
    n_fits = 0

    def fit(self, X, y):
        Counted.n_fits += 1
        return super().fit(X, y)


def test_one_fold_is_refitted_and_stands_for_all_the_rows():
    search = ms.GridSearchCV(Counted(), {"alpha": [1, 300, 3000]}, scoring=MAE)
    search.fit(X_LARGE, Y_LARGE)
    Counted.n_fits = 0
    plain = compare_search(search, X_LARGE, Y_LARGE)
    assert Counted.n_fits == 0
    result = compare_search(search, X_LARGE, Y_LARGE, method="by-row")
    assert (Counted.n_fits, result.method) == (3, "by-row")
    assert [m.mean for m in result.ranking] == [m.mean for m in plain.ranking]

    first, second = (
        np.abs(Ridge(a).fit(X_LARGE[400:], Y_LARGE[400:]).predict(X_LARGE) - Y_LARGE)[
            :400
        ]
        for a in (1, 300)
    )
    v0, of_one_split = (
        np.var(first - second, ddof=1) / 2000,
        np.var(first - second) / 400,
    )
    between = np.var(result.scores["alpha=1"] - result.scores["alpha=300"], ddof=1)
    pair = result.pair("alpha=1", "alpha=300")
    assert pair.std_error**2 == approx(max(2 * v0, v0 + (between - of_one_split) / 4))
    assert pair.df == 399
    result.save("search.json")
    assert str(Comparison.load("search.json")) == str(result)


def test_the_terms_at_the_null_are_scaled_to_all_the_rows():
    y = np.random.default_rng(0).lognormal(0, 1.3, 10_000)
    X, constants = np.zeros((len(y), 1)), {"constant": [1.2, 1.6]}
    model, scoring = DummyRegressor(strategy="constant"), "neg_mean_squared_error"
    search = ms.GridSearchCV(model, constants, scoring=scoring).fit(X, y)
    (pair,) = compare_search(search, X, y, method="by-row").pairs
    gains = (y[:2000] - 1.6) ** 2 - (y[:2000] - 1.2) ** 2
    ones = np.ones(2000)
    fold = reference_test(
        Rows(np.array([gains, 0 * ones]), ones, ones, np.arange(2000), False)
    )
    assert (pair.df, fold.jump > 0) == (1999, True)
    expected = Reference(
        pair.difference, pair.std_error**2, 1999, fold.slope / 5, fold.jump / 5
    )
    assert [pair.ci_low, pair.ci_high] == approx(expected.interval(), rel=1e-5)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::foldwise.ComparisonWarning")
@pytest.mark.parametrize("scoring", [None, ["roc_auc", "matthews_corrcoef"]])
@pytest.mark.parametrize(("cv", "groups"), [(CV, None), (ms.GroupKFold(3), GROUPS)])
def test_other_splitters_and_few_units_are_refitted_whole(cv, groups, scoring):
    search = ms.GridSearchCV(Probe(), SMOOTHING, cv=cv, scoring=scoring, refit=False)
    search.fit(X, y, groups=groups)
    found = compare_search(search, X, y, groups=groups, method="by-row", n_jobs=2)
    models = dict(
        zip(
            found.names,
            (Probe(smoothing=s) for s in SMOOTHING["smoothing"]),
            strict=True,
        )
    )
    expected = compare_estimators(
        models, X, y, groups=groups, cv=cv, scoring=scoring, method="by-row"
    )
    assert_frame_equal(found.to_frame("pairs"), expected.to_frame("pairs"))


def test_weights_are_passed_as_params():
    grid = {"var_smoothing": [1e-9, 3]}
    search = ms.GridSearchCV(GaussianNB(), grid, scoring="neg_brier_score")
    search.fit(X, y, sample_weight=WEIGHTS)
    assert (
        compare_search(
            search, X, y, method="by-row", params={"sample_weight": WEIGHTS}
        ).method
        == "by-row"
    )
    with pytest.raises(ValueError, match="not the search's"):
        compare_search(search, X, y, method="by-row")


@pytest.mark.parametrize("seed", [0, None])
def test_other_rows_are_refused(seed):
    search = ms.GridSearchCV(Ridge(random_state=seed), {"alpha": [1, 300]})
    search.fit(X_LARGE, Y_LARGE)
    with pytest.raises(ValueError, match="rows in the same order"):
        compare_search(search, X_LARGE[::-1], Y_LARGE[::-1], method="by-row")


def test_random_models_are_accepted_with_a_note():
    search = ms.GridSearchCV(ExtraTreesRegressor(2), {"max_depth": [2, 6]}, scoring=MAE)
    result = compare_search(
        search.fit(X_LARGE, Y_LARGE), X_LARGE, Y_LARGE, method="by-row"
    )
    assert "as models without a seed do" in " ".join(result.notes)


@pytest.mark.filterwarnings("ignore")
def test_a_failed_candidate_is_not_refitted():
    grid = {"fails": [None, True], **SMOOTHING}
    search = ms.GridSearchCV(Probe(log="log"), grid, cv=CV).fit(X, y)
    take_counts("log")
    result = compare_search(search, X, y, method="by-row")
    assert (len(result.failures), take_counts("log")["fit"]) == (3, 12)


def test_what_cannot_be_refitted_is_refused_before_any_fit():
    def fitted(kind=ms.GridSearchCV, **options):
        return kind(Probe(log="log"), SMOOTHING, **options).fit(X, y)

    cases = [
        (fitted(), (), "Pass the X and y"),
        (fitted().cv_results_, (X, y), "Pass the fitted search"),
        (fitted(cv=ms.KFold(shuffle=True)), (X, y), "integer random_state"),
        (fitted(ms.HalvingGridSearchCV), (X, y), "subsets of the rows"),
    ]
    take_counts("log")
    for search, data, remedy in cases:
        with pytest.raises(ValueError, match=remedy):
            compare_search(search, *data, method="by-row")
    assert not take_counts("log")


def families(**second):
    linear = ms.GridSearchCV(Ridge(), {"alpha": [1, 30, 3000]}, scoring=MAE)
    tree = ms.GridSearchCV(
        DecisionTreeRegressor(random_state=0), {"max_depth": [2]}, scoring=MAE
    )
    searches = {"linear": linear, "tree": tree.set_params(**second)}
    return {name: search.fit(X_LARGE, Y_LARGE) for name, search in searches.items()}


@pytest.mark.parametrize("method", ["auto", "by-row"])
def test_several_searches_are_read_as_one_search_over_both(method):
    result = compare_search(families(), X_LARGE, Y_LARGE, method=method)
    grids = [
        {"m": [Ridge()], "m__alpha": [1, 30, 3000]},
        {"m": [DecisionTreeRegressor(max_depth=2, random_state=0)]},
    ]
    one = ms.GridSearchCV(Pipeline([("m", Ridge())]), grids, scoring=MAE)
    expected = compare_search(
        one.fit(X_LARGE, Y_LARGE), X_LARGE, Y_LARGE, method=method
    )
    assert [p.p_value for p in result.pairs] == [p.p_value for p in expected.pairs]
    assert result.names[-1] == "search=tree, max_depth=2"
    for text in (flat(result), result.summary()):
        assert 'The search "tree" is worse, with no contender.' in text


@pytest.mark.parametrize(
    ("second", "remedy"),
    [
        ({"cv": 4}, "Search again with the same cv"),
        ({"cv": ms.KFold(shuffle=True, random_state=0)}, "used different splits"),
        ({"cv": ms.KFold(shuffle=True)}, "integer random_state"),
        ({"scoring": None}, "search again with the same scoring"),
    ],
)
def test_searches_that_are_not_paired_are_refused(second, remedy):
    with pytest.raises(ValueError, match=remedy):
        compare_search(families(**second), X_LARGE, Y_LARGE)


def test_several_races_are_refitted_on_the_splits_that_they_had():
    races = {
        name: RaceSearchCV(search.estimator, search.param_grid, scoring=MAE, n_splits=6)
        for name, search in families().items()
    }
    races = {name: race.fit(X_LARGE, Y_LARGE) for name, race in races.items()}
    result = compare_search(races, X_LARGE, Y_LARGE, method="by-row")
    alone = races["linear"].comparison_
    assert (
        result.stopped
        == {f"search=linear, {n}": m for n, m in alone.stopped.items()}
        != {}
    )
    assert result.pairs[1].p_value == approx(alone.pairs[1].p_value)
    assert compare_search({"only": races["linear"]}).pairs == alone.pairs


def test_a_race_by_row_shows_a_poor_candidate_to_be_worse_after_two_splits():
    grid = {"alpha": [1, 3, 3000, 30000]}
    result = RaceSearchCV(Ridge(), grid).fit(X_LARGE, Y_LARGE).comparison_
    assert (result.method, result.stopped["alpha=3000"]) == ("by-row", 2)
    assert "alpha=3000" not in result.contenders
    row = next(line for line in str(result).splitlines() if line.startswith(" 3000"))
    assert " to " in row and row.endswith("worse")
    slow = RaceSearchCV(Ridge(), grid, scoring="neg_max_error", n_splits=6).fit(
        X_LARGE, Y_LARGE
    )
    assert slow.comparison_.method == "corrected"
    assert min(slow.cv_results_["n_splits_run"]) >= 3


def test_a_family_is_judged_by_its_contenders():
    X, y = load_breast_cancer(return_X_y=True)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    grids = [
        {"m": [SVC()], "m__C": np.logspace(-3, 1, 5)},
        {"m": [DecisionTreeClassifier(random_state=0)], "m__max_depth": [2, 4]},
    ]
    search = ms.GridSearchCV(Pipeline([("m", SVC())]), grids, cv=clone(CV, safe=False))
    result = compare_search(search.fit(X, y), X, y)
    assert result.best.startswith("m=SVC")
    assert "on average" not in (flat(result) + result.summary()).lower()


def saved(grid, mean_of, n_splits=30):
    params, rng = list(ms.ParameterGrid(grid)), np.random.default_rng(0)
    means = np.array([mean_of(**own) for own in params])
    noise = rng.normal(0, 0.002, (n_splits, len(params)))
    return {"params": params} | {
        f"split{i}_test_score": means + row for i, row in enumerate(noise)
    }


def test_the_printout_leads_with_what_the_contenders_share():
    grid = {"rate": [0.01, 0.1, 0.3, 1], "kind": ["a", "b", "c"], "idle": [1, 2]}
    results = saved(
        grid, lambda rate, kind, idle: 0.8 - 0.1 * (rate < 0.1 or kind == "c")
    )
    assert flat(compare_search(results, n_train=80, n_test=20)).startswith(
        "Take the first candidate below, the best of 24. 11 others are too close to "
        "call. It beats the other 12. All contenders have kind=a or b and "
        "rate of 0.1 or more, and their means are within 0.00"
    )


def test_no_report_says_that_nothing_matters_when_only_a_product_does():
    results = saved({"a": [-1, 1], "b": [-1, 1]}, lambda a, b: 0.8 + 0.04 * a * b)
    result = compare_search(results, n_train=80, n_test=20)
    assert len(result.contenders) == 2
    assert "matter" not in flat(result) + result.summary() + flat(result.effects())


def test_five_folds_say_what_to_call_and_a_margin_says_what_simplest_asks():
    results = saved({"a": [1, 2, 3]}, lambda a: 0.8, n_splits=5)
    result = compare_search(results, n_train=80, n_test=20)
    assert 'rule out 0 of 3 candidates. compare_search with method="by-row"' in flat(
        result
    )
    assert "simplest() bounds each loss alone" in flat(result.with_options(margin=0.01))


def test_the_intervals_of_effects_agree_with_their_verdicts():
    grid = {"a": list(range(6)), "b": list(range(5))}
    found = compare_search(
        saved(grid, lambda a, b: a / 1500), n_train=80, n_test=20
    ).effects()
    assert {row.p_value < 0.05 <= row.p_adjusted for row in found.rows} == {True, False}
    assert all(row.significant == (row.ci_high < 0) for row in found.rows)


def test_parameters_and_metrics_give_way_to_the_numbers():
    names = "learning_rate", "min_child_samples", "colsample_bytree", "num_leaves"
    results = saved(dict.fromkeys(names, (1, 2)), lambda **_: 0.8)
    results = {key.replace("score", "roc_auc"): own for key, own in results.items()}
    lines = str(compare_search(results, n_train=80, n_test=20)).splitlines()
    assert (
        sum(len(line.split()) == 4 + 1 + 3 for line in lines if "could be" in line) == 4
    )
    assert "Not shown: the intervals." in " ".join(lines)

    rng = np.random.default_rng(0)
    metrics = [
        "accuracy",
        "balanced_accuracy",
        "average_precision",
        "neg_log_loss",
        "f1",
    ]
    scores = {
        name: {f"test_{metric}": rng.random(10) for metric in metrics}
        for name in ("LogisticRegression", "RandomForest")
    }
    lines = str(compared(scores)).splitlines()
    assert max(map(len, lines)) <= 79 and "balanced_accuracy:" in lines
    assert any(line.split()[-2:] == ["p", "verdict"] for line in lines)


def test_the_direction_of_saved_results():
    results = saved({"k": [10, 20, 30]}, lambda k: 1 + k / 100)
    ranks = {"rank_test_rmse": [1, 2, 3]}
    rmse = {key.replace("score", "rmse"): own for key, own in results.items()}
    sizes = {"n_train": 80, "n_test": 20}
    for given, direction in [
        (rmse | ranks, None),
        (rmse, None),
        (results | {"rank_test_score": [1, 2, 3]}, None),
        (results, False),
    ]:
        assert (
            compare_search(given, greater_is_better=direction, **sizes).best == "k=10"
        )
    assert compare_search(results, **sizes).best == "k=30"
    drop = {key.replace("score", "accuracy_drop"): own for key, own in results.items()}
    with pytest.raises(ValueError, match="Pass greater_is_better"):
        compare_search(drop, **sizes)
    with pytest.raises(ValueError, match="contradicts its name"):
        compare_search(rmse | {"rank_test_rmse": [3, 2, 1]}, **sizes)
    with pytest.raises(ValueError, match="pass greater_is_better=False"):
        compare_search(rmse | ranks, greater_is_better=True, **sizes)


@pytest.mark.filterwarnings("ignore")
def test_optuna():
    optuna = pytest.importorskip("optuna_integration")
    from optuna.distributions import FloatDistribution

    space = {"alpha": FloatDistribution(1, 1e4, log=True)}
    search = optuna.OptunaSearchCV(Ridge(), space, n_trials=5, random_state=0)
    result = compare_search(search.fit(X_LARGE, Y_LARGE), X_LARGE, Y_LARGE)
    assert result.ranking[0].candidate_params == search.best_params_
    assert result.ranking[0].mean == approx(search.best_score_)
    assert compare_search(search, X_LARGE, Y_LARGE, method="by-row").best == result.best

    trials = search.trials_dataframe()
    trials.loc[[1, 3], "state"] = ["PRUNED", "FAIL"]
    trials.to_csv("trials.csv")
    found = compare_search(pd.read_csv("trials.csv"), n_train=1600, n_test=400)
    assert (found.names, found.failures) == (result.names[::2], {})
    with pytest.raises(ValueError, match="compare_search"):
        compared(trials)
    with pytest.raises(ValueError, match="integer random_state"):
        compare_search(search.set_params(cv=ms.KFold(shuffle=True)), X_LARGE, Y_LARGE)


@pytest.mark.filterwarnings("ignore::foldwise.ComparisonWarning")
def test_wrong_data_are_found_in_one_of_several_searches_and_for_random_models():
    searches = families()
    searches["tree"].set_params(estimator=Ridge(), param_grid={"alpha": [9]})
    searches["tree"].fit(X_LARGE / 9, Y_LARGE)
    for method in ("auto", "by-row"):
        with pytest.raises(ValueError, match="'search=tree, alpha=9' scores"):
            compare_search(searches, X_LARGE, Y_LARGE, method=method)
    search = ms.GridSearchCV(ExtraTreesRegressor(2), {"max_depth": [5, 6]}, scoring=MAE)
    with pytest.raises(ValueError, match="not the search's"):
        compare_search(
            search.fit(X_LARGE, Y_LARGE), X_LARGE, Y_LARGE[::-1], method="by-row"
        )


def test_two_functions_of_one_name_are_different_metrics():
    searches = {
        str(sign): ms.GridSearchCV(
            Probe(),
            SMOOTHING,
            scoring=make_scorer(lambda a, b, s=sign: s * np.mean(a == b)),
        ).fit(X, y)
        for sign in (1, -1)
    }
    with pytest.raises(ValueError, match="the same scoring"):
        compare_search(searches, X, y)
