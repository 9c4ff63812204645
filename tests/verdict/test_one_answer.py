"""No two reports of a result disagree, whatever the entry point and the options."""

from functools import cache

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from sklearn import model_selection as ms
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

import foldwise as fw

from agreement import assert_one_answer
from optional import pd
from support import GROUPS, X, X_reg, classifiers, compared, random_scores, y, y_reg

pytestmark = pytest.mark.filterwarnings("ignore::foldwise.ComparisonWarning")
MAE = "neg_mean_absolute_error"
SMOOTHING = [1e-9, 0.5, 3, 30]
MODELS = {f"m{i}": GaussianNB(var_smoothing=s) for i, s in enumerate(SMOOTHING)}
NOISE = np.random.default_rng(0).normal(size=(4, 150)) * np.c_[[0.4, 0.45, 0.6, 0.9]]
GUESSES = {f"m{i}": y + noise for i, noise in enumerate(NOISE)}
LABELS = {name: (guess > 0.5).astype(int) for name, guess in GUESSES.items()}
DATED = pd.Series(y, pd.date_range("2020", periods=150))
LEVELS = np.arange(150) % 3


def search():
    grid = {"var_smoothing": SMOOTHING}
    return ms.GridSearchCV(GaussianNB(), grid, scoring="neg_log_loss").fit(X, y)


ENTRY_POINTS = {
    "default": lambda: fw.compare_estimators(
        MODELS, X, y, scoring=["neg_log_loss", "f1"], by=LEVELS
    ),
    "two": lambda: fw.compare_estimators(dict([*MODELS.items()][::2]), X, y),
    "folds": lambda: fw.compare_estimators(
        MODELS, X, y, scoring="neg_brier_score", cv=5
    ),
    "groups": lambda: fw.compare_estimators(MODELS, X, y, groups=GROUPS, by=LEVELS),
    "forward": lambda: fw.compare_estimators(
        MODELS, X, y, cv=ms.TimeSeriesSplit(), by=LEVELS
    ),
    "race": lambda: fw.compare_estimators(
        MODELS, X, y, scoring="neg_log_loss", race=True
    ),
    "scores": lambda: compared(
        random_scores([0.8, 0.79, 0.785, 0.77, 0.8]), metric="f1"
    ),
    "search": lambda: fw.compare_search(search(), X, y),
    "refits": lambda: fw.compare_search(search(), X, y, method="by-row"),
    "out of fold": lambda: fw.compare_predictions(
        GUESSES, y, scoring=MAE, folds=LEVELS, by=y
    ),
    "delong": lambda: fw.compare_predictions(GUESSES, y, scoring="roc_auc", by=LEVELS),
    "mcnemar": lambda: fw.compare_predictions(LABELS, y, scoring="accuracy", by=LEVELS),
    "dates": lambda: fw.compare_predictions(
        GUESSES, DATED, scoring=MAE, by=LEVELS
    ).as_loss(),
    "fitted": lambda: fw.compare_fitted(
        {
            n: GaussianNB(**m.get_params()).fit(X[:40], y[:40])
            for n, m in MODELS.items()
        },
        X[40:],
        y[40:],
        scoring="neg_log_loss",
    ),
    "runs": lambda: fw.compare_items(
        {"m0": fw.Runs(NOISE[:2] ** 2), "m1": NOISE[2] ** 2, "m2": NOISE[3] ** 2},
        metric="mse",
    ),
}


@cache
def made_by(entry_point):
    return ENTRY_POINTS[entry_point]()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
def test_all_the_reports_agree(entry_point, seed):
    result = made_by(entry_point)
    rng = np.random.default_rng([seed, *entry_point.encode()])
    reference = rng.choice([None, None, result.best, result.names[-1]])
    sides = ["two-sided", "two-sided", "greater", "less"]
    may_be_directed = reference is not None or len(result.names) == 2
    scale = abs(result.ranking[-1].gap)
    result = result.with_options(
        reference=reference,
        alternative=rng.choice(sides) if may_be_directed else "two-sided",
        alpha=rng.choice([0.01, 0.05, 0.3]),
        adjust=["holm", "bonferroni", "fdr_bh", "max-t", "none"][seed % 5],
        margin=rng.choice([None, None, 0.3 * scale, 1.5 * scale]),
    )
    assert_one_answer(result, with_plot=seed < 2)


