"""Reports that go into a paper or a gate as they stand."""

import re

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer, mean_absolute_error
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

import foldwise as fw

from optional import pd
from support import compared

X, y = load_diabetes(return_X_y=True)
RMSE = "neg_root_mean_squared_error"


def ridges(n_models, **options):
    names = "ridge, all features", "weak", "medium", "strong", "strongest"
    models = {name: Ridge(0.1 * 3**i) for i, name in enumerate(names[:n_models])}
    return fw.compare_estimators(models, X, y, scoring=RMSE, **options)


def test_the_summary_of_three_models_is_short_and_names_its_method():
    summary = ridges(3).summary()
    assert len(summary.split()) <= 150
    for fact in ("corrected resampled", "Nadeau", "Holm", fw.__version__, "'s own"):
        assert fact in summary


def test_a_latex_table_of_five_models_is_one_table_with_a_short_caption():
    latex = ridges(5).to_latex()
    (caption,) = re.findall(r"\\caption\{(.*)\}", latex)
    assert len(caption.split()) <= 40
    assert latex.count(r"\begin{tabular}") == 1
    assert "verdict" in latex and "resizebox" not in latex


@pytest.mark.parametrize("cv", [None, 5])
def test_the_footer_counts_groups(cv):
    result = ridges(2, groups=np.arange(len(y)) % 65, cv=cv)
    assert "65 groups" in " ".join(str(result).split())


def test_only_the_strict_gate_fails_an_inconclusive_subgroup():
    old = np.random.default_rng(0).random(1000)
    new = old + np.where(np.arange(1000) < 8, (-1) ** np.arange(1000), 0)
    site = np.where(np.arange(1000) < 8, "small", "large")
    options = {"reference": "old", "margin": 0.1, "greater_is_better": True}
    result = fw.compare_items({"new": new, "old": old}, by={"site": site}, **options)
    result.assert_noninferior("new")
    with pytest.raises(AssertionError, match=r"in site=small \(inconclusive\)\."):
        result.subgroups.assert_noninferior("new")
    result.with_options(margin=5).subgroups.assert_noninferior("new")


def test_a_subgroup_gets_its_share_of_a_totals_margin():
    rng, is_small = np.random.default_rng(0), np.arange(1000) < 100
    old = rng.random(1000)
    new = old + 0.01 * rng.normal(size=1000) + 0.3 * is_small
    cost = make_scorer(lambda y, p: np.abs(y - p).sum(), greater_is_better=False)
    options = {"scoring": cost, "reference": "old", "margin": 100, "by": is_small}
    result = fw.compare_predictions({"new": new, "old": old}, -old, **options)
    result.save("total.json")
    for each in (result, fw.Comparison.load("total.json")):
        # A tenth of the rows loses 30, which is more than a tenth of the margin.
        verdicts = {row.level: row.margin_verdict for row in each.subgroups.rows}
        assert verdicts == {"False": "equivalent", "True": "inferior"}


@pytest.mark.parametrize("name", ["y", "rf_tr"])
def test_a_column_of_targets_or_training_scores_is_no_model(name):
    scores = np.random.default_rng(0).random((3, 8))
    table = dict(zip(["rf", "svm", name], scores, strict=True))
    with pytest.raises(ValueError, match="columns="):
        compared(pd.DataFrame(table))


def test_columns_of_another_metric_are_not_off_the_scale():
    rng = np.random.default_rng(0)
    table = {
        f"{model}_{metric}": size * rng.uniform(0.8, 0.9, 8)
        for model in ("bag", "rf")
        for metric, size in (("RMSE", 500), ("Rsquared", 1))
    }
    result = compared(pd.DataFrame(table), metric="RMSE")
    assert "scale" not in " ".join(result.notes)


@pytest.mark.parametrize("cv", [None, 5])
def test_a_blend_beside_a_dummy_raises_no_alarm(cv):
    tree = DecisionTreeClassifier(max_depth=2, random_state=0)
    models = {"dummy": DummyClassifier(), "bayes": GaussianNB(), "tree": tree}
    data = load_breast_cancer(return_X_y=True)
    result = fw.compare_estimators(models, *data, scoring="roc_auc", cv=cv)
    held = result.predictions("predict_proba")
    blend = {**held, "blend": (held["bayes"] + held["tree"]) / 2}
    assert not fw.compare_predictions(
        blend, held.y, folds=held, scoring="roc_auc"
    ).notes


@pytest.mark.filterwarnings("ignore::foldwise.ComparisonWarning")
def test_a_failed_model_has_a_row_among_the_metrics():
    models = {"a": Ridge(), "b": Ridge(5), "broken": Ridge(-1)}
    frame = fw.compare_estimators(models, X, y, cv=3).to_frame("metrics")
    assert frame[["name", "verdict"]].values[-1].tolist() == ["broken", "failed"]


def test_a_plot_and_a_loss_keep_the_caution_on_few_rows():
    pytest.importorskip("matplotlib")
    noise = np.random.default_rng(0).normal(size=(2, 200))
    noise[0, :2] = 30
    guesses = dict(zip("ab", noise, strict=True))
    result = fw.compare_predictions(
        guesses, np.zeros(200), scoring="neg_mean_squared_error"
    ).as_loss()
    footer = " ".join(result.plot().get_xlabel().split())
    assert "Caution: A few rows decide the difference in mean_squared_error" in footer


def test_subgroups_of_three_models_show_every_models_score_in_one_table():
    subgroups = ridges(3, by={"sex": X[:, 1] > 0}).subgroups
    lines = [line for line in str(subgroups).splitlines() if "  True  " in line]
    row = subgroups.rows[-1]
    assert len(lines) == 3
    assert f"{row.score_b:.1f}" in lines[0] and f"{row.score_a:.1f}" in lines[2]
    assert row.score_a - row.score_b == pytest.approx(row.difference)


def test_a_margin_for_an_unknown_metric_names_the_known_one():
    cost = make_scorer(mean_absolute_error, greater_is_better=False)
    with pytest.raises(ValueError, match="metrics: 'neg_mean_absolute_error'"):
        fw.compare_estimators([Ridge(), Ridge(2)], X, y, scoring=cost, margin={"f": 1})


@pytest.mark.filterwarnings("ignore::foldwise.ComparisonWarning")
def test_a_subgroup_that_is_wrong_in_every_row_fails_the_gate_on_a_total():
    truth, is_broken = np.arange(1000) % 2, np.arange(1000) < 100
    guesses = {"old": truth, "new": np.where(is_broken, 1 - truth, truth)}
    errors = make_scorer(lambda y, p: np.sum(y != p), greater_is_better=False)
    options = {"reference": "old", "margin": 200, "by": {"broken": is_broken}}
    result = fw.compare_predictions(guesses, truth, scoring=errors, **options)
    with pytest.raises(AssertionError, match="inferior in broken=True"):
        result.assert_noninferior("new")
    assert "inferior to old in broken=True" in str(result).partition("\n\n")[0]
    assert "sees no variance" in result.subgroups.notes[0]
