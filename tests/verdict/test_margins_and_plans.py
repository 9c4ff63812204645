"""Non-inferiority, equivalence, planning, and losses."""

import warnings

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from sklearn.linear_model import Ridge
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.model_selection import TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB

from foldwise import (
    Comparison,
    ComparisonWarning,
    compare_estimators,
    compare_fitted,
    compare_items,
    compare_predictions,
    compare_scores,
)

from optional import TTestPower, multipletests, ttost_paired
from support import (
    Probe,
    X,
    X_reg,
    classifiers,
    compared,
    random_scores,
    take_counts,
    y,
    y_reg,
)

SCORES = random_scores({"a": 0.80, "b": 0.803, "c": 0.77, "d": 0.86})


def two_one_sided_tests(a, b, margin):
    """Statsmodels' tests, on differences whose spread is inflated by the correction."""
    d = SCORES[a] - SCORES[b]
    inflated = d.mean() + (d - d.mean()) * np.sqrt(1 + 30 * 0.25)
    both, (_, above, _), (_, below, _) = ttost_paired(inflated, 0 * d, -margin, margin)
    return above, below, both


@pytest.mark.slow
@pytest.mark.parametrize("is_greater", [True, False])
def test_margins_against_statsmodels(is_greater):
    result = compared(SCORES, reference="a", margin=0.025, greater_is_better=is_greater)
    raw = np.array([two_one_sided_tests(name, "a", 0.025) for name in "bcd"]).T
    above, below, both = (multipletests(p, method="holm")[1] for p in raw)
    assert [p.p_noninferior for p in result.pairs] == approx(
        above if is_greater else below
    )
    assert [result.pair("a", n).p_noninferior for n in "bcd"] == approx(
        below if is_greater else above
    )
    assert [p.p_equivalent for p in result.pairs] == approx(both)


def test_only_a_margin_lets_a_report_call_models_the_same():
    plain = compared(SCORES, reference="a")
    assert plain.pairs[0].p_equivalent is plain.pairs[0].p_noninferior is None
    assert "equivalent" not in str(plain) + plain.summary() + plain.to_latex("pairs")
    result = plain.with_options(margin=0.025)
    for claim in (
        '"b" is practically equivalent to "a"',
        '"d" is non-inferior to "a"',
        '"c" is not shown to be within a margin of 0.025',
    ):
        assert claim in result.summary()
    assert "may still exist" not in result.summary()
    assert "| equivalent |" in result.to_markdown()
    assert "equivalent" in [text.get_text() for text in result.plot().texts]


def test_a_clear_loss_and_too_little_data_read_differently():
    result = compared(SCORES, reference="a", margin=0.01, greater_is_better=True)
    assert [p.margin_verdict for p in result.pairs] == [
        "inconclusive",
        "inferior",
        "non-inferior",
    ]
    assert [result.pair("a", name).margin_verdict for name in "cd"] == [
        "non-inferior",
        "inferior",
    ]
    flipped = compared(
        {n: -s for n, s in SCORES.items()},
        reference="a",
        margin=0.01,
        greater_is_better=False,
    )
    assert [p.margin_verdict for p in flipped.pairs] == [
        p.margin_verdict for p in result.pairs
    ]
    assert result.assert_noninferior("d") is None
    for name, reason in (("b", "inconclusive"), ("c", "it is inferior")):
        with pytest.raises(AssertionError, match=f"(?s){reason}.*90% interval"):
            result.assert_noninferior(name)
    for options in ({"margin": None}, {"reference": None}):
        with pytest.raises(ValueError, match="needs a reference and a margin"):
            result.with_options(**options).assert_noninferior("d")


@pytest.mark.parametrize("reference", [None, "a"])
@pytest.mark.parametrize("margin", np.linspace(0.005, 0.09, 12))
def test_the_printed_interval_agrees_with_the_claim(reference, margin):
    table = compared(SCORES, reference=reference, margin=margin).to_frame("metrics")
    table = table[table.p_adjusted.notna()]
    passes = table.verdict.isin(["equivalent", "non-inferior"])
    assert list(table.ci_low > -margin) == list(passes)
    assert list(table.ci_high < -margin) == list(table.verdict == "inferior")