@pytest.mark.parametrize(
    ("adjust", "level"),
    [
        ("holm", lambda m, r: 0.05 / max(m - r, 1)),
        ("bonferroni", lambda m, r: 0.05 / m),
        ("fdr_bh", lambda m, r: 0.05 * max(r, 1) / m),
        ("none", lambda m, r: 0.05),
    ],
)
def test_the_intervals_have_the_level_at_which_the_adjustment_stopped(adjust, level):
    pairs = made_by("scores").with_options(adjust=adjust).pairs
    n_rejected = sum(pair.significant for pair in pairs)
    assert 0 < n_rejected < 9
    critical = stats.t.isf(level(10, n_rejected) / 2, 29)
    for pair in pairs:
        assert pair.ci_high - pair.difference == approx(critical * pair.std_error)


@pytest.mark.slow
def test_the_intervals_of_max_t_among_equal_models_are_tukeys():
    scores = random_scores([0.8] * 5, n_splits=2000)
    (pair, *_) = compared(scores, adjust="max-t").pairs
    expected = stats.studentized_range.isf(0.05, 5, 1999) / np.sqrt(2)
    assert (pair.ci_high - pair.difference) / pair.std_error == approx(
        expected, rel=0.02
    )


def test_margins_among_all_pairs_do_not_depend_on_the_order_of_the_models():
    scores = random_scores([0.8, 0.79, 0.785, 0.77, 0.8])
    first, second = (
        compared(dict(items), margin=0.025)
        for items in (scores.items(), [*scores.items()][::-1])
    )
    assert str(first) == str(second)
    assert first.pair("m1", "m0").p_noninferior == second.pair("m1", "m0").p_noninferior


def test_a_margins_interval_lies_within_that_of_the_difference():
    result = made_by("scores").with_options(reference="m0", margin=0.025)
    assert len({pair.margin_verdict for pair in result.pairs}) > 1
    for pair in result.pairs:
        assert pair.ci_low <= pair.margin_low < pair.margin_high <= pair.ci_high


@pytest.mark.slow
def test_tukey_and_the_probabilities_use_the_wider_test_and_anova_says_it_does_not():
    X, y = make_classification(150, 10, flip_y=0.1, random_state=8)
    models = {"1": KNeighborsClassifier(1), "9": KNeighborsClassifier(9)}
    result = fw.compare_estimators(models, X, y)
    (pair,), tukey = result.pairs, result.tukey()
    assert pair.p_value < 0.05 < pair.p_adjusted
    assert (tukey.p_values[0, 1], tukey.ci_low[0, 1], tukey.ci_high[0, 1]) == approx(
        (pair.p_adjusted, pair.ci_low, pair.ci_high), rel=1e-5
    )
    assert "widened by the variance of the rows" in " ".join(str(tukey).split())
    assert result.probabilities("1", "9").better == approx(pair.p_adjusted / 2)
    assert "does not allow for the variance of the rows" in result.anova().notes[0]
    folds = fw.compare_estimators(models, X, y, cv=5)
    assert folds.tukey().p_values[0, 1] == approx(folds.pairs[0].p_adjusted, rel=1e-5)


@pytest.mark.slow
def test_tukey_says_so_when_it_does_not_reach_the_comparisons_verdict():
    seen = set()
    for seed in range(20):
        result = compared(random_scores([0.8, 0.81, 0.82], n_splits=10, seed=seed))
        tukey = result.tukey()
        claims = list(tukey.to_frame()["significant"])
        differs = claims != [pair.significant for pair in result.pairs]
        assert ("does not reach" in " ".join(tukey.notes)) == differs
        seen.add(differs)
    assert seen == {True, False}


@pytest.mark.parametrize(
    ("entry_point", "steps"),
    [
        ("scores", []),
        ("mcnemar", []),
        ("two", ["widening"]),
        ("default", ["widening", "subgroups on splits"]),
        ("forward", ["how far in time", "few rows", "subgroups on splits"]),
        ("search", ["optimism"]),
        ("runs", ["training runs"]),
    ],
)
def test_the_summary_lists_the_steps_that_are_not_published(entry_point, steps):
    summary = made_by(entry_point).summary()
    listed = summary.partition(" foldwise's own.")[0].rpartition(". ")[2]
    assert ("foldwise's own" in summary) == bool(steps)
    assert [step for step in steps if step not in listed] == []


