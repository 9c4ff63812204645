"""What to expect from a search's winner, and which of its parameters matter."""

import pickle

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from scipy.linalg import hadamard
from sklearn.linear_model import Ridge
from sklearn.model_selection import ParameterGrid, ParameterSampler

from foldwise import RaceSearchCV, compare_items, compare_search
from foldwise._stats.corrected import variances_of_sums

from optional import sm
from support import X_reg, compared, random_scores, y_reg

GRID = list(
    ParameterGrid({"rate": [0.01, 0.1, 1], "idle": ["a", "b"], "depth": [2, None]})
)


def as_search(candidates, scores):
    results = {f"split{i}_test_score": own for i, own in enumerate(scores.T)}
    return compare_search(results | {"params": candidates}, n_train=80, n_test=20)


def search(candidates, quality, seed=0, n_splits=30):
    scores = np.array(
        [*random_scores([quality(p) for p in candidates], n_splits, seed=seed).values()]
    )
    return as_search(candidates, scores), scores


def peak(params):
    return 0.8 - 0.02 * abs(np.log10(params["rate"]) + 1)


def test_the_optimism_of_equal_models_is_the_mean_of_their_maximum():
    deviations = 0.01 * hadamard(32)[1:6]
    found = compared(dict(enumerate(0.8 + deviations))).optimism()
    std_error = 0.01 * np.sqrt(32 / 31 * (1 / 32 + 0.25))
    # The greatest of five standard normal values has the mean 1.163.
    assert (found.observed, found.optimism) == approx(
        (0.8, 1.163 * std_error), rel=0.02
    )
    assert found.corrected == found.observed - found.optimism


def test_the_optimism_on_one_test_set_by_its_integral():
    result = compare_items(
        dict(enumerate(np.random.default_rng(0).normal(size=(2, 99))))
    )
    (pair,) = result.pairs
    assert result.optimism().optimism == approx(
        pair.std_error * stats.norm.pdf(pair.t_stat), rel=0.05
    )


@pytest.mark.parametrize("compare", [compared, compare_items])
def test_optimism_follows_the_direction_and_not_the_order(compare):
    scores = random_scores([0.8, 0.801, 0.802, 0.79])
    found = compare(scores).optimism()
    assert compare(dict(reversed(scores.items()))).optimism().optimism == approx(
        found.optimism
    )
    loss = compare(
        {n: -s for n, s in scores.items()}, greater_is_better=False
    ).optimism()
    assert loss.corrected == approx(-found.corrected)
    assert compare(dict.fromkeys("abc", scores["m0"])).optimism().optimism == 0


def test_a_model_that_diverged_once_adds_no_optimism():
    scores = random_scores([0.8, 0.801])
    wild = np.r_[-1e9, scores["m0"][1:]]
    assert compared(scores | {"wild": wild}).optimism() == compared(scores).optimism()


def test_an_effect_is_the_corrected_test_of_the_averaged_scores():
    result, scores = search(GRID, peak)
    found, rates = result.effects(), np.array([params["rate"] for params in GRID])
    averaged = compared({str(r): scores[rates == r].mean(axis=0) for r in (0.01, 0.1)})
    (row,), (pair,) = [row for row in found.rows if row.level == "0.01"], averaged.pairs
    (adjusted,) = averaged.with_options(alpha=0.05 / 9).pairs
    assert (row.n, row.b, row.winner) == (4, "0.1", "0.1")
    assert (row.ci_low, row.p_value, row.p_adjusted) == approx(
        (adjusted.ci_low, pair.p_value, 9 * pair.p_value)
    )
    assert [key for key, p in found.varies.items() if p < 0.05] == ["rate"]
    assert found.notes == ()
    assert str(found).startswith("On average over the grid, rate matters.")
    assert f"expect about {result.optimism().corrected:.3f}" in str(result)
    assert len(found.plot().figure.axes) == 3
    assert pickle.loads(pickle.dumps(found)) == found


def welch(*parts):
    """Return the sum of some (variance, df), and Satterthwaite's df for it."""
    total = sum(variance for variance, _ in parts)
    return total, total**2 / sum(variance**2 / df for variance, df in parts)


