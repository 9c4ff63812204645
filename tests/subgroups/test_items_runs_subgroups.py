"""Item scores, training runs and subgroups, alone and together."""

import json
import pickle

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from foldwise import (
    Comparison,
    ComparisonWarning,
    Runs,
    compare_estimators,
    compare_fitted,
    compare_items,
    compare_predictions,
)

from optional import anova_oneway, mcnemar, multipletests, pd, pl
from support import NASTY_NAMES, X, y

rng = np.random.default_rng(0)
N = 600
GRADES = {name: rng.normal(mean, size=N) for name, mean in (("new", 0.2), ("old", 0))}
RIGHT = {name: (grades > -0.5).astype(int) for name, grades in GRADES.items()}
TRUTH, SITES, PEOPLE = (
    np.arange(N) % 2,
    rng.choice(["b", "a", "c"], N),
    np.arange(N) // 12,
)
LABELS = {name: np.where(right, TRUTH, 1 - TRUTH) for name, right in RIGHT.items()}
SCORES = {name: TRUTH + grades for name, grades in GRADES.items()}
LONG = pd.DataFrame(RIGHT).assign(item=range(N), site=SITES, person=PEOPLE)
LONG = LONG.melt(["item", "site", "person"], var_name="model", value_name="correct")


def numbers(result):
    (pair,) = result.pairs
    return pair.difference, pair.std_error, pair.df, pair.p_value


def test_items_get_the_paired_t_test_or_mcnemars():
    assert compare_items(GRADES).pairs[0].p_value == approx(
        stats.ttest_rel(*GRADES.values()).pvalue
    )
    expected = mcnemar(pd.crosstab(*RIGHT.values()), exact=False, correction=False)
    for table in (RIGHT, pd.DataFrame(RIGHT).astype(bool), LONG, pl.from_pandas(LONG)):
        assert compare_items(table).pairs[0].p_value == approx(expected.pvalue)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"groups": PEOPLE // 2},
        {"time": PEOPLE},
        {"sample_weight": PEOPLE},
        {"margin": 0.02, "by": SITES},
    ],
)
def test_items_equal_compare_predictions(options):
    expected = compare_predictions(LABELS, TRUTH, scoring="accuracy", **options)
    result = compare_items(RIGHT, **options)
    assert (result.method, numbers(result)) == (
        expected.method,
        approx(numbers(expected)),
    )


def test_columns_of_a_long_table_describe_the_items():
    expected = compare_items(RIGHT, groups=PEOPLE, by={"site": SITES})
    shuffled = LONG.sort_values("model").groupby("model").sample(frac=1, random_state=0)
    for table in (shuffled, pd.DataFrame(RIGHT).assign(site=SITES, person=PEOPLE)):
        result = compare_items(table, groups="person", by=["site"])
        assert numbers(result) == approx(numbers(expected))
        assert result.subgroups.varies == approx(expected.subgroups.varies)


def test_an_item_that_was_answered_twice_is_one_item():
    twice = pd.concat([LONG.assign(attempt=0), LONG.assign(attempt=1)])
    assert compare_items(twice).pairs == compare_items(RIGHT).pairs
    with pytest.raises(ValueError, match="'run': 'seed'"):
        compare_items(twice.rename(columns={"attempt": "seed"}))


