"""Many data sets, against Demšar's table, SciPy and baycomp."""

import dataclasses
import itertools
import pickle

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from sklearn.datasets import load_iris
from sklearn.dummy import DummyClassifier
from sklearn.naive_bayes import GaussianNB

from foldwise import (
    Comparison,
    ComparisonWarning,
    DatasetComparison,
    compare_datasets,
    compare_estimators,
)

from optional import baycomp, multipletests, pd
from support import NASTY_NAMES, compared, random_scores

# Table 6 of Demšar (JMLR 7, 2006). His ranks need the tie in the 13th row broken.
ROWS = """
.763 .768 .771 .798; .599 .591 .590 .569; .954 .971 .968 .967; .628 .661 .654 .657;
.882 .888 .886 .898; .936 .931 .916 .931; .661 .668 .609 .685; .583 .583 .563 .625;
.775 .838 .866 .875; 1 1 1 1; .940 .962 .965 .962; .619 .666 .614 .669;
.972 .981 .9751 .975; .957 .978 .946 .970"""
DEMSAR = pd.DataFrame(
    [map(float, row.split()) for row in ROWS.split(";")],
    columns=["C4.5", "m", "cf", "m+cf"],
    index=[f"set {letter}" for letter in "abcdefghijklmn"],
)


def on(table=DEMSAR, **options):
    return compare_datasets(table, **{"metric": "AUC"} | options)


def test_the_published_table():
    result = on(test="nemenyi")
    ranks = {model.name: model.mean_rank for model in result.ranking}
    assert ranks == approx(
        {"C4.5": 3.143, "m": 2.000, "cf": 2.893, "m+cf": 1.964}, abs=5e-4
    )
    chi2 = stats.friedmanchisquare(*DEMSAR.T.to_numpy()).statistic
    f_stat = 13 * chi2 / (42 - chi2)
    assert dataclasses.astuple(result.friedman) == approx(
        (10.228346, f_stat, stats.f.sf(f_stat, 3, 39))
    )
    assert result.critical_difference == approx(1.253559, abs=5e-7)
    assert on(test="nemenyi", alpha=0.1).critical_difference == approx(
        1.118060, abs=5e-7
    )
    q = (ranks["C4.5"] - ranks["m"]) / np.sqrt(20 / (12 * 14))
    assert result.pair("m", "C4.5").p_adjusted == approx(
        stats.studentized_range.sf(q, 4, np.inf)
    )
    assert on().critical_difference is None


def all_sign_flips(differences):
    differences = np.round(differences, 9)
    differences = differences[differences != 0]
    ranks = stats.rankdata(np.abs(differences))
    signs = np.array(list(itertools.product([-1, 1], repeat=len(ranks))))
    return np.mean(np.abs(signs @ ranks) >= abs(np.sign(differences) @ ranks))


@pytest.mark.slow
@pytest.mark.parametrize("reference", [None, "C4.5"])
def test_wilcoxon_is_exact_with_ties_and_zeros(reference):
    pairs = on(reference=reference).pairs
    raw = [all_sign_flips((DEMSAR[p.a] - DEMSAR[p.b]).to_numpy()) for p in pairs]
    assert [pair.p_value for pair in pairs] == approx(raw)
    assert [pair.p_adjusted for pair in pairs] == approx(
        multipletests(raw, method="holm")[1]
    )
    for pair, joint in zip(
        pairs, on(reference=reference, adjust="max-t").pairs, strict=True
    ):
        assert pair.p_value <= joint.p_adjusted <= pair.p_adjusted
    pair = on(reference=reference).pair("m", "C4.5")
    assert (pair.wins, pair.ties, pair.losses, pair.significant_wins) == (
        10,
        2,
        2,
        None,
    )


@pytest.mark.parametrize("n", [50, 200])
def test_wilcoxon_against_scipy(n):
    scores = random_scores([0.8, 0.803], n)
    assert on(scores).pairs[0].p_value == approx(
        stats.wilcoxon(*scores.values()).pvalue
    )
    assert on({"a": scores["m0"], "b": scores["m0"] ** 2}).pairs[0].p_value > 0


def test_rounding_breaks_no_tie():
    a, b = (
        [0.3, 0.4, 0.5, 0.1 + 0.2, 0.2, 0.9, 0.7],
        [0.2, 0.3, 0.4, 0.3, 0.3, 0.5, 0.5],
    )
    pair = on({"a": a, "b": b}).pairs[0]
    assert (pair.ties, pair.p_value) == (1, all_sign_flips(np.subtract(a, b)))


