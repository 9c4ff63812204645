"""With `time`, the period is the unit of evidence and the rows' order is not."""

from itertools import product

import numpy as np
import pytest
from pytest import approx
from scipy import signal
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import TimeSeriesSplit

from foldwise import (
    ComparisonWarning,
    compare_estimators,
    compare_items,
    compare_predictions,
)

from agreement import assert_one_answer
from optional import durbin_watson

pd = pytest.importorskip("pandas")
pytestmark = pytest.mark.filterwarnings("ignore:The evidence rests|A few periods")
MSE = "neg_mean_squared_error"
rng = np.random.default_rng(0)
YEARS = np.tile(np.arange(1990, 2014), 8)  # Sorted by series, and not by time.
DATES = pd.to_datetime(YEARS.astype(str))
ERRORS = pd.DataFrame(
    rng.normal(size=(24, 2))[YEARS - 1990] + rng.normal(size=(192, 2))
)
ZEROS = pd.Series(np.zeros(192))
FEATURES = np.c_[ERRORS, YEARS - 2000]
TARGET = FEATURES.sum(axis=1) + rng.normal(size=192)
ORIGINS = [(year > YEARS, year == YEARS) for year in range(1994, 2014)]
MODELS = {"light": Ridge(1), "heavy": Ridge(50)}


def numbers(result):
    (pair,) = result.pairs
    return approx((pair.difference, pair.std_error, pair.df))


@pytest.mark.parametrize("horizon", [None, 1, 3])
@pytest.mark.parametrize(
    "time",
    [
        YEARS,
        DATES,
        DATES.to_period("M"),
        DATES.strftime("%Y-%m-%d"),
        DATES.tz_localize("UTC"),
    ],
)
def test_a_panel_is_tested_as_the_series_of_its_periods(time, horizon):
    by_year = np.sqrt((ERRORS**2).groupby(YEARS).mean())
    expected = compare_predictions(
        by_year.reset_index(drop=True),
        np.zeros(24),
        scoring=MSE,
        horizon=horizon or "auto",
    ).pairs[0]
    result = compare_predictions(ERRORS, ZEROS, scoring=MSE, time=time, horizon=horizon)
    assert numbers(result) == (expected.difference, expected.std_error, expected.df)
    assert "24 periods" in result.summary()


@pytest.mark.slow
@pytest.mark.parametrize("scoring", [MSE, "neg_max_error"])
@pytest.mark.parametrize("index", [DATES, pd.date_range("2020", periods=192)])
def test_dates_in_the_index_give_one_result_in_any_order(index, scoring):
    table = ERRORS.assign(y=0.0).set_index(index)
    first, second = (
        compare_predictions(
            rows[[0, 1]], rows["y"], scoring=scoring, horizon="auto"
        ).pairs[0]
        for rows in (table.sort_index(), table.sample(frac=1, random_state=0))
    )
    assert first.p_value == approx(second.p_value)


def test_dates_without_time_get_a_caution():
    with pytest.warns(ComparisonWarning, match="pass the dates as time="):
        compare_predictions(ERRORS.set_index(DATES), ZEROS.set_axis(DATES), scoring=MSE)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"time": YEARS[1:]}, "time must have one entry"),
        ({"time": np.r_[np.nan, YEARS[1:]]}, "time is missing at row 0"),
        ({"time": DATES.where(YEARS > 1990)}, "time is missing"),
        ({"time": ["Jan", "Feb"] * 96}, "pandas.to_datetime"),
        ({"time": 0 * YEARS}, "at least two periods"),
        ({"groups": YEARS}, "not both"),
        ({"horizon": 13}, "horizon must be at most 12"),
    ],
)
def test_bad_time(change, message):
    with pytest.raises(ValueError, match=message):
        compare_predictions(ERRORS, ZEROS, scoring=MSE, **{"time": YEARS} | change)