def test_a_margin_for_each_metric():
    models, scoring = (
        {"new": Ridge(3), "old": Ridge()},
        ["r2", "neg_max_error", "neg_mean_absolute_error"],
    )
    options = {"scoring": scoring, "reference": "old", "n_splits": 10}
    result = compare_estimators(
        models, X_reg, y_reg, margin={"r2": 0.1, "neg_max_error": 0.1}, **options
    )
    assert [result.for_metric(metric).margin for metric in scoring] == [0.1, 0.1, None]
    assert (
        result.as_loss().for_metric("max_error").with_options(alpha=0.1).margin == 0.1
    )
    assert str(result).startswith("new is not shown to be non-inferior to old")
    with pytest.raises(AssertionError, match="on neg_max_error"):
        result.for_metric(scoring[2]).assert_noninferior("new")
    assert "On neg_max_error" in result.summary()
    result.save("gate.json")
    assert str(result.load("gate.json")) == str(result)
    with pytest.raises(ValueError, match="margin has an entry for 'f1'"):
        compare_estimators(
            {"a": Probe(log="log"), "b": Probe()}, X, y, margin={"f1": 0.1}
        )
    assert not take_counts("log")


def test_the_rows_for_non_inferiority_match_statsmodels():
    errors = dict(
        zip("ab", np.random.default_rng(0).normal(size=(2, 400)), strict=True)
    )
    result = compare_predictions(
        errors, np.zeros(400), scoring="neg_mean_absolute_error", margin=0.05
    )
    spread = np.std(np.abs(errors["a"]) - np.abs(errors["b"]), ddof=1)
    for truth in (0, -0.02):
        effect = (0.05 + truth) / spread
        expected = TTestPower().solve_power(
            effect, alpha=0.05, power=0.8, alternative="larger"
        )
        assert result.plan("a", "b", difference=truth).n_rows_noninferior == approx(
            expected, rel=0.01
        )
    assert result.plan("a", "b", difference=-0.05).n_rows_noninferior is None
    assert result.with_options(margin=None).plan("a", "b").n_rows_noninferior is None


def test_the_contenders_have_their_own_margin_tests():
    frame = compared(SCORES, margin=0.07).to_frame().set_index("name")
    assert frame.loc["b", "p_equivalent"] == approx(
        3 * two_one_sided_tests("b", "d", 0.07)[2]
    )


def test_equivalence_without_variance_is_doubted():
    with pytest.warns(ComparisonWarning, match="same scores throughout"):
        compared({"a": [0.5, 0.7], "b": [0.5, 0.7]}, margin=0.01)


def test_a_plan_by_hand():
    result = compared({name: SCORES[name] for name in "ab"})
    s = (SCORES["a"] - SCORES["b"]).std(ddof=1)
    detectable = (
        (stats.t.ppf(0.975, 29) + stats.t.ppf(0.9, 29)) * s * np.sqrt(1 / 30 + 0.25)
    )
    plan = result.plan("a", "b", difference=detectable / 2.999, power=0.9)
    assert (plan.detectable, plan.n_rows) == (approx(detectable), 900)
    assert plan.detectable_with_more_splits == approx((1.959964 + 1.281552) * s * 0.5)
    assert "would" not in result.summary() + str(result)
    assert compare_scores(SCORES, n_train=0.8, n_test=0.2).plan("a", "b").n_rows is None


def test_a_plan_for_one_test_set_matches_statsmodels():
    errors = np.random.default_rng(0).normal(size=(2, 400))
    result = compare_predictions(
        dict(zip("ab", errors, strict=True)),
        np.zeros(400),
        scoring="neg_mean_absolute_error",
    )
    spread = np.diff(np.abs(errors), axis=0).std(ddof=1)
    expected = TTestPower().solve_power(0.05 / spread, alpha=0.05, power=0.8)
    assert result.plan("a", "b", difference=0.05).n_rows == approx(expected, rel=0.01)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"power": 80}, "power"),
        ({"difference": 0}, "difference"),
        ({"b": "a"}, "no variance"),
    ],
)
def test_plans_that_make_no_sense(arguments, message):
    with pytest.raises(ValueError, match=message):
        compared(SCORES).plan(**{"a": "a", "b": "b"} | arguments)