def test_runs_follow_the_formula():
    a, b = (
        rng.normal(size=(4, N)) + rng.normal(size=(4, 1)) / 9,
        rng.normal(size=(3, N)),
    )

    def parts(E):
        k, rest = len(E), E - E.mean(axis=0) - E.mean(axis=1, keepdims=True) + E.mean()
        return E.mean(axis=1).var(ddof=1) / k, np.sum(rest**2) / (
            (k - 1) * (N - 1) * k * N
        )

    R, (M_a, B_a), (M_b, B_b) = (
        stats.sem(a.mean(axis=0) - b.mean(axis=0)) ** 2,
        parts(a),
        parts(b),
    )
    V = R + max(M_a - B_a, 0) + max(M_b - B_b, 0)
    df = V**2 / (R**2 / (N - 1) + M_a**2 / 3 + M_b**2 / 2)
    long = pd.concat(
        pd.DataFrame({"m": name, "r": f"{name}{run}", "i": range(N), "s": scores})
        for name, runs in (("a", a), ("b", b))
        for run, scores in enumerate(runs)
    )
    roles = {"model": "m", "run": "r", "item": "i", "score": "s"}
    for result in (
        compare_items({"a": Runs(a), "b": Runs(b)}),
        compare_items(long, columns=roles, greater_is_better=True),
    ):
        (pair,) = result.pairs
        assert (pair.difference, pair.std_error**2, pair.df) == approx(
            (a.mean() - b.mean(), V, df)
        )
        assert "3 to 4 training runs" in str(result)
        assert result.plan("a", "b").n_rows is None


@pytest.mark.parametrize("luck", [0, 0.1])
def test_bootstrapped_runs_agree_with_the_formula(luck):
    def own_mean(y_true, y_pred):  # A function of the user's has no formula.
        return np.mean(y_pred)

    draws = np.random.default_rng(1)
    cells = draws.normal(size=(2, 4, N)) + luck * draws.normal(size=(2, 4, 1))
    runs = {"a": Runs(cells[0]), "b": Runs(cells[1])}
    result = compare_predictions(
        runs, GRADES["new"], scoring=own_mean, greater_is_better=True
    )
    assert result.method == "bootstrap"
    (pair,), (exact,) = result.pairs, compare_items(runs).pairs
    assert pair.difference == approx(exact.difference)
    assert pair.std_error == approx(exact.std_error, rel=0.05)


def test_runs_of_fitted_models_beside_a_plain_one():
    trees = [
        DecisionTreeClassifier(max_features=1, random_state=s).fit(X[::2], y[::2])
        for s in range(3)
    ]
    bayes = GaussianNB().fit(X[::2], y[::2])
    result = compare_fitted(
        {"tree": Runs(trees), "bayes": bayes}, X, y, scoring=["accuracy", "roc_auc"]
    )
    predictions = {
        "tree": Runs([tree.predict(X) for tree in trees]),
        "bayes": Runs([bayes.predict(X)]),
    }
    assert result.pairs == compare_predictions(predictions, y, scoring="accuracy").pairs
    assert result.scores["tree"] == approx(
        np.mean([tree.score(X, y) for tree in trees])
    )
    with pytest.raises(TypeError, match="use compare_fitted"):
        compare_estimators({"tree": Runs(trees), "bayes": bayes}, X, y)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("predictions", "options"),
    [
        (LABELS, {"scoring": "accuracy", "margin": 0.1}),
        (SCORES, {"scoring": "roc_auc"}),
        (LABELS, {"scoring": "f1", "groups": PEOPLE}),
        (
            {"new": Runs(SCORES.values()), "old": TRUTH / 2},
            {"scoring": "r2", "time": PEOPLE},
        ),
    ],
)
def test_each_level_gets_the_test_of_the_whole(predictions, options):
    found = compare_predictions(predictions, TRUTH, by=SITES, **options).subgroups
    for row in found.rows:
        rows = row.level == SITES

        def some(value, rows=rows):
            if isinstance(value, Runs):
                return Runs(map(some, value.runs))
            return value[rows] if np.ndim(value) else value

        own = {key: some(value) for key, value in options.items()}
        own["alpha"] = 0.05 / max(sum(not each.significant for each in found.rows), 1)
        (pair,) = compare_predictions(
            {n: some(p) for n, p in predictions.items()}, TRUTH[rows], **own
        ).pairs
        assert (row.n, row.ci_low, row.p_value) == approx(
            (rows.sum(), pair.ci_low, pair.p_value)
        )
    holm = multipletests([row.p_value for row in found.rows], method="holm")[1]
    assert [row.p_adjusted for row in found.rows] == approx(holm)
    assert [row.level for row in found.rows] == ["a", "b", "c"]