@pytest.mark.parametrize("noisy", ["a", "b"])
def test_an_effect_in_an_uneven_grid_against_least_squares(noisy):
    # Noise in the rare value makes the robust variance the larger, else the pooled.
    first, second = np.array([*"aaabbbbbbbbb"]), np.array([*"xxyxxxyyyyyy"])
    luck = np.random.default_rng(0).normal(size=12) * np.where(first == noisy, 9, 1)
    means = 0.7 + 0.03 * (first == "b") + luck / 300
    scores = np.array([*random_scores(means).values()])
    grid = [{"first": a, "second": b} for a, b in zip(first, second, strict=True)]
    design = np.c_[np.ones(12), first == "b", second == "y"]
    fit = sm.OLS(scores.mean(axis=1), design).fit()
    by_split = np.linalg.lstsq(design, scores, rcond=None)[0][1]
    assert (fit.HC2_se[1] > fit.bse[1]) == (noisy == "a")
    variance, df = welch(
        (by_split.var(ddof=1) * (1 / 30 + 0.25), 29),
        (max(fit.HC2_se[1], fit.bse[1]) ** 2, fit.df_resid),
    )
    row = as_search(grid, scores).effects().rows[0]
    assert row.p_value == approx(2 * stats.t.sf(fit.params[1] / variance**0.5, df))


def test_a_stopped_candidate_brings_its_few_degrees_of_freedom_to_an_effect():
    finished, stopped = (np.random.default_rng(n).normal(size=n) for n in (30, 4))
    deviations = np.zeros((2, 30))
    deviations[0] = finished - finished.mean()
    deviations[1, :4] = stopped - stopped.mean()
    _, df = variances_of_sums(np.eye(2), deviations, np.array([30, 4]), 0.25)
    _, expected = welch(
        (finished.var(ddof=1) * (1 / 30 + 0.25), 29),
        (stopped.var(ddof=1) * (1 / 4 + 0.25), 3),
    )
    assert df[0, 1] == approx(expected)
    assert expected < 20


def test_the_effect_of_a_raced_value_is_the_test_of_its_one_candidate():
    search = RaceSearchCV(Ridge(), {"alpha": [0.1, 1000]}).fit(X_reg, y_reg)
    result = search.comparison_
    assert result.stopped["alpha=1000"] < 10
    corrected = result.with_options(method="corrected")
    assert corrected.effects().rows[1].p_value == approx(corrected.pairs[0].p_value)
    row, pair = result.effects().rows[1], result.pairs[0]
    expected = 2 * stats.t.sf(pair.difference / pair.std_error, pair.df)
    assert row.p_value == approx(expected, rel=1e-6, abs=0)
    assert result.effects().method.startswith("By-row t-test")


def test_a_best_value_at_the_edge():
    result, _ = search(GRID, lambda params: 0.8 + 0.03 * np.log10(params["rate"]))
    assert "upper edge" in result.effects().notes[0]
    assert "widen the grid" in " ".join(str(result).split())


def test_a_parameter_that_only_some_candidates_have():
    grids = [
        {"model": [Ridge()], "C": [1, 2]},
        {"model": [None], "C": [1, 2], "gamma": [1, 2, 3]},
    ]
    result, scores = search(
        list(ParameterGrid(grids)), lambda params: 0.8 + 0.05 * params.get("gamma", 0)
    )
    rows = {(row.variable, row.level): row for row in result.effects().rows}
    assert [rows["gamma", level].n for level in "123"] == [2, 2, 2]
    assert rows["model", "Ridge"].difference == approx(
        scores[:2].mean() - scores[2:].mean()
    )


@pytest.mark.slow
def test_a_randomized_search_finds_the_parameter_that_matters_and_no_other():
    space = {
        "rate": stats.loguniform(1e-4, 1),
        "idle": stats.uniform(),
        "flag": [True, False],
    }
    found = [
        search(
            list(ParameterSampler(space, 24, random_state=seed)),
            lambda params: 0.05 * np.log(params["rate"]),
            seed,
            10,
        )[0].effects()
        for seed in range(60)
    ]
    assert (
        np.mean([min(f.varies["idle"], f.varies["flag"]) < 0.05 for f in found]) <= 0.05
    )
    assert np.mean([f.varies["rate"] < 0.05 for f in found]) > 0.9
    assert [row.n for row in found[0].rows if row.variable == "rate"] == [6] * 4


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
def test_a_race_with_failed_candidates():
    grid = {"alpha": [-1, 0.1, 30, 300], "tol": [1e-4, 1e-3]}
    result = RaceSearchCV(Ridge(), grid).fit(X_reg, y_reg).comparison_
    found = result.effects()
    assert result.stopped
    assert found.varies["alpha"] < 0.05 < found.varies["tol"]
    assert "2 candidates that failed" in found.notes[0]