def test_as_loss():
    cost = make_scorer(
        lambda y, guess: np.mean(np.abs(y - guess)) - 50, greater_is_better=False
    )
    scoring = {"neg_RMSE": "neg_root_mean_squared_error", "cost": cost, "r2": "r2"}
    models = {"good": Ridge(), "bad": Ridge(alpha=300)}
    options = {
        "reference": "bad",
        "alternative": "greater",
        "margin": 1,
        "method": "by-row",
    }
    result = compare_estimators(
        models, X_reg, y_reg, scoring=scoring, n_splits=10, **options
    )
    loss = result.as_loss()
    assert (loss.metrics, loss.alternative) == (("RMSE", "cost", "r2"), "less")
    assert [loss.for_metric(m).greater_is_better for m in loss.metrics] == [
        False,
        False,
        True,
    ]
    assert loss.interval("good").ci_high == -result.interval("good").ci_low
    (before,), (after,) = result.pairs, loss.pairs
    assert (after.p_value, after.p_noninferior, after.winner) == (
        before.p_value,
        before.p_noninferior,
        "good",
    )
    assert "RMSE (lower is better)" in loss.summary()
    assert "as_loss()" not in str(result.for_metric("neg_RMSE"))
    assert loss.as_loss().pairs == loss.pairs
    assert loss.for_metric("r2").margin is None
    with pytest.raises(ValueError, match="not a negated loss"):
        compared(
            {name: -values for name, values in SCORES.items()}, metric="r2"
        ).as_loss()


@pytest.mark.parametrize(
    "name",
    ["tuned on neg_cost here", "Bo's neg_cost model", """the kids' "big" neg_cost"""],
)
@pytest.mark.filterwarnings("ignore::foldwise.ComparisonWarning")
def test_as_loss_renames_the_metric_in_notes_and_never_a_model(name, tmp_path):
    def cost(y_true, y_pred):  # Its weights follow the order of the rows.
        return np.average((y_true - y_pred) ** 2, weights=np.arange(len(y_true)) + 1)

    truth, noise = np.random.default_rng(0).normal(size=(2, 100))
    guesses = {name: truth + noise, "wild": truth + noise + 30 * (np.arange(100) > 97)}
    scoring = make_scorer(cost, greater_is_better=False)
    result = compare_predictions(guesses, truth, scoring=scoring)
    result.save(tmp_path / "result.json")
    for each in (result, result.load(tmp_path / "result.json")):
        order, skew = each.as_loss().notes
        assert order.startswith("cost changes with the order of the rows")
        assert f"difference in cost between {name!r} and 'wild'" in skew


@pytest.mark.filterwarnings("ignore::foldwise.ComparisonWarning")
def test_a_note_names_its_metric_even_if_a_model_is_named_after_it():
    scores = {
        "best f1 so far": {"test_r2": [0.5, 0.7, 0.6], "test_f1": [0.75, 0.5, 0.25]},
        "old": {"test_r2": [0.4, 0.5, 0.6], "test_f1": [0.5, 0.25, 0.0]},
    }
    (note,) = compare_scores(scores, n_train=80, n_test=20).notes[-1:]
    assert note.startswith("On f1: 'best f1 so far' and 'old' differ by the same")


@pytest.mark.filterwarnings("ignore::foldwise.ComparisonWarning")
def test_a_note_names_a_metric_with_quotes_once():
    truth, noise = np.random.default_rng(0).normal(size=(2, 100))
    guesses = {"a": truth + noise, "wild": truth + noise + 30 * (np.arange(100) > 97)}
    scoring = {
        "first": "neg_mean_absolute_error",
        "fit of 'sick'": "neg_mean_squared_error",
    }
    note = compare_predictions(guesses, truth, scoring=scoring).notes[-1]
    assert note.startswith("A few rows decide the difference in fit of 'sick' between")


def test_max_t_adjusts_claims_of_equivalence():
    scores = random_scores([0.8, 0.81, 0.81, 0.81, 0.79, 0.79])
    raw, joint, holm = (
        min(
            pair.p_equivalent
            for pair in compared(scores, reference="m0", margin=0.025, adjust=a).pairs
        )
        for a in ("none", "max-t", "holm")
    )
    assert 3 * raw < joint <= holm


def test_a_plan_for_several_models_uses_the_level_of_their_verdict():
    pair = {name: SCORES[name] for name in "ab"}
    result = compared(SCORES | {"copy": SCORES["a"]})
    level = 0.05 / sum(not own.significant for own in result.pairs)
    assert level < 0.05
    assert result.plan("a", "b") == compared(pair, alpha=level).plan("a", "b")


@pytest.mark.slow
def test_a_pass_says_which_metrics_it_did_not_judge():
    models, scoring = {"new": Ridge(3), "old": Ridge()}, ["r2", "neg_max_error"]
    result = compare_estimators(
        models, X_reg, y_reg, scoring=scoring, reference="old", margin=0.1
    )
    with pytest.warns(ComparisonWarning, match="only r2, and not neg_max_error"):
        result.assert_noninferior("new")
    assert result.with_options(margin={"r2": 0.1}).assert_noninferior("new") is None