@pytest.mark.slow
@pytest.mark.parametrize("rope", [0.0, 0.0101])
def test_the_bayesian_test_against_baycomp(rope):
    a, b = DEMSAR["m+cf"].to_numpy(), DEMSAR["m"].to_numpy()
    expected = baycomp.SignedRankTest.probs(a, b, rope, nsamples=20_000, random_state=0)
    chances = on().probabilities("m+cf", "m", rope=rope)
    assert (chances.better, chances.worse) == approx(
        (expected[0], expected[-1]), abs=0.015
    )
    assert on().probabilities("m", "m+cf", rope=rope).worse == chances.better
    flipped = on(-DEMSAR, metric="x", greater_is_better=False)
    assert flipped.probabilities("m+cf", "m", rope=rope) == chances


@pytest.mark.slow
def test_wide_and_long_tables():
    wide = DEMSAR.rename_axis("dataset").reset_index()
    long = wide.melt("dataset", var_name="model", value_name="auc").sample(
        frac=1, random_state=0
    )
    averaged = pd.concat([DEMSAR, DEMSAR.mean().to_frame("Average").T])
    for result in (
        on(wide),
        compare_datasets(long),
        on(averaged),
        on(on().to_frame("scores")),
    ):
        assert (result.ranking, result.datasets) == (on().ranking, tuple(DEMSAR.index))
    assert on(1 - DEMSAR, metric="error").ranking == on().ranking
    with pytest.raises(ValueError, match="Pass greater_is_better"):
        compare_datasets(DEMSAR)
    for folds in (
        pd.concat([wide, wide]),
        pd.concat([long.assign(fold=0), long.assign(fold=1)]),
    ):
        with pytest.raises(ValueError, match=r"(?i)average"):
            on(folds)


def comparisons(metric="f1"):
    gaps = [0.1, 0.1, 0.1, 0.004, 0.005, 0.006, -0.1]
    return {
        f"d{i}": compared(
            random_scores({"a": 0.7 + gap, "b": 0.7}, seed=i), metric=metric
        )
        for i, gap in enumerate(gaps)
    }


def test_comparisons_bring_their_own_tests():
    results = comparisons()
    result = compare_datasets(results)
    pair = result.pair("b", "a")
    assert (
        result.metric,
        pair.losses,
        pair.significant_losses,
        pair.significant_wins,
    ) == ("f1", 6, 3, 1)
    assert list(result.scores["a"]) == [r.scores["a"].mean() for r in results.values()]
    assert "| 1 (1) | 0 | 6 (3) |" in result.to_markdown()
    with pytest.raises(
        ValueError, match=r"mixes metrics.*RMSE \(lower is better\) for 'x'"
    ):
        compare_datasets(results | {"x": comparisons("RMSE")["d0"]})
    with pytest.raises(ValueError, match="contradicts"):
        compare_datasets(results, greater_is_better=False)
    with pytest.raises(TypeError, match=r"results\['x'\]"):
        compare_datasets(results | {"x": [0.5, 0.6]})


@pytest.mark.filterwarnings("ignore:With only 2 data sets")
def test_a_race_on_some_data_set_is_reported():
    models = {"bayes": GaussianNB(), "dummy": DummyClassifier()}
    results = {
        name: compare_estimators(models, *load_iris(return_X_y=True), race=race)
        for name, race in (("raced", True), ("whole", False))
    }
    with pytest.warns(ComparisonWarning, match="stopped some models on 'raced', so"):
        result = compare_datasets(results)
    assert "A race stopped some models" in result.summary()


@pytest.mark.parametrize(
    ("test", "family"),
    [("wilcoxon", "3 comparisons with the reference"), ("nemenyi", "all 6 pairs")],
)
def test_the_reports_name_the_family_that_the_test_allows_for(test, family):
    result = on(test=test, reference="C4.5")
    assert f"for {family}" in " ".join(str(result).split())
    assert f"for {family}" in result.summary()


