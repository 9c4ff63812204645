"""Races among models whose scores are scripted, so that the rule can be checked."""

import re

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from foldwise import ComparisonWarning, compare_estimators, compare_search

from support import compared, random_scores, record, take_counts

ROWS = np.arange(150)[:, None]
SPLITS = [
    (np.roll(ROWS[:, 0], -i)[30:], np.roll(ROWS[:, 0], -i)[:30]) for i in range(30)
]


class Scripted(BaseEstimator):
    def __init__(self, name, scores, second=None):
        self.name, self.scores, self.second = name, scores, second

    def fit(self, X, y=None):
        record("log", self.name)
        return self


def read_script(model, X):
    second = model.scores if model.second is None else model.second
    return {"first": model.scores[X[0, 0]], "second": second[X[0, 0]]}


def race(scores, second=None, **options):
    models = {
        name: Scripted(name, own, (second or {}).get(name))
        for name, own in scores.items()
    }
    return compare_estimators(
        models, ROWS, cv=SPLITS, scoring=read_script, race=True, **options
    )


def published_rule(scores):
    def t(level, m):
        return stats.t.isf(level / 2, m - 1)

    k, live, stopped = len(scores), list(scores), {}
    for m in range(3, 30):
        leader = max(live, key=lambda name: scores[name][:m].mean())
        for name in [name for name in live if name != leader]:
            d = scores[leader][:m] - scores[name][:m]
            g, s = d.mean(), d.std(ddof=1)
            is_worse = g > t(0.05 / max(k - 1, 50), m) * s * np.sqrt(1 / m + 0.25)
            cannot_lead = g > t(0.05, m) * s * np.sqrt(1 / m - 1 / 30) or not d.any()
            is_hopeless = g <= t(0.05 / (k - 1), 30) * s * np.sqrt(1 / 30 + 0.25)
            if is_worse or (k > 5 and cannot_lead and is_hopeless):
                live.remove(name)
                stopped[name] = m
    return stopped


GRID = random_scores(np.linspace(0.8, 0.7, 12))


@pytest.mark.parametrize("k", [2, 5, 6, 40])
def test_the_rule_and_the_fits(k):
    scores = random_scores(np.linspace(0.8, 0.7, k), seed=k)
    result = race(scores)
    assert result.stopped == published_rule(scores) != {}
    assert take_counts("log") == dict.fromkeys(scores, 30) | result.stopped
    assert (result.failures, result.notes) == ({}, ())


def test_a_stopped_model_is_tested_on_the_splits_that_both_have():
    result = race(GRID)
    for name, m in result.stopped.items():
        expected = compared({n: GRID[n][:m] for n in (name, result.best)}).pairs[0]
        pair = result.pair(name, result.best)
        assert (pair.difference, pair.p_value, pair.df) == approx(
            (expected.difference, expected.p_value, m - 1)
        )
        assert list(result.scores[name]) == list(GRID[name][:m])
    with pytest.raises(ValueError, match="a race stopped some"):
        result.tukey()
    assert "Holm" in result.with_options(adjust="max-t").to_markdown("pairs")


def test_every_report_shows_who_stopped():
    result = race(GRID)
    frame = result.to_frame().set_index("name")
    assert frame["n_splits"][frame["stopped"]].to_dict() == result.stopped
    assert len(result.to_frame("scores")) == frame["n_splits"].sum()
    for text in (result.summary(), result.to_latex("pairs")):
        assert f"race stopped {len(result.stopped)} of 12" in " ".join(text.split())
    assert all("stopped early" in text for text in (str(result), result._repr_html_()))
    for kind in ("differences", "means", "scores"):
        remarks = [text.get_text() for text in result.plot(kind).texts]
        assert sum("stopped after" in remark for remark in remarks) == 10


def test_a_stopped_models_score_and_difference_agree():
    table = race(GRID).to_frame("metrics").query("metric == 'first'")
    assert list(table.score - table.score.iloc[0]) == approx(list(table.difference))


def test_a_stopped_model_is_never_best_nor_worse_for_being_better():
    result = race(GRID, second={"m11": GRID["m11"] + 5}).for_metric("second")
    assert "m11" in result.stopped
    assert result.best == "m0"
    assert "m11" in result.contenders
    assert '"m11" is significantly better than "m0"' in result.summary()


def test_the_reference_runs_to_the_end_and_its_rivals_until_they_are_settled():
    assert "m11" in race(GRID).stopped
    result, full = race(GRID, reference="m11"), compared(GRID, reference="m11")
    assert "m11" not in result.stopped
    assert [p.winner for p in result.pairs][:7] == [p.winner for p in full.pairs][:7]


def test_a_model_that_may_be_within_the_margin_goes_on():
    assert "m1" in race(GRID).stopped
    assert "m1" not in race(GRID, margin=0.03).stopped


@pytest.mark.filterwarnings("ignore:.*differ by the same amount")
def test_constant_scores_and_copies():
    result = race({"a": np.full(30, 0.9), "b": np.full(30, 0.8)})
    assert result.stopped == {"b": 10}  # Not before ten equal gaps rule out chance.
    assert race(dict.fromkeys("abcdef", GRID["m0"])).stopped == dict.fromkeys(
        "bcdef", 3
    )


@pytest.mark.parametrize("split", [1, 25])
def test_a_leader_that_fails_takes_no_one_with_it(split):
    star = GRID["m0"] + 1 + 0.01 * np.cos(np.arange(30))
    star[split] = np.nan
    with pytest.warns(ComparisonWarning, match="1 model of 13 failed"):
        result = race(GRID | {"star": star})
    assert (result.best, list(result.failures), len(result.scores["m0"])) == (
        "m0",
        ["star"],
        30,
    )
    assert "star" not in result.stopped
    assert max(take_counts("log").values()) == 30