def graded(loss_of_the_few, margin):
    noise = np.random.default_rng(0).normal(0, 0.1, (2, 1000))
    by = np.where(np.arange(1000) < 30, "few", "many")
    grades = {"new": noise[0] - loss_of_the_few * (by == "few"), "old": noise[1]}
    return compare_items(grades, metric="grade", by=by, reference="old", margin=margin)


def test_an_inferior_subgroup_fails_the_gate():
    with pytest.raises(AssertionError, match="inferior in by=few"):
        graded(0.5, margin=0.1).assert_noninferior("new")


@pytest.mark.parametrize(
    ("margin", "sentence"),
    [
        (0.2, "For new, a loss of 0.2 or more to old is ruled out in every subgroup."),
        (
            0.03,
            "For new, a loss of 0.03 or more to old is ruled out in only 1 of 2 "
            "subgroups.",
        ),
        (0.001, "In each subgroup, new may lose 0.001 or more to old."),
    ],
)
def test_subgroups_say_where_a_harm_is_ruled_out(margin, sentence):
    first, *_ = str(graded(0, margin).subgroups).splitlines()
    assert first == sentence


def test_subgroups_do_not_seem_to_clear_a_model_that_they_take_as_the_reference():
    noise = np.random.default_rng(0).normal(0, 0.1, (2, 200))
    grades = {"good": noise[0], "bad": noise[1] - 1}
    result = compare_items(grades, metric="grade", by=np.arange(200) % 2, margin=0.1)
    assert "bad is inferior to good" in str(result)
    assert "For good, a loss of 0.1 or more to bad is ruled out" in str(result)


def gate_on_two_metrics():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=400)
    guesses = {name: truth + rng.normal(size=400) for name in ("new", "old")}
    return compare_predictions(
        guesses,
        truth,
        scoring=["neg_mean_absolute_error", "neg_mean_squared_error"],
        reference="old",
        margin={"neg_mean_absolute_error": 0.5, "neg_mean_squared_error": 0.01},
        by=np.arange(400) % 2,
    ).as_loss()


@pytest.mark.parametrize("report", [str, Comparison.summary])
def test_subgroups_are_reported_for_each_metric_that_has_a_margin(report):
    text = " ".join(report(gate_on_two_metrics()).split())
    assert (
        "On mean_absolute_error, for new, a loss of 0.5 or more to old is ruled out in "
        "every subgroup."
    ) in text
    assert "On mean_squared_error, in each subgroup, new may lose 0.01 or more" in text


def test_the_summary_has_the_method_of_the_subgroups_on_each_metric():
    text = gate_on_two_metrics().summary()
    assert "compared on mean_absolute_error within each subgroup" in text
    assert "compared on mean_squared_error within each subgroup" in text


def test_the_summary_has_the_figures_of_each_metric_that_has_a_margin():
    result = gate_on_two_metrics()
    pair = result.for_metric("mean_squared_error").pair("new", "old")
    of_second = result.summary().partition("On mean_squared_error (lower")[2]
    assert f"a difference of {pair.difference:+.3f} (90% interval" in of_second


def test_a_caution_on_a_second_metric_goes_wherever_its_p_value_does():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=400)
    a, b = truth + rng.normal(size=(2, 400))
    b[0] += 12
    margin = {"neg_mean_absolute_error": 0.3, "neg_mean_squared_error": 5}
    with pytest.warns(ComparisonWarning, match="A few rows decide"):
        result = compare_predictions(
            {"a": a, "b": b}, truth, scoring=list(margin), reference="b", margin=margin
        )
    assert result.summary().count("A few rows decide") == 1
    assert result.to_markdown("metrics").count("A few rows decide") == 1


def test_a_margin_on_a_metric_that_failed_is_not_passed_over():
    scoring = {"accuracy": "accuracy", "bad": make_scorer(lambda truth, label: np.nan)}
    options = {"cv": 5, "reference": "tree", "margin": {"accuracy": 0.5, "bad": 0.1}}
    result = compare_estimators(classifiers(), X, y, scoring=scoring, **options)
    assert result.summary().count("There is no test on bad") == 1
    with pytest.raises(AssertionError, match="on bad there is no test"):
        result.assert_noninferior("bayes")