def test_without_effects_the_printout_goes_on():
    with pytest.raises(ValueError, match="needs the parameters of a search"):
        compared(random_scores([0.8, 0.9])).effects()
    result, _ = search([{"a": 1, "b": 1}, {"a": 2, "b": 2}], lambda params: 0.8)
    with pytest.raises(ValueError, match="too few, or too alike"):
        result.effects()
    assert "expect about" in str(result)


def test_a_steady_winner_still_owes_something_to_its_noisy_rivals():
    steady, noisy = [0.75] * 4, [0.5, 1, 0.5, 1]
    # The greater of two equal models gains the gap's standard error / sqrt(2 pi).
    expected = np.std(noisy, ddof=1) * np.sqrt((1 / 4 + 1 / 4) / (2 * np.pi))
    for scores in ({"a": steady, "b": noisy}, {"b": noisy, "a": steady}):
        found = compared(scores).optimism()
        assert found.optimism == approx(expected, rel=0.03)


@pytest.mark.parametrize("rates", [[1e-5, 0.01, 1], [1e-5, 0.01, 1, 2, 3]])
def test_candidates_that_diverged_do_not_hide_the_best_value(rates):
    grid = list(ParameterGrid({"rate": rates, "idle": ["a", "b"]}))
    _, scores = search(grid, lambda p: 0.1 if p["rate"] < 0.01 else 0.9)
    scores[[p["rate"] >= 1 for p in grid]] *= -1e20
    found = as_search(grid, scores).effects()
    (row,) = (row for row in found.rows if row.level == "1e-05")
    assert (row.b, row.difference) == ("0.01", approx(-0.8, abs=0.02))
    assert not any("edge" in note for note in found.notes)


def test_the_rounding_of_a_fit_is_no_effect():
    space = {"alpha": list(range(6)), "tol": [1, 2, 3], "seed": [0, 1, 2, 3]}
    by_alpha = np.random.default_rng(0).random((6, 5))
    for seed in range(20):
        params = list(ParameterSampler(space, 25, random_state=seed))
        scores = by_alpha[[p["alpha"] for p in params]]
        varies = as_search(params, scores).effects().varies
        assert (varies["tol"], varies["seed"]) == (1, 1)


@pytest.mark.parametrize("n_values", [3, 6])
def test_parameters_that_move_together_get_no_verdict(n_values):
    grid = [
        {"kernel": [kernel], "cache": [cache], "C": list(range(n_values))}
        for kernel, cache in (("linear", 100), ("rbf", 200))
    ]
    result, _ = search(list(ParameterGrid(grid)), lambda p: p["cache"] / 400)
    found = result.effects()
    assert list(found.varies) == ["C"]
    assert [note.split()[0] for note in found.notes] == ["cache", "kernel"]


def test_a_peak_inside_the_last_range_is_not_at_the_edge():
    grid = [{"x": x} for x in np.linspace(0.01, 1, 40)]
    inside, _ = search(grid, lambda p: -abs(p["x"] - 0.85))
    beyond, _ = search(grid, lambda p: p["x"])
    assert inside.effects().notes == ()
    assert "upper edge" in beyond.effects().notes[0]


def test_narrow_ranges_have_labels_of_their_own():
    grid = [{"beta": beta} for beta in np.linspace(0.999, 0.9999, 30)]
    levels = [row.level for row in search(grid, lambda p: 0.8)[0].effects().rows]
    ends = [float(end) for level in levels for end in level.split(" to ")]
    assert ends == sorted(set(ends))
    assert ends[-1] == approx(0.9999)


def test_ranges_that_coincide_by_chance_are_still_compared():
    # The three lowest values of each parameter were drawn together.
    others = [0, 1, 2, 3, 6, 9, 4, 7, 10, 5, 8, 11]
    grid = [{"x": x, "z": z} for x, z in enumerate(others)]
    found = search(grid, lambda p: p["x"] / 20)[0].effects()
    assert found.varies["x"] < 0.05


def test_the_paragraph_for_a_paper_says_how_close_the_contenders_are():
    result = search(GRID, peak)[0]
    most = max(
        -model.gap for model in result.ranking if model.name in result.contenders
    )
    assert f"means are within {most:.3f} of the best" in result.summary()