def test_the_summary_says_that_a_race_rests_on_simulation():
    models = {"guess": DummyRegressor(), "ridge": Ridge(), "other": Ridge(2)}
    result = fw.compare_estimators(models, X_reg, y_reg, race=True)
    assert "the race's rule for stopping are foldwise's own" in result.summary()


def test_delongs_interval_is_the_published_one_and_a_margin_is_more_cautious():
    result = fw.compare_predictions(dict([*GUESSES.items()][:2]), y, scoring="roc_auc")
    (pair,), gated = result.pairs, result.with_options(margin=0.01)
    assert pair.ci_high - pair.difference == approx(1.959964 * pair.std_error)
    assert pair.difference - pair.ci_low == approx(1.959964 * pair.std_error)
    (own,) = gated.pairs
    assert own.margin_high - own.margin_low > 2 * 1.645 * pair.std_error
    assert "widened" not in str(result) + result.summary()
    assert "widened where few rows differ" in " ".join(str(gated).split())
    assert "widening where few rows differ is foldwise's own" in gated.summary()


def test_the_gate_and_the_printout_agree_on_a_metric_without_rows():
    def own(model, X, y):
        return np.mean(model.predict(X) == y)

    scoring, margins = (
        {"accuracy": "accuracy", "own": own},
        {"accuracy": 0.3, "own": 0.3},
    )
    result = fw.compare_estimators(
        classifiers(), X, y, scoring=scoring, margin=margins, reference="tree"
    ).with_options(method="by-row")
    assert str(result).startswith("bayes is non-inferior to tree on accuracy and own.")
    result.assert_noninferior("bayes")


def test_many_metrics_hide_no_model_that_is_named_and_keep_one_table():
    models = {f"ridge regression {a}": Ridge(a) for a in (0.1, 1, 30)}
    errors = ["mean_absolute", "mean_squared", "root_mean_squared", "median_absolute"]
    scoring = ["r2", "explained_variance", "neg_mean_absolute_percentage_error"]
    scoring += [f"neg_{name}_error" for name in errors]
    result = fw.compare_estimators(
        models | {"mean": DummyRegressor()}, X_reg, y_reg, scoring=scoring, n_splits=5
    )
    _, table, *rest = str(result).split("\n\n")
    assert all(table.count(f"\n{name} ") == 7 for name in result.names)
    assert table.splitlines()[0].endswith("verdict")
    assert not any("verdict" in part for part in rest)


@pytest.mark.parametrize(
    ("scoring", "advice"),
    [
        ("neg_mean_squared_error", "Try the absolute error"),
        (MAE, "try a target on the log scale"),
        ("neg_log_loss", "Try the Brier score"),
    ],
)
def test_the_advice_on_extreme_rows_suits_the_metric(scoring, advice):
    usual = np.where(y, 0.9, 0.1) + NOISE[0] / 100
    extreme = np.r_[1 - y[0] if "log" in scoring else 99, usual[1:]]
    guesses = {"a": usual + NOISE[1] / 100, "b": extreme}
    (note,) = fw.compare_predictions(guesses, y, scoring=scoring).notes
    assert scoring in note
    assert advice in note


def test_a_plan_states_the_observed_difference_and_counts_groups():
    result = made_by("groups")
    plan = result.plan("m0", "m2", difference=0.01)
    text = " ".join(str(plan).split())
    assert f"is {abs(result.pair('m0', 'm2').difference):.3g}. With these data" in text
    assert f"about {-(-plan.n_rows // 5):,} groups ({plan.n_rows:,} rows)" in text


@pytest.mark.parametrize("kind", ["differences", "means", "scores"])
def test_a_dummy_does_not_squash_the_real_models(kind):
    X, y = make_classification(3000, class_sep=3, random_state=0)
    models = {
        "a": GaussianNB(),
        "b": GaussianNB(var_smoothing=1),
        "dummy": DummyClassifier(),
    }
    ax = fw.compare_estimators(models, X, y, n_splits=8).plot(kind)
    assert np.ptp(ax.get_xlim()) < 0.1
    assert "0.4" in ax.texts[-1].get_text() or "0.5" in ax.texts[-1].get_text()


def test_the_plot_of_subgroups_shades_the_margin():
    subgroups = made_by("mcnemar").with_options(margin=0.07).subgroups
    (shade,) = subgroups.plot().patches
    corners = shade.get_patch_transform().transform(shade.get_path().vertices)
    assert (corners[:, 0].min(), corners[:, 0].max()) == approx((-0.07, 0.07))