def test_varies_is_welchs_test_or_with_shared_groups_the_paired_one():
    gains = GRADES["new"] - GRADES["old"]
    found = compare_items(GRADES, by={"is a": SITES == "a"}).subgroups
    welch = stats.ttest_ind(gains[SITES == "a"], gains[SITES != "a"], equal_var=False)
    assert found.varies == {"is a": approx(welch.pvalue)}
    shared = {"new": GRADES["new"] + 3 * np.cos(PEOPLE), "old": GRADES["old"]}
    by_person = gains.reshape(50, 6, 2).mean(axis=1)
    found = compare_items(shared, groups=PEOPLE, by=TRUTH).subgroups
    assert found.varies["by"] == approx(stats.ttest_rel(*by_person.T).pvalue)


def test_a_harm_in_one_level_is_reported():
    harmed = {
        "new": GRADES["new"] - (SITES == "c"),
        "old": GRADES["old"],
        "third": -GRADES["old"],
    }
    result = compare_items(
        harmed, by=pd.Series(SITES, name="site"), reference="old", metric="grade"
    )
    assert "new is worse than old in site=c" in str(result)
    assert "The difference from old varies with site for new" in result.summary()
    assert {(row.a, row.b) for row in result.subgroups.rows} == {
        ("new", "old"),
        ("third", "old"),
    }
    assert {row.b for row in result.with_options(reference=None).subgroups.rows} == {
        result.best
    }
    assert compare_items(harmed).subgroups is None


def test_levels_that_cannot_be_tested_say_why():
    by = np.where(
        np.arange(N) < 3, "tiny", np.where((np.arange(N) < 99) & TRUTH, "sick", "rest")
    )
    rows = compare_predictions(SCORES, TRUTH, scoring="roc_auc", by=by).subgroups.rows
    assert [(r.reason, r.p_value is None) for r in rows] == [
        (None, False),
        ("only one class", True),
        ("too few rows", True),
    ]


def test_a_level_within_one_group_is_not_tested():
    result = compare_items(GRADES, groups=PEOPLE, by=PEOPLE == 0)
    assert [row.reason for row in result.subgroups.rows] == [None, "too few groups"]


def test_subgroups_on_a_second_margin_keep_the_judged_metrics_best():
    noise = np.random.default_rng(2).normal(0, 0.05, (3, 2, N))
    means = {"a": (0.9, 0.5), "b": (0.7, 0.9), "c": (0.5, 0.7)}
    tables = {
        name: {"item": range(N), "f1": f1 + of_f1, "recall": recall + of_recall}
        for (name, (f1, recall)), (of_f1, of_recall) in zip(
            means.items(), noise, strict=True
        )
    }
    result = compare_items(
        tables, by=np.tile(SITES, 3), margin={"f1": 0.1, "recall": 0.1}
    )
    assert (result.best, result.for_metric("recall").best) == ("a", "b")
    assert (
        "On recall, for b and c, a loss of 0.1 or more to a is ruled out in every"
        in result.summary()
    )


def test_a_one_sided_test_that_finds_nothing_is_not_shown_in_any_subgroup():
    subgroups = compare_items(GRADES, by=SITES, alternative="less").subgroups
    assert str(subgroups).count("not shown") == 3
    assert [text.get_text() for text in subgroups.plot().texts] == ["not shown"] * 3


def test_a_large_level_with_one_positive_is_not_called_small():
    is_in_level = ~TRUTH & (np.arange(N) < 150)
    is_in_level[np.argmax(TRUTH)] = True
    result = compare_predictions(SCORES, TRUTH, scoring="roc_auc", by=is_in_level)
    row = result.subgroups.rows[1]
    assert (row.n, row.reason) == (
        is_in_level.sum(),
        "the metric rests on too few rows",
    )


