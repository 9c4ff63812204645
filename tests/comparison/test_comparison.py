"""Ranking, contenders, pairs and options, against independent arithmetic."""

import dataclasses
import itertools
import math
import pickle
import tracemalloc

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from foldwise import ComparisonWarning, compare_scores

from optional import pd, pl
from support import compared, random_scores

SCORES = random_scores({"a": 0.80, "b": 0.83, "c": 0.825, "d": 0.7})


def plain_test(a, b, alternative="two-sided"):
    """SciPy's test, on differences whose spread is inflated by the correction."""
    d = np.subtract(a, b)
    inflated = d.mean() + (d - d.mean()) * math.sqrt(1 + len(d) * 0.25)
    return stats.ttest_1samp(inflated, 0, alternative=alternative)


@pytest.mark.parametrize("alternative", ["two-sided", "greater", "less"])
def test_pairs_with_a_reference(alternative):
    result = compared(SCORES, reference="c", alternative=alternative, alpha=0.1)
    assert [(pair.a, pair.b) for pair in result.pairs] == [
        ("a", "c"),
        ("b", "c"),
        ("d", "c"),
    ]
    for pair in result.pairs:
        expected = plain_test(SCORES[pair.a], SCORES["c"], alternative)
        assert (pair.t_stat, pair.p_value, pair.df) == approx(
            (*expected, 29), rel=1e-7, abs=0
        )
        level = 0.1 / max(sum(not own.significant for own in result.pairs), 1)
        assert (pair.ci_low, pair.ci_high) == approx(
            expected.confidence_interval(1 - level)
        )
        assert pair.difference == approx(pair.t_stat * pair.std_error)
        assert pair.significant is (pair.p_adjusted < 0.1)
        assert result.pair(pair.a, "c") == pair
        mirror = result.pair("c", pair.a)
        assert (mirror.ci_low, mirror.t_stat) == (-pair.ci_high, -pair.t_stat)
        assert (mirror.p_adjusted, mirror.winner) == (pair.p_adjusted, pair.winner)
    with pytest.raises(ValueError, match="not tested against each other"):
        result.pair("a", "b")


def test_all_pairs_in_input_order():
    result = compared(SCORES)
    assert [(p.a, p.b) for p in result.pairs] == list(itertools.combinations("abcd", 2))
    assert [p.winner for p in result.pairs] == ["b", "c", "a", None, "b", "c"]
    for a, b in itertools.permutations("abcd", 2):
        assert result.pair(a, b).difference == approx(np.mean(SCORES[a] - SCORES[b]))
    assert result.pairs[-2:] == (result.pairs[4], result.pairs[5])
    assert result.pairs == list(result.pairs)
    assert result.pairs != result.with_options(alpha=0.5).pairs
    assert {type(v) for v in dataclasses.astuple(result.pairs[0])} == {
        str,
        float,
        int,
        bool,
        type(None),
    }
    for a, b, message in (("a", "a", "two different"), ("a", "z", "No model is named")):
        with pytest.raises(ValueError, match=message):
            result.pair(a, b)


@pytest.mark.parametrize(
    "options", [{}, {"reference": "d", "alternative": "less", "adjust": "none"}]
)
def test_the_ranking_shows_the_pairs_that_include_the_best(options):
    result = compared(SCORES, **options)
    assert (result.best, result.contenders) == ("b", ("b", "c"))
    best, *others = result.ranking
    assert (best.gap, best.gap_low, best.gap_high, best.p_vs_best) == (0, 0, 0, 1)
    assert [model.name for model in others] == ["c", "a", "d"]
    for model in others:
        scores = SCORES[model.name]
        expected = plain_test(scores, SCORES["b"])
        assert (model.mean, model.std) == approx((scores.mean(), scores.std(ddof=1)))
        wanted = (
            min(1, 3 * expected.pvalue),
            *expected.confidence_interval(1 - 0.05 / 3),
        )
        if result.reference in (None, "b", model.name):
            pair = result.pair(model.name, "b")
            if pair.significant or result.alternative == "two-sided":
                wanted = pair.p_adjusted, pair.ci_low, pair.ci_high
        assert (model.p_vs_best, model.gap_low, model.gap_high) == approx(wanted)


