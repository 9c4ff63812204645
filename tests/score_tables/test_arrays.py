"""Nulls, dates and the order of categories are the same in every library."""

import enum
from decimal import Decimal

import numpy as np
import pytest
from sklearn.ensemble import IsolationForest
from sklearn.metrics import average_precision_score, make_scorer

from foldwise import (
    compare_estimators,
    compare_fitted,
    compare_items,
    compare_predictions,
)

from optional import pa, pd, pl
from support import X, classifiers

pytestmark = pytest.mark.filterwarnings("ignore::foldwise.ComparisonWarning")
SCORES = {"a": 5.25 + np.sin(np.arange(200) / 12), "b": np.full(200, 5.0)}
DAYS = pd.date_range("2024", periods=200)
LABELS = ["yes", "no"] * 75


@pytest.mark.parametrize("make", [pa.array, lambda cells: pa.chunked_array([cells])])
def test_nulls_among_arrows_categories_are_missing(make):
    gappy = make([*LABELS[:90], *[None] * 60]).dictionary_encode()
    given = {
        "predictions": {"a": LABELS, "b": LABELS[::-1]},
        "y": LABELS,
        "scoring": "accuracy",
    }
    for change in (
        {"predictions": {"a": gappy, "b": LABELS}},
        *({key: gappy} for key in ("y", "groups", "by", "folds")),
    ):
        with pytest.raises(ValueError, match=r"missing.* row 90"):
            compare_predictions(**given | change)
    with pytest.raises(ValueError, match=r"missing.* row 90"):
        compare_estimators(
            classifiers(),
            X,
            pa.chunked_array([LABELS[:90], pa.nulls(60, "string")]).dictionary_encode(),
        )


@pytest.mark.parametrize(
    "index",
    [
        DAYS.date,
        pd.CategoricalIndex(DAYS),
        pd.Index(DAYS, dtype="timestamp[ns][pyarrow]"),
        pd.Index(DAYS.date, dtype="date32[pyarrow]"),
    ],
)
def test_dates_in_any_index(index):
    for options in ({}, {"horizon": "auto"}):
        found, expected = (
            compare_items(pd.DataFrame(SCORES, index=own)[::-1], **options)
            for own in (index, DAYS)
        )
        assert found.pairs == expected.pairs
    assert found.method == "diebold-mariano"


PERIODS = [f"week {i}" for i in range(50)]
WEEKS = np.repeat(PERIODS, 4).tolist()


@pytest.mark.parametrize(
    "time",
    [
        pd.Categorical(WEEKS, PERIODS, ordered=True),
        pl.Series(WEEKS, dtype=pl.Enum(PERIODS)),
        pa.DictionaryArray.from_arrays(np.arange(200) // 4, PERIODS, ordered=True),
        np.repeat(DAYS[:50].strftime("%Y-%m-%d"), 4),
    ],
)
def test_time_follows_ordered_categories_and_iso_dates(time):
    assert (
        compare_items(SCORES, time=time).pairs
        == compare_items(SCORES, time=np.arange(200) // 4).pairs
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": DAYS.strftime("%d%m%Y")}, "got '01012024'"),
        ({"time": ["", *DAYS[1:].strftime("%Y-%m-%d")]}, "got ''"),
        ({"time": pd.Categorical(WEEKS)}, "ordered categories"),
        ({"groups": DAYS.insert(3, pd.NaT)[:200]}, "missing at row 3"),
    ],
)
def test_unclear_periods_and_groups(options, message):
    with pytest.raises(ValueError, match=message):
        compare_items(SCORES, **options)


SIZES = ["small", "medium", "large"]
Size = enum.Enum("Size", SIZES)


@pytest.mark.parametrize(
    "make",
    [
        lambda cells: pl.Series(cells, dtype=pl.Enum(SIZES)),
        lambda cells: pd.Categorical(cells, SIZES),
        lambda cells: [Size[cell] for cell in cells],
    ],
)
def test_levels_keep_their_own_order(make):
    found = compare_items(SCORES, by=make((SIZES[::-1] * 67)[:200])).subgroups
    assert [row.level.removeprefix("Size.") for row in found.rows] == SIZES


def test_decimals_and_lazy_frames():
    rounded = {name: own.round(3) for name, own in SCORES.items()}
    decimals = {n: [Decimal(str(x)) for x in own] for n, own in rounded.items()}
    for table in (pd.DataFrame(decimals), pl.DataFrame(decimals), pa.table(decimals)):
        assert compare_items(table).pairs == compare_items(rounded).pairs
        found = compare_predictions(
            table, table["a"], scoring="neg_mean_absolute_error"
        )
        assert found.pairs[0].difference == pytest.approx(
            np.abs(rounded["a"] - 5).mean()
        )
    with pytest.raises(TypeError, match=r"collect\(\)"):
        compare_items(pl.LazyFrame(SCORES))


def test_an_outlier_detector_gets_the_scorers_number():
    truth = np.where(np.abs(X).max(axis=1) > 3, -1, 1)
    scorer = make_scorer(
        average_precision_score, response_method="decision_function", pos_label=-1
    )
    models = {
        str(seed): IsolationForest(n_estimators=20, random_state=seed).fit(X)
        for seed in (0, 1)
    }
    result = compare_fitted(models, X, truth, scoring=scorer)
    assert result.scores["0"][0] == pytest.approx(scorer(models["0"], X, truth))
    assert "lower for the positive class" in " ".join(result.notes)