def test_by_row_tests_rolling_origins_by_period():
    forecasts = {name: np.empty(192) for name in MODELS}
    for (name, model), (train, test) in product(MODELS.items(), ORIGINS):
        fitted = clone(model).fit(FEATURES[train], TARGET[train])
        forecasts[name][test] = fitted.predict(FEATURES[test])
    tested = YEARS >= 1994
    (expected,) = compare_predictions(
        {name: own[tested] for name, own in forecasts.items()},
        TARGET[tested],
        scoring=MSE,
        time=YEARS[tested],
    ).pairs
    order = np.argsort(YEARS, kind="stable")
    in_order = [(train[order], test[order]) for train, test in ORIGINS]
    for X, y, options in (
        (FEATURES, TARGET, {"cv": ORIGINS, "time": YEARS}),
        (pd.DataFrame(FEATURES, DATES), TARGET, {"cv": ORIGINS}),
        (FEATURES[order], TARGET[order], {"cv": in_order, "groups": YEARS[order]}),
    ):
        result = compare_estimators(
            MODELS, X, y, scoring=MSE, method="by-row", **options
        )
        assert numbers(result) == (expected.difference, expected.std_error, expected.df)


def test_rolling_splits_on_rows_sorted_by_series_ask_for_time():
    with pytest.warns(ComparisonWarning, match="period as time="):
        compare_estimators(MODELS, FEATURES, TARGET, cv=ORIGINS)
    with pytest.raises(ValueError, match="period as time="):
        compare_estimators(MODELS, FEATURES, TARGET, cv=ORIGINS, method="by-row")
    result = compare_estimators(MODELS, FEATURES, TARGET, cv=ORIGINS, time=YEARS)
    assert (result.method, "time-series" in str(result)) == ("by-row", False)


def test_splits_that_ignore_time_get_a_caution():
    with pytest.warns(ComparisonWarning, match="splits shuffle them"):
        compare_estimators(MODELS, FEATURES, TARGET, time=YEARS, n_splits=3)
    cv, order = TimeSeriesSplit(4), np.argsort(YEARS)
    with pytest.warns(ComparisonWarning, match="A period has rows in both"):
        compare_estimators(
            MODELS,
            FEATURES[order],
            TARGET[order],
            cv=cv,
            time=YEARS[order],
            method="by-row",
        )


@pytest.mark.slow
def test_positives_in_one_episode_give_few_false_claims():
    y, time = np.arange(500) // 25 == 10, np.arange(500)
    claims = [
        compare_predictions(
            {m: y + rng.normal(size=500) for m in "ab"}, y, scoring="roc_auc", time=time
        )
        .pairs[0]
        .significant
        for _ in range(150)
    ]
    assert np.mean(claims) < 0.09


def test_dates_that_contradict_forward_splits_get_a_caution():
    with pytest.warns(ComparisonWarning, match="The rows have dates"):
        compare_estimators(
            MODELS,
            pd.DataFrame(FEATURES, DATES),
            TARGET,
            cv=TimeSeriesSplit(3),
            method="by-row",
        )


def persistent(seed, n, memory):
    shocks = np.random.default_rng(seed).normal(size=(2, n + 500))
    errors = 50 + signal.lfilter([1], [1, -memory], shocks)[:, 500:]
    return dict(zip("ab", errors, strict=True))


@pytest.mark.slow
@pytest.mark.parametrize(("n", "memory"), [(100, 0.9), (60, 0.95), (365, 0.99)])
def test_errors_that_persist_give_few_false_claims(n, memory):
    options = {"y": np.full(n, 50), "scoring": MSE, "time": np.arange(n)}
    draws = (persistent(seed, n, memory) for seed in range(300))
    results = (compare_predictions(forecasts, **options) for forecasts in draws)
    assert np.mean([result.pairs[0].significant for result in results]) <= 0.075


def test_each_pair_gets_the_cosines_that_its_own_persistence_allows():
    errors = persistent(0, 365, 0.7)
    errors["c"] = errors["a"] + np.random.default_rng(1).normal(size=365)
    result = compare_items(errors, horizon="auto")
    r = 1 - durbin_watson(errors["a"] - errors["b"] - result.pairs[0].difference) / 2
    assert result.pair("a", "b").df == int(365 * (1 - r) / (1 + r) / 5) < 20
    assert result.pair("a", "c").df == 20