def test_errors_flip_the_words_but_not_the_signs():
    result = compared(
        SCORES, greater_is_better=False, reference="a", alternative="less"
    )
    assert (result.best, result.contenders) == ("d", ("d",))
    assert (result.pair("d", "a").winner, result.pair("b", "a").winner) == ("d", None)
    assert result.pair("d", "a").difference < 0 < result.ranking[1].gap
    assert result.probabilities("d", "a").better > 0.999


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames(frame):
    assert compared(frame(SCORES)).ranking == compared(SCORES).ranking


def test_means_equal_up_to_rounding_rank_in_input_order():
    scores = {"first": [0.3, 0.2, 0.1], "second": [0.1, 0.2, 0.3]}
    assert np.mean(scores["first"]) < np.mean(scores["second"])
    assert compared(scores).best == "first"


def test_a_model_that_diverged_does_not_overflow():
    result = compared(SCORES | {"wild": -1e200 * SCORES["a"]})
    assert result.contenders == ("b", "c")
    assert result.ranking[-1].std == approx(1e200 * SCORES["a"].std(ddof=1))
    assert "-8.0" in str(result)


def test_a_constant_difference_anywhere_in_the_family_warns():
    with pytest.warns(
        ComparisonWarning, match="'a' and 'e' differ by the same"
    ) as caught:
        result = compared(SCORES | {"e": SCORES["a"] - 0.01})
    assert result.notes == (str(caught[0].message),)
    assert (result.pair("a", "e").t_stat, result.pair("a", "e").winner) == (
        math.inf,
        "a",
    )


def test_failures_and_undefined_splits():
    scores = {name: values.copy() for name, values in SCORES.items()}
    for values in scores.values():
        values[3] = np.nan
    scores["b"][7] = np.inf
    n_test = np.where(np.arange(30) == 3, 50, 20)
    with pytest.warns(ComparisonWarning) as caught:
        result = compare_scores(scores, n_train=80, n_test=n_test)
    assert len(caught) == len(result.notes) == 2
    assert (result.names, list(result.failures), result.best) == (
        ("a", "c", "d"),
        ["b"],
        "c",
    )
    assert (result.pairs[0].df, result.r_bar, len(result.scores["a"])) == (28, 0.25, 29)
    with pytest.raises(ValueError, match="reference 'b' failed"):
        result.with_options(reference="b")
    with pytest.raises(ValueError, match="At least two splits"):
        compared({"a": [1, np.nan], "b": [2, np.nan]})


def test_fractions_give_a_nominal_ratio():
    result = compare_scores(SCORES, n_train=0.8, n_test=0.2)
    assert (result.n_train, result.n_test, result.r_bar) == (None, None, 0.25)
    assert "nominal" in result.summary()


def test_immutable_also_after_pickling():
    source = {name: values.copy() for name, values in SCORES.items()}
    original = compared(source, reference="a")
    source["a"][:] = 0
    for result in (original, pickle.loads(pickle.dumps(original))):
        assert result.pairs == compared(SCORES, reference="a").pairs
        for array in (result.scores["a"], result.n_train, result.n_test):
            with pytest.raises(ValueError, match="read-only"):
                array[0] = 1
        # A property refuses by itself, so only a new name tests the guard.
        for name in ("best", "_analysis", "anything"):
            with pytest.raises(AttributeError, match="immutable"):
                setattr(result, name, "d")
        with pytest.raises(AttributeError):
            result.ranking[0].mean = 1
        with pytest.raises(TypeError):
            result.failures["a"] = "x"


def test_with_options_changes_only_what_is_named():
    first = compared(SCORES, reference="a", alpha=0.01, adjust="none")
    second = first.with_options(reference=None)
    assert (second.reference, second.alpha, second.adjust) == (None, 0.01, "none")
    assert (len(first.pairs), len(second.pairs)) == (3, 6)
    with pytest.raises(ValueError, match="Pass reference="):
        second.with_options(alternative="less")
    with pytest.raises(ValueError, match="'score'"):
        first.for_metric("f1")


