"""The variance is taken at the value under test when few units carry it."""

import pickle

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from sklearn.metrics import recall_score

from foldwise import Comparison, Runs, compare_items, compare_predictions

MSE = "neg_mean_squared_error"
GATE = {"reference": "old", "greater_is_better": True}
pytestmark = pytest.mark.filterwarnings("ignore::foldwise.ComparisonWarning")


def statistic_by_the_formula(differences, null):
    n = len(differences)
    x, g = (differences - differences.mean()) / n, null - differences.mean()
    V, K3, K4 = np.sum(x**2) * n / (n - 1), np.sum(x**3), np.sum(x**4)
    b2 = max(K4 / V - 3 * V / n, (K3 / V) ** 2)
    return -g / np.sqrt(max(V, V / 2 + np.sqrt(V**2 / 4 + K3 * g + b2 * g**2)))


def skewed_costs(seed=0, n=200, sigma=1.5):
    y = np.random.default_rng(seed).lognormal(0, sigma, n)
    mean = np.full(n, np.exp(sigma**2 / 2))
    return {"low": 0.7 * mean, "high": 1.3 * mean}, y


@pytest.mark.parametrize("seed", range(4))
def test_the_statistic_the_interval_and_the_margin_follow_the_formula(seed):
    forecasts, y = skewed_costs(seed)
    gains = (forecasts["high"] - y) ** 2 - (forecasts["low"] - y) ** 2
    result = compare_predictions(forecasts, y, scoring=MSE, margin=2)
    x = gains - gains.mean()
    excess = max(np.sum(x**4) / (x @ x * 200 / 199) ** 2 - 3 / 200, 0)
    df = 2 / (excess + 2 / 199) if excess > 0.1 else 199
    (pair,), critical = result.pairs, stats.t.isf(0.025, df)
    nulls = 0, pair.ci_low, pair.ci_high, -2
    *found, at_margin = (statistic_by_the_formula(gains, null) for null in nulls)
    assert found == approx([pair.t_stat, critical, -critical])
    assert pair.p_noninferior == approx(stats.t.sf(at_margin, df))
    assert pair.std_error == approx(stats.sem(gains))
    assert result.probabilities("low", "high", rope=2).worse == approx(
        pair.p_noninferior
    )
    own = result.interval("low")
    assert statistic_by_the_formula(
        -((forecasts["low"] - y) ** 2), own.ci_low
    ) == approx(stats.t.isf(0.025, 199))


def test_the_terms_survive_saving_pickling_and_negating():
    result = compare_predictions(*skewed_costs(), scoring=MSE, margin=2)
    result.save("result.json")
    for copy in (Comparison.load("result.json"), pickle.loads(pickle.dumps(result))):
        assert copy.pairs == result.pairs
    (pair,), (loss,) = result.pairs, result.as_loss().pairs
    assert (loss.ci_high, loss.p_noninferior) == approx(
        (-pair.ci_low, pair.p_noninferior)
    )


@pytest.mark.slow
def test_skewed_losses_get_a_caution_and_few_false_claims():
    results = [compare_predictions(*skewed_costs(s), scoring=MSE) for s in range(200)]
    assert np.mean([result.pairs[0].significant for result in results]) <= 0.11
    for seed, result in enumerate(results):
        x = stats.zscore(skewed_costs(seed)[1])  # The difference is linear in the cost.
        n_effective = (np.sum(x**2) * 200 / 199) ** 2 / np.sum(x**4)
        assert ("A few rows decide" in result.summary()) == (n_effective < 5)
    assert any("Try the absolute error" in str(r.notes) for r in results)


@pytest.mark.parametrize("n", [10, 50, 500])
def test_ordinary_data_keep_the_paired_t_test(n):
    a, b = np.random.default_rng(0).normal(size=(2, n))
    (pair,), expected = compare_items({"a": a, "b": b}).pairs, stats.ttest_rel(a, b)
    assert (pair.p_value, pair.ci_low) == approx(
        (expected.pvalue, expected.confidence_interval().low)
    )