def test_a_custom_metric_answers_to_the_name_that_is_printed():
    def profit(truth, label):
        return np.mean(label * (3 * truth - 1))

    result = compare_estimators(
        classifiers(), X, y, scoring=make_scorer(profit), cv=5, reference="tree"
    ).for_metric("accuracy")
    assert result.for_metric("profit").metric == "score"
    with pytest.warns(ComparisonWarning, match="only accuracy, and not profit"):
        result.with_options(margin=0.9).assert_noninferior("bayes")
    gated = result.with_options(reference="bayes", margin={"profit": 0.001})
    with pytest.raises(AssertionError, match="on profit "):
        gated.assert_noninferior("tree")
    with pytest.raises(ValueError, match="two entries for one metric"):
        result.with_options(margin={"score": 0.1, "profit": 0.001})


def test_a_second_scorer_of_one_function_does_not_take_over_the_margin():
    first, second = (make_scorer(fbeta_score, beta=beta) for beta in (2, 0.5))
    result = compare_estimators(classifiers(), X, y, scoring=first, cv=5)
    both = result.for_metric(second)
    assert both.metric == "fbeta_score(beta=0.5)"
    assert both.with_options(margin={"fbeta_score": 0.2}).margin is None


def test_a_plan_for_equal_models_is_the_same_for_a_loss():
    errors = np.random.default_rng(0).standard_t(5, size=(2, 400))
    result = compare_predictions(
        dict(zip("ab", errors, strict=True)),
        np.zeros(400),
        scoring="neg_mean_squared_error",
        margin=0.5,
    )
    negated, loss = (r.plan("a", "b", difference=0) for r in (result, result.as_loss()))
    assert loss.detectable == approx(negated.detectable)


def test_a_plan_states_its_assumption_and_doubts_a_tiny_study():
    scores = {name: 1e6 * SCORES[name] for name in "ab"}
    result = compared(scores, margin=1e3)
    equal, ahead, behind, easy = (
        " ".join(str(plan).split())
        for plan in (
            result.plan("a", "b", difference=0),
            result.plan("a", "b", difference=2000),
            result.plan("a", "b", difference=-500),
            result.with_options(margin=1e6).plan("a", "b", difference=0),
        )
    )
    assert "If 'a' is truly just as good, showing that it is non-inferior" in equal
    assert "If 'a' is truly better by 2,000, showing" in ahead
    assert "If 'a' is truly worse by 500, showing" in behind
    assert "in favour of 'a'" in ahead
    assert "in favour of 'b'" in behind
    assert "do not rely" in easy
    assert "do not rely" not in equal


def test_an_inconclusive_gate_says_how_many_rows_it_needs():
    result = graded(0, margin=0.001)
    needed = result.plan("new", "old", difference=0).n_rows_noninferior
    # The differences have a variance of 0.02, and the two quantiles add up to 2.49.
    assert needed == approx(0.02 * (2.49 / 0.001) ** 2, rel=0.1)
    with pytest.raises(AssertionError, match=f"about {needed:,} rows"):
        result.assert_noninferior("new")


def test_a_gate_names_the_test_of_each_metric():
    models = {"new": GaussianNB(), "old": GaussianNB(var_smoothing=1)}
    fitted = {name: model.fit(X, y) for name, model in models.items()}
    with warnings.catch_warnings(action="ignore"):
        result = compare_fitted(fitted, X, y, scoring=["roc_auc", "accuracy"])
    assert "Other tests: McNemar test for accuracy." in str(result)


def test_a_plan_for_accuracy_is_the_same_from_either_side():
    truth, rows = np.arange(400) % 2, np.arange(400)
    labels = {"a": np.where(rows < 30, 1 - truth, truth)}
    labels["b"] = np.where(rows >= 360, 1 - truth, truth)
    result = compare_predictions(labels, truth, scoring="accuracy")
    # McNemar's sample size: (z at 0.975 + z at 0.8)^2 times 70 / 400, over 0.025^2.
    assert result.plan("a", "b").n_rows == result.plan("b", "a").n_rows == 2198


def test_more_splits_in_time_would_detect_no_more():
    models = {"ridge": Ridge(), "shrunk": Ridge(100)}
    forward, shuffled = (
        compare_estimators(models, X_reg, y_reg, cv=cv).plan("ridge", "shrunk")
        for cv in (TimeSeriesSplit(), None)
    )
    assert forward.detectable_with_more_splits == forward.detectable
    assert shuffled.detectable_with_more_splits < shuffled.detectable