def test_a_split_that_no_model_can_score_is_dropped():
    with pytest.warns(ComparisonWarning, match="2 of 30 splits"):
        result = race(
            {
                name: np.where(np.isin(range(30), [1, 20]), np.nan, s)
                for name, s in GRID.items()
            }
        )
    assert (len(result.scores["m0"]), result.failures) == (28, {})


def test_the_cache_and_the_progress_bar(capsys):
    first = race(GRID, cache_dir="cache", progress=True)
    n_fits = take_counts("log").total()
    assert f"{n_fits}/{n_fits}" in capsys.readouterr().err.split("\r")[-1]
    assert race(GRID, cache_dir="cache").stopped == first.stopped
    assert not take_counts("log")
    models = {name: Scripted(name, scores) for name, scores in GRID.items()}
    compare_estimators(models, ROWS, cv=SPLITS, scoring=read_script, cache_dir="cache")
    assert take_counts("log").total() == 360 - n_fits
    assert race(GRID, cache_dir="cache").pairs == first.pairs


def zigzag(level, size=0.004):
    return level + size * (-1.0) ** np.arange(30)


def test_a_model_that_is_level_with_the_reference_goes_on():
    scores = {"top": zigzag(0.9, 0), "old": zigzag(0.7), "new": zigzag(0.7, -0.004)}
    assert "new" in race(scores).stopped
    assert "new" not in race(scores, reference="old").stopped


def test_a_gap_just_beyond_the_margin_goes_on_while_it_may_drift_back():
    scores = {"top": zigzag(0.9, 0), "near": zigzag(0.85, -0.004)}
    assert race(scores).stopped["near"] < 8
    assert race(scores, margin=0.049).stopped["near"] > 12


def test_a_stopped_pair_is_corrected_for_its_own_splits_only():
    scores = np.array([GRID["m0"][:6], [*GRID["m1"][:3], *[np.nan] * 3]])
    results = {f"split{i}_test_score": scores[:, i] for i in range(6)}
    results |= {"params": [{"C": 1}, {"C": 2}], "n_splits_run": [6, 3]}
    result = compare_search(results, n_train=100, n_test=[10] * 3 + [30] * 3)
    spread = np.std(scores[0, :3] - scores[1, :3], ddof=1)
    assert result.pairs[0].std_error == approx(spread * np.sqrt(1 / 3 + 0.1))


def test_a_stopped_model_is_placed_by_its_gap_and_not_by_its_easy_splits():
    hard = np.r_[[0] * 3, [-0.3] * 3] + GRID["m0"][:6]
    scores = np.array([hard, hard - zigzag(0.1)[:6], hard - zigzag(0.05)[:6]])
    scores[1, 3:], scores[2, 5:] = np.nan, np.nan
    results = {f"split{i}_test_score": scores[:, i] for i in range(6)}
    results |= {"params": [{"C": c} for c in (1, 2, 3)], "n_splits_run": [6, 3, 5]}
    result = compare_search(results, n_train=100, n_test=25)
    assert [model.name for model in result.ranking] == ["C=1", "C=3", "C=2"]


def test_a_model_that_was_stopped_ahead_of_the_winner_is_taken_up_again():
    early = np.where(np.arange(30) < 6, zigzag(0.95, 0.001), zigzag(0.7))
    scores = {"early": early, "steady": zigzag(0.85, 0), "noisy": zigzag(0.8, 0.1)}
    result = race(scores)
    assert (result.best, "steady" in result.stopped) == ("steady", False)


def test_the_frame_of_a_race_reads_back():
    result = race(GRID)
    again = compared(result.to_frame("scores").sample(frac=1, random_state=0))
    assert (again.stopped, again.contenders) == (result.stopped, result.contenders)


@pytest.mark.filterwarnings("ignore::foldwise.ComparisonWarning")
@pytest.mark.parametrize("seed", [0, 8, 14, 24])
def test_a_leader_whose_huge_losses_come_later_does_not_win(seed):
    X, y = make_classification(600, 6, n_informative=4, flip_y=0.1, random_state=0)
    tree = DecisionTreeClassifier(max_depth=3, random_state=0)
    models = {"lr": LogisticRegression(), "dt": tree}
    options = {"scoring": "neg_log_loss", "race": True, "random_state": seed}
    assert not compare_estimators(models, X, y, **options).pairs[0].significant


@pytest.mark.parametrize(("loss", "n_splits"), [(0, 3), (1, 21)])
def test_without_rows_a_beaten_model_resumes_up_to_the_leaders_worst_split(
    loss, n_splits
):
    lucky = zigzag(0.9, 0.001) - loss * (np.arange(30) == 20)
    result = race({"lucky": lucky, "steady": zigzag(0.8, 0)})
    assert result.stopped == {"steady": n_splits}
    assert result.pairs[0].significant == (not loss)


def test_a_score_that_is_not_the_models_own_mean_is_marked():
    result = race(GRID)
    for text in (str(result), result.to_markdown(), result._repr_html_()):
        assert len(re.findall(r"est\. \d", text)) >= len(result.stopped)
        assert "the best mean plus the gap" in " ".join(text.split())
    assert '"m4" is estimated at' in result.summary()


@pytest.mark.filterwarnings("ignore:.top. beats")
def test_a_model_that_beats_the_reference_early_runs_to_the_end():
    lucky = zigzag(0.8, 0.001) - 3 * (np.arange(30) == 20)
    scores = {"top": zigzag(0.99, 0.002), "lucky": lucky, "old": zigzag(0.7, 0)}
    result = race(scores, reference="old")
    assert "lucky" not in result.stopped
    assert not result.pair("lucky", "old").significant