def test_probabilities():
    result, test = compared(SCORES), plain_test(SCORES["b"], SCORES["c"], "greater")
    chances = result.probabilities("b", "c")
    assert dataclasses.astuple(chances) == approx((1 - test.pvalue, 0, test.pvalue))
    for a, b in ("bd", "db"):
        # Both edges of the region are far out in one tail.
        assert 0 < result.probabilities(a, b, rope=0.01).equivalent < 1e-14
    with pytest.raises(ValueError, match="rope"):
        result.probabilities("a", "b", rope=-1)


@pytest.mark.filterwarnings("ignore:.*differ by the same amount")
@pytest.mark.parametrize(
    ("shift", "rope", "expected"),
    [
        (0, 0, (0, 1, 0)),
        (0.1, 0.1, (0, 1, 0)),
        (0.1, 0.05, (1, 0, 0)),
        (-0.1, 0, (0, 0, 1)),
    ],
)
def test_probabilities_without_variance(shift, rope, expected):
    result = compared({"a": SCORES["a"] + shift, "b": SCORES["a"]})
    assert dataclasses.astuple(result.probabilities("a", "b", rope=rope)) == expected


@pytest.mark.parametrize("sign", [1, -1])
def test_simplest_needs_proof_of_a_small_loss(sign):
    noisy = SCORES["b"] - 0.01 + np.resize([0.2, -0.2], 30)
    scores = {
        name: sign * values for name, values in (SCORES | {"noisy": noisy}).items()
    }
    result = compared(scores, greater_is_better=sign > 0)
    complexity = {"noisy": 0, "d": 1, "a": 2, "c": 3, "b": 4}
    bound = plain_test(SCORES["b"], SCORES["a"], "less").confidence_interval(0.95).high
    assert "noisy" in result.contenders
    assert result.simplest(complexity, margin=0) == "b"
    assert result.simplest(complexity, margin=bound - 1e-6) == "c"
    assert result.simplest(complexity, margin=bound + 1e-6) == "a"
    assert result.simplest(dict.fromkeys(complexity, 1), margin=9) == "b"


@pytest.mark.parametrize(
    ("complexity", "margin", "message"),
    [
        ("depth", 0.1, "dict of model name"),
        ({"a": 1}, 0.1, "no entry for 'b'"),
        (dict.fromkeys("abcd", "low"), 0.1, "must give a number"),
        (3, 0.1, "complexity must be"),
        (dict.fromkeys("abcd", 1), -1, "margin"),
    ],
)
def test_simplest_refuses(complexity, margin, message):
    with pytest.raises((ValueError, TypeError), match=message):
        compared(SCORES).simplest(complexity, margin=margin)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"scores": np.ones((5, 2))}, "dict of model name"),
        ({"scores": {"a": [1, 2]}}, "at least two models"),
        ({"scores": {"a": [1], "b": [2]}}, "at least two splits"),
        ({"scores": {"a": [1, 2], "b": [1, 2, 3]}}, "2 for 'a' and 3 for 'b'"),
        ({"scores": pd.DataFrame(np.eye(2), columns=["a", "a"])}, "repeats the name"),
        ({"n_train": [80, 80]}, "n_train"),
        ({"greater_is_better": "False"}, "greater_is_better"),
        ({"metric": len}, "metric"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        compare_scores(**{"scores": SCORES, "n_train": 80, "n_test": 20} | change)


@pytest.mark.slow
def test_many_models_need_little_memory_and_limits_point_to_reference():
    many = random_scores([0.8] * 2001)
    tracemalloc.start()
    result = compared(many)
    str(result)
    _, linear_peak = tracemalloc.get_traced_memory()
    assert len(compared(dict(list(many.items())[:1000])).pairs) == 499_500
    _, pairs_peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert linear_peak < 10e6
    assert pairs_peak < 150e6
    for refused in (
        lambda: result.pairs,
        result.tukey,
        lambda: compared(many, adjust="max-t"),
    ):
        with pytest.raises(ValueError, match="reference="):
            refused()
    assert len(result.with_options(reference="m0").pairs) == 2000