def test_a_long_horizon_is_estimated_from_the_errors():
    errors = persistent(0, 100, 0.8)
    short, long, auto = (compare_items(errors, horizon=h) for h in (6, 7, "auto"))
    assert short.pairs[0].df == 99
    assert long.pairs == auto.pairs


def test_a_bootstrap_in_time_has_few_blocks_if_errors_persist():
    errors, y = persistent(0, 60, 0.95), np.zeros(60)
    own = {"scoring": lambda y, p: np.abs(y - p).mean(), "greater_is_better": False}
    assert compare_predictions(errors, y, horizon="auto", **own).pairs[0].df == 2


def dated(seed, lead=0.0, **options):
    """Compare forecasts whose errors persist, under an index of dates."""
    table = pd.DataFrame(persistent(seed, 200, 0.9), pd.date_range("2020", periods=200))
    table["b"] += lead
    y, options = 0 * table["a"], {"scoring": "neg_mean_absolute_error"} | options
    with pytest.warns(ComparisonWarning, match="widened by a test in time"):
        checked = compare_predictions(table, y, **options)
    plain = compare_predictions(table.reset_index(drop=True), y.to_numpy(), **options)
    return checked, plain, compare_predictions(table, y, time=table.index, **options)


def test_the_test_in_time_widens_the_test_of_dated_rows():
    seen = set()
    for seed, lead in product(range(8), (0, 9)):
        checked, plain, in_time = dated(seed, lead)
        (pair,), (own,), (check,) = checked.pairs, plain.pairs, in_time.pairs
        assert pair.p_value == own.p_value
        assert pair.p_adjusted == approx(max(own.p_value, check.p_value))
        assert pair.ci_low == approx(min(own.ci_low, check.ci_low))
        seen.add((own.significant, pair.significant))
    assert seen == {(True, True), (True, False), (False, False)}


def test_every_report_agrees_on_a_claim_that_time_does_not_support():
    checked, plain, in_time = dated(0, by=["all"] * 200)
    assert (plain.pairs[0].significant, in_time.pairs[0].significant) == (True, False)
    checked.save("result.json")
    for result in (checked, checked.load("result.json"), checked.as_loss()):
        assert_one_answer(result)
        assert "rows, widened by a test in time" in " ".join(str(result).split())
        assert result.subgroups.rows[0].p_adjusted == approx(in_time.pairs[0].p_value)


def test_the_gate_fails_on_a_verdict_that_time_does_not_support():
    checked, plain, _ = dated(0)
    best, other = (model.name for model in plain.ranking)
    gate = {"reference": other, "margin": 0.01}
    plain.with_options(**gate).assert_noninferior(best)
    with pytest.raises(AssertionError, match="inconclusive"):
        checked.with_options(**gate).assert_noninferior(best)


def test_the_advice_and_the_summary_say_what_time_and_groups_speak_of():
    shops = np.arange(192) // 24
    with pytest.raises(ValueError, match=r"these same shops.*judge other shops"):
        compare_predictions(ERRORS, ZEROS, scoring=MSE, time=YEARS, groups=shops)
    by_time = compare_predictions(ERRORS, ZEROS, scoring=MSE, time=YEARS)
    assert "these same series in further periods" in by_time.summary()
    by_shop = compare_predictions(ERRORS, ZEROS, scoring=MSE, groups=shops)
    assert "on other groups like these" in by_shop.summary()


@pytest.mark.filterwarnings("ignore::foldwise.ComparisonWarning")
@pytest.mark.parametrize("first", ["2019-12-31", None])
def test_the_check_in_time_survives_a_missing_date_and_binds_the_plan(first):
    scores = {"new": 5.25 + np.sin(np.arange(200) / 32), "old": np.full(200, 5.0)}
    dates = pd.DatetimeIndex([first, *pd.date_range("2020", periods=199)])
    gate = {"reference": "old", "margin": 0.05, "greater_is_better": True}
    result = compare_items(pd.DataFrame(scores, index=dates), **gate)
    assert result.pair("new", "old").margin_verdict == "inconclusive"
    assert result.plan("new", "old").n_rows_noninferior > 200