def test_nothing_is_dropped_in_silence():
    gappy = DEMSAR.copy()
    gappy.loc["set c", "cf"] = np.nan
    with pytest.warns(ComparisonWarning, match="'cf': it has no score on 'set c'"):
        result = on(gappy)
    assert (list(result.failures), len(result.datasets)) == (["cf"], 14)
    assert "unranked" in result.summary()
    with pytest.raises(ValueError, match="'cf' was not tested"):
        on(gappy, reference="cf")
    extra = {"x": compared(random_scores({"a": 0.7, "b": 0.7, "c": 0.8}), metric="f1")}
    with pytest.warns(ComparisonWarning, match="'c': it has no score on 'd0'"):
        compare_datasets(comparisons() | extra)


@pytest.mark.parametrize(("test", "needed"), [("wilcoxon", 8), ("nemenyi", 3)])
def test_too_few_data_sets_for_any_verdict(test, needed):
    def unanimous(n):
        return on(
            {str(i): np.linspace(0.1, 0.2, n) * i for i in range(1, 5)}, test=test
        )

    assert any(pair.significant for pair in unanimous(needed).pairs)
    with pytest.warns(ComparisonWarning, match=f"at least {needed} data sets"):
        result = unanimous(needed - 1)
    assert not any(pair.significant for pair in result.pairs)
    assert result.friedman.p_value == approx(24.0 ** (2 - needed))


def test_wilcoxon_doubts_scales_that_differ():
    errors = DEMSAR.mul(np.logspace(-3, 0, 14), axis=0)
    with pytest.warns(ComparisonWarning, match="scale of RMSE differs widely"):
        on(errors, metric="RMSE", greater_is_better=False)
    assert (
        on(errors, metric="RMSE", greater_is_better=False, test="nemenyi").notes
        == on(errors).notes
        == ()
    )


def test_reports_and_the_file():
    result = on(
        DEMSAR.set_axis(NASTY_NAMES[:4], axis=1), reference="a|b", adjust="none"
    )
    assert (
        "| set j | **1.00** | **1.00** | **1.00** | **1.00** |"
        in result.to_markdown("scores")
    )
    assert (
        r"set a & $0.763$ & $0.768$ & $0.771$ & {\boldmath$0.798$}"
        in result.to_latex("scores")
    )
    assert "&lt;b&gt;x" in result._repr_html_()
    assert '"a|b" is significantly better than "<b>x</b>"' in result.summary()
    result.save("many.json")
    for copy in (
        DatasetComparison.load("many.json"),
        pickle.loads(pickle.dumps(result)),
    ):
        assert (copy.pairs, str(copy), copy.contenders) == (
            result.pairs,
            str(result),
            result.contenders,
        )
    with pytest.raises(ValueError, match=r"DatasetComparison\.load"):
        Comparison.load("many.json")
    result.plot().figure.canvas.draw()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("test", ["wilcoxon", "nemenyi"])
def test_the_diagram_never_contradicts_the_pairs(test, seed):
    rng = np.random.default_rng(seed)
    # Near-copies differ significantly across a noisy model that ranks between them.
    base = rng.uniform(0.5, 0.8, 20)
    scores = {
        str(i): base + 0.005 * i + rng.normal(0, 0.05 if i % 3 == 1 else 0.003, 20)
        for i in range(7)
    }
    result = on(scores, test=test)
    ranks, ax = {m.name: m.mean_rank for m in result.ranking}, result.plot()
    bars, links = (
        [tuple(line.get_xdata()) for line in ax.lines if line.get_gid() == gid]
        for gid in ("bar", "link")
    )
    for pair in result.pairs:
        ends = tuple(sorted((ranks[pair.a], ranks[pair.b])))
        is_under_a_bar = any(low <= ends[0] and ends[1] <= high for low, high in bars)
        assert (
            not is_under_a_bar if pair.significant else is_under_a_bar or ends in links
        )
    assert any("CD" in text.get_text() for text in ax.texts) == (test == "nemenyi")


def test_max_t_does_not_depend_on_the_order_of_the_table():
    scores = np.random.default_rng(0).random((14, 4)).round(1) + np.arange(4) / 10
    table = pd.DataFrame(scores, columns=list("abcd"))
    first, second = (
        compare_datasets(rows, metric="AUC", adjust="max-t")
        for rows in (table, table.iloc[::-1, ::-1])
    )
    assert [second.pair(p.a, p.b) for p in first.pairs] == list(first.pairs)


def test_too_many_data_sets_for_probabilities_are_refused():
    result = compare_datasets(np.random.default_rng(0).random((5000, 2)), metric="AUC")
    with pytest.raises(ValueError, match="at most 2,000 data sets"):
        result.probabilities("0", "1")