def test_near_copies_keep_their_digits_beside_a_distant_model():
    rng = np.random.default_rng(0)
    base, nudge, far = rng.normal(size=300), rng.lognormal(0, 2, 300), rng.random(300)
    result = compare_items({"a": base + 1e-7 * nudge, "b": base, "far": 99 * far})
    assert result.pairs[0].std_error == approx(1e-7 * stats.sem(nudge), rel=1e-5, abs=0)
    assert not result.pairs[0].significant  # Rounding could leave such a gap.


def losing(n_positives, n_lost, n_hits=None, scoring="recall", **options):
    """Compare a model with one that also misses `n_lost` of the positives."""
    rows, n_hits = np.arange(3 * n_positives), n_hits or n_positives
    labels = {"new": (rows < n_hits - n_lost) * 1, "old": (rows < n_hits) * 1}
    y = (rows < n_positives) * 1
    return compare_predictions(labels, y, scoring=scoring, reference="old", **options)


def passes(result):
    return result.pairs[0].margin_verdict in ("equivalent", "non-inferior")


@pytest.mark.slow
@pytest.mark.parametrize("scoring", ["recall", "balanced_accuracy"])
@pytest.mark.parametrize(
    ("n", "loss"), [(30, 0.05), (60, 0.05), (100, 0.03), (300, 0.01)]
)
def test_the_exact_share_of_false_passes_for_a_model_that_only_loses(n, loss, scoring):
    margin = loss if scoring == "recall" else loss / 2
    passing = [
        k for k in range(8) if passes(losing(n, k, n * 5 // 6, scoring, margin=margin))
    ]
    assert stats.binom.pmf(passing, n, loss).sum() <= 0.06
    assert passes(losing(n, 0, n * 5 // 6, scoring, margin=4 * margin))


@pytest.mark.slow
def test_recall_is_judged_as_the_accuracy_on_the_positives_is():
    hits = {"new": np.arange(60) < 50, "old": np.arange(60) < 51}
    tango = compare_items(hits, margin=0.05, **GATE).pairs[0].p_noninferior
    own = {"scoring": lambda y, p: recall_score(y, p), "greater_is_better": True}
    assert tango == approx(0.118, abs=5e-4)
    for options in ({}, own):
        (pair,) = losing(60, 1, 51, margin=0.05, **options).pairs
        assert pair.margin_verdict == "inconclusive"
        assert pair.p_noninferior == approx(tango, abs=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("top", [1, 5])
@pytest.mark.parametrize("design", ["plain", "sample_weight", "groups", "time", "runs"])
def test_the_exact_share_of_false_passes_for_scores_that_mostly_tie(design, top):
    n, rng = 200, np.random.default_rng(0)
    old = np.where(np.arange(n) % 10, top, 0.0)
    options = {
        "sample_weight": rng.uniform(0.5, 2, n),
        "groups": np.arange(n) // 2,
        "time": np.arange(n) // 2,
    }
    options = {key: value for key, value in options.items() if key == design}

    def result(n_failed, margin):
        new = old.copy()
        new[1 + 30 * np.arange(n_failed)] = 0
        models = {"new": Runs([new, new]) if design == "runs" else new, "old": old}
        return compare_items(models, margin=margin, **GATE, **options)

    passing = [k for k in range(6) if passes(result(k, 0.015 * top))]
    assert stats.binom.pmf(passing, n, 0.015).sum() <= 0.06
    assert passes(result(1, 0.08 * top))


def test_weights_that_are_all_equal_change_nothing():
    for scoring in ("accuracy", "recall"):
        plain, weighted = (
            losing(60, 2, 50, scoring, margin=0.05, sample_weight=weights)
            for weights in (None, np.full(180, 3.0))
        )
        assert weighted.method == plain.method
        assert weighted.pairs[0].p_noninferior == approx(plain.pairs[0].p_noninferior)


def aucs(seed, n_positives, n_negatives, gaps, **options):
    rng, y = np.random.default_rng(seed), np.repeat([1, 0], [n_positives, n_negatives])
    scores = rng.normal(size=len(y)) + rng.normal(size=(2, len(y))) + np.outer(gaps, y)
    models = dict(zip(("new", "old"), scores, strict=True))
    return compare_predictions(models, y, scoring="roc_auc", **options)


@pytest.mark.slow
def test_a_gate_on_a_high_auc_with_thirty_positives():
    gaps = 2 * stats.norm.ppf([0.96, 0.98])
    results = [aucs(seed, 30, 270, gaps, margin=0.02) for seed in range(200)]
    assert np.mean(list(map(passes, results))) <= 0.075
    for (pair,) in (result.pairs for result in results):
        assert pair.t_stat == approx(pair.difference / pair.std_error)
        assert pair.significant == (pair.ci_low > 0 or pair.ci_high < 0)


@pytest.mark.slow
def test_five_positives_give_few_false_claims():
    claims = [aucs(seed, 5, 55, (1, 1)).pairs[0].significant for seed in range(200)]
    assert np.mean(claims) <= 0.06


def test_a_subgroup_in_which_every_item_falls_is_named_as_harmed():
    topic = np.repeat(["law", "rest"], [100, 4000])
    old = np.where(topic == "law", 5, np.arange(4100) % 2 + 4)
    grades = {"new": np.where(topic == "law", 1, old), "old": old}
    result = compare_items(grades, by={"topic": topic}, margin=0.5, **GATE)
    row = result.subgroups.rows[0]
    assert (row.winner, row.margin_verdict) == ("old", "inferior")
    with pytest.raises(AssertionError, match="inferior in topic=law"):
        result.assert_noninferior("new")


def test_a_plan_for_models_that_agree_so_far_gives_rows_that_suffice():
    plan = losing(60, 0, 50, margin=0.01).plan("new", "old", difference=0)
    n_positives = plan.n_rows_noninferior // 3 + 1
    assert passes(losing(n_positives, 0, n_positives - 10, margin=0.01))
    assert not passes(losing(n_positives - 20, 0, n_positives - 30, margin=0.01))


def gate_verdict(result):
    return result.pair("new", "old").margin_verdict


@pytest.mark.filterwarnings("ignore::foldwise.ComparisonWarning")
def test_a_recall_of_ones_own_does_not_pass_on_thirty_positives():
    y = np.repeat([1, 0], [30, 270])
    old = np.repeat([0, 1, 0], [4, 36, 260])
    result = compare_predictions(
        {"new": old, "old": old},
        y,
        scoring=lambda truth, guess: (truth * guess).sum() / truth.sum(),
        greater_is_better=True,
        reference="old",
        margin=0.05,
    )
    assert gate_verdict(result) == "inconclusive"


@pytest.mark.filterwarnings("ignore::foldwise.ComparisonWarning")
@pytest.mark.parametrize("stored", [np.float32, lambda x: x.round(4)])
def test_rounding_does_not_turn_ties_into_evidence(stored):
    old = np.random.default_rng(0).integers(1, 6, 50) / 7
    gate = {"reference": "old", "margin": 0.01, "greater_is_better": True}
    result = compare_items({"new": stored(old), "old": old}, **gate)
    assert gate_verdict(result) == "inconclusive"
    assert "no item could move by more than 0.571" in " ".join(result.notes)


@pytest.mark.filterwarnings("ignore::foldwise.ComparisonWarning")
def test_a_third_model_does_not_change_a_pairs_interval():
    rng = np.random.default_rng(0)
    old = rng.uniform(0.1, 0.9, 500)
    y, pair = rng.random(500) < old, {"new": old, "old": old}
    alone, beside = (
        compare_predictions(given, y, scoring="neg_log_loss", adjust="none").pair(
            "new", "old"
        )
        for given in (pair, pair | {"sure": np.r_[0, old[1:]]})
    )
    assert alone.ci_low == pytest.approx(beside.ci_low)
    assert alone.ci_low < 0


@pytest.mark.filterwarnings("ignore::foldwise.ComparisonWarning")
@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_the_unit_of_the_scores_does_not_matter(scale):
    old, new = np.repeat([5.0, 3], 50), np.repeat([1.0, 5, 3], [2, 48, 50])
    plain, scaled = (
        compare_items({"new": new * unit, "old": old * unit}).pairs[0].p_value
        for unit in (1, scale)
    )
    assert scaled == pytest.approx(plain)


def test_near_copies_do_not_rest_on_a_few_rows():
    signal, noise = np.random.default_rng(0).normal(size=(2, 2000))
    copies = {"a": signal, "b": 0.9999 * signal}
    assert compare_predictions(copies, signal + noise, scoring="r2").notes == ()