def test_subgroups_of_a_bootstrapped_loss_with_crossing_groups():
    def loss(y_true, y_pred):
        return np.mean((y_true - y_pred) ** 2)

    options = {"y": TRUTH, "groups": PEOPLE, "by": SITES}
    exact = compare_predictions(
        SCORES, scoring="neg_mean_squared_error", **options
    ).as_loss()
    found = compare_predictions(
        SCORES, scoring=loss, greater_is_better=False, **options
    )
    assert found.subgroups.varies == approx(exact.subgroups.varies, rel=0.25)
    assert found.subgroups.rows[0].difference == approx(
        exact.subgroups.rows[0].difference
    )


@pytest.mark.filterwarnings("ignore:Glyph .* missing")
def test_results_are_stored_whole_and_levels_stay_text():
    by = {
        "<i>": np.take(NASTY_NAMES, np.arange(N) % 9),
        "n": np.minimum(np.arange(N) // 597, 1),
    }
    result = compare_items(
        {"a": Runs(GRADES.values()), "b": RIGHT["old"]}, by=by, margin=0.3
    )
    result.save("result.json")
    for copy in (Comparison.load("result.json"), pickle.loads(pickle.dumps(result))):
        assert (copy.subgroups, copy.pairs, str(copy)) == (
            result.subgroups,
            result.pairs,
            str(result),
        )
    found = pickle.loads(pickle.dumps(result.subgroups))
    assert len(pickle.dumps(result)) < 8 * N * 2
    assert "<b>x" not in found._repr_html_() + found.to_markdown() + found.to_latex()
    assert set(found.to_frame().level) == {*NASTY_NAMES, "0", "1"}
    figure = found.plot().figure
    figure.canvas.draw()
    assert len(figure.axes) == len(found.to_frame("varies")) == 2


def test_few_groups_point_to_by():
    with pytest.warns(ComparisonWarning, match="as by="):
        compare_items(GRADES, groups=SITES)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Runs([]), "Runs is empty"),
        (lambda: compare_items(GRADES, by=SITES[1:]), "by must have one entry"),
        (
            lambda: compare_items(GRADES, by={"site": [None, *SITES[1:]]}),
            r"by\['site'\] is missing",
        ),
        (
            lambda: compare_items(GRADES, by=np.r_[np.nan, TRUTH[1:]]),
            "by is missing at row 0",
        ),
        (
            lambda: compare_items(GRADES, by={"a": range(N), "b": range(N)}),
            "limit for 2 models is 1,000",
        ),
        (
            lambda: compare_items(pd.DataFrame(GRADES), by=pd.Series(SITES)[::-1]),
            "pandas labels",
        ),
        (lambda: compare_items(GRADES, groups="site"), "groups names 'site'"),
        (lambda: compare_items(LONG[3:]), "3 items of 600 from 'new'.*dropna"),
        (lambda: compare_items(LONG, groups=LONG.model), "the same in all the rows"),
        (
            lambda: compare_items({"a": Runs([TRUTH, TRUTH[1:]]), "b": TRUTH}),
            "unequal length",
        ),
        (lambda: compare_items(GRADES, groups=PEOPLE, time=PEOPLE), "not both"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.fixture
def passes():
    rng = np.random.default_rng(0)
    return pd.DataFrame({"a": rng.integers(0, 2, 200), "b": rng.integers(0, 2, 200)})


@pytest.mark.parametrize("name", ["task_id", "sample_id", "problem", "idx", "uid"])
@pytest.mark.parametrize("is_long", [False, True])
def test_repeated_samples_of_an_item_are_one_item(passes, name, is_long):
    table = pd.concat([passes.assign(**{name: range(200)})] * 5, ignore_index=True)
    table = table.melt(name, var_name="model") if is_long else table
    assert compare_items(table).pair("a", "b") == compare_items(passes).pair("a", "b")


def test_rows_that_may_be_merged_or_split_wrongly_get_a_caution(passes):
    with pytest.warns(ComparisonWarning, match="although the index repeats"):
        compare_items(pd.concat([passes] * 5))
    long = passes.assign(question=range(200)).melt("question", var_name="model")
    with pytest.raises(ValueError, match="which the column 'prompt' tells apart"):
        compare_items(
            pd.concat([long.assign(prompt=p) for p in "xyz"], ignore_index=True)
        )


def test_a_column_of_groups_does_not_merge_its_items(passes):
    documents = np.arange(200) ** 2 // 1000
    found = compare_items(passes.assign(doc_id=documents), groups="doc_id")
    assert found.pair("a", "b").difference == pytest.approx(
        (passes.a - passes.b).mean()
    )
    runs = {"a": Runs([passes.a, passes.b]), "b": passes.b, "doc_id": documents}
    assert compare_items(runs, groups="doc_id").names == ("a", "b")


@pytest.mark.parametrize("kind", [list, pd.Categorical])
def test_a_level_in_which_the_models_agree_has_no_difference(kind):
    a = np.r_[np.ones(50), np.linspace(0, 1, 50)]
    found = compare_items({"a": a, "b": np.ones(100)}, by=kind(["a"] * 50 + ["b"] * 50))
    row = found.subgroups.rows[0]
    assert (row.difference, row.p_value, row.score_a, row.score_b) == (0, 1, 1, 1)
    assert row.ci_low < 0 < row.ci_high


def test_runs_against_one_model_say_that_it_is_one_fitted_model():
    result = compare_items({"new": Runs(list(GRADES.values())), "old": GRADES["old"]})
    first = " ".join(str(result).split("\n\n")[0].split())
    assert "compared with the one fitted model old" in first
    assert 'compared with the one fitted model "old"' in result.summary()
    assert "about these methods" not in result.summary()


def test_the_order_of_two_models_does_not_decide_the_first_line():
    orders = GRADES, dict(reversed(GRADES.items()))
    first, second = (str(compare_items(scores, margin=0.1)) for scores in orders)
    assert first == second


def test_the_order_of_the_models_does_not_move_max_t():
    scores = dict(enumerate(np.random.default_rng(0).normal(size=(5, 80))))
    first, second = (
        compare_items(models, adjust="max-t")
        for models in (scores, dict(reversed(scores.items())))
    )
    assert [second.pair(p.a, p.b).p_adjusted for p in first.pairs] == approx(
        [pair.p_adjusted for pair in first.pairs], abs=1e-9
    )


def test_varies_is_brown_and_forsythes_test():
    gains, spreads = GRADES["new"] - GRADES["old"], 1 + (SITES == "a")
    result = compare_items({"new": gains * spreads, "old": 0 * gains}, by=SITES)
    expected = anova_oneway(gains * spreads, SITES, use_var="bf").pvalue
    assert result.subgroups.varies["by"] == approx(expected)


def test_too_many_levels_for_the_models_are_refused():
    scores = dict(enumerate(np.random.default_rng(0).normal(size=(10, N))))
    with pytest.raises(ValueError, match="the limit for 10 models is 250"):
        compare_items(scores, by=np.arange(N) % 251)


@pytest.mark.parametrize(
    "damage",
    [
        lambda variable: variable["levels"].clear(),
        lambda variable: variable["levels"][0].update(rows=None),
        lambda variable: variable["levels"][0].update(scores=[None, 1]),
        lambda variable: variable["levels"][0].update(n_rows=0),
        lambda variable: variable["levels"][0]["rows"].update(df=[]),
        lambda variable: variable.update(p_varies=[[None, 2], [2, None]]),
    ],
)
def test_damaged_subgroups_are_refused_on_loading(damage, tmp_path):
    compare_items(GRADES, by=SITES).save(path := tmp_path / "result.json")
    document = json.loads(path.read_text())
    damage(document["metrics"][0]["subgroups"][0])
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match="is damaged"):
        Comparison.load(path)
